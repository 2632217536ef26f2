"""Keeping the live file open for a moment, so that a stage's many small queries open it once."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager

from duckdb import DuckDBPyConnection as Connection

KEPT_SECONDS = 1.0  # the longest that another process waits, beyond one transaction

Opening = Callable[[], AbstractContextManager[Connection]]


class KeptOpen:
    """A connection that its users share in turn, and that is opened again once it has closed."""

    def __init__(self, opening: Opening) -> None:
        self._opening, self._turn = opening, threading.Lock()
        self._keeper: _Keeper | None = None

    @contextmanager
    def use(self) -> Iterator[Connection]:
        with self._turn:
            if not ((keeper := self._keeper) and keeper.take()):
                self.close()
                keeper = self._keeper = _Keeper(self._opening)
            try:
                yield keeper.opened.result()
            except BaseException:  # closing it rolls back what was under way
                keeper.ending.set()
                raise
            finally:
                keeper.in_use.release()

    def close(self) -> None:
        """Close it now, or as soon as its present user is done."""
        if keeper := self._keeper:
            keeper.ending.set()
            keeper.join()


class _Keeper(threading.Thread):
    """Opens the connection, and closes it when its time is up. It starts taken.

    So the file is never held through a long computation, or by one who waits for another lock.
    """

    def __init__(self, opening: Opening) -> None:
        super().__init__(name="harmony-store", daemon=True)
        self._opening, self.opened = opening, Future[Connection]()
        self.ending, self.in_use = threading.Event(), threading.Lock()
        self.take()
        self.start()

    def take(self) -> bool:
        return not self.ending.is_set() and self.in_use.acquire(blocking=False)

    def run(self) -> None:
        try:
            with self._opening() as db:
                self.opened.set_result(db)
                self.ending.wait(KEPT_SECONDS)
                self.ending.set()
                self.in_use.acquire()
        except Exception as error:
            if not self.opened.done():  # what was committed is safe, however the closing went
                self.opened.set_exception(error)
