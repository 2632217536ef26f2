"""The checks that decide which fast paths a decoder-only model may take.

Not every model honours a custom mask and positions, or carries on rightly from a cache, so each path is first
tried against a plain forward pass.
"""

import random
from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch import Tensor

from harmony_assets.models.hf import attention, forward, padding
from harmony_assets.models.hf.attention import Prefixed
from harmony_assets.models.hf.decoding import Tree
from harmony_assets.models.hf.devices import is_out_of_memory
from harmony_assets.models.hf.encoding import Path
from harmony_assets.models.hf.forward import Head
from harmony_assets.models.hf.packing import Row

Way = Literal[
    "packed",  # prefix trees under a mask
    "apart",  # and after stored keys, which all responses read where they lie
    "copied",  # or of which each response has a copy
    "padded",  # plain rows side by side
    "carried on",  # and after the model's own cache
]
_PROBE_TOKENS = 24
_CHEAP_WINDOW = 128  # a longer sliding window is checked when an item first exceeds it
_TOLERANCE = {torch.float32: 2e-3, torch.bfloat16: 0.15, torch.float16: 0.05}  # of the spread; see `_gap`
_COMPARED = 6  # positions at the end of each sequence
_TEXT = (
    "The river rose in spring, and the farmers moved their sheep up the hill. "
    "Which of these metals melts first? Nobody in the class knew the answer to that question."
)


class Checks:
    """Which ways of running a model agree with a plain forward pass. Each is tried once, when first needed.

    `fallback_reason` is None while the model has been packed wherever that was asked.
    """

    def __init__(self, model: Any, head: Head | None, tokenizer: Any, max_length: int) -> None:
        self.fallback_reason: str | None = None
        self._model, self._head, self._tokenizer = model, head, tokenizer
        self._window = forward.sliding_window(model)
        self._longest = min(longest_packable(model) or max_length, max_length)
        self._reasons: dict[tuple[Way, bool], str | None] = {}

    def packs(self, length: int, *, cached: bool) -> bool:
        """Whether sequences of this length can be packed, and with `cached`, follow stored keys."""
        if not self._works("packed", length, noted=True):
            return False
        return not cached or self._works("apart" if self.apart else "copied", length, noted=True)

    def pads(self, length: int, *, cached: bool) -> bool:
        """Whether they can be run side by side, and with `cached`, carry on from the model's own cache."""
        return self._works("padded", length) and (not cached or self._works("carried on", length))

    @property
    def apart(self) -> bool:
        """Whether responses can share one copy of a prefix's keys: not if layers share or compress theirs."""
        return attention.is_replaceable(self._model) and self._works("packed", 0) and self._works("apart", 0)

    def _works(self, way: Way, length: int, *, noted: bool = False) -> bool:
        """With `noted`, a failure becomes the reason for falling back."""
        if length > self._longest:
            return False
        beyond = self._window is not None and _CHEAP_WINDOW < self._window < length
        for far in dict.fromkeys([False, beyond]):
            if (way, far) not in self._reasons:
                self._reasons[way, far] = self._try(way, far)
            if reason := self._reasons[way, far]:
                if noted:
                    self.fallback_reason = "for items longer than the sliding window, " * far + reason
                return False
        return True

    def _try(self, way: Way, far: bool) -> str | None:
        """Why a way fails, or None if it works. `far`: on sequences longer than the sliding window."""
        model, head, window = self._model, self._head, self._window or 0
        if way == "packed" and (reason := _reason_not_to_pack(model)):
            return reason
        if head is None:
            return "the model's output head is not a plain linear layer"
        length = 2 * window if far else _PROBE_TOKENS + (window if window <= _CHEAP_WINDOW else 0)
        embeddings = len(model.get_input_embeddings().weight)
        tokens = tuple(token % embeddings for token in _probe(self._tokenizer, min(length, self._longest)))
        if way == "packed":
            return _judged(model, _packed_gaps(model, head, tokens), "a packed row", "packed logits")
        if way == "padded":
            return _judged(model, _padded_gaps(model, head, tokens, 0), "padded rows", "padded logits")
        if way == "carried on":
            return _judged(model, _carried_gaps(model, head, tokens), "its cache", "logits after its cache")
        trial = _cached_gaps(model, head, tokens, apart=way == "apart")
        return _judged(model, trial, "stored keys", "logits after stored keys")


