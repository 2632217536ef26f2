"""From two models' scores on one benchmark to what changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harmony_assets.comparison.records import Change, Flip, Verdict
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.paired import Finding, find_changes

_VERDICTS: dict[int, Verdict] = {-1: "regressed", 0: "no clear change", 1: "improved"}


@dataclass(frozen=True)
class Layout:
    """A benchmark's items, and how they are divided."""

    item_ids: Sequence[str]
    families: Ints
    labels: Ints | None  # None: there are no subdomains
    names: Sequence[str]


@dataclass(frozen=True)
class Scores:
    """One model's, in the items' order."""

    measured: Floats
    accuracy: Floats  # an item counts as right from 0.5 up


def describe_changes(
    layout: Layout, baseline: Scores, candidate: Scores, *, alpha: float, min_drop: float, comparisons: int
) -> tuple[Change, tuple[Change, ...], tuple[Flip, ...]]:
    """The change overall, the change in each subdomain, and the items that flipped."""
    labels = layout.labels
    overall, parts = find_changes(
        baseline.measured,
        candidate.measured,
        labels,
        layout.families,
        alpha=alpha,
        min_change=min_drop,
        comparisons=comparisons,
    )
    turns = (candidate.accuracy >= 0.5).astype(int) - (baseline.accuracy >= 0.5)

    def change(number: int | None, finding: Finding) -> Change:
        kept = slice(None) if number is None else np.flatnonzero(labels == number)
        return Change(
            number=number,
            name="overall" if number is None else layout.names[number],
            size=finding.difference.n,
            baseline=float(baseline.measured[kept].mean()),
            candidate=float(candidate.measured[kept].mean()),
            difference=finding.difference.value,
            stderr=finding.difference.stderr,
            interval=finding.difference.interval(),
            corrected_interval=finding.interval,
            p_value=finding.p_value,
            verdict=_VERDICTS[finding.direction],
            lost=int((turns[kept] < 0).sum()),
            gained=int((turns[kept] > 0).sum()),
        )

    flips = tuple(
        Flip(layout.item_ids[at], None if labels is None else int(labels[at]), bool(turns[at] < 0))
        for at in np.flatnonzero(turns).tolist()
    )
    return change(None, overall), tuple(change(*part) for part in parts.items()), flips
