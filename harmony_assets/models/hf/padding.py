"""Batches for a model that cannot be packed: plain rows, under its own masks, positions and cache.

A causal model's outputs do not depend on what follows them, so rows are padded on the right and need no mask.
A shared prefix is computed once, and each row starts from a copy of the cache that it left.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from harmony_assets.models.hf.devices import input_device
from harmony_assets.models.hf.encoding import Path
from harmony_assets.models.hf.forward import Head, cache_keyword, head_inputs
from harmony_assets.models.hf.packing import KEYS_HELD, Placed, Row

_STATE_TOKENS = 64  # a row's recurrent state takes about the room of this many tokens' activations


def lay_out(paths: Sequence[tuple[int, Path]], start: int) -> list[Row]:
    """A row for each of the (item, path)s, from `start` on. One that opens another shares its row."""
    rows: list[Row] = []
    for item, path in sorted(paths, key=lambda numbered: numbered[1].tokens, reverse=True):
        if not rows or rows[-1].placed[0].path.tokens[: len(path.tokens)] != path.tokens:
            rows.append(Row(start, list(path.tokens[start:])))
        rows[-1].placed.append(Placed(item, path, [-1] * start + list(range(len(path.tokens) - start))))
    return rows


def most_rows(start: int, batch_tokens: int) -> int:
    """How many rows may each hold a copy of the cache of a prefix of `start` tokens."""
    return max(min(batch_tokens // _STATE_TOKENS, KEYS_HELD * batch_tokens // start), 1)


def prefix_cache(model: Any, head: Head, tokens: tuple[int, ...]) -> Any:
    """The model's own cache after one sequence."""
    return _advance(model, head, [tokens], None, keep=True)[1]


def padded_states(model: Any, head: Head, rows: list[Row], prefix: Any = None) -> Tensor:
    """What the head would be given at each node: (rows, longest row, hidden). `prefix` is left as it was."""
    width = max(map(len, rows))
    tokens = [row.tokens + row.tokens[-1:] * (width - len(row)) for row in rows]
    return _advance(model, head, tokens, _copies(prefix, len(rows), head), keep=prefix is not None)[0]


@dataclass
class Line:
    """A sequence that grows: its tokens after the prefix, and how many of them the model has read."""

    tokens: list[int]
    read: int = 0
    states: list[Tensor] = field(default_factory=list)  # of those tokens, in pieces: (tokens, hidden)


def in_step(
    model: Any, head: Head, lines: Sequence[Line], prefix: Any, batch_tokens: int
) -> Iterator[list[int]]:
    """Read all lines side by side. Yields those that are read to their end, which stop unless they grow.

    The lines are always at the same position, so none is padded: a recurrent layer would remember padding.
    A line with a long prompt is still reading it while the others write.
    """
    live, cache = list(range(len(lines))), _copies(prefix, len(lines), head)
    while live:
        start = lines[live[0]].read
        stop = min(start + max(batch_tokens // len(live), 1), *(len(lines[at].tokens) for at in live))
        states, cache = _advance(model, head, [lines[at].tokens[start:stop] for at in live], cache, keep=True)
        for at, piece in zip(live, states, strict=True):
            lines[at].read = stop
            lines[at].states.append(piece)
        if ended := [at for at in live if len(lines[at].tokens) == stop]:
            yield ended
        kept = [place for place, at in enumerate(live) if len(lines[at].tokens) > stop]
        if 0 < len(kept) < len(live):
            cache.reorder_cache(torch.tensor(kept, device=head.device))
        live = [live[place] for place in kept]


def _copies(cache: Any, count: int, head: Head) -> Any:
    if cache is not None:
        cache = copy.deepcopy(cache)
        cache.reorder_cache(torch.zeros(count, dtype=torch.long, device=head.device))
    return cache


def _advance(
    model: Any, head: Head, tokens: Sequence[Sequence[int]], cache: Any, *, keep: bool
) -> tuple[Tensor, Any]:
    """Run rows of one length on from `cache`. Returns their states and, with `keep`, the cache after them."""
    keyword, inputs = cache_keyword(model), torch.tensor(tokens, device=input_device(model))
    stored = {} if cache is None else {keyword: cache}
    states, output = head_inputs(model, head, input_ids=inputs, use_cache=keep, **stored)
    return states, output[keyword] if keep else None
