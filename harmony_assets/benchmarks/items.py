"""The item, and the seeded sample of a benchmark's items."""

from collections.abc import Sequence
from dataclasses import dataclass

from harmony_assets.ids import content_id


@dataclass(frozen=True)
class Item:
    """One question of a benchmark."""

    id: str  # as the source has it, or else the row's position from 0
    question: str
    choices: tuple[str, ...]
    answer: int | None  # an index into choices; None where only scores are known
    passage: str = ""
    group: str | None = None  # a label that came with the data, such as a subject
    family: str | None = None  # shared by items that were sampled together

    @property
    def key(self) -> str:
        """A hash of the wording. It leaves the answer out, so that subdomains cannot depend on it."""
        return content_id(self.passage, self.question, self.choices)

    @property
    def text(self) -> str:
        return "\n".join(part for part in (self.passage, self.question, *self.choices) if part)

    @property
    def sampled_with(self) -> str | None:
        """What makes this item depend on others: its declared family, or else its passage."""
        if self.family is not None:
            return self.family
        return content_id(self.passage) if self.passage else None


def sample(items: Sequence[Item], size: int | None, seed: int) -> list[Item]:
    """A random `size` of the items, in their original order. A larger sample holds every smaller one."""
    if size is None:
        return list(items)
    drawn = sorted(range(len(items)), key=lambda position: content_id(seed, items[position].id))
    return [items[position] for position in sorted(drawn[:size])]
