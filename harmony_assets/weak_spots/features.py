"""Expected scores: a ridge regression's prediction for each item, made without the item or its family.

The regression's features are the item's words, its form and its tags, never its score or its key.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.placing import tokens

Tag = tuple[str, str]  # a column's name, and a value that an item has in it

FORM_WEIGHT, TAG_WEIGHT, NEIGHBOUR_WEIGHT = 0.5, 0.7, 1.0
TOPIC_DIMENSIONS = 40
_HIGH_QUANTILES, _LOW_QUANTILES = (0.5, 0.75, 0.9, 0.97), (0.1, 0.25)
_TOPIC_SAMPLE = 5000  # items on which the topic axes are found

_DIGIT = regex.compile(r"\d")

PENALTY = 8.0
FOLDS = 5


class Features:
    """The features of a benchmark's items, which can describe further items in the same terms.

    Attributes:
        matrix: (n, d), for the regression.
        topics: (n, up to 40) unit vectors, close for items with similar words. None if no word recurs.
        tags: The tags that two items or more have, in the order of the rows of `tagged`.
        tagged: (tags, n), 1 where an item has a tag.
    """

    def __init__(self, texts: Sequence[str], tags: Sequence[Sequence[Tag]]) -> None:
        self.tags = sorted(tag for tag, count in Counter(t for own in tags for t in own).items() if count > 1)
        self._words: TfidfVectorizer | None = TfidfVectorizer(analyzer=tokens, sublinear_tf=True, min_df=2)
        try:
            words = sparse.csr_array(self._words.fit_transform(texts))
        except ValueError:  # no word is in two items
            self._words, words = None, sparse.csr_array((len(texts), 0))
        lengths, digits = _form(texts)
        self._cuts = (
            np.quantile(lengths, _HIGH_QUANTILES),
            np.quantile(lengths, _LOW_QUANTILES),
            np.quantile(digits, _HIGH_QUANTILES),
        )
        self._axes = _topic_axes(words)
        self.tagged = self.tag_members(tags)
        self.matrix, self.topics = self._assemble(words, lengths, digits, self.tagged)

    def describe(
        self, texts: Sequence[str], tags: Sequence[Sequence[Tag]]
    ) -> tuple[sparse.csr_array, Floats | None]:
        """`matrix` and `topics` for other items."""
        words = sparse.csr_array(self._words.transform(texts) if self._words else (len(texts), 0))
        return self._assemble(words, *_form(texts), self.tag_members(tags))

    def tag_members(self, tags: Sequence[Sequence[Tag]]) -> sparse.csr_array:
        """`tagged` for other items."""
        rows = {tag: row for row, tag in enumerate(self.tags)}
        cells = [(rows[tag], item) for item, own in enumerate(tags) for tag in set(own) if tag in rows]
        ends = np.array(cells, dtype=np.int64).reshape(-1, 2).T
        return sparse.csr_array((np.ones(len(cells)), tuple(ends)), shape=(len(rows), len(tags)))

    def _assemble(
        self, words: sparse.csr_array, lengths: Floats, digits: Floats, tagged: sparse.csr_array
    ) -> tuple[sparse.csr_array, Floats | None]:
        long, short, numeric = self._cuts
        form = np.hstack([lengths[:, None] > long, lengths[:, None] < short, digits[:, None] > numeric])
        matrix = sparse.hstack([words, sparse.csr_array(FORM_WEIGHT * form), TAG_WEIGHT * tagged.T], "csr")
        return matrix, None if self._axes is None else normalize(words @ self._axes).astype(np.float32)


def neighbour_features(graph: sparse.csr_array) -> sparse.csr_array:
    """Predictive similarity as features: two items' product is high if they share neighbours in the graph."""
    linked = graph + sparse.diags_array(graph.max(axis=1).toarray())
    return NEIGHBOUR_WEIGHT * sparse.csr_array(normalize(linked))


def _form(texts: Sequence[str]) -> tuple[Floats, Floats]:
    """Each text's length, and the share of it that is digits."""
    lengths = np.array([len(text) for text in texts], dtype=np.float64)
    return lengths, np.array([len(_DIGIT.findall(text)) for text in texts]) / np.maximum(lengths, 1)


def _topic_axes(words: sparse.csr_array) -> Floats | None:
    """(vocabulary, dimensions): the leading singular vectors of the TF-IDF matrix."""
    if not words.shape[1]:
        return None
    sample = words[:: -(-words.shape[0] // _TOPIC_SAMPLE)]
    axes = randomized_svd(sample, min(TOPIC_DIMENSIONS, *sample.shape), n_iter=3, random_state=0)[2]
    return np.ascontiguousarray(axes.T)


def leave_out_matrix(features: sparse.csr_array, families: Ints) -> Floats:
    """(n, n): M, such that (M @ scores)[i] is the prediction for item i from all the other families' scores.

    With H the hat matrix of a ridge regression with a free intercept, and R = I − H, the residuals of a
    family f that is left out of the fit are (R_ff)⁻¹ (R y)_f. There must be two families or more.
    """
    n = len(families)
    kernel = (features @ features.T).toarray()
    kernel[np.diag_indices(n)] += PENALTY
    inverse = linalg.inv(kernel, overwrite_a=True, check_finite=False, assume_a="pos")
    sums = inverse.sum(axis=1)
    residual = inverse - np.outer(sums, sums / sums.sum())
    sizes = np.bincount(families)
    matrix = residual / -np.diag(residual)[:, None]
    np.fill_diagonal(matrix, 0)
    for family in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(families == family)
        matrix[members] = -np.linalg.solve(residual[np.ix_(members, members)], residual[members])
        matrix[np.ix_(members, members)] = 0
    return np.asarray(matrix, dtype=np.float32)


def cross_fitted(features: sparse.csr_array, families: Ints, scores: Floats) -> Floats:
    """The same predictions for many items: each fold of families from the other folds, in linear memory."""
    folds, expected = families % FOLDS, np.empty(len(scores))
    features = _compact(features)
    for fold in np.unique(folds):
        held = folds == fold
        weights, intercept = fit_ridge(features[~held], scores[~held])
        expected[held] = features[held] @ weights + intercept
    return expected


def fit_ridge(features: sparse.csr_array, scores: Floats) -> tuple[Floats, float]:
    """The weights and the intercept, by conjugate gradients on the centred kernel."""
    n, transposed = len(scores), features.T

    def times_kernel(vector: Floats) -> Floats:
        product = features @ (transposed @ vector.astype(features.dtype))
        return np.asarray(product - product.mean() + PENALTY * vector)

    dual, _ = cg(LinearOperator((n, n), times_kernel, dtype=np.float64), scores - scores.mean(), rtol=1e-2)
    weights = transposed @ dual
    return weights, float(scores.mean() - (features @ weights).mean())


def _compact(matrix: sparse.csr_array) -> sparse.csr_array:
    """In 32 bits: the solver's time goes into reading the matrix."""
    indices, starts = sparse.safely_cast_index_arrays(matrix)
    return sparse.csr_array((matrix.data.astype(np.float32), indices, starts), shape=matrix.shape)
