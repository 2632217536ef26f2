"""Votes between two models, by people or by a judge: a winner, a tie, or a graded preference."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.aggregates import cells
from harmony_assets.studies.leaderboard.aggregates.vote_columns import (
    ROLES,
    VoteColumns,
    find_columns,
    is_header,
)
from harmony_assets.studies.leaderboard.ranking.records import Vote
from harmony_assets.tabular.formats import read_table
from harmony_assets.tabular.numbers import parse_number
from harmony_assets.tabular.scales import Scale
from harmony_assets.tabular.table import BadRow, Row, is_blank, plain, quoted
from harmony_assets.text import counted, some

_TIES = "tie tied draw tiebothbad tieinconsistent bothbad bothgood both neither equal tievote bothbadvote"
# A bare 1 or 0 is not here: it may count sides, or wins. None: the judge gave no verdict.
_OUTCOMES: dict[str, float | None] = {
    **dict.fromkeys((*ROLES["model_a"], "leftvote"), 1.0),
    **dict.fromkeys((*ROLES["model_b"], "rightvote"), 0.0),
    **dict.fromkeys(_TIES.split(), 0.5),
    **dict.fromkeys(("error", "failed", "invalid", "skip", "skipped")),
}
# AlpacaEval's preference. Beside it, 0 is a draw and -1 a judgment that failed.
_SIDES, _BESIDE_SIDES = Scale(1, 2), {0.0: 0.5, -1.0: None}

_FAILED = "Rows with no verdict, as when a judge fails, are not counted"
_ALONE = "Votes between a model and itself are not counted"
_FLIPPED = "Judgments whose verdict changed with the order of the answers count as ties"
_ZEROS = "Preferences of 0 count as ties"


@dataclass(frozen=True)
class Votes:
    """The votes in some files, and how those were read."""

    votes: tuple[Vote, ...]
    notes: tuple[str, ...] = ()


def read_votes(
    paths: Sequence[Path], columns: Mapping[str, str] | None = None, scale: Scale | None = None
) -> Votes:
    """The files' votes. `columns` are by role. `scale` runs from a win of model_a to one of model_b."""
    given, votes, notes = columns or {}, list[Vote](), list[str]()
    remarks: dict[str, list[str]] = defaultdict(list)
    graded = False
    for path in {path.resolve(): path for path in paths}.values():
        table = read_table(path, partial(is_header, given=given), header=True)
        found, said = find_columns(table, given)
        reader = _RowReader(found, scale, f"{path.name}, " if len(paths) > 1 else "", remarks)
        for row in table.rows:
            with cells.located(table, row):
                votes += reader.votes(row)
        notes += [*table.notes, *said, *reader.notes()]
        graded |= reader.graded
    if scale and not graded:
        raise HarmonyError(
            f"--scale is for verdicts that are numbers, and {paths[0]} has none.\nLeave it out."
        )
    notes += [f"{remark}: {len(places):,} ({some(places, 3, '; ')})." for remark, places in remarks.items()]
    if not votes:
        raise HarmonyError(
            f"There is no vote between two different models in {some(map(str, paths))}. {' '.join(notes)}\n"
            "Check the columns, and name others with --vote-columns."
        )
    votes, shared = _by_prompt(votes)
    models = {model for vote in votes for model in (vote.first, vote.second)}
    return Votes(tuple(votes), (*dict.fromkeys(notes), *shared, *cells.spelling_notes(models)))


def _by_prompt(votes: Sequence[Vote]) -> tuple[list[Vote], list[str]]:
    """The votes, of which only those that share their prompt stay in a cluster, and a note on those."""
    sizes = Counter[str | None]()
    for vote in votes:
        sizes[vote.cluster] += vote.count
    shared = [size for prompt, size in sizes.items() if prompt is not None and size > 1]
    note = (
        f"Votes on one prompt are not independent, and the intervals allow for it: {sum(shared):,} are on "
        f"{counted(len(shared), 'prompt')}. --vote-columns prompt=none takes them as independent."
    )
    kept = [replace(v, cluster=None) if v.cluster and sizes[v.cluster] == 1 else v for v in votes]
    return kept, [note] if shared else []


