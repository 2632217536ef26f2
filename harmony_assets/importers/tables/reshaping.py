"""Bring a table of results into shape: open what is nested, turn it over, and leave out its totals."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any

from harmony_assets.benchmarks.columns.cells import literal
from harmony_assets.benchmarks.columns.messages import messages
from harmony_assets.benchmarks.columns.tags import is_well_known
from harmony_assets.errors import HarmonyError
from harmony_assets.importers import cells
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.importers.tables.roles import (
    METRICS,
    OF_THE_INPUT,
    SCORES,
    USUAL_NAMES,
    Roles,
    first_named,
    flag,
    holds_scores,
)
from harmony_assets.tabular.numbers import parse_number
from harmony_assets.tabular.table import (
    MAX_CELLS,
    MAX_DEPTH,
    MAX_ROWS,
    BadRow,
    Row,
    check_size,
    is_blank,
    plain,
    quoted,
)
from harmony_assets.text import some

_TOTAL = re.compile(
    r"(grand|sub|macro|micro|weighted|overall|all)?(totals?|average|avg|mean|overall|sum)(score|accuracy|correct)?"
    r"|all|accuracy|median|std|stdev|总计|合计|平均"
)
_RESULTS = frozenset((*SCORES, *METRICS, "prediction", "pred", "predictions"))
_OF_A_RECORD = re.compile(r".*id|item|idx|index|row|question|prompt|input|prediction|pred")
_OF_RESULTS = re.compile(r".*(sample|run|trial|attempt|epoch|rollout|result|response|generation|output)s")
_MODEL = "model modelname modelid checkpoint llm system userid subjectid"  # the last two as IRT has them
_ABOUT_A_RUN = ("model", "modelname", "modelid", "checkpoint", "benchmark", "dataset", "protocol")
_SPARSEST = 100  # cells of a column's fields, for each that is filled


def spread_records(columns: Columns, options: LogOptions) -> Columns:
    """A row for each record, where rows hold lists of results: a run's `results`, or an item's `samples`."""
    keys = set(map(plain, columns.cells))
    named = re.split("[,.]", f"{options.score_column or ''},{options.prediction_column or ''}")
    results = _RESULTS | set(map(plain, filter(None, named)))
    whole_run = len(columns) == 1 and keys.isdisjoint(("item", "itemid", "questionid", "question"))
    scored = not keys.isdisjoint(results)
    if scored and not whole_run:
        return columns
    firsts = {
        name: next((one for one in own if not is_blank(one)), None) for name, own in columns.cells.items()
    }
    holders = list(record_paths(firsts, results, worded=scored))
    holders = [path for path in holders if whole_run or _OF_RESULTS.fullmatch(plain(path[-1]))]
    holders = [path for path in holders if not OF_THE_INPUT.search(".".join(path))]
    if not holders:
        return columns
    if len(holders) > 1:
        if whole_run and all(len(path) == 1 for path in holders):
            raise HarmonyError(
                f"{columns.source} has results under {some('.'.join(path) for path in holders)}.\n"
                "Choose one with --sheet."
            )
        return columns
    (path,) = holders
    of_items = whole_run and path in record_paths(firsts, results)  # so the rest of the row is of the run
    left = {
        path[0],
        *(name for name in columns.cells if of_items and plain(name) not in _ABOUT_A_RUN),
    }
    rows: list[Row] = []
    for at in range(len(columns)):
        shared = {name: values[at] for name, values in columns.cells.items() if name not in left}
        held = columns.cells[path[0]][at]
        for key in path[1:]:
            held = held.get(key) if isinstance(held, dict) else None
        rows += _record_rows(columns.place(at), ".".join(path), shared, held)
        check_size(columns.source, len(rows), MAX_ROWS, "rows")
    if broken := next((row for row in rows if row.problem), None):
        raise HarmonyError(f"{columns.source}, {broken.place}: {broken.problem}.\nFix it, or remove it.")
    notes = (*columns.notes, f'The results are under "{".".join(path)}".')
    return replace(Columns.of(columns.source, rows, notes), heeds=columns.heeds)


def record_paths(
    holder: Mapping[str, Any], results: Set[str] = _RESULTS, *, worded: bool = True, depth: int = 0
) -> Iterator[tuple[str, ...]]:
    """The paths to an object's lists of records, and to its objects that hold records by their ids.

    A record has a field among `results`. A harness's figures for its tasks have one too, so where they may be
    about, a record must also be numbered or `worded`: have an id, a question or a prediction.
    """
    for key, value in holder.items():
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        records = [set(map(plain, map(str, one))) for one in islice(inner, 20) if isinstance(one, dict)]
        items = len(records) > 1 and all(any(map(_OF_A_RECORD.fullmatch, own)) for own in records)
        if isinstance(value, dict):
            items = items or all(str(name).isdecimal() for name in value if isinstance(value[name], dict))
        if any(own & results for own in records) and (items or (isinstance(value, list) and not worded)):
            yield (key,)
        elif isinstance(value, dict) and depth < MAX_DEPTH:
            yield from ((key, *path) for path in record_paths(value, results, worded=worded, depth=depth + 1))


def _record_rows(place: str, name: str, shared: dict[str, Any], held: Any) -> Iterator[Row]:
    if isinstance(held, dict):
        for key, record in held.items():
            if isinstance(record, dict):
                yield Row(f"{place}, {name} {quoted(key)}", shared | {"id": key} | record)
    elif not isinstance(held, list) or not held:
        yield Row(place, shared)
    else:
        for number, record in enumerate(held, 1):
            own = f"{place}, {name} {number}"
            if not isinstance(record, dict):
                yield Row(own, {}, "this is not a JSON object")
            else:  # records that name neither an item nor a model are samples of their row
                named = any(re.fullmatch(r".*id|item|question|model(name)?", plain(key)) for key in record)
                yield Row(own, shared | ({"sample": number} if shared and not named else {}) | record)


def with_fields(columns: Columns) -> Columns:
    """The table with a further column, called a.b, for each nested field."""
    added: dict[str, list[Any]] = {}
    waiting = list(columns.cells.items())
    for name, values in waiting:
        for field, held in _fields(values).items():
            if (path := f"{name}.{field}") not in columns.cells and path.count(".") < MAX_DEPTH:
                added[path] = held
                waiting.append((path, held))
    return replace(columns.adding(added), fields=columns.fields | set(added))


def _fields(values: Sequence[Any]) -> dict[str, list[Any]]:
    """The fields of a column of objects. Those of a list of objects hold lists. A chat has none."""
    first = literal(next((value for value in values if not is_blank(value)), None))
    if not isinstance(first[0] if isinstance(first, list) and first else first, dict) or _is_chat(first):
        return {}
    held = list(map(literal, values))
    objects = [
        one for own in held for one in (own if isinstance(own, list) else [own]) if isinstance(one, dict)
    ]
    names = Counter(name for one in objects for name in one if isinstance(name, str))
    if len(names) * len(held) > min(MAX_CELLS, _SPARSEST * names.total()):  # its keys are data, not names
        return {}
    return {name: [_field(own, name) for own in held] for name in names}


def _field(held: Any, name: str) -> Any:
    if isinstance(held, list):
        return [one.get(name) for one in held if isinstance(one, dict) and one.get(name) is not None]
    return held.get(name) if isinstance(held, dict) else None


def _is_chat(value: Any) -> bool:
    try:
        return messages(value) is not None
    except BadRow:
        return True


def with_joined(columns: Columns, options: LogOptions) -> tuple[Columns, LogOptions]:
    """Where several columns name a model, an item or a sample together, add one that holds them all."""
    for role in ("model", "id", "sample"):
        asked = getattr(options, f"{role}_column")
        if asked and len(names := columns.find_all([asked], flag(role))) > 1:
            parts = zip(*(columns.read(name, cells.label) for name in names), strict=True)
            columns = columns.adding({",".join(names): ["/".join(filter(None, own)) for own in parts]})
            changed: dict[str, Any] = {f"{role}_column": ",".join(names)}
            options = replace(options, **changed)
    return columns, options


def has_models_in_rows(columns: Columns, options: LogOptions) -> bool:
    """Whether a column names models, and the others only say right or wrong, as no benchmark's score does."""
    if not (label := _model_column(columns, options)):
        return False
    items = [name for name in _item_columns(columns, label) if not is_total(name)]
    return (
        len(items) > 1
        and not any(plain(name) in _RESULTS for name in items)
        and len(set(map(str, columns.cells[label]))) == len(columns)
        and all(all(map(cells.is_verdict, columns.cells[name])) for name in items)
    )


