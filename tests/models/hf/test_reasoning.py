"""Thinking, under templates that are shaped like those of Qwen3, Qwen3.5 and gpt-oss."""

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Generation, Option, Prompt
from harmony_assets.models.hf.chat import Chat
from harmony_assets.models.hf.decoding import Stopping
from harmony_assets.models.reasoning import reply_of
from tests.parrot import ALWAYS_OPENS, CHANNELS, MAY_OPEN, MESSAGES, OPENS, PLAIN, parrot

SHUT, FINAL = "assistant\n<think>\n\n</think>\n\n", "<|start|>assistant<|channel|>final<|message|>"
TURN = Generation((), 200, whole_turn=True)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = parrot(tmp_path_factory.mktemp("parrot"), {"Why?": "Because."})
    return AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


@pytest.fixture
def applied(loaded):
    def apply(template, generation=None, **fields):
        loaded[1].chat_template = template
        option = Option("Who?", "" if generation else "A", ((0, 4),))
        return Chat("model", loaded[1]).apply(Prompt("1", (option,), (), generation=generation, **fields))

    return apply


def written(loaded, generation, text):
    """The response that a model gives if it would write `text`."""
    response = Stopping(*loaded).response("1", generation)
    for token in [*loaded[1].encode(text, add_special_tokens=False), loaded[1].eos_token_id]:
        if not response.done:
            response.add(token)
    return response


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (PLAIN, "assistant\n"),
        (MAY_OPEN, SHUT),
        (OPENS, SHUT),
        (CHANNELS, FINAL),
        (MESSAGES, "<|start|><|content_text|>"),
    ],
)
def test_choices_and_replies_without_thinking_come_after_the_reasoning(applied, template, ending):
    for prompt in applied(template), applied(template, TURN, thinking=False):
        (option,) = prompt.options
        assert option.context.endswith(ending)
        assert [option.context[start:stop] for start, stop in option.own] == ["Who?"]


def test_a_block_that_no_switch_closes_is_closed_before_the_choices(applied):
    assert applied(ALWAYS_OPENS).options[0].context.endswith(SHUT)
    assert applied(OPENS, template_args=(("enable_thinking", "true"),)).options[0].context.endswith(SHUT)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        (MAY_OPEN, "<think>\nIs it 4?\nNo.\n</think>\n\n5\nOr 6<|im_end|>7"),
        (OPENS, "Is it 4?\nNo.\n</think>\n\n5\nOr 6<|im_end|>7"),
        (CHANNELS, f"<|channel|>analysis<|message|>Is it 4?\nNo.<|end|>{FINAL}5\nOr 6<|return|>7"),
        (MESSAGES, "<|content_thinking|>Is it 4?\nNo.<|end|><|start|><|content_text|>5\nOr 6<|end|>7"),
    ],
)
def test_a_reply_stops_only_after_its_reasoning(loaded, applied, template, text):
    whole = written(loaded, applied(template, TURN, thinking=True).generation, text)
    assert (reply_of(whole.text).strip(), whole.cut_off) == ("5\nOr 6", False)
    assert "Is it 4?\nNo." in whole.text
    line = applied(template, Generation(("\n",), 200, whole_turn=True), thinking=True).generation
    assert reply_of(written(loaded, line, text).text).strip() == "5"
    short = written(loaded, applied(template, Generation((), 12, whole_turn=True)).generation, text)
    assert (reply_of(short.text), short.cut_off) == (None, True)


def test_a_plain_prompt_still_stops_at_a_line_break_that_comes_first(loaded):
    assert written(loaded, Generation(), "\nOslo").text == ""
    assert written(loaded, Generation(), "<think>\nHm.\n</think>\nOslo\nor").text.endswith("</think>\nOslo")


def test_an_argument_reaches_the_template_or_is_refused(applied):
    effort = (("reasoning_effort", '"low"'),)
    assert "Effort: low" in applied(CHANNELS, TURN, template_args=effort).options[0].context
    with pytest.raises(HarmonyError, match="has no argument reasoning_effort"):
        applied(OPENS, TURN, template_args=effort)
    with pytest.raises(HarmonyError, match="Leave out --thinking"):
        applied(PLAIN, TURN, thinking=True)
    with pytest.raises(HarmonyError, match="no switch for thinking"):
        applied("{% if reasoning_effort %}[THINK]{% endif %}" + PLAIN, TURN, thinking=True)
