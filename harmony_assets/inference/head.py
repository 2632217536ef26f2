"""The output head, in fp32 whatever the weights are."""

from typing import Any

import torch
from torch import Tensor, nn

_VOCABULARY_BLOCK = 8192  # rows of bf16 weights widened at a time


class Head(nn.Module):
    """Takes the place of a model's linear head.

    Logits near 100 are multiples of 0.5 in bf16, so the product is taken in fp32. While
    `captured` is a list, the head only records its input: the packed path then calls `logits`
    on the positions that it needs.
    """

    def __init__(self, linear: nn.Linear, config: Any) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.captured: list[Tensor] | None = None
        # What models do after their head. One that does something else fails the check at loading.
        self._cap: float | None = getattr(config, "final_logit_softcapping", None)
        self._scale: float = (getattr(config, "logit_scale", None) or 1) / (
            getattr(config, "logits_scaling", None) or 1
        )

    def forward(self, hidden: Tensor) -> Tensor:
        if self.captured is None:
            return self._project(hidden)
        self.captured.append(hidden)
        return hidden.new_empty((len(hidden), 0, len(self.weight)))

    def logits(self, hidden: Tensor) -> Tensor:
        """(positions, hidden) to (positions, vocabulary), scaled and soft-capped as the model would."""
        logits = self._project(hidden)
        if self._scale != 1:
            logits.mul_(self._scale)
        if self._cap:
            logits.div_(self._cap).tanh_().mul_(self._cap)
        return logits

    def _project(self, hidden: Tensor) -> Tensor:
        hidden = hidden.float()
        if self.weight.dtype == torch.float32:
            return nn.functional.linear(hidden, self.weight, self.bias)
        blocks = self.weight.split(_VOCABULARY_BLOCK)
        logits = torch.cat([nn.functional.linear(hidden, block.float()) for block in blocks], dim=-1)
        return logits if self.bias is None else logits.add_(self.bias)


def install_head(model: Any) -> Head | None:
    """Swap the model's head for a `Head`, if it is a plain linear layer."""
    linear = model.get_output_embeddings()
    if type(linear) is not nn.Linear:
        return None
    head = Head(linear, model.config.get_text_config())
    model.set_output_embeddings(head)
    return head
