"""From the tests to one word and one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from harmony_assets.method.arrays import Floats
from harmony_assets.method.sample import Sample
from harmony_assets.method.spread import Spread, find_weak, items_needed, measure_spread

Verdict = Literal["even", "uneven", "inconclusive"]


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    spread: Spread
    weak: NDArray[np.bool_]  # per subdomain


def decide(sample: Sample, shuffled: Floats, material: float, caveats: Sequence[str] = ()) -> Decision:
    """`uneven` and `even` each need evidence; without it the verdict is `inconclusive`."""
    spread = measure_spread(sample, shuffled)
    weak = find_weak(sample, shuffled, spread, material)
    if spread.matters(material) or weak.any():
        return Decision("uneven", spread, weak)
    if spread.rules_out(material) and not caveats and sample.mean > 0:
        return Decision("even", spread, weak)
    return Decision("inconclusive", spread, weak)


def explain(
    decision: Decision, sample: Sample, material: float, caveats: Sequence[str]
) -> tuple[str, int | None]:
    """The reason for a verdict, and how many items would settle it if too few items is the reason."""
    if decision.verdict == "uneven":
        return _why_uneven(decision, sample, material), None
    if decision.verdict == "even" and sample.variance == 0:
        return f"Every item scored {sample.mean:.3g}, so no subdomain differs.", None
    if decision.verdict == "even":
        return f"No subdomain is clearly weak, and a spread of {_points(material)} is ruled out.", None
    if sample.mean == 0:
        return "Every item scored 0, so no subdomain could have shown as weaker.", None
    if caveats:
        return f"No gap shows, but that says little here: {_clause(caveats[0])}.", None
    needed = items_needed(decision.spread, sample.n, material)
    way_out = f"; about {needed:,} items in all would probably settle it" if needed else ""
    return (
        f"{sample.n:,} items can neither show nor rule out a spread of {_points(material)}{way_out}.",
        needed,
    )


def _why_uneven(decision: Decision, sample: Sample, material: float) -> str:
    mean = f"the mean of {sample.mean:.1%}"
    if decision.spread.matters(material):
        return (
            f"Subdomains typically lie {_points(decision.spread.value)} from {mean}, "
            f"more than chance explains (p = {decision.spread.p_value:.2g})."
        )
    scores = sample.performance[decision.weak]
    if len(scores) == 1:
        return f"One subdomain, at {scores[0]:.1%}, is clearly below {mean}."
    return f"{len(scores)} subdomains, the worst at {scores.min():.1%}, are clearly below {mean}."


def _points(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + " points"


def _clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:].rstrip(".")
