"""The sensors' queue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harmony_assets.store.database import Store
from harmony_assets.store.rows import append, fetch

State = Literal["waiting", "queued", "running", "done", "failed"]


@dataclass(frozen=True)
class Entry:
    """Where one watched checkpoint stands on one benchmark."""

    source: str
    benchmark: str
    series: str
    stamp: str
    state: State = "queued"
    reason: str | None = None
    failures: int = 0
    starts: int = 0  # since it last came to an end: they add up when its process keeps dying
    retry_at: float | None = None
    settings: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.source, self.benchmark


def entries(store: Store, source: str | None = None) -> dict[tuple[str, str], Entry]:
    with store.read() as db:
        rows = fetch(db, "FROM internal.watched WHERE source = coalesce(?, source)", source)
    return {entry.key: entry for entry in (Entry(**row) for row in rows)}


def save(store: Store, changed: Sequence[Entry], dropped: Sequence[Entry] = ()) -> None:
    if not changed and not dropped:
        return
    sources, benchmarks = zip(*(entry.key for entry in (*changed, *dropped)), strict=True)
    with store.write() as db:
        db.execute(
            """DELETE FROM internal.watched old USING (SELECT unnest(?) AS source, unnest(?) AS benchmark) new
               WHERE old.source = new.source AND old.benchmark = new.benchmark""",
            [sources, benchmarks],
        )
        append(db, "watched", [vars(entry) for entry in changed])
