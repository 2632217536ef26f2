"""Simulate benchmarks whose truth is known, and count how often verdicts and intervals are right.

python -m measurements.verdicts [--runs 400] [--only TEXT]
"""

import argparse
import time
import zlib
from dataclasses import dataclass, replace

import numpy as np

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.assessment import assess
from harmony_assets.method.entropy import harmony_value
from harmony_assets.method.settings import StatisticsSettings


@dataclass(frozen=True)
class Scenario:
    name: str
    n: int
    k: int = 8
    mean: float = 0.6
    spread: float = 0.0  # the true scores' weighted standard deviation
    drop: float = 0.0  # how far one subdomain lies below the rest
    size_ratio: float = 1.0  # the largest subdomain over the smallest
    families: tuple[int, ...] = ()  # their sizes; the other items are on their own
    strays: float = 0.0  # the share of items moved to a random subdomain, so that families span them
    correlation: float = 0.5  # within a family
    fractional: bool = False


@dataclass(frozen=True)
class Rates:
    uneven: float
    even: float
    harmony_covered: float
    subdomains_covered: float
    weakest_covered: float


FEW_BIG = (60, 40, 25, 10, 10, 5, 5, 5)
MIXED = (1, 2, 3, 5, 9, 20) * 25
LAYOUTS = (
    Scenario("Independent items", 300),
    Scenario("Independent items", 1000),
    Scenario("Independent items", 3000),
    Scenario("Sizes 1 to 30", 500, size_ratio=30),
    Scenario("Sizes 1 to 30, mean 85%", 500, size_ratio=30, mean=0.85),
    Scenario("3 subdomains", 100, k=3),
    Scenario("20 subdomains, sizes 1 to 5", 1000, k=20, size_ratio=5),
    Scenario("Fractional scores", 300, fractional=True),
    Scenario("Families of 5", 600, families=(5,) * 120),
    Scenario("Families of 20", 960, families=(20,) * 48),
    Scenario("Families of 1 to 20, sizes 1 to 5", 1000, families=MIXED, size_ratio=5),
    Scenario("A few big families", 600, families=FEW_BIG),
    Scenario("Families of 5, scattered", 600, families=(5,) * 120, strays=1.0),
    Scenario("Families of 1 to 20, 30% strays", 1000, families=MIXED, strays=0.3),
    Scenario("A few big families, 30% strays", 600, families=FEW_BIG, strays=0.3),
)
BORDERLINE = (
    Scenario("Spread 0.05", 1000, spread=0.05),
    Scenario("Spread 0.05, families of 5", 3000, spread=0.05, families=(5,) * 600),
    Scenario("Spread 0.05, a few big families", 2000, spread=0.05, families=FEW_BIG),
    Scenario("Spread 0.20", 1000, spread=0.2, mean=0.5),
    Scenario("One of 20 is 25 points down", 2000, k=20, drop=0.25),
)


def simulate(scenario: Scenario, runs: int) -> Rates:
    """The share of runs with each verdict, and with each interval around the truth."""
    rng = np.random.default_rng(zlib.crc32(repr(scenario).encode()))
    return Rates(*np.mean([_run(scenario, rng) for _ in range(runs)], axis=0).tolist())


def _run(scenario: Scenario, rng: np.random.Generator) -> list[float]:
    labels, families = _layout(scenario, rng)
    sizes = np.bincount(labels)
    truth = _truth(scenario, sizes, rng)
    settings = StatisticsSettings()
    result = assess(_scores(scenario, truth[labels], families, rng), labels, settings, families=families)
    assert result.weakest is not None
    return [
        result.verdict == "uneven",
        result.verdict == "even",
        _covers(result.interval, float(harmony_value(sizes, truth, settings.bandwidth))),
        float(np.mean([_covers(s.interval, true) for s, true in zip(result.subdomains, truth, strict=True)])),
        _covers(result.weakest_interval, truth[result.subdomains.index(result.weakest)]),
    ]


def _covers(interval: tuple[float, float] | None, truth: float) -> bool:
    return interval is not None and interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def _layout(scenario: Scenario, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Lay the families end to end in random order, and cut between them near the wanted sizes."""
    sizes = rng.permutation([*scenario.families, *[1] * (scenario.n - sum(scenario.families))])
    shares = np.geomspace(1, scenario.size_ratio, scenario.k)
    homes = np.searchsorted(scenario.n * shares.cumsum() / shares.sum(), sizes.cumsum() - sizes / 2)
    families = np.repeat(np.arange(len(sizes)), sizes)
    strays = rng.random(scenario.n) < scenario.strays
    labels = np.where(strays, rng.permutation(homes[families]), homes[families])
    return np.unique(labels, return_inverse=True)[1], families


def _truth(scenario: Scenario, sizes: Ints, rng: np.random.Generator) -> Floats:
    """Random true scores with exactly the wanted mean and spread, drawn again until all lie in (0, 1)."""
    weights = sizes / sizes.sum()
    while True:
        gaps = rng.standard_normal(len(sizes))
        gaps -= weights @ gaps
        truth = scenario.mean + scenario.spread * gaps / np.sqrt(weights @ gaps**2)
        truth[0] -= scenario.drop
        if truth.min() > 0.01 and truth.max() < 0.99:
            return np.asarray(truth)


def _scores(scenario: Scenario, chances: Floats, families: Ints, rng: np.random.Generator) -> Floats:
    if scenario.fractional:
        return rng.beta(3 * chances, 3 * (1 - chances))
    # Each family has a difficulty, which each of its items takes with probability √correlation.
    shared = rng.random(families.max() + 1)[families]
    follows = rng.random(scenario.n) < scenario.correlation**0.5
    return (np.where(follows, shared, rng.random(scenario.n)) < chances).astype(np.float64)


def _header(*names: str) -> None:
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def _row(scenario: Scenario, *shares: float) -> None:
    print(
        f"| {scenario.name} | {scenario.n:,} | " + " | ".join(f"{s:.1%}" for s in shares) + " |", flush=True
    )


def _coverage(*rates: Rates) -> list[float]:
    table = [(r.harmony_covered, r.subdomains_covered, r.weakest_covered) for r in rates]
    return [min(column) for column in zip(*table, strict=True)]


def _time_one_assessment() -> float:
    rng = np.random.default_rng(0)
    scores, labels = (rng.random(14_000) < 0.6).astype(np.float64), rng.integers(57, size=14_000)
    start = time.process_time()
    assess(scores, labels, StatisticsSettings())
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="per uneven scenario; flat ones get 2.5 times")
    parser.add_argument("--only", default="", help="keep the scenarios whose name has this text")
    arguments = parser.parse_args()
    covered = ("H covered", "Subdomains covered", "Weakest covered")
    _header("Layout", "Items", "Flat: `uneven`", "Flat: `even`", "Spread 0.10: `uneven`", *covered)
    for scenario in (s for s in LAYOUTS if arguments.only in s.name):
        flat = simulate(scenario, int(2.5 * arguments.runs))
        uneven = simulate(replace(scenario, spread=0.1), arguments.runs)
        _row(scenario, flat.uneven, flat.even, uneven.uneven, *_coverage(flat, uneven))
    _header("Truth", "Items", "`uneven`", "`even`", *covered)
    for scenario in (s for s in BORDERLINE if arguments.only in s.name):
        rates = simulate(scenario, arguments.runs)
        _row(scenario, rates.uneven, rates.even, *_coverage(rates))
    print(f"\n14,000 items in 57 subdomains take {_time_one_assessment():.2f} s.")


if __name__ == "__main__":
    main()
