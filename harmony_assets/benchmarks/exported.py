"""Write and read a benchmark that Harmony exports: its exact items, and beside them how they are asked.

Other files are tidied as they are read, and get a protocol that suits their shape. Either would change these
prompts.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from harmony_assets.benchmarks.answers import METRICS
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.options import ProtocolOptions, ReadOptions
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.benchmarks.spec import BenchmarkSpec, protocol_file
from harmony_assets.benchmarks.tags import TagRow, Tags, by_column, from_rows
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.decoding import decode_or_warn, read_bytes

Record = TypeVar("Record")


@dataclass(frozen=True)
class ExportedProtocol:
    """The content of the protocol file: how the items are asked, and by which metrics they are scored."""

    protocol: Protocol
    accuracy: str
    metric: str


@dataclass(frozen=True)
class _Line(Item):
    """One line of the items' file."""

    tags: dict[str, tuple[str, ...]] = field(default_factory=dict)


_LINE, _PROTOCOL = TypeAdapter(_Line), TypeAdapter(ExportedProtocol)


def exported_files(
    name: str, items: Sequence[Item], asked: ExportedProtocol, tags: Tags | None = None
) -> dict[str, str]:
    """The text of each file to write, by its name. The items' file is the last."""
    tagged = {item_id: {"tags": by_column(pairs)} for item_id, pairs in (tags or {}).items()}
    rows = (item_row(item) | tagged.get(item.id, {}) for item in items)
    return {
        protocol_file(Path(name)).name: json.dumps(asdict(asked), indent=2) + "\n",
        name: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows),
    }


def item_row(item: Item) -> dict[str, object]:
    """An item as a row of JSON, without the optional fields that are empty."""
    needed = ("question", "choices", "answer")
    return {key: value for key, value in vars(item).items() if value or key in needed}


def read_exported(spec: BenchmarkSpec) -> tuple[tuple[Item, ...], Tags, ExportedProtocol]:
    """Read an exported benchmark. Options that would change how it is read or asked are refused."""
    path, beside = Path(spec.dataset), protocol_file(Path(spec.dataset))
    way_out = f"move {beside.name} away to read the items like any other file"
    fixed = {"split", *(option.name for kind in (ProtocolOptions, ReadOptions) for option in fields(kind))}
    if given := sorted(fixed & spec.given().keys()):
        flag = ("no-" if getattr(spec, given[0]) is False else "") + given[0].replace("_", "-")
        raise HarmonyError(
            f"{path} is read and asked as {beside.name} says.\nLeave out --{flag}, or {way_out}."
        )
    asked = _parsed(_PROTOCOL, _text(beside), str(beside), way_out)
    if asked.accuracy not in METRICS:
        raise HarmonyError(f'{beside}: there is no metric "{asked.accuracy}".\nFix it, or {way_out}.')
    items: dict[str, Item] = {}
    tags: list[TagRow] = []
    for number, line in enumerate(_text(path).split("\n"), 1):
        if line.strip():
            held = dict(vars(_parsed(_LINE, line, f"{path}, line {number}", way_out)))
            columns, item = held.pop("tags"), Item(**held)
            tags += [(item.id, name, value) for name, values in columns.items() for value in values]
            fault = "its id is on an earlier line too" if item.id in items else _fault(item, asked.protocol)
            if fault:
                raise HarmonyError(f"{path}, line {number}: {fault}.\nFix it, or {way_out}.")
            items[item.id] = item
    if not items:
        raise HarmonyError(f"{path} has no items.\nExport it again.")
    return tuple(items.values()), from_rows(tags), asked


def _text(path: Path) -> str:
    return decode_or_warn(read_bytes(path), path)


def _parsed(kind: TypeAdapter[Record], text: str, where: str, way_out: str) -> Record:
    try:
        return kind.validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise HarmonyError(
            f"{where}: {key + ': ' if key else ''}{first['msg']}.\nFix it, or {way_out}."
        ) from None


def _fault(item: Item, protocol: Protocol) -> str | None:
    """Why the item cannot be asked under the protocol, if it cannot."""
    if protocol.style == "generate":
        return None if item.accepted and not item.choices else "it needs accepted answers, and no choices"
    if len(item.choices) < 2 or item.answer not in range(len(item.choices)):
        return "it needs two or more choices, and an answer that counts among them from 0"
    return 'its question has no "_"' if protocol.style == "blank" and "_" not in item.question else None
