"""Inspect's logs: .json, or .eval, which is a zip of JSON. An item's score is reduced over its epochs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from harmony_assets.benchmarks.columns.tags import tag_fields
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers.cells import choice_place, label
from harmony_assets.importers.documents import (
    Json,
    as_text,
    comparable_settings,
    expecting_layout,
    read_json,
)
from harmony_assets.importers.groups import regrouped, usual_group
from harmony_assets.importers.inspect_archives import archive_members
from harmony_assets.importers.logs import AggregatesOnly, FailedRun, Log, NotALog, finish_log
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.run_arguments import ModelArguments, run_settings, without_login

_VALUES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "YES": 1.0, "TRUE": 1.0, "NO": 0.0, "FALSE": 0.0}
_METRICS = {"exact": "exact_match", "f1": "f1"}  # by scorer; any other gives acc
_GENERATING = ("system_message", "temperature", "top_p", "top_k", "max_tokens", "stop_seqs", "num_choices")
_REASONING = ("reasoning_effort", "reasoning_tokens")
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_OTHER_ITEMS = re.compile(r"(dataset|subset|subject|split|lang(uage)?|domain|level|difficulty)s?(_name)?")
_OWN_SERVER = ("vllm/", "sglang/")  # Inspect starts it, on any free port


def inspect_log(path: Path, options: LogOptions) -> Log:
    with expecting_layout("Inspect", path):
        if path.suffix.lower() == ".eval":
            members = archive_members(path)
            return _log(path, next(members), members, options)
        written = read_json(path, options.encoding)
        if "eval" not in written:
            raise NotALog(f"{path} lists Inspect's logs, and is not one.\nGive a log, or their folder.")
        return _log(path, written, written.get("samples") or [], options)


def _log(path: Path, header: Json, samples: Iterable[Json], options: LogOptions) -> Log:
    spec = header["eval"]
    read, metadata, errors = [], [], 0
    for sample in samples:
        read.append((_item(sample), sample.get("epoch", 1), sample.get("scores") or {}))
        metadata.append((_id(sample["id"]), sample.get("metadata") or {}))
        errors += bool(sample.get("error"))
    errored = f"{errors:,} of the run's {len(read):,} samples ended in an error." if errors else ""
    if errors and not any(scores for _, _, scores in read):
        raise FailedRun(f"{path} has no scores. {errored}\nRun it again with `inspect eval-retry`.")
    if not read and header.get("results"):
        raise AggregatesOnly.at(path, "For items, run Inspect without --no-log-samples.")
    scorer, notes = _scorer(path, [name for _, _, scores in read for name in scores], options.filter)
    epochs: dict[str, dict[int, LoggedItem]] = defaultdict(dict)
    for item, epoch, scores in read:
        if scorer in scores and (marked := _marked(item, scorer, scores[scorer])):
            epochs[item.id][epoch] = marked
    config = spec.get("config") or {}
    count, reducer = int(config.get("epochs") or 1), (config.get("epochs_reducer") or ["mean"])[0]
    reduced = _reductions(header, scorer, reducer) if count > 1 and reducer != "mean" else {}
    reducer = reducer if reduced else "mean"
    items = [_reduced(list(own.values()), reduced) for own in epochs.values()]
    items += {item.id: item for item, _, _ in read if item.id not in epochs}.values()  # counted as unscored
    ids, whole = spec["dataset"].get("sample_ids"), spec["dataset"].get("samples")
    expected = len(ids) if ids else (header.get("results") or {}).get("total_samples", 0) // count or None
    unscored, status = len(read) - sum(map(len, epochs.values())), header.get("status", "started")
    facts = (
        (count > 1, f"An item's score is the {reducer} of its {count} epochs."),
        (status != "success", f'The run\'s status is "{status}".'),
        (
            expected and whole and expected < whole,
            f"The run was limited to {expected or 0:,} of {whole or 0:,} items.",
        ),
    )
    thinned = sum(item.id in epochs for item, _, _ in read) - sum(map(len, epochs.values()))
    errored += f" Epochs with no score, which are left out: {thinned:,}." if thinned else ""
    model, arguments = _model(header)
    also = [arguments.asking] if arguments.asking else []
    draft = Log(
        origin=str(path),
        harness="inspect",
        model=model,
        task=_task(spec),
        items=tuple(items),
        accuracy="",
        protocol=f"inspect.{scorer}" + (f".{count}epochs" if count > 1 else "") + arguments.protocol,
        fingerprint=content_id("inspect", scorer, count, reducer, _asking(header, scorer), *also),
        expected=expected,
        finished=_utc((header.get("stats") or {}).get("completed_at") or spec.get("created")),
        notes=(*notes, *(note for holds, note in facts if holds)),
        partial=status != "success" or bool(unscored),
        tag_columns=tag_fields(path, metadata, options.tag_columns),
        settings=_settings(header, scorer) | {"reducer": reducer} | arguments.settings,
        filter=scorer,
        caveat=errored.strip(),
    )
    return finish_log(
        regrouped(draft, metadata, options.group_column),
        options.metric,
        lambda metric: None if _lacks_scores(header) else _figure(header, scorer, metric, reducer),
    )


def _lacks_scores(header: Json) -> bool:
    """Whether Inspect's own figures leave out some of the run's samples."""
    results = header.get("results") or {}
    return bool(0 < results.get("completed_samples", 0) < results.get("total_samples", 0))


def _model(header: Json) -> tuple[str, ModelArguments]:
    """The model's name, and its other arguments. A provider's model `local` is called after its path."""
    spec = header["eval"]
    name, given = spec["model"], dict(spec.get("model_args") or {})
    if (local := re.fullmatch(r"[\w-]+/local(:.+)?", name)) and given.get("model_path"):
        name = without_login(str(given.pop("model_path"))).rstrip("/") + (local[1] or "")
    if not spec["model"].startswith(_OWN_SERVER):
        given["base_url"] = spec.get("model_base_url")
    given |= {key: value for key, value in _config(header).items() if key not in (*_GENERATING, *_REASONING)}
    arguments = ModelArguments.of(given)
    return name + arguments.suffix, arguments


def _task(spec: Json) -> str:
    """The task's name, with the arguments that were given to choose its items."""
    given = spec.get("task_args_passed", spec.get("task_args")) or {}
    chosen = [value for name, value in sorted(given.items()) if _OTHER_ITEMS.fullmatch(name)]
    words = [as_text(word) for value in chosen for word in (value if isinstance(value, list) else [value])]
    return "_".join([spec["task"].rpartition("/")[2], *filter(None, map(without_login, words))])


