"""Seeded simulations. The quick ones allow for their own noise; the slow ones hold the targets."""

from dataclasses import replace

import pytest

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
