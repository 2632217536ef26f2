"""Read what people write in a cell: lists, maps, and choices in their many forms."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Any

from harmony_assets.tabular.documents import DECODER
from harmony_assets.tabular.table import BadRow, is_blank, past_limits, plain, quoted, text

MAX_CHOICES = 1000
_MAX_LITERAL = 1_000_000  # characters; Python's parser needs many times a text's size

_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_STRING_OR_ARRAY = re.compile(rf"({_STRING})(\s+(?=['\"]))?|\barray(?=\()|,\s*dtype=[^)]*", re.DOTALL)
_FIRST_MARK = re.compile(r"([(（]?)([AaＡ1])( ?[.):．）：、])")
_TEXT = ("text", "choices", "content", "value", "option", "choice", "answer")
_LABEL = ("label", "labels", "key", "letter", "id")
_RIGHT = ("correct", "iscorrect", "isanswer")

SEVERAL = "and several right choices are not supported, nor several questions in one row"
TRUTHS = {"true": "yes", "yes": "yes", "false": "no", "no": "no", "maybe": "maybe"}


@dataclass(frozen=True)
class Choices:
    """A row's choices, and what the file says about them."""

    texts: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # those that the file gives them
    right: int | None = None  # where the choices themselves say which is right


def folded(value: str) -> str:
    """Normalise text for comparison, ignoring case, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split()).removesuffix(".")


def usual_spellings(commonest_first: Iterable[str]) -> dict[str, str]:
    """Map each text to the commonest one that is the same when `folded`.

    >>> usual_spellings(["Biology", "biology", "Law"])
    {'Biology': 'Biology', 'biology': 'Biology', 'Law': 'Law'}
    """
    usual: dict[str, str] = {}
    return {value: usual.setdefault(folded(value), value) for value in commonest_first}


def literal(value: Any) -> Any:
    """The list or map that is written in a cell, as JSON, Python or NumPy writes it; else the cell."""
    if not isinstance(value, str) or (cell := value.strip())[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return value
    parsed = None
    with suppress(ValueError, RecursionError):
        parsed = DECODER.decode(cell)
    if parsed is None and len(cell) <= _MAX_LITERAL:
        # NumPy writes no commas, and Python would join its strings into one.
        cell = _STRING_OR_ARRAY.sub(lambda match: (match[1] or "") + ("," if match[2] else ""), cell)
        failures = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(cell)
    parsed = list(parsed) if isinstance(parsed, tuple) else parsed
    return parsed if isinstance(parsed, list | dict) and not past_limits({"": parsed}) else value


def from_columns(values: Sequence[Any], names: Sequence[str]) -> Choices:
    """Read choices that have a column each. Empty ones at the end are dropped."""
    texts = [text(value, "a choice") for value in values]
    while texts and not texts[-1]:
        texts.pop()
    if "" in texts:
        raise BadRow(f"the choice {quoted(names[texts.index('')])} is empty, but a later one is not")
    return Choices(tuple(texts))


def from_cell(value: Any, separator: str | None, *, flagged: bool = False) -> Choices:
    """Read choices that share one cell: a list, a map, or text with separators or letters.

    If they are `flagged`, a "label" of 0 or 1 says whether a choice is right, and is not its name.
    """
    if isinstance(value, dict):
        return _from_map(value)
    if isinstance(value, list):
        objects = value and isinstance(value[0], dict)
        return _from_objects(value, flagged) if objects else Choices(_texts(value))
    cell = text(value, "the choices")
    if separator:
        return Choices(tuple(part.strip() for part in cell.removesuffix(separator).split(separator)))
    if choices := enumerated(cell):
        return choices
    raise BadRow(f"the choices {quoted(cell)} are no list (--choice-separator says what parts them)")


def enumerated(cell: str) -> Choices | None:
    """Split text such as "A. one B. two" into choices. None if it is not so, or if a mark occurs twice."""
    if not (first := _FIRST_MARK.match(cell)):
        return None
    for gap in ("\n", ",", ";", r"\|", r"\s"):
        texts, start = [], first.end()
        for label in _series(first[2], 26)[1:]:
            marks = list(re.compile(rf"{gap}\s{{0,9}}{_mark(first, label)}").finditer(cell, start))
            if len(marks) > 1:
                return None
            if not marks:
                break
            texts.append(cell[start : marks[0].start()].strip())
            start = marks[0].end()
        if texts:
            rest = _series(first[2], len(texts) + 3)[-2:]
            if any(re.search(rf"{gap}\s{{0,9}}{_mark(first, later)}", cell[start:]) for later in rest):
                return None
            return Choices((*texts, cell[start:].strip()), _series(first[2], len(texts) + 1))
    return None


def without_letters(choices: Choices) -> Choices | None:
    """Take each choice's own letter or number off its start. None unless every choice has one."""
    first = _FIRST_MARK.match(choices.texts[0]) if 1 < len(choices.texts) <= 26 else None
    if not first:
        return None
    labels, texts = _series(first[2], len(choices.texts)), []
    for label, choice in zip(labels, choices.texts, strict=True):
        mark = re.match(_mark(first, label), choice)
        if not mark or not choice[mark.end() :].strip():
            return None
        texts.append(choice[mark.end() :].strip())
    return replace(choices, texts=tuple(texts), labels=choices.labels or labels)


