"""The sensors, each with the job that it launches."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import dagster as dg

from harmony_assets.analysis.base import full_cache_key, is_fresh
from harmony_assets.defs import jobs
from harmony_assets.defs.delivery import deliver_in_a_tick
from harmony_assets.defs.instance import clear_orphans
from harmony_assets.defs.placement import Placement
from harmony_assets.defs.runner import STUDY_TAG
from harmony_assets.ids import content_id
from harmony_assets.pipeline.session import Session
from harmony_assets.report.stored import is_report_fresh, report_cache_key
from harmony_assets.studies.registry import STUDIES
from harmony_assets.tracking import background
from harmony_assets.watch.candidates import Candidate, Kind, Scope
from harmony_assets.watch.logs import survey_logs
from harmony_assets.watch.queue import Tick, count_start, tick

# `dg.sensor`, for one workspace. Its function takes `**_`, as a sensor that is called is given its resources.
_Sensor = Callable[..., Callable[..., dg.SensorDefinition]]

TICK_SECONDS = 10
_CHECKPOINT_TAG = "harmony/checkpoint"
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


def all_sensors(place: Placement, *, running: bool, external: bool) -> dg.Definitions:
    """The five sensors and their jobs. Unless `running`, they wait to be started in the UI."""
    status = dg.DefaultSensorStatus.RUNNING if running else dg.DefaultSensorStatus.STOPPED

    def sensor(name: str, description: str, seconds: int, job: Any = None) -> Any:
        return dg.sensor(
            name=place.name(name),
            job=job,
            description=description,
            minimum_interval_seconds=seconds,
            default_status=status,
            required_resource_keys={place.namespace},
        )

    checkpoints = jobs.checkpoint_job(place)
    return dg.Definitions.merge(
        dg.Definitions(
            jobs=[checkpoints],
            sensors=[_watch_checkpoints(place, sensor, kind, checkpoints) for kind in _DESCRIPTIONS],
        ),
        _watch_logs(place, sensor),
        _refresh_studies(place, sensor, external=external),
        _retry_delivery(place, sensor),
    )


def _watch_checkpoints(
    place: Placement, sensor: _Sensor, kind: Kind, job: dg.JobDefinition
) -> dg.SensorDefinition:
    """The sensor of the registry, or that of training folders."""
    name, op_name = place.name(f"watch_{kind}"), place.name("score_and_compare")

    @sensor(f"watch_{kind}", _DESCRIPTIONS[kind], TICK_SECONDS, job)
    def watch(context: dg.SensorEvaluationContext, **_: object) -> dg.SensorResult:
        harmony = place.session(context.resources)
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
    config = {"checkpoint": jobs.CANDIDATE.dump_json(candidate).decode()}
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


def _watch_logs(place: Placement, sensor: _Sensor) -> dg.Definitions:
    """The sensor of harnesses' output folders, and its job."""
    name, job = place.name("watch_logs"), jobs.logs_job(place)
    description = "Imports each new log in the harnesses' output folders that harmony.toml names."

    @sensor("watch_logs", description, TICK_SECONDS, job)
    def watch(context: dg.SensorEvaluationContext, **_: object) -> dg.SensorResult:
        harmony = place.session(context.resources)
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


def _refresh_studies(place: Placement, sensor: _Sensor, *, external: bool) -> dg.Definitions:
    """The sensor that keeps the studies and the report up to date, and its job.

    An automation condition would not do: only the store knows of changed settings and forgotten pairs.
    """
    job = jobs.studies_job(place) if external else jobs.studies_asset_job(place)
    description = "Makes the studies and the report again once new results have stopped arriving."

    @sensor("refresh_studies", description, 30, job)
    def refresh(context: dg.SensorEvaluationContext, **_: object) -> dg.SensorResult:
        if not (stale := _stale_studies(place.session(context.resources))):
            return dg.SensorResult(skip_reason="The studies are up to date.", cursor="{}")
        seen, state = json.loads(context.cursor or "{}"), content_id(sorted(set(stale.values())))
        asked: dict[str, str] = seen.get("asked", {})
        due = [name for name, cache_key in stale.items() if asked.get(name) != cache_key]
        if not due or seen.get("state") != state:
            why = "Results are still arriving." if due else f"{', '.join(stale)}: under way, or failed."
            return dg.SensorResult(skip_reason=why, cursor=json.dumps({"state": state, "asked": asked}))
        request = dg.RunRequest(
            run_config={"ops": {place.name("make_studies"): {"config": {"names": due}}}}
            if external
            else None,
            asset_selection=None if external else place.keys(*due),
            tags={STUDY_TAG: ", ".join(due)},
        )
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


def _retry_delivery(place: Placement, sensor: _Sensor) -> dg.Definitions:
    """The sensor that drains the outbox."""
    description = "Logs the results and findings that were kept while MLflow could not be reached."

    @sensor("deliver_to_mlflow", description, 60)
    def deliver_to_mlflow(context: dg.SensorEvaluationContext, **_: object) -> dg.SkipReason:
        return dg.SkipReason(deliver_in_a_tick(place.session(context.resources)))

    return dg.Definitions(sensors=[deliver_to_mlflow])


def _unfinished_runs(context: dg.SensorEvaluationContext, sensor: str) -> Sequence[dg.DagsterRun]:
    return context.instance.get_runs(
        dg.RunsFilter(statuses=_UNFINISHED, tags={"dagster/sensor_name": sensor})
    )
