"""Put a prompt into the tokenizer's chat template, and find the item's own text in the result."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.models import reasoning
from harmony_assets.models.base import Generation, Option, Prompt, Span, Turn
from harmony_assets.models.hf.decoding import Reply
from harmony_assets.models.hf.encoding import shared_length

TODAY = datetime(2024, 7, 26, tzinfo=UTC)  # what Llama 3's templates say when they have no clock
_STAND_IN = "\ue000"  # for the last turn, to see what the template puts around it
_DIRECTIVES = (*"aAbBcdfHIjmMpSUwWxXyYzZ", "F", "T", "D", "e")

Run = tuple[int, int, int]  # where some characters start in a turn, where in the chat, and how many
Arguments = tuple[tuple[str, str], ...]  # a template's, with their values as JSON


class Chat:
    """A tokenizer's chat template."""

    def __init__(self, name: str, tokenizer: Any) -> None:
        self._name, self._tokenizer = name, tokenizer
        self._frame = lru_cache(maxsize=8)(self._checked_frame)
        self._arguments = lru_cache(maxsize=8)(self._checked_arguments)
        self._turn_end = lru_cache(maxsize=8)(self._find_turn_end)

    def apply(self, prompt: Prompt) -> Prompt:
        """The same prompt as plain text, which ends where the reply begins."""
        if prompt.chat is None:
            return prompt
        thinking = prompt.thinking if prompt.generation else False  # a choice is never scored as reasoning
        arguments = self._arguments(thinking, prompt.template_args)
        placed = {}
        for context in dict.fromkeys(option.context for option in prompt.options):
            text, runs = self._place(prompt.chat, context, arguments)
            placed[context] = (
                reasoning.past_reasoning(text, self._template) if thinking is False else text,
                runs,
            )
        options = tuple(_moved(option, *placed[option.context]) for option in prompt.options)
        generation = prompt.generation and self._reply(prompt.generation, options[0].context, arguments)
        return replace(prompt, options=options, chat=None, generation=generation)

    def _checked_arguments(self, thinking: bool | None, given: Arguments) -> Arguments:
        """The arguments for the template. Refuses what it would pass over."""
        for name, _ in given:
            if not re.search(rf"\b{re.escape(name)}\b", self._template):
                raise HarmonyError(
                    f"{self._name}'s chat template has no argument {name}.\nLeave it out of --template-arg."
                )
        if thinking and self._render((), "?", _switched(True, ())) == reasoning.past_reasoning(
            self._render((), "?", _switched(False, ())), self._template
        ):
            raise HarmonyError(
                f"{self._name}'s chat template has no switch for thinking.\nLeave out --thinking. If it has "
                "an argument of its own for that, give it as in --template-arg reasoning_effort=high."
            )
        return given if thinking is None else _switched(thinking, given)

    def _reply(self, generation: Generation, text: str, arguments: Arguments) -> Generation:
        """How the reply to the chat `text` is written."""
        if not generation.whole_turn:
            return generation
        stop, block = (*generation.stop, *self._turn_end(arguments)), reasoning.open_block(text)
        return Reply(**vars(replace(generation, stop=stop)), opened=block[0] if block else "")

    def _find_turn_end(self, arguments: Arguments) -> tuple[str, ...]:
        """The token that the template puts after a finished reply, if any. It need not be the model's EOS."""
        turns = Turn("user", "?"), Turn("assistant", _STAND_IN)
        _, shown, tail = self._written(turns, arguments, prompting=False).rpartition(_STAND_IN)
        added = (token.content for token in getattr(self._tokenizer, "added_tokens_decoder", {}).values())
        return tuple(token for token in added if shown and token.strip() and tail.lstrip().startswith(token))

    def _place(self, turns: tuple[Turn, ...], context: str, arguments: Arguments) -> tuple[str, list[Run]]:
        """The chat that ends with `context` as the user's turn, and where that turn's characters went."""
        frame, text = self._frame(turns, arguments), self._render(turns, context, arguments)
        start = shared_length(frame, text)
        stop = len(text) - shared_length(frame[start:][::-1], text[start:][::-1])
        return text, [(old, start + new, size) for old, new, size in _runs(context, text[start:stop])]

    def _checked_frame(self, turns: tuple[Turn, ...], arguments: Arguments) -> str:
        """The chat with a placeholder as its last turn. Refuses a template that drops a message."""
        spoken = tuple(turn for turn in turns if turn.role != "system")
        without_system = self._render(spoken, _STAND_IN, arguments)
        if _STAND_IN not in without_system:
            raise self._failed("it leaves the user's message out")
        if spoken == turns:
            return without_system
        marked = tuple(Turn("system", _STAND_IN) if turn.role == "system" else turn for turn in turns)
        try:
            shown = _STAND_IN in self._render(marked, "?", arguments)
        except HarmonyError:
            shown = False
        if not shown:  # lm-eval drops the message and goes on, which scores another protocol than was named
            raise HarmonyError(
                f"{self._name}'s chat template takes no system message, which is where --system and the "
                "benchmark's description go.\nLeave --system out, and pass --description '' if there is one."
            )
        return self._render(turns, _STAND_IN, arguments)

    def _render(self, turns: tuple[Turn, ...], last: str, arguments: Arguments) -> str:
        return self._written((*turns, Turn("user", last)), arguments, prompting=True)

    def _written(self, turns: tuple[Turn, ...], arguments: Arguments, *, prompting: bool) -> str:
        template, values = self._template, {name: json.loads(value) for name, value in arguments}
        messages = [{"role": turn.role, "content": turn.text} for turn in turns]
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages,
                    chat_template=template,
                    tokenize=False,
                    add_generation_prompt=prompting,
                    **values,
                )
            )
        except Exception as error:  # a template is a program, and can fail in any way
            raise self._failed((str(error).strip() or type(error).__name__).splitlines()[0]) from error

    def _failed(self, cause: str) -> HarmonyError:
        return HarmonyError(
            f"{self._name}'s chat template cannot be applied: {cause.rstrip('.')}.\n"
            "Correct the template, or score without --chat."
        )

    @cached_property
    def _template(self) -> str:
        try:
            template = str(self._tokenizer.get_chat_template())
        except ValueError:
            raise HarmonyError(
                f"{self._name} has no chat template.\n"
                "Score it without --chat and --system, or name its instruction-tuned version."
            ) from None
        return _stopped_clock() + template if "strftime_now" in template else template


