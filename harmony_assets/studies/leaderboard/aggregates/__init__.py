"""Readers of results that come without their items: tables of scores, lm-eval's results, and votes."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Score:
    """A model's score on a benchmark, or on one of its subtasks."""

    model: str
    benchmark: str
    value: float  # from 0 to 1, once its scale is settled
    place: str  # the file and the row, for messages
    subtask: str | None = None
    items: int | None = None
    stderr: float | None = None
    chance: float | None = None
    conditions: Mapping[str, str] = field(default_factory=dict)  # by aspect: what two scores must share
    percent: bool = False  # it was written with a percent sign


@dataclass(frozen=True)
class Scores:
    """The scores in some files, and how those were read."""

    scores: tuple[Score, ...]
    notes: tuple[str, ...] = ()  # how the files were understood, a sentence each
