"""A two-dimensional map of the neighbour graph, for plots. No figure is computed from it."""

import numpy as np
from scipy import sparse

from harmony_assets.method.arrays import Floats

_STEPS = 150
_STRANGERS = 8


def lay_out(graph: sparse.csr_array, vectors: Floats, seed: int) -> Floats:
    """(n, 2) coordinates within [-1, 1], started from the graph's leading eigenvectors.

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
