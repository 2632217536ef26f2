"""`harmony show`: the stored results, from a list of all down to one item."""

import shlex
from collections import Counter
from typing import Annotated, Any, get_args

from typer import Option

from harmony_assets.cli import options
from harmony_assets.cli.heat_map import print_heat_map
from harmony_assets.cli.output import line, print_json, print_labelled, print_table, say, shortened, text
from harmony_assets.cli.summary import (
    print_margins,
    print_overview,
    print_result,
    show_command,
)
from harmony_assets.errors import HarmonyError
from harmony_assets.models.reasoning import split_reasoning
from harmony_assets.presentation.excerpts import excerpts
from harmony_assets.presentation.tables import span
from harmony_assets.presentation.words import cause_words
from harmony_assets.records import Result, SpotKind, SubdomainResult, WeakSpot

Row = dict[str, Any]
_LISTED_CHARACTERS = 140
_MOST_LISTED = 100  # pairs
_MOST_MAPS = 3


def show(
    models: options.Models = None,
    benchmarks: options.Benchmarks = None,
    subdomain: Annotated[
        str | None, Option("--subdomain", "-s", help="List its items. Give its number or name.")
    ] = None,
    spot: Annotated[
        str | None, Option(help="List a weak spot's items, or a lag's or a lead's. Give its number or name.")
    ] = None,
    items: Annotated[bool, Option("--items", help="List all the pair's items.")] = False,
    wrong: Annotated[bool, Option("--wrong", help="List only the items that the model got wrong.")] = False,
    item: Annotated[str | None, Option(metavar="ID", help="Open one item.")] = None,
    every: Annotated[bool, Option("--all", help="A row for each pair and each area, however many.")] = False,
    stats: Annotated[bool, Option("--stats", help="Also print each pair's statistics.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the results. Name a model and a benchmark to open one, down to its items."""
    from harmony_assets.api import results

    matching = results(models or (), benchmarks or ())
    if len(matching) == 1 and (models or benchmarks):
        matching = [_with_current_spots(matching[0])]
    if subdomain is not None or spot is not None or item is not None or items or wrong:
        if len(matching) != 1:
            raise HarmonyError(
                f"Items belong to one pair, and {len(matching)} match.\nName one with -m and -b."
            )
        _show_items(matching[0], subdomain, spot, item, wrong=wrong, as_json=as_json)
    elif as_json:
        print_json([result.to_dict() for result in matching])
    elif not matching and (models or benchmarks):
        say("No result has both such a model and such a benchmark. `harmony show` lists them all.")
    elif not matching:
        say("No results yet. Try: harmony score -m distilbert/distilgpt2 -b quartet")
    elif len(matching) == 1 and (models or benchmarks):
        _show_pair(matching[0], stats=stats)
    elif stats:
        for result in matching:
            print_result(result, tables=False, stats=True)
            line()
    elif _is_large_grid(matching) and not (every or models or benchmarks):
        print_margins(matching)
        say(f"\n{len(matching):,} pairs. List some with -m MODEL or -b BENCHMARK, or all with --all.", "dim")
    else:
        print_overview(matching)
        _show_heat_maps(matching, whole=every)
        say(f"\nOpen one: {show_command(matching[0])}", "dim")


def _with_current_spots(result: Result) -> Result:
    """The result with up-to-date causes, lags and leads: other models may have been scored since."""
    from harmony_assets.pipeline.plan import Pair
    from harmony_assets.pipeline.session import Session
    from harmony_assets.store.results import load_results
    from harmony_assets.weak_spots.stage import ensure_spots

    session = Session()
    ensure_spots(session, [Pair(result.model, result.benchmark)])
    return next(iter(load_results(session.store, [result.model], [result.benchmark])), result)


def _is_large_grid(results: list[Result]) -> bool:
    """Whether a row for each model and each benchmark is much less to read than one for each pair."""
    margins = len({result.model for result in results}) + len({result.benchmark for result in results})
    return len(results) > max(_MOST_LISTED, 2 * margins)


def _show_heat_maps(results: list[Result], *, whole: bool) -> None:
    """A heat map for each benchmark that has several models, unless there are many of those."""
    shared = [slug for slug, models in Counter(result.benchmark for result in results).items() if models > 1]
    if len(shared) > _MOST_MAPS and not whole:
        say(
            f"\nFor the models side by side on each area: {shlex.join(['harmony', 'show', '-b', shared[0]])}",
            "dim",
        )
        return
    for slug in shared:
        print_heat_map([result for result in results if result.benchmark == slug], whole=whole)


def _show_pair(result: Result, *, stats: bool) -> None:
    print_result(result, tables=True, stats=stats)
    facts = (
        f"Protocol {result.protocol} ({result.fingerprint[:8]})",
        f"checkpoint {result.checkpoint}",
        result.precision,
        result.scored_at,
    )
    line("\n" + ", ".join(filter(None, facts)), "dim")
    which = f"--subdomain {result.weakest_first[0].number}" if result.subdomains else "--items"
    which = "--spot 0 --wrong" if result.weak_spots else which
    say(f"See its items: {show_command(result)} {which}", "dim")


def _show_items(
    result: Result, subdomain: str | None, spot: str | None, item: str | None, *, wrong: bool, as_json: bool
) -> None:
    from harmony_assets.settings.workspace import Workspace
    from harmony_assets.store.database import Store
    from harmony_assets.store.results import load_items
    from harmony_assets.store.spots import load_spot_items

    store = Store(Workspace.find().home)
    rows = every = load_items(store, result.model, result.benchmark)
    in_spot = None
    if spot is not None:
        spots = load_spot_items(store, result.model, result.benchmark, get_args(SpotKind))
        in_spot, ids = _find_spot(result, spots, spot)
        rows = [row for row in rows if row["item_id"] in ids]
    failures = [row for row in rows if in_spot and row["item_id"] in in_spot.typical_failures]
    part = None if subdomain is None else _find_subdomain(result, subdomain)
    typical = [row for row in rows if part and row["item_id"] in part.typical_items]
    if item is not None and not (rows := [row for row in rows if row["item_id"] == item]):
        raise HarmonyError(f'{result.benchmark} has no item "{item}".\n--items lists them.')
    rows = [
        row
        for row in rows
        if (part is None or row["subdomain"] == part.number) and (not wrong or _is_wrong(row))
    ]
    if as_json:
        print_json(rows)
    elif item is not None and rows:
        _print_item(rows[0])
    else:
        briefs = excerpts([row["question"] for row in every])
        questions = {row["item_id"]: brief for row, brief in zip(every, briefs, strict=True)}
        if in_spot:
            _print_spot(in_spot, [questions[row["item_id"]] or row["item_id"] for row in failures])
        if part:
            _print_subdomain(part, [questions[row["item_id"]] for row in typical])
        judged = ["rationale"] if any(row["rationale"] for row in rows) else []
        listed = [
            [
                row["item_id"],
                f"{row['score']:.2g}",
                questions[row["item_id"]],
                _brief(_model_answer(row)),
                _brief(" | ".join(row["accepted"]) or _choice(row, row["answer"])),
                *(_brief(row[name] or "") for name in judged),
            ]
            for row in rows
        ]
        header = ["item", "score", "question", "model's answer", "right answer", *judged]
        print_table(header, listed, right=["score"])


def _find_subdomain(result: Result, wanted: str) -> SubdomainResult:
    for part in result.subdomains:
        if wanted in (str(part.number), part.name):
            return part
    raise HarmonyError(f'There is no subdomain "{wanted}".\n`{show_command(result)}` lists them.')


def _find_spot(
    result: Result, spots: list[tuple[WeakSpot, list[str]]], wanted: str
) -> tuple[WeakSpot, set[str]]:
    for spot, ids in spots:
        if wanted in (str(spot.number), spot.name):
            return spot, set(ids)
    raise HarmonyError(f'There is no spot "{wanted}".\n`{show_command(result)}` lists them.')


def _print_spot(spot: WeakSpot, failures: list[str]) -> None:
    line(spot.name, "bold")
    line(f"  Score     {spot.observed:.1%} on its {spot.size:,} items")
    line(f"  Expect    {spot.score:.0%} ({span((spot.low, spot.high), '.0%')}) on new items of its kind")
    if spot.others_score is not None:
        line(f"  Others    {spot.others_score:.1%} for the other models")
    if spot.cause:
        line(f"  Cause     likely: {cause_words(spot.cause)}")
    if spot.keywords:
        line(f"  Keywords  {', '.join(spot.keywords)}")
    for question in failures:
        print_labelled("  Failed    ", question)
    line()


def _print_subdomain(part: SubdomainResult, typical: list[str]) -> None:
    line(part.name, "bold")
    line(f"  Score     {part.score:.1%} ({span(part.interval, '.0%')}) on {part.size:,} items")
    if part.keywords:
        line(f"  Keywords  {', '.join(part.keywords)}")
    for question in typical:
        print_labelled("  Typical   ", question)
    line()


def _print_item(row: Row) -> None:
    line(f"Item {row['item_id']}: score {row['score']:.3g}", "bold")
    for label, key in (
        ("Subdomain", "subdomain_name"),
        ("Group", "item_group"),
        ("Passage", "passage"),
        ("Question", "question"),
    ):
        if row[key]:
            print_labelled(f"  {label:<10}", row[key])
    if row["truncated"]:
        line("  Note      The prompt was too long, and was cut from the left.", "yellow")
    if row["response"] is not None:
        reasoning, reply = split_reasoning(row["response"])
        if reasoning:
            print_labelled("  Reasoning ", reasoning)
        print_labelled("  Response  ", reply)
        print_labelled("  Read as   ", _model_answer(row))
    if row["rationale"]:
        print_labelled("  Rationale ", row["rationale"])
    if not row["choices"]:
        if row["accepted"] or row["answer"] is not None:
            line(f"  Accepted  {' | '.join(row['accepted']) or _choice(row, row['answer'])}")
        return
    likelihoods = [f"{value:.2f}" for value in row["log_likelihoods"] or ()] or ["–"] * len(row["choices"])
    choices = [
        [
            choice,
            likelihood,
            text("right" if index == row["answer"] else "", "green"),
            "chosen" if index == row["prediction"] else "",
        ]
        for index, (choice, likelihood) in enumerate(zip(row["choices"], likelihoods, strict=True))
    ]
    line()
    print_table(["choice", "log-likelihood", "", ""], choices, right=["log-likelihood"])


def _is_wrong(row: Row) -> bool:
    unkeyed = row["prediction"] is None or row["answer"] is None
    return bool(row["score"] < 1 if unkeyed else row["prediction"] != row["answer"])


def _model_answer(row: Row) -> str:
    if row["response"] is not None:
        if row["status"] == "cut off":
            return f"(cut off) {row['parsed'] or row['response']}"
        return f"(no answer read) {row['response']}" if row["parsed"] is None else str(row["parsed"])
    return "(a tie)" if row["tied"] else _choice(row, row["prediction"])


def _choice(row: Row, index: int | None) -> str:
    """A choice's wording, or its number: an imported item may have an answer key but no wording."""
    if index is None:
        return "–"
    return str(row["choices"][index]) if index < len(row["choices"]) else f"choice {index + 1}"


def _brief(words: str) -> str:
    return shortened(words, _LISTED_CHARACTERS)
