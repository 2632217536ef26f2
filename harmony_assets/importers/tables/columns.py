"""A table of results, held by column."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from harmony_assets.benchmarks.columns.tables import flattened
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.logs import NotALog
from harmony_assets.importers.options import LogOptions
from harmony_assets.tabular.arrow import parquet_batches
from harmony_assets.tabular.formats import read_table, suffix
from harmony_assets.tabular.table import MAX_VALUES, BadRow, Row, check_size, plain
from harmony_assets.text import some

Value = TypeVar("Value")

FILE_OPTIONS = ("sheet", "separator", "encoding")
_WANTED = "Give a harness's log, or a table of model, item and score."


class UnclearResults(NotALog):
    """The table seems to hold results for items, and an option must say how to read them."""


@dataclass(frozen=True)
class Columns:
    """A table held by column. `place` says where a row stands in the file, such as "line 3"."""

    source: str
    cells: dict[str, list[Any]]  # by the name as written
    place: Callable[[int], str]
    notes: tuple[str, ...] = ()
    fields: frozenset[str] = frozenset()  # the columns that were nested in another, called a.b
    heeds: tuple[str, ...] = ()  # those of `FILE_OPTIONS` that have an effect on the file
    unit: str = "column"  # what a column is in the file: a row, once the table is transposed
    as_written: bool = True  # False if a harness's reader made the columns, so that users do not know them

    @classmethod
    def of(cls, source: str, rows: Sequence[Row], notes: Iterable[str] = ()) -> "Columns":
        names = dict.fromkeys(name for row in rows for name in row.cells)
        cells = {name: [row.cells.get(name) for row in rows] for name in names}
        return cls(source, cells, lambda at: rows[at].place, tuple(notes))

    def __len__(self) -> int:
        return len(next(iter(self.cells.values()), ()))

    @property
    def outer(self) -> list[str]:
        """The columns that are nested in no other."""
        return [name for name in self.cells if name not in self.fields]

    @property
    def leaves(self) -> list[str]:
        """The columns that have no other nested in them."""
        holders = {name.rpartition(".")[0] for name in self.fields}
        return [name for name in self.cells if name not in holders]

    def adding(self, cells: Mapping[str, list[Any]], *notes: str) -> "Columns":
        return replace(self, cells={**self.cells, **cells}, notes=(*self.notes, *notes))

    def only(self, places: Sequence[int]) -> "Columns":
        """The table cut down to these rows."""
        cells = {name: [values[at] for at in places] for name, values in self.cells.items()}
        return replace(self, cells=cells, place=lambda at: self.place(places[at]))

    def distinct(self, names: Iterable[str]) -> int:
        """How many different rows these columns have."""
        return len(set(zip(*(map(str, self.cells[name]) for name in names), strict=True)))

    def find(self, asked: str, flag: str) -> str:
        """The column that the user named with `flag`, whatever its case and punctuation."""
        matches = (
            [asked] if asked in self.cells else [name for name in self.cells if plain(name) == plain(asked)]
        )
        if not matches:
            raise HarmonyError(f'{self.source} has no column "{asked}".\nGive {flag} one of: {self.names()}.')
        return matches[0]

    def find_all(self, asked: Iterable[str], flag: str) -> list[str]:
        """The columns that the user named with `flag`. Commas part them, unless a name has one."""
        parts = (part for given in asked for part in ([given] if given in self.cells else given.split(",")))
        return list(dict.fromkeys(self.find(part.strip(), flag) for part in parts))

    def names(self) -> str:
        return some(self.leaves, 30)

    def read(self, name: str, meaning: Callable[[Any], Value], advice: str = "") -> list[Value]:
        """The meaning of each cell, worked out once for each text or whole number."""
        known: dict[Any, Value] = {}
        values: list[Value] = []
        try:
            for cell in self.cells[name]:
                if type(cell) not in (str, int):
                    values.append(meaning(cell))
                else:
                    values.append(known[cell] if cell in known else known.setdefault(cell, meaning(cell)))
        except BadRow as error:
            where = f'{self.source}, {self.place(len(values))}, {self.unit} "{name}"'
            raise HarmonyError(f"{where}: {error}.\nFix the cell{advice}.") from None
        return values


def read_columns(path: Path, options: LogOptions, known: Collection[str]) -> Columns:
    """Read a table of results of any format. Its header has one of the `known` names."""
    if columns := _parquet(path):
        return columns
    try:
        table = read_table(
            path,
            lambda names: len(names) > 1 and any(plain(name) in known for name in names),
            header=True,
            sheet=options.sheet,
            separator=options.separator,
            encoding=options.encoding,
        )
    except HarmonyError as error:
        if suffix(path) == ".txt" or (
            path.is_file() and not path.stat().st_size
        ):  # often a run's console output
            raise NotALog(f"{path} is empty, or is not a table.\n{_WANTED}") from error
        raise
    written = {name: name for row in table.rows for name in row.cells}
    if any(isinstance(cell, dict) for row in table.rows[:1] for cell in row.cells.values()):
        table, written = flattened(table, ())
    if broken := next((row for row in table.rows if row.problem), None):
        fault = HarmonyError if any(plain(name) in known for name in written) else NotALog
        raise fault(f"{path}, {broken.place}: {broken.problem}.\nFix it, or remove it.")
    rows = table.rows
    check_size(path, len(rows) * len(written), MAX_VALUES, "cells, counting the empty ones")
    cells = {name: [row.cells.get(key) for row in rows] for key, name in written.items()}
    return Columns(str(path), cells, lambda at: rows[at].place, table.notes, heeds=table.heeds)


def _parquet(path: Path) -> Columns | None:
    """Read Parquet by whole columns, which is ten times as fast as by rows.

    None leaves the file, and its faults, to the general reader.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            cells: dict[str, list[Any]] = {name: [] for name in file.schema_arrow.names}
            if len(cells) != len(file.schema_arrow.names):
                return None
            for batch in parquet_batches(file, path, 256):
                for values, column in zip(cells.values(), batch.columns, strict=True):
                    values += column.to_pylist()
    except (pa.ArrowException, OSError, ValueError):
        return None
    return Columns(str(path), cells, lambda at: f"row {at + 1}")
