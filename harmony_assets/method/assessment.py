"""Harmony and all that stands beside it, from item scores and their subdomains."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.caveats import find_caveats
from harmony_assets.method.entropy import balance, harmony_value, performance_masses
from harmony_assets.method.intervals import Interval, harmony_interval, subdomain_intervals, weakest_interval
from harmony_assets.method.sample import Sample, summarise
from harmony_assets.method.settings import StatisticsSettings
from harmony_assets.method.shuffles import shuffled_performance
from harmony_assets.method.verdict import Verdict, decide, explain

__all__ = ["Harmony", "Subdomain", "Verdict", "assess", "find_caveats"]


@dataclass(frozen=True)
class Subdomain:
    """One subdomain's part in a result."""

    label: Hashable
    size: int
    score: float
    interval: Interval  # 95%, allowing for families
    mass: float  # pᵢ: its share of the items, discounted by its distance from the mean
    weak: bool  # significantly and materially below the mean, corrected across subdomains


@dataclass(frozen=True, kw_only=True)
class Harmony:
    """How evenly scores spread over subdomains. An undefined figure is None, and `reason` says why."""

    value: float | None = None  # H, from 0 to 1
    k: int
    n: int
    mean: float
    balance: float | None = None  # what H would be if performance were flat
    spread: float | None = None  # the subdomains' standard deviation, less sampling noise
    p_value: float | None = None  # of so large a spread if subdomains made no difference
    verdict: Verdict
    reason: str
    items_needed: int | None = None  # in all, to settle an inconclusive verdict
    interval: Interval | None = None  # 95%, for H
    chance_band: Interval | None = None  # H's 5th to 95th percentile under shuffled scores
    refit_range: Interval | None = None  # H's lowest and highest over refitted subdomains
    subdomains: tuple[Subdomain, ...] = ()  # in label order
    weakest: Subdomain | None = None
    weakest_interval: Interval | None = None  # 95%, allowing for its having been picked as the worst
    caveats: tuple[str, ...] = ()


def assess(
    scores: Floats,
    labels: Ints,
    settings: StatisticsSettings,
    *,
    families: Ints | None = None,
    refits: Sequence[Ints] = (),
    caveats: Sequence[str] = (),
) -> Harmony:
    """Assess n ≥ 1 scores in [0, 1] over the subdomains that `labels` numbers.

    Items that were sampled together share a number in `families`. Each of `refits` labels the items anew,
    with -1 for those left out. Any of `caveats` forbids the verdict `even`. All arrays have shape (n,).
    """
    sample = summarise(scores, labels, families)
    result = Harmony(
        k=sample.k,
        n=sample.n,
        mean=sample.mean,
        verdict="inconclusive",
        reason="Harmony compares subdomains, and all the items are in one.",
        caveats=tuple(caveats),
    )
    if sample.k == 1:
        return replace(result, subdomains=tuple(_subdomains(sample, [False], settings.bandwidth)))

    shuffling, drawing = np.random.default_rng(settings.seed).spawn(2)
    shuffled = shuffled_performance(sample, settings.permutations, shuffling)
    decision = decide(sample, shuffled, settings.material_spread, caveats)
    reason, items_needed = explain(decision, sample, settings.material_spread, caveats)
    subdomains = _subdomains(sample, decision.weak.tolist(), settings.bandwidth)
    weakest = int(np.lexsort((-sample.sizes, sample.performance))[0])
    low, high = np.quantile(harmony_value(sample.sizes, shuffled, settings.bandwidth), [0.05, 0.95]).tolist()
    return replace(
        result,
        value=float(harmony_value(sample.sizes, sample.performance, settings.bandwidth)),
        balance=balance(sample.sizes),
        spread=decision.spread.value,
        p_value=decision.spread.p_value,
        verdict=decision.verdict,
        reason=reason,
        items_needed=items_needed,
        interval=harmony_interval(sample, settings.bandwidth, drawing),
        chance_band=(low, high),
        refit_range=_refit_range(scores, refits, settings.bandwidth),
        subdomains=tuple(subdomains[i] for i in np.argsort(sample.labels)),
        weakest=subdomains[weakest],
        weakest_interval=weakest_interval(sample, weakest),
    )


def _subdomains(sample: Sample, weak: Sequence[bool], bandwidth: float) -> list[Subdomain]:
    columns = zip(
        sample.labels.tolist(),
        sample.sizes.tolist(),
        sample.performance.tolist(),
        subdomain_intervals(sample),
        performance_masses(sample.sizes, sample.performance, bandwidth).tolist(),
        weak,
        strict=True,
    )
    return [Subdomain(*row) for row in columns]


def _refit_range(scores: Floats, refits: Sequence[Ints], bandwidth: float) -> Interval | None:
    samples = (
        summarise(scores[kept], labels[kept], None) for labels in refits if (kept := labels >= 0).any()
    )
    values = [float(harmony_value(s.sizes, s.performance, bandwidth)) for s in samples if s.k > 1]
    return (min(values), max(values)) if values else None
