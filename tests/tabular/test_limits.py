"""What is over a limit is refused before it fills the memory, and what is within them all is read."""

import gzip
import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.columns import reading
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import read_logs
from harmony_assets.studies.leaderboard.aggregates.lm_eval import results_document
from harmony_assets.tabular import documents
from harmony_assets.tabular.formats import read_table
from harmony_assets.tabular.table import MAX_COLUMNS, MAX_ROWS, MAX_VALUES

OBJECTS = b'{"a":1},' * MAX_ROWS + b"{}"
INSPECT = b'{"status":"success","eval":{"task_id":"a"},"samples":['


def table(path):
    return read_table(path, lambda names: "question" in names)


def logs(path):
    return read_logs(path, LogOptions())


def zipped(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return saved.getvalue()


def wide_sheet():
    (book := openpyxl.Workbook()).active.append(["question"])
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        row = b"<row>" + b"<c/>" * (MAX_COLUMNS + 1) + b"</row></sheetData>"
        return zipped({name: archive.read(name).replace(b"</sheetData>", row) for name in archive.namelist()})


def empty_parquet():
    columns = {f"c{at}": pa.nulls(MAX_ROWS) for at in range(MAX_VALUES // MAX_ROWS + 1)}
    pq.write_table(pa.table(columns), saved := io.BytesIO())
    return saved.getvalue()


def arrow(column):
    with pa.ipc.new_stream(saved := io.BytesIO(), (one := pa.table({"question": column})).schema) as stream:
        stream.write(one)
    return saved.getvalue()


ROWS, VALUES = "has over 2,000,000 rows", "has over 70,000,000 values"
OVER = {
    "wide.csv": (
        table,
        lambda: b"question,answer\n" + b"ab," * 3 * 10**6,
        "line 2: a row has over 2,000,000",
    ),
    "wide.xlsx": (table, wide_sheet, "a row has over 2,000,000 cells"),
    "array.json": (table, lambda: b"[" + OBJECTS + b"]", ROWS),
    "wrapped.json": (table, lambda: b'{"about":{},"data":[' + OBJECTS + b"]}", ROWS),
    "lines.jsonl": (table, lambda: OBJECTS.replace(b",", b"\n"), ROWS),
    "inspect.json": (logs, lambda: INSPECT + OBJECTS + b"]}", ROWS),
    "inspect.eval": (logs, lambda: zipped({"header.json": INSPECT + OBJECTS + b"]}"}), ROWS),
    "empty.parquet": (table, empty_parquet, VALUES),
    "results.parquet": (logs, empty_parquet, VALUES),
    "sparse.jsonl": (
        logs,
        lambda: b"".join(b'{"score":1,"k%d":1}\n' % at for at in range(9000)),
        "70,000,000",
    ),
    "lists.arrow": (
        table,
        lambda: arrow(pa.ListArray.from_arrays([0, MAX_VALUES + 1], pa.nulls(MAX_VALUES + 1))),
        VALUES,
    ),
    "repeated.arrow": (
        table,
        lambda: arrow(pa.DictionaryArray.from_arrays(np.zeros(600, np.int8), ["x" * 10**6])),
        "bytes once unpacked",
    ),
}


@contextmanager
def within_megabytes(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] / 1e6 < most
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", OVER)
def test_what_is_over_a_limit_is_refused_before_it_is_built(tmp_path, name):
    read, make, message = OVER[name]
    (path := tmp_path / name).write_bytes(make())
    with within_megabytes(150), pytest.raises(HarmonyError, match=f"{name}.*{message}"):
        read(path)


def test_a_leaderboard_does_not_parse_too_much_json_to_see_whose_it_is(tmp_path):
    (path := tmp_path / "scores.json").write_bytes(b"[" + OBJECTS + b"]")
    with within_megabytes(150):
        assert results_document(path) is None


def test_a_folders_rows_are_counted_together(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ROWS", 3, raising=False)
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"question,answer\nWhy {name}?,so\nHow {name}?,so\n")
    with pytest.raises(HarmonyError, match="has over 3 rows"):
        reading.read_benchmark(tmp_path, ReadOptions())


def test_a_sheets_empty_rows_and_columns_are_no_cells(tmp_path):
    (path := tmp_path / "quiz.csv").write_text("question,answer\nWhy?,A\n" + ("," * 16_383 + "\n") * 1300)
    assert len(table(path).rows) == 1


def test_an_unclosed_quote_in_a_long_file_is_no_wide_row(tmp_path):
    (path := tmp_path / "quiz.csv").write_text('question,answer\n"Why?,A\n' + ("1," * 3000 + "\n") * 700)
    with pytest.raises(HarmonyError, match="line 2: a quoted cell is not closed"):
        table(path)


texts = st.text('{}[],:"\\a\n', max_size=6)
values = st.recursive(texts | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(texts, inner))


def count(value):
    inner = list(value.values()) if isinstance(value, dict) else value
    return max(1, len(inner)) + sum(map(count, inner)) if isinstance(inner, list) else 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.dictionaries(texts, values, max_size=2), min_size=1, max_size=6), st.booleans())
def test_json_is_counted_as_it_parses_whatever_its_strings_hold(rows, wrapped):
    document = {"data": rows} if wrapped else rows
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "MAX_VALUES", 12)
        if count(document) > 12:
            with pytest.raises(HarmonyError, match="values"):
                documents.check_json_size(json.dumps(document), "quiz.json")
        else:
            documents.check_json_size(json.dumps(document), "quiz.json")
        patch.undo()
        patch.setattr(documents, "MAX_ROWS", 3)
        flat = [{"text": json.dumps(row), "inner": {"text": json.dumps(row)}} for row in rows]
        content = json.dumps({"data": flat} if wrapped else flat)
        if len(rows) > 3:
            with pytest.raises(HarmonyError, match="rows"):
                documents.check_json_size(content, "quiz.json")
        else:
            documents.check_json_size(content, "quiz.json")


# A command that may take 250 MB more than it has once its modules are imported.
CAPPED = """
import resource, sys
import harmony_assets.benchmarks.columns.reading, harmony_assets.pipeline.benchmarks
from harmony_assets.cli.main import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 250 * 10**6,) * 2)
main(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
@pytest.mark.parametrize(
    ("rows", "message"),
    [(MAX_ROWS + 1, ROWS), (MAX_ROWS - 1, "not enough memory to read")],
    ids=["over", "in"],
)
def test_with_little_memory_a_long_file_gets_one_message(tmp_path, rows, message):
    (path := tmp_path / "quiz.csv.gz").write_bytes(gzip.compress(b"question,answer\n" + b"ab,cd\n" * rows, 1))
    command = [sys.executable, "-c", CAPPED, "preview", path]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
    assert message in " ".join(ran.stderr.split())


def test_running_out_of_memory_anywhere_in_a_command_gets_one_message(cli, monkeypatch):
    monkeypatch.setattr("harmony_assets.api.results", lambda *_: bytes(2**60))
    ran = cli("show")
    assert (ran.code, ran.err.startswith("Error: There is not enough memory")) == (1, True)
