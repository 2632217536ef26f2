"""Comparisons and reviews, as they are handed to people, MLflow and the UIs."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from harmony_assets.records import InNotebook, Interval, Result, anonymous_name, anonymous_spot

Kind = Literal["overall", "group", "subdomain", "weak spot"]
Demanded = Literal["floor", "rule out"]
Outcome = Literal["regressed", "failed", "ok", "not compared"]
Verdict = Literal["regressed", "improved", "no clear change"]

_DROPS_NAMED = 3


@dataclass(frozen=True)
class Change:
    """A whole benchmark, or one of its groups, subdomains or weak spots, under both models."""

    number: int | None  # among those of its kind; None for the whole benchmark
    name: str
    size: int
    baseline: float
    candidate: float
    difference: float  # candidate minus baseline
    stderr: float | None  # it and the intervals are None if all the items are one family
    interval: Interval | None  # 95%, for this difference alone
    corrected_interval: Interval | None  # for all the parts and benchmarks at once
    p_value: float  # one-sided, and corrected
    verdict: Verdict
    lost: int  # items that were right and are now wrong
    gained: int
    kind: Kind = "subdomain"
    duplicate: bool = False  # it has the same items as another, and was tested under that one's name
    incidental: bool = False  # its verdict is accounted for by others that it overlaps, so it is not named
    mostly_in_group: int | None = None  # a group that holds most of it, but did not pass its own test
    rebound: float = 0.0  # a weak spot's gain between equally good models; intervals and p allow for it

    def __post_init__(self) -> None:
        if self.number is None:  # older reviews were stored without kinds
            object.__setattr__(self, "kind", "overall")


@dataclass(frozen=True)
class Flip:
    """An item that one model gets right and the other wrong."""

    item_id: str
    subdomain: int | None
    lost: bool  # the baseline is the one that gets it right
    group: int | None = None
    weak_spots: tuple[int, ...] = ()


@dataclass(frozen=True)
class Check:
    """What a gate demanded of one part, and whether the candidate meets it."""

    demand: Demanded
    asked_for: str  # the part, as the gate named it
    kind: Kind
    number: int | None
    name: str
    limit: float  # the floor, or the drop that must be ruled out
    found: float  # the candidate's score, or the largest drop that is not ruled out
    passed: bool

    def sentence(self, benchmark: str) -> str:
        where = benchmark if self.number is None else f'the {self.kind} "{self.name}" of {benchmark}'
        if self.demand == "floor":
            side = "meets" if self.passed else "is under"
            return f"At {self.found:.1%}, {where} {side} its floor of {self.limit:.1%}."
        said = f"A drop of {100 * self.limit:g} points in {where} is"
        return (
            f"{said} ruled out."
            if self.passed
            else f"{said} not ruled out: it may be {100 * self.found:.1f}."
        )

    def nameless(self) -> "Check":
        if self.number is None:
            return self
        name = (anonymous_spot if self.kind == "weak spot" else anonymous_name)(self.number)
        return replace(self, name=name, asked_for=f"{self.kind} {self.number}")


@dataclass(frozen=True)
class BenchmarkComparison:
    """Two models on one benchmark: the change overall and in each part, and the items that flipped."""

    benchmark: str
    metric: str
    subdomain_source: str | None  # None: there are no subdomains
    overall: Change
    subdomains: tuple[Change, ...]
    flips: tuple[Flip, ...]
    private: bool = False
    left_out: int = 0  # items that only one of the two has, or that were edited
    groups: tuple[Change, ...] = ()  # those that came with the data
    weak_spots: tuple[Change, ...] = ()  # the baseline's
    bits_per_byte: tuple[float, float] | None = None  # the baseline's and the candidate's; lower is better
    checks: tuple[Check, ...] = ()

    @property
    def parts(self) -> list[Change]:
        """The groups, subdomains and weak spots, each set of items once, the worst first."""
        listed = (*self.groups, *self.subdomains, *self.weak_spots)
        return sorted((change for change in listed if not change.duplicate), key=_badness)

    @property
    def regressions(self) -> list[Change]:
        """Every change that is a significant drop, incidental or not."""
        listed = (self.overall, *self.groups, *self.subdomains, *self.weak_spots)
        return [change for change in listed if change.verdict == "regressed" and not change.duplicate]

    @property
    def worst_first(self) -> list[Change]:
        """The subdomains alone: those that regressed first, then by their difference."""
        return sorted(self.subdomains, key=lambda change: (change.verdict != "regressed", change.difference))

    def renamed(self, given: Mapping[str, str]) -> "BenchmarkComparison":
        """A copy in which parts have the user's names. `given` has those by the generated ones."""

        def named(changes: tuple[Change, ...]) -> tuple[Change, ...]:
            return tuple(replace(change, name=given.get(change.name, change.name)) for change in changes)

        return replace(
            self,
            groups=named(self.groups),
            subdomains=named(self.subdomains),
            weak_spots=named(self.weak_spots),
        )

    def shareable(self) -> "BenchmarkComparison":
        """What may leave the workspace: for a private benchmark, no names and no item ids."""
        if not self.private:
            return self
        return replace(
            self,
            groups=_numbered(self.groups, anonymous_name),
            subdomains=_numbered(self.subdomains, anonymous_name),
            weak_spots=_numbered(self.weak_spots, anonymous_spot),
            flips=(),
            checks=tuple(map(Check.nameless, self.checks)),
        )


