"""Protocols: how an item is put to a model, and how the user's options change that."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from string import Formatter, ascii_uppercase
from typing import Literal, Self

from harmony_assets.benchmarks.items import Item, drawn_order
from harmony_assets.benchmarks.options import ProtocolOptions
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import ADDED_LATER, content_id
from harmony_assets.models.base import Generation, Option, Prompt, Sampling, Span, Turn

# cloze: each choice continues the prompt. lettered: the choices are shown, and their letters are scored.
# blank: each choice fills the question's "_", and the rest of it is scored. generate: the model writes.
# written: the choices are shown, and the model writes its way to a letter.
# reference: an open-ended item's right answer is scored, for its bits per byte.
# lm-eval-task: lm-eval has worded the prompt, which is in the item's details.
Style = Literal["cloze", "lettered", "blank", "generate", "written", "reference", "lm-eval-task"]
LM_EVAL_STYLE: Style = "lm-eval-task"

BLANK = "_"
BETWEEN_EXAMPLES = "\n\n"
WORKED_REPLY = Generation(("Question:",), 512)  # up to the next question that the model makes up

# A run of text, and whether it is the item's own rather than the template's.
Piece = tuple[str, bool]

Asked = dict[tuple[str, ...], list[Item]]  # items, by what they would give away

_FIELDS = ("question", "passage", "choices", "subject")
_IN_WRITING = 'Reason step by step, and end with "The answer is (X)", where X is the letter.\n'
_CHAT_TOKENS, _THINKING_TOKENS = 1024, 8192
OF_WRITING = (
    "stop", "max_new_tokens", "answer_pattern", "thinking", "temperature", "top_p", "samples", "scorer"
)  # fmt: skip
_SPARES = 3  # examples that step in where one is the item itself


@dataclass(frozen=True)
class Protocol:
    """How items become prompts: the wording, the style of scoring, and the few-shot examples.

    A template may hold {question}, {passage}, {choices} and {subject}.
    """

    template: str = "Question: {question}\nAnswer:"
    style: Style = "cloze"
    description: str = ""  # before the examples; it may hold {subject}
    choice_line: str = "{letter}. {choice}"
    label: str = "{letter}"  # what is scored for a lettered choice
    delimiter: str = " "  # between a prompt and its answer
    separator: str = BETWEEN_EXAMPLES  # after each example
    generation: Generation | None = None
    answer_pattern: str | None = None  # a regular expression that finds the answer in what was written
    numeric: bool = False  # the answers are numbers
    shots: int = 0
    examples: tuple[Item, ...] = ()  # those drawn, with spares
    examples_by_group: bool = False
    chat: bool = False
    system: str = ""
    pmi: bool = False
    custom: bool = False  # the wording is the user's
    # An example is also withheld from an item with its question and answer but other wrong choices. This is
    # set only where that happens, so that it changes the fingerprint just when it changes a prompt.
    withholds: bool = field(default=False, metadata={ADDED_LATER: True})
    thinking: bool | None = field(default=None, metadata={ADDED_LATER: True})  # None: as the template has it
    template_args: tuple[tuple[str, str], ...] = field(default=(), metadata={ADDED_LATER: True})  # as JSON
    samples: int = field(default=1, metadata={ADDED_LATER: True})  # responses to each item
    # Responses are compared with the answer key, unless one of these marks them:
    marker: str = field(default="", metadata={ADDED_LATER: True})  # the benchmark's own rules, in MARKERS
    scorer: str = field(default="", metadata={ADDED_LATER: True})  # harmony.toml's, as NAME@ID
    # Its letters are looked for among a server's likeliest next tokens, and not each scored.
    by_letters: bool = field(default=False, metadata={ADDED_LATER: True})

    @property
    def name(self) -> str:
        parts = self.style, self.custom and "custom", self.shots and f"{self.shots}shot", self.chat and "chat"
        thinking = self.thinking is not None and ("thinking" if self.thinking else "nothinking")
        sampled = self.generation and self.generation.sampling and "sampled"
        marked = self.pmi and "pmi", self.by_letters and "top-letters", self.scorer.partition("@")[0]
        drawn = f"{self.samples}samples" if self.samples > 1 else sampled
        return ".".join(part for part in (*parts, thinking, drawn, *marked) if part)

    @property
    def fingerprint(self) -> str:
        """A hash of everything that affects a prompt or how its answer is read."""
        return content_id(self)

    def drawing(self, draw: int) -> Self:
        """The protocol under which an item's sample with this number is written."""
        generation = self.generation
        assert generation
        assert generation.sampling
        return replace(self, generation=replace(generation, sampling=replace(generation.sampling, draw=draw)))

    def answers(self, item: Item) -> tuple[str, ...]:
        """The texts that stand for the choices."""
        if self.style != "lettered":
            return item.choices
        return tuple(self.label.format(letter=letter) for letter in _letters(item))

    def render(self, item: Item) -> Prompt:
        if self.style == LM_EVAL_STYLE:
            return self._as_worded(item)
        description = _joined(self._fill(self.description, item))
        examples = [self._solved(example) for example in self.examples_for(item)]
        if self.chat:
            opening, turns = "", self._turns(description, examples)
        else:
            shown = (question + self.delimiter + answer + self.separator for question, answer in examples)
            opening, turns = description + "".join(shown), None
        options = (
            _option([(opening, False), *context], [(self._delimiter, False), answer] if answer else [])
            for context, answer in self._branches(item)
        )
        settings = self.pmi, self.generation, self.thinking, self.template_args, self.by_letters
        return Prompt(item.id, tuple(options), turns, *settings)

    def _as_worded(self, item: Item) -> Prompt:
        """The prompt in an item's details. Its options share one context, or have one each."""
        worded = json.loads(item.details)
        scored, contexts = worded.get("scored", [""]), cycle(worded["contexts"])
        options = []
        for text, (context, start, stop) in zip(scored, contexts, strict=False):
            pieces = [(context[:start], False), (context[start:stop], True), (context[stop:], False)]
            gap = len(text) - len(text.lstrip())
            options.append(_option(pieces, [(text[:gap], False), (text[gap:], worded.get("own", False))]))
        turns = None if worded["turns"] is None else tuple(Turn(*turn) for turn in worded["turns"])
        if generation := self.generation:
            generation = replace(generation, **worded["ending"])
            generation = replace(generation, stop=tuple(generation.stop))
        return Prompt(item.id, tuple(options), turns, self.pmi, generation, self.thinking, self.template_args)

    @property
    def _delimiter(self) -> str:
        return "" if self.chat else self.delimiter  # a chat template ends where the reply begins

    def _branches(self, item: Item) -> list[tuple[list[Piece], Piece | None]]:
        """Each option's context, and what is scored after it."""
        if self.style in ("generate", "written"):
            return [(self._fill(self.template, item), None)]
        if self.style == "reference":
            return [(self._fill(self.template, item), (item.solution or item.accepted[0], False))]
        if self.style == "blank":
            before, _, after = item.question.partition(BLANK)
            return [
                (self._fill(self.template, item, before + choice), (after.strip(), True))
                for choice in item.choices
            ]
        context = self._fill(self.template, item)
        return [(context, (answer, self.style == "cloze")) for answer in self.answers(item)]

    def examples_for(self, item: Item) -> list[Item]:
        """The item's examples. A group's items get the same, so that their shared start is computed once."""
        usable = [
            example
            for example in self.examples
            if not example.asks_the_same_as(item)
            and (not self.examples_by_group or example.group == item.group)
        ]
        if len(usable) < self.shots and not self.examples_by_group:
            raise HarmonyError(
                f"Item {item.id} has only {len(usable)} examples besides itself, not {self.shots}.\n"
                "Ask for fewer shots, or give more examples."
            )
        if self.withholds:
            told = item.told
            usable = [example for example in usable if example.told != told]
        return usable[: self.shots]

    def _solved(self, example: Item) -> tuple[str, str]:
        """An example's prompt, and its right answer."""
        if self.style == "written":
            ending = f"The answer is ({_letters(example)[example.answer or 0]})."
            return _joined(self._fill(self.template, example)), f"{example.solution} {ending}".lstrip()
        context, answer = self._branches(example)[example.answer or 0]
        return _joined(context), answer[0] if answer else example.solution or example.accepted[0]

    def _turns(self, description: str, examples: list[tuple[str, str]]) -> tuple[Turn, ...]:
        system = BETWEEN_EXAMPLES.join(filter(None, (self.system, description)))
        turns = [Turn("system", system)] if system else []
        for question, answer in examples:
            turns += [Turn("user", question), Turn("assistant", answer)]
        return tuple(turns)

    def _fill(self, template: str, item: Item, question: str | None = None) -> list[Piece]:
        fields: dict[str, list[Piece]] = {
            "question": [(item.question if question is None else question, True)],
            "passage": [(item.passage, True)],
            "subject": [((item.group or "").replace("_", " "), False)],
            "choices": self._listed(item) if "{choices}" in template else [],
        }
        return _substituted(template, fields)

    def _listed(self, item: Item) -> list[Piece]:
        pieces: list[Piece] = []
        for letter, choice in zip(_letters(item), item.choices, strict=True):
            line = _substituted(self.choice_line, {"letter": [(letter, False)], "choice": [(choice, True)]})
            pieces += [("\n", False), *line] if pieces else line
        return pieces


