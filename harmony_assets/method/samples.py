"""What several samples of one item say: pass@k, the majority's vote, and how much of the noise is theirs."""

from collections.abc import Callable, Sequence
from math import comb, sqrt


def pass_at(k: int, scores: Sequence[float]) -> float:
    """The expected best score of k samples, estimated without bias from these k or more.

    For scores of 0 and 1 it is 1 − C(n − c, k) / C(n, k), of Chen et al. 2021.

    >>> pass_at(2, [1, 0, 0, 0])
    0.5
    """
    ways = comb(len(scores), k)
    return min(1.0, sum(comb(below, k - 1) / ways * score for below, score in enumerate(sorted(scores))))


def reported_ks(samples: int) -> list[int]:
    """The k for which pass@k is stored. pass@1 is the mean.

    >>> reported_ks(10)
    [2, 4, 8, 10]
    """
    return [k for k in range(2, samples + 1) if k == samples or k.bit_count() == 1]


def majorities(answers: Sequence[str | None], same: Callable[[str, str], bool]) -> list[list[int]]:
    """The positions of the commonest answer, or of each that ties for it. A missing answer has no vote.

    >>> majorities(["a", None, None, "b", "A"], lambda one, other: one.lower() == other.lower())
    [[0, 4]]
    """
    camps: dict[str, list[int]] = {}
    for at, answer in enumerate(answers):
        if answer is not None:
            first = answer if answer in camps else next((one for one in camps if same(answer, one)), answer)
            camps.setdefault(first, []).append(at)
    most = max(map(len, camps.values()), default=0)
    return [camp for camp in camps.values() if len(camp) == most]


def stderr_floor(stderr: float, sampling_variance: float, items: int) -> float:
    """The standard error that endless samples would leave: that of the choice of items alone.

    `sampling_variance` is the mean, over the items, of the variance of the mean of an item's samples.
    """
    return sqrt(max(stderr**2 - sampling_variance / items, 0))
