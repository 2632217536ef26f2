"""Derived passes: a pair's checkpoint, run on a sample of its items that are changed or asked another way.

Such a pass belongs to no pair and has no distributions. An item that the checkpoint has answered under a
protocol is never run again, be it unchanged by a variant, left from an interrupted run, or in a larger
sample.
"""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harmony_assets.analysis.subject import Subject
from harmony_assets.audits.variants import duration_text
from harmony_assets.benchmarks.answers import P_BYTE, Mark
from harmony_assets.benchmarks.items import Item, drawn_order
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.protocols import LM_EVAL_STYLE, Protocol
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Cell
from harmony_assets.ids import content_id
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.models.base import PASS_VERSION
from harmony_assets.pipeline.inference import run_further_samples, run_pass
from harmony_assets.pipeline.marks import mark_responses, marked_pass, marking_for, marking_of, sample_pass_id
from harmony_assets.pipeline.models import find_checkpoint, get_model
from harmony_assets.pipeline.plan import ModelPass
from harmony_assets.pipeline.served.fitting import fitted
from harmony_assets.records import Model
from harmony_assets.store import names
from harmony_assets.store.database import Store
from harmony_assets.store.forget import claim_name, record_uses
from harmony_assets.store.passes import Pass, find_pass
from harmony_assets.store.rows import fetch


@dataclass(frozen=True)
class Answer:
    """What the checkpoint answered to one item, with its mark under each metric."""

    marks: dict[str, Mark]
    parsed: str | None  # of an open-ended item
    truncated: bool


def known_answers(store: Store, like: Pass, fingerprint: str, items: Sequence[Item]) -> dict[Item, Answer]:
    """The stored answers to these items under the protocol with this fingerprint.

    They come from any pass with the checkpoint, precision and settings of `like`. Its own answers win.
    """
    query = """SELECT item.* EXCLUDE (item_set_id, position), parsed, truncated,
                      metric, value, prediction, tied
               FROM internal.passes pass
               JOIN internal.items item ON item.item_set_id = pass.item_set_id
               JOIN internal.item_outputs said ON said.pass_id = pass.id AND said.position = item.position
               JOIN internal.item_scores score ON score.pass_id = pass.id AND score.position = item.position
               WHERE checkpoint_id = ? AND pass.precision = ? AND settings = ? AND fingerprint = ?
                   AND item.id IN (SELECT unnest(?::VARCHAR[]))
               ORDER BY pass.id <> ?, pass.id"""
    same = like.checkpoint_id, like.precision, like.settings, fingerprint
    with store.read() as db:
        rows = fetch(db, query, *same, [item.id for item in items], like.id)
    known: dict[Item, Answer] = {}
    for row in rows:
        fields = {field.name: row[field.name] for field in dataclasses.fields(Item)}
        fields.update({name: tuple(row[name]) for name in ("choices", "accepted")})
        item = Item(**fields)
        answer = known.setdefault(item, Answer({}, row["parsed"], row["truncated"]))
        answer.marks.setdefault(row["metric"], Mark(row["value"], row["prediction"], row["tied"]))
    return known


@dataclass(frozen=True)
class Variant:
    """One way of asking the sample: a protocol, and the items in the sample's order, perhaps changed."""

    name: str
    protocol: Protocol
    items: tuple[Item, ...]


def sample_id(subject: Subject) -> str:
    """An id that two pairs share if their samples have the same prompts."""
    pair, settings = subject.pair, subject.settings
    return content_id(pair.item_set_id, pair.fingerprint, min(settings.sample, pair.n), settings.seed)


def skip_unless_reaskable(subject: Subject) -> str | None:
    """Why the pair's items cannot be asked again in other words. None if they can."""
    if subject.is_imported:
        return "These scores were imported, and this audit runs the model: score it with `harmony score`."
    if subject.pair.protocol.startswith(LM_EVAL_STYLE):
        return "This audit rewords the items, and an lm-eval task words them itself."
    marking = marking_of(subject.pair.pass_settings)
    if marking and (marking.marker or marking.scorer):
        return "This audit rewords the items, so it needs responses that are marked by an answer key."
    if subject.pair.metric == P_BYTE:
        return "This audit compares answers, and the pair is measured in bits per byte: leave out --metric."
    return None


def metric_values(answers: Sequence[Answer], metric: str) -> Floats:
    return np.array([answer.marks[metric].value for answer in answers])


