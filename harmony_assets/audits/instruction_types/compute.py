"""Check a pair's stored responses, and count the verdicts by type of instruction."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from harmony_assets.analysis.replies import replies
from harmony_assets.analysis.subject import Subject
from harmony_assets.benchmarks.instructions import LOOSE, STRICT, check
from harmony_assets.findings import Findings
from harmony_assets.method.stats import wilson_interval
from harmony_assets.models.reasoning import reply_of

_ALL = "all"
_NAMED = 3

Followed = tuple[float, float]  # strictly and loosely, as shares of an item's samples


def compute(subject: Subject) -> Findings:
    by_kind: dict[str, list[Followed]] = defaultdict(list)
    by_prompt: list[Followed] = []
    missing = 0
    for item, own in zip(subject.items, replies(subject), strict=True):
        # A log may leave an empty response out. One that earned something cannot have been empty.
        if any(reply.response is None and reply.score for reply in own):
            missing += 1
            continue
        samples = [check(reply_of(reply.response or "") or "", item) for reply in own]
        by_prompt.append(_mean([(all(v.strict for v in one), all(v.loose for v in one)) for one in samples]))
        for verdicts in zip(*samples, strict=True):
            for kind in (_ALL, verdicts[0].kind):
                by_kind[kind].append(_mean([(verdict.strict, verdict.loose) for verdict in verdicts]))
    if missing:
        return Findings((f"Items with a score but no response to check: {missing:,}. Import all responses.",))
    rows: list[dict[str, Any]] = [subject.key | _row(kind, followed) for kind, followed in by_kind.items()]
    whole, *kinds = rows
    kinds.sort(key=lambda row: (row["strict"], row["instruction"]))
    strict, loose = _mean(by_prompt)
    sentences = [
        f"{whole['strict']:.1%} of the {whole['instructions']:,} instructions were followed.{_least(kinds)}",
        f"All of a prompt's instructions were followed in {strict:.1%} of the responses.",
        f"Read loosely, it is {whole['loose']:.1%} of instructions and {loose:.1%} of responses.",
    ]
    if subject.is_imported:
        sentences.append("These are Harmony's own checks of the imported responses.")
    metrics = {STRICT: strict, LOOSE: loose}
    metrics |= {f"inst_level_{name}_acc": whole[name] for name in ("strict", "loose")}
    metrics |= {row["instruction"].replace(":", "."): row["strict"] for row in kinds}
    return Findings(tuple(sentences), {"instruction_types": [whole, *kinds]}, metrics)


def _mean(followed: list[Followed]) -> Followed:
    return fmean(strict for strict, _ in followed), fmean(loose for _, loose in followed)


def _row(kind: str, followed: list[Followed]) -> dict[str, Any]:
    strict, loose = _mean(followed)
    low, high = map(float, wilson_interval(strict, len(followed), 1.96))
    cells = {"strict": strict, "low": low, "high": high, "loose": loose}
    return {"instruction": kind, "instructions": len(followed), **cells}


def _least(kinds: list[dict[str, Any]]) -> str:
    named = [
        f"{row['instruction']} ({row['strict']:.0%} of {row['instructions']:,})"
        for row in kinds[:_NAMED]
        if row["strict"] < 1
    ]
    return f" Least often: {', '.join(named)}." if named else ""
