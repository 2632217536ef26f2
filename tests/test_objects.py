"""Models and benchmarks that are given to `score` as objects."""

import random

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from harmony_assets import HarmonyError, compare, results, score
from harmony_assets.models.hf.borrowing import borrowed
from harmony_assets.models.hf.scorer import Scorer
from tests.quizzes import quiz_rows
from tests.tiny_models import tiny_checkpoint

ROWS = quiz_rows(30)


def loaded(folder, **options):
    return AutoModelForCausalLM.from_pretrained(folder, **options), AutoTokenizer.from_pretrained(folder)


def likelihoods(result):
    return np.array(result.to_pandas().log_likelihoods.tolist())


def state_of(model, tokenizer):
    """All that scoring might disturb. Objects count by their identity."""
    return {
        "modules": [
            (name, id(one), {k: id(v) for k, v in vars(one).items()}) for name, one in model.named_modules()
        ],
        "modes": [one.training for one in model.modules()],
        "weights": [
            (one.data_ptr(), one._version, one.requires_grad, id(one.grad)) for one in model.parameters()
        ],
        "gradients": [one.grad is None or one.grad.sum().item() for one in model.parameters()],
        "config": (model.config.to_json_string(), model.config._attn_implementation),
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "random": (random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()),  # noqa: NPY002
        "threads": (torch.get_num_threads(), torch.is_grad_enabled()),
    }


@pytest.mark.parametrize("architecture", ["gpt2", "gemma2"])
def test_a_model_in_training_scores_as_its_checkpoint_does_and_is_left_as_it_was(tmp_path, architecture):
    folder = tiny_checkpoint(tmp_path / "saved", architecture)
    model, tokenizer = loaded(folder)
    model.train().get_input_embeddings().eval().requires_grad_(False)
    tokens = tokenizer("What melts ice?", return_tensors="pt", truncation=True, max_length=5).input_ids
    model(tokens, labels=tokens).loss.backward()
    before = state_of(model, tokenizer)
    (result,) = score(model, ROWS, tokenizer=tokenizer)
    assert state_of(model, tokenizer) == before
    assert "unpacked" not in result.flags
    np.testing.assert_allclose(likelihoods(result), likelihoods(score(folder, ROWS)[0]), atol=1e-5)


def test_the_pass_runs_on_the_very_same_weights_and_a_failure_undoes_it_too(tiny, monkeypatch):
    (model, tokenizer), seen = loaded(tiny), []

    def failing(self, *_, **__):
        seen.extend(weight.data_ptr() for weight in self._model.parameters())
        raise HarmonyError("It broke.")

    monkeypatch.setattr(Scorer, "run", failing)
    before = state_of(model.train(), tokenizer)
    with pytest.raises(HarmonyError, match="It broke"):
        score(model, ROWS, tokenizer=tokenizer)
    assert state_of(model, tokenizer) == before
    assert sorted(seen) == sorted(weight.data_ptr() for weight in model.parameters())


def test_other_weights_are_another_model_and_the_same_are_not_run_again(tiny, cli, monkeypatch):
    model, tokenizer = loaded(tiny, dtype=torch.bfloat16)
    (first,) = score(model, {"quiz": ROWS}, tokenizer=tokenizer)
    with monkeypatch.context() as patch:
        patch.delattr(Scorer, "run")
        assert score(model, "quiz", tokenizer=tokenizer) == [first]
    with torch.no_grad():
        model.get_input_embeddings().weight[-1, -1] += 1
    (second,) = score({"later": model}, "quiz", tokenizer=tokenizer)
    assert (first.model[:5], first.precision, second.model) == ("tiny-", "bf16", "later")
    assert first.checkpoint != second.checkpoint
    assert compare(first.model, "later").outcome == "ok"
    assert [cli(*words).code for words in (["report"], ["show"], ["score", "-m", "later", "-b", "quiz"])] == [
        0
    ] * 3
    assert "later was scored in memory" in cli("score", "-m", "later", "-b", "quiz.n9").err


