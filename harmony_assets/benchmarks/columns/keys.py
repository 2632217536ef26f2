"""Work out which choice each answer means.

An answer may be read as a label, an index from 0 or from 1, or a choice's text. One such reading must hold
for the whole file, and a file that leaves two open is refused.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_lowercase

from harmony_assets.benchmarks.columns.cells import SEVERAL, TRUTHS, folded, literal, marked
from harmony_assets.benchmarks.columns.raw_items import RawItem
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import BadRow, plain, quoted, text

_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")
_LABELLED = re.compile(
    r"(?:(?:option|choice|answer)[ _:]*)?[(\[]?([a-z]|[0-9]+)(?: ?[.):\]]\s*(.*))?", re.DOTALL
)
_MEANING = {
    "label": "a choice's letter or label",
    "index0": "an index from 0",
    "index1": "an index from 1",
    "text": "a choice's text",
}
_OUTVOTED = 5  # a reading loses to another only if it fails this many times as often

Picks = dict[str, list[int | None]]  # for each reading, the choice that it gives in each row


def with_keys(
    raw_items: list[RawItem], given: str | None, *, from_zero: bool, skip: bool
) -> tuple[list[RawItem], list[str]]:
    """Set each item's right choice, or its problem. Returns the items, and a note on the reading used.

    `given` is the reading that the user named, `from_zero` says that the file's format counts from 0, and
    `skip` that bad rows are to be left out.
    """
    raw_items = [_as_text(raw) for raw in raw_items]
    places = [at for at, raw in enumerate(raw_items) if not raw.problem and raw.choices.right is None]
    if not places:
        return raw_items, []
    asked = [raw_items[at] for at in places]
    picks: Picks = {
        name: [read(raw) for raw in asked] for name, read in _READINGS.items() if given in (None, name)
    }
    best = min(picks, key=lambda name: (picks[name].count(None), from_zero and name != "index0"))
    rivals = [name for name in picks if _is_rival(picks, name, best, asked)]
    note = f"Each answer is {_MEANING[best]}."
    if rivals and from_zero and best == "index0" and not (skip and None in picks[best]):
        way_out = f"else pass --answers {rivals[0]}"
        note = f"Each answer is read as {_MEANING[best]}, as the format has it; {way_out}."
    elif rivals and (skip or not any(raw.problem for raw in raw_items)):
        _refuse_unless_a_row_is_bad(asked, picks, best, rivals[0], skip)
    if not given and set(picks[best]) == {None}:
        best, picks = "any", {"any": picks[best]}
    for at, raw, right in zip(places, asked, picks[best], strict=True):
        problem = None if right is not None else _no_such_choice(raw, best)
        raw_items[at] = replace(raw, choices=replace(raw.choices, right=right), problem=problem)
    return raw_items, [note]


def _as_text(raw: RawItem) -> RawItem:
    """Reduce an item's answer to one text. A list of flags settles its right choice at once."""
    if raw.problem or not raw.choices.texts or raw.choices.right is not None:
        return raw
    answer = raw.answer if raw.answer in raw.choices.texts else literal(raw.answer)
    try:
        if isinstance(answer, list) and len(answer) > 1:
            if len(answer) != len(raw.choices.texts) or any(flag not in (0, 1) for flag in answer):
                raise BadRow(f"it has several answers, {quoted(answer)}, {SEVERAL}")
            return replace(raw, choices=replace(raw.choices, right=marked(answer)))
        if not (written := text(answer[0] if isinstance(answer, list) and answer else answer, "the answer")):
            raise BadRow("the answer is missing or empty")
    except BadRow as error:
        return replace(raw, problem=str(error))
    return replace(raw, answer=written)


def _number(value: str) -> float | None:
    return float(value) if _NUMBER.fullmatch(value := folded(value)) else None


def _index(raw: RawItem, first: int) -> int | None:
    number = _number(raw.answer)
    fits = number is not None and number.is_integer() and 0 <= number - first < len(raw.choices.texts)
    return int(number or 0) - first if fits else None


def _by_label(raw: RawItem) -> int | None:
    texts, answer = raw.choices.texts, folded(raw.answer)
    labels = [folded(label) for label in raw.choices.labels]
    if labels.count(answer) == 1:
        return labels.index(answer)
    if answer[:1].isalpha() and plain(answer) in raw.columns[: len(texts)] and len(answer) > 1:
        return raw.columns.index(plain(answer))
    if not (match := _LABELLED.fullmatch(re.sub(r"^([0-9]+)\.0$", r"\1", answer))):
        return None
    if not any(label.isalpha() for label in labels) and match[1].isalpha():
        labels = list(ascii_lowercase[: len(texts)])
    at = labels.index(match[1]) if labels.count(match[1]) == 1 else None
    return at if at is not None and match[2] in (None, "", folded(texts[at])) else None


