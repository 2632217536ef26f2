import gzip
import json

import numpy as np
import pytest
from scipy.stats import beta

from harmony_assets import compare
from harmony_assets.defs.delivery import deliver
from harmony_assets.method.paired import largest_drop
from harmony_assets.pipeline.session import Session
from harmony_assets.store.names import set_private
from harmony_assets.tracking.client import connect
from tests.placing.exams import exam_rows, scores
from tests.planted import BEFORE, SHIFTED, exam, plant
from tests.quizzes import quiz_rows


@pytest.fixture
def session(tmp_path):
    session = Session()
    for model, own in (("old", BEFORE), ("new", SHIFTED), ("twin", BEFORE)):
        plant(session, model, exam(tmp_path), own)
    return session


def test_floors_and_margins_gate_by_themselves(session, cli):
    codes = {
        "twin --floor 0.6": 0,
        "twin --floor 61%": 5,
        "twin --floor LOWER=0.6 --floor exam:upper=0.5": 0,
        "twin --floor lower=0.6 --floor upper=0.7": 5,
        "twin --rule-out 0.02": 0,  # no flip in 300 items rules out 1 point
        "twin --rule-out lower=0.02": 5,  # and in 100, 3 points
        "twin --rule-out lower=0.04": 0,
        "new --floor 0.5": 3,
        "new --floor lower=0.5 --min-drop 0.5": 5,
        "twin --floor lowr=0.5": 1,
        "twin --floor piqa:lower=0.5": 1,
        "twin --floor 60": 1,
        "twin --floor 0.5 --floor 0.6": 1,
        "twin --rule-out nan": 1,
    }
    assert {words: cli("compare", "old", *words.split()).code for words in codes} == codes
    assert 'Did you mean "lower"?' in cli("compare", "old", "twin", "--floor", "lowr=0.5").err


def test_a_failed_demand_is_in_the_outcome_and_the_summary(session):
    changes = compare("old", "twin", floors={"group 0": 0.7}, rule_out=0.005)
    assert changes.outcome == "failed"
    assert changes.summary == (
        "A drop of 0.5 points in exam is not ruled out: it may be 1.0. "
        'At 60.0%, the group "lower" of exam is under its floor of 70.0%. No regression against old.'
    )


def test_a_floor_holds_under_a_weak_spot_and_under_new_items_too(tmp_path):
    session, rows = Session(), exam_rows()
    plant(session, "old", exam(tmp_path, rows=rows), scores())
    session.benchmarks.clear()
    plant(session, "new", exam(tmp_path, rows=rows + exam_rows(100, seed=1)), scores() + [0] * 100)
    checks = compare("old", "new", floors={"overall": 0.7, "cells": 0.8, "spot 0": 0.1}).benchmarks[0].checks
    assert [(check.found, check.passed) for check in checks] == [(0.608, False), (0.72, False), (0.2, True)]


@pytest.mark.parametrize(("n", "lost"), [(20, 0), (100, 3), (1000, 40)])
def test_without_gains_the_largest_drop_is_clopper_and_pearsons(n, lost):
    gaps = -1.0 * (np.arange(n) < lost)
    assert largest_drop(gaps, np.arange(n), 0.05) == pytest.approx(
        beta.ppf(0.95, lost + 1, n - lost), rel=0.03
    )


@pytest.mark.parametrize(
    ("families", "size", "churn", "drop"), [(30, 1, 0, 0.07), (100, 1, 0.05, 0.05), (20, 5, 0, 0.1)]
)
def test_a_true_drop_is_seldom_ruled_out(families, size, churn, drop):
    rng, chances = np.random.default_rng(0), [churn + drop, 1 - 2 * churn - drop, churn]
    draws = np.repeat(rng.choice([-1.0, 0, 1], (200, families), p=chances), size, axis=1)
    kin = np.repeat(np.arange(families), size)
    assert np.mean([largest_drop(gaps, kin, 0.05) < drop for gaps in draws]) <= 0.06


