"""promptfoo's results, as JSON or JSON Lines, laid out as a table."""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.importers.documents import Json, as_text, expecting_layout, read_records
from harmony_assets.importers.logs import FailedRun, Log
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.importers.tables.layouts import column_logs
from harmony_assets.importers.tables.reshaping import with_fields
from harmony_assets.importers.tables.roles import first_named, leaf
from harmony_assets.tabular.table import Row, holds_lists, quoted

_ERRORED = 2  # a `failureReason`: the provider or a script failed, and nothing was graded


def promptfoo_logs(path: Path, options: LogOptions) -> list[Log]:
    """A log for each provider and prompt. A test is an item, and its repeats are samples."""
    records, notes = read_records(path, options.encoding)
    with expecting_layout("promptfoo", path):
        results: Any = records[0] if len(records) == 1 and "results" in records[0] else records
        while isinstance(results, dict):
            results = results["results"]
        if not (graded := [result for result in results if not _errored(result)]):
            why = f"all {len(results):,} of its results are errors" if results else "it has no results"
            raise FailedRun(f"{path} has no scores: {why}.\nRun `promptfoo eval` again.")
        models, prompt_notes = _models(results)
        tests = _tests(results)
        rows = [
            Row(f"result {at}", {"model": models[_column(result)], **test, **_outcome(result)})
            for at, (result, test) in enumerate(zip(results, tests, strict=True), 1)
        ]
        errors = Counter(models[_column(result)] for result in results if _errored(result))
    notes += [*prompt_notes, "A test counts as right if it passed. Its score is kept as a metric."]
    if len(graded) < len(results):
        counts = ", ".join(f"{count:,} of {model}" for model, count in errors.items())
        notes.append(f"Results that are errors, which are left out and not counted as wrong: {counts}.")
    columns = with_fields(replace(Columns.of(str(path), rows, notes), as_written=False))
    named = [name for name in columns.leaves if name.startswith("namedScores.") and "," not in name]
    scores = [name for name in ("success", "score", *named) if all(map(_is_score, columns.cells[name]))]
    groups = {leaf(name): name for name in columns.leaves if name.startswith("metadata.")}
    group = groups.get(first_named(groups, " ".join(vocabulary.GROUP)) or "")
    group = None if group and holds_lists(columns.cells[group]) else group
    ours = replace(options, score_column=",".join(scores), group_column=options.group_column or group)
    return [replace(log, harness="promptfoo") for log in column_logs(columns, ours)]


def _is_score(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and 0 <= value <= 1)


def _errored(result: Json) -> bool:
    """A failed assertion fills `error` too. Older versions show the difference only by the grading."""
    if "failureReason" in result:
        return bool(result["failureReason"] == _ERRORED)
    return bool(result.get("error")) and not result.get("gradingResult")


def _column(result: Json) -> tuple[str, Any]:
    """The provider's name, and what tells its prompts and its settings apart."""
    provider, prompt = result["provider"], result.get("prompt") or {}
    name = provider if isinstance(provider, str) else provider.get("label") or provider["id"]
    return as_text(name), result.get("promptIdx", prompt.get("label") or prompt.get("display"))


def _models(results: list[Json]) -> tuple[dict[tuple[str, Any], str], list[str]]:
    """The model's name for each provider and prompt, and notes on those that were numbered."""
    by_provider: dict[str, dict[Any, str]] = defaultdict(dict)
    for result in results:
        provider, key = _column(result)
        prompt = result.get("prompt") or {}
        by_provider[provider][key] = as_text(prompt.get("label") or prompt.get("display"))
    names, notes = {}, []
    for provider, prompts in by_provider.items():
        for number, key in enumerate(sorted(prompts), 1):
            names[provider, key] = provider if len(prompts) == 1 else f"{provider}/prompt-{number}"
            if len(prompts) > 1 and prompts[key]:
                notes.append(f"{names[provider, key]} has the prompt {quoted(prompts[key])}.")
    return names, notes


def _tests(results: list[Json]) -> list[Json]:
    """Each result's item. With --repeat, one test has several numbers, and takes the lowest."""
    by_number: dict[Any, Json] = {}
    numbers = []
    for result in results:
        case = result.get("testCase") or {}
        test = {
            "vars": case.get("vars") or result.get("vars") or {},
            **{name: case.get(name) for name in ("description", "assert", "metadata")},
        }
        numbers.append(result["testIdx"] if "testIdx" in result else _written(test))
        by_number.setdefault(numbers[-1], test)
    first: dict[str, Any] = {}
    for at, number in enumerate(sorted(by_number)):
        test = by_number[number]
        own = number if isinstance(number, int) else at
        values = [(name, _written(value)) for name, value in test["vars"].items()]
        question = (
            values[0][1] if len(values) == 1 else "\n".join(f"{name}: {value}" for name, value in values)
        )
        by_number[number] = {
            "item": first.setdefault(_written(test), own) if values else own,
            "sample": own,
            "question": question or as_text(test["description"]),
            **{name: test[name] for name in ("vars", "metadata") if test[name]},
        }
    return [by_number[number] for number in numbers]


def _outcome(result: Json) -> Json:
    """What the provider answered, and how that was graded. An error has no scores."""
    if _errored(result):
        return {"success": None, "score": None}
    grading, output = result.get("gradingResult") or {}, (result.get("response") or {}).get("output")
    reasons = [as_text(part.get("reason")) for part in grading.get("componentResults") or [grading]]
    return {
        "success": result["success"],
        "score": result.get("score"),
        "namedScores": result.get("namedScores") or None,
        "response": None if output is None else _written(output),
        "rationale": "\n".join(dict.fromkeys(filter(None, reasons))),
    }


def _written(value: Any) -> str:
    return as_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True))
