"""The pass of a decoder-only model, and the checks that decide whether its prompts may be packed.

Not every model honours a custom mask and positions, so each fast path is first tried against a plain
forward pass. Where they differ, sequences are run one at a time.
"""

import contextlib
import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from harmony_assets.models.base import Batch, ItemOutput, Prompt
from harmony_assets.models.hf import attention, decoding, forward, packing
from harmony_assets.models.hf.attention import Past, Prefixed
from harmony_assets.models.hf.decoding import NotFiniteError, Response, Stopping, Tree
from harmony_assets.models.hf.devices import input_device, is_out_of_memory
from harmony_assets.models.hf.encoding import EncodedItem, Encoder, Path, unknown_token
from harmony_assets.models.hf.forward import Head, Totals, install_head, wanted_nodes
from harmony_assets.models.hf.packing import Row

_PROBE_TOKENS = 24
_CHEAP_WINDOW = 128  # a longer sliding window is checked when an item first exceeds it
_LONGEST_ROW = 4096  # its mask is still a square
_USUAL_VOCABULARY = 65536
_FEWEST_POSITIONS = 128
_PREFIXES = 2  # kept at once: the usual examples outlast an item that has others
_TOLERANCE = {
    torch.float32: 2e-3,
    torch.bfloat16: 0.15,
    torch.float16: 0.05,
}  # of the logits' spread; see `_gap`
_COMPARED = 6  # positions at the end of each sequence
_TEXT = (
    "The river rose in spring, and the farmers moved their sheep up the hill. "
    "Which of these metals melts first? Nobody in the class knew the answer to that question."
)


