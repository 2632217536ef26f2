"""Time Harmony's pass, distributions included, beside lm-eval's scoring at its best batch size.

    python measurements/pass_speed.py --data MIRROR [--model NAME] [--benchmark NAME] [--items N] [--shots N]

Both sides get the same weights, prompts, precision and threads, and both tokenise inside the timed
part. Loading is not timed. The script fails if their answers differ.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.metrics import mark_choices
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.inference.checkpoints import locate
from harmony_assets.inference.loading import quiet
from harmony_assets.inference.options import LoadOptions
from harmony_assets.inference.scorer import Scorer, load_scorer
from harmony_assets.prompts import Prompt

Scores = list[tuple[float, ...]]
TOLERANCE = 1e-3


def harmony_scores(scorer: Scorer, prompts: list[Prompt]) -> Scores:
    return [item.log_likelihoods for batch in scorer.run(prompts) for item in batch.items]


def lm_eval_scores(peer: HFLM, batch_size: int, prompts: list[Prompt]) -> Scores:
    peer.batch_size_per_gpu = batch_size
    options = [option for prompt in prompts for option in prompt.options]
    requests = [Instance("loglikelihood", {}, (option.context, option.continuation), 0) for option in options]
    values = iter(peer.loglikelihood(requests, disable_tqdm=True))
    return [tuple(next(values)[0] for _ in prompt.options) for prompt in prompts]


@dataclass(frozen=True)
class Turn:
    wall: float
    cpu: float
    scores: Scores


def timed(label: str, score: Callable[[list[Prompt]], Scores], prompts: list[Prompt]) -> Turn:
    wall, cpu = time.perf_counter(), time.process_time()
    scores = score(prompts)
    turn = Turn(time.perf_counter() - wall, time.process_time() - cpu, scores)
    print(
        f"{label:<20}{turn.wall:7.2f} s{turn.cpu:8.2f} s of CPU{len(prompts) / turn.wall:8.2f} items/s",
        flush=True,
    )
    return turn


def answers_agree(benchmark: Benchmark, ours: Scores, theirs: Scores) -> bool:
    gap = np.abs(np.concatenate(ours) - np.concatenate(theirs)).max()
    differing = 0
    for item, our, their in zip(benchmark.items, ours, theirs, strict=True):
        marks = [mark_choices(scores, benchmark.protocol.answers(item), 0) for scores in (our, their)]
        differing += any(
            marks[0][name].prediction != marks[1][name].prediction for name in ("acc", "acc_norm")
        )
    print(f"Largest log-likelihood difference: {gap:.1e}. Items answered differently: {differing}.")
    return bool(gap <= TOLERANCE) and not differing


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--benchmark", default="arc_easy")
    parser.add_argument("--data", type=Path, help="a mirror of the hub's data sets; by default, the hub")
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--shots", type=int, help="examples before each item, the same for all")
    parser.add_argument("--examples-split", default="validation")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[4, 8, 16, 32], help="lm-eval's")
    parser.add_argument("--repeats", type=int, default=2, help="further turns of Harmony and the best size")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    logging.disable(logging.WARNING)
    split = arguments.examples_split if arguments.shots else None
    spec = BenchmarkSpec(
        arguments.benchmark, limit=arguments.items, shots=arguments.shots, examples_split=split
    )
    benchmark = load_benchmark(spec, arguments.data)
    prompts = [benchmark.protocol.render(item) for item in benchmark.items]
    options = LoadOptions(device=arguments.device)
    with tempfile.TemporaryDirectory() as digests, quiet():
        checkpoint = locate(arguments.model, options, Path(digests))
        peer = HFLM(str(checkpoint.folder), dtype="float32", device=arguments.device)
    print(
        f"{arguments.model}, {len(prompts)} items of {arguments.benchmark}, {torch.get_num_threads()} threads"
    )

    sides = {f"lm-eval, batch {size}": partial(lm_eval_scores, peer, size) for size in arguments.batch_sizes}
    warm_up = [Protocol().render(item) for item in benchmark.items[:4]]
    next(iter(sides.values()))(warm_up)

    def harmony() -> Turn:
        scorer = load_scorer(checkpoint, options)  # anew, or it would still hold the examples' keys
        harmony_scores(scorer, warm_up)
        turn = timed("Harmony", partial(harmony_scores, scorer), prompts)
        print(f"    path: {scorer.fallback_reason or 'packed'}")
        return turn

    ours = [harmony()]
    sweep = {label: timed(label, side, prompts) for label, side in sides.items()}
    best = min(
        sweep, key=lambda label: sweep[label].cpu if torch.get_num_threads() == 1 else sweep[label].wall
    )
    theirs = [sweep[best]]
    for _ in range(arguments.repeats):
        ours.append(harmony())
        theirs.append(timed(best, sides[best], prompts))
    wall = min(turn.wall for turn in theirs) / min(turn.wall for turn in ours)
    cpu = min(turn.cpu for turn in theirs) / min(turn.cpu for turn in ours)
    print(f"Harmony is {wall:.2f}× as fast as {best}, and {cpu:.2f}× by CPU time, by the best turn of each.")
    return 0 if answers_agree(benchmark, ours[0].scores, theirs[0].scores) else 1


if __name__ == "__main__":
    sys.exit(main())
