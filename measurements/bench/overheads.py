"""The wait around the pass: an import beside an earlier commit's, a second pair, and a second worker."""

import json
import os
import shutil
import statistics
import sys
from pathlib import Path
from unittest.mock import patch

from measurements.bench.commands import HARMONY, Sides, timed
from measurements.bench.workloads import WORKLOADS
from measurements.checkouts import ROOT, tree_of
from tests.engines.clusters import LocalCluster

TEN_MODELS = "harness-logs/per-item/mmlu_helm_10_models.parquet"
TURNS = 3

# Each call of `score` loads the model again. Pairs of one call share it.
_SECOND_PAIR = """
import json, sys, time
from harmony_assets import score
seconds = []
for samples in json.loads(sys.argv[2]):
    start = time.perf_counter()
    score(sys.argv[1], samples)
    seconds.append(time.perf_counter() - start)
print(json.dumps(seconds))
"""


def importing(data: Path, commit: str, folder: Path) -> str:
    """Ten models' answers on MMLU into an empty workspace, by this tree and by `commit` in turn."""
    trees, seconds, accuracies = (ROOT, tree_of(commit, folder)), ([], []), ({}, {})
    command = [
        sys.executable,
        "-P",
        *HARMONY[1:],
        "import",
        str(data.parent / TEN_MODELS),
        "-b",
        "mmlu",
        "--json",
    ]
    for _ in range(TURNS):
        for tree, times, accuracy in zip(trees, seconds, accuracies, strict=True):
            home = folder / "home"
            environment = {"PYTHONPATH": str(tree), "HARMONY_HOME": str(home), "HARMONY_DATA": str(data)}
            took, _, printed = timed(command, environment, folder)
            times.append(took)
            accuracy |= {result["model"]: result["accuracy"] for result in json.loads(printed)}
            shutil.rmtree(home)
    if accuracies[0] != accuracies[1]:
        raise SystemExit(f"The imports' accuracies differ: {accuracies}")
    ours, theirs = map(statistics.median, seconds)
    return (
        f"Importing {len(accuracies[0])} models on MMLU, median of {TURNS}: {ours:.1f} s, "
        f"and {theirs:.1f} s at {commit}: {theirs / ours:.2f}×"
    )


def second_pair(sides: Sides, data: Path | None, items: int = 100) -> str:
    """Seconds beyond the pass, for further samples of ARC-Easy in a process that has scored one."""
    WORKLOADS["arc"].prepare(data, sides.folder / "mirror", None)
    home, further = sides.folder / "home", 5
    names = [f"arc_easy.n{items + at}" for at in range(1 + 2 * further)]
    calls = [[name] for name in names[: 1 + further]] + [names[1 + further :]]
    command = [sys.executable, "-c", _SECOND_PAIR, sides.model, json.dumps(calls)]
    seconds = json.loads(timed(command, sides.environment(home), sides.folder)[2])
    passes = {row["benchmark"]: row["seconds"] for row in sides.select("SELECT * FROM costs", home)}
    beyond = [took - sum(passes[name] for name in call) for call, took in zip(calls, seconds, strict=True)]
    return (
        f"Beyond the pass of {Path(sides.model).name} on about {items} items: "
        f"{beyond[0]:.1f} s for the first pair, "
        f"{statistics.median(beyond[1:-1]):.1f} s for a further call of `score` (median of {further}), "
        f"and {beyond[-1] / further:.1f} s a pair for {further} in one call"
    )


def workers(sides: Sides, data: Path | None, items: int = 1024) -> str:
    """The whole command on one and on two Dask workers of one thread each, and with no cluster."""
    WORKLOADS["arc"].prepare(data, sides.folder / "mirror", items)
    turns = {}
    for count in (0, 1, 2):
        (home := sides.folder / f"home-{count}").mkdir()
        with LocalCluster(sides.folder / f"cluster-{count}") as cluster:
            if count:
                with patch.dict(os.environ, OMP_NUM_THREADS="1", MKL_NUM_THREADS="1"):  # as a nanny would
                    cluster.add_workers(*(f"worker-{number}" for number in range(count)))
                (home / "harmony.toml").write_text(f'[dask]\nscheduler = "{cluster.address}"\n')
            sides.harmony(["-b", "arc_easy", "--limit", "2"], home)
            turns[count], _ = sides.harmony(["-b", "arc_easy"], home)
    if turns[1].answers != turns[2].answers:
        raise SystemExit("One worker and two gave different answers.")
    local, one, two = (turn.command for turn in turns.values())
    return (
        f"{Path(sides.model).name} on {items:,} items of ARC-Easy: {one:.1f} s on one worker and {two:.1f} s "
        f"on two: {one / two:.2f}×. With no cluster, {local:.1f} s"
    )
