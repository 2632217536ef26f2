from types import SimpleNamespace

import numpy as np
import pytest

from harmony_assets import HarmonyError
from harmony_assets.benchmarks.metrics import Mark
from harmony_assets.pipeline import model_pass
from harmony_assets.store import passes
from harmony_assets.store.database import Store


@pytest.mark.parametrize("seconds", [0.3, 7, 19, 45])
def test_a_pass_commits_within_twenty_seconds_or_after_every_batch(seconds, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(model_pass, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def batches():
        for _ in range(200):
            clock.now += seconds
            yield SimpleNamespace(distributions=np.zeros((1, 1)))

    sizes = [len(shard) for shard, _ in model_pass._shards(batches())]
    assert sum(sizes) == 200
    assert max(sizes) == max(1, 20 // seconds)


def test_a_pass_is_never_stored_with_a_gap(tmp_path):
    store, record = Store(tmp_path), passes.Pass("id", "", "", "", "", "")
    with pytest.raises(HarmonyError, match="removed while it ran"):
        passes.add_items(store, record, 5, [passes.ScoredItem({"acc": Mark(1.0)})])
    assert passes.marks(store, "id") == {}
