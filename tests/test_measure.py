import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.measure import harmony

SCORES = [1] * 90 + [0] * 10 + [1, 0] * 150
GROUPS = ["law"] * 100 + ["art"] * 100 + ["maths"] * 100 + ["biology"] * 100


def test_subdomains_carry_the_callers_labels_in_sorted_order():
    result = harmony(SCORES, GROUPS)
    assert result.value == pytest.approx(0.7932, abs=5e-5)
    assert [(s.label, s.score) for s in result.subdomains] == [
        ("art", 0.5),
        ("biology", 0.5),
        ("law", 0.9),
        ("maths", 0.5),
    ]
    assert result.weakest.label == "art"


@pytest.mark.parametrize("wrap", [tuple, iter, np.array, pd.Series, lambda x: pd.Series(x, dtype="category")])
def test_any_column_of_booleans_gives_what_lists_give(wrap):
    assert harmony(wrap([bool(score) for score in SCORES]), wrap(GROUPS)) == harmony(SCORES, GROUPS)


def test_labels_of_mixed_types_stay_apart():
    result = harmony([1, 0, 1, 0], [1, "1", ("a", 2), 1])
    assert {s.label: s.size for s in result.subdomains} == {1: 2, "1": 1, ("a", 2): 1}


def test_a_wider_bandwidth_forgives_more():
    assert harmony(SCORES, GROUPS, 0.5).value > 0.99


def test_an_item_with_no_family_is_on_its_own():
    assert harmony(SCORES, GROUPS, families=[None, float("nan")] * 200) == harmony(SCORES, GROUPS)
    assert harmony(SCORES, GROUPS, families=GROUPS).verdict == "inconclusive"


@pytest.mark.parametrize("chance", [0.25, np.float32(0.25), [0.25] * 4000])
def test_a_model_at_chance_is_never_even(chance):
    scores, groups = [1, 0, 0, 0] * 1000, np.arange(4000) // 1000
    assert harmony(scores, groups).verdict == "even"
    result = harmony(scores, groups, chance=chance)
    assert result.verdict == "inconclusive"
    assert "guessing" in result.caveats[0]


def test_the_result_is_frozen():
    with pytest.raises(FrozenInstanceError):
        harmony(SCORES, GROUPS).value = 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": ["a"]}, "2 scores but 1 entries in groups"),
        ({"families": [1, 2, 3]}, "3 entries in families"),
        ({"scores": [], "groups": []}, "scores is empty"),
        ({"scores": [1, float("nan")]}, r"scores\[1\] is missing"),
        ({"scores": pd.Series([True, None], dtype="boolean")}, r"scores\[1\] is missing"),
        ({"scores": [85, 40]}, "divide them by 100"),
        ({"scores": [-1, float("inf")]}, "from 0 to 1"),
        ({"scores": ["1", "0"]}, r"scores\[0\] is '1'"),
        ({"scores": {0: 1, 1: 1}}, "of type dict"),
        ({"scores": np.ones((2, 2))}, r"shape \(2, 2\)"),
        ({"groups": pd.DataFrame({"a": [1, 2], "b": [1, 2]})}, "one column"),
        ({"groups": "ab"}, "of type str"),
        ({"groups": ["a", None]}, r"groups\[1\] is missing"),
        ({"groups": np.array([1, np.nan])}, r"groups\[1\] is missing"),
        ({"groups": [["a"], ["b"]]}, "cannot be a label"),
        ({"chance": 25}, "divide them by 100"),
        *[({"bandwidth": bad}, "bandwidth is") for bad in (0, -1, 10, float("nan"), "0.1", None, True)],
    ],
)
def test_bad_input_says_what_to_fix(arguments, message):
    with pytest.raises(HarmonyError, match=message) as raised:
        harmony(**{"scores": [1, 0], "groups": ["a", "b"], **arguments})
    assert isinstance(raised.value, ValueError)


def test_measuring_imports_no_heavy_library():
    code = "import sys, harmony_assets.measure as m; m.harmony([1, 0], [1, 2]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "dagster", "mlflow", "duckdb", "pandas", "sklearn", "scipy.stats"} & set(
        loaded.split()
    )
