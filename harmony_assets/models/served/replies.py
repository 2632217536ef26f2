"""What a server answers, in any of the shapes that servers use."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

CHARACTERS_PER_TOKEN = 4  # where a server does not count them

LogProbability = Annotated[float, Field(le=1e-3), BeforeValidator(lambda value: _floored(value))]


def _floored(value: Any) -> Any:
    """Minus infinity is sent as -9999, or as itself."""
    return max(value, -9999.0) if isinstance(value, float) else value


@dataclass(frozen=True)
class Place:
    """One token of a text, and the likeliest in its place."""

    token: str
    logprob: float | None  # None for the first of a prompt
    top: list[tuple[str, float]]


class _Top(BaseModel):
    token: str
    logprob: LogProbability | None = None  # llama.cpp's word for minus infinity


class _Token(_Top):
    top_logprobs: list[_Top] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None  # as a chat has them; the other three are a completion's
    tokens: list[str] | None = None
    token_logprobs: list[LogProbability | None] | None = None
    top_logprobs: list[dict[str, LogProbability] | None] | None = None

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if len(self.tokens or ()) != len(self.token_logprobs or ()):
            raise ValueError("its tokens and their log-probabilities differ in number")
        return self


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    """The answer to one prompt of a request."""

    index: int = 0
    text: str | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None

    @model_validator(mode="after")
    def _answers(self) -> Self:
        if self.text is None and self.message is None:
            raise ValueError("it has neither a text nor a message")
        if self.finish_reason in ("abort", "error"):
            raise ValueError("the server broke off")
        return self

    @property
    def reasoning(self) -> str:
        return (self.message and (self.message.reasoning or self.message.reasoning_content)) or ""

    @property
    def response(self) -> str:
        """All that was written, with reasoning in a block, which stays open if it was cut off there."""
        reply = (self.message.content if self.message else self.text) or ""
        if not self.reasoning:
            return reply
        unfinished = self.finish_reason == "length" and not reply
        return f"<think>{self.reasoning}" + ("" if unfinished else f"</think>{reply}")

    @property
    def refusal(self) -> str | None:
        if self.message and self.message.refusal:
            return f"The model refused: {self.message.refusal}"
        return "The server's content filter stopped it." if self.finish_reason == "content_filter" else None

    @property
    def places(self) -> list[Place]:
        if not (given := self.logprobs):
            return []
        if given.content:
            return [
                Place(
                    one.token,
                    one.logprob,
                    [(top.token, top.logprob) for top in one.top_logprobs or () if top.logprob is not None],
                )
                for one in given.content
            ]
        tops = iter(given.top_logprobs or ())
        return [
            Place(token, logprob, list((next(tops, None) or {}).items()))
            for token, logprob in zip(given.tokens or (), given.token_logprobs or (), strict=True)
        ]


class Usage(BaseModel):
    prompt_tokens: int = Field(default=0, ge=0)
    completion_tokens: int = Field(default=0, ge=0)


class Reply(BaseModel):
    """A whole answer from /completions or /chat/completions."""

    choices: list[Choice] = Field(min_length=1)
    model: str | None = None
    system_fingerprint: str | None = None
    usage: Usage | None = None
