"""The queue of watched checkpoints, with an entry for each checkpoint and benchmark.

A tick looks at what is watched and says what is due. A run then claims a checkpoint, and records each entry
as done, failed, or to be tried again.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.benchmarks import check_benchmark
from harmony_assets.pipeline.session import Session
from harmony_assets.store import watched
from harmony_assets.store.watched import Entry, State
from harmony_assets.watch.candidates import (
    LOGS_PREFIX,
    Candidate,
    Kind,
    Scope,
    Survey,
    kind_of,
    readiness,
    survey_folders,
    survey_registry,
)

MOST_STARTS = 25  # generous, because a reboot or Ctrl-C counts too
_FIRST_DELAY = 60  # seconds before a retry; doubled each time
DELETED = "It was deleted before it could be scored."

_SUSPECT_STARTS = 8  # with more, a checkpoint goes to the end of the queue
_SURVEYS = {"registry": survey_registry, "folders": survey_folders}


@dataclass
class Tick:
    """The queue after one look at what is watched."""

    due: list[Candidate] = field(default_factory=list)  # in the order to score them
    entries: list[Entry] = field(default_factory=list)
    changed: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what kept a look from being complete


def tick(
    session: Session,
    kinds: Sequence[Kind] = ("registry", "folders"),
    scope: Scope | None = None,
    *,
    save: bool = True,
    patient: bool = True,
    retry: bool = False,
) -> Tick:
    """Look at what is watched, bring the queue up to date, and say what is due.

    Unless `patient`, a retry is due at once. With `retry`, what failed for good is queued again too.
    """
    result, surveys = Tick(), {}
    for kind in kinds:
        try:
            surveys[kind] = _SURVEYS[kind](session, scope or Scope())
            result.notes += surveys[kind].notes
        except HarmonyError as error:
            result.problems.append(str(error))
    candidates = {
        candidate.source: candidate for survey in surveys.values() for candidate in survey.candidates
    }
    with session.store.lock("queue"):
        before = {
            key: entry
            for key, entry in watched.entries(session.store).items()
            if kind_of(key[0]) in kinds and not key[0].startswith(LOGS_PREFIX)
        }
        wanted = {
            entry.key: entry
            for candidate in candidates.values()
            for entry in _updated_entries(session, candidate, before, retry)
        }
        others = {key: _leftover(entry, surveys) for key, entry in before.items() if key not in wanted}
        result.entries = [*wanted.values(), *filter(None, others.values())]
        result.changed = [entry for entry in result.entries if entry != before.get(entry.key)]
        if save:
            watched.save(
                session.store, result.changed, [before[key] for key, entry in others.items() if not entry]
            )
    due = [entry for entry in wanted.values() if is_due(entry, patient=patient)]
    result.due = _in_order(_on_readable_benchmarks(session, due, result.problems), candidates)
    return result


def is_due(entry: Entry, *, patient: bool) -> bool:
    """Whether the entry is queued and, if `patient`, the delay before its retry is over."""
    return entry.state == "queued" and not (patient and (entry.retry_at or 0) > time.time())


def _updated_entries(
    session: Session, candidate: Candidate, before: dict[tuple[str, str], Entry], retry: bool
) -> list[Entry]:
    """A candidate's entries, one for each benchmark, in the state that they should now have."""
    entries, ready = [], None
    for benchmark in candidate.benchmarks:
        fresh = Entry(candidate.source, benchmark, candidate.series, candidate.stamp)
        entry = before.get(fresh.key, fresh)
        if entry.state == "running":
            if is_being_scored(session, entry.source):
                entries.append(entry)
                continue
            entry = replace(entry, state="queued", reason="Its run was cut off.")
        another_try = entry.state == "failed" and (
            retry or entry.settings != settings_stamp(session, candidate)
        )
        if entry.stamp != candidate.stamp or another_try:
            entry = fresh
        if entry is fresh or entry.state == "waiting":
            ready = ready or _readiness(session, candidate)
            entry = replace(
                entry, state=ready[0], reason=ready[1], settings=settings_stamp(session, candidate)
            )
        if entry.state == "queued" and entry.starts >= MOST_STARTS:
            reason = f"Its run was cut off {MOST_STARTS} times. It may be running out of memory."
            entry = replace(entry, state="failed", reason=reason, settings=settings_stamp(session, candidate))
        entries.append(entry)
    return entries


def _readiness(session: Session, candidate: Candidate) -> tuple[State, str | None]:
    if candidate.hold:
        return "waiting", candidate.hold
    return (
        readiness(candidate, session.config) if kind_of(candidate.source) == "folders" else ("queued", None)
    )


