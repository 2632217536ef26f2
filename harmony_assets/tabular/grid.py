"""From CSV text to a grid of cells, and from a grid, be it of CSV or of a sheet, to a table."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import (
    MAX_CELLS,
    MAX_CHARACTERS,
    MAX_COLUMNS,
    MAX_ROWS,
    MAX_VALUES,
    IsHeader,
    Row,
    Table,
    check_row,
    check_size,
    is_blank,
    named,
)

# Each row that is not empty, with its number.
Grid = Sequence[tuple[int, Sequence[Any]]]
UNNAMED = "unnamed column "
SEARCHED = 50  # rows, for the header
_SEPARATORS = "\t,;|"
_SPELT = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}
_TITLES = 3  # lines with no separator
_LINE = re.compile(r"[^\n]*\n+|[^\n]+")  # with the empty lines after it
_SAMPLE = 2**20  # characters, for finding the separator


def delimited_grid(content: str, source: str, is_header: IsHeader, separator: str | None) -> Grid:
    """Split CSV text into cells. The separator is the one given, that of Excel's `sep=` line, or inferred."""
    if declared := re.match(r'"?sep=(.)"?[ ,;]*(?=\n)', content, re.IGNORECASE):
        content, separator = content[declared.end() :], separator or declared[1]
    separator = _SPELT.get(separator.lower(), separator) if separator else None
    if separator and (len(separator) != 1 or separator in '"\r\n '):
        raise HarmonyError(f'The separator cannot be "{separator}".\nGive one character, or "tab".')
    before = csv.field_size_limit(MAX_CHARACTERS)
    try:
        return _parse(content, source, separator or _separator(content, source, is_header))
    except csv.Error as error:  # a cell over the limit, in a file without quoting
        raise HarmonyError(f"{source}, line {error}.\nShorten that cell.") from None
    finally:
        csv.field_size_limit(before)


def _separator(content: str, source: str, is_header: IsHeader) -> str:
    """The separator that gives a header or, failing that, the most rows of one width.

    `csv.Sniffer` knows nothing of the header that is wanted, and is misled by titles and by commas in prose.
    """
    fits = {}
    for separator in _SEPARATORS:
        grid = list(islice(_rows(content[:_SAMPLE], source, separator, strict=False), 4 * SEARCHED))
        at = find_header(grid, is_header)
        widths = Counter(len(cells) for _, cells in grid if len(cells) > 1)
        if at is not None:
            fits[separator] = (2.0, len(grid[at][1]))
        elif widths.total() >= 0.9 * len(grid) - _TITLES and widths:
            width, count = widths.most_common(1)[0]
            fits[separator] = (count / len(grid), width)
    if not fits:
        raise HarmonyError(
            f"{source} is plain text, not a table: no separator parts all its lines.\n"
            "Convert it to CSV or JSONL with a row for each item (question, choices, answer), "
            "or give --separator."
        )
    return max(fits, key=fits.__getitem__)


def _parse(content: str, source: str, separator: str) -> Grid:
    try:
        return _grid(content, source, separator)
    except csv.Error as error:
        line, _, why = str(error).partition(":")
    if "field limit" in why:
        check_size(f"{source}, line {line}: a cell", MAX_CHARACTERS + 1, MAX_CHARACTERS, "characters")
    with suppress(csv.Error):
        return _grid(_unpadded(content, separator), source, separator)
    # Tab-separated values as most tools write them have no quoting: a quotation mark is only text.
    grid = _grid(content, source, "\t", quoted=False) if separator == "\t" else []
    if len({len(cells) for _, cells in grid}) != 1:
        raise HarmonyError(
            f"{source}, line {line}: a quoted cell is not closed where it ends.\n"
            'Close it right before the separator, and write a quotation mark inside it twice ("").'
        )
    return grid


def _unpadded(content: str, separator: str) -> str:
    r"""The text without spaces after a closing quotation mark, as in columns that were lined up.

    >>> _unpadded('"a ""b"" , c"  , "d" \n', ",")
    '"a ""b"" , c", "d"\n'
    """
    edge = re.escape(separator)
    return re.sub(rf'(?<![^{edge}\n])( *+"(?:[^"]++|"")*+")(?: ++(?![^{edge}\n]))?', r"\1", content)


