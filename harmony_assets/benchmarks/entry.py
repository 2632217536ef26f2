"""What the catalog says about a benchmark."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.protocols import Protocol

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Entry:
    """Where a benchmark lies on the hub, how its rows become items, and how they are asked."""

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
