"""Loopback stand-ins for vLLM, SGLang, Ollama and OpenAI, which serve a `Toy` with each server's quirks.

Errors keep each server's status, shape and key phrases. Streaming, tools, `logit_bias` and vLLM's
`prompt_logprobs` are left out, and sampling settings other than the temperature and seed change nothing.
"""

import itertools
import json
import math
import random
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from tests.models.served.toy import BOS, END_THINK, EOS, REASONING, THINK, Filtered, Refusal, Toy, tokenize

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"


class Rejected(Exception):
    """Its arguments are the status and the body of the reply."""


class StandIn:
    """The port, the record of requests and the faults, and what the servers' answers have in common."""

    name = "toy"
    top_k = 20
    reasoning_field = "reasoning"

    def __init__(self, model=None, *, delay=0, key=None, context=4096, fault=None, bos=True):
        self.model, self.delay, self.key, self.context, self.fault = (
            model or Toy(),
            delay,
            key,
            context,
            fault,
        )
        self.bos = bos  # whether the tokenizer puts a token before each prompt
        self.requests, self.most_at_once, self.port = [], 0, 0
        self._at_once, self._lock, self._listener = 0, threading.Lock(), None
        self.clock = itertools.count(int(time.time()))  # a second passes at each reading

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def start(self):
        if self._listener is None:
            self._listener = Listener(self)
            self.port = self._listener.server_port
            threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        listener, self._listener = self._listener, None
        if listener:
            listener.die()

    def post(self, path, body, headers, dead):
        with self._lock:
            self.requests.append((path, body, {name.lower(): value for name, value in headers.items()}))
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            due = time.monotonic() + self.delay
            reply = fault(path, body) if (fault := self.fault) else None
            if not isinstance(reply, tuple):
                due += reply or 0
                reply = self.answer("POST", path, body, headers)
            dead.wait(max(0, due - time.monotonic()))
            return reply
        finally:
            with self._lock:
                self._at_once -= 1

    def answer(self, method, path, body, headers):
        try:
            given = headers.get("Authorization", "").removeprefix("Bearer ")
            if self.key is not None and given != self.key:
                raise self.bad_key(given)
            if (method, path) == ("GET", "/v1/models"):
                return 200, {"object": "list", "data": [{"object": "model", **self.card()}]}, {}
            if method != "POST" or path not in (CHAT, COMPLETIONS):
                raise Rejected(404, {"detail": "Not Found"})
            body = {field: value for field, value in body.items() if value is not None}
            if not body.get(needed := "messages" if path == CHAT else "prompt"):
                raise self.error(400, f"{needed} cannot be empty", needed)
            self.check(body, chat=path == CHAT)
            return 200, self.chat(body) if path == CHAT else self.completions(body), {}
        except Rejected as rejected:
            return *rejected.args, {}

    def bad_key(self, given):
        return Rejected(401, {"error": "Unauthorized"})

    def card(self):
        card = {"id": self.name, "created": next(self.clock), "parent": None}
        return card | {"max_model_len": self.context}

    def thinking(self, body):
        return self.model.thinks and body.get("chat_template_kwargs", {}).get("enable_thinking", True)

    def limit(self, body, chat):
        return (
            body.get("max_completion_tokens", body.get("max_tokens")) if chat else body.get("max_tokens", 16)
        )

    def spell(self, tokens):
        return [token.decode(errors="replace") for token in tokens]

    def bytes_of(self, token, spelling):
        return list(spelling.encode())

    def number(self, logprob):
        return max(logprob, -9999.0)

    def write(self, body, tokens, prompt, limit, chat):
        """Generate after `tokens`. Stop strings are looked for in all of the text, reasoning included."""
        thinking, before = chat and self.thinking(body), b"".join(tokens)
        rng = random.Random(body.get("seed", random.random())) if body.get("temperature", 1) > 0 else None
        said = self.model.reply(prompt, before, chat, rng)
        room = self.context - len(tokens) - self.bos
        wanted = [*tokenize(REASONING * thinking + said), EOS][: room if limit is None else limit]
        stops = [stop] if isinstance(stop := body.get("stop", []), str) else stop
        written, text, finish, matched = [], b"", "length", None
        for token in wanted:
            written.append(token)
            text += b"" if token == EOS else token
            if found := [(text.find(stop.encode()), stop) for stop in stops if stop.encode() in text]:
                end, matched = min(found)
                text = text[:end]
            if found or token == EOS:
                finish = "stop"
                break
        reasoning = None
        if thinking:
            reasoning, _, text = text.removeprefix(THINK).partition(END_THINK)
            reasoning = reasoning.decode()
        steps = list(self.model.steps(written, before, self.model.opening(prompt, chat, thinking)))
        text = text.decode(errors="replace")
        return SimpleNamespace(
            text=text, reasoning=reasoning, finish=finish, matched=matched, steps=steps, said=said
        )

    def turns(self, body, messages, chat):
        """The templated prompt's length, and the replies to it."""
        text = last = ""
        for message in messages:
            content = message.get("content") or ""
            content = content if isinstance(content, str) else "".join(part["text"] for part in content)
            text += f"<|{message['role']}|>\n{content}<|end|>\n"
            last = content if message["role"] == "user" else last
        limit = self.limit(body, chat)
        tokens = self.fit(whole := tokenize(f"{text}<|assistant|>\n"), limit, chat)
        if len(tokens) < len(whole):
            last = last[-len(b"".join(tokens)) :]
        return len(tokens) + self.bos, [
            self.write(each, tokens, last, limit, True) for each in self.samples(body)
        ]

    def samples(self, body):
        return [
            body | ({"seed": body["seed"] + i} if "seed" in body else {}) for i in range(body.get("n", 1))
        ]

    def chat(self, body):
        length, replies = self.turns(body, body["messages"], chat=True)
        choices = [{"index": i, **self.chat_choice(body, reply)} for i, reply in enumerate(replies)]
        return self.envelope(body, "chat.completion", choices, length, replies)

    def chat_choice(self, body, reply):
        content = reply.text if reply.reasoning is None else reply.text or None
        message = {"role": "assistant", "content": content, self.reasoning_field: reply.reasoning or None}
        return {"message": message, "logprobs": self.chat_logprobs(body, reply.steps), **self.ending(reply)}

    def ending(self, reply):
        return {"finish_reason": reply.finish}

    def chat_logprobs(self, body, steps):
        def entry(token, logprob, spelling=None):
            spelling = self.spell([token])[0] if spelling is None else spelling
            return {
                "token": spelling,
                "logprob": max(logprob, -9999.0),
                "bytes": self.bytes_of(token, spelling),
            }

        if not body.get("logprobs"):
            return None
        content = []
        for (token, step), spelling in zip(steps, self.spell([token for token, _ in steps]), strict=True):
            top = [entry(*pair) for pair in step.top(body.get("top_logprobs", 0))]
            content.append(entry(token, step.logprob(token), spelling) | {"top_logprobs": top})
        return {"content": content}

    def completions(self, body):
        prompts, limit = body["prompt"], self.limit(body, chat=False)
        choices, replies, length = [], [], 0
        for prompt in [prompts] if isinstance(prompts, str) or isinstance(prompts[0], int) else prompts:
            tokens = tokenize(prompt) if isinstance(prompt, str) else [b" t%d" % number for number in prompt]
            length += len(self.fit(tokens, limit, chat=False)) + self.bos
            prompt = b"".join(tokens).decode()
            for each in self.samples(body):
                replies.append(reply := self.write(each, tokens, prompt, limit, chat=False))
                steps = reply.steps
                if self.scores_prompt(body):
                    steps = [(BOS, None)] * self.bos + [*self.model.steps(tokens), *steps]
                    steps[0] = (steps[0][0], None)
                logprobs = self.legacy_logprobs(steps, body["logprobs"]) if "logprobs" in body else None
                text = prompt + reply.text if body.get("echo") else reply.text
                choices.append(
                    {"index": len(choices), "text": text, "logprobs": logprobs, **self.ending(reply)}
                )
        return self.envelope(body, "text_completion", choices, length, replies)

    def legacy_logprobs(self, steps, k):
        return {
            "tokens": self.spell([token for token, _ in steps]),
            "token_logprobs": [step and self.number(step.logprob(token)) for token, step in steps],
            "top_logprobs": [
                step and {t.decode(): logprob for t, logprob in step.top(k)} for _, step in steps
            ],
        }

    def envelope(self, body, kind, choices, length, replies):
        written = sum(max(1, len(reply.steps)) for reply in replies)
        usage = {"prompt_tokens": length, "completion_tokens": written, "total_tokens": length + written}
        head = {"id": f"cmpl-{len(self.requests)}", "object": kind, "created": int(time.time())}
        return head | {"model": body.get("model", "default"), "choices": choices, "usage": usage}


