"""Read a file, a folder or a data set's rows as items: each table by itself, and then all together."""

import os
import shlex
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.columns import vocabulary as words
from harmony_assets.benchmarks.columns.cells import SEVERAL, usual_spellings
from harmony_assets.benchmarks.columns.keys import with_keys
from harmony_assets.benchmarks.columns.layout import (
    CONTINUATION,
    Columns,
    Layout,
    asked_columns,
    find_layout,
    header_test,
)
from harmony_assets.benchmarks.columns.leftovers import check_needed, check_unused
from harmony_assets.benchmarks.columns.messages import transcript
from harmony_assets.benchmarks.columns.nesting import unnested
from harmony_assets.benchmarks.columns.raw_items import RawItem, read_raw_items, shaped
from harmony_assets.benchmarks.columns.tables import (
    Part,
    check_positions,
    flattened,
    folder_parts,
    with_names,
)
from harmony_assets.benchmarks.columns.tags import named_columns, well_known_columns
from harmony_assets.benchmarks.columns.unused import Unused, unused_in_table
from harmony_assets.benchmarks.items import Item, shuffled
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.decoding import decode_or_warn, read_bytes
from harmony_assets.tabular.formats import read_table
from harmony_assets.tabular.table import MAX_ROWS, IsHeader, Table, check_size, plain, quoted

_MANY = 20  # items, all with the answer first, which chance does not explain
_FEW_GROUPS = 100  # more than these are groups only if they have two items each, on average
_OWN_FORMAT = ("question", ("choices",), "answer")
_BESIDE = ("-labels.lst", "_labels.lst", "-labels.txt", "_labels.txt")


@dataclass(frozen=True)
class Reading:
    """A benchmark's items, and how its data was understood."""

    items: tuple[Item, ...]
    blanks: bool = False  # each choice fills the "_" in its question, and what follows is scored
    notes: tuple[str, ...] = ()  # how the file was understood, a sentence each
    skipped: tuple[str, ...] = ()  # for each row that was left out: where, and why
    cells: tuple[Mapping[str, Any], ...] = field(default=(), compare=False, repr=False)  # each item's row
    columns: tuple[str, ...] = field(default=(), compare=False)
    roles: Mapping[str, str] = field(default_factory=dict, compare=False)  # by a column's plain name
    opening: str = ""  # the messages with which every item's chat starts
    unused: Unused = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Source:
    """One table of a benchmark: its raw items, and how it was understood."""

    raw_items: list[RawItem]
    notes: list[str]
    blanks: bool
    from_zero: bool  # its format says that answers count from 0
    guessed: bool  # its columns were told by their order alone
    columns: tuple[str, ...]  # as they are written
    roles: dict[str, str]  # what each column holds, by its plain name
    unused: Unused


def read_benchmark(path: Path, options: ReadOptions) -> Reading:
    parts, notes = folder_parts(path) if path.is_dir() else ([Part(path)], ())
    if options.answers_file and len(parts) > 1:
        raise HarmonyError(
            f"{path} has {len(parts):,} files, and --answers-file has the answers of one.\nName that file."
        )
    sources, rows = [], 0
    for part in parts:
        table = file_table(part.path, options)
        check_size(path, rows := rows + len(table.rows), MAX_ROWS, "rows")
        sources.append(read_source(table, options, part.path))
    reading = _reading(str(path), parts, sources, options)
    return replace(reading, notes=notes + reading.notes)


def read_rows(rows: Sequence[Mapping[str, Any]], source: str, options: ReadOptions) -> Reading:
    return _reading(source, [Part(Path())], [read_source(Table.of(source, rows), options)], options)


def file_table(path: Path, options: ReadOptions, is_header: IsHeader | None = None) -> Table:
    return read_table(
        path,
        is_header or header_test(options),
        header=options.header,
        sheet=options.sheet,
        separator=options.separator,
        encoding=options.encoding,
    )


def table_columns(table: Table, options: ReadOptions) -> tuple[Columns, ReadOptions, bool]:
    """The table's flat columns, the options in their terms, and whether their names were only guessed."""
    guessed = not table.header and not options.question_column
    table, options = unnested(with_names(table) if guessed else table, options)
    table, written = flattened(table, asked_columns(options))
    if not written:
        why = (
            f", {table.rows[0].place}: {table.rows[0].problem or 'it is empty'}"
            if table.rows
            else " has no items"
        )
        raise HarmonyError(f"{table.source}{why}.\nEach item needs a question and an answer.")
    return Columns(table, written, options), options, guessed


