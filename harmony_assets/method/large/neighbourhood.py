"""Near-duplicates, τ and the neighbour graph, from a sketch.

Neighbours are approximate: items are sorted into cells, and each is compared with those in its nearest cells.
They are ranked otherwise than in `affinity`: see `search`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize

from harmony_assets.method.affinity import (
    STANDS_OUT,
    SURROUNDINGS,
    Affinity,
    check_graph_settings,
    similarity,
)
from harmony_assets.method.arrays import (
    Floats,
    Ints,
    Report,
    ordered_bits,
    row_blocks,
    silent,
    upper_triangle,
)
from harmony_assets.method.large.sketch import Sketch
from harmony_assets.method.settings import GraphSettings

PROBES = 24
_DUPLICATE_PROBES = 3
_MEDIAN_ITEMS = 2000
_SPARES = 10  # neighbours beyond twice the graph's, to stand in for those that a refit drops

CELL_ITEMS = 256
_TRAINING_ITEMS_PER_CELL, _TRAINING_STEPS = 48, 6
_LEAST_REMOTE = 1e-9
_NOBODY = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Each distinct item's nearest neighbours, with spares, so that refits need no new search."""

    order: Ints  # all the items' positions, in content order
    representatives: Ints  # as in `Affinity`
    nodes: Ints
    tau: float | None
    offsets: Floats  # per node, its mean divergence from the others
    neighbours: Ints  # (nodes, more than the graph needs): indexes into `nodes`, the nearest first
    divergences: Floats  # of those neighbours

    def to_rows(self) -> Floats:
        """All but τ as one matrix with a row per item. fp32 holds a position exactly, up to 16 million."""
        per_node = np.column_stack([self.offsets, self.neighbours, self.divergences])
        padded = np.pad(per_node, ((0, len(self.order) - len(self.nodes)), (0, 0)))
        return np.column_stack([self.order, self.representatives, padded]).astype(np.float32)

    @classmethod
    def from_rows(cls, rows: Floats, tau: float | None) -> "Neighbourhood":
        order, representatives = rows[:, :2].T.astype(np.int64)
        nodes = order[representatives[order] == order]
        neighbours, divergences = np.hsplit(rows[: len(nodes), 3:], 2)
        offsets = rows[: len(nodes), 2]
        return cls(order, representatives, nodes, tau, offsets, neighbours.astype(np.int64), divergences)

    def graph(self, count: int, kept: Ints) -> sparse.csr_array:
        """The graph of `affinity.neighbour_graph`, with `count` neighbours each, over the nodes `kept`."""
        place = np.full(len(self.nodes), -1)
        place[kept] = np.arange(len(kept))
        neighbours = place[self.neighbours[kept]]
        chosen = (neighbours >= 0) & ((neighbours >= 0).cumsum(axis=1) <= count)
        weights = similarity(self.divergences[kept][chosen].astype(np.float64), self.tau or 0.0)
        ends = np.nonzero(chosen)[0].astype(np.int32), neighbours[chosen].astype(np.int32)
        directed = sparse.csr_array((weights, ends), shape=(len(kept), len(kept)))
        return ((directed + directed.T) / 2).tocsr()

    def affinity(self, sketch: Sketch, count: int) -> Affinity:
        graph = self.graph(count, np.arange(len(self.nodes)))
        closeness = similarity(
            sketch.paired(np.arange(len(self.order)), self.representatives), self.tau or 0.0
        )
        components = int(connected_components(graph)[0])
        return Affinity(self.representatives, self.tau, components, self.nodes, graph, closeness)


def find_neighbourhood(
    sketch: Sketch, keys: Sequence[str], settings: GraphSettings, report: Report = silent
) -> Neighbourhood:
    """Take the steps of `build_affinity` under the default reading. The items' order makes no difference."""
    check_graph_settings(settings)
    hashes = np.asarray(keys, dtype=str)
    order = np.lexsort((sketch.own, hashes))
    _, first, same_key = np.unique(hashes[order], return_index=True, return_inverse=True)
    representatives = np.empty(len(order), np.int64)
    representatives[order] = _representatives(sketch, order[first], settings.duplicate_threshold)[same_key]
    nodes = order[representatives[order] == order]
    tau = settings.tau or (1 / median if (median := _median(sketch, nodes)) else None)
    offsets = (sketch.summed(nodes, nodes) / max(len(nodes) - 1, 1)).astype(np.float32)
    count = min(2 * settings.neighbours + _SPARES, len(nodes) - 1)
    return Neighbourhood(
        order, representatives, nodes, tau, offsets, *search(sketch, nodes, offsets, count, PROBES, report)
    )


def _representatives(sketch: Sketch, items: Ints, threshold: float) -> Ints:
    """Each item's representative, as in `affinity.find_representatives`.

    By their definition, all of an item's near-duplicates are among its 50 nearest.
    """
    neighbours, divergences = _surroundings(sketch, items)
    originals, original_of = np.unique(_gather(neighbours, divergences == 0), return_inverse=True)
    if len(originals) < len(items):
        items = items[originals]
        neighbours, divergences = _surroundings(sketch, items)
    reach = np.full(len(items), threshold * _median(sketch, items))
    if len(items) > SURROUNDINGS:
        reach = np.minimum(reach, STANDS_OUT * divergences[:, -1])
    leaders = _gather(neighbours, divergences <= np.minimum(reach[:, None], reach[neighbours]))
    return items[leaders][original_of]


