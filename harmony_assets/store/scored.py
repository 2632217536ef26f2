"""What each pair's current result was made from. Reading it needs no weights, cache or benchmark file."""

from collections.abc import Sequence
from dataclasses import dataclass

from harmony_assets.benchmarks.items import Item
from harmony_assets.store.database import Store
from harmony_assets.store.rows import fetch


@dataclass(frozen=True)
class ScoredPair:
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


def scored_pairs(store: Store, models: Sequence[str]) -> list[ScoredPair]:
    """By model and then benchmark."""
    query = """SELECT model, benchmark, result_id, pass_id, c.item_set_id, subdomain_set_id, subdomain_source,
                      n, metric, accuracy_metric, c.protocol, c.fingerprint, c.precision,
                      pass.settings AS pass_settings, private
               FROM internal.current c JOIN internal.passes pass ON pass.id = c.pass_id
               WHERE role = 'main' AND model IN (SELECT unnest(?::VARCHAR[])) ORDER BY model, benchmark"""
    with store.read() as db:
        return [ScoredPair(**row) for row in fetch(db, query, list(models))]


def load_item_set(store: Store, item_set_id: str) -> list[Item]:
    query = (
        "SELECT * EXCLUDE (item_set_id, position) FROM internal.items WHERE item_set_id = ? ORDER BY position"
    )
    with store.read() as db:
        rows = fetch(db, query, item_set_id)
    return [
        Item(**{**row, "choices": tuple(row["choices"]), "accepted": tuple(row["accepted"])}) for row in rows
    ]
