"""Scoring, comparing and reading results from Python."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from harmony_assets.comparison_records import Comparison
from harmony_assets.comparisons.models import compare_models
from harmony_assets.defs.runner import score_pairs
from harmony_assets.pipeline.request import check_similarity, known_benchmarks, known_models, register
from harmony_assets.pipeline.served.naming import server_overrides
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Result
from harmony_assets.settings.config import benchmark_options
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.database import Store
from harmony_assets.store.results import load_results
from harmony_assets.store.spots import unsearched_pairs
from harmony_assets.weak_spots.stage import search_older_results

Names = str | Path | Sequence[str | Path]


def score(
    models: Names,
    benchmarks: Names,
    *,
    subdomains_from: str | Path | None = None,
    subdomains: str | Path | None = None,
    similarity: str | None = None,
    private: bool = False,
    bandwidth: float | None = None,
    tokenizer: str | Path | None = None,
    device: str | None = None,
    device_map: str | None = None,
    precision: str | None = None,
    batch_tokens: int | None = None,
    max_length: int | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    base_url: str | None = None,
    revision: str | None = None,
    home: str | Path | None = None,
    **options: object,
) -> list[Result]:
    """Score each model on each benchmark, as `harmony score` does. Returns a result for each pair.

    `options` are the command's options for benchmarks, such as `limit`, `shots` or `answer_column`.
    What is left as None comes from the workspace's harmony.toml. If a pair fails, the others are
    still scored and stored, and then `HarmonyError` is raised.

        (result,) = score("distilbert/distilgpt2", "quartet", limit=100)
        result.accuracy, result.verdict, result.weak_spots, result.harmony
    """
    overrides = server_overrides(_listed(models), base_url=base_url, revision=revision) | {
        "statistics.bandwidth": bandwidth,
        "graph.similarity": similarity,
        "model.tokenizer": _text(tokenizer),
        "model.device": device,
        "model.device_map": device_map,
        "model.precision": precision,
        "model.batch_tokens": batch_tokens,
        "model.max_length": max_length,
        "model.trust_remote_code": trust_remote_code,
        "model.allow_pickle": allow_pickle,
    }
    check_similarity(similarity, _text(subdomains_from or subdomains))
    session = Session(home, overrides)
    pairs = register(
        session,
        _listed(models),
        _listed(benchmarks),
        _text(subdomains_from),
        _text(subdomains),
        private=private or None,
        **benchmark_options(options).given(),
    )
    scored = score_pairs(session, pairs)
    for problem in scored.undelivered:
        warnings.warn(problem, stacklevel=2)
    scored.raise_failures()
    return scored.results


def results(models: Names = (), benchmarks: Names = (), *, home: str | Path | None = None) -> list[Result]:
    """The stored result of each pair, or of those with the given models and benchmarks. Runs no model.

    In a model's name, * matches anything. A benchmark's bare name stands for its samples and other
    variants, unless it has results itself.
    """
    store = Store(Workspace.find(home).home)
    if not store.exists:
        return []
    if unsearched_pairs(store):
        search_older_results(Session(home))
    named = [name for text in _listed(models) for name in known_models(Session(home), text)]
    slugs = [slug for text in _listed(benchmarks) for slug in known_benchmarks(store, text)]
    return load_results(store, named or None, slugs or None)


def compare(
    baseline: str | Path,
    candidate: str | Path,
    benchmarks: Names = (),
    *,
    subdomains: str | Path | None = None,
    min_drop: float | None = None,
    alpha: float | None = None,
    home: str | Path | None = None,
) -> Comparison:
    """What changed from one scored model to another, as `harmony compare` says it. Runs no model.

    `subdomains` is a frozen set's name or file; by default they are the baseline's. The data's groups
    and the baseline's weak spots are tested with them. A benchmark that cannot be compared is in
    `problems`, and the outcome is then never "ok".

        changes = compare("run/checkpoint-500", "run/checkpoint-1000")
        assert changes.outcome == "ok", changes.summary
    """
    session = Session(home, {"regression.min_drop": min_drop, "regression.alpha": alpha})
    return compare_models(
        session, os.fspath(baseline), os.fspath(candidate), _listed(benchmarks), _text(subdomains)
    )


def _text(name: str | Path | None) -> str | None:
    return os.fspath(name) if name else None


def _listed(names: Names) -> list[str]:
    return [os.fspath(name) for name in ([names] if isinstance(names, str | Path) else names)]
