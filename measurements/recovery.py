"""How well subdomains recover MMLU's subjects, under the default and the direct reading.

    python measurements/recovery.py --cache /tmp/recovery [--data MIRROR] [-m MODEL] [-s A] [--names]

Each set is the first 100 test items of several subjects, zero-shot, with the choices scored separately.
The divergences are kept in the cache folder, so a second run loads no model.
"""

import argparse
import os
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.benchmarks.spec import BenchmarkSpec, slugify
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.clustering import find_subdomains
from harmony_assets.method.divergence import divergence_matrix
from harmony_assets.method.naming import name_subdomains
from harmony_assets.method.settings import ClusterSettings, GraphSettings, Reading

MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M")
READINGS: tuple[Reading, ...] = ("default", "direct")
SETS = {
    "A": "high_school_biology high_school_macroeconomics high_school_geography world_religions "
    "elementary_mathematics computer_security",
    "B": "astronomy marketing philosophy nutrition high_school_government_and_politics "
    "electrical_engineering prehistory medical_genetics",
}


def set_items(name: str, mirror: Path | None) -> list[Item]:
    mmlu = load_benchmark(BenchmarkSpec("mmlu"), mirror).items
    subjects = ([item for item in mmlu if item.group == subject] for subject in SETS[name].split())
    return [item for subject in subjects for item in subject[:100]]


def divergences(model: str, name: str, items: list[Item], cache: Path) -> Floats:
    path = cache / f"{slugify(model)}.{name}.npy"
    if not path.exists():
        from harmony_assets.inference.checkpoints import locate
        from harmony_assets.inference.options import LoadOptions
        from harmony_assets.inference.scorer import load_scorer

        cache.mkdir(parents=True, exist_ok=True)
        scorer = load_scorer(locate(model, LoadOptions(), cache), LoadOptions())
        batches = scorer.run([Protocol().render(item) for item in items])
        np.save(path, divergence_matrix([np.concatenate([batch.distributions for batch in batches])]))
    matrix: Floats = np.load(path)
    return matrix


def print_names(items: list[Item], labels: Ints) -> None:
    for label, naming in enumerate(name_subdomains([item.text for item in items], labels)):
        subjects = Counter(items[position].group for position in np.flatnonzero(labels == label))
        subject, count = subjects.most_common(1)[0]
        print(f"    {naming.name}: {subjects.total()} items, {count} of them {subject}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=os.environ.get("HARMONY_DATA"), help="a hub mirror")
    parser.add_argument("-m", "--model", action="append")
    parser.add_argument("-s", "--set", action="append", choices=SETS)
    parser.add_argument("--names", action="store_true", help="print the default reading's subdomains")
    arguments = parser.parse_args()
    indices: dict[Reading, list[float]] = {reading: [] for reading in READINGS}
    for name in arguments.set or SETS:
        items = set_items(name, arguments.data)
        keys, subjects = [item.key for item in items], [item.group for item in items]
        for model in arguments.model or MODELS:
            matrix = divergences(model, name, items, arguments.cache)
            for reading in READINGS:
                start = time.process_time()
                found = find_subdomains(matrix, keys, GraphSettings(reading), ClusterSettings())
                assert found is not None
                indices[reading].append(adjusted_rand_score(subjects, found.labels))
                print(
                    f"{model}, set {name}, {reading}: k = {found.k}, index {indices[reading][-1]:.2f}, "
                    f"stability {found.stability:.2f}, {time.process_time() - start:.1f} s of CPU"
                )
                if arguments.names and reading == "default":
                    print_names(items, found.labels)
    print(", ".join(f"mean index, {reading}: {np.mean(indices[reading]):.3f}" for reading in READINGS))


if __name__ == "__main__":
    main()
