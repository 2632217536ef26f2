"""Harmony with its verdict and 95% intervals, from item scores and their subdomains."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, chdtri, ndtri, softmax

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.divisions import why_untested
from harmony_assets.method.entropy import balance, harmony_ascent, harmony_value, performance_masses
from harmony_assets.method.sample import Sample, shuffled_performance, summarise
from harmony_assets.method.settings import StatisticsSettings
from harmony_assets.method.stats import wilson_interval
from harmony_assets.method.verdict import Verdict, decide, explain
from harmony_assets.records import Interval

TAIL = 0.025
POSTERIOR_DRAWS = 2000
CLIMBS = 16
CLIMB_STEPS = np.geomspace(0.5, 0.01, 20)  # as shares of the ellipsoid's radius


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
    untested = why_untested(sample.sizes.tolist())
    result = Harmony(
        k=sample.k,
        n=sample.n,
        mean=sample.mean,
        verdict="inconclusive",
        reason=untested or "Harmony compares subdomains, and all the items are in one.",
        caveats=tuple(caveats),
    )
    if sample.k == 1 or untested:
        subdomains = _subdomains(sample, [False] * sample.k, settings.bandwidth)
        return replace(result, subdomains=tuple(subdomains[i] for i in np.argsort(sample.labels)))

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
    """H's lowest and highest value over the refitted subdomains."""
    samples = (
        summarise(scores[kept], labels[kept], None) for labels in refits if (kept := labels >= 0).any()
    )
    values = [float(harmony_value(s.sizes, s.performance, bandwidth)) for s in samples if s.k > 1]
    return (min(values), max(values)) if values else None


def subdomain_intervals(sample: Sample) -> list[Interval]:
    """Wilson's interval on each subdomain's effective number of trials."""
    lows, highs = wilson_interval(sample.performance, _trials(sample), ndtri(TAIL))
    return list(zip(lows.tolist(), highs.tolist(), strict=True))


def weakest_interval(sample: Sample, weakest: int) -> Interval:
    """Clopper and Pearson's interval, with the upper tail shared among all who might have come last.

    Being picked as the worst biases a score downwards only, so the lower end needs no correction.
    """
    trials = _trials(sample)[weakest]
    right = sample.performance[weakest] * trials
    wrong = trials - right
    low = betaincinv(right, wrong + 1, TAIL) if right > 0 else 0.0
    high = betaincinv(right + 1, wrong, 1 - TAIL / sample.k) if wrong > 0 else 1.0
    return float(low), float(high)


def harmony_interval(sample: Sample, bandwidth: float, rng: np.random.Generator) -> Interval:
    """H's interval: from a posterior percentile to the most that the data allow, around the estimate.

    Noise lowers H, and a bootstrap adds the noise a second time, so it would miss a flat truth.
    """
    estimate = float(harmony_value(sample.sizes, sample.performance, bandwidth))
    trials = _trials(sample)
    smoothed = (sample.performance * trials + 1) / (trials + 2)  # a perfect score is not a certain one
    variances = smoothed * (1 - smoothed) / trials
    draws = _posterior_draws(sample.performance, variances, rng)
    low = float(np.quantile(harmony_value(sample.sizes, draws, bandwidth), TAIL))
    high = _highest_harmony(sample, np.sqrt(variances), draws[:CLIMBS], bandwidth)
    return min(low, estimate), math.ceil(100 * max(high, estimate)) / 100


def _trials(sample: Sample) -> Floats:
    """How many independent right-or-wrong items would be as precise as each subdomain's scores."""
    # Fractional scores vary less than 0s and 1s, for which the ratio is 1. The halves stand for one
    # unseen 0 and 1, so that a few similar scores do not pass for certainty.
    binary_squares = sample.sizes * sample.performance * (1 - sample.performance)
    return np.asarray(sample.effective_sizes * (binary_squares + 0.5) / (sample.squares + 0.5))


def _posterior_draws(performance: Floats, variances: Floats, rng: np.random.Generator) -> Floats:
    """Draws of the subdomains' true scores, with shape (draws, k).

    The model is Normal(centre, τ²), with flat priors on the centre and on τ up to 0.5.
    """
    taus = np.linspace(0.00125, 0.49875, 200)
    precisions = 1 / (variances + taus[:, None] ** 2)
    total = precisions.sum(axis=1)
    centres = precisions @ performance / total
    misfit = (precisions * (performance - centres[:, None]) ** 2).sum(axis=1)
    posterior = softmax((np.log(precisions).sum(axis=1) - np.log(total) - misfit) / 2)

    picks = rng.choice(len(taus), POSTERIOR_DRAWS, p=posterior)
    centre = rng.normal(centres[picks], total[picks] ** -0.5)[:, None]
    shrinkage = variances * precisions[picks]
    means = performance + shrinkage * (centre - performance)
    return np.asarray(np.clip(rng.normal(means, np.sqrt(variances * (1 - shrinkage))), 0, 1))


def _highest_harmony(sample: Sample, errors: Floats, starts: Floats, bandwidth: float) -> float:
    """H's maximum over the 95% χ² ellipsoid, by projected ascent from several starts (H has many peaks)."""
    axes = errors * math.sqrt(chdtri(sample.k, 2 * TAIL))
    points = (np.vstack([np.full(sample.k, sample.mean), starts]) - sample.performance) / axes
    highest = 0.0
    for step in CLIMB_STEPS:
        points /= np.maximum(1, np.linalg.norm(points, axis=1, keepdims=True))
        performance = np.clip(sample.performance + axes * points, 0, 1)
        highest = max(highest, float(harmony_value(sample.sizes, performance, bandwidth).max()))
        slopes = axes * harmony_ascent(sample.sizes, performance, bandwidth)
        points += step * slopes / np.maximum(1e-100, np.linalg.norm(slopes, axis=1, keepdims=True))
    return highest
