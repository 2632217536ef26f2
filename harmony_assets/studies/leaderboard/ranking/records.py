"""What goes into a ranking and what comes out, and the checks that the input must pass.

Scores, gaps and their intervals run from 0 to 1, normalised scores from 0 to 100. Ranks start at 1, and tied
models share the best of their ranks (1, 1, 3). An undefined figure is None, never NaN. The output holds only
plain Python values, so `dataclasses.asdict` gives JSON.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.settings.sections import Missing, Rule

Interval = tuple[float, float]

RULES: tuple[Rule, ...] = get_args(Rule)

MISSING: tuple[Missing, ...] = get_args(Missing)

Flag = Literal["saturated", "at_chance", "cannot_separate"]


@dataclass(frozen=True)
class Aggregate:
    """A score that came without its items."""

    score: float
    items: int | None = None  # None: no interval. Given: an unpaired one, as for items scored 0 or 1
    chance: float | None = None  # None: the benchmark's
    subtasks: tuple["Aggregate", ...] = ()  # if given, the normalised score is the plain mean of theirs


@dataclass(frozen=True, eq=False)
class Column:
    """One benchmark's results. A model is in `item_scores`, in `aggregates`, or in neither (missing).

    Every array has shape (n,), on the same items in the same order. Labels may be numbers or strings.
    """

    name: str
    item_scores: Mapping[str, Floats] = field(default_factory=dict)
    aggregates: Mapping[str, Aggregate] = field(default_factory=dict)
    chance: Floats | float | None = None  # per item or for all. None: unknown, and normalised as if 0
    subtasks: Ints | None = None  # each is normalised apart, and then they count equally
    clusters: Ints | None = None  # items that were sampled together
    subdomains: Ints | None = None  # one set for all models; only for the fragility to weighting them equally


@dataclass(frozen=True)
class Grid:
    """Every result to be ranked: the models, and a column for each benchmark."""

    models: tuple[str, ...]
    benchmarks: tuple[Column, ...]


@dataclass(frozen=True)
class RankOptions:
    rule: Rule = "normalised"  # the headline: it orders the rows, and the tiers and fragility are about it
    missing: Missing = "complete"
    # By benchmark; one left out weighs 1. The rule `weighted` is the weighted mean of raw scores.
    weights: Mapping[str, float] = field(default_factory=dict)
    # A name and its members, which become one row: their mean.
    replicates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    alpha: float = 0.05
    gap: float = 0.01  # the gap in raw score that `items_needed` is for, at 80% power
    seed: int = 0


@dataclass(frozen=True)
class Spread:
    """How replicates differ from one another. No interval includes it."""

    members: int
    deviation: float  # the sample standard deviation
    low: float
    high: float


@dataclass(frozen=True)
class Cell:
    """A model's score on one benchmark."""

    score: float
    interval: Interval | None
    normalised: float
    items: int | None
    filled: bool = False  # missing, and counted as chance
    spread: Spread | None = None


@dataclass(frozen=True)
class Standing:
    """A model's value and rank under one rule.

    Higher is better, except for `mean_rank`. `win_rate` runs from 0 to 1, and `bradley_terry` is on the Elo
    scale around 1000.
    """

    value: float | None  # None if the rule needs a rival and the model has none
    rank: int | None
    interval: Interval | None = None  # from the sampling of items


@dataclass(frozen=True)
class Row:
    """A model's line on the board."""

    model: str
    standings: dict[Rule, Standing]  # every rule, in the order of RULES
    rank: int  # under the headline rule
    rank_interval: tuple[int, int] | None  # best and worst; they hold for all models at once
    tier: int | None  # from 1. A tier ends where a model is significantly worse than one that is in it
    cells: dict[str, Cell]  # by benchmark, with those that the policy left out; a missing one is absent
    coverage: float  # the share of the grid's benchmarks that it has a result on
    moves: bool  # its rank differs between rules
    members: tuple[str, ...] = ()  # if it stands for replicates
    spread: Spread | None = None  # of the members' values under `Board.tested_rule`


