"""Open rows that hold their questions in a list, under any name and at any depth."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harmony_assets.benchmarks.columns import vocabulary as words
from harmony_assets.benchmarks.columns.cells import literal
from harmony_assets.benchmarks.columns.layout import ROLE_OPTIONS
from harmony_assets.benchmarks.columns.tables import spread
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import Row, Table, plain

_ANSWERS = {*words.ANSWER, *words.ANSWER_IF_ALONE}


def unnested(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Give each nested question a row, with the fields around it.

    Its own fields become columns, so the options are returned with `items.question` as `question`.
    """
    *path, question = map(plain, (options.question_column or "").split("."))
    names = {question} if question else {*words.QUESTION}
    answers = _ANSWERS | {plain(options.answer_column or "")}
    opened: set[str] = set()

    def rows(row: Row, depth: int) -> Iterator[Row]:
        if depth < len(path):
            holders = [name for name in row.cells if plain(name) == path[depth]]
        else:  # a row that is an item itself may hold others, as examples
            is_item = not (names | answers).isdisjoint(map(plain, row.cells))
            holders = [] if is_item else list(row.cells)
        held = {name: value for name in holders if _lists_questions(value := literal(row.cells[name]), names)}
        held = {name: value for name, value in held.items() if plain(name) in words.LISTS} or held
        if len(held) > 1:
            raise HarmonyError(
                f"{table.source}, {row.place} has several lists of questions: {', '.join(held)}.\n"
                f"Choose one by its questions' field, as in --question-column {next(iter(held))}.question."
            )
        if not held:
            yield row
            return
        ((name, value),) = held.items()
        opened.add(plain(name))
        others = {key: cell for key, cell in row.cells.items() if key != name}
        for inner in (
            spread(row.place, others, value)
            if isinstance(value, list)
            else [replace(row, cells=others | value)]
        ):
            yield from rows(inner, depth + 1)

    table = replace(table, rows=[inner for row in table.rows for inner in rows(row, 0)])
    given = {name: value for name in ROLE_OPTIONS if opened and (value := getattr(options, name))}
    return table, replace(options, **{name: _inside(value, opened) for name, value in given.items()})


def _lists_questions(value: Any, names: set[str]) -> bool:
    """Whether a value is a list of objects that have a question, or has such a list inside it."""
    if isinstance(value, dict):
        return any(_lists_questions(inner, names) for inner in value.values())
    return (
        isinstance(value, list)
        and all(isinstance(inner, dict) for inner in value)
        and any(
            not names.isdisjoint(plain(str(key)) for key in inner) or _lists_questions(inner, names)
            for inner in value
        )
    )


def _inside(given: Any, opened: set[str]) -> Any:
    """An option's column names, without the lists that they were in."""
    if isinstance(given, tuple):
        return tuple(",".join(_inside(name, opened) for name in names.split(",")) for names in given)
    outer, dot, inner = given.partition(".")
    return _inside(inner, opened) if dot and plain(outer) in opened else given
