"""The models and benchmarks that a workspace knows by name, with their facts, items and tags."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection as Connection
from pydantic import TypeAdapter

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.benchmarks.tags import Tags, additions, from_rows, to_rows
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.records import Model
from harmony_assets.store.database import Store
from harmony_assets.store.rows import Row, append, fetch, find, put

_SPEC, _BENCHMARK = TypeAdapter(BenchmarkSpec), TypeAdapter(Benchmark)

_SAME_ITEMS = """
    SELECT id FROM internal.items old JOIN internal.items new USING (id)
    WHERE old.item_set_id = ? AND new.item_set_id = ?
      AND (old.question = '' OR (old.passage, old.question, list_sort(old.choices))
                              = (new.passage, new.question, list_sort(new.choices)))"""


def models(store: Store) -> dict[str, Model]:
    with store.read() as db:
        return {row["name"]: Model(**row) for row in fetch(db, "FROM internal.models ORDER BY name")}


def save_model(store: Store, model: Model) -> None:
    with store.write() as db:
        put(db, "models", dataclasses.asdict(model))


def watched_runs(store: Store) -> dict[str, tuple[str, int]]:
    """Each watched model's run and step."""
    with store.read() as db:
        rows = db.sql("SELECT model, series, step FROM internal.series_members").fetchall()
    return {model: (series, step) for model, series, step in rows}


def stated_facts(store: Store) -> list[tuple[str, dict[str, Any]]]:
    """What study files said of models: each pattern of names with its facts, the latest last."""
    with store.read() as db:
        rows = db.sql("SELECT pattern, facts FROM internal.stated_facts ORDER BY position").fetchall()
    return [(pattern, json.loads(facts)) for pattern, facts in rows]


def state_facts(store: Store, file: str, by_pattern: Mapping[str, Mapping[str, Any]]) -> None:
    """Store what a file says of models, in place of what it said before."""
    with store.write() as db:
        db.execute("DELETE FROM internal.stated_facts WHERE file = ?", [file])
        ((last,),) = db.sql("SELECT coalesce(max(position), 0) FROM internal.stated_facts").fetchall()
        rows = [
            {"position": position, "pattern": pattern, "facts": json.dumps(facts)}
            for position, (pattern, facts) in enumerate(by_pattern.items(), last + 1)
        ]
        append(db, "stated_facts", rows, file=file)


def show_facts(store: Store, rows: Sequence[Row]) -> None:
    """Make these the facts in the `models` view. Nothing is written if they already are."""
    with store.read() as db:
        shown = fetch(db, "FROM internal.model_facts")
    if {row["name"]: row for row in shown} != {row["name"]: row for row in rows}:
        with store.write(derived=True) as db:
            db.execute("DELETE FROM internal.model_facts")
            append(db, "model_facts", rows)


def benchmark_specs(store: Store) -> dict[str, BenchmarkSpec]:
    with store.read() as db:
        rows = fetch(db, "SELECT name, spec FROM internal.benchmarks ORDER BY name")
    return {row["name"]: _SPEC.validate_json(row["spec"]) for row in rows}


def save_benchmark(store: Store, name: str, benchmark: Benchmark) -> None:
    """Store a benchmark with its items and tags. Nothing is written if they are unchanged."""
    row = {
        "name": name,
        "spec": canonical_json(benchmark.spec),
        "item_set_id": benchmark.item_set_id,
        "loaded": canonical_json(dataclasses.replace(benchmark, items=(), tags={})),
        "dataset": benchmark.spec.dataset,
    }
    query = "FROM internal.benchmarks WHERE name = ?"
    with store.reading(), store.read() as db:
        if fetch(db, query, name) == [row] and has_own_tags(store, name, benchmark.tags):
            return
    with store.transaction(), store.write() as db:
        (old,) = fetch(db, query, name) or [row]
        _put_items(db, benchmark.item_set_id, benchmark.items)
        put(db, "benchmarks", row)
        save_own_tags(store, name, benchmark.tags, old["item_set_id"], benchmark.item_set_id)


def stored_benchmark(store: Store, name: str) -> Benchmark:
    """The benchmark as it was last read, for when its file is gone."""
    with store.read() as db:
        (row,) = fetch(db, "FROM internal.benchmarks WHERE name = ?", name)
    items = tuple(load_item_set(store, row["item_set_id"]))
    return dataclasses.replace(
        _BENCHMARK.validate_json(row["loaded"]), items=items, tags=own_tags(store, name)
    )


def save_item_set(store: Store, item_set_id: str, items: Sequence[Item]) -> None:
    with store.write() as db:
        _put_items(db, item_set_id, items)


def _put_items(db: Connection, item_set_id: str, items: Sequence[Item]) -> None:
    if not find(db, "item_sets", item_set_id):
        put(db, "item_sets", {"id": item_set_id, "size": len(items)})
        rows = [{"position": position, **vars(item)} for position, item in enumerate(items)]
        append(db, "items", rows, item_set_id=item_set_id)


