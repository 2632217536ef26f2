"""A frozen set takes in the items that a benchmark gains."""

import pytest

from harmony_assets import compare, results
from harmony_assets.comparisons.review import review_pair
from harmony_assets.defs.delivery import deliver
from harmony_assets.pipeline.session import Session
from harmony_assets.tracking.client import connect
from tests.placing.exams import TOPICS, exam_rows, scores
from tests.planted import exam, plant, watch


def without(rows, *columns):
    return [{key: value for key, value in row.items() if key not in columns} for row in rows]


FIRST = without(exam_rows(200), "id")  # so that ids are positions, which new rows at the top shift
NEW = without(exam_rows(100, seed=1), "id", "subject")
STRANGE = [
    {"question": f"Whisk {at} eggs", "choices": [f"soft{at}", f"hard{at}"], "answer": 0} for at in range(4)
]


def test_new_items_are_placed_by_their_words_and_stay_where_they_were_placed(tmp_path, cli, sql):
    plant(Session(), "old", exam(tmp_path, rows=FIRST), scores(n=200))
    cli("freeze", "v1", "-m", "old", "--out", tmp_path / "v1.json")

    def homes(name, rows):
        plant(Session(), "old", exam(tmp_path, name, rows), [1] * len(rows), subdomains="v1")
        placed = sql(f"SELECT question, subdomain_name FROM item_results WHERE benchmark = '{name}.on-v1'")
        return {row["question"]: row["subdomain_name"] for row in placed}

    grown = homes("grown", NEW + FIRST)
    assert [grown[row["question"]] for row in NEW + FIRST] == TOPICS * 60
    assert homes("more", STRANGE + FIRST + NEW).items() > grown.items()
    flag = results("old", "more")[0].flags["placed"]
    assert "placed in them: 104. Of those, unlike any frozen item: 4." in flag


def test_a_gate_sees_a_fall_in_the_new_items_of_a_frozen_subdomain(tmp_path, cli):
    plant(Session(), "first", exam(tmp_path, "first", FIRST), scores(n=200))
    cli("freeze", "v1", "-m", "first", "--out", tmp_path / "v1.json")
    file = exam(tmp_path, rows=without(NEW + FIRST, "subject"))
    plant(Session(), "old", file, [1] * 300)
    plant(Session(), "new", file, [at >= 100 or TOPICS[at % 5] != "stars" for at in range(300)])
    changes = compare("old", "new", subdomains=tmp_path / "v1.json")
    assert changes.summary.startswith('Regressed against old: "stars" of exam fell 33.3 points')


def test_a_runs_curves_go_on_when_the_quiz_grows_but_not_when_it_is_replaced(tmp_path):
    quizzes = [FIRST, NEW[:50] + FIRST, NEW + FIRST, without(exam_rows(200, seed=2), "id")]
    for rank, rows in enumerate(quizzes):
        watch(session := Session(), f"step{rank}", rank)
        review_pair(session, plant(session, f"step{rank}", exam(tmp_path, rows=rows), scores(n=len(rows))))
        assert deliver(session) == []
    client = connect(session.workspace)
    (run,) = client.search_runs([client.get_experiment_by_name("harmony").experiment_id], "run_name = 'run'")

    def curve(key):
        return {point.step: point.value for point in client.get_metric_history(run.info.run_id, key)}

    assert curve("subdomain/exam/2-law") == pytest.approx({0: 0.2, 10: 0.2, 20: 0.2})
    assert curve("accuracy/exam") == pytest.approx({0: 0.76, 10: 0.76, 20: 0.76})
    assert curve("new_items/exam") == {10: 50, 20: 100}
