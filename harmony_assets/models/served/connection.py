"""Requests to one endpoint: what is tried again, what fails by itself, and what stops the run."""

import json
import os
import random
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import httpx2
import openai
from pydantic import ValidationError

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.served.endpoint import KEY_VARIABLE, Endpoint
from harmony_assets.models.served.meter import Meter
from harmony_assets.models.served.replies import CHARACTERS_PER_TOKEN, Reply, Usage

T = TypeVar("T")

FIRST_PAUSE = 0.5  # seconds; it doubles with each try
_LONGEST_PAUSE = 30.0
_TRIES = 3  # of a request that fails by itself
_BUSY = (408, 409, 429, 502, 503, 504, 529)
_LONGEST_MESSAGE = 300
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_ACCOUNT_HEADERS = ("openai-organization", "openai-project")


class Failed(Exception):
    """One request has no answer, and another try may get one. The argument says why."""


class Refused(Failed):
    """The server will not answer this request, however often it is sent."""

    def __init__(self, message: str, status: int = 200) -> None:
        super().__init__(message)
        self.status = status


class Stopped(Exception):
    """The run is over, so the request was not sent again."""


class Connection:
    """A client that threads share. It follows no redirect, so the key and the prompts go to one address."""

    def __init__(self, endpoint: Endpoint, meter: Meter, *, reached: bool = False) -> None:
        """A server that has not been `reached` is not waited for: its address may well be wrong."""
        self.endpoint, self.over, self._meter, self._reached = endpoint, threading.Event(), meter, reached
        self._key = _key(endpoint)
        self._answered_at = time.monotonic()
        transport = httpx2.Client(
            follow_redirects=False,
            trust_env=not endpoint.is_on_this_machine,  # or a proxy would see what is to stay here
            # Plain loopback has no certificate to check, and loading the trusted ones is slow.
            verify=not (endpoint.is_on_this_machine and endpoint.base_url.startswith("http:")),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=endpoint.concurrency),
            event_hooks={"request": [self._with_own_headers]},
        )
        timeout = httpx2.Timeout(endpoint.timeout_seconds, connect=min(10, endpoint.timeout_seconds))
        self._client = openai.OpenAI(
            api_key="set for each request",
            base_url=endpoint.base_url,
            max_retries=0,
            timeout=timeout,
            http_client=transport,
        )

    def close(self) -> None:
        self.over.set()
        self._client.close()

    def listed(self) -> list[dict[str, Any]]:
        """The server's models. Empty if it does not list them."""
        with suppress(Failed, ValueError, TypeError, LookupError):
            listing = self._retried(lambda: self._client.get("/models", cast_to=httpx2.Response)).json()
            return [card for card in listing["data"] if isinstance(card["id"], str)]
        return []

    def ask(self, body: dict[str, Any], read: Callable[[Reply], T]) -> tuple[T, Usage]:
        """What `read` makes of the reply to a chat or a prompt. It may raise Failed, to ask again."""
        path = "/chat/completions" if "messages" in body else "/completions"
        body = {"model": self.endpoint.model, **body, **self.endpoint.extra_body}

        def send() -> tuple[T, Usage]:
            self._meter.check(self.endpoint)
            reply = _parsed(self._client.post(path, cast_to=httpx2.Response, body=body).content)
            usage = reply.usage or _estimated(body, reply)
            self._meter.add(self.endpoint, usage.prompt_tokens, usage.completion_tokens)
            return read(reply), usage

        return self._retried(send)

    def _retried(self, send: Callable[[], T]) -> T:
        """Wait out a server that is busy or away, for as long as the endpoint's patience lasts."""
        failures, pause, waiting_since = 0, FIRST_PAUSE, None
        while not self.over.is_set():
            asked = 0.0
            try:
                answer = self._classified(send)
            except Refused:
                raise
            except Failed:
                if (failures := failures + 1) == _TRIES:
                    raise
            except _Away as away:
                waiting_since, asked = waiting_since or time.monotonic(), away.retry_after
                waited = time.monotonic() - max(waiting_since, self._answered_at)
                if not self._reached or waited + asked >= self.endpoint.patience_seconds:
                    raise self._gone(str(away)) from None
            else:
                self._reached, self._answered_at = True, time.monotonic()
                return answer
            self.over.wait(max(asked, pause * random.uniform(0.5, 1)))
            pause = min(2 * pause, _LONGEST_PAUSE)
        raise Stopped

    def _classified(self, send: Callable[[], T]) -> T:
        try:
            return send()
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ReadTimeout):
                seconds = self.endpoint.timeout_seconds
                raise Failed(f"There was no answer within {seconds:g} seconds (timeout_seconds).") from None
            raise _Away(self._scrubbed(str(error.__cause__ or error))) from None
        except openai.APIStatusError as error:
            self._reached = True
            raise self._for_status(error) from None

    def _for_status(self, error: openai.APIStatusError) -> Exception:
        status, endpoint = error.status_code, self.endpoint
        said = f"HTTP {status}: {self._scrubbed(_message(error))}"
        if status in (401, 403):  # without the server's words, which may quote part of the key
            variable = endpoint.api_key_env or "a variable that api_key_env names"
            fault = f"refuses the key in {variable}" if self._key else "wants a key"
            return HarmonyError(
                f"The server of {endpoint} {fault} (HTTP {status}).\nSet {variable} to one that may use it."
            )
        if status == 402 or error.code == "insufficient_quota":
            return HarmonyError(
                f"The account behind {endpoint} has no credit left.\nAdd some, and run the command again."
            )
        if status < 400:
            return HarmonyError(
                f"{endpoint.base_url} redirects to another address, which Harmony does not follow.\n"
                "Give the server's own address."
            )
        if status in _BUSY:
            return _Away(said if status in (429, 503) else f"HTTP {status}", _retry_after(error.response))
        return Failed(said) if status >= 500 and status != 501 else Refused(said, status)

    def _gone(self, why: str) -> TransientError:
        return TransientError(
            f"The server of {self.endpoint} does not answer: {why.rstrip('.')}.\n"
            "Check that it runs at that address, and run the command again. Every answer is kept."
        )

    def _scrubbed(self, text: str) -> str:
        text = text.replace(self._key, "***") if self._key else text
        return " ".join(text.split())[:_LONGEST_MESSAGE]

    def _with_own_headers(self, request: httpx2.Request) -> None:
        """Drop what the client takes from the environment, which is meant for another address."""
        kept = _PLAIN_HEADERS + (_ACCOUNT_HEADERS if self.endpoint.api_key_env == KEY_VARIABLE else ())
        for name in set(request.headers) - set(kept):
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"


