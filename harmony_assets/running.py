"""Scoring pairs to the end, for the CLI and the Python API."""

from collections.abc import Sequence
from dataclasses import dataclass

from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.assessment import stale_pairs
from harmony_assets.pipeline.delivery import deliver
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Result
from harmony_assets.store.results import load_results


@dataclass(frozen=True)
class Scored:
    results: list[Result]  # in the order asked for
    failures: dict[Pair, HarmonyError]
    undelivered: list[str]  # why MLflow does not have everything yet

    def raise_failures(self) -> None:
        """One message for each distinct cause."""
        causes = {str(error): pair for pair, error in reversed(self.failures.items())}
        if causes:
            raise HarmonyError("\n".join(f"{pair}: {cause}" for cause, pair in reversed(causes.items())))


def score_pairs(session: Session, pairs: Sequence[Pair]) -> Scored:
    """Pairs that are up to date come from the store, without Dagster or torch being imported."""
    failures: dict[Pair, HarmonyError] = {}
    if stale := stale_pairs(session, pairs):
        from harmony_assets.defs.instance import open_instance
        from harmony_assets.defs.launch import materialize_pairs

        with open_instance(session.workspace) as instance:
            failures = {pair: error for pair, error in materialize_pairs(session, instance, stale) if error}
    undelivered = deliver(session)
    session.store.publish()
    return Scored(
        results_of(session, [pair for pair in pairs if pair not in failures]), failures, undelivered
    )


def results_of(session: Session, pairs: Sequence[Pair]) -> list[Result]:
    stored = load_results(session.store, [pair.model for pair in pairs], [pair.benchmark for pair in pairs])
    by_pair = {Pair(result.model, result.benchmark): result for result in stored}
    return [by_pair[pair] for pair in pairs if pair in by_pair]  # one may have been forgotten meanwhile
