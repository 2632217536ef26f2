"""From files of published scores, in any layout, to one list of scores from 0 to 1.

A wide table has a row for each model and a column for each benchmark, or the other way round. A long one has
a row for each score.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.aggregates import Score, Scores, cells
from harmony_assets.studies.leaderboard.aggregates.lm_eval import harness_scores, results_document
from harmony_assets.studies.leaderboard.aggregates.scales import Scales, on_unit_scale, scale_option
from harmony_assets.tabular.formats import read_table, suffix
from harmony_assets.tabular.grid import UNNAMED
from harmony_assets.tabular.numbers import WrittenNumber, parse_number
from harmony_assets.tabular.scales import FRACTION
from harmony_assets.tabular.table import BadRow, Row, Table, Unreadable, named, plain, quoted
from harmony_assets.text import some

_SUMMARY = ("average", "avg", "mean", "total", "median", "sum")
_NUMBER_LIKE = re.compile(r"\W*\d[^a-df-z]*$", re.IGNORECASE)
_DECIMAL = re.compile(r"\W*\d+[.,]\d+(\s|%|$)")


def read_scores(
    paths: Sequence[Path], benchmarks: Sequence[str] = (), scales: Scales | None = None
) -> Scores:
    """The files' scores, on the given benchmarks or on all. A folder stands for lm-eval's results in it."""
    scales, files = scales or Scales(), ", ".join(map(str, paths))
    scores: list[Score] = []
    notes: list[str] = []
    in_tables: set[str] = set()
    for path in paths:
        if not (read := _lm_eval_scores(path)):
            read = _table_scores(path, benchmarks, scales)
            in_tables |= {score.benchmark for score in read.scores}
        scores += [score for score in read.scores if _is_wanted(score.benchmark, benchmarks)]
        notes += [f"{path.name}: {note}" if len(paths) > 1 else note for note in read.notes]
    if absent := _unmatched(benchmarks, {score.benchmark for score in scores}):
        raise HarmonyError(
            f"There are no scores on {quoted(absent[0])} in {files}.\n"
            "Run the command without -b to see the benchmarks."
        )
    if not scores:
        said = " ".join((f"There are no scores in {files}.", *notes))
        raise HarmonyError(f"{said}\nGive a table with the columns model, benchmark and score.")
    _check_used(scales, in_tables)
    scores, merged = _unify_spellings(scores)
    kept = _deduplicated(scores)
    return Scores(tuple(kept), (*notes, *merged, *cells.spelling_notes(score.model for score in kept)))


def _is_wanted(benchmark: str, wanted: Collection[str]) -> bool:
    return not wanted or any(cells.is_named(benchmark, name) for name in wanted)


def _unmatched(given: Iterable[str], benchmarks: Collection[str]) -> list[str]:
    return [name for name in given if not any(cells.is_named(benchmark, name) for benchmark in benchmarks)]


def _check_used(scales: Scales, in_tables: Collection[str]) -> None:
    """Refuse a scale that none of the benchmarks in the tables is read on."""
    if not in_tables and (scales.by_name or scales.others not in (None, FRACTION)):
        raise HarmonyError("--scale describes a table, and lm-eval's results are fractions.\nLeave it out.")
    if absent := _unmatched(scales.by_name, in_tables):
        raise HarmonyError(
            f"--scale names {quoted(absent[0])}, which is not on this board.\n"
            f"The tables' benchmarks are {some(sorted(in_tables), 30)}."
        )


def _lm_eval_scores(path: Path) -> Scores | None:
    """The scores in a results file of lm-eval, or in a folder of them. None for any other file."""
    files = sorted(path.rglob("*.json")) if path.is_dir() else [path] if suffix(path) == ".json" else []
    documents = {file: results_document(file) for file in files}
    read = [harness_scores(document, file) for file, document in documents.items() if document]
    if not read:
        if path.is_dir():
            raise HarmonyError(f"{path} holds no results file of lm-eval.\nName a table's file instead.")
        return None
    notes = []
    if skipped := sorted({task for _, tasks in read for task in tasks}):
        notes.append(f"Tasks with no accuracy are not read: {some(skipped, 3)}.")
    if others := [file.name for file, document in documents.items() if not document]:
        notes.append(f"Not results files of lm-eval, and not read: {some(others, 3)}.")
    return Scores(tuple(score for scores, _ in read for score in scores), tuple(notes))


def _table_scores(path: Path, benchmarks: Sequence[str], scales: Scales) -> Scores:
    table = read_table(path, _is_header, header=True)
    if _has_models_across(columns := cells.columns_of(table)):
        table = _transposed(table, columns)
        columns = cells.columns_of(table)
    model = _model_column(table, columns)
    table, long = _without_asides(table, model), is_long(columns)
    read = (
        long_scores(table, columns, model) if long else wide_scores(table, columns, model, benchmarks, scales)
    )
    wanted = [score for score in read.scores if _is_wanted(score.benchmark, benchmarks)]
    scores, notes = on_unit_scale(wanted, table.source, scales)
    return Scores(tuple(scores), (*table.notes, *notes, *read.notes))


def _is_aside(row: Row, model: str) -> bool:
    """Whether the row is one of averages, or a footnote."""
    first, *others = row.cells.values() or [""]
    footnote = bool(re.match(r"\s*(#|\*|(source|note|exported|generated)s?\b)", str(first), re.IGNORECASE))
    return plain(str(row.cells.get(model))) in _SUMMARY or (footnote and all(map(cells.is_absent, others)))


def _without_asides(table: Table, model: str) -> Table:
    asides = [row.place for row in table.rows if _is_aside(row, model)]
    notes = [f"Averages and footnotes are not read: {some(asides, 3)}."] if asides else []
    rows = [row for row in table.rows if not _is_aside(row, model)]
    return replace(table, rows=rows, notes=(*table.notes, *notes))


def _is_header(names: Sequence[str]) -> bool:
    return len(names) > 1 and (_has_models_across(names) or bool(cells.find_column(names, cells.MODEL)))


def _has_models_across(columns: Sequence[str]) -> bool:
    """Whether there is a row for each benchmark and a column for each model, as in most papers."""
    others = (*cells.MODEL, *cells.SCORE)
    return plain(columns[0]) in cells.BENCHMARK and not cells.find_column(columns, others)


def _transposed(table: Table, columns: Sequence[str]) -> Table:
    """The table with a row for each model. Columns such as shots describe the benchmarks, and are dropped."""
    names = []
    for row in table.rows:
        with cells.located(table, row):
            names.append(cells.required(row, columns[0]))
    aside = [column for column in columns[1:] if plain(column) in cells.ABOUT_A_BENCHMARK]
    rows = [
        Row(
            f"column {quoted(model)}",
            named([("model", model), *zip(names, (row.cells.get(model) for row in table.rows), strict=True)]),
        )
        for model in columns[1:]
        if model not in aside
    ]
    note = "Each column is read as a model" + (f", but for {', '.join(aside)}." if aside else ".")
    return replace(table, rows=rows, notes=(*table.notes, note))


def _model_column(table: Table, columns: Sequence[str]) -> str:
    """The column of models, found by its name, or else a first column that has none.

    One that holds a page's links is taken only if no other fits.
    """
    first = table.rows[0].cells
    usable = [column for column in columns if "</a>" not in str(first.get(column))]
    if by_name := cells.find_column(usable, cells.MODEL) or cells.find_column(columns, cells.MODEL):
        return by_name
    nameless = columns[0].lower().startswith((UNNAMED, "unnamed:")) or columns[0] == "id"
    if table.header and nameless and not parse_number(first.get(columns[0])):
        return columns[0]
    raise HarmonyError(
        f"{table.source} has no column of models. It starts with {', '.join(map(quoted, columns[:8]))}.\n"
        'Give it a header, in which that column is called "model".'
    )


def _unify_spellings(scores: Sequence[Score]) -> tuple[list[Score], list[str]]:
    """Spell each benchmark one way, and say so. MMLU-Pro is mmlu_pro, but HumanEval+ is not HumanEval."""
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(score.benchmark for score in scores):
        spellings.setdefault(cells.spelling_key(name), []).append(name)
    first = {other: name for name, *others in spellings.values() for other in others}
    twins = [" and ".join(names) for names in spellings.values() if len(names) > 1]
    return (
        [
            replace(score, benchmark=first[score.benchmark]) if score.benchmark in first else score
            for score in scores
        ],
        [f"Names that count as one benchmark: {some(twins, 4, '; ')}."] if twins else [],
    )


def _deduplicated(scores: Sequence[Score]) -> list[Score]:
    """The scores, with those that are given twice counted once. Two that disagree are refused."""
    seen: dict[object, Score] = {}
    for score in scores:
        first = seen.setdefault(
            (score.model, score.benchmark, score.subtask, *score.conditions.items()), score
        )
        if abs(first.value - score.value) > 1e-9:
            raise HarmonyError(
                f"{score.place}: {quoted(score.model)} has a second score on "
                f"{quoted(score.subtask or score.benchmark)}. The first is in {first.place}.\n"
                "Remove one, or give them different names. For a row for each item, use `harmony import`."
            )
    return list(seen.values())


def wide_scores(
    table: Table, columns: Sequence[str], model: str, wanted: Sequence[str], scales: Scales
) -> Scores:
    """The scores of a wide table. A column that is `wanted`, or has a scale, is always a benchmark."""
    rows = table.rows
    names, notes = _benchmark_names([column for column in columns if column != model])
    if wanted:
        others: list[str] = []
        benchmarks = {column: name for column, name in names.items() if _is_wanted(name, wanted)}
    else:
        benchmarks, others = _benchmark_columns(rows, names, scales)
    if others:
        marks = next((column for column in others if "mtbench" in plain(column)), "NAME")
        notes.append(
            f"Not read as benchmarks: {', '.join(others)}. By their names or cells, they are not accuracies. "
            f"Name the benchmarks with -b, or give one its scale, as in {scale_option(marks, '1-10')}."
        )
    if not benchmarks and not wanted:
        raise HarmonyError(
            f"{table.source} has no column of scores. Its columns are {', '.join(columns[:20])}.\n"
            + (
                notes[-1]
                if others
                else "Give a column for each benchmark, or the columns model, benchmark and score."
            )
        )
    scores, with_error = [], False
    for row, name in zip(rows, model_names(table, rows, model, columns), strict=True):
        with cells.located(table, row) as place:
            for column, benchmark in benchmarks.items():
                if written := cells.number(row.cells.get(column), column):
                    percent = written.percent or bool(cells.UNIT.search(column))
                    scores.append(Score(name, benchmark, written.value, place, percent=percent))
                    with_error |= written.with_error
    if with_error:
        notes.append("A number after ± or in brackets is not read: it may be an error or an interval.")
    return Scores(tuple(scores), (*notes, *_condition_notes(rows, columns)))


def model_names(table: Table, rows: Sequence[Row], model: str, columns: Sequence[str]) -> list[str]:
    """Each row's model. A name that several rows share gets what tells them apart, such as a seed."""
    names = []
    for row in rows:
        with cells.located(table, row):
            names.append(cells.required(row, model))
    for known in (*cells.VARIANT, *cells.SETTINGS, *cells.MODEL):
        if (column := cells.find_column(columns, [known])) and column != model:
            values = [str(row.cells.get(column) or "").strip() for row in rows]
            kinds = Counter(name for name, _ in set(zip(names, values, strict=True)))
            names = [
                f"{name} ({_variant(column, value)})" if kinds[name] > 1 and value else name
                for name, value in zip(names, values, strict=True)
            ]
    return names


