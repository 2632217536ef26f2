"""Find the options that were given, but that have no effect on a benchmark's data."""

from collections.abc import Mapping, Sequence

from harmony_assets.benchmarks.columns.cells import literal
from harmony_assets.benchmarks.columns.layout import Columns, Layout
from harmony_assets.benchmarks.columns.raw_items import RawItem
from harmony_assets.benchmarks.options import ReadOptions

Unused = Mapping[str, str]  # why each option has no effect, by its name

_OF_FORMATS = {
    "header": "only CSV files and sheets have a header row",
    "sheet": "it has no sheets or lists to choose from",
    "separator": "it is no CSV file",
    "encoding": "it is no text file",
}


def unused_in_table(
    columns: Columns, layout: Layout, raw_items: Sequence[RawItem], options: ReadOptions
) -> Unused:
    """Those of the given options that change nothing in how this table is read."""
    why = {name: reason for name, reason in _OF_FORMATS.items() if name not in columns.table.heeds}
    for role in ("passage", "id", "group", "family"):
        if columns.empty.issuperset(columns.given.get(role, ())):
            why[f"{role}_column"] = "that column is empty"
    listed = (*(layout.choices if len(layout.choices) == 1 else ()), *layout.wrong, layout.aliases or "")
    if options.choice_separator and not any(
        isinstance(literal(cell), str) for name in listed for cell in columns.values(name)
    ):
        why["choice_separator"] = "no column has several choices in one text"
    if options.answers_file:
        why["answer_column"] = "the answers are in --answers-file"
    if layout.wrong:
        why.pop("answer_column", None)
        why["choice_columns"] = "with --wrong-columns, the choices are those and the answer"
        why["answers_file"] = "beside wrong answers, the right one's text is taken from a column"
        if options.answers != "text":
            why["answers"] = "beside wrong answers, the answer is the right one's text"
    elif {raw.choices.right is None for raw in raw_items if not raw.problem} == {False}:
        marked = f"{columns.show(layout.choices)} says itself which choice is right"
        why |= dict.fromkeys(("answers", "answer_column", "answers_file"), marked)
    elif layout.choices and options.answers in ("open", "boolean"):
        why["answers"] = "--choice-columns gives the items choices"
    return {name: reason for name, reason in why.items() if getattr(options, name) is not None}
