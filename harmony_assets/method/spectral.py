"""Spectral clustering: one eigendecomposition, k-means for each k, and the silhouette to choose k."""

import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, lobpcg

from harmony_assets.method.among import remoteness
from harmony_assets.method.arrays import Floats, Ints, ordered_bits, row_blocks, submatrix
from harmony_assets.method.entropy import balance

Matrix: TypeAlias = Floats | sparse.csr_array

_DENSE_UP_TO = 400
_DENSE_AT_MOST = 4000
_RANDOM_STARTS = 3
_MOST_STEPS = 50
_ROUGH = 1e-4  # well over the rounding of a float32 product of unit rows
_DIFFUSION_STEPS = 4  # fewer favour many small subdomains, and more favour a few large ones

DIFFUSION_VECTORS = 20  # at least so many, so that a low ceiling on k does not coarsen the diffusion map

_TIE = 0.005  # silhouettes this close count as equal
_LOPSIDED, _BALANCED = 0.85, 0.9  # the balance of the clusters' sizes
_BROKEN_UP = 2 / 3  # of the largest cluster's size
_STILL_CLEAR = 0.6  # of the best silhouette; cutting through one real topic loses more


def leading_eigenvectors(affinity: Matrix, count: int) -> Floats:
    """(n, count): the eigenvectors of degree^-½ · affinity · degree^-½ with the largest eigenvalues.

    Every component has the eigenvalue 1, and a solver would return an arbitrary mixture of those
    vectors or miss some. So components are solved apart, and the larger one's vector comes first.
    """
    eigenpairs = []
    for members in _components(affinity):
        whole = len(members) == affinity.shape[0]
        values, vectors = _solve(affinity if whole else affinity[members][:, members], count)
        values[0] = np.inf
        eigenpairs += [(value, members, vector) for value, vector in zip(values, vectors.T, strict=True)]
    eigenpairs.sort(key=lambda entry: -entry[0])
    result = np.zeros((affinity.shape[0], count))
    for column, (_, members, vector) in enumerate(eigenpairs[:count]):
        result[members, column] = vector
    return result


def diffusion_map(affinity: Matrix, vectors: Floats) -> Floats:
    """Embed the items so that two are close when short random walks from them end in the same places.

    Each of the `leading_eigenvectors` is weighted by its eigenvalue to the power of the walk's steps, so
    weak divisions of the graph fade. Rows are scaled to unit length; a zero row stays zero.
    """
    scale = 1 / np.sqrt(affinity.sum(axis=1, dtype=np.float64))[:, None]
    scaled = scale * vectors
    eigenvalues = (scaled * (affinity @ scaled)).sum(axis=0)
    points: Floats = vectors * eigenvalues**_DIFFUSION_STEPS
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), np.finfo(float).tiny)
    return points


