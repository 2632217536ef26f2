from contextlib import ExitStack

import dagster as dg
import pytest

from harmony_assets.defs.resources import MODEL_POOL


@pytest.fixture
def team_instance(monkeypatch):
    """Makes a team's DAGSTER_HOME, whose model pool has one slot. A step that would wait for it fails."""
    with ExitStack() as stack:

        def make(**pools):
            settings = {"concurrency": {"pools": pools}} if pools else {}
            instance = stack.enter_context(dg.instance_for_test(settings))
            storage = instance.event_log_storage
            if "default_limit" not in pools:
                storage.set_concurrency_slots(MODEL_POOL, 1)
            claim = storage.claim_concurrency_slot

            def without_waiting(pool, run, step, priority=None):
                status = claim(pool, run, step, priority)
                assert status.is_claimed, f"{step} would wait for ever"
                return status

            monkeypatch.setattr(storage, "claim_concurrency_slot", without_waiting)
            return instance

        yield make
