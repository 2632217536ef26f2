"""From JSON or JSON Lines to a table. The two are told apart by their content."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import (
    MAX_DEPTH,
    MAX_ROWS,
    MAX_VALUES,
    IsHeader,
    Number,
    Row,
    Table,
    check_row,
    check_size,
    named,
    plain,
)

DECODER = json.JSONDecoder(parse_float=Number.of, object_pairs_hook=named)
NOT_JSON = "this is not valid JSON"

_BETWEEN = re.compile(r"(?:[\s,]+|(?://|#)[^\n]*)*+")
_START = re.compile(r'\{\s*["}\']|\[\s*[\[{\]]')
_MOST_BROKEN = 1000  # lines; locating each costs a pass over the file
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'


def is_json(content: str) -> bool:
    return bool(_START.match(content, _next(content, 0)))


def json_table(content: str, source: str, is_header: IsHeader, part: str | None) -> Table:
    """The table that JSON text holds. `part` names the list of items, in an object that has several."""
    rows = json_rows(content, source)
    if len(rows) == 1 and rows[0].cells:
        return _unwrapped(rows[0], source, is_header, part)
    return Table(source, rows)


def json_rows(content: str, source: str, decoder: json.JSONDecoder = DECODER) -> list[Row]:
    """A row for each object of JSON Lines or of an array. A broken line is a row with a `problem`."""
    check_json_size(content, source)
    rows = []
    for row in _rows(content, source, decoder):
        rows.append(row)
        check_row(source, len(rows))
    return rows


def check_json_size(content: str, source: object) -> None:
    """Refuse JSON with too many rows or values before it is parsed, which takes many times its memory.

    Rows are the objects at the top, or just inside a lone one. Plain counts clear nearly every file. For the
    rest, a pattern counts again outside the strings, and keeps nothing.
    """
    if (objects := content.count("{")) > MAX_ROWS:
        between, inside = f'(?:[^"{{}}]++|{_STRING})*+', ""
        for _ in range(MAX_DEPTH):
            one = rf'\{{(?:[^"{{}}]++|{_STRING}{inside})*+\}}'
            inside = f"|{one}"
        rows = f"(?:{between}{one}){{{MAX_ROWS + 1}}}+"
        if re.match(rf"{between}\{{{rows}", content) or re.match(rows, content):
            check_size(source, objects, MAX_ROWS, "rows")
    if (values := objects + content.count("[") + content.count(",")) > MAX_VALUES and re.match(
        rf'(?:(?:[^",\[{{]++|{_STRING})*+[,\[{{]){{{MAX_VALUES + 1}}}+', content
    ):
        check_size(source, values, MAX_VALUES, "values")


def _next(content: str, at: int) -> int:
    """The position of the next value, past spaces, commas and comments."""
    between = _BETWEEN.match(content, at)
    return between.end() if between else at


def _rows(content: str, source: str, decoder: json.JSONDecoder) -> Iterator[Row]:
    """Scan objects that stand one after another, with or without brackets around them."""
    at, line, counted, broken, listed = 0, 1, 0, 0, 0
    in_list = False
    while (at := _next(content, at)) < len(content):
        if content[at] == "[]"[in_list]:
            at, in_list = at + 1, not in_list
            continue
        line, counted = line + content.count("\n", counted, at), at
        listed += in_list
        place = f"line {line} (item {listed})" if in_list else f"line {line}"
        try:
            value, at = decoder.raw_decode(content, at)
        except RecursionError:
            raise HarmonyError(
                f"{source}, {place}: it is nested over {MAX_DEPTH} deep, which is the limit.\nFlatten it."
            ) from None
        except ValueError as error:
            detail = getattr(error, "msg", "a number is too long").removesuffix(" at")
            why = f"{NOT_JSON} ({detail})"
            end, broken = content.find("\n", at), broken + 1
            if in_list or broken > _MOST_BROKEN or (end >= 0 and content[at:end].strip() == "{"):
                raise HarmonyError(
                    f"{source}, line {getattr(error, 'lineno', line)}: {why}.\nFix it."
                ) from None
            at = len(content) if end < 0 else end
            yield Row(place, {}, why)
        else:
            yield _row(place, value)
    if in_list:
        raise HarmonyError(f"{source} ends before its list does, so it was cut short.\nCopy it again.")


def _row(place: str, value: Any) -> Row:
    return Row(place, value) if isinstance(value, dict) else Row(place, {}, "this is not a JSON object")


def _unwrapped(row: Row, source: str, is_header: IsHeader, part: str | None) -> Table:
    """The table in a lone object: it is one item, or holds the items in a list, by id or by column."""
    document, values = row.cells, list(row.cells.values())
    all_objects = all(isinstance(value, dict) for value in values)
    if is_header(list(document)) and not part:
        if not (all_objects and all(value.keys() == values[0].keys() for value in values)):
            return Table(source, [row])
        by_column = {key: {name: column[key] for name, column in document.items()} for key in values[0]}
        return Table(source, [Row(f"item {at}", cells) for at, cells in enumerate(by_column.values(), 1)])
    if all_objects:
        keyed = enumerate(document.items(), 1)
        return Table(source, [Row(f"item {at}", _with_id(cells, key)) for at, (key, cells) in keyed])
    lists = [name for name, value in document.items() if isinstance(value, list) and dict in map(type, value)]
    chosen = [name for name in lists if not part or plain(name) == plain(part)]
    if not lists:
        return Table(source, [row])
    if len(chosen) != 1:
        raise HarmonyError(f"{source} has these lists: {', '.join(lists)}.\nChoose one with --sheet.")
    rows = [_row(f"item {at}", value) for at, value in enumerate(document[chosen[0]], 1)]
    others = ", ".join(name for name in document if name != chosen[0])
    notes = (f'The items are under "{chosen[0]}".' + (others and f" Not read: {others}."),)
    return Table(source, rows, notes, heeds=("sheet",))


def _with_id(cells: dict[str, Any], key: str) -> dict[str, Any]:
    return cells if "id" in map(plain, cells) else {"id": key, **cells}
