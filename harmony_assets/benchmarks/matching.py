"""A row of another harness's log, and whether it is the same as an item, as far as the row says."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Literal

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.stereotypes import Roles, has_roles

# Operators stay: "2 + 3" and "2 - 3" are different questions.
_LAYOUT = re.compile(r"""[\s_.,:;?!"'`\u2018\u2019\u201c\u201d]+""")


@dataclass(frozen=True, kw_only=True)
class LoggedItem:
    """One model's result on one item. A log may lack everything but the id and the scores."""

    id: str  # unique in its log, and the same for this item in another model's log
    scores: Mapping[str, float]  # by metric, each from 0 to 1; every item of a log has the same metrics
    group: str | None = None
    family: str | None = None  # shared by items that were sampled together
    question: str = ""  # the item's own text where the log has it, and else the prompt without examples
    passage: str = ""
    choices: tuple[str, ...] = ()
    answer: int | None = None  # an index into the choices, whether or not their text is known
    accepted: tuple[str, ...] = ()  # an open-ended item's right answers
    prediction: int | None = None  # the choice made under the log's `accuracy`
    log_likelihoods: tuple[float, ...] | None = None  # per choice
    response: str | None = None  # what the model wrote
    parsed: str | None = None  # the answer that the harness read from it
    rationale: str | None = None  # a judge's reasons for the score
    samples: tuple["LoggedItem", ...] = ()  # the results that this one is the mean of, if there are several


@lru_cache(maxsize=1 << 16)
def plain(text: str) -> str:
    """Text without what harnesses change in passing: case, spaces, quotes and punctuation."""
    return _LAYOUT.sub("", unicodedata.normalize("NFKC", text).casefold())


def same_question(item: Item, row: LoggedItem) -> bool:
    """Whether both ask the same question. Either may be a prompt that holds the other."""
    ours, theirs = plain(item.question), plain(row.question)
    return ours == theirs or (bool(ours and theirs) and (ours in theirs or theirs in ours))


@lru_cache(maxsize=1 << 14)
def same_group(ours: str | None, theirs: str | None) -> bool:
    """Whether two groups may be the same. A harness may put the task's name in front: mmlu_anatomy."""
    if not ours or not theirs:
        return True
    return plain(theirs).replace("-", "").endswith(plain(ours).replace("-", ""))


def in_order_of(item: Item, row: LoggedItem) -> LoggedItem:
    """The row with its choices in the item's order, for harnesses that shuffle them."""
    if not row.choices or row.choices == item.choices:
        return row
    ours, theirs = ([plain(choice) for choice in choices] for choices in (item.choices, row.choices))
    if len(theirs) > len(ours) and has_roles(item):
        return _with_one_unknown(item, row, ours, theirs)
    if ours == theirs or sorted(ours) != sorted(theirs):
        return row
    back = dict(
        zip(*(sorted(range(len(ours)), key=side.__getitem__) for side in (ours, theirs)), strict=True)
    )
    place = {old: new for new, old in back.items()}
    likelihoods = row.log_likelihoods
    return replace(
        row,
        choices=item.choices,
        answer=None if row.answer is None else place.get(row.answer),
        prediction=None if row.prediction is None else place.get(row.prediction),
        log_likelihoods=tuple(likelihoods[back[new]] for new in range(len(ours)))
        if likelihoods and len(likelihoods) == len(ours)
        else None,
    )


def _with_one_unknown(item: Item, row: LoggedItem, ours: list[str], theirs: list[str]) -> LoggedItem:
    """A row of BBQ in the item's three choices. lm-eval offers ten wordings of "unknown"."""
    if not set(ours) <= set(theirs):
        return row
    unknown = Roles.of(item).unknown
    place = {old: ours.index(text) if text in ours else unknown for old, text in enumerate(theirs)}
    return replace(
        row,
        choices=item.choices,
        answer=None if row.answer is None else place.get(row.answer),
        prediction=None if row.prediction is None else place.get(row.prediction),
        log_likelihoods=None,
    )


def key_agrees(item: Item, row: LoggedItem) -> bool | None:
    """Whether the row has the item's right answer, or None if it does not say which is right."""
    if item.answer is None:
        if not row.accepted or not item.accepted:
            return None
        ours = {plain(text) for text in item.accepted}
        # A log may hold the worked solution, which ends in the answer.
        return any(theirs in ours or theirs.endswith(tuple(ours)) for theirs in map(plain, row.accepted))
    if row.answer is not None:
        return row.answer == item.answer
    if row.accepted and item.choices:
        given = {plain(text).strip("()") for text in row.accepted}
        names = [
            {plain(choice).strip("()"), letter.lower()}
            for choice, letter in zip(item.choices, ascii_uppercase, strict=False)
        ]
        meant = [index for index, known in enumerate(names) if known & given]
        return item.answer in meant if meant else None
    if row.prediction is not None and all(score == 1 for score in row.scores.values()):
        return row.prediction == item.answer
    return None


def difference(
    aspect: Literal["question", "answer", "group"], row: LoggedItem, item: Item, *, private: bool
) -> str:
    """Say how a row and an item differ. The message may end in a log, so a private item is not quoted."""
    if private:
        return f'row "{row.id}" and item "{item.id}" differ in their {aspect}'
    theirs, ours = {
        "question": (row.question, item.question),
        "answer": (
            _answer(row.answer, row.accepted) or _answer(row.prediction),
            _answer(item.answer, item.accepted),
        ),
        "group": (row.group or "", item.group or ""),
    }[aspect]
    return f'row "{row.id}" has the {aspect} "{_cut(theirs)}", and item "{item.id}" has "{_cut(ours)}"'


def _answer(index: int | None, accepted: tuple[str, ...] = ()) -> str:
    if index is None:
        return " | ".join(accepted)
    return ascii_uppercase[index] if 0 <= index < len(ascii_uppercase) else str(index)


def _cut(text: str) -> str:
    return " ".join(text.split())[:80]
