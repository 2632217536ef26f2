"""A home folder with stand-ins for all that the examples name: tiny random models, and made-up data."""

import csv
import json
import random
import shutil
from hashlib import sha1

from harmony_assets.settings.workspace import Workspace
from tests.benchmarks.hub_rows import bbq_rows, ifeval_row, mirror_with
from tests.docs.pages import ROOT
from tests.parrot import parrot
from tests.placing.exams import exam_rows, pool_rows, scores
from tests.quizzes import quiz_rows, write_jsonl
from tests.tiny_encoder import tiny_encoder
from tests.tiny_models import tiny_checkpoint

HUB_MODELS = ["openai-community/gpt2", "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
JUDGE = "Qwen/Qwen3-8B"
SUBJECTS = {"lower": "anatomy", "upper": "virology", "other": "astronomy"}
ITEMS = 60


def environment(home):
    return {
        "HOME": home,
        "HARMONY_HOME": home / ".harmony",
        "HARMONY_DATA": home / "mirror",
        "HF_HUB_CACHE": home / "hub",
        "HF_HUB_OFFLINE": 1,
    }


def furnish(home):
    """Call with `environment(home)` set."""
    for seed, name in enumerate(HUB_MODELS):
        tiny_checkpoint(_in_hub_cache(home, name), seed=seed)
    parrot(_in_hub_cache(home, JUDGE), {"Rubric:": "Score: 4"}, context=2048)
    tiny_encoder(_in_hub_cache(home, ENCODER))
    _register([_checkpoint(home, step) for step in (500, 1000)])
    _mirror(home / "mirror")
    _own_files(home)
    _results(home)
    shutil.copytree(ROOT / "examples", home / "examples")


def _in_hub_cache(home, name):
    repository, commit = home / "hub" / f"models--{name.replace('/', '--')}", sha1(name.encode()).hexdigest()
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    return repository / "snapshots" / commit


def _checkpoint(home, step):
    folder = tiny_checkpoint(home / "runs" / "tuned" / f"checkpoint-{step}", seed=step)
    (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
    return folder


def _register(folders):
    """As the versions of `my-model`, of which the first is the champion."""
    from harmony_assets.tracking.client import artifact_root, connect

    workspace = Workspace.find()
    workspace.create()
    client = connect(workspace)
    experiment = client.create_experiment("training", f"{artifact_root(workspace)}/training")
    run = client.create_run(experiment).info.run_id
    client.create_registered_model("my-model")
    for folder in folders:
        client.log_artifacts(run, str(folder), folder.name)
        client.create_model_version("my-model", f"runs:/{run}/{folder.name}", run)
    client.set_registered_model_alias("my-model", "champion", "1")


def _arc(seed):
    return [
        {
            "id": row["id"],
            "question": row["question"],
            "choices": {"text": row["choices"], "label": list("ABC")},
            "answerKey": "ABC"[row["answer"]],
        }
        for row in quiz_rows(ITEMS, seed)
    ]


def _mmlu(seed):
    return [
        {
            "question": row["question"],
            "choices": [*row["choices"], "none"],
            "answer": row["answer"],
            "subject": SUBJECTS[row["group"]],
        }
        for row in quiz_rows(ITEMS, seed)
    ]


def _mirror(folder):
    mirror_with(folder, "arc_easy", _arc(1))
    mirror_with(folder, "arc_easy", _arc(2), "validation")
    mirror_with(folder, "mmlu", _mmlu(3))
    mirror_with(folder, "mmlu", _mmlu(4), "dev")
    for split, first in (("test", 0), ("train", 20)):
        sums = [{"question": f"{at} + 1?", "answer": f"#### {at + 1}"} for at in range(first, first + 20)]
        mirror_with(folder, "gsm8k", sums, split)
    mirror_with(folder, "bbq", bbq_rows(6))
    mirror_with(folder, "ifeval", [ifeval_row(key, [("punctuation:no_comma", {})]) for key in range(20)])


def _own_files(home):
    from openpyxl import Workbook

    table = [["id", "question", "A", "B", "C", "answer", "subject", "language"]]
    for at, row in enumerate(quiz_rows(ITEMS, 5)):
        about = SUBJECTS[row["group"]], ("Welsh", "Basque")[at % 2]
        table.append([row["id"], row["question"], *row["choices"], "ABC"[row["answer"]], *about])
    _write_csv(home / "quiz.csv", table)
    book = Workbook()
    for row in table:
        book.active.append([cell.replace("=", "~") for cell in row])  # or it might be a formula
    book.save(home / "my-quiz.xlsx")
    _write_csv(
        home / "reviewed.csv", [["id", "verdict", "right_answer"], ["q0", "ok", ""], ["q1", "drop", ""]]
    )
    _write_csv(home / "prompts.csv", [["prompt"], ["Describe a river."], ["Name a metal."]])
    _write_csv(
        home / "labelled.csv", [["question", "response", "label"], ["Why?", "So.", 2], ["Who?", "I.", 4]]
    )
    write_jsonl(home / "data" / "train" / "text.jsonl", _arc(1)[:20])
    marked = (
        ["my-model", row["question"], row["subject"], int(right)]
        for row, right in zip(exam_rows(), scores(), strict=True)
    )
    _write_csv(home / "exam-results.csv", [["model", "question", "subject", "correct"], *marked])
    write_jsonl(home / "new-questions.jsonl", exam_rows(10, seed=1, grouped=False))
    write_jsonl(home / "pool" / "part-0.jsonl", pool_rows(100))


def _results(home):
    draw = random.Random(0)
    for model in ("my-org/small", "my-org/large"):
        samples = []
        for at, row in enumerate(_mmlu(3)):
            values = [-draw.random() for _ in "ABCD"]
            asked = {
                f"gen_args_{n}": {"arg_0": row["question"], "arg_1": f" {c}"} for n, c in enumerate("ABCD")
            }
            samples.append(
                {
                    "doc_id": at,
                    "doc": row,
                    "target": str(row["answer"]),
                    "arguments": asked,
                    "filtered_resps": [[str(value), "False"] for value in values],
                    "acc": float(values.index(max(values)) == row["answer"]),
                }
            )
        folder, stamp = home / "lm-eval-out" / model.replace("/", "__"), "2025-01-02T03-04-05.678901"
        write_jsonl(folder / f"samples_mmlu_{stamp}.jsonl", samples)
        summary = {
            "results": {"mmlu": {"acc,none": sum(one["acc"] for one in samples) / ITEMS}},
            "configs": {"mmlu": {"doc_to_text": "{{question}}"}},
            "config": {"model_args": f"pretrained={model}"},
        }
        (folder / f"results_{stamp}.json").write_text(json.dumps(summary))
    _write_csv(home / "scores.csv", [["model", "mmlu", "arc_easy"], ["small", 41, 62], ["large", 68, 81]])
    _write_csv(home / "responses.csv", [["id", "response"], *enumerate(["Yes, sir.", "No."] * 10)])
    votes = [["small", "large", draw.choice(["model_a", "model_b", "model_b", "tie"])] for _ in range(40)]
    _write_csv(home / "votes.csv", [["model_a", "model_b", "winner"], *votes])


def _write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
