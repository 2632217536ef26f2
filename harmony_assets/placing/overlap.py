"""Which texts hold one of a benchmark's items. It errs towards yes, since a leak spoils the test."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from harmony_assets.audits.contamination.markup import without_markup
from harmony_assets.audits.contamination.scan import Finder, letters, make_probes, words
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Floats
from harmony_assets.pipeline.benchmarks import whole_items
from harmony_assets.pipeline.defined import defined_spec
from harmony_assets.placing.landmarks import Landmarks
from harmony_assets.store import names

NEAR_COPY = 0.9  # a cosine
_STOCK = 3  # items that share a question, such as "Which of these is true?"


def all_items(landmarks: Landmarks) -> list[Item]:
    """The pair's items, and the others of the benchmark that it is a sample of."""
    session, slug = landmarks.session, landmarks.pair.benchmark
    benchmark = names.stored_benchmark(session.store, slug)
    try:
        whole = whole_items(session, benchmark)
    except HarmonyError:
        whole = benchmark.items
        stem = defined_spec(session, benchmark.spec).stem
        logging.getLogger(__name__).warning(
            f"The whole of {stem} cannot be read, so only the items of {slug} are looked for in the pool."
        )
    return list(dict.fromkeys([*landmarks.items, *whole]))


class Overlap:
    """Finds items in four ways: as the contamination audit does, and in three that it is too careful for."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._finder = Finder(make_probes(items))
        asked = Counter(
            letters(question) for question, *_ in {(i.question, i.passage, i.choices) for i in items}
        )
        self._questions = {question for question, count in asked.items() if question and count < _STOCK}
        self._short = _by_rarest_word(
            [item for at, item in enumerate(items) if at not in self._finder.missing]
        )

    def find(self, wholes: Sequence[str], nearest: Floats) -> NDArray[np.bool_]:
        """`wholes` has all the text of each example, and `nearest` its cosine with the nearest item."""
        wholes = ["".join(without_markup([text])) if "<" in text or "&" in text else text for text in wholes]
        found = np.array([self._asks_a_question(text) or self._has_a_short_item(text) for text in wholes])
        found[list(self._finder.holders(wholes))] = True
        return np.asarray(found | (nearest >= NEAR_COPY))

    def _asks_a_question(self, text: str) -> bool:
        """Whether a line or a field is an item's question, with or without a label such as "Q:"."""
        lines = text.split("\n")
        bare = (line.partition(":")[2] for line in lines if ":" in line[:20])
        return not self._questions.isdisjoint(map(letters, chain(lines, bare)))

    def _has_a_short_item(self, text: str) -> bool:
        if not self._short:
            return False
        spaced = _spaced(parts := words(text))
        return any(
            question in spaced and (not answers or any(answer in spaced for answer in answers))
            for word in self._short.keys() & parts
            for question, answers in self._short[word]
        )


def _by_rarest_word(items: Sequence[Item]) -> dict[bytes, list[tuple[bytes, list[bytes]]]]:
    """The questions and right answers of items that are too short for the audit's search, such as 3 + 4."""
    questions = [words(item.question or item.passage) for item in items]
    counts, index = Counter(chain.from_iterable(questions)), defaultdict(list)
    for item, question in zip(items, questions, strict=True):
        answers = item.accepted if item.answer is None else item.choices[item.answer : item.answer + 1]
        if question:
            rarest = min(question, key=lambda word: (counts[word], -len(word)))
            index[rarest].append((_spaced(question), [_spaced(own) for own in map(words, answers) if own]))
    return dict(index)


def _spaced(parts: list[bytes]) -> bytes:
    return b" " + b" ".join(parts) + b" "
