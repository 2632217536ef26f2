"""What a pair's pass cost: tokens, time and memory."""

from harmony_assets.analysis.base import Analysis
from harmony_assets.analysis.subject import Subject
from harmony_assets.findings import Findings, Table
from harmony_assets.store.passes import find_pass

_GIB = 2**30


def _compute(subject: Subject) -> Findings:
    record, n = find_pass(subject.session.store, subject.pair.pass_id), subject.pair.n
    assert record, "a result's pass is stored before it"
    figures = {
        "tokens": record.tokens,
        "seconds": record.seconds,
        "tokens_per_second": record.tokens / record.seconds if record.seconds else None,
        "peak_bytes": record.peak_bytes,
        "peak_device_bytes": record.peak_device_bytes,
        "written_tokens": record.written_tokens,
        "cost": record.cost,
    }
    held = [
        f"{peak / _GIB:.1f} GiB of {kind}"
        for kind, peak in (("memory", record.peak_bytes), ("the device's memory", record.peak_device_bytes))
        if peak
    ]
    sentence = (
        f"The pass over {n:,} items read and wrote {record.tokens:,} tokens in {record.seconds:,.1f} s on "
        f"{record.device}{', and held at most ' + ' and '.join(held) if held else ''}."
    )
    if record.cost is not None:
        sentence += f" At your prices it cost {record.cost:.4g}."
    row = subject.key | {"items": n, "device": record.device, "precision": record.precision} | figures
    return Findings(
        (sentence,),
        {"costs": [row], "subdomain_costs": _by_subdomain(subject, record.tokens, record.seconds)},
        {name: float(value) for name, value in figures.items() if value is not None},
    )


def _by_subdomain(subject: Subject, tokens: int, seconds: float) -> Table:
    """Share the cost out by the length of each subdomain's text.

    Items share rows and prefixes, so no token is one item's.
    """
    if subject.labels is None:
        return []
    lengths = [0] * len(subject.names)
    for item, label in zip(subject.items, subject.labels.tolist(), strict=True):
        lengths[label] += len(item.text)
    shares = [length / max(1, sum(lengths)) for length in lengths]
    return [
        {
            **subject.key,
            "subdomain": number,
            "name": name,
            "share": share,
            "tokens": round(share * tokens),
            "seconds": share * seconds,
        }
        for number, (name, share) in enumerate(zip(subject.names, shares, strict=True))
    ]


def _summary_tables(findings: Findings) -> list[Table]:
    dearest = sorted(findings.tables["subdomain_costs"], key=lambda row: -float(str(row["share"])))[:3]
    return [
        [
            {"dearest subdomains": row["name"], "share of the text": f"{row['share']:.0%}"}
            | {"about, in tokens": f"{row['tokens']:,}"}
            for row in dearest
        ]
    ]


COST = Analysis[Subject](
    name="cost",
    description="The tokens, time and peak memory of the pair's pass. Query `costs`.",
    compute=_compute,
    summary_tables=_summary_tables,
    skip_reason=lambda subject: (
        "These scores were imported, so their cost is not known." if subject.is_imported else None
    ),
)
