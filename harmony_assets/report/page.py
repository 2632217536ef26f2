"""Render the report as one HTML file, with its styles, its scripts, Plotly and its data.

The data are named pieces of compressed JSON, and the page unpacks each only when a view needs it. Where all
the items would make the file too large to send, a sample of them is shown in full.

Users' text is only ever inside that JSON, and the scripts show it as text nodes. Besides, the page's policy
lets no other script run and no request leave.
"""

import base64
import gzip
import hashlib
import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from harmony_assets.method.arrays import Ints
from harmony_assets.models.reasoning import split_reasoning
from harmony_assets.presentation.excerpts import preamble_lengths
from harmony_assets.presentation.tables import CAVEATS, score_name, source_phrase
from harmony_assets.presentation.words import (
    HARMONY_MEANS,
    accuracy_interval,
    accuracy_words,
    cause_words,
    harmony_words,
)
from harmony_assets.records import Result
from harmony_assets.report.cards import render_cards
from harmony_assets.report.content import (
    BenchmarkContent,
    Division,
    JsonObject,
    PairContent,
    ReportContent,
    ShownItem,
)
from harmony_assets.report.headlines import FEW_GROUPS, groups_of_spots, headlines, mean_score, weak_headline
from harmony_assets.report.heat_map import Area
from harmony_assets.studies.leaderboard.tables import RULE_NAMES

WHOLE_BUDGET, PART_BUDGET = 14_000_000, 100_000  # bytes for the items that are shown in full

_STATIC = files("harmony_assets.report") / "static"
_SCRIPTS = (
    *("dom", "format", "data", "charts", "paired", "search", "heat"),
    *("overview", "leaderboard", "pair", "spots", "pair_figures", "items", "compare", "run", "studies"),
    "provenance",
    "main",
)
_MAP_STEPS = 400  # places on the map are rounded to this many steps a side
_STUDY_TABLES = ("leaderboard", "leaderboard_rules", "leaderboard_benchmarks", "landscape", "trend_points")
_KEPT_FAILURES = 3  # failed items that every subdomain of every pair keeps, if it has so many
_LONGEST = 4000  # characters of a passage or a response
_FEWEST = 50  # items of a benchmark
_PER_TEXT_BYTE, _PER_ANSWER = 0.55, 8  # bytes of the file, compressed and encoded


def render(content: ReportContent, budget: int = WHOLE_BUDGET, *, plotly: bool = True) -> bytes:
    """The page. `budget` is the bytes that the items shown in full may take. Plotly takes 2 MB."""
    library, library_hash = _plotly() if plotly else ("", "")
    script = _script()
    data = (
        _script_element(
            name, json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()
        )
        for name, value in json_pieces(content, budget)
    )
    return (
        Template(_read("page.html"))
        .substitute(
            allowed=f"{_policy_hash(script.encode())} {library_hash}",
            style=_read("page.css"),
            pieces="\n".join([*data, library]),
            script=script,
        )
        .encode()
    )


def render_part(content: ReportContent) -> bytes:
    """One checkpoint's page for MLflow, which keeps two copies for each: few items, and only plain charts."""
    divisions = {name: replace(one, places=None, matrix=None) for name, one in content.divisions.items()}
    return render(replace(content, divisions=divisions), PART_BUDGET, plotly=False)


def page_version() -> str:
    """A hash of the page's own code, so that a stored report is made again after an upgrade."""
    return _policy_hash((_script() + _read("page.css") + _read("page.html")).encode())


@cache
def _script() -> str:
    return "\n".join(_read(f"{name}.js") for name in _SCRIPTS)


@cache
def _plotly() -> tuple[str, str]:
    """Plotly as a packed element under its licence notice, and its hash."""
    code = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    notice = code[: code.index("*/")].strip("/* \n")
    return f"<!--\n{notice}\n-->\n{_script_element('plotly', code.encode())}", _policy_hash(code.encode())


def _read(name: str) -> str:
    return (_STATIC / name).read_text("utf-8")


def _script_element(name: str, text: bytes) -> str:
    packed = base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()
    return f'<script type="application/gzip" id="{name}">{packed}</script>'


def _policy_hash(code: bytes) -> str:
    """The hash by which a Content Security Policy allows a script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(code).digest()).decode()}'"


def json_pieces(content: ReportContent, budget: int) -> Iterator[tuple[str, Any]]:
    """The page's data, as pieces of JSON with their names."""
    shown = shown_positions(content, budget)
    yield "index", _index_piece(content, shown)
    yield "cards", _cards_piece(content)
    for place, benchmark in enumerate(content.benchmarks.values()):
        yield f"benchmark-{place}", _benchmark_piece(benchmark)
    for name, items in content.item_sets.items():
        yield f"items-{name}", _items_piece(items, shown[name])
    owners = {name: pair.item_set for pair in content.pairs for name in pair.divisions.values()}
    for name, item_set in owners.items():
        yield f"division-{name}", _division_piece(content.divisions[name], shown[item_set])
    for place, pair in enumerate(content.pairs):
        yield f"pair-{place}", _pair_piece(content, pair, shown[pair.item_set])


