"""Models whose marks are so alike that one is probably a copy of the other."""

from collections.abc import Mapping, Sequence

import numpy as np

from harmony_assets.studies.leaderboard.ranking.records import Column

_ALIKE = 0.05  # the most that two may differ, as a share of what two unrelated models of their scores would
_FEWEST_EXPECTED = 30  # differing items, so that two nearly perfect models are not taken for copies


def near_copies(columns: Sequence[Column], order: Sequence[str]) -> Mapping[str, tuple[str, float]]:
    """By model: the first in `order` that it nearly copies, and the share of items marked alike.

    That is Cohen's kappa of 0.95 or more, over all the benchmarks that both have.
    """
    shape = len(order), len(order)
    differing, expected, items = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for column in columns:
        if present := [at for at, model in enumerate(order) if model in column.item_scores]:
            right = np.array([column.item_scores[order[at]] >= 0.5 for at in present], dtype=np.float32)
            n, cells = right.shape[1], np.ix_(present, present)
            only, by_luck = right @ (1 - right).T, np.outer(right.sum(axis=1), (1 - right).sum(axis=1)) / n
            differing[cells] += only + only.T
            expected[cells] += by_luck + by_luck.T
            items[cells] += n
    alike = np.tril((expected >= _FEWEST_EXPECTED) & (differing <= _ALIKE * expected), -1)
    firsts = {at: int(row.argmax()) for at, row in enumerate(alike) if row.any()}
    return {
        order[at]: (order[first], float(1 - differing[at, first] / items[at, first]))
        for at, first in firsts.items()
    }
