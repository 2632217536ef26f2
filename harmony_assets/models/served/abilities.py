"""What a server was found to do, and so how it is asked."""

from dataclasses import dataclass
from typing import Any

from harmony_assets.models.served.endpoint import Way

# Servers fill in their own or the model's for any that are not sent.
NEUTRAL_SAMPLING = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}


@dataclass(frozen=True)
class Abilities:
    chat: bool = False
    raw: bool = False  # it continues a prompt as it is, with no chat template
    echo: int | None = None  # the max_tokens at which it gives a prompt's log-probabilities, if it does
    raw_top: int = 0  # how many of the likeliest next tokens it gives
    chat_top: int = 0
    raw_letters: bool = False  # a lettered question's letters are among those
    chat_letters: bool = False
    limit_key: str = "max_tokens"  # of a chat
    fixed_temperature: bool = False
    samples: bool = False  # a temperature makes its responses differ
    takes_neutral: bool = False  # NEUTRAL_SAMPLING
    takes_arguments: bool = False  # of the chat template
    thinks_when_on: bool = False  # its replies show reasoning when it is told to think,
    thinks_when_off: bool = False  # and when it is told not to

    def ways(self, *, chat: bool) -> list[Way]:
        """The ways in which it can score choices, the best first."""
        letters = self.chat_letters if chat else self.raw_letters
        echoes = self.echo is not None and not chat  # the template is the server's secret
        possible: dict[Way, bool] = {"loglikelihood": echoes, "letters": letters, "written": True}
        return [way for way, can in possible.items() if can]

    def greedy(self, limit: int, *, chat: bool) -> dict[str, Any]:
        """The fields that ask for the likeliest text, as far as the server takes them."""
        fields: dict[str, Any] = {self.limit_key if chat else "max_tokens": limit}
        fields |= {} if self.fixed_temperature else {"temperature": 0.0, "top_p": 1.0}
        return fields | (NEUTRAL_SAMPLING if self.takes_neutral else {})

    def next_token(self, *, chat: bool) -> dict[str, Any]:
        """The fields that ask for the likeliest next tokens."""
        top = {"logprobs": True, "top_logprobs": self.chat_top} if chat else {"logprobs": self.raw_top}
        return self.greedy(1, chat=chat) | top


@dataclass(frozen=True)
class Sighting:
    """What a server said and did when these weights were first seen on it."""

    id: str
    named: str  # a hash of what the user said of them
    abilities: Abilities
    reported: dict[str, Any]
    pulse: dict[str, float]
