"""Lay token sequences out as prefix trees, so that what they share is computed once.

    row        Question  :  Why  ?  heat  cold  Who  ?  me  you
    position      0      1   2   3   4     4     2   3  4   4
    parent        -      0   1   2   3     3     1   6  7   7

A token attends to its ancestors alone, so its output is that of its own sequence run by itself.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from harmony_assets.models.hf.encoding import EncodedItem, Path, shared_length

ROW_TOKENS = 384  # where attention costs the square of a row's length, whatever the mask
FEWEST_TOKENS = 16  # a smaller batch saves no memory
MAX_BATCH_ITEMS = 256  # each holds a distribution, even if it adds no token
KEYS_HELD = 6  # times `batch_tokens`: the keys that a batch may come to hold

Item = TypeVar("Item")


@dataclass(frozen=True)
class Placed:
    """Where a path's tokens lie in a row."""

    item: int  # within the batch
    path: Path
    nodes: list[int]  # by position; -1 within the prefix
    offset: int = 0  # of its row, where several are laid end to end


@dataclass
class Row:
    """One prefix tree. Parents come before their children."""

    start: int = 0  # the length of a prefix that all its paths share, and that the row leaves out
    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    placed: list[Placed] = field(default_factory=list)
    _children: dict[tuple[int, int], int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.tokens)

    def find(self, tokens: tuple[int, ...]) -> list[int]:
        """The nodes of the longest prefix of `tokens` that the row holds."""
        nodes = [-1] * self.start
        if self.placed:  # the path before is mostly the same, and comparing with it is quick
            last = self.placed[-1]
            nodes = last.nodes[: max(shared_length(tokens, last.path.tokens), self.start)]
        node = nodes[-1] if nodes else -1
        for token in tokens[len(nodes) :]:
            if (node := self._children.get((node, token), -1)) < 0:
                break
            nodes.append(node)
        return nodes

    def add(self, item: int, path: Path, shared: list[int] | None = None) -> None:
        """Lay a path into the tree. `shared` is what `find` gave for it, if that has been asked."""
        nodes = self.find(path.tokens) if shared is None else shared
        for position in range(len(nodes), len(path.tokens)):
            parent, token = nodes[-1] if nodes else -1, path.tokens[position]
            self._children[parent, token] = len(self)
            nodes.append(len(self))
            self.tokens.append(token)
            self.positions.append(position)
            self.parents.append(parent)
        self.placed.append(Placed(item, path, nodes))

    def has_room_for(self, path: Path, shared: int, size: int) -> bool:
        """Whether the path fits. A row may outgrow `size` to save repeating the `shared` tokens."""
        grown = len(self) + len(path.tokens) - shared
        return grown <= size + shared - self.start

    def visibility(self, width: int) -> NDArray[np.bool_]:
        """(width, width): may token i attend to token j? Padding sees itself, so no softmax is empty."""
        visible = np.eye(width, dtype=np.bool_)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                visible[node, : parent + 1] = visible[parent, : parent + 1]
        return visible


def pack(items: Iterable[EncodedItem], size: int) -> list[Row]:
    """The items' paths, in order, in rows of about `size` tokens. The items have one prefix."""
    rows: list[Row] = []
    for index, item in enumerate(items):
        _place(rows, index, item, size)
    return rows


def batches(
    items: Iterable[EncodedItem], batch_tokens: int, size: int, held: Callable[[EncodedItem], int]
) -> Iterator[list[EncodedItem]]:
    """Consecutive items with one prefix, that fill about `batch_tokens` once packed in rows of `size`.

    A batch depends on nothing before its first item, so a resumed pass makes the same batches.
    `held` gives the tokens whose keys an open-ended item holds for itself.
    """
    for (_, writes), alike in groupby(items, lambda item: (item.prefix, item.generation is not None)):
        if writes:
            yield from _writing_batches(alike, batch_tokens, held)
        else:
            yield from _scoring_batches(alike, batch_tokens, size)


def filled(
    items: Iterable[Item], size: Callable[[Item], int], tokens: int, count: int
) -> Iterator[list[Item]]:
    """Consecutive items, at most `count` and `tokens` to a batch. A larger item has one to itself."""
    batch: list[Item] = []
    held = 0
    for item in items:
        needed = size(item)
        if batch and (held + needed > tokens or len(batch) == count):
            yield batch
            batch, held = [], 0
        batch.append(item)
        held += needed
    if batch:
        yield batch


def _writing_batches(
    items: Iterable[EncodedItem], batch_tokens: int, held: Callable[[EncodedItem], int]
) -> Iterator[list[EncodedItem]]:
    """Batches of open-ended items, in which every item takes the room of the longest."""
    batch: list[EncodedItem] = []
    widest = 0
    for item in items:
        width = held(item)
        widest = max(widest, width)
        if batch and ((len(batch) + 1) * widest > KEYS_HELD * batch_tokens or len(batch) == MAX_BATCH_ITEMS):
            yield batch
            batch, widest = [], width
        batch.append(item)
    if batch:
        yield batch


def _scoring_batches(
    items: Iterable[EncodedItem], batch_tokens: int, size: int
) -> Iterator[list[EncodedItem]]:
    batch: list[EncodedItem] = []
    rows: list[Row] = []
    for item in items:
        _place(rows, len(batch), item, size)
        if batch and (len(rows) > max(batch_tokens // size, 1) or len(batch) == MAX_BATCH_ITEMS):
            yield batch
            batch, rows = [], pack([item], size)
        batch.append(item)
    if batch:
        yield batch


def _place(rows: list[Row], index: int, item: EncodedItem, size: int) -> None:
    for path in item.paths:
        shared = rows[-1].find(path.tokens) if rows else None
        if shared is None or not rows[-1].has_room_for(path, len(shared), size):
            rows.append(Row(len(item.prefix)))
            shared = None
        rows[-1].add(index, path, shared)


def end_to_end(stack: list[Row]) -> list[Placed]:
    """The paths of rows that are padded to one length, as if the rows were one."""
    width = max(map(len, stack))
    return [
        Placed(placed.item, placed.path, placed.nodes, at * width)
        for at, row in enumerate(stack)
        for placed in row.placed
    ]


def stacks(rows: list[Row], batch_tokens: int, most: int | None = None) -> Iterator[list[Row]]:
    """Rows of like length, to be padded and run together: at `most` so many."""
    stack: list[Row] = []
    for row in sorted(rows, key=len, reverse=True):
        width = len(stack[0]) if stack else 0
        if stack and (len(stack) * width >= batch_tokens or len(row) < 0.75 * width or len(stack) == most):
            yield stack
            stack = []
        stack.append(row)
    if stack:
        yield stack
