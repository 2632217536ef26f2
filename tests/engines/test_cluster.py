import shutil
import signal
import sys
import time
from itertools import pairwise

import numpy as np
import pytest

from harmony_assets.engines import cluster as engine
from harmony_assets.engines import jobs
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.pipeline import inference
from harmony_assets.pipeline.models import find_checkpoint
from harmony_assets.pipeline.plan import plan_pair
from harmony_assets.pipeline.request import register
from harmony_assets.pipeline.session import Session
from harmony_assets.store import passes
from tests.engines.clusters import LocalCluster, dawdle, pretend_to_have_a_gpu, tasks_run, until
from tests.servers import free_port
from tests.tiny_models import tiny_checkpoint


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running.add_workers("a", "b", threads=2)


@pytest.fixture
def client(cluster):
    with cluster.client() as connected:
        until(lambda: not any(connected.has_what().values()))
        yield connected


def begin(home, address, models, benchmark, **settings):
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    session = Session(home, {"dask.scheduler": address, "model.batch_tokens": 1024, **settings})
    pairs = register(session, list(map(str, models)), [str(benchmark)])
    return session, [plan_pair(session, pair) for pair in pairs]


def outputs(session, plan):
    with session.store.read() as db:
        rows = db.execute("FROM internal.item_outputs WHERE pass_id = ? ORDER BY position", [plan.scores.id])
        found = rows.fetchall()
    assert len(found) == len(plan.items)
    bits = np.concatenate(list(session.store.arrays.distributions(plan.scores.id))).tobytes()
    return found, passes.marks(session.store, plan.scores.id), bits


@pytest.fixture(scope="module")
def local(tmp_path_factory, tiny, long_quiz):
    session, (plan,) = begin(tmp_path_factory.mktemp("local"), None, [tiny], long_quiz)
    inference.run_passes(session, plan)
    return outputs(session, plan)


def test_a_new_pairs_precision_is_asked_of_a_workers_device(cluster, client, tmp_path, quiz):
    half = tiny_checkpoint(tmp_path / "half", dtype="bfloat16")
    assert begin(tmp_path / "cpu", cluster.address, [half], quiz)[1][0].own.record.precision == "fp32"
    client.run(pretend_to_have_a_gpu, True)
    try:
        session, (plan,) = begin(tmp_path / "gpu", cluster.address, [half], quiz)
    finally:
        client.run(pretend_to_have_a_gpu, False)
    inference.run_passes(session, plan)
    assert passes.find_pass(session.store, plan.own.id).precision == "bf16"


def test_the_workers_share_a_pass_and_give_the_bits_of_a_local_one(
    cluster, client, tiny, long_quiz, local, loads
):
    session, (plan,) = begin(None, cluster.address, [tiny], long_quiz)
    before = tasks_run(client)
    inference.run_passes(session, plan)
    assert outputs(session, plan) == local
    assert sorted((tasks_run(client) - before).values()) == [1, 2]
    assert loads == []


def test_a_cluster_finishes_a_local_pass_that_stopped_inside_a_range(
    cluster, tiny, long_quiz, local, monkeypatch
):
    def interrupt(progress):
        if progress.done > 150:
            raise KeyboardInterrupt

    monkeypatch.setattr(inference, "COMMIT_SECONDS", 0)
    session, (plan,) = begin(None, None, [tiny], long_quiz)
    session.report = interrupt
    with pytest.raises(KeyboardInterrupt):
        inference.run_passes(session, plan)
    assert 0 < passes.find_pass(session.store, plan.scores.id).items_done < jobs.RANGE_ITEMS
    session, (plan,) = begin(None, cluster.address, [tiny], long_quiz)
    inference.run_passes(session, plan)
    assert outputs(session, plan) == local


def job_of(session, model, ranges, prompt_at=str):
    checkpoint = find_checkpoint(session, str(model))
    return jobs.Job(dawdle, checkpoint, session.config.model, range(ranges * jobs.RANGE_ITEMS), prompt_at)


def test_workers_run_ahead_within_a_bound_and_nothing_is_run_twice(cluster, client, tiny, quiz):
    def held():
        return sum(map(len, client.has_what().values()))

    session, _ = begin(None, cluster.address, [tiny], quiz)
    before, window = tasks_run(client), 2 * engine.WINDOW
    with session.running(job_of(session, tiny, 20)) as results:
        next(results)
        until(lambda: (tasks_run(client) - before).total() >= window)
        time.sleep(0.3)
        assert (tasks_run(client) - before).total() == window
        assert held() <= window
        assert len(list(results)) == 19
    until(lambda: held() == 0)
    assert (tasks_run(client) - before).total() == 20