def read_source(table: Table, options: ReadOptions, path: Path | None = None) -> Source:
    """Find a table's layout and read its rows. With a `path`, the answers may be in a file beside it."""
    columns, options, guessed = table_columns(table, options)
    table, written = columns.table, columns.written
    layout = find_layout(columns, options)
    columns.take_all([*named_columns(options.tag_columns, written.values())])
    if table.header:
        check_unused(columns, layout)
    raw_items = read_raw_items(columns, layout, options.choice_separator)
    notes = [*table.notes, *_described(columns, layout, guessed)]
    unanswered = not layout.answer and all(raw.choices.right is None for raw in raw_items)
    unused = unused_in_table(columns, layout, raw_items, options)
    if "answers" in unused:
        options = replace(options, answers=None)
    if answers_file := Path(options.answers_file) if options.answers_file else unanswered and _beside(path):
        raw_items = _with_answers(raw_items, answers_file, table.source)
        notes.append(f"The answers are in {answers_file.name}.")
    elif unanswered and not (options.needs_answers or layout.choices):
        notes.append("There are no answers: the scorer marks each response by itself.")
    elif (unanswered and not all(raw.problem for raw in raw_items)) or _withheld(raw_items):
        scorer = "" if layout.choices else ", or have a judge mark the responses with --scorer"
        raise columns.refusal(
            f"has no answers, so it cannot be scored. Its columns are {columns.show([*written])}",
            "Use a split that has them, or point to them with --answer-column or --answers-file"
            + scorer
            + columns.nested_hint,
        )
    keyless = unanswered and not (answers_file or options.needs_answers)
    raw_items, more = (raw_items, []) if keyless else shaped(raw_items, columns, layout, options.answers)
    more += check_needed(columns, layout)
    good = [raw for raw in raw_items if not raw.problem]
    own = (layout.question, layout.choices, layout.answer) == _OWN_FORMAT and _is_typed(table)
    declared = layout.answer in set(map(plain, table.class_labels))
    blanks = _has_blanks(layout, good)
    roles = {name: role for role, names in layout.roles.items() for name in names}
    return Source(
        raw_items, notes + more, blanks, own or declared, guessed, tuple(written.values()), roles, unused
    )


def read_questions(table: Table, options: ReadOptions) -> Reading:
    """A table's items or documents, read as a benchmark's would be, but with no answers."""
    columns, options, guessed = table_columns(table, options)
    asks = {*words.QUESTION, *words.QUESTION_IF_ALONE, *words.CHAT, *words.CLAIM, CONTINUATION}
    if not ({"question", *asks} & {*columns.given, *columns.free}) and (
        document := columns.take("question", words.DOCUMENT)
    ):
        columns.given["question"] = (document,)
    layout = find_layout(columns, options)
    raw_items = read_raw_items(columns, layout, options.choice_separator, replies=True)
    if layout.choices or layout.wrong:
        raw_items, _ = shaped(raw_items, columns, layout, None)
    source = Source(raw_items, [], False, False, guessed, (), {}, {})
    raw_items = _identified([Part(Path())], [source])
    skipped = [f"{raw.where}: {raw.problem}" for raw in raw_items if raw.problem]
    if len(skipped) == len(raw_items) or (skipped and not options.skip_invalid):
        raise _bad_rows(skipped, len(raw_items))
    raw_items, _, _ = _without_turns([raw for raw in raw_items if not raw.problem])
    notes = (*table.notes, *_described(columns, layout, guessed))
    cells = tuple(raw.cells for raw in raw_items)
    return Reading(tuple(map(_item, raw_items)), notes=notes, skipped=tuple(skipped), cells=cells)


def _is_typed(table: Table) -> bool:
    """Whether the cells are typed as in Harmony's own format: a real list, and a number not in quotes."""
    return any(
        isinstance(row.cells.get("choices"), list) and type(row.cells.get("answer")) is int
        for row in table.rows
    )


def _withheld(raw_items: list[RawItem]) -> bool:
    """Whether every answer is -1, as in a test split whose answers are not public."""
    return len(raw_items) > 1 and all(raw.answer == -1 and raw.choices.texts for raw in raw_items)


def _has_blanks(layout: Layout, raw_items: list[RawItem]) -> bool:
    if layout.question == "sentence" and layout.choices:
        return all(raw.question.count("_") == 1 and not raw.question.endswith("_") for raw in raw_items)
    return layout.question == CONTINUATION and layout.choices == ("contextoptions",)


