"""Time and peak memory from synthetic distributions in the Parquet cache to a stored result.

    python measurements/size.py --items 14042 --vocabulary 150000 [--device cuda] [--divergences-only]

The distributions take 4 × items × vocabulary bytes of disk, in a temporary folder or in --home.
--agreement then finds the subdomains again by the approximate path, and compares the two.
Each token has its own noise, so a small vocabulary hides the fields at any number of items: to judge their
recovery, use 1,000 tokens or more.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy.special import softmax

from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.settings import GraphSettings
from harmony_assets.store.arrays import SHARD_BYTES, Matrix

if TYPE_CHECKING:
    from harmony_assets.store.subdomains import SubdomainSet

T = TypeVar("T")
FIELDS, SUBJECTS, TRAITS, NEAR_DUPLICATES = 12, 57, 48, 0.03


class Synthetic:
    """Subjects of unequal size within overlapping fields. A short item is noisier, and some are reworded."""

    def __init__(self, n: int, vocabulary: int, seed: int = 0) -> None:
        self.random = random = np.random.default_rng(seed)
        self.vocabulary, centres = vocabulary, random.normal(scale=0.5, size=(FIELDS, TRAITS))
        subjects = centres[np.arange(SUBJECTS) % FIELDS] + random.normal(scale=0.4, size=(SUBJECTS, TRAITS))
        own, second = random.choice(SUBJECTS, (2, n), p=random.dirichlet(np.full(SUBJECTS, 2)))
        blend = random.beta(1, 4, (n, 1))
        noise = random.lognormal(sigma=0.3, size=(n, 1))  # 1 / √length
        traits = (1 - blend) * subjects[own] + blend * subjects[second]
        traits += 0.7 * noise * random.normal(size=(n, TRAITS))
        source = np.where(random.random(n) < NEAR_DUPLICATES, random.integers(n, size=n), np.arange(n))
        self.fields: Ints = own[source] % FIELDS
        self.traits = (traits[source] + random.normal(scale=0.05, size=(n, TRAITS))).astype(np.float32)
        self.noise = noise[source].astype(np.float32)
        self.starts = random.choice(2**23, n, replace=False)[source]  # of each item's own noise over tokens

    def shards(self) -> Iterator[Floats]:
        width, random = self.vocabulary, self.random
        zipf = -np.log(np.arange(3, width + 3, dtype=np.float32))
        loadings = random.standard_normal((TRAITS, width), np.float32) / TRAITS**0.5
        bank = 0.7 * random.standard_normal(2**23 + width, np.float32)
        step = max(1, SHARD_BYTES // (8 * width))
        for start in range(0, len(self.traits), step):
            rows = slice(start, start + step)
            own = np.stack([bank[at : at + width] for at in self.starts[rows]])
            yield softmax(zipf + self.traits[rows] @ loadings + self.noise[rows] * own, axis=1)


def timed(name: str, work: Callable[[], T]) -> T:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU, peak so far {peak:.2f} GB", flush=True)
    return result


def write(data: Synthetic, matrix: Matrix) -> None:
    if matrix.rows < len(data.traits):
        matrix.keep(0)
        for shard in data.shards():
            matrix.append(shard)


def divergences_only(data: Synthetic, home: Path, device: str) -> None:
    """Also checks the first items' divergences against float64."""
    from harmony_assets.method.divergence import divergence_matrix, survey

    matrix, damping = Matrix(home / "cache" / "distributions" / "synthetic"), GraphSettings().damping
    timed("writing the distributions", lambda: write(data, matrix))
    shards = matrix.whole(len(data.traits))
    if device == "cpu":
        divergences = timed("divergences by NumPy", lambda: divergence_matrix(shards, damping=damping))
    else:
        from harmony_assets.models.hf.device_divergences import device_divergences

        divergences = timed(
            f"divergences on {device}", lambda: device_divergences(shards, device, damping=damping)
        )
    weights = timed("one reading of the distributions", lambda: survey(shards, damping, None)).weights
    rows = np.multiply(shards[0][:100], weights, dtype=np.float64)
    rows = np.maximum(rows / rows.sum(axis=1, keepdims=True), 1e-12)
    cross = rows @ np.log(rows).T
    pairs = np.triu_indices(len(rows), 1)
    exact = ((cross.diagonal()[:, None] + cross.diagonal() - cross - cross.T) / 2)[pairs]
    print(f"largest relative error against float64: {np.abs(divergences[pairs] / exact - 1).max():.1e}")


