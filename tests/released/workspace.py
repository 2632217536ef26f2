"""A workspace that release 226621e made by scoring the checkpoint `tiny` on `quiz.jsonl`.

The archive holds both, and the store. It has no cache of arrays, and no MLflow or Dagster history.
"""

import tarfile
from pathlib import Path

import duckdb

ARCHIVE = Path(__file__).with_name("workspace-1.tar.xz")
# The same, of `parrot` on `sums.jsonl`: as it is, and with an answer pattern.
WRITTEN = Path(__file__).with_name("written-1.tar.xz")
MADE_IN = "/tmp/released"


def unpack(folder: Path, *, store: bool, source: Path = ARCHIVE) -> None:
    """Put the model and its quiz in `folder`, and `home` too if `store`, as though they were made there."""
    with tarfile.open(source) as archive:
        members = [member for member in archive if store or not member.name.startswith("home")]
        archive.extractall(folder, members, filter="data")
    if store:
        with duckdb.connect(folder / "home" / "harmony.duckdb") as db:
            for table, column in (
                ("models", "source"),
                ("benchmarks", "spec"),
                ("benchmarks", "loaded"),
                ("benchmarks", "dataset"),
            ):
                moved = f"UPDATE internal.{table} SET {column} = replace({column}, ?, ?)"
                db.execute(moved, [MADE_IN, str(folder.resolve())])
