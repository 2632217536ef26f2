"""Giving a log's rows their items: those of a known benchmark, or else items made from the logs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.matching import (
    LoggedItem,
    difference,
    in_order_of,
    key_agrees,
    plain,
    same_group,
    same_question,
)
from harmony_assets.benchmarks.protocols import default_protocol
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.logs import Log
from harmony_assets.models.base import Generation

# Data sets get corrected, so a few worded rows may not fit. Bare ids that do not fit may all be shifted.
MOST_MISFITS = 0.02
_START = 12  # characters of a question, by which it is found inside a prompt


@dataclass(frozen=True)
class Join:
    """A log's rows, each matched to an item of the benchmark."""

    rows: dict[str, LoggedItem]  # by the benchmark's ids, with its order of choices
    by: str  # id or text
    checked: tuple[str, ...]  # what was seen to agree
    left_out: str | None  # a sentence on the rows that fit no item


class Joiner:
    """Joins logs to a whole benchmark's items, which it indexes once."""

    def __init__(self, name: str, items: Sequence[Item], *, private: bool) -> None:
        self._name, self._items, self._private = name, items, private
        self._by_id = {item.id: item for item in items}

    def join(self, log: Log) -> Join:
        """Match rows to items by id or text, and check the match against all else that the log says."""
        rows: dict[str, LoggedItem] = {}
        misfits, moved, keyed, grouped = [], False, False, self._shares_groups(log)
        own = self._same_ids(log)
        for row in log.items:
            item = own.get(row.id) or self._find(row, rows, own)
            if item is None:
                misfits.append(self._unfound(row))
                continue
            row = in_order_of(item, row)
            agrees = key_agrees(item, row)
            if agrees is False:
                misfits.append(difference("answer", row, item, private=self._private))
            elif grouped and not row.question and not same_group(item.group, row.group):
                misfits.append(difference("group", row, item, private=self._private))
            else:
                rows[item.id], moved, keyed = row, moved or item.id != row.id, keyed or bool(agrees)
        worded = any(row.question for row in log.items)
        if len(misfits) > (MOST_MISFITS * len(log.items) if worded else 0):
            raise HarmonyError(
                f"{log.origin} does not fit {self._name}: {len(misfits):,} of the {len(log.items):,} rows"
                f"{f' of {log.model}' if log.model else ''} disagree. For example, {misfits[0]}.\n"
                "Check the benchmark, its split and the column of ids, or give -b a new name to take the "
                "items from the log."
            )
        seen = {"text": worded, "answer key": keyed, "groups": grouped and not worded}
        left_out = f"Rows that fit no item are left out: {len(misfits):,}. For example, {{}}."
        return Join(
            rows,
            "text" if moved else "id",
            tuple(name for name, checked in seen.items() if checked),
            left_out.format(misfits[0]) if misfits else None,
        )

    def _same_ids(self, log: Log) -> dict[str, Item]:
        """The items that have a row's id, unless its wording says that it is another."""
        pairs = ((row, self._by_id.get(row.id)) for row in log.items)
        return {
            row.id: item
            for row, item in pairs
            if item and (not row.question or item is self._best(row, [item, *self._worded_as(row)]))
        }

    def _find(self, row: LoggedItem, taken: dict[str, LoggedItem], own: dict[str, Item]) -> Item | None:
        """The item worded as the row, among those that no other row has taken or has the id of."""
        if not row.question:
            return None
        free = [item for item in self._worded_as(row) if item.id not in taken and item.id not in own]
        return self._best(row, free)

    def _worded_as(self, row: LoggedItem) -> list[Item]:
        """The items with the row's question, or else those whose question its prompt holds."""
        text = plain(row.question)
        if exact := self._by_question.get(text):
            return exact
        starts = dict.fromkeys(text[at : at + _START] for at in range(len(text)))
        return [item for start in starts for item in self._by_start.get(start, ())]

    @staticmethod
    def _best(row: LoggedItem, items: Iterable[Item]) -> Item | None:
        """The item most like the row, since many items ask "Which is true?". Of equals, the first."""
        asked = [item for item in items if same_question(item, row)]
        if len(asked) < 2 or len({item.id for item in asked}) < 2:
            return next(iter(asked), None)
        text, choices = plain(row.passage + row.question), {plain(choice) for choice in row.choices}

        def likeness(item: Item) -> tuple[object, ...]:
            options = [plain(choice) for choice in item.choices]
            shared = sum(option in choices or (not choices and option in text) for option in options)
            return (
                shared / max(1, len(options)),
                plain(item.passage) in text,
                len(plain(item.question)),
                same_group(item.group, row.group),
                item.choices == row.choices,
                key_agrees(item, in_order_of(item, row)) is not False,
            )

        return max(asked, key=likeness)

    def _shares_groups(self, log: Log) -> bool:
        """Whether the log has the benchmark's groups. Groups of its own say nothing of the join."""
        theirs, ours = {row.group for row in log.items if row.group}, self._groups
        return any(same_group(our, their) for our in ours for their in theirs)

    def _unfound(self, row: LoggedItem) -> str:
        """Say why a row has no item."""
        if not row.question:
            example = "" if self._private else f', whose ids look like "{self._items[0].id}"'
            return f'the id "{row.id}" is not in {self._name}{example}'
        quoted = "" if self._private else ' ("{:.80}")'.format(re.sub(r"\s+", " ", row.question))
        return f'no item is left that is worded as row "{row.id}"{quoted}'

    @cached_property
    def _groups(self) -> set[str]:
        return {item.group for item in self._items if item.group}

    @cached_property
    def _by_question(self) -> dict[str, list[Item]]:
        index = defaultdict(list)
        for item in self._items:
            index[plain(item.question)].append(item)
        return index

    @cached_property
    def _by_start(self) -> dict[str, list[Item]]:
        index: dict[str, list[Item]] = defaultdict(list)
        for question, items in self._by_question.items():
            if len(question) >= _START:
                index[question[:_START]] += items
        return index