def _config(header: Json) -> Json:
    own = (header.get("plan") or {}).get("config") or {}
    return dict((header["eval"].get("model_generate_config") or {}) | own)


def _settings(header: Json, scorer: str) -> dict[str, str]:
    """What may tell two runs of one model on a task apart."""
    spec, asking = header["eval"], _asking(header, scorer)
    given = spec.get("model_roles") or {}
    roles = {role: own.get("model") if isinstance(own, dict) else own for role, own in given.items()}
    limits = {key: (spec.get("config") or {}).get(key) for key in _LIMITS}
    return run_settings(asking | roles | limits | {"solver": spec.get("solver")})


def _scorer(path: Path, used: list[str], asked: str | None) -> tuple[str, list[str]]:
    """The scorer to read, which is the one asked for or the first, and a note if there are others."""
    names = list(dict.fromkeys(used))
    if not names:
        raise NotALog(f"{path} has no scored samples.\nScore it with `inspect score`, or wait for its run.")
    if asked and asked not in names:
        raise HarmonyError(f'{path} has no scorer "{asked}".\nGive --filter one of: {", ".join(names)}.')
    note = f"The scorer is {names[0]}. With --filter it can be: {', '.join(names[1:])}."
    return asked or names[0], [note] if len(names) > 1 and not asked else []


def _id(written: object) -> str:
    return label(written) if isinstance(written, float) else str(written)


