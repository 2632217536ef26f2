"""From stored results to series of models, and to each series' trends and sentences."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harmony_assets.analysis.model_facts import short_count, show_facts
from harmony_assets.findings import Findings
from harmony_assets.ids import content_id
from harmony_assets.method.stats import holm
from harmony_assets.pipeline.session import Session
from harmony_assets.studies.grid import (
    Entry,
    by_benchmark,
    chance_note,
    grouped,
    load_grid,
    mixed_notes,
    without_earlier_checkpoints,
)
from harmony_assets.studies.trends.stats import FEWEST, rank_trend
from harmony_assets.text import counted, some

ALPHA = 0.05
FIGURES = ("harmony", "accuracy")
Row = dict[str, Any]
_WITH = {"parameters": "with size", "step": "with steps", "tokens_seen": "with tokens"}
_CLEAR = ("rises", "falls")
_DIP = 0.03  # about what H moves by when its subdomains are refitted


@dataclass(frozen=True)
class Series:
    """Models that can be set in a row: a model family by size, or a training run by its progress."""

    name: str
    against: str  # parameters, tokens_seen or step
    entries: list[Entry]  # in order

    def place(self, entry: Entry) -> int:
        return int(getattr(entry.facts, self.against))

    @property
    def models(self) -> dict[str, list[Entry]]:
        return grouped(self.entries, lambda entry: entry.model)

    @property
    def shared(self) -> list[str]:
        """The benchmarks that every model has."""
        count = len(self.models)
        return [name for name, column in by_benchmark(self.entries).items() if len(column) == count]


def find_series(entries: Sequence[Entry]) -> list[Series]:
    """Every model family and run that has two places or more. In a model family, a run counts once."""
    model_families = grouped(without_earlier_checkpoints(entries), lambda entry: entry.facts.family)
    runs = grouped(entries, lambda entry: entry.facts.run)
    candidates = [
        _series(name, "parameters", model_families[name]) for name in sorted(model_families, key=str.casefold)
    ]
    candidates += [
        _series(name, _progress_axis(runs[name]), runs[name]) for name in sorted(runs, key=str.casefold)
    ]
    return [series for series in candidates if len({series.place(entry) for entry in series.entries}) > 1]


def _progress_axis(entries: Sequence[Entry]) -> str:
    """What a run is set against: tokens, which compare between runs, unless steps tell more apart."""

    def places(against: str) -> int:
        return len({getattr(entry.facts, against) for entry in entries} - {None})

    return max(("tokens_seen", "step"), key=places)


def _series(name: str, against: str, entries: Sequence[Entry]) -> Series:
    placed = [entry for entry in entries if getattr(entry.facts, against) is not None]
    return Series(name, against, sorted(placed, key=lambda e: (getattr(e.facts, against), e.model)))


def whole_study(session: Session) -> Findings:
    """The trends of the whole workspace. It also brings the `models` view up to date."""
    show_facts(session)
    return find_trends(session)


def find_trends(session: Session, models: Sequence[str] = (), benchmarks: Sequence[str] = ()) -> Findings:
    """The trends among these models and benchmarks, or among all."""
    entries, notes = load_grid(session, models, benchmarks)
    everything, trends, points = find_series(entries), [], []
    for series in everything:
        lines = _lines(series)
        points += [point for line in lines.values() for point in line]
        if pooled := lines.pop(None, None):
            trends += _trends([pooled], len(series.shared))
        trends += _trends([line for line in lines.values() if len(line) > 1], 1)
    sentences = (*_conclusion(trends), *_notes(everything, entries, trends, points), *notes)
    return Findings(sentences, {"trends": trends, "trend_points": points}, _metrics(trends))


def _lines(series: Series) -> dict[str | None, list[Row]]:
    """A series' points on each benchmark, and under None their means over the shared benchmarks.

    In that pooled line a model is still one point: more benchmarks add no evidence on size.
    """
    lines: dict[str | None, list[Row]] = {}
    if shared := series.shared:
        lines[None] = [
            _point(series, None, [entry for entry in its if entry.benchmark in shared])
            for its in series.models.values()
        ]
    for name, column in by_benchmark(series.entries).items():
        lines[name] = [_point(series, name, [entry]) for entry in column]
    return lines


def _point(series: Series, benchmark: str | None, entries: Sequence[Entry]) -> Row:
    low, high = (benchmark and entries[0].result.harmony_interval) or (None, None)
    return {
        "series": series.name,
        "against": series.against,
        "benchmark": benchmark,
        "model": entries[0].model,
        "x": series.place(entries[0]),
        "harmony": float(np.mean([entry.harmony for entry in entries])),
        "harmony_low": low,
        "harmony_high": high,
        "accuracy": float(np.mean([entry.result.accuracy for entry in entries])),
        "at_chance": float(np.mean([entry.at_chance for entry in entries])),
    }


def _trends(lines: Sequence[Sequence[Row]], benchmarks: int) -> list[Row]:
    """Each line's trends in Harmony and accuracy, with p-values corrected for the number of lines."""
    rows = [_trend(line, figure, benchmarks) for line in lines for figure in FIGURES]
    for figure in FIGURES:
        tested = [row for row in rows if row["figure"] == figure and row["verdict"] is None]
        for row, corrected in zip(tested, holm(np.array([row["p_value"] for row in tested])), strict=True):
            direction = "rises" if row["rho"] > 0 else "falls"
            row["corrected_p_value"] = float(corrected)
            row["verdict"] = direction if corrected <= ALPHA else "no clear trend"
    return rows


