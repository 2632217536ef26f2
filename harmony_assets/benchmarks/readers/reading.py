"""From a file, a folder or a data set's rows to items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.jsonl import read_jsonl
from harmony_assets.benchmarks.readers.options import ReadOptions


@dataclass(frozen=True)
class Reading:
    items: tuple[Item, ...]
    blanks: bool = False  # each choice fills the "_" in its question, and what follows is scored
    notes: tuple[str, ...] = ()  # how the file was understood, a sentence each
    skipped: tuple[str, ...] = ()  # for each row that was left out: where, and why


def read_benchmark(path: Path, options: ReadOptions) -> Reading:
    return Reading(tuple(read_jsonl(path)))


def read_rows(rows: Sequence[Mapping[str, Any]], source: str, options: ReadOptions) -> Reading:
    raise NotImplementedError
