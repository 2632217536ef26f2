"""A rebalanced benchmark as files, for Harmony and lm-eval. Only here does private text leave the store."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml  # type: ignore[import-untyped, unused-ignore]

from harmony_assets.benchmarks.exported import ExportedProtocol, exported_files, item_row
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.errors import HarmonyError
from harmony_assets.settings.sections import RebalanceSettings
from harmony_assets.store import names
from harmony_assets.store.names import load_item_set, load_tags
from harmony_assets.store.results import ScoredPair, load_results
from harmony_assets.studies.rebalancing.pruning import dropped_at, kept_at, nearest_kept
from harmony_assets.studies.rebalancing.results import BenchmarkResults
from harmony_assets.tabular.writing import csv_table
from harmony_assets.text import some

_DROPPED = ("id", "subdomain", "reason", "resembles", "similarity", "question", "resembled_question")
LM_EVAL_FOLDER = "lm-eval"
_METRICS = {"acc": "acc", "acc_norm": "acc_norm", "acc_bytes": "acc_bytes", "acc_pmi": "acc_mutual_info"}
_TASK_MODULE = '''"""For the tasks in this folder, which can be moved anywhere."""

import json
from pathlib import Path


def load(items_file, **_):
    from datasets import Dataset, DatasetDict

    with open(Path(__file__).with_name(items_file), encoding="utf-8") as lines:
        return DatasetDict(test=Dataset.from_list([json.loads(line) for line in lines]))


def mark(doc, results):
    from harmony_assets.benchmarks.answers import grade

    math = doc["metric"] == "math"
    marks = grade(results[0], doc["accepted"], doc["pattern"], numeric=doc["numeric"], math=math).marks
    return {doc["metric"]: marks[doc["metric"]].value}
'''


@dataclass(frozen=True)
class Export:
    files: dict[str, str]  # their texts, by their paths in the folder
    sentences: list[str]


def export(results: BenchmarkResults, settings: RebalanceSettings, folder: Path) -> Export:
    """The files of a benchmark's export, and sentences on them.

    Nothing is written here: `folder` is only for the commands that the sentences give.
    """
    common = results.common
    if common is None or (settings.subdomains_from and not results.as_named):
        lack = f"{settings.subdomains_from} has no" if settings.subdomains_from else "No model has"
        raise HarmonyError(
            f"{lack} subdomains on {results.benchmark}, so there is nothing to export.\n"
            "Score a model on it, and give --subdomains-from that model."
        )
    items, stem = load_item_set(results.store, common.item_set_id), results.benchmark.replace(".", "_")
    kept = [
        items[at] for at in np.flatnonzero(kept_at(results.pruning(common).order, common.n, settings.share))
    ]
    runnable = _runnable(results, common, kept, f"{stem}_rebalanced", folder)
    weak, missed = _weak(results, common, items), _missed(results, common, items)
    files = {
        f"{stem}_dropped.csv": _dropped(results, common, items, settings.share),
        f"{stem}_weak.jsonl": _lines(weak),
        f"{stem}_missed.jsonl": _lines(missed),
    }
    sentences = [
        f"{results.benchmark} keeps {len(kept):,} of {len(items):,} items, by the subdomains of "
        f"{common.model}. {stem}_dropped.csv says why each of the others went.",
        *runnable.sentences,
        f"Seeds for harder items: {len(weak):,} lie in a weak subdomain of some model ({stem}_weak.jsonl), "
        f"and every model misses {len(missed):,} ({stem}_missed.jsonl; check their answers).",
    ]
    return Export(files | runnable.files, sentences)


def _runnable(
    results: BenchmarkResults, common: ScoredPair, kept: Sequence[Item], name: str, folder: Path
) -> Export:
    """The kept items as a benchmark that Harmony can score, and as a task for lm-eval where possible."""
    benchmark = names.stored_benchmark(results.store, results.benchmark)
    protocol, accuracy = benchmark.protocol, benchmark.accuracy
    if protocol.marker or protocol.scorer or protocol.style == "reference":
        return Export(
            {},
            ["No file can say how these items are marked, so there is none to run: use the list of ids."],
        )
    answered = (
        item.accepted if protocol.style == "generate" else item.choices and item.answer is not None
        for item in kept
    )
    if not (all(answered) and any(item.question for item in kept)):
        why = "The imported logs lack questions or answers, so there is no file to run: use the list of ids."
        return Export({}, [why])
    tags = load_tags(results.store, results.benchmark)
    files = exported_files(
        f"{name}.jsonl", kept, ExportedProtocol(protocol, accuracy, benchmark.metric), tags
    )
    path, tasks = (shlex.quote(str(folder / file)) for file in (f"{name}.jsonl", LM_EVAL_FOLDER))
    sentences = [f"Run it with: harmony score -m MODEL -b {path}{' --private' if common.private else ''}"]
    if reason := lm_eval_skip_reason(protocol, accuracy):
        sentences.append(f"There is no task for lm-eval: {reason}.")
    else:
        files |= lm_eval_files(name, kept, protocol, accuracy)
        sentences.append(
            f"Or with: lm_eval --model hf --model_args pretrained=MODEL,dtype=float32 --include_path {tasks} "
            f"--tasks {name}{' --apply_chat_template' if protocol.chat else ''}"
        )
    if others := [pair.model for pair in results.pairs if pair.fingerprint != protocol.fingerprint]:
        sentences.append(
            f"The files hold Harmony's prompts ({protocol.name}, {accuracy}). The scores of {some(others)} "
            "were imported or came from other prompts, so running the files may give them another accuracy."
        )
    return Export(files, sentences)


def _subdomain_names(
    results: BenchmarkResults, pair: ScoredPair, *, weak_only: bool = False
) -> dict[int, str]:
    (result,) = load_results(results.store, [pair.model], [pair.benchmark])
    return {part.number: part.name for part in result.subdomains if part.weak or not weak_only}


def _dropped(results: BenchmarkResults, common: ScoredPair, items: Sequence[Item], share: float) -> str:
    """A CSV of the dropped items in the order in which they went, each with the kept item it resembles."""
    pruning, subdomains = results.pruning(common), _subdomain_names(results, common)
    nearest = nearest_kept(pruning.likeness, kept_at(pruning.order, common.n, share), pruning.by_content)
    is_duplicate, rows = pruning.likeness.is_duplicate, []
    for at in dropped_at(pruning.order, common.n, share).tolist():
        twin, similarity = (items[nearest[at][0]], nearest[at][1]) if at in nearest else (None, None)
        reason = "near-duplicate" if is_duplicate[at] else "largest subdomain"
        about = items[at].id, subdomains[pruning.labels[at]], reason
        shown = similarity and round(similarity, 4)
        rows.append((*about, twin and twin.id, shown, items[at].question, twin and twin.question))
    return csv_table(_DROPPED, rows)


def _weak(results: BenchmarkResults, common: ScoredPair, items: Sequence[Item]) -> list[dict[str, object]]:
    """The items that lie in some model's own weak subdomain. Those that do for most models come first."""
    weak_for: dict[int, dict[str, str]] = {}
    for pair in results.prunable:
        if weak := _subdomain_names(results, pair, weak_only=True):
            labels = results.laid_over(pair, results.pruning(pair).labels.astype(np.float64), common)
            for at in np.flatnonzero(np.isin(labels, list(weak))).tolist():
                weak_for.setdefault(at, {})[pair.model] = weak[int(labels[at])]
    order = sorted(weak_for, key=lambda at: (-len(weak_for[at]), at))
    return [item_row(items[at]) | {"weak_for": weak_for[at]} for at in order]


