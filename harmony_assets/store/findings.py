"""The stored findings of studies and audits.

Their rows are kept as JSON, so a new column needs no migration. A view gives them their types:

    CREATE OR REPLACE VIEW example AS
    SELECT unnest(from_json(cells, '{"model": "VARCHAR", "score": "DOUBLE"}'))
    FROM internal.finding_rows WHERE shown_in = 'example';
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from harmony_assets.findings import Findings
from harmony_assets.ids import content_id
from harmony_assets.store.database import Store
from harmony_assets.store.rows import append, fetch, now, put

_THIS = "name = ? AND model = ? AND benchmark = ?"


@dataclass(frozen=True)
class Topic:
    """The key of stored findings: a study's or an audit's name, and its pair if it is about one."""

    name: str
    model: str = ""
    benchmark: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.model, self.benchmark


@dataclass(frozen=True)
class CacheEntry:
    """What decides whether a topic's stored findings are current."""

    cache_key: str  # a hash of all that the findings were made from
    announced: bool  # Dagster has recorded them


def cache_entry(store: Store, topic: Topic) -> CacheEntry | None:
    with store.read() as db:
        rows = fetch(
            db, f"SELECT basis AS cache_key, announced FROM internal.findings WHERE {_THIS}", *topic.key
        )
    return CacheEntry(**rows[0]) if rows else None


def load_findings(store: Store, topic: Topic) -> Findings | None:
    query = f"SELECT shown_in, cells FROM internal.finding_rows WHERE {_THIS} ORDER BY position"
    with store.read() as db:
        heads = fetch(db, f"FROM internal.findings WHERE {_THIS}", *topic.key)
        rows = db.execute(query, topic.key).fetchall()
    if not heads:
        return None
    findings = Findings(
        tuple(heads[0]["sentences"]),
        {name: [] for name in heads[0]["views"]},
        json.loads(heads[0]["metrics"]),
    )
    for view, cells in rows:
        findings.tables[view].append(json.loads(cells))
    return findings


def save_findings(store: Store, topic: Topic, cache_key: str, findings: Findings) -> None:
    """Store findings in place of the topic's earlier ones. They then wait for Dagster and MLflow."""
    listed = [(view, row) for view, table in findings.tables.items() for row in table]
    rows = [
        {"shown_in": view, "position": position, "cells": json.dumps(row, allow_nan=False)}
        for position, (view, row) in enumerate(listed)
    ]
    head = {
        "basis": cache_key,
        "sentences": list(findings.sentences),
        "views": list(findings.tables),
        "metrics": json.dumps(findings.metrics, allow_nan=False),
        "found_at": now(),
        "announced": False,
        "delivered_to": None,
    }
    with store.write(derived=True) as db:
        db.execute(f"DELETE FROM internal.finding_rows WHERE {_THIS}", topic.key)
        append(db, "finding_rows", rows, **vars(topic))
        put(db, "findings", vars(topic) | head)


def announce_findings(store: Store, topic: Topic, cache_key: str) -> None:
    """Note that Dagster has recorded these findings, unless they were replaced meanwhile."""
    with store.write() as db:
        db.execute(
            f"UPDATE internal.findings SET announced = true WHERE {_THIS} AND basis = ?",
            [*topic.key, cache_key],
        )


def undelivered(store: Store, target: str) -> dict[Topic, str]:
    """The topics whose findings the MLflow at `target` lacks, each with its cache key."""
    query = """SELECT name, model, benchmark, basis FROM internal.findings
               WHERE delivered_to IS DISTINCT FROM ? ORDER BY model, benchmark, name"""
    with store.read() as db:
        return {Topic(*row[:3]): row[3] for row in db.execute(query, [target]).fetchall()}


def settle(store: Store, cache_keys: Mapping[Topic, str], target: str, refusal: str | None = None) -> None:
    """Note that these findings were sent to `target`. Any that were replaced meanwhile stay waiting."""
    with store.write() as db:
        db.executemany(
            f"UPDATE internal.findings SET delivered_to = ?, refusal = ? WHERE {_THIS} AND basis = ?",
            [[target, refusal, *topic.key, cache_key] for topic, cache_key in cache_keys.items()],
        )


def results_hash(store: Store) -> str | None:
    """A hash of every pair's result and of what is known of the models. None without results."""
    queries = (
        "SELECT model, benchmark, role, result_id, subdomain_source, private FROM internal.current",
        "SELECT name, family, parameters, step, tokens_seen FROM internal.models "
        "WHERE name IN (SELECT model FROM internal.pairs)",
        "SELECT model, series, rank, step FROM internal.series_members",
    )
    with store.read() as db:
        parts = [db.sql(f"{query} ORDER BY ALL").fetchall() for query in queries]
    return content_id(parts) if parts[0] else None
