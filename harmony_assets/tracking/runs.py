"""Log a checkpoint's results to one MLflow run, linked to its logged model. Logging twice adds nothing."""

import json
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    LoggedModel,
    LoggedModelInput,
    LoggedModelStatus,
    Metric,
    Param,
    Run,
    RunTag,
)
from mlflow.models import Model as Specification
from mlflow.utils.mlflow_tags import (
    MLFLOW_DATASET_CONTEXT,
    MLFLOW_LOGGED_ARTIFACTS,
    MLFLOW_MODEL_IS_EXTERNAL,
    MLFLOW_RUN_NOTE,
)

from harmony_assets.comparison_records import Review
from harmony_assets.errors import TransientError
from harmony_assets.ids import content_id
from harmony_assets.models.progress import first_known
from harmony_assets.records import Membership, Model, Result
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.subdomains import Growth
from harmony_assets.tracking import content, curves, databricks, view
from harmony_assets.tracking.client import (
    IDENTITY,
    active_run,
    artifact_root,
    connect,
    finish,
    get_or_none,
    latest_metrics,
    tagged_run,
)
from harmony_assets.tracking.content import LONGEST_TAG, RenderedFindings, write_findings
from harmony_assets.tracking.errors import RefusedError, http_status, mlflow_errors
from harmony_assets.tracking.links import Link, delivery_target
from harmony_assets.tracking.refusals import experiment_place, outdated_tags, version_place

_MOST_TABLES = 60  # a tag holds 8,000 characters


@dataclass
class _Entry:
    """What one delivery adds to a checkpoint's run, and then to its logged model."""

    folder: str  # with its files
    path: str  # their place among the artifacts
    metrics: Mapping[str, float] = field(default_factory=dict)
    run_tags: Mapping[str, str] = field(default_factory=dict)
    model_tags: Mapping[str, str] = field(default_factory=dict)
    new_rows: Mapping[str, Metric] = field(default_factory=dict)  # the metrics that the run lacked


