import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.aggregates.scales import Scales
from harmony_assets.studies.leaderboard.aggregates.tables import read_scores
from harmony_assets.tabular.numbers import parse_number
from harmony_assets.tabular.scales import PERCENT, Scale

CLEAN = {("a", "x"): 0.5, ("a", "y"): 0.255, ("b", "x"): 0.75, ("b", "y"): 0.005}


@pytest.fixture
def read(tmp_path):
    def run(content, name="scores.csv", **options):
        (tmp_path / name).write_text(content, "utf-8")
        return read_scores([tmp_path / name], **options)

    return run


def values(found):
    return {(score.model, score.benchmark): pytest.approx(score.value) for score in found.scores}


@pytest.mark.parametrize(
    "content",
    [
        "model,x,y\na,0.5,0.255\nb,0.75,0.005\n",
        "Model,x,y\na,50,25.5\nb,75,0.5\n",
        "model;x;y\na;50,0 %;25,5 %\nb;75 %;0,5 %\n",
        "model,x (%),y (%)\na,50,25.5\nb,75,0.5\nAverage,62.5,13\n",
        "model,x,y\na,**50.0** ± 1.2,25.5\nb,75,0.5\n",
        "Benchmark,# shots,a,b\nx,5,50 (1.2),75\ny,0,25.5,0.5\n",
        ",x,y\na,0.5,0.255\nb,0.75,0.005\n",
        "Results\n\nmodel,x,y\na,0.5,0.255\nb,0.75,0.005\nb,0.75,0.005\n",
        "model,Params (B),family,year,Average,x,y\na,7,f,2024,0.4,0.5,0.255\nb,0.5,g,2023,0.4,0.75,0.005\n",
        "model,x Raw,x,y Raw,y\na,0.5,33,0.255,1\nb,0.75,67,0.005,0\n",
        "model,task,acc\na,x,0.5\na,y,0.255\nb,x,0.75\nb,y,0.005\nTotal,,1.51\n",
        '{"a": {"x": 0.5, "y": 0.255}, "b": {"x": 0.75, "y": 0.005}}',
    ],
)
def test_a_table_reads_the_same_however_it_is_written(read, content):
    assert values(read(content)) == CLEAN


@settings(max_examples=50, derandomize=True)
@given(st.floats(0, 100), st.sampled_from(".,"), st.sampled_from(["", "%", " %"]))
def test_a_written_number_reads_as_itself(value, mark, sign):
    found = parse_number(repr(abs(value)).replace(".", mark) + sign)
    assert (found.value, found.percent) == (value, bool(sign))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("model,x,y\na,50,0.2\nb,75,0.3\n", 'scores of "y" are all 1 or less'),
        ("model,x,y\na,50,20\nb,0.7,0.3\n", 'scores of "b" are all 1 or less'),
        ("model,x\na,50\nb,452\nc,60\n", 'line 3: "x" is 452, outside 0 to 100'),
        ("model,x\na,0.5\nb,0.6o\nc,0.6\n", 'line 3: "x" holds "0.6o", which is not a number'),
        ("model,x\na,0.5\na,0.6\n", 'line 3: "a" has a second score on "x"'),
        ("model,x\na,0.5\n,0.6\n", 'line 3: "model" is empty'),
        ("model,x,x\na,0.5,0.6\n", "is there twice"),
        ("a,0.5,0.6\nb,0.4,0.3\n", "has no column of models"),
        ("model,family\na,f\n", "has no column of scores"),
        ("model,task,score,n\na,x,0.5,0\n", "not a count"),
    ],
)
def test_what_is_in_doubt_is_named_and_never_guessed(read, content, message):
    with pytest.raises(HarmonyError, match=message):
        read(content)


def test_a_stated_scale_settles_the_doubt(read):
    assert values(read("model,x,y\na,50,0.2\n", scales=Scales(PERCENT))) == {
        ("a", "x"): 0.5,
        ("a", "y"): 0.002,
    }


def test_a_scale_moves_the_standard_error_with_the_score(read):
    (score,) = read("model,task,score,stderr\na,x,4,0.2\n", scales=Scales(Scale(1, 5))).scores
    assert (score.value, score.stderr) == (0.75, 0.05)


