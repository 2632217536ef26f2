"""In a batch the live file stays open for a moment. Nobody else may be the worse for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harmony_assets.store import kept_open, names
from harmony_assets.store.database import Store


def stored(store):
    with store.read() as db:
        return {name for (name,) in db.sql("SELECT id FROM internal.item_sets").fetchall()}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(kept_open, "KEPT_SECONDS", 3600)
    return Store(tmp_path)


def test_a_batch_holds_the_file_between_queries_and_not_after_its_end(store):
    with store.batch():
        names.save_item_set(store, "a", [])
        assert store.is_locked("store")
    assert not store.is_locked("store")
    assert stored(store) == {"a"}
    assert not store.is_locked("store")


def test_another_gets_its_turn_while_the_batch_is_busy_elsewhere_and_then_need_not_wait(
    store, tmp_path, monkeypatch
):
    monkeypatch.setattr(kept_open, "KEPT_SECONDS", 0.5)
    monkeypatch.setattr("harmony_assets.store.database._CONTENDED_SECONDS", 3600)
    other = Store(tmp_path)
    with store.batch():
        with store.transaction():
            names.save_item_set(store, "a", [])
            waiting = (pool := ThreadPoolExecutor(1)).submit(names.save_item_set, other, "b", [])
            with pytest.raises(TimeoutError):
                waiting.result(1)  # a transaction keeps the file past its time
        waiting.result(60)
        pool.shutdown()
        monkeypatch.setattr(kept_open, "KEPT_SECONDS", 3600)
        assert stored(store) == {"a", "b"}
        assert not store.is_locked("store")


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failed_transaction_leaves_nothing_and_the_batch_goes_on(store, failure):
    def fail():
        with store.transaction():
            names.save_item_set(store, "half", [])
            raise failure

    with store.batch():
        names.save_item_set(store, "before", [])
        with pytest.raises(failure):
            fail()
        names.save_item_set(store, "after", [])
    assert stored(store) == {"before", "after"}


def test_threads_lose_no_row_however_often_it_closes(store, monkeypatch):
    monkeypatch.setattr(kept_open, "KEPT_SECONDS", 0.002)
    ids = {str(number) for number in range(120)}
    with store.batch(), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: names.save_item_set(store, name, []), ids))
    assert stored(store) == ids