def _beside(path: Path | None) -> Path | None:
    """The file of answers beside a file of questions, if there is one."""
    candidates = (path.with_name(path.name.partition(".")[0] + ending) for ending in _BESIDE if path)
    return next((file for file in candidates if file.is_file()), None)


def _with_answers(raw_items: list[RawItem], path: Path, source: str) -> list[RawItem]:
    answers = decode_or_warn(read_bytes(path), path).rstrip().split("\n")
    if len(answers) != len(raw_items):
        raise HarmonyError(
            f"{path} has {len(answers):,} lines, but {source} has {len(raw_items):,} rows.\n"
            "Give one answer for each."
        )
    return [replace(raw, answer=answer) for raw, answer in zip(raw_items, answers, strict=True)]


def _may_hold_tags(columns: Columns, name: str) -> bool:
    """Whether a column is a candidate for tags. The notes on tags say what became of it."""
    return bool(well_known_columns(columns.written[name], lambda _: columns.values(name)))


def _is_like_groups(columns: Columns, name: str) -> bool:
    """Whether every row has one of a few short names in this column."""
    cells = [cell for cell in columns.values(name) if isinstance(cell, str) and 2 < len(cell) <= 60]
    return len(cells) == len(columns.table.rows) and 1 < len(set(cells)) <= min(len(cells) / 5, 100)


def _described(columns: Columns, layout: Layout, guessed: bool) -> list[str]:
    """Notes that tell the user which column was taken for what."""
    if guessed:
        return ["There is no header: each row is read as a question, its choices, and the answer."]
    roles = "; ".join(f"{role}: {columns.show(names)}" for role, names in layout.roles.items())
    notes = [f"Columns for {roles}."]
    unused = [name for name in columns.free if not _may_hold_tags(columns, name)]
    if unused:
        notes.append(f"Not used: {columns.show(unused)}.")
    if not layout.group and (name := next((name for name in unused if _is_like_groups(columns, name)), None)):
        option = shlex.join(["--group-column", columns.written[name]])
        notes.append(f"If {columns.show([name])} says what each item is about, add {option}.")
    if layout.wrong:
        notes.append("The right answer is shuffled among the wrong ones.")
    return notes


def _reading(name: str, parts: list[Part], sources: list[Source], options: ReadOptions) -> Reading:
    """Join the tables' raw items, settle their answers, and refuse or skip the bad rows."""
    _check_one_kind(name, sources)
    raw_items = _identified(parts, sources)
    notes = list(dict.fromkeys(note for source in sources for note in source.notes))
    unused = {key: why for key, why in sources[0].unused.items() if all(key in one.unused for one in sources)}
    if any(raw.choices.texts for raw in raw_items):
        from_zero = all(source.from_zero for source in sources)
        given = None if options.answers in ("open", "boolean") else options.answers
        raw_items, more = with_keys(raw_items, given, from_zero=from_zero, skip=bool(options.skip_invalid))
        notes += more
    skipped = [f"{raw.where}: {raw.problem}" for raw in raw_items if raw.problem]
    if len(skipped) == len(raw_items) or (skipped and not options.skip_invalid):
        raise _bad_rows(skipped, len(raw_items))
    raw_items, opening, more = _without_turns([raw for raw in raw_items if not raw.problem])
    notes += more
    items, more = _with_one_spelling([_item(raw) for raw in raw_items])
    if 0 < (bare := sum(not item.passage for item in items)) < len(items):
        notes.append(f"Items with no passage, where others have one: {bare:,}.")
    groups = len({item.group for item in items})
    if not options.group_column and groups > max(_FEW_GROUPS, len(items) / 2):
        items = [replace(item, group=None) for item in items]
        more = [f"No groups are used: {groups:,} are too many (--group-column takes a column anyway)."]
    if any(source.guessed for source in sources):
        check_positions(items, name)
    if len(items) >= _MANY and all(item.answer == 0 for item in items):
        keep = sources[0].from_zero  # in Harmony's own format, the order is the author's
        items = items if keep else [_shuffled(item) for item in items]
        outcome = "which skews --style lettered" if keep else "so the choices are shuffled"
        more.append(f"The right answer always comes first, {outcome}.")
    return Reading(
        tuple(items),
        sources[0].blanks,
        (*notes, *more, *_repeats(items)),
        tuple(skipped),
        cells=tuple(raw.cells for raw in raw_items),
        columns=tuple(dict.fromkeys(column for source in sources for column in source.columns)),
        roles={name: role for source in sources for name, role in source.roles.items()},
        opening=opening,
        unused=unused,
    )


