"""From prompts to token sequences, marked with what to score and what to average.

    tokens    <s>  Question  :  What  melts  ice  ?  \\n  Answer  :  warm  air
    scored                                                          warm  air   (each read one step before)
    averaged                    What  melts  ice  ?                 warm  air   (each read where it stands)

The conventions are lm-eval's, except where a comment says otherwise.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar, cast

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Generation, Option, Prompt, Span

_MARGIN = 8  # tokens
_LONG = 200  # characters: a shorter context is tokenised again sooner than it is spliced
_Sequence = TypeVar("_Sequence", str, tuple[int, ...])
MIN_PREFIX = 32  # tokens; a shorter one costs little to compute once a row


@dataclass(frozen=True)
class Tokens:
    ids: tuple[int, ...]
    offsets: tuple[Span, ...]  # in order


class Tokeniser:
    """Tokenises texts that open alike, without going over their shared opening each time.

    It adds no special tokens. `lead` holds those that the tokenizer would put before a text.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.opening = lru_cache(maxsize=8)(self._whole)
        self._context = lru_cache(maxsize=4)(self._tokens)
        bare, marked = self.ids("a"), tokenizer.encode("a")
        self.lead = tuple(marked[: marked.index(bare[0])]) if bare and bare[0] in marked else ()

    def ids(self, text: str, opening: str = "") -> tuple[int, ...]:
        return self._context(text, opening).ids

    def with_own(
        self, text: str, own: tuple[Span, ...], opening: str = "", context: str = ""
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The text's tokens, and the positions of those that overlap `own`.

        `context` is a longer start of the text than `opening`, which the item's other choices share.
        """
        spans = [(start, stop) for start, stop in own if start < stop]
        worth = len(context) > len(opening) + _LONG and text.startswith(context)
        spliced = self._spliced(text, self._context(context, opening)) if worth else None
        tokens = spliced or self._tokens(text, opening)
        if not self._tokenizer.is_fast:
            return tokens.ids, self._own_by_prefixes(text, tokens.ids, spans)
        positions: set[int] = set()
        for start, stop in spans:
            first = bisect_right(tokens.offsets, start, key=itemgetter(1))
            positions.update(range(first, bisect_left(tokens.offsets, stop, key=itemgetter(0))))
        return tokens.ids, tuple(sorted(positions))

    def _tokens(self, text: str, opening: str) -> Tokens:
        spliced = self._spliced(text, self.opening(opening)) if opening and text.startswith(opening) else None
        return spliced or self._whole(text)

    def _spliced(self, text: str, known: Tokens) -> Tokens | None:
        """The text's tokens, reusing the `known` ones of its opening. None if that is not safe.

        It tokenises again from three margins before the opening's end. The cut may change the first margin,
        and what follows may change the last. The middle one must come out as it was.
        """
        join = len(known.offsets) - 2 * _MARGIN
        if join <= _MARGIN:
            return None
        cut = known.offsets[join - _MARGIN][0]
        tail = self._whole(text[cut:])
        offsets = tuple((left + cut, right + cut) for left, right in tail.offsets)
        middle = known.ids[join : join + _MARGIN], known.offsets[join : join + _MARGIN]
        for at in range(2 * _MARGIN):
            if (tail.ids[at : at + _MARGIN], offsets[at : at + _MARGIN]) == middle:
                return Tokens(known.ids[:join] + tail.ids[at:], known.offsets[:join] + offsets[at:])
        return None

    def _whole(self, text: str) -> Tokens:
        fast = self._tokenizer.is_fast
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=fast, verbose=False)
        return Tokens(tuple(encoded["input_ids"]), tuple(map(tuple, encoded.get("offset_mapping", ()))))

    def _own_by_prefixes(self, text: str, tokens: tuple[int, ...], spans: list[Span]) -> tuple[int, ...]:
        """The positions of the tokens in `spans`, for a tokenizer that reports no offsets."""
        own: set[int] = set()
        for start, stop in spans:
            first = shared_length(self.ids(text[:start]), tokens)
            own.update(range(first, min(len(self.ids(text[:stop])), len(tokens))))
        return tuple(sorted(own))


def shared_length(first: _Sequence, second: _Sequence) -> int:
    """The length of the two sequences' common prefix."""
    low, high = 0, min(len(first), len(second))
    while low < high:  # by halves, since comparing slices is far quicker than a loop over tokens
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


@dataclass(frozen=True)
class Path:
    """Tokens that the model reads in order from position 0, and what to take from its outputs."""

    tokens: tuple[int, ...]
    options: tuple[int, ...]  # those whose log-likelihood the targets add to; several if they are identical
    targets: tuple[tuple[int, int], ...]  # (position, the token that should come next)
    weights: tuple[tuple[int, float], ...]  # (position, its weight in the item's mean distribution)

    def for_scores(self) -> "Path":
        """The path without what only a distribution needs. One with no target is written on from."""
        stop = self.targets[-1][0] + 1 if self.targets else None
        return Path(self.tokens[:stop], self.options, self.targets, ())


@dataclass(frozen=True)
class EncodedItem:
    """A prompt as the token sequences that answer it."""

    item_id: str
    paths: tuple[Path, ...]
    token_counts: tuple[int, ...]
    truncated: bool
    prefix: tuple[int, ...] = ()  # what every path opens with, before any output is needed: the examples
    unconditional: "EncodedItem | None" = None
    generation: Generation | None = None

    @property
    def reach(self) -> int:
        """The length of its longest sequence, with all that may be written."""
        written = self.generation.max_new_tokens if self.generation else 0
        return max(len(path.tokens) for path in self.paths) + written

    def for_scores(self) -> "EncodedItem":
        """The item without what only its distribution needs."""
        return replace(self, paths=tuple(path.for_scores() for path in self.paths))


@dataclass(frozen=True)
class _Text:
    tokens: tuple[int, ...]
    start: int  # of the scored tokens
    own: tuple[int, ...]  # positions


class Encoder:
    """Tokenises prompts for a model that reads at most `max_length` tokens."""

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self._tokeniser = Tokeniser(tokenizer)
        self._max_length = max_length
        self._bos: int | None = tokenizer.bos_token_id
        self._eos: int | None = tokenizer.eos_token_id
        self._opener = self._eos if self._bos is None else self._bos
        # Only what the tokenizer puts before a text: an EOS after it would be scored with the choice.
        self._lead = self._tokeniser.lead

    def encode(self, prompt: Prompt) -> EncodedItem:
        opening = _opening(prompt.options[0])
        if prompt.generation:
            item = self._to_continue(prompt, prompt.generation, opening)
        else:
            item = self._to_score(prompt, opening)
        bare = self._to_score(without_context(prompt), "") if prompt.unconditional else None
        return replace(item, prefix=self._prefix(item, opening), unconditional=bare and bare.for_scores())

    def _prefix(self, item: EncodedItem, opening: str) -> tuple[int, ...]:
        """The tokens that all the item's paths open with, if they are worth caching.

        It depends on the item alone, so that a resumed pass finds the same one.
        """
        tokens = self._tokeniser.opening(opening).ids[:-1]  # the last may merge with what follows
        prefix = self._lead_for(tokens) + tokens
        fits = (
            path.tokens[: len(prefix)] == prefix
            and len(path.tokens) > len(prefix)
            and all(at >= len(prefix) for at, _ in (*path.targets, *path.weights))
            for path in item.paths
        )
        return prefix if len(prefix) >= MIN_PREFIX and all(fits) else ()

    def _lead_for(self, tokens: tuple[int, ...]) -> tuple[int, ...]:
        return () if tokens[:1] == (self._opener,) else self._lead  # a chat template may have written BOS

    def _kept(self, tokens: tuple[int, ...], window: int) -> int:
        """How many of the first tokens outlast a cut from the left."""
        return min(len(self._lead) or int(tokens[0] == self._bos), window - 1)

    def _to_continue(self, prompt: Prompt, generation: Generation, opening: str) -> EncodedItem:
        """Encode a prompt to write on from, cut from the left to leave room for the response."""
        option = prompt.options[0]
        bare, own = self._tokeniser.with_own(option.context, option.own, opening)
        lead = self._lead_for(bare) or (() if bare else self._known((self._opener,), prompt.item_id))
        tokens = lead + bare
        if generation.whole_turn:  # it gets what the prompt leaves, and at least a quarter of the context
            left = max(self._max_length - len(tokens), self._max_length // 4, 1)
            generation = replace(generation, max_new_tokens=min(generation.max_new_tokens, left))
        window = self._max_length - generation.max_new_tokens
        if window < 2:
            raise HarmonyError(
                f"{generation.max_new_tokens} new tokens leave no room for a prompt in the model's "
                f"{self._max_length}.\nGive a lower --max-new-tokens."
            )
        keep, cut = self._kept(tokens, window), max(len(tokens) - window, 0)
        tokens = tokens[:keep] + tokens[keep + cut :]
        kept = [at for position in own if (at := position + len(lead) - cut) >= (keep if cut else 0)]
        path = Path(tokens, (), (), tuple((at, 1.0) for at in kept or [len(tokens) - 1]))
        return EncodedItem(prompt.item_id, (path,), (), cut > 0, generation=generation)

    def _to_score(self, prompt: Prompt, opening: str) -> EncodedItem:
        """Encode a prompt's options. Identical ones share a path."""
        texts = self._texts(prompt, opening)
        common = min(min(text.start, shared_length(text.tokens, texts[0].tokens)) for text in texts)
        twins: dict[tuple[tuple[int, ...], int], list[int]] = {}
        for index, text in enumerate(texts):
            twins.setdefault((text.tokens, text.start), []).append(index)
        paths: list[Path] = []
        for (tokens, start), options in twins.items():
            weights: dict[int, float] = defaultdict(float)
            for index in options:
                for position in texts[index].own:
                    # Every option carries a share of a common token, so that it counts once in all.
                    weights[position] += 1 / len(texts) if position < common else 1
            paths += self._fit(tokens, start, tuple(options), weights)
        if not any(path.weights for path in paths):
            paths = [replace(path, weights=tuple((at, 1.0) for at, _ in path.targets)) for path in paths]
        return EncodedItem(
            item_id=prompt.item_id,
            paths=tuple(paths),
            token_counts=tuple(len(text.tokens) - text.start for text in texts),
            truncated=any(len(text.tokens) > self._max_length + 1 for text in texts),
        )

    def _texts(self, prompt: Prompt, opening: str) -> list[_Text]:
        """Each option's tokens, with where its scored ones start."""
        # Trailing whitespace belongs to the choice's first token.
        contexts = [option.context.rstrip() for option in prompt.options]
        wholes = [
            self._tokeniser.with_own(option.context + option.continuation, option.own, opening, context)
            for option, context in zip(prompt.options, contexts, strict=True)
        ]
        starts: dict[str, int] = {}
        for context in set(contexts):
            # Where a token spans the join, lm-eval drops its text. Here scoring starts at that token,
            # and for every option with this context, so that all are conditioned on the same tokens.
            tokens = self._tokeniser.ids(context, opening)
            starts[context] = min(
                shared_length(tokens, whole)
                for other, (whole, _) in zip(contexts, wholes, strict=True)
                if other == context
            )
        return [
            self._mark(whole, starts[context], own, prompt.item_id)
            for context, (whole, own) in zip(contexts, wholes, strict=True)
        ]

    def _mark(self, tokens: tuple[int, ...], start: int, own: tuple[int, ...], item_id: str) -> _Text:
        """Add the special tokens that the text needs."""
        lead: tuple[int | None, ...] = self._lead
        if tokens[:1] == (self._opener,):  # a chat template has written it already
            lead, start = (), max(start, 1)
        elif start == 0 and not lead:
            lead = (self._opener,)
        # An empty choice would be certain, and always win. It stands for "the text ends here".
        marked = (*lead, *tokens, *([self._eos] if start == len(tokens) else ()))
        own = tuple(position + len(lead) for position in own) if lead else own
        return _Text(self._known(marked, item_id), start + len(lead), own)

    def _known(self, marked: tuple[int | None, ...], item_id: str) -> tuple[int, ...]:
        """The tokens, unless a special one that they need is missing from the tokenizer."""
        if None in marked:
            raise HarmonyError(
                f"Item {item_id} has an empty question or choice, and the tokenizer has no end-of-text "
                "token to stand for it. Fill it in, or leave the item out."
            )
        return cast(tuple[int, ...], marked)

    def _fit(
        self, tokens: tuple[int, ...], start: int, options: tuple[int, ...], weights: dict[int, float]
    ) -> list[Path]:
        """The paths that score a text, cut from the left to the model's length.

        Unlike lm-eval, it keeps BOS, and scores a choice that is itself too long in half-overlapping windows.
        """
        window = self._max_length
        if start < len(tokens) <= window:  # as below, but sooner
            targets = tuple(enumerate(tokens[start:], start - 1))
            read = tokens if len(tokens) - 1 in weights else tokens[:-1]
            return [Path(read, options, targets, tuple(sorted(weights.items())))]
        keep = self._kept(tokens, window)
        room = window - keep
        step = room if len(tokens) - start <= room else max(room // 2, 1)
        paths: list[Path] = []
        for first in range(start, len(tokens), step):
            stop = min(first + step, len(tokens))
            # The last token is read only for its distribution, and only if that cuts nothing more.
            end = stop if stop == len(tokens) <= window and stop - 1 in weights else stop - 1
            cut = max(end - window, 0)
            fresh = first - 1 if paths else 0  # earlier positions were averaged in the window before
            paths.append(
                Path(
                    tokens=tokens[:keep] + tokens[keep + cut : end],
                    options=options,
                    targets=tuple((at - 1 - cut, tokens[at]) for at in range(first, stop)),
                    weights=tuple(
                        (at - cut, weight)
                        for at, weight in sorted(weights.items())
                        if max(fresh, keep + cut if cut else 0) <= at < end
                    ),
                )
            )
        return paths


def without_context(prompt: Prompt) -> Prompt:
    return Prompt(prompt.item_id, tuple(Option("", option.continuation, ()) for option in prompt.options))


def unknown_token(name: str, item_id: str, token: int, embeddings: int) -> HarmonyError:
    return HarmonyError(
        f"{name}: item {item_id} has token {token}, but the model knows only {embeddings}. "
        "Save the model with the tokenizer that it was trained with."
    )


def _opening(option: Option) -> str:
    """The context up to the item's own text, which other items are likely to share."""
    first = min((start for start, _ in option.own), default=len(option.context))
    return option.context[:first].rstrip() if first < len(option.context) else ""
