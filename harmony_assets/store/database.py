"""Connections to the store.

DuckDB lets one process open a file for writing, and even a reader shuts it out. So Harmony holds the
live file briefly and under a lock, and people open a published copy, for as long as they like.
"""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection
from filelock import FileLock

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.settings.workspace import ReadOnlyError, is_read_only
from harmony_assets.store import schema
from harmony_assets.store.arrays import ArrayCache
from harmony_assets.store.files import DiskFullError, atomic_write, is_disk_full
from harmony_assets.store.kept_open import KeptOpen
from harmony_assets.store.locks import Held, Holds, is_held
from harmony_assets.store.read_only import copy_of, is_locked

OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}
_NEW_FILE = {**OFFLINE, "storage_compatibility_version": "v1.0.0"}  # so that DuckDB 1.x opens it too
_RECENT_RECORDS = 6
_SMALL_STORE = 32_000_000  # bytes, which are copied in no time
_WAITED, _CONTENDED_SECONDS = "store.waited", 5  # a file that is touched by one who finds the store locked
_BYTES_A_SECOND = 20_000_000  # the most that a batch spends on copies, on average


class Store:
    """A workspace's results and its cache of arrays. A read-only workspace's are read from a copy."""

    def __init__(self, home: Path) -> None:
        self._home, self.read_only = home, is_read_only(home)
        self.snapshot = home / "harmony.duckdb"
        self.arrays = ArrayCache(home / "cache")
        self.journals = home / "store" / "journals"  # servers' answers that a pass has yet to commit
        self._live = home / "store" / "live.duckdb"
        self._locks = home / "store" / "locks"
        self._holds = Holds(home / "store" / "claims")
        self._rewrite_wanted = home / "store" / "rewrite-wanted"
        self._prepared = False
        self._batches, self._put_off, self._published_at = 0, False, 0.0
        self._engine: Connection | None = None
        self._kept = KeptOpen(partial(self._opened, read_only=False))
        self._shared = threading.local()  # the connection of `transaction` or `reading`
        self.recent: dict[str, object] = {}  # the last few large records that were read, by their ids
        self.spans: dict[tuple[str, str], dict[tuple[str, ...], tuple[int, ...]]] = {}  # see rows_of
        if self.read_only:
            self._use_copy()

    def _use_copy(self) -> None:
        self._copy = copy_of(self._live, self.snapshot, self._locks / "store.lock")
        self._live = self.snapshot = self._copy.file
        self._locks, self._rewrite_wanted = self._copy.folder / "locks", self._copy.folder / "rewrite-wanted"
        if not self.arrays.is_prepared:
            self.arrays = ArrayCache(self._copy.folder / "cache")

    @property
    def exists(self) -> bool:
        return self._live.exists() or self.snapshot.exists()

    def keep_at_hand(self, content_id: str, record: object) -> None:
        """Put a record in `recent`. Pair after pair needs the same ones, and an id's rows never change."""
        self.recent = dict([*self.recent.items(), (content_id, record)][-_RECENT_RECORDS:])

    def lock(self, name: str) -> FileLock:
        """A lock across processes, which a killed one gives up."""
        return FileLock(self._locks / f"{name}.lock", poll_interval=0.01)

    def is_locked(self, name: str) -> bool:
        """Whether a live process holds that lock. In a read-only workspace, it is one of its owner's."""
        if self.read_only:
            return is_locked(self._home / "store" / "locks" / f"{name}.lock")
        return is_held(self.lock(name))

    @contextmanager
    def hold(self, *names: str) -> Iterator[None]:
        """Mark names and ids as in use, so that they are not forgotten meanwhile."""
        with ExitStack() as stack:
            if self.read_only:
                raise ReadOnlyError(self._home)
            with self._explained():
                stack.enter_context(self._holds.hold(*names))
            yield

    @contextmanager
    def frozen(self) -> Iterator[Held]:
        """What live processes have marked as in use. They can mark nothing more until this ends."""
        with self._explained(), self._holds.frozen() as held:
            yield held

    @contextmanager
    def read(self) -> Iterator[Connection]:
        if shared := getattr(self._shared, "db", None):
            yield shared
            return
        with self._connection(read_only=True) as db:
            yield db

    @contextmanager
    def write(self, *, derived: bool = False) -> Iterator[Connection]:
        """One transaction: all of it is stored, or none.

        A read-only workspace refuses it, unless it is `derived`: worked out from what is stored, and so no
        loss if it lasts only as long as this process.
        """
        if shared := getattr(self._shared, "db", None):
            yield shared
            return
        if self.read_only and not derived:
            raise ReadOnlyError(self._home)
        with self._connection(read_only=False) as db, _writing(db):
            yield db

    def transaction(self, *, derived: bool = False) -> AbstractContextManager[None]:
        """The reads and writes inside are one transaction. Take no other lock there: it could deadlock."""
        return self._sharing(self.write(derived=derived))

    def reading(self) -> AbstractContextManager[None]:
        """As `transaction`, for reads alone. Opening the file costs more than most queries."""
        return self._sharing(self.read())

    @contextmanager
    def _sharing(self, connection: AbstractContextManager[Connection]) -> Iterator[None]:
        with connection as db:
            outer, self._shared.db = getattr(self._shared, "db", None), db
            try:
                yield
            finally:
                self._shared.db = outer

    @contextmanager
    def erase(self) -> Iterator[Connection]:
        """A transaction whose deleted rows leave the files too, the next time the store is published."""
        with self.write() as db:
            self._rewrite_wanted.touch()
            yield db

    def publish(self, *, force: bool = False) -> Path:
        """Bring the copy that people query up to date. Those who have it open keep the one they opened."""
        if self._batches and not force and not self._is_copy_due():
            self._put_off = True
            return self.snapshot
        self._kept.close()
        with self._exclusive():
            if _journal(self._live).exists():
                with self._connect(read_only=False) as db:
                    db.execute("CHECKPOINT")
            if self._rewrite_wanted.exists():
                self._rewrite()
            if force or _stamp(self.snapshot) != _stamp(self._live):
                with atomic_write(self.snapshot) as draft:
                    shutil.copy2(self._live, draft)
                    _journal(self.snapshot).unlink(missing_ok=True)  # it belongs to the copy being replaced
        self._put_off, self._published_at = False, time.monotonic()
        return self.snapshot

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Many queries in a row. The file is opened less often, and a large one is published less often.

        What `publish` put off is done at the end.
        """
        self._batches += 1
        self._published_at = time.monotonic()
        try:
            yield
        except BaseException:
            with suppress(HarmonyError):  # the first error says more
                self._end_batch()
            raise
        self._end_batch()

    def _end_batch(self) -> None:
        self._batches -= 1
        if not self._batches:
            self._kept.close()
        if self._put_off and not self._batches:
            self.publish()

    def _is_copy_due(self) -> bool:
        _, size = _stamp(self._live) or (0, 0)
        return size <= _SMALL_STORE or time.monotonic() - self._published_at >= size / _BYTES_A_SECOND

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._explained():
            if is_held(lock := self.lock("store")):
                (self._locks / _WAITED).touch()
            with lock:
                if not self._prepared:
                    self._prepare()
                yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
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
            if 0 < version < len(schema.MIGRATIONS) and not self.read_only:
                self._connect(read_only=False).close()  # folds the journal in
                with atomic_write(self._live.with_name(f"format-{version}.duckdb")) as draft:
                    shutil.copy2(self._live, draft)
            with self._attached(read_only=False) as db, _writing(db):
                schema.upgrade(db, views)
        self._prepared = True

    def _create(self) -> None:
        """From the published copy if only that is left, so that an empty store never replaces it."""
        _journal(self._live).unlink(missing_ok=True)
        with atomic_write(self._live) as draft:
            if self.snapshot.exists():
                shutil.copy2(self.snapshot, draft)
            else:
                duckdb.connect(draft, config=_NEW_FILE).close()

    def _rewrite(self) -> None:
        """DuckDB leaves deleted rows in its file, so the rest are copied to a new one."""
        for older in self._live.parent.glob("format-*.duckdb"):
            older.unlink()
        with atomic_write(self._live) as draft:
            _journal(draft).unlink(missing_ok=True)
            source = str(self._live).replace("'", "''")
            try:
                with duckdb.connect(draft, config=_NEW_FILE) as db:
                    (name,) = db.sql("SELECT current_database()").fetchall()[0]
                    db.execute(f"ATTACH '{source}' AS source (READ_ONLY)")
                    db.execute(f'COPY FROM DATABASE source TO "{name}"; CHECKPOINT')
            finally:
                _journal(draft).unlink(missing_ok=True)
        self._rewrite_wanted.unlink()

    @contextmanager
    def _connection(self, *, read_only: bool) -> Iterator[Connection]:
        """The live file. In a batch it is kept open, unless another process has lately had to wait for it."""
        if self._batches and not self.read_only and not self._is_contended():
            with self._explained(), self._kept.use() as db:
                yield db
        else:
            with self._opened(read_only=read_only) as db:
                yield db

    @contextmanager
    def _opened(self, *, read_only: bool) -> Iterator[Connection]:
        with self._exclusive(), self._attached(read_only=read_only) as db:
            yield db

    def _is_contended(self) -> bool:
        waited, _ = _stamp(self._locks / _WAITED) or (0, 0)
        return time.time() - waited / 1e9 < _CONTENDED_SECONDS

    @contextmanager
    def _attached(self, *, read_only: bool) -> Iterator[Connection]:
        """Starting DuckDB costs several times what attaching the file does, so one is kept running."""
        engine, self._engine = self._engine or duckdb.connect(config=OFFLINE), None
        path = str(self._live).replace("'", "''")
        try:
            engine.execute(f"ATTACH '{path}' AS live (TYPE duckdb{', READ_ONLY' * read_only})")
            with engine.cursor() as db:
                db.execute("USE live")
                yield db
            with suppress(duckdb.Error):  # no room to fold the journal in, which holds what was committed
                engine.execute("DETACH live")
                self._engine = engine
        finally:
            if self._engine is None:
                engine.close()

    def _connect(self, *, read_only: bool) -> Connection:
        return duckdb.connect(self._live, read_only=read_only, config=OFFLINE)

    def _explain(self, error: Exception) -> HarmonyError:
        if is_disk_full(error, self._live.parent):
            return DiskFullError(self.snapshot.parent)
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


@contextmanager
def _writing(db: Connection) -> Iterator[None]:
    """A transaction. After an error its connection is closed, which rolls it back."""
    db.begin()
    yield
    db.commit()


def _journal(database: Path) -> Path:
    return database.with_name(database.name + ".wal")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
