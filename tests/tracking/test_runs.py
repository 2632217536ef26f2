import json
from pathlib import Path

import pytest
from mlflow import MlflowClient

from harmony_assets import results, score
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names
from harmony_assets.store.results import scored_pairs
from harmony_assets.tracking import view
from harmony_assets.tracking.runs import Tracker
from tests.servers import free_port


def open_mlflow(home):
    client = MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db")
    experiments = [client.get_experiment_by_name("harmony").experiment_id]
    return client, client.search_runs(experiments), client.search_logged_models(experiments)


def test_a_checkpoint_has_one_run_linked_to_its_logged_model(home, tiny, quiz, tmp_path):
    score(tiny, quiz, limit=10)
    full, sample = results()
    client, (run,), (logged,) = open_mlflow(home)
    assert run.data.metrics["harmony/quiz"] == full.harmony
    assert run.data.metrics["accuracy/quiz.n10"] == sample.accuracy
    assert "harmony/quiz.n10" not in run.data.metrics
    assert json.loads(run.data.tags["settings/quiz"])["statistics"]["bandwidth"] == 0.1
    assert {metric.key: metric.value for metric in logged.metrics} == run.data.metrics
    assert [link.model_id for link in client.get_run(run.info.run_id).inputs.model_inputs] == [
        logged.model_id
    ]

    assert run.info.artifact_uri.startswith(home.as_uri())
    files = Path(client.download_artifacts(run.info.run_id, "harmony/quiz", str(tmp_path)))
    assert (files / "subdomains.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((files / "subdomains.json").read_text())["data"][0][1] == full.weakest


def test_logging_twice_adds_nothing_and_a_new_value_replaces_the_old(home, tiny, quiz):
    session = Session()
    Tracker(session.workspace, "harmony").log(names.models(session.store)["tiny"], results()[0])
    (changed,) = score(tiny, quiz, bandwidth=0.03)
    client, (run,), (_,) = open_mlflow(home)
    assert len(client.get_metric_history(run.info.run_id, "accuracy/quiz")) == 1
    assert len(client.get_metric_history(run.info.run_id, "harmony/quiz")) == 2
    assert run.data.metrics["harmony/quiz"] == changed.harmony


def test_a_server_that_is_down_costs_no_result_and_shows_no_password(home, tiny, quiz, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    with pytest.warns(UserWarning, match=r"MLflow at http://127\.0\.0\.1:\d+ does not answer"):
        (result,) = score(tiny, quiz, limit=10)
    assert result in results()
    assert b"secret" not in (home / "harmony.duckdb").read_bytes()


def test_each_benchmark_is_one_dataset_of_the_run_and_has_columns_in_the_saved_view(home, tiny, quiz):
    score(tiny, quiz, limit=10)
    score(tiny, quiz, limit=10, bandwidth=0.3)
    client, (run,), _ = open_mlflow(home)
    datasets = [used.dataset for used in client.get_run(run.info.run_id).inputs.dataset_inputs]
    versions = {(pair.benchmark, pair.item_set_id) for pair in scored_pairs(Session().store, ["tiny"])}
    assert sorted((dataset.name, dataset.digest) for dataset in datasets) == sorted(versions)
    columns = json.loads(client.get_experiment_by_name("harmony").tags[view.TAG])["selectedColumns"]
    assert {"metrics.`accuracy/quiz`", "metrics.`harmony/quiz`", "metrics.`accuracy/quiz.n10`"} < set(columns)


def test_the_saved_view_keeps_its_first_benchmarks_when_no_more_fit():
    first = view.with_benchmarks(None, ["数学"])
    full = view.with_benchmarks(first, [f"benchmark-{n}" for n in range(500)])
    assert len(full.encode()) <= 5000
    assert json.loads(full)["selectedColumns"][1:4:2] == [
        "metrics.`accuracy/数学`",
        "metrics.`accuracy/benchmark-0`",
    ]
