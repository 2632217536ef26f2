"""Rows in, text out. Whatever a cell holds stays text: never a formula, markup or a control code."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
# An _ between letters is no emphasis. The last three would become links.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|@", re.IGNORECASE)
# What stands before the mark of a list, a rule or a heading's underline.
_BLOCK = re.compile(r"^( ?(?:[0-9]+(?=[.)](?: |$))|(?=[-+] |[-+=][-= ]*$)))")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "[": "{[}",  # after \\, these two would be read as its arguments
        "*": "{*}",
        "–": "--",
        "±": r"$\pm$",
        "−": "$-$",
        "…": r"\ldots{}",
    }
)


def one_line(text: str) -> str:
    """Text on one line, with control characters replaced."""
    return _CONTROL.sub("\ufffd", re.sub(r"[\t\n\r\u2028\u2029]+", " ", text))


def markdown_text(text: str) -> str:
    """Escape text for Markdown, so that it is safe within a line and at its start."""
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(text)).translate(_HTML)
    return _BLOCK.sub(r"\1\\", re.sub("^ +", " ", escaped))


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-\0", one_line(text)).translate(_LATEX).replace("\0", "{}")


def csv_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A CSV table. Numbers keep all their digits; text that a spreadsheet would run gets an apostrophe."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([_csv_cell(cell) for cell in row] for row in (headers, *rows))
    return buffer.getvalue()


def markdown_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()
) -> str:
    """A Markdown table. The columns named in `right` hold numbers, and are aligned right."""
    head, *body = ([markdown_text(_shown(cell)) for cell in row] for row in (headers, *rows))
    rule = ["---:" if header in right else "---" for header in headers]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (head, rule, *body))


def latex_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()) -> str:
    """A `tabular` with the rules of the package booktabs."""
    head, *body = (" & ".join(latex_text(_shown(cell)) for cell in row) + r" \\" for row in (headers, *rows))
    columns = "".join("r" if header in right else "l" for header in headers)
    lines = (rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule")
    return "\n".join((*lines, r"\end{tabular}", ""))


def _shown(cell: object) -> str:
    if isinstance(cell, list | tuple):
        return ", ".join(map(str, cell))
    return "" if cell is None else str(cell)


def _csv_cell(cell: object) -> object:
    if isinstance(cell, int | float):
        return cell
    text = one_line(_shown(cell))
    # Where Excel parts cells at semicolons, one inside a name starts a cell too.
    return ";".join(f"'{part}" if _FORMULA.match(part.lstrip('"')) else part for part in text.split(";"))


def without_guard(cell: str) -> str:
    """A cell of `csv_table` as it was given, without the apostrophes that keep it from being a formula."""
    parts = cell.split(";")
    return ";".join(
        part[1:] if part[:1] == "'" and _FORMULA.match(part[1:].lstrip('"')) else part for part in parts
    )
