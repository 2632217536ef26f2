"""An endpoint: a model's name at a server, how to ask it, and the text that stands for it.

openai:NAME@URL#REVISION    as --base-url and --revision give it
openai:TABLE                a [models.TABLE] of harmony.toml
openai:NAME@TABLE#REVISION  that table's server, with another name or revision
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, Literal
from urllib.parse import urlsplit

PREFIX = "openai:"
KEY_VARIABLE = "OPENAI_API_KEY"

Way = Literal["loglikelihood", "letters", "written"]  # in which a multiple-choice item is scored


@dataclass(frozen=True)
class Endpoint:
    """A served model and its settings, which docs/servers.md describes. It never holds the key."""

    model: str
    base_url: str
    api_key_env: str = KEY_VARIABLE
    revision: str | None = None
    choices: Way | None = None  # None: the best way that the server has
    extra_body: dict[str, Any] = field(default_factory=dict, hash=False)
    concurrency: int = 16
    timeout_seconds: float = 600.0
    patience_seconds: float = 300.0
    input_price: float | None = None  # of a million tokens
    output_price: float | None = None
    allow_private: bool = False
    drift: float = 0.1

    def __str__(self) -> str:
        return f"{self.model} at {self.base_url}"

    @property
    def is_on_this_machine(self) -> bool:
        """Whether the address is loopback. No name is looked up, since its answer could change."""
        host = urlsplit(self.base_url).hostname or ""
        with suppress(ValueError):
            return ip_address(host).is_loopback
        return host == "localhost"

    def cost(self, read: int, written: int) -> float | None:
        """What so many tokens cost. None if the user has given no prices."""
        if self.input_price is None or self.output_price is None:
            return None
        return (read * self.input_price + written * self.output_price) / 1e6


def checked_url(text: str) -> str:
    """A server's address in its one spelling. The ValueError for a bad one does not quote it."""
    try:
        parts = urlsplit(text.strip())
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or re.search(r"\s", text.strip()):
        raise ValueError("Give an address such as http://127.0.0.1:8000/v1")
    if "@" in text or parts.query or parts.fragment:
        raise ValueError(f"The address is stored, so it may hold no @, ? or #. Put a key in {KEY_VARIABLE}")
    path = re.sub("(?:/chat)?/completions$", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc.lower()}{path or '/v1'}"


def is_served(source: str | None) -> bool:
    return (source or "").startswith(PREFIX)


def parse_source(source: str) -> tuple[str, str, str]:
    """The name, the address or table, and the revision. The last two may be empty.

    >>> parse_source("openai:@cf/llama@http://localhost:80/v1#models:/m@best")
    ('@cf/llama', 'http://localhost:80/v1', 'models:/m@best')
    """
    named, _, revision = source.removeprefix(PREFIX).partition("#")
    name, _, where = named.rpartition("@")
    return (name, where, revision) if name else (named, "", revision)


def written_source(name: str, where: str, revision: str | None) -> str:
    return f"{PREFIX}{name}@{where}" + (f"#{revision}" if revision else "")
