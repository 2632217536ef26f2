"""The results that enter a ranking: a column for each benchmark, from the store or from published scores.

Only results that were scored alike share a column. What is left out is recorded, with the reason.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from statistics import fmean, median_low

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from harmony_assets.analysis.conditions import conditions
from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Ints
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.sections import LeaderboardSettings
from harmony_assets.store import bulk, names
from harmony_assets.store.bulk import ItemColumns
from harmony_assets.store.database import Store
from harmony_assets.store.results import ScoredPair, scored_pairs
from harmony_assets.studies.grid import (
    Conditions,
    match_conditions,
    matching_models,
    matching_slugs,
    mismatch_note,
)
from harmony_assets.studies.leaderboard.aggregates import Score, Scores
from harmony_assets.studies.leaderboard.aggregates.cells import is_named, known_chance
from harmony_assets.studies.leaderboard.ranking.records import Aggregate, Column
from harmony_assets.text import some

ITEMS = "items or answers"
NEARLY_ALL = 0.99  # of each result's items: so few are dropped without being asked to
_OTHER_PRECISION = re.compile(r"other precisions \((?:fp32|bf16|fp16), not (fp32|bf16|fp16)\)")
ItemSets = Mapping[str, ItemColumns]
PublishedResult = list[Score]  # a model's score on a benchmark, or its subtasks' scores, or both


@dataclass(frozen=True)
class LeftOut:
    model: str
    benchmark: str | None  # None: the model is not ranked at all
    reason: str


@dataclass
class Entries:
    """The columns to rank, and what has to be said about how they were chosen."""

    columns: list[Column] = field(default_factory=list)
    harmony: dict[tuple[str, str], float | None] = field(default_factory=dict)  # by model and column
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, benchmark: str, reasons: Mapping[str, str], way_out: str) -> None:
        """Record that some models' results on a benchmark are not ranked. `reasons` are by model."""
        self.left_out += [LeftOut(model, benchmark, reason) for model, reason in reasons.items()]
        if reasons:
            why = some(list(dict.fromkeys(reasons.values())), 2, "; ")
            self.notes.append(f"Left out of {benchmark}: {some(list(reasons))}, for {why}. {way_out}")

    def settle_mismatch(self, benchmark: str, reasons: Mapping[str, str], *, allowed: bool) -> set[str]:
        """Note the models that were scored under other conditions. Returns those to leave out."""
        if allowed:
            self.notes += mismatch_note(benchmark, reasons)
            return set()
        way_out = "--allow-mismatch ranks them all the same."
        if usual := _OTHER_PRECISION.search(" ".join(reasons.values())):
            way_out += f" Or score them with --precision {usual[1]}."
        self.leave_out(benchmark, reasons, way_out)
        return set(reasons)


def stored_entries(
    session: Session,
    settings: LeaderboardSettings,
    models: Sequence[str] = (),
    benchmarks: Sequence[str] = (),
) -> Entries:
    """The stored results of these models and benchmarks, or of all. Each column is on one set of items."""
    store = session.store
    pairs = scored_pairs(store, matching_models(session, models))
    if benchmarks:
        slugs = {slug for text in benchmarks for slug in matching_slugs(store, text, pairs)}
        pairs = [pair for pair in pairs if pair.benchmark in slugs]
    if not pairs:
        raise HarmonyError(
            "There are no results to rank.\n"
            "Run `harmony score` or `harmony import`, or give --table or --votes."
        )
    item_sets = bulk.item_columns(store, [pair.item_set_id for pair in pairs])
    entries, harmony = Entries(), bulk.harmonies(store)
    for variants in _by_shared_items(store, pairs, item_sets):
        kept, keys = _comparable_pairs(variants, item_sets, settings, entries)
        entries.columns.append(_item_column(store, kept, keys, item_sets, settings))
        entries.harmony |= {(p.model, kept[0].benchmark): harmony.get((p.model, p.benchmark)) for p in kept}
    return entries


def _by_shared_items(
    store: Store, pairs: Sequence[ScoredPair], item_sets: ItemSets
) -> list[list[ScoredPair]]:
    """The pairs, grouped into benchmarks: slugs of one data set that share items count as one.

    In each group the result with most items comes first.
    """
    datasets = {slug: spec.dataset for slug, spec in names.benchmark_specs(store).items()}
    held: dict[str, set[int]] = {}
    for slug, item_set in {(pair.benchmark, pair.item_set_id) for pair in pairs}:
        held.setdefault(slug, set()).update(item_sets[item_set].keys.tolist())
    joined = DisjointSet(sorted(held))
    for slug in held:
        for other in held:
            if slug < other and datasets.get(slug) == datasets.get(other) and held[slug] & held[other]:
                joined.merge(slug, other)
    ordered = sorted(pairs, key=lambda pair: (-pair.n, pair.benchmark, pair.model))
    return [[pair for pair in ordered if pair.benchmark in slugs] for slugs in joined.subsets()]


