"""Look at the columns that were given no role, and refuse a table that leaves out what a model needs.

No column is shown to a model on a guess, since it may hold the solution.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import median
from typing import Any

from harmony_assets.benchmarks.columns import vocabulary as words
from harmony_assets.benchmarks.columns.layout import Columns, Layout
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.grid import UNNAMED

_PASSAGE_LENGTH = 120  # characters
_SENTENCE = 5  # words
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{2}|[^\W\d]{2,}")  # two characters make one in Chinese
_SOME = 0.05  # of the rows; fewer may be slips
_POINTS_AT_A_CHOICE = re.compile(r"\(?[A-Ja-j]\)?\.?")


def check_unused(columns: Columns, layout: Layout) -> None:
    """Refuse a table with an unused column that may be a picture, a choice, the key or a passage."""
    for name in columns.free:
        shown = columns.show([name])
        leave = f"leave it out with --ignore-columns {shown}"
        if words.PICTURE.fullmatch(name):
            raise columns.refusal(
                f"has {shown}, which a model cannot be shown", f"If it is not needed, {leave}"
            )
        if not {"choice", "wrong"} & set(columns.given) and _like_a_choice(columns, layout, name):
            raise columns.refusal(
                f"has a column {shown} that may hold a choice", f"List all with --choice-columns, or {leave}"
            )
        if "answer" not in columns.given and _is_another_key(columns, layout, name):
            raise columns.refusal(
                f"has different answers in {columns.show([layout.answer or name, name])}",
                "Name the right ones with --answer-column",
            )
        hidden = "passage" not in columns.given and _like_a_passage(columns, name)
        if hidden and not _is_a_copy(columns, layout, name):
            raise _may_be_needed(columns, layout, name, "")


def check_needed(columns: Columns, layout: Layout) -> list[str]:
    """Refuse a table whose rows show that the questions need an unused column. Returns notes on doubts."""
    known = {*words.TAG, *words.ID, *words.ID_IF_UNIQUE}
    texts = {
        name: [_words(row.cells.get(name)) for row in columns.table.rows]
        for name in columns.free
        if not (name in known or words.ASIDE.fullmatch(name) or _is_a_copy(columns, layout, name))
    }
    sizes = {name: _usual_size(held) for name, held in texts.items() if len(set(held)) > 1}
    for name in sorted((name for name in sizes if sizes[name]), key=lambda name: -sizes[name]):
        if why := _why_needed(columns, layout, name, texts[name], sizes[name] >= _SENTENCE):
            raise _may_be_needed(columns, layout, name, f": {why}")
    return [
        f"The model is not shown the sentences in {columns.show([name])}. "
        f"If the questions need them, pass {_passage_option(columns, layout, name)}."
        for name, size in sizes.items()
        if size >= _SENTENCE
    ]


def _why_needed(columns: Columns, layout: Layout, name: str, texts: list[str], prose: bool) -> str | None:
    questions = _cells(columns, (*layout.passage, layout.question))
    answers = _cells(columns, (layout.answer or "",))
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for at, asked in enumerate(
        zip(questions, _cells(columns, (*layout.choices, *layout.wrong)), strict=True)
    ):
        alike[asked].append(at)
    parted = [
        places
        for places in alike.values()
        if len({answers[at] for at in places}) > 1 and len({texts[at] for at in places}) > 1
    ]
    if sum(map(len, parted)) >= _SOME * len(texts):
        first = parted[0][0]
        other = next(at for at in parted[0] if answers[at] != answers[first])
        both = " and ".join(columns.table.rows[at].place for at in (first, other))
        return f"without it, {both} ask the same but have different answers"
    if not prose or "passage" in columns.given:
        return None
    if len(set(questions)) <= len(set(texts)) / 2:
        return "the questions repeat, and it does not"
    numbers = [
        sum(bool(re.search(r"\d", cell)) for cell in held) / len(held) for held in (questions, texts, answers)
    ]
    if not (layout.choices or layout.wrong) and numbers[0] < 0.5 < min(numbers[1:]):
        return "it has numbers, as the answers do, and most questions have none"
    order = list(columns.written)
    before = order != sorted(order) and order.index(name) + 1 == order.index(layout.question)
    if before and not layout.passage and median(map(len, texts)) > median(map(len, questions)):
        return "it stands right before the question, and is longer"
    return None


def _cells(columns: Columns, names: Sequence[str]) -> list[str]:
    """These columns of each row, as one text."""
    return ["\0".join(str(row.cells.get(name)).strip() for name in names) for row in columns.table.rows]


def _words(cell: Any) -> str:
    """The text in a cell, or the texts in its list with a NUL between them."""
    return "\0".join(part for part in (cell if isinstance(cell, list) else [cell]) if isinstance(part, str))


def _usual_size(texts: Sequence[str]) -> float:
    """The median number of words in a text, or in each text of a list. A name_like_this has none."""
    parts = [part for text in texts for part in text.split("\0") if part]
    sizes = [0 if re.fullmatch(r"[!-~]*[_/.][!-~]+", part) else len(_WORD.findall(part)) for part in parts]
    return median(sizes or [0])


def _is_a_copy(columns: Columns, layout: Layout, name: str) -> bool:
    """Whether the model is shown this column's text anyway."""
    shown = zip(columns.table.rows, _cells(columns, (*layout.passage, layout.question)), strict=True)
    return all(str(row.cells.get(name) or "").strip() in asked for row, asked in shown)


