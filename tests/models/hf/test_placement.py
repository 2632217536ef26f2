"""Every path on a make-believe GPU, which catches a tensor on the wrong device without a real one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from harmony_assets.models.base import ModelSettings, Sampling
from harmony_assets.models.hf import devices, loading, padding
from harmony_assets.models.hf.checkpoints import locate
from harmony_assets.models.hf.messages import quiet
from harmony_assets.models.hf.scorer import Scorer
from tests.models.hf.card import Card, WrongDeviceError
from tests.models.hf.reference import EXAMPLES, PROMPTS, ask, ask_openly, collect, scorer_for

ASKED = [
    *PROMPTS[:3],
    replace(ask("Who?", ["the sun", "a cell"], examples=EXAMPLES), unconditional=True),
    *(ask_openly("ice " * n, examples=EXAMPLES, stop=(), max_new_tokens=1 + n) for n in (1, 3, 2)),
    ask_openly("Who?", stop=(), max_new_tokens=3, sampling=Sampling(0.8, 0.9)),
]


@pytest.fixture(autouse=True)
def _usual_layers(monkeypatch):
    """The models are loaded on the CPU, which could swap their layers for its own."""
    monkeypatch.setattr(devices, "prefers_onednn", lambda: False)


def on_card(card, folder, precision="fp32"):
    """The model's scorer. It is to be used inside `with card`."""
    settings = ModelSettings(precision=precision)
    checkpoint = locate(str(folder), settings, folder.parent / "digests")
    with quiet():
        model = card.take(loading.load_model(checkpoint, settings, "cpu"))
        tokenizer = loading.load_tokenizer(checkpoint, settings)
    with card, torch.no_grad():
        return Scorer("tiny", model, tokenizer, settings)


# Packed with the prefix apart and copied; padded and written in step; written alone; encoder-decoder.
@pytest.mark.parametrize("architecture", ["gemma3_text", "gemma2", "gpt2", "qwen3_5", "bloom", "mamba", "t5"])
def test_no_tensor_is_on_the_wrong_device(tiny, architecture, monkeypatch):
    usual, card = scorer_for(tiny(architecture)), Card(monkeypatch)
    expected, exact = collect(usual, ASKED)
    scorer, text = on_card(card, tiny(architecture)), PROMPTS[1].options[0]
    with card:
        items, distributions = collect(scorer, ASKED)
        list(scorer.run(ASKED, distributions=False))
        token_scores = scorer.token_scores("item", text)
    assert (scorer.device, scorer.fallback_reason) == ("cuda:0", usual.fallback_reason)
    for item, other in zip(items, expected, strict=True):
        assert item.log_likelihoods == pytest.approx(other.log_likelihoods, rel=1e-5)
        assert item.response == other.response
    np.testing.assert_allclose(distributions, exact, rtol=2e-4)
    np.testing.assert_allclose(token_scores, usual.token_scores("item", text), atol=1e-4)


def test_tokens_that_stay_on_the_cpu_are_caught(tiny, monkeypatch):
    card = Card(monkeypatch)
    scorer = on_card(card, tiny("lfm2"))
    monkeypatch.setattr(padding, "input_device", lambda _: torch.device("cpu"))
    with pytest.raises(WrongDeviceError, match="embedding"), card:
        collect(scorer, PROMPTS)


@pytest.mark.parametrize(
    ("precision", "capability", "native"),
    [("bf16", (8, 0), True), ("bf16", (7, 5), False), ("fp16", (7, 0), True)],
)
def test_the_head_uses_16_bit_units_only_on_a_card_that_has_them(
    tiny, monkeypatch, precision, capability, native
):
    expected, _ = collect(scorer_for(tiny()), PROMPTS)
    monkeypatch.setattr(devices, "_cpu_multiplies", lambda _: True)  # so that no layer is swapped
    card = Card(monkeypatch, capability)
    scorer = on_card(card, tiny(), precision)
    with card:
        items, _ = collect(scorer, PROMPTS)
    assert (bool(card.half_products), scorer.fallback_reason) == (native, None)
    for item, other in zip(items, expected, strict=True):
        assert item.log_likelihoods == pytest.approx(other.log_likelihoods, rel=0.02)


@pytest.mark.parametrize(
    ("cards", "options", "offered"),
    [
        ([(8, 0)], {}, ["fp32", "bf16", "fp16"]),
        ([(7, 5)], {}, ["fp32", "fp16"]),
        ([(7, 5), (9, 0)], {"device": "cuda:1"}, ["fp32", "bf16", "fp16"]),
        ([(9, 0), (7, 0)], {"device_map": "auto"}, ["fp32", "fp16"]),
        ([(9, 0)], {"device": "cpu"}, ["fp32"]),
    ],
)
def test_a_device_offers_the_precisions_that_it_multiplies_in(monkeypatch, cards, options, offered):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda card: cards[torch.device(card).index or 0]
    )
    assert devices.offered_precisions(ModelSettings(**options)) == offered
