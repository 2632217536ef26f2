"""Paired tests of two models on the same items: the difference, its interval and an exact p-value.

`find_changes` tests disjoint subdomains under one false-alarm rate, and `find_joint_changes` sets that may
overlap. The latter uses Bonferroni's correction, weighted, in the form for discrete tests: a set is charged
only the chance that it really has of so small a p-value. A set in which two items flipped can never raise an
alarm, so it takes nothing from the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaln, stdtrit

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.stats import standard_error

OVERALL_SHARE = 0.25  # of a benchmark's false-alarm rate; its subdomains divide the rest
SMALLEST_P = 1e-12  # below this, the convolution's rounding shows
_GRID = 64  # fractional differences are rounded to so many steps
_FINE_GRID, _DRAWS = 1024, 10_000  # of `largest_drop`

_TIE = 1 + 1e-6  # p-values that differ by rounding alone are equal


@dataclass(frozen=True)
class Difference:
    """The second model's mean score minus the first's."""

    n: int
    families: int
    value: float
    stderr: float | None  # clustered on families; None if there is only one
    binary: bool  # every score is 0 or 1
    test: "SignFlips" = field(compare=False)  # one-sided, in the direction of `value`

    @property
    def p_value(self) -> float:
        return self.test.p_value()

    def interval(self, tail: float = 0.025, less: float = 0.0) -> tuple[float, float] | None:
        """A t interval around the value, `less` a known bias. Each end is passed with probability `tail`."""
        if self.stderr is None:
            return None
        # With few flips the standard error is too small, or 0. So count half a flip more each way.
        error = np.hypot(self.stderr, self.binary / self.n)
        margin = float(-stdtrit(self.families - 1, tail) * error)
        return max(self.value - less - margin, -1.0), min(self.value - less + margin, 1.0)


@dataclass(frozen=True)
class Finding:
    """A difference as one of many tests, which together raise a false alarm at a set rate."""

    difference: Difference
    p_value: float  # corrected
    interval: tuple[float, float] | None  # corrected
    direction: int  # -1 or 1 if the change is significant and large enough, or else 0


def paired_difference(first: Floats, second: Floats, families: Ints | None = None) -> Difference:
    """The second model's mean score minus the first's, with its standard error and test.

    Scores lie in [0, 1], with shape (n,). Items that are not independent share a number in `families`.

    >>> change = paired_difference(np.array([1.0, 1, 1, 1, 1, 0]), np.zeros(6))
    >>> round(change.value, 3), round(change.stderr, 3), round(change.p_value, 5)
    (-0.833, 0.167, 0.03125)
    """
    gaps = np.asarray(second, dtype=np.float64) - first
    totals = gaps if families is None else family_totals(gaps, families)
    value = float(gaps.mean())
    return Difference(
        n=len(gaps),
        families=len(totals),
        value=value,
        stderr=standard_error(gaps, families),
        binary=all(bool(((scores == 0) | (scores == 1)).all()) for scores in (first, second)),
        test=SignFlips(totals if value > 0 else -totals),
    )


def family_totals(gaps: Floats, families: Ints) -> Floats:
    return np.bincount(np.unique(families, return_inverse=True)[1], gaps).astype(np.float64)


class SignFlips:
    """What the sum of the families' totals would be, if each were as likely to have the other sign.

    For lone items scored 0 or 1 this gives McNemar's exact test. Fractional totals are rounded to whole
    steps. Rounding treats both signs alike, so the test stays exact.
    """

    def __init__(self, totals: Floats) -> None:
        largest = np.abs(totals).max(initial=0)
        self._step = 1.0 if np.array_equal(totals, np.rint(totals)) else largest / _GRID
        steps = np.rint(totals / self._step).astype(np.int64)
        self._observed, sizes = int(steps[steps > 0].sum()), np.abs(steps[steps != 0])
        # The sum of the positive steps is a sum of scaled binomials, one for each size of step.
        length = 2 << int(sizes.sum() // 2).bit_length()
        spectrum = np.ones(length // 2 + 1, dtype=np.complex128)
        for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
            masses = np.zeros(length)
            masses[: size * count + 1 : size] = _fair_binomial(count)
            spectrum *= np.fft.rfft(masses)
        tails = np.fft.irfft(spectrum, length)[sizes.sum() :: -1].cumsum()[::-1]
        tails[0] = 1
        self.tails: Floats = tails.clip(SMALLEST_P, 1)  # all p-values that can come out

    def p_value(self, less: float = 0.0) -> float:
        """The chance of a sum as high as the totals', `less` a known bias."""
        reached = self._observed - round(less / self._step / 2)
        return float(self.tails[min(max(reached, 0), len(self.tails) - 1)])


def find_changes(
    first: Floats,
    second: Floats,
    labels: Ints | None,
    families: Ints | None = None,
    *,
    alpha: float = 0.05,
    min_change: float = 0.0,
    comparisons: int = 1,
) -> tuple[Finding, dict[int, Finding]]:
    """The change overall, and in each subdomain that `labels` numbers.

    Over so many `comparisons` like this one, equally good models show any drop with probability at
    most `alpha` (a weighted Bonferroni correction), and likewise any gain.
    """
    numbers = [] if labels is None else np.unique(labels).tolist()

    def finding(kept: Ints | slice, share: float) -> Finding:
        difference = paired_difference(
            first[kept], second[kept], None if families is None else families[kept]
        )
        p_value = min(1.0, difference.p_value * comparisons / share)
        counts = p_value <= alpha and abs(difference.value) >= min_change - 1e-12
        interval = difference.interval(min(alpha * share / comparisons, 0.5))
        return Finding(difference, p_value, interval, int(np.sign(difference.value)) if counts else 0)

    overall = finding(slice(None), OVERALL_SHARE if numbers else 1.0)
    return overall, {
        number: finding(np.flatnonzero(labels == number), (1 - OVERALL_SHARE) / len(numbers))
        for number in numbers
    }


