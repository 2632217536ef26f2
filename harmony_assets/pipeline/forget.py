"""Removing models, benchmarks and pairs from a workspace, without pulling anything from under a run."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.request import known_benchmark, known_models
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.tables import discard_files
from harmony_assets.store.forget import Removal, Selection, claim_name, plan_removal, remove, watched_runs
from harmony_assets.store.locks import Held


def select(
    session: Session,
    models: Sequence[str],
    benchmarks: Sequence[str],
    grid: tuple[Collection[str], Collection[str]] = ((), ()),
) -> Selection:
    """Resolve the names to forget.

    `grid` has Dagster's models and benchmarks: a key that was mistyped there is in no other place.
    """
    if not models and not benchmarks:
        raise HarmonyError("There is nothing to forget.\nName a model with -m, a benchmark with -b, or both.")
    return Selection(
        frozenset(
            name for text in models for name in ([text] if text in grid[0] else known_models(session, text))
        ),
        frozenset(text if text in grid[1] else known_benchmark(session.store, text) for text in benchmarks),
    )


def forget(
    session: Session, selection: Selection, elsewhere: Callable[[Removal], None] = lambda removal: None
) -> Removal:
    """Remove the selection, unless a run is using it.

    `elsewhere` removes what is outside the store. The rows go last, so a cut-off call can be repeated.
    """
    store, arrays = session.store, session.store.arrays
    # The report, a delivery and a review each read their pairs in several steps.
    locks = ["report", "mlflow", *(f"review-{content_id(series)}" for series in watched_runs(store))]
    with ExitStack() as stack:
        for name in locks:
            stack.enter_context(store.lock(name))
        held = stack.enter_context(store.frozen())
        removal = plan_removal(store, selection)
        _refuse_if_in_use(removal, held)
        arrays.discard(arrays.owned_by(removal.ids))
        session.workspace.report.unlink(missing_ok=True)
        elsewhere(removal)
        discard_files(session, frozenset(removal.benchmarks))
        remove(store, removal)
    return removal


def _refuse_if_in_use(removal: Removal, held: Held) -> None:
    claims = {claim_name(model=model, benchmark=name): f"{model} on {name}" for model, name in removal.pairs}
    claims |= {claim_name(model=model): model for model in removal.models}
    claims |= {claim_name(benchmark=name): name for name in removal.benchmarks}
    claims |= dict.fromkeys(removal.ids, "Something that shares its items or its pass")
    for claim, what in claims.items():
        if claim in held:
            raise TransientError(
                f"{what} is being scored right now, so nothing was forgotten.\n"
                "Let that run finish, or stop it, and run this again."
            )
