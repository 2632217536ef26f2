"""From entries or votes to the leaderboard's findings: the ranking, its views' rows, and its sentences."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from statistics import fmean
from typing import TypeVar

from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Cell, Findings, Table
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.sections import LeaderboardSettings, Rule
from harmony_assets.studies.leaderboard.aggregates.cells import is_named
from harmony_assets.studies.leaderboard.aggregates.votes import Votes
from harmony_assets.studies.leaderboard.copies import near_copies
from harmony_assets.studies.leaderboard.entries import Entries, LeftOut, stored_entries
from harmony_assets.studies.leaderboard.ranking.arena import rate_votes
from harmony_assets.studies.leaderboard.ranking.board import rank
from harmony_assets.studies.leaderboard.ranking.records import (
    Board,
    Column,
    Grid,
    Interval,
    RankOptions,
    Row,
    Shift,
    Spread,
)
from harmony_assets.studies.leaderboard.tables import RULE_NAMES, format_score
from harmony_assets.text import counted, some

Value = TypeVar("Value")
_POLICIES = {
    "complete": "only models with every benchmark are ranked",
    "common": "only the benchmarks that every model has count",
    "available": "each model is ranked on the benchmarks that it has",
    "chance": "a missing result counts as chance",
}
_FLAGS = {
    "saturated": "Saturated",
    "at_chance": "At chance",
    "cannot_separate": "Benchmarks that cannot separate these models",
}
_TOP = 10  # ranks, among which a move is worth naming


def rank_stored(
    session: Session, models: Sequence[str] = (), benchmarks: Sequence[str] = (), asked: Collection[str] = ()
) -> Findings:
    """The leaderboard of the stored results of these models and benchmarks, or of all."""
    settings = session.config.leaderboard
    return rank_entries(stored_entries(session, settings, models, benchmarks), settings, asked)


def rank_entries(entries: Entries, settings: LeaderboardSettings, asked: Collection[str] = ()) -> Findings:
    """The leaderboard of these entries.

    `asked` are the settings given on the command line. A model or benchmark that one of them names in vain is
    an error; in any other setting it is only a note.
    """
    resolver = _Resolver(entries, asked)
    chance = resolver.by_column("chance", settings.chance)
    items = resolver.by_column("item_counts", settings.item_counts)
    weights = resolver.by_column("weights", settings.weights)
    if "subtasks" in asked:
        resolver.by_column("subtasks", dict.fromkeys(settings.subtasks))
    columns = [
        _with_overrides(column, chance.get(column.name), items.get(column.name)) for column in entries.columns
    ]
    if settings.missing is None:
        columns = _widely_shared(columns, entries)
    models = tuple(sorted({model for column in columns for model in _models(column)}))
    weights = {column.name: weights[column.name] for column in columns if column.name in weights}
    options = RankOptions(
        rule=settings.rule or _suitable_rule(columns, bool(weights)),
        missing=settings.missing or "complete",
        weights=weights,
        replicates=resolver.replicates(settings.replicates, models),
        gap=settings.gap,
    )
    return _board_findings(rank(Grid(models, tuple(columns)), options), entries)


def _models(column: Column) -> list[str]:
    return [*column.item_scores, *column.aggregates]


def _suitable_rule(columns: Sequence[Column], weighted: bool) -> Rule:
    """The default rule: weighted if there are weights, normalised if every chance is known, else the mean."""
    if weighted:
        return "weighted"
    return (
        "normalised" if len(columns) > 1 and all(column.chance is not None for column in columns) else "mean"
    )


def _with_overrides(column: Column, chance: float | None, items: int | None) -> Column:
    """The column with the chance score and item count from the settings, in place of the data's."""
    aggregates = dict(column.aggregates)
    for model, aggregate in aggregates.items() if items or chance is not None else ():
        if chance is not None:
            aggregate = replace(
                aggregate,
                chance=None,
                subtasks=tuple(replace(part, chance=None) for part in aggregate.subtasks),
            )
        aggregates[model] = replace(aggregate, items=items or aggregate.items)
    return replace(column, aggregates=aggregates, chance=column.chance if chance is None else chance)


