"""The middle stages: from distributions to an affinity graph, and from that to named subdomains."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from harmony_assets.benchmarks.items import Item
from harmony_assets.ids import canonical_json
from harmony_assets.method.arrays import Floats
from harmony_assets.pipeline.claims import working_on
from harmony_assets.pipeline.groups import group_set
from harmony_assets.pipeline.model_pass import run_pass
from harmony_assets.pipeline.plan import ModelPass, Plan
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.store import subdomains as stored
from harmony_assets.store.arrays import DamagedArraysError
from harmony_assets.store.subdomains import Graph, Member, Subdomain, SubdomainSet

if TYPE_CHECKING:
    from harmony_assets.method.clustering import Clustering

TYPICAL_ITEMS = 3


def build_graph(session: Session, plan: Plan) -> bool:
    """Whether the graph had to be built."""
    with working_on(session, plan):
        return _build_graph(session, plan)


def find_subdomains(session: Session, plan: Plan) -> tuple[SubdomainSet, bool]:
    """The pair's main subdomain set, and whether it had to be made."""
    with working_on(session, plan):
        outcome = _find_subdomains(session, plan)
        if plan.features:
            session.store.arrays.set_unfinished(plan.features.id, False)
        return outcome


def _build_graph(session: Session, plan: Plan) -> bool:
    if (
        plan.features is None
        or plan.affinity_id is None
        or stored.find_graph(session.store, plan.affinity_id)
    ):
        return False
    from harmony_assets.method.affinity import build_affinity

    divergences = _divergences(session, plan, plan.features)
    affinity = build_affinity(divergences, [item.key for item in plan.benchmark.items], plan.config.graph)
    rows, columns, weights = affinity.edges()
    stored.save_graph(
        session.store,
        Graph(plan.affinity_id, plan.features.id, affinity.tau, affinity.distinct, affinity.components),
        {
            "position": rows,
            "neighbour": columns,
            "affinity": weights,
            "divergence": divergences[rows, columns],
        },
    )
    return True


def _find_subdomains(session: Session, plan: Plan) -> tuple[SubdomainSet, bool]:
    store, grouped = session.store, group_set(plan.benchmark.items, plan.benchmark.item_set_id)
    if grouped.id in plan.sets.values():
        stored.save_subdomain_set(store, grouped)
    if found := stored.load_subdomain_set(store, plan.subdomain_set_id):
        return found, False
    assert plan.features, "without distributions, the groups are the main set"
    found = _clustered(session, plan, plan.features)
    stored.save_subdomain_set(store, found)
    return found, True


def _divergences(session: Session, plan: Plan, features: ModelPass) -> Floats:
    for _ in range(2):  # the divergences may be damaged, and then the distributions too
        with suppress(DamagedArraysError):
            return _cached_divergences(session, plan, features)
    return _cached_divergences(session, plan, features)


def _cached_divergences(session: Session, plan: Plan, features: ModelPass) -> Floats:
    from harmony_assets.method.divergence import divergence_matrix

    arrays, n = session.store.arrays, len(plan.benchmark.items)
    with session.store.lock(f"divergences-{features.id}"):
        cached = arrays.divergences(features.id)
        if cached.rows == n:
            return np.concatenate(list(cached.whole(n)))
        run_pass(session, features, plan.benchmark, distributions=True)
        session.report(Progress("comparing items"))
        divergences = divergence_matrix(arrays.distributions(features.id).whole(n))
        cached.keep(0)
        arrays.trim(session.config.cache.gigabytes, divergences.nbytes)
        cached.append(divergences, 0)
    return divergences


def _clustered(session: Session, plan: Plan, features: ModelPass) -> SubdomainSet:
    from harmony_assets.method import clustering
    from harmony_assets.method.affinity import build_affinity

    items, config = plan.benchmark.items, plan.config
    divergences, keys = _divergences(session, plan, features), [item.key for item in items]
    session.report(Progress("finding subdomains"))
    affinity = build_affinity(divergences, keys, config.graph)
    found = clustering.find_subdomains(divergences, keys, config.graph, config.clustering)
    settings = canonical_json({"graph": config.graph, "clustering": config.clustering})
    identity = plan.subdomain_set_id, plan.benchmark.item_set_id, plan.affinity_id, settings
    if found is None:
        reason = f"Harmony needs {clustering.MIN_DISTINCT_ITEMS} distinct items, and has {affinity.distinct}."
        if len(set(keys)) >= clustering.MIN_DISTINCT_ITEMS:
            reason += (
                " The model sees the rest as near-duplicates: lower graph.duplicate_threshold to part them."
            )
        return SubdomainSet(*identity, absent_reason=reason)
    members = [
        Member(
            int(found.labels[i]),
            int(affinity.representatives[i]),
            [int(refit[i]) for refit in found.refits],
            x,
            y,
        )
        for i, (x, y) in enumerate(found.coordinates.tolist())
    ]
    described = _described(items, found, members)
    return SubdomainSet(*identity, described, members, silhouette=found.silhouette, stability=found.stability)


def _described(items: tuple[Item, ...], found: "Clustering", members: list[Member]) -> list[Subdomain]:
    from harmony_assets.method.naming import name_subdomains

    typical: list[list[str]] = [[] for _ in range(found.k)]
    for position in np.argsort(-found.typicality, kind="stable"):
        if members[position].representative == position:
            typical[members[position].subdomain].append(items[position].id)
    namings = name_subdomains([item.text for item in items], found.labels)
    return [
        Subdomain(naming.name, naming.keywords, ids[:TYPICAL_ITEMS])
        for naming, ids in zip(namings, typical, strict=True)
    ]
