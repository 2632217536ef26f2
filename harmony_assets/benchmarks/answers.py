"""Reading and marking what a model wrote."""

from collections.abc import Sequence
from dataclasses import dataclass

from harmony_assets.benchmarks.metrics import Mark


@dataclass(frozen=True)
class Graded:
    answer: str | None  # what was read from the response; None if nothing could be
    marks: dict[str, Mark]


def is_number(text: str) -> bool:
    return text.isdigit()


def grade(response: str, accepted: Sequence[str], pattern: str | None, *, numeric: bool) -> Graded:
    """exact_match and f1 over the accepted answers and, if `numeric`, the metric of that name."""
    raise NotImplementedError