@dataclass(frozen=True)
class BenchmarkSummary:
    """What a benchmark counts for, and how well it can tell the models apart."""

    name: str
    used: bool  # False if the missing policy left it out
    models: int  # with a result
    items: int | None
    chance: float | None
    weight: float  # its share under the rule `weighted`
    flags: dict[Flag, str]  # each with a sentence that says why
    items_needed: int | None  # to see `RankOptions.gap` between neighbouring models
    detectable_gap: float | None  # the gap that its items do show, at 80% power


@dataclass(frozen=True)
class Shift:
    """The headline order after one change, against the order before it."""

    change: str  # the benchmark or model left out, or a few words
    moved: int  # models whose rank differs
    largest_move: int
    largest_mover: str | None
    leaders: tuple[str, ...]  # ranked first afterwards
    leader_changes: bool


@dataclass(frozen=True)
class WeightFragility:
    """The headline order when each benchmark's weight is multiplied at random by 1/2 to 2."""

    draws: int
    leader_kept: float  # the share of draws with the same leaders
    rank_ranges: dict[str, tuple[int, int]]  # by model: the middle 90% of its ranks


@dataclass(frozen=True)
class Fragility:
    """How the headline order changes when one of the choices behind it does."""

    without_benchmark: tuple[Shift, ...]  # one for each benchmark; empty if there is only one
    without_model: tuple[Shift, ...]  # only those that reorder the others, which means never do
    models_tried: int  # left out in turn: on a large board, only the best
    weights: WeightFragility | None  # None with one benchmark
    equal_subdomains: Shift | None  # None if no benchmark has subdomains


@dataclass(frozen=True)
class Board:
    """A ranking of models on benchmarks, as `board.rank` gives it."""

    rule: Rule
    tested_rule: Rule  # of the rank intervals and tiers: `rule` if that is a mean, or else `normalised`
    missing: Missing
    alpha: float
    gap: float
    tests: Literal["paired", "unpaired", "mixed"] | None  # None: no item counts, so no tiers
    rows: tuple[Row, ...]  # best first, and then by name
    benchmarks: tuple[BenchmarkSummary, ...]
    unranked: dict[str, tuple[str, ...]]  # models that the policy left out, and the benchmarks they lack
    coverage: float  # the share of the grid's cells that have a result
    fragility: Fragility
    notes: tuple[str, ...]  # sentences to print under the table: what is undefined, and why


@dataclass(frozen=True)
class Vote:
    """A verdict between two models."""

    first: str
    second: str
    outcome: float  # the first's share of the win: 1 if it won, 0 if the second did, 0.5 for a tie
    count: int = 1  # so many votes like this one
    cluster: str | None = None  # votes that share one (a prompt, a voter) are not independent
    weight: float = 1.0  # its say, relative to the others. Unlike a count, it adds no evidence


@dataclass(frozen=True)
class Rating:
    """A model's place among the votes."""

    model: str
    rating: float  # on the Elo scale: 400 points are odds of 10 to 1, and each component's mean is 1000
    interval: Interval | None
    rank: int  # within its component, like the next two
    rank_interval: tuple[int, int] | None
    tier: int | None
    component: int  # from 1, largest first. No chain of votes joins two, so their ratings do not compare
    wins: int  # the votes that gave it over half of the win
    ties: int
    losses: int
    win_rate: float  # its mean share of the win, whoever the rivals were


@dataclass(frozen=True)
class Arena:
    """Ratings from votes, as `arena.rate_votes` gives them."""

    ratings: tuple[Rating, ...]  # by component, and best first
    votes: int
    components: int
    alpha: float
    notes: tuple[str, ...]


def check_grid(grid: Grid) -> None:
    """Raise a HarmonyError unless the results are distinct, line up, and run from 0 to 1."""
    if not any(column.item_scores or column.aggregates for column in grid.benchmarks):
        raise HarmonyError("There are no results to rank. Score or import some first.")
    _check_distinct(grid.models, "model")
    _check_distinct((column.name for column in grid.benchmarks), "benchmark")
    for column in grid.benchmarks:
        _check_distinct([*column.item_scores, *column.aggregates], f"result on {column.name} of")
        if strangers := {*column.item_scores, *column.aggregates}.difference(grid.models):
            raise HarmonyError(f"{column.name} has a result of {min(strangers)}. Add it to the models.")
        _check_items(column)
        for model, aggregate in column.aggregates.items():
            for part in (aggregate, *aggregate.subtasks):
                _check_aggregate(part, f"{model} on {column.name}")


