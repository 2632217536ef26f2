"""Read a cell that holds chat messages, as OpenAI, ShareGPT or OpenCompass writes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harmony_assets.benchmarks.columns.cells import literal
from harmony_assets.tabular.table import BadRow, plain, quoted, text

_ROLES = {"human": "user", "developer": "system", **dict.fromkeys(("gpt", "ai", "model", "bot"), "assistant")}
_KEYS = (("role", "content"), ("from", "value"), ("role", "prompt"))


class Message(NamedTuple):
    role: str  # system, user, assistant, or any other that the file has
    text: str


def messages(cell: Any) -> list[Message] | None:
    """The messages in a cell, or None if it holds something else. A part that is no text is a `BadRow`.

    >>> messages([{"role": "user", "content": [{"type": "text", "text": "Why?"}]}])
    [Message(role='user', text='Why?')]
    """
    held = literal(cell)
    listed = held if isinstance(held, list) else [held]
    for role, content in _KEYS:
        if listed and all(isinstance(one, dict) and role in one and content in one for one in listed):
            return [Message(_role(one[role], one.get("name")), _content(one[content])) for one in listed]
    return None


def transcript(turns: Sequence[Message]) -> str:
    r"""Messages as one text. A lone message is its text; of several, each has its role in front.

    >>> transcript([Message("system", "Be brief."), Message("user", "Why?")])
    'System: Be brief.\nUser: Why?'
    """
    if len(turns) == 1:
        return turns[0].text
    return "\n".join(f"{turn.role.capitalize()}: {turn.text}" for turn in turns)


def _role(written: Any, name: Any) -> str:
    # OpenAI Evals writes a solved example as system messages named example_user and example_assistant.
    role = name.removeprefix("example_") if name in ("example_user", "example_assistant") else written
    role = plain(text(role, "a message's role"))
    return _ROLES.get(role, role)


def _content(content: Any) -> str:
    parts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and part.get("text") is None:
            raise BadRow(f"a message has a part that is no text, {quoted(part.get('type', part))}")
        parts.append(text(part["text"] if isinstance(part, dict) else part, "a message"))
    return "\n".join(parts)
