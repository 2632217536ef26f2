"""Freezing subdomains under a name, so that later checkpoints are compared on the same ones."""

import re
from collections.abc import Sequence
from pathlib import Path

from harmony_assets.benchmarks.spec import ascii_slug
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.given_sets import GROUPS, named_set
from harmony_assets.store import frozen as stored
from harmony_assets.store.database import Store
from harmony_assets.store.files import atomic_write
from harmony_assets.store.frozen import (
    NAME,
    Division,
    FrozenItem,
    FrozenSet,
    FrozenSubdomain,
    to_text,
)
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import ScoredPair
from harmony_assets.store.subdomains import given_names, load_subdomain_set

_OF_A_RUN = re.compile(r"run-.*-[0-9a-f]{6}")


def series_set_name(series: str) -> str:
    """The name of a watched run's own frozen set. Its hash parts runs whose slugs are the same."""
    return f"run-{ascii_slug(series)[-45:].lstrip('-')}-{content_id(series)[:6]}"


def freeze(store: Store, name: str, pairs: Sequence[ScoredPair], *, replace: bool = False) -> list[Division]:
    """Store the pairs' subdomains under `name`, all or none. Freezing the same ones again changes nothing."""
    if not NAME.fullmatch(name):
        raise HarmonyError(
            f'"{name}" cannot be the name of a frozen set.\n'
            f"Use up to 60 small letters, digits, - and _, as in {ascii_slug(name).lstrip('_-') or 'v1'}."
        )
    if _OF_A_RUN.fullmatch(name) or name == GROUPS:
        raise HarmonyError(
            f"Names like {name} are kept for watched runs and the data's groups.\nChoose another name."
        )
    divisions = [division_of(store, pair) for pair in pairs]
    with store.lock("frozen"):
        held = [entry for entry in stored.entries(store) if entry.name == name]
        new = [part for part in divisions if stored.DivisionKey(name, part.benchmark, part.id) not in held]
        taken = [part.benchmark for part in new if part.benchmark in {entry.benchmark for entry in held}]
        if taken and not replace:
            raise HarmonyError(
                f"{name} already holds other subdomains for {', '.join(taken)}.\n"
                "Choose another name, or pass --replace."
            )
        stored.save_divisions(store, name, new, replace=True)
    return divisions


def division_of(store: Store, pair: ScoredPair) -> Division:
    """The pair's subdomains, in the form in which they are frozen."""
    subdomain_set = load_subdomain_set(store, pair.subdomain_set_id)
    assert subdomain_set, "a result's subdomain set is stored before it"
    if subdomain_set.absent_reason:
        raise HarmonyError(
            f"{pair.model} has no subdomains on {pair.benchmark} to freeze.\n{subdomain_set.absent_reason}"
        )
    subdomains = (
        FrozenSubdomain(s.name, tuple(s.keywords), tuple(s.typical_items)) for s in subdomain_set.subdomains
    )
    items = (
        FrozenItem(item.id, item.key, member.subdomain, member.representative)
        for item, member in zip(load_item_set(store, pair.item_set_id), subdomain_set.members, strict=True)
    )
    return Division(
        pair.benchmark,
        pair.model,
        tuple(subdomains),
        tuple(items),
        subdomain_set.stability,
        subdomain_set.approximate,
    )


def export(store: Store, name: str, path: Path) -> FrozenSet:
    """Write a frozen set to a file that other workspaces can read. It holds no private text."""
    divisions, private = named_set(store, name).benchmarks, stored.private_benchmarks(store, name)
    parts = (
        division.shareable(given_names(store, division.benchmark), private=division.benchmark in private)
        for division in divisions
    )
    shared = FrozenSet(name, tuple(parts))
    if path.exists() and not path.is_file():
        raise HarmonyError(f"{path} is not a file.\nGive --out the path of a file.")
    try:
        with atomic_write(path.resolve()) as draft:
            draft.write_text(to_text(shared), "utf-8")
    except OSError as error:
        raise HarmonyError(f"Cannot write {path}: {error.strerror}.\nGive --out another path.") from error
    return shared
