"""`Analysis`: an audit of one pair, or a study of all results, and how one is run.

Findings are stored under a hash of all that they were made from, and computed again only when it changes.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from harmony_assets.analysis.subject import Subject
from harmony_assets.findings import Findings, Table
from harmony_assets.ids import content_id
from harmony_assets.method.settings import METHOD_VERSION
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.settings.sections import AuditSettings
from harmony_assets.store.findings import (
    CacheEntry,
    Topic,
    cache_entry,
    load_findings,
    results_hash,
    save_findings,
)


@dataclass(frozen=True)
class CachedFindings:
    findings: Findings
    cache_key: str  # empty if the analysis was skipped
    computed: bool  # False: they came from the store


def is_fresh(session: Session, topic: Topic, cache_key: str) -> bool:
    """Whether the store and Dagster both have these findings."""
    return cache_entry(session.store, topic) == CacheEntry(cache_key, announced=True)


def load_or_compute(
    session: Session, topic: Topic, cache_key: str, compute: Callable[[], Findings]
) -> CachedFindings:
    """The stored findings if they have this key. Otherwise new ones, which are stored."""
    store = session.store
    with store.lock(f"findings-{content_id(topic)}"):
        entry = cache_entry(store, topic)
        if entry and entry.cache_key == cache_key and (findings := load_findings(store, topic)):
            return CachedFindings(findings, cache_key, computed=False)
        session.report(Progress(_stage(topic)))
        findings = compute()
        save_findings(store, topic, cache_key, findings)
    return CachedFindings(findings, cache_key, computed=True)


def _stage(topic: Topic) -> str:
    """The progress line. A topic that ends in `_part` is named after the findings that it is a part of."""
    name = topic.name.removesuffix("_part").replace("_", " ").replace("validation ", "validation: ")
    if topic.benchmark and not topic.model:
        name += f" of {topic.benchmark}"
    return f"working out the {name}"


_KEPT_FIGURES = 32  # sets of them, for each analysis
NO_RESULTS = "There are no results yet. Run `harmony score` or `harmony import`."

# What an analysis is given: an audit gets one scored pair, and a study the whole workspace.
Input = TypeVar("Input", Subject, Session)


def late(package: str, function: str) -> Callable[..., Any]:
    """A function of `package`, named as "module:function", which is imported when it is first called.

    Every command imports every `Analysis`, so what needs SciPy or matplotlib is named this way.
    """
    return lambda *arguments: pkgutil.resolve_name(f"{package}.{function}")(*arguments)


@dataclass(frozen=True, kw_only=True)
class Analysis(Generic[Input]):
    """An audit or a study. From this it gets a Dagster asset, a cache, and a place in MLflow."""

    name: str  # of its asset, and its key in JSON and MLflow
    description: str
    compute: Callable[[Input], Findings]
    # These get the findings, and are called only if those have tables.
    render_figures: Callable[[Findings], dict[str, bytes]] = lambda findings: {}  # PNGs, named in a-z0-9_.-
    summary_tables: Callable[[Findings], list[Table]] = lambda findings: []  # text, keyed by its headers
    # These are asked before any work, and must be quick.
    cache_key: Callable[[Input], object] = lambda given: None  # all that shapes it besides the results
    skip_reason: Callable[[Input], str | None] = lambda given: None
    cost: Callable[[Input], str | None] = lambda given: None  # a sentence on the work that it takes
    runs_models: bool = False  # a study that may load a model, and so waits for the models' pool
    # For audits. One with a `flag` (its help text) runs only on that flag, or if `audit.run` names it.
    flag: str | None = None
    enabled: Callable[[AuditSettings], bool] | None = None  # in place of that rule
    json_extras: Callable[[Findings], dict[str, object]] = lambda findings: {}  # further keys of --json

    _last_figures: dict[str, dict[str, bytes]] = field(default_factory=dict, compare=False, repr=False)

    def is_enabled(self, settings: AuditSettings) -> bool:
        return self.enabled(settings) if self.enabled else self.flag is None or self.name in settings.run

    def topic(self, given: Input) -> Topic:
        """What its findings are stored under."""
        if isinstance(given, Subject):
            return Topic(self.name, given.pair.model, given.pair.benchmark)
        return Topic(self.name)

    def figures(self, findings: Findings) -> dict[str, bytes]:
        """The findings' figures. The last are kept, as MLflow later gets those that Dagster got."""
        if (key := content_id(findings)) not in self._last_figures:
            for oldest in list(self._last_figures)[:-_KEPT_FIGURES]:
                del self._last_figures[oldest]
            self._last_figures[key] = self.render_figures(findings) if findings.tables else {}
        return self._last_figures[key]


def run_analysis(analysis: Analysis[Input], given: Input) -> CachedFindings:
    """Its findings, from the store if they are current. If it is skipped, they say why and are not stored."""
    reason = analysis.skip_reason(given)
    if reason or (key := full_cache_key(analysis, given)) is None:
        return CachedFindings(Findings((reason or NO_RESULTS,)), "", computed=False)
    session, topic, compute = session_of(given), analysis.topic(given), partial(analysis.compute, given)
    cached = load_or_compute(session, topic, key, compute)
    # What a study's models gave is stored apart, and is in its key. Gather it again under that newer key.
    if analysis.runs_models and (newer := full_cache_key(analysis, given)) and newer != key:
        return load_or_compute(session, topic, newer, compute)
    return cached


def stored_findings(analysis: Analysis[Input], given: Input) -> Findings:
    """What its asset stored, or else why there is nothing. It computes nothing."""
    if reason := analysis.skip_reason(given):
        return Findings((reason,))
    return load_findings(session_of(given).store, analysis.topic(given)) or Findings((NO_RESULTS,))


def full_cache_key(analysis: Analysis[Input], given: Input) -> str | None:
    """A hash of the results and of the analysis's own key. None while there are no results."""
    if isinstance(given, Subject):
        return content_id(given.pair.result_id, given.pair.private, analysis.cache_key(given))
    results = results_hash(given.store)
    return results and content_id(results, analysis.cache_key(given), METHOD_VERSION)


def is_due(analysis: Analysis[Input], given: Input) -> bool:
    """Whether it can be run, and the store or Dagster lacks its current findings."""
    key = None if analysis.skip_reason(given) else full_cache_key(analysis, given)
    return key is not None and not is_fresh(session_of(given), analysis.topic(given), key)


def is_current(analysis: Analysis[Input], given: Input) -> bool:
    """Whether the store has its current findings."""
    entry = cache_entry(session_of(given).store, analysis.topic(given))
    return entry is not None and entry.cache_key == full_cache_key(analysis, given)


def session_of(given: Subject | Session) -> Session:
    return given.session if isinstance(given, Subject) else given
