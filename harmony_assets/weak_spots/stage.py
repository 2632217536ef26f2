"""The stage that finds a pair's weak spots and its verdict, from the store alone. No model runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from harmony_assets.analysis.model_facts import Facts, model_facts
from harmony_assets.analysis.suspects import Voters, load_voters, suspects
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.settings import StatisticsSettings
from harmony_assets.pipeline.assessment import adopt_results, compute_results, has_results
from harmony_assets.pipeline.plan import Pair, Plan
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Cause, FoundSpots
from harmony_assets.store import outbox, passes, results, spots
from harmony_assets.store.bulk import Answering, harmonies, load_scores, places_in
from harmony_assets.store.families import families_of
from harmony_assets.store.names import load_item_set, load_tags, tags_hash
from harmony_assets.store.spots import SearchKey, StoredSearch
from harmony_assets.store.subdomains import has_subdomain_set
from harmony_assets.tracking.links import delivery_target
from harmony_assets.weak_spots.verdict import SpotEvidence, conclude

if TYPE_CHECKING:
    from harmony_assets.weak_spots.describe import SpotFinder

SPOTS_VERSION = 1  # raise it when the same inputs would give other spots
# A search is made again once there are this many times the other models that it saw. For every new model,
# a large workspace would have to search and log all its pairs again.
_MORE_MODELS = 1.25

# The features of the items that a session searched last: the models on one benchmark share them.
_finders: WeakKeyDictionary[Session, tuple[object, "SpotFinder"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class SearchInputs:
    """All that a pair's search reads, whether its result is only planned or already stored."""

    key: SearchKey
    group_result_id: str | None
    pass_id: str
    item_set_id: str
    subdomain_set_id: str
    n: int
    metric: str
    accuracy_metric: str
    settings: StatisticsSettings


def search_inputs(plan: Plan) -> SearchInputs:
    pointers = plan.pointers
    return SearchInputs(
        SearchKey(plan.pair.model, plan.pair.benchmark, pointers["main"].result_id),
        pointers["groups"].result_id if "groups" in pointers else None,
        plan.scores.id,
        plan.item_set_id,
        plan.subdomain_set_id,
        len(plan.items),
        plan.metric,
        plan.accuracy,
        plan.config.statistics,
    )


def assess_pair(session: Session, plan: Plan) -> bool:
    """A pair's last stage: its results, and its verdict from them and its spots. Whether any was computed."""
    computed = compute_results(session, plan)
    searched = find_spots(session, search_inputs(plan))
    adopt_results(session, plan)  # last, so that nobody reads a result that has no verdict yet
    return computed or searched


def is_current(session: Session, plan: Plan) -> bool:
    """Whether none of the pair's stages has anything to do."""
    with session.store.reading():
        return (
            not session.restore_arrays
            and has_results(session, plan)
            and has_spots(session, search_inputs(plan))
        )


def search_id(session: Session, pair: SearchInputs) -> str:
    """A hash of all that the pair's stored search was made from."""
    search = spots.find_search(session.store, pair.key)
    return content_id(pair.key, search and (search.cache_key, search.other_passes))


def find_spots(session: Session, pair: SearchInputs) -> bool:
    """Bring the pair's spots up to date, and its verdict if it has a result. Returns whether it searched."""
    store = session.store
    with store.lock(f"spots-{content_id(pair.key)}"):
        with store.reading():
            known, cache_key = spots.find_search(store, pair.key), _cache_key(session, pair)
            voters = load_voters(session, pair.key.benchmark)
            others = _others(voters, model_facts(session), pair.key.model)
        stale = known is None or known.cache_key != cache_key or _outgrown(known, others)
        if known and known.verdict and not stale:
            return False
        search = _search(session, pair, voters, others) if stale else None
        with store.transaction(derived=True):
            if search:
                spots.save_search(store, pair.key, cache_key, [other.pass_id for other in others], search)
            _conclude(session, pair)
    return stale


def has_spots(session: Session, pair: SearchInputs) -> bool:
    """Whether the pair has a verdict from spots of its present scores and tags."""
    known = spots.find_search(session.store, pair.key)
    return bool(known and known.verdict and known.cache_key == _cache_key(session, pair))


def ensure_spots(session: Session, pairs: Iterable[Pair]) -> None:
    """Bring the spots of stored results up to date, with the tags and the other models that there now are."""
    with session.store.reading():
        stored = [
            inputs
            for pair in sorted(set(pairs), key=attrgetter("benchmark", "model"))
            if (inputs := _stored(session, pair))
        ]
        voters = {slug: load_voters(session, slug) for slug in {inputs.key.benchmark for inputs in stored}}
        facts = model_facts(session)
        due = [
            inputs
            for inputs in stored
            if _is_due(session, inputs, _others(voters[inputs.key.benchmark], facts, inputs.key.model))
        ]
    for inputs in due:
        find_spots(session, inputs)
    if due:
        session.store.publish()


def refresh_all_spots(session: Session) -> None:
    ensure_spots(session, [Pair(*pair) for pair in harmonies(session.store)])


def search_older_results(session: Session) -> None:
    """Results that an earlier Harmony stored gain their spots, and with those their verdicts."""
    ensure_spots(session, [Pair(*pair) for pair in spots.unsearched_pairs(session.store)])


