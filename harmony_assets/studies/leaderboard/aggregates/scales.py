"""Which scale each of a table's benchmarks is on, given or inferred, and from that to 0 to 1."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.aggregates import Score, cells
from harmony_assets.tabular.scales import FRACTION, PERCENT, Scale
from harmony_assets.tabular.table import quoted
from harmony_assets.text import some

_LOWER_IS_BETTER = re.compile(r"[↓⬇]|lower is better", re.IGNORECASE)
_MARKS = 10  # a judge's best mark, as a rule


@dataclass(frozen=True)
class Scales:
    """The scales that the user gave: those of some benchmarks, and one for all the others."""

    others: Scale | None = None
    by_name: Mapping[str, Scale] = field(default_factory=dict)

    def named(self, benchmark: str) -> Scale | None:
        fitting = {scale for name, scale in self.by_name.items() if cells.is_named(benchmark, name)}
        if len(fitting) > 1:
            raise HarmonyError(f"--scale gives {benchmark} two scales.\nKeep one.")
        return next(iter(fitting), None)


def scale_option(benchmark: str, ends: str) -> str:
    """The option that gives a benchmark a scale, ready to paste. A comma would part the name."""
    return f"--scale {shlex.quote(benchmark.replace(',', ' ') + '=' + ends)}"


def on_unit_scale(scores: Sequence[Score], source: str, scales: Scales) -> tuple[list[Score], list[str]]:
    """The scores from 0 to 1, and sentences that say how they were read.

    Of the scores that were given no scale, any one above 1 makes them all percentages.
    """
    named = {name: own for name in dict.fromkeys(s.benchmark for s in scores) if (own := scales.named(name))}
    rest = [score for score in scores if score.benchmark not in named]
    bare = [score for score in rest if not score.percent]
    usual = scales.others or (PERCENT if not bare or any(score.value > 1 for score in bare) else FRACTION)
    signed = usual if max(usual.worst, usual.best) == 100 else PERCENT
    scaled = [_scaled(s, named.get(s.benchmark) or (signed if s.percent else usual)) for s in scores]
    notes = [f"{name} is read {_in_words(scale)}." for name, scale in named.items()]
    if rest:
        notes.append(
            f"{'Other scores' if named else 'Scores'} are read {_in_words(usual if bare else signed)}."
        )
    if scales.others is None:
        if usual == PERCENT:
            _check_alike(rest, source, lambda score: score.benchmark)
            _check_alike(rest, source, lambda score: score.model)
        notes += _doubts(rest, usual)
    return scaled, notes


def _in_words(scale: Scale) -> str:
    plain = {PERCENT: "as percentages", FRACTION: "as fractions, from 0 to 1"}
    return plain.get(scale, f"on a scale on which {scale.worst:g} is 0% and {scale.best:g} is 100%")


def _scaled(score: Score, scale: Scale) -> Score:
    if not 0 <= (value := scale.share(score.value)) <= 1:
        raise HarmonyError(
            f"{score.place}: {quoted(score.benchmark)} is {score.value:g}, outside {scale}.\n"
            "Fix the row, name the benchmarks with -b, or give this one its scale: "
            f"{scale_option(score.benchmark, 'WORST-BEST')}."
        )
    stderr = None if score.stderr is None else score.stderr / abs(scale.best - scale.worst)
    return replace(score, value=value, stderr=stderr)


def _highest(scores: Sequence[Score], owner: Callable[[Score], str]) -> dict[str, float]:
    """Each owner's highest number. One with a percent sign leaves no doubt, and counts as 100."""
    highest: dict[str, float] = {}
    for score in scores:
        highest[owner(score)] = max(highest.get(owner(score), 0), 100 if score.percent else score.value)
    return highest


def _check_alike(scores: Sequence[Score], source: str, owner: Callable[[Score], str]) -> None:
    """Refuse percentages among which a model or a benchmark never passes 1: those may be fractions."""
    highest = _highest(scores, owner)
    if low := [name for name, value in highest.items() if 0 < value <= 1]:
        high = next(name for name, value in highest.items() if value > 1)
        raise HarmonyError(
            f"{source}: the scores of {quoted(low[0])} are all 1 or less, and those of {quoted(high)} are "
            "not, so fractions may be mixed with percentages.\n"
            "Give --scale percent if all are percentages, or a benchmark its own scale, as in "
            "--scale NAME=fraction or --scale NAME=1-10. Or name the benchmarks with -b."
        )


def _doubts(scores: Sequence[Score], scale: Scale) -> Iterator[str]:
    """Notes on the benchmarks that may be on another scale than the one that was inferred."""
    highest = _highest(scores, lambda score: score.benchmark)
    if low := [
        name for name, top in highest.items() if 1 < top <= _MARKS and cells.known_chance(name) is None
    ]:
        top = highest[low[0]]
        ends = "1-5" if top <= 5 else "1-10"
        yield (
            f"Check the scale of {some(low)}: no score is above {_MARKS}, and {top:g} is read as {top:g}%. "
            f"For a judge's marks, give their scale, as in {scale_option(low[0], ends)}."
        )
    if falling := [name for name in highest if _LOWER_IS_BETTER.search(name)]:
        ends = "100-0" if highest[falling[0]] > 1 else f"{scale.best:g}-0"
        yield (
            f"Check the scale of {some(falling)}: higher is read as better. "
            f"If lower is, give the worst end first, as in {scale_option(falling[0], ends)}."
        )
