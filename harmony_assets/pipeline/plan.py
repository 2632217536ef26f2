"""Every id that a pair's stages will produce, worked out before any of them runs."""

from dataclasses import dataclass
from typing import Any

from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.inference.outputs import PASS_VERSION
from harmony_assets.method.settings import METHOD_VERSION
from harmony_assets.pipeline.benchmarks import get_benchmark
from harmony_assets.pipeline.frozen import lay_over, named_set
from harmony_assets.pipeline.groups import GROUPS, group_set_id, required_groups
from harmony_assets.pipeline.models import get_model
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.settings.config import Config
from harmony_assets.store import passes
from harmony_assets.store.passes import Pass
from harmony_assets.store.results import Pointer
from harmony_assets.store.subdomains import has_subdomain_set, save_subdomain_set


@dataclass(frozen=True)
class Pair:
    """A model's name and a benchmark's slug: one cell of the grid."""

    model: str
    benchmark: str

    def __str__(self) -> str:
        return f"{self.model} on {self.benchmark}"


@dataclass(frozen=True)
class ModelPass:
    model: Model
    record: Pass

    @property
    def id(self) -> str:
        return self.record.id


@dataclass(frozen=True)
class Plan:
    pair: Pair
    benchmark: Benchmark
    config: Config
    scores: ModelPass
    features: ModelPass | None  # whose distributions give the subdomains; None: they are groups, or frozen
    frozen_set_id: str | None = None

    @property
    def affinity_id(self) -> str | None:
        return content_id(self.features.id, self.config.graph, METHOD_VERSION) if self.features else None

    @property
    def group_set_id(self) -> str:
        return group_set_id(self.benchmark.item_set_id)

    @property
    def subdomain_set_id(self) -> str:
        if self.features:
            return content_id(self.affinity_id, self.config.clustering)
        return self.frozen_set_id or self.group_set_id

    @property
    def sets(self) -> dict[str, str]:
        """The subdomain set of each result that the pair gets, by role."""
        grouped = (self.features or self.frozen_set_id) and len(
            {item.group for item in self.benchmark.items}
        ) > 1
        return {"main": self.subdomain_set_id, **({"groups": self.group_set_id} if grouped else {})}

    @property
    def pointers(self) -> dict[str, Pointer]:
        # Every role depends on the main set, whose near-duplicates are shuffled together.
        benchmark = self.benchmark
        shared = (
            self.scores.id,
            benchmark.metric,
            benchmark.accuracy,
            len(benchmark.skipped),
            self.subdomain_set_id,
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
        return self.config.model_dump(
            include={"statistics", "graph", "clustering"} if self.features else {"statistics"}
        )

    def _source(self, set_id: str) -> str:
        if set_id == self.frozen_set_id:
            return f"frozen:{self.benchmark.spec.subdomains}"
        if self.features is None or set_id == self.group_set_id:
            return "groups"
        return "own" if self.features.model == self.scores.model else f"model:{self.features.model.name}"


def make_plan(session: Session, pair: Pair) -> Plan:
    model, benchmark = get_model(session, pair.model), get_benchmark(session, pair.benchmark)
    imported = passes.imported_pass(session.store, pair.model, pair.benchmark)
    if imported and imported.item_set_id != benchmark.item_set_id:
        raise HarmonyError(
            f"The items of {pair.benchmark} have changed since the scores of {pair.model} were stored.\n"
            "Store its scores on the new items."
        )
    scores = ModelPass(model, imported) if imported else _model_pass(session, model, pair, benchmark)
    if benchmark.spec.subdomains == GROUPS:
        required_groups(pair.benchmark, benchmark.items, benchmark.item_set_id)
        return Plan(pair, benchmark, session.config, scores, None)
    if name := benchmark.spec.subdomains:
        return Plan(
            pair, benchmark, session.config, scores, None, _frozen_set_id(session, name, pair, benchmark)
        )
    features = None if imported else scores
    if donor := benchmark.spec.subdomains_from:
        features = _model_pass(session, get_model(session, donor), pair, benchmark)
    return Plan(pair, benchmark, session.config, scores, features)


def _frozen_set_id(session: Session, name: str, pair: Pair, benchmark: Benchmark) -> str:
    """The set is stored here, so that the stages find it and cluster nothing."""
    found = lay_over(named_set(session.store, name), pair.benchmark, benchmark.items, benchmark.item_set_id)
    if not has_subdomain_set(session.store, found.id):
        save_subdomain_set(session.store, found)
    return found.id


def _model_pass(session: Session, model: Model, pair: Pair, benchmark: Benchmark) -> ModelPass:
    if model.source is None:
        raise HarmonyError(
            f"{model.name} has stored scores but no weights, so it cannot be run on {pair.benchmark}.\n"
            "Name a model by its folder or its hub id."
        )
    options, protocol = session.config.model, benchmark.protocol
    settings = canonical_json({"max_length": options.max_length, "version": PASS_VERSION})
    identity = model.checkpoint_id, benchmark.item_set_id, protocol.name, protocol.fingerprint, settings
    return ModelPass(model, Pass(content_id(*identity, options.precision), *identity, options.precision))
