"""Writing to the terminal. Users' text is never read as markup or as a control sequence."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Option

from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Findings, as_plain, columns_of

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 160


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # a name may have letters that the locale lacks
    return Console(stderr=stderr, highlight=False, width=None if stream.isatty() else _PIPE_WIDTH)


def text(value: object, style: str = "") -> Text:
    """A value as Rich text, with its control characters replaced."""
    return (
        value
        if isinstance(value, Text)
        else Text(_CONTROL.sub("\ufffd", str(value).replace("\r\n", "\n")), style)
    )


def shortened(words: str, width: int) -> str:
    """On one line, and cut to `width` characters."""
    words = " ".join(words.split())
    return words if len(words) <= width else words[: width - 1] + "…"


def say(message: str, style: str = "") -> None:
    """Print a message on stderr, so that stdout holds only results."""
    console(stderr=True).print(text(message, style), soft_wrap=True)


def line(message: object = "", style: str = "") -> None:
    """Print a line of results on stdout."""
    console().print(text(message, style), soft_wrap=not sys.stdout.isatty())


def print_labelled(label: str, words: object) -> None:
    """Print words after a label. At a terminal, further lines start where the words do."""
    if not sys.stdout.isatty():
        line(Text.assemble(label, text(words)))
        return
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(text(label), text(words))
    console().print(grid)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """Print a table on stdout. The columns named in `right` hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        numeric = header in right
        table.add_column(
            text(header), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in rows:
        table.add_row(*map(text, row))
    console().print(table)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False, default=str))


_FILE_SUFFIXES = (".csv", ".html", ".json", ".md", ".pdf", ".png", ".svg", ".tex", ".txt", ".xlsx")


def _checked_folder(path: Path | None) -> Path | None:
    """Refuse a file's name for --out, before any work is done and a folder called figure.png is made."""
    path = path and path.expanduser()
    if path and not path.is_dir() and (path.exists() or path.suffix.lower() in _FILE_SUFFIXES):
        raise HarmonyError(f"{path} is a file's name, and several files are written.\nGive --out a folder.")
    return path


Out = Annotated[
    Path | None,
    Option(
        "--out",
        "-o",
        callback=_checked_folder,
        metavar="FOLDER",
        help="Also write the tables (CSV) and the figures (PNG) here.",
    ),
]


def print_findings(findings: Findings, print_tables: Callable[[Findings], None], *, as_json: bool) -> None:
    """Print the conclusion, the tables as `print_tables` lays them out, and the notes."""
    if as_json:
        print_json(as_plain(findings))
        return
    line(findings.sentences[0], "bold")
    if any(findings.tables.values()):
        line()
        print_tables(findings)
    if findings.sentences[1:]:
        line()
    for sentence in findings.sentences[1:]:
        line(f"• {sentence}")


def write_findings(findings: Findings, figures: Mapping[str, bytes], folder: Path) -> None:
    from harmony_assets.store.files import write_files
    from harmony_assets.tabular.writing import csv_table

    files = {f"{name}.png": png for name, png in figures.items()}
    for name, rows in findings.tables.items():
        if columns := columns_of(rows):
            table = csv_table(columns, ([row.get(column) for column in columns] for row in rows))
            files[f"{name}.csv"] = table.encode()
    write_files(folder, files)
    say(f"Wrote {len(files)} files to {folder}.", "dim")
