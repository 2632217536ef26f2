"""The same checks on the CPU and, where there is one, on a CUDA device."""

import random

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from harmony_assets.errors import HarmonyError
from harmony_assets.models.hf import attention, causal, devices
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
from tests.tiny_models import ARCHITECTURES, PACKABLE, SEQ2SEQ, tiny_adapter, tiny_checkpoint

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=cuda)]
MANY = [ask(f"{n} " + "ice " * n, ["the sun", str(n)], examples=EXAMPLES * (n > 15)) for n in range(30)]
OPEN = [
    ask_openly("ice " * n, examples=EXAMPLES, stop=("e",), max_new_tokens=2 + n % 7) for n in range(1, 13)
]


def assert_writes_as_reference(folder, scorer):
    reference = Reference(folder)
    encoded = [(reference.tokenizer.encode(one.options[0].context), one.generation) for one in OPEN]
    assert [item.response for item in collect(scorer, OPEN)[0]] == [reference.write(*one) for one in encoded]


@pytest.mark.parametrize("seed", range(3))
def test_tiled_attention_is_dense_attention_under_any_mask(seed):
    generator, draw = torch.Generator().manual_seed(seed), random.Random(seed).randint
    queries, keys = draw(2, 200), draw(200, 300)
    query = torch.randn((2, 4, queries, 8), generator=generator)
    key, value = torch.randn((2, 2, 2, keys, 8), generator=generator)
    seen = torch.rand((2, 1, queries, keys), generator=generator) < 0.004 * 10**seed
    seen[..., draw(0, keys - 1)] = True
    scores = query.double() @ key.double().repeat_interleave(2, dim=1).mT * 0.3
    expected = scores.masked_fill(~seen, -torch.inf).softmax(-1) @ value.double().repeat_interleave(2, dim=1)
    token = attention._forward.set(attention._Forward(None))
    got, _ = attention._attend(None, query, key, value, (~seen) * torch.finfo().min, scaling=0.3)
    attention._forward.reset(token)
    np.testing.assert_allclose(got, expected.transpose(1, 2), atol=1e-5)


@pytest.mark.parametrize("architecture", ["gemma3_text", "gpt2"])
def test_one_long_row_matches_a_plain_pass(tiny, architecture):
    scorer = scorer_for(tiny(architecture))
    assert_matches_reference(tiny(architecture), [scorer], MANY)
    assert (len(list(scorer.run(MANY))), scorer.fallback_reason) == (2, None)


def test_no_kernel_is_fetched_from_the_hub(tiny, monkeypatch):
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    assert not scorer_for(tiny())._model.use_kernels


@cuda
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_gpu_scores_and_writes_as_a_plain_pass_on_the_cpu(tiny, architecture):
    scorer = scorer_for(tiny(architecture), device="cuda")
    assert_matches_reference(tiny(architecture), [scorer], PROMPTS + MANY)
    assert_writes_as_reference(tiny(architecture), scorer)
    assert (scorer.fallback_reason is None) == (architecture in PACKABLE)
    assert scorer.peak_device_bytes > 0


@cuda
@pytest.mark.parametrize("kind", [*SEQ2SEQ, "adapter", "bf16"])
def test_a_gpu_gives_what_the_cpu_does(tiny, tmp_path, kind):
    if kind == "adapter":
        tiny_adapter(tmp_path / kind, tiny())
    folder = {"adapter": tmp_path / kind, "bf16": tiny()}.get(kind) or tiny(kind)
    precision, tolerance = ("bf16", 0.05) if kind == "bf16" else ("fp32", 1e-4)
    items, distributions = collect(scorer_for(folder, device="cuda", precision=precision), PROMPTS + OPEN)
    expected, exact = collect(scorer_for(folder), PROMPTS + OPEN)
    for item, other in zip(items, expected, strict=True):
        assert item.log_likelihoods == pytest.approx(other.log_likelihoods, rel=tolerance)
        assert item.response == other.response or kind == "bf16"
    assert np.abs(distributions - exact).sum(axis=1).max() < 2 * tolerance


@cuda
def test_a_pass_on_a_gpu_resumes_to_the_bit(tiny):
    assert_resumes(lambda: scorer_for(tiny(), device="cuda", batch_tokens=64), MANY + OPEN)


