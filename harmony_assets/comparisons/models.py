"""Comparing two models from their results, in the store or in the team's MLflow. No model runs."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from harmony_assets.benchmarks.answers import MARKING_VERSION
from harmony_assets.comparison_records import BenchmarkComparison, Comparison
from harmony_assets.comparisons.gates import Demand, refuse_unmatched
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.pipeline.given_sets import GROUPS, find_set, lay_over, required_groups
from harmony_assets.pipeline.marks import mark_responses, marked_pass, marking_of
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.request import NotScoredError, known_benchmark, known_model
from harmony_assets.pipeline.session import Session
from harmony_assets.store import passes
from harmony_assets.store.forget import record_uses
from harmony_assets.store.frozen import FrozenSet
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import ScoredPair, scored_pairs
from harmony_assets.store.scorecards import Scorecard, from_bytes, load_scorecard, to_bytes
from harmony_assets.store.subdomains import SubdomainSet, load_subdomain_set
from harmony_assets.store.watched import reviewed_on
from harmony_assets.weak_spots.stage import ensure_spots

Held = ScoredPair | Scorecard  # a result in the store, or one from MLflow


@dataclass(frozen=True)
class _Side:
    """A model's name, and its results by benchmark. One that was logged without a scorecard is None."""

    model: str
    results: Mapping[str, Held | None]


def compare_models(
    session: Session,
    baseline: str,
    candidate: str,
    benchmarks: Sequence[str] = (),
    subdomains: str | None = None,
    demands: Sequence[Demand] = (),
) -> Comparison:
    """Compare a candidate with a baseline on these benchmarks, or on all that either has a result for."""
    frozen = (
        find_set(session.store, subdomains) if subdomains and subdomains != GROUPS else subdomains or None
    )
    first, second = sides = _side(session, baseline), _side(session, candidate)
    offered = sorted({*first.results, *second.results})
    slugs = dict.fromkeys([_slug(session, text, offered) for text in benchmarks] or offered)
    if not slugs:
        raise NotScoredError(
            f"Neither {first.model} nor {second.model} has a result.\nRun `harmony score` first."
        )
    compared, problems = [], {}
    for slug in slugs:
        ours, theirs = first.results.get(slug), second.results.get(slug)
        comparison = (
            _compare(session, (ours, theirs), frozen, len(slugs), demands)
            if ours and theirs
            else _lack(sides, slug)
        )
        if isinstance(comparison, str):
            problems[slug] = comparison
        else:
            compared.append(comparison)
    if not problems:
        refuse_unmatched(demands, compared)
    settings = session.config.regression
    return Comparison(first.model, second.model, tuple(compared), problems, settings.alpha, settings.min_drop)


def compare_pairs(
    session: Session,
    pairs: tuple[ScoredPair, ScoredPair],
    subdomains: SubdomainSet,
    source: str,
    comparisons: int,
) -> BenchmarkComparison | str:
    """`compare_scorecards` for two stored results."""
    from harmony_assets.comparisons.scorecards import compare_scorecards

    cards = _scorecards(session, pairs)
    return compare_scorecards(cards, subdomains, source, session.config.regression, comparisons)


def _side(session: Session, text: str) -> _Side:
    """A model's stored results. One that the workspace does not know is looked for in the team's MLflow."""
    try:
        model = known_model(session, text)
    except NotScoredError as error:
        if not session.workspace.tracking_uri:
            raise
        from harmony_assets.tracking.logged import fetch_results

        experiment = session.config.mlflow.experiment
        unknown, _, way_out = str(error).rpartition("\n")
        try:
            logged = fetch_results(session.workspace, experiment, text)
        except TransientError as outage:
            raise NotScoredError(f"{unknown} {outage}") from None
        if logged is None:
            raise NotScoredError(
                f'{unknown} Nor has the MLflow experiment "{experiment}".\n{way_out}'
            ) from None
        logging.getLogger(__name__).warning(f"{logged.model} is read from MLflow: {logged.origin}.")
        return _Side(logged.model, logged.scorecards)
    return _Side(model, {pair.benchmark: pair for pair in scored_pairs(session.store, [model])})


