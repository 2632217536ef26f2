"""A table of results by column, and which column plays which part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.benchmarks.columns.tables import flattened
from harmony_assets.benchmarks.columns.tags import is_well_known
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.logs import NotALog
from harmony_assets.importers.options import LogOptions
from harmony_assets.tabular.arrow import parquet_batches
from harmony_assets.tabular.formats import read_table, suffix
from harmony_assets.tabular.grid import UNNAMED
from harmony_assets.tabular.table import BadRow, holds_lists, plain

Value = TypeVar("Value")

_USUAL = {  # as `plain` writes them; the first wins
    "model": "model modelname modelid checkpoint llm system",
    "id": "item itemid questionid qid docid sampleid instanceid exampleid problemid taskid id uid uuid"
    " row index idx",
    "benchmark": "benchmark dataset",
    "protocol": "protocol",
    "group": " ".join(vocabulary.GROUP) + " subtask subset",
    "family": "family",
    "question": "question questiontext text problem query prompt input",
    "choices": "choices options",
    "answer": "gold answerkey goldanswer correctanswer groundtruth target answer label reference",
    "prediction": "prediction pred predicted predictedanswer modelanswer",
    "response": "response output completion generation",
    "log_likelihoods": "loglikelihoods logprobs lls",
}
_WANTED = "Give a harness's log, or a table of model, item and score."
SCORES = ("score", "correct", "iscorrect", "correctness", "passed", "success", "acc", "accuracy")
METRICS = ("accnorm", "accbytes", "acctokens", "accpmi", "exactmatch", "em", "f1", "pcorrect")


@dataclass(frozen=True)
class Columns:
    """A table held by column. `place` says where a row stands in the file, such as "line 3"."""

    source: str
    cells: dict[str, list[Any]]  # by the name as written
    place: Callable[[int], str]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.cells.values()), ()))

    def find(self, asked: str, flag: str) -> str:
        """The column that the user named with `flag`, whatever its case and punctuation."""
        matches = (
            [asked] if asked in self.cells else [name for name in self.cells if plain(name) == plain(asked)]
        )
        if not matches:
            raise HarmonyError(f'{self.source} has no column "{asked}".\nGive {flag} one of: {self.names()}.')
        return matches[0]

    def names(self) -> str:
        return ", ".join(list(self.cells)[:30])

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
            where = f'{self.source}, {self.place(len(values))}, column "{name}"'
            raise HarmonyError(f"{where}: {error}.\nFix the cell{advice}.") from None
        return values


def read_columns(path: Path, options: LogOptions) -> Columns:
    """Read a table of results of any format, with nested fields flattened into columns."""
    named = [value for role in (*_USUAL, "score") if (value := getattr(options, f"{role}_column", None))]
    named += options.model_columns or ()
    if not any("." in name for name in named) and (columns := _parquet(path)):
        return columns
    known = {*" ".join(_USUAL.values()).split(), *SCORES, *METRICS, *map(plain, named)}
    try:
        table = read_table(
            path,
            lambda names: len(names) > 1 and not known.isdisjoint(map(plain, names)),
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
        table, written = flattened(table, named)
    if broken := next((row for row in table.rows if row.problem), None):
        fault = NotALog if known.isdisjoint(map(plain, written)) else HarmonyError
        raise fault(f"{path}, {broken.place}: {broken.problem}.\nFix it, or remove it.")
    rows = table.rows
    cells = {name: [row.cells.get(key) for row in rows] for key, name in written.items()}
    return Columns(str(path), cells, lambda at: rows[at].place, table.notes)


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


def find_roles(columns: Columns, options: LogOptions) -> dict[str, str]:
    """The column that plays each part, where one does."""
    roles = {
        role: columns.find(asked, f"--{role.replace('_', '-')}-column")
        for role in (*_USUAL, "score")
        if (asked := getattr(options, f"{role}_column", None))
    }
    taken = {
        *roles.values(),
        *(columns.find(name, "--model-columns") for name in options.model_columns or ()),
    }
    free = {plain(name): name for name in reversed(columns.cells) if name not in taken}
    free = {
        key: name
        for key, name in free.items()
        if not (is_well_known(name) and holds_lists(columns.cells[name]))
    }
    for role, usual in _USUAL.items():
        if role not in roles and (usual_key := next((key for key in usual.split() if key in free), None)):
            roles[role] = free[usual_key]
    return roles


def unclaimed(columns: Columns, claimed: Sequence[str]) -> list[str]:
    """Columns that could be a model's: not a second id or group, a tag, nor an index that was saved along."""
    usual = " ".join(_USUAL.values()).split()
    return [
        name
        for name in columns.cells
        if name not in claimed
        and plain(name) not in usual
        and not is_well_known(name)
        and not name.lower().startswith((UNNAMED, "unnamed: ", "__index_level_"))
    ]