def _bad_rows(problems: list[str], rows: int) -> HarmonyError:
    first, several = problems[0], SEVERAL in problems[0]
    if len(problems) == rows:
        fix = (
            "Give each row one question, with one right choice"
            if several
            else "Fix them, or see `harmony preview --help`"
        )
        return HarmonyError(f"{first}.\nNo row can be read. {fix}.")
    others = f" There are {len(problems):,} bad rows in all." if len(problems) > 1 else ""
    fix = "Pass" if several else "Fix the row, or pass"
    return HarmonyError(f"{first}.{others}\n{fix} --skip-invalid to leave such rows out.")


def _without_turns(raw_items: list[RawItem]) -> tuple[list[RawItem], str, list[str]]:
    """Place the messages before each question: shared ones open the prompt, and the rest are its passage.

    Returns the items, that opening, and notes.
    """
    shared = os.path.commonprefix([raw.turns for raw in raw_items])  # noqa: RUF071
    notes = []
    if shared:
        what = "message" if len(shared) == 1 else f"{len(shared)} messages"
        notes.append(f"The {what} with which every chat starts will open the prompt, as its description.")
    if own := sum(len(raw.turns) > len(shared) for raw in raw_items):
        notes.append(f"Items whose own earlier messages are shown as their passage: {own:,}.")
        raw_items = [
            replace(raw, passage="\n".join(filter(None, (transcript(raw.turns[len(shared) :]), raw.passage))))
            for raw in raw_items
        ]
    return raw_items, transcript(shared), notes


def _repeats(items: list[Item]) -> list[str]:
    """A note on the items that ask what an earlier one does."""
    asked = {(item.passage, item.question, item.choices) for item in items}
    keyed = {(item.passage, item.question, item.choices, item.answer, item.accepted) for item in items}
    other = f", of which {len(keyed) - len(asked):,} with another answer" if len(keyed) > len(asked) else ""
    repeats = len(items) - len(asked)
    return [f"Items that repeat an earlier one, and are kept: {repeats:,}{other}."] if repeats else []


def _check_one_kind(name: str, sources: list[Source]) -> None:
    kinds = {
        (source.blanks, bool(raw.choices.texts)): raw.source
        for source in sources
        for raw in source.raw_items
        if not raw.problem
    }
    if len(kinds) > 1:
        first, other, *_ = kinds.values()
        raise HarmonyError(f"{name} holds items of different kinds, in {first} and {other}.\nName one file.")


def _identified(parts: list[Part], sources: list[Source]) -> list[RawItem]:
    """Give each item an id: the file's own, or the row's position.

    Where files share ids, each id gets its file's name in front.
    """
    owners = Counter(id for source in sources for id in {raw.id for raw in source.raw_items if raw.id})
    shared = any(count > 1 for count in owners.values())
    first: dict[str, RawItem] = {}
    raw_items = []
    for part, source in zip(parts, sources, strict=True):
        for raw in source.raw_items:
            prefix = f"{part.name}/" if part.name and (shared or not raw.id) else ""
            id, problem = prefix + (raw.id or str(raw.position)), raw.problem
            if not problem and (earlier := first.setdefault(id, raw)) is not raw:
                problem = (
                    f"the id {quoted(id)} is also on {earlier.place} (--ignore-columns can drop the ids)"
                )
            raw_items.append(replace(raw, id=id, problem=problem, group=raw.group or part.group or ""))
    return raw_items


def _item(raw: RawItem) -> Item:
    return Item(
        id=raw.id,
        question=raw.question,
        choices=raw.choices.texts,
        answer=raw.choices.right,
        passage=raw.passage,
        group=unicodedata.normalize("NFC", raw.group) or None,
        family=raw.family or None,
        accepted=raw.accepted,
        solution=raw.solution,
    )


def _with_one_spelling(items: list[Item]) -> tuple[list[Item], list[str]]:
    """Give groups such as "Biology" and "biology" one spelling, with notes on the first few."""
    counts = Counter(item.group for item in items if item.group)
    spelling = usual_spellings(group for group, _ in counts.most_common())
    notes = [
        f"The group {quoted(old)} is read as {quoted(new)}." for old, new in spelling.items() if old != new
    ]
    return [replace(item, group=spelling.get(item.group or "")) for item in items], notes[:5]


def _shuffled(item: Item) -> Item:
    choices, answer = shuffled(item.question, item.choices, 0)
    return replace(item, choices=choices, answer=answer)
