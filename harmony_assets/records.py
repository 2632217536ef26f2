"""The records that the store hands to people, MLflow and the UIs: results, weak spots and models."""

import dataclasses
import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from pandas import DataFrame

Interval = tuple[float, float]
SpotKind = Literal["weak", "lags", "leads"]  # below the model's own mean; behind other models; ahead of them
Cause = Literal[
    "cut-off replies",
    "unparsed answers",
    "cut-off prompts",
    "doubtful keys",
    "hard for every model",
    "particular to this model",
]


class InNotebook:
    """A record that shows itself in a notebook, and gives its tables as data frames.

    notebook.py does the work. It reads the store, which imports this module, so it is found by its name.
    """

    def _kept_in(self, home: Path) -> Self:
        """Note the workspace from which its items are to be read. That is none of its fields."""
        for record in filter(None, (self, getattr(self, "by_group", None))):
            vars(record)["_home"] = home
        return self

    def to_pandas(self, table: str = "items") -> "DataFrame":
        """A data frame of the "items", "weak_spots", "subdomains" or "groups".

        A `Result` also has "lags" and "leads". The items are read from the workspace.
        """
        return pkgutil.resolve_name("harmony_assets.notebook:frame")(self, table)

    def _repr_html_(self) -> str:
        return str(pkgutil.resolve_name("harmony_assets.notebook:page")(self))


@dataclass(frozen=True)
class SubdomainResult:
    """How a checkpoint does on one subdomain."""

    number: int  # from 0; the `subdomain` column of the views
    name: str
    size: int
    score: float
    interval: Interval
    weak: bool  # significantly and materially below the mean
    keywords: tuple[str, ...]
    typical_items: tuple[str, ...]  # item ids


@dataclass(frozen=True)
class WeakSpot:
    """A set of similar items on which a model is confirmed to be weak, or to lag or lead other models."""

    number: int  # from 0, through a pair's weak spots, lags and leads; the `spot` column of the views
    name: str
    size: int
    score: float  # what to expect on fresh items: `observed`, less the luck that got the spot picked
    low: float  # the ends of its 95% interval
    high: float
    observed: float  # the mean score of its items
    p_value: float  # corrected for the whole search
    cause: Cause | None  # None where the data show none
    others_score: float | None  # other models' mean score on its items
    keywords: tuple[str, ...]
    typical_failures: tuple[str, ...]  # item ids

    def nameless(self) -> "WeakSpot":
        """Without anything that was made from the items' text, for a private benchmark."""
        return dataclasses.replace(self, name=anonymous_spot(self.number), keywords=(), typical_failures=())


@dataclass(frozen=True)
class FoundSpots:
    """All that the search of one pair found, on its way to the store."""

    spots: Sequence[tuple[SpotKind, WeakSpot, list[int]]] = ()  # each with its items' positions
    expected: Sequence[float] = ()  # each item's expected score
    suspected: bool = False  # the items with low expected scores fall short, be a spot confirmed or not
    missable_gap: float | None = None
    other_models: int = 0
    skip_reason: str | None = None  # why there was no search