def check_options(options: RankOptions, grid: Grid) -> None:
    """Raise a HarmonyError unless the options are in range, and name only what the grid has."""
    if options.rule not in RULES:
        raise HarmonyError(f'There is no rule "{options.rule}". Choose from {", ".join(RULES)}.')
    if options.missing not in MISSING:
        raise HarmonyError(f'There is no policy "{options.missing}". Choose from {", ".join(MISSING)}.')
    check_alpha(options.alpha)
    if not 1e-6 <= options.gap <= 1:
        raise HarmonyError(f"The gap is {options.gap}. Give one from 0.000001 to 1: 0.02 is 2 points.")
    if options.seed < 0:
        raise HarmonyError(f"The seed is {options.seed}. Give 0 or more.")
    names = [column.name for column in grid.benchmarks]
    for name, weight in options.weights.items():
        if name not in names:
            raise HarmonyError(f'"{name}" has a weight but no results. Choose from {", ".join(names)}.')
        if not 0 <= weight < math.inf:
            raise HarmonyError(f"The weight of {name} is {weight}. Give a finite number, 0 or more.")
    _check_replicates(options, grid)


def check_alpha(alpha: float) -> None:
    if not 0 < alpha <= 0.5:
        raise HarmonyError(f"alpha is {alpha}. Give one above 0 and up to 0.5: 0.05 makes 95% intervals.")


def _check_replicates(options: RankOptions, grid: Grid) -> None:
    _check_distinct((member for members in options.replicates.values() for member in members), "replicate")
    for name, members in options.replicates.items():
        if not members:
            raise HarmonyError(f'The replicates "{name}" have no members. Name their models.')
        if name in grid.models and name not in members:
            raise HarmonyError(f'"{name}" is already a model. Give the replicates another name.')
        if strangers := set(members).difference(grid.models):
            raise HarmonyError(
                f'"{min(strangers)}", a replicate of "{name}", has no results. Check its name.'
            )


def _check_distinct(names: Iterable[str], kind: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise HarmonyError(f'The {kind} "{name}" is given {count} times. Keep one.')


def _check_items(column: Column) -> None:
    labels = [column.subtasks, column.clusters, column.subdomains]
    arrays = [*column.item_scores.values(), *(each for each in labels if each is not None)]
    shapes = {np.shape(each) for each in arrays}
    if column.chance is not None:
        chance = np.asarray(column.chance, dtype=np.float64)
        shapes |= {chance.shape} - {()}
        if not (((chance >= 0) & (chance <= 1)).all() and (chance < 1).any()):
            raise HarmonyError(f"The chance score of {column.name} must be at least 0 and under 1.")
    if len(shapes) > 1 or any(len(shape) != 1 or shape == (0,) for shape in shapes):
        raise HarmonyError(f"The results on {column.name} do not line up. Give each the same items.")
    for model, scores in column.item_scores.items():
        values = np.asarray(scores, dtype=np.float64)
        if len(wrong := np.flatnonzero(~((values >= 0) & (values <= 1)))):
            raise HarmonyError(
                f"{model} on {column.name}, item {wrong[0] + 1}: the score is {values[wrong[0]]}. "
                "Scale scores to run from 0 to 1."
            )


def _check_aggregate(aggregate: Aggregate, where: str) -> None:
    if not 0 <= aggregate.score <= 1:
        raise HarmonyError(f"{where}: the score is {aggregate.score}. Scale scores to run from 0 to 1.")
    if aggregate.items is not None and not 1 <= aggregate.items < math.inf:
        raise HarmonyError(f"{where}: the item count is {aggregate.items}. Give 1 or more, or none.")
    if aggregate.chance is not None and not 0 <= aggregate.chance < 1:
        raise HarmonyError(f"{where}: the chance score is {aggregate.chance}. Give at least 0 and under 1.")
