"""Find which column of a table holds what."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from harmony_assets.benchmarks.columns import vocabulary as words
from harmony_assets.benchmarks.columns.cells import has_flag, literal
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import IsHeader, Table, holds_lists, is_blank, plain, quoted

CONTINUATION = "continuation"
_SELF_MARKING = ("targetscores", "mc1targets")
_HEADING = {*words.QUESTION, *words.QUESTION_IF_ALONE, *words.CHAT, "contextoptions"}
_KNOWN = {*_HEADING, *words.PASSAGE, *words.CHOICES, *words.ANSWER, *words.ANSWER_IF_ALONE, *words.ID}
# Tags are looked for once the layout is found, so that naming one never changes the items.
ROLE_OPTIONS = [
    field.name for field in fields(ReadOptions) if "_column" in field.name and field.name != "tag_columns"
]


@dataclass(frozen=True)
class Layout:
    """The column or columns in each role, by their names as `plain` writes them."""

    question: str
    choices: tuple[str, ...] = ()
    wrong: tuple[str, ...] = ()
    answer: str | None = None
    aliases: str | None = None
    passage: tuple[str, ...] = ()
    id: str | None = None
    group: str | None = None
    family: str | None = None

    @property
    def roles(self) -> dict[str, tuple[str, ...]]:
        held = {field.name: getattr(self, field.name) for field in fields(self)}
        return {role: (name,) if isinstance(name, str) else name for role, name in held.items() if name}


def asked_columns(options: ReadOptions) -> list[str]:
    """Every column name in the options, both whole and split at its commas."""
    given = [getattr(options, name) for name in ROLE_OPTIONS]
    names = [name for value in given if value for name in ([value] if isinstance(value, str) else value)]
    return [part for name in names for part in dict.fromkeys((name, *name.split(",")))]


def header_test(options: ReadOptions) -> IsHeader:
    """A function that tells whether a row is the header, by the known names in it."""
    given = [name for name in asked_columns(options) if not name.replace(",", "").isdigit()]
    asked = {plain(part) for name in given for part in (name, name.partition(".")[0])}
    numbered = bool(options.question_column and options.question_column.isdigit())
    fewest = 2 if options.needs_answers else 1

    def is_header(cells: Sequence[str]) -> bool:
        if numbered and not options.header:
            return False
        names = {plain(cell) for cell in cells if 0 < len(cell) < 200}
        known = {name for name in names if name in _KNOWN or name in asked or words.CHOICE.fullmatch(name)}
        first = next(iter(cells), "")
        prose = (len(first.split()) > 4 or first.endswith("?")) and plain(first) not in asked
        nested = names & {*words.PASSAGE} and names & {*words.LISTS}
        return bool(nested or (len(known) >= fewest and known & (_HEADING | asked))) and not prose

    return is_header


class Columns:
    """A table's columns. Each is taken for one role at most, and those named by hand go first."""

    def __init__(self, table: Table, written: dict[str, str], options: ReadOptions) -> None:
        self.table, self.written = table, written
        used = {name for row in table.rows for name, value in row.cells.items() if not is_blank(value)}
        self.empty = set(written) - used
        self.given = {
            name.partition("_")[0]: self._resolve((value,) if name == "passage_column" else value)
            for name in ROLE_OPTIONS
            if (value := getattr(options, name))
        }
        taken = {name for names in self.given.values() for name in names}
        for role, names in self.given.items():
            if role != "ignore" and (
                both := [name for name in names if name in self.given.get("ignore", ())]
            ):
                raise self.refusal(
                    f"cannot have {self.show(both)} both as the {role} and ignored",
                    "Leave out one of the options",
                )
        self.free = [name for name in written if name in used and name not in taken]

    def values(self, name: str) -> list[object]:
        """A column's cells, without the blank ones."""
        return [value for row in self.table.rows if not is_blank(value := row.cells.get(name))]

    def show(self, names: Sequence[str]) -> str:
        """These columns' names as the file writes them, for a message."""
        return ", ".join(quoted(self.written[name]) for name in list(names)[:30])

    def refusal(self, why: str, way_out: str) -> HarmonyError:
        return HarmonyError(f"{self.table.source} {why}.\n{way_out}.")

    @property
    def nested_hint(self) -> str:
        """How to name a question inside a list of objects, if a column holds such. It ends a way out."""
        for name in self.free:
            if isinstance(first := self.values(name)[0], list) and isinstance(first[0], dict):
                return f". Questions inside a list are named as --question-column {self.written[name]}.FIELD"
        return ""

    def take(self, role: str, *vocabularies: Sequence[str]) -> str | None:
        """Take a column for `role`: the one named by hand, or else the first free one with a known name."""
        if role in self.given:
            return self.given[role][0]
        name = next((name for names in vocabularies for name in names if name in self.free), None)
        if name:
            self.free.remove(name)
        return name

    def take_all(self, names: Sequence[str]) -> tuple[str, ...]:
        self.free = [name for name in self.free if name not in names]
        return tuple(names)

    def _resolve(self, value: str | tuple[str, ...]) -> tuple[str, ...]:
        names = (
            [value] if isinstance(value, str) else [part for given in value for part in self._split(given)]
        )
        for name in names:
            if plain(name) not in self.written:
                raise self.refusal(f'has no column "{name}"', f"Its columns are {self.show([*self.written])}")
        return tuple(map(plain, names))

    def _split(self, name: str) -> list[str]:
        whole = plain(name) in self.written and self.written[plain(name)].count(",") == name.count(",")
        return [name] if whole else [part for part in name.split(",") if part.strip()]


