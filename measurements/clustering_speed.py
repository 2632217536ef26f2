"""The CPU time of finding subdomains, refits included, in this tree and in another, on the same divergences.

    python -m measurements.clustering_speed --against 226621e [--data MIRROR] [--items 14042] [-s mmlu]

--against is a commit or a checkout's folder. `mmlu` has the n-gram divergences of real items, and `synthetic`
the predictive ones of size.py's planted fields. Each tree runs in a process of its own, on one thread, from
the divergences to the labels, the map and the stability. Naming and storing are not timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.ids import content_id
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.divergence import divergence_matrix
from harmony_assets.method.settings import GraphSettings
from harmony_assets.method.stats import numbered
from harmony_assets.method.textual import ngram_divergences
from measurements.checkouts import ROOT, tree_of
from measurements.size import Synthetic

SOURCES = ("mmlu", "synthetic")
VOCABULARY = 3000

# Run in a tree's root, so that it imports that tree's package.
TIMED = """
import json, sys, time
import numpy as np
from harmony_assets.method.clustering import find_subdomains
from harmony_assets.method.settings import ClusterSettings, GraphSettings

inputs = np.load(sys.argv[1])
divergences, keys = inputs["divergences"], inputs["keys"].tolist()
started = time.process_time()
found = find_subdomains(divergences, keys, GraphSettings(), ClusterSettings())
seconds = time.process_time() - started
print(json.dumps([seconds, found.stability, found.labels.tolist()]))
"""


def inputs(source: str, n: int, mirror: Path | None) -> tuple[Floats, list[str], Ints]:
    """The divergences, the items' keys, and their known groups."""
    if source == "mmlu":
        items = load_benchmark(BenchmarkSpec("mmlu", limit=n), mirror).items
        divergences = ngram_divergences([item.text for item in items])
        return divergences, [item.key for item in items], numbered(item.group for item in items)
    data = Synthetic(n, VOCABULARY)
    divergences = divergence_matrix(list(data.shards()), damping=GraphSettings().damping)
    return divergences, [content_id(at) for at in range(n)], data.fields


def timed(name: str, tree: Path, file: Path, groups: Ints) -> tuple[float, list[int]]:
    """Print one tree's figures. Returns its CPU-seconds and its labels."""
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", TIMED, file], cwd=tree, env=environment)
    seconds, stability, labels = json.loads(output)
    print(
        f"  {name}: {seconds:.2f} CPU-seconds, k = {max(labels) + 1}, stability {stability:.3f}, "
        f"index with the groups {adjusted_rand_score(groups, labels):.3f}",
        flush=True,
    )
    return seconds, labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", required=True)
    parser.add_argument("--items", type=int, default=14_042)
    parser.add_argument("--data", type=Path, default=os.environ.get("HARMONY_DATA"), help="a hub mirror")
    parser.add_argument("-s", "--source", action="append", choices=SOURCES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        other, file = tree_of(arguments.against, Path(scratch)), Path(scratch) / "inputs.npz"
        for source in arguments.source or SOURCES:
            divergences, keys, groups = inputs(source, arguments.items, arguments.data)
            np.savez(file, divergences=divergences, keys=keys)
            del divergences
            print(f"{source}, {len(keys):,} items", flush=True)
            ours, labels = timed("this tree", ROOT, file, groups)
            theirs, their_labels = timed(arguments.against, other, file, groups)
            index = adjusted_rand_score(labels, their_labels)
            print(
                f"  {theirs / ours:.1f} times as fast; index of the two trees' labels {index:.3f}", flush=True
            )


if __name__ == "__main__":
    main()
