"""One MLflow run for each checkpoint, linked to its logged model. Logging twice adds nothing."""

import json
import re
import tempfile
import time
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelInput, LoggedModelStatus, Metric, Param, Run, RunTag
from mlflow.models import Model as Specification
from mlflow.utils.mlflow_tags import MLFLOW_LOGGED_ARTIFACTS, MLFLOW_MODEL_IS_EXTERNAL

from harmony_assets.errors import TransientError
from harmony_assets.ids import content_id
from harmony_assets.records import Model, Result
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking import content
from harmony_assets.tracking.client import artifact_root, connect, reaching

_IDENTITY = "harmony_identity"
_MOST_TABLES = 60  # a tag holds 8,000 characters


class Tracker:
    """Each step looks before it writes, so a delivery that was cut off can simply be repeated."""

    def __init__(self, workspace: Workspace, experiment: str) -> None:
        self._uri = workspace.mlflow_uri
        self._client = connect(workspace)
        with reaching(self._uri):
            self.experiment_id = self._experiment(experiment, artifact_root(workspace))

    def log(self, model: Model, result: Result) -> None:
        with reaching(self._uri):
            run = self._run(model, result)
            logged = self._logged_model(model, result, run)
            run_id, tags = run.info.run_id, content.tags(result)
            if not (run.inputs and run.inputs.model_inputs):
                self._client.log_inputs(run_id, models=[LoggedModelInput(logged.model_id)])
            now = int(time.time() * 1000)
            changed = [
                Metric(key, value, now, 0, model_id=logged.model_id)
                for key, value in content.metrics(result).items()
                if run.data.metrics.get(key) != value
            ]
            tables = self._upload(result, run, logged)
            run_tags = [
                RunTag(key, value) for key, value in {**tags, MLFLOW_LOGGED_ARTIFACTS: tables}.items()
            ]
            params = [
                Param(*param) for param in _params(model, result).items() if param[0] not in run.data.params
            ]
            self._client.log_batch(run_id, changed, params, run_tags, synchronous=True)
            self._client.set_logged_model_tags(logged.model_id, tags)
            self._client.set_terminated(run_id)

    def _experiment(self, name: str, root: str | None) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            # Without this kind, the UI opens in its GenAI view, which hides the comparison of runs.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, root and f"{root}/{content_id(name)[:8]}", kind)
        if experiment.lifecycle_stage != "active":
            raise TransientError(
                f'The MLflow experiment "{name}" was deleted. '
                "Restore it, or set mlflow.experiment in harmony.toml."
            )
        return str(experiment.experiment_id)

    def _run(self, model: Model, result: Result) -> Run:
        identity = content_id(model.name, result.checkpoint)
        found = self._client.search_runs(
            [self.experiment_id], f"tags.{_IDENTITY} = '{identity}'", max_results=1
        )
        run = (
            found[0]
            if found
            else self._client.create_run(self.experiment_id, None, {_IDENTITY: identity}, model.name)
        )
        return self._client.get_run(run.info.run_id)

    def _logged_model(self, model: Model, result: Result, run: Run) -> LoggedModel:
        """A stub for weights kept elsewhere. It can be registered, and takes metrics and files."""
        identity = run.data.tags[_IDENTITY]
        found = self._client.search_logged_models([self.experiment_id], f"tags.{_IDENTITY} = '{identity}'")
        logged = (
            found[0]
            if found
            else self._client.create_logged_model(
                self.experiment_id,
                re.sub(r"[/:.%\"']", "-", model.name),
                run.info.run_id,
                {_IDENTITY: identity, MLFLOW_MODEL_IS_EXTERNAL: "true"},
                _params(model, result),
            )
        )
        if logged.status != LoggedModelStatus.READY:
            stub = Specification(model_id=logged.model_id, metadata={MLFLOW_MODEL_IS_EXTERNAL: True})
            with tempfile.TemporaryDirectory() as folder:
                stub.save(str(Path(folder) / "MLmodel"))
                self._client.log_model_artifacts(logged.model_id, folder)
            self._client.finalize_logged_model(logged.model_id, "READY")
        return logged

    def _upload(self, result: Result, run: Run, logged: LoggedModel) -> str:
        """Returns the tag by which MLflow's UI knows which of the run's files are tables."""
        place = f"harmony/{result.benchmark}"
        with tempfile.TemporaryDirectory() as folder:
            content.write_artifacts(result, Path(folder))
            self._client.log_artifacts(run.info.run_id, folder, place)
            self._client.log_model_artifacts(logged.model_id, folder, place)
            names = sorted(path.name for path in Path(folder).glob("*.json") if path.stem != "result")
        tables = json.loads(run.data.tags.get(MLFLOW_LOGGED_ARTIFACTS, "[]"))
        tables += [
            table for name in names if (table := {"path": f"{place}/{name}", "type": "table"}) not in tables
        ]
        return json.dumps(tables[-_MOST_TABLES:])


def _params(model: Model, result: Result) -> dict[str, str]:
    """The checkpoint's identity."""
    values = {
        "model": model.name,
        "checkpoint": result.checkpoint,
        "source": model.source,
        "family": model.family,
        "parameters": model.parameters,
        "revision": model.revision,
    }
    return {key: str(value) for key, value in values.items() if value is not None}