@dataclass(frozen=True, repr=False)
class Result(InNotebook):
    """A checkpoint on a benchmark. An undefined figure is None, and `reason` says why."""

    model: str
    benchmark: str
    n: int
    accuracy: float
    stderr: float | None
    metrics: dict[str, float]
    harmony: float | None
    k: int | None
    balance: float | None
    spread: float | None
    verdict: str  # from the weak spots, the subdomains and the groups together
    reason: str
    p_value: float | None
    items_needed: int | None
    harmony_interval: Interval | None
    chance_band: Interval | None
    stability: float | None
    refit_range: Interval | None
    weakest: str | None
    weakest_score: float | None
    weakest_interval: Interval | None
    flags: dict[str, str]  # what to keep in mind, a sentence each
    chance: float | None
    ties: int
    truncated: int
    unparsed: int  # responses in which no answer could be found
    accuracy_metric: str
    metric: str  # the score that Harmony and the subdomains' scores are measured on
    subdomain_source: str
    protocol: str
    fingerprint: str  # the protocol's
    precision: str | None
    checkpoint: str
    settings: dict[str, Any]
    result_id: str
    scored_at: str
    subdomains: tuple[SubdomainResult, ...]
    private: bool = False  # the benchmark's text must stay in the workspace
    by_group: "Result | None" = None  # the same scores, over the groups that came with the data
    group_stderr: float | None = None  # clustered on groups: how accuracy would move with other groups
    subdomain_verdict: str | None = None  # from the subdomains alone
    subdomain_reason: str | None = None
    weak_spots: list[WeakSpot] = field(default_factory=list)  # the weakest first
    lags: list[WeakSpot] = field(default_factory=list)  # where it is behind the other models
    leads: list[WeakSpot] = field(default_factory=list)
    other_models: int = 0  # how many stand behind the spots' causes, the lags and the leads
    missable_gap: float | None = None  # a smaller weakness, on a tenth of the items, could have gone unseen
    spots_skipped: str | None = None  # why no weak spots were looked for
    cut_off: int = 0  # responses that ran out of tokens, or whose reasoning never ends
    stderr_floor: float | None = None  # what endless samples would leave of `stderr`, where there are several

    def __repr__(self) -> str:
        harmony = "" if self.harmony is None else f", Harmony {self.harmony:.2f}"
        weakest = "".join(f", weakest in {spot.name!r} ({spot.score:.0%})" for spot in self.weak_spots[:1])
        figures = f"{self.accuracy:.1%} of {self.n:,} items{harmony}, {self.verdict}{weakest}"
        return f"<Result of {self.model} on {self.benchmark}: {figures}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        return dataclasses.asdict(self)

    def shareable(self) -> "Result":
        """What may leave the workspace. Names are made of the items' words, so a private result has none."""
        if not self.private:
            return self
        numbers = {part.name: part.number for part in self.subdomains}
        groups = self.by_group or self
        hidden = {part.name: anonymous_name(part.number) for part in groups.subdomains}
        hidden |= {spot.name: anonymous_spot(spot.number) for spot in self.weak_spots[:1]}
        quoted = "|".join(re.escape(f'"{name}"') for name in sorted(hidden, key=len, reverse=True))
        return dataclasses.replace(
            self,
            reason=re.sub(quoted, lambda name: hidden[name[0][1:-1]], self.reason) if hidden else self.reason,
            weak_spots=list(map(WeakSpot.nameless, self.weak_spots)),
            lags=list(map(WeakSpot.nameless, self.lags)),
            leads=list(map(WeakSpot.nameless, self.leads)),
            weakest=self.weakest and anonymous_name(numbers[self.weakest]),
            subdomains=tuple(
                dataclasses.replace(part, name=anonymous_name(part.number), keywords=(), typical_items=())
                for part in self.subdomains
            ),
            by_group=self.by_group and self.by_group.shareable(),
        )

    @property
    def weakest_first(self) -> list[SubdomainResult]:
        """The subdomains, from the lowest score up."""
        return sorted(self.subdomains, key=lambda subdomain: subdomain.score)


def anonymous_name(number: int) -> str:
    return f"subdomain {number}"


def anonymous_spot(number: int) -> str:
    return f"weak spot {number}"


@dataclass(frozen=True)
class Membership:
    """A model's place in a watched run: a registered model's versions, or a folder's checkpoints."""

    model: str
    series: str  # the watched run's name
    rank: int  # later checkpoints have higher ranks
    step: int  # where it stands on the curve, if the model records no step of its own
    baseline: str | None  # the model that it is compared with, besides its predecessor
    subdomains: str | None  # a frozen set's name; None: the series' own
    benchmarks: int  # how many it is watched on, all of which share one false-alarm rate


@dataclass(frozen=True)
class Model:
    """A named checkpoint. The name is its partition key and its `model` in every view."""

    name: str
    source: str | None  # where its weights are; None if only its scores are known
    checkpoint_id: str
    family: str | None = None  # its architecture, as the checkpoint records it
    parameters: int | None = None
    revision: str | None = None
    step: int | None = None
    tokens_seen: int | None = None
    link: str | None = None  # JSON: where it stands in MLflow
    thinks: bool = False  # its chat template provides for reasoning
    precision: str | None = None  # its own, in which it was saved


@dataclass(frozen=True)
class Partition:
    """What the scores show on one division of the items, tested by itself at 5%."""

    kind: Literal["subdomains", "groups"]
    verdict: str
    reason: str
    p_value: float | None  # of the spread; None if there are not two parts to compare
    spread: float | None