def _widely_shared(columns: list[Column], entries: Entries) -> list[Column]:
    """The benchmarks to rank on when no policy for missing results is set.

    That is all of them, if half of the models have all. Otherwise it is those that give the most complete
    results.
    """
    has: dict[str, set[str]] = {}
    for column in columns:
        for model in _models(column):
            has.setdefault(model, set()).add(column.name)

    def complete(names: Collection[str]) -> int:
        return sum(own.issuperset(names) for own in has.values())

    if complete([column.name for column in columns]) >= max(len(has) / 2, min(len(has), 2)):
        return columns
    choices = sorted({tuple(sorted(own)) for own in has.values()} | {(column.name,) for column in columns})
    best = max(choices, key=lambda names: (complete(names) > 1, complete(names) * len(names)))
    if dropped := [column for column in columns if column.name not in best]:
        reason = "too few models have this benchmark and the others"
        entries.left_out += [
            LeftOut(model, sparse.name, reason) for sparse in dropped for model in _models(sparse)
        ]
        entries.notes.append(
            f"Too few models have every benchmark, so these are left out: "
            f"{some(sparse.name for sparse in dropped)}. "
            "Choose the benchmarks with -b, or a policy with --missing."
        )
    return [column for column in columns if column.name in best]


class _Resolver:
    """Finds the benchmarks and models that the settings name."""

    def __init__(self, entries: Entries, asked: Collection[str]) -> None:
        self._entries, self._asked = entries, asked

    def by_column(self, key: str, values: Mapping[str, Value]) -> dict[str, Value]:
        """A setting's values by column. A bare name also fits its variants: arc_easy fits arc_easy.n200."""
        names = [column.name for column in self._entries.columns]
        resolved: dict[str, Value] = {}
        for given, value in values.items():
            fits = [name for name in names if name == given] or [
                name for name in names if is_named(name, given) or is_named(name.split(".")[0], given)
            ]
            if not fits:
                self._unknown(key, given, f"The benchmarks are {some(names, 30)}.")
            resolved |= dict.fromkeys(fits, value)
        return resolved

    def replicates(
        self, groups: Mapping[str, Sequence[str]], models: Sequence[str]
    ) -> dict[str, tuple[str, ...]]:
        """Each set of replicates, with its patterns replaced by the models that they fit."""
        members: dict[str, tuple[str, ...]] = {}
        for name, patterns in groups.items():
            for pattern in patterns:
                fits = (
                    [pattern]
                    if pattern in models
                    else [model for model in models if fnmatchcase(model, pattern)]
                )
                if fits:
                    members[name] = tuple(dict.fromkeys((*members.get(name, ()), *fits)))
                else:
                    self._unknown("replicates", pattern, f"The models are {some(models, 10)}.")
        return members

    def _unknown(self, key: str, name: str, hint: str) -> None:
        problem = f'leaderboard.{key} names "{name}", which is not on this board.'
        if key in self._asked:
            raise HarmonyError(f"{problem}\n{hint}")
        self._entries.notes.append(problem)


def _board_findings(board: Board, entries: Entries) -> Findings:
    """The board as the rows of its views, with its sentences and its metrics for MLflow."""
    unranked = [
        LeftOut(model, None, f"no comparable result on {', '.join(lacks)}")
        for model, lacks in board.unranked.items()
    ]
    copies = near_copies(entries.columns, [row.model for row in board.rows])
    tables = {
        "leaderboard": [
            _standing_row(board, row) | {"near_copy_of": copies.get(row.model, (None,))[0]}
            for row in board.rows
        ],
        "leaderboard_scores": [cell for row in board.rows for cell in _score_rows(row, entries)],
        "leaderboard_rules": [
            {
                "model": row.model,
                "rule": rule,
                "rank": standing.rank,
                "score": standing.value,
                **_interval_cells(standing.interval),
            }
            for row in board.rows
            for rule, standing in row.standings.items()
        ],
        "leaderboard_benchmarks": _benchmark_rows(board),
        "leaderboard_fragility": _fragility_rows(board),
        "leaderboard_left_out": [asdict(omitted) for omitted in (*entries.left_out, *unranked)],
    }
    metrics = {
        "models": len(board.rows),
        "benchmarks": sum(summary.used for summary in board.benchmarks),
        "coverage": board.coverage,
        "tiers": max(row.tier or 0 for row in board.rows) or None,
    }
    return Findings(
        tuple(_board_sentences(board, [*_copy_sentences(copies), *entries.notes])),
        tables,
        {name: float(value) for name, value in metrics.items() if value is not None},
    )


def _interval_cells(interval: Interval | None, names: tuple[str, str] = ("low", "high")) -> dict[str, Cell]:
    return dict(zip(names, interval or (None, None), strict=True))