def _switched(thinking: bool, given: Arguments) -> Arguments:
    return tuple((dict.fromkeys(reasoning.SWITCHES, json.dumps(thinking)) | dict(given)).items())


def _stopped_clock() -> str:
    """A macro that hides the template's clock. transformers lets no function through as an argument."""
    values = {f"%{letter}": TODAY.strftime(f"%{letter}") for letter in _DIRECTIVES}
    values |= {"%-d": str(TODAY.day), "%-m": str(TODAY.month)}
    filters = "".join(f"|replace({json.dumps(old)}, {json.dumps(new)})" for old, new in values.items())
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n"


def _runs(given: str, written: str) -> list[Run]:
    """Which characters of a turn the template kept, and where."""
    core = given.strip()
    if (start := written.find(core)) >= 0:
        return [(given.find(core), start, len(core))]
    old, new = ([at for at, char in enumerate(text) if not char.isspace()] for text in (given, written))
    first, second = "".join(given.split()), "".join(written.split())
    blocks = (
        [(0, 0, len(first))]
        if first == second
        else list(SequenceMatcher(None, first, second).get_matching_blocks())
    )
    return [(old[a + step], new[b + step], 1) for a, b, size in blocks for step in range(size)]


def _moved(option: Option, text: str, runs: list[Run]) -> Option:
    """The option with the chat's `text` as its context, and its own spans moved to match."""
    own: list[Span] = []
    join = len(option.context)
    for start, stop in option.own:
        kept = [
            (new + max(start - old, 0), new + min(stop - old, size))
            for old, new, size in runs
            if old < stop and start < old + size
        ]
        if kept:
            own.append((kept[0][0], kept[-1][1]))
        if stop > join:
            own.append((len(text) + max(start - join, 0), len(text) + stop - join))
    return Option(text, option.continuation, tuple(own))
