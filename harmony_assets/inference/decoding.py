"""Greedy decoding with a causal model: many prompts as one growing tree, or one prompt plainly."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from harmony_assets.inference import forward
from harmony_assets.inference.caches import Past, Tape, past_length
from harmony_assets.inference.head import Head
from harmony_assets.inference.packing import Row
from harmony_assets.inference.responses import Response, likeliest

_WASTE = 0.2  # the share of finished paths' keys at which they are cleared out


class Tree:
    """The rows' paths, each about to grow by a token a step. The prefix's keys are held and read once."""

    def __init__(self, model: Any, head: Head, prefix: Past, rows: list[tuple[Row, Past]], room: int) -> None:
        self._model, self._head = model, head
        self._tape = Tape([prefix, *(past for _, past in rows)], room)
        start = past_length(prefix)
        positions = [*range(start), *(position for row, _ in rows for position in row.positions)]
        lengths = [len(one.nodes) for row, _ in rows for one in row.placed]
        visible = torch.zeros((len(lengths), len(positions)), dtype=torch.bool)
        visible[:, :start] = True
        lines = iter(visible)
        for row, _ in rows:
            for one in row.placed:
                next(lines)[[start + node for node in one.nodes[row.start :]]] = True
            start += len(row)
        self._visible = visible.to(model.device)  # (paths, tokens on the tape)
        self._positions = torch.tensor(positions, device=model.device)
        self._next = torch.tensor(lengths, device=model.device)

    def step(self, tokens: list[int]) -> Tensor:
        """Add a token to each path: (paths, hidden)."""
        device = self._model.device
        self._visible = torch.cat([self._visible, torch.eye(len(tokens), dtype=torch.bool, device=device)], 1)
        self._positions = torch.cat([self._positions, self._next])
        inputs = torch.tensor([tokens], device=device)
        states = forward.masked_states(
            self._model, self._head, inputs, self._positions[None], self._visible[None], self._tape
        )
        self._tape.length += len(tokens)
        self._next = self._next + 1
        return states[0]

    def keep(self, paths: list[int]) -> None:
        self._visible, self._next = self._visible[paths], self._next[paths]
        (needed,) = self._visible.any(dim=0).nonzero().T
        if len(needed) <= (1 - _WASTE) * self._tape.length:
            self._tape.keep(needed)
            self._visible, self._positions = self._visible[:, needed], self._positions[needed]


def write_together(tree: Tree, head: Head, states: Tensor, responses: Sequence[Response]) -> None:
    """`states` holds the model's output at the end of each of the tree's paths."""
    while True:
        for response, token in zip(responses, likeliest(head.logits(states)), strict=True):
            response.add(token)
        live = [index for index, response in enumerate(responses) if not response.done]
        if not live:
            return
        if len(live) < len(responses):
            tree.keep(live)
            responses = [responses[index] for index in live]
        states = tree.step([response.tokens[-1] for response in responses])


def write_alone(model: Any, prompt: tuple[int, ...], response: Response, switch: int | None) -> None:
    """With the model's own cache. LongRoPE makes that stale when a sequence first outgrows `switch`."""
    keyword, cache = forward.cache_keyword(model), None
    last_only = {"logits_to_keep": 1} if forward.accepts(model, "logits_to_keep") else {}
    while not response.done:
        tokens = [*prompt, *response.tokens]
        kept: dict[str, Any] = {} if cache is None or len(tokens) - 1 == switch else {keyword: cache}
        inputs = torch.tensor([tokens[-1:] if kept else tokens], device=model.device)
        output = model(input_ids=inputs, use_cache=True, **kept, **last_only)
        cache = getattr(output, keyword, None)
        response.add(*likeliest(output.logits[:, -1]))
