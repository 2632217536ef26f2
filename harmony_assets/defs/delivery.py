"""Sending a workspace's new results and findings to MLflow."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from harmony_assets.audits.registry import AUDITS
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.report.stored import REPORT, expire_report
from harmony_assets.store import outbox as queue
from harmony_assets.store.locks import is_held
from harmony_assets.studies.registry import STUDIES
from harmony_assets.tracking import background, refusals
from harmony_assets.tracking.delivery import Outbox
from harmony_assets.tracking.links import delivery_target

GATHER_SECONDS = 60.0


def deliver(session: Session) -> list[str]:
    """Send all that is waiting. Returns why something still is, and what was refused in this session."""
    if session.store.read_only:  # what was sent could not be recorded, and is its owner's to send
        return []
    outbox = Outbox(session.store, session.workspace, session.config.mlflow.experiment, session.refused)
    problems = []
    if not outbox.is_empty():
        session.report(Progress("logging to MLflow"))
        audits = {name: audit.figures for name, audit in AUDITS.items()}
        studies = {name: study.figures for name, study in STUDIES.items()}
        problems = outbox.drain(outbox.waiting(audits, studies))
    return problems + refusals.explain(session.refused)


@contextmanager
def gathering_deliveries(session: Session) -> Iterator[None]:
    """Inside, quick pairs' results are sent together now and then. The caller sends the rest."""
    session.delivery_due = time.monotonic() + GATHER_SECONDS
    try:
        yield
    finally:
        session.delivery_due, session.meanwhile = 0, lambda: None


def deliver_if_due(session: Session) -> list[str] | None:
    """`deliver` for a pair's step. None if it was put off: to a later step, or to a long pass."""
    if time.monotonic() < session.delivery_due:
        session.meanwhile = partial(deliver_if_due, session)
        return None
    problems, session.meanwhile = deliver(session), lambda: None
    if session.delivery_due:
        session.delivery_due = time.monotonic() + GATHER_SECONDS
    return problems


def deliver_in_a_tick(session: Session) -> str:
    """`deliver` for a sensor, and what MLflow lacks after it. A long delivery goes on after the tick."""
    busy = is_held(session.store.lock("mlflow"))
    problems = None if busy else background.within(background.SENSOR_SECONDS, lambda: deliver(session))
    if problems is None:
        return "A delivery is under way."
    refused = queue.refused(session.store, delivery_target(session.workspace))
    standing = refusals.explain(place for places in refused.values() for place in places)
    return "\n".join(problems or standing) or "MLflow has every result."


def requeue_refused(session: Session) -> bool:
    """Have all that MLflow refused wait again. Returns whether the report must be made again for that."""
    with session.store.transaction():
        topics = queue.requeue_refused(session.store, delivery_target(session.workspace))
        if parts := [topic for topic in topics if topic.name == REPORT.name]:
            expire_report(session.store, parts)
    return bool(parts)
