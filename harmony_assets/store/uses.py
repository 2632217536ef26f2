"""Which pair each stored thing was made for."""

from collections.abc import Collection

from harmony_assets.store.database import Store
from harmony_assets.store.rows import append, fetch


def record_uses(store: Store, model: str, benchmark: str, ids: Collection[str]) -> None:
    with store.write() as db:
        known = fetch(db, "SELECT id FROM internal.uses WHERE model = ? AND benchmark = ?", model, benchmark)
        new = sorted(set(ids) - {row["id"] for row in known})
        append(db, "uses", {"id": new}, model=model, benchmark=benchmark)


def claim_name(*, model: str = "", benchmark: str = "") -> str:
    """What a process claims while it works on a model, a benchmark or a pair."""
    return f"{benchmark}|{model}"
