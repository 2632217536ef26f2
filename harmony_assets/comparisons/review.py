"""Reviewing a watched checkpoint against its predecessor and its run's baseline, from the store alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from harmony_assets.benchmarks.items import Item
from harmony_assets.comparison_records import Comparison, Review
from harmony_assets.comparisons.frozen import division_of, series_set_name
from harmony_assets.comparisons.models import compare_pairs
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.method.settings import METHOD_VERSION
from harmony_assets.pipeline import given_sets
from harmony_assets.pipeline.assessment import assess_on
from harmony_assets.pipeline.given_sets import GROUPS, required_groups
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Membership
from harmony_assets.store import outbox, watched
from harmony_assets.store.database import Store
from harmony_assets.store.frozen import entries, load_frozen, save_divisions
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import Pointer, ScoredPair, scored_pairs
from harmony_assets.store.subdomains import SubdomainSet, load_subdomain_set
from harmony_assets.store.watched import members, membership
from harmony_assets.tracking.links import delivery_target


@dataclass(frozen=True)
class Reviewed:
    """A pair's current review, and whether it had to be computed."""

    review: Review
    cache_key: str  # for `announce_review`
    computed: bool


@dataclass(frozen=True)
class _Case:
    """All that one review is made from."""

    member: Membership
    pair: ScoredPair
    against: dict[str, ScoredPair]  # under "predecessor" and "baseline"
    cache_key: str


def stale_reviews(session: Session, series: str) -> list[Pair]:
    """The run's scored pairs whose review is missing or out of date, the latest checkpoint first."""
    done = watched.announced_cache_keys(session.store, series)
    return [
        Pair(case.pair.model, case.pair.benchmark)
        for case in reversed(list(_cases(session, series)))
        if done.get((case.pair.model, case.pair.benchmark)) != case.cache_key
    ]


def review_pair(session: Session, pair: Pair) -> Reviewed | None:
    """Bring the pair's review up to date, and queue it for MLflow. None if its model is not watched."""
    store = session.store
    if (member := membership(store, pair.model)) is None:
        return None
    with store.lock(f"review-{content_id(member.series)}"):
        case = _case(session, member.series, pair)
        computed = (
            watched.announced_cache_keys(store, member.series).get((pair.model, pair.benchmark))
            != case.cache_key
        )
        if computed:
            review, reference = _review(session, case)
            review = _with_record(review, *watched.recorded(store, pair.model, pair.benchmark))
            watched.save_review(store, review, reference, case.cache_key, case.pair.result_id)
            outbox.requeue(store, delivery_target(session.workspace), pair.model, pair.benchmark)
        stored = watched.load_review(store, pair.model, pair.benchmark)
    if stored is None:
        raise TransientError(f"The result of {pair} changed during its review.\nMaterialize it again.")
    return Reviewed(stored, case.cache_key, computed)


def _case(session: Session, series: str, pair: Pair) -> _Case:
    for case in _cases(session, series):
        if Pair(case.pair.model, case.pair.benchmark) == pair:
            return case
    raise HarmonyError(f"{pair} has no result to review.\nMaterialize the assets above regressions too.")


def _cases(session: Session, series: str) -> Iterator[_Case]:
    """A case for each scored pair of the run, the earliest first, in a fixed number of queries."""
    run = members(session.store, series)
    models = {name for member in run for name in (member.model, member.baseline) if name}
    scored: dict[str, dict[str, ScoredPair]] = {model: {} for model in models}
    for pair in scored_pairs(session.store, list(models)):
        scored[pair.model][pair.benchmark] = pair
    sets = {text: _set_identity(session.store, text) for text in {m.subdomains for m in run} if text}
    settings = session.config.regression.model_dump()
    latest: dict[str, ScoredPair] = {}
    for member in run:
        pinned = scored[member.baseline] if member.baseline and member.baseline != member.model else {}
        for slug, pair in scored[member.model].items():
            others = {"predecessor": latest.get(slug), "baseline": pinned.get(slug)}
            against = {role: other for role, other in others.items() if other}
            cache_key = content_id(
                pair.result_id,
                {role: (other.model, other.result_id) for role, other in against.items()},
                member.benchmarks,
                member.subdomains and sets[member.subdomains],
                settings,
                METHOD_VERSION,
            )
            yield _Case(member, pair, against, cache_key)
            latest[slug] = pair


