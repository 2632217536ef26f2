"""The cache of bulk arrays, kept as immutable Parquet files of consecutive rows.

No result needs them, so whole folders are evicted when the cache is over its size budget.
"""

import glob
import os
import re
import shutil
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harmony_assets.errors import TransientError
from harmony_assets.store.files import atomic_write, free_bytes, using_cache
from harmony_assets.store.locks import Held, Holds

if TYPE_CHECKING:
    from harmony_assets.method.arrays import Floats

SHARD_BYTES = 128 * 2**20
_SHARD_NAME = re.compile(r"(\d{8,})-(\d{8,})\.parquet")

GIGABYTE = 10**9
RESERVE_BYTES = 256 * 10**6  # the cache gives way before the store, Dagster and MLflow run out of room
_KINDS = ("checkpoints", "distributions", "divergences")
_RESUME_SECONDS = 24 * 3600


class DamagedArraysError(TransientError):
    """A cached file was damaged. It has been removed, so the next try makes its rows again."""


class Matrix(Sequence["Floats"]):
    """A matrix on disk with a row per item, as a sequence of shards. Indexing reads one shard."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __len__(self) -> int:
        return len(self._shards())

    def __getitem__(self, index: Any) -> Any:
        return _read(*self._shards()[index])

    @property
    def rows(self) -> int:
        """How many rows are there, from the first, without a gap."""
        shards = self._shards()
        return shards[-1][1] if shards else 0

    def whole(self, rows: int) -> Sequence["Floats"]:
        """The shards as they are now, so that one that vanishes later is an error and not fewer rows."""
        shards = self._shards()
        if not shards or shards[-1][1] != rows:
            raise _damaged(self.folder)
        return _Shards(shards)

    def load(self, rows: int) -> "Floats":
        """Read it all into one array, without the second copy that joining the shards would take."""
        import numpy as np

        result, start = np.empty((0, 0), np.float32), 0
        for shard in self.whole(rows):
            result = result if start else np.empty((rows, shard.shape[1]), np.float32)
            result[start : start + len(shard)] = shard
            start += len(shard)
        return result

    def keep(self, rows: int) -> int:
        """Drop every shard that is not within the first `rows`, and return how many rows are left."""
        kept = {path for _, stop, path in self._shards() if stop <= rows}
        with using_cache(self.folder.parent.parent):
            for path in set(self.folder.glob("*")) - kept:
                path.unlink(missing_ok=True)
        return self.rows

    def verify(self) -> None:
        """Read every shard, and drop those that are damaged."""
        for path in self.folder.glob("*.parquet"):
            if name := _SHARD_NAME.fullmatch(path.name):
                with suppress(DamagedArraysError):
                    _read(int(name[1]), int(name[2]), path)

    def append(self, block: "Floats", start: int | None = None) -> None:
        """Write a block of rows from position `start`, which by default follows the last row there."""
        step = max(1, SHARD_BYTES // (4 * max(1, block.shape[1])))
        start = self.rows if start is None else start
        with using_cache(self.folder.parent.parent):
            for offset in range(0, len(block), step):
                _write(self.folder, start + offset, block[offset : offset + step])

    def _shards(self) -> list[tuple[int, int, Path]]:
        shards: list[tuple[int, int, Path]] = []
        for path in sorted(self.folder.glob("*.parquet")):
            if name := _SHARD_NAME.fullmatch(path.name):
                if int(name[1]) != (shards[-1][1] if shards else 0) or not _has_ending(path):
                    break
                shards.append((int(name[1]), int(name[2]), path))
        return shards


class _Shards(Sequence["Floats"]):
    def __init__(self, shards: list[tuple[int, int, Path]]) -> None:
        self._shards = shards

    def __len__(self) -> int:
        return len(self._shards)

    def __getitem__(self, index: Any) -> Any:
        return _read(*self._shards[index])


class ArrayCache:
    """Each pass's predictive distributions, and the divergences between them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pins = Holds(folder / "pins")

    @property
    def distributions_glob(self) -> str:
        return f"{glob.escape(self.folder.as_posix())}/distributions/owner=*/*.parquet"

    def distributions(self, pass_id: str) -> Matrix:
        return Matrix(self.folder / "distributions" / f"owner={pass_id}")

    def divergences(self, owner: str, kind: str) -> Matrix:
        """The divergences of a pass or an item set. A pin on one `kind` covers them all."""
        return Matrix(self.folder / "divergences" / f"owner={owner}.{kind}")

    def owned_by(self, owners: Collection[str]) -> list[Path]:
        """The folders of these passes and item sets."""
        folders = self.folder.glob("*/owner=*/")
        return [folder for folder in folders if folder.stem.removeprefix("owner=") in owners]

    def size(self) -> int:
        """The bytes of everything in the cache."""
        return folder_bytes(self.folder)

    @contextmanager
    def pinned(self, folder: Path) -> Iterator[None]:
        """Keep every process from evicting `folder`, and count it as just used. It need not exist yet."""
        with ExitStack() as stack:
            with using_cache(self.folder):
                stack.enter_context(self._pins.hold(_pin_name(folder)))
            _touch(folder)
            stack.callback(_touch, folder)
            yield

    def set_unfinished(self, pass_id: str, unfinished: bool) -> None:
        """Mark or unmark a pass as unfinished.

        For a day, its arrays are then the last to be evicted, since a restart carries on from them.
        """
        mark = self.folder / "unfinished" / f"owner={pass_id}"
        with using_cache(self.folder):
            if unfinished:
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
            else:
                mark.unlink(missing_ok=True)

    def trim(self, gigabytes: float, incoming: int = 0) -> None:
        """Evict what is not pinned, until the cache and `incoming` more bytes are within the budget."""
        with using_cache(self.folder), self._pins.frozen() as pins:
            _evict(self.folder, gigabytes * GIGABYTE, incoming, pins)

    def discard(self, folders: Iterable[Path]) -> None:
        """Remove these folders, unless they are pinned."""
        with using_cache(self.folder), self._pins.frozen() as pins:
            for folder in folders:
                if _pin_name(folder) not in pins:
                    _remove(self.folder, folder)

    def drop_damaged(self) -> bool:
        """Read every distribution and drop the damaged files. Returns whether there were any."""
        folders = list(self.folder.glob("distributions/owner=*"))
        before = [len(list(folder.glob("*.parquet"))) for folder in folders]
        for folder in folders:
            Matrix(folder).verify()
        after = [len(list(folder.glob("*.parquet"))) for folder in folders]
        self.prepare()
        return before != after

    @property
    def is_prepared(self) -> bool:
        return bool(self.distributions("none"))

    def prepare(self) -> None:
        """Write one empty file, since DuckDB refuses a view over a glob that matches nothing."""
        if not self.is_prepared:
            import numpy as np

            with using_cache(self.folder):
                _write(self.distributions("none").folder, 0, np.empty((0, 1), dtype=np.float32))


