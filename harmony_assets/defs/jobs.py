"""The jobs. Most are one op that holds the model's pool, and makes an inner run for each pair or study."""

from collections.abc import Callable
from typing import Any

import dagster as dg
from pydantic import Field, TypeAdapter

from harmony_assets.defs.placement import Host, Placement
from harmony_assets.defs.resources import MODEL_POOL, explained
from harmony_assets.defs.runner import Runner
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.request import register
from harmony_assets.studies.registry import STUDIES
from harmony_assets.watch.candidates import Candidate
from harmony_assets.watch.logs import import_folder, survey_logs
from harmony_assets.watch.scoring import score_checkpoint
from harmony_assets.weak_spots.titles import give_titles

CANDIDATE = TypeAdapter(Candidate)
_STUDIES_DESCRIPTION = "Works the studies and the report out again from the stored results."
_SPANNING = (*STUDIES, "report")


class ScoreConfig(dg.Config):
    models: list[str] = Field(description="Hub ids, folders, or names that are already in the grid.")
    benchmarks: list[str] = Field(description="Names such as arc_easy, or absolute paths of files.")
    limit: int | None = Field(default=None, description="Score a seeded random sample of this many items.")


def score_job(place: Placement) -> dg.JobDefinition:
    @_op(place, "score_pairs")
    def score_pairs(context: dg.OpExecutionContext, config: ScoreConfig) -> None:
        runner = _runner(place, context)
        with explained():
            pairs = register(runner.session, config.models, config.benchmarks, limit=config.limit)
        errors = runner.materialize(pairs, runner.scoring())  # current ones too: this instance may lack them
        give_titles(runner.session, [pair for pair, error in errors.items() if not error])
        _fail_on([f"{pair}: {error}" for pair, error in errors.items() if error])

    description = "Add models and benchmarks to the grid and score every pair, loading each model once."
    return _job(place, "score", description, score_pairs)


class CheckpointConfig(dg.Config):
    checkpoint: str = Field(description="Filled in by the sensors. To score by hand, launch the job `score`.")


def checkpoint_job(place: Placement) -> dg.JobDefinition:
    @_op(place, "score_and_compare")
    def score_and_compare(context: dg.OpExecutionContext, config: CheckpointConfig) -> None:
        runner, candidate = _runner(place, context), CANDIDATE.validate_json(config.checkpoint)
        # Anyone who can open the UI can write a run's config, so it may not bring a command of its own.
        allowed = [folder.convert for folder in runner.session.config.watch.folders]
        if candidate.convert and candidate.convert not in allowed:
            _fail_on(["This run's convert command is not in harmony.toml."])
        outcome = score_checkpoint(runner.session, candidate, runner)
        for note in outcome.notes:
            context.log.warning(note)
        if reasons := [f"{entry.benchmark}: {entry.reason}" for entry in outcome.entries if entry.reason]:
            _fail_on([candidate.source, *reasons])

    description = "Scores a watched checkpoint on all its benchmarks, and compares it with those before it."
    return _job(place, "score_checkpoint", description, score_and_compare)


def logs_job(place: Placement) -> dg.JobDefinition:
    @_op(place, "import_new_logs")  # in the model's pool, because a stand-in may be run
    def import_new_logs(context: dg.OpExecutionContext) -> None:
        runner = _runner(place, context)
        queued = [folder for folder in survey_logs(runner.session) if folder.state == "queued"]
        outcomes = [import_folder(runner.session, folder, runner) for folder in queued]
        for note in (note for outcome in outcomes for note in outcome.notes):
            context.log.warning(note)
        _fail_on([fault for outcome in outcomes for fault in outcome.faults])

    description = "Imports what is new in the folders of logs that harmony.toml names."
    return _job(place, "import_logs", description, import_new_logs)


def studies_asset_job(place: Placement) -> Any:
    return dg.define_asset_job(
        place.name("studies"),
        place.keys(*_SPANNING),
        description=_STUDIES_DESCRIPTION,
        executor_def=dg.in_process_executor,
    )


class StudiesConfig(dg.Config):
    names: list[str] = Field(default=list(_SPANNING), description="The studies to make, and `report`.")


def studies_job(place: Placement) -> dg.JobDefinition:
    """The job `studies` where the assets are external, so that no job can select them."""

    @_op(place, "make_studies")
    def make_studies(context: dg.OpExecutionContext, config: StudiesConfig) -> None:
        if unknown := [name for name in config.names if name not in _SPANNING]:
            _fail_on([f'There is no study "{unknown[0]}".', f"Choose among {', '.join(_SPANNING)}."])
        runner, failures = _runner(place, context), []
        for name in sorted(set(config.names), key=_SPANNING.index):
            try:
                runner.materialize_study(name)
            except HarmonyError as error:
                failures.append(f"{name}: {error}")
        _fail_on(failures)

    return _job(place, "studies", _STUDIES_DESCRIPTION, make_studies)


def _op(place: Placement, name: str) -> Callable[..., dg.OpDefinition]:
    return dg.op(
        name=place.name(name),
        pool=MODEL_POOL,
        required_resource_keys={place.namespace},
        out=dg.Out(dg.Nothing, io_manager_key=place.io_manager_key),
    )


def _job(place: Placement, name: str, description: str, op: dg.OpDefinition) -> dg.JobDefinition:
    @dg.job(name=place.name(name), description=description, executor_def=dg.in_process_executor)
    def job() -> None:
        op()

    return job


def _runner(place: Placement, context: dg.OpExecutionContext) -> Runner:
    return Runner(place.step_session(context), Host(context.instance, place, context.run_id))


def _fail_on(lines: list[str]) -> None:
    if lines:
        raise dg.Failure("\n".join(lines), allow_retries=False)