def _slug(session: Session, text: str, offered: Sequence[str]) -> str:
    """The benchmark that `text` names: in the workspace, or else among the results from MLflow."""
    if text in offered:
        return text
    samples = [slug for slug in offered if slug.split(".")[0] == text]
    with suppress(*([NotScoredError] if len(samples) == 1 else [])):
        return known_benchmark(session.store, text)
    return samples[0]


def _lack(sides: Sequence[_Side], slug: str) -> str:
    if absent := dict.fromkeys(side.model for side in sides if slug not in side.results):
        return (
            f"There is no result of {' or '.join(absent)} on {slug}.\n"
            "Score it, or choose the benchmarks with -b."
        )
    older = dict.fromkeys(side.model for side in sides if side.results[slug] is None)
    return (
        f"An earlier Harmony logged {' and '.join(older)} on {slug}, without the items' scores.\n"
        "Run `harmony show` and `harmony deliver` in the workspace that scored it."
    )


def _scorecards(session: Session, results: tuple[Held, Held]) -> tuple[Scorecard, Scorecard]:
    """Both results' scorecards. Beside one from MLflow, a stored one has hashes for its text too."""
    first, second = results
    if isinstance(first, ScoredPair):
        ensure_spots(session, [Pair(first.model, first.benchmark)])
        if isinstance(second, ScoredPair):
            first, second = _marked_like(session, first, second), _marked_like(session, second, first)
            return load_scorecard(session.store, first), load_scorecard(session.store, second)

    def hashed(held: Held) -> Scorecard:
        if isinstance(held, Scorecard):
            return held
        return from_bytes(to_bytes(load_scorecard(session.store, held)), held.model)

    return hashed(first), hashed(second)


def _marked_like(session: Session, pair: ScoredPair, other: ScoredPair) -> ScoredPair:
    """The pair with today's marks for its responses, if the other has those and it has an earlier Harmony's.

    So an upgrade in the middle of a training run leaves no gap in its reviews.
    """
    store, own, marking = session.store, marking_of(pair.pass_settings), marking_of(other.pass_settings)
    if not marking or marking.version != MARKING_VERSION or (own and own.version >= marking.version):
        return pair
    stored = passes.find_pass(store, pair.pass_id)
    written = stored and passes.find_pass(store, stored.written_id or stored.id)
    if (
        not written
        or written.item_set_id != pair.item_set_id
        or (pair.fingerprint, pair.precision) != (other.fingerprint, other.precision)
    ):
        return pair
    record = marked_pass(written, pair.protocol, pair.fingerprint, marking)
    record_uses(store, pair.model, pair.benchmark, [record.id])
    mark_responses(session, record, load_item_set(store, written.item_set_id), private=pair.private)
    marked = replace(pair, pass_id=record.id, pass_settings=record.settings)
    return replace(marked, metric=other.metric, accuracy_metric=other.accuracy_metric)


def _compare(
    session: Session,
    results: tuple[Held, Held],
    frozen: FrozenSet | str | None,
    comparisons: int,
    demands: Sequence[Demand],
) -> BenchmarkComparison | str:
    """The comparison, or why there is none. `frozen` may be the word for the data's groups."""
    from harmony_assets.comparisons.scorecards import compare_scorecards

    cards = _scorecards(session, results)
    (first, second), items = (card.pair for card in cards), cards[0].items
    try:
        if isinstance(frozen, str):
            chosen, source = required_groups(first.benchmark, items, first.item_set_id), GROUPS
        elif frozen:
            chosen = lay_over(frozen, first.benchmark, items, first.item_set_id)
            source = f"frozen:{frozen.name}"
        # Two checkpoints that a watched run has compared get its subdomains, so that both name the same.
        elif watched := reviewed_on(session.store, first.model, second.model, first.benchmark):
            chosen, source = load_subdomain_set(session.store, watched[0]) or cards[0].subdomains, watched[1]
        else:
            chosen = cards[0].subdomains
            source = f"model:{first.model}" if first.subdomain_source == "own" else first.subdomain_source
    except HarmonyError as error:
        return str(error)
    compared = compare_scorecards(cards, chosen, source, session.config.regression, comparisons, demands)
    return compared if isinstance(compared, str) else compared.renamed(cards[0].given_names)
