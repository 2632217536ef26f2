"""HELM's runs. A model's runs of one scenario, such as MMLU's subjects, are one log with groups."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from harmony_assets.benchmarks.columns.tags import tag_fields
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers.cells import letter_index
from harmony_assets.importers.documents import Json, as_text, comparable_settings, expecting_layout, read_json
from harmony_assets.importers.groups import regrouped
from harmony_assets.importers.helm_metrics import main_metric, schema_metrics
from harmony_assets.importers.logs import Log, finish_log, metric_name, pooled_mean
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.run_arguments import run_settings

STATE = "scenario_state.json"
_SCORE = re.compile(r"[a-z0-9_]*(match|acc|correct|equiv|f1|rouge|bleu|pass|score)[a-z0-9_]*")
_NO_SETTING = ("model", "model_deployment", "groups", "device")  # in a run's name
_NOT_ASKING = ("model", "model_deployment", "max_eval_instances", "eval_splits", "instructions")


@dataclass(frozen=True)
class _Spec:
    """What a run's name and spec say: its benchmark, its group there, and how else it was set."""

    task: str | None
    group: str | None
    settings: dict[str, str]
    names: tuple[str, ...] = ()  # those that HELM's schemas may know it by


@dataclass(frozen=True)
class _Run:
    file: Path
    spec: _Spec
    adapter: Json
    items: list[LoggedItem]
    main: str  # HELM's main metric, or ""
    stats: dict[str, float]
    notes: list[str]
    finished: str  # ISO time, or ""
    fields: list[tuple[str, Json]]  # each item's id, and what its scenario keeps of it


def helm_readers(files: Sequence[Path], options: LogOptions) -> Iterator[Callable[[], Log]]:
    """A reader for each suite, model, benchmark and way of asking among these runs."""
    by_benchmark, schema = defaultdict(list), cache(schema_metrics)
    for file in files:
        suite = file.absolute().parents[file.name == STATE]
        with expecting_layout("HELM", file):
            run = _run(file, schema(suite))
            by_benchmark[suite, run.adapter["model"], run.spec.task].append(run)
    for (suite, *_), own in by_benchmark.items():
        logs: list[list[_Run]] = []
        for run in own:
            if (runs := next((runs for runs in logs if _belongs(run, runs)), None)) is None:
                logs.append(runs := [])
            runs.append(run)
        yield from (partial(_log, suite if len(runs) > 1 else runs[0].file, runs, options) for runs in logs)


def _belongs(run: _Run, runs: list[_Run]) -> bool:
    """Whether a run is a further group of these. Each may have its own prompt, as WMT's languages do."""
    first = runs[0]
    if run.adapter.get("model_deployment") != first.adapter.get("model_deployment"):
        return False
    if twin := next((other for other in runs if other.spec.group == run.spec.group), None):
        return (twin.spec, twin.adapter) == (run.spec, run.adapter)  # a copy, whose rows count once
    alike = (run.spec.settings, run.adapter["method"]) == (first.spec.settings, first.adapter["method"])
    return _fingerprint(run) == _fingerprint(first) or (alike and run.spec.task is not None)


def _fingerprint(run: _Run) -> str:
    return content_id(
        comparable_settings({key: value for key, value in run.adapter.items() if key not in _NOT_ASKING})
    )


def _log(origin: Path, runs: list[_Run], options: LogOptions) -> Log:
    first, adapter = runs[0], runs[0].adapter
    instructions = {
        (run.adapter.get("instructions") or "").replace((run.spec.group or "\0").replace("_", " "), "")
        for run in runs
    }
    counts = [int(run.stats.get("num_instances", 0)) for run in runs]
    shots = "-".join(map(str, sorted({run.adapter.get("max_train_instances", 0) for run in runs})))
    fields = [entry for run in runs for entry in run.fields]
    draft = Log(
        origin=str(origin),
        harness="helm",
        model=adapter["model"],
        task=first.spec.task,
        items=tuple(item for run in runs for item in run.items),
        accuracy=first.main,
        protocol=f"helm.{shots}shot.{adapter['method']}",
        fingerprint=content_id("helm", *sorted(set(map(_fingerprint, runs))), sorted(instructions)),
        expected=sum(counts) if all(counts) else None,
        finished=max(run.finished for run in runs) or None,
        notes=tuple(note for run in runs for note in run.notes),
        tag_columns=tag_fields(origin, fields, options.tag_columns),
        settings=run_settings(first.spec.settings | {"model_deployment": adapter.get("model_deployment")}),
    )
    log = finish_log(
        regrouped(draft, fields, options.group_column),
        options.metric,
        lambda name: pooled_mean([run.stats.get(name) for run in runs], counts),
    )
    if options.metric or (first.main and log.accuracy == metric_name(first.main)):
        return log
    why = f"{first.main}, which does not score every item from 0 to 1" if first.main else "unknown"
    return replace(log, notes=(*log.notes, f"HELM's main metric here is {why}, so {log.accuracy} is taken."))


def _spec(written: Json) -> _Spec:
    """Read a run_spec.json.

    An argument makes a benchmark of its own if HELM's tables show that apart, as with natural_qa's mode.
    The scenario's other arguments, such as a subject, make a group.
    """
    scenario, *parts = re.split("[:,]", written["name"])
    named = dict(part.partition("=")[::2] for part in parts if part.partition("=")[0] not in _NO_SETTING)
    arguments, groups = written["scenario_spec"].get("args", {}), written.get("groups") or []
    apart = [
        name
        for name, value in named.items()
        if scenario not in groups
        and name != "subject"
        and (name in ("dataset", "mode") or any(group.endswith(f"_{value}") for group in groups))
    ]
    switched = [name for name, value in arguments.items() if value is True and name != "use_chain_of_thought"]
    own = [str(value) for name, value in arguments.items() if name not in apart]
    subjects = [value for value in own if value not in ("True", "False")]
    settings = {name: value for name, value in named.items() if value not in (*subjects, "-".join(subjects))}
    task = "_".join([scenario, *(named[name] for name in apart), *switched])
    return _Spec(task, ",".join(own) or None, settings, (task, scenario, *groups))


