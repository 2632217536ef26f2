"""A user's Python function as a scorer. Naming it in harmony.toml is what allows it to run."""

import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsFloat

from harmony_assets.benchmarks.answers import Graded
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.models.reasoning import reply_of
from harmony_assets.pipeline.scorers.base import Case, Scorer
from harmony_assets.pipeline.session import Progress
from harmony_assets.settings.scorers import NAME
from harmony_assets.tabular.decoding import read_bytes
from harmony_assets.tabular.table import quoted

_GIVEN = ("id", "passage", "question", "choices", "answer", "accepted", "group")


class Function(Scorer):
    """It is called as f(reply, item), and returns a score, a score for each dimension, or None."""

    @cached_property
    def id(self) -> str:
        with self.named_in_errors():
            code = read_bytes(self._file)
        return content_id(code.hex(), self._function_name, self.settings.ends)

    @property
    def metrics(self) -> list[str]:
        return []

    def mark(
        self, cases: Sequence[Case], written_id: str | None = None, *, private: bool = False
    ) -> list[Graded]:
        function, graded = self._load(), list[Graded]()
        first: Graded | None = None
        for item, response in cases:
            self.session.report(Progress("marking", len(graded), len(cases)))
            with self._explained(f" on item {item.id}"):
                returned = function(
                    (reply_of(response) or "").strip(), {name: getattr(item, name) for name in _GIVEN}
                )
            if returned is None:
                graded.append(Graded(None, {}, failure="The function returned None."))
                continue
            graded.append(one := self.graded(self._values(returned, item)))
            if (first := first or one).marks.keys() != one.marks.keys():
                raise self._refusal(returned, item, "Return the same dimensions for every item")
        return graded

    def _values(self, returned: object, item: Item) -> dict[str, float]:
        named, scale = returned if isinstance(returned, Mapping) else {"": returned}, self.settings.ends
        if named is returned and not (named and all(NAME.fullmatch(str(name)) for name in named)):
            raise self._refusal(returned, item, "Name the dimensions with small letters, digits and _")
        try:
            values = {name: float(value) for name, value in named.items() if isinstance(value, SupportsFloat)}
        except (TypeError, ValueError, RuntimeError):  # an array of several, say
            values = {}
        if len(values) < len(named) or not all(0 <= scale.share(value) <= 1 for value in values.values()):
            way_out = f"Return numbers from {scale}, or None, or give [scorers.{self.name}] another scale"
            raise self._refusal(returned, item, way_out)
        return values

    def _refusal(self, returned: object, item: Item, way_out: str) -> HarmonyError:
        return HarmonyError(
            f"{self.settings.function} returned {quoted(returned)} for item {item.id}.\n{way_out}."
        )

    def _load(self) -> Callable[[str, dict[str, Any]], object]:
        with self._explained(""):
            function: Callable[..., object] | None = runpy.run_path(str(self._file)).get(self._function_name)
        if not callable(function):
            raise HarmonyError(
                f"{self._file} has no function {self._function_name}.\nCorrect [scorers.{self.name}]."
            )
        return function

    @contextmanager
    def _explained(self, where: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:  # the user's code can fail in any way
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(self._file)]
            raise HarmonyError(
                f"{self._file}{''.join(lines[-1:])} raised {type(error).__name__}{where}: {error}\n"
                "Fix it, and run the command again: no response is written twice."
            ) from error

    @property
    def _file(self) -> Path:
        return Path((self.settings.function or "").rpartition(":")[0])

    @property
    def _function_name(self) -> str:
        return (self.settings.function or "").rpartition(":")[2]
