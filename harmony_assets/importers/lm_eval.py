"""lm-eval's logs: a file of samples for each task, and beside them one of results for the run."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.columns.tags import tag_fields
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers.cells import label
from harmony_assets.importers.documents import (
    CUT_SHORT,
    STAMP,
    Json,
    comparable_settings,
    expecting_layout,
    iso_time,
    kind_of,
    read_json,
    read_records,
)
from harmony_assets.importers.groups import regrouped, usual_group
from harmony_assets.importers.lm_eval_samples import requests, sample_item
from harmony_assets.importers.logs import Log, finish_log, missing_subtasks, pooled_mean
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.run_arguments import (
    ModelArguments,
    parse_arguments,
    run_settings,
    without_login,
)

_ASKING = (
    "dataset_name test_split validation_split fewshot_split process_docs doc_to_text doc_to_target"
    " doc_to_choice process_results description gen_prefix target_delimiter fewshot_delimiter fewshot_config"
    " metric_list output_type generation_kwargs repeats"
)
_NO_SETTING = ("version", "config_source", "trust_remote_code", "cache_dir")
_MODEL = ("peft", "lora_local_path", "delta", "pretrained", "model", "path", "engine", "model_id", "load")
Samples = Callable[[], tuple[list[Json], list[str]]]  # a task's samples, and notes on their file
_NAMED = re.compile(rf"samples_(.+)_({STAMP})")
_OLD = re.compile(r"(?:.*,)?pretrained__([^,]+),(?:.*,)?\w+?(?:__[^_,]*)+_(.+)")


@dataclass(frozen=True)
class Results:
    """What a results file says of its run: the model, the benchmarks, and how they were asked."""

    written: Json  # empty where the samples have no results file beside them

    def part(self, section: str, name: str) -> Any:
        return (self.written.get(section) or {}).get(name)

    def config(self, task: str) -> Json:
        return self.part("configs", task) or {}

    def tasks(self) -> list[str]:
        return list(self.written.get("configs") or ())

    def model(self) -> tuple[str | None, ModelArguments]:
        """The model's name, and its other arguments."""
        return _model(parse_arguments(self.part("config", "model_args")), self.written.get("model_name"))

    def benchmarks(self) -> dict[str, list[str]]:
        """Each benchmark's tasks. A suite of benchmarks, such as `leaderboard`, is taken apart."""
        children = {name: own for name, own in (self.written.get("group_subtasks") or {}).items() if own}
        children = children or self._groups_by_name()
        inner = {child for own in children.values() for child in own}
        return dict(
            benchmark for root in children if root not in inner for benchmark in self._split(root, children)
        )

    def _groups_by_name(self) -> dict[str, list[str]]:
        """Each group's tasks, for older results that have no `group_subtasks`."""
        groups = sorted(self.written.get("groups") or (), key=len)
        children: dict[str, list[str]] = {}
        for task in self.tasks():
            declared = self.config(task).get("group") or []
            own = [declared] if isinstance(declared, str) else declared
            if root := next(
                (group for group in groups if task.startswith(f"{group}_") or group in own), None
            ):
                children.setdefault(root, []).append(task)
        return children

    def _split(self, name: str, children: dict[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
        """Yield a group as one benchmark if its tasks share a metric, or else its parts."""
        leaves = _leaves(name, children)
        shared = set.intersection(*(set(self._figures(leaf)) for leaf in leaves))
        flat = leaves == children.get(name)
        if name not in children or (shared and (flat or self._figures(name))):
            yield name, leaves
        else:
            for child in children[name]:
                yield from self._split(child, children)

    def _figures(self, name: str) -> list[str]:
        return [key for key in self.part("results", name) or () if "," in key and "_stderr," not in key]

    def figure(self, name: str, metric: str, filter_name: str) -> object:
        return (self.part("results", name) or {}).get(f"{metric},{filter_name}")

    def count(self, task: str, which: str = "effective") -> int | None:
        count = (self.part("n-samples", task) or {}).get(which)
        return None if count is None else int(count)

    def filters(self, task: str) -> list[str]:
        return [entry["name"] for entry in self.config(task).get("filter_list") or ()]

    def lower_is_better(self, task: str) -> list[str]:
        return [name for name, up in (self.part("higher_is_better", task) or {}).items() if up is False]

    def shots(self, task: str) -> int:
        return int(self.part("n-shot", task) or self.config(task).get("num_fewshot") or 0)

    def chat(self) -> bool:
        return self.written.get("chat_template") is not None  # it is empty for a chat API

    def settings(self, task: str, filter_name: str) -> dict[str, str]:
        """What may tell two runs of one model on a task apart."""
        config, given = self.config(task), parse_arguments(self.part("config", "model_args"))
        metadata = config.get("metadata")  # lm-eval copies the model's arguments into it
        others = (config.get("dataset_kwargs") or {}) | (metadata if isinstance(metadata, dict) else {})
        return run_settings(
            {key: value for key, value in others.items() if key not in (*given, *_NO_SETTING)}
            | {"dataset": config.get("dataset_path"), "chat_template": self.written.get("chat_template")}
            | (self.asking(task, filter_name) if self.written else {})
        )

    def protocol(self, tasks: Sequence[str], filter_name: str) -> str:
        shots = "-".join(map(str, sorted(set(map(self.shots, tasks)))))
        parts = (
            self.written and f"{shots}shot",
            self.chat() and "chat",
            filter_name != "none" and filter_name,
        )
        return ".".join(["lm-eval", *(str(part) for part in parts if part)])

    def asking(self, task: str, filter_name: str) -> Any:
        """The settings that decide how a task was asked and marked, for the fingerprint.

        Whether there was a chat template counts; which one does not, as it belongs to the model.
        """
        config, shots = self.config(task), self.shots(task)
        return comparable_settings(
            {key: config.get(key) for key in _ASKING.split()}
            | {
                "task": task,
                "version": self.part("versions", task),
                "filter": [
                    entry for entry in config.get("filter_list") or () if entry["name"] == filter_name
                ],
                "shots": shots,
                "seed": self.part("config", "fewshot_seed") if shots else None,
                "chat": self.chat(),
                "turns": bool(shots and self.chat() and self.written.get("fewshot_as_multiturn")),
                "system": self.written.get("system_instruction"),
            }
        )


def _model(arguments: Json, default: str | None) -> tuple[str | None, ModelArguments]:
    naming = next((key for key in _MODEL if arguments.get(key) not in (None, "", "None")), "")
    name, others = arguments.pop(naming, default), ModelArguments.of(arguments)
    return without_login(str(name)) + others.suffix if name else None, others


def _leaves(name: str, children: dict[str, list[str]]) -> list[str]:
    if name not in children:
        return [name]
    return list(dict.fromkeys(leaf for child in children[name] for leaf in _leaves(child, children)))


@dataclass(frozen=True)
class Run:
    """One run of lm-eval: its results, and its samples, which are read when they are needed."""

    origin: Path
    results: Results
    samples: dict[str, Samples]  # by task
    results_file: Path | None = None
    stamp: str | None = None
    in_names: Json | None = None  # the model's arguments as names of files give them, for want of results

    def model(self) -> tuple[str | None, ModelArguments]:
        """The model's name, and its other arguments."""
        name, arguments = self.results.model()
        return (name, arguments) if name or not self.in_names else _model(dict(self.in_names), None)


def find_runs(files: Sequence[Path], options: LogOptions) -> list[Run]:
    """Group files of samples into runs, by their folder and the time or model in their names."""
    by_run = defaultdict(list)
    for file in files:
        named = _NAMED.match(file.name)
        old = file.name.rpartition(",")[0] if "__" in file.name else ""
        if parts := _OLD.fullmatch(file.name):
            old = file.name[: parts.start(2)]  # with the last argument
        by_run[file.parent, named[2] if named else None, old].append(file)
    runs = []
    for (folder, stamp, _), own in by_run.items():
        with expecting_layout("lm-eval", folder):
            runs.append(_run(own, stamp, options))
    return runs


def whole_run(file: Path, written: Json) -> Run:
    """The run in a file that holds what `simple_evaluate` returns: results and samples together."""

    def held(task: str) -> tuple[list[Json], list[str]]:
        return written["samples"][task], []

    return Run(file, Results(written), {task: partial(held, task) for task in written["samples"]}, file)


def _run(files: list[Path], stamp: str | None, options: LogOptions) -> Run:
    """The run of these samples, with the results file beside them if it is theirs."""
    folder = files[0].parent
    beside = [path for path in sorted(folder.glob(f"*{stamp or ''}.json*")) if kind_of(path) == "results"]
    beside = [path for path in beside if stamp or not re.search(STAMP, path.name)]
    results_file = beside[0] if len(beside) == 1 else None
    results = Results(read_json(results_file) if results_file else {})
    old = _in_name(files[0], results)
    said, written = (
        re.sub("/|__", "", name or "") for name in (results.model()[0], _model(dict(old), None)[0])
    )
    if said and written and said != written:
        results, results_file = Results({}), None  # a later run of another model wrote over it
    samples: dict[str, Samples] = {}
    for file in files:
        if (task := _task(file, results)) in samples:
            raise HarmonyError(
                f"{folder} has two files of one run's samples for {task}.\nRemove {file.name}."
            )
        samples[task] = partial(read_records, file, options.encoding)
    if not set(samples) & set(results.tasks()):
        results, results_file = Results({}), None
    in_names = old or ({"model": folder.name.replace("__", "/")} if stamp and "__" in folder.name else None)
    origin = files[0] if len(files) == 1 else folder
    return Run(origin, results, samples, results_file, stamp, in_names)


def _in_name(file: Path, results: Results) -> Json:
    """The model's arguments in the name of an older file of samples, which has __ for both = and /."""
    if not _OLD.fullmatch(stem := _stem(file)):
        return {}
    pairs = (part.partition("__") for part in stem.removesuffix(f"_{_task(file, results)}").split(","))
    return {name.strip(): value.replace("__", "/") for name, _, value in pairs}


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _task(file: Path, results: Results) -> str:
    """The task of a file of samples, from the file's name."""
    if named := _NAMED.match(file.name):
        return named[1]
    stem = _stem(file)
    known = [task for task in results.tasks() if f"_{stem}".endswith(f"_{task}")]
    old = _OLD.fullmatch(stem)
    return max(known, key=len) if known else old[2] if old else stem.removeprefix("samples_")


def run_readers(run: Run, options: LogOptions, alone: bool = False) -> Iterator[Callable[[], Log]]:
    """A reader for each benchmark of the run. A subtask's file that is given `alone` is its own benchmark."""
    with expecting_layout("lm-eval", run.results_file):
        groups = {} if alone else run.results.benchmarks()
    grouped = {task for tasks in groups.values() for task in tasks}
    for name, tasks in (groups | {task: [task] for task in run.samples if task not in grouped}).items():
        if any(task in run.samples for task in tasks):
            yield partial(_log, run, name, tasks, options)


def _log(run: Run, name: str, tasks: list[str], options: LogOptions) -> Log:
    results, notes, prompts = run.results, [], []
    items: list[LoggedItem] = []
    docs: list[tuple[str, Json]] = []
    filter_name = options.filter
    with expecting_layout("lm-eval", run.origin):
        for task in (task for task in tasks if task in run.samples):
            rows, file_notes = run.samples[task]()
            filter_name, rows, filter_notes = _filtered(run, task, rows, filter_name)
            notes += file_notes + ([] if options.filter or items else filter_notes)
            prompts.append([request[0] for row in rows[:1] for request in requests(row)])
            subtask, worse = _subtask(name, task), results.lower_is_better(task)
            for row in rows:
                item_id = f"{subtask}/{label(row['doc_id'])}" if subtask else label(row["doc_id"])
                items.append(sample_item(row, item_id, subtask or usual_group(row["doc"]), worse))
                docs.append((item_id, row["doc"]))
        used = filter_name or "none"
        counts = [results.count(task) for task in tasks]
        missing = missing_subtasks(tasks, run.samples)
        asking = [results.asking(task, used) for task in sorted(tasks)] if results.written else prompts
        model, arguments = run.model()
        also = [arguments.asking] if arguments.asking else []
        draft = Log(
            origin=str(run.origin),
            harness="lm-eval",
            model=model,
            task=name,
            items=tuple(items),
            accuracy="",
            protocol=results.protocol(tasks, used) + arguments.protocol,
            fingerprint=content_id("lm-eval", used, asking, *also),
            expected=None if None in counts else sum(count or 0 for count in counts),
            finished=run.stamp and iso_time(run.stamp),
            notes=(*notes, *missing, *_about(results, tasks)),
            partial=bool(missing) or any(note.startswith(CUT_SHORT) for note in notes),
            tag_columns=tag_fields(run.origin, docs, options.tag_columns),
            filter=used,
            settings=results.settings(min(tasks), used) | arguments.settings,
        )
        return _with_figure(regrouped(draft, docs, options.group_column), results, tasks, used, options)


def _with_figure(draft: Log, results: Results, tasks: list[str], used: str, options: LogOptions) -> Log:
    """Finish the log with lm-eval's own figure.

    A group's own figure may weigh its subtasks equally, so the subtasks' figures come first.
    """
    counts, stated = [results.count(task) for task in tasks], []

    def figure(metric: str) -> object:
        stated.append(results.figure(draft.task or "", metric, used))
        over_items = pooled_mean([results.figure(task, metric, used) for task in tasks], counts)
        return stated[0] if over_items is None else over_items

    log = finish_log(draft, options.metric, figure)
    if isinstance(own := stated[0], float) and log.reported is not None and abs(own - log.reported) > 1e-6:
        note = f"lm-eval's {own:.4f} weighs the subtasks otherwise; over items it is {log.reported:.4f}."
        return replace(log, notes=(*log.notes, note))
    return log


def _subtask(name: str, task: str) -> str | None:
    return None if task == name else task.removeprefix(f"{name}_")


def _filtered(run: Run, task: str, rows: list[Json], asked: str | None) -> tuple[str, list[Json], list[str]]:
    """The chosen filter, its rows, and a note if there are other filters.

    Older logs do not name a row's filter, but repeat the items for each, in order.
    """
    declared = run.results.filters(task)
    seen: Counter[str] = Counter()
    by_filter = defaultdict(list)
    for row in rows:
        turn = seen[doc_id := label(row["doc_id"])]
        seen[doc_id] += 1
        by_filter[row.get("filter") or (declared[turn % len(declared)] if declared else "none")].append(row)
    if len(declared) > 1 and rows and "filter" not in rows[0] and len(by_filter) == 1:
        raise HarmonyError(
            f"{run.origin} does not say which of the filters {', '.join(declared)} its samples are of.\n"
            "Run it again with a newer lm-eval, or import the file away from its results."
        )
    names = [name for name in dict.fromkeys((*declared, *by_filter)) if name in by_filter]
    if asked and asked not in names and names not in ([], ["none"]):
        raise HarmonyError(
            f'{run.origin} has no samples of {task} under the filter "{asked}".\n'
            f"Give --filter one of: {', '.join(names)}."
        )
    chosen = asked if asked and asked in names else names[0] if names else asked or "none"
    note = f"The filter is {chosen}. With --filter it can be: {', '.join(names[1:])}."
    return chosen, by_filter[chosen], [note] if len(names) > 1 else []


def _about(results: Results, tasks: list[str]) -> list[str]:
    """Notes on a run whose size is unknown or was limited."""
    if not results.written:
        return ["No results file of this run is beside the samples, so its size and settings are unknown."]
    ran, whole = (
        sum(results.count(task, which) or 0 for task in tasks) for which in ("effective", "original")
    )
    return [f"The run was limited to {ran:,} of {whole:,} items."] if ran < whole else []
