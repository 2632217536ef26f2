"""An item's several samples as one scored item: their mean, pass@k and the majority's vote."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from harmony_assets.benchmarks.answers import MAJORITY, PASS_AT, Mark, same_answers
from harmony_assets.method.samples import majorities, pass_at, reported_ks
from harmony_assets.store.passes import Sample, ScoredItem


def pooled(drawn: Mapping[int, ScoredItem], accuracy: str, count: int, *, votes: bool) -> ScoredItem:
    """One item from its samples, by their numbers. `count` were asked for, and some may be missing.

    With `votes`, the samples have answers to vote on. The response that stands for them is the majority's.
    """
    samples = [
        Sample(number, one.marks[accuracy].value, one.response, one.parsed, one.cut_off, one.rationale)
        for number, one in drawn.items()
    ]
    own, scores = list(drawn.values()), [sample.score for sample in samples]
    marks = {name: Mark(fmean(one.marks[name].value for one in own)) for name in own[0].marks}
    marks |= {PASS_AT.format(k): Mark(pass_at(min(k, len(scores)), scores)) for k in reported_ks(count)}
    shown = own[0]
    if votes:
        camps = majorities([sample.parsed for sample in samples], partial(same_answers, accuracy))
        shown = own[camps[0][0]] if camps else shown
        choice = shown.marks[accuracy].prediction if len(camps) == 1 else None
        marks[accuracy] = replace(marks[accuracy], prediction=choice)
        marks[MAJORITY] = Mark(_shared_credit(camps, scores), choice, len(camps) > 1)
    return replace(shown, marks=marks, samples=samples, cut_off=fmean(one.cut_off for one in own) >= 0.5)


def _shared_credit(camps: Sequence[Sequence[int]], scores: Sequence[float]) -> float:
    return fmean(scores[at] for camp in camps for at in camp) if camps else 0.0
