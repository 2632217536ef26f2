import json
import subprocess
import sys
from statistics import fmean

import pytest
import yaml

from harmony_assets.errors import HarmonyError
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import read_logs
from tests.importers.harness_logs import lm_eval_run
from tests.tiny_models import tiny_checkpoint

STAMP = "2025-01-02T03-04-05.678901"
FILTERS = [{"name": "strict", "filter": []}, {"name": "loose", "filter": []}]


def chosen(doc_id, values, target=1, endings=(" A", " B")):
    return {
        "doc_id": doc_id,
        "doc": {"question": f"Which is {doc_id}?", "choices": ["ice", "fire"]},
        "target": str(target),
        "arguments": {f"gen_args_{at}": {"arg_0": "Q", "arg_1": one} for at, one in enumerate(endings)},
        "filtered_resps": [[str(value), "False"] for value in values],
        "acc": float(values.index(max(values)) == target),
    }


def written(doc_id, right, **more):
    return {
        "doc_id": doc_id,
        "doc": {"question": "Six times seven, s’il vous plaît?"},
        "target": "So.\n#### 42",
        "arguments": {"gen_args_0": {"arg_0": "Q", "arg_1": {"until": []}}},
        "resps": [["It is 42."]],
        "filtered_resps": ["42" if right else "[invalid]"],
        "exact_match": right,
        **more,
    }


def run(folder, samples, config=None, stamp=STAMP, **more):
    folder.mkdir(exist_ok=True)
    results = {
        "results": {task: {"acc,none": 0.5} for task in samples},
        "configs": {task: {"doc_to_text": "{{question}}", **(config or {})} for task in samples},
        "n-samples": {task: {"original": 2, "effective": 2} for task in samples},
        "config": {"model_args": "pretrained=org/small,revision=step9"},
    }
    (folder / f"results_{stamp}.json").write_text(json.dumps(results | more))
    for task, rows in samples.items():
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (folder / f"samples_{task}_{stamp}.jsonl").write_text(lines)
    return folder


def read(path, **options):
    return read_logs(path, LogOptions(**options))


TWO = [chosen(0, [-2, -1]), chosen(1, [-1, -2])]


def test_subtasks_are_groups_of_one_benchmark(tmp_path):
    run(tmp_path, {"quiz_x": TWO, "quiz_y": TWO}, group_subtasks={"quiz": ["quiz_x", "quiz_y"]})
    (log,) = read(tmp_path)
    assert (log.model, log.task, log.expected, log.reported) == ("org/small@step9", "quiz", 4, 0.5)
    assert (log.finished, log.partial) == ("2025-01-02T03:04:05.678901", False)
    assert [(one.id, one.group, one.answer, one.prediction) for one in log.items[1:3]] == [
        ("x/1", "x", 1, 0),
        ("y/0", "y", 1, 1),
    ]
    assert log.items[0].choices == ("ice", "fire")
    assert read(tmp_path / f"results_{STAMP}.json") == [log]
    (tmp_path / f"samples_quiz_y_{STAMP}.jsonl").unlink()
    assert [(one.task, one.partial, one.expected) for one in read(tmp_path)] == [("quiz", True, 4)]


def test_the_layout_of_2023_is_an_indented_array_named_after_the_model(tmp_path):
    rows = [one | {"arguments": [["Q", " A"], ["Q", " B"]], "target": 1} for one in TWO]
    (tmp_path / "pretrained__org__a_b,dtype__auto_my_quiz.jsonl").write_text(json.dumps(rows, indent=2))
    (log,) = read(tmp_path)
    assert (log.model, log.task, [one.scores["acc"] for one in log.items]) == ("org/a_b", "my_quiz", [1, 0])


@pytest.mark.parametrize("named", [True, False])
def test_the_first_filter_is_read_unless_another_is_asked_for(tmp_path, named):
    rows = [
        written(at, right, **({"filter": name} if named else {}))
        for name, right in (("strict", 0), ("loose", 1))
        for at in range(2)
    ]
    run(tmp_path, {"sums": rows}, {"filter_list": FILTERS})
    (strict,), (loose,) = read(tmp_path), read(tmp_path, filter="loose")
    assert [(one.scores["exact_match"], one.parsed) for one in strict.items] == [(0, None)] * 2
    assert [(one.scores["exact_match"], one.accepted) for one in loose.items] == [(1, ("42",))] * 2
    assert any("loose" in note for note in strict.notes)
    assert strict.fingerprint != loose.fingerprint
    with pytest.raises(HarmonyError, match="strict, loose"):
        read(tmp_path, filter="other")


