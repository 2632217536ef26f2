"""The workloads, and the files from which both sides read the same items."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.benchmarks.hub import hub_rows
from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec

Rows = list[dict]
TASK = "bench"
# MMLU's subjects in a fixed order, starting with those whose prompts are nearest the median length.
_SUBJECTS = ("medical_genetics", "us_foreign_policy", "business_ethics", "computer_security")


def _spread(rows: Rows, count: int) -> Rows:
    return [rows[at * len(rows) // count] for at in range(count)] if count < len(rows) else rows


def _subjects(rows: Rows, count: int) -> Rows:
    names = list(dict.fromkeys([*_SUBJECTS, *(row["subject"] for row in rows)]))[:count]
    return [row for row in rows if row["subject"] in names]


def _passages(rows: Rows, count: int) -> Rows:
    passages = islice(groupby(rows, lambda row: row["article"]), count)
    return [row for _, questions in passages for row in questions]


@dataclass(frozen=True)
class Workload:
    title: str
    dataset: str
    subset: int  # what two CPU cores can do in about a minute of lm-eval
    unit: str = "items, evenly spaced"
    choose: Callable[[Rows, int], Rows] = _spread
    options: dict = field(default_factory=dict)
    also_frozen: bool = False  # Harmony then runs it again, on the subdomains that it found

    @property
    def arguments(self) -> list[str]:
        flags = [(f"--{name.replace('_', '-')}", str(value)) for name, value in self.options.items()]
        return ["-b", self.dataset, *(word for flag in flags for word in flag)]

    def prepare(self, source: Path | None, mirror: Path, count: int | None) -> Benchmark:
        """Write a mirror that holds `count` units of the data, or all of it."""
        entry = CATALOG[self.dataset]
        examples = self.options.get("examples_split", entry.examples_split) if self.options else None
        for config in [entry.config] if isinstance(entry.config, str) else entry.config:
            for split in filter(None, (entry.split, examples)):
                rows = hub_rows(entry.repository, config, split, source)
                rows = self.choose(rows, count) if count and split == entry.split else rows
                (folder := mirror / entry.repository / config).mkdir(parents=True, exist_ok=True)
                pq.write_table(pa.Table.from_pylist(rows), folder / f"{split}.parquet")
        return load_benchmark(BenchmarkSpec(self.dataset, **self.options), mirror)


WORKLOADS = {
    "arc": Workload("ARC-Easy, zero-shot", "arc_easy", 200, also_frozen=True),
    "arc5": Workload(
        "ARC-Easy, five examples", "arc_easy", 40, options={"shots": 5, "examples_split": "validation"}
    ),
    "mmlu5": Workload("MMLU, five examples", "mmlu", 1, "whole subjects", _subjects, {"shots": 5}),
    "race": Workload("RACE, every question", "race_all", 3, "whole passages of each level", _passages),
    "boolq": Workload("BoolQ", "boolq", 100),
    "gsm8k": Workload("GSM8K, five examples", "gsm8k", 16, options={"shots": 5}),
}


def write_task(benchmark: Benchmark, folder: Path) -> None:
    """lm-eval's task, with the prompts ready made. measurements/parity.py shows that they are its own."""
    prompts = [benchmark.protocol.render(item) for item in benchmark.items]
    rows = [
        {
            "context": prompt.options[0].context,
            "choices": [option.continuation for option in prompt.options],
            "gold": item.accepted[0] if prompt.generation else item.answer,
        }
        for item, prompt in zip(benchmark.items, prompts, strict=True)
    ]
    (folder / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    task = {
        "task": TASK,
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "items.jsonl")}},
        "test_split": "test",
        "doc_to_text": "context",
        "doc_to_target": "gold",
        "target_delimiter": "",
    }
    if generation := prompts[0].generation:
        stopping = {"until": list(generation.stop), "max_gen_toks": generation.max_new_tokens}
        task |= {"output_type": "generate_until", "generation_kwargs": stopping | {"do_sample": False}}
    else:
        task |= {"output_type": "multiple_choice", "doc_to_choice": "choices"}
    metric = {
        "metric": "exact_match" if generation else "acc",
        "aggregation": "mean",
        "higher_is_better": True,
    }
    (folder / "task.yaml").write_text(yaml.safe_dump(task | {"metric_list": [metric]}))
