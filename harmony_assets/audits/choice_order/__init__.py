"""Whether a model answers by a choice's text or by its position, and whether the key favours one."""

from string import ascii_uppercase
from typing import Any

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.analysis.subject import Subject
from harmony_assets.audits.variants.choices import rotations
from harmony_assets.audits.variants.passes import Sample, sample_id, skip_unless_reaskable
from harmony_assets.findings import Findings, Table


def _skip_reason(subject: Subject) -> str | None:
    if reason := skip_unless_reaskable(subject):
        return reason
    most = max(len(item.choices) for item in subject.items)
    if not most:
        return "The items are open-ended, so there are no choices to reorder."
    if most > len(ascii_uppercase):
        return (
            f"An item has {most} choices, too many for letters. Scored separately, their order cannot matter."
        )
    if not any(len(rotations(item)) > 1 for item in Sample(subject).items):
        return "No choice of the sample's items can move without changing its meaning."
    return None


def _summary_tables(findings: Findings) -> list[Table]:
    positions: list[dict[str, Any]] = findings.tables["choice_positions"]
    parts: list[dict[str, Any]] = findings.tables["subdomain_choice_orders"]
    least = sorted((row for row in parts if row["consistent"] is not None), key=lambda row: row["consistent"])
    return [
        [
            {"position": row["position"]}
            | {"the model's answers": "–" if row["model_share"] is None else f"{row['model_share']:.1%}"}
            | {"the key's": f"{row['key_share']:.1%}", "an even key's": f"{row['key_expected']:.1%}"}
            for row in positions
        ],
        [
            {"least consistent subdomains": row["name"], "items": f"{row['items']:,}"}
            | {"consistent": f"{row['consistent']:.0%}"}
            | {"accuracy": f"{row['accuracy_low']:.0%} to {row['accuracy_high']:.0%}"}
            for row in least[:3]
        ],
    ]


CHOICE_ORDER = Analysis[Subject](
    name="choice_order",
    description="Accuracy, consistency and bias as the choices rotate, on a sample. Query `choice_orders`.",
    flag="Rotations of the choices.",
    compute=late(__name__, "compute:compute"),
    summary_tables=_summary_tables,
    render_figures=late(__name__, "plot:render_figures"),
    cache_key=sample_id,
    skip_reason=_skip_reason,
    cost=late(__name__, "compute:cost"),
)
