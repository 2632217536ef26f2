"""The benchmarks known by name. A bare name means the data and the prompt that lm-eval uses."""

from pathlib import Path

from harmony_assets.benchmarks.catalog import commonsense, exams, open_ended, passages

PACKAGED = {"quartet": Path(__file__).parents[1] / "data" / "quartet.jsonl"}
CATALOG = commonsense.ENTRIES | exams.ENTRIES | passages.ENTRIES | open_ended.ENTRIES
