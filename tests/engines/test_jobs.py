import threading
import time

import pytest

from harmony_assets.engines import jobs
from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Prompt
from harmony_assets.models.hf.encoding import Encoder
from tests.models.hf.reference import ask, collect, scorer_for

PROMPTS = [ask(f"Is it {n}?", ["yes", "no"], f"item-{n}") for n in range(12)]


@pytest.fixture(autouse=True)
def _short_ranges(monkeypatch):
    monkeypatch.setattr(jobs, "RANGE_ITEMS", 4)


def results(scorer, prompts):
    job = jobs.Job(jobs.scores_and_distributions, None, None, range(len(prompts)), prompts.__getitem__)
    return (result for arrival in jobs.run_job(scorer, job) for result in arrival)


def test_the_next_range_is_tokenised_while_the_model_runs_and_changes_no_bit(tiny, monkeypatch):
    scorer, encode = scorer_for(tiny), Encoder.encode
    expected = [item for at in (0, 4, 8) for item in collect(scorer, PROMPTS[at : at + 4])[0]]
    running, ready, encoded = threading.Event(), threading.Event(), []

    def encode_meanwhile(encoder, prompt):
        assert prompt.item_id != "item-4" or running.wait(10)
        encoded.append(prompt.item_id)
        if prompt.item_id == "item-7":
            ready.set()
        return encode(encoder, prompt)

    def wait_in_the_model(*_):
        assert running.is_set() or len(encoded) == 4
        running.set()
        assert ready.wait(10)

    monkeypatch.setattr(Encoder, "encode", encode_meanwhile)
    scorer._model.register_forward_pre_hook(wait_in_the_model)
    assert [item for result in results(scorer, PROMPTS) for item in result.batch.items] == expected
    assert encoded == [prompt.item_id for prompt in PROMPTS]


def test_a_bad_item_in_a_later_range_loses_none_of_the_earlier_ones(tiny):
    arriving = results(scorer_for(tiny), [*PROMPTS[:5], Prompt("empty", ())])
    assert len(next(arriving).batch.items) == 4
    with pytest.raises(HarmonyError, match="Item empty has no choices"):
        next(arriving)


def test_waiting_for_the_tokeniser_counts_as_time_of_the_pass(tiny, monkeypatch):
    scorer, encode = scorer_for(tiny), Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *given: time.sleep(0.3) or encode(*given))
    (result,) = results(scorer, PROMPTS[:1])
    assert result.seconds > 0.2
