import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import binomtest, chi2

from harmony_assets.method.entropy import harmony_value
from harmony_assets.method.intervals import harmony_interval, subdomain_intervals, weakest_interval
from harmony_assets.method.sample import summarise


@pytest.mark.parametrize("right", [0, 1, 13, 40])
def test_right_or_wrong_items_get_wilsons_interval(right):
    sample = summarise(1.0 * (np.arange(40) < right), np.zeros(40, dtype=int), None)
    assert subdomain_intervals(sample)[0] == pytest.approx(
        tuple(binomtest(right, 40).proportion_ci(method="wilson"))
    )


def test_copies_of_an_item_do_not_narrow_an_interval():
    scores, labels = 1.0 * (np.arange(60) % 5 < 2), np.arange(60) % 2
    copied = summarise(*(np.repeat(column, 10) for column in (scores, labels, np.arange(60))))
    assert subdomain_intervals(copied)[0] == pytest.approx(
        tuple(binomtest(12, 30).proportion_ci(method="wilson"))
    )


def test_fractional_scores_get_about_the_normal_interval():
    scores = np.random.default_rng(0).beta(4, 4, 2000)
    low, high = subdomain_intervals(summarise(scores, np.zeros(2000, dtype=int), None))[0]
    assert high - low == pytest.approx(2 * 1.96 * scores.std() / 2000**0.5, rel=0.02)


def test_the_weakest_of_five_gets_a_fifth_of_the_upper_tail():
    labels = np.repeat(np.arange(5), 40)
    sample = summarise(1.0 * (np.arange(200) % 40 < 10 + 4 * labels), labels, None)
    plain, strict = (binomtest(10, 40).proportion_ci(level) for level in (0.95, 0.99))
    assert weakest_interval(sample, sample.performance.argmin()) == pytest.approx((plain.low, strict.high))


@pytest.mark.parametrize("seed", range(6))
def test_the_upper_end_for_harmony_reaches_what_a_general_optimiser_finds(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(6), rng.integers(50, 600, size=6))
    sample = summarise(1.0 * (rng.random(len(labels)) < rng.uniform(0.3, 0.9, 6)[labels]), labels, None)
    sizes, scores = sample.sizes, sample.performance
    axes = np.sqrt(chi2.ppf(0.95, 6) * scores * (1 - scores) / sizes)
    inside = {"type": "ineq", "fun": lambda u: 1 - u @ u}
    fits = [
        minimize(lambda u: -harmony_value(sizes, scores + axes * u, 0.1), start, constraints=inside)
        for start in rng.normal(0, 0.3, (8, 6))
    ]
    highest = max(-fit.fun for fit in fits if fit.success)
    assert highest - 0.005 <= harmony_interval(sample, 0.1, rng)[1] <= highest + 0.02
