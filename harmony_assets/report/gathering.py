"""Read a report's content from the store, a benchmark at a time, so that scoring is not held up for long."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from typing import get_args

import numpy as np

from harmony_assets.analysis.conditions import conditions
from harmony_assets.analysis.model_facts import model_facts
from harmony_assets.analysis.subject import Subject
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.titles import benchmark_titles
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Table
from harmony_assets.ids import content_id
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.stats import first_positions, join_families
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import SpotKind
from harmony_assets.report import NOTHING_TO_REPORT, analyses, queries
from harmony_assets.report.analyses import if_current, shown_studies
from harmony_assets.report.content import (
    Answers,
    BenchmarkContent,
    Division,
    JsonObject,
    PairContent,
    ReportContent,
    ShownItem,
)
from harmony_assets.report.heat_map import heat_maps, shared_numbers
from harmony_assets.report.provenance import provenance_rows, reproducing_command
from harmony_assets.report.queries import UNKNOWN, PairOutputs
from harmony_assets.store import names, watched
from harmony_assets.store.bulk import load_edges
from harmony_assets.store.families import dependent_items
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import REFERENCE, ScoredPair, load_results, scored_pairs
from harmony_assets.store.rows import Row, now
from harmony_assets.store.spots import load_spot_positions
from harmony_assets.store.subdomains import SubdomainSet
from harmony_assets.studies.grid import matching_models, matching_slugs
from harmony_assets.studies.rebalancing import REBALANCING

_FEW_PAIRS, _FINE, _COARSE = 100, 160, 80  # the sides of the affinity matrices, with few pairs and with more
_CURVE_COLUMNS = ("share", "n", "accuracy", "harmony", "random_low", "random_high", "significant")
LEVELS = 9  # shades of an affinity matrix


def gather(
    session: Session,
    models: Sequence[str] = (),
    benchmarks: Sequence[str] = (),
    *,
    text: bool = True,
    title: str | None = None,
    note: str | None = None,
) -> ReportContent:
    """The content for the given models and benchmarks, or for all.

    Without `text`, items have only ids and letters.
    """
    pairs = _chosen_pairs(session, models, benchmarks)
    studies = shown_studies(session, models, benchmarks)
    slugs, named = sorted({pair.benchmark for pair in pairs}), sorted({pair.model for pair in pairs})
    reader = _Reader(session, text, _FINE if len(pairs) <= _FEW_PAIRS else _COARSE)
    for done, slug in enumerate(slugs):
        session.report(Progress("reading the results", done, len(slugs)))
        with session.store.reading():
            reader.read(slug, named)
    facts, stored = model_facts(session), names.models(session.store)
    about = {
        "version": version("harmony-assets"),
        "made_at": now().isoformat(timespec="seconds") + "Z",
        "command": report_command(models, benchmarks, text=text, title=title, note=note),
        "title": title,
        "note": note,
        "text": text,
        **session.config.regression.model_dump(),
    }
    described = {
        name: asdict(facts[name]) | {"source": stored[name].source, "checkpoint": stored[name].checkpoint_id}
        for name in sorted({pair.result.model for pair in reader.pairs})
    }
    specs = names.benchmark_specs(session.store)
    private = {pair.benchmark for pair in pairs if pair.private}
    titles = benchmark_titles({slug: specs[slug] for slug in reader.benchmarks}, private)
    titled = {slug: replace(benchmark, title=titles[slug]) for slug, benchmark in reader.benchmarks.items()}
    parts = reader.pairs, reader.questions, reader.divisions, titled, reader.doubts
    return ReportContent(about, described, *parts, _rebalancing_curves(session), studies)


def report_command(
    models: Sequence[str],
    benchmarks: Sequence[str] = (),
    *,
    text: bool = True,
    title: str | None = None,
    note: str | None = None,
) -> str:
    """The command that makes this report."""
    chosen = [
        word
        for flag, names in (("-m", models), ("-b", benchmarks), ("--title", [title]), ("--note", [note]))
        for name in filter(None, names)
        for word in (flag, name)
    ]
    return shlex.join(["harmony", "report", *chosen, *([] if text else ["--no-text"])])


def _chosen_pairs(session: Session, models: Sequence[str], benchmarks: Sequence[str]) -> list[ScoredPair]:
    pairs = scored_pairs(session.store, matching_models(session, models))
    slugs = {slug for text in benchmarks for slug in matching_slugs(session.store, text, pairs)}
    if not pairs:
        raise HarmonyError(NOTHING_TO_REPORT)
    return [pair for pair in pairs if pair.benchmark in slugs or not benchmarks]


def _rebalancing_curves(session: Session) -> dict[tuple[str, str], Table]:
    findings, curves = if_current(session, REBALANCING), defaultdict(list)
    for row in findings.tables.get("rebalancing_curves", []) if findings else []:
        curves[str(row["model"]), str(row["benchmark"])].append({key: row[key] for key in _CURVE_COLUMNS})
    return dict(curves)


@dataclass
class _Reader:
    """Collects the pairs' content. Item sets and subdomain sets are read once, however many share them."""

    session: Session
    text: bool
    bins: int
    pairs: list[PairContent] = field(default_factory=list)
    questions: dict[str, list[ShownItem]] = field(default_factory=dict)
    divisions: dict[str, Division] = field(default_factory=dict)
    benchmarks: dict[str, BenchmarkContent] = field(default_factory=dict)
    doubts: dict[str, Table] = field(default_factory=dict)
    _private: set[str] = field(default_factory=set)
    _keys: dict[str, Ints] = field(default_factory=dict)
    _families: dict[str, Ints] = field(default_factory=dict)

    def read(self, benchmark: str, models: Sequence[str]) -> None:
        store = self.session.store
        pairs = [pair for pair in scored_pairs(store, models) if pair.benchmark == benchmark]
        records, reviewed = queries.pair_records(store, benchmark), queries.review_summaries(store, benchmark)
        findings = queries.findings_on(store, benchmark, analyses.NAMES)
        results = {result.model: result for result in load_results(store, models, [benchmark])}
        on_frozen = load_results(store, models, [benchmark], role=REFERENCE) if reviewed else []
        references = {result.model: result.shareable() for result in on_frozen}
        stored, specs = names.models(store), names.benchmark_specs(store)
        for pair in pairs:
            result, model, spec = results[pair.model].shareable(), stored[pair.model], specs[benchmark]
            roles = {"main": result, "groups": result.by_group, REFERENCE: references.get(pair.model)}
            by_role = {role: value for role, value in roles.items() if value}
            self._read_items(pair)
            outputs = queries.load_outputs(store, pair)
            self.pairs.append(
                PairContent(
                    results=by_role,
                    divisions={role: self._division(pair, records[pair.model, role]) for role in by_role},
                    item_set=pair.item_set_id,
                    answers=shown_answers(
                        outputs, self._keys[pair.item_set_id], text=self.text, private=pair.private
                    ),
                    conditions={
                        aspect: content_id(value)[:8] for aspect, (value, _) in conditions(pair).items()
                    },
                    provenance=provenance_rows(model, spec, pair, result, records[pair.model, "main"]),
                    command=reproducing_command(self.session, model, spec, pair, result),
                    audits=analyses.audits_of(Subject(self.session, pair), findings),
                    review=self._review(pair, reviewed),
                    spot_members=self._spot_members(pair),
                )
            )
        if not pairs:  # they were forgotten meanwhile
            return
        numbers, private = shared_numbers(store, pairs), pairs[0].private
        maps = [heat.nameless() if private else heat for heat in heat_maps(store, pairs, results, numbers)]
        self.benchmarks[benchmark] = BenchmarkContent(benchmark, maps, numbers)
        if not private and (doubts := analyses.doubts_of(benchmark, findings)) is not None:
            self.doubts[benchmark] = doubts

    def _read_items(self, pair: ScoredPair) -> None:
        """Read a pair's item set. If a private benchmark and another share it, neither shows its items."""
        name = pair.item_set_id
        if name in self._private or (name in self.questions and not pair.private):
            return
        if pair.private:
            self._private.add(name)
        items = load_item_set(self.session.store, name)
        self.questions[name] = shown_items(items, text=self.text, private=pair.private)
        self._keys[name] = np.array([-1 if item.answer is None else item.answer for item in items])
        self._families[name] = first_positions(dependent_items(items, SubdomainSet("", name, None, "")))

    def _division(self, pair: ScoredPair, record: Row) -> str:
        """Read a result's subdomain set, and return its id."""
        name, store = str(record["subdomain_set_id"]), self.session.store
        if name in self.divisions:
            return name
        division = Division(None, self._families[pair.item_set_id])
        if members := queries.load_members(store, name, pair.n):
            places = members.places if np.isfinite(members.places).all() else None
            division = Division(
                members.labels,
                first_positions(join_families(division.families, members.representatives)),
                places,
            )
            if record["affinity_id"]:
                edges = load_edges(store, record["affinity_id"])
                division = replace(division, matrix=binned_affinity(members.labels, edges, self.bins))
        self.divisions[name] = division
        return name

    def _spot_members(self, pair: ScoredPair) -> dict[int, list[int]]:
        spots = load_spot_positions(self.session.store, pair.model, pair.benchmark, get_args(SpotKind))
        return {spot.number: sorted(positions) for spot, positions in spots}

    def _review(self, pair: ScoredPair, reviewed: Mapping[str, Row]) -> JsonObject | None:
        review = reviewed.get(pair.model)
        if review and pair.private:
            whole = watched.load_review(self.session.store, pair.model, pair.benchmark)
            return review | {"summary": whole.shareable().summary} if whole else None
        return review


