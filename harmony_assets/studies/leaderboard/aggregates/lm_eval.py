"""The results files of lm-evaluation-harness, old and current, without their samples."""

import json
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.aggregates import Score
from harmony_assets.tabular.decoding import decode_or_warn, read_bytes
from harmony_assets.tabular.documents import check_json_size

Document = Mapping[str, Any]

_ACCURACIES = (
    "acc",
    "acc_norm",
    "exact_match",
    "em",
    "prompt_level_strict_acc",
    "pass@1",
    "mc2",
    "f1",
    "bleu_acc",
)
_OLD_MMLU = "hendrycksTest"
_WEIGHTS = {
    **{"subfolder": "/{}", "gguf_file": "/{}", "revision": "@{}"},
    **{"load_in_4bit": "+4bit", "load_in_8bit": "+8bit", "quantization": "+{}"},
}
_UNSET = ("", "none", "false")


def results_document(path: Path) -> Document | None:
    """The parsed file if it holds lm-eval's results, and otherwise None."""
    data = read_bytes(path)
    with suppress(ValueError, RecursionError, HarmonyError):
        check_json_size(content := decode_or_warn(data, str(path)), path)
        document = json.loads(content)
        results = document.get("results") if isinstance(document, dict) else None
        if results and isinstance(results, dict) and all(isinstance(task, dict) for task in results.values()):
            return dict(document)
    return None


def harness_scores(document: Document, path: Path) -> tuple[list[Score], list[str]]:
    """The scores, and the tasks that have no accuracy. A group's tasks are its subtasks."""
    model, groups = _model(document, path), _table(document, "group_subtasks") or _indented(document)
    parents = {task: group for group, tasks in groups.items() if isinstance(tasks, list) for task in tasks}
    scores, skipped = [], []
    for task, figures in document["results"].items():
        if groups.get(task):
            continue
        keys = (key for name in _ACCURACIES for key in figures if key.partition(",")[0] == name)
        if (key := next(keys, None)) is None or not _is_share(figures[key]):
            skipped.append(task)
            continue
        metric, comma, kind = key.partition(",")
        stderr = figures.get(f"{metric}_stderr{comma}{kind}")
        items = _table(_table(document, "n-samples"), task).get("effective")
        benchmark = _OLD_MMLU if task.startswith(f"{_OLD_MMLU}-") else _root(task, parents)
        scores.append(
            Score(
                model,
                benchmark,
                float(figures[key]),
                str(path),
                subtask=task if task != benchmark else None,
                items=int(items) if isinstance(items, int | float) and 1 <= items < 1e12 else None,
                stderr=float(stderr) if _is_share(stderr) else None,
                conditions={"metrics": key.removesuffix(",none"), **_conditions(document, task)},
            )
        )
    return scores, skipped


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def _table(document: Document, key: str) -> Document:
    return table if isinstance(table := document.get(key), dict) else {}


def _indented(document: Document) -> dict[str, list[str]]:
    """Each group's tasks, in versions that show them only by how far their aliases are indented."""
    groups: dict[str, list[str]] = {}
    above: list[str] = []
    for task, figures in document["results"].items():
        indent = re.match(r"( +)- ", str(figures.get("alias")))
        del above[len(indent[1]) if indent else 0 :]
        if above:
            groups.setdefault(above[-1], []).append(task)
        above.append(task)
    return groups


def _root(task: str, parents: Mapping[str, str]) -> str:
    """The outermost group that holds the task, or the task itself."""
    for _ in parents:
        task = parents.get(task, task)
    return task


def _arguments(document: Document) -> Document:
    given = _table(document, "config").get("model_args")
    return given if isinstance(given, dict) else dict(re.findall(r"(\w+)=([^,]*)", str(given)))


def _model(document: Document, path: Path) -> str:
    """The model's name, with the arguments that choose other weights, as in org/m/q4.gguf@step9+4bit."""
    given = {key: value for key, value in _arguments(document).items() if str(value).lower() not in _UNSET}
    name = given.get("peft") or given.get("pretrained") or document.get("model_name") or given.get("model")
    parts = [form.format(given[key]) for key, form in _WEIGHTS.items() if given.get(key, "main") != "main"]
    return unicodedata.normalize("NFC", f"{name or path.stem}{''.join(parts)}")


def _conditions(document: Document, task: str) -> dict[str, str]:
    """How a task was run, as far as the file says."""
    config = _table(document, "config")
    stated = {
        "shots": _table(document, "n-shot").get(task, config.get("num_fewshot")),
        "versions": _table(document, "versions").get(task),
        "chat templates": "with" if document.get("chat_template") else "without",
        "limits": config.get("limit") or "none",
        "thinking modes": str(_arguments(document).get("enable_thinking", "default")).lower(),
        "precisions": config.get("model_dtype"),
    }
    return {aspect: str(value).removesuffix(".0") for aspect, value in stated.items() if value is not None}