def _letters(item: Item) -> tuple[str, ...]:
    if len(item.choices) > len(ascii_uppercase):
        raise HarmonyError(
            f"Item {item.id} has {len(item.choices)} choices, too many for letters.\nUse --style cloze."
        )
    return tuple(ascii_uppercase[: len(item.choices)])


def _substituted(template: str, fields: dict[str, list[Piece]]) -> list[Piece]:
    pieces: list[Piece] = []
    for literal, name, _, _ in Formatter().parse(template):
        pieces += [(literal, False), *fields[name]] if name else [(literal, False)]
    return pieces


def _joined(pieces: list[Piece]) -> str:
    return "".join(text for text, _ in pieces)


def _option(context: list[Piece], continuation: list[Piece]) -> Option:
    """Join the pieces, and record which spans of the text are the item's own."""
    own: list[Span] = []
    offset = 0
    for text, is_own in [*context, *continuation]:
        if is_own and text:
            own.append((offset, offset + len(text)))
        offset += len(text)
    return Option(_joined(context), _joined(continuation), tuple(own))


def default_protocol(style: Style, items: Sequence[Item]) -> Protocol:
    """The protocol of this style for a benchmark that brings none."""
    passage = "{passage}\n" if any(item.passage for item in items) else ""
    if style == "blank":
        return Protocol(passage + "{question}", style)
    if style == "written":
        template = f"{passage}Question: {{question}}\n{{choices}}\n{_IN_WRITING}Answer:"
        return Protocol(template, style, generation=WORKED_REPLY)
    choices = "{choices}\n" if style == "lettered" else ""
    generation = Generation() if style == "generate" else None
    return Protocol(f"{passage}Question: {{question}}\n{choices}Answer:", style, generation=generation)


