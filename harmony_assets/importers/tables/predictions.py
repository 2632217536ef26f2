"""Scores from predictions beside a key. Only plain labels are compared: letters, numbers, words."""

import re
from collections.abc import Sequence
from statistics import fmean
from string import ascii_lowercase
from typing import Any, Literal

from harmony_assets.benchmarks.columns.cells import folded
from harmony_assets.importers import cells
from harmony_assets.importers.logs import NotALog
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.tabular.numbers import normalised
from harmony_assets.tabular.table import BadRow, quoted

Label = str | float

_NUMBER = re.compile(r"[-+]?(\d{1,15}(\.\d*)?|\.\d+|\d(\.\d+)?e[-+]\d\d)|\d{1,9},0{1,2}")
_WORDS = re.compile(r"(?=.{1,40}$)[^\W\d][\w'’&/-]*( [\w'’&/-]+){0,3}")
_NO_ANSWER = cells.ABSENT | {"", "invalid", "[invalid]", "error", "unparsed"}
_MOST_STRAYS = 0.2  # of the predictions: those that are not like any of the key's labels
_ADD_SCORES = (
    "Add a column of scores, or give --prediction-column the answers that were read from the replies. "
    "Or call the columns answer and response, and give --metric math, numeric or exact_match."
)


def marks(
    columns: Columns,
    key: str,
    predicted: str,
    choices: Sequence[tuple[str, ...]],
    *,
    blank: Literal["wrong", "missing"],
) -> tuple[list[float | None], list[str]]:
    """Each row's score, and notes. Whatever may be right in other words refuses the table."""
    written = columns.read(key, cells.labels)
    keys = [
        {_label(one, own) for one in row} - cells.NOT_AVAILABLE
        for row, own in zip(written, choices, strict=True)
    ]
    known = set().union(*keys)
    for at, row in enumerate(keys):
        if any(isinstance(one, str) and not _WORDS.fullmatch(one) for one in row):
            raise _refusal(columns, at, f'"{key}" has {quoted(written[at][0])}, which is no plain label')
    kind = _kind(known)
    alike = {"decimal": ("decimal", "whole"), "word": ()}.get(kind, (kind,))
    scores: list[float | None] = []
    strays, given, unanswered = [], [], 0
    for at, answers in enumerate(columns.read(predicted, _samples)):
        if not keys[at] or (blank == "missing" and answers == [""]):
            scores.append(None)
            continue
        labels = [_label(answer, choices[at]) for answer in answers]
        for answer, label in zip(answers, labels, strict=True):
            if label in _NO_ANSWER and label not in known:
                unanswered += 1
                continue
            given.append(label)
            if label not in keys[at] and _may_be_right(label, keys[at], known):
                why = f'"{predicted}" has {quoted(answer)}, which cannot be marked by comparing it with'
                raise _refusal(columns, at, f"{why} {quoted(written[at][0])}")
            if label not in known and _kind({label}) not in alike:
                strays.append((at, answer))
        scores.append(fmean(label in keys[at] for label in labels))
    if strays and len(strays) > max(_MOST_STRAYS * len(given), len(given) > 2):
        why = (
            f'{quoted(strays[0][1])} is not like the labels of "{key}", and nor are {len(strays) - 1:,} more'
        )
        raise _refusal(columns, strays[0][0], f'{why} of "{predicted}"')
    if kind == "whole" and len(given) >= 10 and _is_shifted(known, set(given)):
        raise NotALog(
            f'{columns.source}: "{predicted}" and "{key}" seem to count choices differently, one from 0 '
            "and one from 1.\nWrite both the same way, or add a column of scores."
        )
    notes = [f'Empty predictions in "{predicted}", which count as wrong: {unanswered:,}.'] * bool(unanswered)
    if strays:
        notes.append(
            f'Predictions in "{predicted}" that are not like the key, and count as wrong: {len(strays):,}, '
            f"such as {quoted(strays[0][1])}."
        )
    return scores, notes


def looks_like_key(columns: Columns, key: str, name: str) -> float:
    """The share of a column's filled cells that are among the key's labels."""
    known = {_label(one, ()) for row in columns.read(key, cells.labels) for one in row}
    try:
        labels = [_label(one, ()) for cell in columns.cells[name] for one in cells.labels(cell)]
    except BadRow:
        return 0
    filled = [label in known for label in labels if label in known or label not in _NO_ANSWER]
    return fmean(filled) if filled else 0


def _samples(cell: Any) -> list[str]:
    """A cell's predictions: one, or one for each sample. A missing one is empty."""
    if isinstance(cell, dict):
        raise BadRow(f"it holds {quoted(cell)}, where a prediction is needed")
    return [cells.label(one) for one in cells.as_list(cell)] or [""]


def _label(written: str, choices: tuple[str, ...]) -> Label:
    """An answer in the form in which it is compared. A choice's text stands for its letter."""
    if _NUMBER.fullmatch(number := normalised(written).lower()):
        return float(number.replace(",", "."))
    at = cells.letter_index(written)
    at = choices.index(written) if at is None and written in choices else at
    return folded(written) if at is None or at >= len(ascii_lowercase) else ascii_lowercase[at]


def _kind(labels: set[Label]) -> Literal["whole", "decimal", "letter", "word"]:
    numbers = [label for label in labels if isinstance(label, float)]
    if len(numbers) == len(labels):
        return "whole" if all(number.is_integer() for number in numbers) else "decimal"
    return "letter" if all(label in tuple(ascii_lowercase) for label in labels) else "word"


def _may_be_right(label: Label, keys: set[Label], known: set[Label]) -> bool:
    """Whether a prediction that differs from the key may still mean it: a reply, a rounding, a rewording."""
    if isinstance(label, float):
        return any(
            isinstance(key, float)
            and not (key.is_integer() and label.is_integer())
            and abs(key - label) <= min(0.01, 0.01 * abs(key))
            for key in keys
        )
    if label in known:
        return False
    words = set(re.findall(r"\w+", label))
    return not _WORDS.fullmatch(label) or any(
        bool(re.search(r"\d", label))
        if isinstance(key, float)
        else bool(words & set(re.findall(r"\w+", key))) or sorted(key) == sorted(label)
        for key in keys
    )


def _is_shifted(keys: set[Label], given: set[Label]) -> bool:
    """Whether one side counts the same few choices from 0, and the other from 1."""
    from_0, from_1 = set(range(len(keys))), set(range(1, len(keys) + 1))
    return (keys == from_0 and 0 not in given and len(keys) in given and given <= from_1) or (
        keys == from_1 and 0 in given and len(keys) not in given and given <= from_0
    )


def _refusal(columns: Columns, at: int, why: str) -> NotALog:
    return NotALog(f"{columns.source} has no scores, and in {columns.place(at)}, {why}.\n{_ADD_SCORES}")
