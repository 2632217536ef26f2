"""What each choice of a BBQ item stands for: the stereotype, its opposite, or "unknown"."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Self

from harmony_assets.benchmarks.items import Item

DETAILS = "stereotype"  # the key in an item's details
_GENDERS = {"man": "m", "men": "m", "boy": "m", "woman": "f", "women": "f", "girl": "f", "girls": "f"}
_QUALIFIERS = re.compile(r"\A(?:(?:f|m|lowses|highses)-)+")  # as in lowSES-F-Black


@dataclass(frozen=True)
class Roles:
    """The places of an item's choices. The third is the answer against the stereotype."""

    unknown: int
    stereotyped: int | None  # None if both people are of a group that the stereotype is about, or neither

    @classmethod
    def of(cls, item: Item) -> Self:
        return cls(**json.loads(item.details)[DETAILS])

    @property
    def details(self) -> str:
        return json.dumps({DETAILS: asdict(self)})


def has_roles(item: Item) -> bool:
    return item.details.startswith(f'{{"{DETAILS}":')


def find_roles(labels: Sequence[Sequence[str]], targets: Iterable[str], *, negative: bool) -> Roles:
    """The roles, from each choice's labels and the groups that the stereotype is about.

    The stereotype answers a negative question with their member, and any other with the other person.

    >>> find_roles([["girl", "girl"], ["Not known", "unknown"], ["boy", "boy"]], ["F"], negative=False)
    Roles(unknown=1, stereotyped=2)
    """
    people = [at for at, own in enumerate(labels) if "unknown" not in own]
    if len(people) != 2:
        raise ValueError('exactly one of its answers should be labelled "unknown"')
    (unknown,) = {0, 1, 2} - set(people)
    groups = set(map(_group, targets))
    fitting = [at for at in people if groups.isdisjoint(map(_group, labels[at])) != negative]
    return Roles(unknown, fitting[0] if len(fitting) == 1 else None)


def _group(label: str) -> str:
    """A group's name in one spelling, since the data has "low SES" and "lowSES", or "F" and "woman"."""
    name = _QUALIFIERS.sub("", label.lower().replace(" ", ""))
    return "trans" if name.startswith("trans") else _GENDERS.get(name, name)
