"""What one cell of a log or of a table of results means: a score, a label, a list or a choice."""

import json
import math
import re
import unicodedata
from decimal import Decimal
from statistics import fmean
from typing import Any

from harmony_assets.benchmarks.columns.cells import literal
from harmony_assets.tabular.numbers import parse_number
from harmony_assets.tabular.scales import FRACTION, Scale
from harmony_assets.tabular.table import BadRow, Number, Unreadable, is_blank, quoted, text

_WORDS = {
    **dict.fromkeys(("true", "yes", "correct", "right", "pass", "passed", "✓", "✔", "✅"), 1.0),
    **dict.fromkeys(("false", "no", "incorrect", "wrong", "fail", "failed", "✗", "✘", "❌"), 0.0),
}
NOT_AVAILABLE = frozenset(("n/a", "#n/a", "nan", "<na>", "\\n"))  # none of these is ever a right answer
ABSENT = NOT_AVAILABLE | {"na", "null", "none", "-", "–", "—"}
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+0[01]")  # a small number, as NumPy and spreadsheets may write it
_FRACTION = re.compile(r"(\d{1,9}) ?/ ?([1-9]\d{0,8})")
_ANY_NUMBER = Scale(0, 1e12)


def score(value: Any, scale: Scale | None) -> float | None:
    """A cell's score from 0 to 1, or None where there is no result. A list of samples gives their mean."""
    if (values := samples(value)) is None:
        return _one_score(value, scale)
    scores = [own for one in values if (own := _one_score(one, scale)) is not None]
    return fmean(scores) if scores else None


def samples(value: Any) -> list[Any] | None:
    """The list in a cell of scores, or None if the cell holds no list."""
    is_list = isinstance(value, list) or (isinstance(value, str) and value.lstrip().startswith("["))
    return listed(value) if is_list else None


def is_sentinel(value: Any, scale: Scale | None) -> bool:
    """Whether it is the -1 that judges write where they gave no score. That needs a given scale."""
    if scale is None or min(scale.worst, scale.best) < 0:
        return False
    return (number := parse_number(value)) is not None and number.value == -1


def is_verdict(value: Any) -> bool:
    """Whether a cell says right or wrong, as 1 or 0 or in words, or is empty."""
    try:
        return _one_score(value, None) in (0, 1, None)
    except BadRow:
        return False


def may_be_a_score(value: Any) -> bool:
    """Any number counts, so that a column of percentages is refused and not passed over."""
    try:
        return _one_score(value, _ANY_NUMBER) is not None
    except BadRow:
        return False


def _one_score(value: Any, scale: Scale | None) -> float | None:
    """`scale` applies to bare numbers, and to 4/5 where 5 is its best."""
    if isinstance(value, Unreadable):
        raise BadRow(value.why)
    if is_blank(value):
        return None
    if isinstance(value, bool):
        return float(value)
    if isinstance(value, Number) and value.written.endswith("%"):
        return _share(value, FRACTION, value.written)
    if is_sentinel(value, scale):
        return None
    if isinstance(value, int | float | Decimal):
        return _share(float(Decimal(value)), scale, value)
    if isinstance(value, list | dict):
        raise BadRow(f"{quoted(value)} is not a score, nor a list of scores")
    written = unicodedata.normalize("NFKC", text(value, "the score")).strip().lower()
    if written in ABSENT:
        return None
    if written in _WORDS:
        return _WORDS[written]
    if parts := _FRACTION.fullmatch(written):
        best = int(parts[2])
        return _share(int(parts[1]), scale if scale and scale.best == best else Scale(0, best), value)
    if (number := parse_number(written)) and not number.annotated:
        return _share(number.value, Scale(0, 100) if number.percent else scale, value)
    raise BadRow(f"{quoted(value)} is not a score (a number from 0 to 1, a percentage, true or false)")


def _share(number: float, scale: Scale | None, written: object) -> float:
    if not is_share(share := (scale or FRACTION).share(number)):
        other = "--scale gives another, such as 1-5, and --score-max another full score, such as 100"
        other = "give the scale, as in --scale 0-1, if -1 stands for no score" if number == -1 else other
        raise BadRow(f"the score {quoted(written)} is not on the scale from {scale or FRACTION} ({other})")
    return min(1.0, max(0.0, float(share)))


def label(value: Any) -> str:
    """A cell as a name or an id. A column with gaps is often saved as floats, so 7.0 is 7."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    written = unicodedata.normalize("NFC", text(value, "it"))
    return written[:-2] if written.endswith(".0") and written[:-2].isdecimal() else written


def as_list(value: Any) -> list[Any]:
    """A cell's values: those of its list, or else itself. "[1, 2]" is one answer, and "['a', 'b']" two."""
    held = literal(value)
    if isinstance(held, list) and (held is value or (held and all(isinstance(one, str) for one in held))):
        return held
    return [value]


def labels(value: Any) -> tuple[str, ...]:
    """The answers in a cell, which may hold one or a list. Objects are none."""
    written = (label(one) for one in as_list(value) if not isinstance(one, list | dict))
    return tuple(f"{float(one):.12g}" if _EXPONENT.fullmatch(one) else one for one in written if one)


def name(value: Any) -> str:
    """A cell that must name something, such as a model."""
    if not (written := text(value, "it")):
        raise BadRow("it is empty")
    return written


def listed(value: Any) -> list[Any]:
    """A cell as a list. It may be text, as JSON, Python or NumPy writes a list of numbers."""
    if is_blank(value):
        return []
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return re.split(r"[\s,;|]+", value.strip().strip("[]()").strip())
    if not isinstance(value, list):
        raise BadRow(f"{quoted(value)} is not a list")
    return value


def log_likelihoods(value: Any) -> tuple[float, ...] | None:
    """A cell's list of numbers, or None if it is empty or any is not finite."""
    try:
        numbers = tuple(map(float, listed(value)))
    except (TypeError, ValueError, OverflowError):
        raise BadRow(f"{quoted(value)} is not a list of numbers") from None
    return numbers if numbers and all(map(math.isfinite, numbers)) else None


def letter_index(written: str) -> int | None:
    """The index that a letter such as B, (b) or B. stands for, or None."""
    letter = written.strip().removeprefix("(").rstrip(").").upper()
    return ord(letter) - ord("A") if len(letter) == 1 and "A" <= letter <= "Z" else None


def best(values: tuple[float, ...] | None) -> int | None:
    """The index of the highest value. A tie goes to the first, as in the harnesses."""
    return values.index(max(values)) if values else None


def choice_place(written: str, choices: tuple[str, ...]) -> int | None:
    """The index of the choice that a letter names, or None if there is no such choice."""
    at = letter_index(written)
    return at if at is not None and at < len(choices) else None


def is_share(value: object) -> bool:
    """Whether it is a number from 0 to 1, but for rounding."""
    return isinstance(value, int | float) and -1e-9 <= value <= 1 + 1e-9 and not math.isnan(value)
