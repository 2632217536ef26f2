"""Subdomains that are given and not found: the data's groups, or a frozen set laid over the items."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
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
    FrozenItem,
    FrozenSet,
    read_frozen,
)
from harmony_assets.store.subdomains import Growth, Member, Subdomain, SubdomainSet, group_set_id

GROUPS = "groups"  # stands for them wherever a frozen set can be named
NO_GROUP = "(no group)"
BROADER_GROUPS = "Give --group-column a column with fewer values."
_LEAST_KNOWN = 0.5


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
    """The division that fits these items best: it lacks the fewest, is the benchmark's own, is the smallest.

    It fits if it has half of them, or they have half of its. Those that it lacks must have text.
    """
    own, ranked = benchmark.removesuffix(f".on-{frozen.name}"), []
    for part in frozen.benchmarks:
        new = [item for item, place in zip(items, _places(part, items), strict=True) if place is None]
        enough = len(items) - len(new) >= _LEAST_KNOWN * min(len(items), len(part.items))
        if enough and not (new and any(item.is_wordless for item in items)):
            ranked.append(((len(new), part.benchmark != own, len(part.items)), part))
    return min(ranked, key=itemgetter(0))[1] if ranked else None


def lay_over(frozen: FrozenSet, benchmark: str, items: Sequence[Item], item_set_id: str) -> SubdomainSet:
    """The frozen subdomains of these items. New items are placed, and an empty subdomain is left out."""
    division = covering(frozen, benchmark, items)
    if division is None:
        raise _misfit(frozen, benchmark, items)
    places, marks = _places(division, items), dict[str, object]()
    if division.approximate:
        marks["approximate"] = True
    labels = [place.subdomain for place in places if place]
    numbers = {old: new for new, old in enumerate(sorted(set(labels)))}
    if placed := len(items) - len(labels):
        labels, unfamiliar = _with_new_items(tuple(items), tuple(places))
        sizes = Counter(item.subdomain for item in division.items)
        marks["growth"] = Growth(placed, unfamiliar, [sizes[old] for old in numbers])
    first: dict[int, int] = {}
    members = [
        Member(numbers[label], first.setdefault(place.family, at) if place else at)
        for at, (label, place) in enumerate(zip(labels, places, strict=True))
    ]
    ids = {place.id: item.id for item, place in zip(items, places, strict=True) if place}
    subdomains = [
        Subdomain(part.name, part.keywords, [ids[item] for item in part.typical_items if item in ids])
        for part in (division.subdomains[old] for old in numbers)
    ]
    set_id = content_id(
        item_set_id, division.id, subdomains, division.stability, *marks, *([labels] if placed else [])
    )
    return SubdomainSet(
        set_id, item_set_id, None, canonical_json(marks), subdomains, members, stability=division.stability
    )


def _places(division: Division, items: Sequence[Item]) -> list[FrozenItem | None]:
    """Each item's entry, by its id and wording, or by its wording alone: a new row shifts positions."""
    exact = {(entry.id, entry.hash): entry for entry in division.items}
    worded = {entry.hash: entry for entry in reversed(division.items)}
    return [
        exact.get((item.id, key := item.key)) or (worded.get(key) if item.text else None) for item in items
    ]


@lru_cache(maxsize=4)  # every plan of every pair on the benchmark asks
def _with_new_items(items: tuple[Item, ...], places: tuple[FrozenItem | None, ...]) -> tuple[list[int], int]:
    """Every item's subdomain, and how many of the new ones are unlike all the frozen ones.

    Only frozen items are learnt from, so that an item stays where it was placed when more are added.
    """
    import numpy as np

    from harmony_assets.method.placing import WordSpace, by_group

    known = [(item, place) for item, place in zip(items, places, strict=True) if place]
    known.sort(key=lambda entry: (entry[1].hash, entry[1].id))
    new = [item for item, place in zip(items, places, strict=True) if place is None]
    labels = np.array([place.subdomain for _, place in known])
    space = WordSpace([item.text for item, _ in known], np.array([place.family for _, place in known]))
    texts, homes = (
        space.read([item.text for item in new]),
        by_group([item.group for item, _ in known], labels),
    )
    guesses = (
        homes.get(item.group, guess)
        for item, guess in zip(new, space.labels(labels, texts).tolist(), strict=True)
    )
    unfamiliar = int(space.resemblance(texts).unfamiliar.sum())
    return [place.subdomain if place else next(guesses) for place in places], unfamiliar


def _misfit(frozen: FrozenSet, benchmark: str, items: Sequence[Item]) -> HarmonyError:
    lacking = min(_places(part, items).count(None) for part in frozen.benchmarks)
    wordless = (
        " Without their text, they cannot be placed." if any(item.is_wordless for item in items) else ""
    )
    return HarmonyError(
        f"The frozen set {frozen.name} does not fit {benchmark.removesuffix(f'.on-{frozen.name}')}: "
        f"{lacking:,} of the {len(items):,} items are not in it, or are worded differently.{wordless} "
        f"It was frozen on {', '.join(dict.fromkeys(part.benchmark for part in frozen.benchmarks))}.\n"
        "Use the items that it was frozen on, or freeze a set on these."
    )
