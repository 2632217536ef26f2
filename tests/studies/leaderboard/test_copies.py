import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from harmony_assets.studies.leaderboard.copies import near_copies
from harmony_assets.studies.leaderboard.ranking.records import Column
from tests.shared_data import DATA, needs_data


def copies(**scores):
    return near_copies(
        [Column("quiz", {name: np.asarray(own, float) for name, own in scores.items()})], list(scores)
    )


@pytest.mark.parametrize("flipped", [0, 10, 20, 25, 40, 300])
def test_a_copy_is_one_with_a_kappa_of_095(flipped):
    first = np.random.default_rng(0).random(1000) < 0.7
    second = first ^ (np.arange(1000) < flipped)
    expected = (
        {"b": ("a", pytest.approx(1 - flipped / 1000))} if cohen_kappa_score(first, second) >= 0.95 else {}
    )
    assert copies(a=first, b=second) == expected


def test_two_models_that_get_nearly_all_or_none_right_are_not_copies():
    assert copies(a=np.arange(1000) > 2, b=np.arange(1000) > 2, c=np.zeros(1000), d=np.zeros(1000)) == {}


@needs_data
def test_of_helms_ten_models_only_the_known_copy_is_flagged():
    table = pd.read_parquet(DATA / "harness-logs/per-item/mmlu_helm_10_models.parquet")
    found = copies(**table.pivot(index="row", columns="model", values="correct"))
    assert {model: first for model, (first, _) in found.items()} == {
        "writer_palmyra-x-v3": "google_text-unicorn@001"
    }
