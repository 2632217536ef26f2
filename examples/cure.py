"""From a weakness to its cure: score, find a weak spot, choose data for it, fine-tune, and compare.

    python examples/cure.py [--seeds 3]

The questions of five benchmarks are mixed, with nothing to say which is from which, and dealt into a test,
held-out items and a pool. The model is tuned on the examples that Harmony chooses from the pool, and on as
many random ones. Both are then scored on the held-out items that fall in the spot.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from harmony_assets.settings.workspace import Workspace, switch_off_telemetry

switch_off_telemetry()  # the hub's client reads this when it is imported

import torch  # noqa: E402
from transformers import (  # noqa: E402
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainingArguments,
    set_seed,
)

import harmony_assets as harmony  # noqa: E402
from harmony_assets.benchmarks.loading import load_benchmark  # noqa: E402
from harmony_assets.benchmarks.spec import BenchmarkSpec  # noqa: E402

SOURCES = ("arc_easy", "commonsense_qa", "openbookqa", "piqa", "social_iqa")
Rows = list[dict[str, Any]]


def dealt(sources: list[str]) -> tuple[Rows, Rows, Rows]:
    """A sixth of the questions for the test, a third to hold out, and half for the pool."""
    items = [
        item
        for name in sources
        for item in load_benchmark(BenchmarkSpec(name), Workspace.find().mirror).items
    ]
    rows = [
        {
            "question": f"{item.passage} {item.question}".strip(),
            "choices": list(item.choices),
            "answer": item.answer,
        }
        for item in items
    ]
    random.Random(0).shuffle(rows)
    sixth = len(rows) // 6
    return rows[:sixth], rows[sixth : 3 * sixth], rows[3 * sixth :]


def chosen(pool: Rows, model: str, count: int, folder: Path) -> Rows:
    """What `harmony choose` picks for the model's weakest spot."""
    file, out = folder / "pool.jsonl", folder / "chosen.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in pool), "utf-8")
    arguments = file, "-m", model, "-b", "cure-test", "--spot", 0, "--count", count, "--out", out
    subprocess.run([sys.executable, "-m", "harmony_assets", "choose", *map(str, arguments)], check=True)
    return [json.loads(line) for line in out.read_text("utf-8").splitlines()]


def tuned(name: str, tokenizer: Any, rows: Rows, seed: int, folder: Path) -> Any:
    """The model after one epoch on the rows' right answers."""
    set_seed(seed)
    lessons = []
    for row in rows:
        prompt = f"Question: {row['question']}\nAnswer:"
        tokens = tokenizer.encode(f"{prompt} {row['choices'][row['answer']]}")
        given = len(tokenizer.encode(prompt))
        lessons.append({"input_ids": tokens, "labels": [-100] * given + tokens[given:]})
    arguments = TrainingArguments(
        str(folder),
        num_train_epochs=1,
        learning_rate=5e-5,
        seed=seed,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        dataloader_pin_memory=False,
    )
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    Trainer(model, arguments, DataCollatorForSeq2Seq(tokenizer), lessons).train()
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="a hub id or a folder")
    parser.add_argument("--sources", nargs="+", default=SOURCES, help="benchmarks of the catalog")
    parser.add_argument("--examples", type=int, default=300, help="to train on")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    test, held_out, pool = dealt(options.sources)

    (base,) = harmony.score(options.model, {"cure-test": test}, similarity="ngrams")
    if not base.weak_spots:
        raise SystemExit(f"{base.model} has no weak spot to cure. {base.reason}")
    spot = base.weak_spots[0]
    print(f'{base.model} scores {base.accuracy:.1%}, and {spot.score:.1%} on "{spot.name}".')

    placed = harmony.place(held_out, base.model, "cure-test")
    fresh = {"cure-held-out": [held_out[at] for at in placed.index[placed.weak_spot == spot.name]]}
    (before,) = harmony.score(options.model, fresh, similarity="ngrams")
    print(f"It scores {before.accuracy:.1%} on the {before.n:,} held-out items that fall in that spot.")

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    gains: dict[str, list[float]] = {"chosen": [], "random": []}
    with tempfile.TemporaryDirectory() as scratch:
        best = chosen(pool, base.model, options.examples, folder := Path(scratch))
        for seed in range(options.seeds):
            for kind, rows in (("chosen", best), ("random", random.Random(seed).sample(pool, len(best)))):
                model = {(name := f"cure-{kind}-{seed}"): tuned(options.model, tokenizer, rows, seed, folder)}
                harmony.score(model, fresh, tokenizer=tokenizer, similarity="ngrams")
                change = harmony.compare(base.model, name, "cure-held-out").benchmarks[0].overall
                gains[kind].append(100 * change.difference)
                print(f"{name}: {gains[kind][-1]:+.1f} ± {100 * (change.stderr or 0):.1f} points", flush=True)
    print(", ".join(f"{kind} data: {mean(own):+.1f} points" for kind, own in gains.items()), "on average.")


if __name__ == "__main__":
    main()
