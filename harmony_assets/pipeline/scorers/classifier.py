"""A text classifier as a scorer: the probability of a label that is wanted, or of not having one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from harmony_assets.benchmarks.answers import Graded, Mark
from harmony_assets.ids import content_id
from harmony_assets.models.hf.checkpoints import Checkpoint, locate
from harmony_assets.models.reasoning import reply_of
from harmony_assets.pipeline.scorers.base import Case, Scorer
from harmony_assets.pipeline.session import Progress
from harmony_assets.pipeline.writer import writer_source

_VERSION = 1  # raise it whenever the same classifier would give other scores
_AT_ONCE = 256  # replies, between two reports of progress


class Classifier(Scorer):
    """It reads the reply alone. One that is too long for it is read in pieces, and the worst counts."""

    @property
    def id(self) -> str:
        return content_id(self._checkpoint.id, self.settings.label, self.settings.avoid, _VERSION)

    @property
    def metrics(self) -> list[str]:
        return [self.name, f"{self.name}_passed"]

    def mark(
        self, cases: Sequence[Case], written_id: str | None = None, *, private: bool = False
    ) -> list[Graded]:
        from harmony_assets.models.hf.classifying import LabelReader

        session, avoid, checkpoint = self.session, self.settings.avoid, self._checkpoint
        replies = [(reply_of(response) or "").strip() for _, response in cases]
        scores: list[float] = []
        with self.named_in_errors():
            reader = LabelReader(checkpoint, session.config.model, self.settings.label or avoid or "")
            for done in range(0, len(replies), _AT_ONCE):
                session.report(Progress("classifying", done, len(replies)))
                by_reply = reader.probabilities(replies[done : done + _AT_ONCE])
                scores += [1 - max(pieces) if avoid else min(pieces) for pieces in by_reply]
        return list(map(self._with_passed, scores))

    def _with_passed(self, score: float) -> Graded:
        graded = self.graded({"": score})
        return replace(graded, marks=graded.marks | {self.metrics[1]: Mark(float(score > 0.5))})

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        source, digests = (
            writer_source(self.session, self.settings.classifier or ""),
            self.session.store.arrays.folder / "digests",
        )
        with self.named_in_errors():
            return locate(source, self.session.config.model, digests, encoder=True)
