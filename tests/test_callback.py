import os
import random
import re
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import mlflow
import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments, set_seed

from harmony_assets import HarmonyCallback, HarmonyError, results, score
from harmony_assets.models.hf.scorer import Scorer
from tests.benchmarks.hub_rows import mirror_with
from tests.docs.pages import ROOT
from tests.placing.exams import sentence
from tests.quizzes import quiz_rows
from tests.tiny_models import tiny_checkpoint

ROWS = quiz_rows(60)


@pytest.fixture(scope="module")
def with_dropout(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("models") / "gpt2", "gpt2")


def noisy_batch(rows):
    """It draws from all three generators, as augmentation may."""
    tokens = torch.tensor([row["input_ids"] for row in rows])
    tokens[0, :3] = torch.tensor([random.randrange(200), np.random.randint(200), torch.randint(200, ())])  # noqa: NPY002
    return {"input_ids": tokens, "labels": tokens}


def trained(folder, out, callbacks, *, lora=False, **arguments):
    set_seed(0)
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    assert model.config.resid_pdrop > 0
    if lora:
        from peft import LoraConfig, get_peft_model

        config = LoraConfig(
            task_type="CAUSAL_LM", target_modules=["c_attn"], lora_dropout=0.2, fan_in_fan_out=True
        )
        model = get_peft_model(model, config)
    usual = {
        "max_steps": 5,
        "learning_rate": 0.01,
        "save_strategy": "no",
        "report_to": "none",
        "use_cpu": True,
    }
    settings = TrainingArguments(
        str(out),
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        disable_tqdm=True,
        **usual | arguments,
    )
    data = [{"input_ids": row} for row in torch.randint(200, (24, 12)).tolist()]
    Trainer(model, settings, noisy_batch, data, processing_class=tokenizer, callbacks=callbacks).train()
    return model, tokenizer


def bits(model):
    return {name: weight.numpy().tobytes() for name, weight in model.state_dict().items()}


@pytest.mark.parametrize(
    "options",
    [{}, {"lora": True, "gradient_checkpointing": True}, {"bf16": True}],
    ids=["full", "lora", "autocast"],
)
def test_training_with_it_gives_bit_for_bit_the_weights_of_training_without(with_dropout, tmp_path, options):
    callback = HarmonyCallback({"quiz": ROWS}, every=3)
    model, tokenizer = trained(with_dropout, tmp_path / "tuned", [callback], **options)
    assert bits(model) == bits(trained(with_dropout, tmp_path / "plain", [], **options)[0])
    assert [result.model for result in callback.results] == [f"tuned/step-{step}" for step in (0, 3, 5)]
    assert len({result.checkpoint for result in callback.results}) == 3
    model.save_pretrained(tmp_path / "saved")
    tokenizer.save_pretrained(tmp_path / "saved")
    (saved,) = score(tmp_path / "saved", "quiz", subdomains="groups")
    np.testing.assert_allclose(
        *(result.to_pandas().log_likelihoods.tolist() for result in (callback.results[-1], saved)), atol=2e-4
    )


@pytest.fixture
def own_mlflow(tmp_path, monkeypatch):
    """The user's MLflow, which no variable of the environment names."""
    from mlflow.tracking import fluent
    from mlflow.tracking._tracking_service import utils

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(utils, "_tracking_uri", f"sqlite:///{tmp_path}/mine.db")
    monkeypatch.setattr(fluent, "_active_experiment_id", None)
    monkeypatch.setattr(fluent, "_last_logged_model_id", None, raising=False)
    yield mlflow.MlflowClient()
    mlflow.end_run()


def test_its_curves_go_to_the_trainers_own_run_and_each_step_is_reviewed(
    with_dropout, tmp_path, own_mlflow, sql
):
    callback = HarmonyCallback({"quiz": ROWS}, every=2)
    trained(with_dropout, tmp_path / "out", [callback], report_to="mlflow", run_name="trial", max_steps=3)
    mlflow.end_run()
    (run,) = own_mlflow.search_runs(["0"])
    points = sorted(
        (point.step, point.value) for point in own_mlflow.get_metric_history(run.info.run_id, "accuracy/quiz")
    )
    assert points == [
        (step, result.accuracy) for step, result in zip((0, 2, 3), callback.results, strict=True)
    ]
    assert any(key.startswith("subdomain/quiz/") for key in run.data.metrics)
    assert "train_loss" in run.data.metrics
    reviewed = sql("SELECT baseline, predecessor FROM regressions WHERE model = 'trial/step-3'")
    assert reviewed == [{"baseline": "trial/step-0", "predecessor": "trial/step-2"}]


