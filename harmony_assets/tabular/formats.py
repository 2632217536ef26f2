"""From a file of any format to a table. The content tells which reader gets it, or what else it is."""

import re
from dataclasses import replace
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.arrow import arrow_table
from harmony_assets.tabular.decoding import BinaryFormat, binary_format, decode, read_bytes
from harmony_assets.tabular.documents import is_json, json_table
from harmony_assets.tabular.grid import delimited_grid, grid_table
from harmony_assets.tabular.table import IsHeader, Table, past_limits, within_memory

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".xlsx", ".xlsm")
_CONVERT = "Convert it to CSV or JSONL, with a row for each item."
_NO_TABLES: dict[BinaryFormat | None, str] = {
    "xls": "an old or locked workbook.\nSave it as xlsx, with no password.",
    "zstd": "compressed with zstd.\nUnpack it with `unzstd`.",
    "bzip2": "compressed with bzip2.\nUnpack it with `bunzip2`.",
    "xz": "compressed with xz.\nUnpack it with `unxz`.",
    "gzip": "compressed with gzip twice.\nUnpack it with `gunzip`.",
    "tar": "a tar archive.\nUnpack it with `tar xf`, and give the table or its folder.",
    "sqlite": "an SQLite database.\nExport one of its tables as CSV.",
    "pickle": f"a Python pickle, which is never loaded, as that can run code.\n{_CONVERT}",
    "pdf": f"a PDF document, not a table.\n{_CONVERT}",
    "image": f"a picture, not a table.\n{_CONVERT}",
}
# Markup, by how it starts. A first cell may start so too, so the file must also end as markup does.
_HTML = r"(?:<[?!][^>]*>\s*)*(?:<html[\s>]|<!doctype html).*>\s*\Z"
_XML = r"<\?xml\s|<!(?:doctype|--).*>\s*\Z|<([\w:.-]+)(?:\s[^<>]*)?>\s*<.*</\1>\s*\Z"
_MARKUP = {
    _HTML: "a web page (HTML), not a table.\n"
    "If it was downloaded, fetch the raw file instead. A table on the page can be pasted into a sheet.",
    _XML: f"XML, which is not read.\n{_CONVERT} If each item is one element, Python can: "
    'pandas.read_xml(FILE, parser="etree", dtype=str).to_csv("items.csv", index=False)',
    r"\{\\rtf": f"an RTF document, not a table.\n{_CONVERT}",
}


def suffix(path: Path) -> str:
    """A file's suffix in lower case, not counting .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(
    path: Path,
    is_header: IsHeader,
    *,
    header: bool | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV, JSON, Parquet, Arrow or Excel file. A row that cannot be read has a `problem`.

    The content tells the format, since names mislead.
    """
    with within_memory(path):
        table = _read(path, is_header, header, sheet, separator, encoding)
        rows = [
            replace(row, cells={}, problem=why) if (why := past_limits(row.cells)) else row
            for row in table.rows
        ]
    return replace(table, rows=rows)


def _read(
    path: Path,
    is_header: IsHeader,
    header: bool | None,
    sheet: str | None,
    separator: str | None,
    encoding: str | None,
) -> Table:
    data, source = read_bytes(path), str(path)
    kind = binary_format(data)
    if kind in _NO_TABLES:
        raise HarmonyError(f"{path} is {_NO_TABLES[kind]}")
    if kind in ("parquet", "arrow", "arrow stream"):
        return arrow_table(data, source)
    notes: tuple[str, ...]
    heeds: tuple[str, ...]
    if kind == "zip":
        from harmony_assets.tabular.sheets import sheet_grid

        name, grid = sheet_grid(data, source, is_header, sheet)
        table, notes = grid_table(source, "row", grid, is_header, header), (f'The sheet is "{name}".',)
        heeds = ("header", "sheet")
    else:
        content, notes = decode(data, source, encoding)
        del data  # it may be large
        _check_text(path, content, separator)
        if is_json(content) or "json" in suffix(path):
            table = json_table(content, source, is_header, sheet)
            heeds = ("encoding", *table.heeds)
        else:
            grid = delimited_grid(content, source, is_header, separator)
            table = grid_table(source, "line", grid, is_header, header)
            heeds = ("encoding", "header", "separator")
    return replace(table, notes=notes + table.notes, heeds=heeds)


def _check_text(path: Path, content: str, separator: str | None) -> None:
    """Refuse text that is plainly no table, and say what it is."""
    if not content or content.isspace():
        raise HarmonyError(f"{path} is empty.\nExport it again.")
    if content.startswith("version https://git-lfs"):
        raise HarmonyError(f"{path} is a Git LFS pointer, not the data.\nRun `git lfs pull`.")
    if separator or is_json(content):
        return
    for start, what in _MARKUP.items():
        if re.match(rf"\s*+(?:{start})", content, re.IGNORECASE | re.DOTALL):
            raise HarmonyError(f"{path} is {what}")
    if suffix(path) in (".yaml", ".yml"):
        raise HarmonyError(
            f"{path} is YAML, which is not read.\n"
            "Convert it to JSON. Python can: "
            'json.dump(yaml.load(open(FILE), yaml.BaseLoader), open("items.json", "w"))'
        )
