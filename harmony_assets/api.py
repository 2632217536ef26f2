"""Harmony's commands as Python functions."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.comparison_records import Comparison
from harmony_assets.comparisons.gates import demands_of
from harmony_assets.comparisons.models import compare_models
from harmony_assets.defs.runner import ScoreOutcome, score_imported, score_pairs
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import as_plain
from harmony_assets.objects import members, models_named, pairs_of
from harmony_assets.pipeline.request import check_similarity, known_benchmarks, known_models
from harmony_assets.pipeline.served.naming import server_overrides
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.tables import is_table, rows_of
from harmony_assets.records import Result
from harmony_assets.settings.config import benchmark_options, checked_options
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.database import Store
from harmony_assets.store.results import load_results
from harmony_assets.store.spots import unsearched_pairs
from harmony_assets.weak_spots.stage import search_older_results

if TYPE_CHECKING:
    from pandas import DataFrame

Names = str | Path | Sequence[str | Path]


def score(
    models: Names | Any,
    benchmarks: Names | Any,
    *,
    subdomains_from: str | Path | None = None,
    subdomains: str | Path | None = None,
    similarity: str | None = None,
    private: bool = False,
    bandwidth: float | None = None,
    tokenizer: str | Path | Any = None,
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

    A model may also be one of transformers in memory, with its `tokenizer`. It runs where it is, and is
    left as it was. A benchmark may also be a list of dicts, a DataFrame or a Dataset. To name such objects,
    give a mapping, as in `score({"step-10": model}, {"quiz": rows}, tokenizer=tokenizer)`.

    `options` are the command's options for benchmarks, such as `limit`, `shots` or `answer_column`.
    What is left as None comes from the workspace's harmony.toml. If a pair fails, the others are
    still scored and stored, and then `HarmonyError` is raised.

        (result,) = score("distilbert/distilgpt2", "quartet", limit=100)
        result.accuracy, result.verdict, result.weak_spots, result.harmony
    """
    models = members(models, alone=hasattr(models, "forward"))
    sources = [os.fspath(model) for _, model in models if isinstance(model, str | Path)]
    overrides = server_overrides(sources, base_url=base_url, revision=revision) | {
        "statistics.bandwidth": bandwidth,
        "graph.similarity": similarity,
        "model.tokenizer": _text(tokenizer) if isinstance(tokenizer, str | Path) else None,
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
    changes: dict[str, Any] = {"subdomains_from": _text(subdomains_from), "subdomains": _text(subdomains)}
    changes |= {"private": private or None, **benchmark_options(options).given()}
    with models_named(session, models, tokenizer) as named:
        borrowing = any(map(session.is_borrowed, named))
        if not (borrowing or tokenizer is None or isinstance(tokenizer, str | Path)):
            raise HarmonyError(
                "A tokenizer in memory is only for a model in memory.\n"
                "Give its hub id or folder, or leave it out."
            )
        if borrowing and (device or device_map or precision not in (None, "auto")):
            raise HarmonyError(
                "A model in memory runs on its own device and in its own precision, as it is not copied.\n"
                "Leave out device, device_map and precision."
            )
        return _finished(session, score_pairs(session, pairs_of(session, named, benchmarks, **changes)))


def import_results(
    path: str | Path,
    benchmark: str | Path | None = None,
    *,
    models: Names = (),
    subdomains_from: str | Path | None = None,
    subdomains: str | Path | None = None,
    similarity: str | None = None,
    private: bool = False,
    limit: int | None = None,
    seed: int | None = None,
    subjects: Names = (),
    home: str | Path | None = None,
    **options: object,
) -> list[Result]:
    """Import per-item results from another harness or a table, as `harmony import` does.

    `options` are the command's options for reading them, such as `metric` or `score_column`.

        results = import_results("lm-eval-out/")
    """
    from harmony_assets.importers.importing import ImportRequest, import_logs
    from harmony_assets.importers.options import LogOptions
    from harmony_assets.importers.reading import read_logs

    request = ImportRequest(
        models=_listed(models),
        benchmark=_text(benchmark),
        subdomains_from=_text(subdomains_from),
        subdomains=_text(subdomains),
        private=private,
        limit=limit,
        seed=seed,
        subjects=tuple(_listed(subjects)) or None,
        options=checked_options(LogOptions, options),
    )
    check_similarity(similarity, _text(subdomains_from or subdomains))
    session = Session(home, {"graph.similarity": similarity})
    imported = import_logs(session, read_logs(Path(path).expanduser(), request.options), request)
    for note in imported.notes:
        warnings.warn(note, stacklevel=2)
    return _finished(session, score_imported(session, imported))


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
    stored = load_results(store, named or None, slugs or None)
    return [result._kept_in(Workspace.find(home).home) for result in stored]


def compare(
    baseline: str | Path,
    candidate: str | Path,
    benchmarks: Names = (),
    *,
    subdomains: str | Path | None = None,
    min_drop: float | None = None,
    alpha: float | None = None,
    floors: float | Mapping[str, float] | None = None,
    rule_out: float | Mapping[str, float] | None = None,
    home: str | Path | None = None,
) -> Comparison:
    """What changed from one scored model to another, as `harmony compare` says it. Runs no model.

    `subdomains` is a frozen set's name or file; by default they are the baseline's. The data's groups
    and the baseline's weak spots are tested with them. A benchmark that cannot be compared is in
    `problems`, and the outcome is then never "ok".

    `floors` are the least that the candidate may score, and `rule_out` drops that must be ruled out: a
    number for the whole benchmark, or one for each named part. If one is not met, the outcome is "failed".

        changes = compare("run/checkpoint-500", "run/checkpoint-1000")
        assert changes.outcome == "ok", changes.summary
    """
    session = Session(home, {"regression.min_drop": min_drop, "regression.alpha": alpha})
    models, demands = (os.fspath(baseline), os.fspath(candidate)), demands_of(floors, rule_out)
    changes = compare_models(session, *models, _listed(benchmarks), _text(subdomains), demands)
    return changes._kept_in(session.workspace.home)


def leaderboard(
    models: Names = (), benchmarks: Names = (), *, home: str | Path | None = None, **settings: object
) -> "DataFrame":
    """Rank the stored results, as `harmony leaderboard` does: a row for each model, the best first.

    `settings` are keys of harmony.toml's `[leaderboard]`, such as `rule` or `weights`. The frame's `attrs`
    have the rest of what `--json` prints: the conclusion, the notes and the other tables.
    """
    from pandas import DataFrame

    from harmony_assets.studies.leaderboard.compute import rank_stored

    session = Session(home, {f"leaderboard.{key}": value for key, value in settings.items()})
    printed = as_plain(rank_stored(session, _listed(models), _listed(benchmarks), settings))
    board = DataFrame(printed.pop("leaderboard"))
    board.attrs = printed
    return board


def place(
    texts: Names | Any,
    model: str | Path,
    benchmark: str | Path,
    *,
    home: str | Path | None = None,
    **options: object,
) -> "DataFrame":
    """Give new items or documents their subdomain, weak spot and expected score, as `harmony place` does.

    `texts` is a file, a list of texts, or a table: a list of dicts, a DataFrame or a Dataset. `options` say
    how a file or a table is read, such as `question_column`. No answers are needed, and no model runs.

        place(["What is the capital of Peru?"], "distilbert/distilgpt2", "quartet")
    """
    from pandas import DataFrame

    from harmony_assets.placing import place as placing
    from harmony_assets.placing.landmarks import Landmarks

    asked = checked_options(ReadOptions, options)
    if isinstance(texts, str | Path):
        reading = placing.read_file(Path(texts).expanduser(), asked)
    elif is_table(texts):
        reading = placing.read_rows(rows_of(texts), asked)
    else:
        listed: list[Any] = list(texts)
        if not listed or not all(isinstance(text, str) for text in listed):
            raise HarmonyError("There are no texts to place.\nGive a file, a list of strings, or a table.")
        reading = placing.read_texts({str(at): text for at, text in enumerate(listed)})
    placements = placing.place_items(
        Landmarks(Session(home), os.fspath(model), os.fspath(benchmark)), reading
    )
    return DataFrame(placements).astype({"subdomain": "Int64", "spot": "Int64", "expected_score": float})


def _finished(session: Session, scored: ScoreOutcome) -> list[Result]:
    for problem in scored.undelivered:
        warnings.warn(problem, stacklevel=3)
    scored.raise_failures()
    return [result._kept_in(session.workspace.home) for result in scored.results]


def _text(name: str | Path | None) -> str | None:
    return os.fspath(name) if name else None


def _listed(names: Names) -> list[str]:
    return [os.fspath(name) for name in ([names] if isinstance(names, str | Path) else names)]
