"""Search a corpus for a benchmark's items, in one pass and in memory that depends only on the items.

1. Text is normalized to bare letters and digits, so that case, accents, spacing and punctuation make no
difference. Each character is normalized by itself, so a text may be cut anywhere. Lengths below are in bytes
of such text.

2. Each item gets probes: what must stand in the corpus for it to count as found. A question with enough
wording of its own is found by its n-grams. A short or stock question says little by itself, and is found only
beside its answer, its choices or its passage.

3. The last bytes of each key of a probe are its anchor. NumPy hashes the bytes at each place of the corpus
and looks them up among the anchors. Only a probe with enough anchors in one block is then compared, byte for
byte, so a clash of hashes costs time and never finds an item.
"""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harmony_assets.audits.contamination.corpus import PIECE, Listing, UnreadableError, read_text
from harmony_assets.audits.contamination.markup import without_markup
from harmony_assets.benchmarks.items import Item
from harmony_assets.method.arrays import Ints

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han: each letter counts as a word.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_NOT_IN_TABLE = 0xFFFFFFFF  # no UTF-8 has this byte
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


class _Spaced(dict[int, str]):
    """For `str.translate`: a character's letters, or a space where it parts words."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if 0xDC80 <= code <= 0xDCFF:  # a byte that was not UTF-8
            character = bytes([code - 0xDC00]).decode("cp1252", errors="replace")
        # Through upper case, so that the dotless ı is the i that its capital gives.
        plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).upper().casefold())
        kept = (char if char.isalnum() else " " for char in plain if unicodedata.category(char)[0] != "M")
        self[code] = _UNSPACED.sub(r" \g<0> ", "".join(kept))
        return self[code]


_SPACED = _Spaced()


def words(text: str) -> list[bytes]:
    """The text's normalized words.

    >>> words("Ｃafé-au-LAIT,\\u00a0No.5")
    [b'cafe', b'au', b'lait', b'no', b'5']
    """
    return text.translate(_SPACED).encode().split()


def letters(text: str) -> bytes:
    """The text's normalized words, joined. For long texts it is many times quicker than `words`."""
    if text.isascii():
        return text.encode().lower().translate(None, _NOT_LETTERS)
    table, codes = _table(), np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    packed = table.take(codes)
    if packed.max() == _NOT_IN_TABLE:
        for code in np.unique(codes[packed == _NOT_IN_TABLE]).tolist():
            if len(folded := _SPACED[code].replace(" ", "").encode()) <= 4:
                table[code] = int.from_bytes(folded, "little")
        packed = table.take(codes)
    if packed.max() == _NOT_IN_TABLE:
        return text.translate(_SPACED).encode().translate(None, b" ")
    spread = packed.view(np.uint8)
    return spread.compress(spread > 0).tobytes()


@cache
def _table() -> NDArray[np.uint32]:
    """Each character's letters in four bytes, filled in as they are met."""
    return np.full(0x110000, _NOT_IN_TABLE, "<u4")


N = 8  # words in an n-gram
N_BYTES = 32  # and its least length, which matters for formulas, and for scripts without spaces
SHARE = 0.7  # of a question's own n-grams
FEWEST = 6  # n-grams, so a question of up to 13 words must be there whole
SHORTEST_KEY = 8
_OWN_WORDS, _OWN_BYTES = 6, 6  # for a question to stand alone; for a phrase not to be wholly stock
_WITH_ANSWER, _WITH_CHOICES, _UNMISTAKABLE = 24, 16, 64
_SLACK = 100  # for labels, JSON keys and chat roles between an item's parts
_COMMON = 3  # items that share a question or a choice
_BLANK = re.compile("_+")


@dataclass(frozen=True)
class Probe:
    """A sign of an item: `needed` of the `keys` end within `reach`, with all of `beside` in reach too."""

    item: int
    keys: tuple[bytes, ...]
    needed: int
    reach: int
    beside: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class _Stem:
    """An item's normalized question, with its words and n-grams."""

    text: bytes
    ends: list[int]  # of its words, after a 0
    spans: list[tuple[int, int]]  # of its n-grams

    @property
    def grams(self) -> list[bytes]:
        return [self.text[start:stop] for start, stop in self.spans]