def _stored(session: Session, pair: Pair) -> SearchInputs | None:
    """The inputs of the search of a pair's stored result. None if it has no result."""
    rows = results.current_rows(session.store, pair.model, pair.benchmark)
    if (main := rows.get("main")) is None:
        return None
    return SearchInputs(
        SearchKey(pair.model, pair.benchmark, main["result_id"]),
        rows["groups"]["result_id"] if "groups" in rows else None,
        main["pass_id"],
        main["item_set_id"],
        main["subdomain_set_id"],
        main["n"],
        main["metric"],
        main["accuracy_metric"],
        StatisticsSettings(**main["settings"]["statistics"]),
    )


def _cache_key(session: Session, pair: SearchInputs) -> str:
    return content_id(tags_hash(session.store, pair.key.benchmark), SPOTS_VERSION)


def _others(voters: Voters, facts: Mapping[str, Facts], model: str) -> list[Answering]:
    """A pass of each other model on the same data. Checkpoints of the model's own run are not others."""
    own = (model, facts[model].run if model in facts else None)
    others = [
        answering
        for answering, origin in zip(voters.passes, voters.origins, strict=True)
        if origin not in own
    ]
    others.sort(key=lambda answering: answering.item_set_id == voters.item_set_id)
    return list({answering.model: answering for answering in others}.values())


def _is_due(session: Session, pair: SearchInputs, others: list[Answering]) -> bool:
    known = spots.find_search(session.store, pair.key)
    return not (known and has_spots(session, pair)) or _outgrown(known, others)


def _outgrown(known: StoredSearch, others: list[Answering]) -> bool:
    """Whether the other models have changed, or grown enough in number, since the search."""
    then, now = set(known.other_passes), {other.pass_id for other in others}
    return not then <= now or len(now) >= max(_MORE_MODELS * len(then), len(then) + 1)


def _search(session: Session, pair: SearchInputs, voters: Voters, others: list[Answering]) -> FoundSpots:
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    from harmony_assets.store.bulk import load_edges

    store = session.store
    session.report(Progress("looking for weak spots"))
    with store.reading():
        record = passes.find_pass(store, pair.pass_id)
        if not (record and record.items_done == pair.n and has_subdomain_set(store, pair.subdomain_set_id)):
            raise HarmonyError(
                f"The scores or the subdomains of {Pair(pair.key.model, pair.key.benchmark)} are missing or "
                "out of date.\nMaterialize the assets above this one too."
            )
        scores = spots.item_values(store, pair.pass_id, pair.metric)
        families = families_of(store, pair.item_set_id, pair.subdomain_set_id)
        outputs = spots.item_faults(store, pair.pass_id, pair.accuracy_metric)
        theirs, finder, graph = _others_scores(session, pair, others), _finder(session, pair), None
        if affinity_id := spots.predictive_graph(store, pair.subdomain_set_id):
            rows, columns, weights = load_edges(store, affinity_id)
            graph = sparse.csr_array((weights, (rows, columns)), shape=(pair.n, pair.n))
        places = places_in(store, pair.item_set_id, voters.item_set_id)
    faults: dict[Cause, np.ndarray] = {
        "cut-off replies": outputs["cut_off"],
        "unparsed answers": outputs["unparsed"],
        "cut-off prompts": outputs["truncated"],
    }
    if theirs is not None:
        faults["doubtful keys"] = _doubted(session, voters, places)
    with threadpool_limits(1):  # the products are too small to gain, and waiting threads take the other core
        return finder.find(scores, families, pair.settings, graph=graph, faults=faults, others=theirs)


def _finder(session: Session, pair: SearchInputs) -> "SpotFinder":
    from harmony_assets.weak_spots.describe import SpotFinder

    store, key = session.store, (pair.item_set_id, _cache_key(session, pair))
    if session not in _finders or _finders[session][0] != key:
        finder = SpotFinder(load_item_set(store, pair.item_set_id), load_tags(store, pair.key.benchmark))
        _finders[session] = key, finder
    return _finders[session][1]


def _others_scores(session: Session, pair: SearchInputs, others: list[Answering]) -> Floats | None:
    """(models, items), of the other models that have at least half of the pair's items."""
    scores = load_scores(session.store, others, pair.item_set_id) if others else np.empty((0, pair.n))
    scores = scores[np.isfinite(scores).mean(axis=1) >= 0.5]
    return scores if len(scores) else None


def _doubted(session: Session, voters: Voters, places: Ints) -> np.ndarray:
    """The items on which strong models agree against the key."""
    return np.isin(
        places, np.array([row["position"] for row in suspects(session, voters).tables["suspects"]])
    )


def _conclude(session: Session, pair: SearchInputs) -> None:
    """Store the pair's verdict from its spots, subdomains and groups, once all three are there."""
    store, key = session.store, pair.key
    ids = [key.result_id, *filter(None, [pair.group_result_id])]
    search, partitions = spots.find_search(store, key), results.load_partitions(store, ids)
    if search is None or len(partitions) < len(ids):
        return
    scores = [spot.score for spot in spots.load_spots(store, key)]
    evidence = SpotEvidence(scores, search.suspected, search.missable_gap, search.skip_reason)
    mean = results.load_outcome(store, key.result_id).metrics[pair.metric]
    spots.save_verdict(store, key, *conclude(evidence, partitions, mean, pair.settings.material_spread))
    outbox.requeue(store, delivery_target(session.workspace), key.model, key.benchmark)
