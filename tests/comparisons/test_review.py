import json

import pytest

from harmony_assets import HarmonyError, compare, harmony, results
from harmony_assets.comparisons.frozen import freeze
from harmony_assets.comparisons.review import review_pair, stale_reviews
from harmony_assets.defs.runner import score_pairs
from harmony_assets.pipeline.plan import Pair, plan_pair
from harmony_assets.pipeline.request import stored_pairs
from harmony_assets.pipeline.session import Session
from harmony_assets.store import outbox
from harmony_assets.store.names import set_private
from harmony_assets.store.results import announce
from harmony_assets.store.watched import announce_review, load_review
from harmony_assets.tracking.client import connect
from harmony_assets.tracking.links import delivery_target
from harmony_assets.weak_spots.stage import is_current
from tests.planted import BEFORE, SHIFTED, exam, plant, watch
from tests.quizzes import quiz_rows


@pytest.fixture
def session():
    return Session()


@pytest.fixture
def file(tmp_path):
    return exam(tmp_path)


def catch_up(session):
    """Does what the sensor has done, and returns the models that it was done for."""
    stale = stale_reviews(session, "run")
    for pair in stale:
        announce_review(session.store, pair.model, pair.benchmark, review_pair(session, pair).cache_key)
    assert stale_reviews(session, "run") == []
    return [pair.model for pair in stale]


def review(session, model):
    return load_review(session.store, model, "exam")


def test_a_predecessor_that_arrives_later_makes_only_its_successor_stale(session, file, sql):
    for rank, model in enumerate("abcd"):
        watch(session, model, rank)
    plant(session, "d", file, SHIFTED)
    assert catch_up(session) == ["d"]
    assert review(session, "d").outcome == "not compared"
    plant(session, "b", file, SHIFTED)
    assert catch_up(session) == ["d", "b"]
    assert review(session, "d").outcome == "ok"
    plant(session, "a", file, BEFORE)
    assert catch_up(session) == ["b", "a"]
    assert json.loads(json.dumps(review(session, "b").to_dict()))["outcome"] == "regressed"
    session.store.publish()
    rows = sql("SELECT model, step, outcome, predecessor, predecessor_difference FROM regressions ORDER BY 1")
    assert [tuple(row.values()) for row in rows] == [
        ("a", 0, "not compared", None, None),
        ("b", 10, "regressed", "a", pytest.approx(0.01)),
        ("d", 30, "ok", "b", 0),
    ]
    assert sql("SELECT source_model FROM frozen_sets") == [{"source_model": "d"}]


def test_slow_drift_shows_against_the_baseline_and_alpha_is_shared(session, file):
    for rank, (model, lost) in enumerate([("a", 0), ("b", 6), ("c", 12)]):
        watch(session, model, rank, baseline="a", benchmarks=3)
        plant(session, model, file, [s * (at % 3 or at >= 3 * lost) > 0 for at, s in enumerate(BEFORE)])
    catch_up(session)
    assert [review(session, model).outcome for model in "abc"] == ["not compared", "ok", "regressed"]
    found = review(session, "c").comparisons
    assert (found["predecessor"].outcome, found["baseline"].outcome) == ("ok", "regressed")
    assert found["baseline"].benchmarks[0].subdomains[0].p_value == pytest.approx(2 * 3 * 2 / 2**12)
    assert review(session, "c").summary.startswith('Regressed against a: the group "lower" of exam fell 12.0')
    once = review(session, "b").comparisons["baseline"].benchmarks[0].subdomains[0].p_value
    assert once == pytest.approx(3 * 2 / 2**6)