def make_probes(items: Sequence[Item]) -> list[Probe]:
    """The probes of all items. An item with too little text has none."""
    items = [_as_in_a_corpus(item) for item in items]
    stems = [_stem(item.question or item.passage) for item in items]
    choices = [tuple(sorted(set(filter(None, map(letters, item.choices))))) for item in items]
    passages = [letters(item.passage) if item.question else b"" for item in items]
    # Copies of an item count once: what they share is no template.
    distinct = {
        (question.text, passage, options): question
        for question, passage, options in zip(stems, passages, choices, strict=True)
    }
    grams = Counter(chain.from_iterable(set(stem.grams) for stem in distinct.values()))
    shared = {gram for gram, count in grams.items() if count > 1}
    phrases = Counter(chain.from_iterable({text, *options} for text, _, options in distinct))
    common = {phrase for phrase, count in phrases.items() if count >= _COMMON}
    probes: list[Probe] = []
    for position, item in enumerate(items):
        answers = item.accepted if item.answer is None else item.choices[item.answer : item.answer + 1]
        rest = tuple(map(letters, answers)), choices[position], passages[position]
        probes += _probes(position, stems[position], *rest, shared, common)
        if answers and len(_BLANK.findall(item.question)) == 1:
            before, after = _BLANK.split(item.question)
            if len(filled := letters(before + answers[0] + after)) >= N_BYTES and letters(after):
                probes += _together(position, [filled], 0)
    return probes


def _as_in_a_corpus(item: Item) -> Item:
    def bare(text: str) -> str:
        return "".join(without_markup([text]))

    return replace(
        item,
        question=bare(item.question),
        passage=bare(item.passage),
        choices=tuple(map(bare, item.choices)),
        accepted=tuple(map(bare, item.accepted)),
    )


def _stem(text: str) -> _Stem:
    parts = words(text)
    ends = [0, *accumulate(map(len, parts))]
    spans = [
        (start if stop - start >= N_BYTES else ends[bisect_right(ends, stop - N_BYTES) - 1], stop)
        for start, stop in zip(ends, ends[N:], strict=False)
        if stop >= N_BYTES
    ]
    spans[:1] = [(0, spans[0][1] if spans else ends[-1])]
    return _Stem(b"".join(parts), ends, spans)


def _probes(
    item: int,
    stem: _Stem,
    answers: tuple[bytes, ...],
    choices: tuple[bytes, ...],
    passage: bytes,
    shared: set[bytes],
    common: set[bytes],
) -> Iterator[Probe]:
    """One item's probes. `shared` has the n-grams, and `common` the phrases, that other items have too."""
    text, own = stem.text, _own_words(stem, shared)
    if len(own) >= _OWN_WORDS and sum(own) >= N_BYTES:
        keys = tuple(dict.fromkeys(gram for gram in stem.grams if gram not in shared))
        yield Probe(item, keys, max(min(len(keys), FEWEST), math.ceil(SHARE * len(keys))), 2 * len(text))
        return
    if len(text) >= _UNMISTAKABLE and text not in common and not passage:
        yield from _together(item, [text], 0)
        return
    reach = len(text) + sum(map(len, choices)) + _SLACK
    companies = [((answer,), _WITH_ANSWER, sum(own) or len(text)) for answer in answers if answer and text]
    for company, least, wording in (*companies, (choices, _WITH_CHOICES, len(text))):
        telling = (0 if text in common else wording) + sum(
            len(part) for part in company if part not in common
        )
        if company and telling >= _OWN_BYTES and len(text) + sum(map(len, company)) >= least:
            yield from _together(item, [text, *company], reach + len(passage))
    if passage and len(text) + len(passage) >= N_BYTES:
        yield from _together(item, [text, passage], reach)


