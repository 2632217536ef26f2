"""Results, and the pointer from each pair to its current ones."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harmony_assets.records import Partition, Result, SubdomainResult
from harmony_assets.store import outbox, spots
from harmony_assets.store.database import Store
from harmony_assets.store.rows import Row, append, fetch, find, now, put
from harmony_assets.store.subdomains import group_set_id

if TYPE_CHECKING:
    from harmony_assets.method.assessment import Harmony

REFERENCE = "reference"  # the role of a result on a watched run's frozen set, which its review sets

_JSON_COLUMNS = ("settings", "metrics", "flags")
_SPOT_LISTS = {"weak": "weak_spots", "lags": "lags", "leads": "leads"}
_INTERVALS = ("harmony_interval", "chance_band", "refit_range", "weakest_interval")

# Given the ids, DuckDB filters each table as it reads. Through the view it joins every pair's rows first.
_ITEMS = """
SELECT
    $5 AS model, $6 AS benchmark, item.id AS item_id, "group" AS item_group, subdomain, value AS score,
    coalesce(named.given, part.name) AS subdomain_name, position, passage, question, choices, answer,
    prediction, tied, truncated, log_likelihoods, x, y, accepted, response, parsed, expected_score, rationale,
    internal.status(accuracy, cut_off, response, parsed) AS status
FROM (FROM internal.items WHERE item_set_id = $1) item
JOIN (FROM internal.item_scores WHERE pass_id = $2 AND metric = $3) USING (position)
JOIN (FROM internal.item_outputs WHERE pass_id = $2) USING (position)
JOIN (
    SELECT position, value AS accuracy FROM internal.item_scores
    WHERE pass_id = $2 AND metric = (SELECT accuracy_metric FROM internal.results WHERE id = $7)
) USING (position)
LEFT JOIN (FROM internal.memberships WHERE subdomain_set_id = $4) USING (position)
LEFT JOIN (FROM internal.subdomains WHERE subdomain_set_id = $4) part ON part.number = subdomain
LEFT JOIN (FROM internal.names_in_force WHERE benchmark = $6) named ON named.generated = part.name
LEFT JOIN (
    SELECT position, expected_score FROM internal.expected_scores
    WHERE model = $5 AND benchmark = $6 AND result_id = $7
) USING (position)
ORDER BY position
"""


@dataclass(frozen=True)
class Outcome:
    """The part of a result that needs no subdomains."""

    pass_id: str
    metric: str
    accuracy_metric: str
    n: int
    accuracy: float
    stderr: float | None
    metrics: dict[str, float]
    chance: float | None
    ties: int
    truncated: int
    unparsed: int
    flags: dict[str, str]
    settings: dict[str, Any]
    method_version: int
    group_stderr: float | None = None
    cut_off: int = 0
    stderr_floor: float | None = None


@dataclass(frozen=True)
class Pointer:
    """The result that a pair has in one role, and where its subdomains came from."""

    result_id: str
    subdomain_source: str


@dataclass(frozen=True)
class ScoredPair:
    """What a pair's current result was made from. Reading it needs no weights, cache or benchmark file."""

    model: str
    benchmark: str
    result_id: str
    pass_id: str
    item_set_id: str
    subdomain_set_id: str
    subdomain_source: str
    n: int
    metric: str
    accuracy_metric: str
    protocol: str
    fingerprint: str
    precision: str | None
    pass_settings: str  # JSON
    private: bool


def has_result(store: Store, result_id: str) -> bool:
    with store.read() as db:
        return find(db, "results", result_id) is not None


def load_outcome(store: Store, result_id: str) -> Outcome:
    with store.read() as db:
        (row,) = fetch(db, "FROM internal.results WHERE id = ?", result_id)
    row |= {column: json.loads(row[column]) for column in _JSON_COLUMNS}
    return Outcome(**{field.name: row[field.name] for field in dataclasses.fields(Outcome)})


def current_rows(store: Store, model: str, benchmark: str) -> dict[str, Row]:
    """By role, what each of a pair's results was made from."""
    with store.read() as db:
        rows = fetch(db, "FROM internal.current WHERE model = ? AND benchmark = ?", model, benchmark)
    return {row["role"]: row | {"settings": json.loads(row["settings"])} for row in rows}


