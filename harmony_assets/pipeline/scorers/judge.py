"""A judge: a model that marks responses by a rubric, one dimension at a time."""

from collections.abc import Sequence
from functools import cached_property

from harmony_assets.benchmarks.answers import Graded
from harmony_assets.ids import content_id
from harmony_assets.models.base import (
    ModelIdentity,
    Prompt,
)
from harmony_assets.models.reasoning import reply_of
from harmony_assets.pipeline.scorers import rubric
from harmony_assets.pipeline.scorers.base import Case, Scorer
from harmony_assets.pipeline.scorers.rubric import NoScore, Request
from harmony_assets.pipeline.served.sending import check_consent
from harmony_assets.pipeline.writer import Writer, writer_source
from harmony_assets.store.passes import ScoredItem


class Judge(Scorer):
    """It writes greedily, through the same back ends and cluster as the models that are scored."""

    @cached_property
    def id(self) -> str:
        return content_id(self._writer.id, self._rubrics, self.settings.ends, rubric.VERSION)

    @property
    def metrics(self) -> list[str]:
        return [self.name, *(f"{self.name}_{dimension}" for dimension in self._rubrics if dimension)]

    def mark(
        self, cases: Sequence[Case], written_id: str | None = None, *, private: bool = False
    ) -> list[Graded]:
        requests = self._requests(cases)
        with self.named_in_errors():
            judgments = self._writer.write(self._prompts(requests), "judging", written_id, private=private)
        answered = iter(zip(requests, judgments, strict=True))
        return [self._read({dimension: next(answered) for dimension in self._rubrics}) for _ in cases]

    def _read(self, by_dimension: dict[str, tuple[Request, ScoredItem]]) -> Graded:
        """A response's marks. It has none if any of its judgments failed."""
        rationale = "\n\n".join(
            f"{dimension}: {judgment.response}" if dimension else judgment.response or ""
            for dimension, (_, judgment) in by_dimension.items()
        )
        try:
            return self.graded({name: _score(*judged) for name, judged in by_dimension.items()}, rationale)
        except NoScore as failure:
            return Graded(None, {}, rationale, failure=str(failure))

    def check_consent(self, *, private: bool) -> None:
        with self.named_in_errors():
            check_consent(self.model, private=private)

    def prompts(self, cases: Sequence[Case]) -> list[Prompt]:
        return self._prompts(self._requests(cases))

    def _prompts(self, requests: Sequence[Request]) -> list[Prompt]:
        return [self._writer.prompt(request.item.id, request.text) for request in requests]

    @property
    def model(self) -> ModelIdentity:
        return self._writer.model

    def _requests(self, cases: Sequence[Case]) -> list[Request]:
        return [
            Request(item, (reply_of(response) or "").strip(), text, self.settings.ends)
            for item, response in cases
            for text in self._rubrics.values()
        ]

    @property
    def _rubrics(self) -> dict[str, str]:
        given = self.settings.rubric or {}
        return {"": given} if isinstance(given, str) else dict(sorted(given.items()))

    @cached_property
    def _writer(self) -> Writer:
        settings = self.settings
        with self.named_in_errors():
            source = writer_source(self.session, settings.judge or "")
            return Writer(self.session, source, settings.chat, settings.thinking, settings.max_new_tokens)


def _score(request: Request, judgment: ScoredItem) -> float:
    if judgment.failure:
        raise NoScore(f"The request to the judge failed. {judgment.failure}")
    if judgment.truncated:
        raise NoScore("The task and the response are too long for the judge.")
    if judgment.cut_off:
        raise NoScore("The judge ran out of tokens. Its max_new_tokens gives it more.")
    return request.score_in(judgment.response or "")