def _missed(results: BenchmarkResults, common: ScoredPair, items: Sequence[Item]) -> list[dict[str, object]]:
    """The items that every model that tried them got wrong."""
    scores = np.array([results.laid_over(pair, results.scores[pair], common) for pair in results.pairs])
    tried, labels = (~np.isnan(scores)).sum(axis=0), results.pruning(common).labels
    subdomains = _subdomain_names(results, common)
    return [
        item_row(items[at]) | {"subdomain": subdomains[labels[at]], "missed_by": int(tried[at])}
        for at in np.flatnonzero((tried > 0) & ((scores == 0).sum(axis=0) == tried)).tolist()
    ]


def _lines(rows: Iterable[dict[str, object]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def lm_eval_skip_reason(protocol: Protocol, accuracy: str) -> str | None:
    """Why a task for lm-eval could not give the same accuracy. None if it can."""
    if protocol.chat and (protocol.shots or protocol.system or protocol.description):
        return "a chat with a system message or examples cannot be written out as one prompt"
    if protocol.thinking is not None or protocol.template_args or protocol.style == "written":
        return (
            "thinking, a chat template's arguments and choices that are answered in writing are not exported"
        )
    if protocol.generation and protocol.generation.sampling:
        return "it would draw other samples"
    if not protocol.generation and accuracy not in (("acc",) if protocol.style == "blank" else _METRICS):
        return f"it has no {accuracy} for such items"
    return None


def lm_eval_files(name: str, items: Sequence[Item], protocol: Protocol, accuracy: str) -> dict[str, str]:
    """The texts of a task for lm-eval, by path. Prompts are written as data, so none passes through Jinja."""
    delimiter = "" if protocol.chat else protocol.delimiter
    task: dict[str, Any] = {
        "task": name,
        "dataset_kwargs": {"items_file": f"{name}.jsonl"},
        "test_split": "test",
        "num_fewshot": 0,  # any examples are in the prompts
        "target_delimiter": delimiter,
        **_task_type(protocol),
        "metric_list": [
            {"metric": _METRICS.get(accuracy, accuracy), "aggregation": "mean", "higher_is_better": True}
        ],
        "metadata": {"version": 1},
    }
    functions = "custom_dataset: !function harmony_task.load\n"
    if protocol.generation:
        functions += "process_results: !function harmony_task.mark\n"
    rows = ({"id": item.id, **_task_row(item, protocol, delimiter, accuracy)} for item in items)
    return {
        f"{LM_EVAL_FOLDER}/harmony_task.py": _TASK_MODULE,
        f"{LM_EVAL_FOLDER}/{name}.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        f"{LM_EVAL_FOLDER}/{name}.yaml": yaml.safe_dump(task, sort_keys=False) + functions,
    }


def _task_type(protocol: Protocol) -> dict[str, Any]:
    """The task's output type and columns. Each doc_to_… names a column, which lm-eval takes as it is."""
    if writing := protocol.generation:
        settings = {"until": list(writing.stop), "max_gen_toks": writing.max_new_tokens, "do_sample": False}
        columns = {"doc_to_text": "prompt", "doc_to_target": "accepted"}
        return {"output_type": "generate_until", **columns, "generation_kwargs": settings}
    text, target = ("answer", "ending") if protocol.style == "blank" else ("prompt", "answer")
    return {
        "output_type": "multiple_choice",
        "doc_to_text": text,
        "doc_to_choice": "choices",
        "doc_to_target": target,
    }


def _task_row(item: Item, protocol: Protocol, delimiter: str, accuracy: str) -> dict[str, object]:
    options = protocol.render(item).options
    if protocol.generation:
        numeric = protocol.numeric or accuracy == "numeric"
        marking = {"pattern": protocol.answer_pattern, "numeric": numeric, "metric": accuracy}
        return {"prompt": options[0].context, "accepted": item.accepted, **marking}
    if protocol.style == "blank":
        ending = options[0].continuation.removeprefix(delimiter)
        return {"choices": [option.context for option in options], "ending": ending, "answer": item.answer}
    return {"prompt": options[0].context, "choices": protocol.answers(item), "answer": item.answer}
