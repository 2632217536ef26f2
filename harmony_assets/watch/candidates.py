"""Find the watched checkpoints, in MLflow's model registry and in training folders."""

import glob
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.models.hf.checkpoints import check_folder
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.config import Config
from harmony_assets.settings.sections import Watched, WatchedFolder, WatchedModel
from harmony_assets.store.watched import State
from harmony_assets.tracking.background import within

Kind = Literal["registry", "folders"]
REGISTRY_PREFIX = "models:/"
LOGS_PREFIX = "logs:"  # the queue also has watched folders of logs, which are no checkpoints
TRAINER_STATE = "trainer_state.json"  # the last file that the Trainer writes
SETTLING = "It was written to a moment ago."
_TRAINING_ONLY = ("optimizer", "scheduler", "rng_state", "scaler")  # people delete these to save space


@dataclass(frozen=True)
class Candidate:
    """A checkpoint that is watched, with all that a run needs to score it."""

    source: str
    stamp: str  # changes when other weights stand at the source
    series: str
    rank: int
    step: int
    changed: float  # when it was registered or last written to, in seconds since 1970
    benchmarks: tuple[str, ...]
    baseline: str | None = None
    subdomains: str | None = None
    convert: tuple[str, ...] = ()
    marker: str | None = None
    hold: str | None = None  # why it cannot be scored yet, if the listing already shows that
    has_step: bool = True  # False: `step` is only a version number


@dataclass
class Survey:
    """What one look at the registry, or at the training folders, finds."""

    candidates: list[Candidate] = field(default_factory=list)
    present: set[str] = field(default_factory=set)  # every source seen, also those thinned out
    series: set[str] = field(default_factory=set)  # the runs that could be listed
    notes: list[str] = field(default_factory=list)  # what is watched, and has nothing yet


@dataclass(frozen=True)
class Scope:
    """What one tick covers, where that differs from harmony.toml."""

    benchmarks: tuple[str, ...] = ()
    every_model: bool = False
    seconds: float | None = None  # the longest that it waits for the registry

    def benchmarks_for(self, watched: Watched, name: str, config: Config) -> tuple[str, ...]:
        """The benchmarks to score it on: the command's, else its own, else those of `[watch]`."""
        if chosen := self.benchmarks or watched.benchmarks or config.watch.benchmarks:
            return tuple(dict.fromkeys(chosen))
        raise HarmonyError(
            f"{name} is watched, but on no benchmark.\nSet watch.benchmarks in harmony.toml, or pass -b."
        )


def kind_of(source: str) -> Kind:
    return "registry" if source.startswith(REGISTRY_PREFIX) else "folders"


def survey_registry(session: Session, scope: Scope) -> Survey:
    """List the versions of the watched registered models.

    Versions cannot be asked for by time, and their numbers restart, so every one is listed.
    """
    watched = {model.name: model for model in session.config.watch.models}
    survey = Survey()
    if not watched and not scope.every_model:
        return survey
    from harmony_assets.tracking.registry import list_versions

    names = None if scope.every_model else list(watched)
    if (versions := within(scope.seconds, lambda: list_versions(session.workspace, names))) is None:
        raise TransientError(
            f"MLflow's registry was not listed within {scope.seconds:g} seconds.\n"
            "The next tick tries again. `harmony watch` waits as long as it takes."
        )
    registered = {version.name for version in versions}
    survey.series = {REGISTRY_PREFIX + name for name in (*registered, *watched)}
    survey.notes = [
        f'MLflow has no version of a model called "{name}" yet.' for name in watched if name not in registered
    ]
    watched = {name: WatchedModel(name=name) for name in registered} | watched
    for version in versions:
        model, series = watched[version.name], REGISTRY_PREFIX + version.name
        step = version.number if version.step is None else version.step
        survey.present.add(source := f"{series}/{version.number}")
        if model.admits(step, version.created / 1000):
            candidate = Candidate(
                source,
                stamp=str(version.created),
                series=series,
                rank=version.created,
                step=step,
                changed=version.created / 1000,
                benchmarks=scope.benchmarks_for(model, series, session.config),
                baseline=_registry_baseline(model.baseline, series),
                subdomains=model.subdomains,
                hold=None if version.ready else "MLflow has not finished registering it.",
                has_step=version.step is not None,
            )
            survey.candidates.append(candidate)
    return survey


