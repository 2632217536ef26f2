"""The sensors, and the jobs that they launch."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import dagster as dg
from pydantic import Field, TypeAdapter

from harmony_assets.analysis.base import full_cache_key, is_fresh
from harmony_assets.defs.delivery import deliver_in_a_tick
from harmony_assets.defs.instance import clear_orphans
from harmony_assets.defs.resources import MODEL_POOL, Harmony, asset_keys, prefixed
from harmony_assets.defs.runner import STUDY_TAG, Runner
from harmony_assets.ids import content_id
from harmony_assets.pipeline.session import Session
from harmony_assets.report.stored import is_report_fresh, report_cache_key
from harmony_assets.studies.registry import STUDIES
from harmony_assets.tracking import background
from harmony_assets.watch.candidates import Candidate, Kind, Scope
from harmony_assets.watch.logs import import_folder, survey_logs
from harmony_assets.watch.queue import Tick, count_start, tick
from harmony_assets.watch.scoring import score_checkpoint

Prefix = Sequence[str]

TICK_SECONDS = 10
_CHECKPOINT_TAG = "harmony/checkpoint"
_CANDIDATE = TypeAdapter(Candidate)
_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]
_DESCRIPTIONS: dict[Kind, str] = {
    "registry": "Scores each new version of the registered models that harmony.toml names.",
    "folders": "Scores each new checkpoint in the training folders that harmony.toml names.",
}


class CheckpointConfig(dg.Config):
    checkpoint: str = Field(description="Filled in by the sensors. To score by hand, launch the job `score`.")


def watch_checkpoints(prefix: Prefix) -> dg.Definitions:
    """The sensors of the registry and of training folders, and their job."""
    op_name = prefixed(prefix, "score_and_compare")

    @dg.op(name=op_name, pool=MODEL_POOL, out=dg.Out(dg.Nothing))
    def score_and_compare(context: dg.OpExecutionContext, config: CheckpointConfig, harmony: Harmony) -> None:
        candidate = _CANDIDATE.validate_json(config.checkpoint)
        # Anyone who can open the UI can write a run's config, so it may not bring a command of its own.
        allowed = [folder.convert for folder in harmony.config.watch.folders]
        if candidate.convert and candidate.convert not in allowed:
            raise dg.Failure("This run's convert command is not in harmony.toml.", allow_retries=False)
        outcome = score_checkpoint(
            harmony, candidate, Runner(harmony, context.instance, prefix, context.run_id)
        )
        for note in outcome.notes:
            context.log.warning(note)
        if reasons := [f"{entry.benchmark}: {entry.reason}" for entry in outcome.entries if entry.reason]:
            raise dg.Failure("\n".join([candidate.source, *reasons]), allow_retries=False)

    @dg.job(name=prefixed(prefix, "score_checkpoint"), executor_def=dg.in_process_executor)
    def job() -> None:
        """Scores a watched checkpoint on all its benchmarks, and compares it with those before it."""
        score_and_compare()

    sensors = [_checkpoint_sensor(kind, job, op_name, prefix) for kind in _DESCRIPTIONS]
    return dg.Definitions(jobs=[job], sensors=sensors)


def _checkpoint_sensor(
    kind: Kind, job: dg.JobDefinition, op_name: str, prefix: Prefix
) -> dg.SensorDefinition:
    name = prefixed(prefix, f"watch_{kind}")

    @_sensor(name, _DESCRIPTIONS[kind], TICK_SECONDS, job)
    def watch(context: dg.SensorEvaluationContext, harmony: Harmony) -> dg.SensorResult:
        clear_orphans(harmony, context.instance)
        queue = tick(harmony, [kind], Scope(seconds=background.SENSOR_SECONDS))
        for problem in queue.problems:
            context.log.warning(problem)
        # A few at a time, and not the whole backlog: a new checkpoint then goes ahead of it.
        runs = _unfinished_runs(context, name)
        busy = {run.tags.get(_CHECKPOINT_TAG) for run in runs}
        free = [candidate for candidate in queue.due if candidate.source not in busy]
        chosen = free[: max(0, harmony.config.watch.max_runs - len(runs))]
        if not chosen:
            return dg.SensorResult(skip_reason=_why_idle(queue, len(runs)))
        for candidate in chosen:
            count_start(harmony, candidate)
        return dg.SensorResult([_request(candidate, op_name) for candidate in chosen])

    return watch


def _request(candidate: Candidate, op_name: str) -> dg.RunRequest:
    config = {"checkpoint": _CANDIDATE.dump_json(candidate).decode()}
    return dg.RunRequest(
        run_config={"ops": {op_name: {"config": config}}}, tags={_CHECKPOINT_TAG: candidate.source}
    )


def _why_idle(queue: Tick, runs: int) -> str:
    open_entries = [entry for entry in queue.entries if entry.state != "done" and entry.reason]
    reasons = dict.fromkeys(f"{entry.source} ({entry.state}): {entry.reason}" for entry in open_entries)
    if runs:
        first = f"{runs} under way, {len(queue.due)} due."
    elif queue.entries or queue.notes or queue.problems:
        first = "Nothing new."
    else:
        first = "harmony.toml names none to watch."
    return "\n".join([first, *queue.problems, *queue.notes, *list(reasons)[:10]])


def watch_logs(prefix: Prefix) -> dg.Definitions:
    """The sensor of harnesses' output folders, and its job."""
    name = prefixed(prefix, "watch_logs")

    # In the model's pool, because a stand-in may be run.
    @dg.op(name=prefixed(prefix, "import_new_logs"), pool=MODEL_POOL, out=dg.Out(dg.Nothing))
    def import_new_logs(context: dg.OpExecutionContext, harmony: Harmony) -> None:
        runner = Runner(harmony, context.instance, prefix, context.run_id)
        queued = [folder for folder in survey_logs(harmony) if folder.state == "queued"]
        outcomes = [import_folder(harmony, folder, runner) for folder in queued]
        for note in (note for outcome in outcomes for note in outcome.notes):
            context.log.warning(note)
        if faults := [fault for outcome in outcomes for fault in outcome.faults]:
            raise dg.Failure("\n".join(faults), allow_retries=False)

    @dg.job(name=prefixed(prefix, "import_logs"), executor_def=dg.in_process_executor)
    def job() -> None:
        """Imports what is new in the folders of logs that harmony.toml names."""
        import_new_logs()

    @_sensor(
        name,
        "Imports each new log in the harnesses' output folders that harmony.toml names.",
        TICK_SECONDS,
        job,
    )
    def watch(context: dg.SensorEvaluationContext, harmony: Harmony) -> dg.SensorResult:
        folders = survey_logs(harmony)
        if not any(folder.state == "queued" for folder in folders):
            reasons = [
                f"{folder.path} ({folder.state}): {why}" for folder in folders for why in folder.reasons
            ]
            first = "Nothing new." if folders else "harmony.toml names none to watch."
            return dg.SensorResult(skip_reason="\n".join([first, *reasons[:10]]))
        clear_orphans(harmony, context.instance)
        if _unfinished_runs(context, name):
            return dg.SensorResult(skip_reason="An import is under way.")
        return dg.SensorResult([dg.RunRequest()])

    return dg.Definitions(jobs=[job], sensors=[watch])


