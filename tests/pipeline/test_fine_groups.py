"""Groups that are too fine or too many to test cost little, and the result says that they were not."""

import struct
import tracemalloc

import numpy as np
import pytest

from harmony_assets import compare, harmony, results, score
from harmony_assets.errors import HarmonyError
from harmony_assets.presentation.plots import plot_subdomains
from tests.cli.test_import import bring
from tests.quizzes import quiz_rows, write_jsonl

ALONE = "Of the 60 items, 60 are alone in their group"


def table(path, items, size, models=("a",)):
    scores = np.random.default_rng(0).integers(0, 2, items).tolist()
    rows = [{"item": at, "subject": f"s{at // size}", "score": scores[at]} for at in range(items)]
    return write_jsonl(path, [row | {"model": model} for model in models for row in rows])


@pytest.mark.parametrize(
    ("size", "reason"), [(1, "5,001 are alone in their group"), (2, "5,001 groups, and at most 5,000")]
)
def test_thousands_of_groups_get_a_reason_and_no_h_in_little_memory(size, reason):
    scores, groups = np.random.default_rng(0).integers(0, 2, 5001 * size), np.arange(5001).repeat(size)
    harmony(scores[:10], groups[:10])  # for its imports
    tracemalloc.start()
    result, peak = harmony(scores, groups), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.value, result.verdict, peak < 50e6) == (None, "inconclusive", True)
    assert reason in result.reason
    assert [part.score for part in result.subdomains] == scores.reshape(-1, size).mean(axis=1).tolist()


def test_an_import_with_a_subject_for_each_item_has_no_subdomains_and_says_why(tmp_path):
    bring(table(tmp_path / "quiz.jsonl", 60, 1, "ab"))
    result = results("a")[0]
    assert (result.harmony, result.subdomains, result.verdict) == (None, (), "inconclusive")
    assert ALONE in result.reason
    assert compare("a", "b").benchmarks[0].groups == ()
    assert ALONE in compare("a", "b", subdomains="groups").problems["quiz"]


@pytest.mark.slow
def test_a_scored_benchmark_keeps_its_own_subdomains_and_notes_its_untested_groups(tiny, tmp_path, cli):
    rows = [row | {"group": f"title {at}"} for at, row in enumerate(quiz_rows(60))]
    (result,) = score(tiny, quiz := write_jsonl(tmp_path / "quiz.jsonl", rows), group_column="group")
    assert (result.harmony is None, result.by_group.harmony is None) == (False, True)
    assert ALONE in result.flags["untested_groups"]
    assert ALONE in cli("show", "-m", "tiny").out
    assert cli("report", "--no-text", "--out", tmp_path / "report.html").code == 0
    with pytest.raises(HarmonyError, match=ALONE):
        score(tiny, quiz, group_column="group", subdomains="groups")


def test_the_figure_of_many_groups_stops_growing(tmp_path):
    bring(table(tmp_path / "quiz.jsonl", 600, 2))
    (result,) = results()
    width, height = struct.unpack(">II", plot_subdomains(result)[16:24])
    assert (result.k, height < 4 * width) == (300, True)
