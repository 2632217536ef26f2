"""The one runner: it asks what is stale, has Dagster materialize that, delivers it and publishes it.

The CLI, the Python API, the jobs and the sensors all come through here. What is up to date is read from
the store, and Dagster is then not even imported.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from harmony_assets.analysis.base import Analysis, is_due, run_analysis, stored_findings
from harmony_assets.analysis.model_facts import show_facts
from harmony_assets.analysis.subject import Subject, subject_of
from harmony_assets.audits.registry import enabled_audits
from harmony_assets.defs.delivery import deliver, gathering_deliveries
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Findings
from harmony_assets.importers.importing import Imported
from harmony_assets.pipeline.plan import Pair, plan_pair
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Result
from harmony_assets.report import NOTHING_TO_REPORT
from harmony_assets.report.stored import REPORT, is_report_fresh, report_cache_key
from harmony_assets.settings.sections import AuditSettings
from harmony_assets.store.findings import cache_entry
from harmony_assets.store.results import load_results
from harmony_assets.weak_spots.stage import ensure_spots, is_current
from harmony_assets.weak_spots.titles import give_titles

if TYPE_CHECKING:
    from dagster import DagsterInstance

    from harmony_assets.defs.placement import Host

STUDY_TAG = "harmony/study"
PAIR_ASSETS = (
    "predictive_distributions",
    "item_scores",
    "affinity_matrices",
    "cluster_partitions",
    "weak_spots",
    "harmony_scores",
    "regressions",
)


class Runner:
    """Materializes assets in this process, so that pair after pair shares the session's loaded model.

    Without a `host`, it finds one when it first needs it: the run whose step is calling, or else the
    workspace's own instance, which it closes on the way out.
    """

    def __init__(self, session: Session, host: "Host | None" = None) -> None:
        self.session, self._host, self._opened = session, host, ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @property
    def host(self) -> "Host":
        if self._host is None:
            from harmony_assets.defs.instance import enclosing_host, open_instance
            from harmony_assets.defs.placement import Host

            self.session.workspace.require_writable()
            self._host = enclosing_host(self.session) or Host(
                self._opened.enter_context(open_instance(self.session.workspace))
            )
        return self._host

    @property
    def instance(self) -> "DagsterInstance":
        return self.host.instance

    def score(self, pairs: Sequence[Pair], *, audited: bool = True) -> dict[Pair, HarmonyError | None]:
        """Materialize those of the pairs that are stale. Returns each that was run, with its error if any."""
        return self.materialize(
            stale_pairs(self.session, pairs, audited=audited), self.scoring(audited=audited)
        )

    def review(self, pairs: Sequence[Pair]) -> dict[Pair, HarmonyError | None]:
        return self.materialize(pairs, ["regressions"])

    def scoring(self, *, audited: bool = True) -> list[str]:
        """The names of the assets that scoring a pair materializes."""
        audits = enabled_audits(self.session.config.audit) if audited else []
        return [*PAIR_ASSETS, *(audit.name for audit in audits)]

    def materialize(self, pairs: Sequence[Pair], names: Sequence[str]) -> dict[Pair, HarmonyError | None]:
        """A run of the named assets for each pair, so that a failure turns only its own cell red."""
        errors = {}
        with self.session.store.batch():
            for number, pair in enumerate(pairs, 1):
                place = f" ({number} of {len(pairs)})" if len(pairs) > 1 else ""
                self.session.report(Progress("getting ready", pair=f"{pair}{place}"))
                errors[pair] = self._run(names, pair, {})
        return errors

    def materialize_study(self, name: str) -> None:
        """A run of one asset that spans all pairs: a study, or the report."""
        if error := self._run([name], None, {STUDY_TAG: name}):
            raise error

    def finish(self) -> list[str]:
        """Deliver to MLflow, and publish the store. Returns why MLflow still lacks something, if it does."""
        self.session.lease.release()
        problems = deliver(self.session)
        self.session.store.publish()
        return problems

    def _run(self, names: Sequence[str], pair: Pair | None, tags: dict[str, str]) -> HarmonyError | None:
        from harmony_assets.defs.instance import materialize_here

        return materialize_here(self.session, self.host, names, pair, tags)


def stale_pairs(session: Session, pairs: Sequence[Pair], *, audited: bool = True) -> list[Pair]:
    """The pairs that need a run, each once. Unless `audited`, a pair needs only its result."""
    return [
        pair
        for pair in dict.fromkeys(pairs)
        if not is_current(session, plan_pair(session, pair)) or (audited and _lacks_audits(session, pair))
    ]


def _lacks_audits(session: Session, pair: Pair) -> bool:
    subject = subject_of(session, pair)
    return any(_lacks(audit, subject) for audit in enabled_audits(session.config.audit))


def _lacks(audit: Analysis[Subject], subject: Subject) -> bool:
    """Whether the audit is due. One that every pair gets is not made again just because other models came."""
    if audit.is_enabled(AuditSettings()):
        entry = cache_entry(subject.session.store, audit.topic(subject))
        return not (entry and entry.announced) and not audit.skip_reason(subject)
    return is_due(audit, subject)


@dataclass(frozen=True)
class ScoreOutcome:
    results: list[Result]  # in the order asked for
    failures: dict[Pair, HarmonyError]
    undelivered: list[str]  # why MLflow does not have everything yet

    def raise_failures(self) -> None:
        """Raise one error, with a line for each distinct cause, if any pair failed."""
        causes = {str(error): pair for pair, error in reversed(self.failures.items())}
        if causes:
            raise HarmonyError("\n".join(f"{pair}: {cause}" for cause, pair in reversed(causes.items())))


def score_pairs(session: Session, pairs: Sequence[Pair], *, audited: bool = True) -> ScoreOutcome:
    """Bring the pairs up to date, and read their results."""
    with Runner(session) as runner, session.store.batch(), gathering_deliveries(session):
        failures = {pair: error for pair, error in runner.score(pairs, audited=audited).items() if error}
        scored = [pair for pair in pairs if pair not in failures]
        session.report(Progress("looking for weak spots", pair=""))
        ensure_spots(session, scored)  # the first pairs now have the later ones beside them
        give_titles(session, scored)
        show_facts(session)
        undelivered = runner.finish()
    return ScoreOutcome(results_of(session, scored), failures, undelivered)


def score_imported(session: Session, imported: Imported) -> ScoreOutcome:
    """`score_pairs` for an import. Earlier imports that it has made partial are brought up to date too."""
    scored = score_pairs(session, [*imported.pairs, *imported.affected])
    own = [result for result in scored.results if Pair(result.model, result.benchmark) in imported.pairs]
    return replace(scored, results=own)


def results_of(session: Session, pairs: Sequence[Pair]) -> list[Result]:
    stored = load_results(session.store, [pair.model for pair in pairs], [pair.benchmark for pair in pairs])
    by_pair = {Pair(result.model, result.benchmark): result for result in stored}
    return [by_pair[pair] for pair in pairs if pair in by_pair]  # one may have been forgotten meanwhile


@dataclass(frozen=True)
class AuditOutcome:
    findings: dict[str, Findings]  # by audit; one that failed is left out
    failure: HarmonyError | None
    undelivered: list[str]


def audit_pair(session: Session, pair: Pair) -> AuditOutcome:
    """Bring every enabled audit of a scored pair up to date, and read their findings."""
    audits, subject, failure = enabled_audits(session.config.audit), subject_of(session, pair), None
    if session.store.read_only:
        return AuditOutcome({audit.name: run_analysis(audit, subject).findings for audit in audits}, None, [])
    with Runner(session) as runner:
        if due := [audit.name for audit in audits if is_due(audit, subject)]:
            failure = runner.materialize([pair], due)[pair]
        done = [audit for audit in audits if not (failure and is_due(audit, subject))]
        findings = {audit.name: stored_findings(audit, subject) for audit in done}
        return AuditOutcome(findings, failure, runner.finish())


def refresh_study(session: Session, study: Analysis[Session]) -> Findings:
    """Bring a study up to date, and read its findings. If MLflow lacks them, their last note says why."""
    if session.store.read_only:
        return run_analysis(study, session).findings
    with Runner(session) as runner:
        if is_due(study, session):
            runner.materialize_study(study.name)
        findings = stored_findings(study, session)
        return replace(findings, sentences=(*findings.sentences, *runner.finish()))


def refresh_report(session: Session) -> tuple[bytes, bool]:
    """Bring the whole workspace's report up to date. Returns the page, and whether MLflow has it."""
    if (cache_key := report_cache_key(session)) is None:
        raise HarmonyError(NOTHING_TO_REPORT)
    if not is_report_fresh(session, cache_key):
        with Runner(session) as runner:
            runner.materialize_study("report")
    entry = cache_entry(session.store, REPORT)
    return session.workspace.report.read_bytes(), entry is not None and entry.announced
