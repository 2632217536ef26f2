"""The second stage: from distributions, or the items' text, to divergences and the affinity graph.

The graph is stored. The divergences, and a large benchmark's neighbours, are only cached: whatever needs
them once they are evicted makes them again, and that can run the model.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.settings import GraphSettings
from harmony_assets.pipeline.inference import run_pass
from harmony_assets.pipeline.leases import working_on
from harmony_assets.pipeline.plan import Plan
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.similarity import (
    item_divergences,
    item_sketch,
    predictive_divergences,
    reporter,
    similarity_id,
)
from harmony_assets.store.arrays import DamagedArraysError
from harmony_assets.store.subdomains import Graph, find_graph, save_graph

if TYPE_CHECKING:
    from harmony_assets.method.large.neighbourhood import Neighbourhood
    from harmony_assets.method.large.sketch import Sketch


def build_graph(session: Session, plan: Plan) -> bool:
    """Store the pair's affinity graph, if its subdomains need one. Returns whether it had to be built."""
    with working_on(session, plan):
        if not (plan.divergence_key and plan.affinity_id) or find_graph(session.store, plan.affinity_id):
            return False
        if plan.approximate:
            _check_reading(plan)
            sketch = load_sketch(session, plan)
            neighbourhood = _search(session, plan, sketch)
            _cached(session, plan, plan.affinity_id, neighbourhood.to_rows)  # for the clustering's refits
            affinity = neighbourhood.affinity(sketch, plan.graph.neighbours)
            rows, columns, weights = affinity.edges()
            apart = sketch.paired(rows, columns)
        else:
            from harmony_assets.method.affinity import build_affinity

            divergences = load_divergences(session, plan)
            affinity = build_affinity(divergences, [item.key for item in plan.benchmark.items], plan.graph)
            rows, columns, weights = affinity.edges()
            apart = divergences[rows, columns]
        graph = Graph(
            plan.affinity_id, plan.divergence_key[0], affinity.tau, affinity.distinct, affinity.components
        )
        edges = {"position": rows, "neighbour": columns, "affinity": weights, "divergence": apart}
        save_graph(session.store, graph, edges)
        return True


def load_divergences(session: Session, plan: Plan) -> Floats:
    """A row per item: of the divergences, or for an approximate plan of their sketch."""
    assert plan.divergence_key
    return _cached(session, plan, plan.divergence_key[1], lambda: _compute_divergences(session, plan))


def load_sketch(session: Session, plan: Plan) -> "Sketch":
    from harmony_assets.method.large.sketch import Sketch

    return Sketch(load_divergences(session, plan), signed=plan.features is not None)


def load_neighbourhood(session: Session, plan: Plan, sketch: "Sketch", graph: Graph) -> "Neighbourhood":
    """The neighbours that an approximate plan's graph was built from."""
    from harmony_assets.method.large.neighbourhood import Neighbourhood

    rows = _cached(session, plan, graph.id, lambda: _search(session, plan, sketch).to_rows())
    return Neighbourhood.from_rows(rows, graph.tau)


def pair_divergences(session: Session, plan: Plan, graph: GraphSettings, among: Ints | None = None) -> Floats:
    """The divergences under other graph settings: of the benchmark's items, or of those at `among`.

    Past `graph.exact_items` they are the sketch's estimates, and are given for no more items than that.
    """
    plan, n = _with_settings(session, plan, graph), len(plan.benchmark.items if among is None else among)
    if not plan.approximate:
        divergences = load_divergences(session, plan)
        return divergences if among is None else divergences[np.ix_(among, among)]
    if among is None or n > session.config.graph.exact_items:
        raise HarmonyError(
            f"That takes the divergence of every two of {n:,} items, more than graph.exact_items.\n"
            f"Raise it, if there is {_exact_memory(n)} of memory."
        )
    return load_sketch(session, plan).among(among)


def _with_settings(session: Session, plan: Plan, graph: GraphSettings) -> Plan:
    """The plan under other graph settings. Predictive similarity is its stand-in's, or else its model's."""
    plan = replace(plan, config=plan.config.model_copy(update={"graph": graph}))
    if graph.similarity != "predictive":
        kind = similarity_id(session, graph.similarity, graph.embedding_model)
        return replace(plan, features=None, text_similarity=kind)
    if plan.features is None and "distributions" not in plan.scores.capabilities:
        raise HarmonyError(
            f"The scores of {plan.pair} came without distributions.\nName a stand-in with --subdomains-from."
        )
    return replace(plan, features=plan.features or plan.own, text_similarity=None)


def _check_reading(plan: Plan) -> None:
    if plan.graph.reading == "direct":
        n = len(plan.benchmark.items)
        raise HarmonyError(
            f"The direct reading joins every two items, and {plan.pair.benchmark} has {n:,}: "
            "more than graph.exact_items.\nUse the default reading, take a sample with --limit, "
            f"or raise graph.exact_items, if there is {_exact_memory(n)} of memory."
        )


def _exact_memory(n: int) -> str:
    return f"about {2 + 14 * n**2 / 1e9:,.0f} GB"


def _search(session: Session, plan: Plan, sketch: "Sketch") -> "Neighbourhood":
    from harmony_assets.method.large.neighbourhood import find_neighbourhood

    keys = [item.key for item in plan.benchmark.items]
    return find_neighbourhood(sketch, keys, plan.graph, reporter(session, "finding neighbours"))


def _cached(session: Session, plan: Plan, kind: str, compute: Callable[[], Floats]) -> Floats:
    """A matrix with a row per item: from the cache, or else computed and cached."""
    assert plan.divergence_key
    arrays, owner, n = session.store.arrays, plan.divergence_key[0], len(plan.benchmark.items)
    cached = arrays.divergences(owner, kind)

    def load_or_compute() -> Floats:
        with session.store.lock(f"divergences-{owner}"), arrays.pinned(cached.folder):
            if cached.rows == n:
                return cached.load(n)
            matrix = compute()
            cached.keep(0)
            arrays.trim(session.config.cache.gigabytes, matrix.nbytes)
            cached.append(matrix, 0)
            return matrix

    for _ in range(2):  # the matrix may be damaged, and then the distributions too
        with suppress(DamagedArraysError):
            return load_or_compute()
    return load_or_compute()


def _compute_divergences(session: Session, plan: Plan) -> Floats:
    items, arrays, graph = plan.benchmark.items, session.store.arrays, plan.graph
    if plan.features is None:
        compute = item_sketch if plan.approximate else item_divergences
        return compute(session, graph.similarity, items, graph.embedding_model)
    rows = arrays.distributions(plan.features.id)
    with arrays.pinned(rows.folder):
        run_pass(session, plan.features, plan.benchmark, distributions=True)
        report = reporter(session, "comparing items")
        report(0, len(items))
        shards, keys = rows.whole(len(items)), [item.key for item in items]
        if not plan.approximate:
            return predictive_divergences(session, shards, keys, graph.applied_damping)
        from harmony_assets.method.large.sketch import sketch_distributions

        return sketch_distributions(shards, damping=graph.applied_damping, keys=keys, report=report)
