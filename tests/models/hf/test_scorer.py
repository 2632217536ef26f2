import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import Prompt
from harmony_assets.models.hf import causal, forward
from tests.models.hf.reference import (
    PROMPTS,
    Reference,
    ask,
    ask_openly,
    assert_matches_reference,
    assert_resumes,
    collect,
    edit_weights,
    scorer_for,
)
from tests.tiny_models import PACKABLE, tiny_checkpoint


@pytest.mark.parametrize("architecture", PACKABLE)
def test_packed_pass_matches_a_plain_one_at_any_batch_size(tiny, architecture, monkeypatch):
    scorers = [scorer_for(tiny(architecture), batch_tokens=size) for size in (1, 64, None)]
    assert [one.fallback_reason for one in scorers] == [None] * 3
    monkeypatch.delattr(forward, "plain_logits")
    assert_matches_reference(tiny(architecture), scorers)


@pytest.mark.parametrize("architecture", ["gemma2", "gpt2"])
def test_padded_rows_and_blocks_of_logits_change_nothing(tiny, architecture, monkeypatch):
    monkeypatch.setattr(forward, "_CPU_BLOCK", 50)
    monkeypatch.setattr(causal.CausalPass, "_totals", lambda _, items: forward.Totals(items, 37))
    monkeypatch.setattr(causal, "_LONGEST_ROW", 384)
    prompts = [ask(f"{n} " + "ice " * n, ["the sun", str(n)]) for n in range(50)]
    one = scorer_for(tiny(architecture), batch_tokens=8192)
    monkeypatch.delattr(forward, "plain_logits")
    assert [batch.tokens > 1024 for batch in one.run(prompts)] == [True]
    assert_matches_reference(tiny(architecture), [one], prompts)


@pytest.mark.parametrize("architecture", ["bloom", "mamba"])
def test_alibi_and_state_space_models_fall_back_and_say_so(tiny, architecture):
    one = scorer_for(tiny(architecture))
    assert "position ids" in one.fallback_reason
    assert_matches_reference(tiny(architecture), [one], PROMPTS[:3])


def test_the_check_catches_a_window_that_the_model_does_not_apply(tmp_path):
    folder = tiny_checkpoint(tmp_path / "model", "llama", sliding_window=30)
    one = scorer_for(folder)
    assert "differ" in one.fallback_reason
    assert_matches_reference(folder, [one])


def test_the_check_catches_a_head_scaled_in_an_unknown_way(tmp_path):
    folder = tiny_checkpoint(tmp_path / "model", "llama", logit_scale=1.05)
    assert "differ" in scorer_for(folder).fallback_reason


@pytest.mark.parametrize(("architecture", "packs"), [("mistral", True), ("llama", False)])
def test_a_long_window_is_checked_when_an_item_first_exceeds_it(tmp_path, architecture, packs):
    folder = tiny_checkpoint(tmp_path / "model", architecture, sliding_window=140)
    one = scorer_for(folder)
    assert one.fallback_reason is None
    assert_matches_reference(folder, [one], [ask("The sun melts ice. 1 " * 25, ["yes", "no"])])
    assert (one.fallback_reason is None) == packs


def test_a_long_item_does_not_switch_its_neighbours_rope_frequencies(tmp_path):
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    folder = tiny_checkpoint(
        tmp_path / "m", "phi3", rope_parameters=rope, original_max_position_embeddings=64
    )
    assert_matches_reference(folder, [scorer_for(folder)], [PROMPTS[0], ask("ice 1 " * 40, ["yes", "no"])])


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gpt2"])
def test_half_precision_is_packed_and_close_to_fp32(tiny, architecture, precision):
    half = scorer_for(tiny(architecture), precision=precision)
    items, distributions = collect(half, PROMPTS)
    exact_items, exact = collect(scorer_for(tiny(architecture)), PROMPTS)
    assert half.fallback_reason is None
    assert distributions.dtype == np.float32
    np.testing.assert_allclose(distributions.sum(axis=1), 1, atol=1e-5)
    assert 0 < np.abs(distributions - exact).sum(axis=1).max() < 0.05
    for item, other in zip(items, exact_items, strict=True):
        assert item.log_likelihoods == pytest.approx(other.log_likelihoods, rel=0.02)


@pytest.mark.parametrize("distributions", [False, True])
@pytest.mark.parametrize("prompt", [PROMPTS[0], ask_openly("Who?")])
def test_an_overflow_of_fp16_names_the_precisions_that_work(tiny, tmp_path, prompt, distributions):
    def enlarge(weights):
        for name in ("up", "down"):
            weights[f"model.layers.0.mlp.{name}_proj.weight"] *= 1000

    folder = edit_weights(tiny(), tmp_path / "m", enlarge)
    with pytest.raises(HarmonyError, match=r"item item\..*overflowed fp16.*--precision bf16 or fp32"):
        list(scorer_for(folder, precision="fp16").run([prompt], distributions=distributions))
    assert list(scorer_for(folder, precision="bf16").run([prompt], distributions=distributions))


