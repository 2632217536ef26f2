import json

import pytest

from harmony_assets import HarmonyError, harmony, results
from harmony_assets.pipeline import frozen
from harmony_assets.pipeline.assessment import is_current
from harmony_assets.pipeline.plan import Pair, make_plan
from harmony_assets.pipeline.request import stored_pairs
from harmony_assets.pipeline.review import review_pair, stale_reviews
from harmony_assets.pipeline.session import Session
from harmony_assets.store import outbox
from harmony_assets.store.results import announce
from harmony_assets.store.reviews import announce_review, load_review
from harmony_assets.tracking.target import delivery_target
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
        announce_review(session.store, pair.model, pair.benchmark, review_pair(session, pair).basis)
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
    assert found["baseline"].benchmarks[0].subdomains[0].p_value == pytest.approx(2 * 3 * 4 / 2**12)
    assert review(session, "c").summary.startswith('Regressed against a: "lower" of exam fell 12.0 points')
    once = review(session, "b").comparisons["baseline"].benchmarks[0].subdomains[0].p_value
    assert once == pytest.approx(3 * 4 / 2**6)


def test_the_reference_is_on_the_named_set_and_main_keeps_its_own(session, file, tmp_path):
    thirds = [row | {"group": f"third {at // 100}"} for at, row in enumerate(quiz_rows(300))]
    plant(session, "donor", exam(tmp_path, "regrouped", thirds), BEFORE)
    watch(session, "a", 0, subdomains="thirds")
    pair = plant(session, "a", file, SHIFTED)
    announce(session.store, "a", "exam")
    catch_up(session)
    assert 'no frozen set of subdomains called "thirds"' in review(session, "a").problems[0]
    frozen.freeze(session.store, "thirds", stored_pairs(session, "donor", ()))
    assert catch_up(session) == ["a"]
    reference = review(session, "a").reference
    assert reference.harmony == pytest.approx(harmony(SHIFTED, [at // 100 for at in range(300)]).value)
    assert (reference.weakest, results("a")[0].weakest) == ("third 2", "lower")
    assert is_current(session, make_plan(session, pair))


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
            announce_review(session.store, "a", "exam", done.basis)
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
    assert (found.outcome, "different items" in found.summary, found.reference.k) == ("not compared", True, 3)


def test_without_subdomains_the_whole_benchmark_is_still_compared(session, tmp_path):
    file = exam(tmp_path, rows=[row | {"group": "all"} for row in quiz_rows(20)])
    for rank, model in enumerate("ab"):
        watch(session, model, rank)
        plant(session, model, file, [1 - rank] * 20)
    catch_up(session)
    assert review(session, "b").reference is None
    assert "exam as a whole fell 100.0 points" in review(session, "b").summary
