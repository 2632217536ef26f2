"""The first stage: one pass of the model gives the items' scores and their predictive distributions."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from harmony_assets.benchmarks.answers import Mark, mark_choices
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.lm_eval_tasks.marking import mark_scored
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.protocols import LM_EVAL_STYLE
from harmony_assets.engines import jobs
from harmony_assets.engines.jobs import BatchResult, Job
from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Batch, ItemOutput, ModelSettings, Precision, Prompt
from harmony_assets.pipeline.leases import passes_of, working_on
from harmony_assets.pipeline.marks import add_bits, known_sum, mark_responses, sample_pass_id
from harmony_assets.pipeline.models import find_checkpoint
from harmony_assets.pipeline.plan import ModelPass, Plan
from harmony_assets.pipeline.scorers import recorded_scorer
from harmony_assets.pipeline.served.sending import sending
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.store import names, passes, subdomains
from harmony_assets.store.arrays import SHARD_BYTES, Matrix

COMMIT_SECONDS = 20.0  # about the most work that a kill can lose, unless one batch takes longer
_OF_LETTERS = ("acc", "p_correct")


def run_passes(session: Session, plan: Plan) -> bool:
    """Run what is left of a pair's passes, and say whether a model had to be run.

    Distributions that the cache has evicted are made again only if something needs them.
    """
    arrays = session.store.arrays
    with working_on(session, plan):
        if session.restore_arrays:
            for work in passes_of(plan):
                arrays.distributions(work.id).verify()
        ran = plan.features is not None and _needs_distributions(session, plan, plan.features)
        if ran and plan.features:
            arrays.set_unfinished(plan.features.id, True)
            run_pass(session, plan.features, plan.benchmark, distributions=True)
        if plan.imported:
            return ran
        private = names.is_private(session.store, plan.benchmark.spec.dataset)
        if scorer := plan.asked.protocol.scorer:
            recorded_scorer(session, scorer).check_consent(private=private)
        ran = run_pass(session, plan.own, plan.asked, distributions=session.restore_arrays) or ran
        if plan.written:
            ran = run_further_samples(session, plan.written, plan.asked) or ran
            mark_responses(session, plan.scores.record, plan.benchmark.items, private=private)
        if not plan.asked.protocol.generation:
            add_bits(session, plan.scores.id, plan.asked)
        return ran


def run_further_samples(session: Session, first: ModelPass, benchmark: Benchmark) -> bool:
    """Write what is left of each item's samples after the first, and say whether anything was."""
    ran, count = False, benchmark.protocol.samples
    for draw in range(1, count):
        work = replace(first, record=replace(first.record, id=sample_pass_id(first.id, draw)))
        drawing = replace(benchmark, protocol=benchmark.protocol.drawing(draw))
        ran |= run_pass(session, work, drawing, distributions=False, derived=f"sample {draw + 1} of {count}")
    return ran


def run_pass(
    session: Session, work: ModelPass, benchmark: Benchmark, *, distributions: bool, derived: str = ""
) -> bool:
    """Carry a pass on from where it stopped, and say whether anything was left.

    With `distributions`, also make those that are missing, if the model gives any. Without, it is faster.
    `derived` names an audit's pass or a further sample's, for the progress line.
    """
    store, n = session.store, len(benchmark.items)
    arrays = store.arrays.distributions(work.id)
    has_distributions = distributions and "distributions" in work.capabilities

    def prompt_at(position: int) -> Prompt:
        return benchmark.protocol.render(benchmark.items[position])

    with store.lock(f"pass-{work.id}"), store.arrays.pinned(arrays.folder), ExitStack() as stack:
        record = passes.find_pass(store, work.id) or work.record
        start = arrays.keep(record.items_done) if has_distributions else record.items_done
        if start == n:
            return False
        model = find_checkpoint(session, work.model.source or work.model.name)
        if model.id != work.model.checkpoint_id:
            raise HarmonyError(
                f"The files of {work.model.name} changed while it was being scored.\nScore it again."
            )
        task = jobs.scores_and_distributions if has_distributions else jobs.scores_only
        private = names.is_private(store, benchmark.spec.dataset)
        model = stack.enter_context(sending(session, model, work.id, private=private))
        job = Job(task, model, model_settings(session, work.record), range(start, n), prompt_at)
        commits = _Commits(session, benchmark, record, start, arrays if has_distributions else None)
        stage = f"scoring ({derived})" if derived else "scoring"
        # Leaving the pool waits for a write that is under way, also after an error or Ctrl-C.
        with session.running(job) as arrivals, ThreadPoolExecutor(1, "harmony-writer") as pool:
            writer = _Writer(pool)
            for shard in _shards(_reported(session, stage, arrivals, job.positions, writer)):
                writer.begin(partial(commits.add, shard))
            writer.finish()
    return True


