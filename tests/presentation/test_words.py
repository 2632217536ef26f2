from types import SimpleNamespace

import pytest
from scipy.stats import binomtest

from harmony_assets.presentation.words import accuracy_interval


def interval(accuracy, stderr, n):
    return accuracy_interval(SimpleNamespace(accuracy=accuracy, stderr=stderr, n=n))


@pytest.mark.parametrize("right", [0, 3, 100, 200])
def test_the_interval_of_independent_items_is_wilsons(right):
    share = right / 200
    expected = binomtest(right, 200).proportion_ci(method="wilson")
    assert interval(share, (share * (1 - share) / 199) ** 0.5, 200) == pytest.approx(
        tuple(expected), abs=3e-4
    )


def test_items_that_share_their_luck_count_as_fewer():
    expected = binomtest(10, 20).proportion_ci(method="wilson")
    assert interval(0.5, (0.25 / 20) ** 0.5, 200) == pytest.approx(tuple(expected))
    assert interval(1.0, None, 1) is None