def _deviation(spread: Spread | None) -> float | None:
    return spread.deviation if spread else None


def _standing_row(board: Board, row: Row) -> dict[str, Cell]:
    headline = row.standings[board.rule]
    return {
        "model": row.model,
        "rank": row.rank,
        **_interval_cells(row.rank_interval, ("best_rank", "worst_rank")),
        "tier": row.tier,
        "rule": board.rule,
        "score": headline.value,
        **_interval_cells(headline.interval),
        "coverage": row.coverage,
        "moves": row.moves,
        "replicates": list(row.members),
        "replicate_spread": _deviation(row.spread),
    }


def _score_rows(row: Row, entries: Entries) -> Table:
    def harmony(benchmark: str) -> float | None:
        values = [entries.harmony.get((model, benchmark)) for model in row.members or (row.model,)]
        return fmean(known) if (known := [value for value in values if value is not None]) else None

    return [
        {
            "model": row.model,
            "benchmark": benchmark,
            "score": cell.score,
            **_interval_cells(cell.interval),
            "normalised": cell.normalised,
            "n": cell.items,
            "harmony": harmony(benchmark),
            "filled": cell.filled,
            "replicate_spread": _deviation(cell.spread),
        }
        for benchmark, cell in row.cells.items()
    ]


def _benchmark_rows(board: Board) -> Table:
    return [
        {
            "benchmark": summary.name,
            "used": summary.used,
            "models": summary.models,
            "n": summary.items,
            "chance": summary.chance,
            "weight": summary.weight,
            "flags": list(summary.flags),
            "gap": board.gap,
            "items_needed": summary.items_needed,
            "detectable_gap": summary.detectable_gap,
        }
        for summary in board.benchmarks
    ]


def _fragility_rows(board: Board) -> Table:
    def row(change: str, name: str | None, shift: Shift) -> dict[str, Cell]:
        return {"change": change, "name": name} | {
            key: list(value) if key == "leaders" else value
            for key, value in asdict(shift).items()
            if key != "change"
        }

    fragility = board.fragility
    return [
        *(row("without_benchmark", shift.change, shift) for shift in fragility.without_benchmark),
        *(row("without_model", shift.change, shift) for shift in fragility.without_model),
        *([row("equal_subdomains", None, fragility.equal_subdomains)] if fragility.equal_subdomains else []),
    ]


def _board_sentences(board: Board, notes: Sequence[str]) -> Iterator[str]:
    """What the board says in words, with the conclusion first."""
    yield _conclusion(board)
    yield from notes
    yield _coverage(board)
    if len(board.rows) > 1:
        yield _movers(board)
        yield from _fragility_sentences(board)
    yield from _flag_sentences(board)
    yield from board.notes
    if board.tests is None:
        yield "Give item counts with --item-counts BENCHMARK=N, or in a long table's column n."


def _conclusion(board: Board) -> str:
    first, used = board.rows[0], [summary.name for summary in board.benchmarks if summary.used]
    leaders = [row.model for row in board.rows if row.rank == 1]
    where = used[0] if len(used) == 1 else f"{len(used)} benchmarks"
    score = f"{RULE_NAMES[board.rule]} {format_score(board.rule, first.standings[board.rule].value)}"
    if len(board.rows) == 1:
        return f"{first.model} is the only model ranked on {where}: {score}."
    verb = "leads" if len(leaders) == 1 else "tie for the lead of"
    lead = f"{some(leaders)} {verb} {len(board.rows):,} models on {where}: {score}."
    if first.rank_interval is None:
        return f"{lead} Without item counts there are no intervals, so any gap may be noise."
    rivals = [
        row.model for row in board.rows if row.rank > 1 and row.rank_interval and row.rank_interval[0] == 1
    ]
    if rivals:
        return f"{lead} Within the sampling error, {some(rivals)} could be first too."
    behind = len(leaders) < len(board.rows) and all(row.rank_interval for row in board.rows)
    return f"{lead} Every other model is significantly behind." if behind else lead


def _copy_sentences(copies: Mapping[str, tuple[str, float]]) -> Iterator[str]:
    if copies:
        named = (f"{first} and {model} ({share:.1%} of items)" for model, (first, share) in copies.items())
        yield f"Right and wrong on nearly the same items, so perhaps one model: {some(named, 3, '; ')}."