def _probe(tokenizer: Any, length: int) -> tuple[int, ...]:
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


def _packed_gaps(model: Any, head: Head, tokens: tuple[int, ...]) -> Iterator[float]:
    short = tokens[:12]
    sequences = [short[::-1], tokens, (*short[: len(short) // 2], *short[:2]), short[2:]]
    rows = [Row(), Row()]  # the second is padded
    for index, sequence in enumerate(filter(None, sequences)):
        rows[index == 3].add(0, Path(sequence, (), (), ()))
    for row, states in zip(rows, forward.packed_states(model, head, rows), strict=True):
        for placed in row.placed:
            yield _end_gap(model, head, placed.path.tokens, states[placed.nodes[-_COMPARED:]])


def _cached_gaps(model: Any, head: Head, tokens: tuple[int, ...], *, apart: bool) -> Iterator[float]:
    start, steps = max(len(tokens) - 8, 1), 2
    prefix, rest = tokens[:start], tokens[start:-steps] or tokens[:1]
    rows = [Row(start), Row(start)]
    for index, ending in enumerate((rest[::-1], rest, rest[-2:])):
        rows[index == 2].add(index, Path(prefix + ending, (), (), ()))
    past = forward.prefix_past(model, head, prefix)
    cache = Prefixed(past, record=True)
    states = forward.packed_states(model, head, rows, cache)
    tree = Tree(
        model, head, past, [len(placed.nodes) for row in rows for placed in row.placed], steps, apart=apart
    )
    tree.add(rows, cache.recorded)
    grown = torch.stack([tree.step([token] * 3) for token in tokens[-steps:]], dim=1)
    paths = [(placed, state) for row, state in zip(rows, states, strict=True) for placed in row.placed]
    for (placed, state), more in zip(paths, grown, strict=True):
        ends = torch.cat([state[placed.nodes[start:]], more])
        yield _end_gap(model, head, placed.path.tokens + tokens[-steps:], ends)


def _padded_gaps(model: Any, head: Head, tokens: tuple[int, ...], start: int) -> Iterator[float]:
    prefix, rest = tokens[:start], tokens[start:]
    paths = [(0, Path(prefix + ending, (), (), ())) for ending in (rest, rest[-3:])]
    rows, cache = padding.lay_out(paths, start), padding.prefix_cache(model, head, prefix) if prefix else None
    for row, states in zip(rows, padding.padded_states(model, head, rows, cache), strict=True):
        yield _end_gap(model, head, (*prefix, *row.tokens), states[: len(row)][-_COMPARED:])


def _carried_gaps(model: Any, head: Head, tokens: tuple[int, ...]) -> Iterator[float]:
    start = max(len(tokens) - 8, 1)
    yield from _padded_gaps(model, head, tokens, start)
    prefix, rest = tokens[:start], list(tokens[start:])
    lines = [padding.Line(ending) for ending in (rest[-2:], rest[:6], rest[:-4:-1])]  # 2, 1 and 3 at a step
    cache = padding.prefix_cache(model, head, prefix)
    for _ in padding.in_step(model, head, lines, cache, _PROBE_TOKENS):
        pass
    for line in lines:
        yield _end_gap(model, head, (*prefix, *line.tokens), torch.cat(line.states))
    if _forgets(model, head, cache, Row(start, rest)):
        yield float("inf")


def _forgets(model: Any, head: Head, cache: Any, row: Row) -> bool:
    """Whether the row's outputs ignore the cache's recurrent states, which are spoilt to find out.

    Mamba starts afresh when it is given several tokens, and bf16's loose tolerance could hide that.
    """
    kept = (getattr(layer, "recurrent_states", {}).values() for layer in cache.layers)
    spoilt = [state.fill_(torch.nan) for states in kept for state in states if state is not None]
    return bool(spoilt) and bool(padding.padded_states(model, head, [row], cache).isfinite().all())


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
