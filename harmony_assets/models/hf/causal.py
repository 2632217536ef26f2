"""The pass of a decoder-only model: packed where its checks allow, else in padded rows, else plainly."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from harmony_assets.models.base import Batch, ItemOutput, Prompt
from harmony_assets.models.hf import attention, decoding, forward, packing, padding
from harmony_assets.models.hf.attention import Past, Prefixed
from harmony_assets.models.hf.checks import Checks, longest_packable
from harmony_assets.models.hf.decoding import NotFiniteError, Response, Stopping
from harmony_assets.models.hf.devices import input_device
from harmony_assets.models.hf.encoding import EncodedItem, Encoder, Path, unknown_token
from harmony_assets.models.hf.forward import Head, Totals, install_head
from harmony_assets.models.hf.packing import Placed

_LONGEST_ROW = 4096  # its mask is still a square
_USUAL_VOCABULARY = 65536
_FEWEST_POSITIONS = 128
_PREFIXES = 2  # kept at once: the usual examples outlast an item that has others


class CausalPass:
    """Scores and writes with a decoder-only model."""

    def __init__(self, name: str, model: Any, tokenizer: Any, max_length: int, batch_tokens: int) -> None:
        self._name, self._model = name, model
        self._batch_tokens = batch_tokens
        self._cheap_masks = attention.is_replaceable(model) and input_device(model).type == "cpu"
        self._encoder = Encoder(tokenizer, max_length)
        self._embeddings: int = model.get_input_embeddings().weight.shape[0]
        self._stopping = Stopping(model, tokenizer)
        self._head = install_head(model)
        self._checks = Checks(model, self._head, tokenizer, max_length)
        self._prefixes: dict[object, Any] = {}
        self._checks.packs(0, cached=False)

    @property
    def fallback_reason(self) -> str | None:
        return self._checks.fallback_reason

    def encode(self, prompt: Prompt) -> EncodedItem:
        item = self._encoder.encode(prompt)
        for path in (*item.paths, *(item.unconditional.paths if item.unconditional else ())):
            highest = max((*path.tokens, *(token for _, token in path.targets)))
            if highest >= self._embeddings:
                raise unknown_token(self._name, item.item_id, highest, self._embeddings)
        return item

    def batches(self, items: Iterable[EncodedItem], *, distributions: bool) -> Iterator[list[EncodedItem]]:
        fitted = (self._fitted(item if distributions else item.for_scores()) for item in items)
        return packing.batches(fitted, self._batch_tokens, self._row_size, self._held)

    def shrink(self) -> bool:
        self._prefixes.clear()
        if self._head:
            self._head.release()
        self._batch_tokens, before = max(self._batch_tokens // 2, 1), self._batch_tokens
        return before > packing.FEWEST_TOKENS

    @property
    def _row_size(self) -> int:
        """The tokens in a packed row. Where masks are cheap, one long row saves padding and shares more."""
        return min(self._batch_tokens, _LONGEST_ROW if self._cheap_masks else packing.ROW_TOKENS)

    def _totals(self, items: list[EncodedItem]) -> Totals:
        """Empty sums for a batch. Logits take the most room, so they are made for a part of it at a time."""
        share = min(1, _USUAL_VOCABULARY / self._embeddings) / 2
        return Totals(items, max(int(share * self._batch_tokens), _FEWEST_POSITIONS))

    def compute(self, items: list[EncodedItem]) -> Batch:
        totals, responses = self._write(items) if items[0].generation else (self._score(items), [])
        outputs = [
            ItemOutput(tuple(scores.tolist()), item.token_counts, item.truncated, greedy=tuple(greedy))
            for item, scores, greedy in zip(items, totals.log_likelihoods, totals.greedy, strict=True)
        ]
        for index, response in enumerate(responses):
            outputs[index] = replace(outputs[index], response=response.text, cut_off=response.cut_off)
        # In rows of their own, so that asking for them changes no other bit.
        if bare := {index: item.unconditional for index, item in enumerate(items) if item.unconditional}:
            more = self._score(list(bare.values()))
            totals.tokens += more.tokens
            for index, scores in zip(bare, more.log_likelihoods, strict=True):
                outputs[index] = replace(outputs[index], unconditional=tuple(scores.tolist()))
        written = sum(len(response.tokens) for response in responses)
        return Batch(tuple(outputs), totals.distributions(), totals.tokens + written)

    def _fitted(self, item: EncodedItem) -> EncodedItem:
        """The item, without its prefix if the way in which it will be run cannot store one."""
        if not item.prefix:
            return item
        way = self._checks.packs if self._checks.packs(item.reach, cached=False) else self._checks.pads
        return item if way(item.reach, cached=True) else replace(item, prefix=())

    def _held(self, item: EncodedItem) -> int:
        """How many tokens' keys a response comes to hold for itself."""
        return item.reach - (len(item.prefix) if item.prefix and self._checks.apart else 0)

    def _score(self, items: list[EncodedItem]) -> Totals:
        """Score the items in the fastest way that the model allows."""
        totals, reach = self._totals(items), max(item.reach for item in items)
        if self._head and self._checks.packs(reach, cached=bool(items[0].prefix)):
            for _ in self._packed(items, self._head, totals, record=False):
                pass
        elif self._head and self._checks.pads(reach, cached=bool(items[0].prefix)):
            self._padded(items, self._head, totals)
        else:
            return self._plain(items)
        return totals if totals.finite() else self._plain(items)  # in a row, one item's NaN spreads

    def _packed(
        self, items: list[EncodedItem], head: Head, totals: Totals, *, record: bool
    ) -> Iterator[tuple[list[packing.Row], torch.Tensor, Past]]:
        """Add each stack of rows to the totals. Yields it with its states and, with `record`, its past."""
        prefix = self._prefix(forward.prefix_past, items[0].prefix, totals) or {}
        rows = packing.pack(items, self._row_size)
        for stack in packing.stacks(rows, self._batch_tokens):
            cache = Prefixed(prefix, record=record) if prefix or record else None
            states = forward.packed_states(self._model, head, stack, cache)
            totals.add(packing.end_to_end(stack), states.flatten(0, 1).__getitem__, head.blocks)
            totals.tokens += sum(map(len, stack))
            yield stack, states, {} if cache is None else cache.recorded

    def _padded(self, items: list[EncodedItem], head: Head, totals: Totals) -> None:
        start = len(items[0].prefix)
        prefix = self._prefix(padding.prefix_cache, items[0].prefix, totals)
        most = padding.most_rows(start, self._batch_tokens) if start else None
        for stack in packing.stacks(padding.lay_out(_numbered(items), start), self._batch_tokens, most):
            states = padding.padded_states(self._model, head, stack, prefix)
            totals.add(packing.end_to_end(stack), states.flatten(0, 1).__getitem__, head.blocks)
            totals.tokens += sum(map(len, stack))

    def _prefix(self, compute: Callable[..., Any], tokens: tuple[int, ...], totals: Totals) -> Any:
        """What `compute` makes of a shared prefix, or None if there is none. The last few are kept.

        It is always computed whole and alone, so its bits do not depend on what was run before.
        """
        if not tokens:
            return None
        past = self._prefixes.pop((compute, tokens), None)
        if past is None:
            if len(self._prefixes) == _PREFIXES:
                del self._prefixes[next(iter(self._prefixes))]
            past = compute(self._model, self._head, tokens)
            totals.tokens += len(tokens)
        self._prefixes[compute, tokens] = past
        return past

    def _plain(self, items: list[EncodedItem]) -> Totals:
        """One sequence at a time, with the model's own logits. An item's equal sequences are run once."""
        totals = Totals(items)
        for index, item in enumerate(items):
            paths = [(index, path) for path in item.paths if path.targets or path.weights]
            for row in padding.lay_out(paths, 0):
                logits = partial(forward.plain_logits, self._model, tuple(row.tokens))
                totals.add(row.placed, logits, lambda lines: [lines])
                totals.tokens += len(row)
        return totals

    def _write(self, items: list[EncodedItem]) -> tuple[Totals, list[Response]]:
        """Write the items' responses: together if the model allows it, and otherwise one at a time."""
        reach = max(item.reach for item in items)
        with contextlib.suppress(NotFiniteError):  # whose it is shows only when they are run apart
            if self._head and self._checks.packs(reach, cached=True):
                return self._write_together(items, self._head)
            if self._head and self._checks.pads(reach, cached=True):
                return self._write_in_step(items, self._head)
        responses = self._blank_responses(items)
        for item, response in zip(items, responses, strict=True):
            switch = longest_packable(self._model)
            decoding.write_alone(self._model, item.paths[0].tokens, response, switch)
        return self._plain(items), responses

    def _write_together(self, items: list[EncodedItem], head: Head) -> tuple[Totals, list[Response]]:
        totals, responses = self._totals(items), self._blank_responses(items)
        prefix = self._prefix(forward.prefix_past, items[0].prefix, totals) or {}
        room = max(response.limit for response in responses)
        lengths = [len(item.paths[0].tokens) for item in items]
        tree = decoding.Tree(self._model, head, prefix, lengths, room, apart=self._checks.apart)
        last: dict[int, torch.Tensor] = {}
        for stack, states, past in self._packed(items, head, totals, record=True):
            tree.add(stack, past)
            past.clear()  # the tree has its own copy
            for row, lines in zip(stack, states, strict=True):
                last |= {placed.item: lines[placed.nodes[-1]] for placed in row.placed}
        decoding.write_together(tree, head, torch.stack([last[at] for at in sorted(last)]), responses)
        return totals, responses

    def _write_in_step(self, items: list[EncodedItem], head: Head) -> tuple[Totals, list[Response]]:
        totals, responses, start = self._totals(items), self._blank_responses(items), len(items[0].prefix)
        prefix = self._prefix(padding.prefix_cache, items[0].prefix, totals)
        lines = [padding.Line(list(item.paths[0].tokens[start:])) for item in items]
        for ended in padding.in_step(self._model, head, lines, prefix, self._batch_tokens):
            states = torch.stack([lines[at].states[-1][-1] for at in ended])
            decoding.add_tokens([responses[at] for at in ended], head.logits(states))
            for at in ended:
                line, path = lines[at], items[at].paths[0]
                if start + line.read == len(path.tokens):  # it has just read its prompt
                    placed = Placed(at, path, [-1] * start + list(range(line.read)))
                    totals.add([placed], torch.cat(line.states).__getitem__, head.blocks)
                    totals.tokens += line.read
                line.states.clear()
                if not responses[at].done:
                    line.tokens.append(responses[at].tokens[-1])
        return totals, responses

    def _blank_responses(self, items: list[EncodedItem]) -> list[Response]:
        return [self._stopping.response(item.item_id, item.generation) for item in items if item.generation]


def _numbered(items: list[EncodedItem]) -> list[tuple[int, Path]]:
    return [(index, path) for index, item in enumerate(items) for path in item.paths]
