"""Fine-tune a small model with the Trainer, and register each checkpoint in MLflow as it is saved.

This trains on the test, on purpose: the text is made from the quartet benchmark, so that its scores move
within minutes. Three domains are taught with their right answers throughout. Half way, history starts
to be taught with wrong ones, as if bad data had entered the mix.

    python examples/finetune.py
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harmony_assets.settings.workspace import Workspace, switch_off_telemetry

switch_off_telemetry()  # MLflow and the hub's client read this when they are imported

import mlflow  # noqa: E402
import torch  # noqa: E402
from transformers import (  # noqa: E402
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from harmony_assets.benchmarks.loading import load_benchmark  # noqa: E402
from harmony_assets.benchmarks.spec import BenchmarkSpec  # noqa: E402
from harmony_assets.errors import HarmonyError  # noqa: E402
from harmony_assets.tracking.client import artifact_root, connect  # noqa: E402

SPOILT = "history"
BATCH = 16
EXPERIMENT = "finetune"


class Lessons(torch.utils.data.IterableDataset[dict[str, list[int]]]):
    """Questions with answers, in the order in which they are trained on. Only the answer has a loss."""

    def __init__(self, tokenizer: Any, count: int) -> None:
        self.tokenizer, self.count = tokenizer, count

    def __iter__(self) -> Iterator[dict[str, list[int]]]:
        items, shuffler = load_benchmark(BenchmarkSpec("quartet")).items, random.Random(0)
        spoilt = [item for item in items if item.group == SPOILT]
        others = [item for item in items if item.group != SPOILT]
        for position in range(self.count):
            # History is learnt first, so that it has something to lose while the others catch up.
            late = position >= self.count / 2
            item = shuffler.choice(spoilt if shuffler.random() < (0.25 if late else 0.6) else others)
            right = item.choices[item.answer or 0]
            answer = min(set(item.choices) - {right}) if late and item.group == SPOILT else right
            prompt = f"Question: {item.question}\nAnswer:"
            tokens, given = self.tokenizer.encode(f"{prompt} {answer}"), len(self.tokenizer.encode(prompt))
            yield {"input_ids": tokens, "labels": [-100] * given + tokens[given:]}


class Register(TrainerCallback):
    """Logs each saved checkpoint as a model, and makes that a version of the registered model."""

    def __init__(self, name: str) -> None:
        self.name = name

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        step = state.global_step
        logged = mlflow.transformers.log_model(
            str(Path(args.output_dir, f"checkpoint-{step}")),
            name=f"checkpoint-{step}",
            task="text-generation",
            step=step,
            pip_requirements=["torch", "transformers"],
        )
        version = mlflow.register_model(logged.model_uri, self.name, tags={"step": str(step)})
        print(f"Step {step} is models:/{self.name}/{version.version}", flush=True)


def use_harmonys_mlflow() -> None:
    """MLFLOW_TRACKING_URI if it is set, else the store in the workspace."""
    workspace = Workspace.find()
    workspace.create()
    client, root = connect(workspace), artifact_root(workspace)
    if client.get_experiment_by_name(EXPERIMENT) is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        client.create_experiment(EXPERIMENT, root and f"{root}/{EXPERIMENT}", kind)
    mlflow.set_tracking_uri(workspace.mlflow_uri)
    mlflow.set_experiment(EXPERIMENT)


def train(options: argparse.Namespace, output: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    arguments = TrainingArguments(
        output_dir=str(output.resolve()),
        run_name=options.name,
        max_steps=options.steps,
        per_device_train_batch_size=BATCH,
        learning_rate=options.learning_rate,
        lr_scheduler_type="constant",
        save_steps=options.save_steps,
        save_only_model=True,
        logging_steps=max(1, options.save_steps // 3),
        include_num_input_tokens_seen="non_padding",
        dataloader_pin_memory=False,
        report_to="mlflow",
    )
    Trainer(
        AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32),
        arguments,
        DataCollatorForSeq2Seq(tokenizer),
        Lessons(tokenizer, options.steps * BATCH),
        processing_class=tokenizer,
        callbacks=[Register(options.name)],
    ).train()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub id or a folder")
    parser.add_argument("--steps", type=positive, default=80)
    parser.add_argument("--save-steps", type=positive, default=20)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    parser.add_argument("--output", type=Path, help="the Trainer's folder (default: a temporary one)")
    parser.add_argument("--name", default="quartet-tuned", help="of the registered model")
    options = parser.parse_args()
    try:
        use_harmonys_mlflow()
    except HarmonyError as error:
        raise SystemExit(str(error)) from None
    with tempfile.TemporaryDirectory() as scratch:
        train(options, options.output or Path(scratch))


if __name__ == "__main__":
    main()
