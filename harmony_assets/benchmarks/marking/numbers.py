"""The number that a reply gives as its answer."""

import re
from dataclasses import dataclass
from fractions import Fraction

from harmony_assets.benchmarks.marking.finding import announced, first_clause, last_box, plain

_LONGEST = 400  # digits; a model that is stuck on one gives no number
_GROUPED = r"\d{1,3}(?:(?:,\d\d)*,\d{3})+(?!\d)"
# A minus is a sign only where no word or number ends before it: 5-3 holds a 3, not a -3.
_NUMBER = re.compile(
    r"(?P<sign>(?<![0-9A-Za-z)])-)?[$€£¥₹]?"
    rf"(?P<digits>(?:{_GROUPED}|\d+)(?:\.\d+)?(?:[eE][-+]?\d{{1,3}}(?!\d))?|(?<![\w.])\.\d+)"
    r"(?:(?: (?P<part>\d+))?/(?P<over>\d*[^\D0]\d*))?"
)
# Other ways to write a number, and the plain form of each, in the order in which they are replaced.
_FORMS = [
    (re.compile(written), form)
    for written, form in {
        rf"\d{{{_LONGEST},}}": " ",
        r"\\\$": "$",
        r"\\(?:text|textbf|mathrm|mathbf|mbox) ?\{([^{}]*)\}": r"\1",
        r"\{,\}|,\\! ?": ",",
        r"\\!": "",
        r"\\[,;: ]|~": " ",
        r"\^\{?\\circ\}?|(?<=[A-Za-z])\^\{?[23]\}?(?!\d)": " ",  # of degrees and of square metres
        r"(?<=\d) ?(?=\\[dt]?frac)": " ",
        r"\\[dt]?frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))": r"\1\2/\3\4",
    }.items()
]
_SPACED = re.compile(r"(?<![\d.,/])\d{1,3}(?: \d{3})+(?![\d/])")
_DECIMAL_COMMA = re.compile(r"(?<![\d,.(\[])(\d{1,3}(?:\.\d{3})+|\d+),(\d\d?)(?!\d|[,.]\d)")
# GSM8K's last line. A heading, such as "#### Step 2" or "#### 1. Add them", is none.
_HASHES = re.compile(r"####[ \t]*(?!\d+[.):] +\w)([-+]?[$€£¥₹]?\.?\d[^\n]*)")
_FACTOR_BEFORE = re.compile(r"(?:\\sqrt ?(?:\[\d+\])?\{?|√\(?|\^[{(]?-?)\Z")
_FACTOR_AFTER = re.compile(r" ?(?:\\(?:cdot|times) ?|[*×] ?)?(?:\\sqrt|√|\\pi|π|\^)")
_WITH_UNIT = re.compile(r"(.+?) ?\([^\d()]+\)")


@dataclass(frozen=True)
class Found:
    """An answer as it was read, and its value. It has none if it is more than a number, such as 3π."""

    text: str
    value: Fraction | None


def is_number(text: str) -> bool:
    """Whether the text is one number and nothing else, but for a currency or per cent sign."""
    return _NUMBER.fullmatch(plain(text).strip().removeprefix("+").removesuffix("%")) is not None


def is_quantity(text: str) -> bool:
    """Whether the text is a number, perhaps with its unit in brackets: "12 (kites)"."""
    return is_number(match[1] if (match := _WITH_UNIT.fullmatch(text.strip())) else text)


def has_number(text: str) -> bool:
    """Whether an accepted answer gives a number to compare with."""
    return (found := final_number(text)) is not None and found.value is not None


def final_number(reply: str) -> Found | None:
    """The number that is announced as the answer, or else the last.

    >>> final_number("The answer is 12, because 12 + 3 = 15.").text
    '12'
    """
    text = _in_plain_form(reply)
    hashes = [match for match in _HASHES.finditer(text) if not last_box(text[match.end() :])]
    if hashes:
        return _first(hashes[-1][1])
    if box := last_box(text):
        return _alone(box)
    for line in announced(text):
        if found := _first(first_clause(line)) or _first(line):
            return found
    numbers = list(_NUMBER.finditer(text))
    return _found(numbers[-1]) if numbers else None


def _in_plain_form(reply: str) -> str:
    text = plain(reply)
    for written, form in _FORMS:
        text = written.sub(form, text)
    text = _SPACED.sub(lambda number: number[0].replace(" ", ""), text)
    return _DECIMAL_COMMA.sub(lambda number: f"{number[1].replace('.', '')}.{number[2]}", text)


def _first(line: str) -> Found | None:
    """The first number of a line, or of an equation's last side."""
    number = _NUMBER.search(line.rpartition("=")[2])
    return _found(number) if number else None


def _alone(box: str) -> Found:
    """What a box holds. It is a number only if nothing but words, such as a unit, stands beside that."""
    side = box.rpartition("=")[2]
    if number := _NUMBER.search(side):
        rest = side[: number.start()] + " " + side[number.end() :].replace("\\%", "")
        if not re.search(r"[\d\\+*^!]|^\s*-", rest) and not re.match(r"[a-z]\b", side[number.end() :]):
            return _found(number)
    return Found(box, None)


def _found(number: re.Match[str]) -> Found:
    start, end, text = number.start(), number.end(), number.string
    before = _FACTOR_BEFORE.search(text, max(start - 12, 0), start)
    after = _FACTOR_AFTER.match(text, end)
    if before or after:
        return Found(text[before.start() if before else start : after.end() if after else end], None)
    value = Fraction(number["digits"].replace(",", "")[: 3 * _LONGEST])
    if number["part"]:
        value += Fraction(int(number["part"]), int(number["over"]))
    elif number["over"]:
        value /= int(number["over"])
    return Found(number[0], -value if number["sign"] else value)
