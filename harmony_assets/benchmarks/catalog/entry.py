"""The form of a catalog entry, and helpers for turning a data set's rows into items."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.protocols import Protocol

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Entry:
    """A catalog benchmark: where it is on the hub, how its rows become items, and how they are asked."""

    repository: str
    config: str | tuple[str, ...]  # with several, each is a group
    split: str
    item: Callable[[Row, str], Item | Iterable[Item]]  # from a row and an id made of its position
    protocol: Protocol = field(default_factory=Protocol)
    accuracy: str = "acc"
    examples_split: str | None = None  # None: it has no other split
    title: str = ""
    licence: str = ""
    credit: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)  # each tag's name, and its column: a.b if nested
    has_key: bool = True  # False: its own rules or a scorer mark the responses


class HiddenAnswerError(Exception):
    """The row is from a split whose answers were held back."""


def index_of(label: object, labels: Iterable[object]) -> int:
    """The position of `label` among `labels`, compared as text, so that 1 and "1" are the same."""
    text = str(label).strip()
    if label is None or text in ("", "-1"):
        raise HiddenAnswerError
    names = [str(name) for name in labels]
    if text not in names:
        raise ValueError(f'the answer "{text}" is not one of {", ".join(names)}')
    return names.index(text)


def labelled(row: Row) -> tuple[tuple[str, ...], int]:
    """The choices and the answer of a row in ARC's layout."""
    return tuple(row["choices"]["text"]), index_of(row["answerKey"], row["choices"]["label"])
