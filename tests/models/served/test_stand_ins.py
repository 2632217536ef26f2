import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from zlib import crc32

import openai
import pytest
from openai.types.chat import ChatCompletion

from tests.models.served.stand_ins import KINDS, serving
from tests.models.served.toy import BUCKETS, WORDS, Filtered, Refusal, Toy

LETTERED = "Which is a café?\nA. one\nB. two\nC. three\nAnswer:"


@contextmanager
def connected(kind, model=None, **options):
    with (
        serving(kind, model, **options) as server,
        openai.OpenAI(base_url=server.url, api_key="given", max_retries=0, timeout=10) as client,
    ):
        yield server, client


def chat(client, text=LETTERED, model="toy", **fields):
    reply = client.chat.completions.create(
        model=model, messages=[{"role": "user", "content": text}], **fields
    )
    return ChatCompletion.model_validate(reply.to_dict()).choices[0]


def test_the_toy_is_normalised_and_depends_on_its_seed():
    buckets = {}
    for number in count():
        token = b"%d" % number
        buckets[crc32(token) % BUCKETS] = token
        if len(buckets) == BUCKETS:
            break
    step = Toy().next(b"Any text")
    assert sum(math.exp(step.logprob(token)) for token in [*WORDS, *buckets.values()]) == pytest.approx(1)
    assert len({tuple(Toy(seed).next(b"Any text").top(3)) for seed in range(20)}) == 20


@pytest.mark.parametrize("kind", KINDS)
def test_the_client_parses_replies_and_errors(kind):
    with connected(kind, Toy(writes=lambda _: "Café.")) as (server, client):
        assert openai.types.Model.model_validate(client.models.list().data[0].to_dict()).id.startswith("toy")
        assert chat(client).message.content == "Café."
        assert server.requests[0][2]["authorization"] == "Bearer given"
        if kind != "sglang":
            with pytest.raises(openai.NotFoundError):
                chat(client, model="other")
        server.context = 12
        if kind == "ollama":
            assert chat(client).finish_reason == "stop"
        else:
            with pytest.raises(openai.BadRequestError, match="context length"):
                chat(client)
        server.key = "another"
        with pytest.raises(openai.AuthenticationError):
            chat(client)


@pytest.mark.parametrize("kind", ["vllm", "sglang", "ollama", "openai"])
def test_a_chat_favours_the_letters_and_samples_by_seed(kind):
    with connected(kind) as (_, client):
        choice = chat(client, temperature=0, max_tokens=1, logprobs=True, top_logprobs=20)
        texts = [chat(client, f"{LETTERED}\nEnd with The answer is (X)", seed=seed) for seed in (1, 1, 2)]
    top = choice.logprobs.content[0].top_logprobs
    assert choice.message.content == top[0].token == Toy().letter(LETTERED)
    assert len(top) == 20
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_echo_gives_the_reference_and_one_more_token(kind):
    with connected(kind) as (_, client):
        prompts = [f"{LETTERED} {letter}" for letter in "AB"]
        reply = client.completions.create(model="toy", prompt=prompts, echo=True, logprobs=1, max_tokens=1)
    for choice, letter in zip(reply.choices, "AB", strict=True):
        assert choice.logprobs.token_logprobs[0] is None
        assert choice.logprobs.token_logprobs[-2] == pytest.approx(
            Toy().loglikelihood(LETTERED, f" {letter}")
        )


def test_ollama_ignores_echo_and_applies_the_template():
    with connected("ollama") as (_, client):
        reply = client.completions.create(model="toy", prompt=LETTERED, echo=True, logprobs=1, temperature=0)
    assert (reply.choices[0].text, reply.choices[0].logprobs) == (Toy().letter(LETTERED), None)


@pytest.mark.parametrize(
    ("kind", "field", "off"),
    [
        ("vllm", "reasoning", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("sglang", "reasoning_content", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("ollama", "reasoning", {"reasoning_effort": "none"}),
    ],
)
def test_a_stop_string_cuts_reasoning_unless_it_is_off(kind, field, off):
    with connected(kind, Toy(thinks=True)) as (_, client):
        cut = chat(client, stop=["\n\n"], logprobs=True, top_logprobs=1)
        assert chat(client, temperature=0, extra_body=off).message.content == Toy().letter(LETTERED)
    assert getattr(cut.message, field)
    assert (cut.message.content or "", cut.finish_reason) == ("", "stop")
    assert cut.logprobs.content[0].top_logprobs[0].token == "<think>"


def test_openai_rejects_refuses_and_filters():
    with connected("openai-reasoning") as (server, client):
        for field, value in {"max_tokens": 5, "temperature": 0, "top_k": 5, "logprobs": True}.items():
            with pytest.raises(openai.BadRequestError, match=field):
                chat(client, extra_body={field: value})
        assert chat(client, max_completion_tokens=5).message.content == ""
        server.model = Toy(writes=Refusal)
        assert chat(client, "No.").message.refusal == "No."
        server.model = Toy(writes=Filtered)
        assert chat(client).finish_reason == "content_filter"


def test_faults_and_a_death_with_requests_in_flight():
    with connected("vllm", fault=lambda *_: (429, b"busy", {})) as (server, client):
        with pytest.raises(openai.RateLimitError):
            chat(client)
        server.fault = lambda *_: 60
        with ThreadPoolExecutor(3) as pool:
            asked = [pool.submit(chat, client) for _ in range(3)]
            while server.most_at_once < 3 and not any(future.done() for future in asked):
                time.sleep(0.01)
            server.stop()
        assert [type(future.exception()) for future in asked] == [openai.APIConnectionError] * 3
        server.fault = None
        server.start()
        assert chat(client).finish_reason == "stop"