def _comparable_pairs(
    variants: Sequence[ScoredPair], item_sets: ItemSets, settings: LeaderboardSettings, entries: Entries
) -> tuple[list[ScoredPair], Ints]:
    """A result for each model that can be ranked, and the keys of the items that they share.

    The others are recorded in `entries`.
    """
    matched = match_conditions([(pair.model, _pair_conditions(pair)) for pair in variants], mild=[ITEMS])
    usual, unlike = variants[matched.usual], matched.beyond([ITEMS])
    name, kept = usual.benchmark, [variants[at] for at in matched.closest.values()]
    if len(slugs := sorted({pair.benchmark for pair in variants})) > 1:
        entries.notes.append(f"{some(slugs)} share items, so they count as one benchmark: {name}.")
    excluded = entries.settle_mismatch(name, unlike, allowed=settings.allow_mismatch)
    kept = [pair for pair in kept if pair.model not in excluded]
    kept, keys, apart = _on_shared_items(usual, kept, item_sets, settings.common_items)
    way_out = (
        "They share no item with the others."
        if settings.common_items
        else _common_items_hint(keys, apart, item_sets)
    )
    entries.leave_out(name, {pair.model: matched.differences[pair.model][ITEMS] for pair in apart}, way_out)
    if (most := max(pair.n for pair in kept)) > len(keys):
        entries.notes.append(
            f"The results on {name} have different items or answers, and are ranked on the {len(keys):,} "
            f"that they share, of up to {most:,}. Each Harmony is that of the whole result."
        )
    return kept, keys


def _pair_conditions(pair: ScoredPair) -> Conditions:
    """What two stored results must share to be ranked together. Harmony's own metric does not matter."""
    return conditions(pair) | {
        ITEMS: (pair.item_set_id, f"{pair.n:,} items"),
        "metrics": (pair.accuracy_metric, pair.accuracy_metric),
    }


def _on_shared_items(
    usual: ScoredPair, pairs: Sequence[ScoredPair], item_sets: ItemSets, common: bool
) -> tuple[list[ScoredPair], Ints, list[ScoredPair]]:
    """The pairs that share enough items with `usual`, those items' keys, and the other pairs.

    Enough is nearly all, or with `common` a single one.
    """
    kept, keys, apart = [usual], item_sets[usual.item_set_id].keys, []
    for pair in pairs:
        if pair.model != usual.model:
            shared = keys[np.isin(keys, item_sets[pair.item_set_id].keys)]
            if len(shared) >= (1 if common else NEARLY_ALL * max(other.n for other in (*kept, pair))):
                kept, keys = [*kept, pair], shared
            else:
                apart.append(pair)
    return kept, keys, apart


def _common_items_hint(keys: Ints, apart: Sequence[ScoredPair], item_sets: ItemSets) -> str:
    for pair in apart:
        keys = keys[np.isin(keys, item_sets[pair.item_set_id].keys)]
    if not len(keys):
        return "No item is common to all; --common-items ranks those that share some."
    return f"--common-items ranks them all on the {len(keys):,} items that they share."


def _item_column(
    store: Store, pairs: Sequence[ScoredPair], keys: Ints, item_sets: ItemSets, settings: LeaderboardSettings
) -> Column:
    """The pairs' scores on the items with these keys, with the subdomains that most of them use."""

    def shared(pair: ScoredPair) -> Ints:
        own = item_sets[pair.item_set_id].keys
        order = np.argsort(own)
        return order[np.searchsorted(own, keys, sorter=order)]

    name, items, at = pairs[0].benchmark, item_sets[pairs[0].item_set_id], shared(pairs[0])
    uses = Counter(pair.subdomain_set_id for pair in pairs)
    divider = max(pairs, key=lambda pair: uses[pair.subdomain_set_id])
    labels = bulk.subdomain_labels(store, divider.subdomain_set_id)
    accuracies = bulk.item_accuracies(store, pairs)
    split = any(is_named(name, given) or is_named(name.split(".")[0], given) for given in settings.subtasks)
    return Column(
        name,
        {pair.model: scores[shared(pair)] for pair, scores in zip(pairs, accuracies, strict=True)},
        chance=None if np.isnan(items.chance[at]).any() else items.chance[at],
        subtasks=items.groups[at] if split else None,
        clusters=items.clusters[at] if len(np.unique(items.clusters[at])) < len(at) else None,
        subdomains=None if labels is None else labels[shared(divider)],
    )