def _surroundings(sketch: Sketch, items: Ints) -> tuple[Ints, Floats]:
    count = min(SURROUNDINGS, len(items) - 1)
    return search(sketch, items, np.ones(len(items), np.float32), count, _DUPLICATE_PROBES)


def _gather(neighbours: Ints, in_reach: NDArray[np.bool_]) -> Ints:
    """Each item's leader. The item with most others in reach leads first, and takes those still free."""
    n, ends = len(neighbours), (np.nonzero(in_reach)[0], neighbours[in_reach])
    close = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(n, n))
    close = (close + close.T).tocsr()
    company = np.diff(close.indptr)
    leaders, free = np.arange(n), company > 0
    for item in np.argsort(-company, kind="stable")[: np.count_nonzero(free)]:
        if free[item]:
            family = close.indices[close.indptr[item] : close.indptr[item + 1]]
            leaders[family[free[family]]] = item
            free[family] = free[item] = False
    return leaders


def _median(sketch: Sketch, items: Ints) -> float:
    """The median positive divergence in a sample of the items. 0 if no two differ."""
    divergences = upper_triangle(sketch.among(items[evenly(len(items), _MEDIAN_ITEMS)]))
    return float(np.median(divergences[divergences > 0])) if divergences.any() else 0.0


def search(
    sketch: Sketch, items: Ints, remoteness: Floats, count: int, probes: int, report: Report = silent
) -> tuple[Ints, Floats]:
    """The `count` nearest others of each of `items` (positions, in content order), in `probes` cells each.

    Both results are (items, count): indexes into `items`, and D. `count` is less than the number of items.

    Item i's neighbours j are ranked by (D - what i's remoteness has above the mean) / j's remoteness, which
    is by D itself where all are equally remote. Subtracting j's, as `affinity` does, favours remote items
    that point the same way. Among very many items, a few of those would be everyone's nearest.
    """
    remoteness = np.maximum(remoteness, _LEAST_REMOTE)
    excess = remoteness - remoteness.mean()
    everyone, near = np.arange(len(items)), _nearest_cells(sketch.positive, items, probes)
    seekers = sparse.csc_array((np.ones(near.size, bool), (everyone.repeat(near.shape[1]), near.ravel())))
    best, home, done = np.full((len(items), count), _NOBODY), near[:, 0].copy(), 0

    def look(rows: Ints, members: Ints) -> None:
        for block, divergences in sketch.between(items[rows], items[members]):
            keys = _sortable((divergences - excess[rows[block], None]) / remoteness[members], members)
            keys[rows[block, None] == members] = _NOBODY
            both = np.hstack([best[rows[block]], keys])
            both.partition(count - 1, axis=1)
            best[rows[block]] = both[:, :count]

    for cell in np.unique(home) if count else ():
        report(done, len(items))
        members = np.flatnonzero(home == cell)
        for part in np.array_split(members, 1 + len(members) // (4 * CELL_ITEMS)):
            look(seekers.indices[seekers.indptr[cell] : seekers.indptr[cell + 1]], part)
        done += len(members)
    if len(short := np.flatnonzero((best == _NOBODY).any(axis=1))):  # their cells held too few
        best[short] = _NOBODY
        for part in np.array_split(everyone, 1 + len(items) // (4 * CELL_ITEMS)):
            look(short, part)
    best.sort(axis=1)
    neighbours, bits = best & 0xFFFFFFFF, (best >> 32).astype(np.int32)
    scaled = ordered_bits(bits.view(np.float32)).view(np.float32)  # it is its own inverse
    return neighbours, np.maximum(scaled * remoteness[neighbours] + excess[:, None], 0)


def _sortable(values: Floats, positions: Ints) -> Ints:
    """Integers that sort by float32 `values`, which are overwritten, and then by position, their low 32 bits.

    Sorting these is several times faster than a stable argsort.
    """
    keys = ordered_bits(values).astype(np.int64)
    keys <<= 32
    keys |= positions
    return keys


def evenly(n: int, size: int) -> Ints:
    """At most `size` of n places. In content order, which is that of hashes, they are a random sample."""
    return np.arange(min(n, size)) * n // max(min(n, size), 1)


def _nearest_cells(vectors: Floats, items: Ints, probes: int) -> Ints:
    """(items, probes): each item's nearest cells in order. Cells come from spherical k-means on a sample."""
    cells = max(1, len(items) // CELL_ITEMS)
    sample = vectors[items[evenly(len(items), cells * _TRAINING_ITEMS_PER_CELL)]]
    sample = normalize(sample, copy=False)
    centres = sample[evenly(len(sample), cells)]
    for _ in range(_TRAINING_STEPS):
        labels = np.concatenate(
            [(sample[rows] @ centres.T).argmax(1) for rows in row_blocks(len(sample), cells)]
        )
        members = np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))
        centres = normalize(sparse.csr_array(members, shape=(cells, len(labels))) @ sample)
    near = np.empty((len(items), min(probes, cells)), np.int64)
    for rows in row_blocks(len(items), max(cells, vectors.shape[1])):
        near[rows] = np.argsort(-(vectors[items[rows]] @ centres.T), axis=1)[:, :probes]
    return near