def _trend(line: Sequence[Row], figure: str, benchmarks: int) -> Row:
    """One line's trend. Its verdict is None where the corrected test is still to give it."""
    places, values = (np.array([point[key] for point in line], dtype=float) for key in ("x", figure))
    trend, enough = rank_trend(places, values), len(set(places)) >= FEWEST
    low, high = (enough and trend.interval) or (None, None)
    return {key: line[0][key] for key in ("series", "against", "benchmark")} | {
        "figure": figure,
        "points": len(line),
        "benchmarks": benchmarks,
        "first": line[0][figure],
        "last": line[-1][figure],
        "rho": trend.rho,
        "rho_low": low,
        "rho_high": high,
        "p_value": trend.p_value,
        "corrected_p_value": None,
        "verdict": "too few points" if not enough else "no clear trend" if trend.rho is None else None,
    }


def _metrics(trends: Sequence[Row]) -> dict[str, float]:
    """Each series' correlations. Series whose names give one key are told apart by a hash."""
    keys = {row["series"]: re.sub("[^a-z0-9_]+", "-", row["series"].lower())[:150] for row in trends}
    uses = Counter(keys.values())
    keys = {name: key if uses[key] == 1 else f"{key}-{content_id(name)[:6]}" for name, key in keys.items()}
    return {
        f"{row['figure']}_rho/{row['against']}/{keys[row['series']]}": rho
        for row in trends
        if row["benchmark"] is None and (rho := row["rho"]) is not None
    }


def _conclusion(trends: Sequence[Row]) -> list[str]:
    if not trends:
        return ["There is no trend to draw: that takes two sizes of a family, or two checkpoints of a run."]
    harmony = [row for row in trends if row["figure"] == "harmony"]
    pooled = [row for row in harmony if row["benchmark"] is None]
    tested = [row for row in pooled if row["verdict"] != "too few points"]
    if clear := [row for row in tested if row["verdict"] in _CLEAR]:
        claims = [f"{row['verdict']} {_where(row)}" for row in clear]
        sentences = [f"Harmony {some(claims, 4, '; ')}."]
        if len(tested) > 1:
            sentences.append(f"That is {len(clear)} of {len(tested)} families and runs, each tested at 5%.")
    elif tested:
        sentences = [f"Harmony has no clear trend {some([_where(row) for row in tested], 3, '; ')}."]
    else:
        sentences = [
            f"No overall trend is claimed: no family or run has {FEWEST} points on the same benchmarks."
        ]
    if len(pooled) > len(tested):
        sentences.append(_short_series_sentence([row for row in pooled if row not in tested]))
    single = [row for row in harmony if row["benchmark"] and row["verdict"] in _CLEAR]
    alone = {(row["series"], row["against"]) for row in pooled if row["benchmarks"] == 1}
    if single := [row for row in single if not (clear and (row["series"], row["against"]) in alone)]:
        claims = [f"{row['verdict']} on {row['benchmark']} in {row['series']}" for row in single]
        sentences.append(f"Corrected for the number of benchmarks, Harmony {some(claims)}.")
    return sentences


