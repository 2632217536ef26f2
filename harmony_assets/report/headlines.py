"""The answers to a reader's three questions, as sentences: which model, where is it weak, what changed.

Each sentence names the view that has its evidence.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harmony_assets.presentation.words import cause_words, summary
from harmony_assets.records import Result, WeakSpot
from harmony_assets.report.content import JsonObject, PairContent, ReportContent
from harmony_assets.text import counted, some

FEW_GROUPS = 12  # so many fit in the picture that a pair opens with
_NAMED = 3  # weak areas in one sentence
_SAME_ITEMS = 0.8  # the share of a spot's and a group's items that lie in both


@dataclass(frozen=True)
class _Weakness:
    """An area that is confirmed to be weak."""

    result: Result
    name: str
    score: float
    expected: bool  # the score is the one to expect on new items, and not the one observed
    cause: str | None
    where: JsonObject  # its items' view

    @property
    def gap(self) -> float:
        return self.score - mean_score(self.result)

    @property
    def words(self) -> str:
        return f"“{self.name}” ({'about ' if self.expected else ''}{self.score:.0%})"


def headlines(content: ReportContent) -> list[JsonObject]:
    """The sentences of the whole report."""
    if len(content.pairs) == 1:
        (pair,) = content.pairs
        about = f"{pair.result.model} on {content.title(pair.result.benchmark)}: {summary(pair.result)}"
        return [_headline("pick", about), *_regression(content), weak_headline(content, pair)]
    return [
        *_pick(content),
        _verdicts(content),
        *_weakest(content),
        *_at_chance(content),
        *_regression(content),
    ]


def mean_score(result: Result) -> float:
    """What the subdomains' scores average to."""
    return result.metrics[result.metric]


def weak_headline(content: ReportContent, pair: PairContent) -> JsonObject:
    """Where one model is weak on one benchmark, with the figures of the picture that its view opens with."""
    result, weak = pair.result, _weaknesses(content, pair, observed=False)
    if not weak:
        return _headline("weak", result.reason)
    sentence = f"It is weak on {_listed(weak)}, against {mean_score(result):.0%} overall."
    which = " of the first" if len(weak) > 1 else ""
    cause = f" Likely cause{which}: {weak[0].cause}." if weak[0].cause else ""
    return _headline("weak", sentence + cause, "items", **weak[0].where)


def groups_of_spots(content: ReportContent, pair: PairContent) -> dict[int, int]:
    """By the number of each weak spot that is much the same as one of the data's groups, that group's."""
    labels = content.divisions[pair.divisions[pair.groups_role]].labels if pair.groups_role else None
    same = {}
    for spot in pair.result.weak_spots if labels is not None else ():
        inside = np.bincount(np.asarray(labels)[list(pair.spot_members[spot.number])])
        group, both = int(inside.argmax()), inside.max()
        if both >= _SAME_ITEMS * (spot.size + np.count_nonzero(labels == group) - both):
            same[spot.number] = group
    return same


def _headline(question: str, sentence: str, view: str | None = None, **where: object) -> JsonObject:
    return {"question": question, "sentence": sentence, "view": view, "where": where}


def _listed(weak: Sequence[_Weakness]) -> str:
    *others, last = (area.words for area in weak)
    if len(weak) > _NAMED:
        return f"{some(others[:_NAMED])} and {counted(len(weak) - _NAMED, 'more area')}"
    return f"{', '.join(others)} and {last}" if others else last


def _weaknesses(content: ReportContent, pair: PairContent, *, observed: bool) -> list[_Weakness]:
    """A pair's weak groups and then its other weak spots, or else its weak subdomains.

    Beside a heat map, a spot has its `observed` score. In a pair's own view, many groups give way to spots.
    """
    result, role = pair.result, pair.groups_role
    if result.verdict != "uneven":
        return []
    where, same = {"m": result.model, "b": result.benchmark}, groups_of_spots(content, pair)
    causes = {same[spot.number]: cause_words(spot.cause) for spot in result.weak_spots if spot.number in same}

    def parts(of: str) -> list[_Weakness]:
        return [
            _Weakness(
                result,
                part.name,
                part.score,
                False,
                causes.get(part.number) if of == role else None,
                where | {"by": of, "s": part.number},
            )
            for part in pair.results[of].weakest_first
            if part.weak or (of == role and part.number in causes)
        ]

    def of_spot(spot: WeakSpot) -> _Weakness:
        score = spot.observed if observed else spot.score
        return _Weakness(
            result, spot.name, score, not observed, cause_words(spot.cause), where | {"spot": spot.number}
        )

    if role and (observed or len(pair.results[role].subdomains) <= FEW_GROUPS or not result.weak_spots):
        found = [*parts(role), *(of_spot(spot) for spot in result.weak_spots if spot.number not in same)]
    else:
        found = list(map(of_spot, result.weak_spots))
    return found or parts("main")


