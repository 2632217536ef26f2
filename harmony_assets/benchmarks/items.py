"""A benchmark's items, and seeded samples and orders of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from harmony_assets.ids import ADDED_LATER, content_id

_SMALL_FAMILY = 5


@dataclass(frozen=True)
class Item:
    """One question of a benchmark."""

    id: str  # as the source has it, or else the row's position from 0
    question: str
    choices: tuple[str, ...]
    answer: int | None  # an index into choices; None for an open-ended item
    passage: str = ""
    group: str | None = None  # a label that came with the data, such as a subject
    family: str | None = None  # shared by items that were sampled together
    accepted: tuple[str, ...] = ()  # an open-ended item's right answers
    solution: str = ""  # what follows it as a few-shot example; by default its first accepted answer
    details: str = field(default="", metadata={ADDED_LATER: True})  # JSON, for its benchmark's own rules

    def asks_the_same_as(self, other: "Item") -> bool:
        """Whether both have the same question, passage and choices, in any order."""
        return (self.question, self.passage) == (other.question, other.passage) and set(self.choices) == set(
            other.choices
        )

    @property
    def told(self) -> tuple[str, ...]:
        """What this item gives away as a solved example: its question and right answer, however spaced."""
        right = "" if self.answer is None else self.choices[self.answer]
        return tuple(" ".join(text.casefold().split()) for text in (self.passage, self.question, right))

    @property
    def key(self) -> str:
        """A hash of the wording. It leaves the answer out, so that subdomains cannot depend on it."""
        return content_id(self.passage, self.question, self.choices)

    @property
    def text(self) -> str:
        return "\n".join(part for part in (self.passage, self.question, *self.choices) if part)

    @property
    def is_wordless(self) -> bool:
        """Whether its wording is unknown, as in a log that has only ids and scores."""
        return not (self.question or self.passage)

    @property
    def sampled_with(self) -> str | None:
        """The key that this item shares with related ones: its declared family, or else its passage."""
        if self.family is not None:
            return self.family
        return _passage_id(self.passage) if self.passage else None


@lru_cache(maxsize=16_384)  # every stage of every pair asks
def _passage_id(passage: str) -> str:
    return content_id(passage)


def same_questions(items: Sequence[Item], representatives: Sequence[int]) -> list[int]:
    """Split each large family of near-duplicates into the items that also share their choices or answers.

    To a model, thirty sums in one template look as alike as thirty rewordings of one question. But they are
    thirty questions: as one family, they could all fail and count as one item's bad luck.
    """
    sizes, parts = Counter(representatives), list(representatives)
    first: dict[object, int] = {}
    for at in sorted(range(len(items)), key=lambda at: (at != representatives[at], items[at].id)):
        if sizes[representatives[at]] > _SMALL_FAMILY:
            options = frozenset(items[at].choices or items[at].accepted)
            parts[at] = first.setdefault((representatives[at], options), at)
    return parts


def sample(items: Sequence[Item], size: int | None, seed: int) -> list[Item]:
    """A random `size` of the items, in their original order. A larger sample holds every smaller one."""
    if size is None:
        return list(items)
    return [items[position] for position in sorted(drawn_order(items, seed)[:size])]


def drawn_order(items: Sequence[Item], seed: int) -> list[int]:
    """The items' positions, shuffled by a hash, so that the order is the same on every machine."""
    return sorted(range(len(items)), key=lambda position: content_id(seed, items[position].id))


def shuffled(question: str, choices: Sequence[str], answer: int) -> tuple[tuple[str, ...], int]:
    """Reorder the choices by a hash of the wording, so that a choice's place says nothing about it.

    Returns the choices and the new index of the answer.
    """
    order = sorted(range(len(choices)), key=lambda index: content_id(question, choices[index]))
    ordered = tuple(choices[index] for index in order)
    return ordered, ordered.index(choices[answer])
