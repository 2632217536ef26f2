"""IFEval's results by instruction: how many were followed, and which types were not."""

from typing import Any

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.analysis.replies import has_details, has_responses
from harmony_assets.analysis.subject import Subject
from harmony_assets.benchmarks.instructions import DETAILS, MARKER
from harmony_assets.findings import Findings, Table
from harmony_assets.presentation.tables import span


def _skip_reason(subject: Subject) -> str | None:
    if not has_details(subject, DETAILS):
        return "Only results on IFEval, scored or imported with -b catalog:ifeval, have instructions."
    return None if has_responses(subject) else "These scores were imported without the responses to check."


def _summary_tables(findings: Findings) -> list[Table]:
    rows: list[dict[str, Any]] = findings.tables["instruction_types"]
    return [
        [
            {
                "instruction": row["instruction"],
                "given": f"{row['instructions']:,}",
                "followed": f"{row['strict']:.1%}",
                "95% interval": span((row["low"], row["high"]), ".0%"),
                "loosely": f"{row['loose']:.1%}",
            }
            for row in rows
        ]
    ]


INSTRUCTION_TYPES = Analysis[Subject](
    name="instruction_types",
    description="The share of IFEval's instructions that were followed, by type. Query `instruction_types`.",
    compute=late(__name__, "compute:compute"),
    summary_tables=_summary_tables,
    cache_key=lambda subject: MARKER,
    skip_reason=_skip_reason,
)