@pytest.mark.parametrize("device", DEVICES)
def test_a_callers_reduced_precision_is_neither_used_nor_lost(tiny, device):
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with torch.autocast(device, torch.bfloat16):
            items, _ = collect(scorer_for(tiny(), device=device), PROMPTS[:1])
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = before
    assert items[0].log_likelihoods == pytest.approx(Reference(tiny()).run(PROMPTS[0])[0], abs=2e-4)


@pytest.mark.parametrize("architecture", ["llama", "t5"])
def test_batches_shrink_until_they_fit_and_no_item_is_lost(tiny, architecture):
    scorer, refused = scorer_for(tiny(architecture)), []
    expected, distributions = collect(scorer, MANY[:16] + OPEN)

    def scarce(_, inputs):
        if inputs[0].numel() > 130:
            refused.append(inputs[0].numel())
            raise torch.OutOfMemoryError("CUDA out of memory")

    for module in scorer._model.modules():
        if isinstance(module, torch.nn.Embedding) and len(module.weight) > 100:
            module.register_forward_pre_hook(scarce)
    items, got = collect(scorer, MANY[:16] + OPEN)
    assert refused
    for item, other in zip(items, expected, strict=True):
        assert (item.log_likelihoods, item.response) == (pytest.approx(other.log_likelihoods), other.response)
    np.testing.assert_allclose(got, distributions, rtol=2e-4)


@cuda
def test_batches_shrink_on_a_gpu_that_is_really_full(tmp_path, monkeypatch):
    folder = tiny_checkpoint(tmp_path / "wide", intermediate_size=32768)
    scorer, shrunk, shrink = scorer_for(folder, device="cuda"), [], causal.CausalPass.shrink
    monkeypatch.setattr(causal.CausalPass, "shrink", lambda self: shrunk.append(1) or shrink(self))
    expected, _ = collect(scorer, MANY)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(
        (torch.cuda.memory_reserved() + 1.2e8) / torch.cuda.mem_get_info()[1]
    )
    try:
        items, _ = collect(scorer, MANY)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert shrunk
    for item, other in zip(items, expected, strict=True):
        assert item.log_likelihoods == pytest.approx(other.log_likelihoods, rel=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("tied", [False, True])
def test_a_model_that_does_not_fit_is_spread_and_gives_the_same(tmp_path, device, tied):
    folder = tiny_checkpoint(tmp_path / "deep", num_hidden_layers=8, tie_word_embeddings=tied)
    room = f"{AutoModelForCausalLM.from_pretrained(folder).get_memory_footprint() * 6 // 10_000}KB"
    limits = {"0": room, "cpu": "1GB"} if device == "cuda" else {"cpu": room}
    scorer = scorer_for(folder, device="auto", device_map="auto", max_memory=limits)
    assert len(set(scorer._model.hf_device_map.values())) == 2
    assert_matches_reference(folder, [scorer], PROMPTS + MANY[-3:])
    assert_writes_as_reference(folder, scorer)
    assert (scorer.device.partition(":")[0], scorer.fallback_reason) == (device, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_memory": {"cpu": "1GB"}}, "Set model.device_map"),
        ({"device_map": "auto", "max_memory": {"gpu": "1GB"}}, "model.max_memory has gpu"),
        ({"device_map": "auto", "max_memory": {"cpu": "lots"}}, "model.max_memory has cpu"),
    ],
)
def test_limits_that_cannot_apply_are_refused(tiny, options, message):
    with pytest.raises(HarmonyError, match=message):
        scorer_for(tiny(), **options | {"device": "auto"})


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("lines", [(1, 5), (3, 40)])
@pytest.mark.parametrize("transposed", [False, True])
def test_onednn_multiplies_as_torch_does(monkeypatch, lines, transposed):
    monkeypatch.setattr(devices, "prefers_onednn", lambda: True)
    draw = torch.Generator().manual_seed(0)
    inputs, weight, bias = (torch.randn(shape, generator=draw) for shape in ((*lines, 48), (24, 20), (20,)))
    inputs, weight = inputs[..., ::2], weight.T if transposed else weight.T.contiguous()
    expected = inputs.double() @ weight.double().T + bias
    torch.testing.assert_close(
        devices.cpu_linear(inputs, weight, bias), expected.float(), atol=1e-5, rtol=1e-5
    )
