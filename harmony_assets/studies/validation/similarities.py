"""What a validation compares: a benchmark's known structure, and each similarity's divergences on it."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from harmony_assets.analysis.base import late
from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.settings import GraphSettings
from harmony_assets.pipeline.benchmarks import read_benchmark
from harmony_assets.pipeline.graph import pair_divergences
from harmony_assets.pipeline.plan import Plan
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.pipeline.similarity import embedder, item_divergences, similarity_id
from harmony_assets.tabular.table import plain

Role = Literal["reference", "paraphrase", "lookalike"]


_ROLES: dict[str, Role] = {
    "reference": "reference",
    "paraphrase": "paraphrase",
    "lookalike": "lookalike",
    "distractor": "lookalike",
}
# BERTScore's cost grows with the square of all the words, so a long item counts as up to four.
_SHORT_ITEM_WORDS, _MOST_WEIGHT = 60, 4
_ITEMS_PER_GROUP = 100
_FEWEST_GROUPS = 4
_bertscore_f1 = late(__package__, "stats:bertscore_f1")  # that module needs scikit-learn


@dataclass(frozen=True, eq=False)
class KnownStructure:
    """The items on which similarities are compared, with their groups and their paraphrases."""

    positions: Ints  # in the benchmark
    items: tuple[Item, ...]
    groups: list[str]  # one for each item, or none if there are not two
    compared: Ints  # see `comparisons`
    notes: tuple[str, ...]


def known_structure(session: Session, plan: Plan) -> KnownStructure:
    """A sample of the pair's benchmark, with what is known of it and notes on what that can test."""
    whole, name = plan.benchmark.items, plan.pair.benchmark
    words = sum(len(item.text.split()) for item in whole) / len(whole)
    weight = min(max(words / _SHORT_ITEM_WORDS, 1), _MOST_WEIGHT)
    positions = sample_groups(whole, int(session.config.validation.max_items / weight))
    items = tuple(whole[position] for position in positions)
    written = _written_roles(session, plan.benchmark)
    roles = [_ROLES.get(plain(written.get(item.id) or "")) for item in items]
    compared = comparisons([item.family for item in items], roles)
    groups = [item.group or "" for item in items] if len({item.group for item in items} - {None}) > 1 else []
    unknown = sum(bool(written.get(item.id)) and not role for item, role in zip(items, roles, strict=True))
    sampled, every = len(set(groups)), len({item.group for item in whole} - {None})
    within = f", in {sampled} of its {every} groups" if 0 < sampled < every else ""
    notes = (
        len(items) < len(whole)
        and f"The similarities are compared on {len(items):,} of the {len(whole):,} items of {name}{within}.",
        unknown
        and f"Items of {name} whose role is not reference, paraphrase or lookalike, and is ignored: "
        f"{unknown:,}.",
        not len(compared)
        and any(item.family for item in items)
        and f"Paraphrases are not tested on {name}: that takes its file, with a column `role`, and a family "
        "that has a reference, a paraphrase and a lookalike.",
        _choices_give_it_away(items, compared)
        and f"In {name}, a paraphrase has its reference's choices and a look-alike does not. Every "
        "similarity reads the choices, so a high share need not mean that it follows the question.",
    )
    return KnownStructure(
        np.array(positions), items, groups, compared, tuple(str(note) for note in notes if note)
    )