def load_item_set(store: Store, item_set_id: str) -> list[Item]:
    query = (
        "SELECT * EXCLUDE (item_set_id, position) FROM internal.items WHERE item_set_id = ? ORDER BY position"
    )
    with store.read() as db:
        rows = fetch(db, query, item_set_id)
    return [
        Item(**{**row, "choices": tuple(row["choices"]), "accepted": tuple(row["accepted"])}) for row in rows
    ]


def is_private(store: Store, dataset: str) -> bool:
    with store.read() as db:
        return bool(fetch(db, "FROM internal.private_datasets WHERE dataset = ?", dataset))


def set_private(store: Store, dataset: str, private: bool) -> None:
    """Mark data as private or not. The mark holds for every sample and protocol of it."""
    if is_private(store, dataset) != private:
        with store.write() as db:
            db.execute("DELETE FROM internal.private_datasets WHERE dataset = ?", [dataset])
            if private:
                put(db, "private_datasets", {"dataset": dataset})


@dataclass(frozen=True)
class LoggedTags:
    """What imported results have said of a benchmark's items."""

    tags: Tags
    disputed: frozenset[str] = frozenset()  # columns on which models disagreed, as `plain` writes them


def load_tags(store: Store, benchmark: str) -> Tags:
    """A benchmark's tags, its own and imported ones alike. The group is not among them."""
    with store.read() as db:
        return _load_tags(db, benchmark, (False, True))


def tags_hash(store: Store, benchmark: str) -> str | None:
    """A hash of what `load_tags` gives, the same on every machine. None if there are no tags."""
    with store.read() as db:
        digest: str | None = _tag_summary(db, benchmark)["id"]
    return digest


def own_tags(store: Store, benchmark: str) -> Tags:
    """The tags of a benchmark's own data, without those that imported results added."""
    with store.read() as db:
        return _load_tags(db, benchmark, (False,))


def has_own_tags(store: Store, benchmark: str, tags: Tags) -> bool:
    """Whether just these are stored as the tags of its own data."""
    with store.read() as db:
        return bool(_tag_summary(db, benchmark)["own_id"] == _tags_id(tags))


def logged_tags(store: Store, benchmark: str) -> LoggedTags:
    with store.read() as db:
        return LoggedTags(
            _load_tags(db, benchmark, (True,)), frozenset(_tag_summary(db, benchmark)["disputed"])
        )


def save_own_tags(store: Store, benchmark: str, tags: Tags, old_item_set: str, item_set: str) -> None:
    """Replace the tags of a benchmark's own data.

    Imported tags stay only with items that are still worded as they were, since an id may be only a position.
    """
    with store.transaction(), store.write() as db:
        logged = logged_tags(store, benchmark)
        kept = logged.tags
        if kept and old_item_set != item_set:
            same = {row["id"] for row in fetch(db, _SAME_ITEMS, old_item_set, item_set)}
            kept = {item_id: pairs for item_id, pairs in kept.items() if item_id in same}
        _save_tags(db, benchmark, tags, kept, logged.disputed)


def save_logged_tags(store: Store, benchmark: str, logged: LoggedTags) -> None:
    with store.write() as db:
        _save_tags(db, benchmark, _load_tags(db, benchmark, (False,)), logged.tags, logged.disputed)


def _save_tags(db: Connection, benchmark: str, own: Tags, logged: Tags, disputed: Collection[str]) -> None:
    parts = {False: to_rows(own), True: to_rows(additions(own, logged))}
    whole = from_rows([*parts[False], *parts[True]])
    summary = {"id": _tags_id(whole), "own_id": _tags_id(own), "disputed": sorted(disputed)}
    if summary == _tag_summary(db, benchmark):
        return
    db.execute("DELETE FROM internal.item_tags WHERE benchmark = ?", [benchmark])
    for is_logged, rows in parts.items():
        if rows:
            columns = dict(zip(("item_id", "name", "value"), zip(*sorted(rows), strict=True), strict=True))
            append(db, "item_tags", columns | {"logged": [is_logged] * len(rows)}, benchmark=benchmark)
    put(db, "tag_sets", {"benchmark": benchmark, **summary})


def _load_tags(db: Connection, benchmark: str, logged: tuple[bool, ...]) -> Tags:
    query = """SELECT item_id, name, value FROM internal.item_tags
               WHERE benchmark = ? AND list_contains(?, logged)"""
    return from_rows(db.execute(query, [benchmark, list(logged)]).fetchall())


def _tag_summary(db: Connection, benchmark: str) -> Row:
    rows = fetch(db, "SELECT id, own_id, disputed FROM internal.tag_sets WHERE benchmark = ?", benchmark)
    return rows[0] if rows else {"id": None, "own_id": None, "disputed": []}


def _tags_id(tags: Tags) -> str | None:
    return content_id(tags) if tags else None