def test_the_fingerprint_follows_the_asking_and_not_the_model_or_the_time(tmp_path):
    def fingerprint(name, config=None, **more):
        return read(run(tmp_path / name, {"quiz": TWO}, config, **more))[0].fingerprint

    same = {
        fingerprint("a", {"process_docs": "<function f at 0x1>"}, chat_template="one"),
        fingerprint(
            "b",
            {"process_docs": "<function f at 0x2>", "metadata": {"pretrained": "/b"}},
            chat_template="two",
            stamp="2026-01-01T00-00-00",
            model_name="b",
        ),
    }
    others = [{}, {"config": {"num_fewshot": 5}}, {"config": {"doc_to_text": "Q"}}]
    others += [{"chat_template": ""}, {"versions": {"quiz": 2}}, {"system_instruction": "Be brief."}]
    assert len(same) == 1
    assert len({fingerprint(str(at), **one) for at, one in enumerate(others)}) == len(others)


def test_a_last_line_cut_anywhere_is_left_out_and_the_log_is_partial(tmp_path):
    file = run(tmp_path, {"sums": [written(0, 1), written(1, 0)]}) / f"samples_sums_{STAMP}.jsonl"
    whole = file.read_bytes()
    for end in range(whole.index(b"\n") + 2, len(whole) - 1):
        file.write_bytes(whole[:end])
        (log,) = read(file)
        assert (len(log.items), log.partial) == (1, True)


def test_a_broken_line_conflicting_rows_and_another_shape_are_refused(tmp_path):
    file = run(tmp_path, {"quiz": TWO}) / f"samples_quiz_{STAMP}.jsonl"
    first, second = file.read_text().splitlines()
    for lines, message in (
        ([first, "{oops", second], "line 2"),
        ([first, second[:-1] + ",}", ""], "line 2"),
        ([first, json.dumps(chosen(0, [-1, -2]))], "two different results"),
        ([first, '{"doc_id": 1}'], "'doc' is missing"),
    ):
        file.write_text("\n".join(lines))
        with pytest.raises(HarmonyError, match=message):
            read(tmp_path)


def test_metrics_outside_0_to_1_are_left_out_and_acc_norm_has_its_own_prediction(tmp_path):
    run(
        tmp_path, {"quiz": [chosen(0, [-2, -3], endings=(" no", " certainly")) | {"acc_norm": 1, "bleu": 31}]}
    )
    (plain,), (normed,) = read(tmp_path), read(tmp_path, metric="acc_norm")
    assert plain.items[0].scores == {"acc": 0, "acc_norm": 1}
    assert (plain.items[0].prediction, normed.items[0].prediction) == (0, 1)
    assert any("bleu" in note for note in plain.notes)


def test_an_item_with_no_score_is_left_out_and_its_metric_stays(tmp_path):
    (log,) = read(run(tmp_path, {"quiz": [TWO[0], TWO[1] | {"acc": float("nan")}]}))
    assert ([one.scores for one in log.items], log.partial) == ([{"acc": 1}], True)


def test_results_that_hold_their_samples_are_a_log(tmp_path):
    (tmp_path / "all.json").write_text(
        json.dumps({"results": {"quiz": {"acc,none": 0.5}}, "samples": {"quiz": TWO}})
    )
    (log,) = read(tmp_path / "all.json")
    assert (log.task, len(log.items), log.reported) == ("quiz", 2, 0.5)


def test_a_suite_with_no_common_metric_is_taken_apart(tmp_path):
    figures = {"quiz": {"acc,none": 0.5}, "sums": {"exact_match,none": 1.0}, "suite": {}}
    samples = {"quiz": TWO, "sums": [written(0, 1)]}
    run(tmp_path, samples, results=figures, group_subtasks={"suite": ["quiz", "sums"]})
    assert [(log.task, log.accuracy) for log in read(tmp_path)] == [("quiz", "acc"), ("sums", "exact_match")]


def test_aggregates_are_an_error_alone_and_a_note_beside_samples(tmp_path):
    run(tmp_path / "bare", {})
    with pytest.raises(HarmonyError, match="harmony leaderboard --table"):
        read(tmp_path)
    run(tmp_path / "full", {"quiz": TWO})
    assert any("harmony leaderboard --table" in note for note in read(tmp_path)[0].notes)


