"""Log the studies and the workspace's report, each as one MLflow run.

They have an experiment of their own, so that the checkpoints' runs compare cleanly.
"""

import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_LOGGED_ARTIFACTS

from harmony_assets.findings import Findings
from harmony_assets.ids import content_id
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking.client import IDENTITY, connect, finish, tagged_run
from harmony_assets.tracking.content import LONGEST_TAG, RenderedFindings, write_findings
from harmony_assets.tracking.errors import mlflow_errors
from harmony_assets.tracking.links import without_password
from harmony_assets.tracking.runs import Tracker

_USUAL_ADDRESS = "http://127.0.0.1:5000"  # where `harmony up` serves MLflow, unless that port is taken


def study_run(client: MlflowClient, experiment_id: str, name: str) -> Run:
    return tagged_run(client, experiment_id, IDENTITY, content_id("study", name), name)


def log_studies(workspace: Workspace, experiment: str, studies: Mapping[str, RenderedFindings]) -> None:
    """Log each study to its own run, in the experiment that is named after `experiment`."""
    experiment_id = Tracker(workspace, f"{experiment}-studies").experiment_id
    with mlflow_errors(workspace.mlflow_uri):
        for name, rendered in studies.items():
            _log_study(connect(workspace), experiment_id, name, *rendered)


def _log_study(
    client: MlflowClient, experiment_id: str, name: str, findings: Findings, figures: Mapping[str, bytes]
) -> None:
    run = study_run(client, experiment_id, name)
    run_id, now = run.info.run_id, int(time.time() * 1000)
    with tempfile.TemporaryDirectory() as folder:
        tables = write_findings(findings, figures, Path(folder))
        client.log_artifacts(run_id, folder)
    tags = {
        "conclusion": findings.sentences[0][:LONGEST_TAG],
        MLFLOW_LOGGED_ARTIFACTS: json.dumps([{"path": table, "type": "table"} for table in tables]),
    }
    changed = [
        Metric(key, value, now, 0)
        for key, value in findings.metrics.items()
        if run.data.metrics.get(key) != value
    ]
    client.log_batch(run_id, changed, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)
    if run.info.status != "FINISHED":
        finish(client, run_id)


def log_workspace_report(workspace: Workspace, experiment: str) -> str | None:
    """Log the workspace's report, and return its address in MLflow's UI.

    The address is None for a team's database, whose UI could be anywhere.
    """
    client, experiment_id = connect(workspace), Tracker(workspace, f"{experiment}-studies").experiment_id
    file = workspace.report
    with mlflow_errors(workspace.mlflow_uri):
        run = study_run(client, experiment_id, "report").info
        client.log_artifact(run.run_id, str(file))
        if run.status != "FINISHED":
            finish(client, run.run_id)
    server = _ui_address(workspace)
    return server and f"{server}/#/experiments/{experiment_id}/runs/{run.run_id}/artifacts/{file.name}"


def _ui_address(workspace: Workspace) -> str | None:
    if uri := workspace.tracking_uri:
        return without_password(uri).rstrip("/") if uri.startswith(("http://", "https://")) else None
    return workspace.mlflow_address.read_text() if workspace.mlflow_address.exists() else _USUAL_ADDRESS
