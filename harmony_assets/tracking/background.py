"""Bound the time that a sensor's tick waits for MLflow, however slow the server or long the work."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

SENSOR_SECONDS = 40  # Dagster fails a tick after 60


def within(seconds: float | None, work: Callable[[], T]) -> T | None:
    """The work's result, or None if it takes longer. It then goes on until it ends, or the process does."""
    if seconds is None:
        return work()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = Thread(target=run, name="harmony-mlflow", daemon=True)
    thread.start()
    thread.join(seconds)
    return outcome.result() if outcome.done() else None
