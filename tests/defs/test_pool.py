"""Runs inside runs, under each way in which a team can limit the model's pool."""

import os

import dagster as dg
import pytest

from harmony_assets import dagster_definitions, score
from harmony_assets.defs import assets
from harmony_assets.defs.placement import Host
from harmony_assets.defs.resources import MODEL_POOL
from harmony_assets.defs.runner import Runner
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from tests.quizzes import quiz_rows, write_jsonl

SLOW = pytest.mark.slow
LIMITS = {
    "op": {},
    "op by default": {"default_limit": 1},
    "run": {"granularity": "run"},
    "run by default": {"granularity": "run", "default_limit": 1},
}
SCORES = dg.AssetKey(["evals", "harmony_scores"])


def slots_taken(instance, limit):
    """As Dagster's queue counts them."""
    if limit.startswith("op"):
        return instance.event_log_storage.get_concurrency_info(MODEL_POOL).active_slot_count
    runs = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
    return sum(MODEL_POOL in run.run_op_concurrency.all_pools for run in runs if run.run_op_concurrency)


@pytest.fixture
def limited(team_instance, monkeypatch):
    """An instance with that limit, and a list of the slots that were taken during each pass."""

    def make(limit):
        instance, taken, run_passes = team_instance(**LIMITS[limit]), [], assets.run_passes

        def counting(*arguments):
            taken.append(slots_taken(instance, limit))
            return run_passes(*arguments)

        monkeypatch.setattr(assets, "run_passes", counting)
        return instance, taken

    return make


@pytest.mark.parametrize(
    "limit", ["op", "run", *(pytest.param(f"{one} by default", marks=SLOW) for one in ("op", "run"))]
)
def test_the_score_job_takes_one_slot_for_itself_and_its_inner_runs(home, limited, limit):
    instance, taken = limited(limit)
    config = {"ops": {"evals_score_pairs": {"config": {"models": ["tiny"], "benchmarks": ["quiz"]}}}}
    job = dagster_definitions("evals").resolve_job_def("evals_score")
    assert job.execute_in_process(config, instance=instance).success
    assert (taken, slots_taken(instance, limit)) == ([1], 0)
    assert instance.get_materialized_partitions(SCORES) == {"quiz|tiny"}


@pytest.mark.parametrize(
    "limit", [one if one == "op by default" else pytest.param(one, marks=SLOW) for one in LIMITS]
)
def test_the_sensors_jobs_take_one_slot(home, limited, limit, tiny, tmp_path):
    rows = [{"id": row["id"], "model": "logged", "score": at % 2} for at, row in enumerate(quiz_rows(12))]
    os.utime(write_jsonl(tmp_path / "logs" / "short.jsonl", rows), (0, 0))
    (home / "run").mkdir()
    (home / "run" / "checkpoint-1").symlink_to(tiny)
    (home / "harmony.toml").write_text(
        '[watch]\nbenchmarks = ["quiz.n12"]\nsettle_seconds = 0\nfolders = ["run"]\n'
        f"logs = ['{tmp_path / 'logs'}']\n"
    )
    (instance, taken), defs = limited(limit), dagster_definitions("evals")
    for name in ("evals_watch_folders", "evals_watch_logs"):
        sensor = defs.resolve_sensor_def(name)
        context = dg.build_sensor_context(instance=instance, definitions=defs, resources=defs.resources)
        (request,) = sensor.evaluate_tick(context).run_requests
        job = defs.resolve_job_def(sensor.job_name)
        assert job.execute_in_process(request.run_config, instance=instance).success
    assert (taken, slots_taken(instance, limit)) == ([1, 1], 0)
    assert len(instance.get_materialized_partitions(SCORES)) == 2


@pytest.mark.parametrize("external", [True, pytest.param(False, marks=SLOW)])
def test_the_studies_job_ends_under_a_limit_of_one(home, team_instance, external):
    instance, defs, cursor = team_instance(), dagster_definitions("evals", external=external), None
    (home / "harmony.toml").write_text("[validation]\nmixtures = 5\n")
    for _ in range(2):  # the first tick waits for more results
        context = dg.build_sensor_context(
            instance=instance, cursor=cursor, definitions=defs, resources=defs.resources
        )
        tick = defs.resolve_sensor_def("evals_refresh_studies").evaluate_tick(context)
        cursor = tick.cursor
    (request,) = tick.run_requests
    job = defs.resolve_job_def("evals_studies")
    run = job.execute_in_process(request.run_config, instance, asset_selection=request.asset_selection)
    assert run.success
    assert {key.path[-1] for key in instance.get_asset_keys(["evals"])} >= {"validation", "report"}


@SLOW
def test_a_teams_step_that_holds_the_slot_can_call_score(home, limited, other):
    @dg.asset(pool=MODEL_POOL)
    def evaluation() -> None:
        score(other, "quiz", limit=12)

    instance, taken = limited("op")
    dagster_definitions("evals")
    assert dg.materialize([evaluation], instance=instance).success
    assert (taken, instance.get_materialized_partitions(SCORES)) == ([1], {"quiz.n12|other"})


@pytest.mark.parametrize("limit", ["op", "run"])
def test_a_command_does_not_wait_for_the_pool_and_queued_runs_wait_for_it(home, limited, limit):
    instance, taken = limited(limit)
    if limit == "op":
        instance.event_log_storage.claim_concurrency_slot(MODEL_POOL, "another run", "training")
    pair = Pair("tiny", "quiz")
    assert Runner(Session(), Host(instance)).materialize([pair], ["item_scores"]) == {pair: None}
    assert taken == [1]
