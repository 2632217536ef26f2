"""Which benchmark each log is of, and what that is called."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from harmony_assets.benchmarks.catalog import DATASETS
from harmony_assets.benchmarks.common_items import common_items
from harmony_assets.benchmarks.spec import LOG_PREFIX, BenchmarkSpec, ascii_slug, slugify
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers.logs import Log
from harmony_assets.importers.storing import PendingImport
from harmony_assets.pipeline.benchmarks import benchmark_stems, find_spec
from harmony_assets.pipeline.session import Session
from harmony_assets.store.names import load_item_set
from harmony_assets.store.passes import find_import
from harmony_assets.text import some

_LISTED = 12
_APART = "-imported"


def by_benchmark(
    session: Session, logs: Sequence[Log], text: str | None, notes: list[str]
) -> dict[BenchmarkSpec, list[Log]]:
    """Sort the logs by benchmark.

    Only `text`, the user's -b, leads to a join: a task that is called like a known benchmark may be another.
    """
    tasks, stems = _by_task(logs), benchmark_stems(session)
    if text is None:
        specs: dict[BenchmarkSpec, list[Log]] = defaultdict(list)
        for task, its_logs in tasks.items():
            specs[_of_task(task, its_logs[0], stems, notes)] += its_logs
        return specs
    spec = _named(session, text, stems, notes)
    named = sorted(task for task, its_logs in tasks.items() if any(log.task for log in its_logs))
    if len(named) < 2:
        return {spec: list(logs)}
    chosen = next((name for name in (spec.stem, spec.stem.removesuffix(_APART)) if name in named), None)
    if chosen is None:
        raise HarmonyError(
            f"These logs are of several tasks ({some(named, _LISTED)}), and -b names one benchmark.\n"
            "Give the path of one task's log, name one of these tasks, or leave -b out."
        )
    notes.append(f"Only the task {chosen} is imported, of {some(named, _LISTED)}.")
    return {spec: tasks[chosen]}


def check_named_after_file(session: Session, slug: str, new: PendingImport) -> None:
    """Refuse to replace results on other items, when all that they share with these is a file's name."""
    old = None if new.log.task else find_import(session.store, new.model.name, slug)
    if old is None or old.record.item_set_id == new.record.item_set_id:
        return
    items = load_item_set(session.store, old.record.item_set_id)
    if 2 * len(common_items(items, new.items, logged=True)) < min(len(items), len(new.items)):
        raise HarmonyError(
            f"{new.log.origin} would be called {slug}, where {new.model.name} has results on other items.\n"
            f"Give it another name with -b, or pass -b {slug} to replace those."
        )


def _title(log: Log) -> str:
    """What a log calls its benchmark, or else its file's name."""
    return log.task or Path(re.sub(r"(?i)\.gz$", "", log.origin)).stem


def _by_task(logs: Sequence[Log]) -> dict[str, list[Log]]:
    """The logs by the slugs of their titles. Titles with one slug stay apart if a model has both."""
    titles: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for log in logs:
        titles[slugify(_title(log)), log.model].add(_title(log))
    shared = {title for (slug, _), spelt in titles.items() if len(spelt) > 1 for title in spelt - {slug}}
    tasks: dict[str, list[Log]] = defaultdict(list)
    for log in logs:
        title = _title(log)
        tasks[slugify(title) + (f"-{content_id(title)[:6]}" if title in shared else "")].append(log)
    return tasks


def _named(session: Session, text: str, stems: dict[str, BenchmarkSpec], notes: list[str]) -> BenchmarkSpec:
    """The benchmark that -b names. One that is not in `stems` is new, with its items from the logs."""
    if text in stems or not text.strip() or re.search(r"[./\\,:~]", text) or Path(text).is_file():
        return find_spec(session, text)
    if (name := slugify(text)) in stems:
        return find_spec(session, name)
    close = difflib.get_close_matches(name, stems, n=1, cutoff=0.8) or _shorter(text, stems)
    close = [DATASETS[name]] if name in DATASETS else close
    hint = f" To join them to {close[0]} instead, pass -b {close[0]}." if close else ""
    notes.append(f"{name} is a new benchmark, so its items are taken from the logs.{hint}")
    return BenchmarkSpec(LOG_PREFIX + name)


def _of_task(task: str, log: Log, stems: dict[str, BenchmarkSpec], notes: list[str]) -> BenchmarkSpec:
    """The benchmark for a log's task, kept apart from a known benchmark of the same name."""
    title = log.task or Path(log.origin).name.partition(".")[0]
    if task not in stems:
        notes += [
            f"{task} is kept apart from {name}. If they are one benchmark, pass -b {name}."
            for name in ([DATASETS[task]] if task in DATASETS else _shorter(title, stems))
        ]
    elif not stems[task].is_logged:
        notes.append(
            f"The logs' task is called {task}, but was not checked against Harmony's {task}, so it is kept "
            f"apart as {task}{_APART}. To join the two, pass -b {task}."
        )
        task += _APART
    return BenchmarkSpec(LOG_PREFIX + task)


def _shorter(title: str, stems: dict[str, BenchmarkSpec]) -> list[str]:
    """The imported benchmark, if any, that has this title's `ascii_slug`, as older workspaces named it."""
    name = ascii_slug(title)
    return [name] if name in stems and stems[name].is_logged else []
