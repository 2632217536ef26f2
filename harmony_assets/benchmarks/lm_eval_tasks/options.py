"""What a benchmark's options mean for lm-eval's tasks: which are run, and how the model writes."""

import difflib
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from harmony_assets.benchmarks.lm_eval_tasks.finding import Found, Task
from harmony_assets.benchmarks.lm_eval_tasks.refusals import LIMITS, kind, writes
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.benchmarks.protocols import OF_WRITING
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.text import some

_THE_TASKS_OWN = ("style", "template", "examples_split", "examples_file", "answer_pattern")
_USUAL_LIMIT = 256  # lm-eval's


def subject(found: Found, task: Task) -> str | None:
    """The group of a task's items: its name without that of its group. None for a task on its own."""
    if task.name == found.name:
        return None
    short = task.name.removeprefix(f"{found.name}::").removeprefix(f"{found.name}_")
    return task.name if any(other.name == short for other in found.tasks) else short


def chosen_tasks(found: Found, spec: BenchmarkSpec) -> list[Task]:
    """The tasks that --subjects names, or all. They must be of one kind, which Harmony can run."""
    wanted = {_named(found, name).name for name in spec.subjects or ()}
    tasks = [task for task in found.tasks if task.name in wanted or not wanted]
    runnable = [subject(found, task) or "" for task in found.tasks if not task.refusal]
    for task in tasks:
        if task.refusal:
            others = f"Choose among the others with --subjects: {some(runnable)}."
            raise HarmonyError(
                f"The task {task.name} {task.refusal}, so Harmony does not run it.\n"
                + (others if runnable else _elsewhere(task))
            )
    if len(kinds := {kind(task.config): task.name for task in tasks}) > 1:
        listed = ", ".join(f"{name} is {own}" for own, name in kinds.items())
        raise HarmonyError(
            f"The tasks of {found.name} are of different kinds: {listed}.\n"
            "Choose those of one kind with --subjects."
        )
    return tasks


def _elsewhere(task: Task) -> str:
    if kind(task.config) == "loglikelihood_rolling":
        return "Run it with lm-eval. For young checkpoints, give another task --metric bits_per_byte."
    return "Run it with lm-eval and --log_samples, and give its output to `harmony import`."


def _named(found: Found, name: str) -> Task:
    subjects = {short: task for task in found.tasks if (short := subject(found, task))}
    if task := subjects.get(name) or {task.name: task for task in subjects.values()}.get(name):
        return task
    close = difflib.get_close_matches(name, subjects, n=3)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"It has {some(subjects, 20) or 'no groups'}."
    raise HarmonyError(f'{found.name} has no subject "{name}".\n{hint}')


def check_options(spec: BenchmarkSpec, found: Found, first: Task) -> None:
    """Refuse the options that would have to overrule what the tasks say, or that do not fit their kind."""
    for name, value in spec.given().items():
        flag = "--" + name.replace("_", "-")
        if name in _THE_TASKS_OWN:
            raise HarmonyError(
                f"{flag} does not apply to {found.name}, which is asked and marked as its task file says.\n"
                "Leave it out, or change a copy of that file and name it as lm-eval:FILE.yaml."
            )
        if name in OF_WRITING and not writes(first.config) and (name, value) != ("thinking", False):
            raise HarmonyError(
                f"{flag} does not apply to {found.name}, where nothing is written.\nLeave it out."
            )
    if spec.normalise and kind(first.config) != "multiple_choice":
        raise HarmonyError(
            f"--normalise does not apply to {found.name}, which has no choices.\nLeave it out."
        )


def idle_options(spec: BenchmarkSpec) -> dict[str, str]:
    """The options for reading a file that were given, but for those that choose tags."""
    names = {option.name for option in fields(ReadOptions)} - {"tag_columns", "ignore_columns"}
    return {name: "the task says how its data is read" for name in spec.given() if name in names}


def ending(task: Task) -> tuple[list[str], int]:
    """The strings at which a task stops a reply, and the most tokens that it allows."""
    settings = task.config.get("generation_kwargs") or {}
    until = settings.get("until", task.config.get("fewshot_delimiter", "\n\n"))
    limits = [settings[name] for name in LIMITS if settings.get(name) is not None]
    return [until] if isinstance(until, str) else list(until or ()), int([*limits, _USUAL_LIMIT][0])


def sampling(found: Found, tasks: Sequence[Task], spec: BenchmarkSpec) -> dict[str, Any]:
    """The temperature and top-p: the user's where they are given, and otherwise the tasks'."""
    kinds = set()
    for task in tasks:
        settings = task.config.get("generation_kwargs") or {}
        samples = settings.get("do_sample")
        own = 0.0 if samples is False else float(settings.get("temperature", bool(samples)))
        temperature = own if spec.temperature is None else spec.temperature
        top_p = settings.get("top_p") if temperature else None
        kinds.add((temperature, top_p if spec.top_p is None else spec.top_p))
    if len(kinds) > 1:
        raise HarmonyError(
            f"The tasks of {found.name} sample in different ways.\n"
            "Give --temperature and --top-p for them all."
        )
    return dict(zip(("temperature", "top_p"), kinds.pop(), strict=True))