def partition(vectors: Floats, k: int, seed: int, trained_on: int | None = None) -> Ints:
    """k-means on the rows of the first k vectors, scaled to unit length.

    No cluster is empty. A zero row, which belongs to a component beyond the k largest, gets -1.
    With `trained_on`, the centres are found on about so many of the rows.
    """
    lengths = np.linalg.norm(vectors[:, :k], axis=1)
    placed = lengths > 0
    points = vectors[placed, :k] / lengths[placed, None]
    # Rows as near to orthogonal as can be found are a better start than most random ones.
    pivots = linalg.qr(vectors[placed, :k].T, mode="raw", pivoting=True)[2][:k]
    random = np.random.default_rng(seed)
    starts = [pivots, *(random.choice(len(points), k, replace=False) for _ in range(_RANDOM_STARTS))]
    sample = points
    if trained_on and len(points) > trained_on:
        sample = points[np.union1d(pivots, np.arange(trained_on) * len(points) // trained_on)]
    _, best, centres = max((_lloyd(sample, points[start]) for start in starts), key=lambda fit: fit[0])
    labels = np.full(len(vectors), -1)
    labels[placed] = best if sample is points else _lloyd(points, centres, steps=1)[1]
    return labels


def _lloyd(points: Floats, centres: Floats, steps: int = _MOST_STEPS) -> tuple[float, Ints, Floats]:
    """Lloyd's k-means. Returns the sum of squares that the clusters explain, their labels and centres.

    A pair takes hundreds of these, so small that scikit-learn's KMeans would mostly check its input.
    Few points change cluster in a step. A product in float32 finds those that might, and float64 decides.
    """
    k, n = len(centres), len(points)
    rows = np.column_stack([points, np.ones(n)])  # the last column counts the points
    columns, rough = np.ascontiguousarray(rows.T, np.float32), np.empty((k, n), np.float32)
    one_hot, labels, own = np.eye(k), np.zeros(n, np.int64), np.arange(n)  # `own` indexes the flat `rough`
    totals, weights = one_hot[:, :1] * (np.ones(n) @ rows), np.empty((k + 1, k))

    def move(some: Ints, to: Ints) -> bool:
        changed = to != labels[some]
        moved, to = some[changed], to[changed]
        totals[:] += (one_hot.take(to, axis=0) - one_hot.take(labels[moved], axis=0)).T @ rows.take(
            moved, axis=0
        )
        labels[moved], own[moved] = to, to * n + moved
        return len(moved) > 0

    for _ in range(steps):
        weights[:k], weights[k] = centres.T, np.vecdot(centres, centres) / -2
        held = np.matmul(weights.T.astype(np.float32), columns, out=rough).take(own)
        rough.ravel()[own] = -np.inf
        (doubtful,) = (held - _ROUGH < rough.max(axis=0)).nonzero()
        changed = move(doubtful, (rows.take(doubtful, axis=0) @ weights).argmax(axis=1))
        while not totals[:, k].all():  # an empty one takes the worst-placed point that can be spared
            spare = np.where(totals[labels, k] > 1, (rows @ weights).max(axis=1), np.inf)
            changed = move(spare.argmin(0, keepdims=True), totals[:, k].argmin(0, keepdims=True))
        centres = totals[:, :k] / totals[:, k:]
        if not changed:
            break
    return float((totals[:, :k] * centres).sum()), labels, centres


def _components(affinity: Matrix) -> list[Ints]:
    """Each component's members, the largest first."""
    if isinstance(affinity, np.ndarray):
        return [np.arange(affinity.shape[0])]
    count, labels = connected_components(affinity, directed=False)
    return sorted((np.flatnonzero(labels == label) for label in range(count)), key=len, reverse=True)


def _solve(affinity: Matrix, count: int) -> tuple[Floats, Floats]:
    """A connected graph's largest eigenvalues, descending, and their vectors."""
    n = affinity.shape[0]
    count = min(count, n)
    scale = 1 / np.sqrt(affinity.sum(axis=1, dtype=np.float64))
    if n > max(_DENSE_UP_TO, 4 * count):
        operator = LinearOperator(
            (n, n), lambda x: scale * (affinity @ (scale * x).astype(affinity.dtype)), dtype=np.float64
        )
        start = np.random.default_rng(0).normal(size=n)
        try:
            values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-7, maxiter=300)
            return values[::-1], vectors[:, ::-1]
        except ArpackError:
            # Eigenvalues too close together for Lanczos. The dense solver is sure, but needs n² memory.
            if n > _DENSE_AT_MOST and not isinstance(affinity, np.ndarray):
                return _solve_in_a_block(affinity, scale, count)
    dense = affinity if isinstance(affinity, np.ndarray) else affinity.toarray()
    normalised = dense * scale * scale[:, None]
    try:
        values, vectors = linalg.eigh(normalised, subset_by_index=(n - count, n - 1))
    except linalg.LinAlgError:  # LAPACK's solver for a subset can fail where many eigenvalues are equal
        values, vectors = linalg.eigh(normalised, driver="evd")
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _solve_in_a_block(affinity: sparse.csr_array, scale: Floats, count: int) -> tuple[Floats, Floats]:
    """`_solve` by LOBPCG, for a graph on which Lanczos fails and that is too large to make dense.

    If it stops short, it has mixed vectors of nearly one eigenvalue, which cluster as well.
    """
    start = np.random.default_rng(0).normal(size=(len(scale), count))
    start[:, 0] = 1 / scale
    diagonal = sparse.diags_array(scale)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        values, vectors = lobpcg(diagonal @ affinity @ diagonal, start, tol=1e-6, maxiter=300)
    order = np.argsort(-values)
    return values[order], vectors[:, order]


def choose_clustering(labelings: Sequence[Ints], silhouettes: Sequence[float]) -> int:
    """The index of the clustering to keep, of some in order of k: the best silhouette, and of ties the first.

    Setting a few outlying groups apart from one giant remainder has a high silhouette, and says little.
    So a lopsided best gives way to those that break up its largest cluster, if any is still clear.
    Of those, the balanced ones compete; if there is none, the most nearly balanced wins.
    """
    scores, sizes = np.array(silhouettes), [np.bincount(labels) for labels in labelings]
    best, largest = scores.argmax(), np.array([each.max() for each in sizes])
    finer = (largest <= _BROKEN_UP * largest[best]) & (scores >= _STILL_CLEAR * scores[best])
    balances = np.array([balance(each) for each in sizes])
    if balances[best] < _LOPSIDED and finer.any():
        eligible = finer & (balances >= min(_BALANCED, balances[finer].max()))
        scores[~eligible] = -np.inf
    return int(np.argmax(scores >= scores.max() - _TIE))


def rank_distances(divergences: Floats, items: Ints, stands_for: float = 1) -> Floats:
    """log(1 + the mean of two of the items' ranks of each other). In a sample, each `stands_for` several."""
    distances, offsets = submatrix(divergences, items), remoteness(divergences, items)
    for rows in row_blocks(len(items)):
        _rank(distances[rows], offsets, rows)
    for rows in row_blocks(len(items)):
        rest = slice(rows.start, None)
        block = np.log1p((distances[rows, rest] + distances[rest, rows].T) * (stands_for / 2))
        distances[rows, rest] = block
        distances[rows.stop :, rows] = block[:, len(block) :].T
    return distances


def _rank(block: Floats, offsets: Floats, rows: slice) -> None:
    """Overwrite these rows of D with j's rank among i's neighbours by D(i, j) - offsets[j], from 1.

    An item's own rank is 0. Its own offset is the same along its row, so it changes no rank.
    """
    block -= offsets
    np.fill_diagonal(block[:, rows], -np.inf)
    bits, ranks = ordered_bits(block), np.arange(len(offsets), dtype=np.float32)
    halves = bits.astype(np.uint16), (bits >> 16).astype(np.int16)  # NumPy sorts 16 bits in linear time
    for row, order in zip(block, np.lexsort(halves), strict=True):
        row[order] = ranks


def summed_distances(distances: Floats, labelings: Sequence[Ints], places: Ints) -> list[Floats]:
    """For each labeling, (items, k): every item's total distance to each cluster. Label -1 is in none.

    `places` are the items' rows in the symmetric `distances`, which are read once for all the labelings:
    items that share their cluster in every one are a cell, and a cluster is a sum of cells.
    """
    cells = np.zeros(len(places), np.int64)
    for labels in labelings:
        _, firsts, cells = np.unique(
            cells * (labels.max() + 2) + labels, return_index=True, return_inverse=True
        )
    shape = len(firsts), len(distances)
    members = sparse.csr_array((np.ones(len(places), distances.dtype), (cells, places)), shape=shape)
    clusters = [labels[firsts] == np.arange(labels.max() + 1)[:, None] for labels in labelings]
    parts = np.vstack(clusters).astype(distances.dtype)
    sums = np.zeros((len(parts), len(distances)))
    for some in row_blocks(len(firsts), len(distances) // 4):
        sums += parts[:, some] @ (members[some] @ distances)
    return np.split(sums.take(places, axis=1).T, np.cumsum([len(each) for each in clusters])[:-1], axis=1)


def mean_silhouette(rank_sums: Floats, points: Floats, labels: Ints) -> float:
    """The mean of two silhouettes: on `rank_distances`, summed, and on the `points` of a diffusion map.

    The first alone is nearly flat in k where topics are many. The second alone splits large topics.
    """
    return (silhouette(rank_sums, labels) + cosine_silhouette(points, labels)) / 2


def cosine_silhouette(points: Floats, labels: Ints) -> float:
    """The silhouette on 1 - the cosine, of rows of length 1 or 0. It needs no n × n matrix."""
    members = np.eye(labels.max() + 1)[labels]
    sums = members.sum(axis=0) - points @ (points.T @ members)
    sums[np.arange(len(labels)), labels] -= ~points.any(axis=1)  # a zero row was counted at 1 from itself
    return silhouette(np.maximum(sums, 0), labels)


def silhouette(sums: Floats, labels: Ints) -> float:
    """The mean of (b - a) / max(a, b), from `summed_distances`. An item alone in its cluster counts 0."""
    own, sizes = (np.arange(len(labels)), labels), np.bincount(labels)
    within = sums[own] / np.maximum(sizes[labels] - 1, 1)
    means = sums / sizes
    means[own] = np.inf
    between = means.min(axis=1)
    widths = (between - within) / np.maximum(np.maximum(within, between), np.finfo(float).tiny)
    return float(np.where(sizes[labels] > 1, widths, 0).mean())


def typicality(sums: Floats, labels: Ints) -> Floats:
    """1 - an item's mean distance to its own cluster / its mean distance to all items. 0 if it is alone."""
    others = np.bincount(labels)[labels] - 1
    within = sums[np.arange(len(labels)), labels] / np.maximum(others, 1)
    overall = np.maximum(sums.sum(axis=1) / (len(labels) - 1), np.finfo(float).tiny)
    return np.where(others > 0, 1 - within / overall, 0)
