"""The logs of a table whose layout is known: long with scores, long with predictions, or wide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers import cells
from harmony_assets.importers.logs import Log, metric_name
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.tables import reshaping
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.importers.tables.predictions import looks_like_key, marks
from harmony_assets.importers.tables.roles import (
    METRIC,
    SAMPLE,
    Roles,
    first_named,
    leaf,
    rationale_column,
)
from harmony_assets.importers.tables.rows import Rows, read_choices, read_rows
from harmony_assets.importers.tables.scores import Scores, accuracy_of, read_metrics, read_scores, scale_of
from harmony_assets.tabular.table import is_blank
from harmony_assets.text import some

Run = tuple[str, ...]  # a model, a benchmark and a protocol, each empty if the table does not say
_OF_ONE_MODEL = ("model", "prediction", "response", "log_likelihoods", "rationale")
_SCALES = ("scale", "score_max")
_LISTED = 30


def with_samples(columns: Columns, roles: Roles, scored: Sequence[str]) -> Roles:
    """The roles with the column that tells an item's samples apart, if items are repeated and one does."""
    free = [name for name in columns.outer if name not in (*roles.values(), *scored)]
    if "sample" in roles or not (sample := first_named(free, SAMPLE)):
        return roles
    keys = _keys(roles)
    return roles | {"sample": sample} if columns.distinct(keys) < columns.distinct([*keys, sample]) else roles


def _keys(roles: Roles) -> list[str]:
    """The columns that tell one result from another."""
    item = "id" if "id" in roles else "question"
    return [
        roles[role] for role in ("model", "benchmark", "protocol", "group", item, "sample") if role in roles
    ]


def long_logs(columns: Columns, roles: Roles, metrics: dict[str, str], options: LogOptions) -> list[Log]:
    """The logs of a table with a row for each model and item."""
    columns = reshaping.without_totals(columns, roles, list(metrics.values()))
    roles = with_samples(columns, roles, list(metrics.values()))
    metric, keys = first_named(set(columns.outer) - set(roles.values()), METRIC), _keys(roles)
    if metric and (not metrics or columns.distinct(keys) < columns.distinct([*keys, metric])):
        own = {leaf(name): name for name in metrics.values()} or {name: name for name in columns.outer}
        columns, names = reshaping.pivoted(
            columns, keys, metric, own[first_named(own, "score value") or next(iter(own))]
        )
        metrics = {metric_name(name.removeprefix(f"{metric}.")): name for name in names}
        options = replace(options, score_column=None)
    scores, notes = read_metrics(columns, metrics, options)
    return _scored(columns, roles, scores, metrics, notes, options)


def marked_logs(columns: Columns, roles: Roles, options: LogOptions) -> list[Log]:
    """The logs of a table with a row for each model and item, and a prediction in place of a score."""
    options.refuse(_SCALES, "predictions that are compared with a key")
    columns = reshaping.without_totals(columns, roles, [roles["prediction"]])
    key, predicted = roles["answer"], roles["prediction"]
    scores, notes = marks(columns, key, predicted, read_choices(columns, roles), blank="wrong")
    notes = [f'An item is right where "{predicted}" is the same label as "{key}".', *notes]
    return _scored(
        columns, with_samples(columns, roles, ()), {"acc": scores}, {"acc": predicted}, notes, options
    )


def _scored(
    columns: Columns,
    roles: Roles,
    scores: Scores,
    metrics: dict[str, str],
    notes: list[str],
    options: LogOptions,
) -> list[Log]:
    """The logs of a long table whose scores are read. Each benchmark has one accuracy for all its models."""
    scored = [name for name in metrics.values() if name not in roles.values()]
    if "rationale" not in roles and (reasons := rationale_column(columns, [*roles.values(), *scored])):
        roles = roles | {"rationale": reasons}
    rows, runs = read_rows(columns, roles, scored, options.tag_columns), _runs(columns, roles)
    tasks: dict[str, list[int]] = defaultdict(list)
    for run, places in runs.items():
        tasks[run[1]] += places
    chosen = {task: accuracy_of(columns.source, scores, metrics, own, options) for task, own in tasks.items()}
    logs = []
    for run, places in runs.items():
        accuracy, own = chosen[run[1]]
        named = {"score": metrics[accuracy]} if scored else {}
        read = [_understood(rows, named)] if columns.as_written else []
        logs.append(_log(rows, run, places, scores, accuracy, [*own, *notes, *read]))
    return _not_empty(logs)


