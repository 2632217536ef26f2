"""Choosing training data: the examples of a pool that are nearest to some weak spots, in one pass.

Only the best so far are held, so memory depends on how many are wanted and not on the pool.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import pairwise, zip_longest

import numpy as np
from datasketch import MinHash, MinHashLSH

from harmony_assets.audits.contamination.scan import words
from harmony_assets.pipeline.session import Progress
from harmony_assets.placing.landmarks import Landmarks, Region
from harmony_assets.placing.overlap import Overlap, all_items
from harmony_assets.placing.pool import Example, Pool

SAME = 0.7  # the share of their pairs of words that two near-duplicates have in common
_PERMUTATIONS, _BANDS = 128, (32, 4)  # which find 99.98% of the pairs that share `SAME`


@dataclass(order=True, frozen=True)
class Candidate:
    """An example, and the target that it is nearest to. The better one sorts higher."""

    depth: float  # how far inside the target it lies; negative outside
    earliness: int  # minus its position in the pool
    target: int = field(compare=False)
    example: Example = field(compare=False)
    signature: MinHash = field(compare=False)


@dataclass
class Choice:
    """The chosen examples, and what became of the others."""

    targets: Sequence[Region]
    chosen: list[Candidate] = field(default_factory=list)  # the targets in turn, each one's nearest first
    examples: int = 0
    overlapping: int = 0
    unfamiliar: int = 0
    near_duplicates: int = 0  # of those that were near enough to be chosen when they were read


class Shortlist:
    """The best `size` candidates so far, as evenly spread over the targets as they allow, no two alike."""

    def __init__(self, size: int, targets: int) -> None:
        self.near_duplicates = 0
        self._size, self._heaps = size, [list[Candidate]() for _ in range(targets)]
        self._held: dict[int, Candidate] = {}
        self._index = MinHashLSH(num_perm=_PERMUTATIONS, params=_BANDS)
        self._blank = MinHash(_PERMUTATIONS, hashfunc=zlib.crc32)

    def offer(self, example: Example, position: int, target: int, depth: float) -> None:
        heap = self._heaps[target]
        is_last = not heap or depth <= heap[0].depth
        if len(self._held) == self._size and is_last and (len(heap) + 1, -depth) >= _excess(self._fullest()):
            return  # it would be the first to go
        candidate = Candidate(depth, -position, target, example, self._signature(example.text))
        alike = (self._held[key] for key in self._index.query(candidate.signature))
        twins = [twin for twin in alike if twin.signature.jaccard(candidate.signature) >= SAME]
        if any(twin > candidate for twin in twins):
            self.near_duplicates += 1
            return
        for twin in twins:
            self.near_duplicates += 1
            self._heaps[twin.target].remove(twin)
            heapify(self._heaps[twin.target])
            self._release(twin)
        heappush(heap, candidate)
        self._held[candidate.earliness] = candidate
        self._index.insert(candidate.earliness, candidate.signature)
        if len(self._held) > self._size:
            self._release(heappop(self._fullest()))

    def ranked(self) -> list[Candidate]:
        """The targets take turns, so that the start of the list is as evenly spread as all of it."""
        turns = zip_longest(*(sorted(heap, reverse=True) for heap in self._heaps))
        return [candidate for turn in turns for candidate in turn if candidate]

    def _fullest(self) -> list[Candidate]:
        return max(filter(None, self._heaps), key=_excess)

    def _release(self, candidate: Candidate) -> None:
        del self._held[candidate.earliness]
        self._index.remove(candidate.earliness)

    def _signature(self, text: str) -> MinHash:
        signature = self._blank.copy()
        signature.update_batch({b" ".join(pair) for pair in pairwise([b"", *words(text), b""])})
        return signature


def _excess(heap: list[Candidate]) -> tuple[int, float]:
    """Highest for the target that is to give up a candidate: it has the most, and of those the worst."""
    return len(heap), -heap[0].depth


def choose_examples(landmarks: Landmarks, pool: Pool, targets: Sequence[Region], count: int) -> Choice:
    """The `count` examples nearest to the targets, without the benchmark's items or anything unlike them."""
    space, overlap = landmarks.space, Overlap(all_items(landmarks))
    boundaries = space.around([target.members for target in targets])
    choice, shortlist = Choice(targets), Shortlist(count, len(targets))
    for batch in pool.batches():
        texts = space.read([example.text for example in batch])
        resemblance, depths = space.resemblance(texts), boundaries.depths(texts)
        overlapping = overlap.find([example.whole for example in batch], resemblance.nearest)
        unfamiliar = resemblance.unfamiliar & ~overlapping
        nearest, depth = depths.argmax(axis=1), depths.max(axis=1)
        usable = np.flatnonzero(~(overlapping | unfamiliar))
        for at in usable[np.argsort(-depth[usable], kind="stable")].tolist():
            shortlist.offer(batch[at], choice.examples + at, int(nearest[at]), float(depth[at]))
        choice.examples += len(batch)
        choice.overlapping += int(overlapping.sum())
        choice.unfamiliar += int(unfamiliar.sum())
        landmarks.session.report(Progress("ranking examples", choice.examples))
    choice.chosen, choice.near_duplicates = shortlist.ranked(), shortlist.near_duplicates
    return choice