@dataclass(frozen=True, repr=False)
class Comparison(InNotebook):
    """A candidate against a baseline, item by item."""

    baseline: str
    candidate: str
    benchmarks: tuple[BenchmarkComparison, ...]
    problems: dict[str, str]  # by benchmark: why it could not be compared, and the way out
    alpha: float
    min_drop: float

    def __repr__(self) -> str:
        return f"<Comparison of {self.candidate} with {self.baseline}: {self.outcome}. {self.summary}>"

    @property
    def outcome(self) -> Outcome:
        """The gate's answer. It is `ok` only if everything that was asked for was compared."""
        if any(part.regressions for part in self.benchmarks):
            return "regressed"
        if not all(check.passed for part in self.benchmarks for check in part.checks):
            return "failed"
        return "ok" if self.benchmarks and not self.problems else "not compared"

    @property
    def summary(self) -> str:
        """The finding in words. The command, the gate and a watched run all say the same."""
        partly = [
            f"On the {part.overall.size:,} items that both have of {part.benchmark}; "
            f"{part.left_out:,} left out."
            for part in self.benchmarks
            if part.left_out
        ]
        unmet = [
            check.sentence(part.benchmark)
            for part in self.benchmarks
            for check in part.checks
            if not check.passed
        ]
        return " ".join((*unmet, self._finding(), *partly))

    def _finding(self) -> str:
        fallen = ((change, part) for part in self.benchmarks for change in part.regressions)
        drops = sorted(
            (drop for drop in fallen if not drop[0].incidental),
            key=lambda drop: (drop[0].kind != "overall", drop[0].difference),
        )
        if drops:
            more = [f"and {len(drops) - _DROPS_NAMED} more"] if len(drops) > _DROPS_NAMED else []
            listed = "; ".join([_drop(*drop) for drop in drops[:_DROPS_NAMED]] + more)
            return f"Regressed against {self.baseline}: {listed}."
        if self.benchmarks and not self.problems:
            return f"No regression against {self.baseline}."
        rest = " No regression on the rest." if self.benchmarks else ""
        return f"Not compared with {self.baseline} on {', '.join(self.problems) or 'anything'}.{rest}"

    def shareable(self) -> "Comparison":
        """What may leave the workspace: a private benchmark has no names and no item ids."""
        return replace(self, benchmarks=tuple(part.shareable() for part in self.benchmarks))

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        return {"outcome": self.outcome, "summary": self.summary, **dataclasses.asdict(self)}


@dataclass(frozen=True)
class Review:
    """A watched checkpoint on a benchmark, against its predecessor and its run's baseline."""

    model: str
    benchmark: str
    series: str
    reference: Result | None  # its result on the run's frozen subdomains; None if there are none
    comparisons: dict[str, Comparison]  # under "predecessor" and "baseline"; each is on this one benchmark
    problems: tuple[str, ...] = ()  # what kept a comparison from being made
    notes: tuple[str, ...] = ()  # what became of a regression that was recorded before

    @property
    def outcome(self) -> Outcome:
        if any(comparison.outcome == "regressed" for comparison in self.comparisons.values()):
            return "regressed"
        return "ok" if self.comparisons and not self.problems else "not compared"

    @property
    def summary(self) -> str:
        regressed_first = sorted(
            self.comparisons.values(), key=lambda comparison: comparison.outcome != "regressed"
        )
        sentences = [comparison.summary for comparison in regressed_first]
        sentences += [" ".join(problem.split()) for problem in self.problems]
        said = " ".join(dict.fromkeys(sentences)) or "No earlier checkpoint or baseline has a result yet."
        return " ".join((said, *self.notes))

    def shareable(self) -> "Review":
        return replace(
            self,
            reference=self.reference and self.reference.shareable(),
            comparisons={role: comparison.shareable() for role, comparison in self.comparisons.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        return {
            "outcome": self.outcome,
            "summary": self.summary,
            **vars(self),
            "reference": self.reference and self.reference.to_dict(),
            "comparisons": {role: comparison.to_dict() for role, comparison in self.comparisons.items()},
        }


def _badness(change: Change) -> tuple[bool, bool, float]:
    regressed = change.verdict == "regressed"
    return not regressed, regressed and change.incidental, change.difference


def _numbered(changes: tuple[Change, ...], name: Callable[[int], str]) -> tuple[Change, ...]:
    return tuple(replace(change, name=name(change.number or 0)) for change in changes)


def _drop(change: Change, compared: BenchmarkComparison) -> str:
    """A drop as a clause of the summary."""
    part = f'"{change.name}" of {compared.benchmark}'
    places = {"overall": f"{compared.benchmark} as a whole", "subdomain": part}
    where = places.get(change.kind, f"the {change.kind} {part}")
    holders = [group for group in compared.groups if group.number == change.mostly_in_group]
    mostly = "".join(f', mostly in the group "{group.name}" {_scores(group)}' for group in holders)
    bits = compared.metric == "p_byte" and change.kind == "overall" and compared.bits_per_byte
    rise = ", from {:.3f} to {:.3f} bits per byte".format(*bits) if bits else ""
    return f"{where} fell {-100 * change.difference:.1f} points {_scores(change)}{rise}{mostly}"


def _scores(change: Change) -> str:
    return f"({change.baseline:.1%} to {change.candidate:.1%})"
