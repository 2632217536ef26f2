"""Where a reply gives its final answer: in a box, or after words such as "The answer is"."""

import re
import unicodedata
from collections.abc import Iterator

from harmony_assets.benchmarks.columns.solutions import boxed

_SPELLINGS = str.maketrans({"−": "-", "–": "-", "⁄": "/", "٫": ".", "٬": ","})
_VULGAR_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_SUPERSCRIPT = re.compile("[⁻⁰¹²³⁴-⁹]+")
_ANNOUNCEMENT = re.compile(r"(?i)answer(?: is\b\**:?|\**:)|答案(?:是|为|[:：])")
# A full stop or a comma before a word, or a word that starts the reasons.
_END_OF_CLAUSE = re.compile(
    r"\. +(?=[A-Z])|[,;] +(?=(?!and\b|or\b)[^\W\d]{2})| (?=(?:because|since|which)\b)"
)


def plain(text: str) -> str:
    """Normalise full-width forms, accents, minus signs, fractions, powers and every script's digits."""
    text = _SUPERSCRIPT.sub(r"^\g<0>", _VULGAR_FRACTION.sub(" ", text))
    text = unicodedata.normalize("NFKC", text).translate(_SPELLINGS)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text)


def last_match(pattern: str, reply: str) -> str:
    """What the pattern last finds: its first group that holds something, or with no groups all of it."""
    matches = re.finditer(pattern, reply)
    held = [next(filter(None, match.groups()), "") if match.groups() else match[0] for match in matches]
    return next(filter(None, reversed(held)), "")


def last_box(reply: str) -> str | None:
    r"""What the last \boxed{} that is not empty holds."""
    return next(filter(None, reversed(boxed(reply))), None)


def announced(reply: str) -> Iterator[str]:
    """The lines that follow "answer is" or "Answer:", the last first."""
    for match in reversed(list(_ANNOUNCEMENT.finditer(reply))):
        if line := re.match(
            r"[\s*]*(?:\\\[|\$\$)?\s*([^\n]{0,2000})", reply[match.end() : match.end() + 4000]
        ):
            yield line[1].strip()


def first_clause(line: str) -> str:
    """The line up to where it goes on to something else.

    >>> first_clause("12, because 12 + 3 = 15."), first_clause("(1, 2). I hope so.")
    ('12', '(1, 2)')
    """
    return _END_OF_CLAUSE.split(line, maxsplit=1)[0]