def _by_text(raw: RawItem) -> int | None:
    texts = raw.choices.texts
    if raw.answer in texts:
        return texts.index(raw.answer)
    for form in (folded, _number, lambda value: TRUTHS.get(folded(value))):
        if (answer := form(raw.answer)) is not None:
            matches = [choice for choice in texts if form(choice) == answer]
            if len(set(matches)) == 1:
                return texts.index(matches[0])
    return None


_READINGS: dict[str, Callable[[RawItem], int | None]] = {
    "label": _by_label,
    "index0": lambda raw: _index(raw, 0),
    "index1": lambda raw: _index(raw, 1),
    "text": _by_text,
}


def _is_rival(picks: Picks, name: str, best: str, asked: Sequence[RawItem]) -> bool:
    """Whether a reading gives other answers than the best, and the file does not rule it out."""
    if best == "label" and name.startswith("index") and None not in picks[best]:
        return False  # the file's own labels say what its digits mean
    pairs = list(zip(picks[best], picks[name], strict=True))
    if not any(None not in pair and pair[0] != pair[1] for pair in pairs) and name[:5] != best[:5]:
        return False
    against_best = [raw for raw, (pick, other) in zip(asked, pairs, strict=True) if pick is None is not other]
    against_it = [raw for raw, (pick, other) in zip(asked, pairs, strict=True) if other is None is not pick]
    own_file = {raw.source for raw in against_best} - {raw.source for raw in against_it}
    return bool(own_file) or (name != best and len(against_it) <= _OUTVOTED * len(against_best))


def _refuse_unless_a_row_is_bad(
    asked: list[RawItem], picks: Picks, best: str, rival: str, skip: bool
) -> None:
    """Refuse a file that leaves two readings open.

    A row that neither fits is the plainer fault, so with one of those this returns, and the row is named.
    """
    pairs = list(zip(picks[best], picks[rival], strict=True))
    if (None, None) in pairs and not skip:
        return
    way_out = f"Pass --answers {best} or --answers {rival}."
    only = [
        next((at for at, pair in enumerate(pairs) if pair[1 - side] is None is not pair[side]), None)
        for side in (0, 1)
    ]
    if only[0] is not None and only[1] is not None:
        for_best, for_rival = asked[only[0]], asked[only[1]]
        place = for_best.place if for_best.source == for_rival.source else for_best.where
        raise HarmonyError(
            f"{for_rival.where}: the answer {quoted(for_rival.answer)} can only be {_MEANING[rival]}, but "
            f"{quoted(for_best.answer)} in {place} can only be {_MEANING[best]}.\nFix the one that is wrong."
        )
    raise HarmonyError(
        f"{asked[0].where}: the answer {quoted(asked[0].answer)} may be {_MEANING[best]} or "
        f"{_MEANING[rival]}, and no row settles it.\n{way_out}"
    )


def _names_several(raw: RawItem) -> bool:
    """Whether an answer is such as "A, C", "AC" or "1;3"."""
    parts = re.findall(r"\w+", folded(raw.answer).replace(" and ", " "))
    if raw.answer.isalpha() and raw.answer.isupper():
        parts = list(folded(raw.answer))
    count = len(raw.choices.texts)
    known = {*ascii_lowercase[:count], *map(str, range(count + 1))}
    return len(parts) > 1 and set(parts) <= known and _number(raw.answer) is None


def _no_such_choice(raw: RawItem, reading: str) -> str:
    count, labels = len(raw.choices.texts), raw.choices.labels
    if _names_several(raw):
        return f"it has several answers, {quoted(raw.answer)}, {SEVERAL}"
    span = {
        "label": ", ".join(labels) or f"A to {chr(ord('A') + min(count, 26) - 1)}",
        "index0": f"0 to {count - 1}",
        "index1": f"1 to {count}",
        "text": "by its text",
        "any": "by letter, number or text; if they are only the wrong ones, use --wrong-columns",
    }
    return f"the answer {quoted(raw.answer)} is not one of this row's {count} choices ({span[reading]})"
