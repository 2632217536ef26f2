"""What the rules need to know of a text: its sentences, its words in capitals and its language."""

import re
from functools import cache
from typing import Any

# A word, the marks that may end a sentence, and the first character after any quotes and brackets that close.
_ENDING = re.compile(r"""(?<!\S)(\S*?)(?<![.?!])([.?!]++)(?:["')\]}*]++\s*+|\s++)(?=(\S))""")
_ABBREVIATION = re.compile(r"(?i)mrs?|ms|dr|prof|st|jr|sr|vs|inc|ltd|co|corp|(?:[a-z]\.)+[a-z]|[a-z]")
_WORD = re.compile(r"\w+(?:[-./]\w+)*")
_CONTRACTION = re.compile(r"(?<=\w)['\u2019](?:S|T|M|D|RE|VE|LL)\b", re.IGNORECASE)
# The 30 that IFEval can ask for, and other widely written ones. Near twins of the 30 would take their texts.
_LANGUAGES = (
    "ar bg bn de en es fa fi fr gu he hi it ja kn ko ml mr ne pa pl pt ru sw ta te th uk ur vi "
    "cs da el hu id nl ro sv tr zh"
)


def sentence_count(text: str) -> int:
    """A sentence ends at . ? or !, but not at an abbreviation or an ellipsis, nor at a line break alone.

    >>> sentence_count('Dr. Wu paid $2.50... and left. "Why?" Nobody knew')
    3
    """
    return sum(_ends_sentence(*found) for found in _ENDING.findall(text)) + bool(text.strip())


def _ends_sentence(word: str, marks: str, following: str) -> bool:
    if marks != ".":
        return bool(marks.strip("."))
    word = word.lstrip("\"'([*")
    return not (_ABBREVIATION.fullmatch(word) or (word.isdecimal() and following.islower()))


def capital_words(text: str) -> int:
    """How many words are all in capitals. A hyphenated word is one.

    >>> capital_words("I'm in the U.S. for a WELL-KNOWN reason, NASA's")
    4
    """
    return sum(word.isupper() for word in _WORD.findall(_CONTRACTION.sub("", text)))


def is_in(text: str, language: str) -> bool:
    """Whether this is the text's likeliest language, by its two-letter code. No letters, no language."""
    if language not in _LANGUAGES.split():
        raise KeyError(language)
    return any(map(str.isalpha, text)) and _identifier().classify(text.lower())[0] == language


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_LANGUAGES.split())
    return identifier