def _notes(
    everything: Sequence[Series], entries: Sequence[Entry], trends: Sequence[Row], points: Sequence[Row]
) -> list[str]:
    used = {(entry.model, entry.benchmark): entry for series in everything for entry in series.entries}
    notes = chance_note(list(used.values()))
    if notes:
        notes[0] += " Guessing is even, so Harmony can fall just because a model starts to learn."
    if fewer := [
        f"{series.name} ({len(series.shared)} of {count})"
        for series in everything
        if len(series.shared) < (count := len(by_benchmark(series.entries)))
    ]:
        notes.append(f"Only the benchmarks that all its models have are pooled for {some(fewer)}.")
    if any(row["against"] != "parameters" and row["p_value"] is not None for row in trends):
        notes.append("A run's checkpoints resemble their neighbours, so its p-values are too small.")
    notes += [
        note for series in everything if series.against != "parameters" for note in _dip_note(series, points)
    ]
    notes += mixed_notes(column for series in everything for column in by_benchmark(series.entries).values())
    placed = {model for model, _ in used}
    unknown = [
        e.model for e in entries if e.model not in placed and not (e.facts.family and e.facts.parameters)
    ]
    if unknown := list(dict.fromkeys(unknown)):
        notes.append(
            f"The family or the size of {counted(len(unknown), 'model')} is unknown: {some(unknown, 3)}. "
            'Set `family` and `parameters` under [models."NAME"] in harmony.toml.'
        )
    return notes


def _short_series_sentence(rows: Sequence[Row]) -> str:
    lower, higher = (sum(sign * (row["last"] - row["first"]) > 0 for row in rows) for sign in (-1, 1))
    if len(rows) == 1:
        ends = f"There Harmony goes from {rows[0]['first']:.3f} to {rows[0]['last']:.3f}."
    else:
        ends = f"Harmony ends lower than it starts in {lower} of these, and higher in {higher}."
    names = some(row["series"] for row in rows)
    return f"With under {FEWEST} points even a perfect order can be luck: {names}. {ends}"


def _dip_note(series: Series, points: Sequence[Row]) -> list[str]:
    """A note if Harmony falls and recovers during a run, which a rank correlation would miss."""
    key = series.name, series.against, None
    line = [point for point in points if (point["series"], point["against"], point["benchmark"]) == key]
    if len(line) < FEWEST:
        return []
    first, lowest, last = line[0], min(line, key=lambda point: point["harmony"]), line[-1]
    if min(first["harmony"], last["harmony"]) - lowest["harmony"] < _DIP:
        return []
    place = f"step {lowest['x']:,}" if series.against == "step" else f"{short_count(lowest['x'])} tokens"
    return [
        f"In {series.name}, Harmony goes from {first['harmony']:.3f} down to {lowest['harmony']:.3f} at "
        f"{place}, and ends at {last['harmony']:.3f}. A rank correlation does not test such a dip."
    ]


def _where(row: Row) -> str:
    figures = "" if row["rho"] is None else f"ρ = {row['rho']:z.2f}, p = {row['p_value']:.2g}, "
    return f"{_WITH[row['against']]} in {row['series']} ({figures}{row['points']} points)"
