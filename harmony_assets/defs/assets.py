"""The seven assets of a pair. Each calls one stage, and describes what is in the store.

A materialization's data version is the id under which the store holds it.
"""

import warnings
from collections.abc import Iterator
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

import dagster as dg

from harmony_assets.comparisons.review import review_pair
from harmony_assets.defs import checks, metadata
from harmony_assets.defs.delivery import deliver_if_due
from harmony_assets.defs.placement import OWN, Placement, pair_of
from harmony_assets.defs.resources import explained
from harmony_assets.method.settings import CLUSTERING_VERSION, METHOD_VERSION
from harmony_assets.models.base import PASS_VERSION
from harmony_assets.pipeline.graph import build_graph
from harmony_assets.pipeline.inference import run_passes
from harmony_assets.pipeline.leases import working_on
from harmony_assets.pipeline.plan import Plan, plan_pair
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.subdomains import find_subdomains
from harmony_assets.store.results import announce, load_results
from harmony_assets.store.watched import announce_review
from harmony_assets.weak_spots.stage import SPOTS_VERSION, assess_pair, find_spots, search_id, search_inputs

Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]

_plans: WeakKeyDictionary[Session, tuple[str, Plan]] = WeakKeyDictionary()  # the latest, with its run's id


def pair_assets(place: Placement = OWN) -> list[dg.AssetsDefinition]:
    builders = (
        _model_pass,
        _affinity_matrices,
        _cluster_partitions,
        _weak_spots,
        _harmony_scores,
        _regressions,
    )
    return [build(place) for build in builders]


def _plan(session: Session, context: dg.AssetExecutionContext) -> Plan:
    """The plan of the step's pair. A run's steps share it."""
    run_id, pair = context.run.run_id, pair_of(context)
    known, plan = _plans.get(session, (None, None))
    if plan is None or (known, plan.pair) != (run_id, pair):
        plan = plan_pair(session, pair)
        _plans[session] = run_id, plan
    return plan


def _model_pass(place: Placement) -> dg.AssetsDefinition:
    distributions = dg.AssetSpec(
        place.key("predictive_distributions"),
        description="For each item, the model's next-token distribution, averaged over the item's "
        "own tokens. Query the views `distributions` and `top_tokens`.",
        **_options(place, PASS_VERSION),
    ).with_io_manager_key(place.io_manager_key)
    scores = dg.AssetSpec(
        place.key("item_scores"),
        description="Each item's scores, from the pass that gives its distribution. Query `item_metrics`.",
        **_options(place, PASS_VERSION),
    ).with_io_manager_key(place.io_manager_key)

    @dg.multi_asset(
        name=place.name("model_pass"),
        specs=[distributions, scores],
        check_specs=_check(place, "predictive_distributions", "sums_to_one"),
        can_subset=True,
        required_resource_keys={place.namespace},
        pool=place.pool,
    )
    def model_pass(context: dg.AssetExecutionContext) -> Events:
        harmony = place.step_session(context)
        with explained():
            plan = _plan(harmony, context)
            status = metadata.status(run_passes(harmony, plan))
            if plan.written:  # the items that a server or a scorer failed on are known only now
                del _plans[harmony]
            if distributions.key in context.selected_asset_keys:
                values = status | metadata.of_distributions(harmony, plan)
                yield metadata.materialization(
                    plan.features.id if plan.features else None, values, distributions.key
                )
            if scores.key in context.selected_asset_keys:
                yield metadata.materialization(
                    plan.scores.id, status | metadata.of_scores(harmony, plan), scores.key
                )
            if context.selected_asset_check_keys:
                yield checks.sums_to_one(harmony, plan)

    return model_pass


def _affinity_matrices(place: Placement) -> dg.AssetsDefinition:
    # In the pool, since it may embed the items, or make evicted distributions again.
    @dg.asset(
        **wiring(place),
        check_specs=_check(place, "affinity_matrices", "is_symmetric"),
        pool=place.pool,
        **_options(place, METHOD_VERSION, "predictive_distributions"),
    )
    def affinity_matrices(context: dg.AssetExecutionContext) -> Events:
        """How alike the model finds the items, as a graph of nearest neighbours. Query `affinities`."""
        harmony = place.step_session(context)
        with explained():
            plan = _plan(harmony, context)
            status = metadata.status(build_graph(harmony, plan))
            yield metadata.materialization(plan.affinity_id, status | metadata.of_graph(harmony, plan))
            yield checks.is_symmetric(harmony, plan)

    return affinity_matrices