class CausalPass:
    """Scores and writes with a decoder-only model.

    `fallback_reason` is None while every fast path has agreed with a plain forward pass.
    """

    def __init__(self, name: str, model: Any, tokenizer: Any, max_length: int, batch_tokens: int) -> None:
        self.fallback_reason: str | None = None
        self._name, self._model, self._tokenizer = name, model, tokenizer
        self._batch_tokens = batch_tokens
        self._cheap_masks = attention.is_replaceable(model) and input_device(model).type == "cpu"
        self._encoder = Encoder(tokenizer, max_length)
        self._embeddings: int = model.get_input_embeddings().weight.shape[0]
        self._stopping = Stopping(model, tokenizer)
        self._window = forward.sliding_window(model)
        self._packable = min(longest_packable(model) or max_length, max_length)
        self._head = install_head(model)
        self._verdicts: dict[tuple[bool, bool], bool] = {}
        self._prefixes: dict[tuple[int, ...], Past] = {}
        self._can_pack(0, cached=False)

    def batches(self, prompts: Iterable[Prompt]) -> Iterator[list[EncodedItem]]:
        copied = not attention.is_replaceable(self._model)
        return packing.batches(map(self._encode, prompts), self._batch_tokens, self._row_size, copied=copied)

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

    def _encode(self, prompt: Prompt) -> EncodedItem:
        item = self._encoder.encode(prompt)
        for path in (*item.paths, *(item.unconditional.paths if item.unconditional else ())):
            highest = max((*path.tokens, *(token for _, token in path.targets)))
            if highest >= self._embeddings:
                raise unknown_token(self._name, item.item_id, highest, self._embeddings)
        if item.prefix and not self._can_pack(item.reach, cached=True):
            return replace(item, prefix=())
        return item

    def _can_pack(self, length: int, *, cached: bool) -> bool:
        """Whether sequences of this length can be packed, and with `cached`, follow stored keys."""
        if length > self._packable:
            return False
        far = self._window is not None and _CHEAP_WINDOW < self._window < length
        checks = dict.fromkeys([(False, False), (far, False), (far, cached)])
        return all(self._check(*check) for check in checks)

    def _check(self, far: bool, cached: bool) -> bool:
        """Whether a fast path works, tried once. `far`: on sequences longer than the sliding window."""
        if (far, cached) not in self._verdicts:
            reason = _reason_not_to_pack(self._model) or self._try_packing(far, cached)
            self._verdicts[far, cached] = reason is None
            if reason:
                self.fallback_reason = (
                    f"for items longer than the sliding window, {reason}" if far else reason
                )
        return self._verdicts[far, cached]

    def _try_packing(self, far: bool, cached: bool) -> str | None:
        if self._head is None:
            return "the model's output head is not a plain linear layer"
        window = self._window or 0
        length = 2 * window if far else _PROBE_TOKENS + (window if window <= _CHEAP_WINDOW else 0)
        tokens = probe_tokens(self._tokenizer, min(length, self._packable))
        check = cache_mismatch if cached else mismatch
        return check(self._model, self._head, tuple(token % self._embeddings for token in tokens))

    def _score(self, items: list[EncodedItem]) -> Totals:
        """Score the items packed if the model allows it, and otherwise one sequence at a time."""
        if self._head and self._can_pack(max(item.reach for item in items), cached=False):
            totals = self._totals(items)
            for _ in self._packed(items, self._head, totals, record=False):
                pass
            if totals.finite():
                return totals
        return self._plain(items)  # in a row, one item's NaN spreads to the others

    def _packed(
        self, items: list[EncodedItem], head: Head, totals: Totals, *, record: bool
    ) -> Iterator[tuple[list[packing.Row], torch.Tensor, Past]]:
        """Add each stack of rows to the totals. Yields it with its states and, with `record`, its past."""
        prefix = self._prefix(items[0].prefix, head, totals)
        rows = packing.pack(items, self._row_size)
        for stack in packing.stacks(rows, self._batch_tokens):
            cache = Prefixed(prefix, record=record) if prefix or record else None
            states = forward.packed_states(self._model, head, stack, cache)
            placed = packing.end_to_end(stack)
            totals.add(placed, states.flatten(0, 1)[wanted_nodes(placed)], head.blocks)
            totals.tokens += sum(map(len, stack))
            yield stack, states, {} if cache is None else cache.recorded

    def _prefix(self, tokens: tuple[int, ...], head: Head, totals: Totals) -> Past:
        """The keys and values of a shared prefix, of which the last few are kept.

        It is always computed whole and alone, so its bits do not depend on what was run before.
        """
        if not tokens:
            return {}
        past = self._prefixes.pop(tokens, None)
        if past is None:
            if len(self._prefixes) == _PREFIXES:
                del self._prefixes[next(iter(self._prefixes))]
            past = forward.prefix_past(self._model, head, tokens)
            totals.tokens += len(tokens)
        self._prefixes[tokens] = past
        return past

    def _plain(self, items: list[EncodedItem]) -> Totals:
        totals = Totals(items)
        for index, item in enumerate(items):
            for path in item.paths:
                placed = [packing.Placed(index, path, list(range(len(path.tokens))))]
                logits = forward.plain_logits(self._model, path.tokens, wanted_nodes(placed))
                totals.add(placed, logits, lambda lines: [lines])
                totals.tokens += len(path.tokens)
        return totals

    def _write(self, items: list[EncodedItem]) -> tuple[Totals, list[Response]]:
        """Write the items' responses: together if the model allows it, and otherwise one at a time."""
        if self._head and self._can_pack(max(item.reach for item in items), cached=True):
            with contextlib.suppress(NotFiniteError):  # whose it is shows only when they are run apart
                return self._write_together(items, self._head)
        responses = self._blank_responses(items)
        for item, response in zip(items, responses, strict=True):
            switch = longest_packable(self._model)
            decoding.write_alone(self._model, item.paths[0].tokens, response, switch)
        return self._plain(items), responses

    def _write_together(self, items: list[EncodedItem], head: Head) -> tuple[Totals, list[Response]]:
        totals, responses = self._totals(items), self._blank_responses(items)
        prefix = self._prefix(items[0].prefix, head, totals)
        room = max(response.limit for response in responses)
        tree = decoding.Tree(self._model, head, prefix, [len(item.paths[0].tokens) for item in items], room)
        last: dict[int, torch.Tensor] = {}
        for stack, states, past in self._packed(items, head, totals, record=True):
            tree.add(stack, past)
            past.clear()  # the tree has its own copy
            for row, lines in zip(stack, states, strict=True):
                last |= {placed.item: lines[placed.nodes[-1]] for placed in row.placed}
        decoding.write_together(tree, head, torch.stack([last[at] for at in sorted(last)]), responses)
        return totals, responses

    def _blank_responses(self, items: list[EncodedItem]) -> list[Response]:
        return [self._stopping.response(item.item_id, item.generation) for item in items if item.generation]


def probe_tokens(tokenizer: Any, length: int) -> tuple[int, ...]:
    """`length` tokens of ordinary text, shuffled after the first round so that nothing repeats."""
    text = tokenizer.encode(_TEXT, add_special_tokens=False, verbose=False)
    return tuple((text + random.Random(0).choices(text, k=length))[:length])


def looks_ahead(model: Any) -> bool:
    """Whether an output depends on later tokens. An encoder loads as a causal model without complaint."""
    logits = [forward.plain_logits(model, tokens, [0]) for tokens in ((3, 4, 5, 6), (3, 7, 8, 9))]
    return _gap(*logits) > _TOLERANCE[torch.float32] * (1 if model.dtype == torch.float32 else 25)