def test_a_worker_with_two_threads_runs_one_task_at_a_time_on_the_model_it_holds(cluster, tiny, quiz):
    session, _ = begin(None, cluster.address, [tiny], quiz)
    job = job_of(session, tiny, 8)
    with session.running(job) as results:
        ran = sorted(result for (result,) in results)
    in_turn = [(first, then) for first, then in pairwise(ran) if first[0] == then[0]]
    assert len(in_turn) >= 6
    assert all(first[2] <= then[1] and then[3] == first[3] + 1 for first, then in in_turn)


def test_a_job_whose_prompts_fail_spoils_no_other(cluster, tiny, quiz):
    def refuse(position):
        raise HarmonyError(f"item {position} is bad")

    session, _ = begin(None, cluster.address, [tiny], quiz)
    bad = job_of(session, tiny, 1, refuse)
    with pytest.raises(HarmonyError, match="item 0 is bad"), session.running(bad) as results:
        next(results)
    with session.running(job_of(session, tiny, 1)) as results:
        assert len(list(results)) == 1


def test_a_worker_without_harmony_fails_the_task_and_lives(cluster, client, tiny, quiz, monkeypatch):
    monkeypatch.setattr(engine.serve, "__module__", "not_installed.worker")
    session, (plan,) = begin(None, cluster.address, [tiny], quiz)
    with pytest.raises(HarmonyError, match=r"worker lacks a package \(No module named 'not_installed'"):
        inference.run_passes(session, plan)
    assert len(client.nthreads()) == 2


def test_a_worker_that_sees_other_files_refuses_them(cluster, tiny, other, quiz, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "moving")
    session, (plan,) = begin(None, cluster.address, [folder], quiz, model__max_length=100)
    shutil.copy(other / "model.safetensors", folder)
    with pytest.raises(HarmonyError, match=r"Dask worker at 127.0.0.1: The files in .* are not those"):
        inference.run_passes(session, plan)
    shutil.rmtree(folder)
    with pytest.raises(HarmonyError, match=r"no folder .*\nMount it"):
        inference.run_passes(session, plan)
    assert passes.find_pass(session.store, plan.scores.id) is None


def test_a_worker_of_another_release_refuses_the_task(cluster, tiny, quiz, monkeypatch):
    monkeypatch.setattr(engine, "RELEASE", "0.0.1")
    session, (plan,) = begin(None, cluster.address, [tiny], quiz)
    with pytest.raises(HarmonyError, match=r"It has Harmony .*, and this run has 0.0.1"):
        inference.run_passes(session, plan)


def test_a_workers_error_keeps_its_words_and_its_log_shows_no_item(cluster, tiny, quiz):
    session, (plan,) = begin(None, cluster.address, [tiny], quiz, model__device="cuda:7")
    with pytest.raises(HarmonyError, match=r'127.0.0.1: There is no device "cuda:7"') as caught:
        inference.run_passes(session, plan)
    assert not isinstance(caught.value, TransientError)
    logs = cluster.log("a") + cluster.log("b")
    assert "cuda:7" in logs
    assert "Question" not in logs


def test_an_unreachable_scheduler_is_named_and_tried_once_for_all_pairs(
    tiny, other, quiz, monkeypatch, capfd
):
    address, opened, connect = f"tcp://127.0.0.1:{free_port()}", [], engine.Client
    monkeypatch.setattr(engine, "Client", lambda *given, **more: opened.append(1) or connect(*given, **more))
    session, plans = begin(None, address, [tiny, other], quiz, dask__patience_seconds=0.3)
    capfd.readouterr()
    for plan in plans:
        with pytest.raises(TransientError, match=f"Cannot reach the Dask scheduler at {address}"):
            inference.run_passes(session, plan)
    assert (opened, capfd.readouterr().err) == ([1], "")


def test_a_scheduler_that_hangs_or_has_no_worker_is_not_waited_for(tiny, quiz, tmp_path, monkeypatch):
    def hang(position):
        empty.scheduler.send_signal(signal.SIGSTOP)
        return ""

    monkeypatch.setattr(engine, "_SILENCE_SECONDS", 1)
    with LocalCluster(tmp_path / "empty") as empty:
        for prompt_at, message in ((str, "no running worker for 2 s"), (hang, "stopped answering")):
            session, _ = begin(None, empty.address, [tiny], quiz, dask__patience_seconds=2)
            job = job_of(session, tiny, 1, prompt_at)
            with pytest.raises(TransientError, match=message), session.running(job) as results:
                next(results)


def test_the_missing_extra_is_named(tiny, quiz, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    session, (plan,) = begin(None, f"127.0.0.1:{free_port()}", [tiny], quiz)
    with pytest.raises(HarmonyError, match=r"Dask is not installed.\n.*\[dask\]"):
        inference.run_passes(session, plan)


@pytest.mark.parametrize(
    "address", ["", "localhost", ":8786", "tcp://:8786", "http://127.0.0.1:8787", "127.0.0.1:99999", 8786]
)
def test_a_malformed_address_is_refused_with_the_settings(address):
    with pytest.raises(HarmonyError, match=r"dask.scheduler cannot be"):
        Session(overrides={"dask.scheduler": address})
