"""From divergences to subdomains, their stability when items are dropped, and a map of them for plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from harmony_assets.errors import HarmonyError
from harmony_assets.method.affinity import (
    check_inputs,
    content_order,
    find_representatives,
    neighbour_graph,
    similarity,
    temperature,
)
from harmony_assets.method.arrays import Floats, Ints, Report, row_blocks, silent, submatrix
from harmony_assets.method.settings import ClusterSettings, GraphSettings
from harmony_assets.method.spectral import (
    DIFFUSION_VECTORS,
    choose_clustering,
    diffusion_map,
    leading_eigenvectors,
    mean_silhouette,
    partition,
    rank_distances,
    silhouette,
    summed_distances,
    typicality,
)

MIN_DISTINCT_ITEMS = 30
STABLE = 0.7
REFIT_SHARE = 0.9
RANKED_AGAIN = 1000  # with more distinct items, the refits' silhouettes keep the ranks of the full fit

_STEPS = 150
_STRANGERS = 8


@dataclass(frozen=True, eq=False)
class Clustering:
    """A benchmark's subdomains. Arrays have a row per item; near-duplicates share their family's row."""

    labels: Ints  # 0 to k - 1, the largest subdomain first
    k: int
    representatives: Ints  # the position of the item's near-duplicate family's representative
    silhouette: float
    silhouettes: dict[int, float]  # for every k that was tried
    stability: float | None  # the refits' mean adjusted Rand index with `labels`; None without refits
    refits: tuple[Ints, ...]  # labels on 90% of the items, -1 where left out; each chooses its own k
    coordinates: Floats  # (n, 2), within [-1, 1]
    typicality: Floats  # higher is more central to its subdomain


@dataclass(frozen=True, eq=False)
class _Fit:
    """One clustering. Its arrays have a row per distinct item."""

    labels: Ints
    silhouettes: dict[int, float]
    typicality: Floats
    graph: sparse.csr_array
    vectors: Floats


@dataclass(frozen=True, eq=False)
class _Ranked:
    """The `rank_distances` of all the distinct items, for every fit to use."""

    distances: Floats
    node_of: Ints  # per item, its family's row


def find_subdomains(
    divergences: Floats,
    keys: Sequence[str],
    graph: GraphSettings,
    settings: ClusterSettings,
    report: Report = silent,
    *,
    affinity: sparse.csr_array | None = None,
) -> Clustering | None:
    """Cluster the items spectrally, with k chosen by the silhouette. None under 30 distinct items.

    `divergences` is (n, n), and `keys` are the items' content hashes. The result is the same in any
    order of the items. `affinity` is the (n, n) graph of `Affinity.edges`, if it has been built: it is then
    what is clustered, and only the refits build their own.
    """
    check_inputs(divergences, keys, graph)
    check_cluster_settings(settings)
    order = content_order(divergences, keys)
    nodes, node_of = _collapse(divergences, keys, order, graph)
    if len(nodes) < MIN_DISTINCT_ITEMS:
        return None
    # One thread: these steps are too small to gain from more, and sums then have one order of rounding.
    with threadpool_limits(1):
        ranked = None
        if graph.reading == "default" and len(nodes) > RANKED_AGAIN:
            ranked = _Ranked(rank_distances(divergences, nodes), node_of)
        fit = _fit(divergences, nodes, graph, settings, ranked, graph_among(affinity, nodes))
        labels = by_size(fit.labels, node_of)
        k = int(labels.max()) + 1
        coordinates = lay_out(fit.graph, fit.vectors[:, : max(k, 3)], settings.seed)
        refits = tuple(
            _refit(divergences, keys, order[kept], graph, settings, ranked)
            for kept in subsets(len(order), settings, report)
        )
    return Clustering(
        labels=labels,
        k=k,
        representatives=nodes[node_of],
        silhouette=fit.silhouettes[k],
        silhouettes=fit.silhouettes,
        stability=stability(labels, refits),
        refits=refits,
        coordinates=coordinates[node_of],
        typicality=fit.typicality[node_of],
    )


def stability(labels: Ints, refits: Sequence[Ints]) -> float | None:
    """The refits' mean adjusted Rand index with the full fit's labels; None without refits."""
    agreement = [adjusted_rand_score(labels[refit >= 0], refit[refit >= 0]) for refit in refits]
    return float(np.mean(agreement)) if agreement else None


def candidate_counts(distinct: int, graph: GraphSettings, settings: ClusterSettings) -> range:
    """The values of k to try: by default from 3 to clip(⌊n / 25⌋, 3, 20)."""
    fewest = settings.min_k or (3 if graph.reading == "default" else 2)
    most = min(max(distinct // settings.items_per_subdomain, fewest, 3), settings.max_k, distinct - 1)
    return range(min(fewest, most), most + 1)


def _collapse(
    divergences: Floats, keys: Sequence[str], items: Ints, graph: GraphSettings
) -> tuple[Ints, Ints]:
    """The distinct ones among `items`, and for every position its index among those (-1 if left out)."""
    representatives = find_representatives(divergences, keys, items, graph.duplicate_threshold)
    nodes = items[representatives == items]
    node_of = np.full(len(divergences), -1)
    node_of[nodes] = np.arange(len(nodes))
    node_of[items] = node_of[representatives]
    return nodes, node_of


def graph_among(affinity: sparse.csr_array | None, nodes: Ints) -> sparse.csr_array | None:
    """The graph's edges between `nodes`, in their order. None without a graph, or if it leaves a node alone.

    That can happen where evicted divergences were made again, rounded otherwise, and gave other nodes.
    """
    if affinity is None:
        return None
    among = affinity[nodes][:, nodes].astype(np.float64).sorted_indices()
    return among if np.diff(among.indptr).all() else None


def _fit(
    divergences: Floats,
    nodes: Ints,
    graph: GraphSettings,
    settings: ClusterSettings,
    ranked: _Ranked | None,
    neighbours: sparse.csr_array | None = None,
) -> _Fit:
    """Cluster the distinct items `nodes`, given in content order."""
    counts = candidate_counts(len(nodes), graph, settings)
    places = ranked.node_of[nodes] if ranked else np.arange(len(nodes))
    tau = temperature(divergences, nodes, graph) or 0.0
    if neighbours is None:
        neighbours = neighbour_graph(divergences, nodes, tau, graph)
    if graph.reading == "default":
        vectors = leading_eigenvectors(neighbours, max(counts[-1], DIFFUSION_VECTORS))
        distances = ranked.distances if ranked else rank_distances(divergences, nodes)
    else:
        dense = _dense_similarity(submatrix(divergences, nodes), tau)
        vectors = leading_eigenvectors(dense, counts[-1])
        distances = np.subtract(1, dense, out=dense)
        np.fill_diagonal(distances, 0)
    labelings = [
        _adopt_strays(partition(vectors, k, settings.seed), neighbours, distances, places) for k in counts
    ]
    sums = summed_distances(distances, labelings, places)
    if graph.reading == "default":
        points = diffusion_map(neighbours, vectors)
        scores = [mean_silhouette(each, points, labels) for each, labels in zip(sums, labelings, strict=True)]
        best = choose_clustering(labelings, scores)
    else:
        scores = [silhouette(*each) for each in zip(sums, labelings, strict=True)]
        best = int(np.argmax(scores))
    silhouettes = dict(zip(counts, scores, strict=True))
    return _Fit(labelings[best], silhouettes, typicality(sums[best], labelings[best]), neighbours, vectors)


def _dense_similarity(divergences: Floats, tau: float) -> Floats:
    """Overwrite D with S, without self-loops."""
    for rows in row_blocks(len(divergences)):
        divergences[rows] = similarity(divergences[rows], tau)
    np.fill_diagonal(divergences, 0)
    return divergences


def _adopt_strays(labels: Ints, neighbours: sparse.csr_array, distances: Floats, places: Ints) -> Ints:
    """Give each component that k-means could not place, whole, to the cluster nearest on average."""
    strays = labels < 0
    if not strays.any():
        return labels
    means = summed_distances(distances, [labels], places)[0] / np.bincount(labels[~strays])
    components = sparse.csgraph.connected_components(neighbours, directed=False)[1]
    for component in np.unique(components[strays]):
        members = strays & (components == component)
        labels[members] = means[members].mean(axis=0).argmin()
    return labels


def by_size(node_labels: Ints, node_of: Ints) -> Ints:
    """A label per item, the largest subdomain first; of equal ones, the first in content order."""
    kept = node_of >= 0
    labels = node_labels[node_of]
    first_node = np.unique(node_labels, return_index=True)[1]
    place = np.argsort(np.lexsort((first_node, -np.bincount(labels[kept]))))
    return np.where(kept, place[labels], -1)


def subsets(n: int, settings: ClusterSettings, report: Report) -> Iterator[Ints]:
    """For each refit, the places in content order that it keeps. The full fit is reported as the first."""
    random = np.random.default_rng(settings.seed)
    for done in range(settings.refits):
        report(1 + done, 1 + settings.refits)
        yield np.sort(random.choice(n, round(REFIT_SHARE * n), replace=False))


def _refit(
    divergences: Floats,
    keys: Sequence[str],
    items: Ints,
    graph: GraphSettings,
    settings: ClusterSettings,
    ranked: _Ranked | None,
) -> Ints:
    """Label some of the items by taking every step again, from near-duplicates to the choice of k."""
    nodes, node_of = _collapse(divergences, keys, items, graph)
    labels = np.zeros(len(nodes), np.int64)
    if len(nodes) > 2:
        labels = _fit(divergences, nodes, graph, settings, ranked).labels.astype(np.int64)
    return by_size(labels, node_of)


def check_cluster_settings(settings: ClusterSettings) -> None:
    fewest = 2 if settings.min_k is None else settings.min_k
    for name, value, least in (
        ("min_k", fewest, 2),
        ("max_k", settings.max_k, fewest),
        ("items_per_subdomain", settings.items_per_subdomain, 1),
        ("refits", settings.refits, 0),
        ("seed", settings.seed, 0),
    ):
        if value < least:
            raise HarmonyError(f"{name} is {value}. Set it to {least} or more.")


def lay_out(graph: sparse.csr_array, vectors: Floats, seed: int) -> Floats:
    """(n, 2) coordinates within [-1, 1], for plots only. They start from the graph's leading eigenvectors.

    Neighbours attract and random strangers repel, as in LargeVis and UMAP. The subdomains' labels play
    no part, so the map shows no gap that the graph lacks.
    """
    random = np.random.default_rng(seed)
    n, edges = graph.shape[0], graph.tocoo()
    shares = edges.data / graph.sum(axis=1)[edges.row]
    points = _start(vectors, random) @ np.array([1, 1j])  # complex numbers halve the indexing
    for rate in np.linspace(1, 0, _STEPS, endpoint=False):
        towards = points[edges.col] - points[edges.row]
        pulls = towards * (shares / (1 + towards.real**2 + towards.imag**2))
        away = points - points[random.integers(n, size=(_STRANGERS, n))]
        squares = away.real**2 + away.imag**2
        pushes = (away / ((0.1 + squares) * (1 + squares))).mean(axis=0)
        pull = np.bincount(edges.row, pulls.real, n) + 1j * np.bincount(edges.row, pulls.imag, n)
        points += rate * (1.5 * pull + 5 * pushes)
    coordinates = np.column_stack([points.real, points.imag])
    coordinates -= coordinates.mean(axis=0)
    result: Floats = (coordinates / np.abs(coordinates).max()).astype(np.float32)
    return result


def _start(vectors: Floats, random: np.random.Generator) -> Floats:
    """The two principal components of the unit rows, with noise to part those that coincide."""
    rows = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(float).tiny)
    plane = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[0][:, :2]
    plane *= np.sign(plane[np.abs(plane).argmax(axis=0), [0, 1]])  # a singular vector's sign is arbitrary
    start: Floats = 2 * np.sqrt(len(rows)) * plane + random.normal(scale=0.1, size=plane.shape)
    return start
