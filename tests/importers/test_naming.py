import random
import re

import pytest
from mlflow.utils.validation import _validate_metric_name

from harmony_assets import HarmonyError, results
from harmony_assets.benchmarks import spec
from harmony_assets.benchmarks.spec import ascii_slug, slugify
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import read_logs
from harmony_assets.pipeline.benchmarks import add_benchmark, get_benchmark
from harmony_assets.pipeline.session import Session
from harmony_assets.tracking.client import connect
from tests.cli.test_import import bring, table
from tests.quizzes import quiz_rows, write_jsonl


def accuracies():
    return {result.benchmark: result.accuracy for result in results()}


def by_task(path, tasks):
    """One model, which has `n` of 4 items right on its nth task."""
    rows = [
        {"model": "a", "benchmark": task, "item": at, "score": int(at < right)}
        for right, task in enumerate(tasks)
        for at in range(4)
    ]
    return write_jsonl(path, rows)


def test_tasks_that_differ_in_symbols_or_script_are_different_benchmarks(tmp_path):
    bring(by_task(tmp_path / "t.jsonl", ["C++", "C#", "C", "数学", "物理"]))
    assert accuracies() == {"c-plus-plus": 0, "c-sharp": 0.25, "c": 0.5, "数学": 0.75, "物理": 1}
    assert [result.benchmark for result in results((), "C#")] == ["c-sharp"]


def test_tasks_that_differ_only_in_separators_stay_apart_if_one_model_has_both(tmp_path):
    bring(by_task(tmp_path / "t.jsonl", ["v1-5", "v1.5", "v1/5"]))
    found = accuracies()
    assert (found["v1-5"], sorted(found.values())) == (0, [0, 0.25, 0.5])


@pytest.mark.parametrize(
    ("files", "slugs"),
    [
        (("qwen2.5-math", "qwen2.5-code"), ("qwen2-5-math", "qwen2-5-code")),
        (("数学", "物理"), ("数学", "物理")),
    ],
)
def test_a_second_file_does_not_replace_the_first(tmp_path, files, slugs):
    for score, name in enumerate(files):
        bring(table(tmp_path / f"{name}.jsonl", score=lambda at, score=score: score, fields=()))
    assert accuracies() == {slugs[0]: 0, slugs[1]: 1}


def test_a_name_in_another_script_reaches_mlflow(cli, tmp_path):
    assert cli("import", table(tmp_path / "t.jsonl"), "-b", "数学 C++").err.count("Warning") == 0
    client = connect(Session().workspace)
    (run,) = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert run.data.metrics["n/数学-c-plus-plus"] == 90


def test_a_file_of_the_same_name_with_other_items_replaces_nothing_unasked(tmp_path):
    bring(table(tmp_path / "maths" / "results.jsonl", positions=range(45), score=lambda at: 0))
    other = table(tmp_path / "code" / "results.jsonl", positions=range(45, 90), score=lambda at: 1)
    with pytest.raises(HarmonyError, match="pass -b results to replace"):
        bring(other)
    assert accuracies() == {"results": 0}
    bring(other, benchmark="results")
    assert accuracies() == {"results": 1}


def test_a_slug_that_an_earlier_rule_made_keeps_working(tmp_path, monkeypatch):
    rows = [row | {"group": ("C++", "C#")[at % 2]} for at, row in enumerate(quiz_rows(10))]
    file = str(write_jsonl(tmp_path / "题库.jsonl", rows))
    with monkeypatch.context() as patch:
        patch.setattr(spec, "slugify", ascii_slug)
        assert add_benchmark(Session(), file, subjects=("C++",)) == "benchmark.only-c"
    session = Session()
    assert add_benchmark(session, file, subjects=("C++",)) == "benchmark.only-c"
    assert add_benchmark(session, file, subjects=("C#",)) == "benchmark.only-c-sharp"
    assert {item.group for item in get_benchmark(Session(), "benchmark.only-c-plus-plus.n2").items} == {"C++"}

    bring(table(tmp_path / "t.jsonl"), benchmark="qwen2")
    newer = table(tmp_path / "qwen2.5-math.jsonl", model="another")
    assert "pass -b qwen2." in bring(newer).notes[0]
    assert [pair.benchmark for pair in bring(newer, benchmark="qwen2").pairs] == ["qwen2"]


def test_any_name_gives_a_safe_slug_of_its_own():
    draw, letters = random.Random(0), "ab1_+<>*%$!?é数学हिंदी😀"
    names = {"".join(draw.choices(letters, k=draw.choice([1, 2, 3, 90]))) for _ in range(3000)}
    slugs = {slugify(name) for name in names}
    assert len(slugs) == len(names)
    for slug in slugs:
        _validate_metric_name(f"accuracy/{slug}")
        assert re.fullmatch(r"[\w-]+", slug)
        assert len(slug.encode()) <= 60


@pytest.mark.parametrize(
    "name", ["MMLU Pro", "inspect_evals/gpqa", "leaderboard|mmlu:law|5", "a - b", "Quiz #2"]
)
def test_a_plain_name_has_the_slug_that_it_always_had(name):
    assert slugify(name) == ascii_slug(name)


def test_models_whose_names_give_one_key_stay_apart(tmp_path):
    for score, model in enumerate(("tuned v2", "tuned-v2")):
        bring(table(tmp_path / "t.jsonl", model, score=lambda at, score=score: score))
    assert sorted(result.accuracy for result in results()) == [0, 1]


def test_metrics_that_differ_in_symbols_or_script_are_all_kept(tmp_path):
    values = {"准确": 1, "流畅": 0, "pass": 0.5, "pass+": 0.25}
    rows = [
        {"model": "a", "item": at, "metric": name, "value": value}
        for at in range(4)
        for name, value in values.items()
    ]
    (log,) = read_logs(write_jsonl(tmp_path / "t.jsonl", rows), LogOptions(metric="流畅"))
    assert (log.accuracy, log.items[0].scores) == (
        "流畅",
        {"准确": 1, "流畅": 0, "pass": 0.5, "pass_plus": 0.25},
    )


def test_a_separator_that_the_format_lacks_is_pointed_out_and_stops_no_script(tmp_path, caplog):
    assert len(read_logs(table(tmp_path / "t.jsonl"), LogOptions(separator=";"))[0].items) == 90
    assert "--separator has no effect" in caplog.text