def _grid(content: str, source: str, separator: str, *, quoted: bool = True) -> Grid:
    """All the rows. A file that may be over the limits is first read through without keeping them."""
    if content.count("\n") > MAX_ROWS or content.count(separator) > MAX_CELLS:
        deque(_rows(content, source, separator, quoted=quoted), maxlen=0)
    return list(_rows(content, source, separator, quoted=quoted))


def _rows(
    content: str, source: str, separator: str, *, strict: bool = True, quoted: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts. An error starts with that line too."""
    line, lines_read, separators = 1, 0, 0

    def lines() -> Iterator[str]:
        """The lines one by one, since `csv` makes all of a row's cells before they can be counted."""
        nonlocal lines_read, separators
        for found in _LINE.finditer(content):
            written = found[0]
            if lines_read < line or '"' in written:  # any other lies wholly inside a quoted cell
                separators += written.count(separator)
            lines_read += written.count("\n")
            if separators > MAX_COLUMNS:
                check_size(f"{source}, line {line}: a row", separators, MAX_COLUMNS, "cells")
            yield written

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=quoted, strict=strict, quoting=quoting)
    values = empty = 0
    try:
        for number, cells in enumerate(reader, 1):
            values, empty = values + len(cells), empty + cells.count("")
            check_row(source, number)
            check_size(source, values - empty, MAX_CELLS, "cells")
            check_size(source, values, MAX_VALUES, "cells, counting the empty ones")
            if any(map(str.strip, cells)):
                yield line, cells
            line, separators = lines_read + 1, 0
    except csv.Error as error:
        raise csv.Error(f"{line}:{error}") from error


def filled(cells: Sequence[Any]) -> int:
    """How many of the cells are not blank."""
    return sum(not is_blank(cell) for cell in cells)


def find_header(grid: Grid, is_header: IsHeader) -> int | None:
    """The index of the header row, or None.

    Only what is narrower than the table may stand above it, so data is never taken for a title.
    """
    widest = 0
    for at, (_, cells) in enumerate(grid[:SEARCHED]):
        if is_header(_names(cells)) and widest <= max(2, filled(cells) - 2):
            following = grid[at + 1][1] if at + 1 < len(grid) else ()
            if not (filled(following) > filled(cells) and is_header(_names(following))):
                return at
        if not str(cells[0]).startswith("#"):
            widest = max(widest, filled(cells))
    return None


def grid_table(source: str, unit: str, grid: Grid, is_header: IsHeader, header: bool | None) -> Table:
    """Name a grid's cells by its header. `header` says whether there is one, where the user has said.

    `unit` is the word for a place in the file: line or row.
    """
    at = None if header is False else find_header(grid, is_header)
    if at is None and header:
        at = next((at for at, (_, cells) in enumerate(grid) if filled(cells) > 1), None)
    if at is None:
        return _without_header(source, unit, grid)
    written = _names(grid[at][1])
    width = max(column for column, name in enumerate(written, 1) if name)
    names = [name or f"{UNNAMED}{column}" for column, name in enumerate(written[:width], 1)]
    check_size(source, width * len(grid), MAX_CELLS, "cells")
    rows = [
        _row(f"{unit} {number}", names, cells)
        for number, cells in grid[at + 1 :]
        if _names(cells) != written  # files that were joined repeat their header
    ]
    notes = [f"The header is {unit} {grid[at][0]}; what is above it is not read."] if at else []
    return Table(source, rows, tuple(notes))


def _without_header(source: str, unit: str, grid: Grid) -> Table:
    """A table with numbered columns. A title is told from a broken first row by the empty row under it."""
    at = next((at for at, (_, cells) in enumerate(grid[:SEARCHED]) if filled(cells) > 2), 0)
    at = at if at and grid[at][0] > grid[at - 1][0] + 1 else 0
    rows = [
        Row(f"{unit} {number}", {str(column): cell for column, cell in enumerate(cells, 1)})
        for number, cells in grid[at:]
    ]
    notes = [f"The table starts at {unit} {grid[at][0]}; what is above it is not read."] if at else []
    return Table(source, rows, tuple(notes), header=False)


def _names(cells: Sequence[Any]) -> list[str]:
    return ["" if is_blank(cell) else str(cell).strip() for cell in cells]


def _row(place: str, names: list[str], cells: Sequence[Any]) -> Row:
    if filled(cells[len(names) :]):
        why = "quote any text that holds the separator, and name every column"
        return Row(place, {}, f"it has more cells than the header's {len(names)} ({why})")
    return Row(place, named(zip(names, [*cells, *[None] * (len(names) - len(cells))], strict=False)))
