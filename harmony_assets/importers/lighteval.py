"""lighteval's details: a Parquet file for each task, and in another folder the run's results."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.columns.tags import tag_fields
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.ids import content_id
from harmony_assets.importers.cells import best, log_likelihoods
from harmony_assets.importers.documents import (
    STAMP,
    Json,
    as_text,
    comparable_settings,
    expecting_layout,
    iso_time,
    read_json,
)
from harmony_assets.importers.groups import regrouped
from harmony_assets.importers.logs import Log, finish_log, missing_subtasks, pooled_mean
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.run_arguments import ModelArguments, run_settings
from harmony_assets.tabular.arrow import arrow_table
from harmony_assets.tabular.decoding import read_bytes

_NAMED = re.compile(rf"details_(.+)_({STAMP})\.parquet")
_ASKING = (
    "name prompt_function hf_subset evaluation_splits few_shots_split few_shots_select generation_size"
    " stop_sequence version metrics"
)


def results_file(details: Path) -> Path | None:
    """The results file of a details file's run, or None.

    details/MODEL/TIME/… has its results in results/MODEL/, unless they were put beside it.
    """
    details = details.absolute()
    name = f"results_{_NAMED.findall(details.name)[0][1]}.json"
    places = [details.parent, details.parent.parent] + [
        top.parent / "results" / details.parent.parent.relative_to(top)
        for top in details.parents[1:]
        if top.name == "details"
    ]
    return next((place / name for place in places if (place / name).is_file()), None)


def lighteval_readers(files: Sequence[Path], options: LogOptions) -> Iterator[Callable[[], Log]]:
    """A reader for each run and benchmark among these details files."""
    runs = defaultdict(list)
    for file in files:
        runs[file.parent, _NAMED.findall(file.name)[0][1]].append(file)
    for (_, stamp), own in runs.items():
        beside = results_file(own[0])
        with expecting_layout("lighteval", beside):
            results = read_json(beside) if beside else {}
            ran = [task for task in results.get("results", ()) if "|" in task and ":_average" not in task]
        spelt = {_letters(task): task for task in ran}  # some systems allow no | or : in a file's name
        by_task = {spelt.get(_letters(task := _NAMED.findall(file.name)[0][0]), task): file for file in own}
        benchmarks = defaultdict(list)
        for task in sorted({*ran, *by_task}):
            name, shots = _parts(task)
            benchmarks[_suite(task), name.partition(":")[0], shots].append(task)
        for tasks in benchmarks.values():
            if not by_task.keys().isdisjoint(tasks):
                yield partial(_log, tasks, by_task, results, stamp, options)


def _letters(task: str) -> str:
    return re.sub(r"[\W_]", "", task)


def _parts(task: str) -> tuple[str, str]:
    """The name and the shots in [suite|]name|shots."""
    *names, shots = task.split("|")
    return (names[-1], shots) if names else (task, "")


def _suite(task: str) -> str:
    return task.partition("|")[0] if task.count("|") > 1 else ""


def _log(tasks: list[str], by_task: dict[str, Path], results: Json, stamp: str, options: LogOptions) -> Log:
    files = {task: by_task[task] for task in tasks if task in by_task}
    first = next(iter(files.values()))
    name, shots = _parts(tasks[0])
    with expecting_layout("lighteval", first):
        items = {
            task: _items(file, _parts(task)[0].partition(":")[2] if len(tasks) > 1 else None)
            for task, file in files.items()
        }
        read = [entry for entries in items.values() for entry in entries]
        general, configs = results.get("config_general") or {}, results.get("config_tasks") or {}
        own = [configs.get(task) or configs.get(task.rpartition("|")[0]) or {} for task in tasks]
        sizes = [config.get("effective_num_docs") or -1 for config in own]
        missing, limit = missing_subtasks(tasks, files), general.get("max_samples")
        counts = [len(items.get(task, ())) for task in tasks]
        facts = (
            (limit, f"The run was limited to {limit} items of each task."),
            (len(tasks) > 1, "Items count equally, where lighteval's average counts subtasks equally."),
            (not results, "The run's results file was not found, so its size and settings are unknown."),
        )
        model, arguments = general.get("model_name") or _model(first), _arguments(general)
        also = [arguments.asking] if arguments.asking else []
        records = [(item.id, fields) for item, fields in read]
        draft = Log(
            origin=str(first if len(files) == 1 else first.parent),
            harness="lighteval",
            model=model and model + arguments.suffix,
            task=name.partition(":")[0] if len(tasks) > 1 else name,
            items=tuple(item for item, _ in read),
            accuracy="",
            protocol=(f"lighteval.{shots}shot" if shots else "lighteval") + arguments.protocol,
            fingerprint=content_id("lighteval", tasks, _asking(general, own), *also),
            expected=sum(sizes) if min(sizes) > 0 else None,
            finished=iso_time(stamp),
            notes=(*missing, *(note for holds, note in facts if holds)),
            partial=bool(missing),
            tag_columns=tag_fields(first, records, options.tag_columns),
            settings=run_settings(_asking(general, own) | {"suite": _suite(tasks[0])}) | arguments.settings,
        )
        draft = regrouped(draft, records, options.group_column)
        figures = [results.get("results", {}).get(task, {}) for task in tasks]
        return finish_log(
            draft, options.metric, lambda key: pooled_mean([figure.get(key) for figure in figures], counts)
        )


def _model(details: Path) -> str | None:
    """The model's name, from the folders under details/."""
    folders = details.absolute().parts[:-2]
    return (
        "/".join(folders[len(folders) - folders[::-1].index("details") :]) if "details" in folders else None
    )