def benchmark_from_logs(
    spec: BenchmarkSpec, known: Sequence[Item], logs: Sequence[Log], *, private: bool
) -> tuple[Benchmark, list[dict[str, LoggedItem]]]:
    """A benchmark of the `known` items and all those of the logs, and each log's rows by id.

    One id must be the same item in every log.
    """
    items = {item.id: item for item in known}
    joined = []
    for log in logs:
        rows = {}
        for row in log.items:
            if item := items.get(row.id):
                if row.accepted and item.accepted == (str(list(row.accepted)),):
                    item = replace(item, accepted=row.accepted)  # an earlier release stored the list's text
                row = in_order_of(item, row)
                if clash := _clash(item, row, private):
                    raise HarmonyError(
                        f"{log.origin} does not fit the other logs of {spec.stem}: {clash}.\n"
                        "Import it by itself, and give -b a new name."
                    )
            items[row.id], rows[row.id] = _completed(item, row), row
        joined.append(rows)
    ordered = tuple(sorted(items.values(), key=lambda item: _natural(item.id)))
    # Only a stand-in is ever asked, and only for its distributions.
    if all(item.choices and item.answer is not None for item in ordered):
        protocol = default_protocol("cloze", ordered)
    else:
        protocol = replace(default_protocol("generate", ordered), generation=Generation(max_new_tokens=1))
    return Benchmark(spec, ordered, protocol, "acc", "acc"), joined


def _clash(item: Item, row: LoggedItem, private: bool) -> str | None:
    """How a row contradicts the item of the same id, or None."""
    if item.question and row.question and not same_question(item, row):
        return difference("question", row, item, private=private)
    if key_agrees(item, row) is False:
        return difference("answer", row, item, private=private)
    if not (row.question or same_group(item.group, row.group) or same_group(row.group, item.group)):
        return difference("group", row, item, private=private)
    return None


def _completed(item: Item | None, row: LoggedItem) -> Item:
    """The item with its gaps filled from the row. What an earlier log said of it stays."""
    letters = tuple(ascii_uppercase[: len(row.log_likelihoods or ())])
    if item is None:
        item = Item(row.id, "", (), None)
    unworded = item.choices == tuple(ascii_uppercase[: len(item.choices)])
    fields = (
        item.question or row.question,
        (row.choices if unworded else ()) or item.choices or letters,
        row.answer if item.answer is None else item.answer,
        item.passage or row.passage,
        item.group or row.group,
        item.family or row.family,
        item.accepted or row.accepted,
    )
    return Item(item.id, *fields)


def _natural(text: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key by which q2 comes before q10, whichever log was read first."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(part) * (at % 2), part) for at, part in enumerate(parts)], text
