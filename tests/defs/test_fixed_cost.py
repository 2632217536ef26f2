"""Many pairs in one command share what they can: a plan for each run, and one delivery."""

import dagster as dg
import psutil
import pytest
from mlflow import MlflowClient

from harmony_assets import score
from harmony_assets.defs import assets, delivery
from harmony_assets.defs.runner import Runner, score_pairs
from harmony_assets.pipeline.request import register
from harmony_assets.pipeline.session import Session
from harmony_assets.store import outbox
from harmony_assets.tracking.delivery import Outbox
from harmony_assets.tracking.links import delivery_target


def counting(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


@pytest.mark.parametrize(("seconds", "at_once"), [(3600, True), (0, False)])
def test_quick_pairs_reach_mlflow_together_and_slow_ones_as_they_end(
    home, tiny, other, quiz, monkeypatch, seconds, at_once
):
    monkeypatch.setattr(delivery, "GATHER_SECONDS", seconds)
    plans, drains = counting(monkeypatch, assets, "plan_pair"), counting(monkeypatch, Outbox, "drain")
    results = score([tiny, other], quiz, limit=45)
    assert len(plans) == 2
    assert len(drains) == 1 if at_once else len(drains) >= 4
    client = MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("harmony").experiment_id])
    logged = {run.data.params["model"]: run.data.metrics for run in runs}
    for result in results:
        assert logged[result.model]["accuracy/quiz.n45"] == result.accuracy
        assert logged[result.model]["cost.tokens/quiz.n45"] > 0


def test_dagsters_own_storage_sees_each_run_at_once_and_no_file_stays_open(home, tiny, other, quiz):
    def open_logs():
        paths = (file.path for file in psutil.Process().open_files())
        return {
            path
            for path in paths
            if path.startswith(f"{home}/dagster_home/history/runs/") and path.endswith(".db")
        }

    session = Session()
    with Runner(session) as runner:
        runner.score(register(session, [str(tiny), str(other)], [str(quiz)], limit=45))
        assert len(open_logs()) == 2  # the index, and the second run's
        with dg.DagsterInstance.from_config(str(home / "dagster_home")) as plain:
            assert plain.get_materialized_partitions(dg.AssetKey("harmony_scores")) == {
                "quiz|tiny",
                "quiz.n45|tiny",
                "quiz.n45|other",
            }
            latest = plain.get_runs(limit=1)[0]
            assert plain.all_logs(latest.run_id)[-1].dagster_event.is_job_success
    assert not open_logs()


def test_a_quick_pair_does_not_wait_for_the_end_of_a_long_one(home, tiny, other, quiz):
    def report(progress):
        if progress.pair:
            started.append(progress.pair)
        if len(started) == 2 and progress.stage == "scoring":
            waiting.append(len(outbox.pending(session.store, delivery_target(session.workspace))))
            session.delivery_due = 1  # its minute is over

    session, started, waiting = Session(overrides={"model.batch_tokens": 256}), [], []
    pairs = register(session, [str(tiny), str(other)], [str(quiz)], limit=45)
    session.report = report
    score_pairs(session, pairs)
    assert waiting[:2] == [1, 0]
