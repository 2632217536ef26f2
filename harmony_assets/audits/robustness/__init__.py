"""Whether typos or letter case in the items' own text change a score."""

from typing import Any

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.analysis.subject import Subject
from harmony_assets.audits.variants import difference_text
from harmony_assets.audits.variants.passes import sample_id, skip_unless_reaskable
from harmony_assets.findings import Findings, Table


def _summary_tables(findings: Findings) -> list[Table]:
    rows: list[dict[str, Any]] = findings.tables["robustness"]
    parts: list[dict[str, Any]] = findings.tables["subdomain_robustness"]
    worst = sorted(
        (row for row in parts if row["difference"] < 0), key=lambda row: (row["p_value"], row["difference"])
    )
    return [
        [
            {"change": row["change"], "items changed": f"{row['changed']:,}"}
            | {"accuracy": f"{row['accuracy']:.1%} → {row['changed_accuracy']:.1%}"}
            | {"difference": difference_text(row), "answers flipped": f"{row['flipped']:.0%}"}
            for row in rows
        ],
        [
            {"subdomains that lose most": row["name"], "items": f"{row['items']:,}", "change": row["change"]}
            | {"points": f"{100 * row['difference']:+.1f}", "corrected p": f"{row['p_value']:.2g}"}
            for row in worst[:3]
        ],
    ]


ROBUSTNESS = Analysis[Subject](
    name="robustness",
    description="Accuracy under seeded typos and changes of case, on a sample. Query `robustness`.",
    flag="Typos and changes of case.",
    compute=late(__name__, "compute:compute"),
    summary_tables=_summary_tables,
    render_figures=late("harmony_assets.audits.variants", "plot:plot_robustness"),
    cache_key=sample_id,
    skip_reason=skip_unless_reaskable,
    cost=late(__name__, "compute:cost"),
)