def _model_column(columns: Columns, options: LogOptions) -> str | None:
    if options.model_column:
        return columns.find(options.model_column, "--model-column")
    return first_named(columns.outer, _MODEL)


def _item_columns(columns: Columns, label: str) -> list[str]:
    """The columns of a table of models that do not describe the model."""
    free = [
        name
        for name in columns.leaves
        if name not in (label, *label.split(","))
        and plain(name) not in USUAL_NAMES
        and not is_well_known(name)
        and not name.lower().startswith(("unnamed", "__index_level_"))
    ]
    scored = [name for name in free if holds_scores(columns, name, lists=True)]
    if len(scored) <= len(free) / 2:  # its cells are predictions
        return free
    remarks = {name for name in set(free) - set(scored) if not all(map(is_blank, columns.cells[name]))}
    return [name for name in free if name not in remarks]


def transposed(columns: Columns, options: LogOptions) -> Columns:
    """A table with a row for each model, turned into one with a column for each."""
    label = _model_column(columns, options) or next(iter(columns.cells))
    models, items = columns.read(label, cells.name), _item_columns(columns, label)
    holders = {name.partition(".")[0] for name in items if name in columns.fields}
    ids = (
        [name.partition(".")[2] for name in items]
        if len(holders) == 1 and columns.fields >= set(items)
        else items
    )
    turned: dict[str, list[Any]] = {"item": list(ids)}
    for at, model in enumerate(models):
        if model in turned:
            raise HarmonyError(
                f"{columns.source}, {columns.place(at)}: {quoted(model)} has a row already.\n"
                f"Keep one, or name a further column that tells them apart: --model-column {label},COLUMN."
            )
        turned[model] = [columns.cells[name][at] for name in items]
    unread = some((name for name in columns.leaves if name not in {label, *label.split(","), *items}), 10)
    note = f'The rows are models, named by "{label}", and the columns are items: {some(ids)}.'
    notes = (*columns.notes, note + (unread and f" Not read: {unread}."))
    return Columns(columns.source, turned, lambda at: f'column "{items[at]}"', notes, unit="row")


