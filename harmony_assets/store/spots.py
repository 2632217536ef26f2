"""Each pair's weak spots, its items' expected scores, and the verdict that rests on them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection as Connection

from harmony_assets.method.arrays import Floats
from harmony_assets.records import FoundSpots, WeakSpot
from harmony_assets.store.database import Store
from harmony_assets.store.rows import Row, append, fetch
from harmony_assets.store.subdomains import given_names

TABLES = ("spot_searches", "spots", "expected_scores")
_THIS = "model = ? AND benchmark = ? AND result_id = ?"

# An answer that names no choice is unparsed too, in a pass whose answers, right and wrong, do name choices.
_OUTPUTS = """
WITH items AS (
    SELECT position, value, response, parsed, truncated, cut_off,
           prediction IS NOT NULL OR tied OR coalesce(regexp_full_match(parsed, '[A-Z]'), false) AS chose
    FROM (FROM internal.item_scores WHERE pass_id = $1 AND metric = $2)
    JOIN (FROM internal.item_outputs WHERE pass_id = $1) USING (position)
), pass AS (
    SELECT coalesce(avg(chose::INTEGER) FILTER (value > 0) > 0.9 AND bool_or(chose AND value = 0), false)
        AS chooses
    FROM items
)
SELECT truncated, cut_off AND value < 1 AS cut_off,
       value = 0 AND ((response IS NOT NULL AND parsed IS NULL) OR (chooses AND NOT chose)) AS unparsed
FROM items, pass ORDER BY position
"""

_CURRENT = """FROM internal.current_spots WHERE model = ? AND benchmark = ? AND list_contains(?, kind)
              ORDER BY number"""


@dataclass(frozen=True)
class SearchKey:
    """A pair, and the result of it that is searched."""

    model: str
    benchmark: str
    result_id: str


@dataclass(frozen=True)
class StoredSearch:
    """The summary of a search for weak spots."""

    cache_key: str
    other_passes: list[str]
    other_models: int
    suspected: bool
    missable_gap: float | None
    skip_reason: str | None
    verdict: str | None = None


def find_search(store: Store, key: SearchKey) -> StoredSearch | None:
    query = (
        f"SELECT * EXCLUDE (model, benchmark, result_id, reason) FROM internal.spot_searches WHERE {_THIS}"
    )
    with store.read() as db:
        rows = fetch(db, query, *vars(key).values())
    return StoredSearch(**rows[0]) if rows else None


def unsearched_pairs(store: Store) -> list[tuple[str, str]]:
    """The models and benchmarks of results that were stored before Harmony looked for weak spots."""
    query = """SELECT model, benchmark FROM internal.pairs
               ANTI JOIN (FROM internal.spot_searches WHERE verdict IS NOT NULL)
                   USING (model, benchmark, result_id)
               WHERE role = 'main' ORDER BY benchmark, model"""
    with store.read() as db:
        return db.sql(query).fetchall()


def save_search(
    store: Store, key: SearchKey, cache_key: str, other_passes: list[str], outcome: FoundSpots
) -> None:
    """Store a search's spots and expected scores, in place of an earlier search of the same result."""
    search = StoredSearch(
        cache_key,
        other_passes,
        outcome.other_models,
        outcome.suspected,
        outcome.missable_gap,
        outcome.skip_reason,
    )
    spots = [{"kind": kind, **vars(spot), "positions": positions} for kind, spot, positions in outcome.spots]
    expected = {"position": np.arange(len(outcome.expected)), "expected_score": np.array(outcome.expected)}
    with store.write() as db:
        for table, rows in zip(TABLES, ([vars(search)], spots, expected), strict=True):
            db.execute(f"DELETE FROM internal.{table} WHERE {_THIS}", list(vars(key).values()))
            append(db, table, rows, **vars(key))  # type: ignore[arg-type]


def save_verdict(store: Store, key: SearchKey, verdict: str, reason: str) -> None:
    with store.write() as db:
        query = f"UPDATE internal.spot_searches SET verdict = ?, reason = ? WHERE {_THIS}"
        db.execute(query, [verdict, reason, *vars(key).values()])


def drop_other_searches(db: Connection, key: SearchKey) -> None:
    """Delete the searches of the pair's earlier results."""
    for table in TABLES:
        query = f"DELETE FROM internal.{table} WHERE model = ? AND benchmark = ? AND result_id != ?"
        db.execute(query, list(vars(key).values()))


def load_spots(store: Store, key: SearchKey, kind: str = "weak") -> list[WeakSpot]:
    query = f"FROM internal.spots WHERE {_THIS} AND kind = ? ORDER BY number"
    with store.reading(), store.read() as db:
        rows, given = fetch(db, query, *vars(key).values(), kind), given_names(store, key.benchmark)
    return [as_spot(row | {"name": given.get(row["name"], row["name"])}) for row in rows]


def load_spot_items(
    store: Store, model: str, benchmark: str, kinds: Sequence[str] = ("weak",)
) -> list[tuple[WeakSpot, list[str]]]:
    """The spots of a pair's current result, each with its items' ids."""
    with store.read() as db:
        if not (rows := fetch(db, _CURRENT, model, benchmark, list(kinds))):
            return []
        in_order = "SELECT id FROM internal.items WHERE item_set_id = ? ORDER BY position"
        ids = db.execute(in_order, [rows[0]["item_set_id"]]).fetchall()
    return [(as_spot(row), [ids[position][0] for position in row["positions"]]) for row in rows]


def load_spot_positions(
    store: Store, model: str, benchmark: str, kinds: Sequence[str] = ("weak",)
) -> list[tuple[WeakSpot, list[int]]]:
    """The same, each with its items' positions."""
    with store.read() as db:
        return [
            (as_spot(row), row["positions"]) for row in fetch(db, _CURRENT, model, benchmark, list(kinds))
        ]


def as_spot(row: Row) -> WeakSpot:
    values: Row = {field.name: row[field.name] for field in dataclasses.fields(WeakSpot)}
    values |= {name: tuple(row[name]) for name in ("keywords", "typical_failures")}
    return WeakSpot(**values)


def item_values(store: Store, pass_id: str, metric: str) -> Floats:
    """A pass's scores, in its items' order."""
    query = "SELECT value FROM internal.item_scores WHERE pass_id = ? AND metric = ? ORDER BY position"
    with store.read() as db:
        return np.asarray(db.execute(query, [pass_id, metric]).fetchnumpy()["value"])


def item_faults(store: Store, pass_id: str, accuracy_metric: str) -> dict[str, np.ndarray]:
    """Which items are `cut_off`, which `unparsed`, and which `truncated`."""
    with store.read() as db:
        columns = db.execute(_OUTPUTS, [pass_id, accuracy_metric]).fetchnumpy()
    return {name: np.asarray(values, dtype=bool) for name, values in columns.items()}


def predictive_graph(store: Store, subdomain_set_id: str) -> str | None:
    """The id of the set's neighbour graph, if that was made from a model's distributions."""
    query = """SELECT graph.id FROM internal.subdomain_sets
               JOIN internal.affinities graph ON graph.id = affinity_id
               WHERE subdomain_sets.id = ? AND graph.pass_id != subdomain_sets.item_set_id"""
    with store.read() as db:
        return next((row["id"] for row in fetch(db, query, subdomain_set_id)), None)
