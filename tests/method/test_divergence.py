import math
import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from harmony_assets.errors import HarmonyError
from harmony_assets.method import blocks
from harmony_assets.method.divergence import divergence_matrix


def distributions(n, vocabulary, seed=0, noise=1.0):
    random = np.random.default_rng(seed)
    logits = random.normal(scale=3, size=vocabulary) + random.normal(scale=noise, size=(n, vocabulary))
    return softmax(logits, axis=1).astype(np.float32)


def reference(rows):
    rows = np.maximum(rows.astype(np.float64), 1e-12)
    return np.array([[(entropy(p, q) + entropy(q, p)) / 2 for q in rows] for p in rows])


def test_two_coins_have_the_divergence_worked_out_on_paper():
    found = divergence_matrix([np.array([[0.5, 0.5], [0.9, 0.1]])])
    assert found[0, 1] == pytest.approx(0.2 * math.log(9))


@pytest.mark.parametrize("noise", [1.0, 0.01])
def test_divergences_match_scipy_even_when_they_are_small(noise):
    rows = distributions(8, 20_000, noise=noise)
    np.testing.assert_allclose(divergence_matrix([rows]), reference(rows), rtol=1e-4)


def test_a_zero_probability_is_floored():
    assert divergence_matrix([np.eye(2)])[0, 1] == pytest.approx(-math.log(1e-12))


@pytest.mark.parametrize("seed", range(8))
def test_shards_panels_and_blocks_do_not_change_the_result(seed, monkeypatch):
    random = np.random.default_rng(seed)
    rows = distributions(23, 500, seed)
    whole = divergence_matrix([rows])
    monkeypatch.setattr(blocks, "BLOCK_ENTRIES", 100)
    shards = np.split(rows, np.sort(random.integers(24, size=5)))
    found = divergence_matrix(shards, panel_bytes=int(random.integers(12)) * rows[0].nbytes)
    np.testing.assert_allclose(found, whole, rtol=1e-5)
    assert found.dtype == np.float32
    assert (found == found.T).all()
    assert not found.diagonal().any()


def test_identical_rows_are_at_zero_in_any_shard():
    rows = distributions(20, 50_257, noise=3)
    found = divergence_matrix([rows, rows[:1], rows[1:4], rows[4:]], panel_bytes=7 * rows[0].nbytes)
    np.testing.assert_array_equal(found == 0, np.tile(np.eye(20, dtype=bool), (2, 2)))


def test_rows_that_differ_only_by_rounding_are_at_zero():
    assert not divergence_matrix([distributions(10, 5000, noise=1e-6)]).any()


def test_memory_holds_a_panel_and_not_every_shard():
    class OnDisk:
        def __len__(self):
            return 30

        def __getitem__(self, index):
            return distributions(4, 10_000, index)

    everything = 30 * 4 * 10_000 * 4
    tracemalloc.start()
    divergence_matrix(OnDisk(), panel_bytes=everything // 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * everything


def test_no_items_give_an_empty_matrix():
    assert divergence_matrix([]).shape == (0, 0)


def test_a_nan_is_an_error_that_names_the_item():
    rows = distributions(6, 10)
    rows[4, 2] = np.nan
    with pytest.raises(HarmonyError, match="Item 4's"):
        divergence_matrix([rows[:3], rows[3:]])


def test_two_vocabularies_are_an_error():
    with pytest.raises(HarmonyError, match="over 11 tokens"):
        divergence_matrix([distributions(2, 10), distributions(2, 11)])
