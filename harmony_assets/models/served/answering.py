"""One prompt as a request, and the reply to it as an output."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import exp, log
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.models import reasoning
from harmony_assets.models.base import Generation, ItemOutput, Prompt, Turn
from harmony_assets.models.served.abilities import Abilities, Sighting
from harmony_assets.models.served.connection import Connection, Failed, Refused
from harmony_assets.models.served.replies import Choice, Place, Reply, Usage

_MOST_STOPS = 4  # that OpenAI takes
_TOO_LONG = re.compile(r"(?i)context|too long|too large|maximum.*length")
_LONG = 200  # words


@dataclass(frozen=True)
class Answer:
    """An output, and the tokens that the server counted for it."""

    output: ItemOutput
    read: int = 0
    written: int = 0


def asked(text: str, *, chat: bool, before: Sequence[Turn] = ()) -> dict[str, Any]:
    if not chat:
        return {"prompt": text}
    return {"messages": [{"role": turn.role, "content": turn.text} for turn in (*before, Turn("user", text))]}


def switched(thinking: bool | None, arguments: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The field that holds a chat template's arguments, if there are any."""
    values = {} if thinking is None else dict.fromkeys(reasoning.SWITCHES, thinking)
    values |= {name: json.loads(value) for name, value in arguments}
    return {"chat_template_kwargs": values} if values else {}


def letter_scores(top: Iterable[tuple[str, float]], letters: Iterable[str]) -> dict[str, float]:
    """The log-probability of each letter that is among the likeliest tokens, with or without a space."""
    shares: dict[str, float] = {}
    for token, logprob in top:
        if (letter := token.strip(" Ġ▁")) in set(letters):
            shares[letter] = shares.get(letter, 0.0) + exp(max(logprob, -700))
    return {letter: log(share) for letter, share in shares.items()}


def request_for(prompt: Prompt, abilities: Abilities) -> dict[str, Any]:
    """The body that asks a prompt, but for the model's name."""
    chat, context = prompt.chat is not None, prompt.options[0].context
    if not (prompt.generation or prompt.by_letters):
        # Where a choice's tokens begin is told by those of its context alone: offsets differ among servers.
        texts = [*_contexts(prompt), *(option.context + option.continuation for option in prompt.options)]
        return {
            "prompt": texts,
            "max_tokens": abilities.echo,
            "echo": True,
            "logprobs": 1,
            "temperature": 0.0,
        }
    body = asked(context, chat=chat, before=prompt.chat or ())
    if chat:
        body |= _of_the_template(prompt, abilities)
    if not (generation := prompt.generation):
        return body | abilities.next_token(chat=chat)
    body |= abilities.greedy(generation.max_new_tokens, chat=chat)
    if sampling := generation.sampling:
        body["seed"] = int(content_id(sampling.seed, prompt.item_id, sampling.draw), 16) % 2**31
        if not abilities.fixed_temperature:
            body |= {"temperature": sampling.temperature, "top_p": sampling.top_p}
    # In a chat a server would stop inside the reasoning too, so the reply is cut when it has come.
    return body | ({"stop": list(generation.stop[:_MOST_STOPS])} if generation.stop and not chat else {})


def answer(connection: Connection, prompt: Prompt, sighting: Sighting) -> Answer:
    """Ask one prompt. Raises Failed if it gets no answer."""
    abilities, body = sighting.abilities, request_for(prompt, sighting.abilities)
    read = partial(_output, connection, prompt, sighting)
    try:
        output, usage = connection.ask(body, read)
    except Refused as refusal:
        whole_turn = prompt.generation and prompt.generation.whole_turn
        if not (whole_turn and refusal.status == 400 and _TOO_LONG.search(str(refusal))):
            raise
        if not sighting.reported.get("max_model_len"):  # only such servers write to their context's end
            raise
        # As for a local model, a chat's limit gives way to the context.
        roomy = {key: value for key, value in body.items() if key not in ("max_tokens", abilities.limit_key)}
        output, usage = connection.ask(roomy, read)
    return Answer(
        replace(output, truncated=_was_cut(body, usage)), usage.prompt_tokens, usage.completion_tokens
    )


def _of_the_template(prompt: Prompt, abilities: Abilities) -> dict[str, Any]:
    fields = switched(prompt.thinking if prompt.generation else False, prompt.template_args)
    effort = fields.get("chat_template_kwargs", {}).get(
        "reasoning_effort"
    )  # the API has a field for this one
    return (fields if abilities.takes_arguments else {}) | ({"reasoning_effort": effort} if effort else {})


