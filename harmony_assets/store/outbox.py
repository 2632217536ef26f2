"""The queue of results that have yet to reach MLflow. Each is safe in the store before delivery is tried."""

import uuid
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection as Connection

from harmony_assets.store.database import Store
from harmony_assets.store.findings import Topic
from harmony_assets.store.rows import Row, fetch, now, put

_THIS = "target = ? AND model = ? AND benchmark = ? AND result_id = ?"
_REFUSED = "target = ? AND delivered_at IS NOT NULL AND error IS NOT NULL"
_REFUSED_FINDINGS = "delivered_to = ? AND refusal IS NOT NULL"


@dataclass(frozen=True)
class Delivery:
    """One result on its way to the MLflow at `target`."""

    target: str
    model: str
    benchmark: str
    result_id: str
    ticket: str | None = field(default=None, compare=False)  # new each time that it is queued

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.target, self.model, self.benchmark, self.result_id


def enqueue(db: Connection, delivery: Delivery) -> None:
    """Queue a delivery, unless it is already waiting or done."""
    if not _known(db, delivery):
        _queue(db, delivery)


def requeue(store: Store, target: str, model: str, benchmark: str) -> None:
    """Have a pair delivered again, even if a delivery of it is under way. An unscored pair is left alone."""
    query = "SELECT result_id FROM internal.pairs WHERE model = ? AND benchmark = ? AND role = 'main'"
    with store.write() as db:
        for row in fetch(db, query, model, benchmark):
            _queue(db, Delivery(target, model, benchmark, row["result_id"]))


def is_enqueued(store: Store, delivery: Delivery) -> bool:
    with store.read() as db:
        return _known(db, delivery)


def pending(store: Store, target: str) -> dict[Delivery, str | None]:
    """Each waiting delivery, with the error of its last try."""
    query = """SELECT target, model, benchmark, result_id, ticket, error FROM internal.deliveries
               WHERE target = ? AND delivered_at IS NULL ORDER BY model, benchmark"""
    with store.read() as db:
        return {Delivery(*row[:-1]): row[-1] for row in db.execute(query, [target]).fetchall()}


def settle(store: Store, delivery: Delivery, error: str | None = None, refusal: str | None = None) -> None:
    """Record a try at one of `pending`. If the pair was queued again meanwhile, it stays waiting.

    After an `error` it waits too. With a `refusal` it is done, and keeps that as its error.
    """
    with store.write() as db:
        db.execute(
            f"""UPDATE internal.deliveries SET delivered_at = ?, error = ?
                WHERE {_THIS} AND ticket IS NOT DISTINCT FROM ?""",
            [None if error else now(), error or refusal, *delivery.key, delivery.ticket],
        )


def refused(store: Store, target: str) -> dict[tuple[str, str], list[str]]:
    """The places that refused a result or findings, by model and benchmark. A study has neither."""
    query = f"""SELECT model, benchmark, error FROM internal.deliveries WHERE {_REFUSED}
                UNION SELECT model, benchmark, refusal FROM internal.findings WHERE {_REFUSED_FINDINGS}
                ORDER BY ALL"""
    places: dict[tuple[str, str], list[str]] = {}
    with store.read() as db:
        for model, benchmark, refusal in db.execute(query, [target, target]).fetchall():
            places.setdefault((model, benchmark), []).extend(refusal.splitlines())
    return places


def requeue_refused(store: Store, target: str) -> list[Topic]:
    """Have all that was refused wait again. Returns the findings among it."""
    query = f"SELECT name, model, benchmark FROM internal.findings WHERE {_REFUSED_FINDINGS}"
    with store.write() as db:
        topics = fetch(db, query, target)
        db.execute(f"UPDATE internal.findings SET delivered_to = NULL WHERE {_REFUSED_FINDINGS}", [target])
        db.execute(
            f"UPDATE internal.deliveries SET delivered_at = NULL, error = NULL WHERE {_REFUSED}", [target]
        )
    return [Topic(**topic) for topic in topics]


def conditions(store: Store, result_id: str) -> Row:
    """All that shapes a result besides its checkpoint. The points of one curve must agree on it."""
    query = """SELECT p.precision, r.method_version, r.metric, r.accuracy_metric, p.item_set_id AS items,
                      p.settings AS pass_settings, r.settings
               FROM internal.results r JOIN internal.passes p ON p.id = r.pass_id WHERE r.id = ?"""
    with store.read() as db:
        return next(iter(fetch(db, query, result_id)), {})


def _queue(db: Connection, delivery: Delivery) -> None:
    put(db, "deliveries", {**vars(delivery), "ticket": uuid.uuid4().hex, "delivered_at": None, "error": None})


def _known(db: Connection, delivery: Delivery) -> bool:
    return bool(fetch(db, f"FROM internal.deliveries WHERE {_THIS}", *delivery.key))
