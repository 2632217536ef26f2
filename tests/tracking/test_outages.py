"""A real server behind a relay, which dies or falls silent in the middle of a delivery."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dagster as dg
import pytest
import requests
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_MAX_RETRIES, MLFLOW_HTTP_REQUEST_TIMEOUT
from requests.adapters import HTTPAdapter

from harmony_assets.defs import location
from harmony_assets.defs.delivery import deliver, deliver_in_a_tick
from harmony_assets.pipeline.models import add_model
from harmony_assets.pipeline.session import Session
from harmony_assets.store import outbox
from harmony_assets.tracking import background, errors
from tests.servers import stand_in, wait_for
from tests.tracking.conftest import Team


@pytest.fixture
def relay(server, home, monkeypatch):
    """From the first request whose line has `fails_at`, it is silent until `ended`, and then hangs up."""
    relay = SimpleNamespace(fails_at=None, failed=[], ended=threading.Event(), limits=[])

    def answer(method, path, headers, body):
        if relay.fails_at and (relay.failed or relay.fails_at in f"{method} {path}"):
            relay.failed.append(path)
            relay.ended.wait()
            if relay.fails_at:
                return None
        kept = {"Content-Type": headers.get("Content-Type")}
        reply = requests.request(method, server + path, headers=kept, data=body)
        return reply.status_code, reply.content

    send = HTTPAdapter.send

    def noting(adapter, request, **options):
        if request.url.startswith(relay.address):
            relay.limits.append((request.path_url, options["timeout"], adapter.max_retries.total))
            if request.method == relay.fails_at:  # the test need not wait it out
                options["timeout"] = 0.2
        return send(adapter, request, **options)

    monkeypatch.setattr(HTTPAdapter, "send", noting)
    monkeypatch.setattr(errors, "_silent_until", {})
    with stand_in(answer) as relay.address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", relay.address)
        (home / "harmony.toml").write_text(f'[mlflow]\nexperiment = "{home.parent.name}"\n')
        outbox.requeue(Session().store, relay.address, "tiny", "quiz")
        yield relay
        relay.ended.set()


def waiting(relay):
    return len(outbox.pending(Session().store, relay.address))


@pytest.mark.parametrize("request_line", ["PUT /api/2.0/mlflow-artifacts", "runs/log-batch"])
def test_a_server_that_dies_in_a_delivery_is_not_retried_and_nothing_is_lost(relay, home, request_line):
    relay.fails_at = request_line
    relay.ended.set()
    (problem,) = deliver(Session())
    assert (f"{relay.address} does not answer" in problem, waiting(relay)) == (True, 1)
    assert relay.failed[1:] == ["/health"]
    relay.fails_at = None
    assert (deliver(Session()), waiting(relay)) == ([], 0)
    client = MlflowClient(relay.address)
    (run,) = client.search_runs([client.get_experiment_by_name(home.parent.name).experiment_id])
    assert (len(client.get_metric_history(run.info.run_id, "accuracy/quiz")), run.info.status) == (
        1,
        "FINISHED",
    )


def test_no_request_of_a_delivery_may_wait_long_and_a_download_keeps_mlflows_patience(relay, tiny):
    environment = dict(os.environ)
    assert deliver(Session()) == []
    assert any("mlflow-artifacts" in path for path, _, _ in relay.limits)
    assert max(seconds * (1 + retries) for _, seconds, retries in relay.limits) == 12
    assert dict(os.environ) == environment
    client = MlflowClient(relay.address)
    experiment = client.create_experiment("downloads")
    uri = Team(client, "", experiment, client.create_run(experiment).info.run_id, True).upload(tiny, "model")
    relay.limits.clear()
    add_model(Session(), uri)
    assert {limits[1:] for limits in relay.limits if "/model/model.safetensors" in limits[0]} == {(120, 7)}


def test_a_silent_server_is_waited_for_once_and_for_as_long_as_the_user_has_set(relay, monkeypatch):
    relay.fails_at = "PUT"
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "90")
        for _ in range(3):  # as in one command: after the result, after its audits, and at the end
            assert "does not answer within 90 seconds" in deliver(Session())[0]
    wait_for(lambda: relay.failed)
    assert (len(relay.failed), relay.limits[-1][1:], waiting(relay)) == (1, (90, 0), 1)
    relay.fails_at = None
    errors._silent_until.clear()
    assert (deliver(Session()), waiting(relay)) == ([], 0)


def test_other_threads_and_later_calls_keep_mlflows_own_limits(monkeypatch):
    def limits():
        return MLFLOW_HTTP_REQUEST_TIMEOUT.get(), MLFLOW_HTTP_REQUEST_MAX_RETRIES.get()

    with errors.mlflow_errors("anywhere"), ThreadPoolExecutor() as pool:
        assert (limits(), pool.submit(limits).result()) == ((12, 0), (120, 7))
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
        assert limits() == (12, 3)
    assert limits() == (120, 3)


def test_a_slow_delivery_outlasts_its_tick_and_is_finished(relay, monkeypatch):
    monkeypatch.setattr(background, "SENSOR_SECONDS", 0.1)
    relay.fails_at = "runs/create"
    assert deliver_in_a_tick(Session()) == "A delivery is under way."
    wait_for(lambda: relay.failed)
    assert (deliver_in_a_tick(Session()), waiting(relay)) == ("A delivery is under way.", 1)
    relay.fails_at = None
    relay.ended.set()
    wait_for(lambda: deliver_in_a_tick(Session()) == "MLflow has every result.")
    assert (len(relay.failed), waiting(relay)) == (1, 0)


def test_a_slow_registry_ends_the_sensors_tick_and_is_not_taken_for_empty(relay, home, monkeypatch):
    monkeypatch.setattr(background, "SENSOR_SECONDS", 0.1)
    (home / "harmony.toml").write_text('[[watch.models]]\nname = "tuned"\nbenchmarks = ["quiz"]\n')
    relay.fails_at = "model-versions/search"
    sensor = location.defs.resolve_sensor_def("watch_registry")
    context = dg.build_sensor_context(dg.DagsterInstance.ephemeral(), resources={"harmony": Session()})
    said = sensor(context).skip_reason.skip_message
    assert ("was not listed within" in said, "has no version" in said) == (True, False)
    relay.fails_at = None
    relay.ended.set()
    wait_for(lambda: "harmony-mlflow" not in [thread.name for thread in threading.enumerate()])