def _passage_option(columns: Columns, layout: Layout, name: str) -> str:
    names = [written for column, written in columns.written.items() if column in (*layout.passage, name)]
    return f'--passage-column "{",".join(names)}"'


def _may_be_needed(columns: Columns, layout: Layout, name: str, why: str) -> HarmonyError:
    shown = columns.show([name])
    return columns.refusal(
        f"has a column {shown} that may be part of the question{why}",
        f"Show it with {_passage_option(columns, layout, name)}, "
        f"or leave it out with --ignore-columns {shown}",
    )


def check_open_ended(columns: Columns, layout: Layout, answers: Sequence[str]) -> None:
    """Refuse a table that only seems open-ended, because its choices stand under unknown names."""
    unknown = [name for name in columns.free if not words.ASIDE.fullmatch(name)]
    rows = [row.cells for row in columns.table.rows]
    letters = sum(bool(_POINTS_AT_A_CHOICE.fullmatch(answer)) for answer in answers) > len(answers) / 2
    digits = all(len(answer) == 1 and answer.isdigit() for answer in answers)
    classes = digits and (layout.answer != "answer" or len(unknown) > 1 or set(answers) == {"0", "1"})
    repeated = sum(any(row.get(name) == row.get(layout.answer or "") for name in unknown) for row in rows)
    lists = any(re.match(r"\[|\{|.*\|", str(columns.values(name)[0])) for name in unknown)
    if letters or classes or (digits and lists) or (len(unknown) > 1 and repeated > len(rows) / 2):
        others = f" (not used: {columns.show(unknown)})" if unknown else ""
        raise columns.refusal(
            f"has answers that seem to point at choices, but no choices were found{others}",
            "Name them with --choice-columns, or pass --answers open (or boolean, for 0 and 1)",
        )
    for name in unknown:
        holding = [row for row in rows if isinstance(row.get(name), list) and len(row[name]) > 1]
        if sum(row.get(layout.answer or "") in row[name] for row in holding) > len(rows) / 2:
            raise columns.refusal(
                f"has a column {columns.show([name])} that may hold choices",
                "Name it with --choice-columns, or pass --answers open",
            )


def _like_a_choice(columns: Columns, layout: Layout, name: str) -> bool:
    if not (layout.choices or layout.wrong) or name.startswith(("correct", "gold")):
        return False
    if words.LIKE_A_CHOICE.fullmatch(name) or words.WRONG.fullmatch(name):
        return name != "choicetype"
    if len(layout.choices) < 2:
        return False
    match, first = words.CHOICE.fullmatch(name), words.CHOICE.fullmatch(layout.choices[0])
    if match and first and match[1] and match[1] == first[1]:
        return True
    order = list(columns.written)
    places = [order.index(column) for column in (*layout.choices, layout.answer) if column]
    at, values = order.index(name), list(map(str, columns.values(name)))
    if columns.written[name].startswith(UNNAMED):
        return at > 0
    beside = min(places) < at < max(places) and order[at - 1] in layout.choices
    return beside and not words.ASIDE.fullmatch(name) and len(set(values)) > len(values) / 2


def _is_another_key(columns: Columns, layout: Layout, name: str) -> bool:
    """Whether a column is a rival answer key, such as a model's "answer" beside the "correct_answer"."""
    if not layout.answer or name not in words.ANSWER:
        return False
    chosen, other = (
        [str(value).strip().lower() for value in columns.values(key)] for key in (layout.answer, name)
    )
    alike = "".join(chosen + other).isalpha() or "".join(chosen + other).isdigit()
    return alike and len(chosen) == len(other) and chosen != other and max(map(len, chosen + other)) == 1


def _like_a_passage(columns: Columns, name: str) -> bool:
    if name in words.PASSAGE or name in words.QUESTION:
        return True
    values = columns.values(name)
    texts = [value if isinstance(value, str) else "" for value in values]
    if re.search("passage|context|paragraph|premise|observation", name) and not name.endswith("id"):
        return median(len(text.split()) for text in texts) > 3
    return not words.ASIDE.fullmatch(name) and median(map(len, texts)) > _PASSAGE_LENGTH
