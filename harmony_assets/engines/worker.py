"""What runs on a Dask worker. It reads the checkpoint, and writes to no workspace."""

import pickle
import threading
import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import get_worker

from harmony_assets.engines.jobs import Job, ModelCache, T, Task
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import PASS_VERSION, ModelIdentity, ModelSettings, Precision, Prompt
from harmony_assets.models.registry import backend_for
from harmony_assets.settings.workspace import switch_off_telemetry

RELEASE = f"{version('harmony-assets')} (pass {PASS_VERSION})"

_models = ModelCache()
_turn = threading.Lock()  # one task at a time, however many threads the worker has


def request_for(job: Job[Any], positions: Sequence[int]) -> bytes:
    """A range of a job, packed for `serve`.

    It is opaque to Dask, so that its scheduler needs no Harmony and its logs show no item's text.
    """
    model = replace(job.model, hold=nullcontext)
    return _packed(_run, job.task, model, job.settings, list(map(job.prompt_at, positions)))


def request_for_precisions(source: str, settings: ModelSettings) -> bytes:
    """The question of which precisions the worker's device offers, packed for `serve`. It loads no model."""
    return _packed(_precisions, source, settings)


def _packed(*call: object) -> bytes:
    return zlib.compress(pickle.dumps(call), 1)


def serve(release: str, request: bytes) -> list[Any]:
    """Run one request, and return its results.

    Its module, name and arguments must stay, so that any two releases can tell that they differ.
    """
    try:
        if release != RELEASE:
            raise HarmonyError(
                f"It has Harmony {RELEASE}, and this run has {release}.\n"
                "Install the same release on both, and restart the worker."
            )
        function, *arguments = pickle.loads(zlib.decompress(request))
        return list(function(*arguments))
    except HarmonyError as error:
        kind = TransientError if isinstance(error, TransientError) else HarmonyError
        failure = kind(f"On the Dask worker at {get_worker().ip}: {error}")
    raise failure  # out here, or Dask would keep the first error's frames, and the model that they hold


def _precisions(source: str, settings: ModelSettings) -> Sequence[Precision]:
    switch_off_telemetry()
    return backend_for(source, settings, Path(get_worker().local_directory)).precisions()


def _run(task: Task[T], model: ModelIdentity, settings: ModelSettings, prompts: list[Prompt]) -> list[T]:
    switch_off_telemetry()
    backend = backend_for(model.source, settings, Path(get_worker().local_directory))
    with _turn:
        loaded = _models.get(model, settings, lambda: backend.load(backend.resolve_on_worker(model)))
        return list(task(loaded, prompts))
