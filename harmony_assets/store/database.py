"""Connections to the store.

DuckDB lets one process open a file for writing, and even a reader shuts it out. So Harmony holds the
live file briefly and under a lock, and people open a published copy, for as long as they like.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection
from filelock import FileLock

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.store import schema
from harmony_assets.store.arrays import ArrayCache
from harmony_assets.store.files import replacing

OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}


class Store:
    """A workspace's results and its cache of arrays."""

    def __init__(self, home: Path) -> None:
        self.snapshot = home / "harmony.duckdb"
        self.arrays = ArrayCache(home / "cache")
        self._live = home / "store" / "live.duckdb"
        self._locks = home / "store" / "locks"
        self._prepared = False

    @property
    def exists(self) -> bool:
        return self._live.exists() or self.snapshot.exists()

    def lock(self, name: str) -> FileLock:
        """A lock across processes, which a killed one gives up."""
        return FileLock(self._locks / f"{name}.lock")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._exclusive(), self._connect(read_only=True) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction: all of it is stored, or none."""
        with self._exclusive(), self._transaction() as db:
            yield db

    def publish(self, *, force: bool = False) -> Path:
        """Bring the copy that people query up to date. Those who have it open keep the one they opened."""
        with self._exclusive():
            if _journal(self._live).exists():
                with self._connect(read_only=False) as db:
                    db.execute("CHECKPOINT")
            if force or _stamp(self.snapshot) != _stamp(self._live):
                with replacing(self.snapshot) as draft:
                    shutil.copy2(self._live, draft)
                    _journal(self.snapshot).unlink(missing_ok=True)  # it belongs to the copy being replaced
        return self.snapshot

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            with self.lock("store"):
                if not self._prepared:
                    self._prepare()
                yield
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException, OSError) as error:
            raise self._explain(error) from error

    def _prepare(self) -> None:
        self.arrays.prepare()
        if not self._live.exists():
            self._create()
        views = schema.views_sql(self.arrays.distributions_glob)
        with self._connect(read_only=True) as db:
            version, _ = schema.stored_format(db)
            current = schema.is_current(db, views)
        if not current:
            if 0 < version < len(schema.MIGRATIONS):
                self._connect(read_only=False).close()  # folds the journal in
                shutil.copy2(self._live, self._live.with_name(f"format-{version}.duckdb"))
            with self._transaction() as db:
                schema.upgrade(db, views)
        self._prepared = True

    def _create(self) -> None:
        """From the published copy if only that is left, so that an empty store never replaces it."""
        _journal(self._live).unlink(missing_ok=True)
        with replacing(self._live) as draft:
            if self.snapshot.exists():
                shutil.copy2(self.snapshot, draft)
            else:  # the older storage format lets DuckDB 1.x open the file too
                duckdb.connect(draft, config={**OFFLINE, "storage_compatibility_version": "v1.0.0"}).close()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._connect(read_only=False) as db:
            db.begin()
            yield db
            db.commit()

    def _connect(self, *, read_only: bool) -> Connection:
        return duckdb.connect(self._live, read_only=read_only, config=OFFLINE)

    def _explain(self, error: Exception) -> HarmonyError:
        if "lock on file" in str(error):
            return TransientError(
                f"Another program has {self._live} open.\nClose it there, and query {self.snapshot} instead."
            )
        if "not a valid DuckDB" in str(error) or "Corrupt" in str(error):
            return HarmonyError(
                f"{self._live} is damaged.\nMove it away: Harmony then carries on from {self.snapshot}."
            )
        return TransientError(
            f"Could not use the store in {self._live.parent}: {str(error).splitlines()[0]}\n"
            "What was stored before is whole. Check free space and permissions, and run the command again."
        )


def _journal(database: Path) -> Path:
    return database.with_name(database.name + ".wal")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
