import subprocess
import sys

import duckdb
import pytest

from harmony_assets.store import passes
from harmony_assets.store.database import Store
from tests.durability.contents import duplicates, mlflow_rows, published_scores, store_rows
from tests.durability.processes import Harmony
from tests.quizzes import quiz_rows, write_jsonl

_WRITER = """
import sys
from pathlib import Path
from harmony_assets.benchmarks.answers import Mark
from harmony_assets.store.database import Store
from harmony_assets.store.passes import Pass, ScoredItem, add_items

store = Store(Path(sys.argv[1]))
for position in range(4):
    for name in ("shared", sys.argv[2]):
        add_items(store, Pass(name, "", "", "", "", ""), position, [ScoredItem({"acc": Mark(position)})])
    store.publish()
"""


def test_writers_that_create_one_store_at_once_store_each_row_once(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", _WRITER, tmp_path, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    for name in ("shared", "a", "b", "c"):
        assert [mark.value for mark in passes.marks(Store(tmp_path), name)["acc"]] == [0, 1, 2, 3]


@pytest.mark.slow
def test_four_scorers_on_a_new_workspace_all_finish_with_a_reader_open(tmp_path, tiny, other, quiz):
    home, riddles = tmp_path / "home", write_jsonl(tmp_path / "riddles.jsonl", quiz_rows(60, seed=1))
    home.mkdir()
    (home / "harmony.toml").write_text("[cache]\ngigabytes = 0\n")  # each also evicts whatever it may
    duckdb.connect(home / "harmony.duckdb").close()
    commands = [
        ["-m", tiny, "-b", quiz, "-b", riddles],
        ["-m", tiny, "-b", quiz],
        ["-m", other, "-b", quiz, "-b", riddles],
        ["-m", other, "-m", tiny, "-b", riddles],
    ]
    with duckdb.connect(home / "harmony.duckdb", read_only=True) as reader:
        scorers = [
            Harmony(home, tmp_path / f"log{number}", ["score", *command])
            for number, command in enumerate(commands)
        ]
        assert [scorer.wait() for scorer in scorers] == [0] * 4, [scorer.output for scorer in scorers]
        assert reader.sql("SELECT 1").fetchall() == [(1,)]
    assert sum(scorer.output.count("a pass began") for scorer in scorers) == 4  # one pass for each pair

    alone = Harmony(tmp_path / "alone", tmp_path / "log", ["score", "-m", other, *commands[0]])
    assert alone.wait() == 0
    assert len(published_scores(home)) == 4
    assert published_scores(home) == published_scores(tmp_path / "alone")
    assert duplicates(store_rows(home)) == {}
    assert mlflow_rows(home) == mlflow_rows(tmp_path / "alone")