def _fair_binomial(count: int) -> Floats:
    heads = np.arange(count + 1)
    logs = -gammaln(heads + 1) - gammaln(count - heads + 1)
    masses = np.exp(logs - logs.max())
    return np.asarray(masses / masses.sum())


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Items whose change in score is tested."""

    members: Ints  # positions
    weight: float  # its share of the false-alarm rate; all sets' add up to 1
    rebound: float = 0.0  # the gain that an equally good model is expected to show; see `luck_share`


def find_joint_changes(
    first: Floats,
    second: Floats,
    families: Ints,
    sets: Sequence[ItemSet],
    *,
    alpha: float = 0.05,
    min_change: float = 0.0,
    comparisons: int = 1,
) -> list[Finding]:
    """The change in each set, from the `first` model's scores to the `second`'s.

    Over so many `comparisons` like this one, equally good models show any drop with probability at
    most `alpha`, and likewise any gain.

    >>> lost = np.arange(100) < 5  # all of one group among twenty
    >>> groups = [ItemSet(np.arange(at, at + 5), 1 / 20) for at in range(0, 100, 5)]
    >>> findings = find_joint_changes(np.ones(100), 1.0 - lost, np.arange(100), groups)
    >>> findings[0].direction, round(findings[0].p_value, 5)
    (-1, 0.03125)
    """
    differences = [paired_difference(first[s.members], second[s.members], families[s.members]) for s in sets]
    signs = [int(np.sign(difference.value)) for difference in differences]
    nulls = [difference.test for difference in differences]
    biases = [
        sign * item_set.rebound * len(item_set.members) for sign, item_set in zip(signs, sets, strict=True)
    ]
    p_values = list(map(SignFlips.p_value, nulls, biases))
    weights = np.array([item_set.weight for item_set in sets])
    corrected = np.minimum(comparisons * _corrected(np.array(p_values), weights, nulls), 1).tolist()

    findings = []
    for item_set, difference, sign, p_value in zip(sets, differences, signs, corrected, strict=True):
        significant = p_value <= alpha and sign != 0
        interval = difference.interval(min(alpha * item_set.weight / comparisons, 0.5), less=item_set.rebound)
        if interval and significant:  # the test has ruled out the other side of 0
            interval = (
                (interval[0], min(interval[1], 0.0)) if sign < 0 else (max(interval[0], 0.0), interval[1])
            )
        counts = significant and abs(difference.value) >= min_change - 1e-12
        findings.append(Finding(difference, p_value, interval, sign if counts else 0))
    return findings


def largest_drop(gaps: Floats, families: Ints, alpha: float) -> float:
    """The largest true drop that these differences cannot rule out, at level `alpha`. Negative: a gain.

    A t interval is too narrow where few items flipped, and would pass a gate too often. This is Gaffke's
    bound: the families, and one more that lost everything, are averaged under uniformly random weights.
    With no gains among lone items scored 0 or 1, it is Clopper and Pearson's.

    >>> abs(largest_drop(np.zeros(30), np.arange(30), 0.05) - (1 - 0.05 ** (1 / 30))) < 0.003
    True
    """
    sizes = np.bincount(np.unique(families, return_inverse=True)[1])
    means = np.floor(family_totals(gaps, families) / sizes * _FINE_GRID) / _FINE_GRID
    worst = [-1.0, (sizes**2).sum() / sizes.sum()]  # as large as an item's own family is, on average
    kinds, counts = np.unique(np.vstack([np.column_stack([means, sizes]), worst]), axis=0, return_counts=True)
    weights = np.random.default_rng(0).gamma(counts, kinds[:, 1], (_DRAWS, len(counts)))
    return -float(np.quantile(weights @ kinds[:, 0] / weights.sum(axis=1), alpha))


def luck_share(first: Floats, second: Floats) -> float:
    """The share of the variance in two models' scores that they do not have in common, from 0 to 1.

    A set that was chosen for the first model's low score owes some of that score to luck. Luck in
    which items it holds stays with the second model. Only this share of it goes, and looks like a gain.
    """
    both = first.var() + second.var()
    return min(float((second - first).var() / both), 1.0) if both else 0.0


def _corrected(p_values: Floats, weights: Floats, nulls: Sequence[SignFlips]) -> Floats:
    """For each set, the sum of all sets' chances of a p-value as small as its own, each over its weight."""
    levels = np.concatenate([null.tails / weight for null, weight in zip(nulls, weights, strict=True)])
    chances = np.concatenate([null.tails - np.append(null.tails[1:], 0) for null in nulls])
    order = np.argsort(levels)
    reached = np.searchsorted(levels[order], _TIE * p_values / weights, side="right")
    return np.asarray(np.cumsum(chances[order])[reached - 1])
