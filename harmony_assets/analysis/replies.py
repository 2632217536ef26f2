"""What a pair's model answered to each item, for the audits that belong to one benchmark."""

from dataclasses import dataclass

from harmony_assets.analysis.subject import Subject
from harmony_assets.store import passes
from harmony_assets.store.rows import fetch

_RESPONSE = """
SELECT 1 FROM internal.item_outputs WHERE pass_id = $1 AND response IS NOT NULL
UNION ALL SELECT 1 FROM internal.item_samples WHERE pass_id = $1 AND response IS NOT NULL LIMIT 1"""
_SAMPLES = "FROM internal.item_samples WHERE pass_id = ? ORDER BY position, sample"


@dataclass(frozen=True)
class Reply:
    """One answer to an item. Imported results may have only the score."""

    score: float
    prediction: int | None
    response: str | None
    parsed: str | None


def has_details(subject: Subject, key: str) -> bool:
    """Whether the items' details start with this key. It reads only one item."""
    return subject.first_details.startswith(f'{{"{key}":')


def has_responses(subject: Subject) -> bool:
    with subject.session.store.read() as db:
        return bool(fetch(db, _RESPONSE, subject.pair.pass_id))


def replies(subject: Subject) -> list[list[Reply]]:
    """Each item's answer, or one for each of its samples."""
    store, pass_id = subject.session.store, subject.pair.pass_id
    sampled: dict[int, list[Reply]] = {}
    with store.read() as db:
        for row in fetch(db, _SAMPLES, pass_id):
            reply = Reply(row["score"], None, row["response"], row["parsed"])
            sampled.setdefault(row["position"], []).append(reply)
    return [
        sampled.get(at) or [Reply(mark.value, mark.prediction, output.response, output.parsed)]
        for at, (mark, output) in enumerate(zip(subject.marks, passes.outputs(store, pass_id), strict=True))
    ]
