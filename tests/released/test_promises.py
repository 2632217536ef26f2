"""What has been released keeps working. Neither the list of names nor an old store is ever edited to pass."""

import gzip
import hashlib
import json
import pkgutil
from pathlib import Path

import pytest

from harmony_assets import compare, results
from harmony_assets.store.schema import MIGRATIONS
from tests.released import outputs
from tests.released.surface import listed, names

HERE = Path(__file__).parent


def test_every_released_name_is_still_there_and_every_new_one_is_listed(tmp_path):
    now = names(tmp_path)
    assert listed() - now == set()
    assert now - listed() == set(), "if these are meant to be public, run python -m tests.released.surface"


def test_every_released_json_key_and_mlflow_name_is_still_given_and_every_new_one_is_listed(tmp_path):
    now, then = outputs.names(tmp_path), listed(outputs.LIST)
    assert then - now == set()
    assert now - then == set(), "if these are meant to be public, run python -m tests.released.outputs"


def test_every_command_with_json_has_its_keys_listed():
    takers = {name.split()[1].rstrip(":") for name in listed() if name.endswith(": --json")}
    assert takers == {name.split()[1].rstrip(":") for name in listed(outputs.LIST) if name.startswith("json")}


def test_what_exported_tasks_and_other_releases_workers_import_is_still_there():
    grade = pkgutil.resolve_name("harmony_assets.benchmarks.answers:grade")
    assert grade("It is 7.", ["7"], None, numeric=True).marks["numeric"].value == 1
    assert callable(pkgutil.resolve_name("harmony_assets.engines.worker:serve"))


def test_a_released_migration_is_never_edited():
    hashes = [hashlib.sha256(migration.encode()).hexdigest()[:16] for migration in MIGRATIONS[:2]]
    assert hashes == ["b2b58f6efee83260", "1c9555e1e593cdca"]


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_store_of_a_released_format_opens_whole(tmp_path, cli, sql, name):
    """The first has two tiny random models, watched as a run on a made-up quiz, with audits and studies.

    The second has two made-up imports, with weak spots.
    """
    (home := tmp_path / "home").mkdir()
    (home / "harmony.duckdb").write_bytes(gzip.decompress((HERE / f"{name}.duckdb.gz").read_bytes()))
    then = json.loads((HERE / f"{name}.json").read_text())
    assert [[one.model, one.accuracy, one.harmony, one.verdict] for one in results()] == then["results"]
    counts = ", ".join(f"(SELECT count(*) FROM {view}) AS {view}" for view in then["rows"])
    assert sql(f"SELECT {counts}") == [then["rows"]]
    (first, before, *_), (second, after, *_) = then["results"]
    assert abs(compare(first, second).benchmarks[0].overall.difference - (after - before)) < 1e-12
    assert cli("report", "--no-text", "--out", tmp_path / "report.html").code == 0
