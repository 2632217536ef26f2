"""Subdomains from a neighbourhood. The graph has every item; k-means and the silhouette see a sample."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from harmony_assets.method.arrays import Floats, Ints, Report, silent
from harmony_assets.method.clustering import (
    MIN_DISTINCT_ITEMS,
    Clustering,
    by_size,
    candidate_counts,
    check_cluster_settings,
    graph_among,
    lay_out,
    stability,
    subsets,
)
from harmony_assets.method.large.neighbourhood import Neighbourhood, evenly
from harmony_assets.method.large.sketch import Sketch
from harmony_assets.method.settings import ClusterSettings, GraphSettings
from harmony_assets.method.spectral import (
    DIFFUSION_VECTORS,
    choose_clustering,
    diffusion_map,
    leading_eigenvectors,
    mean_silhouette,
    partition,
    rank_distances,
    summed_distances,
)

SILHOUETTE_ITEMS = 5000
K_MEANS_ITEMS = 5000
_TYPICALITY_ITEMS = 1000


@dataclass(frozen=True, eq=False)
class _Fit:
    labels: Ints  # for the nodes that it was given
    silhouettes: dict[int, float]
    graph: sparse.csr_array
    vectors: Floats


class _Fitter:
    """Clusters the neighbourhood's nodes, or some of them. All fits share one sample for the silhouette."""

    def __init__(
        self, sketch: Sketch, neighbourhood: Neighbourhood, graph: GraphSettings, settings: ClusterSettings
    ) -> None:
        self._sketch = sketch
        self._neighbourhood = neighbourhood
        self._graph = graph
        self._settings = settings
        self._sample = evenly(len(neighbourhood.nodes), SILHOUETTE_ITEMS)
        among = sketch.among(neighbourhood.nodes[self._sample])
        self._distances = rank_distances(among, np.arange(len(among)), len(neighbourhood.nodes) / len(among))

    def fit(self, kept: Ints, graph: sparse.csr_array | None = None) -> _Fit:
        """Cluster the nodes `kept`, which are ascending indexes into all the nodes."""
        counts = candidate_counts(len(kept), self._graph, self._settings)
        if graph is None:
            graph = self._neighbourhood.graph(self._graph.neighbours, kept)
        vectors = leading_eigenvectors(graph, max(counts[-1], DIFFUSION_VECTORS)).astype(np.float32)
        components, items = connected_components(graph, directed=False)[1], self._neighbourhood.nodes[kept]
        labelings = [
            _adopt_strays(
                partition(vectors, k, self._settings.seed, K_MEANS_ITEMS), components, self._sketch, items
            )
            for k in counts
        ]
        _, in_sample, in_kept = np.intersect1d(self._sample, kept, return_indices=True)
        sampled = [np.unique(labels[in_kept], return_inverse=True)[1] for labels in labelings]
        sums = summed_distances(self._distances, sampled, in_sample)
        points = diffusion_map(graph, vectors)[in_kept]
        scores = [
            mean_silhouette(each, points, labels) if labels.any() else 0.0
            for each, labels in zip(sums, sampled, strict=True)
        ]
        return _Fit(
            labelings[choose_clustering(labelings, scores)],
            dict(zip(counts, scores, strict=True)),
            graph,
            vectors,
        )

    def refit(self, items: Ints, node_of: Ints) -> Ints:
        """A label per item, -1 for those not among `items`. Near-duplicates stay as in the full fit."""
        kept, places = np.unique(node_of[items], return_inverse=True)
        place_of = np.full(len(node_of), -1)
        place_of[items] = places
        return by_size(self.fit(kept).labels, place_of)


def find_subdomains(
    sketch: Sketch,
    neighbourhood: Neighbourhood,
    graph: GraphSettings,
    settings: ClusterSettings,
    report: Report = silent,
    *,
    affinity: sparse.csr_array | None = None,
) -> Clustering | None:
    """Cluster the items as `method.clustering.find_subdomains` does. None under 30 distinct items."""
    check_cluster_settings(settings)
    if len(neighbourhood.nodes) < MIN_DISTINCT_ITEMS:
        return None
    node_of = np.empty(len(neighbourhood.order), np.int64)
    node_of[neighbourhood.nodes] = np.arange(len(neighbourhood.nodes))
    node_of = node_of[neighbourhood.representatives]
    with threadpool_limits(1):
        fitter = _Fitter(sketch, neighbourhood, graph, settings)
        fit = fitter.fit(np.arange(len(neighbourhood.nodes)), graph_among(affinity, neighbourhood.nodes))
        labels = by_size(fit.labels, node_of)
        k = int(labels.max()) + 1
        coordinates = lay_out(fit.graph, fit.vectors[:, : max(k, 3)], settings.seed)
        refits = tuple(
            fitter.refit(neighbourhood.order[kept], node_of)
            for kept in subsets(len(labels), settings, report)
        )
    return Clustering(
        labels=labels,
        k=k,
        representatives=neighbourhood.representatives,
        silhouette=fit.silhouettes[k],
        silhouettes=fit.silhouettes,
        stability=stability(labels, refits),
        refits=refits,
        coordinates=coordinates[node_of],
        typicality=_typicality(sketch, neighbourhood, fit.labels)[node_of],
    )


def _adopt_strays(labels: Ints, components: Ints, sketch: Sketch, items: Ints) -> Ints:
    """Give each component that k-means could not place, whole, to the cluster of least centred divergence."""
    strays = np.flatnonzero(labels < 0)
    if len(strays):
        means = np.zeros((components.max() + 1, labels.max() + 1))
        for label in range(labels.max() + 1):
            members = items[labels == label]
            centred = sketch.summed(items[strays], members) / len(members) - sketch.own[members].mean()
            means[:, label] = np.bincount(components[strays], centred, len(means))
        labels[strays] = means.argmin(axis=1)[components[strays]]
    return labels


def _typicality(sketch: Sketch, neighbourhood: Neighbourhood, labels: Ints) -> Floats:
    """`spectral.typicality`, from each node's ranks of a sample. 0 if its cluster has none in the sample."""
    sample, result = evenly(len(labels), _TYPICALITY_ITEMS), np.zeros(len(labels))
    distances = np.log1p((0.5 + np.arange(len(sample))) * len(labels) / len(sample))
    for rows, divergences in sketch.between(neighbourhood.nodes, neighbourhood.nodes[sample]):
        divergences -= neighbourhood.offsets[sample]
        itself = np.arange(rows.start, rows.stop)[:, None] == sample
        divergences[itself] = np.inf
        fellows = (labels[sample] == labels[rows, None]) & ~itself
        within = np.take_along_axis(fellows, divergences.argsort(axis=1), axis=1) @ distances
        count = fellows.sum(axis=1)
        result[rows] = np.where(count > 0, 1 - within / np.maximum(count, 1) / distances.mean(), 0)
    return result
