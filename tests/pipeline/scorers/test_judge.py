import re

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import ItemOutput
from tests.parrot import parrot
from tests.quizzes import write_jsonl
from tests.scripted import scripted

RUBRIC = 'rubric = { tone = "Is it kind?", facts = "Is it true?" }'


def counting_stars(prompt):
    """Gives a response its stars for tone, and 5 for facts."""
    text = prompt.options[0].context
    if "mumble" in text:
        return "I cannot tell."
    if "ramble" in text:
        return ItemOutput(response="Score: 5, or rather", cut_off=True)
    return f"Counted.\nScore: {text.count('*') if 'kind' in text else 5}"


@pytest.fixture
def judged(monkeypatch, define):
    judge, asked = scripted(monkeypatch, "judge", counting_stars)
    define(f'judge = "{judge}"', RUBRIC)
    return asked


def test_each_dimension_is_scored_and_failed_judgments_are_counted_apart(cli, sql, writing, judged):
    command, _ = writing(["*", "<think>mumble</think>***", "mumble", "*****", "ramble", "*******"])
    (result,) = cli(*command).json
    assert (result["n"], result["unparsed"], result["protocol"]) == (3, 0, "generate.good")
    assert result["metrics"] == {"good": 0.75, "good_facts": 1, "good_tone": 0.5}
    assert "3 of 6 responses" in result["flags"]["failed_judgments"]
    assert "37.5% to 87.5%" in result["flags"]["failed_judgments"]
    assert "many_unscored" in result["flags"]
    (row,) = sql("from item_results where item_id = '1'")
    assert (row["parsed"], row["score"]) == ("facts 5, tone 3", 0.75)
    assert row["rationale"] == "facts: Counted.\nScore: 5\n\ntone: Counted.\nScore: 3"
    reasons = [row["reason"] for row in sql("from failed_judgments order by item_id")]
    assert [re.search("wrote no|ran out|gave 7", why)[0] for why in reasons] == [
        "wrote no",
        "ran out",
        "gave 7",
    ]
    assert cli(*command).json[0]["scored_at"] == result["scored_at"]
    assert cli(*command, "--metric", "good_tone").json[0]["metric"] == "good_tone"
    assert len(judged) == 12
    assert [row["model"] for row in sql("from models")] == [result["model"]]
    for other in (("audit", "-m", result["model"], "-b", result["benchmark"], "--all"), ("report",)):
        assert cli(*other).code == 0
    assert cli("forget", "-m", result["model"], "--yes").code == 0
    assert sql("from internal.item_outputs") == sql("from internal.unmarked") == []


def test_another_rubric_judges_the_stored_responses_and_is_not_compared(cli, writing, judged, define):
    command, written = writing(["*", "**"])
    (first,) = cli(*command).json
    define('judge = "scripted:judge"', 'rubric = "Is it kind?"', 'scale = "5-1"')
    (other,) = cli(*writing(["*", "**"], "other")[0]).json
    assert "different protocols" in " ".join(cli("compare", first["model"], other["model"]).err.split())
    (second,) = cli(*command).json
    assert first["fingerprint"] != second["fingerprint"] == other["fingerprint"]
    assert (second["accuracy"], len(written)) == (0.875, 2)


def test_results_are_read_and_compared_without_their_judge(cli, writing, judged, tmp_path):
    first, second = (
        cli(*writing(replies, name)[0]).json[0]["model"]
        for name, replies in (("a", ["*****"] * 29 + ["mumble"]), ("b", ["mumble"] + ["*"] * 29))
    )
    (tmp_path / "home" / "harmony.toml").unlink()
    assert cli("show", "-m", first).code == cli("report").code == 0
    compared = cli("compare", first, second, "--json").json
    assert (compared["outcome"], compared["benchmarks"][0]["overall"]["size"]) == ("regressed", 28)


def test_a_judge_that_was_stopped_carries_on(cli, writing, define, monkeypatch):
    failures = [HarmonyError("The judge went away.")]

    def flaky(prompt):
        if prompt.item_id == "2" and failures:
            raise failures.pop()
        return "Score: 5"

    judge, asked = scripted(monkeypatch, "judge", flaky)
    define(f'judge = "{judge}"', 'rubric = "Is it kind?"')
    command, written = writing(["a", "b", "c", "d"])
    assert "went away" in cli(*command).err
    assert cli(*command).json[0]["accuracy"] == 1
    assert len(asked) == len(written) == 4


