"""The assets that are made from stored results: one for each audit and each study, and the report."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from harmony_assets.analysis.base import NO_RESULTS, Analysis, Input, is_due, run_analysis, session_of
from harmony_assets.analysis.subject import subject_of
from harmony_assets.audits.registry import AUDITS
from harmony_assets.defs import metadata
from harmony_assets.defs.assets import wiring
from harmony_assets.defs.delivery import deliver, deliver_if_due
from harmony_assets.defs.placement import OWN, Placement, pair_of
from harmony_assets.defs.resources import explained
from harmony_assets.errors import HarmonyError
from harmony_assets.method.settings import METHOD_VERSION
from harmony_assets.pipeline.session import Session
from harmony_assets.report.stored import REPORT, log_report, report_cache_key, store_report
from harmony_assets.store.findings import announce_findings
from harmony_assets.studies.registry import STUDIES
from harmony_assets.tracking.refusals import explain
from harmony_assets.weak_spots.stage import refresh_all_spots

Events = Iterator[dg.MaterializeResult[Any]]

_NOT_CHOSEN = "Nothing to do: neither [audit] in harmony.toml nor the resource's `audits` asks for it."


def audit_assets(place: Placement = OWN) -> dg.AssetsDefinition:
    """An asset for each audit of a pair. They share one step, so that the pair is read and logged once."""
    specs = {name: _spec(audit, place, "audits", place.grid) for name, audit in AUDITS.items()}

    @dg.multi_asset(
        name=place.name("audits"),
        specs=list(specs.values()),
        can_subset=True,
        required_resource_keys={place.namespace},
        pool=place.pool,
    )
    def audits(context: dg.AssetExecutionContext) -> Events:
        harmony = place.step_session(context)
        with explained():
            subject, failures = subject_of(harmony, pair_of(context)), []
            for name, spec in specs.items():
                if spec.key not in context.selected_asset_keys:
                    continue
                if not AUDITS[name].is_enabled(subject.settings):
                    yield metadata.materialization(None, {"status": _NOT_CHOSEN}, spec.key)
                    continue
                try:
                    yield from _materialize(context, AUDITS[name], subject, spec.key)
                except HarmonyError as error:
                    failures.append(f"The {name.replace('_', ' ')} audit failed. {error}")
            for problem in deliver_if_due(harmony) or ():
                context.log.warning(problem)
            harmony.store.publish()
            if failures:
                raise HarmonyError("\n".join(failures))

    return audits


def study_assets(place: Placement = OWN) -> list[dg.AssetsDefinition]:
    """The assets that span all pairs: each study, and then the report."""
    return [*(_study(study, place) for study in STUDIES.values()), _report(place)]


def _study(study: Analysis[Session], place: Placement) -> dg.AssetsDefinition:
    spec = _spec(study, place, "studies", None)

    @dg.multi_asset(
        name=spec.key.to_python_identifier(),
        specs=[spec],
        required_resource_keys={place.namespace},
        pool=place.pool if study.runs_models else None,
    )
    def asset(context: dg.AssetExecutionContext) -> Events:
        harmony = place.step_session(context)
        with explained():
            yield from _materialize(context, study, harmony, spec.key, deliver_first=True)
            harmony.lease.release()
            harmony.store.publish()

    return asset


def _spec(
    analysis: Analysis[Any],
    place: Placement,
    group: str,
    partitions: dg.MultiPartitionsDefinition | None,
) -> dg.AssetSpec:
    return dg.AssetSpec(
        place.key(analysis.name),
        description=analysis.description,
        deps=place.keys("harmony_scores"),
        code_version=str(METHOD_VERSION),
        partitions_def=partitions,
        group_name=f"{place.namespace}_{group}",
        kinds={"duckdb", "mlflow"},
    ).with_io_manager_key(place.io_manager_key)


def _materialize(
    context: dg.AssetExecutionContext,
    analysis: Analysis[Input],
    given: Input,
    key: dg.AssetKey,
    *,
    deliver_first: bool = False,
) -> Events:
    """Run an analysis and describe its findings. With `deliver_first`, say too whether MLflow has them."""
    session = session_of(given)
    if not analysis.skip_reason(given) and (cost := analysis.cost(given)) and is_due(analysis, given):
        context.log.info(cost)
    cached = run_analysis(analysis, given)
    findings = cached.findings
    if not cached.cache_key:
        yield metadata.materialization(None, {"status": f"Nothing to do. {findings.sentences[0]}"}, key)
        return
    values = metadata.of_findings(findings, analysis.figures(findings)) | metadata.status(cached.computed)
    # An audit's metrics are few, and the UI plots them over the pairs. A study has some for every model.
    values |= metadata.mlflow(deliver(session)) if deliver_first else findings.metrics
    yield metadata.materialization(cached.cache_key, values, key)
    announce_findings(session.store, analysis.topic(given), cached.cache_key)


def _report(place: Placement) -> dg.AssetsDefinition:
    @dg.asset(
        **wiring(place),
        description="One HTML file that goes from the overview down to each item. "
        "Each checkpoint's part is beside it in MLflow.",
        deps=place.keys("harmony_scores", "weak_spots", "regressions", *AUDITS, *STUDIES),
        code_version=str(METHOD_VERSION),
        group_name=f"{place.namespace}_studies",
        kinds={"plotly", "mlflow"},
    )
    def report(context: dg.AssetExecutionContext) -> Events:
        harmony = place.step_session(context)
        with explained():
            refresh_all_spots(harmony)
            deliver(harmony)
            if (cache_key := report_cache_key(harmony)) is None:
                yield metadata.materialization(None, {"finding 1": NO_RESULTS})
                return
            stored, path = store_report(harmony, cache_key), harmony.workspace.report
            address, problems = log_report(harmony, stored)
            values: metadata.Metadata = {"open": dg.MetadataValue.url(address)} if address else {}
            values |= {"file": dg.MetadataValue.path(path), "megabytes": round(path.stat().st_size / 1e6, 1)}
            values |= {f"finding {number}": text for number, text in enumerate(stored.sentences, 1)}
            yield metadata.materialization(
                cache_key, values | metadata.mlflow(problems + explain(harmony.refused))
            )
            if not problems:
                announce_findings(harmony.store, REPORT, cache_key)
            harmony.store.publish()

    return report
