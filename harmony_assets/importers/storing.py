"""Storing scores that were computed elsewhere as a pass that ran no model, minding what the pair holds."""

import hashlib
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.importers.logs import Log
from harmony_assets.models.reasoning import reply_of
from harmony_assets.pipeline.benchmarks import get_benchmark
from harmony_assets.pipeline.names import safe_name
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.samples import pooled
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store import names, passes
from harmony_assets.store.passes import Import, Pass, ScoredItem, find_import, link_import
from harmony_assets.store.results import scored_pairs


@dataclass(frozen=True)
class PendingImport:
    """One model's log on one benchmark, ready to be stored."""

    model: Model
    log: Log
    items: tuple[Item, ...]  # those of the benchmark's that the log has
    rows: Mapping[str, LoggedItem]  # by the items' ids
    record: Pass
    flags: dict[str, str]
    options: dict[str, Any] | None = None

    @property
    def imported(self) -> Import:
        log = self.log
        return Import(self.record, log.accuracy, log.finished, self.flags, self.options, dict(log.settings))


def prepare_import(
    model: Model, log: Log, benchmark: Benchmark, rows: Mapping[str, LoggedItem], flags: dict[str, str]
) -> PendingImport:
    """Check that the log fits the benchmark, and work out the id of its pass."""
    name, metric = benchmark.spec.stem + benchmark.spec.suffix, benchmark.spec.metric
    items = tuple(item for item in benchmark.items if item.id in rows)
    if not items:
        raise HarmonyError(f"{log.origin} has none of the items of {name}.\nLeave out --limit or --subjects.")
    if metric and metric not in log.items[0].scores:
        raise HarmonyError(
            f"{name} is measured on {metric}, and {log.origin} has only {', '.join(log.items[0].scores)}.\n"
            "Name the benchmark without that metric."
        )
    if benchmark.spec.is_logged and (log.partial or (log.expected or 0) > len(log.items)):
        flags = {**flags, "partial": _partial(log)}
    if log.caveat:
        flags = {**flags, "unscored": log.caveat}
    item_set_id = benchmark.part_id(items)
    identity = item_set_id, log.protocol, log.fingerprint, canonical_json({"harness": log.harness})
    # By the model's name, since its checkpoint id changes when its weights are first read.
    pass_id = content_id(model.name, *identity, log.accuracy, digest([rows[item.id] for item in items]))
    return PendingImport(model, log, items, rows, Pass(pass_id, model.checkpoint_id, *identity), flags)


def keeps_existing(session: Session, slug: str, new: PendingImport, notes: list[str]) -> bool:
    """Whether the pair stays as it is. Only an import under the same protocol is ever replaced."""
    model, log = new.model.name, new.log
    old = find_import(session.store, model, slug)
    forget = shlex.join(["harmony", "forget", "-m", model, "-b", slug])
    way_out = f"Import it under another name, with -m or -b, or first run `{forget}`."
    if old is None:
        if any(pair.benchmark == slug for pair in scored_pairs(session.store, [model])):
            raise HarmonyError(
                f"Harmony has scored {model} on {slug} itself, and an import would hide that.\n{way_out}"
            )
        return False
    if old.record.id == new.record.id:
        return (old.flags, old.finished, old.settings) == (new.flags, log.finished, log.settings)
    stored = names.load_item_set(session.store, old.record.item_set_id) if log.harness != "table" else []
    if stored and new.rows.keys().isdisjoint(item.id for item in stored):
        raise HarmonyError(
            f"{model} on {slug} was imported with other items, which those of {log.origin} would replace.\n"
            f"To have both, run `{forget}` and import a folder that holds both runs. Or give -b a new name."
        )
    if old.record.fingerprint != log.fingerprint:
        raise HarmonyError(
            f"{model} on {slug} was imported under another protocol ({old.record.protocol}, "
            f"{old.record.fingerprint[:8]}) than that of {log.origin} "
            f"({log.protocol}, {log.fingerprint[:8]}).\n{way_out}"
        )
    if old.finished and log.finished and log.finished < old.finished:
        notes.append(
            f"{model} on {slug} keeps its later run ({old.finished}). For this one, first run `{forget}`."
        )
        return True
    notes.append(
        f"{model} on {slug}: these {len(new.items):,} scores replace the {old.record.items_done:,} "
        "that were imported before."
    )
    return False


