"""The standard error of a mean score."""

import numpy as np

from harmony_assets.method.arrays import Floats, Ints


def standard_error(scores: Floats, clusters: Ints | None = None) -> float | None:
    """Plain, or clustered on items that share a number. None with fewer than two items or clusters.

    >>> scores = np.array([1.0, 1, 1, 0, 0, 0, 1, 0])
    >>> round(standard_error(scores), 4), round(standard_error(scores, np.repeat([0, 1, 2], [3, 3, 2])), 4)
    (0.189, 0.3248)
    """
    values = np.asarray(scores, dtype=np.float64)
    if len(values) < 2:
        return None
    residuals = values - values.mean()
    if clusters is not None:
        residuals = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    count = len(residuals)
    if count < 2:
        return None
    return float(np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values))
