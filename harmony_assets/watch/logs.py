"""Watch folders of harness logs: find those that have changed, and import what is new in them."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.importers.importing import ImportRequest, import_logs
from harmony_assets.importers.logs import Log
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import log_files, logs_and_faults
from harmony_assets.importers.storing import digest
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.sections import WatchedLogs
from harmony_assets.store import watched
from harmony_assets.store.watched import Entry
from harmony_assets.watch.candidates import LOGS_PREFIX, SETTLING, matching_folders
from harmony_assets.watch.queue import after_attempt, is_due, lock_name
from harmony_assets.watch.scoring import Materializer

_FOLDER = ""  # `benchmark` of the folder's own entry in the queue; those of its logs and faults have a hash


@dataclass(frozen=True)
class LogFolder:
    """A watched folder of logs, and its state in the queue."""

    path: Path
    settings: WatchedLogs
    stamp: str  # changes with its files and its settings
    state: watched.State
    reasons: tuple[str, ...] = ()


@dataclass
class FolderOutcome:
    """What one import of a folder brought."""

    pairs: list[Pair] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # only those that were not reported before
    notes: list[str] = field(default_factory=list)


def survey_logs(session: Session, *, retry: bool = False, patient: bool = True) -> list[LogFolder]:
    """The state of each watched folder of logs. No file is opened, and nothing is stored."""
    if not session.config.watch.logs:
        return []
    queue = watched.entries(session.store).values()
    return [
        _survey_folder(session, folder, settings, queue, retry, patient)
        for settings in session.config.watch.logs
        for folder in matching_folders(settings.path) or [Path(settings.path)]
    ]


def import_folder(
    session: Session, folder: LogFolder, runner: Materializer, *, retry: bool = False
) -> FolderOutcome:
    """Import and score a folder's new logs. An error becomes one log's reason, and holds up no other."""
    source, outcome = _source(folder.path), FolderOutcome()
    with session.store.lock(lock_name(source)):
        before = {key[1]: entry for key, entry in watched.entries(session.store, source).items()}
        blank = Entry(source, _FOLDER, str(folder.path), folder.stamp, "done")
        runs, faults = _read(folder)
        after = [replace(blank, benchmark=content_id(text), state="failed", reason=text) for text in faults]
        for logs in runs:
            key = content_id(_hashed(folder.settings), [_identity(log) for log in logs])
            entry = before.get(key, replace(blank, benchmark=key, state="queued"))
            if entry.state == "queued" or (retry and entry.state == "failed"):
                error = _import(session, folder.settings, logs, runner, outcome)
                entry = after_attempt(session, entry, error)
            after.append(entry)
        reported = set() if retry else {entry.reason for entry in before.values()}
        outcome.faults = [entry.reason for entry in after if entry.reason and entry.reason not in reported]
        watched.save(session.store, [blank, *after], list(before.values()))
    return outcome


def _survey_folder(
    session: Session,
    folder: Path,
    settings: WatchedLogs,
    queue: Collection[Entry],
    retry: bool,
    patient: bool,
) -> LogFolder:
    try:
        files = {str(file): file.stat() for file in log_files(folder)}
    except FileNotFoundError:
        return LogFolder(folder, settings, "", "waiting", (SETTLING,))
    except (OSError, HarmonyError) as error:
        return LogFolder(folder, settings, "", "waiting", (f"It cannot be read: {error}",))
    if not files:
        return LogFolder(folder, settings, "", "waiting", ("It has no logs yet.",))
    stamp = content_id(
        _hashed(settings), {name: (stat.st_size, stat.st_mtime_ns) for name, stat in files.items()}
    )
    queued, now = LogFolder(folder, settings, stamp, "queued"), time.time()
    entries = [entry for entry in queue if entry.source == _source(folder)]
    if not any(entry.benchmark == _FOLDER and entry.stamp == stamp for entry in entries):
        settled = all(
            abs(now - stat.st_mtime) >= session.config.watch.settle_seconds for stat in files.values()
        )
        return queued if settled else replace(queued, state="waiting", reasons=(SETTLING,))
    queued = replace(queued, reasons=tuple(entry.reason for entry in entries if entry.reason))
    due = any(is_due(entry, patient=patient) for entry in entries)
    if due or (retry and queued.reasons):
        return queued
    return replace(queued, state="failed" if queued.reasons else "done")


def _read(folder: LogFolder) -> tuple[list[list[Log]], list[str]]:
    """The runs of each model on each task, and why any file could not be read."""
    settings = folder.settings
    logs, faults = logs_and_faults(folder.path, LogOptions.among(settings.model_dump()))
    runs: dict[object, list[Log]] = defaultdict(list)
    for log in logs:
        runs[log.model, log.task or log.origin].append(log)
    if settings.private and faults:  # a message about a row quotes it
        return list(runs.values()), [f"Logs that cannot be read: {len(faults)}.\n`harmony import` says why."]
    return list(runs.values()), list(dict.fromkeys(map(str, faults)))


def _import(
    session: Session, settings: WatchedLogs, logs: list[Log], runner: Materializer, outcome: FolderOutcome
) -> HarmonyError | None:
    """Import and score one model's logs of one task. Return the first error, if there is any."""
    request = ImportRequest(
        benchmark=_from_home(session, settings.benchmark),
        subdomains_from=_from_home(session, settings.subdomains_from),
        subdomains=_from_home(session, settings.subdomains),
        private=settings.private,
        options=LogOptions.among(settings.model_dump()),
    )
    try:
        imported = import_logs(session, logs, request)
        ended = runner.score([*imported.pairs, *imported.affected])
    except HarmonyError as error:
        return error
    except Exception as error:
        logging.getLogger(__name__).exception("Importing %s failed unexpectedly", logs[0].origin)
        return TransientError(f"{logs[0].origin}: {type(error).__name__}: {error}")
    outcome.notes += imported.notes
    outcome.pairs += [pair for pair in imported.pairs if pair in ended and not ended[pair]]
    return next(filter(None, ended.values()), None)


def _from_home(session: Session, text: str | None) -> str | None:
    """Resolve a relative path in harmony.toml from the workspace. A bare word is a name, and stays."""
    with suppress(OSError):
        if text and ("/" in text or "." in text) and (path := session.workspace.home / text).exists():
            return str(path)
    return text


def _hashed(settings: WatchedLogs) -> object:
    """The settings for an id. Those added later count only if given, so that no folder is imported anew."""
    return settings.model_dump(exclude={"group_column", "tag_columns"} - settings.model_fields_set)


def _identity(log: Log) -> object:
    """What tells a log from one that was imported before."""
    return (
        log.model,
        log.task,
        log.fingerprint,
        log.finished,
        [row.id for row in log.items],
        digest(log.items),
    )


def _source(folder: Path) -> str:
    return f"{LOGS_PREFIX}{folder}"