def is_total(name: object) -> bool:
    """Whether a row or a column is called as a total is."""
    return isinstance(name, str) and len(name) < 30 and bool(_TOTAL.fullmatch(plain(name)))


def total_columns(columns: Columns, scored: Sequence[str]) -> list[str]:
    """The columns of a wide table that are totals. One that has its own rights and wrongs is a model."""
    if not (totals := list(filter(is_total, scored))):
        return []
    models = [columns.cells[name] for name in scored if name not in totals]
    rows = [list(row) for row in zip(*models, strict=True)]
    others = range(len(models))
    return [
        name
        for name in (totals if models else ())
        if not all(map(cells.is_verdict, columns.cells[name]))
        or all(
            _may_be_total([*row, cell], -1, others, sums=True)
            for row, cell in zip(rows, columns.cells[name], strict=True)
        )
    ]


def without_totals(columns: Columns, roles: Roles, scored: Sequence[str]) -> Columns:
    """The table without its rows of totals, which are known by their names or, at the end, by their figures.

    An item may be called "sum" too. It then has a question, or a right or wrong that is no total of the rest.
    """
    names = columns.cells[roles.get("id") or roles["question"]]
    models = columns.cells[roles["model"]] if "model" in roles else []
    called = set(filter(is_total, {name for name in (*names, *models) if isinstance(name, str)}))
    lone = [name for name in called if models.count(name) == 1]  # with more rows, "all" is a model
    totals = {models.index(name): name for name in lone}
    suspects = [at for at, name in enumerate(names) if called and str(name) in called]
    questions = columns.cells[roles["question"]] if {"id", "question"} <= roles.keys() else None
    keys = [columns.cells[roles[role]] for role in ("model", "benchmark") if role in roles]
    for at in {*suspects, len(columns) - 1} - totals.keys():
        plain_verdicts = all(cells.is_verdict(columns.cells[name][at]) for name in scored)
        if (questions and not is_blank(questions[at])) or (plain_verdicts and at not in suspects):
            continue
        if at in suspects and not plain_verdicts:
            totals[at] = names[at]
            continue
        own = [row for row in range(len(columns)) if all(key[row] == key[at] for key in keys)]
        others = [row for row in own if row != at and str(names[row]) not in called]
        figures = [columns.cells[name] for name in scored]
        telling = at in suspects or len(figures) > 1 or str(figures[0][at]) != "0.5"  # or half right
        if telling and all(_may_be_total(values, at, others, sums=at in suspects) for values in figures):
            totals[at] = names[at]
    if len(totals) in (0, len(columns)):
        return columns
    left = some(dict.fromkeys(quoted(totals[at]) for at in sorted(totals)))
    kept = columns.only([at for at in range(len(columns)) if at not in totals])
    return kept.adding({}, f"Left out, as totals and not items: {left}.")


