"""Decoding: a response's next token, when it is done, and writing many as a growing tree or one plainly."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from harmony_assets.ids import content_id
from harmony_assets.models import reasoning
from harmony_assets.models.base import Generation, Sampling
from harmony_assets.models.hf import forward
from harmony_assets.models.hf.attention import Branches, Past, past_length
from harmony_assets.models.hf.devices import input_device
from harmony_assets.models.hf.forward import Head
from harmony_assets.models.hf.packing import Row


class NotFiniteError(Exception):
    """The model gave NaN or an infinite score. The argument is the item's id."""


@dataclass(frozen=True)
class Reply(Generation):
    """How a chat's reply is written, once the template has been applied."""

    opened: str = ""  # the block of reasoning that the template opens, with which the response is stored


@dataclass
class Response:
    """What a model has written so far for one item, and whether it is done."""

    item_id: str
    generation: Generation
    ends: frozenset[int]
    spell: Callable[[list[int]], str]
    tokens: list[int] = field(default_factory=list)
    done: bool = False
    cut_off: bool = False
    stop_tokens: frozenset[int] = frozenset()  # stop strings that are special tokens, and so never spelt

    @property
    def limit(self) -> int:
        return self.generation.max_new_tokens

    @cached_property
    def chance(self) -> random.Random:
        """Its own random numbers, so that it is the same in any batch and on any device."""
        sampling = self.generation.sampling
        assert sampling
        return random.Random(content_id(sampling.seed, self.item_id, sampling.draw))

    def add(self, token: int) -> None:
        if token in self.ends or (token in self.stop_tokens and reasoning.reply_start(self.text) is not None):
            self.done = True
            return
        self.tokens.append(token)
        # A stop string has no more tokens than bytes, so the response need not be spelt out at each step.
        stops = self.generation.stop
        recent = self.spell(self.tokens[-max((len(stop.encode()) for stop in stops), default=0) - 2 :])
        stopped = any(stop in recent for stop in stops) and self._cut()[1]
        self.cut_off = not stopped and len(self.tokens) >= self.limit
        self.done = stopped or self.cut_off

    @property
    def text(self) -> str:
        return self._cut()[0]

    def _cut(self) -> tuple[str, bool]:
        """The text up to the first stop string in its reply, and whether it has one."""
        generation = self.generation
        text = (generation.opened if isinstance(generation, Reply) else "") + self.spell(self.tokens)
        return reasoning.cut_at_stop(text, generation.stop, in_a_turn=generation.whole_turn)


class Stopping:
    """Makes empty responses that know when to stop.

    Of a checkpoint's generation settings, only the tokens that end a text or a turn are used.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        sources = tokenizer, model.config.get_text_config(), getattr(model, "generation_config", None)
        named = [getattr(source, "eos_token_id", None) for source in sources]
        tokens = (token for value in named for token in (value if isinstance(value, list) else [value]))
        self._ends = frozenset(token for token in tokens if token is not None)
        self._tokenizer = tokenizer

    def response(self, item_id: str, generation: Generation) -> Response:
        special = frozenset(self._special[stop] for stop in generation.stop if stop in self._special)
        stops = tuple(filter(None, generation.stop))
        return Response(
            item_id, replace(generation, stop=stops), self._ends, self._spell, stop_tokens=special
        )

    def _spell(self, tokens: list[int]) -> str:
        """The tokens' text, without the special ones but for those that mark reasoning."""
        if len(self._hidden) == len(self._special):
            return str(self._tokenizer.decode(tokens, skip_special_tokens=True))
        return str(self._tokenizer.decode([token for token in tokens if token not in self._hidden]))

    @cached_property
    def _special(self) -> dict[str, int]:
        added = getattr(self._tokenizer, "added_tokens_decoder", {})
        return {token.content: number for number, token in added.items() if token.special}

    @cached_property
    def _hidden(self) -> set[int]:
        return {number for token, number in self._special.items() if token not in reasoning.TOKENS}


def add_tokens(responses: Sequence[Response], logits: Tensor) -> None:
    """Add a token to each response, from its line of the logits."""
    best = logits.max(dim=-1)  # which propagates NaN
    tokens, finite = best.indices.tolist(), best.values.isfinite().tolist()
    for at, response in enumerate(responses):
        if not finite[at]:
            raise NotFiniteError(response.item_id)
        sampling = response.generation.sampling
        response.add(drawn(logits[at], sampling, response.chance.random()) if sampling else tokens[at])


