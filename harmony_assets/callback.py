"""Scoring a model while the Hugging Face Trainer trains it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from harmony_assets.defs.runner import score_pairs
from harmony_assets.errors import HarmonyError
from harmony_assets.models.hf.borrowing import random_state_kept
from harmony_assets.objects import models_named, pairs_of
from harmony_assets.pipeline.names import safe_name
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.request import check_similarity
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Membership, Result
from harmony_assets.settings.config import benchmark_options
from harmony_assets.store import watched

_log = logging.getLogger(__name__)


class HarmonyCallback(TrainerCallback):
    """Scores the model that is being trained: at the start, `every` so many steps, and at the end.

    Each result is stored as NAME/step-N, is compared with the one before it and with the first, and adds a
    point to the curves of the active MLflow run. `results` gathers them. The other arguments are `score`'s.

    Only the first process scores. The training is not changed, and a failure here is only a warning.

        Trainer(model, arguments, callbacks=[HarmonyCallback("arc_easy.n500", every=200)], ...)
    """

    def __init__(
        self,
        benchmarks: Any,
        every: int = 500,
        *,
        name: str | None = None,
        tokenizer: Any = None,
        subdomains: str | Path | None = None,
        similarity: str | None = None,
        private: bool = False,
        batch_tokens: int | None = None,
        max_length: int | None = None,
        home: str | Path | None = None,
        **options: object,
    ) -> None:
        if not isinstance(every, int) or every < 1:
            raise HarmonyError(f"every is {every!r}.\nGive a number of steps, 1 or more.")
        given = str(subdomains) if subdomains else None
        check_similarity(similarity, given)
        self.results: list[Result] = []
        self._benchmarks, self._every, self._name, self._tokenizer = benchmarks, every, name, tokenizer
        self._home, self._scored_step = home, -1
        self._changes = {
            "subdomains": given,
            "private": private or None,
            **benchmark_options(options).given(),
        }
        self._overrides = {
            "graph.similarity": similarity,
            "model.batch_tokens": batch_tokens,
            "model.max_length": max_length,
        }

    def on_train_begin(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        self._scored_step = -1
        self._try(args, state, objects)

    def on_step_end(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        if state.global_step % self._every == 0 or control.should_training_stop:
            self._try(args, state, objects)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        if control.should_training_stop:  # early, and by `on_train_end` the Trainer has ended its MLflow run
            self._try(args, state, objects)

    on_evaluate = on_epoch_end

    def _try(self, args: Any, state: Any, objects: dict[str, Any]) -> None:
        if not state.is_world_process_zero or state.global_step == self._scored_step:
            return
        self._scored_step = state.global_step
        try:
            with random_state_kept(model := objects["model"]):
                self._score(args, state, model, self._tokenizer or objects.get("processing_class"))
        except Exception as error:
            unforeseen = not isinstance(error, HarmonyError)
            _log.warning(f"Harmony could not score step {state.global_step}. {error}", exc_info=unforeseen)

    def _score(self, args: Any, state: Any, model: Any, tokenizer: Any) -> None:
        session, step = Session(self._home, self._overrides), state.global_step
        from harmony_assets.tracking.client import current_run  # once the session has switched off telemetry

        uri, run_id, run_name = current_run() or (None, None, None)
        if uri and uri != session.workspace.mlflow_uri:
            session.workspace = replace(session.workspace, tracking_uri=uri)
        series = safe_name(self._name or args.run_name or run_name or Path(args.output_dir).resolve().name)
        progress = {"step": step, "tokens": state.num_input_tokens_seen or None, "run": run_id}
        with models_named(session, [(f"{series}/step-{step}", model)], tokenizer, **progress) as named:
            pairs = pairs_of(session, named, self._benchmarks, **self._changes)
            _join(session, series, step, pairs)
            scored = score_pairs(session, pairs)
        self.results += [result._kept_in(session.workspace.home) for result in scored.results]
        for result in scored.results:
            review = watched.load_review(session.store, result.model, result.benchmark)
            if review and review.outcome == "regressed":
                _log.warning(f"Harmony, step {step}: {review.shareable().summary}")
        for problem in scored.undelivered:
            _log.warning(problem)
        scored.raise_failures()


def _join(session: Session, series: str, step: int, pairs: list[Pair]) -> None:
    """Make the pairs' model the latest of the run, whose first model is its baseline."""
    watched.drop_later_members(session.store, series, step)
    first = next(
        (member.model for member in watched.members(session.store, series) if member.rank < step), None
    )
    watched.save_membership(
        session.store, Membership(pairs[0].model, series, step, step, first, None, len(pairs))
    )
