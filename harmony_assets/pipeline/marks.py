"""Marks that are made from a stored pass, without its model.

Those for written responses are a pass of their own, so that other marks can take their place.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from harmony_assets.benchmarks.answers import BITS, Graded, Marking, mark_bits
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.protocols import LM_EVAL_STYLE
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.models.reasoning import reply_of
from harmony_assets.models.served.endpoint import is_served
from harmony_assets.pipeline.samples import pooled
from harmony_assets.pipeline.scorers import recorded_scorer
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Model
from harmony_assets.store import names, passes
from harmony_assets.store.passes import Pass, ScoredItem, Unmarked

Number = TypeVar("Number", int, float)

_REPORT_EVERY = 100  # responses


def marked_pass(written: Pass, protocol: str, fingerprint: str, marking: Marking) -> Pass:
    """The record of the marks for a pass's responses. `protocol` and `fingerprint` count the marking."""
    settings = canonical_json(json.loads(written.settings) | {"marking": marking})
    identity = written.checkpoint_id, written.item_set_id, protocol, fingerprint, settings
    return Pass(content_id(written.id, *identity), *identity, written.precision, written_id=written.id)


def marking_of(settings: str) -> Marking | None:
    """The marking in a pass's settings. None if it has none, or is of a release that recorded none."""
    recorded = json.loads(settings).get("marking")
    return Marking(**recorded) if recorded else None


def sample_pass_id(written_id: str, draw: int) -> str:
    """The id of the pass in which each item's sample with this number is written.

    Each has a pass of its own, so that asking for more samples keeps those that there are.
    """
    return content_id(written_id, "sample", draw) if draw else written_id


def marking_for(model: Model, asked: Benchmark) -> Marking | None:
    """How a model's outputs get a pass of marks. A server's choices need one too, as requests can fail."""
    return asked.marking or (Marking(choices=True) if is_served(model.source) else None)


def mark_responses(session: Session, record: Pass, items: Sequence[Item], *, private: bool = True) -> None:
    """Store the marks that `record` stands for, unless they are there. The outputs must all be.

    The items that a server or a scorer failed on are left out, so the stored pass may have fewer items.
    """
    store, marking = session.store, marking_of(record.settings)
    assert marking
    assert record.written_id
    with store.lock(f"pass-{record.id}"):
        if passes.find_pass(store, record.id):
            return
        ids = [sample_pass_id(record.written_id, draw) for draw in range(marking.samples)]
        with store.reading():
            written = [found for one in ids if (found := passes.find_pass(store, one))]
        drawn: dict[str, dict[int, ScoredItem]] = {item.id: {} for item in items}
        unmarked = []
        for draw, source in enumerate(written):
            outputs = list(zip(items, passes.outputs(store, source.id), strict=True))
            unmarked += [Unmarked(item.id, draw, None, one.failure) for item, one in outputs if one.failure]
            answered = [(item, output) for item, output in outputs if not output.failure]
            verdicts = _graded(session, marking, source, answered, private=private)
            for (item, output), graded in zip(answered, verdicts, strict=True):
                if why := graded.failure:
                    unmarked.append(Unmarked(item.id, draw, output.response, why, graded.rationale, True))
                else:
                    drawn[item.id][draw] = _marked(output, graded)
        if not (kept := tuple(item for item in items if drawn[item.id])):
            raise _none_marked(marking, unmarked[-1], private=private)
        marked = [_as_one(marking, own) for own in drawn.values() if own]
        with store.transaction():
            if len(kept) < len(items):
                record = replace(record, item_set_id=content_id(kept))
                names.save_item_set(store, record.item_set_id, kept)
            passes.add_items(store, _with_costs(record, written), 0, marked)
            passes.add_unmarked(store, record.id, unmarked)


def add_bits(session: Session, pass_id: str, benchmark: Benchmark) -> None:
    """Give a finished pass of log-likelihoods its bits per byte, unless it has them."""
    store, protocol = session.store, benchmark.protocol
    if protocol.by_letters or protocol.style == LM_EVAL_STYLE:  # a task's marks have them, if they can
        return
    with store.lock(f"pass-{pass_id}"):
        if passes.has_metric(store, pass_id, BITS):
            return
        record, items, marks = passes.find_pass(store, pass_id), benchmark.items, []
        if record and record.item_set_id != benchmark.item_set_id:
            items = tuple(names.load_item_set(store, record.item_set_id))
        for item, output in zip(items, passes.outputs(store, pass_id), strict=True):
            if not output.log_likelihoods:
                return
            right = protocol.render(item).options[item.answer or 0]
            marks.append(mark_bits(output.log_likelihoods[item.answer or 0], right.continuation))
        passes.add_marks(store, pass_id, marks)


def known_sum(*values: Number | None) -> Number | None:
    """The sum of the values that are known. None if none is."""
    known = [value for value in values if value is not None]
    return sum(known[1:], known[0]) if known else None


def _graded(
    session: Session,
    marking: Marking,
    written: Pass,
    answered: Sequence[tuple[Item, ScoredItem]],
    *,
    private: bool,
) -> list[Graded]:
    if marking.choices:  # the pass has marked those that were answered
        columns = passes.marks(session.store, written.id)
        return [Graded(None, {name: own[at] for name, own in columns.items()}) for at in range(len(answered))]
    cases = [(item, output.response or "") for item, output in answered]
    if marking.scorer:
        return recorded_scorer(session, marking.scorer).mark(cases, written.id, private=private)
    graded = []
    for done, (item, response) in enumerate(cases):
        if done and done % _REPORT_EVERY == 0:
            session.report(Progress("marking", done, len(cases)))
        graded.append(marking.mark(response, item))
    return graded


def _marked(output: ScoredItem, graded: Graded) -> ScoredItem:
    return ScoredItem(
        graded.marks,
        output.log_likelihoods,
        truncated=output.truncated,
        response=output.response,
        parsed=graded.answer,
        rationale=graded.rationale,
        cut_off=output.cut_off or reply_of(output.response or "") is None,
    )


def _as_one(marking: Marking, drawn: dict[int, ScoredItem]) -> ScoredItem:
    if marking.samples == 1:
        return drawn[0]
    return pooled(drawn, marking.accuracy, marking.samples, votes=not (marking.marker or marking.scorer))


def _with_costs(record: Pass, written: Sequence[Pass]) -> Pass:
    """The marks' record, with what it cost to write the responses."""
    return replace(
        record,
        device=written[0].device,
        fallback_reason=written[0].fallback_reason,
        tokens=sum(one.tokens for one in written),
        seconds=sum(one.seconds for one in written),
        peak_bytes=max(one.peak_bytes or 0 for one in written) or None,
        peak_device_bytes=max(one.peak_device_bytes or 0 for one in written) or None,
        written_tokens=known_sum(*(one.written_tokens for one in written)),
        cost=known_sum(*(one.cost for one in written)),
    )


def _none_marked(marking: Marking, last: Unmarked, *, private: bool) -> HarmonyError:
    name, why = (
        marking.scorer.partition("@")[0],
        "" if private else f" For item {last.item_id}: {last.reason}",
    )
    if not last.answered:
        return HarmonyError(
            f"The server answered none of the items.{why}\n"
            "Put that right, remove the pair with `harmony forget`, and score it again."
        )
    return HarmonyError(
        f"The scorer {name} could mark none of the responses.{why}\n"
        f"Change [scorers.{name}] in harmony.toml, and score again: the responses are kept."
    )
