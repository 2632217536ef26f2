import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin, silhouette_score
from sklearn.preprocessing import normalize

from harmony_assets.errors import HarmonyError
from harmony_assets.method import arrays, clustering
from harmony_assets.method.affinity import build_affinity
from harmony_assets.method.clustering import STABLE, candidate_counts, find_subdomains
from harmony_assets.method.settings import ClusterSettings, GraphSettings
from harmony_assets.method.spectral import (
    choose_clustering,
    cosine_silhouette,
    leading_eigenvectors,
    partition,
    summed_distances,
)
from tests.method.planted import divergences_and_keys, faint_and_outlying_topics, near_copies, planted_logits


def cluster(logits, reading="default", refits=0, **settings):
    divergences, keys = divergences_and_keys(logits)
    return find_subdomains(
        divergences, keys, GraphSettings(reading), ClusterSettings(refits=refits, **settings)
    )


@pytest.mark.parametrize("reading", ["default", "direct"])
def test_planted_topics_are_found_and_numbered_by_size(reading):
    logits, topics = planted_logits([40, 70, 30, 50])
    found = cluster(logits, reading, refits=3)
    assert found.k == 4
    np.testing.assert_array_equal(found.labels, np.array([2, 0, 3, 1])[topics])
    assert found.silhouette == max(found.silhouettes.values())
    assert found.stability > 0.95
    assert [np.count_nonzero(refit == -1) for refit in found.refits] == [19] * 3


def test_eigenvectors_are_found_where_lapacks_subset_solver_fails(monkeypatch):
    weights = np.random.default_rng(0).random((30, 30))
    graph, solve = sparse.csr_array(weights + weights.T), linalg.eigh
    expected = leading_eigenvectors(graph, 5)

    def failing(matrix, **options):
        if "subset_by_index" in options:
            raise linalg.LinAlgError("Internal Error.")
        return solve(matrix, **options)

    monkeypatch.setattr(linalg, "eigh", failing)
    np.testing.assert_allclose(np.abs(leading_eigenvectors(graph, 5)), np.abs(expected), atol=1e-9)


@pytest.mark.parametrize("k", [3, 8, 20])
def test_k_means_is_about_as_tight_as_scikit_learns(k):
    vectors = np.random.default_rng(k).normal(size=(200, k))
    points, labels = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), partition(vectors, k, 0)
    centres = np.array([points[labels == label].mean(axis=0) for label in range(k)])
    assert (pairwise_distances_argmin(points, centres) == labels).all()
    assert ((points - centres[labels]) ** 2).sum() < 1.03 * KMeans(k, random_state=0).fit(points).inertia_


def test_no_cluster_is_empty_when_most_points_coincide():
    vectors = np.eye(5)[[0] * 40 + [1, 2, 3, 4]]
    assert sorted(np.bincount(partition(vectors, 5, 0))) == [1, 1, 1, 1, 40]


def test_subdomains_found_in_noise_are_unstable():
    assert cluster(planted_logits([200])[0], refits=4).stability < STABLE


@pytest.mark.parametrize("ranked_again", [1000, 100], ids=["ranked again", "with the full fit's ranks"])
def test_a_refit_is_the_clustering_of_its_items_alone(ranked_again, monkeypatch):
    monkeypatch.setattr(clustering, "RANKED_AGAIN", ranked_again)
    logits, _ = planted_logits([70, 60, 50, 40, 40], gap=0.14)
    logits = np.vstack([logits, *(near_copies(row, 1) for row in logits[:60]), logits[100:120]])
    divergences, keys = divergences_and_keys(logits)
    found = find_subdomains(divergences, keys, GraphSettings(), ClusterSettings(refits=3))
    agreement = []
    for refit in found.refits:
        kept = np.flatnonzero(refit >= 0)
        own = divergences[np.ix_(kept, kept)], [keys[at] for at in kept]
        alone = find_subdomains(*own, GraphSettings(), ClusterSettings(refits=0))
        np.testing.assert_array_equal(refit[kept], alone.labels)
        agreement.append(adjusted_rand_score(found.labels[kept], alone.labels))
    assert found.stability == pytest.approx(np.mean(agreement))
    assert found.stability < 0.99


