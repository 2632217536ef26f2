"""Array types, and helpers that work through an n × n matrix in blocks so that it is never copied whole."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


BLOCK_ENTRIES = 2**20

Report = Callable[[int, int], None]  # told how much of a long job is done, and of how much


def silent(done: int, total: int) -> None:
    """The `Report` of a job that nobody watches."""


def row_blocks(n: int, width: int | None = None) -> Iterator[slice]:
    """Slices that cover n rows of this width (by default n), about `BLOCK_ENTRIES` entries at a time."""
    height = max(1, BLOCK_ENTRIES // max(n if width is None else width, 1))
    return (slice(start, min(start + height, n)) for start in range(0, n, height))


def submatrix(matrix: Floats, items: Ints) -> Floats:
    """The rows and columns `items`, in that order, as a new float32 matrix."""
    result = np.empty((len(items), len(items)), np.float32)
    for rows in row_blocks(len(items), len(matrix)):
        result[rows] = matrix[items[rows]].take(items, axis=1)
    return result


def upper_triangle(matrix: Floats) -> Floats:
    """A copy of the entries above the diagonal."""
    return np.concatenate([np.empty(0, matrix.dtype), *(row[i + 1 :] for i, row in enumerate(matrix))])


def ordered_bits(values: Floats) -> Ints:
    """Turn float32 `values`, in place, into int32 that sort in the same order."""
    bits = values.view(np.int32)
    bits ^= (bits >> 31) & 0x7FFFFFFF  # negative floats sort backwards as integers
    return bits