def drawn(logits: Tensor, sampling: Sampling, quantile: float) -> int:
    """The token at this quantile of the fewest likeliest tokens that have `top_p` between them."""
    probabilities = ((logits.float() - logits.max()) / sampling.temperature).softmax(dim=0)
    # Those under this bound have too little in all to be among them, and most of a vocabulary is.
    tokens = (probabilities > (1 - sampling.top_p) / len(logits)).nonzero()[:, 0]
    weights, tokens = probabilities[tokens].cpu().double(), tokens.cpu()
    if sampling.top_p < 1:
        order = weights.argsort(descending=True, stable=True)
        count = int(torch.searchsorted(weights[order].cumsum(0), sampling.top_p)) + 1
        kept = order[:count].sort().values  # by number, so that rounding cannot reorder near ties
        weights, tokens = weights[kept], tokens[kept]
    sums = weights.cumsum(0)
    return int(tokens[torch.searchsorted(sums, quantile * sums[-1])])


class Tree:
    """Paths that each grow by a token a step, after a prefix whose keys are held once if they lie `apart`.

    `lengths` are the paths', with the prefix. `add` their keys, a stack of rows at a time, before any step.
    """

    def __init__(
        self, model: Any, head: Head, prefix: Past, lengths: list[int], room: int, *, apart: bool
    ) -> None:
        self._model, self._head = model, head
        self._start, longest = past_length(prefix), max(lengths)
        self._cache = Branches(prefix, len(lengths), longest - self._start, room, apart=apart)
        self._lengths = torch.tensor(lengths, device=head.device)[:, None]
        columns = torch.arange(longest + room, device=head.device)
        # A short path's keys are followed by a gap, so that all paths write to the same column.
        self._visible = (columns < self._lengths) | (columns >= longest)
        self._positions = torch.where(columns < longest, columns, columns - longest + self._lengths)

    def add(self, stack: list[Row], past: Past) -> None:
        """Take in a stack's keys and values. A path's place in the tree is its item's in the batch."""
        paths = [(index, placed) for index, row in enumerate(stack) for placed in row.placed]
        gaps = [[0] * (self._start + self._cache.length - len(placed.nodes)) for _, placed in paths]
        nodes = [placed.nodes[self._start :] + gap for (_, placed), gap in zip(paths, gaps, strict=True)]
        rows, sources = torch.tensor([(placed.item, index) for index, placed in paths]).T
        self._cache.fill(rows, past, sources, torch.tensor(nodes))

    def step(self, tokens: list[int]) -> Tensor:
        """Add a token to each path: (paths, hidden)."""
        stop = self._start + self._cache.length + 1
        inputs = torch.tensor(tokens, device=self._head.device)[:, None]
        positions, visible = self._positions[:, :stop], self._visible[:, None, :stop]
        states = forward.masked_states(self._model, self._head, inputs, positions, visible, self._cache)
        self._cache.length += 1
        return states[:, 0]

    def keep(self, paths: list[int]) -> list[int]:
        """Drop all other paths. The last ones move into their places, and the new order is returned."""
        count = len(paths)
        holes = sorted(set(range(count)) - set(paths))
        movers = dict(zip(holes, (path for path in paths if path >= count), strict=True))
        if movers:
            sources, targets = torch.tensor([list(movers.values()), holes])
            self._cache.move(sources, targets)
        order = [movers.get(place, place) for place in range(count)]
        self._cache.rows, self._visible, self._positions = count, self._visible[order], self._positions[order]
        return order


def write_together(tree: Tree, head: Head, states: Tensor, responses: Sequence[Response]) -> None:
    """Write all responses to their ends. `states` is the model's output at the end of each path."""
    while True:
        add_tokens(responses, head.logits(states))
        live = [index for index, response in enumerate(responses) if not response.done]
        if not live:
            return
        if len(live) < len(responses):
            responses = [responses[index] for index in tree.keep(live)]
        states = tree.step([response.tokens[-1] for response in responses])


def write_alone(model: Any, prompt: tuple[int, ...], response: Response, switch: int | None) -> None:
    """Write one response with the model's own cache.

    LongRoPE makes that cache stale when a sequence first outgrows `switch`, so it is then made again.
    """
    keyword, cache = forward.cache_keyword(model), None
    last_only = {"logits_to_keep": 1} if forward.accepts(model, "logits_to_keep") else {}
    while not response.done:
        tokens = [*prompt, *response.tokens]
        kept: dict[str, Any] = {} if cache is None or len(tokens) - 1 == switch else {keyword: cache}
        inputs = torch.tensor([tokens[-1:] if kept else tokens], device=input_device(model))
        output = model(input_ids=inputs, use_cache=True, **kept, **last_only)
        cache = getattr(output, keyword, None)
        add_tokens([response], output.logits[:, -1])