def table_entries(read: Scores, settings: LeaderboardSettings, models: Sequence[str] = ()) -> Entries:
    """The published scores of these models, which may be patterns, or of all."""
    wanted, entries = _chosen_models(read.scores, models), Entries(notes=list(read.notes))
    benchmarks: dict[str, dict[str, list[Score]]] = {}
    for score in read.scores:
        if score.model in wanted:
            benchmarks.setdefault(score.benchmark, {}).setdefault(score.model, []).append(score)
    for name, by_model in benchmarks.items():
        results = [result for scores in by_model.values() for result in _split_results(scores)]
        kept = _comparable_results(name, results, settings, entries)
        aggregates = {result[0].model: _aggregate(result) for result in kept}
        stated = [aggregate.chance for aggregate in aggregates.values() if aggregate.chance is not None]
        chance = median_low(stated) if stated else known_chance(name)
        entries.columns.append(Column(name, aggregates=_with_item_counts(aggregates), chance=chance))
    if any(score.items is None and score.stderr for score in read.scores):
        entries.notes.append(
            "Item counts are worked out from the standard errors, as for items scored 0 or 1."
        )
    if any(score.chance is None and known_chance(score.benchmark) is not None for score in read.scores):
        entries.notes.append("Chance levels are taken from the benchmarks' names. --chance sets others.")
    return entries


def _chosen_models(scores: Sequence[Score], patterns: Sequence[str]) -> set[str]:
    known, wanted = {score.model for score in scores}, set()
    for pattern in patterns:
        if not (fitting := {pattern} & known or {name for name in known if fnmatchcase(name, pattern)}):
            raise HarmonyError(f'No model in the table is called "{pattern}".\nIt has {some(sorted(known))}.')
        wanted |= fitting
    return wanted or known


def _split_results(scores: Sequence[Score]) -> list[PublishedResult]:
    """A model's scores on a benchmark as one result, or as one for each run if a subtask comes twice."""
    if len({score.subtask for score in scores}) == len(scores):
        return [list(scores)]
    runs: dict[object, PublishedResult] = {}
    for score in scores:
        runs.setdefault(tuple(score.conditions.items()), []).append(score)
    return list(runs.values())


def _comparable_results(
    name: str, results: Sequence[PublishedResult], settings: LeaderboardSettings, entries: Entries
) -> list[PublishedResult]:
    """A result for each model that can be ranked. The others are recorded in `entries`."""
    matched = match_conditions([(result[0].model, _result_conditions(result)) for result in results])
    unlike = matched.beyond(())
    if len(results) > len(matched.closest):
        usual = ", ".join(
            f"{aspect} {value}" for aspect, value in results[matched.usual][0].conditions.items()
        )
        entries.notes.append(
            f"Of a model's several results on {name}, the one closest to this counts: {usual}."
        )
    excluded = entries.settle_mismatch(name, unlike, allowed=settings.allow_mismatch)
    return [results[at] for model, at in matched.closest.items() if model not in excluded]


def _result_conditions(result: PublishedResult) -> Conditions:
    stated: dict[str, tuple[object, str]] = {}
    for aspect in result[0].conditions:
        values = "/".join(sorted({score.conditions.get(aspect, "") for score in result}))
        stated[aspect] = values, values
    parts = [score for score in result if score.subtask]
    if parts:
        stated["subtasks"] = frozenset(score.subtask for score in parts), str(len(parts))
    if all(counts := [score.items or 0 for score in parts or result]):
        stated["item counts"] = sum(counts), f"{sum(counts):,}"
    return stated


def _aggregate(result: PublishedResult) -> Aggregate:
    """A result as one score: its own total, or else the mean over all its subtasks' items."""
    parts = tuple(_single_aggregate(score) for score in result if score.subtask)
    if total := next((score for score in result if not score.subtask), None):
        return replace(_single_aggregate(total), subtasks=parts)
    counts = [part.items or 0 for part in parts]
    weights = counts if all(counts) else None
    chances = [part.chance for part in parts if part.chance is not None]
    return Aggregate(
        fmean([part.score for part in parts], weights),
        sum(counts) if weights else None,
        fmean(chances, weights) if len(chances) == len(parts) else None,
        parts,
    )


def _single_aggregate(score: Score) -> Aggregate:
    """A score with its item count, which is worked out from the standard error if it is not given."""
    items = score.items
    if items is None and score.stderr and 0 < score.value < 1:
        items = round(score.value * (1 - score.value) / max(score.stderr, 1e-6) ** 2) + 1
    return Aggregate(score.value, items, score.chance)


def _with_item_counts(aggregates: dict[str, Aggregate]) -> dict[str, Aggregate]:
    """Give scores of 0 or 1 the other models' item count: they have no standard error to tell it by."""
    counts = [aggregate.items for aggregate in aggregates.values() if aggregate.items]
    return {
        model: replace(aggregate, items=median_low(counts))
        if counts and not aggregate.items and aggregate.score in (0, 1)
        else aggregate
        for model, aggregate in aggregates.items()
    }
