"""Prepare tables for reading: pick a folder's files, name headerless columns, and flatten rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.formats import SUFFIXES, suffix
from harmony_assets.tabular.table import (
    MAX_BYTES,
    MAX_FILES,
    Row,
    Table,
    check_size,
    is_blank,
    named,
    plain,
    quoted,
)

_SPLIT = re.compile(r"(?:^|[-_. ])(train|dev|val|valid|validation|test)(?=$|[-_. ])", re.IGNORECASE)
_SHARD = re.compile(r"-\d+-of-\d+.*")
NO_DATA = re.compile(
    r"[.~].*|__MACOSX|(readme|licen[cs]e)(\..*)?|(state|config|dataset_(infos?|dict))\.json"
    r"|cache-.*\.arrow|.*[-_.]labels\.(lst|txt)",
    re.IGNORECASE,
)

_BY_HAND = (
    "Name the columns with --question-column, --choice-columns and --answer-column: "
    "by their names, or with no header by their numbers from 1."
)
_FEW = 20  # rows, among which a position may never be right by chance
_USUAL = 4  # choices

_QUESTIONS = ("questions", "question", "qas", "problems")


@dataclass(frozen=True)
class Part:
    """One file of a benchmark."""

    path: Path
    name: str = ""  # its path in the folder, without the ending
    group: str | None = None


def folder_parts(folder: Path) -> tuple[list[Part], tuple[str, ...]]:
    """The files of a folder that make one benchmark, each with its group, and notes on them."""
    paths = list(islice((path for path in folder.rglob("*") if path.is_file()), MAX_FILES + 1))
    check_size(folder, len(paths), MAX_FILES, "files")
    inside = sorted(path.relative_to(folder) for path in paths)
    inside = [path for path in inside if not any(map(NO_DATA.fullmatch, path.parts))]
    files = [path for path in inside if suffix(path) in SUFFIXES]
    if not files:
        raise HarmonyError(f"{folder} has no file that ends in {', '.join(SUFFIXES)}.\nName the file itself.")
    check_size(folder, sum((folder / path).stat().st_size for path in files), MAX_BYTES, "bytes")
    names = [[*path.parent.parts, Path(re.sub(r"(?i)\.gz$", "", path.name)).stem] for path in files]
    _check_one_benchmark(folder, files, names)
    parts = [
        Part(folder / path, "/".join(name) if len(files) > 1 else "", group)
        for path, name, group in zip(files, names, _groups(names), strict=True)
    ]
    others = [str(path) for path in inside if suffix(path) not in SUFFIXES]
    notes = [f"{len(files):,} files were read." if len(files) > 1 else f"The file is {files[0]}."]
    notes += [f"Files not read ({len(others):,}): {', '.join(others[:5])}."] if others else []
    return parts, tuple(notes)


def _check_one_benchmark(folder: Path, files: list[Path], names: list[list[str]]) -> None:
    """Refuse a folder whose files may repeat each other, or that holds several splits."""
    splits: dict[str, Path] = {}
    seen: dict[tuple[str, ...], Path] = {}
    for path, name in zip(files, names, strict=True):
        if (twin := seen.setdefault(tuple(name), path)) != path:
            raise HarmonyError(f"{folder} holds both {twin} and {path}.\nName one, or move the other away.")
        for depth, piece in enumerate(name, 1):
            if named_splits := _SPLIT.findall(piece):
                splits.setdefault(named_splits[-1].lower(), folder.joinpath(*path.parts[:depth]))
                break
    formats = {suffix(path): path for path in files}
    if len(formats) > 1:
        raise HarmonyError(
            f"{folder} holds files of several formats, which may repeat each other: "
            f"{', '.join(map(str, formats.values()))}.\nName one file, or keep the others elsewhere."
        )
    if len(splits) > 1:
        raise HarmonyError(
            f"{folder} holds several splits: {', '.join(splits)}.\n"
            f"Name the file or folder of one, such as {splits.get('test', next(iter(splits.values())))}."
        )


def _groups(names: list[list[str]]) -> list[str | None]:
    """Each file's group: the first part of the path in which they differ, unless it only numbers them."""
    for depth in range(min(map(len, names))):
        pieces = [_SPLIT.sub("", _SHARD.sub("", name[depth])).strip("-_. ") for name in names]
        if len({re.sub(r"\d+", "", piece) for piece in pieces}) > 1:
            return [piece or None for piece in pieces]
    return [None] * len(names)