def test_markdown_has_the_verdict_the_parts_and_the_checks_and_keeps_names_as_text(cli, tmp_path):
    session, rows = Session(), quiz_rows(300)
    rows = [row | {"group": "@team|<b>[x](y)" if row["group"] == "lower" else row["group"]} for row in rows]
    for model, own in (("old", BEFORE), ("new", SHIFTED)):
        plant(session, model, exam(tmp_path, rows=rows), own)
    ran = cli("compare", "old", "new", "--markdown", "--floor", "0.5", "--floor", "other=0.9")
    assert (ran.code, ran.out.splitlines()[0]) == (3, "### Harmony: regressed")
    assert r"| group 0 | \@team\|&lt;b&gt;\[x\](y) | 100 | 60.0% | 40.0% |" in ran.out
    assert "- [x] At 61.0%, exam meets its floor of 50.0%.\n- [ ] At 63.0%" in ran.out
    set_private(session.store, str(tmp_path / "exam.jsonl"), True)
    hidden = cli("compare", "old", "new", "--markdown", "--floor", "other=0.9").out
    assert not any(word in hidden for word in ("team", "other", "upper"))


@pytest.fixture
def team(tmp_path, monkeypatch):
    """Logs results from one workspace to a team's MLflow. HARMONY_HOME stays a fresh runner's."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/team.db")
    trainer = Session(tmp_path / "trainer")

    def log(model, rows, own, *, private=False):
        set_private(trainer.store, str(file := exam(tmp_path, rows=rows)), private)
        trainer.benchmarks.clear()
        plant(trainer, model, file, own)
        assert deliver(trainer) == []

    return log, trainer.workspace


def _with_kin(rows):
    return [row | {"passage": f"Passage {at // 2}"} for at, row in enumerate(rows)]


def test_a_fresh_runner_gates_on_what_mlflow_holds_as_the_workspace_would(team, cli, tmp_path):
    (log, trainer), rows = team, _with_kin(exam_rows())
    log("org/old", rows, scores())
    log("it's", rows, scores(("law", "stars")))
    there = compare("org/old", "it's", floors={"law": 0.5}, home=trainer.home)
    assert there.benchmarks[0].weak_spots
    assert compare("org/old", "it's", floors={"law": 0.5}) == there
    ran = cli("compare", "org/old", "it's", "-b", "exam", "--fail-on-regression")
    assert (ran.code, 'the group "stars" of exam fell 70.0' in ran.out) == (3, True)
    missing = cli("compare", "org/old", "org/ol_", "--fail-on-regression")
    assert (missing.code, "Nor has the MLflow experiment" in missing.err) == (4, True)

    # The runner's own candidate, on a quiz that has since grown at the top and had a key changed.
    grown = [*exam_rows(10, seed=2), rows[0] | {"answer": 1}, *rows[1:]]
    plant(Session(), "local", exam(tmp_path, rows=grown), [1] * 10 + scores(("law", "stars")))
    (mixed,) = compare("org/old", "local").benchmarks
    assert (mixed.overall.size, mixed.overall.lost, mixed.left_out) == (399, 56, 12)


def test_a_private_benchmark_is_gated_without_a_word_of_it_in_mlflow(team, cli):
    (log, trainer), rows = team, exam_rows()
    log("old", rows, scores(), private=True)
    log("new", rows, scores(("law", "stars")), private=True)
    cards = [gzip.decompress(path.read_bytes()).decode() for path in trainer.home.rglob("scorecard.json.gz")]
    assert len(cards) == 4
    assert not any(
        word in card for card in cards for word in ("law", "deed", "s0q1", rows[0]["question"][:12])
    )
    gate = "compare", "old", "new", "--fail-on-regression", "--json"
    assert json.loads(cli(*gate).out) == json.loads(
        json.dumps(compare("old", "new", home=trainer.home).shareable().to_dict())
    )


@pytest.mark.parametrize(
    ("content", "code", "message"), [(None, 4, "earlier Harmony"), (b"\x1f\x8b", 1, "damaged")]
)
def test_a_missing_or_damaged_scorecard_never_passes(team, cli, content, code, message):
    log, trainer = team
    log("old", quiz_rows(300), BEFORE)
    for path in list(trainer.home.rglob("scorecard.json.gz")):
        path.write_bytes(content) if content else path.unlink()
    ran = cli("compare", "old", "old", "--floor", "0.1")
    assert (ran.code, message in ran.err) == (code, True)


def test_a_registered_version_is_found_by_its_alias(team, cli, tiny, quiz):
    from harmony_assets import score

    client = connect(trainer := team[1])
    client.create_registered_model("tuned")
    for _ in range(2):
        client.create_model_version("tuned", str(tiny))
    client.set_registered_model_alias("tuned", "champion", "1")
    score(["models:/tuned/1", "models:/tuned/2"], quiz, subdomains="groups", home=trainer.home)
    said = cli("compare", "models:/tuned@champion", "models:/tuned/2", "--rule-out", "0.05", "--json").json
    assert (said["outcome"], said["baseline"] != said["candidate"]) == ("ok", True)
