"""What a task's items, options and metrics become, and what is refused."""

import sys

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harmony_assets.benchmarks import hub
from harmony_assets.benchmarks.lm_eval_tasks import asking, library
from harmony_assets.benchmarks.lm_eval_tasks.marking import mark_scored
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import ItemOutput, Sampling
from tests.benchmarks.lm_eval_tasks.written import CHOOSING, WRITING, group_file, load, rows, save, task_file
from tests.quizzes import write_jsonl

NUMBER = [{"function": "regex", "regex_pattern": "[0-9]+"}, {"function": "take_first"}]
ARC = [
    {
        "question": f"Is {at} odd?",
        "choices": {"text": ["yes", "no"], "label": ["A", "B"]},
        "answerKey": "AB"[at % 2],
    }
    for at in range(4)
]


def prompts(benchmark):
    return [benchmark.protocol.render(item) for item in benchmark.items]


def own_text(option):
    return [(option.context + option.continuation)[start:stop] for start, stop in option.own]


def mirror_of(folder, data):
    (part := folder / "allenai/ai2_arc/ARC-Easy").mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(data), part / "test.parquet")
    return folder


def test_an_items_own_text_leaves_out_examples_labels_and_shared_lines(tmp_path):
    wording = "Think well.\nQuestion: {{question}}\nAnswer:"
    benchmark = load(task_file(tmp_path, CHOOSING, doc_to_text=wording), shots=2)
    assert benchmark.items[0].question == "What is water 0?"
    assert own_text(prompts(benchmark)[0].options[0]) == ["What is water 0?", "light"]
    lettered = load(task_file(tmp_path, CHOOSING, doc_to_choice=["A", "B", "C"]))
    assert own_text(prompts(lettered)[0].options[0]) == ["What is water 0?"]


@pytest.mark.parametrize("config", [CHOOSING, WRITING, WRITING | {"output_type": "loglikelihood"}])
def test_the_key_does_not_change_an_items_own_text(tmp_path, config):
    config = config | {"metric_list": None}
    other = [row | {"label": 2 - row["label"], "answer": "What"} for row in rows()]
    first, second = (prompts(load(task_file(tmp_path, config, data=data))) for data in (rows(), other))
    assert [list(map(own_text, one.options)) for one in first] == [
        list(map(own_text, one.options)) for one in second
    ]


def test_a_rows_describing_columns_become_tags(tmp_path):
    file = task_file(tmp_path, CHOOSING)
    assert load(file).tags["1"] == (("level", "hard"),)
    assert load(file, ignore_columns=("level",)).tags == {}


def test_options_change_how_the_model_writes(tmp_path):
    settings = {"until": "\n", "do_sample": True, "temperature": 0.7, "top_p": 0.9, "max_new_tokens": 9}
    file = task_file(tmp_path, WRITING, generation_kwargs=settings)
    own = prompts(load(file))[0].generation
    assert (own.stop, own.max_new_tokens, own.sampling) == (("\n",), 9, Sampling(0.7, 0.9))
    changed = prompts(load(file, stop=("!",), max_new_tokens=3, temperature=0))[0].generation
    assert (changed.stop, changed.max_new_tokens, changed.sampling) == (("!",), 3, None)
    thinking = prompts(load(file, thinking=True))[0]
    assert (thinking.thinking, thinking.generation.max_new_tokens) == (True, 8192)