class Tracker:
    """Logs to one experiment. Each step looks before it writes, so an interrupted one can be repeated.

    Harmony's own run comes first. A place that the user may not write to is noted, and holds up no other.
    """

    def __init__(self, workspace: Workspace, experiment: str) -> None:
        self._uri = workspace.mlflow_uri
        self._target = delivery_target(workspace)
        self._client = connect(workspace)
        self.refused: list[str] = []  # the places, in words
        with mlflow_errors(self._uri):
            name = databricks.experiment_name(self._uri, experiment)
            self.experiment_id = self._experiment(name, artifact_root(workspace))
        self._own = experiment_place(name)

    @contextmanager
    def writing_to(self, place: str) -> Iterator[None]:
        """If MLflow refuses a call inside, skip the rest of the block and note the place."""
        try:
            with mlflow_errors(self._uri):
                yield
        except RefusedError:
            self.refused.append(place)

    def log(
        self,
        model: Model,
        result: Result,
        *,
        review: Review | None = None,
        on_curves: Result | None = None,
        member: Membership | None = None,
        conditions: Mapping[str, object] | None = None,
        growth: Growth | None = None,
        scorecard: bytes | None = None,
        data_version: str | None = None,
    ) -> None:
        """Log a result to the checkpoint's run, logged model and registered version, and to its curves.

        Whatever was deleted in MLflow is passed over. `conditions` is what the points of a curve must share.
        `on_curves` is the review's reference result with its generated names, which the curves' keys keep.
        """
        result, review = result.shareable(), review and review.shareable()
        link, checkpoint = self._link(model), result.checkpoint
        step = first_known(model.step, member.step if member else None)
        tags = content.tags(result, review)
        with tempfile.TemporaryDirectory() as folder:
            with mlflow_errors(self._uri):
                content.write_artifacts(result, review, Path(folder))
                if scorecard:
                    Path(folder, content.SCORECARD).write_bytes(scorecard)
            entry = _Entry(folder, f"harmony/{result.benchmark}", content.metrics(result), tags, tags)
            run = self._log_on_run(model, checkpoint, entry)
            self._tag_version(link, result, review)
            self._log_on_model(model, checkpoint, entry, run)
        if run and data_version:
            self._log_dataset(run, result, data_version)
            self.show([result.benchmark])
        if step is not None:
            shared = conditions or {"precision": result.precision, "settings": result.settings}
            reference = on_curves.shareable() if on_curves else review.reference if review else None
            with self.writing_to(f"the training run of {model.name}"):
                if run := self._training_run(model, link, member):
                    curves.log_points(self._client, run, step, result, reference, shared, growth)
                    return
            if member:
                with self.writing_to(self._own):
                    run = curves.series_run(self._client, self.experiment_id, member.series)
                    curves.log_points(self._client, run, step, result, reference, shared, growth)

    def show(self, slugs: Iterable[str]) -> None:
        """Give these benchmarks their columns in the experiment's saved view. Databricks has its own UI."""
        if self._uri.startswith("databricks"):
            return
        with self.writing_to(self._own):
            tags = self._client.get_experiment(self.experiment_id).tags
            if (wanted := view.with_benchmarks(tags.get(view.TAG), slugs)) != tags.get(view.TAG):
                self._client.set_experiment_tag(self.experiment_id, view.TAG, wanted)
            if MLFLOW_RUN_NOTE not in tags:
                self._client.set_experiment_tag(self.experiment_id, MLFLOW_RUN_NOTE, view.DESCRIPTION)

    def log_audits(
        self, model: Model, checkpoint: str, slug: str, audits: Mapping[str, RenderedFindings]
    ) -> None:
        """Log a pair's audits beside its result, on the checkpoint's run and its logged model."""
        tags = {
            f"{name}/{slug}": findings.sentences[0][:LONGEST_TAG] for name, (findings, _) in audits.items()
        }
        values = {
            f"{name}.{key}/{slug}": value
            for name, (findings, _) in audits.items()
            for key, value in findings.metrics.items()
        }
        with mlflow_errors(self._uri), tempfile.TemporaryDirectory() as folder:
            for name, rendered in audits.items():
                Path(folder, name).mkdir()
                write_findings(*rendered, Path(folder, name))
            entry = _Entry(folder, f"harmony/{slug}", values, tags)
            self._log_on_model(model, checkpoint, entry, self._log_on_run(model, checkpoint, entry))

    def log_report(self, model: Model, checkpoint: str, page: bytes) -> None:
        """Log a checkpoint's report on its run and its logged model."""
        with mlflow_errors(self._uri), tempfile.TemporaryDirectory() as folder:
            Path(folder, "report.html").write_bytes(page)
            entry = _Entry(folder, "harmony")
            self._log_on_model(model, checkpoint, entry, self._log_on_run(model, checkpoint, entry))

    def _log_dataset(self, run: Run, result: Result, data_version: str) -> None:
        """Name the benchmark as one of the run's datasets. Nothing of its text or its path goes with it."""
        known = [used.dataset for used in (run.inputs.dataset_inputs if run.inputs else [])]
        if (result.benchmark, data_version) not in [(dataset.name, dataset.digest) for dataset in known]:
            source, size = {"benchmark": result.benchmark}, {"num_rows": result.n}
            dataset = Dataset(
                result.benchmark, data_version, "harmony", json.dumps(source), profile=json.dumps(size)
            )
            with self.writing_to(self._own):
                used = DatasetInput(dataset, [InputTag(MLFLOW_DATASET_CONTEXT, "eval")])
                self._client.log_inputs(run.info.run_id, [used])

    def _link(self, model: Model) -> Link:
        """The model's place in this MLflow. A link into another one counts as none."""
        link = Link.read(model.link)
        return link if link.target == self._target else Link()

    def _logged_model(self, model: Model, checkpoint: str, run: Run) -> LoggedModel:
        """The checkpoint's own logged model, or else a stub for it."""
        link = self._link(model)
        own = get_or_none(self._client.get_logged_model, link.logged_model) if link.logged_model else None
        return own or self._stub(model, checkpoint, run)

    def _log_on_run(self, model: Model, checkpoint: str, entry: _Entry) -> Run | None:
        """Log to the checkpoint's scoring run, and return it. None if that was refused."""
        with self.writing_to(self._own):
            run, now = self._run(model, checkpoint), int(time.time() * 1000)
            run_id, known = run.info.run_id, run.data
            self._client.log_artifacts(run_id, entry.folder, entry.path)
            tags = {**entry.run_tags, MLFLOW_LOGGED_ARTIFACTS: _tables_tag(run, entry)}
            entry.new_rows = {
                key: Metric(key, value, now, 0)
                for key, value in entry.metrics.items()
                if known.metrics.get(key) != value
            }
            self._client.log_batch(
                run_id,
                list(entry.new_rows.values()),
                [
                    Param(*param)
                    for param in _params(model, checkpoint).items()
                    if param[0] not in known.params
                ],
                [RunTag(*tag) for tag in tags.items()],
                synchronous=True,
            )
            if run.info.status != "FINISHED":
                finish(self._client, run_id)
            return run
        return None

    def _log_on_model(self, model: Model, checkpoint: str, entry: _Entry, run: Run | None) -> None:
        """Log to the checkpoint's logged model. It takes metrics only through a run."""
        if run is None:
            return
        with self.writing_to(f"the logged model of {model.name}"):
            logged, run_id = self._logged_model(model, checkpoint, run), run.info.run_id
            if logged.model_id not in [
                used.model_id for used in (run.inputs.model_inputs if run.inputs else [])
            ]:
                self._client.log_inputs(run_id, models=[LoggedModelInput(logged.model_id)])
            if entry.model_tags:
                self._client.set_logged_model_tags(logged.model_id, dict(entry.model_tags))
            self._client.log_batch(run_id, self._rows_for_model(entry, run_id, logged), synchronous=True)
            self._client.log_model_artifacts(logged.model_id, entry.folder, entry.path)

    def _rows_for_model(self, entry: _Entry, run_id: str, logged: LoggedModel) -> list[Metric]:
        """The rows that the logged model lacks. With the time that it has on the run, none is added there."""
        now, shown, rows = int(time.time() * 1000), latest_metrics(logged.metrics or []), []
        for key, value in entry.metrics.items():
            if key not in shown or shown[key].value != value:
                on_run = (
                    entry.new_rows.get(key)
                    or latest_metrics(self._client.get_metric_history(run_id, key))[key]
                )
                newer = key not in shown or shown[key].timestamp < on_run.timestamp
                rows.append(
                    Metric(key, value, on_run.timestamp if newer else now, 0, model_id=logged.model_id)
                )
        return rows

    def _tag_version(self, link: Link, result: Result, review: Review | None) -> None:
        """Tag the checkpoint's registered version, unless it was deleted or made anew."""
        if not (name := link.name):
            return
        number, in_catalog, version = str(link.number), databricks.is_catalog(self._client), None
        with self.writing_to(version_place(name, number)):
            version = get_or_none(self._client.get_model_version, name, number)
        if version is None or version.creation_timestamp != link.created:
            return
        tags: dict[str, str | None] = {f"harmony/{result.benchmark}": None}  # unless it is defined
        tags |= content.version_tags(result, review)
        if in_catalog:
            tags = {
                databricks.tag_key(key): value and value[: databricks.LONGEST_TAG].strip()
                for key, value in tags.items()
            }
        # The verdicts go first, so that a delivery that is cut off leaves no new score beside an old verdict.
        order = sorted(
            tags, key=lambda key: (not key.startswith("regression"), not key.startswith("verdict"), key)
        )
        due = {key: tags[key] for key in order if version.tags.get(key) != tags[key]}
        with mlflow_errors(self._uri):
            try:
                for key, value in list(due.items()):
                    if value is None:
                        self._client.delete_model_version_tag(name, number, key)
                    else:
                        self._client.set_model_version_tag(name, number, key, value)
                    del due[key]
            except Exception as error:
                # Unity Catalog limits a version's tags, and its open-source server has none.
                lasting = in_catalog and (isinstance(error, NotImplementedError) or http_status(error) == 400)
                if not (lasting or http_status(error) == 403):
                    raise
                why = str(error).splitlines()[0][:200] if lasting else ""
                self.refused.append(version_place(name, number, why, outdated_tags(version.tags, due)))

    def _training_run(self, model: Model, link: Link, member: Membership | None) -> Run | None:
        """The run that trained the checkpoint: the linked one or, for a watched folder, the Trainer's."""
        run, folder = active_run(self._client, link.run), Path(model.source or "")
        if run or member is None or not folder.is_absolute():
            return run
        return curves.trainers_run(self._client, folder)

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

    def _run(self, model: Model, checkpoint: str) -> Run:
        """The checkpoint's scoring run, created on first use."""
        identity = content_id(model.name, checkpoint)
        run = tagged_run(self._client, self.experiment_id, IDENTITY, identity, model.name)
        return self._client.get_run(run.info.run_id)

    def _stub(self, model: Model, checkpoint: str, run: Run) -> LoggedModel:
        """A logged model that stands for weights kept elsewhere. It can be registered, and takes metrics."""
        identity = run.data.tags[IDENTITY]
        stubs = self._client.search_logged_models([self.experiment_id], f"tags.{IDENTITY} = '{identity}'")
        logged = (
            stubs[0]
            if stubs
            else self._client.create_logged_model(
                self.experiment_id,
                re.sub(r"[/:.%\"']", "-", model.name),
                run.info.run_id,
                {IDENTITY: identity, MLFLOW_MODEL_IS_EXTERNAL: "true"},
                _params(model, checkpoint),
            )
        )
        if logged.status != LoggedModelStatus.READY:
            stub = Specification(model_id=logged.model_id, metadata={MLFLOW_MODEL_IS_EXTERNAL: True})
            with tempfile.TemporaryDirectory() as folder:
                stub.save(str(Path(folder) / "MLmodel"))
                self._client.log_model_artifacts(logged.model_id, folder)
            self._client.finalize_logged_model(logged.model_id, "READY")
        return logged


def _tables_tag(run: Run, entry: _Entry) -> str:
    """The tag that tells MLflow's UI which of the run's files are tables."""
    tables = json.loads(run.data.tags.get(MLFLOW_LOGGED_ARTIFACTS, "[]"))
    paths = [f"{entry.path}/{name}" for name in content.TABLES if Path(entry.folder, name).exists()]
    tables += [table for path in paths if (table := {"path": path, "type": "table"}) not in tables]
    return json.dumps(tables[-_MOST_TABLES:])


def _params(model: Model, checkpoint: str) -> dict[str, str]:
    """The checkpoint's identity, as a run's params."""
    values = {
        "model": model.name,
        "checkpoint": checkpoint,
        "source": model.source,
        "architecture": model.family,
        "parameters": model.parameters,
        "revision": model.revision,
        "step": model.step,
        "tokens_seen": model.tokens_seen,
    }
    return {key: str(value) for key, value in values.items() if value is not None}