def store_import(session: Session, slug: str, new: PendingImport) -> None:
    names.save_item_set(session.store, new.record.item_set_id, new.items)
    session.item_sets[new.record.item_set_id] = new.items
    passes.add_items(session.store, new.record, 0, scored_items(new.items, new.rows, new.log.accuracy))
    link_import(session.store, new.model.name, slug, new.imported)


def _partial(log: Log) -> str:
    whole = f"its run's {log.expected:,}" if (log.expected or 0) > len(log.items) else "its run's"
    reported = "" if log.reported is None else f" On all of them, the harness reported {log.reported:.1%}."
    return f"Partial: the log has only {len(log.items):,} of {whole} items.{reported}"


def digest(rows: Sequence[LoggedItem]) -> str:
    """A hash of the rows' results. Not of their JSON, which cannot hold a log-likelihood of -inf."""
    kept = [
        (sorted(row.scores.items()), row.prediction, row.log_likelihoods, row.response, row.parsed)
        + (() if row.rationale is None else (row.rationale,))  # rows without one keep their released hash
        + ((digest(row.samples),) if row.samples else ())
        for row in rows
    ]
    return hashlib.sha256(repr(kept).encode()).hexdigest()


def store_scores(session: Session, model: str, benchmark: str, items: Sequence[ScoredItem]) -> Pair:
    """Store scores given in the benchmark's order. The pair is then materialized like any other."""
    pair, loaded = Pair(safe_name(model), benchmark), get_benchmark(session, benchmark)
    if len(items) != len(loaded.items):
        raise HarmonyError(
            f"{model} has {len(items):,} scores, and {benchmark} has {len(loaded.items):,} items.\n"
            "Give one score for each item."
        )
    known = names.models(session.store).get(pair.model) or Model(pair.model, None, content_id("name", model))
    names.save_model(session.store, known)
    identity = known.checkpoint_id, loaded.item_set_id, "imported", "", "{}"
    record = Pass(content_id(*identity, items), *identity)
    passes.add_items(session.store, record, 0, items)
    link_import(session.store, pair.model, pair.benchmark, Import(record))
    return pair


def scored_items(items: Sequence[Item], rows: Mapping[str, LoggedItem], accuracy: str) -> list[ScoredItem]:
    """What is kept of each item's row."""
    drawn = [rows[item.id].samples or [rows[item.id]] for item in items]
    parses = any(row.parsed is not None or row.prediction is not None for own in drawn for row in own)
    scored = [_scored(item, rows[item.id], accuracy, parses) for item in items]
    if max(map(len, drawn), default=1) == 1:
        return scored
    count = min(map(len, drawn))  # pass@k needs k samples of every item
    for at, (item, own) in enumerate(zip(items, drawn, strict=True)):
        samples = dict(enumerate(_scored(item, row, accuracy, parses) for row in own))
        whole = pooled(samples, accuracy, count, votes=parses)
        scored[at] = replace(whole, marks={**whole.marks, **scored[at].marks}, rationale=scored[at].rationale)
    return scored


def _scored(item: Item, row: LoggedItem, accuracy: str, parses: bool) -> ScoredItem:
    """A row as a stored result. A prediction or log-likelihoods that do not fit the choices are dropped."""
    count, likelihoods, parsed = len(item.choices), row.log_likelihoods, row.parsed
    fits = not (count and row.choices) or len(row.choices) == count
    prediction = row.prediction if fits and (not count or (row.prediction or 0) < count) else None
    if likelihoods and (
        len(likelihoods) != (count or len(likelihoods)) or not math.isfinite(sum(likelihoods))
    ):
        likelihoods = None
    # A response without a parsed answer counts as unreadable, which it is only if the harness read others.
    if row.response is not None and parsed is None:
        if prediction is not None and prediction < len(ascii_uppercase):
            parsed = ascii_uppercase[prediction]
        elif not parses or row.scores[accuracy] > 0:
            parsed = row.response
    marks = {
        name: passes.shared_mark(value, prediction if name == accuracy else None)
        for name, value in row.scores.items()
    }
    cut_off = row.response is not None and reply_of(row.response) is None
    return ScoredItem(
        marks, likelihoods, response=row.response, parsed=parsed, rationale=row.rationale, cut_off=cut_off
    )
