"""What a command is waiting for, with the time left, on stderr: a bar on a terminal, or lines in a log."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from time import monotonic

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table

from harmony_assets.cli.output import console, say, text
from harmony_assets.pipeline.session import Progress, Session

_NOTICED_SECONDS = 1.5  # nobody waits for a stage that is over sooner, so it is not named
_LOG_SECONDS = 15
_LOOK_SECONDS = 0.2


@dataclass(frozen=True)
class _Stage:
    pair: str
    first: Progress
    began: float
    latest: Progress
    reported: float

    @property
    def words(self) -> str:
        """Its name and count, and the time left at its pace so far."""
        latest = self.latest
        words = f"{self.pair}: {latest.stage}" if self.pair else latest.stage
        if latest.total:
            words += f" {latest.done:,}/{latest.total:,}"
            if (done := latest.done - self.first.done) > 0:
                left = (self.reported - self.began) / done * (latest.total - latest.done)
                words += f", {timedelta(seconds=round(left))} left"
        elif latest.done:
            words += f" {latest.done:,}"
        return words


class Display:
    """Takes a session's reports, and shows the stage that is taking time."""

    def __init__(self, live: Live | None) -> None:
        self._live, self._spinner = live, Spinner("dots")
        self._stage: _Stage | None = None
        self._logged: tuple[_Stage, float] | None = None

    def report(self, progress: Progress) -> None:
        now, old = monotonic(), self._stage
        if old and progress.pair is None and progress.stage == old.first.stage:
            self._stage = _Stage(old.pair, old.first, old.began, progress, now)
        else:
            pair = progress.pair if progress.pair is not None else old.pair if old else ""
            self._stage = _Stage(pair, progress, now, progress, now)

    def show(self) -> None:
        if (stage := self._stage) is None:
            return
        now = monotonic()
        noticed = now - stage.began >= _NOTICED_SECONDS
        if self._live:
            self._live.update(
                self._row(stage.latest, stage.words) if noticed else self._row(None, stage.pair)
            )
        elif noticed and self._is_news(stage, now):
            self._logged = stage, now
            say(stage.words)

    def _is_news(self, stage: _Stage, now: float) -> bool:
        if self._logged is None or self._logged[0].began != stage.began:
            return True
        return stage.latest != self._logged[0].latest and now - self._logged[1] >= _LOG_SECONDS

    def _row(self, progress: Progress | None, words: str) -> RenderableType:
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(progress.total, progress.done, 16) if progress and progress.total else None
        row.add_row(bar or self._spinner, text(words))
        return row


@contextmanager
def showing_progress(session: Session) -> Iterator[None]:
    """Show the session's progress while the block runs."""
    stderr, over = console(stderr=True), threading.Event()
    try:
        with Live(console=stderr, transient=True, redirect_stdout=False, redirect_stderr=False) as live:
            display = Display(live if stderr.is_terminal else None)
            session.report = display.report

            def keep_showing() -> None:
                while not over.wait(_LOOK_SECONDS):
                    display.show()

            (thread := threading.Thread(target=keep_showing, daemon=True)).start()
            try:
                yield
            finally:
                over.set()
                thread.join()
    except KeyboardInterrupt:
        say("Stopped. What was scored is kept: the same command carries on from there.")
        raise
