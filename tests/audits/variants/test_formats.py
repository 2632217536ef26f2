from dataclasses import replace

import pytest

from harmony_assets.audits.variants.formats import OWN, formats, scored_separately, shown_together
from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.models.base import Generation

ITEM = Item("0", "Why _ so: Now?", ("Heat", "cold"), 0, "A Passage.", "physics")
EXAMPLE = Item("1", "Who?", ("me", "you"), 1)


def texts(protocol):
    return {
        name: (option := layout.render(ITEM).options[0]).context + option.continuation
        for name, layout in formats(protocol, [ITEM]).items()
    }


def test_each_format_changes_one_thing_in_the_item_and_its_examples_alike():
    assert texts(Protocol("Q: {question}\nAnswer:", shots=1, examples=(EXAMPLE,))) == {
        OWN: "Q: Who?\nAnswer: you\n\nQ: Why _ so: Now?\nAnswer: Heat",
        "dashes for colons": "Q - Who?\nAnswer - you\n\nQ - Why _ so: Now?\nAnswer - Heat",
        "upper case": "Q: Who?\nANSWER: you\n\nQ: Why _ so: Now?\nANSWER: Heat",
        "lower case": "q: Who?\nanswer: you\n\nq: Why _ so: Now?\nanswer: Heat",
        "blank lines": "Q: Who?\n\nAnswer: you\n\nQ: Why _ so: Now?\n\nAnswer: Heat",
        "double spaces": "Q:  Who?\nAnswer:  you\n\nQ:  Why _ so: Now?\nAnswer:  Heat",
        "answer on a new line": "Q: Who?\nAnswer:\nyou\n\nQ: Why _ so: Now?\nAnswer:\nHeat",
    }


def test_labels_change_in_the_list_and_in_what_is_scored():
    layouts = texts(Protocol("{question}\n{choices}\nAnswer:", "lettered"))
    assert layouts["labels (A)"].endswith("(A) Heat\n(B) cold\nAnswer: (A)")
    assert layouts["labels A)"].endswith("A) Heat\nB) cold\nAnswer: A")
    assert "labels A." not in layouts


def test_braces_and_special_tokens_in_a_template_survive():
    layouts = texts(Protocol("<|user|> [INST] Réponds {{vite}} à {question}\nRéponse :"))
    assert layouts["upper case"] == "<|user|> [INST] RÉPONDS {vite} à Why _ so: Now?\nRÉPONSE : Heat"
    assert layouts["dashes for colons"].endswith("\nRéponse - Heat")


def test_an_open_ended_prompt_still_stops_and_its_answer_is_still_found():
    template, pattern = "Question: {question}\nEnd with Result: it\nAnswer:", r"\bResult: (\d+)"
    layouts = formats(
        Protocol(template, "generate", generation=Generation(("Question:",)), answer_pattern=pattern), [ITEM]
    )
    assert layouts["upper case"].generation.stop == ("Question:", "QUESTION:")
    assert layouts["dashes for colons"].generation.stop == ("Question:", "Question -")
    assert all("Result: " in protocol.template for protocol in layouts.values())
    assert "answer on a new line" not in layouts


@pytest.mark.parametrize("name", [name for name, entry in CATALOG.items() if entry.has_key])
def test_every_benchmark_has_other_formats_that_keep_the_items_text(name):
    protocol = replace(CATALOG[name].protocol, shots=0)
    layouts = texts(protocol)
    assert len(set(layouts.values())) == len(layouts) >= 3
    assert all("so: Now?" in text for text in layouts.values())


@pytest.mark.parametrize(
    ("separately", "together"),
    [
        ("Frage: {question}\nAntwort:", "Frage: {question}\n{choices}\nAntwort:"),
        ("{passage}\n{question}", "{passage}\n{question}\n{choices}\nAnswer:"),
    ],
)
def test_choices_are_shown_within_the_pairs_own_template(separately, together):
    assert shown_together(Protocol(separately)) == Protocol(together, "lettered")


def test_choices_scored_separately_leave_no_heading_behind():
    assert scored_separately(CATALOG["medmcqa"].protocol) == Protocol("Question: {question}\nAnswer:")
