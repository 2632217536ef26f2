import numpy as np
import pytest
from scipy.stats import sem

from harmony_assets.method.standard_errors import standard_error


def test_three_clusters_give_the_worked_values():
    scores, clusters = np.array([1.0, 1, 1, 0, 0, 0, 1, 0]), np.array([7, 7, 7, -1, -1, -1, 99, 99])
    assert standard_error(scores) == pytest.approx(0.1890, abs=5e-5)
    assert standard_error(scores, clusters) == pytest.approx(0.3248, abs=5e-5)


def test_copies_of_an_item_add_no_precision_when_clustered():
    scores = np.random.default_rng(0).random(40)
    assert standard_error(scores) == pytest.approx(sem(scores))
    assert standard_error(np.repeat(scores, 5), np.repeat(np.arange(40), 5)) == pytest.approx(sem(scores))


def test_one_item_or_one_cluster_has_no_standard_error():
    assert standard_error(np.array([])) is None
    assert standard_error(np.array([1.0])) is None
    assert standard_error(np.array([1.0, 0.0]), np.array([3, 3])) is None
