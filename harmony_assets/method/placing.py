"""Placing new text among a benchmark's items by its words: in a subdomain, in a set of items, or nowhere.

A text is a TF-IDF vector, and each boundary a linear support vector machine. No score and no key is used.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import punctuation

import numpy as np
import regex
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, HashingVectorizer, TfidfTransformer
from sklearn.svm import LinearSVC

from harmony_assets.method.arrays import Floats, Ints

UNFAMILIAR_SHARE = 0.02  # the most of the benchmark's own kind of item that is called unfamiliar
_FOLDS = 5
_CALIBRATION_ITEMS = 2000
_COMMON = 1000  # items. A word in more says little of nearness, and would make the products dense
_MOST_PASSAGES = 8  # of a document, evenly spread
_SHORTEST_DOCUMENT, _SHORTEST_PASSAGE = 400, 100  # characters
_FEW_WORDS = 3
_BLOCK = 500  # rows

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"[a-z0-9]+(?!\w)|\\[a-z]+|[^\W{_UNSPACED}]+|\S")
_CHARACTER_PAIR = regex.compile(rf"[{_UNSPACED}]{{2}}")


def tokens(text: str) -> list[str]:
    r"""Words, signs and LaTeX commands. Scripts without spaces give characters and pairs of them.

    >>> tokens(r"Is \frac{1}{2} naïve? 光合作")
    ['is', '\\frac', '{', '1', '}', '{', '2', '}', 'naïve', '?', '光', '合', '作', '光合', '合作']
    """
    text = text.casefold()
    pairs = [] if text.isascii() else _CHARACTER_PAIR.findall(text, overlapped=True)
    return [*_TOKEN.findall(text), *pairs]


@dataclass(frozen=True, eq=False)
class Texts:
    """Some texts as vectors. A document is read as several passages, and anything else as one."""

    passages: list[str]
    vectors: sparse.csr_array  # (passages, the items' words)
    content: sparse.csr_array  # the same without common words. Of length 1, if no word is new
    words: Ints  # how many different words each passage has, without common ones
    owners: Ints  # each passage's text, in rising order

    def __len__(self) -> int:
        return int(self.owners[-1]) + 1

    @property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    def mean(self, values: Floats) -> Floats:
        """From a row for each passage to a row for each text."""
        return np.asarray((np.add.reduceat(values, self.starts).T / np.bincount(self.owners)).T)


@dataclass(frozen=True, eq=False)
class Resemblance:
    """How like a benchmark's items some texts are. Each array has an entry for each text."""

    nearest: Floats  # the highest cosine of any of its passages with any item
    unfamiliar: NDArray[np.bool_]  # it is less like the items than nearly all of those are like the rest


@dataclass(frozen=True, eq=False)
class Boundaries:
    """Hyperplanes in the space of words."""

    weights: Floats  # (words, boundaries)
    offsets: Floats

    def depths(self, texts: Texts) -> Floats:
        """(texts, boundaries): how far inside each a text lies. Outside, it is negative."""
        return texts.mean(texts.vectors @ self.weights + self.offsets)


