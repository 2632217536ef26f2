"""From the tests to one word and one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harmony_assets.method.sample import Sample
from harmony_assets.method.spread import Spread, items_needed

Verdict = Literal["even", "uneven", "inconclusive"]


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reason: str
    items_needed: int | None = None


def decide(
    sample: Sample, spread: Spread, weak_scores: Sequence[float], caveats: Sequence[str], material: float
) -> Decision:
    """`uneven` and `even` each need evidence. Without it, say what is missing."""
    if spread.matters(material):
        return Decision(
            "uneven",
            f"Subdomains typically lie {_points(spread.value)} from the mean of {sample.mean:.1%}, "
            f"more than chance explains (p = {spread.p_value:.2g}).",
        )
    if weak_scores:
        return Decision("uneven", _weak_reason(weak_scores, sample.mean))
    if caveats:
        return Decision("inconclusive", f"No gap shows, but that says little here: {_clause(caveats[0])}.")
    if sample.mean == 0:
        return Decision("inconclusive", "Every item scored 0, so no subdomain could have shown as weaker.")
    if spread.rules_out(material):
        if sample.variance == 0:
            return Decision("even", f"Every item scored {sample.mean:.3g}, so no subdomain differs.")
        return Decision(
            "even", f"No subdomain is clearly weak, and a spread of {_points(material)} or more is ruled out."
        )
    needed = items_needed(spread, sample.n, material)
    way_out = f"; about {needed:,} items in all would probably settle it" if needed else ""
    return Decision(
        "inconclusive",
        f"{sample.n:,} items can neither show nor rule out a spread of {_points(material)}{way_out}.",
        needed,
    )


def _weak_reason(scores: Sequence[float], mean: float) -> str:
    if len(scores) == 1:
        return f"One subdomain, at {scores[0]:.1%}, is clearly below the mean of {mean:.1%}."
    return (
        f"{len(scores)} subdomains, the worst at {min(scores):.1%}, are clearly below the mean of {mean:.1%}."
    )


def _points(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + " points"


def _clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:].rstrip(".")
