"""The IO manager: what a team's asset is given when it takes one of Harmony's as an input."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from harmony_assets.defs.placement import Placement, pair_at, partition_key
from harmony_assets.defs.resources import explained
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import as_plain
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Result
from harmony_assets.store.findings import Topic, load_findings
from harmony_assets.store.results import load_items, load_results
from harmony_assets.store.watched import load_review
from harmony_assets.studies.registry import STUDIES
from harmony_assets.text import some
from harmony_assets.weak_spots.stage import search_older_results

_TOO_LARGE = {"predictive_distributions": "distributions", "affinity_matrices": "affinities"}  # their views


def io_manager(place: Placement) -> dg.IOManagerDefinition:
    @dg.io_manager(
        required_resource_keys={place.namespace},
        description="Reads Harmony's assets from the workspace's store, for assets that take them as inputs.",
    )
    def reader(context: dg.InitResourceContext) -> _StoreReader:
        return _StoreReader(lambda: place.session(context.resources))

    return reader


class _StoreReader(dg.IOManager):
    def __init__(self, session: Callable[[], Session]) -> None:
        self._session = session

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        """The stages have written the store already."""

    def load_input(self, context: dg.InputContext) -> object:
        session, name = self._session(), context.asset_key.path[-1]
        with explained():
            if view := _TOO_LARGE.get(name):
                raise HarmonyError(
                    f"{name} is too large to be an input.\nName it in `deps`, and query the view `{view}`."
                )
            if name not in (*STUDIES, "report"):
                return _of_pairs(session, name, context)
            if (value := _of_workspace(session, name)) is None:
                raise HarmonyError(
                    f"{session.workspace.home} has no {name}.\nLaunch the job `studies` first."
                )
            return value


def _of_workspace(session: Session, name: str) -> object:
    if name == "report":
        return session.workspace.report if session.workspace.report.exists() else None
    return (findings := load_findings(session.store, Topic(name))) and as_plain(findings)


def _of_pairs(session: Session, name: str, context: dg.InputContext) -> object:
    """One pair's value for an asset on the same grid. For any other, the values by partition key."""
    mapping = _partition_mapping(context)
    one = isinstance(mapping, dg.IdentityPartitionMapping) and context.has_partition_key
    search_older_results(session)
    if isinstance(mapping, dg.AllPartitionMapping):  # the grid lacks what was scored under another instance
        pairs, results = [], load_results(session.store)
    else:
        pairs = [pair_at(key) for key in ([context.partition_key] if one else context.asset_partition_keys)]
        models, benchmarks = {pair.model for pair in pairs}, {pair.benchmark for pair in pairs}
        stored, asked = load_results(session.store, list(models), list(benchmarks)), set(pairs)
        results = [result for result in stored if Pair(result.model, result.benchmark) in asked]
    values = {
        Pair(result.model, result.benchmark): value
        for result in results
        if (value := _of_pair(session, name, result)) is not None
    }
    # Few grids are full, so only a pair that was named must be there. But a gate would pass on no values.
    absent = sorted(str(pair) for pair in pairs if pair not in values)
    if not values or (absent and isinstance(mapping, dg.SpecificPartitionsPartitionMapping)):
        raise HarmonyError(
            f"{session.workspace.home} has no {name} of {some(absent) or 'any pair'}.\n"
            "Score the pair first. If the asset had nothing to make for it, its metadata says why."
        )
    return values[pairs[0]] if one else {str(partition_key(pair)): value for pair, value in values.items()}


def _of_pair(session: Session, name: str, result: Result) -> Any:
    store, model, benchmark = session.store, result.model, result.benchmark
    match name:
        case "harmony_scores":
            return result
        case "weak_spots":
            return result.weak_spots
        case "cluster_partitions":
            return result.subdomains
        case "item_scores":
            return load_items(store, model, benchmark)
        case "regressions":
            return (review := load_review(store, model, benchmark)) and review.to_dict()
        case _:  # an audit
            return (findings := load_findings(store, Topic(name, model, benchmark))) and as_plain(findings)


def _partition_mapping(context: dg.InputContext) -> dg.PartitionMapping | None:
    """Which cells the input stands for. Its keys do not say: a grid of one cell gives one key either way."""
    try:
        step = context.step_context
    except dg.DagsterInvariantViolationError:  # `load_asset_value`
        return dg.IdentityPartitionMapping() if context.has_asset_partitions else dg.AllPartitionMapping()
    taker = step.job_def.asset_layer.get_assets_def_for_node(step.node_handle)
    if taker is None:
        return dg.AllPartitionMapping()
    if (given := taker.get_partition_mapping_for_dep(context.asset_key)) is not None:
        return given
    if (own := step.entity_partitions_def) is None:
        return dg.AllPartitionMapping()
    return dg.IdentityPartitionMapping() if own == context.asset_partitions_def else None
