import numpy as np
import pytest
from scipy.stats import binomtest, norm, sem

from harmony_assets.method.stats import descending_ranks, join_families, standard_error, wilson_interval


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


def test_wilsons_interval_is_scipys_for_whole_counts():
    expected = [tuple(binomtest(right, 40).proportion_ci(method="wilson")) for right in range(41)]
    ends = wilson_interval(np.arange(41) / 40, 40, norm.ppf(0.025))
    assert np.transpose(ends) == pytest.approx(np.array(expected))


def test_a_rank_counts_the_higher_values_and_passes_over_missing_ones():
    values = np.random.default_rng(0).choice([0.0, 0.5, 1.0, np.nan], size=(12, 5))
    higher, equal = (values > values[:, None]).sum(axis=1), (values == values[:, None]).sum(axis=1)
    best = np.where(np.isnan(values), np.nan, 1 + higher)
    np.testing.assert_array_equal(descending_ranks(values), best)
    np.testing.assert_array_equal(descending_ranks(values, "average"), best + (equal - 1) / 2)


def merged_pair_by_pair(groupings):
    families = list(range(len(groupings[0])))
    for grouping in groupings:
        for first, second in np.argwhere(grouping == grouping[:, None]):
            kept, dropped = sorted([families[first], families[second]])
            families = [kept if family == dropped else family for family in families]
    return np.unique(families, return_inverse=True)[1].tolist()


def test_joined_families_are_those_of_merging_every_linked_pair():
    rng = np.random.default_rng(0)
    for _ in range(200):
        n = rng.integers(1, 30)
        groupings = rng.integers(-5, rng.integers(1, 4 * n), size=(rng.integers(1, 4), n))
        assert join_families(*groupings).tolist() == merged_pair_by_pair(groupings)