def marked(flags: Sequence[Any]) -> int:
    """The index of the right choice, from flags of which one is 1 and the rest are 0."""
    right = [at for at, flag in enumerate(flags) if flag == 1]
    if len(right) > 1:
        raise BadRow(f"{len(right)} choices are marked right, {SEVERAL}")
    if len(right) != 1 or not _are_flags(flags):
        raise BadRow(f"{len(right)} choices are marked right, where one is needed and all others are 0")
    return right[0]


def has_flag(value: Any) -> bool:
    """Whether a value is an object that says if it is a right answer, or which of its answers are."""
    flag = _field(value, (*_RIGHT, "label", "labels")) if isinstance(value, dict) else None
    return _are_flags(flag if isinstance(flag, list) and flag else [flag])


def _series(first: str, count: int) -> tuple[str, ...]:
    """The first `count` labels of the series that starts with "A", "a" or "1"."""
    return tuple(str(at + 1) if first == "1" else chr(ord(first) + at) for at in range(count))


def _mark(first: re.Match[str], label: str) -> str:
    """A pattern for `label`, punctuated as the `first` mark is."""
    return re.escape(first[1] + label + first[3]) + (r"(?!\d)" if label.isdigit() else "")


def _are_flags(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) and value in (0, 1) for value in values)


def _texts(values: Sequence[Any]) -> tuple[str, ...]:
    kept = list(values)
    while kept and is_blank(kept[-1]) and not isinstance(kept[-1], str):
        kept.pop()
    if any(is_blank(value) and not isinstance(value, str) for value in kept):
        raise BadRow("a choice is null")
    return tuple(text(value, "a choice") for value in kept)


def _field(fields: dict[str, Any], names: Sequence[str]) -> Any:
    by_name = {plain(str(name)): value for name, value in fields.items()}
    return next((by_name[name] for name in names if name in by_name), None)


def _from_map(value: dict[str, Any]) -> Choices:
    if isinstance(texts := _field(value, _TEXT), list):
        labels = _field(value, _LABEL) or []
        if not isinstance(labels, list) or len(labels) not in (0, len(texts)):
            raise BadRow("the choices and their labels differ in number")
        if labels and _are_flags(labels) and _field(value, ["labels"]):
            return Choices(_texts(texts), right=marked(labels))
        return Choices(_texts(texts), _texts(labels))
    pairs = [(str(key).strip(), held) for key, held in value.items()]
    keys = sorted(key.lower() for key, _ in pairs)
    lettered = keys == list(ascii_lowercase[: len(keys)])
    numbered = all(key.isdecimal() for key in keys) and not _are_flags(list(value.values()))
    if not (lettered or numbered) and all(isinstance(held, int | float) for _, held in pairs):
        return Choices(_texts(list(value)), right=marked(list(value.values())))
    if lettered or all(key.isdecimal() for key in keys):
        pairs.sort(key=lambda pair: (len(pair[0]), pair[0].lower()))
    texts = _texts([held for _, held in pairs])
    return Choices(texts, tuple(key for key, _ in pairs[: len(texts)]))


def _from_objects(values: list[Any], flagged: bool) -> Choices:
    if not all(isinstance(choice, dict) and _field(choice, _TEXT) is not None for choice in values):
        raise BadRow('a choice has no "text"')
    texts = _texts([_field(choice, _TEXT) for choice in values])
    labels, flags = ([_field(choice, names) for choice in values] for names in (_LABEL, (*_RIGHT, "score")))
    if flagged and all(flag is None for flag in flags):
        return Choices(texts, right=marked(labels))
    keyed = flagged or any(isinstance(flag, bool) for flag in flags)
    return Choices(
        texts,
        () if None in labels else _texts(labels),
        marked([flag or 0 for flag in flags]) if keyed else None,
    )
