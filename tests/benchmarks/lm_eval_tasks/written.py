"""Task files and their data, made up."""

import re

import yaml

from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec
from tests.quizzes import write_jsonl

WORDS = ["water", "light", "the sun", "a cell", "ice", "air to grow", "the river"]
CHOOSING = {
    "output_type": "multiple_choice",
    "doc_to_text": "Question: {{question}}\nAnswer:",
    "doc_to_choice": "choices",
    "doc_to_target": "label",
    "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
}
WRITING = {
    "output_type": "generate_until",
    "doc_to_text": "Question: {{question}}\nAnswer:",
    "doc_to_target": "answer",
    "generation_kwargs": {"until": ["\n", "t"], "max_gen_toks": 6},
    "metric_list": [{"metric": "exact_match", "ignore_case": True}],
}


def rows(count=12, start=0):
    return [
        {
            "question": f"What is {WORDS[at % 7]} {at}?",
            "choices": [WORDS[(at + step) % 7] + "s" * (at % 4) for step in (1, 2, 4)],
            "label": at % 3,
            "labels": [at % 3, (at + 1) % 3],
            "answer": "aeo"[at % 3],
            "level": ["easy", "hard"][at % 2],
        }
        for at in range(start, start + count)
    ]


def save(file, config):
    """Write a YAML file, in which a text such as "!function code.mark" is that tag."""
    file.write_text(re.sub(r"'(!function [\w.]+)'", r"\1", yaml.safe_dump(config, sort_keys=False)))
    return file


def task_file(folder, config, name="mine", data=None, **changes):
    splits = {"test": data or rows(), "train": rows(8, 100)}
    files = {split: str(write_jsonl(folder / f"{name}-{split}.jsonl", own)) for split, own in splits.items()}
    source = {"task": name, "dataset_path": "json", "dataset_kwargs": {"data_files": files}}
    return save(
        folder / f"{name}.yaml", source | {"test_split": "test", "training_split": "train"} | config | changes
    )


def group_file(folder, tasks, **changes):
    return save(folder / "both.yaml", {"group": "both", "task": tasks} | changes)


def load(source, mirror=None, **options):
    return load_benchmark(BenchmarkSpec(f"lm-eval:{source}", **options), mirror)