def model_settings(session: Session, record: passes.Pass) -> ModelSettings:
    """The configured settings, with the pass's own for those that shape its numbers."""
    precision = cast(Precision, record.precision)
    max_length = json.loads(record.settings)["max_length"]
    return replace(session.config.model, precision=precision, max_length=max_length)


def _needs_distributions(session: Session, plan: Plan, features: ModelPass) -> bool:
    """Whether the pass lacks distributions, and no stored result stands in for them."""
    store, n = session.store, len(plan.benchmark.items)
    stored = passes.find_pass(store, features.id)
    if stored and stored.items_done == n and store.arrays.distributions(features.id).rows == n:
        return False
    clustered = subdomains.has_subdomain_set(store, plan.clustered_set_id or "")
    compared = plan.divergence_key and store.arrays.divergences(*plan.divergence_key).rows == n
    return session.restore_arrays or not (clustered or compared)


class _Writer:
    """Writes in another thread while the model computes.

    One write at a time and in order, so none follows one that failed and memory stays bounded.
    """

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._last: Future[None] | None = None

    def begin(self, write: Callable[[], None]) -> None:
        self.finish()
        self._last = self._pool.submit(write)

    def check(self) -> None:
        """Raise the error of a write that has failed, without waiting for one that is under way."""
        if self._last and self._last.done():
            self.finish()

    def finish(self) -> None:
        if self._last:
            self._last.result()


def _reported(
    session: Session, stage: str, arrivals: Iterable[list[BatchResult]], positions: range, writer: _Writer
) -> Iterator[list[BatchResult]]:
    """Pass the arrivals on, reporting progress, and stop as soon as a write has failed."""
    done = positions.start
    session.report(Progress(stage, done, positions.stop))
    for arrival in arrivals:
        writer.check()
        session.meanwhile()
        done += sum(len(part.batch.items) for part in arrival)
        session.report(Progress(stage, done, positions.stop))
        yield arrival


def _shards(arrivals: Iterable[list[BatchResult]]) -> Iterator[list[BatchResult]]:
    """Whole batches, gathered until they are worth a commit."""
    shard: list[BatchResult] = []
    size = 0
    for arrival in arrivals:
        for part in arrival:
            shard.append(part)
            if part.batch.distributions is not None:
                size += part.batch.distributions.nbytes
            # Short of SHARD_BYTES, so that a shard is one file and a pass resumes at a batch's first item.
            if size >= SHARD_BYTES / 2:
                yield shard
                shard, size = [], 0
        if shard and sum(part.seconds for part in shard + arrival) >= COMMIT_SECONDS:  # after one more such
            yield shard
            shard, size = [], 0
    if shard:
        yield shard