def whole_pipeline(data: Synthetic, home: Path, settings: dict[str, object]) -> "SubdomainSet":
    from sklearn.metrics import adjusted_rand_score

    from harmony_assets.benchmarks.answers import Mark
    from harmony_assets.importers.storing import store_scores
    from harmony_assets.pipeline.benchmarks import add_benchmark
    from harmony_assets.pipeline.graph import build_graph
    from harmony_assets.pipeline.plan import plan_pair
    from harmony_assets.pipeline.session import Session
    from harmony_assets.pipeline.subdomains import find_subdomains
    from harmony_assets.store.passes import ScoredItem
    from harmony_assets.weak_spots.stage import assess_pair

    session = Session(home, {"cache.gigabytes": 1000.0, **settings})
    benchmark = add_benchmark(session, str(benchmark_file(data, home)))
    right = np.random.default_rng(1).random(len(data.fields)) < 0.4 + 0.3 * data.fields / FIELDS
    marks = [ScoredItem({"acc": Mark(float(mark))}) for mark in right]
    plan = plan_pair(session, store_scores(session, "synthetic", benchmark, marks))
    plan = replace(plan, features=plan.own)
    timed(
        "writing the distributions", lambda: write(data, session.store.arrays.distributions(plan.scores.id))
    )
    timed("divergences and graph", lambda: build_graph(session, plan))
    subdomains, _ = timed("subdomains", lambda: find_subdomains(session, plan))
    timed("statistics", lambda: assess_pair(session, plan))
    session.store.publish()
    index = adjusted_rand_score(data.fields, [member.subdomain for member in subdomains.members])
    distinct = len({member.representative for member in subdomains.members})
    print(f"{distinct:,} distinct items, k = {len(subdomains.subdomains)}, index with the fields {index:.3f}")
    return subdomains


def benchmark_file(data: Synthetic, home: Path) -> Path:
    """Each question has forty words, a few of them its field's."""
    random, path = np.random.default_rng(2), home / "synthetic.jsonl"
    words = np.array(["".join(word) for word in random.choice(list("abcdeghiklmnoprtu"), (20_000, 7))])
    with path.open("w") as file:
        for field in data.fields:
            chosen = np.append(random.integers(len(words), size=36), 50 * field + random.integers(50, size=4))
            row = {"question": " ".join(words[chosen]), "choices": ["yes", "no"], "answer": "AB"[field % 2]}
            file.write(json.dumps(row) + "\n")
    return path


def compare(exact: "SubdomainSet", approximate: "SubdomainSet") -> None:
    from itertools import combinations

    from sklearn.metrics import adjusted_rand_score

    index = adjusted_rand_score(
        *([m.subdomain for m in subdomains.members] for subdomains in (exact, approximate))
    )
    print(f"adjusted Rand index of the approximate subdomains with the exact ones: {index:.3f}")
    refits = np.array([member.refits for member in exact.members]).T
    among = [adjusted_rand_score(a[both := (a >= 0) & (b >= 0)], b[both]) for a, b in combinations(refits, 2)]
    if among:
        print(f"of two exact resamples: {np.mean(among):.3f}, from {min(among):.3f} to {max(among):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--vocabulary", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the synthetic items")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--exact-items", type=int, default=GraphSettings().exact_items)
    parser.add_argument("--divergences-only", action="store_true")
    parser.add_argument("--agreement", action="store_true")
    parser.add_argument(
        "--home", type=Path, help="a workspace to keep, for one size; finished stages are not run"
    )
    arguments = parser.parse_args()
    data = Synthetic(arguments.items, arguments.vocabulary, arguments.seed)
    with tempfile.TemporaryDirectory() as scratch:
        home, settings = arguments.home or Path(scratch), {"model.device": arguments.device}
        if arguments.divergences_only:
            divergences_only(data, home, arguments.device)
            return
        subdomains = whole_pipeline(data, home, settings | {"graph.exact_items": arguments.exact_items})
        if arguments.agreement:
            compare(subdomains, whole_pipeline(data, home, settings | {"graph.exact_items": 100}))


if __name__ == "__main__":
    main()