def changed_protocol(
    protocol: Protocol, options: ProtocolOptions, items: Sequence[Item], seed: int = 0
) -> Protocol:
    """Apply the user's options to a protocol. `with_examples` then draws its examples."""
    _check_options_apply(protocol, options)
    if options.style and options.style != protocol.style:
        protocol = replace(
            default_protocol(options.style, items), description=protocol.description, shots=protocol.shots
        )
    chat = bool(options.chat or options.system or options.template_args) or options.thinking is not None
    if generation := protocol.generation:
        if chat:
            generation = _whole_turn(generation, options)
        generation = replace(
            generation,
            stop=options.stop or generation.stop,
            max_new_tokens=options.max_new_tokens or generation.max_new_tokens,
            sampling=_sampling(options, seed),
        )
    wording = {
        name: getattr(options, name) for name in ("template", "description", "system", "answer_pattern")
    }
    wording = {name: value for name, value in wording.items() if value is not None}
    protocol = replace(
        protocol,
        **wording,
        custom=bool(wording or options.template_args),
        generation=generation,
        shots=protocol.shots if options.shots is None else options.shots,
        chat=chat,
        thinking=options.thinking,
        template_args=tuple(sorted(dict(map(_template_argument, options.template_args or ())).items())),
        pmi=options.normalise == "pmi",
        samples=options.samples or 1,
        scorer=options.scorer or "",
    )
    _check_wording(protocol)
    return protocol


