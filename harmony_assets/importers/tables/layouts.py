"""Plain tables of results: long, with a row for each model and item, or wide, with a column per model."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.importers import cells
from harmony_assets.importers.logs import AggregatesOnly, Log, NotALog
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.tables import reshaping
from harmony_assets.importers.tables.building import long_logs, marked_logs, wide_logs, with_samples
from harmony_assets.importers.tables.columns import FILE_OPTIONS, Columns, UnclearResults, read_columns
from harmony_assets.importers.tables.predictions import looks_like_key
from harmony_assets.importers.tables.responses import asks_for_marks, response_logs, unmarked_logs
from harmony_assets.importers.tables.roles import (
    METRIC,
    Roles,
    find_roles,
    first_named,
    header_names,
    holds_scores,
    score_columns,
    unclaimed,
)
from harmony_assets.importers.tables.scores import scale_of
from harmony_assets.tabular.table import plain
from harmony_assets.text import some

_LISTED = 30
_MOST_RERUNS = 3  # of a model on a benchmark, on average, in a table of whole benchmarks' scores


def table_logs(path: Path, options: LogOptions, *, alone: bool = True) -> list[Log]:
    """A log for each model, benchmark and protocol in a table. It is `alone` if it is in no folder."""
    columns = read_columns(path, options, header_names(options))
    if alone:
        idle = [name for name in FILE_OPTIONS if name not in columns.heeds]
        options.refuse(idle, f"the format of {path}")
    return column_logs(columns, options)


def column_logs(columns: Columns, options: LogOptions) -> list[Log]:
    """The logs of a table, whichever way it is laid out."""
    scale_of(options)
    if not len(columns):
        raise NotALog(f"{columns.source} has no rows.\nExport it again.")
    columns = reshaping.spread_records(columns, options)
    columns, options = reshaping.with_joined(reshaping.with_fields(columns), options)
    if options.transpose:
        return _turned(columns, options)
    models = columns.find_all(options.model_columns or (), "--model-columns")
    predictors = columns.find_all(filter(None, [options.prediction_column]), "--prediction-column")
    if len(predictors) > 1:
        options.refuse(("model_columns", "score_column"), "several columns of predictions")
        options, models = replace(options, prediction_column=None), predictors
    roles, metrics = _layout(columns, options, models)
    if "id" not in roles and "question" not in roles:
        if not metrics and reshaping.has_models_in_rows(columns, options):
            return _turned(columns, options)
        raise _without_items(columns, roles, bool(metrics))
    if options.mark:
        return unmarked_logs(columns, roles, options)
    if models:
        labels = _like_key(columns, roles, models) == models and not _with_scores(columns, models, lists=True)
        return wide_logs(columns, roles, models, options, predicted=labels or len(predictors) > 1)
    if asks_for_marks(columns, roles, metrics, options):
        return response_logs(columns, roles, metrics, options)
    if metrics and columns.fields >= set(metrics.values()) and not (options.score_column or options.metric):
        _check_no_outer_verdicts(columns, roles, metrics, options)
    if metrics or ("value" in map(plain, columns.outer) and first_named(columns.outer, METRIC)):
        return long_logs(columns, roles, metrics, options)
    return _unnamed_scores(columns, roles, options)


def _check_no_outer_verdicts(
    columns: Columns, roles: Roles, metrics: dict[str, str], options: LogOptions
) -> None:
    """Refuse nested scores beside columns that may as well be models' scores."""
    outer = [] if "model" in roles else _with_scores(columns, unclaimed(columns, roles, options))
    if verdicts := [name for name in outer if all(map(cells.is_verdict, columns.cells[name]))]:
        raise HarmonyError(
            f"{columns.source} has nested scores, and columns that may be models' scores.\n"
            f"Give --score-column {shlex.quote(','.join(metrics.values()))}, "
            f"or --model-columns {shlex.quote(','.join(verdicts))}."
        )


def _turned(columns: Columns, options: LogOptions) -> list[Log]:
    """The logs of a table with a row for each model."""
    _check_header(columns)
    turned = reshaping.transposed(columns, options)
    return column_logs(turned, replace(options, transpose=None, model_column=None))