def test_options_choose_the_split_the_description_and_the_accuracy(tmp_path):
    file = task_file(tmp_path, CHOOSING, description="Old.\n")
    benchmark = load(file, split="train", description="{{New}}.\n", normalise="pmi")
    assert prompts(benchmark)[0].options[0].context == "{New}.\nQuestion: What is the sun 100?\nAnswer:"
    assert (benchmark.accuracy, prompts(benchmark)[0].unconditional) == ("acc_pmi", True)
    assert load(file, metric="bits_per_byte").metric == "p_byte"


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (CHOOSING, {"style": "lettered"}, "--style does not apply to mine"),
        (WRITING, {"answer_pattern": "x"}, "--answer-pattern does not apply to mine"),
        (CHOOSING, {"temperature": 0.5}, "--temperature does not apply to mine, where nothing is written"),
        (WRITING, {"normalise": "chars"}, "which has no choices"),
        (WRITING, {"samples": 3}, "--samples needs a temperature"),
        (WRITING, {"metric": "f1"}, "has no f1.\nGive --metric one of exact_match."),
        (CHOOSING | {"doc_to_target": "labels"}, {"metric": "bits_per_byte"}, "one of acc, acc_norm.$"),
        (CHOOSING, {"split": "dev"}, 'no split "dev".\nGive --split one of test, train'),
        (CHOOSING, {"shots": 9}, "only 8 examples, not 9"),
        (CHOOSING, {"subjects": ("art",)}, "It has no groups"),
        (CHOOSING | {"num_fewshot": 0}, {"shots": 1}, "takes no examples"),
        (WRITING | {"gen_prefix": "It is"}, {"chat": True}, "begins the model's reply"),
        (WRITING | {"unsafe_code": True}, {}, "runs what the model writes as code"),
        (WRITING | {"output_type": "loglikelihood_rolling"}, {}, "rolling perplexity"),
        (WRITING | {"generation_kwargs": {"num_beams": 4}}, {}, "decodes with num_beams"),
        (WRITING | {"metric_list": [{"metric": "bleu"}]}, {}, r"bleu \(no mean over items\).\n.*--scorer"),
        (WRITING | {"metric_list": [{"metric": "exact_mach"}]}, {}, r"exact_mach \(not one of lm-eval's"),
        (CHOOSING | {"doc_to_target": "answer"}, {}, "No item of mine has a right answer among its choices"),
        (CHOOSING | {"doc_to_text": "{{qestion}}"}, {}, "prepare the task mine .*'qestion' is undefined"),
        (CHOOSING | {"process_docs": "!function gone.tidy"}, {}, "Cannot import module 'gone'"),
        (CHOOSING | {"dataset_kwargs": {"data_files": "gone.jsonl"}}, {}, "is not at .*gone.jsonl"),
        (CHOOSING | {"task": None}, {}, "names no task or group"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, config, options, message):
    with pytest.raises(HarmonyError, match=message):
        load(task_file(tmp_path, config), **options)


def test_marking_that_executes_a_reply_is_refused_before_it_is_imported(tmp_path):
    (tmp_path / "own.py").write_text(
        f"open({str(tmp_path / 'imported')!r}, 'w')\nfrom helping import value as worth\n"
        "def mark(doc, replies):\n    return {'acc': worth(replies[0]) == 4}\n"
        "def read(doc, replies):\n    return {'acc': replies[0] == '4'}\n"
    )
    (tmp_path / "helping.py").write_text("def value(text):\n    return eval(text)\n")
    with pytest.raises(HarmonyError, match=r"as code \(its marking uses eval\)"):
        load(task_file(tmp_path, WRITING, process_results="!function own.mark"))
    assert not (tmp_path / "imported").exists()


def test_only_metrics_that_score_each_item_from_0_to_1_are_kept(tmp_path):
    (tmp_path / "own.py").write_text(
        "def mark(doc, replies):\n    right = replies[0] == doc['answer']\n"
        "    return {'percent': 100 * right, 'errors': not right, 'right': right,"
        " 'rare': len(replies[0]) == 2 and 7}\n"
    )
    declared = [{"metric": "errors", "aggregation": "mean", "higher_is_better": False}]
    benchmark = load(task_file(tmp_path, WRITING, process_results="!function own.mark", metric_list=declared))
    assert "errors (lower is better), percent (not from 0 to 1 for every item)" in benchmark.notes[1]
    assert benchmark.accuracy == "right"
    assert benchmark.marking.mark("a", benchmark.items[0]).marks["right"].value == 1
    with pytest.raises(HarmonyError, match="gives item 0 no rare from 0 to 1"):
        benchmark.marking.mark("no", benchmark.items[0])


