"""Medians, means and nearest neighbours among some of the items of a symmetric n × n matrix.

Every refit asks these of other items, so they are read from the whole matrix, which is neither copied nor
sorted. All are exact. `items` are positions in the matrix, and a tie goes to the earlier of `items`.
"""

from collections.abc import Iterator

import numpy as np

from harmony_assets.method.arrays import Floats, Ints, row_blocks

_BRACKET = 2.0  # over the root of a sample's size, it is four standard errors of the median's quantile
_GROUPS_PER_NEIGHBOUR = 16


def median(divergences: Floats, items: Ints) -> np.float32:
    """The median divergence between two or more items.

    A sample brackets it, so that only the few pairs inside the bracket have to be put in order.
    """
    n, random = len(items), np.random.default_rng(0)
    pairs = n * (n - 1) // 2
    first = random.integers(n, size=round(pairs ** (2 / 3)))
    second = (first + random.integers(1, n, size=len(first))) % n
    shares = np.clip(0.5 + np.array([-_BRACKET, _BRACKET]) / np.sqrt(len(first)), 0, 1)
    low, high = np.quantile(divergences[items[first], items[second]], shares).astype(np.float32).tolist()
    below, inside = _bracketed(divergences, items, low, high)
    middle = np.array([(pairs - 1) // 2, pairs // 2])
    if below > middle[0] or below + len(inside) <= middle[1]:
        below, inside = _bracketed(divergences, items, 0, float(np.finfo(np.float32).max))
    inside.partition(middle - below)
    return np.float32(inside[middle - below].mean())


def _bracketed(divergences: Floats, items: Ints, low: float, high: float) -> tuple[int, Floats]:
    """How many pairs of the items are under `low`, and the divergences of those from `low` to `high`."""
    items, shift = np.sort(items), _shift(len(divergences), items, 0)
    below, inside = 0, []
    for rows in row_blocks(len(items), len(divergences)):
        own = items[rows]
        block = divergences[own, own[0] :].astype(np.float32, copy=False)
        block += shift[own[0] :]
        block[:, : own[-1] + 1 - own[0]][np.arange(own[0], own[-1] + 1) <= own[:, None]] = np.inf
        under = block < low
        below += int(np.count_nonzero(under))
        inside.append(block.take(np.flatnonzero((block <= high) ^ under)))
    return below, np.concatenate(inside)


def remoteness(divergences: Floats, items: Ints) -> Floats:
    """Each item's mean divergence from the others. It is high for short items, whatever their topic."""
    sums = np.zeros(len(divergences))
    for rows in row_blocks(len(items), len(divergences)):
        sums += divergences[items[rows]].sum(axis=0, dtype=np.float64)
    return (sums[items] / max(len(items) - 1, 1)).astype(np.float32)


def closest(divergences: Floats, items: Ints) -> Floats:
    """Each item's least divergence from another. It is infinite for an item on its own."""
    result = np.empty(len(items), np.float32)
    for rows, block in _from_others(divergences, items, items, 0):
        result[rows] = block.min(axis=1)
    return result


def nearest(divergences: Floats, seekers: Ints, items: Ints, offsets: Floats | float, count: int) -> Ints:
    """(seekers, count): each one's nearest others by D(i, j) - offsets[j], as indexes into `items`.

    The nearest is first. `count` is less than the number of items.
    """
    n, result = len(divergences), np.empty((len(seekers), count), np.int64)
    if not count:
        return result
    place, groups = np.zeros(n, np.int64), min(n, _GROUPS_PER_NEIGHBOUR * count)
    place[items] = np.arange(len(items))
    for rows, block in _from_others(divergences, seekers, items, offsets):
        # At least `count` items are as near as the count-th least of the groups' minima, and seldom more.
        minima = block[:, : n - n % groups].reshape(len(block), -1, groups).min(axis=1)
        bound = np.partition(minima, count - 1, axis=1)[:, count - 1 : count]
        row, column = np.divmod(np.flatnonzero(block <= bound), n)
        order = np.lexsort((place[column], block[row, column], row))
        starts = np.searchsorted(row, np.arange(len(block)))
        result[rows] = place[column[order[starts[:, None] + np.arange(count)]]]
    return result


def _from_others(
    divergences: Floats, seekers: Ints, items: Ints, offsets: Floats | float
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of the seekers' whole rows of D - offsets, infinite at the seeker and outside `items`."""
    shift = _shift(len(divergences), items, offsets)
    for rows in row_blocks(len(seekers), len(divergences)):
        block = divergences[seekers[rows]].astype(np.float32, copy=False)
        block += shift
        block[np.arange(len(block)), seekers[rows]] = np.inf
        yield rows, block


def _shift(n: int, items: Ints, offsets: Floats | float) -> Floats:
    """What to add to a row to take the offsets from `items` and put the rest out of reach."""
    shift = np.full(n, np.inf, np.float32)
    shift[items] = -offsets
    return shift