def _contexts(prompt: Prompt) -> list[str]:
    """The options' distinct contexts. Trailing whitespace belongs to a choice's first token."""
    return list(filter(None, dict.fromkeys(option.context.rstrip() for option in prompt.options)))


def _was_cut(body: dict[str, Any], usage: Usage) -> bool:
    """Whether the server counted fewer tokens than there are words. Ollama cuts a long prompt silently."""
    texts = [turn["content"] for turn in body["messages"]] if "messages" in body else [body["prompt"]]
    words = sum(len(text.split()) for text in texts if isinstance(text, str))
    return words > _LONG and 0 < usage.prompt_tokens < 0.9 * words


def _output(connection: Connection, prompt: Prompt, sighting: Sighting, reply: Reply) -> ItemOutput:
    endpoint, expected = connection.endpoint, sighting.reported.get("model")
    if reply.model and expected and reply.model != expected and endpoint.drift < 1:
        raise HarmonyError(
            f"The server of {endpoint} now answers as {reply.model}, and began as {expected}.\n"
            "Run the command again to score what is there now, or name one of the two itself."
        )
    first = reply.choices[0]
    if first.refusal:
        return ItemOutput(failure=first.refusal)
    if prompt.generation:
        return _written(prompt.generation, first)
    return _by_letters(prompt, first) if prompt.by_letters else _echoed(prompt, reply, sighting.abilities)


def _written(generation: Generation, choice: Choice) -> ItemOutput:
    text, stopped = reasoning.cut_at_stop(choice.response, generation.stop, in_a_turn=generation.whole_turn)
    return ItemOutput(response=text, cut_off=choice.finish_reason == "length" and not stopped)


def _by_letters(prompt: Prompt, choice: Choice) -> ItemOutput:
    """The letters' log-probabilities. If none is among the likeliest tokens, only what was written."""
    if not (top := next((place.top for place in choice.places), None)):
        if choice.finish_reason == "stop" and not choice.response:  # it ended the text at once
            return ItemOutput(response="")
        raise Failed("The reply has no log-probabilities.")
    letters = [option.continuation.strip() for option in prompt.options]
    if not (scores := letter_scores(top, letters)):
        return ItemOutput(response=choice.response)
    unseen = min(logprob for _, logprob in top) - log(2)  # it is under the least that was given
    return ItemOutput(tuple(scores.get(letter, unseen) for letter in letters), (1,) * len(letters))


def _echoed(prompt: Prompt, reply: Reply, abilities: Abilities) -> ItemOutput:
    contexts = _contexts(prompt)
    ordered = sorted(reply.choices, key=lambda choice: choice.index)
    if [choice.index for choice in ordered] != list(range(len(contexts) + len(prompt.options))):
        raise Failed("The reply does not have one answer for each prompt.")
    texts = [(places := choice.places)[: len(places) - (abilities.echo or 0)] for choice in ordered]
    of_context, wholes = dict(zip(contexts, texts, strict=False)), texts[len(contexts) :]
    # As for a local model, a token that spans the join is scored, and for all the options of that context.
    starts: dict[str, int] = {}
    for option, whole in zip(prompt.options, wholes, strict=True):
        context = option.context.rstrip()
        starts[context] = min(starts.get(context, len(whole)), _shared(of_context.get(context, []), whole))
    scored = [
        whole[max(starts[option.context.rstrip()], 1) :]
        for option, whole in zip(prompt.options, wholes, strict=True)
    ]
    if not all(texts) or any(place.logprob is None for places in scored for place in places):
        raise Failed("The reply lacks log-probabilities for the prompt.")
    if not all(scored):
        return ItemOutput(failure="A choice is empty, or has no token of its own to score.")
    return ItemOutput(
        tuple(sum(place.logprob or 0.0 for place in places) for places in scored),
        tuple(map(len, scored)),
        greedy=tuple(all(map(_is_likeliest, places)) for places in scored),
    )


def _shared(first: Sequence[Place], second: Sequence[Place]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one.token != other.token), min(len(first), len(second)))


def _is_likeliest(place: Place) -> bool:
    return all(logprob <= (place.logprob or 0.0) for _, logprob in place.top)