class WordSpace:
    """The words of a benchmark's items. Related items share a number in `families`.

    >>> space = WordSpace(["red fox", "grey fox", "blue whale", "grey whale"], np.arange(4))
    >>> new = space.read(["A whale", "The fox", "tax law"])
    >>> space.labels(np.array([0, 0, 1, 1]), new)[:2].tolist(), space.resemblance(new).unfamiliar[2].item()
    ([1, 0], True)
    """

    def __init__(self, texts: Sequence[str], families: Ints) -> None:
        texts = self.wording = [unicodedata.normalize("NFKC", text) for text in texts]
        # Hashed, so that a word which no item has still counts towards a text's length.
        self._hasher = HashingVectorizer(analyzer=tokens, n_features=2**21, alternate_sign=False, norm=None)
        counts = self._hasher.transform(texts)
        self._weighting = TfidfTransformer(norm=None, sublinear_tf=True).fit(counts)
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        self._known, self._telling = np.flatnonzero(holders), 1.0 * (holders <= _COMMON)
        self._telling[
            self._hasher.transform([" ".join([*ENGLISH_STOP_WORDS, *punctuation, *"‘’“”–—"])]).indices
        ] = 0
        weighted = sparse.csr_array(self._weighting.transform(counts))
        # A text of two words is not scaled up to count as much as a whole question.
        self._least_norm = max(float(np.quantile(np.sqrt(weighted.power(2).sum(axis=1)), 0.05)), 1.0)
        sizes = [len(text) for text in texts]
        self._longest = max(*sizes, _SHORTEST_DOCUMENT)
        self._passage = max(int(np.quantile(sizes, 0.75)), _SHORTEST_PASSAGE)
        self._families = np.unique(families, return_inverse=True)[1]
        self._items = self._texts(self.wording, weighted, np.arange(len(texts)))
        self._classifiers: dict[bytes, Boundaries] = {}

    def read(self, texts: Sequence[str]) -> Texts:
        """The texts as vectors. One that is longer than any item is a document."""
        texts = [unicodedata.normalize("NFKC", text) for text in texts]
        cut = [[text] if len(text) <= self._longest else self._passages(text) for text in texts]
        passages = [passage for own in cut for passage in own]
        weighted = sparse.csr_array(self._weighting.transform(self._hasher.transform(passages)))
        return self._texts(passages, weighted, np.repeat(np.arange(len(cut)), list(map(len, cut))))

    def labels(self, labels: Ints, texts: Texts) -> Ints:
        """Which of the items' `labels` each text would have."""
        if len(names := np.unique(labels)) == 1:
            return np.full(len(texts), names[0])
        if (key := labels.tobytes()) not in self._classifiers:
            self._classifiers[key] = _fitted(self._items.vectors, labels)
        depths = self._classifiers[key].depths(texts)
        return np.asarray(names[depths.argmax(axis=1) if len(names) > 2 else 1 * (depths[:, 0] > 0)])

    def around(self, sets: Sequence[Ints]) -> Boundaries:
        """A boundary round each set of items. It takes in the same share of fresh items as the set holds."""
        vectors, families = self._items.vectors, self._families
        folds = np.random.default_rng(0).permutation(len(families))[families] % _FOLDS
        weights, offsets = np.zeros((vectors.shape[1], len(sets))), np.zeros(len(sets))
        for at, members in enumerate(sets):
            inside = np.isin(np.arange(len(folds)), members)
            unseen = np.zeros(len(folds))
            for fold in np.unique(folds):
                part = _fitted(vectors[folds != fold], inside[folds != fold])
                unseen[folds == fold] = vectors[folds == fold] @ part.weights[:, 0] + part.offsets[0]
            whole = _fitted(vectors, inside)
            weights[:, at] = whole.weights[:, 0]
            offsets[at] = whole.offsets[0] - np.quantile(unseen, 1 - inside.mean())
        return Boundaries(weights, offsets)

    def resemblance(self, texts: Texts) -> Resemblance:
        """How like the items each text is."""
        nearest, familiarity = [], []
        for start in range(0, len(texts.passages), _BLOCK):
            content = texts.content[start : start + _BLOCK]
            cosines = content @ self._item_columns
            nearest.append(cosines.max(axis=1).toarray())
            familiarity.append(_familiarity(cosines, content.power(2).sum(axis=1)))
        # One new name outweighs the rest of a very short text, such as a bare question.
        excused = (texts.words <= _FEW_WORDS) & (
            (texts.content > 0).sum(axis=1) >= np.maximum(texts.words - 1, 1)
        )
        low = texts.mean(np.concatenate(familiarity)) < self._least_familiarity
        return Resemblance(
            np.maximum.reduceat(np.concatenate(nearest), texts.starts), low & (texts.mean(1.0 * excused) < 1)
        )

    @cached_property
    def _least_familiarity(self) -> float:
        """From the items' own, each among the items of other families."""
        families, content = self._families, self._items.content
        kin = sparse.csr_array((np.ones(len(families)), (families, np.arange(len(families)))))
        elsewhere = 1.0 * ((kin @ content > 0).sum(axis=0) > 1)
        rows, own = np.random.default_rng(0).permutation(len(families))[:_CALIBRATION_ITEMS], []
        for block in np.array_split(rows, -(-len(rows) // _BLOCK)):
            cosines = (content[block] @ self._item_columns).tocoo()
            cosines.data *= families[block][cosines.row] != families[cosines.col]
            own.append(_familiarity(cosines, content[block].power(2) @ elsewhere))
        low, usual = np.quantile(np.concatenate(own), [UNFAMILIAR_SHARE, 0.5], method="lower")
        # Items in one template are all very near one another, and other wording is not yet another topic.
        return max(float(min(low, usual / 2)), 1e-9)

    @cached_property
    def _item_columns(self) -> sparse.csr_array:
        return sparse.csr_array(self._items.content.T)

    def _texts(self, passages: list[str], weighted: sparse.csr_array, owners: Ints) -> Texts:
        squares, known = weighted.power(2), weighted[:, self._known]
        norms = np.maximum(np.sqrt(squares.sum(axis=1)), self._least_norm)
        content = sparse.diags_array(1 / np.maximum(np.sqrt(squares @ self._telling), 1e-9)) @ known
        content = content @ sparse.diags_array(self._telling[self._known])
        words = ((weighted > 0) @ self._telling).astype(int)
        return Texts(passages, sparse.diags_array(1 / norms) @ known, content, words, owners)

    def _passages(self, text: str) -> list[str]:
        count = min(len(text) // self._passage, _MOST_PASSAGES)
        starts = np.linspace(0, len(text) - self._passage, count).astype(int)
        return [text[start : start + self._passage] for start in starts]


def _familiarity(cosines: sparse.sparray, known_shares: Floats) -> Floats:
    """High for a text with several near items, and with little of its weight in words that no item has."""
    return np.asarray(np.cbrt(cosines.power(3).sum(axis=1)) * known_shares)


def _fitted(vectors: sparse.csr_array, labels: Ints | NDArray[np.bool_]) -> Boundaries:
    """One boundary between two labels, or one for each of more."""
    if len(np.unique(labels)) < 2 or not vectors.shape[1]:
        return Boundaries(np.zeros((vectors.shape[1], 1)), np.array([-1.0]))
    indices, starts = sparse.safely_cast_index_arrays(vectors)
    machine = LinearSVC(class_weight="balanced", random_state=0, max_iter=10_000)
    machine.fit(sparse.csr_array((vectors.data, indices, starts), shape=vectors.shape), labels)
    return Boundaries(np.ascontiguousarray(machine.coef_.T), machine.intercept_)


def by_group(groups: Sequence[str | None], labels: Ints) -> dict[str | None, int]:
    """The label of each group whose items all have the same one. It says more than a new item's words do."""
    seen: dict[str | None, list[int]] = {}
    for group, label in zip(groups, labels.tolist(), strict=True):
        seen.setdefault(group, []).append(label)
    return {group: own[0] for group, own in seen.items() if group and len(own) > 1 and len(set(own)) == 1}