def as_chat(protocol: Protocol, options: ProtocolOptions) -> Protocol:
    """A protocol to which the options have been applied, as it would be with --chat among them."""
    generation = protocol.generation and _whole_turn(protocol.generation, options)
    return replace(protocol, chat=True, generation=generation)


def _whole_turn(generation: Generation, options: ProtocolOptions) -> Generation:
    room = max(_THINKING_TOKENS if options.thinking else _CHAT_TOKENS, generation.max_new_tokens)
    return replace(
        generation, stop=options.stop or (), max_new_tokens=options.max_new_tokens or room, whole_turn=True
    )


def for_reference(protocol: Protocol, options: ProtocolOptions) -> Protocol:
    """An open-ended protocol under which the right answer is scored, and nothing is written."""
    if name := next((name for name in OF_WRITING if getattr(options, name)), None):
        raise HarmonyError(
            f"--{name.replace('_', '-')} does not apply to bits per byte, for which nothing is written.\n"
            "Leave it out."
        )
    return replace(protocol, style="reference", generation=None, answer_pattern=None, numeric=False)


def _sampling(options: ProtocolOptions, seed: int) -> Sampling | None:
    temperature, top_p = options.temperature or 0.0, 1.0 if options.top_p is None else options.top_p
    if not 0 <= temperature < math.inf:
        raise HarmonyError(f"--temperature is {temperature}.\nGive 0 or more, such as 0.6.")
    if not 0 < top_p <= 1:
        raise HarmonyError(f"--top-p is {top_p}.\nGive a number above 0 and up to 1, such as 0.95.")
    if not temperature and (top_p < 1 or (options.samples or 1) > 1):
        raise HarmonyError(
            f"{'--top-p' if top_p < 1 else '--samples'} needs a temperature, since at 0 the model always "
            "writes the same.\nGive --temperature too, such as 0.6."
        )
    return Sampling(float(temperature), float(top_p), seed) if temperature else None


def _template_argument(text: str) -> tuple[str, str]:
    """The name in NAME=VALUE, and its value as JSON. A value that is no JSON is text."""
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise HarmonyError(f'--template-arg cannot be "{text}".\nWrite it as in reasoning_effort=low.')
    try:  # a template would take the text "False" for true
        return name, json.dumps(json.loads({"True": "true", "False": "false"}.get(value, value)))
    except ValueError:
        return name, json.dumps(value)


def with_examples(protocol: Protocol, pool: Sequence[Item], items: Sequence[Item], seed: int) -> Protocol:
    """Draw the protocol's few-shot examples from `pool`, with a few spares.

    Each group gets its own examples if the pool has enough for every group.
    """
    groups: dict[str | None, list[Item]] = {}
    for example in pool:
        groups.setdefault(example.group, []).append(example)
    needed = sorted({item.group for item in items}, key=str)
    by_group = None not in needed and all(len(groups.get(name, ())) >= protocol.shots for name in needed)
    if len(pool) < protocol.shots:
        raise HarmonyError(
            f"There are only {len(pool)} examples to draw {protocol.shots} from.\nAsk for fewer shots."
        )
    examples: list[Item] = []
    withholds = False
    asked: Asked = {}
    for item in items:
        asked.setdefault(item.told, []).append(item)
    for source in [groups[name] for name in needed] if by_group else [list(pool)]:
        order = drawn_order(source, seed)
        drawn = [source[at] for at in (*sorted(order[: protocol.shots]), *order[protocol.shots :])]
        count = _enough(drawn, protocol.shots, asked)
        examples += drawn[:count]
        withholds = withholds or _gives_away(drawn[:count], protocol.shots, asked, by_group)
    return replace(protocol, examples=tuple(examples), examples_by_group=by_group, withholds=withholds)