class _Away(Exception):
    """The server is busy, or cannot be reached."""

    def __init__(self, why: str, retry_after: float = 0.0) -> None:
        super().__init__(why)
        self.retry_after = retry_after


def _key(endpoint: Endpoint) -> str:
    variable = endpoint.api_key_env
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and variable not in ("", KEY_VARIABLE):
        raise HarmonyError(f"{variable}, which should hold the key of {endpoint}, is not set.\nSet it.")
    if not re.fullmatch(r"[!-~]*", key):
        raise HarmonyError(f"{variable} holds a space or another character that no key has.\nSet it again.")
    return key


def _parsed(content: bytes) -> Reply:
    try:
        return Reply.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise Failed(f"The reply is malformed ({where}{': ' if where else ''}{first['msg']}).") from None


def _estimated(body: dict[str, Any], reply: Reply) -> Usage:
    """Tokens by their characters, for a server that does not count them."""
    asked = json.dumps(body.get("messages") or body["prompt"], ensure_ascii=False)
    written = 0 if body.get("echo") else sum(len(choice.response) for choice in reply.choices)
    return Usage(
        prompt_tokens=len(asked) // CHARACTERS_PER_TOKEN, completion_tokens=written // CHARACTERS_PER_TOKEN
    )


def _message(error: openai.APIStatusError) -> str:
    body = error.body
    said = (body.get("message") or body.get("detail")) if isinstance(body, dict) else None
    return str(said or body or error.response.reason_phrase)


def _retry_after(response: httpx2.Response) -> float:
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(?:\.\d+)?", given := response.headers.get(name, "")):
            return float(given) * unit
    return 0.0