def _index_piece(content: ReportContent, shown: dict[str, Ints]) -> JsonObject:
    items = sum(map(len, content.item_sets.values()))
    counts = {"items": items, "shown": sum(map(len, shown.values())), "failures": _KEPT_FAILURES}
    return {
        "about": content.about | counts,
        "headlines": headlines(content),
        "models": [{"name": name, **facts} for name, facts in content.models.items()],
        "benchmarks": list(content.benchmarks),
        "titles": [benchmark.title for benchmark in content.benchmarks.values()],
        "mapped": [slug for slug, benchmark in content.benchmarks.items() if benchmark.heat_maps],
        "harmony_means": HARMONY_MEANS,
        "few_groups": FEW_GROUPS,
        "pairs": [_overview_cell(place, pair) for place, pair in enumerate(content.pairs)],
        "rules": RULE_NAMES,
        "studies": [
            {"name": name, "title": study.title, "command": study.command}
            | {"sentences": study.findings and study.findings.sentences}
            | {"empty": bool(study.findings and not any(study.findings.tables.values()))}
            for name, study in content.studies.items()
        ],
        "tables": {
            table: rows
            for name in content.studies
            for table in _STUDY_TABLES
            if (rows := content.table(name, table))
        },
    }


def _benchmark_piece(benchmark: BenchmarkContent) -> JsonObject:
    """Its heat maps and, if it has several item sets, the steps between their items' numbers: mostly 1."""
    numbers = benchmark.numbers if len(benchmark.numbers) > 1 else {}
    return {
        "maps": [vars(heat) | {"areas": list(map(_area_json, heat.areas))} for heat in benchmark.heat_maps],
        "steps": {name: np.diff(own, prepend=0).tolist() for name, own in numbers.items()},
    }


def _area_json(area: Area) -> JsonObject:
    return vars(area) | {"scores": [score and round(score, 5) for score in area.scores]}


def _cards_piece(content: ReportContent) -> JsonObject:
    """The cards. A report without the studies has none of benchmarks, which need the landscape."""
    kinds = ("model", "benchmark") if content.studies else ("model",)
    return {kind: list(render_cards(content, kind).items()) for kind in kinds}


def _overview_cell(place: int, pair: PairContent) -> JsonObject:
    result = pair.result
    same = ("model", "benchmark", "n", "accuracy", "harmony", "verdict")
    return {name: getattr(result, name) for name in (*same, "protocol", "scored_at")} | {
        "piece": f"pair-{place}",
        "item_set": pair.item_set,
        "mean": mean_score(result),
        "weakest_spot": next(({"name": spot.name, "score": spot.score} for spot in result.weak_spots), None),
        "interval": accuracy_interval(result),
        "conditions": pair.conditions,
        "verdict_words": _verdict_words(result),
        "regressed": bool(pair.review and pair.review["outcome"] == "regressed"),
    }


def _verdict_words(result: Result) -> str:
    """The verdict or, where it is inconclusive for a caveat, that caveat, which says more."""
    caveats = [words for flag, words in CAVEATS.items() if flag in result.flags]
    return caveats[0] if caveats and result.verdict == "inconclusive" else result.verdict


def _result_json(result: Result) -> JsonObject:
    source = result.subdomain_source
    return {key: value for key, value in vars(result).items() if key not in ("by_group", "settings")} | {
        "subdomains": [vars(part) for part in result.subdomains],
        **{
            name: [vars(spot) | {"cause": cause_words(spot.cause)} for spot in getattr(result, name)]
            for name in ("weak_spots", "lags", "leads")
        },
        "mean": mean_score(result),
        "score_name": score_name(result),
        "source": f"from {result.model}" if source == "own" else source_phrase(source),
    }


def _pair_piece(content: ReportContent, pair: PairContent, shown: Ints) -> JsonObject:
    answers, result = pair.answers, pair.result
    numbers = {
        "picks": answers.picks,
        "confidence": answers.confidence,
        "key_confidence": answers.key_confidence,
        "cut_off": answers.cut_off,
    }
    split = [None if said is None else split_reasoning(said) for said in _kept(answers.responses, shown)]
    texts = {
        "reasoning": [parts and parts[0] for parts in split],
        "responses": [parts and parts[1] for parts in split],
        "parsed": _kept(answers.parsed, shown),
        "rationales": _kept(answers.rationales, shown),
    }
    return {
        "results": {role: _result_json(value) for role, value in pair.results.items()},
        **{name: getattr(pair, name) for name in ("divisions", "item_set", "groups_role", "provenance")},
        **{name: getattr(pair, name) for name in ("command", "audits", "review", "spot_members")},
        "words": {"accuracy": accuracy_words(result), "harmony": harmony_words(result)},
        "weak": weak_headline(content, pair),
        "groups_of_spots": groups_of_spots(content, pair),
        "curve": content.curves.get((result.model, result.benchmark)),
        "logs_choices": answers.picks is not None and bool((answers.picks[answers.right == 0] >= 0).any()),
        "right": answers.right.tolist(),
        "scores": None if np.array_equal(answers.scores, answers.right) else answers.scores.round(5).tolist(),
        **{name: None if values is None else values[shown].tolist() for name, values in numbers.items()},
        **{name: list(map(_cut, values)) or None for name, values in texts.items()},
    }