def sample_groups(items: Sequence[Item], size: int) -> list[int]:
    """The positions of at most `size` items, in order. Where there are groups, only items that have one.

    A plain sample of MMLU would leave a few items in each of 57 groups, which no clustering can find. So
    this takes fewer groups, the full ones first, and whole families as far as they fit.
    """
    pools: dict[str | None, list[int]] = defaultdict(list)
    for position, item in enumerate(items):
        pools[item.group].append(position)
    if len(pools.keys() - {None}) > 1:
        pools.pop(None, None)
    if sum(map(len, pools.values())) <= size:
        return sorted(position for pool in pools.values() for position in pool)
    ranked = sorted(pools, key=lambda group: (-min(len(pools[group]), _ITEMS_PER_GROUP), content_id(group)))
    chosen = [pools[group] for group in ranked[: max(size // _ITEMS_PER_GROUP, _FEWEST_GROUPS)]]
    taken: list[int] = []
    for done, pool in enumerate(sorted(chosen, key=len)):
        drawn = sorted(pool, key=lambda at: (content_id(items[at].family or items[at].id), items[at].id))
        taken += drawn[: (size - len(taken)) // (len(chosen) - done)]
    return sorted(taken)


def comparisons(families: Sequence[str | None], roles: Sequence[Role | None]) -> Ints:
    """Every test of a paraphrase against a look-alike, with shape (count, 4).

    A row is a family's number, and the positions of its reference, a paraphrase and a look-alike.
    """
    members: dict[str, dict[Role, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, (family, role) in enumerate(zip(families, roles, strict=True)):
        if family is not None and role is not None:
            members[family][role].append(position)
    rows = [
        (number, reference, paraphrase, lookalike)
        for number, family in enumerate(members.values())
        for reference in family["reference"]
        for paraphrase in family["paraphrase"]
        for lookalike in family["lookalike"]
    ]
    return np.array(rows, dtype=np.int64).reshape(-1, 4)


def _written_roles(session: Session, benchmark: Benchmark) -> dict[str, str | None]:
    """Each item's `role` in the benchmark's file, by id.

    The file is read again with that column for its groups, so every format works.
    """
    spec = benchmark.spec
    if spec.is_logged or spec.dataset in CATALOG or not any(item.family for item in benchmark.items):
        return {}
    again = replace(spec.without(("limit", "seed")), group_column="role", subjects=(), shots=0)
    try:
        return {item.id: item.group for item in read_benchmark(session, again).items}
    except HarmonyError:  # it has no such column, or is gone
        return {}


def _choices_give_it_away(items: Sequence[Item], compared: Ints) -> bool:
    """Whether most paraphrases share their reference's choices while the look-alike does not."""
    choices = [frozenset(item.choices) for item in items]
    telling = sum(choices[own] == choices[same] != choices[other] for _, own, same, other in compared)
    return telling > len(compared) / 2


@dataclass(frozen=True)
class Source:
    """Where a similarity's divergences come from."""

    identity: str  # stands for the weights behind it
    graph: GraphSettings
    encoder: str | None
    divergences: Callable[[], Floats]  # among the known items


def find_source(session: Session, plan: Plan, known: KnownStructure, name: str) -> Source:
    """The source of the similarity `name`.

    If its divergences cannot be had, a HarmonyError is raised now or when they are asked for.
    """
    graph = _graph(replace(session.config.graph, exact_items=plan.graph.exact_items), name)
    if name in ("predictive", "direct"):
        if plan.features is None and "distributions" not in plan.scores.capabilities:
            origin = "were imported" if plan.imported else "came without distributions and"
            raise HarmonyError(f"The scores {origin} without a stand-in. See `--subdomains-from`.")
        identity = (plan.features or plan.own).id
        return Source(identity, graph, None, lambda: pair_divergences(session, plan, graph, known.positions))
    if not all(item.question for item in known.items):
        raise HarmonyError("The items were imported without their text.")
    if name == "bertscore":
        return _bertscore(session, known, graph)
    encoder = graph.embedding_model if name == "embeddings" else None
    return Source(
        similarity_id(session, name), graph, encoder, lambda: item_divergences(session, name, known.items)
    )


def _graph(own: GraphSettings, name: str) -> GraphSettings:
    """The workspace's graph settings for a similarity. A τ set by hand is kept only for its own."""
    graph = replace(own, similarity="predictive", reading="direct" if name == "direct" else "default")
    if name in ("ngrams", "embeddings", "bertscore"):
        graph = replace(graph, similarity="ngrams" if name == "ngrams" else "embeddings")
    return graph if graph == own and name != "bertscore" else replace(graph, tau=None)


def _bertscore(session: Session, known: KnownStructure, graph: GraphSettings) -> Source:
    if other := session.config.validation.bertscore_model:
        session, graph = copy.copy(session), replace(graph, embedding_model=other)
        session.config = session.config.model_copy(update={"graph": graph})

    def divergences() -> Floats:
        tokens = embedder(session).token_vectors([item.text for item in known.items])
        session.report(Progress("matching tokens"))
        return np.asarray(1 - _bertscore_f1(tokens))

    return Source(similarity_id(session, "embeddings"), graph, graph.embedding_model, divergences)