def scored_checkpoint(store: Store, model: str, benchmark: str) -> str | None:
    """The id of the checkpoint that the pair's result is of. None if it has no result."""
    query = """SELECT checkpoint_id FROM internal.pairs JOIN internal.results ON results.id = result_id
               JOIN internal.passes ON passes.id = pass_id
               WHERE model = ? AND benchmark = ? AND role = 'main'"""
    with store.read() as db:
        return next((row["checkpoint_id"] for row in fetch(db, query, model, benchmark)), None)


def scored_pairs(store: Store, models: Sequence[str]) -> list[ScoredPair]:
    """These models' scored pairs, by model and then benchmark."""
    query = """SELECT model, benchmark, result_id, pass_id, c.item_set_id, subdomain_set_id, subdomain_source,
                      n, metric, accuracy_metric, c.protocol, c.fingerprint, c.precision,
                      pass.settings AS pass_settings, private
               FROM internal.current c JOIN internal.passes pass ON pass.id = c.pass_id
               WHERE role = 'main' AND model IN (SELECT unnest(?::VARCHAR[])) ORDER BY model, benchmark"""
    with store.read() as db:
        return [ScoredPair(**row) for row in fetch(db, query, list(models))]


def load_partitions(store: Store, result_ids: Sequence[str]) -> list[Partition]:
    """What those of these results that are stored say by themselves."""
    query = """SELECT subdomain_set_id, item_set_id, verdict, reason, p_value, spread
               FROM internal.results JOIN internal.passes ON passes.id = pass_id
               WHERE list_contains($1, results.id) ORDER BY list_position($1, results.id)"""
    with store.read() as db:
        rows = db.execute(query, [list(result_ids)]).fetchall()
    return [
        Partition("groups" if set_id == group_set_id(item_set_id) else "subdomains", *said)
        for set_id, item_set_id, *said in rows
    ]


def save_result(
    store: Store, result_id: str, set_id: str, outcome: Outcome, harmony: "Harmony | str"
) -> None:
    """Store a result, unless it is there. `harmony` is the assessment, or the reason why there is none."""
    row = {**vars(outcome), "id": result_id, "subdomain_set_id": set_id, "scored_at": now()}
    row |= {column: json.dumps(row[column], allow_nan=False) for column in _JSON_COLUMNS}
    subdomains: list[Row] = []
    if isinstance(harmony, str):
        row |= {"verdict": "inconclusive", "reason": harmony}
    else:
        same = ("verdict", "reason", "balance", "spread", "p_value", "items_needed", *_INTERVALS[1:])
        row |= {name: getattr(harmony, name) for name in same}
        row |= {"harmony": harmony.value, "harmony_interval": harmony.interval}
        row["weakest"] = harmony.weakest.label if harmony.weakest else None
        subdomains = [
            {"number": part.label, "size": part.size, "score": part.score, "weak": part.weak}
            | {"low": part.interval[0], "high": part.interval[1]}
            for part in harmony.subdomains
        ]
    with store.write() as db:
        if not find(db, "results", result_id):
            put(db, "results", row)
            append(db, "subdomain_results", subdomains, result_id=result_id)


def announced_pointers(store: Store, model: str, benchmark: str) -> dict[str, Pointer]:
    """A pair's pointers by role, if Dagster has recorded them."""
    query = """SELECT role, result_id, subdomain_source FROM internal.pairs
               WHERE model = ? AND benchmark = ? AND role != ? AND announced"""
    with store.read() as db:
        return {row.pop("role"): Pointer(**row) for row in fetch(db, query, model, benchmark, REFERENCE)}


_KEEP_REVIEW = """
    INSERT OR REPLACE INTO internal.former_reviews
    SELECT model, benchmark, checkpoint_id, comparisons, review.notes
    FROM internal.reviews review JOIN internal.current USING (model, benchmark)
    WHERE model = ? AND benchmark = ? AND role = 'main'"""