def _coverage(board: Board) -> str:
    if board.coverage == 1:
        return "Coverage is 100%: every model on the board has every benchmark."
    return f"Coverage is {board.coverage:.1%}. Under --missing {board.missing}, {_POLICIES[board.missing]}."


def _ranks(row: Row) -> list[int]:
    return [standing.rank for standing in row.standings.values() if standing.rank] or [row.rank]


def _movers(board: Board) -> str:
    if not (movers := [row for row in board.rows if row.moves]):
        return "Every rule gives the same order."
    top = [row for row in movers if min(_ranks(row)) <= _TOP]
    named = sorted(top or movers, key=lambda row: min(_ranks(row)) - max(_ranks(row)))[:3]
    where = " near the top" if top and len(top) < len(movers) else ""
    ranges = ", ".join(f"{row.model} ({min(_ranks(row)):,} to {max(_ranks(row)):,})" for row in named)
    return f"The rule changes the rank of {counted(len(movers), 'model')}. Largest moves{where}: {ranges}."


def _effect(shift: Shift) -> str:
    if not shift.moved:
        return "changes no rank"
    leader = f"puts {some(shift.leaders, 2)} first" if shift.leader_changes else "keeps the leader"
    models, places = counted(shift.moved, "model"), counted(shift.largest_move, "place")
    return f"moves {models}, by up to {places}, and {leader}"


def _leave_one_out_sentence(kind: str, shifts: Sequence[Shift], tried: str = "") -> str:
    if not any(shift.moved for shift in shifts):
        return f"Leaving out any one {kind}{tried} keeps the order."
    worst = max(shifts, key=lambda shift: (shift.leader_changes, shift.moved))
    return f"Of the {kind}s, leaving out {worst.change} matters most: it {_effect(worst)}."


def _fragility_sentences(board: Board) -> Iterator[str]:
    fragility = board.fragility
    if fragility.without_benchmark:
        yield _leave_one_out_sentence("benchmark", fragility.without_benchmark)
    if len(board.rows) > 2:
        tried = (
            f" of the best {fragility.models_tried}" if 0 < fragility.models_tried < len(board.rows) else ""
        )
        yield _leave_one_out_sentence("model", fragility.without_model, tried)
    if fragility.weights:
        yield (
            f"With each benchmark's weight multiplied at random by 1/2 to 2, the lead holds in "
            f"{fragility.weights.leader_kept:.0%} of {fragility.weights.draws:,} draws."
        )
    if fragility.equal_subdomains:
        yield f"Weighting subdomains equally {_effect(fragility.equal_subdomains)}."


def _flag_sentences(board: Board) -> Iterator[str]:
    """A sentence for each kind of flag. It gives the reason only if a single benchmark has the flag."""
    for flag, words in _FLAGS.items():
        flagged = {
            summary.name: why
            for summary in board.benchmarks
            for name, why in summary.flags.items()
            if name == flag
        }
        if flagged:
            why = f" {next(iter(flagged.values()))}" if len(flagged) == 1 else ""
            yield f"{words}: {some(flagged, 8)}.{why}"


def rank_votes(votes: Votes) -> Findings:
    """The leaderboard of Bradley–Terry ratings from votes."""
    alike = Counter(votes.votes)
    arena = rate_votes([replace(vote, count=vote.count * times) for vote, times in alike.items()])
    rows: Table = [
        {
            "model": rating.model,
            "rank": rating.rank,
            **_interval_cells(rating.rank_interval, ("best_rank", "worst_rank")),
            "tier": rating.tier,
            "rule": "bradley_terry",
            "score": rating.rating,
            **_interval_cells(rating.interval),
            "component": rating.component,
            "wins": rating.wins,
            "ties": rating.ties,
            "losses": rating.losses,
            "win_rate": rating.win_rate,
        }
        for rating in arena.ratings
    ]
    joined = [rating for rating in arena.ratings if rating.component == 1]
    leaders = [rating.model for rating in joined if rating.rank == 1]
    rivals = [rating.model for rating in joined if rating.rank > 1 and (rating.rank_interval or (1,))[0] == 1]
    conclusion = (
        f"{some(leaders)} {'leads' if len(leaders) == 1 else 'tie for the lead of'} {len(joined):,} models, "
        f"from {counted(arena.votes, 'vote')}: Bradley–Terry rating {joined[0].rating:.0f}."
    ) + (f" Within the sampling error, {some(rivals)} could be first too." if rivals else "")
    return Findings((conclusion, *votes.notes, *arena.notes), {"leaderboard": rows})
