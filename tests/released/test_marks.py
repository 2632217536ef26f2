"""Responses that release 226621e stored are marked again, and no model runs for it.

Of the 24 replies, 18 give the right number after a wrong guess in their reasoning, which that release
took for the answer. The other 6 are plainly right.
"""

import shutil

import pytest

from tests.released.workspace import WRITTEN, unpack

PATTERN = ("--answer-pattern", r"(?i)is (\d+)")


@pytest.fixture(autouse=True)
def _released(tmp_path):
    unpack(tmp_path, store=True, source=WRITTEN)


@pytest.mark.parametrize("options", [(), PATTERN])
def test_old_marks_are_flagged_until_they_are_replaced(cli, sql, tmp_path, loads, options):
    before = sql("select accuracy, flags from scores")
    assert [(row["accuracy"], "old_marks" in row["flags"]) for row in before] == [(0.25, True)] * 2
    (result,) = cli("score", "-m", "parrot", "-b", tmp_path / "sums.jsonl", *options, "--json").json
    assert (result["accuracy"], loads) == (1, [])
    assert "old_marks" not in result["flags"]
    assert len(sql("from scores")) == 2


def test_old_marks_are_replaced_without_the_weights(cli, tmp_path):
    shutil.rmtree(tmp_path / "parrot")
    (tmp_path / "sums.jsonl").unlink()
    assert cli("score", "-m", "parrot", "-b", "sums", "--json").json[0]["accuracy"] == 1


def test_a_later_checkpoint_is_compared_with_todays_marks_of_the_earlier(cli, tmp_path):
    later = shutil.copytree(tmp_path / "parrot", tmp_path / "later")
    (later / "chat_template.jinja").write_text("{{ messages[0].content }}")  # for another id
    assert cli("score", "-m", later, "-b", "sums", "--json").json[0]["accuracy"] == 1
    (compared,) = cli("compare", "parrot", "later", "-b", "sums", "--json").json["benchmarks"]
    assert compared["overall"]["difference"] == 0
