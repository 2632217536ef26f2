"""What every format is read into: rows of named cells, each knowing where it stands. And the size limits."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from harmony_assets.errors import HarmonyError, TransientError

MAX_BYTES = 512 * 2**20  # once unpacked
MAX_ROWS = 2_000_000
MAX_COLUMNS = MAX_ROWS  # a table may have its items in columns
MAX_CELLS = 20_000_000  # of a sheet or a CSV file
MAX_VALUES = 70_000_000  # in any file, with those that are empty or nested. A log may list every token
MAX_CHARACTERS = 10_000_000  # in a cell
MAX_DEPTH = 50
MAX_FILES = 20_000
_SPARE_BYTES = 40 * 2**20

# Whether these cells name the columns that the caller is looking for.
IsHeader = Callable[[Sequence[str]], bool]


class BadRow(Exception):
    """What is wrong with a row. Whoever catches it adds where."""


class Number(float):
    """A number that remembers how it was written: 1.50 and 50% are not 1.5 and 0.5 to a model."""

    __slots__ = ("written",)
    written: str

    @classmethod
    def of(cls, written: str, value: float | None = None) -> Self:
        number = cls(written if value is None else value)
        number.written = written
        return number


@dataclass(frozen=True)
class Unreadable:
    """A cell whose value cannot be known, such as an Excel error. It is a fault only if it is used."""

    why: str


@dataclass(frozen=True)
class Row:
    """One row of a table. If it cannot be read, it has a `problem` and no cells."""

    place: str  # "line 3" or "row 3"
    cells: dict[str, Any]
    problem: str | None = None


@dataclass(frozen=True)
class Table:
    """A file's rows, with notes on how the file was understood."""

    source: str
    rows: Sequence[Row]
    notes: tuple[str, ...] = ()
    header: bool = True  # without one, the columns are called 1, 2, …
    class_labels: tuple[str, ...] = ()  # columns that the file itself declares to count from 0
    heeds: tuple[str, ...] = ()  # the options of `read_table` that have an effect on such a file

    @classmethod
    def of(cls, source: str, rows: Iterable[Mapping[str, Any]]) -> Self:
        return cls(source, [Row(f"row {number}", dict(row)) for number, row in enumerate(rows, 1)])


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name.strip()


def named(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Like dict(), but a name with two values keeps neither."""
    cells: dict[str, Any] = {}
    for name, value in pairs:
        clash = name in cells and cells[name] != value
        cells[name] = Unreadable(f'"{name}" is there twice, with different values') if clash else value
    return cells


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def holds_lists(cells: Iterable[object]) -> bool:
    """Whether a column has lists and nothing else. Then it holds tags, and cannot be the one group."""
    return {isinstance(cell, list) for cell in cells if not is_blank(cell)} == {True}


def text(value: object, what: str) -> str:
    """A cell as stripped text, with a number as it was written. `what` names the cell in a `BadRow`."""
    if isinstance(value, Unreadable):
        raise BadRow(value.why)
    if is_blank(value):
        return ""
    if not isinstance(value, str | int | float):
        raise BadRow(f"{what} holds {quoted(value)}, where text is needed")
    written = value.written if isinstance(value, Number) else str(value)
    try:
        written.encode()
    except UnicodeEncodeError:
        raise BadRow(f"{what} holds half of a character (a lone surrogate)") from None
    return written.strip().rstrip("\0")


def quoted(value: object) -> str:
    """A value for a message: in quotes, on one line, and cut to 60 characters."""
    shown = " ".join(str(value)[:200].split()).encode(errors="replace").decode()
    return f'"{shown[:60]}{"…" if len(shown) > 60 else ""}"'


def check_size(source: object, size: int, limit: int = MAX_BYTES, unit: str = "bytes once unpacked") -> None:
    """Refuse a source whose `size` is over the limit."""
    if size > limit:
        raise HarmonyError(f"{source} has over {limit:,} {unit}, which is the limit.\nGive a part of it.")


def check_row(source: object, number: int) -> None:
    """Refuse a row past the limit, and raise `MemoryError` while some memory is still left.

    With none at all, Python 3.11 can loop for ever on its way out of a `try`, which takes a new integer.
    """
    check_size(source, number, MAX_ROWS, "rows")
    if number % 64 == 0:
        bytes(_SPARE_BYTES)  # reserved and never touched, so it takes microseconds


@contextmanager
def within_memory(source: object) -> Iterator[None]:
    """Turn running out of memory into a message. A file within the limits may need more than there is."""
    try:
        yield
    except MemoryError as error:
        error.__traceback__ = error.__context__ = None  # their frames hold all that was read
        raise TransientError(
            f"There is not enough memory to read {source}.\nGive a part of it, or allow more memory."
        ) from None


def past_limits(cells: dict[str, Any]) -> str | None:
    """Why a row is too large to read (a huge cell, or deep nesting), or None."""
    level: list[Any] = [cells]
    for _ in range(MAX_DEPTH):
        inner = [
            value
            for container in level
            for value in (container.values() if isinstance(container, dict) else container)
        ]
        if any(isinstance(value, str) and len(value) > MAX_CHARACTERS for value in inner):
            return f"a cell has over {MAX_CHARACTERS:,} characters, which is the limit"
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return None
    return f"it is nested over {MAX_DEPTH} deep, which is the limit"
