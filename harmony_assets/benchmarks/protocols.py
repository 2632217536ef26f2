"""Protocols: how an item is put to a model."""

from dataclasses import dataclass
from string import Formatter, ascii_uppercase
from typing import Literal

from harmony_assets.benchmarks.items import Item
from harmony_assets.ids import content_id
from harmony_assets.prompts import Option, Prompt, Span

QUESTION_TEMPLATE = "Question: {question}\nAnswer:"
PASSAGE_TEMPLATE = "{passage}\nQuestion: {question}\nAnswer:"

# A run of text, and whether it is the item's own rather than the template's.
Piece = tuple[str, bool]


@dataclass(frozen=True)
class Protocol:
    """A template, and whether the model continues it with each choice (cloze) or with a letter."""

    template: str = QUESTION_TEMPLATE
    style: Literal["cloze", "lettered"] = "cloze"

    @property
    def name(self) -> str:
        return self.style

    @property
    def fingerprint(self) -> str:
        return content_id(self)

    def answers(self, item: Item) -> tuple[str, ...]:
        """The texts whose likelihoods are compared."""
        return tuple(ascii_uppercase[: len(item.choices)]) if self.style == "lettered" else item.choices

    def render(self, item: Item) -> Prompt:
        context = self._fill(item)
        options = (_option(context, (answer, self.style == "cloze")) for answer in self.answers(item))
        return Prompt(item.id, tuple(options))

    def _fill(self, item: Item) -> list[Piece]:
        fields: dict[str, list[Piece]] = {
            "question": [(item.question, True)],
            "passage": [(item.passage, True)],
            "subject": [((item.group or "").replace("_", " "), False)],
            "choices": _lettered(item.choices),
        }
        pieces: list[Piece] = []
        for literal, field, _, _ in Formatter().parse(self.template):
            pieces += [(literal, False), *fields[field]] if field else [(literal, False)]
        return pieces


def _lettered(choices: tuple[str, ...]) -> list[Piece]:
    pieces: list[Piece] = []
    for letter, choice in zip(ascii_uppercase, choices, strict=False):
        pieces += [(f"\n{letter}. " if pieces else f"{letter}. ", False), (choice, True)]
    return pieces


def _option(context: list[Piece], answer: Piece) -> Option:
    own: list[Span] = []
    offset = 0
    for text, is_own in [*context, (" ", False), answer]:
        if is_own and text:
            own.append((offset, offset + len(text)))
        offset += len(text)
    return Option("".join(text for text, _ in context), " " + answer[0], tuple(own))