def shown_items(items: Sequence[Item], *, text: bool, private: bool) -> list[ShownItem]:
    """The items, with as much of each as the report may show."""
    if private:
        return [ShownItem(str(position)) for position in range(len(items))]
    if not text:
        return [ShownItem(item.id, item.answer, group=item.group) for item in items]
    return [
        ShownItem(item.id, item.answer, item.question, item.passage, item.choices, item.accepted, item.group)
        for item in items
    ]


def shown_answers(outputs: PairOutputs, keys: Ints, *, text: bool, private: bool) -> Answers:
    """A pair's answers, with as much of each as the report may show.

    `keys` is -1 where an item has no right choice. An item counts as right from a score of 0.5 up.
    """
    right = outputs.accuracy >= 0.5
    answers = Answers(outputs.scores, right.astype(np.int8))
    if private:
        return answers
    picks = np.where((outputs.picks == UNKNOWN) & right, keys, outputs.picks)
    if text:
        answers = replace(
            answers, responses=outputs.responses, parsed=outputs.parsed, rationales=outputs.rationales
        )
    if outputs.cut_off.any():
        answers = replace(answers, cut_off=outputs.cut_off)
    values = outputs.log_likelihoods
    if values.shape[1] < 2:
        return replace(answers, picks=picks)
    known = np.isfinite(values).sum(axis=1) > 1
    weights = np.exp(values[known] - values[known].max(axis=1, keepdims=True))
    shares = np.zeros(values.shape)
    shares[known] = weights / weights.sum(axis=1, keepdims=True)
    confidence, key_confidence = (_percent(shares, chosen, known) for chosen in (picks, keys))
    return replace(answers, picks=picks, confidence=confidence, key_confidence=key_confidence)