def _cluster_partitions(place: Placement) -> dg.AssetsDefinition:
    # In the pool, since its refits need the divergences, which may have left the cache.
    @dg.asset(
        **wiring(place),
        check_specs=_check(place, "cluster_partitions", "none_degenerate"),
        pool=place.pool,
        **_options(place, f"{METHOD_VERSION}.{CLUSTERING_VERSION}", "affinity_matrices"),
    )
    def cluster_partitions(context: dg.AssetExecutionContext) -> Events:
        """The benchmark's subdomains, found by spectral clustering and named by their distinctive words."""
        harmony = place.step_session(context)
        with explained():
            plan = _plan(harmony, context)
            subdomains, computed = find_subdomains(harmony, plan)
            values = metadata.status(computed) | metadata.of_subdomains(harmony, plan, subdomains)
        yield metadata.materialization(subdomains.id, values)
        yield checks.none_degenerate(subdomains)

    return cluster_partitions


def _weak_spots(place: Placement) -> dg.AssetsDefinition:
    @dg.asset(
        **wiring(place),
        **_options(place, SPOTS_VERSION, "affinity_matrices", "cluster_partitions", "item_scores"),
    )
    def weak_spots(context: dg.AssetExecutionContext) -> Events:
        """The kinds of item on which the model is confirmed to be weak, and why. Query `weak_spots`."""
        harmony = place.step_session(context)
        with explained():
            plan = _plan(harmony, context)
            with working_on(harmony, plan):
                status = metadata.status(find_spots(harmony, inputs := search_inputs(plan)))
            yield metadata.materialization(
                search_id(harmony, inputs), status | metadata.of_spots(harmony, plan)
            )

    return weak_spots


def _harmony_scores(place: Placement) -> dg.AssetsDefinition:
    @dg.asset(
        **wiring(place),
        **_options(place, METHOD_VERSION, "cluster_partitions", "item_scores", "weak_spots", logged=True),
    )
    def harmony_scores(context: dg.AssetExecutionContext) -> Events:
        """Accuracy, how evenly it spreads over the benchmark, and where the model is weak. Query `scores`."""
        harmony, pair = place.step_session(context), pair_of(context)
        with explained():
            status = metadata.status(assess_pair(harmony, _plan(harmony, context)))
            status |= metadata.mlflow(deliver_if_due(harmony))
            (result,) = load_results(harmony.store, [pair.model], [pair.benchmark])
            yield metadata.materialization(result.result_id, metadata.of_result(result) | status)
            announce(harmony.store, pair.model, pair.benchmark)
            harmony.lease.release()
            harmony.store.publish()

    return harmony_scores


def _regressions(place: Placement) -> dg.AssetsDefinition:
    @dg.asset(
        **wiring(place),
        check_specs=_check(place, "regressions", "no_regression"),
        **_options(place, METHOD_VERSION, "harmony_scores", "weak_spots", logged=True),
    )
    def regressions(context: dg.AssetExecutionContext) -> Events:
        """What got worse since a watched run's previous checkpoint and its baseline. Query `regressions`."""
        harmony, pair = place.step_session(context), pair_of(context)
        with explained():
            if (reviewed := review_pair(harmony, pair)) is None:
                yield metadata.materialization(None, {"status": f"Nothing to do. {metadata.NOT_WATCHED}"})
                yield checks.no_regression(None)
                return
            status = metadata.status(reviewed.computed) | metadata.mlflow(deliver_if_due(harmony))
            yield metadata.materialization(reviewed.cache_key, metadata.of_review(reviewed.review) | status)
            yield checks.no_regression(reviewed.review)
            announce_review(harmony.store, pair.model, pair.benchmark, reviewed.cache_key)
            harmony.store.publish()

    return regressions


class _Wiring(TypedDict):
    key_prefix: list[str]
    required_resource_keys: set[str]
    io_manager_key: str


def wiring(place: Placement) -> _Wiring:
    """The arguments of `dg.asset` that tie an asset to its workspace."""
    return {
        "key_prefix": list(place.prefix),
        "required_resource_keys": {place.namespace},
        "io_manager_key": place.io_manager_key,
    }


class _Options(TypedDict):
    deps: list[dg.AssetKey]
    code_version: str
    partitions_def: dg.MultiPartitionsDefinition
    group_name: str
    kinds: set[str]


def _options(place: Placement, code_version: object, *deps: str, logged: bool = False) -> _Options:
    """The arguments that all of a pair's assets have. A `logged` one also goes to MLflow."""
    return {
        "deps": place.keys(*deps),
        "code_version": str(code_version),
        "partitions_def": place.grid,
        "group_name": place.namespace,
        "kinds": {"duckdb", "mlflow"} if logged else {"duckdb"},
    }


def _check(place: Placement, asset: str, name: str) -> list[dg.AssetCheckSpec]:
    key, description = place.key(asset), checks.DESCRIPTIONS[name]
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # of partitioned checks
        return [dg.AssetCheckSpec(name, asset=key, description=description, partitions_def=place.grid)]
