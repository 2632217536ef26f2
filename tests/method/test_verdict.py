"""Seeded simulations. The quick ones allow for their own noise; the slow ones hold the targets."""

from dataclasses import replace

import numpy as np
import pytest

from harmony_assets import harmony
from harmony_assets.method.verdict import find_caveats
from measurements.verdicts import FEW_BIG, LAYOUTS, MIXED, Scenario, coverage, verdict_rates

QUICK = (
    Scenario("Sizes 1 to 30", 300, size_ratio=30),
    Scenario("Families of 20", 480, families=(20,) * 24),
    Scenario("A few big families", 400, families=FEW_BIG),
    Scenario("Spanning families", 1000, families=MIXED, strays=0.3),
)


def name(scenario):
    return f"{scenario.name}, {scenario.n}"


@pytest.mark.parametrize("scenario", QUICK, ids=name)
def test_flat_scores_are_seldom_uneven(scenario):
    assert verdict_rates(scenario, 300)[0] <= 0.085


def test_a_thousand_items_find_a_spread_of_ten_points():
    assert verdict_rates(Scenario("Uneven", 1000, spread=0.1), 100)[0] >= 0.98


def test_three_thousand_flat_items_are_even():
    assert verdict_rates(Scenario("Flat", 3000), 100)[1] >= 0.97


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("Independent", 1000, spread=0.05),
        Scenario("Lopsided noise", 600, spread=0.05, mean=0.85, families=FEW_BIG, correlation=1.0),
    ],
    ids=name,
)
def test_a_spread_that_matters_is_seldom_even(scenario):
    assert verdict_rates(scenario, 200)[1] <= 0.1


@pytest.mark.parametrize("scenario", QUICK, ids=name)
def test_intervals_cover_the_truth(scenario):
    assert coverage(replace(scenario, spread=0.08), 60).min() >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("scenario", LAYOUTS, ids=name)
def test_every_layout_meets_the_targets(scenario):
    assert verdict_rates(scenario, 2000)[0] <= 0.06
    harmony, subdomains, weakest = coverage(replace(scenario, spread=0.1), 200)
    assert min(harmony, weakest) >= 0.93
    assert subdomains >= 0.92


def at_chance(right, n, chance=0.25, families=None):
    return find_caveats(1.0 * (np.arange(n) < right), np.full(n, chance), None, None, families)


@pytest.mark.parametrize(("right", "n"), [(0, 100), (25, 100), (31, 100), (1, 1)])
def test_a_score_that_guessing_could_reach_is_at_chance(right, n):
    assert "not clearly better than guessing (25.0%)" in at_chance(right, n)["at_chance"]


@pytest.mark.parametrize(("right", "n"), [(36, 100), (100, 100), (3000, 10_000)])
def test_a_score_beyond_guessing_is_not_flagged(right, n):
    assert at_chance(right, n) == {}


@pytest.mark.parametrize(("right", "chance"), [(200, None), (2700, 0.25)])
def test_flat_scores_near_the_floor_are_not_even(right, chance):
    groups = np.arange(10_000) % 4
    low, higher = (
        harmony(np.arange(10_000) < count, groups, chance=chance) for count in (right, right + 400)
    )
    assert (low.verdict, higher.verdict) == ("inconclusive", "even")
    assert "no room for an area to be weaker" in low.reason


def test_two_lucky_coin_flips_are_at_chance():
    assert "at_chance" in at_chance(2, 2, chance=0.5)


def test_a_lead_that_rests_on_a_few_families_is_at_chance():
    assert at_chance(40, 100) == {}
    assert "at_chance" in at_chance(40, 100, families=np.arange(100) // 20)


def test_a_model_that_ties_every_choice_is_at_chance():
    assert "at_chance" in find_caveats(np.full(90, 1 / 3), np.full(90, 1 / 3), None, None)


@pytest.mark.parametrize(
    ("said_yes", "key_yes", "flagged"), [(99, 47, True), (99, 85, True), (80, 47, False), (99, 95, False)]
)
def test_one_answer_to_everything_is_flagged_unless_the_key_is_like_that(said_yes, key_yes, flagged):
    predictions, answers = (["yes"] * count + ["no"] * (100 - count) for count in (said_yes, key_yes))
    assert ("same_answer" in find_caveats(np.ones(100), None, predictions, answers)) == flagged


def test_absent_predictions_are_not_one_answer():
    assert find_caveats(np.ones(50), None, [None] * 50, [0, 1] * 25) == {}
