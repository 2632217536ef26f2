"""Giving a spot or a subdomain the user's own name. No model runs, and no id changes."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.session import Session
from harmony_assets.store import outbox, watched
from harmony_assets.store.subdomains import NamedPart, named_parts, rename_in_findings, save_name
from harmony_assets.tracking.links import delivery_target

LONGEST_NAME = 100
_UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")  # Unicode's categories of controls, broken bytes and line ends
_TURNS_TEXT = ("LRE", "RLE", "PDF", "LRO", "RLO", "LRI", "RLI", "FSI", "PDI")


@dataclass(frozen=True)
class Renamed:
    name: str
    parts: list[NamedPart]  # all that now have it, as they were before


def rename(session: Session, part: NamedPart, name: str | None, written_by: str | None = None) -> Renamed:
    """Give `name` to everything on the benchmark that has the part's generated name. None restores that.

    The pairs and findings that change are queued for MLflow.
    `written_by` is the model that wrote it, if one did.
    """
    store, given = session.store, None if name is None else checked_name(name)
    with store.lock("mlflow"), store.transaction():
        before = named_parts(store)
        save_name(store, part.benchmark, part.generated_name, given, written_by)
        after = named_parts(store)
        changed = {old: new for old, new in zip(before, after, strict=True) if old != new}
        _refuse_duplicates(list(changed.values()), after)
        pairs = {(renamed.model, renamed.benchmark) for renamed in changed}
        for old, new in changed.items():
            if old.listed_in == "main":
                rename_in_findings(store, old, new.name)
        for benchmark in {renamed.benchmark for renamed in changed}:
            reviewed = watched.summarise_again(store, benchmark, part.generated_name)
            pairs |= {(model, benchmark) for model in reviewed}
        for pair in pairs:
            outbox.requeue(store, delivery_target(session.workspace), *pair)
    store.publish()
    return Renamed(changed.get(part, part).name, list(changed))


def checked_name(name: str) -> str:
    """The name without the spaces around it. Raises unless it is one short line of visible text."""
    for letter in name:
        if unicodedata.category(letter) in _UNPRINTABLE or unicodedata.bidirectional(letter) in _TURNS_TEXT:
            raise HarmonyError(
                f"The new name has a control character (U+{ord(letter):04X}).\nGive one line of plain text."
            )
    name = name.strip()
    if all(unicodedata.category(letter) in ("Cf", "Zs") for letter in name):
        raise HarmonyError("The new name is empty.\nGive a name, or --reset for the generated one.")
    if name.isascii() and name.isdigit():
        raise HarmonyError(
            f'"{name}" would be taken for the number of a spot or subdomain.\nAdd a word to it.'
        )
    if len(name) > LONGEST_NAME:
        raise HarmonyError(f"The new name has {len(name):,} characters.\nShorten it to {LONGEST_NAME}.")
    return name


def _refuse_duplicates(changed: Sequence[NamedPart], parts: Sequence[NamedPart]) -> None:
    """Raise if a new name is taken within one of a pair's lists.

    Generated names count too, as they may come back.
    """
    lists = {(renamed.model, renamed.benchmark, renamed.listed_in): renamed for renamed in changed}
    for other in parts:
        renamed = lists.get((other.model, other.benchmark, other.listed_in))
        if (
            renamed is None
            or other.generated_name == renamed.generated_name
            or renamed.name == renamed.generated_name
        ):
            continue
        if renamed.name.casefold() in (other.name.casefold(), other.generated_name.casefold()):
            how = "name" if renamed.name.casefold() == other.name.casefold() else "generated name"
            raise HarmonyError(
                f'"{renamed.name}" is already the {how} of {describe(other)} of {other.model} on '
                f"{other.benchmark}.\nChoose another name."
            )


def describe(part: NamedPart) -> str:
    """A part's kind and number, such as "weak spot 2"."""
    kinds = {"weak": "weak spot", "lags": "lag", "leads": "lead", "groups": "group", "main": "subdomain"}
    return f"{kinds.get(part.listed_in, 'frozen subdomain')} {part.number}"
