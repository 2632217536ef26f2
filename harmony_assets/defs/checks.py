"""The assets' checks. They read what was stored, so they hold with the cache gone."""

import warnings

import dagster as dg

from harmony_assets.comparison_records import Review
from harmony_assets.pipeline.plan import Plan
from harmony_assets.pipeline.session import Session
from harmony_assets.store import passes, subdomains
from harmony_assets.store.subdomains import SubdomainSet

SUM_TOLERANCE = 1e-3
SYMMETRY_TOLERANCE = 1e-6
SMALLEST_SUBDOMAIN = 5
LARGEST_SHARE = 0.9

DESCRIPTIONS = {
    "sums_to_one": f"Every item's distribution sums to 1, within {SUM_TOLERANCE}.",
    "is_symmetric": "Every stored edge has a mirror with the same weight.",
    "none_degenerate": f"There are subdomains, each of {SMALLEST_SUBDOMAIN} items or more, "
    f"and none holds over {LARGEST_SHARE:.0%} of the items.",
    "no_regression": "Neither the benchmark nor any group, subdomain or weak spot is significantly worse "
    "than under the previous checkpoint or the run's baseline.",
}


def sums_to_one(session: Session, plan: Plan) -> dg.AssetCheckResult:
    error = (
        passes.summarise_outputs(session.store, plan.features.id).largest_sum_error if plan.features else None
    )
    if error is None:
        return _nothing_to_check("sums_to_one")
    return dg.AssetCheckResult(
        check_name="sums_to_one", passed=error <= SUM_TOLERANCE, metadata={"largest error": error}
    )


def is_symmetric(session: Session, plan: Plan) -> dg.AssetCheckResult:
    if plan.affinity_id is None:
        return _nothing_to_check("is_symmetric")
    edges, asymmetry = subdomains.measure_edges(session.store, plan.affinity_id)
    metadata = {"edges": edges, "largest asymmetry": asymmetry}
    return dg.AssetCheckResult(
        check_name="is_symmetric", passed=asymmetry <= SYMMETRY_TOLERANCE, metadata=metadata
    )


def none_degenerate(subdomain_set: SubdomainSet) -> dg.AssetCheckResult:
    sizes = subdomain_set.sizes
    return dg.AssetCheckResult(
        check_name="none_degenerate",
        passed=bool(sizes) and min(sizes) >= SMALLEST_SUBDOMAIN and max(sizes) <= LARGEST_SHARE * sum(sizes),
        severity=dg.AssetCheckSeverity.WARN,
        description=subdomain_set.absent_reason,
        metadata={"smallest": min(sizes), "largest": max(sizes)} if sizes else {},
    )


def no_regression(review: Review | None) -> dg.AssetCheckResult:
    """The check of a review. A regression is an error, and results that cannot be compared a warning."""
    if review is None:
        return dg.AssetCheckResult(check_name="no_regression", passed=True, description="It is not watched.")
    regressed = review.outcome == "regressed"
    return dg.AssetCheckResult(
        check_name="no_regression",
        passed=not regressed and not review.problems,
        severity=dg.AssetCheckSeverity.ERROR if regressed else dg.AssetCheckSeverity.WARN,
        # The summary has the items' words in it, and a description would be read as Markdown.
        metadata={"outcome": review.outcome, "summary": review.shareable().summary},
    )


def declared(spec: dg.AssetCheckSpec) -> dg.AssetChecksDefinition:
    """An external asset's check. The UI shows what the inner runs found only for checks that are declared."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # of partitioned checks

        @dg.asset_check(
            asset=spec.asset_key,
            name=spec.name,
            description=spec.description,
            partitions_def=spec.partitions_def,
        )
        def check() -> dg.AssetCheckResult:
            raise dg.Failure("This check runs with its asset.\nLaunch the job `score`.", allow_retries=False)

    return check


def _nothing_to_check(name: str) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(check_name=name, passed=True, description="This pair has no distributions.")