def _set_identity(store: Store, text: str) -> object:
    """What stands for a frozen set in a cache key: its divisions, or the reason why it cannot be found."""
    if text == GROUPS:
        return text
    if held := [entry for entry in entries(store) if entry.name == text]:
        return held
    try:
        return [division.id for division in given_sets.find_set(store, text).benchmarks]
    except TransientError:
        raise
    except HarmonyError as error:
        return str(error)


def _review(session: Session, case: _Case) -> tuple[Review, Pointer | None]:
    """The review, and a pointer to the pair's result on the run's frozen subdomains if there are any."""
    pair, settings = case.pair, session.config.regression
    identity = pair.model, pair.benchmark, case.member.series
    items = load_item_set(session.store, pair.item_set_id)
    try:
        subdomains, source = _reference_set(session.store, case, items)
    except TransientError:
        raise
    except HarmonyError as error:
        return Review(*identity, None, {}, (str(error),)), None
    reference = Pointer(assess_on(session, pair, items, subdomains), source) if subdomains.members else None
    shared_by = max(case.member.benchmarks, 1) * len({other.model for other in case.against.values()})
    comparisons, problems = {}, []
    for role, other in case.against.items():
        changes = compare_pairs(session, (other, pair), subdomains, source, shared_by)
        if isinstance(changes, str):
            problems.append(changes)
            continue
        comparisons[role] = Comparison(
            other.model, pair.model, (changes,), {}, settings.alpha, settings.min_drop
        )
    return Review(*identity, None, comparisons, tuple(problems)), reference


def _with_record(review: Review, recorded: Mapping[str, Comparison], notes: tuple[str, ...]) -> Review:
    """The review with the regressions that were `recorded` before. One stands until it is tested again."""
    fallen = {role: before for role, before in recorded.items() if before.outcome == "regressed"}
    if standing := {role: before for role, before in fallen.items() if role not in review.comparisons}:
        note = f"The regression against {_baselines(standing)} stands from earlier results."
        return replace(review, comparisons=review.comparisons | standing, notes=(note,))
    if review.outcome == "regressed":
        return review
    if fallen:
        notes = (f"Earlier results had shown a regression against {_baselines(fallen)}.",)
    return replace(review, notes=notes)


def _baselines(comparisons: Mapping[str, Comparison]) -> str:
    return " and ".join(dict.fromkeys(comparison.baseline for comparison in comparisons.values()))


def _reference_set(store: Store, case: _Case, items: Sequence[Item]) -> tuple[SubdomainSet, str]:
    """The run's frozen subdomains. A run that has none for these items yet gets this pair's."""
    pair = case.pair
    if case.member.subdomains == GROUPS:
        return required_groups(pair.benchmark, items, pair.item_set_id), GROUPS
    if case.member.subdomains:
        chosen = given_sets.find_set(store, case.member.subdomains)
    else:
        name = series_set_name(case.member.series)
        chosen = load_frozen(store, name, pair.benchmark)
        if not given_sets.covering(chosen, pair.benchmark, items):
            own = load_subdomain_set(store, pair.subdomain_set_id)
            if own and own.absent_reason:
                return own, "own"
            save_divisions(store, name, [division_of(store, pair)])
            chosen = load_frozen(store, name, pair.benchmark)
    return given_sets.lay_over(chosen, pair.benchmark, items, pair.item_set_id), f"frozen:{chosen.name}"
