"""Swap slow operations in a loaded model for ones that compute the same thing."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D


def speed_up(model: Any) -> None:
    widen = model.dtype == torch.bfloat16 and model.device.type == "cpu" and not _cpu_multiplies_bf16()
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):  # GPT-2's, spelt out in eight operations
                setattr(module, name, nn.GELU(approximate="tanh"))
        if widen and type(module) in (nn.Linear, Conv1D):
            module.forward = partial(_multiply_in_fp32, module.weight, module.bias, type(module) is Conv1D)


def _cpu_multiplies_bf16() -> bool:
    supported = getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", None)
    return bool(supported and supported())


def _multiply_in_fp32(weight: Tensor, bias: Tensor | None, transposed: bool, inputs: Tensor) -> Tensor:
    """Without bf16 instructions, widening the weights for each product is far quicker than torch's loops."""
    wide = weight.float().T if transposed else weight.float()
    return nn.functional.linear(inputs.float(), wide, None if bias is None else bias.float()).to(inputs.dtype)