def _pick(content: ReportContent) -> Iterator[JsonObject]:
    """The leader, and whether its lead is beyond luck."""
    study = content.studies.get("leaderboard")
    if len(content.models) < 2 or not (study and study.findings):
        return
    if len(rows := content.table("leaderboard", "leaderboard")) < 2:
        yield _headline("pick", "These models cannot be ranked against each other.", "studies")
        return
    first, used = (
        rows[0],
        [row for row in content.table("leaderboard", "leaderboard_benchmarks") if row["used"]],
    )
    where = content.title(used[0]["benchmark"]) if len(used) == 1 else counted(len(used), "benchmark")
    score = f", with {first['score']:.1%}" if first["rule"] in ("mean", "weighted") else ""
    field = f"the {len(rows):,} models" + ("" if len(rows) == len(content.models) else " that can be ranked")
    sentence = (
        f"{first['model']} is the {'better' if len(rows) == 2 else 'best'} of {field} on {where}{score}."
    )
    if rivals := [row["model"] for row in rows[1:] if (row["best_rank"] or 1) == 1]:
        sentence += (
            f" But {some(rivals, 2)} {'is' if len(rivals) == 1 else 'are'} too close to tell apart from it."
        )
    else:
        sentence += " Its lead is too large to be luck."
    yield _headline("pick", sentence, "models", at="leaderboard")


def _verdicts(content: ReportContent) -> JsonObject:
    """How many of the models have weaker areas or, with one model, on how many benchmarks it has."""
    alone, verdicts = len(content.models) == 1, defaultdict(set)
    for result in (pair.result for pair in content.pairs):
        verdicts[result.benchmark if alone else result.model].add(result.verdict)
    order = "uneven", "inconclusive", "even"  # of several results, the first of these counts
    counts, total = Counter(min(own, key=order.index) for own in verdicts.values()), len(verdicts)

    def sentence(verdict: str, count: int) -> str:
        share = f"{count:,} of the {total:,}" if count < total else "both" if total == 2 else f"all {total:,}"
        which = f"{share} {'benchmarks' if alone else 'models'}"
        if verdict == "uneven" and alone:
            return f"On {which}, it is weaker in some areas than its average suggests."
        if verdict == "uneven":
            than = "is weaker in some areas than its average suggests"
            than = than if count == 1 else "are weaker in some areas than their averages suggest"
            return f"{which.capitalize()} {than}."
        finding = (
            "no weak area was found"
            if verdict == "even"
            else "the items cannot tell whether some areas are weaker"
        )
        return f"{'On' if alone else 'For'} {which}, {finding}."

    return _headline(
        "weak", " ".join(sentence(verdict, counts[verdict]) for verdict in order if counts[verdict])
    )


def _weakest(content: ReportContent) -> Iterator[JsonObject]:
    """The leader's weak areas where they are deepest, and a deeper one of any other model."""
    alone, board = len(content.models) == 1, content.table("leaderboard", "leaderboard")
    found = (_weaknesses(content, pair, observed=not alone) for pair in content.pairs)
    by_depth = sorted(filter(None, found), key=lambda weak: weak[0].gap)
    leader = board[0]["model"] if len(board) > 1 else None
    own = next((weak for weak in by_depth if weak[0].result.model == leader), None)
    shown = (
        by_depth[:2]
        if alone
        else [*([own] if own else []), *(weak[:1] for weak in by_depth[:1] if weak is not own)]
    )
    if by_depth and leader in content.models and not own:
        yield _headline("weak", f"No weak area of {leader} is confirmed.")
    for weak in shown:
        result, cause = weak[0].result, weak[0].cause
        on = f"On {content.title(result.benchmark)}, " if len(content.benchmarks) > 1 else ""
        sentence = f"{on}{result.model} is weak on {_listed(weak)}, against {mean_score(result):.0%} overall."
        sentence += f" Likely cause: {cause}." if cause and len(weak) == 1 else ""
        yield _headline("weak", sentence, "items", **weak[0].where)


def _at_chance(content: ReportContent) -> Iterator[JsonObject]:
    if guessing := [pair.result for pair in content.pairs if "at_chance" in pair.result.flags]:
        first = guessing[0]
        which = f"{first.model} on {content.title(first.benchmark)}"
        subject = f"{which} is" if len(guessing) == 1 else f"{len(guessing):,} results, such as {which}, are"
        sentence = f"{subject} no better than guessing, where a high Harmony means nothing."
        yield _headline("weak", sentence, "pair", m=first.model, b=first.benchmark)


def _regression(content: ReportContent) -> Iterator[JsonObject]:
    """The latest regression, if there is any."""
    regressed = [pair for pair in content.pairs if pair.review and pair.review["outcome"] == "regressed"]
    if not regressed:
        return
    last = max(regressed, key=lambda pair: content.models[pair.result.model]["step"] or 0)
    model, said = last.result.model, (last.review or {})["summary"]
    more = f" In all, {len(regressed)} results of watched runs regressed." if len(regressed) > 1 else ""
    yield _headline("changed", f"{model}: {said}{more}", "pair", m=model, b=last.result.benchmark)
