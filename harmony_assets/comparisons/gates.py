"""What a gate may demand besides no regression: a floor under a part's score, or that a drop is ruled out."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from harmony_assets.comparison_records import BenchmarkComparison, Change, Check, Demanded
from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Ints
from harmony_assets.store.scorecards import Scorecard

if TYPE_CHECKING:
    from harmony_assets.comparisons.changes import Layout

OVERALL = "overall"
Limits = float | Mapping[str, float | str] | None  # one for the whole benchmark, or one for each named part
_FLAGS: dict[Demanded, str] = {"floor": "--floor", "rule out": "--rule-out"}


@dataclass(frozen=True)
class Demand:
    """A limit, and the parts that it is set for: PART or BENCHMARK:PART."""

    kind: Demanded
    part: str
    limit: float

    def applies(self, benchmark: str, change: Change, name: str) -> bool:
        """Whether it is set for this part, which the user knows by `name`."""
        numbered = f"{change.kind} {change.number}"
        spellings = [OVERALL] if change.number is None else [name, numbered, numbered.removeprefix("weak ")]
        prefixes = "", f"{benchmark}:", f"{benchmark.split('.')[0]}:"
        return self.part.casefold() in [(start + one).casefold() for start in prefixes for one in spellings]


def demands_of(floors: Limits, rule_out: Limits) -> list[Demand]:
    """The demands, with their limits checked. A limit may be written as a percentage."""
    demands = []
    for kind, limits in zip(_FLAGS, (floors, rule_out), strict=True):
        by_part = limits if isinstance(limits, Mapping) else {} if limits is None else {OVERALL: limits}
        demands += [Demand(kind, part.strip(), _share(kind, limit)) for part, limit in by_part.items()]
    return demands


def _share(kind: Demanded, limit: float | str) -> float:
    text = str(limit).strip()
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 < share <= 1:
        raise HarmonyError(
            f'{_FLAGS[kind]} cannot be "{text}".\nGive a share from 0 to 1, as in 0.05, or 5%.'
        )
    return share


def check_demands(
    demands: Sequence[Demand],
    cards: tuple[Scorecard, Scorecard],
    positions: Ints,
    layout: "Layout",
    changes: Sequence[Change],
    alpha: float,
) -> tuple[Check, ...]:
    """Test each demand on each part that it names. `changes` are the whole's, and then the layout's parts'.

    `positions` is (2, items): where the layout's items stand in each scorecard.
    """
    from harmony_assets.method.paired import largest_drop

    before, after = (np.array(card.scores[card.pair.metric]) for card in cards)
    gaps, groups = after[positions[1]] - before[positions[0]], [item.group for item in cards[1].items]
    sets = [np.arange(len(gaps)), *(part.members for part in layout.parts)]
    checks: dict[tuple[Demand, bytes], Check] = {}
    for change, members in zip(changes, sets, strict=True):
        name = cards[0].given_names.get(change.name, change.name)
        for demand in (one for one in demands if one.applies(cards[0].pair.benchmark, change, name)):
            if demand.kind == "floor":
                found = float(after[_candidates_items(change, positions[1][members], groups)].mean())
                passed = found >= demand.limit - 1e-12
            else:
                found = largest_drop(gaps[members], layout.families[members], alpha) + change.rebound
                passed = found < demand.limit
            check = Check(
                demand.kind, demand.part, change.kind, change.number, name, demand.limit, found, passed
            )
            checks.setdefault((demand, members.tobytes()), check)
    return tuple(checks.values())


def _candidates_items(change: Change, common: Ints, groups: Sequence[str | None]) -> Ints:
    """The items that a floor is set under. In the whole and in a group, those that the baseline lacks too."""
    if change.kind == "overall":
        return np.arange(len(groups))
    if change.kind == "group" and len(own := {groups[at] for at in common}) == 1:
        return np.flatnonzero([group in own for group in groups])
    return common


def refuse_unmatched(demands: Sequence[Demand], compared: Sequence[BenchmarkComparison]) -> None:
    """Refuse a demand that names no part, which would otherwise pass in silence."""
    met = {(check.demand, check.asked_for) for part in compared for check in part.checks}
    for demand in (one for one in demands if (one.kind, one.part) not in met):
        names = [change.name for part in compared if not part.private for change in part.parts]
        close = difflib.get_close_matches(demand.part, names, n=1)
        hint = f'Did you mean "{close[0]}"?' if close else 'Give a name from the table, or such as "group 2".'
        raise HarmonyError(f'{_FLAGS[demand.kind]}: no benchmark has a part called "{demand.part}".\n{hint}')
