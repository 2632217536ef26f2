"""A pass that is asked for no distributions."""

from dataclasses import replace

import pytest

from harmony_assets.models.hf import forward
from tests.models.hf.reference import EXAMPLES, PROMPTS, ask, ask_openly, collect, scorer_for

MIXED = [
    *PROMPTS,
    replace(ask("Who?", ["the sun", "a cell"], examples=EXAMPLES), unconditional=True),
    ask("ice " * 300, ["the sun", "water " * 300]),  # both are cut
    ask_openly("Who?", stop=(), max_new_tokens=5),
    ask_openly("What melts ice?", examples=EXAMPLES, stop=(), max_new_tokens=5),
]


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "lfm2", "mamba", "t5"])
def test_it_gives_the_same_scores_and_responses_from_fewer_tokens(tiny, architecture):
    scorer = scorer_for(tiny(architecture), max_length=128)
    full, bare = (list(scorer.run(MIXED, distributions=wanted)) for wanted in (True, False))
    assert all(batch.distributions is None for batch in bare)
    assert sum(batch.tokens for batch in bare) < sum(batch.tokens for batch in full)
    for item, other in zip(
        *([item for batch in one for item in batch.items] for one in (bare, full)), strict=True
    ):
        assert item.log_likelihoods == pytest.approx(other.log_likelihoods, rel=1e-5)
        assert item.unconditional == pytest.approx(other.unconditional, rel=1e-5)
        for name in ("response", "greedy", "token_counts", "truncated"):
            assert getattr(item, name) == getattr(other, name)


@pytest.mark.parametrize("architecture", ["llama", "lfm2"])
def test_the_head_runs_only_where_a_token_is_scored(tiny, architecture, monkeypatch):
    scorer, prompt = scorer_for(tiny(architecture)), ask("What melts ice in the river?", ["the sun"])
    (item,), _ = collect(scorer, [prompt])
    lines, blocks = [], forward.Head.blocks
    monkeypatch.setattr(
        forward.Head, "blocks", lambda head, states: lines.append(len(states)) or blocks(head, states)
    )
    list(scorer.run([prompt], distributions=False))
    assert lines == [2] == list(item.token_counts)
