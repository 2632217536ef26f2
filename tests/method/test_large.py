import hashlib

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from harmony_assets.method import clustering as exact
from harmony_assets.method import spectral
from harmony_assets.method.affinity import build_affinity
from harmony_assets.method.divergence import divergence_matrix
from harmony_assets.method.large import clustering, neighbourhood
from harmony_assets.method.large.sketch import Sketch, sketch_cosines, sketch_distributions
from harmony_assets.method.settings import ClusterSettings, GraphSettings
from harmony_assets.method.textual import ngram_divergences, ngram_weights
from harmony_assets.studies.rebalancing import pruning
from tests.method.planted import divergences_and_keys, faint_and_outlying_topics, near_copies, planted_logits
from tests.method.test_divergence import distributions

GRAPH, FEW = GraphSettings(), ClusterSettings(refits=1, max_k=6)


@pytest.fixture
def scaled_down(monkeypatch):
    """A few hundred items then meet cells and samples as a large benchmark does."""
    monkeypatch.setattr(neighbourhood, "CELL_ITEMS", 16)
    monkeypatch.setattr(neighbourhood, "PROBES", 8)
    monkeypatch.setattr(clustering, "SILHOUETTE_ITEMS", 150)
    monkeypatch.setattr(clustering, "K_MEANS_ITEMS", 200)


def sketched(logits):
    rows = softmax(logits, axis=1).astype(np.float32)
    keys = [hashlib.sha256(row.tobytes()).hexdigest() for row in rows]
    return Sketch(sketch_distributions([rows]), signed=True), keys


def plain_neighbours(divergences, count):
    means = divergences.sum(axis=1) / (len(divergences) - 1)
    scaled = (divergences - means[:, None] + means.mean()) / means
    return np.argsort(scaled + 1e9 * np.eye(len(means)), axis=1)[:, :count]


def subdomains(logits, settings=FEW):
    sketch, keys = sketched(logits)
    return clustering.find_subdomains(
        sketch, neighbourhood.find_neighbourhood(sketch, keys, GRAPH), GRAPH, settings
    )


