"""Mark a model's outputs by a task's own filters and metrics."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from harmony_assets.benchmarks.answers import Mark, mark_bits, mark_choices
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.lm_eval_tasks import library
from harmony_assets.benchmarks.lm_eval_tasks.building import for_marking
from harmony_assets.benchmarks.lm_eval_tasks.finding import Task, find
from harmony_assets.benchmarks.lm_eval_tasks.metrics import Result, results
from harmony_assets.benchmarks.spec import LM_EVAL_PREFIX
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json
from harmony_assets.models.base import ItemOutput

_WAY_OUT = "Correct the task's file, or name a corrected copy of it."


@dataclass(frozen=True)
class Rules:
    """What a protocol's marker says of its tasks."""

    source: str  # their name or file
    id: str  # as they were then
    metrics: Sequence[str]  # the first one's filter finds the answer that is shown
    keyed: bool  # every item has one right text to score, so Harmony's own metrics are added

    @property
    def marker(self) -> str:
        return LM_EVAL_PREFIX + canonical_json(self)


def mark(marker: str, reply: str, item: Item) -> tuple[str | None, dict[str, float]]:
    """The answer that the task's filter finds in a written reply, and its scores."""
    found = _results(marker, item, [reply])
    return next(iter(found.values())).answer, {name: float(result.value) for name, result in found.items()}


def mark_scored(marker: str, output: ItemOutput, item: Item) -> dict[str, Mark]:
    """The task's marks for an item's log-likelihoods, with those of Harmony's that it does not have."""
    scores, count = output.log_likelihoods, len(output.log_likelihoods)

    def values(greedy: Sequence[bool]) -> dict[str, float]:
        outputs = list(zip(scores, greedy, strict=True))
        if "acc_mutual_info" in _rules(marker).metrics:
            outputs += [(alone, False) for alone in output.unconditional]
        return {name: float(result.value) for name, result in _results(marker, item, outputs).items()}

    theirs = values(output.greedy or [False] * count)
    if not output.greedy and theirs != values([True] * count):
        raise HarmonyError(
            f"The task {_rules(marker).source} asks whether the model would write the answer itself, "
            "which this kind of model does not say.\nScore a checkpoint's folder or hub id."
        )
    own: dict[str, Mark] = {}
    if item.choices:
        own = mark_choices(scores, item.choices, item.answer or 0, output.token_counts, output.unconditional)
    marks = {
        name: _with_choice(value, own.get(name.replace("mutual_info", "pmi")), item)
        for name, value in theirs.items()
    }
    if not _rules(marker).keyed:
        return marks
    right = item.answer or 0
    return own | mark_bits(scores[right], json.loads(item.details)["scored"][right]) | marks


def _with_choice(value: float, own: Mark | None, item: Item) -> Mark:
    """A task's score, with the choice that Harmony's metric of that name makes, if that explains it."""
    if own is None or value not in (0, 1):
        return Mark(value)
    right = own.prediction == item.answer or item.choices[own.prediction or 0] in item.accepted
    return replace(own, value=value) if own.tied or value == right else Mark(value)


def _results(marker: str, item: Item, outputs: Sequence[Any]) -> dict[str, Result]:
    details = json.loads(item.details)
    name, doc = details["task"], details["doc"]
    with library.calling(f"mark item {item.id} of {name}", _WAY_OUT):
        built = _built(marker, name)
        built.features = list(doc)
        built.multiple_input, built.multiple_target = details["several"]
        found = results(built, doc, outputs)
    for metric in _rules(marker).metrics:
        if metric not in found or not found[metric].is_score:
            raise HarmonyError(f"The task {name} gives item {item.id} no {metric} from 0 to 1.\n{_WAY_OUT}")
    return {metric: found[metric] for metric in _rules(marker).metrics}


@lru_cache(maxsize=16)
def _rules(marker: str) -> Rules:
    return Rules(**json.loads(marker.removeprefix(LM_EVAL_PREFIX)))


@lru_cache(maxsize=16)
def _tasks(marker: str) -> dict[str, Task]:
    rules = _rules(marker)
    if (found := find(rules.source)).id != rules.id:
        raise HarmonyError(
            f"The task {rules.source} or lm-eval has changed since it was read.\nScore it again."
        )
    return {task.name: task for task in found.tasks}


@lru_cache(maxsize=256)
def _built(marker: str, name: str) -> Any:
    return for_marking(_tasks(marker)[name])
