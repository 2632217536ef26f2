"""Results that another workspace logged to the team's MLflow, fetched to be compared."""

import tempfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run

from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.scorecards import Scorecard, from_bytes
from harmony_assets.tracking import databricks
from harmony_assets.tracking.client import IDENTITY, connect, like_pattern
from harmony_assets.tracking.content import SCORECARD
from harmony_assets.tracking.errors import mlflow_errors
from harmony_assets.tracking.links import is_mlflow_uri, parse_uri
from harmony_assets.tracking.registry import resolve_alias


@dataclass(frozen=True)
class LoggedResults:
    """One checkpoint's results in MLflow."""

    model: str
    origin: str  # which run they are from, in words
    scorecards: dict[
        str, Scorecard | None
    ]  # by benchmark; None where the run has the result but no scorecard


def fetch_results(workspace: Workspace, experiment: str, text: str) -> LoggedResults | None:
    """The results of the model with this name or source. Of several checkpoints, the one scored last."""
    source = _source(workspace, text)
    client = connect(workspace)
    with mlflow_errors(workspace.mlflow_uri):
        held = client.get_experiment_by_name(databricks.experiment_name(workspace.mlflow_uri, experiment))
        if not (held and source and (run := _scoring_run(client, held.experiment_id, source))):
            return None
        slugs = [key.partition("/")[2] for key in run.data.tags if key.startswith("fingerprint/")]
        cards = {slug: _scorecard(client, run, slug) for slug in sorted(slugs)}
    began = datetime.fromtimestamp(run.info.start_time / 1000, UTC)
    return LoggedResults(
        run.data.params["model"], f"run {run.info.run_id} of {began:%Y-%m-%d %H:%M} UTC", cards
    )


def _source(workspace: Workspace, text: str) -> str | None:
    """The text, with an alias replaced by its version. None if it points to none."""
    if not is_mlflow_uri(text):
        return text
    if not (address := parse_uri(text)).alias:
        return str(address)
    number = resolve_alias(workspace, address.name, address.alias)
    return None if number is None else str(replace(address, alias="", number=str(number)))


def _scoring_run(client: MlflowClient, experiment_id: str, text: str) -> Run | None:
    runs = [
        run
        for param in ("model", "source")
        for run in client.search_runs([experiment_id], f"params.{param} LIKE '{like_pattern(text)}'")
        if run.data.params[param] == text and IDENTITY in run.data.tags
    ]
    return max(runs, key=lambda run: run.info.start_time, default=None)


def _scorecard(client: MlflowClient, run: Run, slug: str) -> Scorecard | None:
    run_id, path = run.info.run_id, f"harmony/{slug}/{SCORECARD}"
    if path not in [file.path for file in client.list_artifacts(run_id, f"harmony/{slug}")]:
        return None
    with tempfile.TemporaryDirectory() as folder:
        data = Path(client.download_artifacts(run_id, path, folder)).read_bytes()
    return from_bytes(data, f"{path} of the MLflow run {run_id}")