def _write(folder: Path, start: int, block: "Floats") -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows, width = block.shape
    offsets = np.arange(rows + 1, dtype=np.int32) * width
    values = pa.ListArray.from_arrays(offsets, np.asarray(block, dtype=np.float32).ravel())
    table = pa.table({"position": np.arange(start, start + rows, dtype=np.int32), "values": values})
    with atomic_write(folder / f"{start:08d}-{start + rows:08d}.parquet") as draft:
        pq.write_table(
            table,
            draft,
            compression="none",
            use_dictionary=False,
            write_statistics=["position"],
            write_page_checksum=True,
        )


def _read(start: int, stop: int, path: Path) -> "Floats":
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            column = file.read(["values"]).column(0).combine_chunks()
        if len(column) != stop - start:
            raise ValueError(f"it has {len(column)} rows")
        block: Floats = column.values.to_numpy().reshape(len(column), -1 if len(column) else 0)
    except MemoryError:
        raise
    except (OSError, ValueError, IndexError, pa.ArrowException) as error:
        with suppress(OSError):
            path.unlink()
        raise _damaged(path) from error
    return block


def _damaged(path: Path) -> DamagedArraysError:
    return DamagedArraysError(f"{path} was damaged or deleted.\nRun the command again: it is made anew.")


def _has_ending(path: Path) -> bool:
    """Check quickly that a file was not cut short. Other damage shows in its checksums, when it is read."""
    try:
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return file.read() == b"PAR1"
    except OSError:
        return False


def _touch(folder: Path) -> None:
    with suppress(OSError):
        os.utime(folder)


def folder_bytes(folder: Path) -> int:
    """The size of all the files under a folder. They may vanish while they are counted."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total


def _pin_name(folder: Path) -> str:
    """The name under which a folder is pinned. A pin on `abc` also covers `abc.draft` and the like."""
    return f"{folder.parent.name}/{folder.name.lstrip('.').split('.')[0]}"


def _evict(cache: Path, limit: float, incoming: int, pins: Held) -> None:
    """Remove whole folders until `incoming` more bytes fit, or only pinned ones are left."""
    shutil.rmtree(cache / "evicted", ignore_errors=True)
    for mark in (cache / "unfinished").glob("*"):
        with suppress(OSError):
            if time.time() - mark.stat().st_mtime > _RESUME_SECONDS:
                mark.unlink()
    over, short = incoming + folder_bytes(cache) - limit, incoming + RESERVE_BYTES - free_bytes(cache)
    if max(over, short) <= 0:
        return
    for folder in _first_to_go(cache):
        # A pass that a full disk stopped must still be there when room has been made.
        needed = over > 0 or (short > 0 and not _is_unfinished(cache, folder))
        if needed and _pin_name(folder) not in pins:
            freed = folder_bytes(folder)
            over, short = over - freed, short - freed
            _remove(cache, folder)


def _remove(cache: Path, folder: Path) -> None:
    """Delete a folder, moving it aside first so that a kill leaves no half to be taken for the whole."""
    aside = cache / "evicted" / uuid.uuid4().hex
    try:
        aside.parent.mkdir(exist_ok=True)
        folder.rename(aside)
    except OSError:  # it is gone, or the disk has no room even for a name
        aside = folder
    shutil.rmtree(aside, ignore_errors=True)


def _first_to_go(cache: Path) -> list[Path]:
    """The cache's folders in the order of eviction: by worth, and then the least recently used."""
    ranked = []
    for kind in _KINDS:
        for folder in (cache / kind).glob("*"):
            with suppress(OSError):
                if folder.is_dir() and folder.name != "owner=none":
                    ranked.append((_worth(cache, folder), folder.stat().st_mtime, folder))
    return [folder for *_, folder in sorted(ranked)]


def _is_unfinished(cache: Path, folder: Path) -> bool:
    return (cache / "unfinished" / folder.stem).exists()


def _worth(cache: Path, folder: Path) -> int:
    """How much a folder is worth keeping, from 0 to 2.

    Divergences are small, and spare a whole pass. A pass that was just cut off is about to be resumed.
    """
    if _is_unfinished(cache, folder):
        return 2
    return 1 if folder.parent.name == "divergences" else 0
