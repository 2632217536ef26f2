"""Where a model's reasoning ends and its reply begins, in the ways that models mark that."""

import re
from collections.abc import Iterable

# Where each message names its channel: what opens one of reasoning, and what opens the reply's.
_CHANNELS = {
    "<|channel|>": "<|channel|>final<|message|>",  # gpt-oss, whose other channels are all reasoning
    "to=self<|message|>": " to=user<|message|>",  # Muse
    "<|content_thinking|>": "<|content_text|>",  # Inkling
}
# What opens a block of reasoning, and what closes it.
_BLOCKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",  # Gemma
    **_CHANNELS,
}
# A tokenizer may call these special, and so leave them out of the text, which could then not be split.
TOKENS = {*_BLOCKS, *_BLOCKS.values(), "<|channel>", "<|message|>"}
SWITCHES = ("enable_thinking", "thinking")  # the arguments by which chat templates turn reasoning on and off
_IN_A_TEMPLATE = re.compile("|".join([r"\benable_thinking\b", *map(re.escape, _BLOCKS)]))


def provides_for_reasoning(template: str) -> bool:
    return _IN_A_TEMPLATE.search(template) is not None


def reply_start(response: str) -> int | None:
    """Where the reply begins in a response that opens with reasoning, or else 0. None if that never ends."""
    start = response.lstrip()
    for opener, closer in _BLOCKS.items():
        if start.startswith(opener):
            return at + len(closer) if (at := response.find(closer)) >= 0 else None
    return 0


def reply_of(response: str) -> str | None:
    """The response without its reasoning. None if the reasoning never ends.

    A block may have been opened by the prompt, as in other harnesses' logs.

    >>> reply_of("<think>Is it 4?</think> 5"), reply_of("Is it 4?</think> 5"), reply_of("<think>Is it 4?")
    (' 5', ' 5', None)
    """
    ends = [at + len(closer) for closer in _BLOCKS.values() if (at := response.rfind(closer)) >= 0]
    reply = response[max(ends, default=0) :]
    return None if reply_start(reply) is None else reply


def split_reasoning(response: str) -> tuple[str, str]:
    """A response's reasoning, without the marks around it, and its reply. Either may be empty.

    >>> split_reasoning("<think>Is it 4?</think> 5"), split_reasoning("<think>Is it 4?"), split_reasoning("5")
    (('Is it 4?', '5'), ('Is it 4?', ''), ('', '5'))
    """
    reply = reply_of(response) or ""
    reasoning = response[: len(response) - len(reply)].strip()
    for opener, closer in _BLOCKS.items():
        reasoning = reasoning.removeprefix(opener).removesuffix(closer)
    return reasoning.strip(), reply.strip()


def open_block(prompt: str) -> tuple[str, str] | None:
    """The block that the prompt ends by opening, as it is written there, and what would close it."""
    for opener, closer in _BLOCKS.items():
        if prompt.rstrip().endswith(opener):
            return prompt[prompt.rindex(opener) :], closer
    return None


def past_reasoning(prompt: str, template: str) -> str:
    """A chat's prompt, continued so that the reply itself comes next.

    >>> past_reasoning("assistant <think>", "")
    'assistant <think></think>\\n\\n'
    """
    if block := open_block(prompt):
        opener, closer = block
        return prompt + ("\n" if opener.endswith("\n") else "") + closer + "\n\n"
    final = next((reply for opener, reply in _CHANNELS.items() if opener in template), "")
    return prompt if prompt.endswith(final) else prompt + final


def cut_at_stop(response: str, stops: Iterable[str], *, in_a_turn: bool) -> tuple[str, bool]:
    """The response up to the first stop string in its reply, and whether it has one."""
    if (start := reply_start(response)) is None:
        return response, False
    if start or in_a_turn:  # such a reply may well begin with a line break
        start = len(response) - len(response[start:].lstrip())
    cuts = [at for stop in stops if (at := response.find(stop, start)) >= 0]
    return response[: min(cuts, default=None)], bool(cuts)
