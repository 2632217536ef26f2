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


def _config(task: Task) -> dict[str, Any]:
    """A task's configuration. A metric that lm-eval would look for on the hub is refused."""
    from lm_eval.api.registry import metric_registry

    config: dict[str, Any] = imported(task.config)
    for entry in () if config.get("process_results") else config.get("metric_list") or ():
        if isinstance(name := entry.get("metric"), str) and name not in metric_registry:
            raise HarmonyError(
                f'The task {task.name} has a metric "{name}" that is not lm-eval\'s own, and Harmony gets no '
                "code from the hub.\nIn the task's file, use one such as acc or exact_match, or a !function."
            )
    return config
