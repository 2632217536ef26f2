"""Time Harmony's pass, distributions included, beside lm-eval's scoring at its best batch size.

    python measurements/pass_speed.py --data MIRROR [--model NAME] [--benchmark NAME] [--items N]

Both sides get the same weights, prompts, precision and threads, and both tokenise inside the timed
part. Loading is not timed. The script fails if their answers differ.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.metrics import mark_choices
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


def timed(label: str, score: Callable[[list[Prompt]], Scores], prompts: list[Prompt]) -> tuple[float, Scores]:
    start = time.perf_counter()
    scores = score(prompts)
    seconds = time.perf_counter() - start
    print(f"{label:<20}{seconds:7.2f} s{len(prompts) / seconds:8.1f} items/s", flush=True)
    return seconds, scores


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
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[4, 8, 16, 32], help="lm-eval's")
    parser.add_argument("--repeats", type=int, default=2, help="further turns of Harmony and the best size")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    logging.disable(logging.WARNING)
    benchmark = load_benchmark(BenchmarkSpec(arguments.benchmark, limit=arguments.items), arguments.data)
    prompts = [benchmark.protocol.render(item) for item in benchmark.items]
    options = LoadOptions(device=arguments.device)
    with tempfile.TemporaryDirectory() as digests, quiet():
        checkpoint = locate(arguments.model, options, Path(digests))
        peer = HFLM(str(checkpoint.folder), dtype="float32", device=arguments.device)
    scorer = load_scorer(checkpoint, options)
    print(
        f"{arguments.model}, {len(prompts)} items of {arguments.benchmark}, {torch.get_num_threads()} threads"
    )
    print(f"Path: {scorer.fallback_reason or 'packed'}")

    sides = {f"lm-eval, batch {size}": partial(lm_eval_scores, peer, size) for size in arguments.batch_sizes}
    harmony = partial(harmony_scores, scorer)
    for warm_up in (harmony, next(iter(sides.values()))):
        warm_up(prompts[:8])
    sweep = {label: timed(label, side, prompts) for label, side in sides.items()}
    best = min(sweep, key=lambda label: sweep[label][0])
    theirs, ours = [sweep[best]], [timed("Harmony", harmony, prompts)]
    for _ in range(arguments.repeats):
        theirs.append(timed(best, sides[best], prompts))
        ours.append(timed("Harmony", harmony, prompts))
    print(f"Harmony is {min(theirs)[0] / min(ours)[0]:.2f}× as fast as {best}, by the best time of each.")
    return 0 if answers_agree(benchmark, ours[0][1], theirs[0][1]) else 1


if __name__ == "__main__":
    sys.exit(main())
