"""Tables of results in the layouts that people have. Each is read rightly, or refused with a way out."""

import json
import random
import re
import shlex
from statistics import fmean

import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import logs_and_faults, read_logs
from tests.importers.test_tables import save, scores


@pytest.fixture
def read(tmp_path):
    """Read text as CSV, a list as JSON Lines, and an object as JSON."""

    def run(content, **options):
        path = tmp_path / {str: "t.csv", list: "t.jsonl", dict: "t.json"}[type(content)]
        if isinstance(content, list):
            save(path, content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return read_logs(path, LogOptions(**options))

    return run


def refusal(read, content, **options):
    with pytest.raises(HarmonyError) as caught:
        read(content, **options)
    return str(caught.value)


def offered(message, flag):
    """The option as the message gives it."""
    value = shlex.split(re.search(rf"{flag} ('[^']*'|\S+)", message)[1])[0].rstrip(".;")
    return {flag[2:].replace("-", "_"): (value,) if flag == "--model-columns" else value}


def said(logs):
    return " ".join(note for log in logs for note in log.notes)


BINARY = "id,label,alpha\nq0,1,1\nq1,0,0\nq2,0,0\nq3,0,1\n"


def test_ones_and_zeros_beside_a_key_of_them_are_refused_with_both_readings(read):
    message = refusal(read, BINARY)
    (predicted,) = read(BINARY, **offered(message, "--prediction-column"))
    assert [item.scores["acc"] for item in predicted.items] == [1, 1, 1, 0]
    scored = read(BINARY, **offered(message, "--model-columns"))
    assert scores(scored) == {"alpha": {"q0": 1, "q1": 0, "q2": 0, "q3": 1}}
    assert "If they are predictions" in said(scored)


def test_a_wide_table_of_letters_is_compared_with_its_key(read):
    table, wanted = "id,gold,a,b\n1,A,A,(b)\n2,B,C,b\n3,C,C,\n", {"1": 1, "2": 0, "3": 1}
    for options in ({}, {"model_columns": ("a,b",)}, {"prediction_column": "a,b"}):
        logs = read(table, **options)
        assert scores(logs) == {"a": wanted, "b": {"1": 0, "2": 1}}
        assert [item.prediction for item in logs[0].items] == [0, 2, 2]


def test_verdicts_beside_a_numbered_key_stay_scores_unless_other_columns_hold_its_numbers(read):
    assert scores(read("id,gold,a\n1,0,1\n2,2,0\n3,1,1\n")) == {"a": {"1": 1, "2": 0, "3": 1}}
    assert "may be predictions" in refusal(read, "id,gold,a,b\n1,0,1,0\n2,2,0,2\n3,1,1,1\n")


@pytest.mark.parametrize(
    ("key", "given", "wanted"),
    [
        (["1", "2", "4"], ["1", "3", "4.0"], [1, 0, 1]),
        (["A", "C", "D"], ["a.", "B", ""], [1, 0, 0]),
        (["yes", "no", "not sure"], ["Yes", "yes", "Not sure."], [1, 0, 1]),
        (["-3", "0.5", "12"], ["3", "0.50", "[invalid]"], [0, 1, 0]),
    ],
)
def test_predictions_are_compared_with_the_key_as_labels(read, key, given, wanted):
    rows = [{"id": at, "correct_answer": key[at], "model_answer": given[at]} for at in range(3)]
    assert [item.scores["acc"] for item in read(rows)[0].items] == wanted


@pytest.mark.parametrize(
    ("key", "given"),
    [
        ("ABC", ["A", "B", "The answer is C"]),
        ("ABC", ["A", "B", "C\nQuestion: what is next?"]),
        ("ABC", [0, 1, 2]),
        ([18, 3, 1000], ["18", "3", "1,000"]),
        ([18, 3, 7], ["18", "3", "seven or 7"]),
        ([1, 0, 1], [0.9, 0.2, 0.7]),
        ([0.333, 1, 2], [0.33333, 1, 2]),
        (["Paris", "Rome", "The Hague"], ["Paris", "Rome", "Hague"]),
        (["\\frac12", "1", "2"], ["0.5", "1", "2"]),
        ([0, 1, 2] * 4, [1, 2, 3] * 4),
    ],
)
def test_a_prediction_that_may_be_right_in_other_words_is_never_marked_wrong(read, key, given):
    rows = [{"id": at, "gold": key[at], "prediction": own} for at, own in enumerate(given)]
    assert "a column of scores" in refusal(read, rows)


def test_a_confidence_beside_predictions_is_not_taken_for_a_score(read):
    table = "id,gold,pred,confidence\n1,A,A,0.6\n2,B,A,0.9\n"
    logs = read(table, **offered(refusal(read, table), "--prediction-column"))
    assert scores(logs) == {None: {"1": 1, "2": 0}}
    assert scores(read("id,gold,pred,match\n1,A,A,1\n2,B,A,0\n")) == {"match": {"1": 1, "2": 0}}


def test_predictions_by_their_ids_take_their_questions_from_a_chat(read):
    def record(at, given):
        turns = [("HUMAN", "An example?"), ("BOT", "A"), ("HUMAN", f"Case {at}?")]
        chat = [{"role": role, "prompt": words} for role, words in turns]
        return {"origin_prompt": chat, "prediction": given, "gold": "A"}

    records = {str(at): record(at, given) for at, given in enumerate("ABA")}
    for document in (records, {"accuracy": 66.7, "details": {"type": "GEN", **records}}):
        (log,) = read(document)
        assert [(item.id, item.question, item.scores["acc"]) for item in log.items] == [
            ("0", "Case 0?", 1),
            ("1", "Case 1?", 0),
            ("2", "Case 2?", 1),
        ]


def test_chats_that_end_alike_are_different_items(read):
    def chat(first):
        return [{"role": "user", "content": words} for words in (first, "Sure?")]

    (log,) = read([{"input": chat(first), "ideal": ["a", "b"], "score": 1} for first in ("One?", "Two?")])
    assert [item.question for item in log.items] == ["Sure?", "Sure?"]


@pytest.mark.parametrize("written", ['["Mars", "Venus"]', "['Mars' 'Venus']", "A. Mars B. Venus"])
def test_choices_are_read_from_a_csv_cell(read, tmp_path, written):
    rows = [{"item": at, "choices": written, "gold": at, "prediction": 2, "score": at - 1} for at in (1, 2)]
    listed = read([row | {"choices": ["Mars", "Venus"]} for row in rows])
    assert read_logs(save(tmp_path / "own.csv", rows), LogOptions())[0].items == listed[0].items
    assert [(item.choices, item.answer) for item in listed[0].items] == [
        (("Mars", "Venus"), at) for at in (0, 1)
    ]


def test_a_column_that_gave_nothing_is_not_said_to_be_read(read):
    assert "Not read: options" in said(read("item,options,score\n1,four of them,1\n"))


@pytest.mark.parametrize(
    "total", ["Average,,0.667,0.667", "TOTAL,,2,2", "Mean score,,67%,67%", "Mittel,,0.67,0.67"]
)
def test_a_row_of_totals_is_left_out(read, total):
    logs = read(f"item,subject,a,b\nq1,law,1,0\nq2,art,0,1\nq3,art,1,1\n{total}\n")
    assert scores(logs) == {"a": {"q1": 1, "q2": 0, "q3": 1}, "b": {"q1": 0, "q2": 1, "q3": 1}}
    assert "as totals" in said(logs)


def test_totals_are_left_out_of_long_tables_and_of_columns_but_an_item_called_sum_stays(read):
    long = "model,item,score\na,1,1\na,2,1\na,Overall,1\nb,1,0\nb,2,1\nb,Overall,0.5\n"
    assert scores(read(long)) == {"a": {"1": 1, "2": 1}, "b": {"1": 0, "2": 1}}
    assert list(scores(read("item,a,b,Average\n1,1,0,0.5\n2,1,1,1\n"))) == ["a", "b"]
    assert scores(read("item,score\nsort,1\nsum,0\nzip,1\n")) == {None: {"sort": 1, "sum": 0, "zip": 1}}


def test_a_model_called_all_and_a_last_score_that_happens_to_be_a_sum_are_no_totals(read):
    assert list(scores(read("item,some,all\n1,1,0\n2,0,1\n"))) == ["some", "all"]
    assert list(scores(read("model,item,score\nall,1,1\nall,2,0\n"))) == ["all"]
    assert len(read("item,score\na,1\nb,1\nc,2\n", scale="1-5")[0].items) == 3


def test_models_may_be_in_rows(read):
    wanted = {"s1": {"quiz_0": 0, "quiz_1": 0, "quiz_2": 1}, "s2": {"quiz_0": 1, "quiz_1": 0, "quiz_2": 1}}
    body = ",quiz_0,quiz_1,quiz_2\ns1,0,0,1\ns2,1,0,1\n"
    assert scores(read("userid" + body)) == scores(read("model" + body)) == wanted
    assert scores(read([{"subject_id": name, "responses": own} for name, own in wanted.items()])) == wanted
    assert "--transpose" in refusal(read, body)
    assert "--transpose" in said(read("id" + body))
    assert scores(read(body, transpose=True)) == scores(read("id" + body, transpose=True)) == wanted
    assert "has a row already" in refusal(read, body + "s1,1,1,1\n", transpose=True)


def test_remarks_on_models_in_rows_are_no_item(read):
    logs = read("model,q1,q2,Remarks\na,1,0,slow\nb,1,1,\n")
    assert scores(logs) == {"a": {"q1": 1, "q2": 0}, "b": {"q1": 1, "q2": 1}}
    assert "Not read: Remarks" in said(logs)


def test_a_spreadsheets_spellings_of_groups_and_keys_change_nothing(read):
    (log,) = read("id,subject,gold,pred\n1,law,0E+00,0\n2,LAW,1E+00,0\n3,law,1,1\n4,law,#N/A,1\n")
    assert [(item.group, item.answer, item.scores["acc"]) for item in log.items] == [
        ("law", 0, 1),
        ("law", 1, 0),
        ("law", 1, 1),
    ]


def test_a_matrix_with_no_header_is_said_to_have_none(read):
    assert "no header" in refusal(read, "1.0,0.0,1.0\n0.0,0.0,1.0\n1.0,1.0,1.0\n")


def test_nested_scores_are_found_and_other_fields_are_offered_by_their_dotted_names(read):
    def row(at, **value):
        score = {"value": value, "extracted_prediction": "1", "explanation": f"Why {at}"}
        return {"index": at, "target": "4", "seconds": 0.5, "sample_score": {"score": score, "sample_id": at}}

    (log,) = read([row(0, acc=0.0, f1=0.5), row(1, acc=1.0, f1=1.0)])
    assert [item.scores for item in log.items] == [{"acc": 0, "f1": 0.5}, {"acc": 1, "f1": 1}]
    assert (log.accuracy, log.items[1].rationale) == ("acc", "Why 1")
    odd = [{"id": at, "review": {"grade": {"points": at}}} for at in range(2)]
    assert "review.grade.points" in refusal(read, odd)
    assert scores(read(odd, score_column="review.grade.points")) == {None: {"0": 0, "1": 1}}


def test_scores_of_retrieved_passages_are_not_the_models_and_rival_columns_are_not_guessed_between(read):
    rows = [{"id": at, "gold": "A", "pred": "B", "hits": [{"text": "…", "score": 0.9}]} for at in (0, 1)]
    assert scores(read(rows)) == {None: {"0": 0, "1": 0}}
    rows = [{"id": at, "alpha": at, "review": {"score": 0.5}} for at in (0, 1)]
    assert scores(read(rows, **offered(refusal(read, rows), "--model-columns"))) == {
        "alpha": {"0": 0, "1": 1}
    }


def test_a_judges_model_and_a_models_answer_are_not_the_model_and_the_key(read):
    (log,) = read(
        [{"id": at, "judge": {"model": "big", "score": at}, "output": {"answer": "x"}} for at in (0, 1)]
    )
    assert (log.model, log.items[0].accepted) == (None, ())


@pytest.mark.parametrize("wrap", [lambda own: own, lambda own: {"items": own}])
def test_a_runs_results_are_found_within_its_summary(read, wrap):
    results = wrap([{"id": "a", "correct": True}, {"id": "b", "correct": False}])
    assert scores(read({"model": "m", "prompt": "Be brief.", "accuracy": 0.5, "results": results})) == {
        "m": {"a": 1, "b": 0}
    }
    assert scores(read({"results": {"all": results}, "config": {}})) == {None: {"a": 1, "b": 0}}


def test_figures_by_task_and_a_tokenizer_are_not_taken_for_items(read):
    assert "whole benchmarks" in refusal(read, {"results": {"arc": {"acc": 0.5}, "piqa": {"acc": 0.6}}})
    tokens = [{"id": at, "special": True} for at in range(3)]
    assert "no results" in refusal(read, {"model": {"type": "BPE"}, "added_tokens": tokens})


def test_many_rows_of_a_model_are_not_called_whole_benchmarks_and_a_watched_folder_reports_them(
    read, tmp_path
):
    message = refusal(read, "model,key,strict\n" + "".join(f"m,{at},1\n" for at in range(9)))
    assert "whole benchmarks" not in message
    assert "--id-column" in str(logs_and_faults(tmp_path, LogOptions())[1][0])


@pytest.mark.parametrize("seed", range(5))
def test_samples_give_their_mean_however_they_are_laid_out(tmp_path, seed):
    draw = random.Random(seed)
    drawn = {f"q{at}": [draw.choice("AB") for _ in range(draw.randint(2, 5))] for at in range(6)}
    right = {item: [given == "A" for given in own] for item, own in drawn.items()}
    repeated = [
        {"id": item, "epoch": at, "score": one} for item, own in right.items() for at, one in enumerate(own)
    ]
    draw.shuffle(repeated)
    layouts = {
        "lists.jsonl": [{"id": item, "score": own} for item, own in right.items()],
        "lists.csv": [{"id": item, "score": own} for item, own in right.items()],
        "rows.csv": repeated,
        "objects.parquet": [
            {"id": item, "runs": [{"correct": one} for one in own]} for item, own in right.items()
        ],
        "answers.jsonl": [{"id": item, "gold": "A", "pred": own} for item, own in drawn.items()],
    }
    for name, rows in layouts.items():
        logs = read_logs(save(tmp_path / name, rows), LogOptions())
        assert scores(logs) == {None: {item: fmean(own) for item, own in right.items()}}, name


def test_rows_that_conflict_are_refused_with_the_column_that_tells_them_apart(read):
    table = "model,item,bits,score\nm,1,4,0\nm,1,16,1\n"
    message = refusal(read, table)
    assert scores(read(table, **offered(message, "--id-column"))) == {"m": {"1/4": 0, "1/16": 1}}
    assert scores(read(table, **offered(message, "--model-column"))) == {"m/4": {"1": 0}, "m/16": {"1": 1}}
    assert scores(read(table, **offered(message, "--sample-column"))) == {"m": {"1": 0.5}}


def test_a_wide_table_may_have_samples_or_an_object_for_each_model(read):
    assert scores(read("id,trial,a,[v2] b\nq,0,1,0\nq,1,0,0\n")) == {"a": {"q": 0.5}, "[v2] b": {"q": 0}}
    rows = [{"id": at, "a": {"score": 1}, "b": {"score": 0}} for at in "xy"]
    logs = read(rows, **offered(refusal(read, rows), "--model-columns"))
    assert scores(logs) == {"a.score": {"x": 1, "y": 1}, "b.score": {"x": 0, "y": 0}}


def test_samples_of_different_questions_are_not_averaged(read):
    assert "two different results" in refusal(read, "id,seed,question,score\n1,0,One?,1\n1,1,Two?,0\n")


def test_several_scores_are_kept_as_metrics(read):
    table = "id,score,passed,strict\n1,0.75,1,0\n2,0.25,0,0\n3,1,1,1\n"
    assert "score (66.7%), passed (66.7%)" in refusal(read, table)
    (log,) = read(table, metric="passed")
    assert (log.accuracy, log.items[0].scores) == ("passed", {"score": 0.75, "passed": 1})
    (log,) = read(table, score_column="strict,score")
    assert (log.accuracy, log.items[0].scores) == ("strict", {"strict": 0, "score": 0.75})


def test_a_scale_has_a_floor_and_minus_one_is_no_score(read):
    table = "id,score,judgment\n1,1,Poor.\n2,5,Good.\n3,4/5,Fair.\n4,-1,Cut off.\n"
    (log,) = read(table, scale="1-5")
    assert [(item.scores["acc"], item.rationale) for item in log.items] == [
        (0, "Poor."),
        (1, "Good."),
        (0.75, "Fair."),
    ]
    assert (log.partial, log.expected, "with -1" in said([log])) == (True, 4, True)
    assert "--scale 1-5" in said(read("id,score\n1,1\n2,5\n", score_max=5))
    assert "not on the scale from 1 to 5" in refusal(read, "id,score\n1,0\n", scale="1-5")
    assert scores(read("id,score\n1,-1\n2,1\n", scale="-1-1")) == {None: {"1": 0, "2": 1}}
    (log,) = read("id,score,passed\n1,1,0\n2,5,1\n3,2,1\n", scale="1-5", metric="score")
    assert [item.scores["passed"] for item in log.items] == [0, 1, 1]


def eee(sample, score, **more):
    """A record of Every Eval Ever."""
    return {
        "evaluation_id": "quiz/1",
        "model_id": "acme/small",
        "evaluation_name": "quiz",
        "sample_id": sample,
        "input": {"raw": f"Question {sample}?", "reference": ["Mars"], "choices": ["Venus", "Mars"]},
        "output": {"raw": ["It is Mars."]},
        "answer_attribution": [{"turn_idx": 0, "extracted_value": "Mars"}],
        "evaluation": {"score": score, "is_correct": score == 1},
        "token_usage": {"input_tokens": 1},
        "metadata": {"subject": "sky"},
    } | more


def test_every_eval_evers_records_are_read(read):
    (log,) = read([eee("a", 1.0), eee("b", 0.0, error="timeout")])
    item = log.items[0]
    assert (log.task, scores([log])) == ("quiz", {"acme/small": {"a": 1, "b": 0}})
    assert (item.question, item.answer, item.prediction, item.group) == ("Question a?", 1, 1, "sky")
    assert (item.response, '"error"' in said([log])) == ("It is Mars.", True)


def test_a_row_for_each_metric_gives_metrics_and_no_mean_of_them(read):
    figures = {"num_tokens": 712.0, "f1": 0.5, "exact_match": 0.0}
    (log,) = read([eee(at, own, evaluation_result_id=name) for at in "ab" for name, own in figures.items()])
    assert (log.accuracy, log.items[1].scores) == ("exact_match", {"f1": 0.5, "exact_match": 0})
    table = "id,metric,value\n1,tone,0.5\n1,facts,1\n"
    assert "--metric" in refusal(read, table)
    assert scores(read(table, metric="facts")) == {None: {"1": 1}}


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("id,score\n1,1\n", {"filter": "strict"}),
        ("id,score\n1,1\n", {"sheet": "two"}),
        ("id,who,a\n1,x,1\n", {"model_columns": ("a",), "model_column": "who"}),
        ("id,a,b\n1,1,0\n", {"model_columns": ("a",), "score_column": "b"}),
        ("id,a,b\n1,1,0\n", {"metric": "f1"}),
        ("id,guess,a\n1,A,1\n", {"prediction_column": "guess"}),
        ("id,gold,pred\n1,A,A\n", {"score_max": 10}),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(read, table, options):
    assert "has no effect" in refusal(read, table, **options)


def test_a_list_is_refused_as_the_group_and_a_tables_option_on_a_harnesss_log(tmp_path):
    rows = [{"doc_id": 0, "doc": {"kinds": ["a", "b"]}, "resps": [["x"]], "acc": 1}]
    path = save(tmp_path / "samples_quiz_2025-01-01T00-00-00.jsonl", rows)
    with pytest.raises(HarmonyError, match="--tag-column kinds"):
        read_logs(path, LogOptions(group_column="kinds"))
    with pytest.raises(HarmonyError, match="--score-column has no effect"):
        read_logs(path, LogOptions(score_column="acc"))


def test_a_system_prompt_is_no_model(read):
    assert (
        read([{"id": 1, "system": "Reason step by step, and box your answer.", "score": 1}])[0].model is None
    )


def result(test, column, provider, passed, **more):
    """One of promptfoo's results."""
    return {
        "testIdx": test,
        "promptIdx": column,
        "provider": {"id": provider, "label": "", "config": {"apiKey": "hush"}},
        "prompt": {"raw": "…", "label": f"template {column % 2}"},
        "vars": {"q": f"Shape {test % 3}?"},
        "response": {"output": "a circle"},
        "success": passed,
        "score": 1 if passed else 0.5,
        "error": None if passed else "Expected a square",
        "failureReason": 0 if passed else 1,
        "gradingResult": {"pass": passed, "reason": "Fine" if passed else "Expected a square"},
        "namedScores": {"Tone": 0.25},
    } | more


def promptfoo(results):
    return {"evalId": "e1", "results": {"version": 3, "results": results}, "config": {}}


@pytest.mark.parametrize("saved", [promptfoo, list])
def test_promptfoos_providers_and_prompts_stay_apart_and_its_errors_are_not_wrong_answers(read, saved):
    results = [result(test, at, "ab"[at // 2], test >= at) for test in range(3) for at in range(3)]
    results[0] |= {"success": False, "score": 0, "failureReason": 2, "gradingResult": None, "error": "429"}
    logs = read(saved(results))
    assert scores(logs) == {
        "a/prompt-1": {"1": 1, "2": 1},
        "a/prompt-2": {"0": 0, "1": 1, "2": 1},
        "b": {"0": 0, "1": 0, "2": 1},
    }
    item = logs[1].items[0]
    assert (item.question, item.response, item.rationale) == ("Shape 0?", "a circle", "Expected a square")
    assert item.scores == {"success": 0, "score": 0.5, "tone": 0.25}
    assert ([log.partial for log in logs], "1 of a/prompt-1" in said(logs)) == ([True, False, False], True)
    assert "hush" not in repr(logs)
    assert read(saved(results), metric="Tone")[0].accuracy == "tone"


def test_promptfoos_repeats_are_samples_of_one_item(read):
    logs = read(promptfoo([result(test, 0, "a", test < 4) for test in range(6)]))
    assert scores(logs) == {"a": {"0": 1, "1": 0.5, "2": 0.5}}


def test_promptfoos_csv_and_a_run_of_errors_are_called_what_they_are(read, tmp_path):
    assert "-o results.json" in refusal(read, 'body,[acme] Say {{body}}\nHi,"[PASS] (1.00) Hi"\n')
    assert "all 1 of its results are errors" in refusal(
        read, promptfoo([result(0, 0, "a", False, failureReason=2)])
    )
    assert "are errors" in str(logs_and_faults(tmp_path, LogOptions())[1][0])
