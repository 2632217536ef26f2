"""The pair under audit, and how a person names one."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harmony_assets.benchmarks.answers import Mark
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Cell
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.models.base import Capability
from harmony_assets.models.registry import pass_capabilities
from harmony_assets.pipeline.marks import marking_of
from harmony_assets.pipeline.plan import Pair, plan_pair
from harmony_assets.pipeline.request import NotScoredError, register, stored_pairs
from harmony_assets.pipeline.session import Session
from harmony_assets.records import anonymous_name
from harmony_assets.settings.sections import AuditSettings
from harmony_assets.store import passes
from harmony_assets.store.bulk import subdomain_names
from harmony_assets.store.families import load_families
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import ScoredPair, scored_pairs
from harmony_assets.store.subdomains import SubdomainSet, load_subdomain_set


@dataclass(frozen=True)
class Subject:
    """A scored pair, as an audit gets it. Its items, scores and subdomains are read when first asked for."""

    session: Session
    pair: ScoredPair

    @property
    def settings(self) -> AuditSettings:
        return self.session.config.audit

    @property
    def is_imported(self) -> bool:
        return self.pair.precision is None

    @property
    def capabilities(self) -> Set[Capability]:
        """What the pair's model can do. Imported scores have no model to run."""
        return frozenset() if self.is_imported else pass_capabilities(self.pair.pass_settings)

    @property
    def key(self) -> dict[str, Cell]:
        """The cells that each row of an audit's tables starts with."""
        return {"model": self.pair.model, "benchmark": self.pair.benchmark}

    @cached_property
    def items(self) -> list[Item]:
        return load_item_set(self.session.store, self.pair.item_set_id)

    @cached_property
    def first_details(self) -> str:
        """The first item's details, which say what kind of benchmark this is."""
        query = "SELECT details FROM internal.items WHERE item_set_id = ? AND position = 0"
        with self.session.store.read() as db:
            return "".join(
                details or "" for (details,) in db.execute(query, [self.pair.item_set_id]).fetchall()
            )

    @cached_property
    def marks(self) -> list[Mark]:
        """Under the metric that counts as accuracy."""
        return passes.marks(self.session.store, self.pair.pass_id)[self.pair.accuracy_metric]

    @cached_property
    def scores(self) -> Floats:
        return np.array([mark.value for mark in self.marks])

    @cached_property
    def subdomains(self) -> SubdomainSet:
        stored = load_subdomain_set(self.session.store, self.pair.subdomain_set_id)
        assert stored, "a result's subdomain set is stored before it"
        return stored

    @cached_property
    def labels(self) -> Ints | None:
        """Each item's subdomain. None if the pair has none."""
        members = self.subdomains.members
        return np.array([member.subdomain for member in members]) if members else None

    @cached_property
    def names(self) -> list[str]:
        """The subdomains' names, as far as they may leave the workspace."""
        names = subdomain_names(self.session.store, self.pair.subdomain_set_id, self.pair.benchmark)
        return [anonymous_name(number) if self.pair.private else name for number, name in enumerate(names)]

    @cached_property
    def families(self) -> Ints:
        """A number that items share if they were sampled together, or are near-duplicates."""
        return load_families(self.session.store, self.pair)


def subject_of(session: Session, pair: Pair) -> Subject:
    for scored in scored_pairs(session.store, [pair.model]):
        if scored.benchmark == pair.benchmark:
            return Subject(session, scored)
    raise HarmonyError(f"{pair} has no result to audit.\nMaterialize harmony_scores first.")


def pair_to_audit(session: Session, model: str, benchmark: str, precision: str | None) -> tuple[Pair, bool]:
    """The pair that a person named, and whether it has a result to audit.

    A result keeps the settings that it was made with. Only other weights, items, prompts or marks outdate it.
    """
    try:
        (stored,) = stored_pairs(session, model, [benchmark])
    except NotScoredError:
        pair = register(session, [model], [benchmark])[0]
        matching = [
            scored
            for scored in scored_pairs(session.store, [pair.model])
            if scored.benchmark == pair.benchmark
        ]
        if not matching:
            return pair, False
        (stored,) = matching
    pair = Pair(stored.model, stored.benchmark)
    if stored.precision is None:
        return pair, True
    then, now = passes.find_pass(session.store, stored.pass_id), plan_pair(session, pair).scores.record
    same = all(
        getattr(then, name) == getattr(now, name) for name in ("checkpoint_id", "item_set_id", "fingerprint")
    )
    same = same and marking_of(stored.pass_settings) == marking_of(now.settings)
    return pair, same and (precision is None or now.precision == stored.precision)