@dataclass(frozen=True)
class Sample:
    """A seeded sample of a pair's items, which can be asked again. A larger one holds every smaller one."""

    subject: Subject

    @cached_property
    def positions(self) -> list[int]:
        settings = self.subject.settings
        return sorted(drawn_order(self.subject.items, settings.seed)[: settings.sample])

    @cached_property
    def items(self) -> tuple[Item, ...]:
        return tuple(self.subject.items[position] for position in self.positions)

    @property
    def families(self) -> Ints:
        return self.subject.families[self.positions]

    @property
    def labels(self) -> Ints | None:
        return None if self.subject.labels is None else self.subject.labels[self.positions]

    @cached_property
    def subdomains(self) -> list[tuple[dict[str, Cell], Ints]]:
        """For each subdomain in the sample: the cells that its rows start with, and its items' places."""
        subject = self.subject
        parts: list[tuple[dict[str, Cell], Ints]] = []
        for number, name in enumerate(subject.names if self.labels is not None else ()):
            if len(places := np.flatnonzero(self.labels == number)):
                parts.append(
                    ({**subject.key, "subdomain": number, "name": name, "items": len(places)}, places)
                )
        return parts

    @property
    def protocol(self) -> Protocol:
        return self._benchmark.protocol

    @cached_property
    def record(self) -> Pass:
        """The pair's own pass."""
        record = find_pass(self.subject.session.store, self.subject.pair.pass_id)
        assert record, "a result's pass is stored before it"
        return record

    def answers(self, variant: Variant) -> list[Answer]:
        """The answer to each of the variant's items. The model is run only on those that have none."""
        known = self._known(variant)
        if missing := tuple(item for item in variant.items if item not in known):
            self._run(replace(variant, items=missing))
            known = self._known(variant)
        if failed := sum(item not in known for item in variant.items):
            raise HarmonyError(
                f"The server failed on {failed:,} of the reworded items ({variant.name}), "
                "and this audit needs them all.\nGive it another --seed."
            )
        return [known[item] for item in variant.items]

    def cost(self, variants: Sequence[Variant]) -> str:
        """A sentence on the work that the variants still need.

        It assumes the pace of the pair's own pass, and allows for longer or shorter prompts.
        """
        left: list[int] = []
        length, planned = 0, set()
        with self.subject.session.store.reading():
            for variant in variants:
                asked, known = variant.protocol.fingerprint, self._known(variant)
                items = [item for item in variant.items if item not in known and (asked, item) not in planned]
                planned |= {(asked, item) for item in items}
                if items:
                    left.append(len(items))
                length += _length(variant.protocol, items)
        if not left:
            return "No pass of the model is needed: every answer is stored."
        share = length / max(1, _length(self.protocol, self.items)) * len(self.items) / self.subject.pair.n
        time = duration_text(share * self.record.seconds)
        return (
            f"{len(left)} {'pass' if len(left) == 1 else 'passes'} over up to {max(left):,} items, about "
            f"{round(share * self.record.tokens):,} tokens and {time} at the pace of the pair's own pass."
        )

    def notes(self, answers: Sequence[Sequence[Answer]]) -> list[str]:
        """Notes for any audit of a sample: that it is a sample, and how many prompts were cut."""
        count, whole = len(self.items), self.subject.pair.n
        notes = []
        if count < whole:
            notes.append(
                f"The figures are those of {count:,} items; on all {whole:,}, the pair scores "
                f"{self.subject.scores.mean():.1%}. --sample takes more."
            )
        if cut := sum(any(answer.truncated for answer in item) for item in zip(*answers, strict=True)):
            notes.append(f"{cut:,} of the items were too long for the model, and were cut from the left.")
        return notes

    @cached_property
    def _benchmark(self) -> Benchmark:
        """The pair's benchmark, which must still be asked as it was when the pair was scored."""
        session, pair = self.subject.session, self.subject.pair
        benchmark = session.benchmarks.get(pair.benchmark) or names.stored_benchmark(
            session.store, pair.benchmark
        )
        model = names.models(session.store)[pair.model]
        benchmark, version = fitted(session, model, benchmark), json.loads(pair.pass_settings)["version"]
        now = benchmark.protocol.fingerprint, marking_for(model, benchmark), PASS_VERSION
        if now != (pair.fingerprint, marking_of(pair.pass_settings), version):
            raise HarmonyError(
                f"{pair.benchmark} is no longer asked or marked as it was when {pair.model} was scored.\n"
                "Score it again, and then audit it."
            )
        return benchmark

    def _known(self, variant: Variant) -> dict[Item, Answer]:
        store = self.subject.session.store
        return known_answers(store, self.record, variant.protocol.fingerprint, variant.items)

    def _run(self, variant: Variant) -> None:
        session, pair, own, protocol = self.subject.session, self.subject.pair, self.record, variant.protocol
        model, benchmark = self.model, replace(self._benchmark, items=variant.items, protocol=protocol)
        settings = (find_pass(session.store, own.written_id or own.id) or own).settings
        identity = own.checkpoint_id, benchmark.item_set_id, protocol.name, protocol.fingerprint, settings
        # Apart from the pass that a pair with these very items would have, since that one has distributions.
        record = Pass(content_id("derived", *identity, own.precision), *identity, own.precision)
        marking = marking_for(model, benchmark)
        marks = marking and marked_pass(record, protocol.name, protocol.fingerprint, marking)
        samples = [sample_pass_id(record.id, draw) for draw in range(protocol.samples)]
        ids = (*samples, benchmark.item_set_id, *([marks.id] if marks else []))
        claim = claim_name(model=pair.model, benchmark=pair.benchmark)
        with session.store.hold(claim, *ids):
            with session.store.transaction():
                record_uses(session.store, pair.model, pair.benchmark, ids)
                names.save_item_set(session.store, benchmark.item_set_id, variant.items)
            run_pass(session, ModelPass(model, record), benchmark, distributions=False, derived=variant.name)
            if marks:
                run_further_samples(session, ModelPass(model, record), benchmark)
                mark_responses(session, marks, variant.items, private=pair.private)

    @cached_property
    def model(self) -> Model:
        """The pair's model, whose weights must still be those that were scored."""
        session, name = self.subject.session, self.subject.pair.model
        try:
            model = get_model(session, name)
            checkpoint = find_checkpoint(session, model.source or name)
        except HarmonyError as error:
            raise type(error)(
                f"This audit runs {name} again, and its weights cannot be read.\n{error}"
            ) from error
        if checkpoint.id != self.record.checkpoint_id:
            raise HarmonyError(
                f"The files of {name} have changed since it was scored.\nScore it again, and then audit it."
            )
        return replace(model, checkpoint_id=checkpoint.id)


def _length(protocol: Protocol, items: Sequence[Item]) -> int:
    """The characters of the items' prompts, without the description and examples that all share."""
    bare, total = replace(protocol, shots=0, description=""), 0
    for item in items:
        options = bare.render(item).options
        total += len(options[0].context) + sum(len(option.continuation) for option in options)
    return total