@pytest.mark.parametrize(("vocabulary", "error"), [(3000, 1e-4), (20_000, 0.15)])
def test_a_sketch_estimates_the_divergences_without_bias(vocabulary, error):
    rows, items = distributions(40, vocabulary), np.arange(41)
    shards = [rows[:7], rows[7:], rows[:1]]
    sketch, expected = (
        Sketch(sketch_distributions(shards, damping=5000), True),
        divergence_matrix(shards, damping=5000),
    )
    found = sketch.among(items)
    np.testing.assert_allclose(found, expected, rtol=error)
    assert found.sum() == pytest.approx(expected.sum(), rel=0.01)
    np.testing.assert_allclose(sketch.summed(items, items[5:]), found[:, 5:].sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(sketch.paired(items, items[::-1]), found[items, items[::-1]], rtol=1e-4)


def test_a_sketch_of_ngrams_estimates_their_cosines():
    random = np.random.default_rng(0)
    texts = [" ".join(map(str, random.zipf(1.2, 150))) for _ in range(60)] * 2
    weights, rows = ngram_weights(texts)
    found = Sketch(sketch_cosines(weights[rows]), signed=False).among(np.arange(120))
    assert weights.shape[1] > 4096
    np.testing.assert_allclose(found, ngram_divergences(texts), rtol=0.08)


@pytest.mark.parametrize(("probes", "count", "recall"), [(99, 10, 1), (8, 10, 0.7), (1, 200, 1)])
def test_the_search_finds_the_nearest_and_always_enough(scaled_down, probes, count, recall):
    points = planted_logits([100] * 4, gap=0.2)[0][:, :40].astype(np.float32)
    true = ((points[:, None] - points) ** 2).sum(axis=2) / 2
    expected, remoteness = plain_neighbours(true, count), true.sum(axis=1) / 399
    found, divergences = neighbourhood.search(
        Sketch(points, False), np.arange(400), remoteness, count, probes
    )
    assert np.mean([len(set(a) & set(b)) / count for a, b in zip(found, expected, strict=True)]) >= recall
    np.testing.assert_allclose(divergences, np.take_along_axis(true, found, axis=1), rtol=1e-4)


def test_where_nothing_is_sampled_the_graph_is_a_plain_one_on_the_exact_paths_nodes():
    logits = planted_logits([60, 50, 40])[0]
    logits = np.vstack([logits, near_copies(logits[3], 12), *[logits[70:71]] * 80])
    sketch, keys = sketched(logits)
    keys[-60:] = [f"reworded {at}" for at in range(60)]  # copies to the model, and more than 50
    found = neighbourhood.find_neighbourhood(sketch, keys, GRAPH).affinity(sketch, GRAPH.neighbours)
    divergences = divergences_and_keys(logits)[0]
    expected = build_affinity(divergences, keys, GRAPH)
    assert found.distinct == expected.distinct == 150
    assert found.tau == pytest.approx(expected.tau, rel=1e-4)
    assert adjusted_rand_score(found.representatives, expected.representatives) == 1
    among, chosen = divergences[np.ix_(expected.nodes, expected.nodes)], np.zeros((150, 150))
    np.put_along_axis(chosen, plain_neighbours(among, 15), 1, axis=1)
    weights = (chosen + chosen.T) / 2 * np.exp(-expected.tau * among)
    np.testing.assert_allclose(found.graph.toarray(), weights, rtol=1e-4)


def test_a_few_noisy_items_do_not_become_everyones_neighbours():
    random, topics = np.random.default_rng(0), np.arange(3000) % 6
    noise = random.lognormal(sigma=0.6, size=(3000, 1)) * random.normal(size=(3000, 30))
    points = (random.normal(scale=0.6, size=(6, 30))[topics] + noise).astype(np.float32)
    sketch = Sketch(points - points.mean(axis=0), signed=False)
    found = neighbourhood.find_neighbourhood(sketch, [f"{at:04}" for at in range(3000)], GRAPH)
    neighbours = found.nodes[found.neighbours[:, :15]]
    assert np.isin(neighbours, np.argsort(-(noise**2).sum(axis=1))[:30]).mean() < 0.02
    assert np.mean(topics[neighbours] == topics[found.nodes, None]) > 0.65


def test_a_giant_subdomain_is_broken_up_as_by_the_exact_path(scaled_down):
    found = subdomains(faint_and_outlying_topics()[0])
    assert max(found.silhouettes, key=found.silhouettes.get) == 3
    assert found.k == 6


def test_overlapping_topics_are_found_as_by_the_exact_path_and_in_any_order(scaled_down):
    logits, topics = planted_logits([200, 150, 100, 100], gap=0.17)
    logits = np.vstack([logits, near_copies(logits[0], 9)])
    found, expected = subdomains(logits), exact.find_subdomains(*divergences_and_keys(logits), GRAPH, FEW)
    assert found.k == 4
    assert (
        min(adjusted_rand_score(found.labels[:550], other[:550]) for other in (topics, expected.labels)) > 0.9
    )
    assert found.silhouette == pytest.approx(expected.silhouette, abs=0.02)
    assert np.corrcoef(found.typicality, expected.typicality)[0, 1] > 0.9
    assert len(set(found.representatives[[0, *range(550, 559)]])) == 1
    assert (found.refits[0] < 0).sum() == 56
    order = np.random.default_rng(0).permutation(len(logits))
    shuffled = subdomains(logits[order])
    for name in ("labels", "coordinates", "typicality"):
        np.testing.assert_allclose(getattr(shuffled, name), getattr(found, name)[order], atol=1e-4)
    np.testing.assert_array_equal(shuffled.refits[0], found.refits[0][order])


def test_a_component_beyond_k_joins_the_nearest_subdomain():
    logits, topics = planted_logits([60, 50, 40, 30], gap=0.9)
    logits[topics == 3] += 0.3 * (logits[topics == 1].mean(axis=0) - logits[topics == 3].mean(axis=0))
    assert build_affinity(*divergences_and_keys(logits), GRAPH).components == 4
    found = subdomains(logits, ClusterSettings(max_k=3, refits=0))
    np.testing.assert_array_equal(found.labels, np.array([1, 0, 2, 0])[topics])


@pytest.mark.parametrize("distinct", [1, 2, 29])
def test_many_copies_of_a_few_items_have_no_subdomains(distinct):
    assert subdomains(np.tile(planted_logits([distinct])[0], (10, 1))) is None


def test_a_graph_too_hard_for_lanczos_is_solved_without_a_dense_matrix(monkeypatch):
    def fail(*_, **__):
        raise spectral.ArpackError(-1)

    graph = build_affinity(*divergences_and_keys(planted_logits([150] * 3, gap=0.17)[0]), GRAPH).graph
    expected = spectral.leading_eigenvectors(graph, 3)
    monkeypatch.setattr(spectral, "eigsh", fail)
    monkeypatch.setattr(spectral, "_DENSE_AT_MOST", 400)
    monkeypatch.setattr(sparse.csr_array, "toarray", fail)
    np.testing.assert_allclose(
        np.abs(spectral.leading_eigenvectors(graph, 3).T @ expected), np.eye(3), atol=1e-3
    )


def test_a_group_too_large_for_a_matrix_keeps_its_words_likeness(monkeypatch):
    random, items = np.random.default_rng(0), np.arange(120)
    texts = [" ".join(map(str, random.zipf(1.5, 12))) for _ in range(110)]
    arguments = texts + texts[:10], np.zeros(120, int), items
    expected = pruning.word_likeness(*arguments, {})
    monkeypatch.setattr(pruning, "_EXACT_ITEMS", 100)
    monkeypatch.delattr(pruning, "build_affinity")
    found = pruning.word_likeness(*arguments, {})
    np.testing.assert_array_equal(found.representatives, expected.representatives)
    ours, theirs = (
        sparse.coo_array((x.similarity, (x.rows, x.columns))).toarray() for x in (found, expected)
    )
    both = (ours > 0) & (theirs > 0)
    np.testing.assert_allclose(ours[both], theirs[both], atol=1e-4)
    # Not all: these neighbours are ranked by the centred divergence.
    assert np.isclose(ours.max(axis=1), theirs.max(axis=1), atol=1e-4).mean() > 0.9
