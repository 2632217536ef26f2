"""What the subdomains' scores would look like if subdomains made no difference."""

import math

import numpy as np
from scipy.sparse import csr_array

from harmony_assets.method.arrays import Floats
from harmony_assets.method.sample import Sample


def shuffled_performance(sample: Sample, count: int, rng: np.random.Generator) -> Floats:
    """Performance under `count` shuffles of whole families, with shape (count, k).

    Families trade their mean scores, rescaled for their sizes. For lone items, and for equal families that
    each lie in one subdomain, this is the plain permutation. A family that spans subdomains also keeps the
    differences between its parts, under a random sign.
    """
    cells, sizes = sample.cells, sample.family_sizes
    shape = (sample.k, len(sizes))
    scales = np.sqrt(sample.correlation + (1 - sample.correlation) / sizes)
    centre = np.average(sample.family_means, weights=scales**-2)
    loadings = csr_array((cells.size * scales[cells.family], (cells.subdomain, cells.family)), shape=shape)
    totals = _permuted_products(loadings, (sample.family_means - centre) / scales, count, rng)

    spanning = np.flatnonzero(np.bincount(cells.family) > 1)
    if len(spanning):
        differences = cells.total - cells.size * sample.family_means[cells.family]
        parts = csr_array((differences, (cells.subdomain, cells.family)), shape=shape)[:, spanning]
        totals += _signed_products(parts, count, rng)
    return np.asarray(centre + totals / sample.sizes)


def _permuted_products(loadings: csr_array, values: Floats, count: int, rng: np.random.Generator) -> Floats:
    # √count permutations, each composed with √count others. The results are uniform and pairwise
    # independent, so a p-value is as precise as with `count` fresh ones, at a fraction of the cost.
    side = math.isqrt(count - 1) + 1
    columns = np.column_stack([rng.permutation(values) for _ in range(side)])
    blocks = [loadings @ columns.take(rng.permutation(len(values)), axis=0) for _ in range(side)]
    return np.hstack(blocks).T[:count]


def _signed_products(parts: csr_array, count: int, rng: np.random.Generator) -> Floats:
    side = math.isqrt(count - 1) + 1
    columns, rows = rng.choice([-1.0, 1.0], size=(2, parts.shape[1], side))
    return np.hstack([parts @ (columns * row[:, None]) for row in rows.T]).T[:count]
