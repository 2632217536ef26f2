"""lm-eval's own object for a task: with its data, to word the items, or without, to mark them."""

from contextlib import suppress
from typing import Any

from harmony_assets.benchmarks.lm_eval_tasks.data import Data, MissingSplitError
from harmony_assets.benchmarks.lm_eval_tasks.finding import Task
from harmony_assets.benchmarks.lm_eval_tasks.functions import imported
from harmony_assets.errors import HarmonyError


def with_data(task: Task, changes: dict[str, Any], data: Data, scratch: str) -> Any:
    """The task with `changes` to its configuration, ready to make its requests."""
    from lm_eval.api.task import ConfigurableTask

    class Fed(ConfigurableTask):  # type: ignore[misc]
        def download(self, *_: object) -> None:
            self.dataset = data.splits(task, self.config, self._as_usual, scratch)

        def _as_usual(self, arguments: dict[str, Any]) -> Any:
            self.DATASET_PATH = self.config.dataset_path
            super().download(arguments)
            wanted = self.config.test_split or self.config.validation_split
            if wanted and wanted not in self.dataset:
                raise HarmonyError(
                    f'The data of {task.name} has no split "{wanted}".\n'
                    f"Give --split one of {', '.join(self.dataset)}."
                )
            return self.dataset

        def fewshot_docs(self) -> Any:
            try:
                return super().fewshot_docs()
            except MissingSplitError:
                if self.config.num_fewshot:
                    raise
                return None

    return Fed(config=_config(task) | changes)


def for_marking(task: Task) -> Any:
    """The task with its filters and metrics, and no data."""
    from lm_eval.api.task import ConfigurableTask

    class Unfed(ConfigurableTask):  # type: ignore[misc]
        def download(self, *_: object) -> None:
            """Marking needs only the row that is stored with each item."""

        def fewshot_docs(self) -> None:
            raise _SetUp

    built = Unfed.__new__(Unfed)
    with suppress(_SetUp):
        built.__init__(config=_config(task))  # type: ignore[misc]
    return built


class _SetUp(Exception):
    """Ends lm-eval's constructor where it first turns to the data."""


def hub_metrics(task: Task) -> list[str]:
    """The task's metrics whose code lm-eval would download. Harmony leaves them out."""
    from lm_eval.api.registry import metric_registry

    entries = () if task.config.get("process_results") else task.config.get("metric_list") or ()
    return [
        name
        for entry in entries
        if isinstance(name := entry.get("metric"), str)
        and (entry.get("hf_evaluate") or name not in metric_registry)
    ]


def _config(task: Task) -> dict[str, Any]:
    config = dict(task.config)
    if left_out := hub_metrics(task):
        config["metric_list"] = [
            entry for entry in config["metric_list"] if entry.get("metric") not in left_out
        ]
    return dict(imported(config))
