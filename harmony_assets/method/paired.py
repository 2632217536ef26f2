"""Two models' scores on the same items: their difference, its interval and an exact test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, stdtrit

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.standard_errors import standard_error

OVERALL_SHARE = 0.25  # of a benchmark's false-alarm rate; its subdomains divide the rest
SMALLEST_P = 1e-12  # below this, the convolution's rounding shows
_GRID = 64  # fractional differences are rounded to so many steps


@dataclass(frozen=True)
class Difference:
    """The second model's mean score minus the first's."""

    n: int
    families: int
    value: float
    stderr: float | None  # clustered on families; None if there is only one
    p_value: float  # one-sided, in the direction of `value`
    binary: bool  # every score is 0 or 1

    def interval(self, tail: float = 0.025) -> tuple[float, float] | None:
        """Each end is passed with probability `tail`."""
        if self.stderr is None:
            return None
        # With few flips the standard error is too small, or 0. So count half a flip more each way.
        error = np.hypot(self.stderr, self.binary / self.n)
        margin = float(-stdtrit(self.families - 1, tail) * error)
        return max(self.value - margin, -1.0), min(self.value + margin, 1.0)


@dataclass(frozen=True)
class Finding:
    """A difference as one of many tests, which together raise a false alarm at a set rate."""

    difference: Difference
    p_value: float  # corrected
    interval: tuple[float, float] | None  # corrected
    direction: int  # -1 or 1 if the change is significant and large enough, or else 0


def paired_difference(first: Floats, second: Floats, families: Ints | None = None) -> Difference:
    """Scores in [0, 1], with shape (n,). Items that were sampled together share a number in `families`.

    >>> found = paired_difference(np.array([1.0, 1, 1, 1, 1, 0]), np.zeros(6))
    >>> round(found.value, 3), round(found.stderr, 3), round(found.p_value, 5)
    (-0.833, 0.167, 0.03125)
    """
    gaps = np.asarray(second, dtype=np.float64) - first
    totals = gaps
    if families is not None:
        totals = np.bincount(np.unique(families, return_inverse=True)[1], gaps).astype(np.float64)
    value = float(gaps.mean())
    return Difference(
        n=len(gaps),
        families=len(totals),
        value=value,
        stderr=standard_error(gaps, families),
        p_value=sign_flip_p_value(totals if value > 0 else -totals),
        binary=all(bool(((scores == 0) | (scores == 1)).all()) for scores in (first, second)),
    )


def sign_flip_p_value(totals: Floats) -> float:
    """The chance of a sum this high, if each family's total were as likely to have the other sign.

    For lone items scored 0 or 1 this is McNemar's exact test. Rounding treats both signs alike, so the
    test stays exact for fractional scores.
    """
    if not np.array_equal(totals, np.rint(totals)):
        totals = totals / np.abs(totals).max() * _GRID
    steps = np.rint(totals).astype(np.int64)
    steps = steps[steps != 0]
    if not (steps > 0).any():
        return 1.0
    # The sum of the positive totals is a sum of scaled binomials, one for each size of total.
    length = 1 << int(np.abs(steps).sum()).bit_length()
    spectrum = np.ones(length // 2 + 1, dtype=np.complex128)
    for size, count in zip(*np.unique(np.abs(steps), return_counts=True), strict=True):
        masses = np.zeros(length)
        masses[: size * count + 1 : size] = _fair_binomial(count)
        spectrum *= np.fft.rfft(masses)
    tail = np.fft.irfft(spectrum, length)[steps[steps > 0].sum() :].sum()
    return float(np.clip(tail, SMALLEST_P, 1))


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
        found = paired_difference(first[kept], second[kept], None if families is None else families[kept])
        p_value = min(1.0, found.p_value * comparisons / share)
        counts = p_value <= alpha and abs(found.value) >= min_change - 1e-12
        interval = found.interval(min(alpha * share / comparisons, 0.5))
        return Finding(found, p_value, interval, int(np.sign(found.value)) * counts)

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
