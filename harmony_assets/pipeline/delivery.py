"""From the store's outbox to MLflow."""

from harmony_assets.errors import TransientError
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.store import names, outbox, results
from harmony_assets.tracking.target import delivery_target


def deliver(session: Session) -> list[str]:
    """Send every result that is waiting. Returns a sentence on each reason why some still are."""
    store, target = session.store, delivery_target(session.workspace)
    if not outbox.pending(store, target):
        return []
    session.report(Progress("logging to MLflow"))
    from harmony_assets.tracking.runs import Tracker

    with store.lock("mlflow"):
        waiting, models = outbox.pending(store, target), names.models(store)
        try:
            tracker = Tracker(session.workspace, session.config.mlflow.experiment)
        except TransientError as error:
            return [_kept(error)]
        problems = []
        for delivery in waiting:
            (result,) = results.load_results(store, [delivery.model], [delivery.benchmark])
            try:
                tracker.log(models[delivery.model], result)
                outbox.settle(store, delivery)
            except TransientError as error:
                outbox.settle(store, delivery, str(error))
                problems.append(_kept(error))
    return list(dict.fromkeys(problems))


def _kept(error: TransientError) -> str:
    return f"{error}\nThe results are stored, and will be logged the next time anything is scored."
