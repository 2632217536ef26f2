"""Bradley-Terry ratings from votes between two models."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, stdtrit

from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.studies.leaderboard.ranking import rules
from harmony_assets.studies.leaderboard.ranking.intervals import critical_value, places
from harmony_assets.studies.leaderboard.ranking.records import Arena, Rating, Vote, check_alpha
from harmony_assets.studies.leaderboard.ranking.rules import ranks
from harmony_assets.text import some

RIDGE = 1 / 16  # a normal prior with a deviation of 695 points: it keeps an unbeaten model's rating finite


@dataclass(frozen=True)
class _Votes:
    """Arrays with one entry for each distinct vote."""

    models: list[str]
    first: Ints
    second: Ints
    outcomes: Floats
    counts: Floats
    weights: Floats  # their mean over all votes is 1
    clusters: Ints  # -1 for a vote that stands alone

    @property
    def masses(self) -> Floats:
        return self.counts * self.weights

    def by_pair(self, values: Floats) -> Floats:
        """Symmetric totals, with shape (models, models)."""
        size = len(self.models)
        totals = np.bincount(self.first * size + self.second, values, size**2).reshape(size, size)
        return np.asarray(totals + totals.T, dtype=np.float64)

    def by_model(self, firsts: Floats, seconds: Floats) -> Floats:
        size = len(self.models)
        return np.asarray(np.bincount(self.first, firsts, size) + np.bincount(self.second, seconds, size))


def rate_votes(votes: Iterable[Vote], alpha: float = 0.05) -> Arena:
    """Ratings with intervals, ranks and tiers. A tie is half a win for each, and a graded vote shares one.

    >>> arena = rate_votes([Vote("a", "b", 1, count=1000), Vote("a", "b", 0, count=100)])
    >>> [(each.model, round(each.rating), each.tier) for each in arena.ratings]
    [('a', 1200, 1), ('b', 800, 2)]
    """
    check_alpha(alpha)
    counted = [vote for number, vote in enumerate(votes, 1) if _checked(vote, number).count]
    if not counted:
        raise HarmonyError("There are no votes to rate. Give at least one between two models.")
    parts = _components(counted)
    ratings = [each for number, part in enumerate(parts, 1) for each in _rate(_arrays(part), number, alpha)]
    total = sum(vote.count for vote in counted)
    return Arena(tuple(ratings), total, len(parts), alpha, tuple(_notes(ratings, len(parts))))


def _checked(vote: Vote, number: int) -> Vote:
    if vote.first == vote.second:
        raise HarmonyError(f"Vote {number} sets {vote.first} against itself. Leave such votes out.")
    if not 0 <= vote.outcome <= 1:
        raise HarmonyError(f"Vote {number} has the outcome {vote.outcome}. Give one from 0 to 1.")
    if not (0 <= vote.count < math.inf and vote.count == int(vote.count)):
        raise HarmonyError(f"Vote {number} has the count {vote.count}. Give a whole number, 0 or more.")
    if not 0 < vote.weight < math.inf:
        raise HarmonyError(f"Vote {number} has the weight {vote.weight}. Give one above 0.")
    return vote


def _components(votes: Sequence[Vote]) -> list[list[Vote]]:
    """The votes of each set of models that they join, from the largest set to the smallest."""
    pairs = {(vote.first, vote.second) for vote in votes}
    numbers = {model: index for index, model in enumerate(sorted({name for pair in pairs for name in pair}))}
    first, second = np.array([(numbers[left], numbers[right]) for left, right in pairs]).T
    links = coo_array((np.ones(len(pairs)), (first, second)), shape=(len(numbers),) * 2)
    count, labels = connected_components(links, directed=False)
    parts: list[list[Vote]] = [[] for _ in range(count)]
    for vote in votes:
        parts[labels[numbers[vote.first]]].append(vote)
    return [parts[label] for label in np.argsort(-np.bincount(labels), kind="stable")]


def _arrays(votes: Sequence[Vote]) -> _Votes:
    models = sorted({vote.first for vote in votes} | {vote.second for vote in votes})
    numbers = {model: index for index, model in enumerate(models)}
    named = sorted({vote.cluster for vote in votes if vote.cluster is not None})
    clusters: dict[str | None, int] = {None: -1, **{name: index for index, name in enumerate(named)}}
    rows = np.array(
        [
            (numbers[v.first], numbers[v.second], clusters[v.cluster], v.outcome, v.count, v.weight)
            for v in votes
        ]
    )
    rows = rows[np.lexsort(rows.T)].astype(np.float64)  # so that sums do not depend on the votes' order
    first, second, cluster = rows.T[:3].astype(np.int64)
    outcomes, counts, weights = rows.T[3:]
    return _Votes(
        models, first, second, outcomes, counts, weights / np.average(weights, weights=counts), cluster
    )


def _rate(votes: _Votes, component: int, alpha: float) -> list[Rating]:
    """The ratings of one connected set of models, best first."""
    won, tied, lost = (votes.counts * (np.sign(votes.outcomes - 0.5) == sign) for sign in (1, 0, -1))
    wins, ties, losses = votes.by_model(won, lost), votes.by_model(tied, tied), votes.by_model(lost, won)
    gained, conceded = votes.masses * votes.outcomes, votes.masses * (1 - votes.outcomes)
    points, dropped = votes.by_model(gained, conceded), votes.by_model(conceded, gained)
    strengths = rules.fit_bradley_terry(votes.by_pair(votes.masses), points, RIDGE)
    values = rules.elo_ratings(strengths, np.zeros(len(strengths), dtype=np.int64))
    covariance, draws = _covariance(votes, strengths)
    known = draws >= 2
    freedom = np.where(known, draws - 1, np.nan)
    own = covariance.diagonal()
    reaches = -stdtrit(freedom, alpha / 2) * np.sqrt(own * draws / freedom)
    critical = critical_value(len(values), freedom, alpha) * np.sqrt(draws / freedom)
    errors = np.sqrt(np.maximum(np.add.outer(own, own) - 2 * covariance, 0))
    beats = np.subtract.outer(values, values) > np.maximum.outer(critical, critical) * errors
    order, lows, highs = ranks(values), (values - reaches).tolist(), (values + reaches).tolist()
    ratings = [
        Rating(
            model=votes.models[row],
            rating=float(values[row]),
            interval=(lows[row], highs[row]) if known[row] else None,
            rank=int(order[row]),
            rank_interval=interval,
            tier=tier,
            component=component,
            wins=int(wins[row]),
            ties=int(ties[row]),
            losses=int(losses[row]),
            win_rate=float(points[row] / (points[row] + dropped[row])),
        )
        for row, (interval, tier) in enumerate(places(values, beats, known))
    ]
    return sorted(ratings, key=lambda each: each.rank)


def _covariance(votes: _Votes, strengths: Floats) -> tuple[Floats, Floats]:
    """The centred ratings' sandwich covariance, and how many independent votes each model's are worth."""
    size, games, alone = len(strengths), votes.by_pair(votes.masses), votes.clusters < 0
    chances = expit(strengths[votes.first] - strengths[votes.second])
    residuals, played = votes.outcomes - chances, games.sum(axis=1)
    # Each model gets about one decisive vote's worth more, so that a few ties do not pass for certainty.
    unseen = chances * (1 - chances) * (1 / played[votes.first] + 1 / played[votes.second]) / 2
    squares = votes.by_pair(votes.masses * votes.weights * (alone * residuals**2 + unseen))
    totals = _by_cluster(votes, votes.masses * residuals, -1)
    scatter = np.diag(squares.sum(axis=1) + RIDGE) - squares + (totals.T @ totals).toarray()
    inverse = np.linalg.inv(rules.expected_wins_and_curvature(games, strengths, RIDGE)[1])
    inverse -= inverse.mean(axis=0)
    lone = votes.masses * votes.weights * alone
    sizes = votes.by_model(lone, lone) + _by_cluster(votes, votes.masses, 1).power(2).sum(axis=0).reshape(
        size
    )
    return rules.POINTS**2 * inverse @ scatter @ inverse.T, played**2 / sizes


def _by_cluster(votes: _Votes, values: Floats, second_sign: int) -> coo_array:
    """Totals with shape (clusters, models), over the votes that are in a cluster."""
    kept = votes.clusters >= 0
    where = np.tile(votes.clusters[kept], 2), np.concatenate([votes.first[kept], votes.second[kept]])
    shape = int(votes.clusters.max()) + 1, len(votes.models)
    totals = coo_array((np.concatenate([values[kept], second_sign * values[kept]]), where), shape=shape)
    totals.sum_duplicates()
    return totals


def _notes(ratings: Sequence[Rating], components: int) -> Iterator[str]:
    if components > 1:
        yield (
            f"The votes are disconnected: no chain of them joins these {components} components. "
            "Ratings and ranks compare only within one."
        )
    if extreme := [each.model for each in ratings if each.win_rate in (0, 1)]:
        yield f"Won or lost every vote, so a prior sets how far out the rating lies: {some(extreme, 5)}."
    if unknown := [each.model for each in ratings if each.interval is None]:
        yield f"No interval from fewer than two independent votes: {some(unknown, 5)}."
