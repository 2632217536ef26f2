"""How each kind of server is asked, and what is made of its answers."""

import pytest

from harmony_assets import HarmonyError
from tests.models.served.sums import adding
from tests.models.served.toy import Filtered, Refusal, Toy
from tests.quizzes import write_jsonl

ROWS = [
    {"question": f"Which is {word}?", "choices": ["café crème", "the sea", f"{word} 雪"], "answer": at % 3}
    for at, word in enumerate(["hot", "wet", "old", "red", "far", "shy"])
]


@pytest.fixture
def choices(tmp_path):
    return write_jsonl(tmp_path / "choices.jsonl", ROWS)


def lettered(row):
    listed = "\n".join(f"{letter}. {choice}" for letter, choice in zip("ABC", row["choices"], strict=True))
    return f"Question: {row['question']}\n{listed}\nAnswer:"


@pytest.mark.parametrize("bos", [True, False])
@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_a_server_that_scores_prompts_gives_the_models_log_likelihoods(serve, ask, choices, kind, bos):
    server = serve(kind, bos=bos)
    asked = ask(server, choices)
    assert asked.protocol == "cloze"
    for row, output in zip(ROWS, asked.outputs, strict=True):
        context = f"Question: {row['question']}\nAnswer:"
        expected = [server.model.loglikelihood(context, f" {choice}") for choice in row["choices"]]
        assert output.log_likelihoods == pytest.approx(expected)
    assert {"acc_norm", "bits_per_byte"} <= asked.marks.keys()


@pytest.mark.parametrize(
    ("kind", "options", "protocol"),
    [
        ("ollama", {}, "lettered.chat.top-letters"),
        ("openai", {}, "lettered.chat.top-letters"),
        ("vllm", {"chat": True}, "lettered.chat.top-letters"),
        ("vllm", {"style": "lettered"}, "lettered"),
    ],
)
def test_letters_give_the_models_own_choice(serve, ask, choices, kind, options, protocol):
    server = serve(kind, Toy(thinks=kind == "vllm"))
    asked = ask(server, choices, options)
    assert asked.protocol == protocol
    chosen = ["ABC"[mark.prediction] for mark in asked.marks["acc"]]
    assert chosen == [server.model.letter(lettered(row)) for row in ROWS]


def test_a_server_that_ignores_echo_and_answers_200_is_not_believed(serve, ask, choices, monkeypatch):
    server = serve("vllm")
    monkeypatch.setattr(server, "scores_prompt", lambda body: False)
    asked = ask(server, choices)
    assert asked.protocol == "lettered.top-letters"
    assert "bits_per_byte" not in asked.marks
    for options in ({"metric": "bits_per_byte"}, {"normalise": "chars"}, {"template": "{question}"}):
        with pytest.raises(HarmonyError, match="The server of openai:toy cannot"):
            ask(server, choices, options)
    with pytest.raises(HarmonyError, match="Set its choices to letters or written"):
        ask(server, choices, choices="loglikelihood")


def test_an_item_with_no_letter_among_the_likeliest_tokens_earns_no_guess(serve, ask, choices):
    class Evasive(Toy):
        def opening(self, prompt, chat, thinking=False):
            return {} if "Which is" in prompt else super().opening(prompt, chat, thinking)

    asked = ask(serve("openai", Evasive()), choices)
    assert (asked.protocol, asked.accuracy) == ("lettered.chat.top-letters", 0)
    assert all(output.response is not None and output.parsed is None for output in asked.outputs)


@pytest.mark.parametrize(
    ("kind", "protocol"), [("ollama", "written.chat"), ("openai-reasoning", "written.chat.sampled")]
)
def test_a_model_that_cannot_stop_thinking_answers_in_writing(serve, ask, choices, kind, protocol):
    server = serve(kind, Toy(writes=lambda _: "The answer is (B).", thinks=True))
    asked = ask(server, choices)
    assert (asked.protocol, asked.accuracy) == (protocol, 1 / 3)
    with pytest.raises(HarmonyError, match="does not heed --no-thinking"):
        ask(server, choices, {"thinking": False})


def test_a_servers_own_switch_brings_the_letters_back(serve, ask, choices):
    asked = ask(serve("ollama", Toy(thinks=True)), choices, extra_body={"reasoning_effort": "none"})
    assert asked.protocol == "lettered.chat.top-letters"


@pytest.mark.parametrize("kind", ["vllm", "sglang", "ollama"])
def test_reasoning_is_kept_and_stops_apply_after_it(serve, ask, sums, kind):
    server = serve(kind, adding(thinks=True))
    asked = ask(server, sums, {"thinking": True, "stop": ("Question:",)})
    assert asked.accuracy == 1
    thought, reply = asked.outputs[3].response.split("</think>")
    assert ("Question: is it A or B?" in thought, reply.strip()) == (True, "It is 3.")
    cut = ask(server, sums, {"thinking": True, "max_new_tokens": 5})
    assert cut.accuracy == 0
    assert all(output.cut_off for output in cut.outputs)


@pytest.mark.parametrize(
    ("kind", "protocol"), [("vllm", "generate"), ("ollama", "generate.chat"), ("openai", "generate.chat")]
)
def test_a_prompt_is_bare_only_where_the_server_leaves_it_so(serve, ask, sums, kind, protocol):
    asked = ask(serve(kind, adding()), sums)
    assert (asked.protocol, asked.accuracy) == (protocol, 1)


def test_samples_differ_and_the_servers_own_settings_are_overruled(serve, ask, sums):
    server = serve("vllm")
    asked = ask(server, sums, {"temperature": 0.7, "samples": 2, "limit": 5})
    bodies = [body for _, body, _ in server.requests if "Sum" in str(body)]
    assert len({body["seed"] for body in bodies}) == 10
    assert {(body["temperature"], body["top_k"], body["repetition_penalty"]) for body in bodies} == {
        (0.7, -1, 1)
    }
    assert "pass_at_2" in asked.marks


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("vllm", {"temperature": 0.7}, "writes the same at any temperature"),
        ("openai-reasoning", {"temperature": 0.7}, "Give --temperature 1"),
        ("vllm", {"thinking": True}, "does not heed --thinking"),
        ("openai", {"template_args": ("style=terse",)}, "takes no --template-arg"),
    ],
)
def test_an_option_that_the_server_would_not_heed_is_refused(serve, ask, sums, kind, options, message):
    with pytest.raises(HarmonyError, match=message):
        ask(serve(kind, adding()), sums, options)


def test_refusals_are_counted_apart(serve, ask, sums):
    def writes(prompt):
        return {"Sum 1?": Refusal("No."), "Sum 2?": Filtered("It")}.get(prompt.split(": ")[-1][:6], "0")

    asked = ask(serve("openai", Toy(writes=writes)), sums)
    assert asked.failures == {"1": "The model refused: No.", "2": "The server's content filter stopped it."}
    assert asked.accuracy == 1 / 38


def test_a_prompt_that_is_too_long_is_counted_apart_or_flagged_as_cut(serve, ask, tmp_path):
    rows = [{"question": f"{'So long. ' * 200 * (at == 1)}Sum {at}?", "answer": at} for at in range(3)]
    file = write_jsonl(tmp_path / "long.jsonl", rows)
    for options in ({}, {"chat": True}):  # a chat's limit of 1,024 tokens gives way
        asked = ask(serve("vllm", adding(), context=300), file, options)
        assert (list(asked.failures), asked.accuracy) == (["1"], 1)
        assert "maximum context length" in asked.failures["1"]
    asked = ask(serve("ollama", adding(), context=300), file)
    assert [output.truncated for output in asked.outputs] == [False, True, False]
