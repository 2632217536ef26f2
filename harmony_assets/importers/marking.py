"""Marking imported responses by the key or the rules of the benchmark that they were joined to."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from harmony_assets.benchmarks.answers import Marking
from harmony_assets.benchmarks.catalog import DATASETS
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers.logs import Log, choose_accuracy


def nothing_to_mark_by(name: str) -> HarmonyError:
    return HarmonyError(
        f"The items of {name} come from the logs, so it has no key or rules for --mark.\n"
        f"Give -b a benchmark's file, or a name such as {DATASETS.get(name, DATASETS['ifeval'])}."
    )


def marked_log(
    log: Log, benchmark: Benchmark, rows: Mapping[str, LoggedItem], metric: str | None
) -> tuple[Log, dict[str, LoggedItem]]:
    """The log and its joined rows, with scores. `metric` is the accuracy that was asked for, if any."""
    if benchmark.protocol.scorer:
        raise HarmonyError(
            f"{benchmark.spec.stem} is marked by a scorer, which --mark does not run.\n"
            "Put its scores in a column of the table, and leave out --mark."
        )
    shown = {row.id: row.choices for row in log.items}
    if moved := next((row for row in rows.values() if row.choices != shown[row.id]), None):
        raise HarmonyError(
            f'{log.origin}, row "{moved.id}": its choices are in another order than those of '
            f"{benchmark.spec.stem}, so a letter in a response may mean another.\n"
            "Leave out --mark, and give the table each item's answer and prediction."
        )
    usual = benchmark.marking or Marking()
    marking = replace(
        usual, numeric=usual.numeric or metric == "numeric", math=usual.math or metric == "math"
    )
    marked = {item.id: _marked(marking, item, rows[item.id]) for item in benchmark.items if item.id in rows}
    if not marked:
        return log, marked
    names = list(next(iter(marked.values())).scores)
    own = benchmark.accuracy if benchmark.accuracy in names else None
    accuracy, _ = choose_accuracy(benchmark.spec.stem, names, metric, own)
    protocol, fingerprint = f"{log.protocol}.marked", content_id(log.fingerprint, "marked")
    items = tuple(marked.values())
    return replace(log, items=items, accuracy=accuracy, protocol=protocol, fingerprint=fingerprint), marked


def _marked(marking: Marking, item: Item, row: LoggedItem) -> LoggedItem:
    if row.samples:
        samples = tuple(_marked(marking, item, sample) for sample in row.samples)
        scores = {name: fmean(one.scores[name] for one in samples) for name in samples[0].scores}
        return replace(row, scores=scores, samples=samples)
    graded = marking.mark(row.response or "", item)
    return replace(
        row,
        scores={name: mark.value for name, mark in graded.marks.items()},
        prediction=graded.marks["acc"].prediction if "acc" in graded.marks else None,
        response=row.response or "",
        parsed=graded.answer,
    )
