"""A benchmark in a JSON Lines file, an item to a line."""

import codecs
import json
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError


class _BadRow(Exception):
    """What is wrong with a row. The reader adds where."""


def read_jsonl(path: Path) -> list[Item]:
    items: list[Item] = []
    lines_by_id: dict[str, int] = {}
    # Not splitlines(): that also breaks at U+2028, which JSON allows inside a string.
    for number, line in enumerate(_decode(path).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line.strip():
            continue
        try:
            item = _item(_parse(line), len(items))
            if lines_by_id.setdefault(item.id, number) != number:
                raise _BadRow(f'the id "{item.id}" is also on line {lines_by_id[item.id]}')
        except _BadRow as error:
            raise HarmonyError(f"{path}, line {number}: {error}.\nFix the line, or remove it.") from None
        items.append(item)
    if not items:
        raise HarmonyError(f"{path} has no items.\nEach line needs a question, choices and an answer.")
    return items


def _decode(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except OSError as error:
        raise HarmonyError(f"Cannot read {path}: {error.strerror}.\nCheck the path.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HarmonyError(
            f"{path}, line {line}: this is not UTF-8 text.\nSave the file as UTF-8."
        ) from error


def _parse(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise _BadRow(
            f"this is not one JSON object ({getattr(error, 'msg', 'nested too deeply')})"
        ) from error
    if not isinstance(row, dict):
        raise _BadRow("this is not a JSON object")
    return {key.strip().lower(): value for key, value in row.items()}


def _item(row: dict[str, Any], position: int) -> Item:
    for key in ("question", "choices", "answer"):
        if row.get(key) in (None, ""):
            raise _BadRow(f'"{key}" is missing or empty')
    choices, answer = row["choices"], row["answer"]
    if not isinstance(choices, list) or len(choices) < 2:
        raise _BadRow('"choices" must be a list of two or more texts')
    if type(answer) is not int or not 0 <= answer < len(choices):
        raise _BadRow(
            f"the answer {json.dumps(answer)} is not an index of this row's {len(choices)} choices "
            f"(a number from 0 to {len(choices) - 1})"
        )
    optional = {
        key: _text(row[key], key)
        for key in ("id", "passage", "group", "family")
        if row.get(key) not in (None, "")
    }
    return Item(
        id=optional.get("id", str(position)),
        question=_text(row["question"], "question"),
        choices=tuple(_text(choice, "choices") for choice in choices),
        answer=answer,
        passage=optional.get("passage", ""),
        group=optional.get("group"),
        family=optional.get("family"),
    )


def _text(value: object, key: str) -> str:
    if type(value) not in (str, int, float):
        raise _BadRow(f'"{key}" holds {json.dumps(value)[:40]}, where text is needed')
    return str(value)
