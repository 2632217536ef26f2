"""Which watched run each model belongs to."""

from harmony_assets.records import Membership
from harmony_assets.store.database import Store
from harmony_assets.store.rows import fetch, put


def membership(store: Store, model: str) -> Membership | None:
    with store.read() as db:
        rows = fetch(db, "FROM internal.series_members WHERE model = ?", model)
    return Membership(**rows[0]) if rows else None


def members(store: Store, series: str) -> list[Membership]:
    """The earliest first."""
    with store.read() as db:
        rows = fetch(db, "FROM internal.series_members WHERE series = ? ORDER BY rank, model", series)
    return [Membership(**row) for row in rows]


def save_membership(store: Store, member: Membership) -> None:
    with store.write() as db:
        put(db, "series_members", vars(member))
