"""From a name or a file to the tasks that it stands for. No data is read, and no task's code is run."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from harmony_assets.benchmarks.lm_eval_tasks import library
from harmony_assets.benchmarks.lm_eval_tasks.functions import Reach, unimported
from harmony_assets.benchmarks.lm_eval_tasks.refusals import refusal
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id


@dataclass(frozen=True)
class Task:
    """One of lm-eval's tasks, before its data is read."""

    name: str
    config: dict[str, Any]  # with its functions not yet imported
    id: str  # changes with its configuration, its functions' source and lm-eval's release
    refusal: str | None  # why it cannot be run
    folder: str | None  # of a user's file; None for one of lm-eval's own


@dataclass(frozen=True)
class Found:
    """What a name stands for: one task, or those of a group or a tag."""

    name: str
    tasks: tuple[Task, ...]
    metric: str | None  # the first that a group reports
    by_size: bool  # the group's figure, at every level, weighs its tasks by their items

    @property
    def id(self) -> str:
        return content_id([task.id for task in self.tasks])


def find(source: str) -> Found:
    """The tasks of a name that lm-eval knows, or of the file at an absolute path."""
    library.package()
    if Path(source).is_absolute():
        if not Path(source).is_file():
            raise HarmonyError(f"There is no task file {source}.\nCheck the path.")
        held = _resolved(source)
    else:
        held = library.cached(("tasks", source), "", partial(_resolved, source))
    return Found(held["name"], tuple(Task(**task) for task in held["tasks"]), held["metric"], held["by_size"])


@cache
def index() -> dict[str, tuple[str, str | None, list[str]]]:
    """Each name of lm-eval's own: its kind, its file and, for a tag, its tasks."""

    def make() -> dict[str, list[Any]]:
        with library.calling("list its tasks", "Install it again."):
            from lm_eval.tasks._index import TaskIndex

            entries = TaskIndex.build([library.package() / "tasks"])
        return {
            name: [entry.kind.name, entry.yaml_path and str(entry.yaml_path), sorted(entry.tags)]
            for name, entry in entries.items()
        }

    return dict(library.cached("index", "", make))


class _Registry(dict[str, Any]):
    """lm-eval's entries by name. Its own, which take long to list, are looked at only when they must be."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in index()

    def __missing__(self, name: str) -> Any:
        from lm_eval.tasks._index import Entry, Kind

        kind, file, tasks = index()[name]
        return Entry(name, Kind[kind], Path(file) if file else None, tags=set(tasks))


def _resolved(source: str) -> dict[str, Any]:
    file = Path(source) if Path(source).is_absolute() else None
    way_out = "Correct the file." if file else "Choose another task."
    with library.calling(f"read {source}", way_out):
        registry = _Registry()
        entry = _file_entry(file, registry) if file else _named_entry(source, registry)
        with _unbuilt() as factory:
            built = factory.build(entry, registry=registry)
        groups = [built, *built.get_all_groups()] if hasattr(built, "get_all_groups") else []
        tasks = {task.task_name: _described(task.config, file) for task in _leaves(built)}
    if not tasks:
        raise HarmonyError(f"The group {entry.name} has no tasks.\n{way_out}")
    reported = [metric for group in groups for metric in group.aggregate_metric_list or ()]
    return {
        "name": entry.name,
        "tasks": list(tasks.values()),
        "metric": reported[0].metric if reported else None,
        "by_size": all(metric.weight_by_size for metric in reported),
    }


def _named_entry(name: str, registry: _Registry) -> Any:
    if name in registry:
        return registry[name]
    hint = "`lm-eval ls tasks` lists them. The name of a task file ends in .yaml."
    if "," in name:
        hint = "Name each task on its own, as in -b lm-eval:arc_easy -b lm-eval:piqa."
    elif name.partition(".")[0] in registry:
        hint = f"Write lm-eval:{name.partition('.')[0]}, and give the rest as options, such as --limit."
    elif close := difflib.get_close_matches(name.lower(), index(), n=3):
        hint = f"Did you mean {' or '.join(close)}?"
    raise HarmonyError(f'lm-eval {library.version()} has no task, group or tag "{name}".\n{hint}')


def _file_entry(file: Path, registry: _Registry) -> Any:
    """A file's task or group. A group may name the tasks in its folder, which join the registry."""
    from lm_eval.tasks._index import Kind, TaskIndex
    from lm_eval.tasks._yaml_loader import load_yaml

    config = load_yaml(file, resolve_func=False)
    if not isinstance(config.get("group", config.get("task")), str):
        raise HarmonyError(f"{file} names no task or group.\nGive it a line such as `task: my_task`.")
    own: dict[str, Any] = {}
    TaskIndex.process_cfg(config, file, own)
    entry = next(iter(own.values()))
    if entry.kind is Kind.GROUP:
        registry.update(TaskIndex.build([file.parent]))
    return entry


@contextmanager
def _unbuilt() -> Iterator[Any]:
    """lm-eval's factory, made to stop short of importing a task's functions and reading its data."""
    from lm_eval.tasks import _factory, _yaml_loader

    def held(config: dict[str, Any]) -> SimpleNamespace:
        return SimpleNamespace(task_name=config["task"], config=config)

    factory = _factory.TaskFactory()
    factory._build_task = lambda entry, overrides: held(factory._load_full_config(entry, overrides))
    with (
        library.swapped(_yaml_loader, "_import_func_in_yml", unimported),
        library.swapped(_factory, "ConfigurableTask", held),
    ):
        yield factory


def _leaves(built: Any) -> Iterator[Any]:
    if isinstance(built, SimpleNamespace):
        yield built
    else:
        for child in built:
            yield from _leaves(child)


def _described(config: dict[str, Any], file: Path | None) -> dict[str, Any]:
    config = {key: value for key, value in config.items() if key not in ("tag", "group", "task_list")}
    source = config["metadata"].pop("config_source", None)
    if "::" in config["task"] and not (config.get("dataset_path") or config.get("custom_dataset")):
        group, _, name = config["task"].rpartition("::")
        raise HarmonyError(
            f'The group {group} names a task "{name}" that is neither lm-eval\'s nor in its folder.\n'
            "Check the spelling, and that the task's file is valid YAML with a name that ends in .yaml."
        )
    code, folder = Reach(), Path(source).parent if source else file and file.parent
    code.add(config)
    placeless = repr(config).replace(str(library.package()), "")
    return {
        "name": config["task"],
        "config": config,
        "id": content_id(library.rules_id(), placeless, sorted(code.sources.values())),
        "refusal": refusal(config, code),
        "folder": str(folder) if file and folder and library.package() not in folder.parents else None,
    }