class VLLM(StandIn):
    """Started with a reasoning parser. Unknown fields are ignored."""

    def error(self, status, message, param=None):
        kind = "NotFoundError" if status == 404 else "BadRequestError"
        return Rejected(status, {"error": {"message": message, "type": kind, "param": param, "code": status}})

    def card(self):
        return super().card() | {"owned_by": "vllm", "root": "/models/toy", "permission": []}

    def check(self, body, chat):
        if body.get("model", self.name) != self.name:
            raise self.error(404, f"The model `{body['model']}` does not exist.", "model")
        if self.limit(body, chat) == 0 and (chat or not body.get("echo")):
            raise self.error(400, "max_tokens must be at least 1, got 0.", "max_tokens")
        if chat and body.get("top_logprobs") and not body.get("logprobs"):
            raise self.error(400, "`top_logprobs` needs `logprobs` to be true.", "top_logprobs")
        if (k := body.get("top_logprobs" if chat else "logprobs", 0)) > self.top_k:
            raise self.error(
                400, f"Requested logprobs of {k}, greater than max allowed: {self.top_k}", "logprobs"
            )

    def fit(self, tokens, limit, chat):
        if (length := len(tokens) + self.bos) + (limit or 1) > self.context:
            message = f"This model's maximum context length is {self.context} tokens. However, you requested "
            message += f"{limit or 0} output tokens and your prompt contains at least {length} input tokens."
            raise self.error(400, message, "input_tokens")
        return tokens

    def scores_prompt(self, body):
        return body.get("echo") and "logprobs" in body

    def spell(self, tokens):
        """The last piece of a character spells all of it, and the pieces before it spell nothing."""
        spellings, held = [], b""
        for token in tokens:
            text = (held + token).decode(errors="replace")
            held = held + token if text.endswith("\ufffd") else b""
            spellings.append("" if held else text)
        return spellings

    def legacy_logprobs(self, steps, k):
        """The actual token leads each top list, and the offsets add up the spellings, the BOS's included."""
        found = super().legacy_logprobs(steps, k)
        tokens, own, tops = found.values()
        tops = [top if top is None else {t: p} | top for t, p, top in zip(tokens, own, tops, strict=True)]
        offsets = list(itertools.accumulate(map(len, tokens), initial=0))[:-1]
        return found | {"top_logprobs": tops, "text_offset": offsets}

    def ending(self, reply):
        return {"finish_reason": reply.finish, "stop_reason": reply.matched}