def _may_be_total(values: Sequence[Any], at: int, others: Sequence[int], *, sums: bool) -> bool:
    """Whether the cell is empty, or is the rounded mean (with `sums`, or the sum) of others, all 0 or 1."""
    if (own := parse_number(values[at])) is None:
        return is_blank(values[at])
    if not all(cells.is_verdict(values[other]) for other in others):
        return False
    known = [score for other in others if (score := cells.score(values[other], None)) is not None]
    share = own.value / 100 if own.percent else own.value
    return bool(known) and ((sums and own.value == sum(known)) or abs(share - fmean(known)) <= 0.005)


def pivoted(columns: Columns, keys: Sequence[str], metric: str, value: str) -> tuple[Columns, list[str]]:
    """A table with a row for each item and metric, as one with a column for each metric, and their names.

    The columns `keys` tell one result from another.
    """
    first: dict[tuple[str, ...], int] = {}
    by_metric: dict[str, dict[int, Any]] = defaultdict(dict)
    labels = zip(*(map(str, columns.cells[name]) for name in keys), strict=True)
    for at, (key, name) in enumerate(zip(labels, columns.read(metric, cells.name), strict=True)):
        row, own = first.setdefault(key, at), columns.cells[value][at]
        if by_metric[name].setdefault(row, own) != own and not is_blank(own):
            raise HarmonyError(
                f"{columns.source}, {columns.place(at)}: its item already has another {quoted(name)}.\n"
                "Name the column that tells them apart, with --sample-column, --id-column or --model-column."
            )
    check_size(columns.source, len(first) * len(by_metric), MAX_CELLS, "cells")
    rows = list(first.values())
    added = {f"{metric}.{name}": [own.get(row) for row in rows] for name, own in by_metric.items()}
    note = f'Each row is one metric of an item: "{metric}" names it, and "{value}" holds it.'
    wide = columns.only(rows).adding(added, note)
    return replace(wide, fields=wide.fields | set(added)), list(added)
