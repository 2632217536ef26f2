"""A pool of training examples. JSONL, Parquet and plain text are streamed, so a pool may be of any size."""

import io
import json
import lzma
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from harmony_assets.audits.contamination.corpus import UNPACKERS, list_corpus
from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.benchmarks.columns.tables import NO_DATA
from harmony_assets.errors import HarmonyError
from harmony_assets.store.files import atomic_write
from harmony_assets.tabular.decoding import binary_format, stream_encoding
from harmony_assets.tabular.formats import read_table
from harmony_assets.tabular.table import MAX_CHARACTERS, BadRow, plain, quoted

_BATCH_ROWS, _BATCH_CHARACTERS = 2000, 2**20
_PARQUET_ROWS = 256
_TABLES = {".csv", ".tsv", ".xlsx", ".xlsm", ".arrow"}  # these are read whole
_JSON = {".json", ".jsonl", ".ndjson"}
_WRITTEN = (".jsonl", ".parquet", ".txt")
# Fields that describe an example, and that a model is not trained on.
_ABOUT = {*vocabulary.ID, *vocabulary.TAG, "role", "from", "url", "meta", "metadata", "license", "timestamp"}

Record = dict[str, Any] | str


@dataclass(frozen=True, slots=True)
class Example:
    """A row of a pool, or a line of plain text."""

    file: str
    place: str  # "line 3" or "row 3"
    record: Record
    text: str  # what it is placed by
    whole: str  # all the text in it, in which a benchmark's items are looked for


@dataclass
class Pool:
    """The examples in some files or folders."""

    paths: Sequence[Path]
    columns: Sequence[str] = ()  # that hold the text; by default all but ids, tags and the like
    encoding: str | None = None
    skip_invalid: bool = False
    skipped: int = 0  # bad rows so far
    files: list[Path] = field(init=False)

    def __post_init__(self) -> None:
        listing = list_corpus(str(path.expanduser()) for path in self.paths)
        for path, why in listing.problems.items():
            raise HarmonyError(f"Cannot read {path}: {why}.\nCheck the path.")
        named, found = [path.expanduser() for path in self.paths], (Path(one.path) for one in listing.files)
        self.files = [path for path in found if path in named or not NO_DATA.fullmatch(path.name)]

    def batches(self) -> Iterator[list[Example]]:
        batch, size, count = list[Example](), 0, 0
        for example in chain.from_iterable(map(self._examples, self.files)):
            batch.append(example)
            size, count = size + len(example.whole), count + 1
            if len(batch) == _BATCH_ROWS or size >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        if not count:
            raise HarmonyError(
                f"There is no text in {', '.join(map(str, self.paths))}.\nName a file that has some."
            )
        if batch:
            yield batch

    def _examples(self, path: Path) -> Iterator[Example]:
        for place, record in _records(path, self.encoding):
            try:
                if isinstance(record, BadRow):
                    raise record
                yield Example(str(path), place, record, *self._texts(record))
            except BadRow as error:
                if not self.skip_invalid:
                    raise HarmonyError(
                        f"{path}, {place}: {error}.\nFix it, or pass --skip-invalid to leave such rows out."
                    ) from None
                self.skipped += 1

    def _texts(self, record: Record) -> tuple[str, str]:
        if isinstance(record, str):
            return record, record
        if absent := [name for name in self.columns if name not in record]:
            raise BadRow(f"it has no column {quoted(absent[0])}, only {', '.join(map(quoted, record))}")
        wanted = [record[name] for name in self.columns] if self.columns else record
        text, whole = "\n".join(_strings(wanted, _ABOUT)), "\n".join(_strings(record, set()))
        try:
            whole.encode()
        except UnicodeEncodeError:
            raise BadRow("it holds half of a character (a lone surrogate)") from None
        return text, whole