class SGLang(StandIn):
    """Started with a reasoning parser. Unknown fields are ignored, and any model's name is sent back."""

    reasoning_field = "reasoning_content"

    def error(self, status, message, param=None):
        body = {
            "object": "error",
            "message": message,
            "type": "BadRequestError",
            "param": None,
            "code": status,
        }
        return Rejected(status, body)

    def card(self):
        return super().card() | {"owned_by": "sglang", "root": self.name}

    def check(self, body, chat):
        if not chat and self.limit(body, chat) <= 0:
            raise self.error(400, "max_tokens must be positive")

    def fit(self, tokens, limit, chat):
        length, most = len(tokens) + self.bos, f"context length ({self.context} tokens)"
        if length >= self.context:
            raise self.error(400, f"The input ({length} tokens) is longer than the model's {most}.")
        if length + (limit or 0) >= self.context:
            raise self.error(400, f"Requested token count exceeds the model's maximum {most}.")
        return tokens

    def scores_prompt(self, body):
        return body.get("echo") and body.get("logprobs")

    def number(self, logprob):
        return logprob if math.isfinite(logprob) else None

    def legacy_logprobs(self, steps, k):
        found = super().legacy_logprobs(steps, k) | {"text_offset": [-1] * len(steps)}
        return found if k else found | {"top_logprobs": []}

    def ending(self, reply):
        return {"finish_reason": reply.finish, "matched_stop": reply.matched}