def _arguments(general: Json) -> ModelArguments:
    """The model's arguments that `_asking` leaves. Earlier versions wrote only its commit and dtype."""
    given = general.get("model_config") or {
        "dtype": general.get("model_dtype"),
        "sha": general.get("model_sha"),
    }
    known = ("model_name", "system_prompt", "override_chat_template", "generation_parameters")
    return ModelArguments.of({name: value for name, value in given.items() if name not in known})


def _asking(general: Json, configs: list[Json]) -> Any:
    """The settings that decide how a model was asked and marked, for the fingerprint."""
    model = general.get("model_config") or {}
    return comparable_settings(
        {
            "tasks": [{key: config.get(key) for key in _ASKING.split()} for config in configs],
            "system": model.get("system_prompt"),
            "chat": model.get("override_chat_template"),
            "generating": model.get("generation_parameters") or general.get("generation_parameters"),
        }
    )


def _items(file: Path, subtask: str | None) -> list[tuple[LoggedItem, Json]]:
    """A details file's items, each with the fields that its task keeps of it."""
    rows = [row.cells for row in arrow_table(read_bytes(file), str(file)).rows]
    rows = [row if "doc" in row else _as_current(row) for row in rows]
    fields = [_value(row["doc"].get("specific")) for row in rows]
    return [
        (_item(row, subtask), own if isinstance(own, dict) else {})
        for row, own in zip(rows, fields, strict=True)
    ]


def _as_current(row: Json) -> Json:
    """A row of an earlier version in today's layout.

    Earlier versions have flat columns, some of them as Python writes them, and no ids.
    """
    predictions = _value(row.get("predictions")) or []
    by_likelihood = all(
        isinstance(entry, list | tuple) and not isinstance(entry[0], str) for entry in predictions
    )
    choices = _value(row.get("choices")) or []
    gold = _value(row.get("gold_index"))
    return {
        "doc": {
            "id": content_id(row["example"], choices),
            "query": row["example"],
            "choices": choices if by_likelihood else _value(row.get("gold")) or [],
            "gold_index": gold if by_likelihood else list(range(len(_value(row.get("gold")) or []))),
        },
        "metric": _value(row["metrics"]),
        "model_response": {"logprobs": [entry[0] for entry in predictions]}
        if by_likelihood
        else {"text": predictions},
    }


def _value(cell: Any) -> Any:
    """A cell, parsed if it is the text of a Python literal."""
    if isinstance(cell, str):
        with suppress(ValueError, SyntaxError, MemoryError):
            return ast.literal_eval(cell)
    return cell


def _item(row: Json, subtask: str | None) -> LoggedItem:
    doc, response = row["doc"], row["model_response"]
    choices = tuple(map(as_text, doc.get("choices") or ()))
    gold = doc.get("gold_index")
    golds = [at for at in (gold if isinstance(gold, list) else [gold]) if at in range(len(choices))]
    values = log_likelihoods(list(response.get("logprobs") or ())[: len(choices)])
    values = values if values and len(values) == len(choices) > 1 else None
    among_choices = len(golds) == 1 and len(choices) > 1
    lengths = zip(values or (), choices, strict=False)
    return LoggedItem(
        id=f"{subtask}/{doc['id']}" if subtask else str(doc["id"]),
        scores=row["metric"],
        group=subtask,
        question=as_text(doc["query"]).removeprefix(as_text(doc.get("instruction"))).strip(),
        choices=choices if among_choices or values else (),
        answer=golds[0] if among_choices else None,
        accepted=() if among_choices else tuple(choices[at] for at in golds),
        prediction=best(tuple(value / max(1, len(choice)) for value, choice in lengths)),
        log_likelihoods=values,
        response=as_text((response.get("text") or [""])[0]) or None,
    )
