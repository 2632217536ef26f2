"""From prompts to token sequences, marked with what to score and what to average.

    tokens    <s>  Question  :  What  melts  ice  ?  \\n  Answer  :  warm  air
    scored                                                          warm  air   (each read one step before)
    averaged                    What  melts  ice  ?                 warm  air   (each read where it stands)

The conventions are lm-eval's, except where a comment says otherwise.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.prompts import Option, Prompt, Span


@dataclass(frozen=True)
class Path:
    """Tokens that the model reads in order from position 0, and what to take from its outputs."""

    tokens: tuple[int, ...]
    options: tuple[int, ...]  # those whose log-likelihood the targets add to; several if they are identical
    targets: tuple[tuple[int, int], ...]  # (position, the token that should come next)
    weights: tuple[tuple[int, float], ...]  # (position, its weight in the item's mean distribution)


@dataclass(frozen=True)
class EncodedItem:
    item_id: str
    paths: tuple[Path, ...]
    token_counts: tuple[int, ...]
    truncated: bool


@dataclass(frozen=True)
class _Text:
    tokens: tuple[int, ...]
    start: int  # of the scored tokens
    own: tuple[int, ...]  # positions


class Encoder:
    """Tokenises prompts for a model that reads at most `max_length` tokens."""

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self._tokenizer = tokenizer
        self._max_length = max_length
        self._bos: int | None = tokenizer.bos_token_id
        self._eos: int | None = tokenizer.eos_token_id
        # Only what the tokenizer puts before a text: an EOS after it would be scored with the choice.
        bare, marked = self._bare("a"), tokenizer.encode("a")
        self._lead = tuple(marked[: marked.index(bare[0])]) if bare and bare[0] in marked else ()

    def encode(self, prompt: Prompt) -> EncodedItem:
        if not prompt.options:
            raise HarmonyError(f"Item {prompt.item_id} has no choices. Give it some, or leave it out.")
        texts = self._texts(prompt)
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

    def _texts(self, prompt: Prompt) -> list[_Text]:
        try:
            wholes = [self._with_own(option) for option in prompt.options]
        except (TypeError, UnicodeError) as error:  # how tokenizers refuse half of a surrogate pair
            raise HarmonyError(f"Item {prompt.item_id} is not valid Unicode. Fix its text.") from error
        # Trailing whitespace belongs to the choice's first token.
        contexts = [option.context.rstrip() for option in prompt.options]
        starts: dict[str, int] = {}
        for context in set(contexts):
            # Where a token spans the join, lm-eval drops its text. Here scoring starts at that token,
            # and for every option with this context, so that all are conditioned on the same tokens.
            tokens = self._bare(context)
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
        opener = self._eos if self._bos is None else self._bos
        lead: tuple[int | None, ...] = self._lead
        if tokens[:1] == (opener,):  # a chat template has written it already
            lead, start = (), max(start, 1)
        elif start == 0 and not lead:
            lead = (opener,)
        # An empty choice would be certain, and always win. It stands for "the text ends here".
        marked = (*lead, *tokens, *([self._eos] if start == len(tokens) else ()))
        known = tuple(token for token in marked if token is not None)
        if len(known) < len(marked):
            raise HarmonyError(
                f"Item {item_id} has an empty question or choice, and the tokenizer has no end-of-text "
                "token to stand for it. Fill it in, or leave the item out."
            )
        return _Text(known, start + len(lead), tuple(position + len(lead) for position in own))

    def _bare(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _with_own(self, option: Option) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The option's tokens, and the positions of those that overlap its own text."""
        text = option.context + option.continuation
        spans = [(start, stop) for start, stop in option.own if start < stop]
        if not self._tokenizer.is_fast:
            tokens = self._bare(text)
            return tokens, self._own_by_prefixes(text, tokens, spans)
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        own = (
            position
            for position, (left, right) in enumerate(encoded["offset_mapping"])
            if any(left < stop and right > start for start, stop in spans)
        )
        return tuple(encoded["input_ids"]), tuple(own)

    def _own_by_prefixes(self, text: str, tokens: tuple[int, ...], spans: list[Span]) -> tuple[int, ...]:
        """For tokenizers that do not report offsets."""
        own: set[int] = set()
        for start, stop in spans:
            first = shared_length(self._bare(text[:start]), tokens)
            own.update(range(first, min(len(self._bare(text[:stop])), len(tokens))))
        return tuple(sorted(own))

    def _fit(
        self, tokens: tuple[int, ...], start: int, options: tuple[int, ...], weights: dict[int, float]
    ) -> list[Path]:
        """Cut from the left to the model's length. Unlike lm-eval, keep BOS, and score a choice
        that is itself too long in half-overlapping windows."""
        window = self._max_length
        keep = min(len(self._lead) or int(tokens[0] == self._bos), window - 1)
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


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the two sequences' common prefix."""
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