def _variant(column: str, value: str) -> str:
    return f"{column.lower()} {value}" if parse_number(value) else value


def _benchmark_names(columns: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The benchmark that each column would be, and a note on those that are made from a raw one."""
    names = {column: cells.benchmark_name(column) for column in columns}
    raw = {names[column] for column in columns if cells.RAW.search(column)}
    derived = [column for column in columns if names[column] in raw and not cells.RAW.search(column)]
    notes = [f"The raw columns are read, not those made from them ({', '.join(derived)})."] if derived else []
    return {column: name for column, name in names.items() if column not in derived}, notes


def _benchmark_columns(
    rows: Sequence[Row], names: Mapping[str, str], scales: Scales
) -> tuple[dict[str, str], list[str]]:
    """Each benchmark's name by its column, and the other columns that hold numbers."""
    benchmarks, others = {}, []
    for column, name in names.items():
        filled = [cell for row in rows if not cells.is_absent(cell := row.cells.get(column))]
        numeric = _holds_numbers(column, filled)
        if scales.named(name) or (numeric and _is_benchmark(column, filled)):
            benchmarks[column] = name
        elif (numeric and not column.startswith(UNNAMED)) or any(
            _DECIMAL.match(str(cell)) for cell in filled
        ):
            others.append(cells.label(column, column))
    return benchmarks, others


def _holds_numbers(column: str, filled: Sequence[object]) -> bool:
    """Whether most cells look like numbers. Unreadable ones count, so that they are reported."""
    numbers = sum(isinstance(cell, Unreadable) or bool(_NUMBER_LIKE.match(str(cell))) for cell in filled)
    return 2 * numbers >= len(filled) or cells.known_chance(column) is not None


def _is_benchmark(column: str, filled: Sequence[object]) -> bool:
    """Whether a numeric column holds scores. A few bad cells do not change that: they are reported."""
    if cells.known_chance(column) is not None:
        return True
    if cells.is_about_the_model(column) or plain(column) in cells.SETTINGS:
        return False
    scores = sum(
        isinstance(cell, Unreadable) or bool((written := parse_number(cell)) and 0 <= written.value <= 100)
        for cell in filled
    )
    return 2 * scores >= len(filled)


def _condition_notes(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """A note for each condition, such as shots, in which a wide table's rows differ."""
    notes = []
    for aspect, known in cells.CONDITIONS.items():
        column = cells.find_column(columns, known)
        kinds = Counter(str(row.cells.get(column or "") or "").strip() for row in rows)
        if len(kinds) > 1:
            listed = ", ".join(f"{size:,} {quoted(kind)}" for kind, size in kinds.most_common(4))
            notes.append(f"The rows have different {aspect} ({listed}), and are ranked together.")
    return notes


def is_long(columns: Sequence[str]) -> bool:
    """Whether the table has a column of scores, and beside it one of benchmarks, counts or errors."""
    beside = (*cells.BENCHMARK, *cells.ITEMS, *cells.STDERR)
    return bool(cells.find_column(columns, cells.SCORE) and cells.find_column(columns, beside))


def long_scores(table: Table, columns: Sequence[str], model: str) -> Scores:
    """The scores of a long table, each with its subtask, count, error and conditions where given."""
    benchmark, score, subtask, items, stderr, chance = (
        cells.find_column(columns, names) or ""
        for names in (
            *(cells.BENCHMARK, cells.SCORE, cells.SUBTASK),
            *(cells.ITEMS, cells.STDERR, cells.CHANCE),
        )
    )
    conditions = {
        aspect: column
        for aspect, names in cells.CONDITIONS.items()
        if (column := cells.find_column(columns, names))
    }
    variants = [column for name in cells.VARIANT if (column := cells.find_column(columns, [name]))]
    scores = []
    for row, name in zip(table.rows, model_names(table, table.rows, model, variants), strict=True):
        with cells.located(table, row) as place:
            if written := cells.number(row.cells.get(score), score):
                scores.append(
                    Score(
                        name,
                        cells.required(row, benchmark) if benchmark else Path(table.source).stem,
                        written.value,
                        place,
                        subtask=cells.label(row.cells.get(subtask), subtask) or None,
                        items=cells.count(row.cells.get(items), items),
                        stderr=_stderr(row, stderr, written),
                        chance=_chance(row, chance),
                        conditions={
                            aspect: cells.label(row.cells.get(column), column) or "not stated"
                            for aspect, column in conditions.items()
                        },
                        percent=written.percent,
                    )
                )
    used = {model, benchmark, score, subtask, items, stderr, chance, *conditions.values(), *variants}
    unused = [column for column in columns if column not in used]
    notes = [f"The scores are in {quoted(score)}. Not read: {', '.join(unused)}."] if unused else []
    return Scores(tuple(scores), tuple(notes))


def _stderr(row: Row, column: str, score: WrittenNumber) -> float | None:
    """The row's standard error, on the scale of its score."""
    if (written := cells.number(row.cells.get(column), column)) is None:
        return None
    if written.value < 0:
        raise BadRow(f"{quoted(column)} is negative")
    if written.percent != score.percent:
        raise BadRow(f"only one of the score and {quoted(column)} has a percent sign")
    return written.value


def _chance(row: Row, column: str) -> float | None:
    if (written := cells.number(row.cells.get(column), column)) is None:
        return None
    value = written.value / 100 if written.percent or written.value > 1 else written.value
    if not 0 <= value < 1:
        raise BadRow(f"{quoted(column)} is {written.value:g}, where a chance level such as 0.25 is needed")
    return value
