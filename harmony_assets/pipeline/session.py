"""What the pairs scored in one go share: the workspace, the settings, and one loaded model or a cluster."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.engines.jobs import Job, ModelCache, T, run_job
from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import IN_MEMORY, Backend, LoadedModel, ModelIdentity, ModelSettings
from harmony_assets.models.registry import backend_for
from harmony_assets.models.served.meter import Meter
from harmony_assets.records import Model
from harmony_assets.settings.config import load_config
from harmony_assets.settings.workspace import Workspace, switch_off_telemetry
from harmony_assets.store.database import Store
from harmony_assets.store.locks import Lease

if TYPE_CHECKING:
    from harmony_assets.engines.cluster import Cluster


@dataclass(frozen=True)
class Progress:
    """What is being done now. `done` and `total` count items, where the stage has any."""

    stage: str
    done: int = 0
    total: int | None = None
    pair: str | None = None  # given when work on another pair begins


class Session:
    """One command's or one run's view of a workspace.

    A model or benchmark is looked up once in a session, so all its stages see the same one.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        overrides: Mapping[str, object] | None = None,
        *,
        restore_arrays: bool = False,
    ) -> None:
        switch_off_telemetry()
        self.workspace = Workspace.find(home)
        self.config = load_config(self.workspace.config_file, overrides)
        self.workspace.create()
        self.store = Store(self.workspace.home)
        self.lease = Lease()
        self.meter = Meter(self.config.server.budget)
        self.restore_arrays = restore_arrays
        self.report: Callable[[Progress], None] = lambda progress: None
        self.models: dict[str, Model] = {}
        self.checkpoints: dict[str, ModelIdentity] = {}  # by source
        self.benchmarks: dict[str, Benchmark] = {}
        self.item_sets: dict[str, tuple[Item, ...]] = {}  # of imported passes, by id
        self.delivery_due = 0.0  # on the monotonic clock. Until then, steps leave their results in the outbox
        self.meanwhile: Callable[[], object] = lambda: None  # what was put off, to be done during a long pass
        self.refused: list[str] = []  # the places in MLflow that it could not write to
        self._loaded = ModelCache()

    def backend(self, source: str, settings: ModelSettings | None = None) -> Backend:
        """The back end of the model named `source`: by default under the configured settings."""
        return backend_for(source, settings or self.config.model, self.store.arrays.folder)

    def is_borrowed(self, name: str) -> bool:
        """Whether this is a model that the session's caller has in memory."""
        source = self.models[name].source if name in self.models else None
        return source in self.checkpoints and source.startswith(IN_MEMORY)

    def load_model(self, model: ModelIdentity, settings: ModelSettings | None = None) -> LoadedModel:
        """The model, loaded in this process. It is kept until another is asked for."""
        backend = self.backend(model.source, settings)

        def load() -> LoadedModel:
            self.report(Progress("loading the model"))
            return backend.load(model)

        return self._loaded.get(model, backend.settings, load)

    def running(self, job: Job[T]) -> AbstractContextManager[Iterator[list[T]]]:
        """The job's results in order, as many at a time as arrive together: from the cluster, if any."""
        if (backend := self.backend(job.model.source, job.settings)).remote:
            return closing(run_job(backend.load(job.model), job, whole=True))
        if not job.model.source.startswith(IN_MEMORY) and self.cluster:
            return closing(self.cluster.run(job))
        return closing(run_job(self.load_model(job.model, job.settings), job))

    @cached_property
    def cluster(self) -> "Cluster | None":
        """The configured cluster, if any. Dask is imported only once there is work for it."""
        dask = self.config.dask
        if not dask.scheduler:
            return None
        if not (find_spec("dask") and find_spec("distributed")):
            raise HarmonyError(
                "harmony.toml has dask.scheduler, but Dask is not installed.\n"
                "Install Harmony with its extra, as in pip install '.[dask]', or remove that setting."
            )
        from harmony_assets.engines.cluster import Cluster

        return Cluster(dask.scheduler, dask.patience_seconds)
