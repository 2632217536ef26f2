"""The records that a report is made from. They hold nothing that a private benchmark may not give away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harmony_assets.findings import Findings, Table
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.records import Result
from harmony_assets.report.heat_map import HeatMap

JsonObject = dict[str, Any]  # what `json.dumps` accepts


@dataclass(frozen=True)
class ShownItem:
    """An item, with as much of it as may be shown."""

    id: str
    key: int | None = None
    question: str = ""
    passage: str = ""
    choices: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Division:
    """One division of an item set into subdomains. Arrays are in the items' order."""

    labels: Ints | None  # None: there are none
    families: Ints  # for each item, the position of the first item of its family
    places: Floats | None = None  # (n, 2)
    matrix: Ints | None = None  # see `binned_affinity`


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's answers on a benchmark, in the items' order."""

    scores: Floats  # those that Harmony is measured on
    right: Ints
    picks: Ints | None = None  # -1 where it is not known, and -2 for a tie
    confidence: Ints | None = None  # the pick's probability among the choices, in percent; or -1
    key_confidence: Ints | None = None  # the same for the right choice
    responses: Sequence[str | None] | None = None
    parsed: Sequence[str | None] | None = None
    rationales: Sequence[str | None] | None = None  # a judge's
    cut_off: Ints | None = None  # 1 where a response ran out of tokens


@dataclass(frozen=True, eq=False)
class PairContent:
    """All that the report shows of one pair."""

    results: Mapping[str, Result]  # by role: main, and perhaps groups and reference
    divisions: Mapping[str, str]  # their ids, by role
    item_set: str
    answers: Answers
    conditions: Mapping[str, str]  # a hash of each thing that two pairs must share to be compared
    provenance: Sequence[tuple[str, str]]
    command: str
    audits: Sequence[JsonObject]
    review: JsonObject | None
    spot_members: Mapping[int, Sequence[int]]  # the positions of each spot's items, by its number

    @property
    def result(self) -> Result:
        return self.results["main"]

    @property
    def groups_role(self) -> str | None:
        """The role of the result on the data's own groups, if there is one."""
        divided = (role for role, result in self.results.items() if result.subdomains)
        return next((role for role in divided if self.results[role].subdomain_source == "groups"), None)


@dataclass(frozen=True)
class BenchmarkContent:
    title: str
    heat_maps: Sequence[HeatMap] = ()
    numbers: Mapping[str, Ints] = field(default_factory=dict)  # see `shared_numbers`


@dataclass(frozen=True)
class StudyContent:
    title: str
    command: str
    findings: Findings | None = None  # None: not run, or out of date


@dataclass(frozen=True)
class ReportContent:
    """All that a report can show. Pairs name their item sets and divisions by id, so each is held once."""

    about: JsonObject  # of the report itself
    models: Mapping[str, JsonObject]
    pairs: Sequence[PairContent]
    item_sets: Mapping[str, Sequence[ShownItem]]
    divisions: Mapping[str, Division]
    benchmarks: Mapping[str, BenchmarkContent] = field(default_factory=dict)  # by slug, in order
    doubts: Mapping[str, Sequence[JsonObject]] = field(default_factory=dict)  # of keys, by benchmark
    curves: Mapping[tuple[str, str], Table] = field(default_factory=dict)  # by model and benchmark
    studies: Mapping[str, StudyContent] = field(default_factory=dict)

    def title(self, benchmark: str) -> str:
        return self.benchmarks[benchmark].title

    def part(self, model: str, about: JsonObject) -> "ReportContent":
        """The content of one checkpoint's own report, without what depends on other models."""
        pairs = [pair for pair in self.pairs if pair.result.model == model]
        slugs = [pair.result.benchmark for pair in pairs]
        return replace(
            self,
            about=self.about | about,
            models={model: self.models[model]},
            pairs=pairs,
            item_sets={pair.item_set: self.item_sets[pair.item_set] for pair in pairs},
            divisions={name: self.divisions[name] for pair in pairs for name in pair.divisions.values()},
            benchmarks={slug: BenchmarkContent(self.title(slug)) for slug in slugs},
            doubts={},
            studies={},
        )

    def table(self, study: str, name: str) -> list[JsonObject]:
        """One of a study's tables. It is empty if the study is not in the report."""
        findings = self.studies[study].findings if study in self.studies else None
        return findings.tables.get(name, []) if findings else []
