"""Scores that were computed elsewhere, stored as a pass that ran no model."""

from collections.abc import Sequence

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.benchmarks import get_benchmark
from harmony_assets.pipeline.naming import safe_name
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store import names, passes
from harmony_assets.store.passes import Pass, ScoredItem


def store_scores(session: Session, model: str, benchmark: str, items: Sequence[ScoredItem]) -> Pair:
    """`items` are in the benchmark's order. The pair is then materialized like any other."""
    pair, loaded = Pair(safe_name(model), benchmark), get_benchmark(session, benchmark)
    if len(items) != len(loaded.items):
        raise HarmonyError(
            f"{model} has {len(items):,} scores, and {benchmark} has {len(loaded.items):,} items.\n"
            "Give one score for each item."
        )
    known = names.models(session.store).get(pair.model) or Model(pair.model, None, content_id("name", model))
    names.save_model(session.store, known)
    identity = known.checkpoint_id, loaded.item_set_id, "imported", "", "{}"
    record = Pass(content_id(*identity, items), *identity)
    passes.add_items(session.store, record, 0, items)
    passes.link_import(session.store, pair.model, pair.benchmark, record.id)
    return pair
