"""Choosing a device, and recognising when it is full."""

import re

import torch

from harmony_assets.errors import HarmonyError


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


def default_batch_tokens(device: str) -> int:
    return {"cpu": 384, "mps": 2048}.get(device, 8192)


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an exception of its own. The CPU's allocator, mmap and MPS say it in words.
    words = r"out of memory|can(no|')t allocate memory|not enough memory"
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(re.search(words, str(error), re.I))