def refresh_studies(prefix: Prefix, assets: Sequence[dg.AssetsDefinition]) -> dg.Definitions:
    """The sensor that keeps the studies and the report up to date, and its job.

    An automation condition would not do: only the store knows of changed settings and forgotten pairs.
    """
    job = dg.define_asset_job(
        prefixed(prefix, "studies"),
        assets,
        description="Works the studies and the report out again from the stored results.",
        executor_def=dg.in_process_executor,
    )
    description = "Makes the studies and the report again once new results have stopped arriving."

    @_sensor(prefixed(prefix, "refresh_studies"), description, 30, job)
    def refresh(context: dg.SensorEvaluationContext, harmony: Harmony) -> dg.SensorResult:
        if not (stale := _stale_studies(harmony)):
            return dg.SensorResult(skip_reason="The studies are up to date.", cursor="{}")
        seen, state = json.loads(context.cursor or "{}"), content_id(sorted(set(stale.values())))
        asked: dict[str, str] = seen.get("asked", {})
        due = [name for name, cache_key in stale.items() if asked.get(name) != cache_key]
        if not due or seen.get("state") != state:
            why = "Results are still arriving." if due else f"{', '.join(stale)}: under way, or failed."
            return dg.SensorResult(skip_reason=why, cursor=json.dumps({"state": state, "asked": asked}))
        request = dg.RunRequest(asset_selection=asset_keys(prefix, *due), tags={STUDY_TAG: ", ".join(due)})
        return dg.SensorResult([request], cursor=json.dumps({"state": state, "asked": stale}))

    return dg.Definitions(jobs=[job], sensors=[refresh])


def _stale_studies(session: Session) -> dict[str, str]:
    """The cache key of each study that is out of date, and of the report if it is."""
    stale = {
        name: key
        for name, study in STUDIES.items()
        if (key := full_cache_key(study, session)) and not is_fresh(session, study.topic(session), key)
    }
    if (key := report_cache_key(session)) and (stale or not is_report_fresh(session, key)):
        stale["report"] = key
    return stale


def retry_delivery(prefix: Prefix) -> dg.Definitions:
    """The sensor that drains the outbox."""
    description = "Logs the results and findings that were kept while MLflow could not be reached."

    @_sensor(prefixed(prefix, "deliver_to_mlflow"), description, 60)
    def deliver_to_mlflow(harmony: Harmony) -> dg.SkipReason:
        return dg.SkipReason(deliver_in_a_tick(harmony))

    return dg.Definitions(sensors=[deliver_to_mlflow])


def _sensor(name: str, description: str, seconds: int, job: Any = None) -> Callable[..., dg.SensorDefinition]:
    """`dg.sensor`, for one that runs from the start."""
    return dg.sensor(
        name=name,
        job=job,
        description=description,
        minimum_interval_seconds=seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )


def _unfinished_runs(context: dg.SensorEvaluationContext, sensor: str) -> Sequence[dg.DagsterRun]:
    return context.instance.get_runs(
        dg.RunsFilter(statuses=_UNFINISHED, tags={"dagster/sensor_name": sensor})
    )