def with_names(table: Table) -> Table:
    """Name the columns of a table with no header: the question, its choices, and last the answer."""
    rows = [_named(row) for row in table.rows]
    keyed = [_has_key(row) for row in rows]
    if rows and not (keyed[0] and sum(keyed) > len(rows) / 2):
        first = ", ".join(quoted(cell) for cell in list(table.rows[0].cells.values())[:12])
        raise HarmonyError(
            f"{table.source} has no header that is known, and its rows are not a question, choices and an "
            f"answer. It starts with {first}.\n{_BY_HAND}"
        )
    return replace(table, rows=rows)


def check_positions(items: Sequence[Item], source: str) -> None:
    """Refuse a headerless table in which some choice is never the right one.

    That column may be an id, a passage or a subject, which would shift every answer.
    """
    sizes = {len(item.choices) for item in items}
    never = set(range(min(sizes))) - {item.answer for item in items}
    lengths = [sum(map(len, column)) for column in zip(*(item.choices for item in items), strict=False)]
    usual = (
        len(items) < _FEW and sizes == {_USUAL} and not any(item.choices[0].endswith("?") for item in items)
    )
    if never and not (usual and sum(len(item.question) for item in items) > max(lengths)):
        raise HarmonyError(
            f"{source} has no header, and choice {min(never) + 1} is never the answer, "
            f"so one of its columns may be no choice.\n{_BY_HAND}"
        )


def _named(row: Row) -> Row:
    cells = list(row.cells.values())
    while cells and is_blank(cells[-1]):
        cells.pop()
    if len(cells) < 4:
        return Row(row.place, {}, row.problem or "it is not a question, two or more choices and an answer")
    choices = {f"choice{at}": cell for at, cell in enumerate(cells[1:-1], 1)}
    return Row(row.place, {"question": cells[0], **choices, "answer": cells[-1]})


def _has_key(row: Row) -> bool:
    """Whether the last cell looks like an answer: a letter, a digit, or a copy of another cell."""
    *others, answer = [str(cell).strip() for cell in row.cells.values()] or [""]
    return bool(others) and (len(answer.strip("().0")) <= 1 or answer in others)


def flattened(table: Table, asked: Collection[str]) -> tuple[Table, dict[str, str]]:
    """Turn nested fields into columns, and a passage's questions into a row each.

    Returns the table under plain column names, and how each name was written. `asked` has the columns named
    by hand.
    """
    opened = {plain(name.rsplit(".", cut)[0]) for name in asked for cut in range(1, name.count(".") + 1)}
    written: dict[str, str] = {}
    rows = []
    for row in (question for whole in table.rows for question in _each_question(whole)):
        pairs = list(_leaves(row.cells, "", opened | {"question"}))
        for name, _ in pairs:
            written.setdefault(plain(name), name)
        rows.append(replace(row, cells=named((plain(name), value) for name, value in pairs)))
    return replace(table, rows=rows), written


def _leaves(cells: dict[str, Any], prefix: str, opened: set[str]) -> Iterator[tuple[str, Any]]:
    for name, value in cells.items():
        if isinstance(value, dict) and plain(prefix + name) in opened:
            yield from _leaves(value, f"{prefix}{name}.", opened)
        else:
            yield prefix + name, value


def _each_question(row: Row) -> list[Row]:
    """Split a row that holds a list of questions into a row for each."""
    cells = row.cells
    lists = [name for name, value in cells.items() if isinstance(value, list) and value]
    name = next((name for name in lists if plain(name) in _QUESTIONS), None)
    if name is None:
        return [row]
    count = len(cells[name])
    if all(isinstance(question, dict) for question in cells[name]):
        lists, own = [name], cells[name]
    else:
        needed = (*vocabulary.CHOICES, *vocabulary.ANSWER, *vocabulary.ANSWER_IF_ALONE)
        if uneven := [column for column in lists if plain(column) in needed and len(cells[column]) != count]:
            return [
                Row(row.place, {}, f'it has {count} questions, but {len(cells[uneven[0]])} "{uneven[0]}"')
            ]
        lists = [
            column
            for column in lists
            if len(cells[column]) == count and plain(column) not in vocabulary.PASSAGE
        ]
        own = [{column: cells[column][at] for column in lists} for at in range(count)]
    return spread(row.place, {key: value for key, value in cells.items() if key not in lists}, own)


def spread(place: str, shared: dict[str, Any], questions: list[dict[str, Any]]) -> list[Row]:
    """A row for each question, with the `shared` cells. One that it hides is kept as outer.NAME."""
    ids = [key for key in shared if plain(key) in vocabulary.ID]
    rows = []
    for at, own in enumerate(questions, 1):
        cells = {
            f"outer.{key}" if key in own and key not in ids and isinstance(value, str) else key: value
            for key, value in shared.items()
        }
        cells |= {key: f"{shared[key]}-{at}" for key in ids} | {str(key): value for key, value in own.items()}
        rows.append(Row(f"{place}, question {at}", cells))
    return rows
