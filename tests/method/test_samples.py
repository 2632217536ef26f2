from itertools import combinations
from math import comb
from statistics import fmean

import numpy as np
import pytest

from harmony_assets.method.samples import majorities, pass_at, stderr_floor
from harmony_assets.method.stats import standard_error


@pytest.mark.parametrize("seed", range(5))
def test_pass_at_k_is_the_mean_best_of_every_k_samples(seed):
    scores = np.random.default_rng(seed).random(7).round(1).tolist()
    for k in range(1, 8):
        assert pass_at(k, scores) == pytest.approx(fmean(map(max, combinations(scores, k))))


def test_pass_at_k_of_many_right_or_wrong_samples_is_the_published_formula():
    assert pass_at(512, [1] * 3 + [0] * 2045) == pytest.approx(1 - comb(2045, 512) / comb(2048, 512))


def test_tied_answers_all_win_and_no_answer_never_does():
    assert majorities(["a", "b", None, None, None, "b", "a", "c"], str.__eq__) == [[0, 6], [1, 5]]
    assert majorities([None, None], str.__eq__) == []


def test_the_error_covers_items_and_samples_and_its_floor_the_items_alone():
    random, items, samples = np.random.default_rng(0), 60, 4
    means, errors, floors = [], [], []
    for _ in range(2000):
        chances = random.beta(2, 2, items)  # their variance is 1/20
        drawn = random.random((items, samples)) < chances[:, None]
        means.append(drawn.mean())
        errors.append(standard_error(drawn.mean(axis=1)))
        floors.append(stderr_floor(errors[-1], drawn.var(axis=1, ddof=1).mean() / samples, items))
    assert fmean(errors) == pytest.approx(np.std(means), rel=0.04)
    assert fmean(floors) == pytest.approx((1 / 20 / items) ** 0.5, rel=0.04)
