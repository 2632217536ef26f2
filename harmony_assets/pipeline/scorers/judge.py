"""A judge: a model that marks responses by a rubric, one dimension at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from harmony_assets.benchmarks.answers import Graded
from harmony_assets.engines import jobs
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.models.base import (
    PASS_VERSION,
    Generation,
    ModelIdentity,
    ModelSettings,
    Option,
    Prompt,
)
from harmony_assets.models.reasoning import reply_of
from harmony_assets.pipeline.models import find_checkpoint
from harmony_assets.pipeline.scorers import rubric
from harmony_assets.pipeline.scorers.base import Case, Scorer
from harmony_assets.pipeline.scorers.rubric import NoScore, Request
from harmony_assets.pipeline.session import Progress
from harmony_assets.store import passes
from harmony_assets.store.passes import Pass, ScoredItem

_TOKENS, _THINKING_TOKENS = 512, 8192


class Judge(Scorer):
    """It writes greedily, through the same back ends and cluster as the models that are scored."""

    @cached_property
    def id(self) -> str:
        settings, asked = self.settings, (self._rubrics, self._generation, self._running.precision)
        chat = settings.chat, settings.thinking
        return content_id(self._model.id, *asked, *chat, settings.ends, rubric.VERSION, PASS_VERSION)

    @property
    def metrics(self) -> list[str]:
        return [self.name, *(f"{self.name}_{dimension}" for dimension in self._rubrics if dimension)]

    def mark(self, cases: Sequence[Case], written_id: str | None = None) -> list[Graded]:
        requests = [
            Request(item, (reply_of(response) or "").strip(), text, self.settings.ends)
            for item, response in cases
            for text in self._rubrics.values()
        ]
        with self.named_in_errors():
            judgments = self._stored(requests, written_id) if written_id else self._unstored(requests)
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

    def _stored(self, requests: Sequence[Request], written_id: str) -> list[ScoredItem]:
        """The judgments, kept as a pass that resumes, and that is forgotten with the responses."""
        store, identity = self.session.store, content_id(written_id, self.id)
        record = Pass(identity, self._model.id, identity, "judge", self.id, "{}", written_id=written_id)
        with store.lock(f"pass-{identity}"):
            done = (passes.find_pass(store, identity) or record).items_done
            for judgments in self._judged(requests, done):
                passes.add_items(store, record, done, judgments)
                done += len(judgments)
        return passes.outputs(store, identity)

    def _unstored(self, requests: Sequence[Request]) -> list[ScoredItem]:
        return [judgment for judgments in self._judged(requests, 0) for judgment in judgments]

    def _judged(self, requests: Sequence[Request], done: int) -> Iterator[list[ScoredItem]]:
        """The judgments from position `done` on, as many at a time as arrive together."""
        if done == len(requests):
            return
        positions = range(done, len(requests))
        job = jobs.Job(
            jobs.scores_only, self._model, self._running, positions, lambda at: self._prompt(requests[at])
        )
        with self.session.running(job) as arrivals:
            self.session.report(Progress("judging", done, len(requests)))
            for arrival in arrivals:
                outputs = [output for part in arrival for output in part.batch.items]
                done += len(outputs)
                self.session.report(Progress("judging", done, len(requests)))
                yield [
                    ScoredItem({}, truncated=one.truncated, response=one.response, cut_off=one.cut_off)
                    for one in outputs
                ]

    def _prompt(self, request: Request) -> Prompt:
        text = request.text + ("" if self.settings.chat else "\n\n")
        option = Option(text, "", ((0, 1),))  # no distribution is wanted
        turns = () if self.settings.chat else None
        return Prompt(
            request.item.id, (option,), turns, generation=self._generation, thinking=self.settings.thinking
        )

    @property
    def _rubrics(self) -> dict[str, str]:
        given = self.settings.rubric or {}
        return {"": given} if isinstance(given, str) else dict(sorted(given.items()))

    @property
    def _generation(self) -> Generation:
        thinks = self._model.thinks and self.settings.chat and self.settings.thinking is not False
        limit = self.settings.max_new_tokens or (_THINKING_TOKENS if thinks else _TOKENS)
        return Generation((), limit, whole_turn=True)

    @property
    def _running(self) -> ModelSettings:
        """The configured settings, less the limit on length that is meant for the scored model."""
        return replace(self.session.config.model, max_length=None)

    @cached_property
    def _model(self) -> ModelIdentity:
        source = self.source(self.settings.judge or "")
        with self.named_in_errors():
            if "generate" not in self.session.backend(source).capabilities:
                raise HarmonyError(f"{source} cannot write.\nName another judge.")
            return find_checkpoint(self.session, source)


def _score(request: Request, judgment: ScoredItem) -> float:
    if judgment.truncated:
        raise NoScore("The task and the response are too long for the judge.")
    if judgment.cut_off:
        raise NoScore("The judge ran out of tokens. Its max_new_tokens gives it more.")
    return request.score_in(judgment.response or "")