def test_the_reference_is_on_the_named_set_and_main_keeps_its_own(session, file, tmp_path):
    thirds = [row | {"group": f"third {at // 100}"} for at, row in enumerate(quiz_rows(300))]
    plant(session, "donor", exam(tmp_path, "regrouped", thirds), BEFORE)
    watch(session, "a", 0, subdomains="thirds")
    pair = plant(session, "a", file, SHIFTED)
    announce(session.store, "a", "exam")
    catch_up(session)
    assert 'no frozen set of subdomains called "thirds"' in review(session, "a").problems[0]
    freeze(session.store, "thirds", stored_pairs(session, "donor", ()))
    assert catch_up(session) == ["a"]
    reference = review(session, "a").reference
    assert reference.harmony == pytest.approx(harmony(SHIFTED, [at // 100 for at in range(300)]).value)
    assert (reference.weakest, results("a")[0].weakest) == ("third 2", "lower")
    assert is_current(session, plan_pair(session, pair))


def test_a_review_goes_with_its_result_and_is_queued_until_it_is_announced(session, file):
    target = delivery_target(session.workspace)
    watch(session, "a", 0)
    with pytest.raises(HarmonyError, match="no result to review"):
        review_pair(session, Pair("a", "exam"))
    pair = plant(session, "a", file, BEFORE)
    for announced in (False, False, True):
        for delivery in outbox.pending(session.store, target):
            outbox.settle(session.store, delivery)
        assert stale_reviews(session, "run") == [pair]
        done = review_pair(session, pair)
        assert len(outbox.pending(session.store, target)) == 1
        if announced:
            announce_review(session.store, "a", "exam", done.cache_key)
    plant(session, "a", file, BEFORE)
    assert not review_pair(session, pair).computed
    assert review(session, "a").reference.accuracy == 0.6
    plant(session, "a", file, SHIFTED)
    assert (review(session, "a"), stale_reviews(session, "run")) == (None, [pair])


def test_edited_items_get_a_new_frozen_set_and_no_comparison(session, file, tmp_path):
    watch(session, "a", 0)
    watch(session, "b", 1)
    plant(session, "a", file, BEFORE)
    catch_up(session)
    plant(Session(), "b", exam(tmp_path, rows=quiz_rows(300, seed=1)), BEFORE)
    assert catch_up(session) == ["b"]
    found = review(session, "b")
    assert (found.outcome, "no item of exam" in found.summary, found.reference.k) == ("not compared", True, 3)


def test_without_subdomains_the_whole_benchmark_is_still_compared(session, tmp_path):
    file = exam(tmp_path, rows=[row | {"group": "all"} for row in quiz_rows(20)])
    for rank, model in enumerate("ab"):
        watch(session, model, rank)
        plant(session, model, file, [1 - rank] * 20)
    catch_up(session)
    assert review(session, "b").reference is None
    assert "exam as a whole fell 100.0 points" in review(session, "b").summary


def test_the_watch_and_the_gate_name_a_fallen_group_in_the_same_words(tmp_path, cli, sql):
    rows = [row | {"group": row["group"] + "-ab"[1 + (at >= 90)]} for at, row in enumerate(quiz_rows(120))]
    file, session = exam(tmp_path, rows=rows), Session()
    scores = {"a": [1] * 120, "b": [row["group"] != "lowera" for row in rows]}
    pairs = [plant(session, model, file, its) for model, its in scores.items()]
    for rank, model in enumerate(scores):
        watch(session, model, rank)
    score_pairs(Session(overrides={"graph.similarity": "ngrams"}), pairs).raise_failures()

    said = 'Regressed against a: the group "lowera" of exam fell 100.0 points (100.0% to 0.0%).'
    gate = cli("compare", "a", "b", "--fail-on-regression")
    assert (gate.code, gate.out.splitlines()[-1]) == (3, said)
    assert {"overall", "subdomain"} <= {c.kind for c in compare("a", "b").benchmarks[0].regressions}
    assert sql("SELECT summary FROM regressions WHERE model = 'b'") == [{"summary": said}]
    client = connect(session.workspace)
    runs = client.search_runs([one.experiment_id for one in client.search_experiments()])
    assert said in [run.data.tags.get("regression_summary/exam") for run in runs]

    set_private(session.store, str(file), True)
    gate, shared = cli("compare", "a", "b", "--fail-on-regression"), review(session, "b").shareable()
    assert gate.out.splitlines()[-1] == shared.summary == said.replace("lowera", "subdomain 0")
    assert "lowera" not in gate.out + json.dumps(shared.to_dict())


def test_the_gate_compares_two_watched_checkpoints_on_their_runs_subdomains(session, file, tmp_path):
    thirds = [row | {"group": f"third {at // 100}"} for at, row in enumerate(quiz_rows(300))]
    plant(session, "donor", exam(tmp_path, "regrouped", thirds), BEFORE)
    freeze(session.store, "thirds", stored_pairs(session, "donor", ()))
    plant(session, "outsider", file, BEFORE)
    for rank, model in enumerate("ab"):
        watch(session, model, rank, subdomains="thirds")
        plant(session, model, file, [s * (at >= 100 * rank) for at, s in enumerate(BEFORE)])
    catch_up(session)
    assert compare("a", "b") == review(session, "b").comparisons["predecessor"]
    assert compare("a", "b").summary.endswith(': "third 0" of exam fell 100.0 points (100.0% to 0.0%).')
    assert compare("outsider", "b").benchmarks[0].subdomain_source == "groups"


def test_a_review_that_was_stored_without_groups_or_kinds_still_loads(session, file):
    change = {"size": 9, "baseline": 1.0, "candidate": 0.0, "difference": -1.0, "stderr": 0.0, "lost": 9}
    change |= {"interval": None, "corrected_interval": None, "p_value": 0.01, "gained": 0}
    compared = {
        "benchmark": "exam",
        "metric": "acc",
        "subdomain_source": "groups",
        "overall": change | {"number": None, "name": "overall", "verdict": "regressed"},
        "subdomains": [change | {"number": 0, "name": "lower", "verdict": "regressed"}],
        "flips": [{"item_id": "q0", "subdomain": 0, "lost": True}],
    }
    old = {"baseline": "z", "candidate": "a", "benchmarks": [compared], "problems": {}}
    watch(session, "a", 0)
    review_pair(session, plant(session, "a", file, BEFORE))
    with session.store.write() as db:
        stored = json.dumps({"predecessor": old | {"alpha": 0.05, "min_drop": 0.0}})
        db.execute("UPDATE internal.reviews SET comparisons = ?", [stored])
    fell = "fell 100.0 points (100.0% to 0.0%)"
    assert (
        review(session, "a").summary
        == f'Regressed against z: exam as a whole {fell}; "lower" of exam {fell}.'
    )


def scored_run(session, file, tmp_path):
    """`b` has regressed against its baseline `a`. Returns rows with no ids, so that positions are the ids."""
    rows = [{key: value for key, value in row.items() if key != "id"} for row in quiz_rows(301)]
    for rank, (model, scores) in enumerate([("a", BEFORE), ("b", SHIFTED)]):
        watch(session, model, rank, baseline="a")
        plant(session, model, exam(tmp_path, rows=rows[:300]), scores)
    catch_up(session)
    assert review(session, "b").outcome == "regressed"
    return rows


@pytest.mark.parametrize("grown", ["a", "b"])
def test_a_question_added_at_the_top_leaves_the_comparison_as_it_was(session, file, tmp_path, grown):
    rows = scored_run(session, file, tmp_path)
    before = review(session, "b").comparisons["baseline"].benchmarks[0]
    plant(
        Session(), grown, exam(tmp_path, rows=[rows[300], *rows[:300]]), [1, *(BEFORE, SHIFTED)[grown == "b"]]
    )
    assert "b" in catch_up(session)
    found = review(session, "b")
    assert (found.outcome, found.notes, found.problems) == ("regressed", (), ())
    assert found.summary.endswith("On the 300 items that both have of exam; 1 left out.")
    for after in (found.comparisons["baseline"].benchmarks[0], compare("a", "b").benchmarks[0]):
        assert [(part.name, part.lost, part.gained) for part in after.groups] == [
            ("lower", 20, 0),
            ("other", 0, 3),
            ("upper", 0, 20),
        ]
        assert after.overall.difference == before.overall.difference


def test_a_few_items_in_common_can_fail_a_model_but_not_pass_it(session, file, tmp_path):
    plant(session, "a", file, BEFORE)
    few = exam(tmp_path, rows=quiz_rows(30))
    plant(Session(), "same", few, BEFORE[:30])
    plant(Session(), "worse", few, [0] * 30)
    passed = compare("a", "same")
    assert (passed.outcome, compare("a", "worse").outcome) == ("not compared", "regressed")
    assert "only 30 of the baseline's 300 items" in passed.problems["exam"]


@pytest.mark.parametrize("again", ["a", "b"])
def test_a_regression_stands_until_it_can_be_tested_again(session, file, tmp_path, again, sql):
    scored_run(session, file, tmp_path)
    rewritten = exam(tmp_path, rows=quiz_rows(300, seed=1))
    plant(Session(), again, rewritten, BEFORE)
    catch_up(session)
    found = review(session, "b")
    assert found.outcome == "regressed"
    assert found.summary.startswith('Regressed against a: the group "lower"')
    assert found.summary.endswith("The regression against a stands from earlier results.")
    session.store.publish()
    assert sql("SELECT outcome FROM regressions WHERE model = 'b'") == [{"outcome": "regressed"}]

    plant(Session(), "b" if again == "a" else "a", rewritten, BEFORE)
    catch_up(session)
    assert (review(session, "b").outcome, review(session, "b").summary) == (
        "ok",
        "No regression against a. Earlier results had shown a regression against a.",
    )