def _layout(columns: Columns, options: LogOptions, models: list[str]) -> tuple[Roles, dict[str, str]]:
    """The columns' roles, and each metric's column. Rarer names count only if the usual ones fall short."""
    reserved = [*models, *columns.find_all(filter(None, [options.score_column]), "--score-column")]
    for further in (False, True):
        roles = find_roles(columns, options, reserved, further=further)
        metrics = {} if models else score_columns(columns, roles, options, further=further)
        if roles.keys() & {"id", "question"} and (metrics or models or _is_wide(columns, roles, options)):
            break
    return roles, metrics


def _is_wide(columns: Columns, roles: Roles, options: LogOptions) -> bool:
    """Whether columns may be models: none names the model, and no score is nested."""
    return (
        "model" not in roles
        and bool(_with_scores(columns, unclaimed(columns, roles, options)))
        and columns.fields.isdisjoint(score_columns(columns, roles, options, further=True).values())
        and "prediction" not in find_roles(columns, options, (), further=True).keys() - roles.keys()
        and not first_named(columns.outer, METRIC)
    )


def _with_scores(columns: Columns, names: Iterable[str], *, lists: bool = False) -> list[str]:
    return [name for name in names if holds_scores(columns, name, lists=lists)]


def _check_header(columns: Columns) -> None:
    if (
        len(columns.cells) > 1
        and all(map(cells.is_verdict, columns.cells))
        and next(iter(columns.cells)) != "0"
    ):
        raise NotALog(
            f"{columns.source} has scores in its first row, and so no header.\n"
            "Add a first row and a first column that name the items and the models."
        )


def _without_items(columns: Columns, roles: Roles, scored: bool) -> NotALog:
    """The error for a table in which no column names the items."""
    _check_header(columns)
    if fault := _promptfoo_csv(columns):
        return fault
    lists = [name for name in columns.outer if len(columns) == 1 and _lists_objects(columns.cells[name][0])]
    if lists and not scored:
        return NotALog(
            f"{columns.source} is no harness's log, and no results were found in it.\n"
            f"If they are in one of its lists, give --sheet one of: {some(lists)}."
        )
    advice = f"If its rows are items, give --id-column one of: {columns.names()}."
    if scored or {"prediction", "answer"} <= roles.keys():
        advice += " If none names them, add a column `item` that does."
    elif len(columns.leaves) > 2:
        advice += " If its rows are models and its columns items, give --transpose."
    if "model" not in roles and {"fullname", "name", "results"}.isdisjoint(map(plain, columns.cells)):
        return NotALog(f"{columns.source} is no harness's log, and no column of it names items.\n{advice}")
    keys = [roles[role] for role in ("model", "benchmark", "group") if role in roles]
    keys += filter(None, [first_named(columns.outer, METRIC)])
    if "model" in roles and len(columns) > _MOST_RERUNS * columns.distinct(keys):
        return UnclearResults(
            f"{columns.source} has many rows for each model, and no column names items.\n{advice}"
        )
    return AggregatesOnly.at(columns.source, advice)


def _lists_objects(cell: object) -> bool:
    return isinstance(cell, list) and len(cell) > 1 and isinstance(cell[0], dict)


def _promptfoo_csv(columns: Columns) -> NotALog | None:
    if not any(re.match(r"\[[^\]]+\] ", name) and not holds_scores(columns, name) for name in columns.cells):
        return None
    return NotALog(
        f"{columns.source} looks like promptfoo's CSV, which is not read.\n"
        "Import its JSON, from `promptfoo eval -o results.json`."
    )


