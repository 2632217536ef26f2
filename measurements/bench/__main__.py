"""Time Harmony beside lm-eval on the same model, items, precision and threads.

Harmony's command finds subdomains, works out its statistics and audits, and stores and logs them. lm-eval's
gives accuracy alone, at its best batch size. Each has run once before, so that files are cached and Harmony's
workspace exists. Fails if their answers differ. The machine should be otherwise idle.
"""

import argparse
import gc
import json
import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from lm_eval.models.huggingface import HFLM

from harmony_assets.models.hf.messages import quiet
from measurements.bench import overheads
from measurements.bench.arithmetic import multiply_rate, needed_operations
from measurements.bench.batch_sizes import best_scoring_size, writing_sizes
from measurements.bench.commands import DTYPES, Sides, Turn
from measurements.bench.hybrid import write_hybrid
from measurements.bench.workloads import WORKLOADS, Workload, write_task

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"]
HYBRID = "hybrid"  # as a model's name: one of Qwen3.5's shape, with random weights
OVERHEADS = ("import", "second", "workers")
TOLERANCE = {"fp32": 2e-3, "bf16": 0.05}  # on a log-likelihood: absolute in fp32, relative in bf16
HEADING = """
| Work | Model | Items | Harmony: pass, command | lm-eval: pass, command (batch) | Pass | Command \
| Multiply rate | Peak GB: Harmony, lm-eval | Repeat | Answers |
|---|---|---|---|---|---|---|---|---|---|---|"""


def agreement(ours: Turn, theirs: Turn, precision: str) -> dict:
    """A choice may differ only at a tie within rounding. A response follows from hundreds, so 1 in 10 may."""
    pairs = list(zip(ours.answers, theirs.answers, strict=True))
    if isinstance(ours.answers[0][0], str):
        differing = sum(own != other for own, other in pairs)
        return {
            "differing": differing,
            "gap": None,
            "agree": precision != "fp32" or differing <= len(pairs) / 10,
        }
    own, other = np.concatenate(ours.answers), np.concatenate(theirs.answers)
    gap = float((np.abs(own - other) / (1 if precision == "fp32" else np.maximum(-other, 1))).max())
    differing = sum(int(np.argmax(own) != np.argmax(other)) for own, other in pairs)
    return {"differing": differing, "gap": gap, "agree": gap <= TOLERANCE[precision]}


def measure(
    workload: Workload, count: int | None, peer: HFLM, sides: Sides, warm: Path, data: Path | None
) -> Iterator[dict]:
    """A result for each of Harmony's runs of the workload. Each starts from a copy of `warm`."""
    benchmark = workload.prepare(data, sides.folder / "mirror", count)
    write_task(benchmark, sides.folder)
    prompts = [benchmark.protocol.render(item) for item in benchmark.items]
    writes = prompts[0].generation is not None
    print(f"{workload.title}: {sides.model}, {len(prompts)} items", flush=True)
    sizes = writing_sizes(len(prompts), sides.device) if writes else [best_scoring_size(peer, prompts)]
    rates = [multiply_rate(sides.device, peer.model.dtype)]
    gc.collect()
    torch.cuda.empty_cache()
    home = shutil.copytree(warm, sides.folder / "home")
    turns = {workload.title: sides.harmony(workload.arguments, home)}
    if workload.also_frozen:
        arguments = [*workload.arguments, "--subdomains", str(sides.freeze(workload.dataset, home))]
        other = shutil.copytree(warm, sides.folder / "frozen-home")
        turns[f"{workload.title}, frozen subdomains"] = sides.harmony(arguments, other)
    rates.append(multiply_rate(sides.device, peer.model.dtype))
    size, theirs = min(
        ((size, sides.lm_eval(size)) for size in sizes), key=lambda timing: timing[1].model_pass
    )
    for title, (ours, repeat) in turns.items():
        responses = [text for (text,) in ours.answers] if writes else []
        needed = needed_operations(peer, prompts, responses, distributions=title == workload.title)
        yield {
            "work": title,
            "model": Path(sides.model).name,
            "items": len(prompts),
            "subset": f"{count} {workload.unit}" if count else None,
            "harmony": asdict(ours) | {"answers": None},
            "lm_eval": asdict(theirs) | {"answers": None, "batch_size": size},
            "repeat": repeat,
            "rate": max(rates),
            "share": needed / ours.model_pass / max(rates),
            **agreement(ours, theirs, sides.precision),
        }


