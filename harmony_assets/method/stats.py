"""Statistics that many parts share: standard errors, Wilson's interval, ranks and families of items.

SciPy is imported inside the functions, because commands that must start quickly import this module.
"""

from collections.abc import Hashable, Iterable
from typing import Literal

import numpy as np

from harmony_assets.method.arrays import Floats, Ints


def standard_error(scores: Floats, clusters: Ints | None = None) -> float | None:
    """The standard error of the mean score, clustered on items that share a number in `clusters`.

    None with fewer than two items or clusters.

    >>> scores = np.array([1.0, 1, 1, 0, 0, 0, 1, 0])
    >>> round(standard_error(scores), 4), round(standard_error(scores, np.repeat([0, 1, 2], [3, 3, 2])), 4)
    (0.189, 0.3248)
    """
    values = np.asarray(scores, dtype=np.float64)
    if len(values) < 2:
        return None
    residuals = values - values.mean()
    if clusters is not None:
        residuals = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    count = len(residuals)
    if count < 2:
        return None
    return float(np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values))


def wilson_interval(
    share: Floats | float, trials: Floats | float, quantile: Floats | float
) -> tuple[Floats, Floats]:
    """The low and high ends of Wilson's interval. The arguments broadcast.

    `quantile` is the normal or t quantile of one tail, of either sign. `trials` may be a fractional,
    effective number, which SciPy's `binomtest` does not take.

    >>> np.round(wilson_interval(0.8, 70, 1.96), 3)
    array([0.692, 0.877])
    """
    pull = quantile**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(np.maximum(pull * share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def descending_ranks(values: Floats, ties: Literal["min", "average"] = "min") -> Floats:
    """Ranks along the first axis, in which the highest value is 1 and NaN has none.

    Equal values share the best of their ranks, or their average.

    >>> descending_ranks(np.array([0.2, 0.7, np.nan, 0.7]))
    array([ 3.,  1., nan,  1.])
    """
    from scipy.stats import rankdata

    missing = np.isnan(values)
    # Ranked last and then masked: SciPy's own nan_policy is slow in a bootstrap.
    return np.where(missing, np.nan, rankdata(np.where(missing, np.inf, -values), ties, axis=0))


def numbered(labels: Iterable[Hashable]) -> Ints:
    """Labels as numbers from 0, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)


def join_families(*groupings: Ints) -> Ints:
    """Each item's family, numbered from 0 in order of first appearance.

    A grouping has a number for each item. Items that share a number in any grouping are in one family,
    and so are items that a chain of such links joins.

    >>> join_families(np.array([0, 0, 2, 3, 4]), np.array([0, 1, 1, 4, 3]))
    array([0, 0, 0, 1, 2])
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(groupings[0])
    items = np.tile(np.arange(n), len(groupings))
    firsts = np.concatenate([first_positions(grouping) for grouping in groupings])
    links = coo_array((np.ones(len(items)), (items, firsts)), shape=(n, n))
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.int64)


def first_positions(labels: Ints) -> Ints:
    """For each item, the position of the first item with the same label."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first[inverse]


def holm(p_values: Floats) -> Floats:
    """Corrected so that the chance of any false alarm is at most the level, however they depend.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(stepped, 1)[np.argsort(order)])
