"""Bulk arrays, as immutable Parquet files of consecutive rows. They are a cache: no result needs them."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harmony_assets.errors import TransientError
from harmony_assets.store.files import replacing

if TYPE_CHECKING:
    from harmony_assets.method.arrays import Floats

SHARD_BYTES = 128 * 2**20


class Matrix(Sequence["Floats"]):
    """A row per item. Indexing reads one shard from disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __len__(self) -> int:
        return len(self._shards())

    def __getitem__(self, index: Any) -> Any:
        import pyarrow.parquet as pq

        _, path = self._shards()[index]
        column = pq.ParquetFile(path).read(["values"]).column(0).combine_chunks()
        return column.values.to_numpy().reshape(len(column), -1)

    @property
    def rows(self) -> int:
        """How many rows are there, from the first, without a gap."""
        shards = self._shards()
        return shards[-1][0] if shards else 0

    def keep(self, rows: int) -> int:
        """Drop every shard that is not within the first `rows`, and return how many rows are left."""
        kept = {path for stop, path in self._shards() if stop <= rows}
        for path in set(self.folder.glob("*")) - kept:
            path.unlink()
        return self.rows

    def append(self, block: "Floats") -> None:
        step = max(1, SHARD_BYTES // (4 * max(1, block.shape[1])))
        try:
            for offset in range(0, len(block), step):
                _write(self.folder, self.rows, block[offset : offset + step])
        except OSError as error:
            raise TransientError(
                f"Could not write to {self.folder}: {error}.\n"
                "Free some space, and run the command again: it carries on where it stopped."
            ) from error

    def _shards(self) -> list[tuple[int, Path]]:
        shards: list[tuple[int, Path]] = []
        for path in sorted(self.folder.glob("*.parquet")):
            start, stop = map(int, path.stem.split("-"))
            if start != (shards[-1][0] if shards else 0):
                break
            shards.append((stop, path))
        return shards


class ArrayCache:
    """Each pass's predictive distributions, and the divergences between them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def distributions_glob(self) -> str:
        return f"{glob.escape(self.folder.as_posix())}/distributions/owner=*/*.parquet"

    def distributions(self, pass_id: str) -> Matrix:
        return Matrix(self.folder / "distributions" / f"owner={pass_id}")

    def divergences(self, pass_id: str) -> Matrix:
        return Matrix(self.folder / "divergences" / f"owner={pass_id}")

    def prepare(self) -> None:
        """DuckDB refuses a view over a glob that matches nothing, so one empty file is always there."""
        empty = self.distributions("none")
        if not len(empty):
            import numpy as np

            _write(empty.folder, 0, np.empty((0, 1), dtype=np.float32))


def _write(folder: Path, start: int, block: "Floats") -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows, width = block.shape
    offsets = np.arange(rows + 1, dtype=np.int32) * width
    values = pa.ListArray.from_arrays(offsets, np.asarray(block, dtype=np.float32).ravel())
    table = pa.table({"position": np.arange(start, start + rows, dtype=np.int32), "values": values})
    with replacing(folder / f"{start:08d}-{start + rows:08d}.parquet") as draft:
        pq.write_table(table, draft, compression="none", use_dictionary=False, write_statistics=["position"])
