"""Comparing two models from their stored results. No model runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from harmony_assets.analysis.conditions import mismatch
from harmony_assets.benchmarks.answers import BITS, MARKING_VERSION
from harmony_assets.benchmarks.common_items import common_items
from harmony_assets.benchmarks.items import Item
from harmony_assets.comparison_records import BenchmarkComparison, Comparison, Kind
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.given_sets import GROUPS, find_set, group_set, lay_over, required_groups
from harmony_assets.pipeline.marks import mark_responses, marked_pass, marking_of
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.request import NotScoredError, known_benchmark, known_model
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.subdomains import restricted
from harmony_assets.store import passes
from harmony_assets.store.families import dependent_items
from harmony_assets.store.forget import record_uses
from harmony_assets.store.frozen import FrozenSet
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import ScoredPair, scored_pairs
from harmony_assets.store.spots import load_spot_items
from harmony_assets.store.subdomains import SubdomainSet, given_names, load_subdomain_set
from harmony_assets.store.watched import reviewed_on
from harmony_assets.weak_spots.stage import ensure_spots

if TYPE_CHECKING:
    from harmony_assets.comparisons.changes import Part

LEAST_IN_COMMON = 0.5  # of the baseline's items, for an `ok`


def compare_models(
    session: Session,
    baseline: str,
    candidate: str,
    benchmarks: Sequence[str] = (),
    subdomains: str | None = None,
) -> Comparison:
    """Compare a candidate with a baseline on these benchmarks, or on all that either has a result for."""
    store = session.store
    frozen = find_set(store, subdomains) if subdomains and subdomains != GROUPS else subdomains or None
    models = known_model(session, baseline), known_model(session, candidate)
    scored = {(pair.model, pair.benchmark): pair for pair in scored_pairs(store, models)}
    slugs = [known_benchmark(store, text) for text in benchmarks] or sorted(slug for _, slug in scored)
    if not slugs:
        raise NotScoredError(f"Neither {models[0]} nor {models[1]} has a result.\nRun `harmony score` first.")
    compared, problems = [], {}
    for slug in dict.fromkeys(slugs):
        if absent := [model for model in dict.fromkeys(models) if (model, slug) not in scored]:
            problems[slug] = (
                f"There is no result of {' or '.join(absent)} on {slug}.\n"
                "Score it, or choose the benchmarks with -b."
            )
            continue
        comparison = _compare(
            session, scored[models[0], slug], scored[models[1], slug], frozen, len(set(slugs))
        )
        if isinstance(comparison, str):
            problems[slug] = comparison
        else:
            compared.append(comparison.renamed(given_names(store, slug)))
    settings = session.config.regression
    return Comparison(*models, tuple(compared), problems, settings.alpha, settings.min_drop)


def compare_pairs(
    session: Session,
    pairs: tuple[ScoredPair, ScoredPair],
    subdomains: SubdomainSet,
    source: str,
    comparisons: int,
) -> BenchmarkComparison | str:
    """Compare two results on one benchmark, the baseline's first, or say why they cannot be compared.

    Only the items that both have count. `subdomains` may be those of either's items, and so many
    `comparisons` share the false-alarm rate. The parts have their generated names, which a review stores.
    """
    from harmony_assets.comparisons.changes import Layout, Scores, describe_changes, list_flips

    first, second = _marked_like(session, *pairs), _marked_like(session, *pairs[::-1])
    settings = session.config.regression
    if problem := mismatch(first, replace(second, item_set_id=first.item_set_id)):
        return problem
    ours = theirs = items = load_item_set(session.store, first.item_set_id)
    groups, places = group_set(ours, first.item_set_id), [(at, at) for at in range(len(ours))]
    if second.item_set_id != first.item_set_id:
        theirs = load_item_set(session.store, second.item_set_id)
        if not (places := common_items(ours, theirs, logged=first.precision is None)):
            return _too_few(first, second, 0)
        items, twins = [ours[at] for at, _ in places], [theirs[at] for _, at in places]
        whole, kept = (ours, items) if subdomains.item_set_id == first.item_set_id else (theirs, twins)
        subdomains = restricted(subdomains, whole, kept, subdomains.id, subdomains.item_set_id)
        groups = restricted(groups, ours, items, groups.id, groups.item_set_id)

    before, after = (
        {
            metric: np.array([marks[place[side]].value for place in places])
            for metric, marks in passes.marks(session.store, pair.pass_id).items()
        }
        for side, pair in enumerate((first, second))
    )
    parts = [*_parts("group", groups), *_parts("subdomain", subdomains), *_spots(session, first, items)]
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
        private=first.private,
        left_out=len(ours) + len(theirs) - 2 * len(items),
        groups=tuple(change for change in changes if change.kind == "group"),
        weak_spots=tuple(change for change in changes if change.kind == "weak spot"),
        bits_per_byte=(float(before[BITS].mean()), float(after[BITS].mean()))
        if BITS in before and BITS in after
        else None,
    )
    # A drop on a few items is still a drop, but a few items cannot clear the rest.
    if len(items) < LEAST_IN_COMMON * len(ours) and not compared.regressions:
        return _too_few(first, second, len(items))
    return compared


def _marked_like(session: Session, pair: ScoredPair, other: ScoredPair) -> ScoredPair:
    """The pair with today's marks for its responses, if the other has those and it has an earlier Harmony's.

    So an upgrade in the middle of a training run leaves no gap in its reviews.
    """
    store, own, marking = session.store, marking_of(pair.pass_settings), marking_of(other.pass_settings)
    if not marking or marking.version != MARKING_VERSION or (own and own.version >= marking.version):
        return pair
    stored = passes.find_pass(store, pair.pass_id)
    written = stored and passes.find_pass(store, stored.written_id or stored.id)
    if (
        not written
        or written.item_set_id != pair.item_set_id
        or (pair.fingerprint, pair.precision) != (other.fingerprint, other.precision)
    ):
        return pair
    record = marked_pass(written, pair.protocol, pair.fingerprint, marking)
    record_uses(store, pair.model, pair.benchmark, [record.id])
    mark_responses(session, record, load_item_set(store, written.item_set_id), private=pair.private)
    marked = replace(pair, pass_id=record.id, pass_settings=record.settings)
    return replace(marked, metric=other.metric, accuracy_metric=other.accuracy_metric)


def _too_few(first: ScoredPair, second: ScoredPair, common: int) -> str:
    both = f"{first.model} and {second.model}"
    way_out = "Import runs on the same items." if first.precision is None else "Score both on the same items."
    if not common:
        return f"{both} have no item of {first.benchmark} in common.\n{way_out}"
    return (
        f"{both} have only {common:,} of the baseline's {first.n:,} items of {first.benchmark} in common. "
        f"Those show no regression, but are too few to pass.\n{way_out}"
    )


def _parts(kind: Kind, division: SubdomainSet) -> list["Part"]:
    from harmony_assets.comparisons.changes import labelled_parts

    labels = np.array([member.subdomain for member in division.members], dtype=int)
    return labelled_parts(kind, labels, [part.name for part in division.subdomains])


def _spots(session: Session, baseline: ScoredPair, items: Sequence[Item]) -> list["Part"]:
    """The baseline's weak spots, as far as they lie in these items."""
    from harmony_assets.comparisons.changes import Part

    ensure_spots(session, [Pair(baseline.model, baseline.benchmark)])
    places = {item.id: position for position, item in enumerate(items)}
    return [
        Part("weak spot", spot.number, spot.name, np.array(members), spot.score - spot.observed)
        for spot, ids in load_spot_items(session.store, baseline.model, baseline.benchmark, generated=True)
        if (members := sorted(places[item_id] for item_id in ids if item_id in places))
    ]


def _compare(
    session: Session, first: ScoredPair, second: ScoredPair, frozen: FrozenSet | str | None, comparisons: int
) -> BenchmarkComparison | str:
    """The comparison, or why there is none. `frozen` may be the word for the data's groups."""
    if frozen is None:
        source = f"model:{first.model}" if first.subdomain_source == "own" else first.subdomain_source
        # Two checkpoints that a watched run has compared get its subdomains, so that both name the same.
        watched = reviewed_on(session.store, first.model, second.model, first.benchmark)
        set_id, source = watched or (first.subdomain_set_id, source)
        usual = load_subdomain_set(session.store, set_id)
        assert usual, "a result's subdomain set is stored before it"
        return compare_pairs(session, (first, second), usual, source, comparisons)
    items = load_item_set(session.store, first.item_set_id)
    try:
        if isinstance(frozen, str):
            chosen, source = required_groups(first.benchmark, items, first.item_set_id), GROUPS
        else:
            chosen = lay_over(frozen, first.benchmark, items, first.item_set_id)
            source = f"frozen:{frozen.name}"
    except HarmonyError as error:
        return str(error)
    return compare_pairs(session, (first, second), chosen, source, comparisons)