def test_an_owners_hook_on_the_output_head_counts(tiny):
    model, tokenizer = loaded(tiny)
    model.lm_head.register_forward_hook(lambda head, inputs, logits: 0 * logits)
    (result,) = score(model, ROWS, tokenizer=tokenizer, subdomains="groups")
    tokens = likelihoods(result) / -np.log(model.config.vocab_size)  # if every token is equally likely
    np.testing.assert_allclose(tokens, tokens.round(), atol=1e-4)


def test_a_compiled_model_is_the_model_inside_it(tiny):
    model, tokenizer = loaded(tiny)
    with borrowed(torch.compile(model, backend="eager"), tokenizer, None) as wrapped:
        assert wrapped.model is model


def test_an_adapter_that_is_switched_off_is_another_model(tiny):
    from peft import LoraConfig, get_peft_model

    model, tokenizer = loaded(tiny)
    tuned = get_peft_model(model, LoraConfig(target_modules=["q_proj"], init_lora_weights=False))
    with (
        borrowed(tuned, tokenizer, None) as on,
        tuned.disable_adapter(),
        borrowed(tuned, tokenizer, None) as off,
    ):
        assert on.id != off.id


def test_every_kind_of_table_gives_the_items_of_its_file(tiny, quiz):
    from datasets import ClassLabel, Dataset

    rows, options = quiz_rows(90), {"subdomains": "groups"}
    frame = pd.DataFrame(rows).set_index("id").assign(choices=lambda own: own.choices.map(np.array))
    labelled = Dataset.from_list(rows).cast_column("answer", ClassLabel(names=list("xyz")))
    shuffled = labelled.select(range(89, -1, -1)).select(range(89, -1, -1))
    scored = score(tiny, {"list": rows, "frame": frame, "data set": shuffled}, **options)
    assert [result.benchmark for result in scored] == [
        "list.on-groups",
        "frame.on-groups",
        "data-set.on-groups",
    ]
    columns = ["item_id", "question", "answer", "item_group", "score"]
    for result in scored:
        assert result.to_pandas()[columns].equals(score(tiny, quiz, **options)[0].to_pandas()[columns])


def test_a_bad_table_names_its_row_and_leaves_the_earlier_one_and_forgetting_erases_it(tiny, cli, tmp_path):
    score(tiny, {"quiz": ROWS}, subdomains="groups")
    (file,) = (folder := tmp_path / "home" / "store" / "tables").iterdir()
    kept, bad = file.read_bytes(), [*ROWS[:2], ROWS[2] | {"question": None}]
    for table, name in (({"quiz": bad}, "quiz"), (bad, "The table")):
        with pytest.raises(HarmonyError, match=f"^{name}, row 3: "):
            score(tiny, table)
    assert [path.read_bytes() for path in folder.iterdir()] == [kept]
    assert cli("forget", "-b", "quiz.on-groups", "--yes").code == 0
    assert (list(folder.iterdir()), results()) == ([], [])


def test_what_cannot_be_scored_in_memory_is_refused_with_a_way_out(tiny):
    from datasets import Dataset, DatasetDict

    model, tokenizer = loaded(tiny)
    score(tiny, ROWS, subdomains="groups")
    cases = {
        "needs its tokenizer": (model, ROWS, {"tokenizer": None}),
        "with tokenizer=": ((model, tokenizer), ROWS, {}),
        "only for a model in memory": (tiny, ROWS, {}),
        "output head": (model.model, ROWS, {}),
        "its own precision": (model, ROWS, {"precision": "bf16"}),
        "another model called tiny": ({"tiny": model}, ROWS, {}),
        "the splits test": (model, DatasetDict(test=Dataset.from_list(ROWS)), {}),
        "list of dicts": (model, {"question": ["Why?"], "answer": ["So"]}, {}),
    }
    for message, (models, benchmarks, options) in cases.items():
        with pytest.raises(HarmonyError, match=message):
            score(models, benchmarks, **{"tokenizer": tokenizer} | options)
    next(model.parameters()).ds_id = 0
    with pytest.raises(HarmonyError, match="sharded"):
        score(model, ROWS, tokenizer=tokenizer)