def _reason_not_to_pack(model: Any) -> str | None:
    """A reason not to pack that short sequences, or bf16's loose tolerance, could hide."""
    config = model.config.get_text_config()
    if not forward.accepts(model, "position_ids") or getattr(config, "alibi", False):
        return "the model takes no position ids (ALiBi and state-space models do not)"
    if others := forward.layer_types(model) - {"full_attention", "sliding_attention", "chunked_attention"}:
        return f"the model has layers that no attention mask controls ({', '.join(sorted(others))})"
    if "local" in getattr(config, "attention_layers", ()):
        return "the model's local attention counts places in the row, not positions"
    return None


def longest_packable(model: Any) -> int | None:
    """The length past which a sequence would change its neighbours' results, or need another mask."""
    config = model.config.get_text_config()
    limits = [getattr(config, "attention_chunk_size", None)]
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # switches frequencies by the batch's highest position
        limits.append(rope.get("original_max_position_embeddings"))
    return min(filter(None, limits), default=None)


def mismatch(model: Any, head: Head, tokens: tuple[int, ...]) -> str | None:
    """Why packing fails on a tree whose longest sequence is `tokens`, or None if it works."""
    return _judged(model, _packed_gaps(model, head, tokens), "a packed row", "packed logits")


def cache_mismatch(model: Any, head: Head, tokens: tuple[int, ...]) -> str | None:
    """Why rows cannot follow a stored prefix and then grow, or None if they can."""
    return _judged(model, _cached_gaps(model, head, tokens), "stored keys", "logits after stored keys")


def _packed_gaps(model: Any, head: Head, tokens: tuple[int, ...]) -> Iterator[float]:
    short = tokens[:12]
    sequences = [short[::-1], tokens, (*short[: len(short) // 2], *short[:2]), short[2:]]
    rows = [Row(), Row()]  # the second is padded
    for index, sequence in enumerate(filter(None, sequences)):
        rows[index == 3].add(0, Path(sequence, (), (), ()))
    for row, states in zip(rows, forward.packed_states(model, head, rows), strict=True):
        for placed in row.placed:
            yield _end_gap(model, head, placed.path.tokens, states[placed.nodes[-_COMPARED:]])


def _cached_gaps(model: Any, head: Head, tokens: tuple[int, ...]) -> Iterator[float]:
    start, steps = max(len(tokens) - 8, 1), 2
    prefix, rest = tokens[:start], tokens[start:-steps] or tokens[:1]
    rows = [Row(start), Row(start)]
    for index, ending in enumerate((rest[::-1], rest, rest[-2:])):
        rows[index == 2].add(index, Path(prefix + ending, (), (), ()))
    past = forward.prefix_past(model, head, prefix)
    cache = Prefixed(past, record=True)
    states = forward.packed_states(model, head, rows, cache)
    tree = Tree(model, head, past, [len(placed.nodes) for row in rows for placed in row.placed], steps)
    tree.add(rows, cache.recorded)
    grown = torch.stack([tree.step([token] * 3) for token in tokens[-steps:]], dim=1)
    paths = [(placed, state) for row, state in zip(rows, states, strict=True) for placed in row.placed]
    for (placed, state), more in zip(paths, grown, strict=True):
        ends = torch.cat([state[placed.nodes[start:]], more])
        yield _end_gap(model, head, placed.path.tokens + tokens[-steps:], ends)


def _end_gap(model: Any, head: Head, tokens: tuple[int, ...], states: Tensor) -> float:
    """How far the logits of a sequence's last `states` lie from those of a plain pass."""
    positions = list(range(len(tokens) - len(states), len(tokens)))
    plain = forward.plain_logits(model, tokens, positions)
    return _gap(head.logits(states), plain.to(head.device))


def _judged(model: Any, trial: Iterator[float], given: str, got: str) -> str | None:
    """Why a trial failed, by an error or by too wide a gap. None if it passed."""
    try:
        gaps = list(trial)
    except Exception as error:  # a model may reject a mask or a cache in any way it likes
        if is_out_of_memory(error):
            raise
        return f"the model rejects {given} ({type(error).__name__})"
    if all(gap <= _TOLERANCE[model.dtype] for gap in gaps):
        return None
    return f"{got} differ from a plain pass's by {max(gaps):.1%} of their spread"


def _gap(logits: Tensor, reference: Tensor) -> float:
    """The worst position's spread of differences, over the spread of its logits. Shifts do not count."""
    kept = reference.isfinite().all(dim=0) & (reference > -1e30).all(dim=0)  # some models ban tokens
    logits, reference = logits[:, kept], reference[:, kept]
    if not logits.numel():
        return float("nan")
    return float(((logits - reference).std(dim=1) / reference.std(dim=1).clamp(min=1e-12)).max())