@pytest.mark.parametrize(
    ("target", "doc", "accepted"),
    [
        (str(["Paris", 'l\'île, "Cité"']), {}, ("Paris", 'l\'île, "Cité"')),
        (str([12]), {}, ("12",)),
        (str([("a", "b"), ("c",)]), {}, ("a, b", "c")),
        ("[1, 2]", {"output": "[1, 2]"}, ("[1, 2]",)),
        ("[0,1]", {}, ("[0,1]",)),
        ("(1, 2)", {}, ("(1, 2)",)),
        ("[]", {}, ("[]",)),
    ],
)
def test_a_list_of_answers_is_read_from_its_text_unless_that_is_the_answer(tmp_path, target, doc, accepted):
    (log,) = read(lm_eval_run(tmp_path, "pretrained=m", target=target, docs=[doc] * 2))
    assert log.items[0].accepted == accepted


def test_of_several_right_choices_the_models_is_not_taken_for_the_key(tmp_path):
    row = chosen(0, [-3, -2, -1], endings=(" x", " y", " z")) | {"target": "[0, 2]", "acc": 1}
    (log,) = read(run(tmp_path, {"quiz": [row]}))
    assert (log.items[0].answer, log.items[0].accepted) == (None, ("x", "z"))


def local_tasks(folder):
    words = ["ice", "water and air", "the sun", "fire"]
    for name, count in (("x", 3), ("y", 6)):
        rows = [
            {"question": f"What is {words[at % 4]}?", "choices": words, "answer": at % 3}
            for at in range(count)
        ]
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def task(name, data, **more):
        files = {"data_files": {"test": str(folder / f"{data}.jsonl")}}
        shared = {"dataset_path": "json", "dataset_kwargs": files, "test_split": "test"}
        return {"task": name, "doc_to_text": "{{question}}", **shared, **more}

    metrics = [{"metric": one} for one in ("acc", "acc_norm", "acc_mutual_info")]
    choosing = {"output_type": "multiple_choice", "doc_to_choice": "choices", "doc_to_target": "answer"}
    never = [
        {"function": "regex", "regex_pattern": "(never said)", "fallback": "x"},
        {"function": "take_first"},
    ]
    always = [never[0] | {"fallback": "ice"}, never[1]]
    configs = [
        *(task(f"quiz_{name}", name, **choosing, metric_list=metrics) for name in "xy"),
        {
            "group": "quiz",
            "task": ["quiz_x", "quiz_y"],
            "aggregate_metric_list": [{**one, "weight_by_size": True} for one in metrics],
        },
        task(
            "say",
            "y",
            output_type="generate_until",
            doc_to_target="{{choices[answer]}}",
            generation_kwargs={"until": ["\n"], "max_gen_toks": 2},
            metric_list=[{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
            filter_list=[{"name": "never", "filter": never}, {"name": "always", "filter": always}],
        ),
    ]
    for at, config in enumerate(configs):
        (folder / f"{at}.yaml").write_text(yaml.safe_dump(config))
    return folder


@pytest.mark.slow
def test_the_installed_lm_evals_logs_give_its_own_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    model, out = tiny_checkpoint(tmp_path / "tiny"), tmp_path / "out"
    command = [sys.executable, "-m", "lm_eval", "--model_args", f"pretrained={model}", "--device", "cpu"]
    command += ["--include_path", local_tasks(tmp_path), "--tasks", "quiz,say", "--log_samples"]
    subprocess.run([*command, "--output_path", out], check=True, cwd=tmp_path)
    figures = json.loads(next(out.rglob("results_*.json")).read_text())["results"]
    quiz = next(out.rglob("samples_quiz_y_*"))
    for path, options, task, key, count in (
        (out, {}, "quiz", "acc,none", 9),
        (quiz, {"metric": "acc_norm"}, "quiz_y", "acc_norm,none", 6),
        (quiz, {"metric": "acc_pmi"}, "quiz_y", "acc_mutual_info,none", 6),
        (out, {}, "say", "exact_match,never", 6),
        (out, {"filter": "always"}, "say", "exact_match,always", 6),
    ):
        (log,) = (one for one in read(path, **options) if one.task == task)
        assert (log.model, len(log.items), log.expected, log.partial) == (str(model), count, count, False)
        mean = fmean(item.scores[log.accuracy] for item in log.items)
        assert [mean, log.reported] == pytest.approx([figures[task][key]] * 2)
    items = read(quiz, metric="acc_norm")[0].items
    assert [(one.answer, len(one.log_likelihoods)) for one in items] == [(at % 3, 4) for at in range(6)]
    assert None not in [one.prediction for one in items]
