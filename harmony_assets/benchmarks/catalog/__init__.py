"""The benchmarks known by name. A bare name means the data that lm-eval uses, and mostly its prompt.

`CATALOG` is keyed by a spec's `dataset`. A workspace may have a benchmark of its own called math, so every
entry whose name is not reserved has the dataset catalog:NAME, and its bare name yields to the workspace's.
"""

from pathlib import Path

from harmony_assets.benchmarks.catalog import commonsense, exams, fairness, open_ended, passages, skills

CATALOG_PREFIX = "catalog:"
PACKAGED = {"quartet": Path(__file__).parents[1] / "data" / "quartet.jsonl"}

# Add no name to these: it would take the place of a user's benchmark.
_RESERVED = commonsense.ENTRIES | exams.ENTRIES | passages.ENTRIES | open_ended.ENTRIES
_YIELDING = skills.ENTRIES | fairness.ENTRIES

RESERVED = (*_RESERVED, *PACKAGED)
CATALOG = _RESERVED | {CATALOG_PREFIX + name: entry for name, entry in _YIELDING.items()}
DATASETS = {dataset.removeprefix(CATALOG_PREFIX): dataset for dataset in (*CATALOG, *PACKAGED)}  # by name