def point(store: Store, model: str, benchmark: str, by_role: Mapping[str, Pointer], target: str) -> None:
    """Move a pair to these results and, in the same transaction, queue it for the MLflow at `target`."""
    with store.write() as db:
        same = "FROM internal.pairs WHERE model = ? AND benchmark = ? AND role = 'main' AND result_id = ?"
        moved = not fetch(db, same, model, benchmark, by_role["main"].result_id)
        if moved:
            spots.drop_other_searches(db, spots.SearchKey(model, benchmark, by_role["main"].result_id))
            db.execute(_KEEP_REVIEW, [model, benchmark])
            for table in ("reviews", "findings", "finding_rows"):  # they describe the result before
                db.execute(
                    f"DELETE FROM internal.{table} WHERE model = ? AND benchmark = ?", [model, benchmark]
                )
        db.execute(
            "DELETE FROM internal.pairs WHERE model = ? AND benchmark = ? AND NOT list_contains(?, role)",
            [model, benchmark, list(by_role) if moved else [*by_role, REFERENCE]],
        )
        for role, pointer in by_role.items():
            key = {"model": model, "benchmark": benchmark, "role": role}
            put(db, "pairs", {**key, **vars(pointer), "announced": False})
        outbox.enqueue(db, outbox.Delivery(target, model, benchmark, by_role["main"].result_id))


def announce(store: Store, model: str, benchmark: str) -> None:
    """Note that Dagster has recorded a pair. Until then it is unfinished, so a run cut off is made again."""
    with store.write() as db:
        db.execute(
            "UPDATE internal.pairs SET announced = true WHERE model = ? AND benchmark = ?", [model, benchmark]
        )


def load_results(
    store: Store,
    models: Sequence[str] | None = None,
    benchmarks: Sequence[str] | None = None,
    *,
    role: str = "main",
) -> list[Result]:
    """The current result of each pair, by model and then benchmark."""
    where = """WHERE ($1::VARCHAR[] IS NULL OR list_contains($1, model))
               AND ($2::VARCHAR[] IS NULL OR list_contains($2, benchmark))"""
    with store.read() as db:
        rows = fetch(db, f"FROM internal.concluded {where} ORDER BY model, benchmark", models, benchmarks)
        parts = fetch(db, f"FROM internal.current_subdomains {where} ORDER BY number", models, benchmarks)
        query = f"SELECT * EXCLUDE (positions) FROM internal.current_spots {where} ORDER BY number"
        spot_rows = fetch(db, query, models, benchmarks)
    subdomains, lists = defaultdict(list), {_key(row): row for row in rows}
    for row in rows:
        row |= {name: [] for name in _SPOT_LISTS.values()}
    for spot in spot_rows:
        lists[spot["model"], spot["benchmark"], "main"][_SPOT_LISTS[spot["kind"]]].append(spots.as_spot(spot))
    for part in parts:
        subdomains[_key(part)].append(_subdomain(part))
    results = {_key(row): _result(row, subdomains[_key(row)]) for row in rows}
    return [
        dataclasses.replace(
            result, by_group=results.get((model, benchmark, "groups")) if role == "main" else None
        )
        for (model, benchmark, its_role), result in results.items()
        if its_role == role
    ]


def load_items(store: Store, model: str, benchmark: str) -> list[Row]:
    """The pair's rows of the `item_results` view."""
    pair = "FROM internal.current WHERE model = ? AND benchmark = ? AND role = 'main'"
    with store.read() as db:
        for row in fetch(db, pair, model, benchmark):
            ids = row["item_set_id"], row["pass_id"], row["metric"], row["subdomain_set_id"]
            return fetch(db, _ITEMS, *ids, model, benchmark, row["result_id"])
    return []


def _key(row: Row) -> tuple[str, str, str]:
    return row["model"], row["benchmark"], row["role"]


def _subdomain(row: Row) -> SubdomainResult:
    lists = {"keywords": tuple(row["keywords"]), "typical_items": tuple(row["typical_items"])}
    return SubdomainResult(
        row["number"], row["name"], row["size"], row["score"], (row["low"], row["high"]), row["weak"], **lists
    )


def _result(row: Row, subdomains: list[SubdomainResult]) -> Result:
    values = {field.name: row.get(field.name) for field in dataclasses.fields(Result)}
    changed: Row = {column: json.loads(row[column]) for column in _JSON_COLUMNS}
    changed |= {column: row[column] and tuple(row[column]) for column in _INTERVALS}
    changed |= {
        "weakest": row["weakest_name"],
        "checkpoint": row["checkpoint_id"],
        "scored_at": row["scored_at"].isoformat(timespec="seconds") + "Z",
        "subdomains": tuple(subdomains),
    }
    return Result(**{**values, **changed})