def _item(sample: Json) -> LoggedItem:
    def content(value: Any) -> str:
        if isinstance(value, list):
            return "\n".join(filter(None, (content(part.get("text")) for part in value)))
        written = as_text(value)
        attached = (sample.get("attachments") or {}).get(written.removeprefix("attachment://"), written)
        return as_text(attached)

    asked, target = sample["input"], sample.get("target")
    if isinstance(asked, list):  # the last question of a chat, after any examples
        asked = next((message["content"] for message in reversed(asked) if message["role"] == "user"), "")
    choices = tuple(map(as_text, sample.get("choices") or ()))
    targets = tuple(filter(None, map(as_text, target if isinstance(target, list) else [target])))
    answer = choice_place(targets[0], choices) if len(targets) == 1 else None
    replies = (sample.get("output") or {}).get("choices")
    return LoggedItem(
        id=_id(sample["id"]),
        scores={},
        group=usual_group(sample.get("metadata") or {}),
        question=content(asked),
        choices=choices,
        answer=answer,
        accepted=targets if answer is None else (),
        response=content(replies[0]["message"]["content"]) if replies else None,
    )


def _marked(item: LoggedItem, scorer: str, score: Json) -> LoggedItem | None:
    """The item with a scorer's marks, or None if it gave none."""
    value, parsed = score.get("value"), as_text(score.get("answer"))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    values = value if isinstance(value, dict) else {_METRICS.get(scorer, "acc"): value}
    return replace(
        item,
        scores={name: _number(mark) for name, mark in values.items()},
        parsed=parsed or None,
        prediction=choice_place(parsed, item.choices),
    )


def _number(value: Any) -> float:
    """A score's value as a number. It is NaN where it is no score, so that its metric is left out."""
    try:
        return _VALUES[value.upper()] if isinstance(value, str) and value.upper() in _VALUES else float(value)
    except (TypeError, ValueError):
        return math.nan


def _reductions(header: Json, scorer: str, reducer: str) -> dict[str, Any]:
    """Each sample's score as Inspect reduced it over the epochs, by id."""
    own = (entry for entry in header.get("reductions") or () if entry["scorer"] == scorer)
    samples = next((entry["samples"] for entry in own if entry.get("reducer") in (reducer, None)), ())
    return {_id(entry["sample_id"]): entry["value"] for entry in samples}


def _reduced(epochs: list[LoggedItem], reduced: dict[str, Any]) -> LoggedItem:
    """One item for all its epochs, with Inspect's reduced scores if there are any, or else their means."""
    first = epochs[0]
    if first.id in reduced:
        value = reduced[first.id]
        scores = {
            name: _number(value.get(name) if isinstance(value, dict) else value) for name in first.scores
        }
    else:
        scores = {name: fmean(epoch.scores.get(name, math.nan) for epoch in epochs) for name in first.scores}
    if len({epoch.parsed for epoch in epochs}) > 1:
        return replace(first, scores=scores, prediction=None, parsed=None, response=None)
    return replace(first, scores=scores)


def _figure(header: Json, scorer: str, metric: str, reducer: str) -> object:
    """Inspect's own figure for the whole run, if the log has it."""
    for score in (header.get("results") or {}).get("scores") or ():
        own = score.get("scorer") == scorer and score["name"] in (scorer, metric)
        if own and score.get("reducer") in (reducer, None):
            figures = score["metrics"]
            return (figures.get(metric) or figures.get("accuracy") or figures.get("mean") or {}).get("value")
    return None


def _asking(header: Json, scorer: str) -> Any:
    """The settings that decide how a model was asked and marked, for the fingerprint."""
    spec, plan = header["eval"], header.get("plan") or {}
    config = _config(header)
    return comparable_settings(
        {
            "task": spec["task"].rpartition("/")[2],
            "version": spec.get("task_version"),
            "arguments": spec.get("task_args"),
            "steps": [[step["solver"], step.get("params") or {}] for step in plan.get("steps") or ()],
            "generating": {key: config.get(key) for key in (*_GENERATING, *_REASONING)},
            "marking": [
                entry.get("options") or {} for entry in spec.get("scorers") or () if entry["name"] == scorer
            ],
        }
    )


def _utc(written: str | None) -> str | None:
    if not written:
        return None
    time = datetime.fromisoformat(written)
    return (time.astimezone(UTC) if time.tzinfo else time).isoformat()
