import numpy as np
import pytest

from harmony_assets.method import among, arrays


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_ENTRIES", 5000)


def some_of_a_matrix(kept, levels):
    """A symmetric matrix of 300 items with so many different values, `kept` of them, and their own matrix."""
    random = np.random.default_rng(kept)
    upper = np.triu(random.integers(levels, size=(300, 300)) / levels, 1).astype(np.float32)
    matrix, items = upper + upper.T, random.permutation(300)[:kept]
    return matrix, items, matrix[np.ix_(items, items)]


@pytest.mark.parametrize("levels", [1, 3, 10**6])
@pytest.mark.parametrize("kept", [2, 3, 4, 270, 300])
@pytest.mark.parametrize("bracket", [among._BRACKET, 0], ids=["bracketed", "missed by the sample"])
def test_the_median_is_numpys(kept, levels, bracket, monkeypatch):
    monkeypatch.setattr(among, "_BRACKET", bracket)
    matrix, items, own = some_of_a_matrix(kept, levels)
    assert among.median(matrix, items) == np.median(own[np.triu_indices(kept, 1)])


@pytest.mark.parametrize("levels", [1, 3, 10**6])
@pytest.mark.parametrize(("kept", "count"), [(2, 1), (20, 3), (20, 19), (270, 4), (300, 50)])
def test_the_nearest_are_the_first_of_a_stable_sort(kept, count, levels):
    matrix, items, own = some_of_a_matrix(kept, levels)
    offsets = (np.arange(kept) % 2 / 3).astype(np.float32)
    np.fill_diagonal(own, np.inf)
    expected = np.argsort(own - offsets, axis=1, kind="stable")[::2, :count]
    np.testing.assert_array_equal(among.nearest(matrix, items[::2], items, offsets, count), expected)


def test_the_least_and_mean_divergences_leave_out_the_item_and_those_not_asked_about():
    matrix, items, own = some_of_a_matrix(40, 10**6)
    others = own[~np.eye(40, dtype=bool)].reshape(40, 39)
    np.testing.assert_array_equal(among.closest(matrix, items), others.min(axis=1))
    np.testing.assert_allclose(among.remoteness(matrix, items), others.mean(axis=1), rtol=1e-6)