def _beside(file: Path, name: str) -> Any:
    """The JSON file of this name in the run's folder, or None."""
    path = file.with_name(name)
    return read_json(path) if file.name == STATE and path.is_file() else None


def _run(file: Path, schema: dict[str, str]) -> _Run:
    """Read one run from its scenario_state.json and the files beside it."""
    state, written = read_json(file), _beside(file, "run_spec.json")
    in_name = file.absolute().parent.name if file.name == STATE else file.name.split(".")[0]
    spec = _spec(written) if written else _Spec(None, in_name, {})
    requests = [request for request in state["request_states"] if not request["instance"].get("perturbation")]
    splits = list(dict.fromkeys(request["instance"].get("split") for request in requests))
    split = "test" if "test" in splits or not splits else splits[0]
    by_item = defaultdict(list)
    for request in requests:
        if request["instance"].get("split") == split:
            by_item[request["instance"]["id"]].append(request)
    method, scored = state["adapter_spec"]["method"], _beside(file, "per_instance_stats.json")
    if scored is None and method != "multiple_choice_joint":
        raise HarmonyError(
            f"{file} holds no scores, and its method ({method}) cannot be marked without HELM.\n"
            "Give the run's folder, with per_instance_stats.json."
        )
    names = {stat["name"]["name"] for entry in scored or () for stat in entry["stats"]}
    main = "exact_match" if scored is None else main_metric(spec.names, schema, method, names)
    scores = {key: _marked(own) for key, own in by_item.items()} if scored is None else _scores(scored, main)
    items = [replace(_item(own, spec.group), scores=scores.get(key, {})) for key, own in by_item.items()]
    facts = (
        (len(splits) > 1, f"Only the {split} split is read, as HELM reports each split apart."),
        (len(requests) < len(state["request_states"]), "Perturbed copies of items are not read."),
        (scored is None, "There is no per_instance_stats.json, so answers are marked here, by exact match."),
    )
    stats = _means(stat for stat in _beside(file, "stats.json") or () if stat["name"].get("split") == split)
    stats.setdefault("num_instances", len(by_item))
    time = max(
        ((request.get("result") or {}).get("request_datetime") or 0 for request in requests), default=0
    )
    finished = datetime.fromtimestamp(time, UTC).isoformat() if time else ""
    notes = [note for holds, note in facts if holds]
    instances = [own[0]["instance"] for own in by_item.values()]
    fields = [
        (item.id, instance.get("extra_data") or {}) for item, instance in zip(items, instances, strict=True)
    ]
    return _Run(file, spec, state["adapter_spec"], items, main, stats, notes, finished, fields)


def _means(stats: Iterator[Json]) -> dict[str, float]:
    """HELM's own figures, without those for perturbations and sub-splits."""
    whole = (
        stat for stat in stats if not stat["name"].get("perturbation") and not stat["name"].get("sub_split")
    )
    return {stat["name"]["name"]: stat["mean"] for stat in whole if "mean" in stat}


def _scores(per_instance: list[Json], main: str) -> dict[str, dict[str, float]]:
    """Each item's scores as means over its trials, without counts and times."""
    trials: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for entry in (record for record in per_instance if not record.get("perturbation")):
        for stat in entry["stats"]:
            name = stat["name"]["name"]
            if (
                (name == main or _SCORE.fullmatch(name))
                and "mean" in stat
                and not stat["name"].get("perturbation")
            ):
                trials[entry["instance_id"]][name].append(stat["mean"])
    return {key: {name: fmean(values) for name, values in own.items()} for key, own in trials.items()}


def _completion(request: Json) -> str | None:
    completions = (request.get("result") or {}).get("completions")
    return as_text(completions[0]["text"]) if completions else None


def _right(request: Json) -> list[str]:
    return [
        reference["output"]["text"]
        for reference in request["instance"]["references"]
        if "correct" in reference["tags"]
    ]


def _marked(trials: list[Json]) -> dict[str, float]:
    """Mark a multiple-choice item's trials by exact match, for a run that has no scores."""
    marks = [
        trial["output_mapping"].get(written) in _right(trial)
        for trial in trials
        if (written := _completion(trial)) is not None
    ]
    return {"exact_match": fmean(marks)} if marks else {}


def _item(trials: list[Json], group: str | None) -> LoggedItem:
    request, instance = trials[0], trials[0]["instance"]
    references, mapping = instance["references"], request.get("output_mapping") or {}
    choices = tuple(as_text(reference["output"]["text"]) for reference in references)
    right = [at for at, reference in enumerate(references) if "correct" in reference["tags"]]
    among_choices = len(right) == 1 and len(choices) > 1
    agreed = request.get("reference_index") is None and len(set(map(_completion, trials))) == 1
    written = _completion(request) if agreed else None
    in_order = tuple(as_text(mapping[letter]) for letter in sorted(mapping)) == choices
    return LoggedItem(
        id=f"{group}/{instance['id']}" if group else str(instance["id"]),
        scores={},
        group=group,
        question=as_text(instance["input"]["text"]),
        choices=choices if among_choices else (),
        answer=right[0] if among_choices else None,
        accepted=() if among_choices else tuple(choices[at] for at in right),
        prediction=letter_index(written)
        if among_choices and in_order and written and written in mapping
        else None,
        response=written,
    )
