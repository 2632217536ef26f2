"""The sheet on which a person reviews drafted items, and the benchmark file that the accepted ones join."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from harmony_assets.benchmarks.columns.reading import read_benchmark
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.benchmarks.spec import protocol_file
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.store.files import atomic_write
from harmony_assets.tabular.decoding import decode_or_warn, read_bytes
from harmony_assets.tabular.formats import read_table
from harmony_assets.tabular.review_sheets import as_csv, as_workbook
from harmony_assets.tabular.table import BadRow, plain, quoted, text
from harmony_assets.tabular.writing import without_guard

if TYPE_CHECKING:
    from harmony_assets.drafting.drafts import Drafts

_VERDICTS = {
    "accept": True,
    "accepted": True,
    "yes": True,
    "ok": True,
    "reject": False,
    "rejected": False,
    "no": False,
}
_HINTS = {"verdict": "accept: the item is sound and its answer right. You may correct it first."}
_MARK = "model-written"


def check_sheet(path: Path) -> None:
    """Refuse a path that cannot be used, before any item is written."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise HarmonyError(f"{path} is neither .csv nor .xlsx.\nGive --out one of those endings.")
    if path.exists():
        raise HarmonyError(f"{path} exists, and may hold someone's work.\nGive --out another name.")


def write_sheet(path: Path, drafts: "Drafts") -> None:
    """Write the missed drafts, with an empty column for the verdict."""
    width = max(len(missed.item.choices) for missed in drafts.missed)
    rows = [
        {
            "verdict": "",
            "passage": item.passage,
            "question": item.question,
            **dict(zip(ascii_uppercase[:width], (*item.choices, *[""] * width), strict=False)),
            "answer": item.accepted[0] if item.answer is None else ascii_uppercase[item.answer],
            "model_answer": missed.given,
            "group": item.group or "",
            "weak_spot": missed.target,
            "source": f"{_MARK} by {drafts.writer}",
        }
        for missed in drafts.missed
        for item in [missed.item]
    ]
    columns = [name for name in rows[0] if name not in ("passage", "group") or any(row[name] for row in rows)]
    is_csv = path.suffix.lower() == ".csv"
    _write(
        path, as_csv(columns, rows) if is_csv else as_workbook(columns, rows, ("accept", "reject"), _HINTS)
    )


@dataclass(frozen=True)
class Accepted:
    """What became of a sheet's rows."""

    added: int
    already_there: int
    rejected: int
    unreviewed: int


def accept_items(sheet: Path, into: Path, start: Sequence[Item] = ()) -> Accepted:
    """Add the sheet's accepted items to a JSONL benchmark. A new file begins with the items of `start`."""
    if into.suffix.lower() != ".jsonl" or protocol_file(into).exists():
        raise HarmonyError(
            f"Items cannot be added to {into}.\nGive --into a plain .jsonl file; -b starts a new one."
        )
    if start and into.exists():
        raise HarmonyError(
            f"{into} exists, and -b starts a new file.\nLeave out -b, or give --into another name."
        )
    accepted, verdicts = _read_sheet(sheet)
    before = read_benchmark(into, ReadOptions()).items if into.exists() else start
    seen = {item.key for item in before}
    new = {item.key: (item, source) for item, source in accepted if item.key not in seen}
    if new:
        kept = (
            decode_or_warn(read_bytes(into), into).rstrip() + "\n"
            if into.exists()
            else "".join(map(_line, start))
        )
        content = kept + "".join(_line(item, source) for item, source in new.values())
        _write(into, content.encode(), [*before, *(item for item, _ in new.values())])
    return Accepted(len(new), len(accepted) - len(new), verdicts.count(False), verdicts.count(None))


def _read_sheet(path: Path) -> tuple[list[tuple[Item, str]], list[bool | None]]:
    """The accepted items, each with its source, and every row's verdict."""
    table = read_table(path, lambda cells: {"verdict", "question"} <= set(map(plain, cells)))
    if not any({"verdict", "question", "answer"} <= set(map(plain, row.cells)) for row in table.rows):
        raise HarmonyError(
            f"{path} lacks the columns verdict, question and answer.\nGive a sheet of `harmony draft`."
        )
    accepted, verdicts = [], list[bool | None]()
    for row in table.rows:
        try:
            if row.problem:
                raise BadRow(row.problem)
            cells = {plain(name): value for name, value in row.cells.items()}
            if (verdict := plain(_cell(cells, "verdict"))) and verdict not in _VERDICTS:
                raise BadRow(f"the verdict {quoted(cells['verdict'])} is neither accept nor reject")
            verdicts.append(_VERDICTS.get(verdict))
            if verdicts[-1]:
                source = _cell(cells, "source")
                accepted.append((_item(cells), source if source.startswith(_MARK) else _MARK))
        except BadRow as error:
            raise HarmonyError(f"{path}, {row.place}: {error}.\nFix the row. No item was added.") from None
    return accepted, verdicts


def _cell(cells: Mapping[str, Any], name: str) -> str:
    return without_guard(text(cells.get(name), name))


def _item(cells: Mapping[str, Any]) -> Item:
    question, answer = _cell(cells, "question"), _cell(cells, "answer")
    choices = {letter: choice for letter in ascii_uppercase if (choice := _cell(cells, letter.lower()))}
    letter = re.sub(r"[().]", "", answer).upper()
    if not (question and answer):
        raise BadRow("it needs a question and an answer")
    if choices and (letter not in choices or len(choices) < 2):
        raise BadRow(f"the answer {quoted(answer)} is not the letter of one of two or more choices")
    key, accepted = (list(choices).index(letter), ()) if choices else (None, (answer,))
    group = _cell(cells, "group") or None
    item = Item("", question, tuple(choices.values()), key, _cell(cells, "passage"), group, accepted=accepted)
    return replace(item, id=f"draft-{content_id(item.key)[:8]}")


def _line(item: Item, source: str = "") -> str:
    answer = item.answer if item.choices else item.accepted[0] if len(item.accepted) == 1 else item.accepted
    row = {"id": item.id, "passage": item.passage, "question": item.question, "choices": item.choices}
    rest = {"answer": answer, "group": item.group, "family": item.family, "source": source}
    filled = {name: value for name, value in (row | rest).items() if value or name == "answer"}
    return json.dumps(filled, ensure_ascii=False) + "\n"


def _write(path: Path, content: bytes, items: Sequence[Item] = ()) -> None:
    """Write a file. A benchmark's takes its place only if it reads back as `items`."""
    try:
        with atomic_write(path) as draft:
            draft.write_bytes(content)
            if items and not _reads_as(draft, items):
                raise HarmonyError(
                    f"The accepted items do not fit the columns or items of {path}, which is unchanged.\n"
                    "Give --into a new file. With -b, it begins with that benchmark's items."
                )
    except OSError as error:
        raise HarmonyError(f"Cannot write {path}: {error.strerror}.\nName another path.") from error


def _reads_as(path: Path, items: Sequence[Item]) -> bool:
    try:
        read = read_benchmark(path, ReadOptions()).items
    except HarmonyError:
        return False
    return [item.told for item in read] == [item.told for item in items] and all(
        (sorted(one.choices), one.accepted) == (sorted(other.choices), other.accepted)
        for one, other in zip(read, items, strict=True)
    )
