"""The symmetrised Kullback-Leibler divergence between every two items' predictive distributions."""

from collections.abc import Iterator, Sequence

import numpy as np

from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Floats
from harmony_assets.method.blocks import row_blocks

FLOOR = 1e-12
PANEL_BYTES = 2**30
_VOCABULARY_BLOCK = 8192
_RELATIVE_ROUNDING = 4e-6  # of a float32 product over one vocabulary block
_ABSOLUTE_ROUNDING = 1e-9  # one item scored in two batches differs from itself by less


def divergence_matrix(shards: Sequence[Floats], panel_bytes: int = PANEL_BYTES) -> Floats:
    """D(i, j) = ½ [KL(pᵢ ‖ pⱼ) + KL(pⱼ ‖ pᵢ)], as an (n, n) float32 matrix.

    `shards` are blocks of rows, (items, vocabulary) each. They may be read from disk when indexed: only
    `panel_bytes` of rows and one shard are held at a time, and each shard is read once per panel.

    >>> divergence_matrix([np.array([[0.5, 0.5], [0.9, 0.1]])]).round(3)
    array([[0.   , 0.439],
           [0.439, 0.   ]], dtype=float32)
    """
    n, centre = _survey(shards)
    products = np.empty((n, n), np.float32)
    for rows, panel in _panels(shards, n, centre, panel_bytes):
        for columns, shard in _placed(shards):
            products[rows, columns] = _products(panel, shard, centre)
    _products_to_divergences(products)
    return products


def _placed(shards: Sequence[Floats]) -> Iterator[tuple[slice, Floats]]:
    """Each shard, with the positions of its items."""
    start = 0
    for index in range(len(shards)):
        shard = shards[index]
        yield slice(start, start + len(shard)), shard
        start += len(shard)


def _survey(shards: Sequence[Floats]) -> tuple[int, Floats]:
    """The number of items and their mean distribution."""
    n, total = 0, np.zeros(0)
    for rows, shard in _placed(shards):
        sums = shard.sum(axis=0, dtype=np.float64)
        if n and sums.shape != total.shape:
            raise HarmonyError(
                f"Item {rows.start}'s distribution is over {sums.size} tokens, and those before it over "
                f"{total.size}. Compute all of them with one checkpoint."
            )
        if not np.isfinite(sums).all():
            item = rows.start + int(np.argmin(np.isfinite(shard).all(axis=1)))
            raise HarmonyError(
                f"Item {item}'s distribution holds a NaN or an infinity. Score the pair again in fp32."
            )
        n, total = rows.stop, total + sums if n else sums
    return n, np.maximum(total / max(n, 1), FLOOR).astype(np.float32)


def _panels(
    shards: Sequence[Floats], n: int, centre: Floats, panel_bytes: int
) -> Iterator[tuple[slice, Floats]]:
    """Runs of rows of P - centre. They share one buffer, so each is valid until the next is asked for."""
    height = min(n, max(1, panel_bytes // max(centre.nbytes, 1)))
    panel = np.empty((height, centre.size), np.float32)
    for rows, shard in _placed(shards):
        for item, row in enumerate(shard, rows.start):
            place = item % height
            panel[place] = np.maximum(row, FLOOR, dtype=np.float32) - centre
            if place == height - 1 or item == n - 1:
                yield slice(item - place, item + 1), panel[: place + 1]


def _products(panel: Floats, shard: Floats, centre: Floats) -> Floats:
    """G = (P - centre) · log(P / centre)ᵀ.

    D is the same for any centre. Without one, G is as large as the entropy, and float32 loses a small D.
    """
    total = np.zeros((len(panel), len(shard)))
    for start in range(0, centre.size, _VOCABULARY_BLOCK):
        tokens = slice(start, start + _VOCABULARY_BLOCK)
        ratios = np.maximum(shard[:, tokens], FLOOR, dtype=np.float32)
        ratios /= centre[tokens]
        total += panel[:, tokens] @ np.log(ratios, out=ratios).T
    return total


def _products_to_divergences(products: Floats) -> None:
    """D(i, j) = ½ (Gᵢᵢ + Gⱼⱼ - Gᵢⱼ - Gⱼᵢ) in place, with 0 where that is only rounding."""
    own = products.diagonal().astype(np.float64)
    for rows in row_blocks(len(products)):
        rest = slice(rows.start, None)
        scale = own[rows, None] + own[rest]
        block = (scale - (products[rows, rest].astype(np.float64) + products[rest, rows].T)) / 2
        block[block < _RELATIVE_ROUNDING * scale + _ABSOLUTE_ROUNDING] = 0
        products[rows, rest] = block
        products[rest, rows] = block.T
