"""Where one workspace stands in a Dagster project: its names there, and its grid of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg

from harmony_assets.defs.resources import MODEL_POOL
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session

NAMESPACE = "harmony"
WORKSPACE_TAG, NAMESPACE_TAG = ".dagster/harmony_home", ".dagster/harmony_namespace"  # the UI hides these


@dataclass(frozen=True)
class Placement:
    """What every definition is built for. The defaults are those of Harmony's own location and commands."""

    prefix: tuple[str, ...] = ()  # of asset keys, and of the names of ops, jobs and sensors
    home: str | None = None  # None: HARMONY_HOME
    namespace: str = NAMESPACE  # the resource's key, and the start of the names of the grid and the groups
    pool: str | None = MODEL_POOL  # of the assets that may load a model

    def name(self, name: str) -> str:
        """The name of an op, a job or a sensor."""
        return "_".join([*self.prefix, name])

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, name])

    def keys(self, *names: str) -> list[dg.AssetKey]:
        return [self.key(name) for name in names]

    @property
    def io_manager_key(self) -> str:
        return self.name("harmony_io_manager")

    @property
    def models(self) -> str:
        return f"{self.namespace}_models"

    @property
    def benchmarks(self) -> str:
        return f"{self.namespace}_benchmarks"

    @property
    def grid(self) -> dg.MultiPartitionsDefinition:
        return dg.MultiPartitionsDefinition(
            {
                "model": dg.DynamicPartitionsDefinition(name=self.models),
                "benchmark": dg.DynamicPartitionsDefinition(name=self.benchmarks),
            }
        )

    def add_to_grid(self, instance: dg.DagsterInstance, cells: Sequence[Pair]) -> None:
        instance.add_dynamic_partitions(self.models, list(dict.fromkeys(pair.model for pair in cells)))
        instance.add_dynamic_partitions(
            self.benchmarks, list(dict.fromkeys(pair.benchmark for pair in cells))
        )

    def session(self, resources: Any) -> Session:
        """This workspace's session, from a context's resources. A run made in process has it already."""
        resource = getattr(resources, self.namespace)
        return resource if isinstance(resource, Session) else resource(self.home)

    def step_session(
        self, context: dg.OpExecutionContext | dg.AssetExecutionContext | dg.AssetCheckExecutionContext
    ) -> Session:
        """The session of a step. Its run is marked as this workspace's, so that no other forgets it."""
        session = self.session(context.resources)
        if not (tags := self.run_tags(session)).items() <= context.run.tags.items():
            context.instance.add_run_tags(context.run.run_id, tags)
        return session

    def run_tags(self, session: Session) -> dict[str, str]:
        return {WORKSPACE_TAG: str(session.workspace.home), NAMESPACE_TAG: self.namespace}


OWN = Placement()
# By workspace, what `dagster_definitions` has placed in this process. `score` in a team's step runs those.
MERGED: dict[Path, Placement] = {}


@dataclass(frozen=True)
class Host:
    """The Dagster in which a runner makes its runs."""

    instance: dg.DagsterInstance
    place: Placement = OWN
    outer_run: str | None = None  # the id of the run whose step makes them


def partition_key(pair: Pair) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"model": pair.model, "benchmark": pair.benchmark})


def pair_of(context: dg.AssetExecutionContext) -> Pair:
    return Pair(**context.multi_partition_key.keys_by_dimension)


def pair_at(key: str) -> Pair:
    benchmark, _, model = key.partition("|")
    return Pair(model, benchmark)