def find_layout(columns: Columns, options: ReadOptions) -> Layout:
    """Give each role a column, by the options first and then by the columns' names."""
    contexts = "contextoptions" in columns.free and CONTINUATION in columns.free
    preferred = [CONTINUATION] if contexts else []
    claims = words.CLAIM if {*words.PASSAGE} & {*columns.free, *columns.given.get("passage", ())} else ()
    question = columns.take(
        "question", preferred, words.QUESTION, claims, words.QUESTION_IF_ALONE, words.CHAT
    )
    if question is None:
        raise _no_question(columns)
    chosen = "choice" in columns.given or "wrong" in columns.given or options.answers in ("open", "boolean")
    choices = columns.given.get("choice", ()) if chosen else _choices(columns)
    wrong = columns.given.get("wrong", ())
    if not (chosen or choices):
        wrong = columns.take_all([name for name in columns.free if words.WRONG.fullmatch(name)])
    marks_itself = len(choices) == 1 and choices[0] in _SELF_MARKING
    answer = columns.take("answer", *(() if marks_itself else (words.ANSWER, words.ANSWER_IF_ALONE)))
    if answer == "answers" and not (choices or wrong) and _holds_objects(columns, answer):
        choices, answer = (answer,), None
    elif not (chosen or choices or wrong) and "answers" in columns.free:
        choices = columns.take_all(["answers"])
    unique = [name for name in words.ID_IF_UNIQUE if name in columns.free and _is_unique(columns, name)]
    groups = [
        name
        for name in words.GROUP
        if name in columns.free and not holds_lists(map(literal, columns.values(name)))
    ]
    passage = columns.take("passage", words.PASSAGE, words.BODY)
    return Layout(
        question,
        choices,
        wrong,
        answer,
        aliases=None if choices or wrong else columns.take("aliases", words.ALIASES),
        passage=columns.given.get("passage", (passage,) if passage else ()),
        id=columns.take("id", words.ID, unique),
        group=columns.take("group", groups),
        family=columns.take("family", words.FAMILY),
    )


def _choices(columns: Columns) -> tuple[str, ...]:
    """The columns of the choices: one that lists them all, or a series such as A, B, C, D."""
    if listed := columns.take("choice", words.CHOICES):
        return (listed,)
    series: dict[str, dict[int, str]] = {}
    for name in columns.written:
        if (name in columns.free or name in columns.empty) and (match := words.CHOICE.fullmatch(name)):
            prefix, mark = match.groups()
            at = int(mark) if mark.isdigit() else ord(mark) - ord("a") + 1
            series.setdefault(f"{prefix}#" if mark.isdigit() else prefix, {})[at] = name
    runs = []
    for members in series.values():
        start = end = 0 if 0 in members else 1
        while end in members:
            end += 1
        runs.append([members[at] for at in range(start, end)])
    runs = [run for run in runs if len(run) > 1]
    if len(runs) > 1:
        raise columns.refusal(
            f"has two sets of choices: {columns.show(runs[0])} and {columns.show(runs[1])}",
            "Name the right ones with --choice-columns",
        )
    return columns.take_all(runs[0]) if runs else ()


def _holds_objects(columns: Columns, name: str) -> bool:
    first = literal(next(iter(columns.values(name)), None))
    return isinstance(first, list) and any(map(has_flag, first))


def _is_unique(columns: Columns, name: str) -> bool:
    values = columns.values(name)
    return len({value for value in values if isinstance(value, str | int)}) == len(columns.table.rows)


def _no_question(columns: Columns) -> HarmonyError:
    if empty := [name for name in words.QUESTION if name in columns.empty]:
        return columns.refusal(f"has nothing in its column {columns.show(empty)}", "Fill in the questions")
    if "request" in columns.written and "doc" in columns.written:
        return columns.refusal(
            "holds a harness's requests, several for each item, and not the items",
            'Give the benchmark itself, or write each item\'s "doc" once to a JSONL file',
        )
    return columns.refusal(
        f"has no questions under a name that is known. Its columns are {columns.show([*columns.written])}",
        "Name them with --question-column, --choice-columns and --answer-column" + columns.nested_hint,
    )