def test_a_column_of_numbers_among_words_is_not_dropped_unsaid(read):
    found = read("model,x,y\na,0.5,45.2 (5-shot)\nb,0.6,41.0 (cot)\n")
    assert "Not read as benchmarks: y" in " ".join(found.notes)


def test_an_empty_cell_is_missing_and_not_zero(read):
    assert values(read("model,x,y,z\na,0.5,–,N/A\nb,,0,0.1\n")) == {
        ("a", "x"): 0.5,
        ("b", "y"): 0,
        ("b", "z"): 0.1,
    }


def test_a_column_that_is_left_out_is_named_and_can_be_asked_for(read):
    content = "model,Long context,x\na,0.1,0.5\n"
    assert any("Not read as benchmarks: Long context" in note for note in read(content).notes)
    assert values(read(content, benchmarks=["long context"])) == {("a", "Long context"): 0.1}


def test_rows_of_one_model_are_told_apart_by_their_precision(read):
    found = read("model,Precision,x\na,bf16,0.5\na,fp16,0.6\nb,fp16,0.7\n")
    assert [score.model for score in found.scores] == ["a (bf16)", "a (fp16)", "b"]
    assert any("different precisions" in note for note in found.notes)


def test_a_folder_of_lm_eval_results_reads_in_the_old_layout_and_the_new(tmp_path):
    old = {
        "results": {"hendrycksTest-law": {"acc": 0.3, "acc_stderr": 0.01}, "wikitext": {"bits_per_byte": 1}},
        "config": {"model_args": "pretrained=org/m,revision=step1", "num_fewshot": 0},
    }
    new = {
        "results": {"all": {"acc,none": 0.5}, "half": {"acc,none": 0.5}, "leaf": {"acc,none": 0.4}},
        "group_subtasks": {"all": ["half"], "half": ["leaf"]},
        "n-samples": {"leaf": {"original": 90, "effective": 50}},
        "n-shot": {"leaf": 5},
        "model_name": "org/n",
    }
    for name, document in (("1", old), ("2", new)):
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    found = read_scores([tmp_path])
    assert [
        (one.model, one.benchmark, one.subtask, one.value, one.items, one.conditions["shots"])
        for one in found.scores
    ] == [
        ("org/m@step1", "hendrycksTest", "hendrycksTest-law", 0.3, None, "0"),
        ("org/n", "all", "leaf", 0.4, 50, "5"),
    ]
    assert found.notes == ("Tasks with no accuracy are not read: wikitext.",)


def test_lm_evals_runs_of_other_weights_in_one_repository_are_other_models(tmp_path):
    for at, more in enumerate(("", ",subfolder=step9", ",gguf_file=q4.gguf", ",load_in_4bit=True")):
        document = {
            "results": {f"task{at}": {"acc": 0.5}},
            "n-samples": {f"task{at}": {"effective": 50.0}},
            "config": {"model_args": f"pretrained=org/m,load_in_8bit=False{more}"},
        }
        (tmp_path / f"{at}.json").write_text(json.dumps(document))
    scores = read_scores([tmp_path]).scores
    assert [score.model for score in scores] == ["org/m", "org/m/step9", "org/m/q4.gguf", "org/m+4bit"]
    assert {score.items for score in scores} == {50}


@pytest.mark.parametrize("slip", ["BASE", "base.", "ｂａｓｅ"])
def test_models_whose_names_nearly_agree_stay_apart_with_a_note(read, slip):
    found = read(f"model,x\nbase,0.5\n{slip},0.6\nbase+,0.7\n")
    assert len(found.scores) == 3
    assert slip in found.notes[-1]
    assert "base+" not in found.notes[-1]


def test_a_group_that_is_shown_only_by_indented_aliases_counts_once(read):
    aliases = {"all": "all", "half": " - half", "one": "  - one", "two": " - two", "alone": "alone"}
    results = {task: {"acc,none": 0.5, "alias": alias} for task, alias in aliases.items()}
    found = read(json.dumps({"results": results}), "results.json")
    assert [(one.benchmark, one.subtask) for one in found.scores] == [
        ("all", "one"),
        ("all", "two"),
        ("alone", None),
    ]
