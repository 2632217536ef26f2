"""Comparing two scorecards on the items that both have."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harmony_assets.analysis.conditions import mismatch
from harmony_assets.benchmarks.answers import BITS
from harmony_assets.benchmarks.common_items import common_items
from harmony_assets.comparison_records import BenchmarkComparison, Kind
from harmony_assets.comparisons.changes import (
    Layout,
    Part,
    Scores,
    describe_changes,
    labelled_parts,
    list_flips,
)
from harmony_assets.comparisons.gates import Demand, check_demands
from harmony_assets.pipeline.given_sets import group_set
from harmony_assets.pipeline.subdomains import restricted
from harmony_assets.settings.sections import RegressionSettings
from harmony_assets.store.families import dependent_items
from harmony_assets.store.results import ScoredPair
from harmony_assets.store.scorecards import Scorecard
from harmony_assets.store.subdomains import SubdomainSet

LEAST_IN_COMMON = 0.5  # of the baseline's items, for an `ok`


def compare_scorecards(
    cards: tuple[Scorecard, Scorecard],
    subdomains: SubdomainSet,
    source: str,
    settings: RegressionSettings,
    comparisons: int,
    demands: Sequence[Demand] = (),
) -> BenchmarkComparison | str:
    """Compare two results on one benchmark, the baseline's first, or say why they cannot be compared.

    Only the items that both have count. `subdomains` may be those of either's items, and so many
    `comparisons` share the false-alarm rate. The parts have their generated names, which a review stores.
    """
    (first, second), (ours, theirs) = (card.pair for card in cards), (card.items for card in cards)
    if problem := mismatch(first, replace(second, item_set_id=first.item_set_id)):
        return problem
    items, groups, places = ours, group_set(ours, first.item_set_id), [(at, at) for at in range(len(ours))]
    if second.item_set_id != first.item_set_id:
        if not (places := common_items(ours, theirs, logged=first.precision is None)):
            return _too_few(first, second, 0)
        items, twins = [ours[at] for at, _ in places], [theirs[at] for _, at in places]
        whole, kept = (ours, items) if subdomains.item_set_id == first.item_set_id else (theirs, twins)
        subdomains = restricted(subdomains, whole, kept, subdomains.id, subdomains.item_set_id)
        groups = restricted(groups, ours, items, groups.id, groups.item_set_id)
    positions = np.array(places).T
    before, after = (
        {metric: np.array(values)[own] for metric, values in card.scores.items()}
        for card, own in zip(cards, positions, strict=True)
    )
    spots = [
        Part("weak spot", spot.number, spot.name, members, spot.bad_luck)
        for spot in cards[0].spots
        if len(members := np.flatnonzero(np.isin(positions[0], spot.positions)))
    ]
    parts = [*_parts("group", groups), *_parts("subdomain", subdomains), *spots]
    layout = Layout([item.id for item in items], dependent_items(items, subdomains), parts)
    both = (
        Scores(before[first.metric], before[first.accuracy_metric]),
        Scores(after[second.metric], after[second.accuracy_metric]),
    )
    overall, *changes = describe_changes(
        layout, *both, alpha=settings.alpha, min_drop=settings.min_drop, comparisons=comparisons
    )
    compared = BenchmarkComparison(
        first.benchmark,
        first.metric,
        source if subdomains.members else None,
        overall,
        subdomains=tuple(change for change in changes if change.kind == "subdomain"),
        flips=list_flips(layout, *both),
        private=first.private or second.private,
        left_out=len(ours) + len(theirs) - 2 * len(items),
        groups=tuple(change for change in changes if change.kind == "group"),
        weak_spots=tuple(change for change in changes if change.kind == "weak spot"),
        bits_per_byte=(float(before[BITS].mean()), float(after[BITS].mean()))
        if BITS in before and BITS in after
        else None,
        checks=check_demands(demands, cards, positions, layout, [overall, *changes], settings.alpha),
    )
    # A drop on a few items is still a drop, but a few items cannot clear the rest.
    if len(items) < LEAST_IN_COMMON * len(ours) and not compared.regressions:
        return _too_few(first, second, len(items))
    return compared


def _too_few(first: ScoredPair, second: ScoredPair, common: int) -> str:
    both = f"{first.model} and {second.model}"
    way_out = "Import runs on the same items." if first.precision is None else "Score both on the same items."
    if not common:
        return f"{both} have no item of {first.benchmark} in common.\n{way_out}"
    return (
        f"{both} have only {common:,} of the baseline's {first.n:,} items of {first.benchmark} in common. "
        f"Those show no regression, but are too few to pass.\n{way_out}"
    )


def _parts(kind: Kind, division: SubdomainSet) -> list[Part]:
    labels = np.array([member.subdomain for member in division.members], dtype=int)
    return labelled_parts(kind, labels, [part.name for part in division.subdomains])
