"""Choosing a device, recognising when it is full, and swapping in operations that are quicker on it."""

import ctypes
import math
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import PRECISIONS, ModelSettings, Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_PIECE = 2**17  # numbers: few enough to stay in the cache between operations
_FEWEST_LINES = 32  # oneDNN compiles a kernel for each shape, which a smaller product does not repay
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them, in malloc.h


def choose_device(name: str) -> str:
    """Resolve "auto" to CUDA, MPS or the CPU, and refuse a device that is not there."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    present = [
        *(["cuda"] if gpus else []),
        *(f"cuda:{index}" for index in range(gpus)),
        *(["mps"] if torch.backends.mps.is_available() else []),
        "cpu",
    ]
    if name == "auto":
        return present[0]
    if name not in present:
        raise HarmonyError(f'There is no device "{name}" here. Choose one of: auto, {", ".join(present)}.')
    return name


def offered_precisions(settings: ModelSettings) -> list[Precision]:
    """The precisions that the device multiplies in. Unless `auto` is asked for, the CPU offers fp32 alone."""
    device = choose_device(settings.device)
    if device == "cpu":
        return (
            [name for name in PRECISIONS if _cpu_multiplies(DTYPES[name])] if settings.precision else ["fp32"]
        )
    if device == "mps":
        bf16 = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        bf16 = all(map(has_bf16_units, cards if settings.device_map else [device]))
    return [precision for precision in PRECISIONS if bf16 or precision != "bf16"]


def has_bf16_units(card: str | torch.device) -> bool:
    """Whether a CUDA device multiplies bf16 itself. A T4 or a V100 does not."""
    return torch.cuda.get_device_capability(card) >= (8, 0)


def placement(settings: ModelSettings, device: str) -> dict[str, Any]:
    """Where transformers is to put the weights. Sent straight to a GPU, they need not fit in main memory."""
    if settings.device_map is None:
        if settings.max_memory:
            raise HarmonyError(
                'model.max_memory is for a model that is spread.\nSet model.device_map = "auto".'
            )
        return {"device_map": device} if device.startswith("cuda") else {}
    if settings.device not in ("auto", "cuda") and torch.cuda.is_available():
        raise HarmonyError(
            f"model.device_map spreads the model over all GPUs, but model.device is {settings.device}.\n"
            "Leave one out. CUDA_VISIBLE_DEVICES chooses the GPUs."
        )
    places, limits = [*map(str, range(torch.cuda.device_count())), "cpu"], settings.max_memory or {}
    for place, size in limits.items():
        if place not in places or not re.fullmatch(r"\d+(\.\d+)?[KMG]i?B", size):
            raise HarmonyError(
                f'model.max_memory has {place} = "{size}".\n'
                f'Give a size such as "70GiB" for any of: {", ".join(places)}.'
            )
    sizes = {place if place == "cpu" else int(place): size for place, size in limits.items()}
    return {"device_map": settings.device_map, "max_memory": sizes or None}


def input_device(model: Any) -> torch.device:
    """Where the model reads its tokens. Weights that are offloaded lie on no device until they are used."""
    return execution_device(model.get_input_embeddings())


def execution_device(module: Any) -> torch.device:
    offloaded = getattr(getattr(module, "_hf_hook", None), "execution_device", None)
    return torch.device(module.weight.device if offloaded is None else offloaded)


def default_batch_tokens(model: Any) -> int:
    """The tokens in a batch. A CPU is faster with more, but one should take seconds: a kill loses it."""
    kind = input_device(model).type
    if kind == "cpu":
        return max(384, min(2048, 64 * (10**10 // model.num_parameters())))
    return 2048 if kind == "mps" else 16384


@contextmanager
def exact_products() -> Iterator[None]:
    """Switch off TF32 and autocast, which a training script may have left on: they keep 3 digits of 7."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "ieee"
    try:
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            yield
    finally:
        matmul.fp32_precision = before


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an exception of its own. The CPU's allocator, mmap and MPS say it in words.
    words = r"out of memory|can(no|')t allocate memory|not enough memory"
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(re.search(words, str(error), re.I))


class _TanhGelu(nn.Module):
    """x/2 · (1 + tanh u) as x · sigmoid(2u), since torch's tanh is slow on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.device.type != "cpu" or inputs.dtype != torch.float32 or not inputs.is_contiguous():
            return nn.functional.gelu(inputs, approximate="tanh")
        linear = torch.tensor(2 * math.sqrt(2 / math.pi))
        outputs = torch.empty_like(inputs)
        for x, result in zip(inputs.view(-1).split(_PIECE), outputs.view(-1).split(_PIECE), strict=True):
            torch.addcmul(linear, x, x, value=0.044715 * float(linear), out=result).mul_(x).sigmoid_().mul_(x)
        return outputs


def speed_up(model: Any) -> None:
    """Swap a loaded model's slow operations for ones that compute the same thing."""
    on_cpu = input_device(model).type == "cpu"
    if on_cpu:
        _reuse_memory()
    in_place = on_cpu and not getattr(model, "hf_device_map", None)  # offloaded weights come and go
    swap = in_place and (
        not _cpu_multiplies(model.dtype) or (model.dtype == torch.float32 and prefers_onednn())
    )
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):  # GPT-2's, spelt out in eight operations
                setattr(module, name, _TanhGelu())
        if swap and type(module) in (nn.Linear, Conv1D):
            module.forward = partial(_multiply_in_fp32, module.weight, module.bias, type(module) is Conv1D)


def _reuse_memory() -> None:
    """Make glibc keep freed activations, or each next one would fault in page by page."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # the most that it allows
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 512 * 2**20)


def _cpu_multiplies(dtype: torch.dtype) -> bool:
    name = {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(dtype)
    supported = name and getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported", None)
    return name is None or bool(supported and supported())


def _multiply_in_fp32(weight: Tensor, bias: Tensor | None, transposed: bool, inputs: Tensor) -> Tensor:
    """A linear layer that widens its weights: without 16-bit instructions, that beats torch's loops."""
    wide = weight.float().T if transposed else weight.float()
    return cpu_linear(inputs.float(), wide, None if bias is None else bias.float()).to(inputs.dtype)


@cache
def prefers_onednn() -> bool:
    """Whether oneDNN multiplies in fp32 faster than MKL, torch's default, as it does on AMD's AVX-512."""
    about: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    amd = about.get("avx512_f") and str(about.get("cpu_name")).startswith("AMD")
    return bool(amd) and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def cpu_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A linear layer in fp32, by the library that is faster on this CPU."""
    if not prefers_onednn() or inputs.shape[:-1].numel() < _FEWEST_LINES:
        return nn.functional.linear(inputs, weight, bias)
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return product
