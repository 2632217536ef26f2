"""Parquet and Arrow files. They are held to the limits before Python's objects are made of them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.decoding import binary_format
from harmony_assets.tabular.table import MAX_ROWS, MAX_VALUES, Row, Table, check_row, check_size, named

_BATCH = 64  # rows; small, because one repeated cell can unpack to any size


def arrow_table(data: bytes, source: str) -> Table:
    """Read Parquet, or either of the Arrow formats, one of which `datasets.save_to_disk` writes."""
    import pyarrow as pa

    rows: list[Row] = []
    try:
        schema, batches = _open(data, source)
        for batch in batches:
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                check_row(source, len(rows) + 1)
                rows.append(Row(f"row {len(rows) + 1}", named(zip(schema.names, values, strict=True))))
    except MemoryError:  # Arrow's own is an ArrowException too
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise HarmonyError(f"{source} is damaged or cut short ({error}).\nCopy it again.") from error
    return Table(source, rows, class_labels=_class_labels(schema))


def parquet_batches(file: Any, source: object, rows: int = _BATCH) -> Iterator[Any]:
    """A `ParquetFile`'s batches. What it declares is held to the limits before any of them is unpacked."""
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    check_size(source, file.metadata.num_rows, MAX_ROWS, "rows")
    check_size(source, values, MAX_VALUES, "values")
    check_size(source, sum(group.total_byte_size for group in groups))
    return _within_limits(file.iter_batches(rows, use_threads=False), source)


def _within_limits(batches: Iterable[Any], source: object) -> Iterator[Any]:
    """Arrow's batches, each counted before Python's objects are made of it."""
    rows = values = size = 0
    for batch in batches:
        check_size(source, rows := rows + batch.num_rows, MAX_ROWS, "rows")
        for column in batch.columns:
            own_values, repeated = _unpacked(column)
            values, size = values + own_values, size + repeated
        check_size(source, values, MAX_VALUES, "values")
        check_size(source, size := size + batch.nbytes)
        yield batch


def _unpacked(array: Any) -> tuple[int, int]:
    """What an array's size hides: its values, which may take no room, and the bytes of repeated texts."""
    import pyarrow as pa

    if isinstance(array, pa.StructArray):
        inner = [_unpacked(field) for field in array.flatten()]
        return sum(values for values, _ in inner), sum(size for _, size in inner)
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray) and not isinstance(
        array, pa.MapArray
    ):
        values, size = _unpacked(array.flatten())
        return max(len(array), values), size
    if isinstance(array, pa.DictionaryArray) and array.dictionary.type in (pa.string(), pa.large_string()):
        import pyarrow.compute as pc

        return len(array), pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    return len(array), 0


def _open(data: bytes, source: str) -> tuple[Any, Iterable[Any]]:
    """The file's schema, and its batches of rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if binary_format(data) == "parquet":
        file = pq.ParquetFile(pa.BufferReader(data))
        return file.schema_arrow, parquet_batches(file, source)
    if binary_format(data) == "arrow":
        file = pa.ipc.open_file(data)
        return file.schema, _within_limits(map(file.get_batch, range(file.num_record_batches)), source)
    stream = pa.ipc.open_stream(data)
    return stream.schema, _within_limits(stream, source)


def _class_labels(schema: Any) -> tuple[str, ...]:
    """The columns that `datasets` has declared as `ClassLabel` in the metadata."""
    with suppress(KeyError, TypeError, ValueError, AttributeError, RecursionError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return tuple(
            name
            for name, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        )
    return ()
