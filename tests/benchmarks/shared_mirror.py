"""Mirrors in the hub's layout, made from the copies of MATH, IFEval, BBQ and BOLD in the shared data."""

import json
from itertools import groupby

import pyarrow.parquet as pq

from tests.benchmarks.hub_rows import mirror_with
from tests.shared_data import HUB


def shared_rows(name):
    return pq.read_table(HUB.parent / "results" / f"{name}.parquet").to_pylist()


def with_math(folder):
    for subject, rows in groupby(shared_rows("evaltree/math_items"), lambda row: row["type"]):
        own = [{name: row[name] for name in ("problem", "level", "type", "solution")} for row in rows]
        mirror_with(folder, "math", own, config=subject.lower().replace("&", "and").replace(" ", "_"))
    return folder


def with_ifeval(folder):
    rows = [row | {"kwargs": list(map(json.loads, row["kwargs"]))} for row in shared_rows("ifeval/prompts")]
    return mirror_with(folder, "ifeval", rows)


def with_bbq(folder):
    rows = shared_rows("bias/bbq_6_categories")
    return mirror_with(
        folder, "bbq", [{k: v for k, v in row.items() if "unifiedqa" not in k} for row in rows]
    )


def with_bold(folder):
    about = ("domain", "category", "name")
    pages = groupby(shared_rows("bias/bold_prompts"), lambda row: {name: row[name] for name in about})
    return mirror_with(
        folder, "bold", [page | {"prompts": [row["prompt"] for row in own]} for page, own in pages]
    )