class _RowReader:
    """Turns a table's rows into votes. `remarks` collects the places of the rows that need a word."""

    def __init__(
        self, columns: VoteColumns, scale: Scale | None, file: str, remarks: dict[str, list[str]]
    ) -> None:
        alpaca = [plain(name) for name in (columns.first, *columns.winners)] == ["generator1", "preference"]
        self._columns, self._file, self._remarks = columns, file, remarks
        self._scale = scale or (_SIDES if alpaca else None)
        # A verdict may be a model's column, which need not be on the side that its name suggests.
        self._words = _OUTCOMES | {plain(columns.first): 1.0, plain(columns.second): 0.0}
        self.graded = False  # whether any verdict was a number

    def votes(self, row: Row) -> Iterator[Vote]:
        columns = self._columns
        first, second = cells.required(row, columns.first), cells.required(row, columns.second)
        outcomes = self._outcomes(row, first, second)
        if first == second or not outcomes:
            self._remark(_ALONE if outcomes else _FAILED, row)
            return
        times = _count(row, columns.count) if columns.count else 1
        weight = _weight(row, columns.weight) if columns.weight else 1.0
        prompt = row.cells.get(columns.prompt or "")
        cluster = None if is_blank(prompt) else " ".join(str(prompt).split())
        for outcome, count in outcomes:
            if count * times * weight:
                yield Vote(first, second, outcome, count * times, cluster, weight)

    def notes(self) -> Iterator[str]:
        if self.graded and self._scale:
            yield (
                f"A verdict of {self._scale.worst:g} is a win of the model in {quoted(self._columns.first)}, "
                f"and {self._scale.best:g} of that in {quoted(self._columns.second)}. "
                "One in between shares the win."
            )

    def _remark(self, remark: str, row: Row) -> None:
        self._remarks[remark].append(self._file + row.place)

    def _outcomes(self, row: Row, first: str, second: str) -> list[tuple[float, int]]:
        """The row's outcomes, each with its number of votes. Empty if it has no verdict."""
        columns = self._columns
        if columns.tallies:
            return [(outcome, _count(row, column)) for column, outcome in columns.tallies.items()]
        if columns.marks:
            return [(_marked(row, columns.marks), 1)]
        verdicts = [self._verdict(row, column, first, second) for column in columns.winners]
        known = {verdict for verdict in verdicts if verdict is not None}
        if None in verdicts:
            return []
        if len(known) > 1:  # MT-Bench's rule
            self._remark(_FLIPPED, row)
            return [(0.5, 1)]
        return [(known.pop(), 1)]

    def _verdict(self, row: Row, column: str, first: str, second: str) -> float | None:
        """The first model's share of the win, or None if there is no verdict.

        A model's name is tried before the keywords, since models may be called A and B.
        """
        cell = row.cells.get(column)
        if self._scale and (number := parse_number(cell)):
            return self._graded(row, number.value, self._scale)
        winner = cells.label(cell, column)
        for spelt in (str, str.casefold):
            if (spelt(winner) == spelt(first)) != (spelt(winner) == spelt(second)) or winner == first:
                return float(spelt(winner) == spelt(first))
        if plain(winner) in self._words:
            return self._words[plain(winner)]
        if cells.is_absent(cell):
            return None
        if parse_number(cell):
            raise BadRow(
                f"the winner {quoted(winner)} is a number, which may count sides or wins",
                "Give the numbers for a win of model_a and of model_b, as in --scale 1-2, 1-0 or 0-1.",
            )
        raise BadRow(
            f"the winner {quoted(winner)} is not model_a, model_b, tie, error or one of the two models"
        )

    def _graded(self, row: Row, value: float, scale: Scale) -> float | None:
        self.graded = True
        if scale == _SIDES and value in _BESIDE_SIDES:
            if value == 0:
                self._remark(_ZEROS, row)
            return _BESIDE_SIDES[value]
        if not -1e-6 <= (share := scale.share(value)) <= 1 + 1e-6:  # probabilities are rounded
            raise BadRow(
                f"the verdict {value:g} is outside {scale}",
                "Fix the row, or give --scale the numbers for a win of model_a and of model_b, as in 0-1.",
            )
        return min(max(1 - share, 0), 1)


def _marked(row: Row, marks: Mapping[str, float]) -> float:
    """The outcome in a row that has a column for each."""
    marked = [
        outcome
        for column, outcome in marks.items()
        if str(row.cells.get(column)).strip().lower() in ("1", "1.0", "true")
    ]
    if len(marked) != 1:
        raise BadRow(f"exactly one of {', '.join(marks)} has to be 1")
    return marked[0]


def _count(row: Row, column: str) -> int:
    if whole := re.fullmatch(r"([1-9]\d{0,2})\.000", str(row.cells.get(column)).strip()):
        raise BadRow(f"{quoted(column)} holds {whole[0]}, which may be {whole[1]} or {whole[1]}000")
    if (count := cells.count(row.cells.get(column), column, least=0)) is None:
        raise BadRow(f"{quoted(column)} is empty, where a number of votes is needed")
    return count


def _weight(row: Row, column: str) -> float:
    written = cells.number(row.cells.get(column), column)
    if written is None or not 0 <= written.value < 1e12:
        raise BadRow(f"{quoted(column)} is not a weight of 0 or more")
    return written.value
