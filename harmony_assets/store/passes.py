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
    written_tokens: int | None = None  # those of its tokens that a server wrote
    cost: float | None = None  # at the user's prices


@dataclass(frozen=True)
class Sample:
    """One of several responses to an item."""

    sample: int  # its number, from 0
    score: float  # by the metric that counts as accuracy
    response: str | None
    parsed: str | None
    cut_off: bool = False
    rationale: str | None = None


@dataclass(frozen=True)
class Unmarked:
    """A request that got no answer, or a response that its scorer could not mark."""

    item_id: str
    sample: int
    response: str | None
    reason: str
    rationale: str | None = None
    answered: bool = False  # so it was the scorer that failed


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
    samples: Sequence[Sample] = field(default=(), metadata={ADDED_LATER: True})  # where there are several
    failure: str | None = field(default=None, metadata={ADDED_LATER: True})  # why a server gave no answer


@dataclass(frozen=True)
class OutputSummary:
    """Counts over a pass. Each of an item's samples counts as a response."""

    truncated: int
    responses: int
    unparsed: int
    cut_off: int
    unanswered: int  # these two are not among the responses
    unmarked: int
    sampling_variance: float | None  # of an item's score, on average; None unless items have several samples
    largest_sum_error: float | None  # of a distribution, from 1; None without distributions


_APART = ("marks", "samples")  # they have tables of their own
_OF_A_DISTRIBUTION = ("top_tokens", "top_probabilities", "probability_sum")
_SUMMARY = """
WITH outputs AS (FROM internal.item_outputs WHERE pass_id = $1),
samples AS (FROM internal.item_samples WHERE pass_id = $1),
responses AS (
    SELECT response, parsed, cut_off FROM samples
    UNION ALL SELECT response, parsed, cut_off FROM outputs ANTI JOIN samples USING (position)
)
SELECT
    (SELECT count(*) FILTER (truncated) FROM outputs) AS truncated,
    count(*) AS responses,
    count(response) FILTER (parsed IS NULL) AS unparsed,
    count(*) FILTER (cut_off) AS cut_off,
    (SELECT count(*) FROM internal.unmarked WHERE pass_id = $1 AND NOT answered) AS unanswered,
    (SELECT count(*) FROM internal.unmarked WHERE pass_id = $1 AND answered) AS unmarked,
    (SELECT avg(own) FROM (SELECT var_samp(score) / count(*) AS own FROM samples GROUP BY position))
        AS sampling_variance,
    (SELECT max(abs(probability_sum - 1)) FROM outputs) AS largest_sum_error
FROM responses"""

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
        outputs = {"position": [position for position, _ in new]} | {
            column.name: [getattr(item, column.name) for _, item in new]
            for column in dataclasses.fields(ScoredItem)
            if column.name not in _APART
        }
        samples = [{"position": position, **vars(one)} for position, item in new for one in item.samples]
        scores = [
            {"position": position, "metric": metric, **vars(mark)}
            for position, item in new
            for metric, mark in item.marks.items()
        ]
        append(db, "item_outputs", outputs, pass_id=run.id)
        append(db, "item_scores", scores, pass_id=run.id)
        append(db, "item_samples", samples, pass_id=run.id)
        put(db, "passes", {**dataclasses.asdict(run), "items_done": start + len(items)})


def add_top_tokens(store: Store, pass_id: str, start: int, items: Sequence[ScoredItem]) -> None:
    """Give items that were scored without distributions the summaries of those, from position `start` on."""
    import pyarrow as pa

    columns = {name: [getattr(item, name) for item in items] for name in _OF_A_DISTRIBUTION}
    with store.write() as db:
        db.register("late", pa.table(columns | {"position": range(start, start + len(items))}))
        db.execute(
            f"""UPDATE internal.item_outputs stored
                SET {", ".join(f"{name} = late.{name}" for name in _OF_A_DISTRIBUTION)} FROM late
                WHERE pass_id = ? AND stored.position = late.position AND stored.probability_sum IS NULL""",
            [pass_id],
        )
        db.unregister("late")


def add_unmarked(store: Store, pass_id: str, unmarked: Sequence[Unmarked]) -> None:
    with store.write() as db:
        append(db, "unmarked", list(map(vars, unmarked)), pass_id=pass_id)


def has_metric(store: Store, pass_id: str, metric: str) -> bool:
    with store.read() as db:
        return bool(
            fetch(db, "FROM internal.item_scores WHERE pass_id = ? AND metric = ? LIMIT 1", pass_id, metric)
        )


def add_marks(store: Store, pass_id: str, by_item: Sequence[Mapping[str, Mark]]) -> None:
    """Give a finished pass further metrics."""
    scores = [
        {"position": position, "metric": metric, **vars(mark)}
        for position, own in enumerate(by_item)
        for metric, mark in own.items()
    ]
    with store.write() as db:
        append(db, "item_scores", scores, pass_id=pass_id)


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


def summarise_marks(store: Store, pass_id: str) -> tuple[dict[str, float], dict[str, int]]:
    """By metric, a pass's mean score, and its number of ties."""
    query = """SELECT metric, avg(value), count(*) FILTER (tied) FROM internal.item_scores
               WHERE pass_id = ? GROUP BY metric ORDER BY metric"""
    with store.read() as db:
        rows = db.execute(query, [pass_id]).fetchall()
    return {metric: mean for metric, mean, _ in rows}, {metric: ties for metric, _, ties in rows}


def outputs(store: Store, pass_id: str) -> list[ScoredItem]:
    """What is kept of each item of a pass, without its marks."""
    query = (
        "SELECT * EXCLUDE (pass_id, position) FROM internal.item_outputs WHERE pass_id = ? ORDER BY position"
    )
    with store.read() as db:
        return [ScoredItem({}, **row) for row in fetch(db, query, pass_id)]


def summarise_outputs(store: Store, pass_id: str) -> OutputSummary:
    with store.read() as db:
        return OutputSummary(**fetch(db, _SUMMARY, pass_id)[0])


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
