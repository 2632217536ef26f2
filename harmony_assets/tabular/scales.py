"""A scale that scores are written on, such as 1 to 5, as --scale gives it."""

import re
from dataclasses import dataclass

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.numbers import normalised
from harmony_assets.tabular.table import quoted

_RANGE = re.compile(r"(-?\d{1,9}(?:\.\d+)?) ?[-–] ?(-?\d{1,9}(?:\.\d+)?)")


@dataclass(frozen=True)
class Scale:
    """The two numbers that stand for 0 and for 1. The first is the larger where lower is better."""

    worst: float
    best: float

    def __str__(self) -> str:
        return f"{self.worst:g} to {self.best:g}"

    def share(self, value: float) -> float:
        return (value - self.worst) / (self.best - self.worst) + 0.0  # never -0.0


FRACTION, PERCENT = Scale(0, 1), Scale(0, 100)


def parse_scale(written: str) -> Scale:
    """A scale as it is given to --scale.

    >>> parse_scale("1-10").share(5.5), parse_scale("100-0").share(25), parse_scale("percent").share(25)
    (0.5, 0.75, 0.25)
    """
    if known := {"fraction": FRACTION, "percent": PERCENT}.get(written.strip().lower()):
        return known
    if (ends := _RANGE.fullmatch(normalised(written))) and float(ends[1]) != float(ends[2]):
        return Scale(float(ends[1]), float(ends[2]))
    raise HarmonyError(
        f"--scale cannot be {quoted(written)}.\nGive fraction, percent, or two ends, as in 1-10."
    )
