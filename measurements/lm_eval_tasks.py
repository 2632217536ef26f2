"""Compare `-b lm-eval:TASK` with lm-eval's own run of the task, and count the tasks that Harmony can run.

    python -m measurements.lm_eval_tasks --kinds                      # reads no data
    python -m measurements.lm_eval_tasks --data MIRROR [--items N] TASK ...

lm-eval reads the same mirror, so nothing is downloaded but the model.
"""

import argparse
import json
import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import datasets

from harmony_assets.benchmarks.lm_eval_tasks import finding, library
from harmony_assets.benchmarks.lm_eval_tasks.refusals import kind
from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Batch, ItemOutput
from harmony_assets.pipeline.inference import _marked
from measurements.parity import models

MODEL = "distilbert/distilgpt2"
_FRAMES = "{}", " So the answer is {}.", " {}\n"


def peer_samples(benchmark: Benchmark, peer, mirror: Path | None = None) -> dict[tuple[str, int], dict]:
    """What `simple_evaluate` logs for the benchmark's items, by task and row, with all the filters' marks.

    It runs on all the items up to the last that is wanted, since each one's examples depend on those before.
    """
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    spec, source = benchmark.spec, benchmark.spec.dataset.removeprefix("lm-eval:")
    (first, *_) = tasks = finding.find(source).tasks
    folder = Path(source).parent if first.folder else Path(finding.index()[source][1]).parent
    from_mirror = mock.patch.object(datasets, "load_dataset", lambda path, name: _splits(mirror, path, name))
    with from_mirror if mirror else nullcontext(), mock.patch("lm_eval.evaluator.add_env_info"):
        logged = simple_evaluate(
            peer,
            tasks=[finding.find(source).name],
            task_manager=TaskManager(include_path=folder, include_defaults=False),
            limit=max(place(item)[1] for item in benchmark.items) + 1,
            num_fewshot=spec.shots,
            fewshot_random_seed=spec.shot_seed or 1234,
            apply_chat_template=benchmark.protocol.chat,
            system_instruction=spec.system,
            gen_kwargs=spec.max_new_tokens and {"max_gen_toks": spec.max_new_tokens},
            bootstrap_iters=0,
        )["samples"]
    samples: dict[tuple[str, int], dict] = {}
    for task in tasks:
        several = len(task.config.get("filter_list") or ()) > 1
        for row in logged[task.name]:
            marks = {f"{name}_{row['filter']}" if several else name: row[name] for name in row["metrics"]}
            samples.setdefault((task.name, row["doc_id"]), row | {"marks": {}})["marks"].update(marks)
    return samples


def _splits(mirror: Path, path: str, name: str | None) -> dict[str, datasets.Dataset]:
    """A data set from the mirror. The test items stand in for a training split that it lacks."""
    import pyarrow.parquet as pq

    rows = [("subject", "==", name)] if path == "cais/mmlu" else None
    folder = mirror / path / ("all" if rows else name) if name else next((mirror / path).iterdir())
    tables = {file.stem: pq.read_table(file, filters=rows) for file in folder.glob("*.parquet")}
    tables.setdefault("train", next(iter(tables.values())))
    return {split: datasets.Dataset(table, fingerprint=split) for split, table in tables.items()}


def place(item) -> tuple[str, int]:
    return json.loads(item.details)["task"], int(item.id.rpartition("/")[2])


def compare(benchmark: Benchmark, scorer, peer, mirror: Path | None = None) -> dict:
    """How Harmony's outputs and marks differ from lm-eval's, item by item."""
    theirs, items = peer_samples(benchmark, peer, mirror), benchmark.items
    prompts = [benchmark.protocol.render(item) for item in items]
    outputs = [output for batch in scorer.run(prompts) for output in batch.items]
    names = json.loads(benchmark.protocol.marker.partition(":")[2])["metrics"]
    marked, written, gap, total = [], [], 0.0, 0.0
    for item, output in zip(items, outputs, strict=True):
        row = theirs[place(item)]
        if marking := benchmark.marking:
            marks = marking.mark(output.response, item).marks
            written += [item.id] * (output.response != row["resps"][0][0])
        else:
            marks = _marked(benchmark, item, output).marks
            scores = zip((*output.log_likelihoods, *output.unconditional), row["resps"], strict=True)
            gap = max(gap, *(abs(own - other[0][0]) for own, other in scores))
        marked += [item.id] * any(abs(marks[name].value - row["marks"][name]) > 1e-3 for name in names)
        total += marks[benchmark.accuracy].value
    return {
        "items": len(items),
        "metrics": names,
        "score": total / len(items),
        "marked_otherwise": marked,
        "written_otherwise": written,
        "largest_gap": gap,
    }


