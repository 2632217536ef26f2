"""What every scorer is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean

from harmony_assets.benchmarks.answers import Graded, Mark
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.scorers import ScorerSettings

Case = tuple[Item, str]  # an item, and a response to it


class Scorer(ABC):
    """Gives each response a score from 0 to 1, under the scorer's name, and maybe further metrics."""

    def __init__(self, session: Session, name: str, settings: ScorerSettings) -> None:
        self.session, self.name, self.settings = session, name, settings

    @property
    @abstractmethod
    def id(self) -> str:
        """A hash of all that its scores depend on, besides the items and the responses."""

    @property
    @abstractmethod
    def metrics(self) -> list[str]:
        """The names of its metrics. Empty if they are known only once it has run."""

    @abstractmethod
    def mark(
        self, cases: Sequence[Case], written_id: str | None = None, *, private: bool = False
    ) -> list[Graded]:
        """Mark each case. Slow work may be stored with the pass `written_id`, and is then resumed."""

    def check_consent(self, *, private: bool) -> None:  # noqa: B027, as most send nothing anywhere
        """Refuse a private benchmark, if its text would leave this machine unasked."""

    def graded(self, values: Mapping[str, float], rationale: str | None = None) -> Graded:
        """The marks for scores on its scale, by dimension. The only one may be called ""."""
        shares = {name: self.settings.ends.share(value) for name, value in values.items()}
        marks = {self.name: Mark(fmean(shares.values()))}
        marks |= {f"{self.name}_{name}": Mark(share) for name, share in shares.items() if name}
        read = ", ".join(f"{name} {value:.3g}".lstrip() for name, value in values.items())
        return Graded(read, marks, rationale)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except HarmonyError as error:
            kind = TransientError if isinstance(error, TransientError) else HarmonyError
            raise kind(f"[scorers.{self.name}] cannot be used. {error}") from error
