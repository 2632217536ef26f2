"""Log curves by training step, on the run that trained the checkpoints."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Run

from harmony_assets.ids import canonical_json, content_id
from harmony_assets.records import Result, SubdomainResult, anonymous_name
from harmony_assets.store.subdomains import Growth
from harmony_assets.tracking.client import finish, latest_metrics, like_pattern, tagged_run

_SERIES = "harmony_series"
_FOLDER = "harmony_folder"
_CLOCK_SLACK = 60_000  # ms, between the file system's clock and the Trainer's


def log_points(
    client: MlflowClient,
    run: Run,
    step: int,
    result: Result,
    reference: Result | None,
    conditions: Mapping[str, object],
    growth: Growth | None = None,
) -> None:
    """Add a checkpoint's points to the run's curves. The run's status and end time stay as they are.

    With `growth`, the reference's frozen set has taken in new items, and the curves of that set go on.
    """
    slug, parts = result.benchmark, reference.subdomains if reference else ()
    sizes = growth.frozen_sizes if growth else [part.size for part in parts]
    frozen = content_id([(part.name, size) for part, size in zip(parts, sizes, strict=True)])
    conditions = {**conditions, "subdomains": result.subdomain_source}
    if growth:
        conditions |= _first_items(run, slug, frozen)
    suffix = _curve_suffix(client, run, "curve", slug, conditions)
    points = {f"harmony/{suffix}": result.harmony, f"accuracy/{suffix}": result.accuracy}
    if reference:
        suffix = _curve_suffix(client, run, "reference_curve", slug, {**conditions, "subdomains": frozen})
        points[f"reference_harmony/{suffix}"] = reference.harmony
        points |= {f"subdomain/{suffix}/{_label(part)}": part.score for part in reference.subdomains}
        points[f"new_items/{suffix}"] = growth.placed if growth else None
    now = int(time.time() * 1000)
    changed = [
        Metric(key, value, now, step)
        for key, value in points.items()
        if value is not None and _value_at(client, run, key, step) != value
    ]
    client.log_batch(run.info.run_id, changed, synchronous=True)


def trainers_run(client: MlflowClient, checkpoint: Path) -> Run | None:
    """The run whose `output_dir` holds the checkpoint.

    A relative `output_dir` could be another project's, so it counts only if just one such run was under
    way when the checkpoint was saved, or if the run has been matched to this folder before.
    """
    saved = None
    with suppress(OSError):
        saved = int(checkpoint.stat().st_mtime * 1000)
    for folder in (checkpoint.parent, checkpoint):
        runs = [run for run in _runs_mentioning(client, folder.name) if _writes_to(run, folder)]
        begun = [run for run in runs if saved is None or run.info.start_time <= saved + _CLOCK_SLACK]
        sure = [
            run
            for run in begun
            if _output_dir(run).is_absolute() or run.data.tags.get(_FOLDER) == str(folder)
        ]
        live = [run for run in begun if saved and saved <= (run.info.end_time or saved) + _CLOCK_SLACK]
        if candidates := live if len(live) == 1 else sure:
            run = max(candidates, key=lambda run: (run.info.start_time <= (saved or 0), run.info.start_time))
            if run not in sure:
                client.set_tag(run.info.run_id, _FOLDER, str(folder), synchronous=True)
            return run
    return None


def series_run(client: MlflowClient, experiment_id: str, series: str) -> Run:
    """The run that Harmony keeps for the curves of a watched training run that MLflow does not know."""
    run = tagged_run(client, experiment_id, _SERIES, content_id(series), series[-200:])
    if run.info.status == "RUNNING":
        finish(client, run.info.run_id)
    return run


def _curve_suffix(
    client: MlflowClient, run: Run, kind: str, slug: str, conditions: Mapping[str, object]
) -> str:
    """How the keys of a curve under these conditions end, as recorded in the run's tags.

    The conditions that came first get the plain slug, and others a longer suffix.
    """
    text, suffix = canonical_json(conditions), slug
    if run.data.tags.get(f"{kind}/{slug}", text) != text:
        suffix = f"{slug}/{conditions.get('precision') or 'imported'}-{content_id(text)[:6]}"
    if f"{kind}/{suffix}" not in run.data.tags:
        client.set_tag(run.info.run_id, f"{kind}/{suffix}", text, synchronous=True)
    return suffix


def _first_items(run: Run, slug: str, frozen: str) -> dict[str, object]:
    """The condition on the items under which the curves of these frozen subdomains began, if they have."""
    tags = (text for key, text in run.data.tags.items() if key.split("/")[:2] == ["reference_curve", slug])
    return next(
        ({"items": old.get("items")} for old in map(json.loads, tags) if old["subdomains"] == frozen), {}
    )


def _label(part: SubdomainResult) -> str:
    words = [] if part.name == anonymous_name(part.number) else re.findall(r"\w+", part.name.lower())
    return "-".join([str(part.number), *words])[:60]


def _value_at(client: MlflowClient, run: Run, key: str, step: int) -> float | None:
    history = client.get_metric_history(run.info.run_id, key) if key in run.data.metrics else []
    point = latest_metrics(metric for metric in history if metric.step == step).get(key)
    return float(point.value) if point else None


def _runs_mentioning(client: MlflowClient, name: str) -> list[Run]:
    """The latest runs, in any experiment, with `name` in their `output_dir`."""
    page = client.search_experiments()
    experiments = list(page)
    while page.token:
        page = client.search_experiments(page_token=page.token)
        experiments += page
    ids = [experiment.experiment_id for experiment in experiments]
    where = f"params.output_dir LIKE '%{like_pattern(name)}%'"
    return [
        run
        for start in range(0, len(ids), 100)
        for run in client.search_runs(ids[start : start + 100], where)
    ]


def _output_dir(run: Run) -> Path:
    return Path(run.data.params["output_dir"])


def _writes_to(run: Run, folder: Path) -> bool:
    output = _output_dir(run)
    if output.is_absolute():
        return output.resolve() == folder
    parts = tuple(part for part in output.parts if part != "..")
    return bool(parts) and folder.parts[-len(parts) :] == parts