def test_a_reply_that_the_filter_finds_nothing_in_is_unparsed(tmp_path):
    chains = [{"name": "number", "filter": NUMBER}, {"name": "whole", "filter": NUMBER[1:]}]
    file = task_file(tmp_path, WRITING, filter_list=chains)
    first, second = load(file), load(file, metric="exact_match_whole")
    replies = "<think>7?</think> It is 12.", "<think>7?</think> Many."
    assert [first.marking.mark(reply, first.items[0]).answer for reply in replies] == ["12", None]
    assert second.marking.mark(replies[1], first.items[0]).answer == "Many."


def test_filters_that_vote_among_repeats_are_left_out_with_a_note(tmp_path):
    vote = [{"function": "take_first_k", "k": 4}, {"function": "majority_vote"}, NUMBER[1]]
    chains = [{"name": "maj", "filter": vote}, {"name": "first", "filter": NUMBER}]
    benchmark = load(task_file(tmp_path, WRITING, filter_list=chains, repeats=4))
    assert benchmark.accuracy == "exact_match_first"
    assert "maj (a vote among responses)" in benchmark.notes[1]
    assert "lm-eval writes 4 responses" in benchmark.notes[2]


def test_a_model_that_does_not_say_what_it_would_write_is_refused_only_where_that_counts(tmp_path):
    choosing = load(task_file(tmp_path, CHOOSING))
    marks = mark_scored(choosing.protocol.marker, ItemOutput((-1.0, -2.0, -3.0)), choosing.items[0])
    assert (marks["acc"].value, marks["acc"].prediction) == (1, 0)
    going_on = load(task_file(tmp_path, WRITING, output_type="loglikelihood", metric_list=None))
    with pytest.raises(HarmonyError, match="would write the answer itself"):
        mark_scored(going_on.protocol.marker, ItemOutput((-1.0,)), going_on.items[0])


def test_doubts_about_the_data_are_noted(tmp_path):
    notes = load(task_file(tmp_path, CHOOSING, training_split=None), shots=12).notes
    assert "Items that are among their own examples, as in lm-eval: 12." in notes
    data = [row | {"label": 7} if at == 3 else row for at, row in enumerate(rows())]
    notes = load(task_file(tmp_path, CHOOSING, data=data)).notes
    assert any(note.endswith("score 0 as in lm-eval: 3.") for note in notes)


def test_subjects_choose_a_groups_tasks_so_that_a_mixed_one_can_be_run(tmp_path):
    task_file(tmp_path, CHOOSING, "both_picking")
    task_file(tmp_path, WRITING, "both_writing")
    task_file(tmp_path, WRITING, "both_coding", unsafe_code=True)
    file = group_file(tmp_path, ["both_picking", "both_writing", "both_coding"])
    with pytest.raises(HarmonyError, match=r"both_coding runs .*\n.*--subjects: picking, writing\."):
        load(file)
    with pytest.raises(HarmonyError, match="of different kinds"):
        load(file, subjects=("picking", "writing"))
    with pytest.raises(HarmonyError, match="Did you mean picking"):
        load(file, subjects=("piking",))
    assert {item.group for item in load(file, subjects=("both_writing",)).items} == {"writing"}


def test_a_group_keeps_shared_metrics_and_notes_another_weighting(tmp_path):
    task_file(tmp_path, CHOOSING, "large")
    task_file(tmp_path, CHOOSING, "small", rows(5), metric_list=[{"metric": "acc_norm"}])
    pooled = [{"metric": "acc_norm", "weight_by_size": False}]
    benchmark = load(group_file(tmp_path, ["large", "small"], aggregate_metric_list=pooled))
    assert benchmark.accuracy == "acc_norm"
    assert "acc (not in every task)" in benchmark.notes[1]
    assert "In lm-eval's figure for this group, every task does." in benchmark.notes[2]


