"""How far a score moves when the same items are laid out in other ways."""

import json
from typing import Any

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.analysis.subject import Subject
from harmony_assets.audits.variants import difference_text
from harmony_assets.audits.variants.passes import sample_id, skip_unless_reaskable
from harmony_assets.findings import Findings, Table


def other_models(subject: Subject) -> dict[str, dict[str, float]]:
    """Other models' accuracies on the same sample, by model and format, from their own audits.

    Those of a checkpoint that has since been replaced are left out. Auditing this pair changes none of them,
    so they can be part of its cache key.
    """
    query = """SELECT cells FROM internal.finding_rows r JOIN internal.current c USING (model, benchmark)
               WHERE r.name = 'prompt_format' AND shown_in = 'format_scores' AND role = 'main'
                   AND model <> ? AND benchmark = ? AND (cells ->> 'checkpoint') = c.checkpoint_id
               ORDER BY model, position"""
    with subject.session.store.read() as db:
        stored = db.execute(query, [subject.pair.model, subject.pair.benchmark]).fetchall()
    sample = sample_id(subject)
    accuracies: dict[str, dict[str, float]] = {}
    for row in (json.loads(cells) for (cells,) in stored):
        if row["sample"] == sample:
            accuracies.setdefault(row["model"], {})[row["format"]] = row["accuracy"]
    return accuracies


def _summary_tables(findings: Findings) -> list[Table]:
    rows: list[dict[str, Any]] = findings.tables["format_scores"]
    parts: list[dict[str, Any]] = findings.tables["subdomain_format_ranges"]
    widest = sorted(parts, key=lambda row: (row["p_value"], row["accuracy_low"] - row["accuracy_high"]))[:3]
    return [
        [
            {"format": row["format"], "accuracy": f"{row['accuracy']:.1%}"}
            | {"difference": "" if row is rows[0] else difference_text(row)}
            | {"Harmony": "–" if row["harmony"] is None else f"{row['harmony']:.3f}"}
            for row in rows
        ],
        [
            {"subdomains that vary most": row["name"], "items": f"{row['items']:,}"}
            | {"accuracy": f"{row['accuracy_low']:.0%} to {row['accuracy_high']:.0%}"}
            | {"corrected p": f"{row['p_value']:.2g}"}
            for row in widest
        ],
    ]


PROMPT_FORMAT = Analysis[Subject](
    name="prompt_format",
    description="Accuracy and Harmony under other layouts of the prompt, on a sample. Query `format_ranges`.",
    flag="Other layouts of the same prompt.",
    compute=late(__name__, "compute:compute"),
    summary_tables=_summary_tables,
    render_figures=late("harmony_assets.audits.variants", "plot:plot_formats"),
    cache_key=lambda subject: (sample_id(subject), other_models(subject)),
    skip_reason=skip_unless_reaskable,
    cost=late(__name__, "compute:cost"),
)
