"""Subdomains that are given and not found: the data's groups, or a frozen set laid over the items."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.method.divisions import why_too_fine
from harmony_assets.store import frozen as stored
from harmony_assets.store.database import Store
from harmony_assets.store.frozen import (
    NAME,
    Division,
    FrozenSet,
    read_frozen,
)
from harmony_assets.store.subdomains import Member, Subdomain, SubdomainSet, group_set_id

GROUPS = "groups"  # stands for them wherever a frozen set can be named
NO_GROUP = "(no group)"
BROADER_GROUPS = "Give --group-column a column with fewer values."


def group_set(items: Sequence[Item], item_set_id: str) -> SubdomainSet:
    """The items' groups as a subdomain set. If they divide nothing, it has only the reason why not."""
    groups = [item.group or NO_GROUP for item in items]
    numbers = {name: number for number, name in enumerate(sorted(set(groups)))}
    identity = group_set_id(item_set_id), item_set_id, None, "{}"
    if len(numbers) < 2:
        lack = "have no groups" if NO_GROUP in numbers else "are all in one group"
        reason = f"These scores came without distributions, and the items {lack}: use --subdomains-from."
        return SubdomainSet(*identity, absent_reason=reason)
    if too_fine := why_too_fine(Counter(groups).values()):
        return SubdomainSet(*identity, absent_reason=f"{too_fine} {BROADER_GROUPS}")
    members = [Member(numbers[group], position) for position, group in enumerate(groups)]
    return SubdomainSet(*identity, [Subdomain(name) for name in numbers], members)


def required_groups(benchmark: str, items: Sequence[Item], item_set_id: str) -> SubdomainSet:
    """As `group_set`, but groups that divide nothing are an error."""
    groups = group_set(items, item_set_id)
    if not groups.members:
        too_fine = why_too_fine(Counter(item.group or NO_GROUP for item in items).values())
        why = f"{benchmark}: {too_fine}" if too_fine else f"{benchmark} has fewer than two groups."
        raise HarmonyError(f"{why}\nUse other subdomains than {GROUPS}.")
    return groups


def named_set(store: Store, name: str) -> FrozenSet:
    if (frozen := stored.load_frozen(store, name)).benchmarks:
        return frozen
    close = difflib.get_close_matches(name, {entry.name for entry in stored.entries(store)}, n=1)
    hint = f"Did you mean {close[0]}?" if close else "Make one with `harmony freeze`, or give a file's path."
    raise HarmonyError(f'There is no frozen set of subdomains called "{name}".\n{hint}')


def find_set(store: Store, text: str) -> FrozenSet:
    """A frozen set by its name, or else from a file. A file's set is renamed if its name is taken here."""
    entries = stored.entries(store)
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    if text in {entry.name for entry in entries} or (NAME.fullmatch(text) and not path.is_file()):
        return named_set(store, text)
    frozen = read_frozen(path)
    ids, held = {part.id for part in frozen.benchmarks}, {e.id for e in entries if e.name == frozen.name}
    if frozen.name == GROUPS or (held and not ids <= held):
        return replace(frozen, name=f"{frozen.name[:53]}-{content_id(sorted(ids))[:6]}")
    return frozen


def keep_set(store: Store, frozen: FrozenSet) -> None:
    """Store a set that came from a file."""
    with store.lock("frozen"):
        if frozen.name not in {entry.name for entry in stored.entries(store)}:
            stored.save_divisions(store, frozen.name, frozen.benchmarks)


def covering(frozen: FrozenSet, benchmark: str, items: Sequence[Item]) -> Division | None:
    """The division that has all these items: the benchmark's own, or else the smallest."""
    wanted, own = {(item.id, item.key) for item in items}, benchmark.removesuffix(f".on-{frozen.name}")
    fitting = [part for part in frozen.benchmarks if not _lacking(part, wanted)]
    return min(fitting, key=lambda part: (part.benchmark != own, len(part.items)), default=None)


def lay_over(frozen: FrozenSet, benchmark: str, items: Sequence[Item], item_set_id: str) -> SubdomainSet:
    """The frozen subdomains of these items. A subdomain that has none of them is left out."""
    division = covering(frozen, benchmark, items)
    if division is None:
        raise _misfit(frozen, benchmark, items)
    by_id = {item.id: item for item in division.items}
    places, present = [by_id[item.id] for item in items], {item.id for item in items}
    numbers = {old: new for new, old in enumerate(sorted({place.subdomain for place in places}))}
    first: dict[int, int] = {}
    members = [Member(numbers[p.subdomain], first.setdefault(p.family, at)) for at, p in enumerate(places)]
    subdomains = [
        Subdomain(part.name, part.keywords, [item for item in part.typical_items if item in present])
        for part in (division.subdomains[old] for old in numbers)
    ]
    marks = {"approximate": True} if division.approximate else {}
    set_id = content_id(item_set_id, division.id, subdomains, division.stability, *marks)
    return SubdomainSet(
        set_id, item_set_id, None, canonical_json(marks), subdomains, members, stability=division.stability
    )


def _lacking(division: Division, wanted: set[tuple[str, str]]) -> int:
    return len(wanted - {(item.id, item.hash) for item in division.items})


def _misfit(frozen: FrozenSet, benchmark: str, items: Sequence[Item]) -> HarmonyError:
    wanted = {(item.id, item.key) for item in items}
    lacking = min(_lacking(part, wanted) for part in frozen.benchmarks)
    return HarmonyError(
        f"The frozen set {frozen.name} does not fit {benchmark.removesuffix(f'.on-{frozen.name}')}: "
        f"{lacking:,} of the {len(wanted):,} items are not in it, or are worded differently. "
        f"It was frozen on {', '.join(dict.fromkeys(part.benchmark for part in frozen.benchmarks))}.\n"
        "Use the items that it was frozen on, or freeze a set on these."
    )
