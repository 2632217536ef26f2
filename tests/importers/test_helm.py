import json

import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import read_logs
from tests.importers.harness_logs import helm_run


def request(item, said, **instance):
    references = [{"output": {"text": "fire"}, "tags": []}, {"output": {"text": "ice"}, "tags": ["correct"]}]
    return {
        "instance": {"id": item, "input": {"text": "Cold?"}, "references": references, "split": "test"}
        | instance,
        "output_mapping": {"A": "fire", "B": "ice"},
        "result": {"completions": [{"text": said}]},
    }


def state(requests, method="multiple_choice_joint"):
    return {"adapter_spec": {"method": method, "model": "lab/big"}, "request_states": requests}


def stat(name, mean, split="test"):
    return {"name": {"name": name, "split": split}, "mean": mean}


def test_a_models_runs_of_one_scenario_are_one_log_of_unperturbed_test_items(tmp_path):
    for subject, right in (("law", 1), ("art", 0)):
        others = [request("id0", "A", perturbation={"name": "typos"}), request("id1", "B", split="valid")]
        files = {
            "scenario_state": state([request("id0", " AB"[right + 1]), *others]),
            "run_spec": {"name": f"quiz:subject={subject}", "scenario_spec": {"args": {"subject": subject}}},
            "per_instance_stats": [
                {"instance_id": "id0", "stats": [stat("prompt_truncated", 0), stat("exact_match", right)]},
                {"instance_id": "id0", "perturbation": {"name": "typos"}, "stats": [stat("exact_match", 0)]},
                {"instance_id": "id1", "stats": [stat("exact_match", 1, "valid")]},
            ],
            "stats": [stat("exact_match", right), stat("exact_match", 1, "valid"), stat("num_instances", 1)],
        }
        (tmp_path / subject).mkdir()
        for name, content in files.items():
            (tmp_path / subject / f"{name}.json").write_text(json.dumps(content))
    (log,) = read_logs(tmp_path, LogOptions())
    assert (log.model, log.task, log.expected, log.reported) == ("lab/big", "quiz", 2, 0.5)
    assert [(one.id, one.scores, one.prediction) for one in log.items] == [
        ("art/id0", {"exact_match": 0}, 0),
        ("law/id0", {"exact_match": 1}, 1),
    ]


def test_a_lone_state_is_marked_by_its_letter_and_only_if_it_is_multiple_choice(tmp_path):
    requests, file = (
        [request("id0", " B"), request("id1", "A"), request("id2", "Both")],
        tmp_path / "law.json",
    )
    file.write_text(json.dumps(state(requests)))
    (log,) = read_logs(file, LogOptions())
    assert [(one.scores["exact_match"], one.prediction) for one in log.items] == [(1, 1), (0, 0), (0, None)]
    file.write_text(json.dumps(state(requests, "generation")))
    with pytest.raises(HarmonyError, match="per_instance_stats"):
        read_logs(file, LogOptions())


MATCHES = {"exact_match": 0, "quasi_exact_match": 1}
OVERLAPS = MATCHES | {"f1_score": 0.5, "rouge_l": 0.4, "bleu_1": 0.3, "bleu_4": 0.2}


@pytest.mark.parametrize(
    ("name", "method", "scores", "main"),
    [
        ("wmt_14", "generation", OVERLAPS, "bleu_4"),
        ("narrative_qa", "generation", OVERLAPS, "f1"),
        ("med_qa", "multiple_choice_joint", MATCHES, "quasi_exact_match"),
        ("mmlu", "multiple_choice_joint", MATCHES, "exact_match"),
        (
            "gsm",
            "generation",
            {"exact_match_indicator": 0, "final_number_exact_match": 1},
            "final_number_exact_match",
        ),
        ("summarization_cnndm", "generation", {"rouge_1": 0.4, "rouge_2": 0.2}, "rouge_2"),
        ("medcalc_bench", "generation", MATCHES | {"medcalc_bench_accuracy": 1}, "medcalc_bench_accuracy"),
        ("msmarco_regular", "ranking_binary", {"RR@10": 0.5}, "rr_at_10"),
    ],
)
def test_accuracy_is_the_main_metric_of_helms_leaderboards(tmp_path, name, method, scores, main):
    (log,) = read_logs(helm_run(tmp_path, name, scores=[scores], method=method), LogOptions())
    assert log.accuracy == main
    assert not any("main metric" in note for note in log.notes)


def test_a_suites_own_schema_names_the_main_metric_and_a_stand_in_for_it_is_noted(tmp_path):
    run = helm_run(tmp_path, "ours", scores=[OVERLAPS | {"jury": 4}])
    for main, taken, noted in (("rouge_l", "rouge_l", False), ("jury", "exact_match", True)):
        schema = {"run_groups": [{"name": "all"}, {"name": "ours", "environment": {"main_name": main}}]}
        (tmp_path / "schema.json").write_text(json.dumps(schema))
        (log,) = read_logs(run, LogOptions())
        assert (log.accuracy, any("main metric here is" in note for note in log.notes)) == (taken, noted)


def test_an_item_with_no_result_is_counted(tmp_path):
    (log,) = read_logs(helm_run(tmp_path, "gsm", scores=[{"exact_match": 1}, {}]), LogOptions())
    assert (len(log.items), log.partial) == (1, True)
    assert "exact_match is 50.0%" in log.caveat


def test_the_order_of_keys_does_not_matter_and_an_impossible_time_is_refused(tmp_path):
    one, file = request("id0", "B") | {"output_mapping": {"B": "ice", "A": "fire"}}, tmp_path / "law.json"
    file.write_text(json.dumps(state([one])))
    assert read_logs(file, LogOptions())[0].items[0].prediction == 1
    one["result"]["request_datetime"] = 1.7e12
    file.write_text(json.dumps(state([one])))
    with pytest.raises(HarmonyError, match="not laid out"):
        read_logs(file, LogOptions())