def _leftover(entry: Entry, surveys: dict[Kind, Survey]) -> Entry | None:
    """What becomes of an entry that this tick did not ask for. None: it leaves the queue."""
    kind = kind_of(entry.source)
    if entry.state in ("done", "failed") or kind not in surveys:
        return entry
    listed = entry.series in surveys[kind].series and entry.source not in surveys[kind].present
    if listed if kind == "registry" else not Path(entry.source).exists():
        return replace(entry, state="failed", reason=DELETED, settings=None)
    return None


def _on_readable_benchmarks(session: Session, due: list[Entry], problems: list[str]) -> list[Entry]:
    """Drop the entries whose benchmark cannot be read: that is one problem, not each checkpoint's failure."""
    broken = set()
    for benchmark in dict.fromkeys(entry.benchmark for entry in due):
        try:
            check_benchmark(session, benchmark)
        except HarmonyError as error:
            broken.add(benchmark)
            problems.append(str(error))
    return [entry for entry in due if entry.benchmark not in broken]


def _in_order(due: list[Entry], candidates: dict[str, Candidate]) -> list[Candidate]:
    """Order the due checkpoints: training runs take turns, each with its newest first.

    A checkpoint whose process keeps dying goes last.
    """
    dying = {entry.source for entry in due if entry.starts > _SUSPECT_STARTS}
    chosen = [candidates[source] for source in dict.fromkeys(entry.source for entry in due)]
    turns: dict[str, int] = {}
    order = {}
    for candidate in sorted(chosen, key=lambda candidate: -candidate.rank):
        turns[candidate.series] = turns.get(candidate.series, 0) + 1
        order[candidate.source] = candidate.source in dying, turns[candidate.series], -candidate.changed
    return sorted(chosen, key=lambda candidate: order[candidate.source])


def settings_stamp(session: Session, candidate: Candidate) -> str:
    """A hash of the settings that could cure a failure. When it changes, a failed entry is tried again."""
    return content_id(session.config.model, candidate.convert, candidate.subdomains)


def is_being_scored(session: Session, source: str) -> bool:
    return session.store.is_locked(lock_name(source))


def count_start(session: Session, candidate: Candidate) -> None:
    """Count a run before it is launched, so that even one that dies at once is not launched for ever."""
    with session.store.lock("queue"):
        watched.save(
            session.store,
            [replace(entry, starts=entry.starts + 1) for entry in _unfinished(session, candidate)],
        )


@contextmanager
def claimed(session: Session, candidate: Candidate) -> Iterator[list[str]]:
    """Lock a checkpoint and mark its entries as running. Yield the benchmarks that are still to do."""
    with session.store.lock(lock_name(candidate.source)):
        with session.store.lock("queue"):
            entries = _unfinished(session, candidate)
            watched.save(session.store, [replace(entry, state="running", reason=None) for entry in entries])
        yield [entry.benchmark for entry in entries]


def record_outcomes(
    session: Session, candidate: Candidate, errors: Mapping[str, HarmonyError | None]
) -> list[Entry]:
    """Record how each benchmark ended."""
    with session.store.lock("queue"):
        entries = [entry for entry in _unfinished(session, candidate) if entry.benchmark in errors]
        ended = [_ended(session, candidate, entry, errors[entry.benchmark]) for entry in entries]
        watched.save(session.store, ended)
    return ended


def _ended(session: Session, candidate: Candidate, entry: Entry, error: HarmonyError | None) -> Entry:
    entry = replace(entry, starts=0, retry_at=None, settings=settings_stamp(session, candidate))
    if error is not None and kind_of(entry.source) == "folders" and not Path(entry.source).exists():
        return replace(entry, state="failed", reason=DELETED)
    return after_attempt(session, entry, error)


def after_attempt(session: Session, entry: Entry, error: HarmonyError | None) -> Entry:
    """The entry as done, as failed or, after a transient error, as queued for a later retry."""
    if error is None:
        return replace(entry, state="done", reason=None, failures=0)
    entry = replace(entry, reason=str(error), failures=entry.failures + 1)
    if isinstance(error, TransientError) and entry.failures <= session.config.watch.retries:
        return replace(entry, state="queued", retry_at=time.time() + _FIRST_DELAY * 2 ** (entry.failures - 1))
    return replace(entry, state="failed")


def _unfinished(session: Session, candidate: Candidate) -> list[Entry]:
    """The candidate's unfinished entries. Another tick, with a narrower scope, may have dropped some."""
    stored = watched.entries(session.store, candidate.source)
    fresh = (
        Entry(candidate.source, name, candidate.series, candidate.stamp) for name in candidate.benchmarks
    )
    entries = (stored.get(entry.key, entry) for entry in fresh)
    return [
        entry for entry in entries if entry.state in ("queued", "running") and entry.stamp == candidate.stamp
    ]


def lock_name(source: str) -> str:
    return f"watch-{content_id(source)}"
