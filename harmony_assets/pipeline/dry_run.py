"""A dry run: what is left of some pairs' passes, and what servers would be asked for that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harmony_assets.models.served.endpoint import is_served
from harmony_assets.models.served.identity import ServedModel
from harmony_assets.models.served.replies import CHARACTERS_PER_TOKEN
from harmony_assets.pipeline.marks import sample_pass_id
from harmony_assets.pipeline.models import find_checkpoint
from harmony_assets.pipeline.plan import Pair, Plan, plan_pair
from harmony_assets.pipeline.scorers import recorded_scorer
from harmony_assets.pipeline.scorers.judge import Judge
from harmony_assets.pipeline.served.estimating import Estimate, estimate
from harmony_assets.pipeline.session import Session
from harmony_assets.store.passes import find_pass


@dataclass(frozen=True)
class Work:
    """What one model has left to do for a pair."""

    model: str
    benchmark: str
    role: str  # "scored", or "judge"
    protocol: str
    prompts: int
    estimate: Estimate | None  # None: the model runs here


def work_left(session: Session, pairs: Sequence[Pair]) -> list[Work]:
    return [work for pair in pairs for work in _of_pair(session, plan_pair(session, pair))]


def _of_pair(session: Session, plan: Plan) -> Iterator[Work]:
    protocol, items, source = plan.asked.protocol, plan.benchmark.items, plan.own.model.source or ""
    names = plan.pair.model, plan.pair.benchmark
    stored = (find_pass(session.store, sample_pass_id(plan.own.id, draw)) for draw in range(protocol.samples))
    prompts = [protocol.render(item) for done in stored for item in items[done.items_done if done else 0 :]]
    model = find_checkpoint(session, source) if is_served(source) else None
    own = estimate(model, prompts) if isinstance(model, ServedModel) else None
    yield Work(*names, "scored", protocol.name, len(prompts), own)
    if protocol.scorer and protocol.generation and not find_pass(session.store, plan.scores.id):
        judge = recorded_scorer(session, protocol.scorer)
        if isinstance(judge, Judge):  # of responses that take half of their room
            response = "x" * (protocol.generation.max_new_tokens * CHARACTERS_PER_TOKEN // 2)
            prompts = judge.prompts([(item, response) for item in items]) * protocol.samples
            own = estimate(judge.model, prompts) if isinstance(judge.model, ServedModel) else None
            yield Work(*names, "judge", protocol.name, len(prompts), own)