def _strings(value: Any, left_out: set[str]) -> Iterator[str]:
    """The texts and numbers in a value, however nested."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)
    elif isinstance(value, dict):
        for name, inner in value.items():
            if not (left_out and plain(name) in left_out):
                yield from _strings(inner, left_out)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _strings(inner, left_out)


def _records(path: Path, encoding: str | None) -> Iterator[tuple[str, Record | BadRow]]:
    """Each row or line that is not blank, with its place."""
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    try:
        with _unpacked(path) as file:
            start = file.read(8192)
        with _unpacked(path) as file:
            if (kind := binary_format(start)) == "parquet":
                batches = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False).iter_batches(
                    _PARQUET_ROWS
                )
                rows = chain.from_iterable(batch.to_pylist() for batch in batches)
                yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
                return
            used = encoding or stream_encoding(start)
            first = start.decode(used, "ignore").lstrip("\ufeff \t\r\n").partition("\n")[0].strip()
            is_document = bool(suffixes & _JSON) and (first.startswith("[") or first == "{")
            if kind or suffixes & _TABLES or is_document:
                table = read_table(
                    path, lambda cells: sum(map(bool, cells)) > 1, header=True, encoding=encoding
                )
                yield from (
                    (row.place, BadRow(row.problem) if row.problem else row.cells) for row in table.rows
                )
            else:
                lines = io.TextIOWrapper(file, used, errors="surrogateescape")
                yield from _lines(lines, is_json=bool(suffixes & _JSON) or first.startswith('{"'))
    except LookupError:
        raise HarmonyError(f'There is no encoding "{encoding}".\nGive one such as cp1252 or gbk.') from None
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        why = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise HarmonyError(f"Cannot read {path}: {why}.\nCheck the file, or copy it again.") from error


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        unpack = UNPACKERS.get(binary_format(file.peek(16)))
        yield stack.enter_context(unpack(file)) if unpack else file


def _lines(lines: io.TextIOWrapper, *, is_json: bool) -> Iterator[tuple[str, Record | BadRow]]:
    for number, line in enumerate(iter(lambda: lines.readline(MAX_CHARACTERS), ""), 1):
        if len(line) == MAX_CHARACTERS:
            yield f"line {number}", BadRow(f"it has over {MAX_CHARACTERS:,} characters, which is the limit")
            while len(line) == MAX_CHARACTERS and not line.endswith("\n"):
                line = lines.readline(MAX_CHARACTERS)
        elif line := line.strip("\ufeff\x1a").strip():
            yield f"line {number}", _parsed(line, is_json=is_json)


def _parsed(line: str, *, is_json: bool) -> Record | BadRow:
    try:
        line.encode()
        record = json.loads(line) if is_json else line
    except UnicodeEncodeError:
        return BadRow("it is not UTF-8 text (--encoding names another, such as cp1252)")
    except (ValueError, RecursionError):
        return BadRow("it is not valid JSON")
    return record if isinstance(record, dict | str) else BadRow("it is neither an object nor a text")


def check_output(path: Path, pool: Pool) -> None:
    """Refuse a file that the chosen examples cannot go to, before the pool is read."""
    if path.suffix.lower() not in _WRITTEN or path.is_dir():
        raise HarmonyError(f"Examples cannot be written to {path}.\nEnd its name in {', '.join(_WRITTEN)}.")
    if path.resolve() in map(Path.resolve, pool.files):
        raise HarmonyError(f"{path} is part of the pool, and would be overwritten.\nGive --out another name.")


def write_examples(path: Path, examples: Sequence[Example]) -> None:
    """Write the examples as the pool had them. In JSONL and Parquet, a line of text is a row with `text`."""
    rows = [{"text": one.record} if isinstance(one.record, str) else one.record for one in examples]
    try:
        with atomic_write(path) as draft:
            if path.suffix.lower() == ".parquet":
                names = dict.fromkeys(name for row in rows for name in row)
                pq.write_table(pa.table({name: [row.get(name) for row in rows] for name in names}), draft)
            elif path.suffix.lower() == ".txt":
                draft.write_text("".join(" ".join(one.text.splitlines()) + "\n" for one in examples), "utf-8")
            else:
                lines = (json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows)
                draft.write_text("".join(lines), "utf-8")
    except OSError as error:
        raise HarmonyError(f"Cannot write {path}: {error.strerror}.\nGive --out another path.") from error
    except (pa.ArrowException, OverflowError) as error:
        raise HarmonyError(
            f"The examples' columns do not fit Parquet: {error}.\nGive --out a .jsonl."
        ) from error
