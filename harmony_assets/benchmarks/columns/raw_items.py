"""Read a table's rows as raw items, whose answers are still as the file writes them.

`read_raw_items` reads each row by itself. `shaped` then applies what only the whole file shows, such as that
its choices carry letters, or that it asks for yes or no.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from harmony_assets.benchmarks.columns.cells import (
    MAX_CHOICES,
    TRUTHS,
    Choices,
    enumerated,
    folded,
    from_cell,
    from_columns,
    has_flag,
    literal,
    without_letters,
)
from harmony_assets.benchmarks.columns.embedded import split_questions
from harmony_assets.benchmarks.columns.layout import CONTINUATION, Columns, Layout
from harmony_assets.benchmarks.columns.leftovers import check_open_ended
from harmony_assets.benchmarks.columns.messages import Message, messages, transcript
from harmony_assets.benchmarks.columns.solutions import after_hashes, boxed
from harmony_assets.benchmarks.items import shuffled
from harmony_assets.benchmarks.options import Answers
from harmony_assets.tabular.table import BadRow, Row, is_blank, quoted, text

_LIST_SEPARATORS = "\n|;"

_NEARLY_ALL = 0.75  # the other rows are then bad rows, not a reason to read the file another way
_SHORT = 40  # characters: an answer, and no worked solution
_INITIALS = {"y": "yes", "t": "yes", "n": "no", "f": "no"}
_BROKEN_CHAT = re.compile(r"""\[\s*\{\s*["']role["']\s*:""")
_WRAPPED = re.compile(r"(?:Question|Q):\s*(.+?)(?:\n(?:Answer|A):)?", re.DOTALL)


@dataclass(frozen=True)
class RawItem:
    """A row on its way to becoming an item. One that cannot become one has a `problem`."""

    source: str
    place: str
    position: int
    problem: str | None = None
    question: str = ""
    turns: tuple[Message, ...] = ()  # of a chat, before the question
    choices: Choices = field(default_factory=Choices)
    columns: tuple[str, ...] = ()  # of its choices, which an answer may name
    answer: Any = None
    accepted: tuple[str, ...] = ()
    solution: str = ""
    passage: str = ""
    id: str = ""
    group: str = ""
    family: str = ""
    cells: dict[str, Any] = field(default_factory=dict)  # its whole row

    @property
    def where(self) -> str:
        return f"{self.source}, {self.place}"


def read_raw_items(
    columns: Columns, layout: Layout, separator: str | None, *, replies: bool = False
) -> list[RawItem]:
    """With `replies`, a chat may end with the assistant's reply, which is left out."""
    separator = separator.replace("\\n", "\n") if separator else _list_separator(columns, layout)
    raw_items = []
    for position, row in enumerate(columns.table.rows):
        raw = RawItem(columns.table.source, row.place, position, row.problem, cells=row.cells)
        try:
            raw_items.append(raw if row.problem else _filled(raw, row, columns, layout, separator, replies))
        except BadRow as error:
            raw_items.append(replace(raw, problem=str(error)))
    return raw_items


def _filled(
    raw: RawItem, row: Row, columns: Columns, layout: Layout, separator: str | None, replies: bool
) -> RawItem:
    def cell(name: str | None) -> str:
        return text(row.cells.get(name), columns.show([name])) if name else ""

    *turns, last = messages(row.cells.get(layout.question)) or [Message("user", cell(layout.question))]
    if replies and turns and last.role == "assistant":
        *turns, last = turns
    if last.role == "assistant":
        raise BadRow(f"{columns.show([layout.question])} ends with the assistant's reply, not a question")
    if _BROKEN_CHAT.match(last.text):
        raise BadRow(f"{columns.show([layout.question])} starts like a chat, but is no valid JSON")
    if not (question := last.text):
        raise BadRow(f"{columns.show([layout.question])} is missing or empty")
    choices = _choices(row, columns, layout, separator)
    if (layout.choices or layout.wrong) and not 2 <= len(choices.texts) <= MAX_CHOICES:
        raise BadRow(
            f"it needs two or more choices (at most {MAX_CHOICES:,}), and has {len(choices.texts):,}"
        )
    if layout.question == CONTINUATION and layout.choices == ("contextoptions",):
        question, choices = _with_blank(choices, question)
    aliases = literal(row.cells.get(layout.aliases or ""))
    return replace(
        raw,
        question=question,
        turns=tuple(turn for turn in turns if turn.text),
        choices=choices,
        columns=layout.choices if len(layout.choices) > 1 else (),
        answer=None if layout.wrong else row.cells.get(layout.answer or ""),
        accepted=_listed(aliases, separator or ";"),
        passage="\n".join(filter(None, (_passage(row.cells.get(name)) for name in layout.passage))),
        id=re.sub(r"^(\d+)\.0$", r"\1", cell(layout.id)),  # as pandas writes whole numbers
        group=_group(row.cells.get(layout.group), columns.show([layout.group])) if layout.group else "",
        family=cell(layout.family),
    )


def _group(value: Any, column: str) -> str:
    if isinstance(listed := literal(value), list):
        if len(listed) > 1:
            raise BadRow(f"{column} holds {quoted(value)}, but an item has one group (try --tag-column)")
        value = listed[0] if listed else None
    return text(value, column)


def _choices(row: Row, columns: Columns, layout: Layout, separator: str | None) -> Choices:
    if layout.wrong:
        return _shuffled(row, layout, separator)
    values = [row.cells.get(name) for name in layout.choices]
    if len(values) != 1:
        return from_columns(values, [columns.written[name] for name in layout.choices])
    if is_blank(values[0]):
        raise BadRow(f"{columns.show(layout.choices)} is missing or empty")
    cell = literal(values[0])
    flagged = layout.choices == ("answers",) and not layout.answer and isinstance(cell, list)
    return from_cell(cell, separator, flagged=flagged and any(map(has_flag, cell)))


def _shuffled(row: Row, layout: Layout, separator: str | None) -> Choices:
    """Mix the right answer in among the wrong ones, in an order that tells nothing of which it is."""
    if not (right := text(row.cells.get(layout.answer or ""), "the answer")):
        raise BadRow("the answer is missing or empty")
    texts = [right]
    for name in layout.wrong:
        value = row.cells.get(name)
        texts += _listed(literal(value), separator) if _holds_many(name, layout) else _listed(value, None)
    choices, answer = shuffled(str(row.cells[layout.question]).strip(), list(dict.fromkeys(texts)), 0)
    return Choices(choices, right=answer)


def _holds_many(name: str, layout: Layout) -> bool:
    """Whether a column of wrong answers holds several to a cell."""
    return name.endswith("s") or (len(layout.wrong) == 1 and "best" not in name)


def _listed(value: Any, separator: str | None) -> tuple[str, ...]:
    if not isinstance(value, list):
        value = text(value, "an answer").split(separator) if separator else [value]
    return tuple(filter(None, (text(answer, "an answer") for answer in value)))


def _list_separator(columns: Columns, layout: Layout) -> str | None:
    """The character that parts the choices within a cell, if the whole column agrees on one."""
    names = [name for name in layout.wrong if _holds_many(name, layout)]
    names += layout.choices if len(layout.choices) == 1 else []
    values = [value for name in names for value in columns.values(name)]
    cells = [cell.strip() for cell in values if isinstance(cell, str) and literal(cell) is cell]
    if not cells or sum(bool(enumerated(cell)) for cell in cells) > len(cells) / 2:
        return None
    common = [mark for mark in _LIST_SEPARATORS if sum(mark in cell for cell in cells) > len(cells) / 2]
    # Prose has semicolons, and one too many would shift the answer.
    uneven = common == [";"] and layout.choices and len({cell.rstrip(";").count(";") for cell in cells}) > 1
    if len(common) > 1 or uneven:
        raise columns.refusal(
            f"does not show what parts the choices in {columns.show(names)}", "Give --choice-separator"
        )
    return common[0] if common else None


def _with_blank(contexts: Choices, continuation: str) -> tuple[str, Choices]:
    """Turn contexts that share a continuation into a question with a "_", and the choices that fill it."""
    shared = os.path.commonprefix([context[:-1] for context in contexts.texts])  # noqa: RUF071
    shared = shared[: shared.partition("_")[0].rfind(" ") + 1]
    return f"{shared}_ {continuation}", Choices(tuple(context[len(shared) :] for context in contexts.texts))


def _passage(value: Any) -> str:
    if turns := messages(value):
        return transcript(turns)
    if isinstance(value, dict):
        value = next((value[key] for key in ("contexts", "text", "sentences") if key in value), value)
    parts = value if isinstance(value, list) else [value]
    return "\n".join(text(part, "the passage") for part in parts)


Shaped = tuple[list[RawItem], list[str]]  # with notes


def shaped(raw_items: list[RawItem], columns: Columns, layout: Layout, answers: Answers | None) -> Shaped:
    """Adjust the items to the conventions of the whole file. Returns them with notes on what was done."""
    notes = []
    if _share(raw_items, lambda raw: _WRAPPED.fullmatch(raw.question)) == 1:
        raw_items = _each(raw_items, _unwrapped)
        notes.append('"Question:" and "Answer:" are taken off each question, since the prompt adds them.')
    if layout.choices or layout.wrong:
        raw_items, more = _unlettered(raw_items)
    else:
        raw_items, more = _without_choices(raw_items, columns, layout, answers)
    return raw_items, notes + more


def _share(raw_items: list[RawItem], holds: Callable[[RawItem], object]) -> float:
    """The share of the good rows for which `holds` is true."""
    good = [raw for raw in raw_items if not raw.problem]
    return sum(bool(holds(raw)) for raw in good) / max(1, len(good))


def _each(raw_items: list[RawItem], change: Callable[[RawItem], RawItem]) -> list[RawItem]:
    """Apply `change` to each good row. A row that it refuses gets that as its problem."""
    changed = []
    for raw in raw_items:
        try:
            changed.append(raw if raw.problem else change(raw))
        except BadRow as error:
            changed.append(replace(raw, problem=str(error)))
    return changed


def _unwrapped(raw: RawItem) -> RawItem:
    match = _WRAPPED.fullmatch(raw.question)
    return replace(raw, question=match[1].strip()) if match else raw


def _unlettered(raw_items: list[RawItem]) -> Shaped:
    """Take the choices' own letters off if most rows have them. In a few, "A. Smith" is only text."""
    if _share(raw_items, lambda raw: without_letters(raw.choices)) <= 0.5:
        if _share(raw_items, lambda raw: raw.choices.labels) > 0.5:  # most were parted at their letters
            raw_items = _each(raw_items, lambda raw: raw if raw.choices.labels else _bare(raw))
        return raw_items, []
    return _each(raw_items, _bare), ["The choices' own letters are taken off."]


def _bare(raw: RawItem) -> RawItem:
    return replace(raw, choices=without_letters(raw.choices) or raw.choices)


def _without_choices(
    raw_items: list[RawItem], columns: Columns, layout: Layout, answers: Answers | None
) -> Shaped:
    """Read a table with no column of choices: as yes or no, with choices in the question, or open-ended."""
    if answers != "open":
        if answers == "boolean" or (not answers and _share(raw_items, _truth) >= _NEARLY_ALL):
            maybe = _share(raw_items, lambda raw: _truth(raw) == "maybe")
            offered = ("no", "yes", "maybe") if maybe else ("no", "yes")
            note = f"The answers are true or false, so the choices are {', '.join(offered)}."
            return _each(raw_items, lambda raw: _yes_or_no(raw, offered)), [note]
        if apart := _choices_apart(raw_items):
            return apart, ["The choices are taken from the end of each question."]
        if answers:
            raise columns.refusal("has no choices that were found", "Name them with --choice-columns")
    raw_items = _each(raw_items, _open_ended)
    if _share(raw_items, lambda raw: not raw.solution and boxed(raw.accepted[0])) > 0.5:
        return _unboxed(raw_items)
    if not answers and (given := [raw.accepted[0] for raw in raw_items if not raw.problem]):
        check_open_ended(columns, layout, given)
    solved = ['The answer is what follows "####"; the rest is its solution.']
    return raw_items, solved if any(raw.solution for raw in raw_items) else []


def _truth(raw: RawItem) -> str | None:
    answer = folded(str(raw.answer))
    return TRUTHS.get(answer) or _INITIALS.get(answer)


def _yes_or_no(raw: RawItem, offered: tuple[str, ...]) -> RawItem:
    answer = _truth(raw) or {"0": "no", "1": "yes"}.get(text(raw.answer, "the answer"))
    if answer not in offered:
        raise BadRow(f"the answer {quoted(raw.answer)} is neither yes nor no (or pass --answers open)")
    return replace(raw, choices=Choices(offered, right=offered.index(answer)), answer=None, accepted=())


def _choices_apart(raw_items: list[RawItem]) -> list[RawItem] | None:
    """The items with their choices taken out of their questions, if nearly all have them there."""
    good = [raw for raw in raw_items if not raw.problem]
    found = split_questions([raw.question for raw in good], [raw.answer for raw in good])
    splits = {raw.position: split for raw, split in zip(good, found, strict=True) if split}

    def apart(raw: RawItem) -> RawItem:
        if raw.position not in splits:
            raise BadRow("its question does not end with choices, as the others do")
        question, choices = splits[raw.position]
        return replace(raw, question=question, choices=choices, accepted=())

    return _each(raw_items, apart) if splits and len(splits) >= _NEARLY_ALL * len(good) else None


def _unboxed(raw_items: list[RawItem]) -> Shaped:
    def unboxed(raw: RawItem) -> RawItem:
        solution, *others = raw.accepted
        if not (held := boxed(solution)) and len(solution) <= _SHORT:
            return raw
        if not (held and held[-1]):
            raise BadRow("its solution has no answer in \\boxed{}, as the others do")
        accepted = dict.fromkeys((held[-1], *((boxed(other) or [other])[-1] for other in others)))
        return replace(raw, accepted=tuple(filter(None, accepted)), solution=solution)

    raw_items = _each(raw_items, unboxed)
    notes = ["The answer is what the last \\boxed{} holds; the rest is its solution."]
    if several := [raw.place for raw in raw_items if len(set(boxed(raw.solution))) > 1]:
        notes.append(f"Solutions that box other things too: {len(several):,}, first on {several[0]}.")
    return raw_items, notes


def _open_ended(raw: RawItem) -> RawItem:
    accepted, solution = _accepted(raw.answer), ""
    if len(accepted) == 1 and (final := after_hashes(accepted[0])):
        accepted, solution = [final], accepted[0]
    if not accepted:
        raise BadRow("the answer is missing or empty")
    return replace(raw, accepted=tuple(dict.fromkeys([*accepted, *raw.accepted])), solution=solution)


def _accepted(value: Any) -> list[str]:
    parsed = literal(value)
    if isinstance(parsed, list) and parsed and all(isinstance(answer, str) for answer in parsed):
        value = parsed  # while "[1, 2]" is an answer
    if isinstance(parsed, list) and parsed and all(map(_is_a_span, parsed)):
        value = [span["text"] for span in parsed]
    if has_flag(value):
        raise BadRow(
            f"the answer {quoted(value)} lists wrong ones too (--choice-columns reads it as choices)"
        )
    if isinstance(value, dict) and (held := [key for key in ("value", "text", "aliases") if key in value]):
        return [answer for key in held for answer in _accepted(value[key])]
    values = value if isinstance(value, list) else [value]
    return [text(answer, "the answer") for answer in values if not is_blank(answer)]


def _is_a_span(answer: Any) -> bool:
    """Whether an answer is a part of the passage with its position, as SQuAD writes it."""
    return isinstance(answer, dict) and "text" in answer and any("start" in str(key) for key in answer)