def test_summed_distances_are_plain_sums_with_shared_rows_and_unplaced_items(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_ENTRIES", 100)
    random = np.random.default_rng(0)
    points, places = random.normal(size=(50, 2)), random.integers(50, size=70)
    distances, labelings = cdist(points, points), [random.integers(-1, k, size=70) for k in (2, 3, 5)]
    for labels, sums in zip(labelings, summed_distances(distances, labelings, places), strict=True):
        members = labels[:, None] == np.arange(labels.max() + 1)
        np.testing.assert_allclose(sums, distances[np.ix_(places, places)] @ members)


def test_stability_is_absent_without_refits():
    assert cluster(planted_logits([30])[0]).stability is None


def test_the_silhouette_is_the_mean_of_scikit_learns_on_ranks_and_on_four_random_steps(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_ENTRIES", 1000)
    logits, _ = planted_logits([40, 40, 40], gap=0.25)
    divergences, keys = divergences_and_keys(logits)
    centred = divergences - divergences.sum(axis=1) / 119
    np.fill_diagonal(centred, -np.inf)
    ranks = rankdata(centred, axis=1) - 1
    affinity = build_affinity(divergences, keys, GraphSettings())
    graph = affinity.graph.toarray()
    degrees = graph.sum(axis=1)
    ends = np.linalg.matrix_power(graph / degrees[:, None], 4) / np.sqrt(degrees)
    found = cluster(logits)
    on_ranks = silhouette_score(np.log(1 + (ranks + ranks.T) / 2), found.labels, metric="precomputed")
    on_walks = silhouette_score(ends, found.labels[affinity.nodes], metric="cosine")
    assert found.silhouette == pytest.approx((on_ranks + on_walks) / 2, abs=5e-4)  # `ends` is not cut at 20


def test_the_direct_silhouette_is_scikit_learns_on_one_less_the_similarity(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_ENTRIES", 1000)
    logits, _ = planted_logits([40, 40, 40], gap=0.25)
    divergences, _ = divergences_and_keys(logits)
    distances = 1 - np.exp(-divergences / np.median(divergences[~np.eye(120, dtype=bool)]))
    found = cluster(logits, "direct")
    expected = silhouette_score(distances, found.labels, metric="precomputed")
    assert found.silhouette == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_cosine_silhouette_is_scikit_learns_with_zero_rows_and_a_lone_item(seed):
    random = np.random.default_rng(seed)
    points, labels = normalize(random.normal(size=(60, 4))), np.append(np.arange(59) % 3, 3)
    points[random.choice(60, seed, replace=False)] = 0
    expected = silhouette_score(points, labels, metric="cosine")
    assert cosine_silhouette(points, labels) == pytest.approx(expected)


EVEN = [[34, 33, 33], [25, 25, 25, 25], [20] * 5]
GIANT = [[80, 10, 10], [70, 10, 10, 10], [30, 25, 25, 10, 10], [20, 20, 20, 20, 10, 10]]
UNEVEN = [[80, 10, 10], [50, 40, 5, 5], [40, 30, 20, 5, 5]]  # balances of 0.58, 0.73 and 0.84


@pytest.mark.parametrize(
    ("sizes", "silhouettes", "k"),
    [
        pytest.param(EVEN, [0.5, 0.6, 0.55], 4, id="the best"),
        pytest.param(EVEN, [0.5, 0.597, 0.6], 4, id="the smaller of a tie"),
        pytest.param(EVEN, [0.6, 0.5, 0.58], 3, id="an even best is not broken up"),
        pytest.param(EVEN, [-0.3, -0.1, -0.2], 4, id="all negative"),
        pytest.param(GIANT, [0.6, 0.58, 0.4, 0.45], 6, id="the best that breaks up a giant"),
        pytest.param(GIANT, [0.6, 0.58, 0.3, 0.35], 3, id="a giant with no clear parts stays"),
        pytest.param([*UNEVEN[:2], EVEN[2]], [0.6, 0.55, 0.4], 5, id="a balanced one before a clearer"),
        pytest.param(UNEVEN, [0.6, 0.55, 0.4], 5, id="or the most nearly balanced"),
    ],
)
def test_which_k_the_silhouettes_choose(sizes, silhouettes, k):
    labelings = [np.repeat(np.arange(len(each)), each) for each in sizes]
    assert len(sizes[choose_clustering(labelings, silhouettes)]) == k


@pytest.mark.parametrize("seed", range(3))
def test_two_outlying_topics_do_not_leave_the_faint_ones_in_one_subdomain(seed):
    logits, topics = faint_and_outlying_topics(seed)
    found = cluster(logits)
    assert max(found.silhouettes, key=found.silhouettes.get) == 3
    assert found.k == 6
    assert adjusted_rand_score(topics, found.labels) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_one_topic_that_has_most_of_the_items_stays_whole(seed):
    logits, topics = planted_logits([300, 40, 40, 40], seed=seed)
    assert adjusted_rand_score(topics, cluster(logits).labels) == 1


def test_the_ceiling_on_k_does_not_change_a_silhouette():
    logits, _ = planted_logits([60] * 5, gap=0.15)
    assert cluster(logits, max_k=3).silhouette == pytest.approx(cluster(logits).silhouettes[3])


@pytest.mark.parametrize("sizes", [[80], [600], [450, 30, 20]])
def test_the_eigenvectors_span_what_a_dense_solver_finds(sizes):
    random = np.random.default_rng(0)
    parts = [sparse.random_array((n, n), density=10 / n, rng=random) for n in sizes]
    graph = sparse.csr_array(sparse.block_diag([part + part.T for part in parts]))
    degrees = graph.sum(axis=1)
    expected = np.linalg.eigh(graph.toarray() / np.sqrt(np.outer(degrees, degrees)))[1][:, -6:]
    found = leading_eigenvectors(graph, 6)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)


@pytest.mark.parametrize(("sizes", "gap"), [([50, 50, 50], 0.15), ([17] * 7, 0.7)])
@pytest.mark.parametrize("reading", ["default", "direct"])
def test_item_order_changes_nothing(sizes, gap, reading):
    logits, _ = planted_logits(sizes, gap)
    divergences, keys = divergences_and_keys(np.vstack([logits, near_copies(logits[0], 5)]))
    order = np.random.default_rng(3).permutation(len(keys))
    settings = GraphSettings(reading), ClusterSettings(refits=2)
    plain = find_subdomains(divergences, keys, *settings)
    shuffled = find_subdomains(divergences[np.ix_(order, order)], [keys[i] for i in order], *settings)
    for field in ("labels", "coordinates", "typicality"):
        np.testing.assert_array_equal(getattr(shuffled, field), getattr(plain, field)[order])
    np.testing.assert_array_equal(shuffled.refits, np.array(plain.refits)[:, order])


def test_with_more_components_than_k_each_joins_its_nearest_whole():
    random = np.random.default_rng(0)
    component = np.repeat(np.arange(6), [22, 21, 20, 17, 17, 17])
    centres = np.array([[0, 0], [100, 0], [0, 100], [-30, 0], [130, 0], [0, 130]])
    points = centres[component] + random.normal(size=(len(component), 2))
    divergences, keys = cdist(points, points).astype(np.float32), [str(i) for i in range(len(points))]
    graph = GraphSettings(duplicate_threshold=0)
    assert build_affinity(divergences, keys, graph).components == 6
    found = find_subdomains(divergences, keys, graph, ClusterSettings(max_k=3, refits=0))
    np.testing.assert_array_equal(found.labels, component % 3)


def test_a_family_of_near_duplicates_is_no_subdomain_of_its_own():
    logits, topics = planted_logits([50, 50, 50])
    found = cluster(np.vstack([logits, near_copies(logits[0], 20), near_copies(logits[60], 20)]))
    assert adjusted_rand_score([*topics, *[0] * 20, *[1] * 20], found.labels) == 1


def test_thirty_distinct_items_are_needed():
    logits, _ = planted_logits([10, 10, 10])
    assert cluster(logits, refits=2).k == 3
    assert cluster(np.vstack([logits[:29]] * 4)) is None
    assert cluster(np.vstack([logits[:1]] * 100)) is None


@pytest.mark.parametrize("graph", [GraphSettings(), GraphSettings("direct"), GraphSettings(neighbours=1)])
@pytest.mark.parametrize("outlier", [1, 1e6])
def test_equidistant_items_and_a_far_outlier_still_get_finite_answers(graph, outlier):
    divergences = 1 - np.eye(100, dtype=np.float32)
    divergences[0, 1:] = divergences[1:, 0] = outlier
    found = find_subdomains(divergences, [str(i) for i in range(100)], graph, ClusterSettings(refits=1))
    assert set(found.labels) == set(range(found.k))
    assert np.isfinite([*found.coordinates.ravel(), *found.typicality, found.silhouette]).all()


def test_an_item_between_two_topics_is_the_least_typical():
    logits, _ = planted_logits([40, 40, 40])
    found = cluster(np.vstack([logits, (logits[0] + logits[40]) / 2]))
    assert found.typicality.argmin() == 120


def test_neighbours_on_the_map_share_a_topic():
    logits, topics = planted_logits([50] * 6, gap=0.4)
    coordinates = cluster(logits).coordinates
    closest = cdist(coordinates, coordinates).argsort(axis=1)[:, 1]
    assert np.mean(topics[closest] == topics) > 0.9
    assert np.abs(coordinates).max() == 1


@pytest.mark.parametrize(
    ("n", "reading", "settings", "expected"),
    [
        (30, "default", {}, (3, 3)),
        (30, "direct", {}, (2, 3)),
        (300, "default", {}, (3, 12)),
        (14_042, "default", {}, (3, 20)),
        (100, "default", {"min_k": 8, "max_k": 8}, (8, 8)),
        (100, "default", {"max_k": 2}, (2, 2)),
        (30, "default", {"min_k": 50, "max_k": 60}, (29, 29)),
    ],
)
def test_the_range_of_k_follows_the_number_of_items(n, reading, settings, expected):
    counts = candidate_counts(n, GraphSettings(reading), ClusterSettings(**settings))
    assert (counts[0], counts[-1]) == expected


@pytest.mark.parametrize("setting", [{"min_k": 1}, {"max_k": 1}, {"items_per_subdomain": 0}, {"seed": -1}])
def test_a_bad_setting_is_an_error_that_names_it(setting):
    with pytest.raises(HarmonyError, match=next(iter(setting))):
        cluster(planted_logits([30])[0], **setting)