def _without_scores(columns: Columns, roles: Roles) -> NotALog:
    """The error for a table in which no column is known to hold scores. It offers those that may."""
    free = [name for name in columns.leaves if name not in roles.values()]
    ways = []
    if scores := _with_scores(columns, free, lists=True):
        ways.append(f"Give --score-column one or more of: {some(scores, _LISTED)}.")
    if {"answer", "response"} <= roles.keys():
        ways.append("To mark the responses, give --metric math, numeric, exact_match or f1.")
    if "answer" in roles:
        rest = [name for name in (roles.get("response"), *free) if name and name not in scores] or free
        if listed := some(rest, _LISTED):
            ways.append(f"To compare labels with the key, give --prediction-column one of: {listed}.")
    elif "prediction" in roles and (listed := some(free, _LISTED)):
        ways.append(f'To compare "{roles["prediction"]}" with a key, give --answer-column one of: {listed}.')
    advice = " ".join(ways) or "Add a column `score`, with 1 for right and 0 for wrong."
    if "response" in roles and "answer" not in roles:
        advice += " To have a benchmark mark the responses, give --mark and name it with -b."
    return NotALog(f"{columns.source} has no column of scores.\n{advice}")


def _unnamed_scores(columns: Columns, roles: Roles, options: LogOptions) -> list[Log]:
    """The logs of a table in which no column is called a score: it is wide, or has predictions and a key."""
    if fault := _promptfoo_csv(columns):
        raise fault
    roles = with_samples(columns, roles, ())
    free = unclaimed(columns, roles, options)
    scored = _with_scores(columns, free)
    if {"prediction", "answer"} <= roles.keys():
        if options.prediction_column or not scored:
            return marked_logs(columns, roles, options)
        if "model" in roles or not all(_agrees_with_key(columns, roles, name) for name in scored):
            raise UnclearResults(
                f"{columns.source} has predictions beside a key, and numbers that may be scores.\n"
                f"Give --prediction-column {shlex.quote(roles['prediction'])} to compare them with "
                f'"{roles["answer"]}", or --score-column one or more of: {some(scored, _LISTED)}.'
            )
    if "model" in roles:
        raise _without_scores(columns, roles)
    totals = reshaping.total_columns(columns, scored)
    columns = columns.adding({}, *[f"Left out, as totals and not models: {some(totals)}."] * bool(totals))
    scored = [name for name in scored if name not in totals]
    like_key = _like_key(columns, roles, free)
    verdicts = [name for name in like_key if all(map(cells.is_verdict, columns.cells[name]))]
    others = [name for name in like_key if name not in verdicts]
    if verdicts and all(map(cells.is_verdict, columns.cells[roles["answer"]])):
        raise _both_readings(columns, roles, verdicts)
    if others and set(scored) <= set(like_key) and not scale_of(options):
        if verdicts:
            raise _both_readings(columns, roles, verdicts)
        return wide_logs(columns, roles, others, options, predicted=True)
    rest = (name for name in free if name not in totals)
    if not (models := scored or _with_scores(columns, rest, lists=True)):
        raise _without_scores(columns, roles)
    if unread := some(name for name in others if name not in models):
        columns = columns.adding(
            {}, f"These seem to be predictions, which --prediction-column takes: {unread}."
        )
    return wide_logs(columns, roles, models, options, predicted=False)


def _like_key(columns: Columns, roles: Roles, names: Iterable[str]) -> list[str]:
    """The columns that mostly hold the key's own labels."""
    return [
        name for name in names if "answer" in roles and looks_like_key(columns, roles["answer"], name) > 0.5
    ]


def _agrees_with_key(columns: Columns, roles: Roles, name: str) -> bool:
    """Whether a column is a verdict on the predictions: it says right wherever they equal the key."""
    sides = (columns.read(roles[role], cells.labels) for role in ("prediction", "answer"))
    return all(
        cells.is_verdict(cell) and (not given or given != right or cells.score(cell, None) != 0)
        for cell, given, right in zip(columns.cells[name], *sides, strict=True)
    )


def _both_readings(columns: Columns, roles: Roles, names: list[str]) -> HarmonyError:
    listed = shlex.quote(",".join(names))
    return HarmonyError(
        f'{columns.source}: the cells of {some(names)} may be predictions of "{roles["answer"]}", or may say '
        f"whether the model was right.\nFor predictions, give --prediction-column {listed}"
        f"{f' -m {listed}' if len(names) == 1 else ''}. For scores, give --model-columns {listed}."
    )