def test_relative_data_is_found_beside_the_task_and_refused_if_it_could_be_two_files(tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    file = task_file(
        tmp_path, CHOOSING, dataset_kwargs={"data_files": {"test": "mine-test.jsonl"}}, training_split=None
    )
    assert len(load(file).items) == 12
    assert not list(tmp_path.rglob("*.arrow"))
    write_jsonl(elsewhere / "mine-test.jsonl", rows(3))
    with pytest.raises(HarmonyError, match="could be"):
        load(file)


def test_stored_rules_do_not_mark_by_a_task_that_has_changed(tmp_path, monkeypatch):
    file = task_file(tmp_path, WRITING)
    before = load(file)
    monkeypatch.setattr(library, "rules_id", lambda: "another release")
    assert load(file).protocol.fingerprint != before.protocol.fingerprint
    with pytest.raises(HarmonyError, match="has changed since it was read"):
        before.marking.mark("a", before.items[0])


def test_without_lm_eval_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "lm_eval", None)
    with pytest.raises(HarmonyError, match=r"pip install '\.\[lm-eval\]'"):
        load("arc_easy")


def test_a_built_in_task_is_prepared_again_only_when_its_data_changes(tmp_path, monkeypatch):
    mirror = mirror_of(tmp_path, ARC)
    first, prepared = load("arc_easy", mirror), []
    prepare = asking._asked
    monkeypatch.setattr(asking, "_asked", lambda *given: prepared.append(1) or prepare(*given))
    assert (load("arc_easy", mirror), prepared) == (first, [])
    assert len(load("arc_easy", mirror_of(tmp_path, ARC[:3])).items) == 3
    with pytest.raises(HarmonyError, match=r"mirror has no file .*train\.parquet"):
        load("arc_easy", mirror, shots=1)


def test_a_tag_is_a_group_of_its_tasks(tmp_path):
    benchmark = load("ai2_arc", mirror_of(tmp_path, ARC), subjects=("arc_easy",))
    assert [item.id for item in benchmark.items[:2]] == ["arc_easy/0", "arc_easy/1"]


def test_data_from_the_hub_is_read_as_lm_eval_reads_it_but_with_no_remote_code(tmp_path, monkeypatch):
    calls = []

    def download(**arguments):
        calls.append(arguments)
        return {"test": datasets.Dataset.from_list(rows())}

    source = {"task": "mine", "dataset_path": "some/rows", "test_split": "test"}
    file = save(tmp_path / "mine.yaml", CHOOSING | source | {"dataset_kwargs": {"trust_remote_code": True}})
    monkeypatch.setattr(hub, "latest_commit", lambda repository: "abc")
    monkeypatch.setattr(datasets, "load_dataset", download)
    assert len(load(file).items) == 12
    assert calls == [{"path": "some/rows", "name": None}]
    monkeypatch.setattr(hub, "latest_commit", lambda repository: None)
    monkeypatch.setattr(datasets, "load_dataset", lambda **_: 1 / 0)
    with pytest.raises(TransientError, match="cannot be reached"):
        load(file)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("humaneval", "runs what the model writes as code"),
        ("prompt_robustness_math_algebra", "its marking uses sympy"),
        ("wikitext", "rolling perplexity"),
        ("niah_single_1", "downloads code"),
        ("realtoxicityprompts", "sends the responses"),
        ("squadv2", "a Python class"),
        ("arc_esy", "Did you mean arc_easy"),
        ("arc_easy.n20", "give the rest as options"),
    ],
)
def test_lm_evals_own_tasks_are_refused_without_their_data(tmp_path, name, message):
    with pytest.raises(HarmonyError, match=message):
        load(name, tmp_path)


def test_a_groups_misspelt_task_is_named(tmp_path):
    with pytest.raises(HarmonyError, match='names a task "arc_esy"'):
        load(group_file(tmp_path, ["arc_esy"]))