def _kept(texts: Sequence[str | None] | None, shown: Ints) -> list[str | None]:
    return [texts[at] for at in shown.tolist()] if texts else []


def _items_piece(items: Sequence[ShownItem], shown: Ints) -> JsonObject:
    kept = [items[at] for at in shown.tolist()]
    passages = {passage: place for place, passage in enumerate(dict.fromkeys(item.passage for item in kept))}
    questions = [_cut(item.question) or "" for item in kept]
    return {
        "positions": shown.tolist(),
        "passages": [_cut(passage) for passage in passages],
        "passage": [passages[item.passage] for item in kept],
        "question": questions,
        "preamble": preamble_lengths(questions),
        **{
            name: [getattr(item, name) for item in kept]
            for name in ("id", "key", "choices", "accepted", "group")
        },
    }


def _division_piece(division: Division, shown: Ints) -> JsonObject:
    places = None
    if division.places is not None:
        low, reach = division.places.min(axis=0), np.ptp(division.places, axis=0)
        steps = (division.places[shown] - low) / np.where(reach > 0, reach, 1) * _MAP_STEPS
        places = steps.round().astype(int).T.tolist()
    return {
        "labels": None if division.labels is None else division.labels.tolist(),
        "behind_family": (np.arange(len(division.families)) - division.families).tolist(),  # mostly 0
        "places": places,
        "matrix": None if division.matrix is None else division.matrix.tolist(),
    }


def _cut(text: str | None) -> str | None:
    """Cut the middle out of a long text: a question and a final answer come at the end."""
    if text is None or len(text) <= _LONGEST:
        return text
    return f"{text[: _LONGEST // 2]} [{len(text) - _LONGEST:,} characters left out] {text[-_LONGEST // 2 :]}"


def shown_positions(content: ReportContent, budget: int) -> dict[str, Ints]:
    """The positions of the items that are shown in full, by item set.

    Small sets stay whole, and the others are cut to one size, which fills `budget` bytes.
    """
    pairs = {name: [pair for pair in content.pairs if pair.item_set == name] for name in content.item_sets}
    costs = [(len(items), _bytes_per_item(items, pairs[name])) for name, items in content.item_sets.items()]
    sizes = range(1, max(n for n, _ in costs) + 1)

    def taken(size: int) -> float:
        return sum(min(n, size) * cost for n, cost in costs)

    most = bisect_right(sizes, float(budget), key=taken)
    return {name: _sample(content, name, pairs[name], max(most, _FEWEST)) for name in content.item_sets}


def _bytes_per_item(items: Sequence[ShownItem], pairs: Sequence[PairContent]) -> float:
    """What an item and all the answers to it add to the file, on average."""
    step = 1 + len(items) // 500
    texts = [
        text
        for item in items[::step]
        for text in (item.passage, item.question, *item.choices, *item.accepted)
    ]
    for answers in (pair.answers for pair in pairs):
        for response in filter(None, (answers.responses or ())[::step]):
            texts += split_reasoning(response)
        texts += filter(None, (answers.rationales or ())[::step])
    length = sum(len(text[:_LONGEST].encode()) for text in texts) / len(items[::step])
    return _PER_TEXT_BYTE * length + _PER_ANSWER * (len(pairs) + 1)


def _sample(content: ReportContent, item_set: str, pairs: Sequence[PairContent], size: int) -> Ints:
    """A seeded sample of `size` items, plus the spots' typical failures and a few of each subdomain."""
    n = len(content.item_sets[item_set])
    if n <= size:
        return np.arange(n)
    order = np.random.default_rng(0).permutation(n)
    shown = np.zeros(n, dtype=bool)
    shown[order[:size]] = True
    typical = {
        item_id
        for pair in pairs
        for spot in (*pair.result.weak_spots, *pair.result.lags)
        for item_id in spot.typical_failures
    }
    shown[[item.id in typical for item in content.item_sets[item_set]]] = True
    for pair in pairs:
        failures = order[pair.answers.right[order] == 0]
        for name in pair.divisions.values():
            labels = content.divisions[name].labels
            failed_in = np.zeros(len(failures), dtype=int) if labels is None else labels[failures]
            for label in np.unique(failed_in):
                failed = failures[failed_in == label]
                shown[failed[~shown[failed]][: max(0, _KEPT_FAILURES - int(shown[failed].sum()))]] = True
    return np.flatnonzero(shown)
