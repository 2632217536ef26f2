"""The groups of a harness's items, from the fields that the log keeps of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.documents import as_text, field
from harmony_assets.importers.logs import Log
from harmony_assets.tabular.table import plain, quoted
from harmony_assets.text import some


def usual_group(fields: Mapping[str, Any]) -> str | None:
    """An item's group, from a field with one of the usual names."""
    return as_text(field(fields, vocabulary.GROUP)) or None


def regrouped(log: Log, records: Sequence[tuple[str, Mapping[str, Any]]], asked: str | None) -> Log:
    """The log with the groups of the field that --group-column names. An item without it keeps its own."""
    if not asked:
        return log
    groups = {item_id: _group(log, item_id, _value(fields, asked), asked) for item_id, fields in records}
    if not any(groups.values()):
        names = dict.fromkeys(name for _, fields in records for name, held in fields.items() if as_text(held))
        way_out = f"Give --group-column one of: {some(names, 30)}." if names else "Leave --group-column out."
        raise HarmonyError(f"No item of {log.origin} has a value for {quoted(asked)}.\n{way_out}")
    lacking = sum(not group for group in groups.values())
    notes = [f"Items with no {quoted(asked)} to be grouped by: {lacking:,}."] if lacking else []
    items = [replace(item, group=groups[item.id] or item.group) for item in log.items]
    return replace(log, items=tuple(items), notes=(*log.notes, *notes))


def _value(fields: Any, path: str) -> Any:
    """A field, or for a.b a nested one."""
    if not isinstance(fields, Mapping):
        return None
    outer, dot, inner = path.partition(".")
    held = field(fields, [plain(path)])
    return _value(field(fields, [plain(outer)]), inner) if held is None and dot else held


def _group(log: Log, item_id: str, value: Any, asked: str) -> str:
    if isinstance(value, Mapping):
        raise HarmonyError(
            f"{log.origin}: {quoted(asked)} holds fields, not a group.\n"
            f"Give --group-column one of: {some((f'{asked}.{name}' for name in value), 30)}."
        )
    values = set(map(as_text, value if isinstance(value, list) else [value]))
    if len(values) > 1:
        raise HarmonyError(
            f"{log.origin}: the item {quoted(item_id)} has {len(values)} values for {quoted(asked)}, and can "
            f"be in only one group.\nGive --tag-column {asked} instead: an item can have several tags."
        )
    return values.pop()
