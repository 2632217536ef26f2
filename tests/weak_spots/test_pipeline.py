"""Weak spots as a user meets them: imported, shown, queried, and logged."""

import csv
import json
import re

import numpy as np
import pytest
from mlflow import MlflowClient

from harmony_assets import results
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store import names, spots
from harmony_assets.store.results import load_results
from tests.planted import plant, watch
from tests.quizzes import write_jsonl
from tests.weak_spots.topics import WORDS, drawn, topical_items

ITEMS, TOPICS = topical_items(300)
USUAL = np.where(TOPICS == "law", 0.3, 0.9)


def quiz_file(folder, *, grouped=True, name="topics"):
    rows = [
        {"id": item.id, "question": item.question, "choices": item.choices, "answer": 0}
        | ({"group": topic} if grouped else {})
        for item, topic in zip(ITEMS, TOPICS.tolist(), strict=True)
    ]
    return write_jsonl(folder / f"{name}.jsonl", rows)


def table_of(folder, picks):
    with (folder / "results.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["model", "id", "prediction", "correct"])
        writer.writerows(
            [model, item.id, pick, int(pick == "A")]
            for model, own in picks.items()
            for item, pick in zip(ITEMS, own, strict=True)
        )
    return folder / "results.csv"


def picks_of(scores):
    return np.where(scores > 0, "A", "B").astype(object)


def in_mlflow():
    client = MlflowClient(Workspace.find().mlflow_uri)
    runs = client.search_runs([client.get_experiment_by_name("harmony").experiment_id])
    return {run.info.run_name: run.data for run in runs}


def test_an_import_leads_with_its_spots_and_their_causes_everywhere(tmp_path, cli, sql):
    chatty = np.where(TOPICS == "stars", "Let me think", picks_of(drawn(USUAL, 1)))
    table = table_of(tmp_path, {"plain": picks_of(drawn(USUAL)), "chatty": chatty})
    ran = cli("import", table, "-b", quiz_file(tmp_path))
    assert ran.out.index("likely cause: no answer can be read from its replies") < ran.out.rindex("Harmony ")

    shown = cli("show", "-m", "chatty", "-b", "topics", "--json").json[0]
    causes = [(spot["name"], spot["size"], spot["cause"]) for spot in shown["weak_spots"]]
    assert causes == [("stars", 60, "unparsed answers"), ("law", 60, "hard for every model")]
    assert [spot["name"] for spot in shown["lags"]] == ["stars"]
    assert (shown["verdict"], shown["other_models"]) == ("uneven", 1)
    assert 'weak spots, "stars"' in shown["reason"]

    items = cli("show", "-m", "chatty", "-b", "topics", "--spot", "law", "--json").json
    assert [row["item_id"] for row in items] == [item.id for item in ITEMS[1::5]]
    assert np.mean([row["expected_score"] for row in items]) < 0.5
    assert "no spot" in cli("show", "-m", "chatty", "-b", "topics", "--spot", "kings").err
    joined = """SELECT name, avg(item.score) AS mean, any_value(observed) AS observed, count(*) AS n
                FROM weak_spots JOIN weak_spot_items USING (model, benchmark, spot, name)
                JOIN item_results item USING (model, benchmark, item_id) WHERE model = 'plain' GROUP BY ALL"""
    mean = pytest.approx(drawn(USUAL)[TOPICS == "law"].mean())
    assert sql(joined) == [{"name": "law", "mean": mean, "observed": mean, "n": 60}]
    assert sql("SELECT reason FROM scores WHERE model = 'chatty'") == [{"reason": shown["reason"]}]

    logged = in_mlflow()["chatty"]
    assert (logged.metrics["weak_spots/topics"], logged.tags["weakest_spot/topics"]) == (2, "stars")
    assert (logged.tags["verdict/topics"], logged.tags["reason/topics"]) == ("uneven", shown["reason"])


def test_a_private_benchmarks_spots_leave_the_workspace_without_its_words(tmp_path):
    session = Session()
    for name, grouped in (("named", True), ("bare", False)):
        pair = plant(session, "model", quiz_file(tmp_path, grouped=grouped, name=name), drawn(USUAL))
        names.set_private(session.store, session.benchmarks[pair.benchmark].spec.dataset, True)
    for result in results():
        words, shared = {"law", *WORDS["law"].split()} - {"verdict"}, result.shareable()
        assert any(word in result.reason.lower() for word in words)
        assert not words & set(re.findall("[a-z]+", json.dumps(shared.to_dict()).lower()))
        assert "weak spot 0" in shared.reason
        assert shared.weak_spots[0].score == result.weak_spots[0].score


def test_a_result_from_before_weak_spots_is_not_called_even_until_it_is_searched(tmp_path):
    session, scores = Session(), np.ones(300)
    plant(session, "model", quiz_file(tmp_path), scores)
    assert "could have been missed" in results()[0].reason
    with session.store.write() as db:
        for table in spots.TABLES:
            db.execute(f"DELETE FROM internal.{table}")
    (before,) = load_results(session.store)
    assert (before.verdict, before.subdomain_verdict) == ("inconclusive", "even")
    assert results()[0].verdict == "even"


def test_causes_follow_the_other_models_but_not_a_runs_own_checkpoints(tmp_path, cli):
    session, file = Session(), quiz_file(tmp_path)

    def cause():
        return cli("show", "-m", "first", "-b", "topics", "--json").json[0]["weak_spots"][0]["cause"]

    for rank, model in enumerate(["first", "second"]):
        plant(session, model, file, drawn(USUAL, rank))
        watch(session, model, rank)
    assert cause() is None
    plant(session, "rival", file, drawn(np.full(300, 0.85), 2))
    assert cause() == "particular to this model"
    session.lease.release()
    assert cli("forget", "-m", "rival", "--yes").code == 0
    assert cause() is None


def test_a_new_tag_is_searched_without_running_the_model(home, quiz, tiny, loads, cli, sql, tmp_path):
    rows = [json.loads(row) for row in quiz.read_text().splitlines()]
    scores = [row["score"] for row in sql("SELECT score FROM item_results ORDER BY position")]
    rows = [row | {"batch": "old" if score else "new"} for row, score in zip(rows, scores, strict=True)]
    file = write_jsonl(tmp_path / "tagged.jsonl", rows)
    assert cli("score", "-m", tiny, "-b", file, "--json").json[0]["weak_spots"] == []
    (result,) = cli("score", "-m", tiny, "-b", file, "--tag-column", "batch", "--json").json
    assert (result["weak_spots"][0]["name"], result["verdict"], loads) == ("batch: new", "uneven", [])


def test_a_subdomain_that_holds_most_of_the_items_is_flagged(tmp_path):
    rows = [
        {"question": item.question, "choices": item.choices, "answer": 0, "group": "abcaaaaaaa"[at % 10]}
        for at, item in enumerate(ITEMS)
    ]
    session = Session()
    plant(session, "model", write_jsonl(tmp_path / "lopsided.jsonl", rows), drawn(USUAL))
    plant(session, "model", quiz_file(tmp_path), drawn(USUAL))
    lopsided, balanced = results()
    assert "holds 80% of the items" in lopsided.flags["one_large_subdomain"]
    assert "one_large_subdomain" not in balanced.flags
