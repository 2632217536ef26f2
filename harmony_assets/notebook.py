"""A `Result` or a `Comparison` in a notebook: a short table with a plot, and data frames."""

from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, fields
from html import escape
from typing import Any

from pandas import DataFrame

from harmony_assets.benchmarks.common_items import common_items
from harmony_assets.comparison_records import BenchmarkComparison, Change, Comparison
from harmony_assets.errors import HarmonyError
from harmony_assets.presentation import plots
from harmony_assets.presentation.tables import (
    CHANGE_HEADERS,
    change_cells,
    change_notes,
    notable_changes,
    span,
)
from harmony_assets.presentation.words import cause_words, summary
from harmony_assets.records import Result, SubdomainResult, WeakSpot
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.database import Store
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import ScoredPair, current_rows, load_items, scored_pairs
from harmony_assets.store.spots import load_spot_items

_ROWS = 8
_SPOT_TABLES, _PART_TABLES = ("weak_spots", "lags", "leads"), ("weak_spots", "subdomains", "groups")


def page(record: Result | Comparison) -> str:
    """The record as HTML. The classes keep MathJax from reading a $ in a name."""
    blocks = _result(record) if isinstance(record, Result) else _comparison(record)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _result(result: Result) -> Iterable[str]:
    yield _paragraph(summary(result), f"{result.model} on {result.benchmark}:")
    yield _paragraph(result.reason, f"{result.verdict.capitalize()}.")
    if result.weak_spots:
        rows = [
            [
                spot.name,
                f"{spot.size:,}",
                f"{spot.score:.0%}",
                span((spot.low, spot.high), ".0%"),
                cause_words(spot.cause) or "",
            ]
            for spot in result.weak_spots
        ]
        yield _table(["weak spot", "items", "score", "95% interval", "likely cause"], rows, range(1, 4))
        yield _picture(plots.plot_spots(result), "The weak spots' scores, with their intervals")
    elif result.subdomains:
        rows = [
            [part.name, f"{part.size:,}", f"{part.score:.0%}", span(part.interval, ".0%")]
            for part in result.weakest_first
        ]
        yield _table(["subdomain", "items", "score", "95% interval"], rows, range(1, 4))
        yield _picture(plots.plot_subdomains(result), "The subdomains' scores, with their intervals")
    yield from map(_paragraph, result.flags.values())


def _comparison(comparison: Comparison) -> Iterable[str]:
    yield _paragraph(comparison.summary, f"{comparison.candidate}:")
    yield from map(_paragraph, comparison.problems.values())
    for compared in comparison.benchmarks:
        rows = list(map(change_cells, notable_changes(compared, _ROWS - 1)))
        yield _paragraph(compared.metric, compared.benchmark)
        yield _table(CHANGE_HEADERS, rows, range(2, 10))
        figure = plots.plot_changes(compared, comparison.baseline, comparison.candidate)
        yield _picture(figure, "Each part's change, with its interval")
    yield from map(_paragraph, change_notes(comparison))


def _paragraph(text: str, lead: str = "") -> str:
    return f"<p>{f'<b>{escape(lead)}</b> ' * bool(lead)}{escape(text)}</p>"


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[int]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        sides = ["right;white-space:nowrap" if at in numeric else "left" for at in range(len(cells))]
        filled = (
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(filled)}</tr>"

    body = "".join(line("td", row) for row in rows[:_ROWS])
    more = _paragraph(f"{len(rows) - _ROWS:,} more are in to_pandas().") if rows[_ROWS:] else ""
    return f"<table><thead>{line('th', headers)}</thead><tbody>{body}</tbody></table>{more}"


def _picture(png: bytes, description: str) -> str:
    return (
        f'<img width="640" alt="{escape(description)}" src="data:image/png;base64,{b64encode(png).decode()}">'
    )


def frame(record: Result | Comparison, table: str) -> DataFrame:
    """One of the record's tables."""
    offered = ("items", *_PART_TABLES, *(_SPOT_TABLES[1:] if isinstance(record, Result) else ()))
    if table not in offered:
        raise HarmonyError(
            f'A {type(record).__name__} has no table "{table}".\nChoose one of {", ".join(offered)}.'
        )
    store = Store(Workspace.find(vars(record).get("_home")).home)
    if isinstance(record, Comparison):
        if table == "items":
            return DataFrame([row for part in record.benchmarks for row in _both_items(store, record, part)])
        rows = [
            {"benchmark": part.benchmark, **asdict(change)}
            for part in record.benchmarks
            for change in getattr(part, table)
        ]
        return DataFrame(rows, columns=["benchmark", *_names(Change)])
    if table == "items":
        return DataFrame(_items(store, record))
    if table in _SPOT_TABLES:
        return DataFrame(getattr(record, table), columns=_names(WeakSpot))
    divided = record if table == "subdomains" or record.subdomain_source == "groups" else record.by_group
    return DataFrame(list(divided.subdomains) if divided else [], columns=_names(SubdomainResult))


def _names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def _stored(store: Store, model: str, benchmark: str) -> ScoredPair:
    for pair in scored_pairs(store, [model]) if store.exists else ():
        if pair.benchmark == benchmark:
            return pair
    raise HarmonyError(f"The workspace has no items of {model} on {benchmark}.\nScore or import it here.")


def _scored_again(model: str, benchmark: str) -> HarmonyError:
    return HarmonyError(f"{model} has a newer result on {benchmark}.\nCall `results` or `compare` again.")


def _items(store: Store, result: Result) -> list[dict[str, Any]]:
    """The pair's rows of the view `item_results`, each with the numbers of the weak spots that it lies in."""
    pair = _stored(store, result.model, result.benchmark)
    if result.result_id not in [
        row["result_id"] for row in current_rows(store, pair.model, pair.benchmark).values()
    ]:
        raise _scored_again(result.model, result.benchmark)
    spots = [(spot.number, set(ids)) for spot, ids in load_spot_items(store, result.model, result.benchmark)]
    return [
        row | {"weak_spots": [number for number, ids in spots if row["item_id"] in ids]}
        for row in load_items(store, result.model, result.benchmark)
    ]


def _both_items(store: Store, comparison: Comparison, compared: BenchmarkComparison) -> list[dict[str, Any]]:
    """The items that both models have, with both scores."""
    pairs = [
        _stored(store, model, compared.benchmark) for model in (comparison.baseline, comparison.candidate)
    ]
    before, after = (load_items(store, pair.model, pair.benchmark) for pair in pairs)
    ours, theirs = (load_item_set(store, pair.item_set_id) for pair in pairs)
    flips = {flip.item_id: "lost" if flip.lost else "gained" for flip in compared.flips}
    rows: list[dict[str, Any]] = [
        {
            name: before[at][name]
            for name in ("benchmark", "item_id", "item_group", "question", "choices", "answer")
        }
        | {"baseline": before[at]["score"], "candidate": after[twin]["score"], "flip": flips.get(ours[at].id)}
        for at, twin in common_items(ours, theirs, logged=pairs[0].precision is None)
    ]
    for side, pair in zip(("baseline", "candidate"), pairs, strict=True):
        if (
            abs(sum(row[side] for row in rows) - compared.overall.size * getattr(compared.overall, side))
            > 1e-6
        ):
            raise _scored_again(pair.model, pair.benchmark)
    return rows