def _own_words(stem: _Stem, shared: set[bytes]) -> list[int]:
    """The lengths of the words that lie in no shared n-gram."""
    stock = bytearray(len(stem.text))
    for span, gram in zip(stem.spans, stem.grams, strict=True):
        if gram in shared:
            stock[slice(*span)] = b"\1" * len(gram)
    return [stop - start for start, stop in zip(stem.ends, stem.ends[1:], strict=False) if not stock[start]]


def _together(item: int, parts: list[bytes], reach: int) -> Iterator[Probe]:
    """A probe for all of `parts` near each other, if the longest is long enough to be its key."""
    key, *beside = sorted(parts, key=len, reverse=True)
    if len(key) >= SHORTEST_KEY:
        yield Probe(item, (key,), 1, len(key) + reach, tuple(beside))


Hashes = NDArray[np.uint64]
_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
_ANCHOR = 2 * SHORTEST_KEY  # a shorter key has an anchor of half the width


@dataclass
class Scan:
    """What a search of a corpus has found so far."""

    unsearchable: list[int]  # positions of the items that have too little text
    found: dict[int, str] = field(default_factory=dict)  # an item's position, and the first file that has it
    files: int = 0  # that are done
    characters: int = 0
    unreadable: dict[str, str] = field(default_factory=dict)  # by path, the reason
    doubtful: dict[str, str] = field(default_factory=dict)


def scan_corpus(
    items: Sequence[Item], corpus: Listing, report: Callable[[Scan], None] = lambda scan: None
) -> Scan:
    """Search every file for the items. What was read of a damaged file before the damage counts."""
    finder = Finder(make_probes(items))
    scan = Scan(sorted(set(range(len(items))) - finder.missing), unreadable=dict(corpus.problems))

    def counted(texts: Iterable[str]) -> Iterator[str]:
        try:
            for text in texts:
                scan.characters += len(text)
                yield text
        except UnreadableError as error:
            scan.unreadable[file.path] = str(error)

    for file in corpus.files:
        report(scan)
        texts = read_text(Path(file.path), partial(scan.doubtful.__setitem__, file.path))
        scan.found |= dict.fromkeys(finder.search(counted(texts)), file.path)
        scan.files += 1
    return scan


class Finder:
    """Searches texts for probes, and remembers which items are still missing."""

    def __init__(self, probes: Sequence[Probe]) -> None:
        self.missing = {probe.item for probe in probes}
        self._overlap = max((2 * probe.reach + max(map(len, probe.keys)) for probe in probes), default=0)
        wide = [probe for probe in probes if min(map(len, probe.keys)) >= _ANCHOR]
        narrow = [probe for probe in probes if min(map(len, probe.keys)) < _ANCHOR]
        self._indexes = [_Index(*kind) for kind in ((wide, _ANCHOR), (narrow, SHORTEST_KEY)) if kind[0]]

    def search(self, texts: Iterable[str], block: int = PIECE) -> Iterator[int]:
        """The items that one file's text has, and that no earlier file had."""
        for data in _blocks(map(letters, texts), max(block, self._overlap), self._overlap):
            for index in self._indexes:
                for probe, ends in index.candidates(data, self.missing):
                    if _is_met(probe, data, ends):
                        self.missing.remove(probe.item)
                        yield probe.item

    def holders(self, texts: Sequence[str]) -> set[int]:
        """The positions of the texts that hold any of the missing items."""
        parts = list(map(letters, texts))
        starts, found = [0, *accumulate(map(len, parts))], set[int]()
        for index in self._indexes:
            for probe, ends in index.candidates(b"".join(parts), self.missing):
                by_text: dict[int, list[list[int]]] = {}
                for number, places in enumerate(ends):
                    for end in places:
                        if (at := bisect_right(starts, end - 1) - 1) not in by_text:
                            by_text[at] = [[] for _ in ends]
                        by_text[at][number].append(end - starts[at])
                found |= {
                    at for at, own in by_text.items() if at not in found and _is_met(probe, parts[at], own)
                }
        return found


