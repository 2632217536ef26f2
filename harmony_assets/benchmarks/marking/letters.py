"""The choice that a reply names, where a multiple-choice item is answered in writing."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from harmony_assets.benchmarks.marking.finding import announced, first_clause, last_box, plain
from harmony_assets.benchmarks.marking.words import exact_match

_LEAD = r"[\s*_$:]*(?:\\text(?:bf)?\{)?(?:(?i:option|choice|letter) )?[\s*]*"
# "A cat" and "I think" name no choice, and "A or B" names two.
_LETTER = re.compile(
    _LEAD + r"(?:[(\[]([A-Za-z])[)\]]|"
    r"([A-Z])(?![\w'’-]|\.\w)(?<!I(?= [a-z]))(?<!A(?= (?!because|is|since)[a-z]))|([a-z])\W*\Z)"
    r"(?![\s*]*(?:,|/|or|and|&) *\(?[A-Z]\b(?! [a-z]))"
)


def final_choice(reply: str, choices: Sequence[str]) -> int | None:
    """The choice that is boxed or announced, or else the one that is the reply's last line or all of it.

    >>> [final_choice(reply, ("ice", "steam")) for reply in ("Not A. Answer: (B)", "Steam.", "A or B")]
    [1, 1, None]
    """
    text = plain(reply).strip()
    stated = [*filter(None, [last_box(text)]), *announced(text)]
    if stated:
        return next((at for answer in stated if (at := _named(answer, choices)) is not None), None)
    last = text.rpartition("\n")[2]
    listed = sum(bool(_LETTER.match(line)) for line in text.splitlines())
    return _named(last, choices) if listed <= 1 else None


def _named(answer: str, choices: Sequence[str]) -> int | None:
    if letter := _LETTER.match(answer):
        at = ascii_uppercase.index(next(filter(None, letter.groups())).upper())
        if at < len(choices):
            return at
    for text in (answer, first_clause(answer)):
        if len(same := [at for at, choice in enumerate(choices) if exact_match(text, [choice])]) == 1:
            return same[0]
    return None
