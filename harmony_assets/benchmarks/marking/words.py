"""Comparing an answer with the accepted ones as text: by its words or, for a formula, by its symbols."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from harmony_assets.benchmarks.marking.finding import announced, first_clause, last_box, plain

_ARTICLES = ("a", "an", "the")
# Scripts without spaces between words: Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af]"
)
_NUMERIC_MARK = re.compile(r"(?<=\d)[-./:](?=\d)|(?<!\w)[-.](?=\d)|(?<=\d),(?=\d(?!\d\d(?!\d))(?!\d,\d{3}))")
_WRAPPED = re.compile(r"[\s*`$\"']*(?:\\[(\[])?(.*?)(?:\\[)\]])?[\s*`$\"'.]*", re.DOTALL)
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{3}|[^\W\dA-Za-z_α-ω]")
_OPERATOR = re.compile(r"\\[A-Za-z]|[\^=<>+*/()\[\]{}|]|(?<![A-Z])-(?![A-Z])|\d!")
_LAYOUT = re.compile(r"\\(?:left|right|displaystyle)\b|\\[,;:! ]|\s")


def final_words(reply: str, accepted: Sequence[str]) -> str:
    """The whole reply if that is right, or else what is boxed, announced or on its first line."""
    if exact_match(reply, accepted):
        return reply
    if box := last_box(reply):
        return re.sub(r"\\text(?:bf)?\{([^{}]*)\}", r"\1", box)
    if line := next(filter(None, announced(reply)), ""):
        return line if exact_match(line, accepted) else first_clause(line)
    return reply.partition("\n")[0].strip()


def exact_match(answer: str, accepted: Sequence[str]) -> bool:
    return any(written == expected for written, expected in _tokens(answer, accepted))


def f1(answer: str, accepted: Sequence[str]) -> float:
    """The harmonic mean of precision and recall, against the accepted answer that gives the highest."""
    return max(
        (
            2 * (Counter(written) & Counter(expected)).total() / (len(written) + len(expected))
            for written, expected in _tokens(answer, accepted)
        ),
        default=0.0,
    )


def _tokens(answer: str, accepted: Sequence[str]) -> list[tuple[list[str], list[str]]]:
    """What is compared, for each accepted answer. A formula is one token, in which every symbol counts."""
    words, symbols = _words(answer), _symbols(answer)
    pairs = []
    for right in accepted:
        both = symbols, _symbols(right)
        if all(map(_has_no_word, both)) and any(map(_OPERATOR.search, both)):
            pairs.append(([both[0].casefold()], [both[1].casefold()]))
        elif expected := _words(right):
            pairs.append((words, expected))
    return pairs


def _has_no_word(symbols: str) -> bool:
    return not _WORD.search(symbols) or "\\" in symbols


def _symbols(text: str) -> str:
    """The text without spaces, and without the marks around it: stars, dollars, a full stop, a label's ()."""
    inside = _WRAPPED.fullmatch(plain(text)[:2000])
    symbols = re.sub(r"\\[dt]frac", r"\\frac", _LAYOUT.sub("", inside[1] if inside else text))
    return re.sub(r"\A(?:\(([^(),]*)\)|\[(\w+)\]|(\w)\)|\+([\d.]+))\Z", r"\1\2\3\4", symbols)


def _words(text: str) -> list[str]:
    """Split into words, dropping case, punctuation and articles except where they tell answers apart."""
    text = plain(text).casefold()
    if not any(character.isalnum() for character in text):
        return list("".join(text.split()))  # such as closing brackets
    kept = {match.start() for match in _NUMERIC_MARK.finditer(text)}
    text = "".join(
        character for at, character in enumerate(text) if at in kept or not _is_punctuation(character)
    )
    *words, last = _UNSPACED.sub(r" \g<0> ", text).split()
    return [*(word for word in words if word not in _ARTICLES), last]  # "(A)" and "vitamin A" keep theirs


def _is_punctuation(character: str) -> bool:
    return character in "$`" or (character != "#" and unicodedata.category(character).startswith("P"))