@dataclass
class _Commits:
    """Stores a pass's shards, one after the other: the arrays first, and then the rows that count on them."""

    session: Session
    benchmark: Benchmark
    record: passes.Pass
    start: int  # of the next shard
    arrays: Matrix | None

    def add(self, shard: list[BatchResult]) -> None:
        store, start, batches = self.session.store, self.start, [part.batch for part in shard]
        self.start += sum(len(batch.items) for batch in batches)
        if self.arrays is not None:
            block = np.concatenate([_distributions_of(batch) for batch in batches])
            store.arrays.trim(self.session.config.cache.gigabytes, block.nbytes)
            self.arrays.append(block, start)
        scored, done = list(_scored(batches, self.benchmark, start)), self.record.items_done
        if start < done:  # these have their scores, and only their distributions were missing
            passes.add_top_tokens(store, self.record.id, start, scored[: done - start])
        if self.start > done:
            self.record = _with_cost(self.record, shard)
            passes.add_items(store, self.record, start, scored)


def _distributions_of(batch: Batch) -> NDArray[np.float32]:
    assert batch.distributions is not None, "the back end has the capability, and was asked for them"
    return batch.distributions


def _with_cost(record: passes.Pass, shard: list[BatchResult]) -> passes.Pass:
    on_device = max(record.peak_device_bytes or 0, *(part.peak_device_bytes for part in shard))
    return replace(
        record,
        device=shard[-1].device,
        fallback_reason=shard[-1].fallback_reason,
        tokens=record.tokens + sum(part.batch.tokens for part in shard),
        seconds=record.seconds + sum(part.seconds for part in shard),
        peak_bytes=max(record.peak_bytes or 0, *(part.peak_bytes for part in shard)),
        peak_device_bytes=on_device or None,
        written_tokens=known_sum(record.written_tokens, *(part.batch.written_tokens for part in shard)),
        cost=known_sum(record.cost, *(part.batch.cost for part in shard)),
    )


def _scored(batches: list[Batch], benchmark: Benchmark, start: int) -> Iterator[passes.ScoredItem]:
    """Each output, with its choices marked, and with a summary of its distribution if it has one."""
    items = iter(benchmark.items[start:])
    for batch in batches:
        for index, output in enumerate(batch.items):
            scored = replace(_marked(benchmark, next(items), output), truncated=output.truncated)
            if batch.distributions is not None:
                scored = replace(
                    scored,
                    top_tokens=output.top_tokens,
                    top_probabilities=output.top_probabilities,
                    probability_sum=float(batch.distributions[index].sum(dtype=np.float64)),
                )
            yield scored


def _marked(benchmark: Benchmark, item: Item, output: ItemOutput) -> passes.ScoredItem:
    protocol = benchmark.protocol
    if benchmark.spec.is_logged:  # a stand-in's pass, on items that may have no answer key
        return passes.ScoredItem({})
    if output.failure:
        return passes.ScoredItem({}, failure=output.failure)
    if protocol.generation:  # `mark_responses` comes later
        return passes.ScoredItem({}, response=output.response, cut_off=output.cut_off)
    if protocol.style == LM_EVAL_STYLE:
        return passes.ScoredItem(mark_scored(protocol.marker, output, item), output.log_likelihoods)
    if item.answer is None:  # and here `add_bits`
        return passes.ScoredItem({}, output.log_likelihoods)
    if protocol.by_letters:
        return _by_letters(item.answer, protocol.answers(item), output)
    marks = mark_choices(
        output.log_likelihoods, protocol.answers(item), item.answer, output.token_counts, output.unconditional
    )
    return passes.ScoredItem(marks, output.log_likelihoods)


def _by_letters(answer: int, letters: Sequence[str], output: ItemOutput) -> passes.ScoredItem:
    """An item on which no letter was among the likeliest tokens is unparsed: it gets no guess's credit."""
    if not output.log_likelihoods:
        return passes.ScoredItem(dict.fromkeys(_OF_LETTERS, Mark(0.0)), response=output.response)
    marks = mark_choices(output.log_likelihoods, letters, answer)
    return passes.ScoredItem({name: marks[name] for name in _OF_LETTERS}, output.log_likelihoods)
