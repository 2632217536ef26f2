from contextlib import ExitStack

import pytest

from harmony_assets.models.served import connection
from harmony_assets.pipeline.inference import run_passes
from harmony_assets.pipeline.plan import plan_pair
from harmony_assets.pipeline.request import register
from harmony_assets.pipeline.session import Session
from harmony_assets.store import passes
from tests.models.served.stand_ins import serving
from tests.quizzes import write_jsonl


@pytest.fixture(autouse=True)
def _quick_and_keyless(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PAUSE", 0.01)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *what, **options: stack.enter_context(serving(*what, **options))


@pytest.fixture
def sums(tmp_path):
    return write_jsonl(
        tmp_path / "sums.jsonl", [{"question": f"Sum {at}?", "answer": at} for at in range(40)]
    )


class Asked:
    """A served model's pass on a benchmark, without the later stages."""

    def __init__(self, server, benchmark, options, settings):
        overrides = {f"server.{key}": value for key, value in {"base_url": server.url, **settings}.items()}
        self.session = session = Session(overrides=overrides)
        (pair,) = register(session, ["openai:toy"], [str(benchmark)], **options)
        run_passes(session, plan_pair(session, pair))
        self.plan = plan_pair(session, pair)
        self.protocol = self.plan.scores.record.protocol
        self.outputs = passes.outputs(session.store, self.plan.scores.id)
        self.marks = passes.marks(session.store, self.plan.scores.id)
        self.accuracy = sum(mark.value for mark in self.marks[self.plan.accuracy]) / len(self.outputs)
        self.failures = {
            item.id: output.failure
            for item, output in zip(
                self.plan.benchmark.items, passes.outputs(session.store, self.plan.own.id), strict=True
            )
            if output.failure
        }


@pytest.fixture
def ask():
    return lambda server, benchmark, options=None, **settings: Asked(
        server, benchmark, options or {}, settings
    )
