"""Every id that a pair's stages will produce, worked out before any of them runs."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from harmony_assets.benchmarks.answers import measured_on
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.method.divisions import why_untested
from harmony_assets.method.settings import CLUSTERING_VERSION, METHOD_VERSION, GraphSettings
from harmony_assets.models.base import PASS_VERSION, Capability
from harmony_assets.models.registry import backend_setting, pass_capabilities
from harmony_assets.models.served.endpoint import is_served
from harmony_assets.pipeline.benchmarks import get_benchmark, only_imported
from harmony_assets.pipeline.given_sets import GROUPS, lay_over, named_set, required_groups
from harmony_assets.pipeline.marks import marked_pass, marking_for
from harmony_assets.pipeline.mlflow_models import with_files
from harmony_assets.pipeline.models import get_model
from harmony_assets.pipeline.precision import pass_precision
from harmony_assets.pipeline.served.fitting import fitted
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.similarity import similarity_id
from harmony_assets.records import Model
from harmony_assets.settings.config import Config
from harmony_assets.store.names import load_item_set
from harmony_assets.store.passes import Import, Pass, find_import, find_pass
from harmony_assets.store.results import Pointer
from harmony_assets.store.subdomains import SubdomainSet, group_set_id, has_subdomain_set

SERVED_PRECISION = "as served"
_FEWEST_GROUPS = 3  # that make a served model's subdomains; with fewer, the items' words do


@dataclass(frozen=True)
class Pair:
    """A model's name and a benchmark's slug: one cell of the grid."""

    model: str
    benchmark: str

    def __str__(self) -> str:
        return f"{self.model} on {self.benchmark}"


@dataclass(frozen=True)
class ModelPass:
    """A model, and the record of its pass over a benchmark, which need not have been run yet."""

    model: Model
    record: Pass

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def capabilities(self) -> Set[Capability]:
        """What its model can do. An imported pass, which has no precision, has no model to run."""
        return pass_capabilities(self.record.settings) if self.record.precision else frozenset()


@dataclass(frozen=True)
class Plan:
    """A pair's inputs and settings, and from them the id of everything that its stages store."""

    pair: Pair
    benchmark: Benchmark
    config: Config
    scores: ModelPass
    items: tuple[Item, ...]  # those that have scores: an import or a judge may lack some of the benchmark's
    imported: Import | None = None
    features: ModelPass | None = None  # whose distributions give the subdomains, if any do
    frozen_set: SubdomainSet | None = None  # the named set, laid over these items
    text_similarity: str | None = None  # its id, where the items' text gives the subdomains
    clustering_version: int = CLUSTERING_VERSION
    written: ModelPass | None = (
        None  # whose outputs `scores` is made from, where the model writes or is served
    )
    fitted: Benchmark | None = None  # the benchmark as the model's server is asked it, if that differs

    @property
    def asked(self) -> Benchmark:
        """The benchmark under the protocol of the pair's own pass. A stand-in's has the usual one."""
        return self.fitted or self.benchmark

    @property
    def own(self) -> ModelPass:
        """The pass that the pair's model runs, or that was imported."""
        return self.written or self.scores

    @property
    def item_set_id(self) -> str:
        return self.scores.record.item_set_id

    @property
    def accuracy(self) -> str:
        return (self.imported and self.imported.accuracy) or self.asked.accuracy

    @property
    def metric(self) -> str:
        logged = self.imported and self.imported.accuracy
        return measured_on(self.benchmark.spec.metric or logged or self.asked.metric)

    @property
    def flags(self) -> dict[str, str]:
        """The caveats of an import that are known before its scores are looked at."""
        flags, covered, whole = {}, len(self.items), len(self.benchmark.items)
        if covered < whole and self.imported:
            flags["partial"] = f"Partial: the log has {covered:,} of the {whole:,} items."
        return flags | (self.imported.flags if self.imported else {})

    @property
    def approximate(self) -> bool:
        """Whether there are too many items for a matrix of all their divergences."""
        return len(self.benchmark.items) > self.config.graph.exact_items

    @property
    def graph(self) -> GraphSettings:
        """The settings, with those that play no part in this pair at their defaults."""
        usual = GraphSettings()
        graph = replace(self.config.graph, exact_items=self._exact_items(usual.exact_items))
        if not self.text_similarity:
            return replace(graph, similarity="predictive", embedding_model=usual.embedding_model)
        model = graph.embedding_model if graph.similarity == "embeddings" else usual.embedding_model
        return replace(graph, damping=usual.damping, embedding_model=model)

    @property
    def divergence_key(self) -> tuple[str, str] | None:
        """What the divergences are made from, and how. None: the subdomains are groups, or frozen."""
        if self.features:
            owner, kind = self.features.id, content_id(self.graph.applied_damping, METHOD_VERSION)
        elif self.text_similarity:
            owner, kind = self.benchmark.item_set_id, self.text_similarity
        else:
            return None
        return owner, content_id(kind, "sketch") if self.approximate else kind

    @property
    def affinity_id(self) -> str | None:
        ranking = ["scaled"] if self.approximate and self.clustering_version > 1 else []  # of neighbours
        return self.divergence_key and content_id(self.divergence_key, self.graph, METHOD_VERSION, *ranking)

    @property
    def frozen_set_id(self) -> str | None:
        return self.frozen_set.id if self.frozen_set else None

    @property
    def group_set_id(self) -> str:
        return group_set_id(self.item_set_id)

    @property
    def clustered_set_id(self) -> str | None:
        """The id of the subdomains of all the benchmark's items. Pairs that lack some items share them."""
        if not self.divergence_key:
            return None
        version = [self.clustering_version] if self.clustering_version > 1 else []
        return content_id(self.affinity_id, self.config.clustering, *version)

    @property
    def subdomain_set_id(self) -> str:
        if whole := self.clustered_set_id:
            same = self.item_set_id == self.benchmark.item_set_id
            return whole if same else content_id(whole, self.item_set_id)
        return self.frozen_set_id or self.group_set_id

    @cached_property
    def sets(self) -> dict[str, str]:
        """The subdomain set of each result that the pair gets, by role."""
        grouped = (self.divergence_key or self.frozen_set_id) and len({item.group for item in self.items}) > 1
        return {"main": self.subdomain_set_id, **({"groups": self.group_set_id} if grouped else {})}

    @property
    def pointers(self) -> dict[str, Pointer]:
        # Every role depends on the main set, whose near-duplicates are shuffled together.
        shared = (
            self.scores.id,
            self.metric,
            self.accuracy,
            len(self.benchmark.skipped),
            self.subdomain_set_id,
            *self.flags.values(),
        )
        return {
            role: Pointer(
                content_id(*shared, set_id, self.config.statistics, METHOD_VERSION), self._source(set_id)
            )
            for role, set_id in self.sets.items()
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The method's settings that shape this pair's results."""
        return self.config.model_copy(update={"graph": self.graph}).model_dump(
            include={"statistics", "graph", "clustering"} if self.divergence_key else {"statistics"}
        )

    def _exact_items(self, usual: int) -> int:
        """`graph.exact_items` as it goes into ids: one value for all that choose the same path."""
        n = len(self.benchmark.items)
        return min(usual, n - 1) if self.approximate else max(usual, n)

    def _source(self, set_id: str) -> str:
        if set_id == self.frozen_set_id:
            return f"frozen:{self.benchmark.spec.subdomains}"
        if set_id == self.group_set_id:
            return "groups"
        if self.features is None:
            return (
                "ngrams" if self.graph.similarity == "ngrams" else f"embeddings:{self.graph.embedding_model}"
            )
        return "own" if self.features.model == self.scores.model else f"model:{self.features.model.name}"


@dataclass(frozen=True)
class PairInputs:
    """What a pair's names stand for now."""

    pair: Pair
    model: Model
    benchmark: Benchmark
    imported: Import | None
    stand_in: Model | None  # whose distributions give the subdomains, in place of the model's own


def plan_pair(session: Session, pair: Pair) -> Plan:
    return make_plan(session, look_up(session, pair))


def look_up(session: Session, pair: Pair) -> PairInputs:
    """Resolve the pair's names. One typed into Dagster's UI, or whose files changed, is stored anew."""
    model, benchmark = get_model(session, pair.model), get_benchmark(session, pair.benchmark)
    imported, spec = find_import(session.store, pair.model, pair.benchmark), benchmark.spec
    if not imported:
        if spec.is_logged:
            raise only_imported(spec)
        model = with_files(session, model)
    stand_in = None if spec.subdomains else spec.subdomains_from
    return PairInputs(
        pair,
        model,
        benchmark,
        imported,
        with_files(session, get_model(session, stand_in)) if stand_in else None,
    )


def make_plan(session: Session, inputs: PairInputs) -> Plan:
    """Work out the pair's ids. It only reads the store.

    Subdomains that an earlier Harmony stored are kept: finding them again could need the model.
    """
    plan = _fresh_plan(session, inputs)
    for version in range(1, CLUSTERING_VERSION):
        earlier = replace(plan, clustering_version=version)
        if earlier.clustered_set_id and has_subdomain_set(session.store, earlier.clustered_set_id):
            return earlier
    return plan


def _fresh_plan(session: Session, inputs: PairInputs) -> Plan:
    pair, model, benchmark, imported = inputs.pair, inputs.model, inputs.benchmark, inputs.imported
    served, asked = not imported and is_served(model.source), benchmark
    if served:
        asked = fitted(session, model, benchmark)
    if imported:
        scores, items = ModelPass(model, imported.record), _covered(session, pair, benchmark, imported.record)
    else:
        scores, items = _model_pass(session, model, pair, asked), benchmark.items
        _check_answerable(scores, pair, asked)
    plan = Plan(pair, benchmark, session.config, scores, items, imported, fitted=asked)
    if not imported and (marking := marking_for(model, asked)):
        marked = marked_pass(scores.record, asked.protocol.name, asked.protocol.fingerprint, marking)
        if marking.scorer or served:  # once it has run, the items that failed are known
            marked = find_pass(session.store, marked.id) or marked
            items = _covered(session, pair, benchmark, marked)
        plan = replace(plan, written=scores, scores=ModelPass(model, marked), items=items)
    if benchmark.spec.subdomains == GROUPS:
        required_groups(pair.benchmark, benchmark.items, benchmark.item_set_id)
        return plan
    if name := benchmark.spec.subdomains:
        frozen = named_set(session.store, name)
        return replace(plan, frozen_set=lay_over(frozen, pair.benchmark, items, plan.item_set_id))
    if stand_in := inputs.stand_in:
        features = _model_pass(session, stand_in, pair, benchmark)
        if "distributions" not in features.capabilities:
            raise HarmonyError(
                f"{stand_in.name} gives no distributions, so no subdomains can be found from it.\n"
                "Give --subdomains-from a model's folder or hub id."
            )
        return replace(plan, features=features)
    kind = session.config.graph.similarity
    if served and kind == "predictive" and not _has_usable_groups(benchmark):
        kind = "ngrams"
        graph = replace(session.config.graph, similarity="ngrams")
        plan = replace(plan, config=session.config.model_copy(update={"graph": graph}))
    if kind != "predictive" and (
        not benchmark.spec.is_logged or all(item.question for item in benchmark.items)
    ):
        return replace(plan, text_similarity=similarity_id(session, kind))
    return replace(plan, features=scores) if "distributions" in scores.capabilities else plan


def _has_usable_groups(benchmark: Benchmark) -> bool:
    sizes = Counter(item.group for item in benchmark.items)
    return len(sizes) >= _FEWEST_GROUPS and not why_untested(sizes.values())


def _check_answerable(scores: ModelPass, pair: Pair, benchmark: Benchmark) -> None:
    """Refuse a benchmark with a kind of item that the model's back end cannot answer."""
    if "generate" not in scores.capabilities and benchmark.protocol.generation:
        kind = "written answers" if benchmark.protocol.style == "written" else "open-ended items"
        raise HarmonyError(
            f"{pair.model} cannot write responses, and {pair.benchmark} has {kind}.\n"
            "Score it on a multiple-choice benchmark."
        )
    if "loglikelihood" not in scores.capabilities and not benchmark.protocol.generation:
        raise HarmonyError(
            f"{pair.model} gives no log-likelihoods, and {pair.benchmark} has multiple-choice items.\n"
            "Give --style written, or score it on an open-ended benchmark."
        )


def _covered(session: Session, pair: Pair, benchmark: Benchmark, record: Pass) -> tuple[Item, ...]:
    """The benchmark's items that a pass has scores for."""
    if record.item_set_id == benchmark.item_set_id:
        return benchmark.items
    if record.item_set_id not in session.item_sets:
        session.item_sets[record.item_set_id] = tuple(load_item_set(session.store, record.item_set_id))
    items, now = session.item_sets[record.item_set_id], {item.id: item for item in benchmark.items}
    # A later log may have said more of a logged item, and was checked to agree with it.
    same = (item.id in now if benchmark.spec.is_logged else now.get(item.id) == item for item in items)
    if not all(same):
        raise HarmonyError(
            f"The items of {pair.benchmark} have changed since the scores of {pair.model} were stored.\n"
            "Import its results again."
        )
    return items


def _model_pass(session: Session, model: Model, pair: Pair, benchmark: Benchmark) -> ModelPass:
    if model.source is None:
        raise HarmonyError(
            f"{model.name} has stored scores but no weights, so it cannot be run on {pair.benchmark}.\n"
            "Name a model by its folder or its hub id."
        )
    options, protocol = session.config.model, benchmark.protocol
    settings = {"max_length": options.max_length, "version": PASS_VERSION, **backend_setting(model.source)}
    if served := is_served(model.source):
        settings["max_length"] = None
    elif model.thinks and protocol.chat and not protocol.generation:
        settings["thinking"] = False  # passes without this scored the choices as reasoning

    # An answer pattern changes no response. But the first release stored the responses under it.
    ways = [(protocol.name, protocol.fingerprint), *([benchmark.asking] if benchmark.asking else [])]
    identities = [
        (model.checkpoint_id, benchmark.item_set_id, *way, canonical_json(settings)) for way in ways
    ]

    def records(precision: str) -> list[Pass]:
        return [Pass(content_id(*identity, precision), *identity, precision) for identity in identities]

    whole, *shared = records(SERVED_PRECISION if served else pass_precision(session, model, records))
    return ModelPass(model, shared[0] if shared and not find_pass(session.store, whole.id) else whole)
