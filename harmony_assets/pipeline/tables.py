"""Benchmarks that are given as objects: a list of rows, a data frame or a `Dataset`.

Each is kept as a file in the workspace, so that from then on it is a benchmark like any other.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.spec import slugify
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names
from harmony_assets.store.files import atomic_write


def is_table(thing: Any) -> bool:
    """Whether it is rows, and not a benchmark's name or several benchmarks."""
    if isinstance(thing, Mapping | str | Path):
        return False
    listed = isinstance(thing, Sequence) and len(thing) > 0 and isinstance(thing[0], Mapping)
    return listed or hasattr(thing, "columns") or hasattr(thing, "column_names")


def rows_of(table: Any) -> list[dict[str, Any]]:
    """A table's rows, in JSON's types."""
    if hasattr(table, "to_json") and hasattr(table, "iloc"):  # pandas. An index counts if it has a name
        table = table.reset_index() if any(table.index.names) else table
        table = table.astype(object).where(table.notna(), None).to_dict("records")
    elif convert := next((getattr(table, n) for n in ("to_pylist", "to_dicts") if hasattr(table, n)), None):
        table = convert()  # Arrow, Polars
    rows = []
    for number, row in enumerate(table, 1):
        if not isinstance(row, Mapping):
            raise HarmonyError(
                f"Row {number} of the table is a {type(row).__name__}.\nGive a dict for each item."
            )
        rows.append(json.loads(json.dumps({str(name): cell for name, cell in row.items()}, default=_plain)))
    return rows


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


@contextmanager
def kept_as_file(session: Session, table: Any, name: str | None) -> Iterator[str]:
    """The path of the table's file. If the block ends in an error, what was there before is put back.

    Without a `name`, it goes by a hash of its content.
    """
    session.workspace.require_writable()
    content = _content(table)
    stem = slugify(name) if name else f"table-{content_id(content.hex())[:6]}"
    path = (session.workspace.tables / f"{stem}.table").resolve()
    before = path.read_bytes() if path.exists() else None
    _replace(path, content)
    try:
        yield str(path)
    except HarmonyError as error:
        if before or str(path) not in {
            spec.dataset for spec in names.benchmark_specs(session.store).values()
        }:
            _replace(path, before)
        said = str(error).replace(f"{path}, line", f"{path}, row").replace(str(path), name or "The table")
        raise type(error)(said) from None


def _content(table: Any) -> bytes:
    if hasattr(table, "features") and hasattr(table, "to_parquet"):  # which keeps its class labels
        import pyarrow as pa
        import pyarrow.parquet as pq

        arrow = table.with_format("arrow")[:].replace_schema_metadata(table.features.arrow_schema.metadata)
        pq.write_table(arrow, buffer := pa.BufferOutputStream())
        return bytes(buffer.getvalue())
    return "".join(json.dumps(row) + "\n" for row in rows_of(table)).encode()


def _replace(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif not path.exists() or path.read_bytes() != content:
        with atomic_write(path) as draft:
            draft.write_bytes(content)


def discard_files(session: Session, forgotten: frozenset[str]) -> None:
    """Delete the files of the tables that only the `forgotten` benchmarks are read from."""
    specs, folder = names.benchmark_specs(session.store), session.workspace.tables.resolve()
    used = {spec.dataset for slug, spec in specs.items() if slug not in forgotten}
    for path in (Path(spec.dataset) for spec in specs.values() if spec.dataset not in used):
        if path.parent == folder and path.suffix == ".table":
            path.unlink(missing_ok=True)
