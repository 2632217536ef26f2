from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.ranking import intervals, rules
from harmony_assets.studies.leaderboard.ranking.arena import RIDGE, rate_votes
from harmony_assets.studies.leaderboard.ranking.board import rank
from harmony_assets.studies.leaderboard.ranking.records import Aggregate, Column, Grid, RankOptions, Vote

POINTS = 400 / np.log(10)


def logistic_ratings(models, votes, ridge):
    design = np.array([[(m == vote.first) - (m == vote.second) for m in models] for vote in votes])
    outcomes = np.array([vote.outcome for vote in votes])
    fitted = LogisticRegression(C=1 / ridge, fit_intercept=False, tol=1e-12, max_iter=1000).fit(
        np.vstack([design, design]), np.repeat([1, 0], len(votes)), np.concatenate([outcomes, 1 - outcomes])
    )
    return dict(zip(models, 1000 + POINTS * (fitted.coef_[0] - fitted.coef_.mean()), strict=True))


def random_votes(count):
    rng = np.random.default_rng(0)
    pairs = [rng.choice(6, 2, replace=False) for _ in range(count)]
    return [Vote(f"m{i}", f"m{j}", rng.binomial(2, expit((i - j) / 2)) / 2) for i, j in pairs]


def random_grid(size, missing):
    rng, models = np.random.default_rng(0), tuple(f"m{row}" for row in range(size))
    scores = (rng.uniform(0.3, 0.6, size) + rng.uniform(0, 0.2, (4, size))).round(2)
    results = [
        {m: Aggregate(s, 500) for m, s in zip(models, row, strict=True) if rng.random() > missing}
        for row in scores
    ]
    return Grid(models, tuple(Column(f"b{index}", {}, each) for index, each in enumerate(results)))


def test_ratings_from_votes_are_those_of_a_logistic_regression():
    votes = random_votes(300)
    found = {each.model: each.rating for each in rate_votes(votes).ratings}
    assert found == pytest.approx(logistic_ratings(list(found), votes, RIDGE), abs=0.01)


@pytest.mark.parametrize("direct_up_to", [0, 300])
def test_ratings_from_benchmarks_are_those_of_a_logistic_regression(direct_up_to, monkeypatch):
    monkeypatch.setattr(rules, "DIRECT_UP_TO", direct_up_to)
    grid = random_grid(9, missing=0.25)
    games = [
        Vote(one, other, (np.sign(first.score - second.score) + 1) / 2)
        for column in grid.benchmarks
        for (one, first), (other, second) in combinations(column.aggregates.items(), 2)
    ]
    games += [Vote(*pair, 0.5) for pair in {(game.first, game.second) for game in games}]
    found = {
        row.model: row.standings["bradley_terry"].value
        for row in rank(grid, RankOptions(missing="available")).rows
    }
    assert found == pytest.approx(logistic_ratings(list(found), games, 1e-9), abs=0.01)


def test_holding_many_rivals_still_gives_nearly_the_intervals_of_refitting(monkeypatch):
    def ends():
        return np.array([row.standings["bradley_terry"].interval for row in rank(random_grid(101, 0)).rows])

    held = ends()
    monkeypatch.setattr(intervals, "REFIT_UP_TO", 101)
    refitted = ends()
    assert not np.array_equal(held, refitted)
    assert (np.abs(held - refitted) < 0.1 * np.diff(refitted)).all()


def test_between_two_models_the_interval_is_that_of_the_log_odds():
    best, _ = rate_votes([Vote("a", "b", 1, 6000), Vote("b", "a", 1, 4000)]).ratings
    expected = 1000 + POINTS / 2 * (np.log(1.5) + np.array([-1.96, 1.96]) * np.sqrt(1 / 6000 + 1 / 4000))
    assert best.interval == pytest.approx(expected, abs=0.01)
    assert (best.wins, best.ties, best.losses, best.rank_interval) == (6000, 0, 4000, (1, 1))


def test_copies_of_a_vote_in_one_cluster_are_no_more_evidence_than_the_vote():
    votes = random_votes(600)
    copied = [Vote(v.first, v.second, v.outcome, 10, str(index)) for index, v in enumerate(votes)]
    widths = [[np.ptp(each.interval) for each in rate_votes(given).ratings] for given in (votes, copied)]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)


@pytest.mark.parametrize(("per_prompt", "weighted"), [(1, False), (4, False), (1, True), (4, True)])
def test_the_intervals_of_graded_votes_hold_95_times_in_100(per_prompt, weighted):
    rng, held = np.random.default_rng(0), []
    truth = 1000 + POINTS / 2 * np.log(0.7 / 0.3)
    for _ in range(400):
        chances = rng.beta(1.4, 0.6, 80).repeat(per_prompt)  # each prompt has its own, with a mean of 0.7
        shares = (chances + (rng.random(len(chances)) < chances)) / 2
        weights = rng.choice([1, 3], len(shares)) if weighted else np.ones(len(shares))
        votes = [
            Vote("a", "b", share, 1, str(at // per_prompt), weight)
            for at, (share, weight) in enumerate(zip(shares, weights, strict=True))
        ]
        low, high = rate_votes(votes).ratings[0].interval
        held.append(low < truth < high)
    assert 0.925 <= np.mean(held) <= 0.98


def test_the_order_of_votes_changes_nothing_and_twins_tie():
    votes = random_votes(100)
    votes += [Vote(v.first.replace("m0", "twin"), v.second.replace("m0", "twin"), v.outcome) for v in votes]
    arena = rate_votes(votes)
    assert rate_votes(votes[::-1]) == arena
    assert (
        len({(each.rating, each.rank, each.tier) for each in arena.ratings if each.model in ("m0", "twin")})
        == 1
    )


@pytest.mark.parametrize("count", [3, 10**7])
def test_a_model_that_always_wins_has_a_finite_rating_and_a_note(count):
    arena = rate_votes([Vote("a", "b", 1, count), Vote("b", "c", 0.5, count)])
    assert 1000 < arena.ratings[0].rating < arena.ratings[0].interval[1] < 5000
    assert arena.notes == ("Won or lost every vote, so a prior sets how far out the rating lies: a.",)


def test_disconnected_votes_are_ranked_apart():
    arena = rate_votes([Vote("a", "b", 1), Vote("x", "y", 0, 5), Vote("y", "z", 1, 5)])
    found = [(each.model, each.component, each.rank) for each in arena.ratings]
    assert found == [("y", 1, 1), ("x", 1, 2), ("z", 1, 2), ("a", 2, 1), ("b", 2, 2)]
    assert "disconnected" in arena.notes[0]
    assert arena.ratings[-1].interval is None


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        ([], "no votes"),
        ([Vote("a", "b", 1), Vote("a", "a", 1)], "Vote 2 sets a against itself"),
        ([Vote("a", "b", 2)], "outcome 2"),
        ([Vote("a", "b", 1, -1)], "count -1"),
    ],
)
def test_a_bad_vote_is_named(votes, message):
    with pytest.raises(HarmonyError, match=message):
        rate_votes(votes)
