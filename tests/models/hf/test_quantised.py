"""Quantised checkpoints, where transformers believes that it has an H100."""

import json

import pytest
import torch
from transformers import AutoConfig
from transformers.quantizers import quantizer_awq, quantizer_finegrained_fp8, quantizer_mxfp4

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import ModelSettings
from harmony_assets.models.hf import kinds
from harmony_assets.models.hf.checkpoints import locate
from tests.models.hf.reference import PROMPTS, assert_matches_reference, edit_weights, scorer_for
from tests.tiny_models import tiny_checkpoint

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


class _WithH100:
    """Stands for torch in a quantiser's module."""

    class cuda:
        is_available = staticmethod(lambda: True)
        get_device_capability = staticmethod(lambda: (9, 0))
        empty_cache = staticmethod(lambda: None)

    def __getattr__(self, name):
        return getattr(torch, name)


@pytest.fixture(autouse=True)
def _h100(monkeypatch):
    for module in (quantizer_awq, quantizer_finegrained_fp8, quantizer_mxfp4):
        monkeypatch.setattr(module, "torch", _WithH100())
    monkeypatch.setattr(quantizer_mxfp4, "is_triton_available", lambda *_: True)
    monkeypatch.setattr(quantizer_mxfp4, "is_kernels_available", lambda: True)
    monkeypatch.setattr(quantizer_awq, "is_gptqmodel_available", lambda: True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def quantised(source, folder, change, **table):
    config = edit_weights(source, folder, change) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"quantization_config": table}))
    return folder


def test_fp8_weights_are_widened_and_multiplied_in_the_precision_that_is_recorded(tiny, tmp_path):
    def shrink(weights):
        for name in [name for name in weights if name.endswith("proj.weight")]:
            weights[f"{name}_scale_inv"] = torch.full([size // 16 for size in weights[name].shape], 1 / 64)
            weights[name] = (weights[name] * 64).to(torch.float8_e4m3fn)

    def round_off(weights):
        for name in [name for name in weights if name.endswith("proj.weight")]:
            weights[name] = (weights[name] * 64).to(torch.float8_e4m3fn).float() / 64

    folder = quantised(tiny(), tmp_path / "fp8", shrink, quant_method="fp8", weight_block_size=[16, 16])
    assert_matches_reference(
        edit_weights(tiny(), tmp_path / "plain", round_off), [scorer_for(folder)], PROMPTS[:2]
    )
    assert {weight.dtype for weight in scorer_for(folder, precision="bf16")._model.parameters()} == {
        torch.bfloat16
    }


def test_mxfp4_experts_are_widened(tmp_path):
    sizes = {"num_local_experts": 2, "num_experts_per_tok": 2, "num_key_value_heads": 2, "head_dim": 8}
    source = tiny_checkpoint(tmp_path / "source", "gpt_oss", **sizes)

    def codes(weights):
        for name in [name for name in weights if name.endswith("_proj")]:
            experts, inputs, outputs = weights[name].shape
            yield (
                name,
                torch.randint(16, (experts, outputs, inputs), generator=torch.Generator().manual_seed(0)),
            )

    def shrink(weights):
        for name, code in codes(weights):
            blocks = (code[..., ::2] + 16 * code[..., 1::2]).to(torch.uint8).unflatten(-1, (-1, 16))
            weights[f"{name}_blocks"] = blocks
            weights[f"{name}_scales"] = torch.full(blocks.shape[:-1], 127 - 4, dtype=torch.uint8)
            del weights[name]

    def spell_out(weights):
        weights |= {name: (E2M1[code] / 16).mT.contiguous() for name, code in codes(weights)}

    folder = quantised(source, tmp_path / "mxfp4", shrink, quant_method="mxfp4")
    assert_matches_reference(
        edit_weights(source, tmp_path / "plain", spell_out), [scorer_for(folder)], PROMPTS[:2]
    )


def test_awq_has_fp16_as_its_own_and_is_not_run_in_it_under_another_name(tiny, tmp_path):
    folder = quantised(tiny(), tmp_path / "awq", lambda _: None, quant_method="awq", bits=4)
    assert locate(str(folder), ModelSettings(), tmp_path).precision == "fp16"
    kinds.fit_quantisation(AutoConfig.from_pretrained(folder), "awq", trusted=False, precision="fp16")
    with pytest.raises(HarmonyError, match="Give --precision fp16"):
        scorer_for(folder, precision="bf16")