def test_resuming_at_any_batch_gives_the_same_bits(tiny):
    assert_resumes(lambda: scorer_for(tiny(), batch_tokens=80), PROMPTS * 3)


def test_prompts_are_read_only_as_they_are_needed(tiny):
    first = next(scorer_for(tiny()).run([PROMPTS[0]] * 1000 + [Prompt("has no choices", ())]))
    assert len(first.items) < 300


def test_a_shared_passage_is_run_once(tiny):
    passage = "The price rises when there is more demand. " * 10
    one = scorer_for(tiny())
    (alone,) = one.run([ask(passage + "0?", ["yes", "no"])])
    (together,) = one.run([ask(f"{passage}{n}?", ["yes", "no"]) for n in range(5)])
    assert together.tokens < 1.5 * alone.tokens


def test_top_tokens_are_the_distributions_likeliest(tiny):
    (item,), (distribution,) = collect(scorer_for(tiny()), PROMPTS[:1])
    order = np.argsort(-distribution)[:10]
    assert item.top_probabilities == tuple(distribution[order])
    assert item.top_tokens == tuple(Reference(tiny()).tokenizer.decode([token]) for token in order)


def test_a_nan_is_an_error_that_names_its_item_and_not_a_neighbour(tiny, tmp_path):
    (token,) = Reference(tiny()).tokenizer.encode("~", add_special_tokens=False)
    folder = edit_weights(
        tiny(), tmp_path / "m", lambda w: w["model.embed_tokens.weight"][token].fill_(np.nan)
    )
    with pytest.raises(HarmonyError, match=r"NaN.* item culprit\."):
        collect(scorer_for(folder), [PROMPTS[0], ask("a ~ b", ["x", "y"], "culprit"), PROMPTS[1]])


@pytest.mark.parametrize("replacement", [None, torch.ones(3)])
def test_weights_that_would_be_left_random_are_refused(tiny, tmp_path, replacement):
    def change(weights):
        del weights["model.norm.weight"]
        if replacement is not None:
            weights["model.norm.weight"] = replacement

    with pytest.raises(HarmonyError, match=r"model\.norm\.weight.*left random"):
        scorer_for(edit_weights(tiny(), tmp_path / "model", change))


def test_an_encoder_under_a_causal_head_is_refused(tmp_path):
    with pytest.raises(HarmonyError, match="not a causal language model"):
        scorer_for(tiny_checkpoint(tmp_path / "model", "bert"))


def test_a_tokenizer_larger_than_the_model_is_refused(tmp_path):
    with pytest.raises(HarmonyError, match="tokenizer that it was trained with"):
        collect(scorer_for(tiny_checkpoint(tmp_path / "model", vocab_size=100)), PROMPTS)


def test_a_damaged_tokenizer_is_one_message(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "tokenizer.json").write_text('{"version": ')
    with pytest.raises(HarmonyError, match="tokenizer could not be loaded"):
        scorer_for(folder)


def test_pickled_weights_load_once_allowed(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    torch.save(load_file(tiny() / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(HarmonyError, match="--allow-pickle"):
        scorer_for(folder)
    assert_matches_reference(tiny(), [scorer_for(folder, allow_pickle=True)], PROMPTS[:1])


def test_code_that_transformers_has_taken_in_is_neither_needed_nor_run(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text("raise SystemExit('the checkpoint was run')")
    assert_matches_reference(tiny(), [scorer_for(folder)], PROMPTS[:1])


def test_a_checkpoints_own_code_runs_once_trusted(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder = shutil.copytree(tiny(), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"model_type": "homemade"}
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        "class Config(LlamaConfig):\n    model_type = 'homemade'\n"
        "class Model(LlamaForCausalLM):\n    config_class = Config\n"
    )
    assert_matches_reference(tiny(), [scorer_for(folder, trust_remote_code=True)], PROMPTS[:1])


def test_running_out_of_memory_is_transient(tiny, monkeypatch):
    one = scorer_for(tiny())
    monkeypatch.setattr(forward, "packed_states", lambda *_: torch.empty(2**58))
    with pytest.raises(TransientError, match="out of memory"):
        collect(one, PROMPTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda:99"}, "no device.*cpu"),
        ({"precision": "fp8"}, "fp32, bf16 or fp16"),
        ({"batch_tokens": 0}, "1 or more"),
        ({"max_length": 1}, "2 or more"),
    ],
)
def test_impossible_options_are_refused(tiny, options, message):
    with pytest.raises(HarmonyError, match=message):
        scorer_for(tiny(), **options)


def test_loading_and_running_print_nothing(tiny, capfd):
    folder = tiny("gpt2")
    capfd.readouterr()
    collect(scorer_for(folder), [ask("1 " * 400, ["yes", "no"])])
    assert capfd.readouterr() == ("", "")
