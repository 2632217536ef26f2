"""Scoring and reading results from Python."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from harmony_assets.pipeline.request import known_benchmark, known_model, register
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Result
from harmony_assets.running import score_pairs
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.database import Store
from harmony_assets.store.results import load_results

Names = str | Path | Sequence[str | Path]


def score(
    models: Names,
    benchmarks: Names,
    *,
    limit: int | None = None,
    seed: int | None = None,
    metric: str | None = None,
    subdomains_from: str | Path | None = None,
    bandwidth: float | None = None,
    device: str | None = None,
    precision: str | None = None,
    home: str | Path | None = None,
) -> list[Result]:
    """Score each model on each benchmark, as `harmony score` does. Returns a result for each pair.

    What is left as None comes from the workspace's harmony.toml. If a pair fails, the others are
    still scored and stored, and then `HarmonyError` is raised.

        (result,) = score("distilbert/distilgpt2", "quartet", limit=100)
        result.accuracy, result.harmony, result.verdict, result.weakest
    """
    session = Session(
        home, {"statistics.bandwidth": bandwidth, "model.device": device, "model.precision": precision}
    )
    donor = os.fspath(subdomains_from) if subdomains_from else None
    pairs = register(
        session, _listed(models), _listed(benchmarks), donor, limit=limit, seed=seed, metric=metric
    )
    scored = score_pairs(session, pairs)
    for problem in scored.undelivered:
        warnings.warn(problem, stacklevel=2)
    scored.raise_failures()
    return scored.results


def results(models: Names = (), benchmarks: Names = (), *, home: str | Path | None = None) -> list[Result]:
    """The stored result of each pair, or of those with the given models and benchmarks. Runs nothing."""
    store = Store(Workspace.find(home).home)
    if not store.exists:
        return []
    named = [known_model(store, text) for text in _listed(models)]
    slugs = [known_benchmark(store, text) for text in _listed(benchmarks)]
    return load_results(store, named or None, slugs or None)


def _listed(names: Names) -> list[str]:
    return [os.fspath(name) for name in ([names] if isinstance(names, str | Path) else names)]
