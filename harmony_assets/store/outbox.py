"""What still has to reach MLflow. A result is safe in the store before any delivery is tried."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection as Connection

from harmony_assets.store.database import Store
from harmony_assets.store.rows import fetch, now, put

_THIS = "target = ? AND model = ? AND benchmark = ? AND result_id = ?"


@dataclass(frozen=True)
class Delivery:
    target: str
    model: str
    benchmark: str
    result_id: str


def enqueue(db: Connection, delivery: Delivery) -> None:
    if not _known(db, delivery):
        put(db, "deliveries", {**vars(delivery), "delivered_at": None, "error": None})


def is_enqueued(store: Store, delivery: Delivery) -> bool:
    with store.read() as db:
        return _known(db, delivery)


def pending(store: Store, target: str) -> dict[Delivery, str | None]:
    """Each waiting delivery, with the error of its last try."""
    query = """SELECT target, model, benchmark, result_id, error FROM internal.deliveries
               WHERE target = ? AND delivered_at IS NULL ORDER BY model, benchmark"""
    with store.read() as db:
        return {Delivery(*row[:-1]): row[-1] for row in db.execute(query, [target]).fetchall()}


def settle(store: Store, delivery: Delivery, error: str | None = None) -> None:
    """Record a try. If the pair has moved on meanwhile, its newer delivery stays waiting."""
    with store.write() as db:
        db.execute(
            f"UPDATE internal.deliveries SET delivered_at = ?, error = ? WHERE {_THIS}",
            [None if error else now(), error, *vars(delivery).values()],
        )


def _known(db: Connection, delivery: Delivery) -> bool:
    return bool(fetch(db, f"FROM internal.deliveries WHERE {_THIS}", *vars(delivery).values()))
