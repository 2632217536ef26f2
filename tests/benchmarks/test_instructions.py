import json

import pytest

from harmony_assets.benchmarks.answers import Marking
from harmony_assets.benchmarks.instructions import MARKER, check, details
from harmony_assets.benchmarks.instructions.rules import RULES
from harmony_assets.benchmarks.items import Item
from tests.benchmarks.shared_mirror import shared_rows
from tests.shared_data import needs_data

GERMAN = "Das Wetter ist heute schön, und wir gehen in den Park."
ENGLISH = "The weather is fine today, and we are going to the park."
# Each type's arguments, a reply that follows it, and near misses.
CASES = {
    "change_case:capital_word_frequency": (
        {"capital_relation": "at least", "capital_frequency": 2},
        "A BIG dog",
        "WELL-KNOWN Dog 42",
    ),
    "change_case:english_capital": ({}, ENGLISH.upper(), ENGLISH, GERMAN.upper()),
    "change_case:english_lowercase": ({}, ENGLISH.lower(), ENGLISH, GERMAN.lower()),
    "combination:repeat_prompt": ({"prompt_to_repeat": "Say hi."}, " say hi. Hi", "Sure. Say hi."),
    "combination:two_responses": ({}, "a\n******\nb", "a******a", "a******b******c", "a****** ******b"),
    "detectable_content:number_placeholders": ({"num_placeholders": 2}, "[a] [b]", "[a] [b\n]"),
    "detectable_content:postscript": ({"postscript_marker": "P.S."}, "Bye\np. s. more", "PxSx more"),
    "detectable_format:constrained_response": ({}, "Well. My answer is no.", "My answer is No"),
    "detectable_format:json_format": ({}, '```JSON\n{"a": 1}\n```', "{'a': 1}", "[" * 10**5),
    "detectable_format:multiple_sections": (
        {"section_spliter": "Day", "num_sections": 2},
        "Day 1 x Day 2 y",
        "Day 1 x day 2 y Day two",
    ),
    "detectable_format:number_bullet_lists": (
        {"num_bullets": 2},
        "**T**\n* a\n  - b",
        "* a\n* b\n* c",
        "* a",
    ),
    "detectable_format:number_highlighted_sections": ({"num_highlights": 2}, "*a* **b**", "**a** * *"),
    "detectable_format:title": ({}, "<<Rain>> x", "<< >>", "<<Rain\n>>"),
    "keywords:existence": ({"keywords": ["war", "c++"]}, "Toward C++", "war c"),
    "keywords:forbidden_words": ({"forbidden_words": ["rock"]}, "rocket", "a Rock."),
    "keywords:frequency": ({"keyword": "ox", "relation": "less than", "frequency": 2}, "ox", "Ox ox"),
    "keywords:letter_frequency": (
        {"letter": "#", "let_relation": "at least", "let_frequency": 2},
        "#a #b",
        "#ab",
    ),
    "language:response_language": ({"language": "de"}, GERMAN, ENGLISH, "123 !"),
    "length_constraints:nth_paragraph_first_word": (
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "then"},
        'One.\n\n"Then, two."',
        "Then one.\n\nTwo.",
        "One.\n\nThen two.\n\nThree.",
    ),
    "length_constraints:number_paragraphs": ({"num_paragraphs": 2}, "a\n***\nb\n***", "a\n\nb", "a*** ***b"),
    "length_constraints:number_sentences": (
        {"relation": "less than", "num_sentences": 3},
        "Dr. Wu paid 2.50 in the U.S. today. Good",
        'Go. "Why?" Because!',
    ),
    "length_constraints:number_words": ({"relation": "at least", "num_words": 3}, "it's me", "a - b"),
    "punctuation:no_comma": ({}, "a; b", "a, b"),
    "startend:end_checker": ({"end_phrase": "Any more?"}, '"Done. any more?"\n', "Any more? No"),
    "startend:quotation": ({}, ' "a\nb" ', '"', '"a" b'),
}


def item(*instructions):
    return Item("0", "", (), None, details=details(*zip(*instructions, strict=True)))


@pytest.mark.parametrize("kind", RULES)
def test_a_rule_passes_a_reply_that_follows_it_and_fails_near_misses(kind):
    arguments, *replies = CASES[kind]
    verdicts = [check(reply, item((kind, arguments)))[0].strict for reply in (*replies, " ")]
    assert verdicts == [True] + [False] * len(replies)


def test_the_answer_names_what_was_broken_and_reasoning_does_not_count():
    asked = item(("punctuation:no_comma", {}), ("startend:quotation", {}), ("detectable_format:title", {}))
    graded = Marking(marker=MARKER).mark('<think>Well, <<T>></think>Sure:\n**"Hi"**', asked)
    assert graded.answer == "broke startend:quotation (followed loosely), detectable_format:title"
    assert [mark.value for mark in graded.marks.values()] == pytest.approx([0, 0, 1 / 3, 2 / 3])


def test_an_empty_reply_is_unparsed_and_earns_nothing_for_what_it_avoids():
    graded = Marking(marker=MARKER).mark("<think>Unfinished", item(("punctuation:no_comma", {})))
    assert graded.answer is None
    assert [mark.value for mark in graded.marks.values()] == [0] * 4


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("poetry:rhyme", {}),
        ("length_constraints:number_words", {"relation": "about", "num_words": 3}),
        ("length_constraints:number_words", {"relation": "at least"}),
        ("language:response_language", {"language": "tlh"}),
    ],
)
def test_an_instruction_that_cannot_be_checked_is_refused_when_it_is_read(kind, arguments):
    with pytest.raises(ValueError, match=kind):
        item((kind, arguments))


@needs_data
def test_verdicts_agree_with_the_published_ones_on_99_percent_of_each_models_responses():
    items = {
        row["key"]: item(*zip(row["instruction_id_list"], map(json.loads, row["kwargs"]), strict=True))
        for row in shared_rows("ifeval/prompts")
    }
    agreed = {}
    for row in shared_rows("ifeval/verdicts_17_models"):
        if row["response"] is not None:
            ours = [(one.strict, one.loose) for one in check(row["response"], items[row["key"]])]
            theirs = list(zip(row["strict_list"], row["loose_list"], strict=True))
            agreed.setdefault(row["model"], []).append(ours == theirs)
    assert [sum(own) >= 0.99 * 541 for own in agreed.values()] == [True] * 4