@pytest.mark.parametrize("fault", ["no such benchmark", "a bug in the pass"])
def test_a_failure_never_stops_or_changes_the_training(with_dropout, tmp_path, monkeypatch, caplog, fault):
    monkeypatch.setattr(Scorer, "run", lambda *_, **__: 1 / 0)
    callback = HarmonyCallback("nothing.csv" if fault == "no such benchmark" else ROWS, every=3)
    assert bits(trained(with_dropout, tmp_path, [callback])[0]) == bits(
        trained(with_dropout, tmp_path, [])[0]
    )
    assert (caplog.text.count("Harmony could not score step"), callback.results) == (3, [])


def test_only_the_first_process_scores(tmp_path):
    state = SimpleNamespace(is_world_process_zero=False, global_step=0)
    HarmonyCallback(ROWS).on_train_begin(None, state, None, model=None)
    assert not (tmp_path / "home").exists()


def one_of_two_processes(model, folder):
    rank = int(os.environ["RANK"])
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    callback = HarmonyCallback(ROWS, every=3, subdomains="groups")
    assert bits(trained(model, folder, [callback])[0]) == bits(trained(model, folder, [])[0])
    print("scored", len(callback.results), torch.distributed.get_world_size())


@pytest.mark.slow
def test_under_data_parallel_training_one_process_scores_and_both_end_as_without(with_dropout, tmp_path):
    code = (
        f"import tests.test_callback as t; t.one_of_two_processes({str(with_dropout)!r}, {str(tmp_path)!r})"
    )
    shared = {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    with ExitStack() as stack:
        processes = []
        for rank in "01":
            variables = os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank}
            command = [sys.executable, "-c", code]
            processes.append(
                subprocess.Popen(command, env=variables, cwd=ROOT, stdout=subprocess.PIPE, text=True)
            )
            stack.callback(processes[-1].kill)
        said = [process.communicate(timeout=600)[0].splitlines()[-1] for process in processes]
    assert said == ["scored 3 2", "scored 0 2"]


@pytest.mark.slow
def test_the_example_goes_from_a_weak_spot_to_a_comparison(with_dropout, tmp_path):
    """A random model is weak where there are many choices, which here is on law."""
    draw = random.Random(0)
    for name, topic, labels in (("arc_easy", "stars", "AB"), ("arc_challenge", "law", "ABCDEFGH")):
        rows = [
            {"id": f"{name}{at}", "question": sentence(topic, draw), "answerKey": draw.choice(labels)}
            | {"choices": {"label": list(labels), "text": [f"{draw.random():.6f}" for _ in labels]}}
            for at in range(600)
        ]
        mirror_with(tmp_path / "mirror", name, rows)
    options = (
        "--model",
        with_dropout,
        "--sources",
        "arc_easy",
        "arc_challenge",
        "--examples",
        "16",
        "--seeds",
        "1",
    )
    variables = os.environ | {"HARMONY_DATA": str(tmp_path / "mirror"), "PYTHONPATH": str(ROOT)}
    said = subprocess.check_output(
        [sys.executable, ROOT / "examples/cure.py", *options], env=variables, text=True
    )
    assert re.fullmatch(
        r"chosen data: \S+ points, random data: \S+ points on average.", said.splitlines()[-1]
    )
    held_out = results(benchmarks="cure-held-out")
    assert [result.model for result in held_out] == ["cure-chosen-0", "cure-random-0", "gpt2"]
    assert held_out[0].to_pandas().choices.map(len).mean() > 7


def test_a_wrong_argument_is_refused_before_the_training_starts():
    with pytest.raises(HarmonyError, match="every is 0"):
        HarmonyCallback(ROWS, every=0)
    with pytest.raises(HarmonyError, match="Did you mean limit"):
        HarmonyCallback(ROWS, limt=5)
