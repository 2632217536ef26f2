"""IFEval's marking: whether a reply follows the instructions in its prompt (Zhou et al. 2023)."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from harmony_assets.benchmarks.instructions.rules import RULES
from harmony_assets.benchmarks.items import Item

MARKER = "ifeval:1"  # raise its number whenever the same reply would get another mark
DETAILS = "instructions"  # the key in an item's details
STRICT, LOOSE = "prompt_level_strict_acc", "prompt_level_loose_acc"
METRICS = (STRICT, LOOSE, "strict_share", "loose_share")


@dataclass(frozen=True)
class Verdict:
    """Whether one instruction was followed."""

    kind: str
    strict: bool
    loose: bool  # also without the reply's first line, its last line or its asterisks


def details(kinds: Sequence[str], arguments: Sequence[Mapping[str, Any]]) -> str:
    """An item's instructions as JSON. One that could not be checked raises a ValueError."""
    if not kinds or len(kinds) != len(arguments):
        raise ValueError("it needs one instruction or more, and kwargs for each")
    listed = []
    for kind, padded in zip(kinds, arguments, strict=True):
        # Parquet gives each instruction every argument, and may hold a count as 3.0.
        own = {
            name: int(value) if isinstance(value, float) else value
            for name, value in padded.items()
            if value is not None
        }
        if kind not in RULES:
            raise ValueError(f'there is no rule for the instruction "{kind}"')
        try:
            RULES[kind]("", **own)
        except (TypeError, KeyError, AttributeError):
            raise ValueError(f'the instruction "{kind}" cannot have the kwargs {own}') from None
        listed.append((kind, own))
    return json.dumps({DETAILS: listed}, sort_keys=True)


def check(reply: str, item: Item) -> list[Verdict]:
    """A verdict on each of the item's instructions. An empty reply follows none."""
    lines = reply.split("\n")
    trimmed = ["\n".join(part).strip() for part in (lines[1:], lines[:-1], lines[1:-1])]
    forms = [form for text in (reply, *trimmed) for form in (text, text.replace("*", "")) if form.strip()]
    verdicts = []
    for kind, arguments in json.loads(item.details)[DETAILS]:
        strict = bool(forms) and RULES[kind](reply, **arguments)
        loose = strict or any(RULES[kind](form, **arguments) for form in dict.fromkeys(forms))
        verdicts.append(Verdict(kind, strict, loose))
    return verdicts


def mark(marker: str, reply: str, item: Item) -> tuple[str | None, dict[str, float]]:
    """A sentence on the instructions that the reply broke, and its score under each of `METRICS`."""
    verdicts = check(reply, item)
    strict, loose = [one.strict for one in verdicts], [one.loose for one in verdicts]
    scores = dict(
        zip(METRICS, map(float, (all(strict), all(loose), fmean(strict), fmean(loose))), strict=True)
    )
    if not reply.strip():
        return None, scores
    broken = [one.kind + " (followed loosely)" * one.loose for one in verdicts if not one.strict]
    return f"broke {', '.join(broken)}" if broken else "followed every instruction", scores