def row(result: dict) -> str:
    sides = ours, theirs = result["harmony"], result["lm_eval"]
    times = [f"{side['model_pass']:.1f} s, {side['command']:.1f} s" for side in sides]
    peaks = ", ".join(f"{(side['device_peak'] or side['peak']) / 1e9:.1f}" for side in sides)
    gap = "" if result["gap"] is None else f", gap {result['gap']:.0e}"
    cells = [
        result["work"],
        result["model"],
        f"{result['items']:,}" + " (all)" * (not result["subset"]),
        times[0],
        f"{times[1]} ({theirs['batch_size']})",
        *(f"{theirs[part] / ours[part]:.2f}×" for part in ("model_pass", "command")),
        f"{result['share']:.0%} of {result['rate'] / 1e9:,.0f} GFLOP/s",
        peaks,
        f"{result['repeat']:.1f} s",
        f"{result['differing']} differ{gap}" + ": WRONG" * (not result["agree"]),
    ]
    return f"| {' | '.join(cells)} |"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m measurements.bench", description=__doc__)
    parser.add_argument(
        "works",
        nargs="*",
        default=[*OVERHEADS, *WORKLOADS],
        help=f"of {', '.join([*OVERHEADS, *WORKLOADS])}. arc=all takes every item, and arc=500 that many",
    )
    parser.add_argument(
        "--model", "-m", action="append", help=f"by default {' and '.join(MODELS)}; or {HYBRID}"
    )
    parser.add_argument("--against", default="226621e", help="the commit whose import is timed too")
    parser.add_argument("--data", type=Path, help="a mirror of the hub's data sets; by default, the hub")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--precision", default="fp32", choices=list(DTYPES))
    parser.add_argument("--log", type=Path, help="a JSON Lines file that results are added to")
    return parser.parse_args()


def results_of(model: str, works: list[str], given: argparse.Namespace, scratch: Path) -> Iterator[dict]:
    with quiet():
        peer = HFLM(model, dtype=DTYPES[given.precision], device=given.device)
    warm, warm_up = scratch / "home", Sides(model, given.device, given.precision, scratch)
    WORKLOADS["arc"].prepare(given.data, scratch / "mirror", 4)
    warm_up.harmony(["-b", "arc_easy", "--limit", "2"], warm)
    for at, (name, _, size) in enumerate(work.partition("=") for work in works):
        count = None if size == "all" else int(size or WORKLOADS[name].subset)
        (folder := scratch / str(at)).mkdir()
        sides = Sides(model, given.device, given.precision, folder)
        yield from measure(WORKLOADS[name], count, peer, sides, warm, given.data)


def overhead(name: str, given: argparse.Namespace, scratch: Path) -> str:
    if name == "import":
        if not (given.data and (given.data.parent / overheads.TEN_MODELS).exists()):
            return f"No import was timed: give --data, with {overheads.TEN_MODELS} beside it."
        return overheads.importing(given.data.resolve(), given.against, scratch)
    sides = Sides((given.model or MODELS)[0], given.device, given.precision, scratch)
    return (overheads.second_pair if name == "second" else overheads.workers)(sides, given.data)


def main() -> int:
    given, results = parse_arguments(), []
    logging.disable(logging.WARNING)
    print(f"{given.device}, {given.precision}, {torch.get_num_threads()} threads")
    for name in filter(OVERHEADS.__contains__, given.works):
        with tempfile.TemporaryDirectory() as scratch:
            print(overhead(name, given, Path(scratch)), flush=True)
    works = [work for work in given.works if work not in OVERHEADS]
    for model in (given.model or MODELS) if works else ():
        with tempfile.TemporaryDirectory() as scratch:
            source = str(write_hybrid(Path(scratch, HYBRID))) if model == HYBRID else model
            for result in results_of(source, works, given, Path(scratch)):
                results.append(result)
                print(row(result), flush=True)
                if given.log:
                    with given.log.open("a") as log:
                        print(json.dumps(result), file=log)
    if results:
        print(HEADING, *map(row, results), sep="\n")
    return 0 if all(result["agree"] for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
