"""Excel workbooks. A cell is read as it is shown."""

import io
import re
import warnings
import zipfile
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from itertools import chain, pairwise
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.grid import Grid, filled, find_header
from harmony_assets.tabular.table import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_ROWS,
    IsHeader,
    Number,
    Unreadable,
    check_row,
    check_size,
    plain,
)

_FORMAT = re.compile(r"([$€£¥]?) ?(#,##)?(0+)(?:\.(0+))?(%| ?[$€£¥])?")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')
_AS_TEXT = "format it as text and type it again"


def sheet_grid(data: bytes, source: str, is_header: IsHeader, sheet: str | None) -> tuple[str, Grid]:
    """The name and cells of the one sheet that holds the table."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:  # zipfile never unpacks more than is declared
            check_size(source, sum(part.file_size for part in archive.infolist()))
            for part in (name for name in archive.namelist() if name.endswith(".xml")):
                _check_markup(archive.read(part), source)
        with warnings.catch_warnings(action="ignore"):
            grids = _grids(data, source, sheet)
    except (HarmonyError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise HarmonyError(
            f"{source} is not a workbook that can be read ({error}).\nUnpack it, or save it as xlsx or CSV."
        ) from error
    tables = [name for name, grid in grids.items() if find_header(grid, is_header) is not None]
    tables = tables or [name for name, grid in grids.items() if any(filled(row) > 1 for _, row in grid)]
    if len(tables) > 1:
        raise HarmonyError(f"{source} has a table on each of {', '.join(tables)}.\nChoose one with --sheet.")
    return (tables[0], grids[tables[0]]) if tables else ("", [])


def _check_markup(markup: bytes, source: str) -> None:
    """Refuse too many rows or cells by their tags, since openpyxl builds a whole row before it gives it."""
    check_size(source, markup.count(b"</row>"), MAX_ROWS, "rows")
    check_size(source, max(markup.count(b"<c"), markup.count(b"<si>")), MAX_CELLS, "cells")
    ends = chain([0], (row.end() for row in re.finditer(b"</row>", markup)))
    widest = max((markup.count(b"<c", *span) for span in pairwise(ends)), default=0)
    check_size(f"{source}: a row", widest, MAX_COLUMNS, "cells")


def _grids(data: bytes, source: str, wanted: str | None) -> dict[str, Grid]:
    """The cells of the `wanted` sheet, or else of every visible one, by name."""
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    sheets = [
        sheet
        for sheet in book.worksheets
        if (plain(sheet.title) == plain(wanted) if wanted else sheet.sheet_state == "visible")
    ]
    if wanted and not sheets:
        raise HarmonyError(f'{source} has no sheet "{wanted}".\nIt has {", ".join(book.sheetnames)}.')
    return {sheet.title: _grid(sheet, data, source) for sheet in sheets}


def _grid(sheet: Any, data: bytes, source: str) -> Grid:
    """A sheet's rows that are not empty. A cell that is merged downwards is repeated in each row."""
    sheet.reset_dimensions()  # some writers declare too few rows
    rows: dict[int, list[Any]] = {}
    count = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        check_row(source, number)
        check_size(source, count := count + len(cells), MAX_CELLS, "cells")
        if cells:
            rows[number] = [_value(cell) for cell in cells]
    with sheet._get_source() as part:  # the streaming reader tells of neither formulas nor merges
        markup = part.read()
    if _FORMULA.search(markup):
        _mark_uncalculated(rows, data, sheet.title)
    rows = {number: cells for number, cells in rows.items() if filled(cells)}
    for span in _MERGED.findall(markup):
        column, top, _, bottom = (bound or 1 for bound in range_boundaries(span.decode()))
        check_size(source, count := count + max(0, bottom - top), MAX_CELLS, "cells")
        if len(rows.get(top, ())) >= column:
            for cells in filter(None, map(rows.get, range(top + 1, bottom + 1))):
                cells.extend([None] * (column - len(cells)))
                cells[column - 1] = rows[top][column - 1]
    return list(rows.items())


def _mark_uncalculated(rows: dict[int, list[Any]], data: bytes, title: str) -> None:
    """Mark as unreadable the formulas that have no stored value, which would pass for empty cells."""
    sheet: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)[title]
    sheet.reset_dimensions()
    for cells in sheet.iter_rows():
        for cell in cells:
            if cell.data_type == "f" and rows[cell.row][cell.column - 1] is None:
                why = f"{cell.coordinate} is a formula with no stored value (open the workbook and save it)"
                rows[cell.row][cell.column - 1] = Unreadable(why)


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None:
        return "" if cell.data_type in ("s", "str") else None
    if cell.data_type == "e":
        return Unreadable(f"{cell.coordinate} holds the error {value}")
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n")
    if isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return _number(value, cell.number_format, cell.coordinate)
    if isinstance(value, datetime) and cell.number_format.replace("\\", "") == "yyyy-mm-dd":
        return value.date().isoformat()
    return Unreadable(f"{cell.coordinate} is stored as a date or time, as Excel does with 1/2 ({_AS_TEXT})")


def _number(value: float, code: str, coordinate: str) -> Any:
    """A number as its format `code` shows it, such as 50% or $1,234.50."""
    if code.lower() in ("general", "@"):
        return int(value) if value == int(value) else Number.of(f"{value:.15g}", value)
    shape = _FORMAT.fullmatch(re.sub(r'_.|["\\]', "", code.split(";")[0]))
    if not shape or (value < 0 and ";" in code):
        return Unreadable(f"{coordinate} has the number format {code} ({_AS_TEXT})")
    before, thousands, whole, decimals, after = shape.groups("")
    size = abs(Decimal(f"{value:.15g}")) * (100 if after == "%" else 1)
    rounded = size.scaleb(len(decimals)).to_integral_value(ROUND_HALF_UP).scaleb(-len(decimals))
    digits = f"{rounded:{',' if thousands else ''}.{len(decimals)}f}"
    padded = digits.zfill(len(whole) + len(decimals) + bool(decimals))
    return Number.of(f"{'-' if value < 0 else ''}{before}{padded}{after}", value)