class _Index:
    """The hashed anchors of some probes, all `width` bytes long."""

    def __init__(self, probes: list[Probe], width: int) -> None:
        self._probes, self._width = probes, width
        sizes = [len(probe.keys) for probe in probes]
        self._needed = np.array([probe.needed for probe in probes])
        self._first_key = np.cumsum([0, *sizes])
        tails = b"".join(key[-width:] for probe in probes for key in probe.keys)
        hashes = (np.frombuffer(tails, "<u8").reshape(-1, width // 8) * _ODD[: width // 8]).sum(axis=1)
        self._anchors, self._anchor_of_key, counts = np.unique(
            hashes, return_inverse=True, return_counts=True
        )
        self._owners = np.repeat(np.arange(len(probes)), sizes)[np.argsort(self._anchor_of_key)]
        self._first_owner = np.cumsum([0, *counts.tolist()])
        bits = min(max(len(self._anchors).bit_length() + 4, 16), 26)
        self._shift, self._sieve = np.uint64(64 - bits), np.zeros(2**bits, np.bool_)
        self._sieve[self._anchors >> self._shift] = True

    def candidates(self, data: bytes, missing: set[int]) -> Iterator[tuple[Probe, list[list[int]]]]:
        """The probes that may be met, each with the places where each of its keys may end."""
        if len(data) < self._width:
            return
        anchors, ends = self._hits(data)
        seen = anchors[np.diff(anchors, prepend=-1) > 0]
        owners = self._owners[_ranges(self._first_owner[seen], self._first_owner[seen + 1])]
        enough = np.bincount(owners, minlength=len(self._probes)) >= self._needed
        places = ends.tolist()
        for number in np.flatnonzero(enough).tolist():
            if (probe := self._probes[number]).item in missing:
                own = self._anchor_of_key[self._first_key[number] : self._first_key[number + 1]]
                bounds = anchors.searchsorted(own).tolist(), anchors.searchsorted(own, "right").tolist()
                yield probe, [places[low:high] for low, high in zip(*bounds, strict=True)]

    def _hits(self, data: bytes) -> tuple[Ints, Ints]:
        """Anchors in rising order, and where each ends."""
        eights: Hashes = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
        hashes = eights * _ODD[0] if self._width == 8 else eights[:-8] * _ODD[0] + eights[8:] * _ODD[1]
        places = np.flatnonzero(self._sieve.take((hashes >> self._shift).view(np.int64)))
        places = places[np.argsort(hashes[places])]
        anchors = self._anchors.searchsorted(hashes[places]).clip(max=len(self._anchors) - 1)
        exact = self._anchors[anchors] == hashes[places]
        return anchors[exact], places[exact] + self._width


def _is_met(probe: Probe, data: bytes, ends: list[list[int]]) -> bool:
    """Compare a candidate probe with the data, byte for byte. `ends` has where each key may end."""
    hits = sorted(
        (end, number)
        for number, (key, places) in enumerate(zip(probe.keys, ends, strict=True))
        for end in places
        if data.endswith(key, 0, end)
    )
    near: Counter[int] = Counter()
    oldest = 0
    for end, number in hits:
        near[number] += 1
        while hits[oldest][0] < end - probe.reach:
            near[gone := hits[oldest][1]] -= 1
            if not near[gone]:
                del near[gone]
            oldest += 1
        if len(near) >= probe.needed:
            start, stop = max(end - probe.reach, 0), end + probe.reach - len(probe.keys[number])
            if all(data.find(part, start, stop) >= 0 for part in probe.beside):
                return True
    return False


def _blocks(pieces: Iterable[bytes], size: int, overlap: int) -> Iterator[bytes]:
    """Join pieces into blocks that overlap, so that any stretch of `overlap` bytes lies whole in one."""
    held, fresh = bytearray(), 0
    for piece in pieces:
        held += piece
        if (fresh := fresh + len(piece)) >= size:
            yield bytes(held)
            held, fresh = held[len(held) - min(overlap, len(held)) :], 0
    if fresh:
        yield bytes(held)


def _ranges(starts: Ints, stops: Ints) -> Ints:
    """All of `range(start, stop)`, one after another."""
    sizes = stops - starts
    return np.asarray(np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum()))