def scripted(benchmark: Benchmark) -> tuple:
    """A stand-in for a model on each side, whose outputs are a function of the exact prompt.

    A small model's written answers are all wrong. This one gives the key of the item, or of the one before.
    """
    from lm_eval.api.model import LM

    items, render = benchmark.items, benchmark.protocol.render
    replies = {
        render(item).options[0].context: _FRAMES[at % 3].format(*items[at - at % 2].accepted)
        for at, item in enumerate(items if benchmark.marking else ())
    }

    def score(*texts: str) -> float:
        return -random.Random(repr(texts)).uniform(1, 9)

    def run(prompts):
        for options in (prompt.options for prompt in prompts):
            scores = tuple(score(option.context, option.continuation) for option in options)
            yield Batch((ItemOutput(scores, response=replies.get(options[0].context)),))

    class Peer(LM):
        def loglikelihood(self, requests):
            return [(score(*request.args), False) for request in requests]

        def generate_until(self, requests):
            return [replies.get(request.args[0], "Another prompt.") for request in requests]

        loglikelihood_rolling = None

    return SimpleNamespace(run=run), Peer()


def first_items(task: str, count: int, mirror: Path, **options) -> Benchmark:
    """The first items of a task, or of each task of a group."""
    whole = load_benchmark(BenchmarkSpec(f"lm-eval:{task}", **options), mirror)
    return replace(whole, items=tuple(item for item in whole.items if place(item)[1] < count))


def kinds() -> Counter[str]:
    """lm-eval's own tasks by what their files say: of which kind they are, or why they are refused."""
    counts: Counter[str] = Counter()
    for name, (entry, _, _) in finding.index().items():
        if entry in ("TASK", "PY_TASK"):
            try:
                (task,) = finding._resolved(name)["tasks"]
            except HarmonyError:
                counts["refused: cannot be read"] += 1
                continue
            config, refusal = task["config"], task["refusal"]
            counts[
                f"refused: {refusal.partition(' (')[0]}" if refusal else kind(config) + _metrics(config)
            ] += 1
    return counts


def _metrics(config: dict) -> str:
    """Whether a task declares a metric that may be usable. Only its data can show that it is from 0 to 1."""
    means = (
        entry.get("aggregation", "mean") in ("mean", "nanmean")
        and entry.get("higher_is_better") is not False
        and (config.get("process_results") or entry["metric"] not in ("bleu", "chrf", "ter", "f1", "mcc"))
        for entry in config.get("metric_list") or [{"metric": "acc"}]
    )
    return "" if any(means) else ", with no mean over items"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--kinds", action="store_true", help="count lm-eval's tasks by kind")
    parser.add_argument("--data", type=Path, help="a mirror of the hub's data sets")
    parser.add_argument("--model", default=MODEL, help='or "scripted", which runs no model')
    parser.add_argument("--items", type=int, default=40, help="of each task")
    parser.add_argument("--shots", type=int)
    parser.add_argument("--max-new-tokens", type=int)
    given = parser.parse_args()
    if given.tasks and not given.data:
        parser.error("tasks need --data")
    if given.kinds:
        print(json.dumps({"lm-eval": library.version(), **dict(kinds().most_common())}, indent=2))
    for task in given.tasks:
        options = {"shots": given.shots, "max_new_tokens": given.max_new_tokens}
        benchmark = first_items(task, given.items, given.data, **options)
        sides = scripted(benchmark) if given.model == "scripted" else models(given.model)
        print(json.dumps({"task": task, **compare(benchmark, *sides, given.data)}), flush=True)


if __name__ == "__main__":
    main()