class Ollama(StandIn):
    """Unknown fields are ignored: `echo`, `n`, `max_completion_tokens` and `chat_template_kwargs` too.

    It checks no key, so `key` stands for a proxy before it.
    """

    truncates = True  # without context shifting, a prompt that is too long is an error

    def error(self, status, message, param=None):
        kind = "not_found_error" if status == 404 else "invalid_request_error"
        return Rejected(status, {"error": {"message": message, "type": kind, "param": None, "code": None}})

    def card(self):
        """`created` is when the model's file last changed."""
        return {
            "id": f"{self.name}:latest",
            "created": 1_750_000_000 + self.model.seed,
            "owned_by": "library",
        }

    def effort(self, body):
        return body.get("reasoning", {}).get("effort", body.get("reasoning_effort"))

    def check(self, body, chat):
        if not chat and not isinstance(body["prompt"], str):
            raise self.error(400, "json: cannot unmarshal array into field prompt of type string")
        if not 0 <= body.get("top_logprobs" if chat else "logprobs", 0) <= self.top_k:
            raise self.error(400, f"top_logprobs must be between 0 and {self.top_k}")
        if body.get("model") not in (self.name, f"{self.name}:latest"):
            raise self.error(404, f"model '{body.get('model')}' not found")
        if chat and self.effort(body) not in (None, "none") and not self.model.thinks:
            raise self.error(400, f'"{body["model"]}" does not support thinking')

    def thinking(self, body):
        return self.model.thinks and ("messages" not in body or self.effort(body) != "none")

    def limit(self, body, chat):
        limit = body.get("max_tokens", -1)
        return 10 * self.context if limit < 0 else max(1, limit)

    def samples(self, body):
        return [body]

    def fit(self, tokens, limit, chat):
        """A long prompt silently loses all but its first tokens and its end. Only the usage shows it."""
        if len(tokens) + self.bos < self.context:
            return tokens
        if not self.truncates:
            raise self.error(400, "the prompt is longer than the context length available to the model")
        return tokens[:4] + tokens[-(self.context // 2) :]

    def bytes_of(self, token, spelling):
        return list(token)

    def chat_choice(self, body, reply):
        message = {"role": "assistant", "content": reply.text.lstrip() if reply.reasoning else reply.text}
        if reply.reasoning:
            message["reasoning"] = reply.reasoning.lstrip()
        choice = {"message": message, "finish_reason": reply.finish}
        logprobs = self.chat_logprobs(body, [step for step in reply.steps if step[0] != EOS])
        return choice | ({"logprobs": logprobs} if logprobs else {})

    def completions(self, body):
        """The prompt goes through the chat template. Reasoning and log-probabilities are dropped."""
        length, replies = self.turns(body, [{"role": "user", "content": body["prompt"]}], chat=False)
        text = self.chat_choice({}, replies[0])["message"]["content"]
        choice = {"index": 0, "text": text, "finish_reason": replies[0].finish}
        return self.envelope(body, "text_completion", [choice], length, replies)

    def envelope(self, *parts):
        return super().envelope(*parts) | {"system_fingerprint": "fp_ollama"}


class OpenAI(StandIn):
    """A chat model that does not reason. Unknown fields are errors."""

    snapshot = "2026-01-15"
    fields = frozenset(CompletionCreateParamsStreaming.__annotations__) - {"reasoning_effort"}

    def error(self, status, message, param=None, code=None):
        error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
        return Rejected(status, {"error": error})

    def bad_key(self, given):
        """The real service stars out the middle of a long key. Quoting all of it is the worst case."""
        return self.error(401, f"Incorrect API key provided: {given}.", code="invalid_api_key")

    def card(self):
        return {"id": self.name, "created": 1_750_000_000, "owned_by": "system"}

    def check(self, body, chat):
        if body.get("model") not in (self.name, f"{self.name}-{self.snapshot}"):
            raise self.error(404, f"The model `{body.get('model')}` does not exist.", code="model_not_found")
        if not chat:
            raise self.error(404, "This is a chat model and not supported in v1/completions.", "model")
        self.check_fields(body)
        if "max_tokens" in body and "max_completion_tokens" in body:
            raise self.error(400, "Set only one of 'max_tokens' and 'max_completion_tokens'.", "max_tokens")
        if isinstance(body.get("stop"), list) and len(body["stop"]) > 4:
            raise self.error(
                400, "Invalid 'stop': array too long, at most 4.", "stop", "array_above_max_length"
            )
        if "top_logprobs" in body and not body.get("logprobs"):
            raise self.error(
                400, "'top_logprobs' is only allowed when 'logprobs' is enabled.", "top_logprobs"
            )
        if body.get("top_logprobs", 0) > self.top_k:
            message = f"Invalid 'top_logprobs': must be less than or equal to {self.top_k}."
            raise self.error(400, message, "top_logprobs", "integer_above_max_value")
        for field in ("max_tokens", "max_completion_tokens"):
            if body.get(field, 1) < 1:
                raise self.error(400, f"Invalid '{field}': below 1.", field, "integer_below_min_value")

    def check_fields(self, body):
        if unknown := sorted(body.keys() - self.fields):
            raise self.error(400, f"Unrecognized request argument supplied: {', '.join(unknown)}")

    def thinking(self, body):
        return False

    def fit(self, tokens, limit, chat):
        if (total := len(tokens) + self.bos + (limit or 1)) > self.context:
            message = (
                f"This model's maximum context length is {self.context} tokens, and you requested {total}."
            )
            raise self.error(400, message, "messages", "context_length_exceeded")
        return tokens

    def spell(self, tokens):
        return [token.decode(errors="backslashreplace") for token in tokens]

    def bytes_of(self, token, spelling):
        return list(token)

    def chat_choice(self, body, reply):
        text = reply.text if reply.reasoning is None else reply.text.lstrip()
        message = {"role": "assistant", "content": text, "refusal": None, "annotations": []}
        logprobs = self.chat_logprobs(body, [step for step in reply.steps if step[0] != EOS])
        logprobs = logprobs and logprobs | {"refusal": None}
        if isinstance(reply.said, Refusal):
            message |= {"content": None, "refusal": str(reply.said)}
            logprobs = logprobs and {"content": None, "refusal": logprobs["content"]}
        finish = "content_filter" if isinstance(reply.said, Filtered) else reply.finish
        return {"message": message, "logprobs": logprobs, "finish_reason": finish}

    def envelope(self, body, kind, choices, length, replies):
        found = super().envelope(body, kind, choices, length, replies)
        hidden = sum(min(len(r.steps), len(tokenize(REASONING))) for r in replies if r.reasoning is not None)
        found["usage"]["completion_tokens_details"] = {"reasoning_tokens": hidden}
        found["usage"]["prompt_tokens_details"] = {"cached_tokens": 0}
        return found | {
            "model": f"{self.name}-{self.snapshot}",
            "system_fingerprint": f"fp_{self.model.seed}",
        }


class OpenAIReasoning(OpenAI):
    """It reasons whatever the toy's `thinks`. The reasoning is hidden, but paid for and within the limit."""

    fields = OpenAI.fields | {"reasoning_effort"}

    def check_fields(self, body):
        for field in sorted(body.keys() - self.fields):
            raise self.error(400, f"Unknown parameter: '{field}'.", field, "unknown_parameter")
        neutral = {"top_p": 1, "logprobs": False, "presence_penalty": 0, "frequency_penalty": 0}
        for field in ("max_tokens", "stop", "top_logprobs", *neutral):
            if field in body and body[field] != neutral.get(field):
                hint = " Use 'max_completion_tokens' instead." if field == "max_tokens" else ""
                message = f"Unsupported parameter: '{field}' is not supported with this model.{hint}"
                raise self.error(400, message, field, "unsupported_parameter")
        if body.get("temperature", 1) != 1:
            message = "Unsupported value: 'temperature' takes only the default (1) with this model."
            raise self.error(400, message, "temperature", "unsupported_value")

    def thinking(self, body):
        return body.get("reasoning_effort") != "none"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        self.send(*self.server.stand_in.answer("GET", self.path, {}, self.headers))

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(data := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        self.send(*self.server.stand_in.post(self.path, json.loads(data), self.headers, self.server.dead))

    def send(self, status, body, headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (usual | {name.lower(): value for name, value in headers.items()}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, stand_in):
        self.stand_in, self.connections, self.dead = stand_in, set(), threading.Event()
        super().__init__(("127.0.0.1", stand_in.port), Handler)

    def process_request(self, request, address):
        self.connections.add(request)
        super().process_request(request, address)

    def finish_request(self, request, address):
        with suppress(OSError):  # either side may hang up at any time
            super().finish_request(request, address)
        self.connections.discard(request)

    def die(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.dead.set()


KINDS = {
    "vllm": VLLM,
    "sglang": SGLang,
    "ollama": Ollama,
    "openai": OpenAI,
    "openai-reasoning": OpenAIReasoning,
}


@contextmanager
def serving(kind, model=None, **options):
    """A running stand-in.

    `fault(path, body)` is asked before each POST. It returns None, or (status, body, headers) to send in
    place of the answer, or the seconds to hang before answering.
    """
    server = KINDS[kind](model, **options)
    server.start()
    try:
        yield server
    finally:
        server.stop()
