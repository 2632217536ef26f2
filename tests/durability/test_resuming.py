import threading

import numpy as np
import pytest

from harmony_assets import HarmonyError
from harmony_assets.benchmarks.answers import Mark
from harmony_assets.engines.jobs import BatchResult
from harmony_assets.models.base import Batch
from harmony_assets.pipeline import inference
from harmony_assets.pipeline.plan import plan_pair
from harmony_assets.pipeline.request import register
from harmony_assets.pipeline.session import Session
from harmony_assets.store import passes
from harmony_assets.store.database import Store


@pytest.mark.parametrize("seconds", [0.3, 7, 19, 45])
def test_a_pass_commits_within_twenty_seconds_or_after_every_batch(seconds):
    part = BatchResult(Batch((), np.zeros((1, 1)), 0), seconds, "cpu", None, 0, 0)
    sizes = [len(shard) for shard in inference._shards([[part]] * 200)]
    assert sum(sizes) == 200
    assert max(sizes) == max(1, 20 // seconds)


def test_a_pass_is_never_stored_with_a_gap(tmp_path):
    store, record = Store(tmp_path), passes.Pass("id", "", "", "", "", "")
    with pytest.raises(HarmonyError, match="removed while it ran"):
        passes.add_items(store, record, 5, [passes.ScoredItem({"acc": Mark(1.0)})])
    assert passes.marks(store, "id") == {}


@pytest.fixture
def begun(tiny, quiz, monkeypatch):
    """A session and the plan of a pass in which every batch is a shard."""
    monkeypatch.setattr(inference, "COMMIT_SECONDS", 0)
    session = Session(overrides={"model.batch_tokens": 256})
    return session, plan_pair(session, *register(session, [str(tiny)], [str(quiz)]))


def test_the_model_runs_on_during_a_commit_which_ctrl_c_lets_finish(begun, monkeypatch):
    (session, plan), add, reported, interrupted = begun, passes.add_items, [], threading.Event()

    def held_up(*arguments):
        assert interrupted.wait(60)
        add(*arguments)

    def report(progress):
        reported.extend([progress.done] * bool(progress.done))
        if len(reported) == 2:
            interrupted.set()
            raise KeyboardInterrupt

    monkeypatch.setattr(passes, "add_items", held_up)
    session.report = report
    with pytest.raises(KeyboardInterrupt):
        inference.run_passes(session, plan)
    assert passes.find_pass(session.store, plan.scores.id).items_done == reported[0]
    assert session.store.arrays.distributions(plan.scores.id).rows == reported[0]


@pytest.mark.parametrize("position", [30, 89])
def test_a_commit_that_fails_stops_the_pass_and_none_follows_it(begun, monkeypatch, position):
    (session, plan), add, starts = begun, passes.add_items, []

    def failing(store, record, start, items):
        starts.append(start)
        if start <= position < start + len(items):
            raise HarmonyError("no room")
        add(store, record, start, items)

    monkeypatch.setattr(passes, "add_items", failing)
    with pytest.raises(HarmonyError, match="no room"):
        inference.run_passes(session, plan)
    assert passes.find_pass(session.store, plan.scores.id).items_done == starts[-1] <= position


def test_dagsters_databases_are_whole_after_their_creation_was_cut_off(monkeypatch):
    from dagster._core.storage.event_log.schema import SqlEventLogStorageMetadata, SqlEventLogStorageTable

    from harmony_assets.defs.instance import open_instance
    from harmony_assets.pipeline.session import Session

    def cut_off(engine):
        SqlEventLogStorageTable.create(engine)
        raise KeyboardInterrupt

    workspace = Session().workspace
    with monkeypatch.context() as patch:
        patch.setattr(SqlEventLogStorageMetadata, "create_all", cut_off)
        with pytest.raises(KeyboardInterrupt), open_instance(workspace) as instance:
            instance.add_dynamic_partitions("models", ["a"])
    with open_instance(workspace) as instance:
        instance.add_dynamic_partitions("models", ["a"])
        assert instance.get_dynamic_partitions("models") == ["a"]
