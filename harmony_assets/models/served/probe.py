"""Find out what a server can do, by some small requests that hold none of the user's text.

Servers ignore what they do not know and still answer 200, so each ability is told from the reply itself.
"""

from dataclasses import replace
from math import exp
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.models.reasoning import reply_start
from harmony_assets.models.served.abilities import NEUTRAL_SAMPLING, Abilities
from harmony_assets.models.served.answering import asked, letter_scores, switched
from harmony_assets.models.served.connection import Connection, Failed
from harmony_assets.models.served.replies import Reply
from harmony_assets.text import some

_TEXT = "The river rose in spring, and the farmers moved their sheep up the"
_ENDINGS = (" hill.", " purple of.")
_LETTERED = "Question: Which of these is a fruit?\nA. a hammer\nB. an apple\nC. a cloud\nD. a shoe\nAnswer:"
_OPEN = "Name one animal, any that you like."
_SHORT = 16  # tokens
_TOPS = (20, 10, 5)
_LEAST_ON_LETTERS = 0.05  # of the probability


class _Prober:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.complaints: list[str] = []

    def tried(self, body: dict[str, Any]) -> Reply | None:
        try:
            return self._connection.ask(body, lambda reply: reply)[0]
        except Failed as failure:
            self.complaints.append(str(failure))
            return None

    def in_a_chat(self) -> tuple[Abilities, Reply | None]:
        """The form of request that the server takes for a chat, and its reply."""
        for fixed in (False, True):
            for key in ("max_tokens", "max_completion_tokens"):
                found = Abilities(chat=True, limit_key=key, fixed_temperature=fixed)
                if reply := self.tried(asked(_TEXT, chat=True) | found.greedy(_SHORT, chat=True)):
                    return found, reply
        return Abilities(), None

    def with_options(self, found: Abilities) -> Abilities:
        plain = asked(_OPEN, chat=found.chat) | found.greedy(_SHORT, chat=found.chat)
        found = replace(found, takes_neutral=bool(self.tried(plain | NEUTRAL_SAMPLING)))
        drawn = (self.tried(plain | {"temperature": 2.0, "seed": seed}) for seed in range(3))
        if not found.fixed_temperature:
            found = replace(found, samples=len({reply and reply.choices[0].response for reply in drawn}) > 1)
        if not found.chat:
            return found
        on, off = self.tried(plain | switched(True, ())), self.tried(plain | switched(False, ()))
        if not (takes := bool(on and off)):
            on = off = self.tried(plain)
        return replace(found, takes_arguments=takes, thinks_when_on=_thinks(on), thinks_when_off=_thinks(off))

    def top(self, found: Abilities, *, chat: bool) -> tuple[int, bool]:
        """How many likeliest tokens it gives, and whether they answer a lettered question."""
        for count in _TOPS:
            trial = replace(found, raw_top=count, chat_top=count)
            body = asked(_LETTERED, chat=chat) | trial.next_token(chat=chat) | _unthinking(found, chat=chat)
            if reply := self.tried(body):
                top = next((place.top for place in reply.choices[0].places), [])
                if len({logprob for _, logprob in top}) < 2:
                    break
                share = sum(map(exp, letter_scores(top, "ABCD").values()))
                return count, share >= _LEAST_ON_LETTERS and not _thinks(reply)
        return 0, False

    def echo(self) -> int | None:
        """The max_tokens with which it scores each token of several prompts at once. None if it does not."""
        prompts = [_TEXT + ending for ending in _ENDINGS]
        for limit in (0, 1):
            body = {"prompt": prompts, "max_tokens": limit, "echo": True, "logprobs": 1, "temperature": 0.0}
            if (reply := self.tried(body)) and _echoes(reply, prompts, limit):
                return limit
        return None


def probe(connection: Connection) -> Abilities:
    prober = _Prober(connection)
    found, in_chat = prober.in_a_chat()
    continued = prober.tried(asked(_TEXT, chat=False) | found.greedy(1, chat=False))
    if not (in_chat or continued):
        raise _unusable(connection, prober.complaints[0])
    found = prober.with_options(replace(found, raw=bool(continued) and not _same_length(continued, in_chat)))
    if found.raw:
        top, letters = prober.top(found, chat=False)
        found = replace(found, raw_top=top, raw_letters=letters, echo=prober.echo())
    if found.chat:
        top, letters = prober.top(found, chat=True)
        found = replace(found, chat_top=top, chat_letters=letters)
    return found


def pulse(connection: Connection, found: Abilities) -> Reply:
    """The reply to one fixed prompt. Its likeliest tokens, if the server gives any, tell weights apart."""
    chat = not found.raw_top and found.chat
    has_top = found.chat_top if chat else found.raw_top
    fields = found.next_token(chat=chat) if has_top else found.greedy(_SHORT, chat=chat)
    body = asked(_OPEN if chat else _TEXT, chat=chat) | fields | _unthinking(found, chat=chat)
    return connection.ask(body, lambda reply: reply)[0]


def _unthinking(found: Abilities, *, chat: bool) -> dict[str, Any]:
    return switched(False, ()) if chat and found.takes_arguments else {}


def _thinks(reply: Reply | None) -> bool:
    return reply is not None and reply_start(reply.choices[0].response) != 0


def _same_length(continued: Reply | None, in_chat: Reply | None) -> bool:
    """Whether a bare prompt had as many tokens as the chat of it: then the server put it in the template."""
    bare, templated = (reply and reply.usage and reply.usage.prompt_tokens for reply in (continued, in_chat))
    return bool(bare and templated and bare >= templated)


def _echoes(reply: Reply, prompts: list[str], written: int) -> bool:
    """Whether the tokens spell each prompt, and all but the first have a log-probability."""
    if sorted(choice.index for choice in reply.choices) != list(range(len(prompts))):
        return False
    for choice in reply.choices:
        places = choice.places[: len(choice.places) - written]
        spelt = "".join(letter for place in places for letter in place.token if letter.isascii())
        scores = {place.logprob for place in places[1:]}
        if not "".join(spelt.split()).endswith("".join(prompts[choice.index].split())):
            return False
        if None in scores or len(scores) < 3:
            return False
    return True


def _unusable(connection: Connection, complaint: str) -> HarmonyError:
    endpoint, names = connection.endpoint, [card["id"] for card in connection.listed()]
    way_out = "Check the model's name, and the address, which mostly ends in /v1."
    if names and endpoint.model not in names:
        way_out = f"Its models are {some(names, 8)}."
    return HarmonyError(
        f"The server of {endpoint} answers neither a chat nor a prompt. {complaint}\n{way_out}"
    )