def _percent(shares: Floats, chosen: Ints, known: Ints) -> Ints:
    """The probability of each item's `chosen` choice, in percent; -1 where it is not known."""
    there = known & (chosen >= 0) & (chosen < shares.shape[1])
    percent = np.rint(100 * shares[np.arange(len(shares)), np.where(there, chosen, 0)])
    return np.where(there, percent, -1).astype(np.int8)


def binned_affinity(labels: Ints, edges: tuple[Ints, Ints, Floats], bins: int) -> Ints:
    """The affinity matrix, ordered by subdomain and shrunk to at most `bins` cells a side.

    Each cell is the mean affinity between two runs of items, from 0 to LEVELS on a square-root scale. Any
    edge at all shows as 1 or more. The strongest hundredth of the cells with an edge are all LEVELS.
    """
    (first, second, weights), n = edges, len(labels)
    bins = min(bins, n)
    place = np.empty(n, dtype=np.int64)
    place[np.argsort(labels, kind="stable")] = np.arange(n) * bins // n
    sums = np.bincount(place[first] * bins + place[second], weights, bins * bins).reshape(bins, bins)
    sizes = np.bincount(place)
    means = sums / np.outer(sizes, sizes)
    top = np.quantile(means[means > 0], 0.99) if means.any() else 1.0
    return np.asarray(np.ceil(LEVELS * np.sqrt(np.minimum(means / top, 1))), dtype=np.int64)
