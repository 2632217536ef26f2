"""Models that cannot be packed, against a plain forward pass and transformers' own `generate`."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from harmony_assets.models.base import Option, Prompt
from harmony_assets.models.hf import decoding, forward, padding
from tests.models.hf.reference import (
    EXAMPLES,
    PROMPTS,
    Reference,
    ask,
    ask_openly,
    assert_matches_reference,
    assert_resumes,
    collect,
    scorer_for,
)
from tests.tiny_models import HYBRIDS, UNPACKABLE

CARRYING = [*HYBRIDS, "bloom"]
CLOZE = [ask(f"{n} " + "ice " * n, ["the sun", "the", str(n)], examples=EXAMPLES) for n in range(5)]
OPEN = [
    ask_openly("ice " * (n * n % 11), examples=examples, stop=(), max_new_tokens=2 + n)
    for examples in ("", EXAMPLES)
    for n in range(1, 6)
]


def lettered(question, examples=""):
    """Each letter is one token, and none is the item's own text."""
    (option,) = ask(question, [""], examples=examples).options
    return Prompt("item", tuple(Option(option.context, letter, option.own[:1]) for letter in "ABCD"))


def shapes_read(scorer):
    """A list that gets the (rows, tokens) of each forward pass from now on."""
    shapes = []
    scorer._model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: shapes.append(tuple(inputs[0].shape))
    )
    return shapes


@pytest.mark.parametrize("architecture", UNPACKABLE)
def test_padded_rows_match_a_plain_pass_at_any_batch_size(tiny, architecture, monkeypatch):
    scorers = [scorer_for(tiny(architecture), batch_tokens=size) for size in (1, None)]
    for scorer in scorers:
        collect(scorer, CLOZE[:1])  # its checks
        assert scorer.fallback_reason
    monkeypatch.delattr(forward, "plain_logits")
    assert_matches_reference(tiny(architecture), scorers, [*PROMPTS, *CLOZE, lettered("Who?", EXAMPLES)])


@pytest.mark.parametrize("architecture", CARRYING)
def test_lettered_items_take_one_row_each_after_examples_that_are_read_once(tiny, architecture):
    scorer, tokenizer = scorer_for(tiny(architecture)), Reference(tiny(architecture)).tokenizer
    collect(scorer, [lettered("Checked?", EXAMPLES[10:])])
    shapes = shapes_read(scorer)
    collect(scorer, [lettered(f"Is it {n}?", EXAMPLES) for n in range(8)])
    examples, whole = (
        len(tokenizer.encode(EXAMPLES + text)) for text in ("Question", "Question: Is it 1?\nAnswer:")
    )
    assert shapes == [(1, examples), (8, whole - examples)]


@pytest.mark.parametrize(
    "architecture", [*CARRYING, "gemma3n_text", "gemma4_text", "deepseek_v3", "qwen3_vl"]
)
def test_responses_written_together_are_those_of_generate(tiny, architecture, monkeypatch):
    monkeypatch.delattr(decoding, "write_alone")
    reference, scorer = Reference(tiny(architecture)), scorer_for(tiny(architecture), batch_tokens=100)
    items, distributions = collect(scorer, OPEN)
    for prompt, item in zip(OPEN, items, strict=True):
        tokens = torch.tensor([reference.tokenizer.encode(prompt.options[0].context)])
        limit = prompt.generation.max_new_tokens
        written = reference.model.generate(tokens, max_new_tokens=limit, do_sample=False)[
            0, tokens.shape[1] :
        ]
        assert item.response == reference.tokenizer.decode(written, skip_special_tokens=True)
    assert sum(len(item.response) for item in items) > 30
    np.testing.assert_allclose(distributions, [reference.run(prompt)[1] for prompt in OPEN], rtol=2e-4)


def test_equal_prompts_are_written_on_in_one_batch(tiny):
    scorer, prompt = scorer_for(tiny("qwen3_5")), ask_openly("Who?", stop=(), max_new_tokens=4)
    collect(scorer, [prompt])
    shapes = shapes_read(scorer)
    collect(scorer, [prompt] * 5)
    assert shapes[1:] == [(5, 1)] * 3


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_model_that_forgets_its_recurrent_state_is_not_carried_on(tiny, precision, monkeypatch):
    scorer = scorer_for(tiny("qwen3_5"), precision=precision)
    assert scorer._pass._checks.pads(0, cached=True)
    monkeypatch.setattr("transformers.Cache.get_recurrent_state", lambda *_, **__: None)
    monkeypatch.setattr("harmony_assets.models.hf.checks._gap", lambda *_: 0.0)  # too small to be seen
    scorer = scorer_for(tiny("qwen3_5"), precision=precision)
    assert (scorer._pass._checks.pads(0, cached=False), scorer._pass._checks.pads(0, cached=True)) == (
        True,
        False,
    )


def test_a_model_that_padding_disturbs_runs_each_distinct_sequence_alone(tiny, monkeypatch):
    states = padding.padded_states
    monkeypatch.setattr(padding, "padded_states", lambda *given: states(*given).flip(0))
    scorer = scorer_for(tiny("lfm2"))
    assert_matches_reference(tiny("lfm2"), [scorer], PROMPTS[:3] + CLOZE[:2])
    shapes = shapes_read(scorer)
    collect(scorer, [lettered("Who?")])
    assert [rows for rows, _ in shapes] == [1]


def test_a_hybrid_resumes_to_the_bit(tiny):
    prompts = [replace(prompt, unconditional=True) for prompt in CLOZE[:3]] + OPEN[3:7]
    assert_resumes(lambda: scorer_for(tiny("olmo_hybrid"), batch_tokens=16), prompts)
