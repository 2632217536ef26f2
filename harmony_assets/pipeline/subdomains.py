"""The third stage: from the affinity graph to named subdomains, or else the data's groups or a frozen set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from harmony_assets.benchmarks.items import Item, same_questions
from harmony_assets.ids import canonical_json
from harmony_assets.pipeline.given_sets import group_set
from harmony_assets.pipeline.graph import build_graph, load_divergences, load_neighbourhood, load_sketch
from harmony_assets.pipeline.leases import working_on
from harmony_assets.pipeline.plan import Plan
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.similarity import reporter
from harmony_assets.store.bulk import load_edges
from harmony_assets.store.subdomains import (
    Graph,
    Member,
    Subdomain,
    SubdomainSet,
    find_graph,
    has_subdomain_set,
    load_subdomain_set,
    save_subdomain_set,
)

if TYPE_CHECKING:
    from harmony_assets.method.clustering import Clustering

TYPICAL_ITEMS = 3


def find_subdomains(session: Session, plan: Plan) -> tuple[SubdomainSet, bool]:
    """Store the pair's subdomain sets. Returns the main one, and whether it had to be computed."""
    store = session.store
    with working_on(session, plan):
        if plan.group_set_id in plan.sets.values() and not has_subdomain_set(store, plan.group_set_id):
            save_subdomain_set(store, group_set(plan.items, plan.item_set_id))
        if plan.frozen_set:
            save_subdomain_set(store, plan.frozen_set)
        stored = load_subdomain_set(store, plan.subdomain_set_id)
        main = stored or _compute(session, plan)
        if plan.features:
            store.arrays.set_unfinished(plan.features.id, False)
        return main, stored is None


def _compute(session: Session, plan: Plan) -> SubdomainSet:
    """Cluster all the benchmark's items, unless another pair has, and keep those that this pair has."""
    assert plan.clustered_set_id, "without divergences, the groups or a frozen set are the main set"
    if (whole := load_subdomain_set(session.store, plan.clustered_set_id)) is None:
        whole = _clustered_set(session, plan, plan.clustered_set_id)
        save_subdomain_set(session.store, whole)
    if whole.id == plan.subdomain_set_id:
        return whole
    part = restricted(whole, plan.benchmark.items, plan.items, plan.subdomain_set_id, plan.item_set_id)
    save_subdomain_set(session.store, part)
    return part


def _clustered_set(session: Session, plan: Plan, set_id: str) -> SubdomainSet:
    from harmony_assets.method.clustering import MIN_DISTINCT_ITEMS

    build_graph(session, plan)  # it is there already, unless this asset was materialized alone
    graph = find_graph(session.store, plan.affinity_id or "")
    assert graph, "the lease keeps it from being forgotten"
    items, clustering = plan.benchmark.items, _cluster(session, plan, graph)
    marks = {"approximate": True} if plan.approximate else {}
    settings = canonical_json({"graph": plan.graph, "clustering": plan.config.clustering, **marks})
    identity = set_id, plan.benchmark.item_set_id, graph.id, settings
    if clustering is None:
        reason = f"Harmony needs {MIN_DISTINCT_ITEMS} distinct items, and has {graph.distinct_items}."
        if len({item.key for item in items}) >= MIN_DISTINCT_ITEMS:
            seen = "The model sees the rest as" if plan.features else "The rest are"
            reason += f" {seen} near-duplicates: lower graph.duplicate_threshold to part them."
        return SubdomainSet(*identity, absent_reason=reason)
    representatives = same_questions(items, clustering.representatives.tolist())
    members = [
        Member(
            int(clustering.labels[i]),
            representatives[i],
            [int(refit[i]) for refit in clustering.refits],
            x,
            y,
        )
        for i, (x, y) in enumerate(clustering.coordinates.tolist())
    ]
    named = _name(items, clustering, members)
    return SubdomainSet(
        *identity, named, members, silhouette=clustering.silhouette, stability=clustering.stability
    )


def _cluster(session: Session, plan: Plan, graph: Graph) -> "Clustering | None":
    """Cluster the stored graph. The choice of k and the refits also need the divergences behind it."""
    from scipy import sparse

    from harmony_assets.method import clustering

    settings, report = plan.config.clustering, reporter(session, "finding subdomains")
    keys = [item.key for item in plan.benchmark.items]
    rows, columns, weights = load_edges(session.store, graph.id)
    affinity = sparse.csr_array((weights, (rows, columns)), shape=(len(keys), len(keys)))
    if plan.approximate:
        from harmony_assets.method.large import clustering as large

        sketch = load_sketch(session, plan)
        neighbourhood = load_neighbourhood(session, plan, sketch, graph)
        report(0, 1 + settings.refits)
        return large.find_subdomains(sketch, neighbourhood, plan.graph, settings, report, affinity=affinity)
    divergences = load_divergences(session, plan)
    report(0, 1 + settings.refits)
    return clustering.find_subdomains(divergences, keys, plan.graph, settings, report, affinity=affinity)


def _name(items: tuple[Item, ...], clustering: "Clustering", members: list[Member]) -> list[Subdomain]:
    """Each subdomain's name, keywords and most typical items."""
    from harmony_assets.method.naming import name_subdomains

    typical: list[list[str]] = [[] for _ in range(clustering.k)]
    for position in np.argsort(-clustering.typicality, kind="stable"):
        if members[position].representative == position:
            typical[members[position].subdomain].append(items[position].id)
    namings = name_subdomains(
        [item.text for item in items], clustering.labels, [item.group for item in items]
    )
    return [
        Subdomain(naming.name, naming.keywords, ids[:TYPICAL_ITEMS])
        for naming, ids in zip(namings, typical, strict=True)
    ]


def restricted(
    subdomain_set: SubdomainSet, whole: Sequence[Item], kept: Sequence[Item], set_id: str, item_set_id: str
) -> SubdomainSet:
    """The subdomains of the `whole`, on only the `kept` items. One that has none of those is left out."""
    present = {item.id for item in kept}
    by_id = {item.id: member for item, member in zip(whole, subdomain_set.members, strict=False)}
    places = [by_id[item.id] for item in kept] if subdomain_set.members else []
    numbers = {old: new for new, old in enumerate(sorted({place.subdomain for place in places}))}
    first: dict[int, int] = {}
    members = [
        replace(
            place,
            subdomain=numbers[place.subdomain],
            representative=first.setdefault(place.representative, at),
        )
        for at, place in enumerate(places)
    ]
    subdomains = [
        replace(part, typical_items=[item for item in part.typical_items if item in present])
        for part in (subdomain_set.subdomains[old] for old in numbers)
    ]
    return replace(
        subdomain_set,
        id=set_id,
        item_set_id=item_set_id,
        affinity_id=None,
        subdomains=subdomains,
        members=members,
    )
