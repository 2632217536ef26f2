"""Many prompts at once. Answers come in any order, and each is written to a journal as it does."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue

from pydantic import TypeAdapter

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.models.base import Batch, ItemOutput, LoadedModel, Prompt
from harmony_assets.models.served.answering import Answer, answer
from harmony_assets.models.served.connection import Connection, Failed, Refused, Stopped
from harmony_assets.models.served.identity import ServedModel

# More failures than these, of the kind that may pass, stop the run. Refusals do only if nothing is answered.
_FEW_FAILURES, _MOST_FAILED = 3, 0.05
_FIRST_REFUSALS = 32
_ANSWER = TypeAdapter(Answer)

Arrival = tuple[int, Answer | Failed]


class Requester(LoadedModel):
    """A served model that is ready to be asked."""

    device = "a server"

    def __init__(self, model: ServedModel) -> None:
        if model.change and model.revision:
            raise HarmonyError(
                f"The server of {model.endpoint} seems no longer to have the revision {model.revision}: "
                f"{model.change}.\nName what it has now by another revision. If it is the same, set "
                "drift = 1."
            )
        self._model = model

    def run(self, prompts: Sequence[Prompt], *, distributions: bool) -> Iterator[Batch]:
        """The outputs in order. A request that fails gives one too, which says why."""
        model, keys = self._model, list(map(content_id, prompts))
        with closing(_Journal(model.journal)) as journal:
            done = {at: journal.earlier[key] for at, key in enumerate(keys) if key in journal.earlier}
            tally, position = _Tally(model, len(prompts), answered=len(done)), 0
            left = [at for at in range(len(prompts)) if at not in done]
            with closing(Connection(model.endpoint, model.meter, reached=True)) as connection:

                def ask(at: int) -> Answer:
                    return journal.kept(keys[at], answer(connection, prompts[at], model.sighting))

                for arrivals in _concurrently(
                    ask, left, model.endpoint.concurrency, connection.over, tally.add
                ):
                    done |= {at: _as_answer(arrived) for at, arrived in arrivals}
                    ready = []
                    while tally.answered and position in done:
                        ready.append(done.pop(position))
                        position += 1
                    if ready:
                        yield self._batch(ready)

    def _batch(self, answers: Sequence[Answer]) -> Batch:
        read, written = sum(one.read for one in answers), sum(one.written for one in answers)
        outputs, cost = tuple(one.output for one in answers), self._model.endpoint.cost(read, written)
        return Batch(outputs, tokens=read + written, written_tokens=written, cost=cost)


def _as_answer(arrived: Answer | Failed) -> Answer:
    return Answer(ItemOutput(failure=str(arrived))) if isinstance(arrived, Failed) else arrived


class ServerSaid(TransientError):
    """An error whose first line ends in a server's own words, which may quote an item."""

    def __init__(self, start: str, said: str, way_out: str) -> None:
        super().__init__(f"{start} {said}\n{way_out}")
        self.unquoted = TransientError(f"{start}\n{way_out}")


class _Tally:
    """Stops a run whose failures are the server's fault rather than the items'."""

    def __init__(self, model: ServedModel, total: int, answered: int) -> None:
        self.answered, self._refused, self._failed = answered, 0, 0
        self._model, self._total = model, total

    def add(self, arrived: Answer | Failed) -> None:
        if isinstance(arrived, Answer):
            self.answered += 1
            return
        # A server that no longer knows the model says so with a 404.
        lasting = isinstance(arrived, Refused) and arrived.status != 404
        self._refused, self._failed = self._refused + lasting, self._failed + (not lasting)
        count = self._refused + self._failed
        hopeless = (
            not self.answered and count >= min(_FIRST_REFUSALS, self._total) and self._total > _FEW_FAILURES
        )
        if hopeless or self._failed > max(_FEW_FAILURES, _MOST_FAILED * self._total):
            raise ServerSaid(
                f"{count:,} requests to {self._model.endpoint} have failed, so the run is stopped.",
                f"The last: {arrived}",
                "Put that right, and run the command again. Every answer is kept.",
            )
        if count == self._total:  # the few that were left, which are counted apart
            self.answered = 1


def _concurrently(
    ask: Callable[[int], Answer],
    positions: Sequence[int],
    threads: int,
    over: threading.Event,
    check: Callable[[Answer | Failed], None],
) -> Iterator[list[Arrival]]:
    """What has arrived since the last look, starting with nothing.

    After an error no request is begun, and those under way are waited for, so that their answers are kept.
    The threads are daemons, since Ctrl-C should not wait for that.
    """
    arrived: SimpleQueue[Arrival | Exception | None] = SimpleQueue()
    waiting, checking = iter(positions), threading.Lock()

    def work() -> None:
        try:
            for at in waiting:
                try:
                    outcome: Answer | Failed = ask(at)
                except Failed as failure:
                    outcome = failure
                with checking:
                    check(outcome)
                arrived.put((at, outcome))
        except Exception as error:
            arrived.put(error)
            over.set()
        finally:
            arrived.put(None)

    working = min(threads, len(positions))
    for _ in range(working):
        threading.Thread(target=work, name="harmony-request", daemon=True).start()
    yield []
    errors: list[Exception] = []
    while working:
        news = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
        working -= news.count(None)
        errors += [one for one in news if isinstance(one, Exception) and not isinstance(one, Stopped)]
        if not errors:
            yield [one for one in news if isinstance(one, tuple)]
    if errors:
        raise errors[0]


class _Journal:
    """A file with a line for each answer, by its prompt's id. It outlives a kill, as the pass may not."""

    def __init__(self, path: Path | None) -> None:
        self.earlier: dict[str, Answer] = {}
        self._file = path and path.open("a+b", buffering=0)
        self._lock = threading.Lock()
        if path:
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):  # a line that a kill cut short
                    key, _, held = line.partition(b" ")
                    self.earlier[key.decode()] = _ANSWER.validate_json(held)

    def kept(self, key: str, answered: Answer) -> Answer:
        with self._lock:
            if self._file and not self._file.closed:
                self._file.write(f"\n{key} {json.dumps(asdict(answered))}".encode())
        return answered

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