def test_a_judge_that_marks_nothing_is_an_error(cli, writing, judged):
    ran = cli(*writing(["mumble", "mumble"])[0])
    assert ran.code != 0
    assert 'wrote no "Score:"' in " ".join(ran.err.split())


def test_a_local_model_judges_a_local_model(cli, sql, define, tmp_path):
    replies = {f"Task {at}?": f"Reply {at}." for at in range(40)}
    verdicts = {"Reply 0.": "Mumble.", "Reply 1.": "Poor. Score: 2"}
    verdicts |= {f"Reply {at}.": "Fine. Score: 5" for at in range(2, 40)}
    parrot(tmp_path / "home" / "judge", verdicts, context=1024)
    define('judge = "judge"', 'rubric = "Is it kind?"')
    file = write_jsonl(tmp_path / "tasks.jsonl", [{"prompt": task} for task in replies])
    command = "score", "-m", parrot(tmp_path / "writer", replies), "-b", file, "--chat", "--scorer", "good"
    (result,) = cli(*command, "--json").json
    assert (result["n"], result["accuracy"]) == (39, pytest.approx(38.25 / 39))
    assert "many_unscored" not in result["flags"]
    assert sql("select count(*) as n from distributions") == [{"n": 40}]


def test_agreement_with_labels_is_that_of_scikit_learn(cli, judged, tmp_path):
    random = np.random.default_rng(0)
    stars = random.integers(1, 6, 60)
    labels = np.clip(stars + random.integers(-2, 2, 60), 1, 5)
    lines = [f"Why?,{'*' * given},{label}" for given, label in zip(stars, labels, strict=True)]
    file = tmp_path / "labels.csv"
    file.write_text("\n".join(["Question,Response,Tone", *lines, "Why?,mumble,3", "Why?,**,", "Why?,*,N/A"]))
    (measured,) = cli("agreement", file, "--scorer", "good", "--json").json
    assert (measured["metric"], measured["n"], measured["failed"]) == ("good_tone", 60, 1)
    assert measured["kappa"] == pytest.approx(cohen_kappa_score(labels, stars, weights="quadratic"))
    assert measured["kappa_interval"][0] < measured["kappa"] < measured["kappa_interval"][1]
    assert measured["same"] == (labels == stars).mean()
    assert measured["lean"] == pytest.approx((stars - labels).mean())
    assert "good_tone" in cli("agreement", file, "--scorer", "good").out


def test_labels_on_another_scale_are_refused_until_it_is_given(cli, judged, tmp_path):
    rows = [{"question": "Why?", "response": "*" * stars, "tone": stars > 3} for stars in (1, 2, 4, 5)]
    command = "agreement", write_jsonl(tmp_path / "labels.jsonl", rows), "--scorer", "good", "--json"
    assert re.search("line 1: .* --scale 0-1", " ".join(cli(*command).err.split()))
    assert cli(*command, "--scale", "0-1").json[0]["kappa"] == 1
    assert len(judged) == 8


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([], (), "exactly one of judge"),
        (['judge = "scripted:judge"'], (), "Give the judge a rubric"),
        (['judge = "scripted:judge"', 'rubrik = "a"'], (), "Did you mean scorers.good.rubric?"),
        (['judge = "scripted:judge"', RUBRIC, 'avoid = "a"'], (), "A judge takes no avoid"),
        (['judge = "scripted:judge"', RUBRIC, 'scale = "five"'], (), 'as in "1-10"'),
        (['judge = "./nowhere"', RUBRIC], (), "[scorers.good] cannot be used"),
        (['judge = "scripted:judge"', RUBRIC], ("--metric", "tone"), "good, good_facts, good_tone"),
        (['judge = "scripted:judge"', RUBRIC], ("--scorer", "god"), "or choose good"),
        (['judge = "scripted:judge"', RUBRIC], ("--shots", 1), "no answers to show"),
    ],
)
def test_a_bad_scorer_is_refused_before_the_model_runs(cli, writing, define, lines, options, message):
    define(*lines)
    command, written = writing(["a", "b"])
    assert message in " ".join(cli(*command, *options).err.split())
    assert written == []


def test_a_file_of_bare_prompts_needs_a_scorer(cli, tmp_path):
    file = tmp_path / "prompts.csv"
    file.write_text('prompt\nWrite a poem.\n"Say hello, kindly."\n')
    items = cli("preview", file, "--scorer", "good", "--json").json
    assert [item["question"] for item in items] == ["Write a poem.", "Say hello, kindly."]
    assert "--scorer" in cli("preview", write_jsonl(tmp_path / "prompts.jsonl", [{"prompt": "Hm?"}])).err