def _enough(drawn: list[Item], shots: int, asked: Asked) -> int:
    """How many examples to keep, so that each item has `shots` that do not give its answer away."""
    twins: Counter[tuple[str, ...]] = Counter()
    most = 0
    for count, example in enumerate(drawn, 1):
        if (told := example.told) in asked:
            twins[told] += 1
            most = max(most, twins[told])
        if count >= shots + max(_SPARES, most):
            return count
    return len(drawn)


def _gives_away(examples: list[Item], shots: int, asked: Asked, by_group: bool) -> bool:
    """Whether some item would be shown its own question and answer, from a row that is not quite the same."""
    for told in {example.told for example in examples}:
        for item in asked.get(told, ()):
            shown = [example for example in examples if not example.asks_the_same_as(item)][:shots]
            if any(one.told == told and (one.group == item.group or not by_group) for one in shown):
                return True
    return False


def _check_options_apply(protocol: Protocol, options: ProtocolOptions) -> None:
    open_ended = protocol.style == "generate"
    kind, way_out = "open-ended items", "Leave it out."
    refused: dict[str, object] = {"style": options.style, "normalise": options.normalise}
    if options.style == "written" and not open_ended:
        kind, refused = "choices that are answered in writing", {"normalise": options.normalise}
    elif not open_ended:
        kind, way_out = "multiple-choice items", "Leave it out, or give --style written."
        refused = {name: getattr(options, name) for name in OF_WRITING}
        refused["thinking"] = options.thinking or None
    if protocol.marker and options.answer_pattern is not None:
        raise HarmonyError("The benchmark's own rules read the whole reply.\nLeave out --answer-pattern.")
    if options.scorer and options.answer_pattern is not None:
        raise HarmonyError("A scorer reads the whole reply.\nLeave out --answer-pattern or --scorer.")
    for name, value in refused.items():
        if value is not None:
            raise HarmonyError(f"--{name.replace('_', '-')} does not apply to {kind}.\n{way_out}")
    for name, least in (("shots", 0), ("shot_seed", 0), ("max_new_tokens", 1), ("samples", 1)):
        if (value := getattr(options, name)) is not None and value < least:
            raise HarmonyError(f"--{name.replace('_', '-')} is {value}.\nGive {least} or more.")
    if "" in (options.stop or ()):
        raise HarmonyError("A stop string is empty.\nGive some text, or leave it out.")


def _check_wording(protocol: Protocol) -> None:
    used = _checked_fields(protocol.template, "template", _FIELDS)
    _checked_fields(protocol.description, "description", ("subject",))
    for name in ("question", "choices") if protocol.style in ("lettered", "written") else ("question",):
        if name not in used:
            raise HarmonyError(f"The template has no {{{name}}}, so the model would not see it.\nPut it in.")
    try:
        re.compile(protocol.answer_pattern or "")
    except re.error as error:
        raise HarmonyError(f"The answer pattern is not a regular expression: {error}.\nFix it.") from error


def _checked_fields(text: str, what: str, allowed: Sequence[str]) -> set[str]:
    """The fields that a template uses. Any that is not `allowed` is refused."""
    way_out = f"It may hold {', '.join(f'{{{name}}}' for name in allowed)}. Write a brace itself twice."
    try:
        parts = [
            (name, spec, conversion)
            for _, name, spec, conversion in Formatter().parse(text)
            if name is not None
        ]
    except ValueError as error:
        raise HarmonyError(f"The {what} cannot be read: {error}.\n{way_out}") from error
    for name, spec, conversion in parts:
        if spec or conversion:
            raise HarmonyError(f"The {what} formats the field {{{name}}}.\n{way_out}")
        if name not in allowed:
            raise HarmonyError(f"The {what} has a field {{{name}}} that is unknown.\n{way_out}")
    return {name for name, _, _ in parts}
