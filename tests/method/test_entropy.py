import math

import numpy as np
import pytest

from harmony_assets.method.entropy import balance, harmony_ascent, harmony_value


def plain_harmony(sizes, performance, bandwidth):
    weights = [size / sum(sizes) for size in sizes]
    mean = sum(w * score for w, score in zip(weights, performance, strict=True))
    masses = [
        w * math.exp(-(((s - mean) / bandwidth) ** 2)) for w, s in zip(weights, performance, strict=True)
    ]
    return -sum(m / sum(masses) * math.log(m / sum(masses) + 1e-12) for m in masses) / math.log(len(sizes))


@pytest.mark.parametrize(
    ("percentages", "expected"),
    [
        ((50, 50, 50, 50), 1.0),
        ((58, 52, 48, 42), 0.9689),
        ((90, 50, 50, 50), 0.7932),
        ((90, 60, 40, 10), 0.5),
        ((90, 90, 10, 10), 1.0),
    ],
)
def test_four_equal_subdomains_give_the_worked_values(percentages, expected):
    assert harmony_value(np.full(4, 100), np.array(percentages) / 100, 0.1) == pytest.approx(
        expected, abs=5e-5
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_batch_of_draws_matches_the_formula_written_out(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 500, size=rng.integers(2, 30))
    draws, bandwidth = rng.random((5, len(sizes))), rng.uniform(0.05, 0.5)
    expected = [plain_harmony(sizes, draw, bandwidth) for draw in draws]
    assert harmony_value(sizes, draws, bandwidth) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("bandwidth", [1e-3, 1e-300])
def test_a_narrow_kernel_gives_all_the_mass_to_the_nearest_subdomain(bandwidth):
    assert harmony_value(np.full(3, 10), np.array([0.0, 0.7, 1.0]), bandwidth) == 0


def test_balance_is_the_entropy_of_the_sizes():
    assert balance(np.array([50, 25, 25])) == pytest.approx(1.5 / math.log2(3))


def test_the_ascent_points_along_the_numerical_gradient():
    sizes, point = np.array([10, 40, 25, 70]), np.array([0.5, 0.62, 0.7, 0.55])
    steps = 1e-6 * np.eye(4)
    numerical = harmony_value(sizes, point + steps, 0.1) - harmony_value(sizes, point - steps, 0.1)
    ascent = harmony_ascent(sizes, point, 0.1)
    assert ascent / np.linalg.norm(ascent) == pytest.approx(numerical / np.linalg.norm(numerical), abs=1e-6)
