"""The logs of a table of responses, to be marked against its own key or by a benchmark."""

from dataclasses import replace
from statistics import fmean
from typing import Any

from harmony_assets.benchmarks.answers import OPEN_METRICS, grade
from harmony_assets.benchmarks.columns.messages import messages
from harmony_assets.benchmarks.marking.numbers import has_number
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers import cells
from harmony_assets.importers.logs import Log, metric_name
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.tables.building import long_logs
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.importers.tables.roles import METRIC, Roles, first_named
from harmony_assets.tabular.table import BadRow, is_blank, quoted

_READ = "the answer in the response"
_MARK = "from --mark"


def asks_for_marks(columns: Columns, roles: Roles, metrics: dict[str, str], options: LogOptions) -> bool:
    """Whether --metric names a way of marking, and no scores that the table has."""
    metric = metric_name(options.metric or "")
    return (
        metric in OPEN_METRICS
        and {"answer", "response"} <= roles.keys()
        and metric not in (*metrics, *map(metric_name, columns.leaves))
        and not (options.score_column or first_named(columns.outer, METRIC))
    )


def response_logs(columns: Columns, roles: Roles, metrics: dict[str, str], options: LogOptions) -> list[Log]:
    """The logs of such a table. The scores that it has are kept as further metrics."""
    metric, keys = metric_name(options.metric or ""), columns.read(roles["answer"], cells.labels)
    options.refuse(("scale", "score_max", "prediction_column"), "responses that are marked")
    scores: list[float | None] = []
    answers: list[str] = []
    for at, (accepted, samples) in enumerate(
        zip(keys, columns.read(roles["response"], _samples), strict=True)
    ):
        if metric == "numeric" and accepted and not any(map(has_number, accepted)):
            raise HarmonyError(
                f"{columns.source}, {columns.place(at)}: the key {quoted(accepted[0])} is no number.\n"
                "Give --metric math, or --metric exact_match."
            )
        graded = [
            grade(one, accepted, None, numeric=metric == "numeric", math=metric == "math") for one in samples
        ]
        scores.append(fmean(one.marks[metric].value for one in graded) if accepted else None)
        answers.append("; ".join(dict.fromkeys(one.answer for one in graded if one.answer)))
    note = f'"{roles["response"]}" is marked against "{roles["answer"]}" by {metric}.'
    marked = columns.adding({metric: scores, _READ: answers}, note)
    logs = long_logs(marked, roles | {"prediction": _READ}, {metric: metric, **metrics}, options)
    return [
        replace(log, protocol=f"{log.protocol}.marked", fingerprint=content_id(log.fingerprint, "marked"))
        for log in logs
    ]


def unmarked_logs(columns: Columns, roles: Roles, options: LogOptions) -> list[Log]:
    """The logs of a table whose responses the benchmark will mark. Any scores that it has are not read."""
    options.refuse(("scale", "score_max", "score_column", "model_columns"), "responses that --mark marks")
    if not (column := roles.get("response") or roles.get("prediction")):
        raise HarmonyError(
            f"{columns.source} has no column of responses to mark.\n"
            f"Give --prediction-column one of: {columns.names()}."
        )
    if options.prediction_column:
        column = roles["prediction"]
    columns.read(column, _one_response)
    roles = {role: name for role, name in roles.items() if role != "prediction"} | {"response": column}
    table = columns.adding({_MARK: [0.0] * len(columns)}, f'"{column}" is marked by the benchmark.')
    logs = long_logs(table, roles, {_MARK: _MARK}, replace(options, metric=None))
    return [replace(log, unmarked=True) for log in logs]


def _one_response(cell: Any) -> Any:
    if isinstance(cell, dict) or (isinstance(cell, list) and not messages(cell)):
        raise BadRow("it holds no single response (give each sample a row, and number them in `sample`)")
    return cell


def _samples(cell: Any) -> list[str]:
    """A cell's responses: one, or one for each sample."""
    listed = cell if isinstance(cell, list) else [cell]
    if any(isinstance(one, list | dict) for one in listed):
        raise BadRow(f"it holds {quoted(cell)}, where a response's text is needed")
    return [one if isinstance(one, str) else "" if is_blank(one) else cells.label(one) for one in listed] or [
        ""
    ]
