"""A checkpoint's way through the queue: started, then done, failed, or to be tried again."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.session import Session
from harmony_assets.store import watched
from harmony_assets.store.locks import is_held
from harmony_assets.store.watched import Entry
from harmony_assets.watch.candidates import Candidate, kind_of

MOST_STARTS = 25  # generous, because a reboot or Ctrl-C counts too
FIRST_DELAY = 60  # seconds before a retry; doubled each time
DELETED = "It was deleted before it could be scored."


def settings_stamp(session: Session, candidate: Candidate) -> str:
    """A failure is tried again when this changes, since the change may be its cure."""
    return content_id(session.config.model, candidate.convert, candidate.subdomains)


def is_being_scored(session: Session, source: str) -> bool:
    return is_held(session.store.lock(_lock_name(source)))


def count_start(session: Session, candidate: Candidate) -> None:
    """Called before a run is launched, so that even one that dies at once is not launched for ever."""
    with session.store.lock("queue"):
        watched.save(
            session.store, [replace(entry, starts=entry.starts + 1) for entry in _open(session, candidate)]
        )


@contextmanager
def claimed(session: Session, candidate: Candidate) -> Iterator[list[str]]:
    """Yields the benchmarks that are still to do, once no other process is at this checkpoint."""
    with session.store.lock(_lock_name(candidate.source)):
        with session.store.lock("queue"):
            entries = _open(session, candidate)
            watched.save(session.store, [replace(entry, state="running", reason=None) for entry in entries])
        yield [entry.benchmark for entry in entries]


def settle(session: Session, candidate: Candidate, errors: Mapping[str, HarmonyError | None]) -> list[Entry]:
    """Record how each benchmark ended."""
    with session.store.lock("queue"):
        entries = [entry for entry in _open(session, candidate) if entry.benchmark in errors]
        ended = [_ended(session, candidate, entry, errors[entry.benchmark]) for entry in entries]
        watched.save(session.store, ended)
    return ended


def _ended(session: Session, candidate: Candidate, entry: Entry, error: HarmonyError | None) -> Entry:
    entry = replace(entry, starts=0, retry_at=None, settings=settings_stamp(session, candidate))
    if error is None:
        return replace(entry, state="done", reason=None, failures=0)
    if kind_of(entry.source) == "folders" and not Path(entry.source).exists():
        return replace(entry, state="failed", reason=DELETED)
    entry = replace(entry, reason=str(error), failures=entry.failures + 1)
    if isinstance(error, TransientError) and entry.failures <= session.config.watch.retries:
        return replace(entry, state="queued", retry_at=time.time() + FIRST_DELAY * 2 ** (entry.failures - 1))
    return replace(entry, state="failed")


def _open(session: Session, candidate: Candidate) -> list[Entry]:
    """The candidate's unfinished entries. Another tick, with a narrower scope, may have dropped some."""
    stored = watched.entries(session.store, candidate.source)
    fresh = (
        Entry(candidate.source, name, candidate.series, candidate.stamp) for name in candidate.benchmarks
    )
    entries = (stored.get(entry.key, entry) for entry in fresh)
    return [
        entry for entry in entries if entry.state in ("queued", "running") and entry.stamp == candidate.stamp
    ]


def _lock_name(source: str) -> str:
    return f"watch-{content_id(source)}"
