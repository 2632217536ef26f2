"""`harmony compare`: what changed from one model to another, and the exit codes of the regression gate."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from harmony_assets.cli import options
from harmony_assets.cli.output import line, print_json, print_table, say, text
from harmony_assets.comparison_records import BenchmarkComparison, Change, Comparison, Flip
from harmony_assets.errors import HarmonyError
from harmony_assets.presentation.excerpts import excerpts
from harmony_assets.presentation.tables import (
    CHANGE_HEADERS,
    change_cells,
    change_notes,
    comparison_markdown,
    part_label,
    source_phrase,
)

if TYPE_CHECKING:
    from harmony_assets.store.database import Store

EXIT_REGRESSED, EXIT_NOT_COMPARED, EXIT_FAILED = 3, 4, 5

_STYLES = {"regressed": "red", "failed": "red", "improved": "green", "ok": "green", "not compared": "yellow"}


def compare(
    baseline: Annotated[str, Argument(help="A scored model: its name, its folder or a models:/ URI.")],
    candidate: Annotated[str, Argument(help="The model to hold against it.")],
    benchmarks: Annotated[
        list[str] | None,
        Option("--benchmark", "-b", help="Repeatable. By default, all that either model has."),
    ] = None,
    subdomains: options.Subdomains = None,
    flips: Annotated[
        int,
        Option(
            min=0, metavar="N", help="List this many flipped items for each benchmark. --json has them all."
        ),
    ] = 5,
    fail_on_regression: Annotated[
        bool,
        Option(
            "--fail-on-regression",
            help="Exit with 3 on a regression, and 4 if anything could not be compared.",
        ),
    ] = False,
    min_drop: Annotated[
        float | None, Option(help="Pass over smaller changes, though significant: 0.02 is 2 points.")
    ] = None,
    floors: Annotated[
        list[str] | None,
        Option(
            "--floor",
            metavar="[PART=]SCORE",
            help="Gate, and exit with 5 under this score, overall or in a part: law=0.6. Repeatable.",
        ),
    ] = None,
    rule_out: Annotated[
        list[str] | None,
        Option(
            metavar="[PART=]DROP",
            help="Gate, and exit with 5 unless this drop is ruled out: 0.02 is 2 points. Repeatable.",
        ),
    ] = None,
    markdown: Annotated[bool, Option("--markdown", help="Print a comment for a pull request.")] = False,
    as_json: options.Json = False,
) -> None:
    """Say what changed from one model to another, overall and in each group, subdomain and weak spot."""
    from harmony_assets.comparisons.gates import demands_of
    from harmony_assets.comparisons.models import compare_models
    from harmony_assets.pipeline.request import NotScoredError
    from harmony_assets.pipeline.session import Session

    if markdown and as_json:
        raise HarmonyError("--markdown and --json both print to stdout.\nGive one of them.")
    demands = demands_of(_limits("--floor", floors), _limits("--rule-out", rule_out))
    is_gate = fail_on_regression or bool(demands)
    session = Session(overrides={"regression.min_drop": min_drop})
    try:
        comparison = compare_models(session, baseline, candidate, benchmarks or (), subdomains, demands)
    except NotScoredError as error:
        say(f"Error: {error}", "red")
        raise Exit(EXIT_NOT_COMPARED) from None
    if is_gate or markdown:  # a gate's output ends up in a log
        comparison = comparison.shareable()
    if as_json:
        print_json(comparison.to_dict())
    elif markdown:
        sys.stdout.buffer.write(comparison_markdown(comparison).encode())
        sys.stdout.flush()
    else:
        _print_comparison(session.store, comparison, flips)
    for problem in comparison.problems.values():
        say(f"Not compared: {problem}", "yellow")
    if is_gate and comparison.outcome in ("regressed", "failed"):
        raise Exit(EXIT_REGRESSED if comparison.outcome == "regressed" else EXIT_FAILED)
    if comparison.problems and (is_gate or not comparison.benchmarks):
        raise Exit(EXIT_NOT_COMPARED)


def _print_comparison(store: "Store", comparison: Comparison, flips: int) -> None:
    for compared in comparison.benchmarks:
        source = compared.subdomain_source
        line(f"{comparison.candidate} against {comparison.baseline} on {compared.benchmark}", "bold")
        line(f"{compared.metric}; " + (f"subdomains: {source_phrase(source)}" if source else "no subdomains"))
        if compared.bits_per_byte:
            line(
                "Bits per byte of the right answer: {:.3f} before, {:.3f} after.".format(
                    *compared.bits_per_byte
                )
            )
        line()
        rows = [_row(change) for change in (compared.overall, *compared.parts)]
        print_table(CHANGE_HEADERS, rows, right=CHANGE_HEADERS[2:-1])
        line()
        if flips and compared.flips:
            _print_flips(store, comparison.baseline, compared, flips)
            line()
    for note in change_notes(comparison):
        line(note, "dim")
    for compared in comparison.benchmarks:
        for check in (check for check in compared.checks if check.passed):
            line(check.sentence(compared.benchmark), "green")
    line(comparison.summary, _STYLES[comparison.outcome])


def _row(change: Change) -> list[object]:
    label, name, *figures, verdict = change_cells(change)
    style = "dim" if change.incidental else _STYLES.get(change.verdict, "")
    return [label, text(name, "bold" if change.number is None else ""), *figures, text(verdict, style)]


def _limits(flag: str, texts: list[str] | None) -> dict[str, str]:
    """PART=LIMIT arguments by their parts. A bare limit is for the whole benchmark."""
    limits: dict[str, str] = {}
    for part, _, limit in (given.rpartition("=") for given in texts or ()):
        if limits.setdefault(part or "overall", limit) != limit:
            raise HarmonyError(f"{flag} is given twice for {part or 'the whole benchmark'}.\nKeep one.")
    return limits


def _print_flips(store: "Store", baseline: str, compared: BenchmarkComparison, count: int) -> None:
    """List items that went from right to wrong or back. Those lost in the worst part come first."""
    from harmony_assets.store.results import load_items

    whole = {row["item_id"]: row["question"] for row in load_items(store, baseline, compared.benchmark)}
    questions = dict(zip(whole, excerpts(list(whole.values())), strict=True))
    labels = [*map(part_label, compared.parts), ""]
    places = {(change.kind, change.number): place for place, change in enumerate(compared.parts)}

    def place(flip: Flip) -> int:
        spots = [places.get(("weak spot", number)) for number in flip.weak_spots]
        own = [places.get(("group", flip.group)), places.get(("subdomain", flip.subdomain)), *spots]
        return min((index for index in own if index is not None), default=len(places))

    flips = sorted(compared.flips, key=lambda flip: (not flip.lost, place(flip)))
    rows = [
        [
            labels[place(flip)],
            "lost" if flip.lost else "gained",
            flip.item_id,
            questions.get(flip.item_id, ""),
        ]
        for flip in flips[:count]
    ]
    print_table(["part", "flip", "item", "question"], rows)
    if len(flips) > count:
        line(f"… {len(flips) - count:,} more, with --flips N or --json", "dim")
