"""A rule for each of IFEval's 25 types of instruction.

A rule takes the reply and the instruction's arguments, under the names that the data gives them. The rules
are as literal as the published ones, so that scores compare: the keyword "war" is found in "toward".
"""

import json
import operator
import re
from collections.abc import Callable, Sequence

from harmony_assets.benchmarks.instructions.prose import capital_words, is_in, sentence_count

_RELATIONS: dict[str, Callable[[int, int], bool]] = {"less than": operator.lt, "at least": operator.ge}
_BULLET = re.compile(r"^[^\S\n]*(?:-|\*(?!\*|\Z))", re.MULTILINE)
_HIGHLIGHTS = (re.compile(r"\*([^*\n]*)\*"), re.compile(r"\*\*([^*\n]*)\*\*"))
_FENCE = re.compile(r"\A```(?:json)?|```\Z", re.IGNORECASE)
_VERDICT = re.compile(r"My answer is (?:yes|no|maybe)\.")


def _occurrences(text: str, word: str) -> int:
    return text.lower().count(word.strip().lower())


def _parts(text: str, divider: str) -> list[str]:
    """What stands between the dividers. Nothing at all, if two of them have nothing between them."""
    parts = [part.strip() for part in text.split(divider)]
    return [part for part in parts if part] if all(parts[1:-1]) else []


def _avoids(text: str, forbidden_words: Sequence[str]) -> bool:
    return not any(re.search(rf"(?i)\b{re.escape(word)}\b", text) for word in forbidden_words)


def _opens_paragraph(text: str, num_paragraphs: int, nth_paragraph: int, first_word: str) -> bool:
    paragraphs = [words for part in text.split("\n\n") if (words := part.split())]
    if not 0 < nth_paragraph <= len(paragraphs) == num_paragraphs:
        return False
    opening = paragraphs[nth_paragraph - 1][0].lstrip("'\"")
    return re.split(r"""[.,?!'"]""", opening)[0].lower() == first_word.lower()


def _has_postscript(text: str, postscript_marker: str) -> bool:
    """A space may follow a full stop inside the marker, as in "P. S."."""
    spaced = re.sub(r"\\\.(?=.)", r"\\.\\s?", re.escape(postscript_marker.strip()))
    return re.search(spaced, text, re.IGNORECASE) is not None


def _has_highlights(text: str, num_highlights: int) -> bool:
    return sum(bool(held.strip()) for form in _HIGHLIGHTS for held in form.findall(text)) >= num_highlights


def _has_sections(text: str, section_spliter: str, num_sections: int) -> bool:
    return len(re.findall(rf"{re.escape(section_spliter.strip())}\s?\d+", text)) >= num_sections


def _is_json(text: str) -> bool:
    try:
        json.loads(_FENCE.sub("", text.strip()).strip())
    except (ValueError, RecursionError):
        return False
    return True


def _has_title(text: str) -> bool:
    spans = (line.partition("<<")[2].rpartition(">>")[0] for line in text.split("\n"))
    return any(span.strip("<>").strip() for span in spans)


def _has_two_responses(text: str) -> bool:
    responses = _parts(text, "*" * 6)
    return len(responses) == len(set(responses)) == 2


RULES: dict[str, Callable[..., bool]] = {
    "change_case:capital_word_frequency": lambda text, capital_relation, capital_frequency: _RELATIONS[
        capital_relation
    ](capital_words(text), capital_frequency),
    "change_case:english_capital": lambda text: text.isupper() and is_in(text, "en"),
    "change_case:english_lowercase": lambda text: text.islower() and is_in(text, "en"),
    "combination:repeat_prompt": lambda text, prompt_to_repeat: (
        text.strip().lower().startswith(prompt_to_repeat.strip().lower())
    ),
    "combination:two_responses": _has_two_responses,
    "detectable_content:number_placeholders": lambda text, num_placeholders: (
        len(re.findall(r"\[[^\]\n]*\]", text)) >= num_placeholders
    ),
    "detectable_content:postscript": _has_postscript,
    "detectable_format:constrained_response": lambda text: _VERDICT.search(text) is not None,
    "detectable_format:json_format": _is_json,
    "detectable_format:multiple_sections": _has_sections,
    "detectable_format:number_bullet_lists": lambda text, num_bullets: (
        len(_BULLET.findall(text)) == num_bullets
    ),
    "detectable_format:number_highlighted_sections": _has_highlights,
    "detectable_format:title": _has_title,
    "keywords:existence": lambda text, keywords: all(_occurrences(text, word) for word in keywords),
    "keywords:forbidden_words": _avoids,
    "keywords:frequency": lambda text, keyword, relation, frequency: _RELATIONS[relation](
        _occurrences(text, keyword), frequency
    ),
    "keywords:letter_frequency": lambda text, letter, let_relation, let_frequency: _RELATIONS[let_relation](
        _occurrences(text, letter), let_frequency
    ),
    "language:response_language": is_in,
    "length_constraints:nth_paragraph_first_word": _opens_paragraph,
    "length_constraints:number_paragraphs": lambda text, num_paragraphs: (
        len(_parts(text, "***")) == num_paragraphs
    ),
    "length_constraints:number_sentences": lambda text, relation, num_sentences: _RELATIONS[relation](
        sentence_count(text), num_sentences
    ),
    "length_constraints:number_words": lambda text, relation, num_words: _RELATIONS[relation](
        len(re.findall(r"\w+", text)), num_words
    ),
    "punctuation:no_comma": lambda text: "," not in text,
    "startend:end_checker": lambda text, end_phrase: (
        text.strip().strip('"').lower().endswith(end_phrase.strip().lower())
    ),
    "startend:quotation": lambda text: re.fullmatch(r'(?s)".*"', text.strip()) is not None,
}
