"""Score one item under each metric, from its choices' log-likelihoods or from what the model wrote.

Tasks that were exported for lm-eval import `grade` from here, so it may not move.
"""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import exp, log
from string import ascii_uppercase

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.marking import words
from harmony_assets.benchmarks.marking.finding import last_match
from harmony_assets.benchmarks.marking.letters import final_choice
from harmony_assets.benchmarks.marking.maths import equivalent, final_formula, key_formula
from harmony_assets.benchmarks.marking.numbers import final_number
from harmony_assets.ids import ADDED_LATER
from harmony_assets.models.reasoning import reply_of

CHOICE_METRICS = ("acc", "acc_norm", "acc_bytes", "acc_tokens", "acc_pmi", "p_correct")
OPEN_METRICS = ("exact_match", "f1", "numeric", "math")
BITS, P_BYTE = "bits_per_byte", "p_byte"
MAJORITY, PASS_AT = "majority_vote", "pass_at_{}"
METRICS = (*CHOICE_METRICS, *OPEN_METRICS, BITS)
# Benchmarks' own rules, by what stands before any colon in a protocol's `marker`. Each is a function of the
# whole marker, the reply and the item, and returns the answer that it read and a score for each metric.
MARKERS = {
    "ifeval": "harmony_assets.benchmarks.instructions:mark",
    "lm-eval": "harmony_assets.benchmarks.lm_eval_tasks.marking:mark",
}
MARKING_VERSION = 2  # raise it whenever the same response would get another mark


@dataclass(frozen=True)
class Mark:
    """An item's score under one metric, and the choice that the model made under it."""

    value: float
    prediction: int | None = None  # None where several choices tie
    tied: bool = False


@dataclass(frozen=True)
class Graded:
    """The scores of a written response."""

    answer: str | None  # what was read from the response; None if nothing could be
    marks: dict[str, Mark]
    rationale: str | None = None  # a judge's
    failure: str | None = None  # why a scorer gave no marks


def measured_on(metric: str) -> str:
    """The score from 0 to 1 that stands for a metric in every test: for bits per byte, 2 to their minus."""
    return P_BYTE if metric == BITS else metric


def is_of_samples(metric: str) -> bool:
    return metric == MAJORITY or re.fullmatch(PASS_AT.format("[0-9]+"), metric) is not None


def mark_bits(log_likelihood: float, text: str) -> dict[str, Mark]:
    """The right answer's bits per byte, and the probability that it is given per byte.

    >>> [mark.value for mark in mark_bits(log(1 / 16), "é").values()]
    [2.0, 0.25]
    """
    bits = max(0.0, -log_likelihood / log(2) / max(1, len(text.encode())))
    return {BITS: Mark(bits), P_BYTE: Mark(2**-bits)}


def mark_choices(
    log_likelihoods: Sequence[float],
    answers: Sequence[str],
    right: int,
    token_counts: Sequence[int] = (),
    unconditional: Sequence[float] = (),
) -> dict[str, Mark]:
    """Score a multiple-choice item under each metric that the arguments allow.

    `answers` are the choices' texts without a leading space, and `right` indexes them. `unconditional` has
    their log-likelihoods without the question.
    """
    marks = {"acc": _pick(log_likelihoods, right)}
    lengths = {
        "acc_norm": [len(text) for text in answers],
        "acc_bytes": [len(text.encode()) for text in answers],
        "acc_tokens": token_counts,
    }
    for name, sizes in lengths.items():
        if sizes:
            marks[name] = _pick(
                [value / max(1, size) for value, size in zip(log_likelihoods, sizes, strict=True)], right
            )
    if unconditional:
        marks["acc_pmi"] = _pick(
            [value - alone for value, alone in zip(log_likelihoods, unconditional, strict=True)], right
        )
    weights = [exp(value - max(log_likelihoods)) for value in log_likelihoods]
    return marks | {"p_correct": replace(marks["acc"], value=weights[right] / sum(weights))}


def _pick(values: Sequence[float], right: int) -> Mark:
    """Choose the highest value. Choices that tie share the credit."""
    best = [index for index, value in enumerate(values) if value == max(values)]
    return Mark((right in best) / len(best), best[0] if len(best) == 1 else None, len(best) > 1)


@dataclass(frozen=True)
class Marking:
    """How written responses are marked. It is apart from how they are asked for, so no model runs for it."""

    pattern: str | None = None
    numeric: bool = False
    math: bool = False
    version: int = MARKING_VERSION
    marker: str = field(default="", metadata={ADDED_LATER: True})
    scorer: str = field(default="", metadata={ADDED_LATER: True})
    samples: int = field(default=1, metadata={ADDED_LATER: True})
    accuracy: str = field(default="", metadata={ADDED_LATER: True})  # by which several samples are counted
    choices: bool = field(default=False, metadata={ADDED_LATER: True})  # a server's, which need no marking

    def mark(self, response: str, item: Item) -> Graded:
        """Mark a response by the benchmark's own rules, or else against the item's answer key."""
        if self.marker:
            rules = pkgutil.resolve_name(MARKERS[self.marker.partition(":")[0]])
            answer, values = rules(self.marker, reply_of(response) or "", item)
            return Graded(answer, {name: Mark(float(value)) for name, value in values.items()})
        if item.answer is None:
            return grade(response, item.accepted, self.pattern, numeric=self.numeric, math=self.math)
        choice = final_choice(_reply(response, self.pattern), item.choices)
        letter = None if choice is None else ascii_uppercase[choice]
        return Graded(letter, {"acc": Mark(float(choice == item.answer), choice)})


def grade(
    response: str, accepted: Sequence[str], pattern: str | None, *, numeric: bool, math: bool = False
) -> Graded:
    """Score a written response by `exact_match` and `f1`, and by `numeric` and `math` if they are asked for.

    The reasoning is set aside, the answer is found in the reply, and then it is compared.

    >>> grade("<think>28?</think> It costs $29.00.", ["29"], None, numeric=True).marks["numeric"].value
    1.0
    """
    reply, values = _reply(response, pattern), {}
    answer = reply if pattern or numeric or math else words.final_words(reply, accepted)
    if numeric:
        number, rights = final_number(reply), filter(None, map(final_number, accepted))
        answer, value = (number.text, number.value) if number else ("", None)
        values["numeric"] = float(value is not None and any(right.value == value for right in rights))
    if math:
        answer = final_formula(reply)
        if (same := _same_maths(answer, accepted)) is None:
            answer = ""
        values["math"] = float(bool(same))
    text = {"exact_match": float(words.exact_match(answer, accepted)), "f1": words.f1(answer, accepted)}
    return Graded(answer or None, {name: Mark(value) for name, value in (text | values).items()})


def same_answers(metric: str, one: str, other: str) -> bool:
    """Whether two answers that were read from responses count as one in a vote."""
    if metric == "math":
        return bool(equivalent(one, other))
    if metric == "numeric" and (first := final_number(one)) and (second := final_number(other)):
        return first.value is not None and first.value == second.value
    return words.exact_match(one, [other])


def _reply(response: str, pattern: str | None) -> str:
    """The part of a response that holds its answer. Reasoning that never ends has none."""
    reply = reply_of(response) or ""
    return (last_match(pattern, reply) if pattern else reply).strip()


def _same_maths(answer: str, accepted: Sequence[str]) -> bool | None:
    """Whether the answer equals any accepted one. None if there is none, or it was not decided in time."""
    if not answer:
        return None
    if answer in accepted:
        return True
    verdicts = [equivalent(answer, key_formula(right)) for right in accepted]
    return True if any(verdicts) else None if None in verdicts else False
