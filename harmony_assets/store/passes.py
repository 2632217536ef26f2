"""Passes of a model over an item set, run here or imported, with each item's output and scores."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

from harmony_assets.benchmarks.answers import Mark
from harmony_assets.errors import TransientError
from harmony_assets.ids import ADDED_LATER
from harmony_assets.store.database import Store
from harmony_assets.store.rows import append, fetch, find, put


@dataclass(frozen=True)
class Pass:
    """A checkpoint's run over an item set, as far as it has come."""

    id: str
    checkpoint_id: str
    item_set_id: str
    protocol: str
    fingerprint: str
    settings: str
    precision: str | None = None
    device: str | None = None
    fallback_reason: str | None = None
    items_done: int = 0
    tokens: int = 0
    seconds: float = 0.0
    peak_bytes: int | None = None
    peak_device_bytes: int | None = None
    written_id: str | None = None  # of the pass whose responses this one marks


@dataclass(frozen=True)
class ScoredItem:
    """What is kept of one item. Scores from elsewhere may have only `marks`."""

    marks: Mapping[str, Mark]
    log_likelihoods: Sequence[float] | None = None
    truncated: bool = False
    top_tokens: Sequence[str] | None = None
    top_probabilities: Sequence[float] | None = None
    probability_sum: float | None = None
    response: str | None = None
    parsed: str | None = None  # the answer that was read from the response
    rationale: str | None = field(default=None, metadata={ADDED_LATER: True})  # a judge's, for the score
    cut_off: bool = field(default=False, metadata={ADDED_LATER: True})  # the response is unfinished


@dataclass(frozen=True)
class OutputSummary:
    truncated: int
    unparsed: int
    cut_off: int
    largest_sum_error: float | None  # of a distribution, from 1; None without distributions


# Most marks are one of a few, and making a new one for each item is slow.
shared_mark = lru_cache(maxsize=1024)(Mark)


def find_pass(store: Store, pass_id: str) -> Pass | None:
    with store.read() as db:
        row = find(db, "passes", pass_id)
    return Pass(**row) if row else None


def add_items(store: Store, run: Pass, start: int, items: Sequence[ScoredItem]) -> None:
    """Commit the items from position `start` on. Those that the pass already has are left as they are."""
    with store.write() as db:
        done = (find(db, "passes", run.id) or {"items_done": 0})["items_done"]
        if start > done:
            raise TransientError(
                "The stored part of a pass was removed while it ran.\nRun the command again."
            )
        new = [(position, item) for position, item in enumerate(items, start) if position >= done]
        if not new:
            return
        outputs = [
            {"position": position, **{key: value for key, value in vars(item).items() if key != "marks"}}
            for position, item in new
        ]
        scores = [
            {"position": position, "metric": metric, **vars(mark)}
            for position, item in new
            for metric, mark in item.marks.items()
        ]
        append(db, "item_outputs", outputs, pass_id=run.id)
        append(db, "item_scores", scores, pass_id=run.id)
        put(db, "passes", {**dataclasses.asdict(run), "items_done": start + len(items)})


def marks(store: Store, pass_id: str) -> dict[str, list[Mark]]:
    """A pass's scores by metric, each in the items' order."""
    query = (
        "SELECT metric, value, prediction, tied FROM internal.item_scores WHERE pass_id = ? ORDER BY position"
    )
    by_metric: dict[str, list[Mark]] = {}
    with store.read() as db:
        for metric, *mark in db.execute(query, [pass_id]).fetchall():
            by_metric.setdefault(metric, []).append(shared_mark(*mark))
    return dict(sorted(by_metric.items()))


def outputs(store: Store, pass_id: str) -> list[ScoredItem]:
    """What is kept of each item of a pass, without its marks."""
    query = (
        "SELECT * EXCLUDE (pass_id, position) FROM internal.item_outputs WHERE pass_id = ? ORDER BY position"
    )
    with store.read() as db:
        return [ScoredItem({}, **row) for row in fetch(db, query, pass_id)]


def summarise_outputs(store: Store, pass_id: str) -> OutputSummary:
    query = """SELECT count(*) FILTER (truncated) AS truncated,
                      count(response) FILTER (parsed IS NULL) AS unparsed,
                      count(*) FILTER (cut_off) AS cut_off,
                      max(abs(probability_sum - 1)) AS largest_sum_error
               FROM internal.item_outputs WHERE pass_id = ?"""
    with store.read() as db:
        return OutputSummary(**fetch(db, query, pass_id)[0])


@dataclass(frozen=True)
class Import:
    """An imported pass, and what its log said of the run."""

    record: Pass
    accuracy: str | None = None  # the metric that counts; None: the benchmark's
    finished: str | None = None
    flags: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] | None = None  # those that the log was read with; None: they were not recorded
    settings: dict[str, str] | None = None  # what tells it from the model's other runs; None: not recorded


def find_import(store: Store, model: str, benchmark: str) -> Import | None:
    query = """SELECT pass.*, about FROM internal.imports JOIN internal.passes pass ON pass.id = pass_id
               WHERE model = ? AND benchmark = ?"""
    with store.read() as db:
        rows = fetch(db, query, model, benchmark)
    if not rows:
        return None
    about = json.loads(rows[0].pop("about"))
    return Import(Pass(**rows[0]), **about)


def link_import(store: Store, model: str, benchmark: str, imported: Import) -> None:
    """Record that a pair's scores are those of an imported pass."""
    about = json.dumps({key: value for key, value in asdict(imported).items() if key != "record"})
    row = {"model": model, "benchmark": benchmark, "pass_id": imported.record.id, "about": about}
    with store.write() as db:
        put(db, "imports", row)


def imported_models(store: Store, benchmark: str) -> list[str]:
    query = "SELECT model FROM internal.imports WHERE benchmark = ? ORDER BY model"
    with store.read() as db:
        return [row["model"] for row in fetch(db, query, benchmark)]
