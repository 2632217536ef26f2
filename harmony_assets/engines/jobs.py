"""A job for a model, the tasks that it can hold, and running one in this process."""

import gc
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from harmony_assets.models.base import Batch, LoadedModel, ModelIdentity, ModelSettings, Prompt
from harmony_assets.models.registry import backend_name

# No batch crosses a multiple of this, so a pass has the same batches however its ranges are dealt out.
RANGE_ITEMS = 256
_MEMORY_SAMPLE_SECONDS = 0.05

T = TypeVar("T")
Task = Callable[[LoadedModel, Sequence[Prompt]], Iterator[T]]  # a module's own function: it travels by name


@dataclass(frozen=True)
class Job(Generic[T]):
    """A task, to be run on each range of the prompts at `positions`."""

    task: Task[T]
    model: ModelIdentity
    settings: ModelSettings
    positions: range
    prompt_at: Callable[[int], Prompt]


@dataclass(frozen=True)
class BatchResult:
    """A batch, and what it cost the process that ran it."""

    batch: Batch
    seconds: float
    device: str
    fallback_reason: str | None
    peak_bytes: int
    peak_device_bytes: int


class ModelCache:
    """Keeps the last model that was loaded. Asking for another frees it first."""

    def __init__(self) -> None:
        self._loaded: tuple[object, LoadedModel] | None = None

    def get(
        self, model: ModelIdentity, settings: ModelSettings, load: Callable[[], LoadedModel]
    ) -> LoadedModel:
        key = backend_name(model.source), model.id, settings
        if self._loaded and self._loaded[0] != key:
            self._loaded = None
            gc.collect()
        if self._loaded is None:
            self._loaded = key, load()
        return self._loaded[1]


@dataclass(frozen=True)
class _Coming(Sequence[Prompt]):
    """Prompts that are being prepared. A task waits as it reads them, so the wait counts as its time."""

    future: Future[Sequence[Prompt]]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        return self.future.result()[index]

    def __iter__(self) -> Iterator[Prompt]:
        yield from self.future.result()


def ranges(positions: range) -> list[range]:
    """The positions, cut at the multiples of RANGE_ITEMS wherever they start."""
    first = (positions.start // RANGE_ITEMS + 1) * RANGE_ITEMS
    cuts = [positions.start, *range(first, positions.stop, RANGE_ITEMS), positions.stop]
    return [range(start, stop) for start, stop in pairwise(cuts) if start < stop]


def run_job(model: LoadedModel, job: Job[T], *, whole: bool = False) -> Generator[list[T], None, None]:
    """Run the job here, by ranges or `whole`. Each result comes alone, where a cluster gives a range's."""

    def prompts_at(positions: range) -> Sequence[Prompt]:
        prompts = list(map(job.prompt_at, positions))
        return prompts if job.task is token_scores else model.prepare(prompts)

    if whole:
        yield from ([result] for result in job.task(model, prompts_at(job.positions)))
        return
    # While the device works on one range, a thread renders and tokenises the next.
    with ThreadPoolExecutor(1, "harmony-prompts") as pool:
        coming = (_Coming(pool.submit(prompts_at, part), len(part)) for part in ranges(job.positions))
        for prompts, _ in pairwise(chain(coming, [None])):
            yield from ([result] for result in job.task(model, prompts or ()))


def scores_and_distributions(model: LoadedModel, prompts: Sequence[Prompt]) -> Iterator[BatchResult]:
    """A task: the prompts' outputs, with their predictive distributions."""
    return _measured(model, prompts, distributions=True)


def scores_only(model: LoadedModel, prompts: Sequence[Prompt]) -> Iterator[BatchResult]:
    """A task: the prompts' outputs alone."""
    return _measured(model, prompts, distributions=False)


def token_scores(model: LoadedModel, prompts: Sequence[Prompt]) -> Iterator[list[NDArray[np.float32]]]:
    """A task: for each prompt, the token scores of each option's text."""
    for prompt in prompts:
        yield [model.token_scores(prompt.item_id, text) for text in prompt.options]


def _measured(model: LoadedModel, prompts: Sequence[Prompt], *, distributions: bool) -> Iterator[BatchResult]:
    """The model's batches, each with its cost. The time that the caller spends between them is left out."""
    with _peak_memory() as peak:
        began = time.monotonic()
        for batch in model.run(prompts, distributions=distributions):
            seconds = time.monotonic() - began
            yield BatchResult(
                batch, seconds, model.device, model.fallback_reason, peak(), model.peak_device_bytes
            )
            began = time.monotonic()


@contextmanager
def _peak_memory() -> Iterator[Callable[[], int]]:
    """A function for this process's most resident bytes so far. The system keeps only an all-time peak."""
    import psutil

    process, over, peak = psutil.Process(), threading.Event(), 0

    def sample() -> int:
        nonlocal peak
        peak = max(peak, int(process.memory_info().rss))
        return peak

    def keep_sampling() -> None:
        while not over.wait(_MEMORY_SAMPLE_SECONDS):
            sample()

    thread = threading.Thread(target=keep_sampling, daemon=True)
    thread.start()
    try:
        yield sample
    finally:
        over.set()
        thread.join()
