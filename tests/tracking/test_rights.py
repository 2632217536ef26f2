"""Against a real server with basic auth, on which Alice has trained a model and Bob scores it."""

import os
from contextlib import contextmanager
from dataclasses import replace

import pytest
from mlflow import MlflowClient
from mlflow.server.auth.client import AuthServiceClient

from harmony_assets import results
from harmony_assets.comparisons.review import review_pair
from harmony_assets.defs import delivery
from harmony_assets.pipeline.mlflow_models import attachable
from harmony_assets.pipeline.models import add_model
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names
from harmony_assets.tracking.runs import Tracker
from tests.planted import BEFORE, exam, plant, watch
from tests.servers import mlflow_server
from tests.tracking.conftest import Team

PASSWORD = "made-up-for-this-test"


@contextmanager
def signed_in(user):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_USERNAME", user)
        patch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        yield


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("guarded"), admin_password=PASSWORD) as address:
        with signed_in("admin"):
            for user in ("alice", "bob"):
                AuthServiceClient(address).create_user(user, PASSWORD)
        yield address


@pytest.fixture
def alice(guarded, home, monkeypatch):
    """Her experiment and training run. The test itself runs as Bob."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", guarded)
    client, name = MlflowClient(guarded), home.parent.name
    (home / "harmony.toml").write_text(f'[mlflow]\nexperiment = "harmony-{name}"\n')
    with signed_in("alice"):
        experiment = client.create_experiment(name)
        team = Team(client, name, experiment, client.create_run(experiment).info.run_id, True)
    with signed_in("bob"):
        yield team


def let_bob(permission, kind, resource):
    with signed_in("alice"):
        AuthServiceClient(os.environ["MLFLOW_TRACKING_URI"]).grant_user_permission(
            "bob", kind, resource, permission
        )


def own_runs(team, experiment=None):
    found = team.client.get_experiment_by_name(experiment or f"harmony-{team.name}")
    return {run.info.run_name: run for run in team.client.search_runs([found.experiment_id])}


def test_a_colleagues_model_gets_its_results_once_the_rights_are_given(
    alice, tiny, quiz, cli, monkeypatch, tmp_path
):
    with signed_in("alice"):
        logged = alice.log_model(tiny, step=10)
        uri = alice.register(logged)
    ran = cli("score", "-m", uri, "-b", quiz)
    (result,) = results([f"{alice.name}/v1"])
    run = own_runs(alice)[result.model]
    assert (ran.code, run.info.status, run.data.metrics.get("accuracy/quiz")) == (
        0,
        "FINISHED",
        result.accuracy,
    )
    assert "calibration.ece/quiz" in run.data.metrics
    said = " ".join(ran.err.split())
    places = [
        f"the tags of {uri}",
        f"the logged model of {result.model}",
        f"the training run of {result.model}",
    ]
    assert [said.count(words) for words in (*places, "not an all-clear", "`harmony deliver`")] == [1] * 5
    assert "the logged model" in " ".join(cli("report", "--out", tmp_path / "r.html").err.split())
    assert alice.client.list_artifacts(run.info.run_id, "harmony")[-1].path == "harmony/report.html"

    with monkeypatch.context() as patch:
        patch.delattr(Tracker, "__init__")  # nothing is tried again
        assert delivery.deliver(Session()) == []
        assert places[0] in delivery.deliver_in_a_tick(Session())
    status = " ".join(cli("status").out.split())
    assert (places[0] in status, "has every result" in status) == (True, False)
    assert cli("status", "--json").json["undelivered"][-1]["model"] == result.model

    let_bob("EDIT", "registered_model", alice.name)
    let_bob("EDIT", "experiment", alice.experiment)
    assert cli("deliver").code == 0
    assert alice.client.get_model_version(alice.name, "1").tags["verdict/quiz"] == result.verdict
    model = alice.client.get_logged_model(logged.removeprefix("models:/"))
    assert {row.key: row.value for row in model.metrics} == run.data.metrics
    assert len(alice.client.get_metric_history(run.info.run_id, "accuracy/quiz")) == 1
    assert (
        alice.client.list_logged_model_artifacts(model.model_id, "harmony")[-1].path == "harmony/report.html"
    )
    assert alice.curve("accuracy/quiz") == [(10, result.accuracy)]
    assert cli("status", "--json").json["undelivered"] == []


def test_a_verdict_that_could_not_be_written_is_named_with_the_tag_that_it_leaves(alice, tmp_path):
    session, file = Session(), exam(tmp_path)
    with signed_in("alice"):
        uris = [alice.register("hf://org/a") for _ in range(3)]
        alice.client.set_model_version_tag(alice.name, "2", "regression/exam", "ok")
    for rank, (uri, right) in enumerate(zip(uris, (180, 90, 0), strict=True)):
        model = attachable(session, uri)
        pair = plant(session, model.name, file, [at < right for at in range(len(BEFORE))])
        names.save_model(session.store, replace(names.models(session.store)[model.name], link=model.link))
        watch(session, model.name, rank)
        review_pair(session, pair)
    (said,) = delivery.deliver(session)
    assert f"{uris[1]}: it still has regression/exam = ok (now regressed)" in said
    assert f"{uris[2]}: it still has no regression/exam (now regressed)" in said
    runs = own_runs(alice)
    assert runs[f"{alice.name}/v2"].data.tags["regression/exam"] == "regressed"
    assert [step for step, _ in alice.curve("accuracy/exam", runs["run"].info.run_id)] == [0, 10, 20]


def test_results_refused_by_a_colleagues_experiment_go_to_ones_own(alice, home, tmp_path, cli):
    with signed_in("alice"):
        for suffix in ("", "-studies"):
            alice.client.create_experiment(f"harmony-{alice.name}{suffix}")
    plant(Session(), "planted", exam(tmp_path), BEFORE)
    said = " ".join(cli("leaderboard").out.split())
    assert all(f'the experiment "harmony-{alice.name}{suffix}"' in said for suffix in ("", "-studies"))
    assert "mlflow.experiment" in said
    assert delivery.deliver(Session()) == []
    assert cli("deliver").code == 1
    (home / "harmony.toml").write_text('[mlflow]\nexperiment = "bobs"\n')
    assert cli("deliver").code == 0
    assert own_runs(alice, "bobs")["planted"].data.metrics["accuracy/exam"] == 0.6
    assert "leaderboard" in own_runs(alice, "bobs-studies")


def test_without_the_right_credentials_results_wait_and_say_why(alice, tmp_path, monkeypatch):
    plant(Session(), "planted", exam(tmp_path), BEFORE)
    for password in ("", "not-the-password"):
        with monkeypatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_PASSWORD", password)
            (said,) = delivery.deliver(Session())
        assert "credentials are missing or wrong. Set MLFLOW_TRACKING_USERNAME" in said
        assert "not-the-password" not in said
    assert delivery.deliver(Session()) == []
    assert "planted" in own_runs(alice)


def test_a_version_is_read_when_its_logged_model_is_not(alice, tiny):
    with signed_in("alice"):
        logged = alice.log_model(tiny)
        uri = alice.register(logged)
        alice.client.delete_logged_model(logged.removeprefix("models:/"))
    assert add_model(Session(), uri) == f"{alice.name}/v1"