def wide_logs(
    columns: Columns, roles: Roles, models: list[str], options: LogOptions, *, predicted: bool
) -> list[Log]:
    """The logs of a table with a row for each item, and a column of scores or predictions for each model."""
    idle = ["score_column", *(f"{role}_column" for role in _OF_ONE_MODEL), *(_SCALES if predicted else ())]
    idle += ["metric"] if metric_name(options.metric or "acc") != "acc" else []
    options.refuse(idle, f"{columns.source}, which has a column for each model")
    if predicted and "answer" not in roles:
        raise HarmonyError(f"{columns.source} has no key.\nGive --answer-column one of: {columns.names()}.")
    columns = reshaping.without_totals(columns, roles, models)
    shared = with_samples(
        columns, {role: own for role, own in roles.items() if role not in _OF_ONE_MODEL}, models
    )
    rows, runs = read_rows(columns, shared, models, options.tag_columns), _runs(columns, shared)
    notes = [*_wide_notes(columns, shared, models, predicted), _understood(rows, {})]
    logs = []
    for name in models:
        if predicted:
            scores, own = marks(columns, roles["answer"], name, rows.choices, blank="missing")
            rows = read_rows(columns, shared | {"prediction": name}, models, options.tag_columns)
        else:
            advice = ", or name the models' columns with --model-columns"
            advice += " (with --prediction-column, if they hold predictions)" if "answer" in roles else ""
            scores, own = read_scores(columns, name, scale_of(options), advice)
        logs += [
            _log(rows, (name, *run[1:]), places, {"acc": scores}, "acc", notes + own)
            for run, places in runs.items()
        ]
    return _not_empty(logs)


def _wide_notes(columns: Columns, roles: Roles, models: list[str], predicted: bool) -> list[str]:
    notes = [f"The table is wide, and these columns are taken for models: {some(models, _LISTED)}."]
    if predicted:
        notes.append(
            f'Their cells are predictions, right where they are the same label as "{roles["answer"]}".'
        )
    elif "answer" in roles and (
        all(map(cells.is_verdict, columns.cells[roles["answer"]]))
        or any(looks_like_key(columns, roles["answer"], name) == 1 for name in models)
    ):
        notes.append(
            "Their cells are read as scores. If they are predictions, name them with --prediction-column."
        )
    if columns.unit == "column" and len(models) > max(2, len(columns)):
        notes.append("It has more columns than rows. If its rows are the models, give --transpose.")
    return notes


def _understood(rows: Rows, more: Roles) -> str:
    """A note on which column was read as what."""
    roles = rows.roles | more
    read = ", ".join(f'{role.replace("_", "-")} "{name}"' for role, name in roles.items())
    used = {part for name in roles.values() for part in (name, *name.split(","))}
    used |= {*rows.scored, *(column.name for column in rows.tag_columns)}
    opened = {name.partition(".")[0] for name in used}
    unread = [name for name in rows.columns.outer if name not in used and name not in opened]
    unread = [name for name in unread if not all(map(is_blank, rows.columns.cells[name]))]
    return f"Columns: {read}." + (f" Not read: {some(unread, _LISTED)}." if unread else "")


def _runs(columns: Columns, roles: Roles) -> dict[Run, list[int]]:
    """The rows of each model, benchmark and protocol."""
    keys = [
        columns.read(roles[role], cells.name) if role in roles else [""] * len(columns)
        for role in ("model", "benchmark", "protocol")
    ]
    runs = defaultdict(list)
    for at, key in enumerate(zip(*keys, strict=True)):
        runs[key].append(at)
    return runs


def _log(rows: Rows, run: Run, places: list[int], scores: Scores, accuracy: str, notes: list[str]) -> Log:
    model, task, protocol = run
    scored = [at for at in places if scores[accuracy][at] is not None]
    whole: dict[str, list[Any]] = {
        name: values for name, values in scores.items() if all(values[at] is not None for at in scored)
    }
    items, item_notes = rows.items(scored, whole, accuracy, model)
    expected = len({rows.ids[at] for at in places})
    errors = rows.columns.cells.get("error")
    errored = sum(isinstance(errors[at], str) and not is_blank(errors[at]) for at in scored) if errors else 0
    own = (
        (expected - len(items), f"Items with no score, which are left out: {expected - len(items):,}."),
        (len(scores) - len(whole), f"Not read, for its gaps: {', '.join(sorted(scores.keys() - whole))}."),
        (errored, f'Rows with an "error", whose scores count as they are written: {errored:,}.'),
    )
    notes = [*rows.columns.notes, *notes, *rows.notes, *item_notes, *(note for count, note in own if count)]
    protocol = protocol or ("table.likelihood" if rows.log_likelihoods else "table")
    return Log(
        origin=rows.columns.source,
        harness="table",
        model=model or None,
        task=task or None,
        items=tuple(items),
        accuracy=accuracy,
        protocol=protocol,
        fingerprint=content_id("table", protocol),
        expected=expected,
        partial=len(items) < expected,
        notes=tuple(notes),
        tag_columns=tuple(column.at(scored) for column in rows.tag_columns),
    )


def _not_empty(logs: list[Log]) -> list[Log]:
    """The logs that have scores, with a note on the others."""
    if empty := next((log for log in logs if not log.items), None):
        kept = [log for log in logs if log.items]
        if not kept:
            raise HarmonyError(f"{empty.origin} has no scores: their cells are empty.\nExport it again.")
        names = ", ".join(f"{log.model} {log.task or ''}".strip() for log in logs if not log.items)
        return [replace(log, notes=(*log.notes, f"Left out, with no score at all: {names}.")) for log in kept]
    return logs