def _registry_baseline(text: str | None, series: str) -> str | None:
    """Expand `@champion` or `3` to an alias or a version of the watched model itself."""
    if text and text.startswith("@"):
        return series + text
    return f"{series}/{text}" if text and text.isdigit() else text


def survey_folders(session: Session, scope: Scope) -> Survey:
    """List the checkpoints in the watched training folders."""
    survey = Survey()
    for watched in session.config.watch.folders:
        benchmarks, seen = scope.benchmarks_for(watched, watched.path, session.config), 0
        for run in matching_folders(watched.path):
            survey.series.add(str(run))
            for folder, step in _checkpoints(run, watched.pattern):
                seen += 1
                if (candidate := _folder_candidate(watched, run, folder, step, benchmarks)) is None:
                    continue
                survey.present.add(candidate.source)
                if watched.admits(step, candidate.changed):
                    survey.candidates.append(candidate)
        if not seen:
            survey.notes.append(f"{watched.path} has no {watched.pattern} folder yet.")
    return survey


def readiness(candidate: Candidate, config: Config) -> tuple[State, str | None]:
    """Whether a checkpoint's folder has been written to the end, as a state and its reason.

    It is queued, waiting or, if it has been incomplete for too long, failed.
    """
    folder, quiet = Path(candidate.source), time.time() - candidate.changed
    if candidate.marker and not any(folder.glob(candidate.marker)):
        return "waiting", f"Its marker {candidate.marker} is not there yet."
    if not candidate.convert:
        try:
            check_folder(folder, config.model)
        except HarmonyError as error:
            return "waiting" if quiet < config.watch.patience_seconds else "failed", str(error)
    # Other layouts are written by many processes, of which the Trainer's own may finish first.
    finished = candidate.marker or (not candidate.convert and (folder / TRAINER_STATE).exists())
    settled = abs(quiet) >= config.watch.settle_seconds  # a file server's clock may be ahead
    return ("queued", None) if finished or settled else ("waiting", SETTLING)


def matching_folders(path: str) -> list[Path]:
    """The folders that a path or a glob pattern names."""
    matches = [path] if Path(path).is_dir() else sorted(glob.glob(path, recursive=True))  # noqa: PTH207
    return [Path(run).resolve() for run in matches if Path(run).is_dir()]


def _checkpoints(run: Path, pattern: str) -> Iterator[tuple[Path, int]]:
    """A training run's folders that match a pattern such as `checkpoint-{step}`, each with its step."""
    parts = (re.escape(part).replace(r"\*", "[^/]*?") for part in pattern.split("{step}"))
    matcher = re.compile("([0-9]{1,18})".join(parts))
    for folder in run.glob(
        re.sub(r"\*+", "*", glob.escape(pattern).replace("[*]", "*").replace("{step}", "*"))
    ):
        if (match := matcher.fullmatch(folder.relative_to(run).as_posix())) and folder.is_dir():
            yield folder.resolve(), int(match[1])


def _folder_candidate(
    watched: WatchedFolder, run: Path, folder: Path, step: int, benchmarks: tuple[str, ...]
) -> Candidate | None:
    """Describe a checkpoint's folder. None if it vanishes while it is looked at."""
    try:
        paths = sorted(folder.rglob("*") if watched.convert else folder.iterdir())
        files = {
            str(path): path.stat()
            for path in paths
            if path.is_file() and not path.name.startswith(_TRAINING_ONLY)
        }
        changed = max((stat.st_mtime for stat in files.values()), default=folder.stat().st_mtime)
    except FileNotFoundError:
        return None
    except OSError as error:
        return Candidate(
            str(folder), "", str(run), step, step, 0, benchmarks, hold=f"It cannot be read: {error}"
        )
    baseline = watched.baseline
    if baseline and re.fullmatch(re.escape(watched.pattern).replace(r"\{step\}", "[0-9]+"), baseline):
        baseline = str((run / baseline).resolve())
    return Candidate(
        str(folder),
        stamp=content_id({name: (stat.st_size, stat.st_mtime_ns) for name, stat in files.items()}),
        series=str(run),
        rank=step,
        step=step,
        changed=changed,
        benchmarks=benchmarks,
        baseline=baseline,
        subdomains=watched.subdomains,
        convert=watched.convert,
        marker=watched.marker,
    )
