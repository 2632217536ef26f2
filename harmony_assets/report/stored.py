"""The workspace's stored report, and its copies in MLflow: the whole, and each checkpoint's part."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from harmony_assets.analysis.base import full_cache_key, is_fresh
from harmony_assets.audits.registry import AUDITS
from harmony_assets.findings import Findings
from harmony_assets.ids import content_id
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Result
from harmony_assets.report.queries import change_stamps
from harmony_assets.store import names
from harmony_assets.store.database import Store
from harmony_assets.store.files import atomic_write
from harmony_assets.store.findings import Topic, cache_entry, save_findings, settle
from harmony_assets.studies.registry import STUDIES
from harmony_assets.tracking import refusals
from harmony_assets.tracking.delivery import Message, Outbox
from harmony_assets.tracking.links import delivery_target

if TYPE_CHECKING:
    from harmony_assets.report.content import ReportContent
    from harmony_assets.tracking.runs import Tracker

REPORT = Topic("report_part")  # with a model, that checkpoint's part


@dataclass(frozen=True)
class StoredReport:
    content: "ReportContent"
    sentences: tuple[str, ...]
    stamps: Mapping[str, object]  # what each model's part is made from, as it was before the content was read


def report_cache_key(session: Session) -> str | None:
    """A hash of all that the report is made from. None while there are no results."""
    quick = [full_cache_key(STUDIES[name], session) for name in ("leaderboard", "landscape", "trends")]
    stored = change_stamps(session.store, [*AUDITS, "label_errors_part", "rebalancing", "validation"])
    return content_id(quick, stored, _settings(session)) if quick[0] else None


def is_report_fresh(session: Session, cache_key: str) -> bool:
    """Whether the workspace, Dagster and MLflow all have this report."""
    return is_fresh(session, REPORT, cache_key) and session.workspace.report.exists()


def store_report(session: Session, cache_key: str) -> StoredReport:
    """Make the whole workspace's report, and write it to its file there."""
    from harmony_assets.report.gathering import gather
    from harmony_assets.report.headlines import headlines
    from harmony_assets.report.page import render

    with session.store.lock("report"):
        # Label errors change with any other model's result, which would make every part again each time.
        before = change_stamps(session.store, AUDITS.keys() - {"label_errors"})
        content = gather(session)
        session.report(Progress("writing the report"))
        with atomic_write(session.workspace.report) as draft:
            draft.write_bytes(render(content))
        sentences = tuple(headline["sentence"] for headline in headlines(content))
        save_findings(session.store, REPORT, cache_key, Findings(sentences))
    return StoredReport(content, sentences, before)


def log_report(session: Session, report: StoredReport) -> tuple[str | None, list[str]]:
    """Send the whole to MLflow, and the parts that have changed.

    Returns the whole's address in MLflow's UI if that is known, and why anything could not be sent.
    """
    from harmony_assets.report.gathering import report_command
    from harmony_assets.report.page import render_part
    from harmony_assets.tracking.studies import log_workspace_report

    store, content, settings, address = session.store, report.content, _settings(session), None
    outbox = Outbox(store, session.workspace, session.config.mlflow.experiment, session.refused)

    def send_whole(tracker: "Tracker") -> None:
        nonlocal address
        with tracker.writing_to(refusals.experiment_place(f"{outbox.experiment}-studies")):
            address = log_workspace_report(outbox.workspace, outbox.experiment)

    def send_part(result: Result, page: bytes, cache_key: str, tracker: "Tracker") -> None:
        if model := names.models(store).get(result.model):  # or it was forgotten meanwhile
            tracker.log_report(model, result.checkpoint, page)
            logged = Findings(("Its part of the report was sent to MLflow.",))
            save_findings(store, Topic(REPORT.name, model.name), cache_key, logged)

    def record_try(topic: Topic, error: str | None, refusal: str | None) -> None:
        if not error and (entry := cache_entry(store, topic)):
            settle(store, {topic: entry.cache_key}, delivery_target(session.workspace), refusal)

    if problems := outbox.drain([Message(send_whole, partial(record_try, REPORT))]):
        return None, problems
    for done, name in enumerate(content.models):
        part, topic = content.part(name, {"command": report_command([name])}), Topic(REPORT.name, name)
        curves = [content.curves.get((name, pair.result.benchmark)) is None for pair in part.pairs]
        cache_key = content_id(report.stamps.get(name), curves, settings)
        if (entry := cache_entry(store, topic)) and entry.cache_key == cache_key:
            continue
        session.report(Progress("logging each checkpoint's report", done, len(content.models)))
        # Rendered here, so that scoring does not wait for MLflow's lock meanwhile.
        send = partial(send_part, part.pairs[0].result, render_part(part), cache_key)
        if problems := outbox.drain([Message(send, partial(record_try, topic))]):
            return None, problems
    return address, []


def expire_report(store: Store, parts: Iterable[Topic]) -> None:
    """Have the report made again when it is next asked for, and these parts of it sent again."""
    for topic in {REPORT, *parts}:
        save_findings(store, topic, "", Findings(("It is out of date.",)))


def _settings(session: Session) -> object:
    from harmony_assets.report.page import page_version

    return session.config.regression.model_dump(), page_version(), delivery_target(session.workspace)
