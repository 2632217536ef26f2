"""What results and findings look like in MLflow: flat metrics, tags and files.

The keys of a result's metrics and tags end in its benchmark's slug.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harmony_assets.comparison_records import Review
from harmony_assets.findings import Findings, columns_of
from harmony_assets.presentation.plots import plot_spots, plot_subdomains
from harmony_assets.presentation.tables import spot_rows, subdomain_rows
from harmony_assets.records import Result

TABLES = ("leads.json", "lags.json", "groups.json", "subdomains.json", "weak_spots.json")
SCORECARD = "scorecard.json.gz"
LONGEST_TAG = 5000  # MLflow refuses more in some of its stores
RenderedFindings = tuple[Findings, Mapping[str, bytes]]  # with their figures


def metrics(result: Result) -> dict[str, float]:
    """A result's metrics. Undefined ones are left out: a NaN on a logged model would read back as 0."""
    low, high = result.harmony_interval or (None, None)
    values = {
        "harmony": result.harmony,
        "accuracy": result.accuracy,
        "stderr": result.stderr,
        "harmony_low": low,
        "harmony_high": high,
        "balance": result.balance,
        "spread": result.spread,
        "stability": result.stability,
        "weakest_score": result.weakest_score,
        "weak_spots": None if result.spots_skipped else len(result.weak_spots),
        "weakest_spot_score": result.weak_spots[0].score if result.weak_spots else None,
        "k": result.k,
        "n": result.n,
        "group_harmony": result.by_group.harmony if result.by_group else None,
    }
    # A log names its metrics as it likes.
    values = {re.sub(r"[^\w .-]", "_", name)[:100]: value for name, value in result.metrics.items()} | values
    return {f"{name}/{result.benchmark}": float(value) for name, value in values.items() if value is not None}


def tags(result: Result, review: Review | None) -> dict[str, str]:
    """A result's tags. They hold its settings too, because params cannot change."""
    settings = {
        name: getattr(result, name) for name in ("precision", "metric", "accuracy_metric", "subdomain_source")
    }
    values = {
        "verdict": result.verdict,
        "reason": result.reason,
        "subdomain_verdict": result.subdomain_verdict or result.verdict,
        "weakest_spot": result.weak_spots[0].name if result.weak_spots else "none",
        "weakest": result.weakest or "none",
        "flags": ", ".join(result.flags) or "none",
        "protocol": result.protocol,
        "fingerprint": result.fingerprint,
        "settings": json.dumps(settings | result.settings),
    }
    return _suffixed(values | _regression(review), result)


def version_tags(result: Result, review: Review | None) -> dict[str, str]:
    """The tags for a model version, which takes no metrics. An undefined Harmony has no tag."""
    figures = {"harmony": result.harmony, "accuracy": result.accuracy}
    values = {name: f"{value:.4f}" for name, value in figures.items() if value is not None}
    return _suffixed({**values, "verdict": result.verdict, **_regression(review)}, result)


def write_artifacts(result: Result, review: Review | None, folder: Path) -> None:
    """Write a result's JSON files, tables and figures into `folder`."""
    if review:
        (folder / "review.json").write_text(json.dumps(review.to_dict(), indent=2), "utf-8")
    (folder / "result.json").write_text(json.dumps(result.to_dict(), indent=2), "utf-8")
    for name, part in (("subdomains", result), ("groups", result.by_group)):
        if part and part.subdomains:
            _write_table(folder / f"{name}.json", subdomain_rows(part))
            (folder / f"{name}.png").write_bytes(plot_subdomains(part))
    # An empty table is written too, to replace an older one.
    for name in ("weak_spots", *(("lags", "leads") if result.other_models else ())):
        _write_table(folder / f"{name}.json", spot_rows(getattr(result, name)))
    if result.weak_spots:
        (folder / "weak_spots.png").write_bytes(plot_spots(result))


def write_findings(findings: Findings, figures: Mapping[str, bytes], folder: Path) -> list[str]:
    """Write the sentences, tables and figures into `folder`. Return the files of the tables with rows."""
    (folder / "findings.txt").write_text("\n\n".join(findings.sentences) + "\n", "utf-8")
    for name, png in figures.items():
        (folder / f"{name}.png").write_bytes(png)
    for name, rows in findings.tables.items():
        _write_table(folder / f"{name}.json", rows)
    return [f"{name}.json" for name, rows in findings.tables.items() if rows]


def _write_table(path: Path, rows: list[dict[str, Any]]) -> None:
    """Write rows in the layout that MLflow's UI shows as a table."""
    columns = columns_of(rows)
    table = {"columns": columns, "data": [[row.get(column) for column in columns] for row in rows]}
    path.write_text(json.dumps(table), "utf-8")


def _regression(review: Review | None) -> dict[str, str]:
    return {"regression": review.outcome, "regression_summary": review.summary} if review else {}


def _suffixed(values: dict[str, str], result: Result) -> dict[str, str]:
    return {f"{name}/{result.benchmark}": value[:LONGEST_TAG] for name, value in values.items()}
