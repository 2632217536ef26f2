"""Keys and values that are computed once and read many times.

Both caches keep every token for every layer. Sliding windows are left to the attention mask.
"""

from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

Past = dict[int, tuple[Tensor, Tensor]]  # by layer: keys and values, each (rows, heads, tokens, size)


def past_length(past: Past) -> int:
    return next((keys.shape[-2] for keys, _ in past.values()), 0)


class Prefixed(DynamicCache):
    """Puts one prefix before every row. With `record`, it keeps the rows' own keys and values."""

    def __init__(self, prefix: Past, *, record: bool = False) -> None:
        super().__init__()
        self.recorded: Past = {}
        self._prefix, self._record = prefix, record

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return past_length(self._prefix)

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        if self._record:
            self.recorded[layer_idx] = key_states.contiguous(), value_states.contiguous()
        if not self._prefix:
            return key_states, value_states
        keys, values = (
            torch.cat([old.expand(len(new), -1, -1, -1), new], dim=-2)
            for old, new in zip(self._prefix[layer_idx], (key_states, value_states), strict=True)
        )
        return keys, values

    def of_row(self, index: int, length: int) -> Past:
        return {
            layer: (keys[index, None, :, :length], values[index, None, :, :length])
            for layer, (keys, values) in self.recorded.items()
        }


class Tape(DynamicCache):
    """One row that grows in place, by up to `room` tokens. Its user moves `length` on after each step."""

    def __init__(self, parts: list[Past], room: int) -> None:
        super().__init__()
        self.length = sum(map(past_length, parts))
        self._buffers = {
            layer: [_joined([part[layer][side] for part in parts if part], room) for side in (0, 1)]
            for layer in parts[-1]
        }

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.length

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        keys, values = self._buffers[layer_idx]
        stop = self.length + key_states.shape[-2]
        keys[:, :, self.length : stop], values[:, :, self.length : stop] = key_states, value_states
        return keys[:, :, :stop], values[:, :, :stop]

    def keep(self, columns: Tensor) -> None:
        self.length = len(columns)
        for pair in self._buffers.values():
            for buffer in pair:
                buffer[:, :, : self.length] = buffer[:, :, columns]


def _joined(parts: list[Tensor], room: int) -> Tensor:
    rows, heads, _, size = parts[0].shape
    return torch.cat([*parts, parts[0].new_empty((rows, heads, room, size))], dim=-2)
