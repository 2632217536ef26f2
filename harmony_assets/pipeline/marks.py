"""Marks for written responses: a pass of their own, which is made from stored responses with no model."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace

from harmony_assets.benchmarks.answers import Marking
from harmony_assets.benchmarks.items import Item
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.models.reasoning import reply_of
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.store import passes
from harmony_assets.store.passes import Pass, ScoredItem

_COST = ("device", "fallback_reason", "tokens", "seconds", "peak_bytes", "peak_device_bytes")
_REPORT_EVERY = 100  # items


def marked_pass(written: Pass, protocol: str, fingerprint: str, marking: Marking) -> Pass:
    """The record of the marks for a pass's responses. `protocol` and `fingerprint` count the pattern."""
    settings = canonical_json(json.loads(written.settings) | {"marking": asdict(marking)})
    identity = written.checkpoint_id, written.item_set_id, protocol, fingerprint, settings
    return Pass(content_id(written.id, *identity), *identity, written.precision, written_id=written.id)


def marking_of(settings: str) -> Marking | None:
    """The marking in a pass's settings. None if it has none, or is of a release that recorded none."""
    recorded = json.loads(settings).get("marking")
    return Marking(**recorded) if recorded else None


def mark_responses(session: Session, record: Pass, items: Sequence[Item]) -> None:
    """Store the marks that `record` stands for, unless they are there. The responses must all be."""
    store, marking = session.store, marking_of(record.settings)
    assert marking
    assert record.written_id
    with store.lock(f"pass-{record.id}"):
        if passes.find_pass(store, record.id):
            return
        with store.reading():
            written, outputs = (
                passes.find_pass(store, record.written_id),
                passes.outputs(store, record.written_id),
            )
        marked = []
        for done, (item, output) in enumerate(zip(items, outputs, strict=True)):
            if done and done % _REPORT_EVERY == 0:
                session.report(Progress("marking", done, len(items)))
            marked.append(_marked(marking, item, output))
        passes.add_items(
            store, replace(record, **{name: getattr(written, name) for name in _COST}), 0, marked
        )


def _marked(marking: Marking, item: Item, output: ScoredItem) -> ScoredItem:
    response = output.response or ""
    graded = marking.mark(response, item)
    return ScoredItem(
        graded.marks,
        truncated=output.truncated,
        response=output.response,
        parsed=graded.answer,
        cut_off=output.cut_off or reply_of(response) is None,
    )
