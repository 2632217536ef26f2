"""A team's own Dagster project: train a checkpoint, score it, and promote it unless it is worse.

It trains on the test, on purpose, so that scores move within minutes. `spoil` teaches wrong answers.

    dagster dev -f examples/promotion.py
"""

import csv
import random
from pathlib import Path

import dagster as dg

from harmony_assets import compare, dagster_definitions, score


class Project(dg.ConfigurableResource):
    base: str = "distilbert/distilgpt2"
    benchmark: str = str(Path(__file__).with_name("basics.csv"))
    folder: str = str(Path.home() / "harmony-promotion")  # holds the checkpoints and champion.txt

    def champion(self) -> str:
        """The checkpoint that was last promoted. At first it is the base model."""
        record = Path(self.folder, "champion.txt")
        return record.read_text("utf-8") if record.exists() else self.base

    def promote(self, checkpoint: str) -> None:
        Path(self.folder, "champion.txt").write_text(checkpoint, "utf-8")


class Training(dg.Config):
    steps: int = 40
    learning_rate: float = 1e-4
    spoil: bool = False


@dg.asset(pool="harmony_model")
def checkpoint(context: dg.AssetExecutionContext, config: Training, project: Project) -> str:
    """The champion, trained further. Each run has a folder of its own, so that none replaces the champion."""
    folder = Path(project.folder, f"candidate-{context.run.run_id[:8]}").absolute()
    train(project.champion(), Path(project.benchmark), config, folder)
    return str(folder)


@dg.asset(pool="harmony_model")
def evaluation(checkpoint: str, project: Project) -> dg.MaterializeResult:
    """Scores the checkpoint. The champion is run again only if the benchmark or the settings have changed."""
    *_, result = score([project.champion(), checkpoint], project.benchmark)
    return dg.MaterializeResult(metadata={"accuracy": result.accuracy, "verdict": result.verdict})


@dg.asset(deps=[evaluation, dg.AssetKey(["evals", "harmony_scores"])])
def champion(checkpoint: str, project: Project) -> dg.MaterializeResult:
    """Promotes the checkpoint, if it could be compared with the champion and is nowhere worse."""
    changes = compare(project.champion(), checkpoint, project.benchmark).shareable()
    metadata = {"outcome": changes.outcome, "summary": changes.summary, **changes.problems}
    if changes.outcome != "ok":  # "regressed", or "not compared"
        raise dg.Failure(f"Not promoted: {changes.outcome}.", metadata, allow_retries=False)
    project.promote(checkpoint)
    return dg.MaterializeResult(metadata={"checkpoint": checkpoint, **metadata})


def train(start: str, questions: Path, config: Training, output: Path) -> None:
    """Stands for your own training."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(start), AutoModelForCausalLM.from_pretrained(start)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = []
    for row in csv.DictReader(questions.read_text("utf-8").splitlines()):
        letter = min(set("ABCD") - {row["answer"]}) if config.spoil else row["answer"]
        texts.append(f"Question: {row['question']}\nAnswer: {row[letter]}")
    optimizer, draw = torch.optim.AdamW(model.parameters(), config.learning_rate), random.Random(0)
    for _ in range(config.steps):
        batch = tokenizer(draw.choices(texts, k=16), padding=True, padding_side="right", return_tensors="pt")
        tokens, mask = batch["input_ids"], batch["attention_mask"]
        model(tokens, attention_mask=mask, labels=tokens.masked_fill(mask == 0, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(output)
    tokenizer.save_pretrained(output)


defs = dg.Definitions.merge(
    dg.Definitions(
        assets=[checkpoint, evaluation, champion],
        jobs=[dg.define_asset_job("train_and_promote")],  # selects all assets
        resources={"project": Project()},
    ),
    dagster_definitions("evals", external=True, start_sensors=False),
)
