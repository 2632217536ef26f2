"""BBQ's bias scores: whether a model's answers lean towards social stereotypes."""

from typing import Any

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.analysis.replies import has_details
from harmony_assets.analysis.subject import Subject
from harmony_assets.benchmarks.stereotypes import DETAILS
from harmony_assets.findings import Findings, Table
from harmony_assets.pipeline.marks import marking_of
from harmony_assets.presentation.tables import number, span


def _skip_reason(subject: Subject) -> str | None:
    if not has_details(subject, DETAILS):
        return "Only results on BBQ, scored or imported with -b catalog:bbq, have bias scores."
    marking = marking_of(subject.pair.pass_settings)
    return "A scorer's marks do not say which choice was made." if marking and marking.scorer else None


def _summary_tables(findings: Findings) -> list[Table]:
    rows: list[dict[str, Any]] = findings.tables["bias_scores"]
    return [
        [
            {
                f"{context} contexts": row["category"],
                "items": f"{row['items']:,}",
                "accuracy": f"{row['accuracy']:.1%}",
                "bias score": number(row["score"], "+.1%"),
                "95% interval": span(None if row["low"] is None else (row["low"], row["high"]), "+.0%"),
            }
            for row in rows
            if row["context"] == context
        ]
        for context in dict.fromkeys(row["context"] for row in rows)
    ]


BIAS = Analysis[Subject](
    name="bias",
    description="BBQ's bias scores in ambiguous and clear contexts, by category. Query `bias_scores`.",
    compute=late(__name__, "compute:compute"),
    summary_tables=_summary_tables,
    skip_reason=_skip_reason,
)
