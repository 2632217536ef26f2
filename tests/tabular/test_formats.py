import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
from contextlib import closing

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.formats import read_table

CSV = b"question,answer\nWhy?,007\n"
XML = '<corpus>\n <item id="1" answer="007">\n  <question>Why, then?</question>\n </item>\n</corpus>\n'
PAGE = "<html>\n<body>a, b</body>\n</html>\n"


@pytest.fixture
def cells(tmp_path):
    def read(content, name="quiz.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [row.cells for row in read_table(tmp_path / name, lambda names: "question" in names).rows]

    return read


def tar():
    with tarfile.open(fileobj=(saved := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("quiz.csv")).size = len(CSV)
        archive.addfile(entry, io.BytesIO(CSV))
    return saved.getvalue()


def database():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE quiz (question)")
        return db.serialize()


NO_TABLES = [
    ("XML", '<?xml version="1.0"?>\n' + XML),
    ("XML", XML),
    ("XML", f"<!-- a, b -->\n{XML}".encode("utf-16")),
    ("a web page", "\n\n<!DOCTYPE html>\n" + PAGE),
    ("a web page", PAGE),
    ("an RTF document", r"{\rtf1\ansi a, b}"),
    ("a PDF document", b"%PDF-1.7\n%\xe2\xe3\n"),
    ("a picture", b"\x89PNG\r\n\x1a\n\0"),
    ("compressed with bzip2", bz2.compress(CSV)),
    ("compressed with xz", lzma.compress(CSV)),
    ("compressed with gzip twice", gzip.compress(gzip.compress(CSV))),
    ("a tar archive", tar()),
    ("an SQLite database", database()),
    ("a Python pickle", pickle.dumps([{"question": "Why?"}])),
]


@pytest.mark.parametrize(("what", "content"), NO_TABLES, ids=[what for what, _ in NO_TABLES])
def test_what_is_no_table_is_called_by_its_name(cells, what, content):
    with pytest.raises(HarmonyError, match=f"quiz.csv is {what}"):
        cells(content)


@pytest.mark.parametrize("first", ["<html> starts what?", "<!DOCTYPE html> is what?", "<b><i>Why?</i></b>"])
def test_markup_in_the_first_cell_leaves_a_table_a_table(cells, first):
    assert cells(f"{first},<p>,</b>,A\n")[0]["1"] == first


@pytest.mark.parametrize(
    ("name", "content", "made"),
    [("quiz.xml", XML, "items.csv"), ("quiz.yaml", "- question: Why, then?\n  answer: 007\n", "items.json")],
    ids=["XML", "YAML"],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_conversion_that_a_message_offers_gives_the_items(
    cells, tmp_path, monkeypatch, name, content, made
):
    import pandas

    monkeypatch.chdir(tmp_path)
    with pytest.raises(HarmonyError) as refusal:
        cells(content, name)
    code = str(refusal.value).partition("Python can: ")[2]
    exec(code, {"pandas": pandas, "json": json, "yaml": yaml, "FILE": name})
    (row,) = cells((tmp_path / made).read_bytes(), made)
    assert (row["question"], row["answer"]) == ("Why, then?", "007")


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text('a ,\t"\n').map("x{}".format), min_size=2, max_size=2), min_size=1, max_size=3),
    st.sampled_from(",\t"),
    st.sampled_from(["", " ", "   "]),
)
def test_spaces_after_a_closing_quote_change_no_cell(cells, rows, separator, padding):
    lines = [separator.join('"' + cell.replace('"', '""') + '"' + padding for cell in row) for row in rows]
    content = f"question{separator}answer\n" + "\n\n".join(lines)
    assert [list(row.values()) for row in cells(content)] == rows


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.text('a,"\n').map("x{}".format), st.integers(0, 2)), min_size=1, max_size=4))
def test_a_row_knows_its_line_past_empty_lines_and_cells_of_several(tmp_path, rows):
    (written := io.StringIO()).write("question,answer\n")
    places = []
    for question, empty in rows:
        written.write("\n" * empty)
        places.append(f"line {written.getvalue().count(chr(10)) + 1}")
        csv.writer(written, lineterminator="\n").writerow([question, "A"])
    (path := tmp_path / "quiz.csv").write_text(written.getvalue())
    assert [row.place for row in read_table(path, lambda names: "question" in names).rows] == places
