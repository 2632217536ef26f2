"""Reading a workspace that cannot be written, through a temporary copy of its store.

Even a reader stores things: an upgrade of the format, weak spots, a study's findings. They go to the copy.
The real file is never opened as a database, which would shut out its owner.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from harmony_assets.errors import HarmonyError


class Copy:
    """A folder that only this user can read. It is removed once nothing refers to it, or at exit."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="harmony-"))
        self.file = self.folder / "harmony.duckdb"
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


def copy_of(live: Path, snapshot: Path, lock: Path) -> Copy:
    """A copy of the live store and its journal, or else of the published one. `lock` is the writers'."""
    source = live if os.access(live, os.F_OK) else snapshot
    try:
        with _shared(lock, wait=True):
            files = {end: Path(f"{source}{end}") for end in ("", ".wal")}
            stats = [(end, file, file.stat()) for end, file in files.items() if file.exists()]
            return _copy(*((end, file, stat.st_mtime_ns, stat.st_size) for end, file, stat in stats))
    except OSError as error:
        raise HarmonyError(
            f"Cannot copy {source}, as reading a read-only workspace needs: {error.strerror}.\n"
            "Check that you may read it, and set TMPDIR to a folder with room for it."
        ) from error


@lru_cache(maxsize=1)
def _copy(*files: tuple[str, Path, int, int]) -> Copy:
    """The times and sizes are for the cache: a process copies again only once the store has changed."""
    copy = Copy()
    for end, file, *_ in files:
        shutil.copyfile(file, f"{copy.file}{end}")
    return copy


def is_locked(lock: Path) -> bool:
    """Whether a live process holds this `FileLock`."""
    try:
        with _shared(lock, wait=False):
            return False
    except BlockingIOError:
        return True


@contextmanager
def _shared(lock: Path, *, wait: bool) -> Iterator[None]:
    """Keep writers from a `FileLock`. That class itself must open its file for writing."""
    if os.name != "posix" or not os.access(lock, os.R_OK):
        yield
        return
    import fcntl

    with lock.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | (0 if wait else fcntl.LOCK_NB))
        yield
