"""A benchmark of the user's own keeps its name when the catalog has one that is called the same."""

import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.importers.importing import ImportRequest, import_logs
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import read_logs
from harmony_assets.pipeline.benchmarks import add_benchmark, get_benchmark
from harmony_assets.pipeline.request import known_benchmark, known_benchmarks
from harmony_assets.pipeline.session import Session
from tests.benchmarks.hub_rows import math_mirror
from tests.quizzes import quiz_rows, write_jsonl

OWN, OF_THE_CATALOG = 12, 14  # items


@pytest.fixture(autouse=True)
def _place(tmp_path, monkeypatch):
    monkeypatch.setenv("HARMONY_DATA", str(math_mirror(tmp_path / "mirror")))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    write_jsonl(tmp_path / "data" / "math.jsonl", quiz_rows(OWN))


def named(text, **options):
    """The slug and the number of items, as a new command finds them."""
    slug = add_benchmark(Session(), text, **options)
    return slug, len(get_benchmark(Session(), slug).items)


def define(tmp_path, table):
    (tmp_path / "home" / "harmony.toml").write_text(table)


def imported(tmp_path, benchmark=None):
    rows = [{"model": "m", "id": at, "score": at % 2} for at in range(OWN)]
    logs = read_logs(write_jsonl(tmp_path / "logs" / "math.jsonl", rows), LogOptions())
    return import_logs(Session(), logs, ImportRequest(benchmark=benchmark))


def test_a_name_that_is_free_means_the_catalogs_entry():
    assert named("math", limit=5) == named("catalog:math.n5") == ("math.n5", 5)
    store = Session().store
    assert known_benchmark(store, "math") == known_benchmark(store, "catalog:math") == "math.n5"
    assert named("math") == ("math", OF_THE_CATALOG)
    assert named("data/math.jsonl")[0].startswith("math-")


@pytest.mark.parametrize("source", ["table", "file", "sample of a file", "folder", "log", "named log"])
def test_the_users_own_keeps_the_name_and_the_entry_gets_another(tmp_path, source):
    if source == "table":
        define(tmp_path, '[benchmarks.math]\npath = "../data/math.jsonl"')
    elif source == "folder":
        write_jsonl(tmp_path / "math" / "test.jsonl", quiz_rows(OWN))
    elif source.endswith("log"):
        imported(tmp_path, "math" if source == "named log" else None)
    else:
        named("data/math.jsonl", limit=5 if source.startswith("sample") else None)
    assert named("math") == ("math", OWN)
    assert named("catalog:math") == ("catalog-math", OF_THE_CATALOG)
    assert named("catalog-math.n13") == named("catalog:math", limit=13) == ("catalog-math.n13", 13)
    assert named("math") == ("math", OWN)
    store = Session().store
    assert known_benchmarks(store, "math") == ["math"]
    assert known_benchmark(store, "catalog:math.n13") == "catalog-math.n13"


def test_a_watched_folder_keeps_its_name_and_the_user_is_told(tmp_path, caplog):
    write_jsonl(tmp_path / "home" / "math" / "test.jsonl", quiz_rows(OWN))
    assert named("math", relative_to=tmp_path / "home") == ("math", OWN)
    assert "For the catalog's math, write catalog:math." in caplog.text


@pytest.mark.parametrize("benchmark", [None, "math"])
def test_a_log_is_imported_again_without_the_catalogs_data(tmp_path, monkeypatch, benchmark):
    monkeypatch.setenv("HARMONY_DATA", str(tmp_path / "logs"))
    first, second = imported(tmp_path, benchmark), imported(tmp_path, benchmark)
    assert [pair.benchmark for pair in first.pairs + second.pairs] == ["math", "math"]
    assert "pass -b catalog:math." in first.notes[0]


def test_a_table_that_is_gone_does_not_turn_into_the_catalogs_entry(tmp_path):
    define(tmp_path, '[benchmarks.math]\npath = "../data/math.jsonl"')
    named("math")
    define(tmp_path, "")
    with pytest.raises(HarmonyError, match='There is no benchmark "math"'):
        named("math")


def test_a_base_is_always_the_catalogs(tmp_path):
    own = '[benchmarks.math]\npath = "../data/math.jsonl"\n'
    define(tmp_path, own + '[benchmarks.shapes]\nbase = "math"\nsubjects = "geometry"')
    assert named("shapes") == ("shapes", 2)
