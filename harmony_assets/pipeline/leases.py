"""Leases: a pair in progress keeps its arrays from eviction and its rows from `harmony forget`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.marks import sample_pass_id
from harmony_assets.pipeline.plan import ModelPass, Plan
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names
from harmony_assets.store.forget import claim_name, record_uses


@contextmanager
def working_on(session: Session, plan: Plan) -> Iterator[None]:
    """Take the pair's lease, unless the session has it already.

    It is kept after this block, until it is released, a stage fails, or the session turns to another pair.
    """
    lease, owner = session.lease, (plan.pair, _ids(plan))
    try:
        if lease.owner != owner:
            lease.release()
            _acquire(session, plan)
            lease.owner = owner
        yield
    except BaseException as error:
        lease.release(error)
        raise


def passes_of(plan: Plan) -> list[ModelPass]:
    return [work for work in (plan.own, plan.features) if work]


def _acquire(session: Session, plan: Plan) -> None:
    """Hold the pair's names and ids, pin its arrays, and record which ids it uses."""
    store, arrays, pair = session.store, session.store.arrays, plan.pair
    named = [claim_name(model=pair.model, benchmark=pair.benchmark), claim_name(benchmark=pair.benchmark)]
    named += [claim_name(model=work.model.name) for work in passes_of(plan)]
    # Runs last, when the pins are gone.
    session.lease.stack.push(lambda failure, *_: _trim(session) if failure is None else None)
    session.lease.stack.enter_context(store.hold(*named, *_ids(plan)))
    for pass_id in {work.id for work in passes_of(plan)}:
        session.lease.stack.enter_context(arrays.pinned(arrays.distributions(pass_id).folder))
    if key := plan.divergence_key:
        session.lease.stack.enter_context(arrays.pinned(arrays.divergences(*key).folder))
    with store.transaction():
        _restore_names(session, plan)
        record_uses(store, pair.model, pair.benchmark, _ids(plan))


def _ids(plan: Plan) -> frozenset[str]:
    ids = {
        plan.benchmark.item_set_id,
        plan.item_set_id,
        plan.scores.id,
        plan.affinity_id,
        plan.clustered_set_id,
        *plan.sets.values(),
    }
    ids |= {work.id for work in passes_of(plan)} | {pointer.result_id for pointer in plan.pointers.values()}
    ids |= {sample_pass_id(plan.own.id, draw) for draw in range(plan.benchmark.protocol.samples)}
    return frozenset(filter(None, ids))


def _restore_names(session: Session, plan: Plan) -> None:
    """Store the pair's model and benchmark again, if they were forgotten while it waited for its turn."""
    known = names.models(session.store)
    for work in passes_of(plan):
        if work.model.name not in known:
            names.save_model(session.store, work.model)
    if plan.pair.benchmark not in names.benchmark_specs(session.store):
        names.save_benchmark(session.store, plan.pair.benchmark, plan.benchmark)


def _trim(session: Session) -> None:
    """Bring the cache within its budget. Not after a failure or Ctrl-C: the next try needs these arrays."""
    with suppress(HarmonyError):  # the next write to the cache meets the same trouble, and says so
        session.store.arrays.trim(session.config.cache.gigabytes)
