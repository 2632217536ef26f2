"""`harmony compare`: what changed from one model to another, and the exit codes of the regression gate."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from harmony_assets.cli import options
from harmony_assets.cli.output import line, print_json, print_table, say, shortened, text
from harmony_assets.comparison_records import BenchmarkComparison, Change, Comparison, Flip
from harmony_assets.presentation.tables import source_phrase, verdict_words

if TYPE_CHECKING:
    from harmony_assets.store.database import Store

EXIT_REGRESSED, EXIT_NOT_COMPARED = 3, 4

_STYLES = {"regressed": "red", "improved": "green", "ok": "green", "not compared": "yellow"}
_QUESTION_WIDTH = 100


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
    as_json: options.Json = False,
) -> None:
    """Say what changed from one model to another, overall and in each group, subdomain and weak spot."""
    from harmony_assets.comparisons.models import compare_models
    from harmony_assets.pipeline.request import NotScoredError
    from harmony_assets.pipeline.session import Session

    session = Session(overrides={"regression.min_drop": min_drop})
    try:
        comparison = compare_models(session, baseline, candidate, benchmarks or (), subdomains)
    except NotScoredError as error:
        say(f"Error: {error}", "red")
        raise Exit(EXIT_NOT_COMPARED) from None
    if fail_on_regression:  # a gate's output ends up in a log
        comparison = comparison.shareable()
    if as_json:
        print_json(comparison.to_dict())
    else:
        _print_comparison(session.store, comparison, flips)
    for problem in comparison.problems.values():
        say(f"Not compared: {problem}", "yellow")
    if fail_on_regression and comparison.outcome == "regressed":
        raise Exit(EXIT_REGRESSED)
    if comparison.problems and (fail_on_regression or not comparison.benchmarks):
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
        headers = [
            "part",
            "name",
            "items",
            "before",
            "after",
            "change",
            "interval",
            "p",
            "lost",
            "gained",
            "",
        ]
        rows = [_row(change) for change in (compared.overall, *compared.parts)]
        print_table(headers, rows, right=headers[2:-1])
        line()
        if flips and compared.flips:
            _print_flips(store, comparison.baseline, compared, flips)
            line()
    changes = [change for compared in comparison.benchmarks for change in (compared.overall, *compared.parts)]
    if changes:
        line("Changes are in points. Intervals and p are corrected across all parts and benchmarks.", "dim")
    if any(change.rebound for change in changes):
        line("Weak spots tend to rise by luck alone. Their intervals and p allow for that.", "dim")
    if any(change.incidental for change in changes):
        line("(overlap): the rows that are not so marked account for this change.", "dim")
    line(comparison.summary, _STYLES[comparison.outcome])


def _row(change: Change) -> list[object]:
    interval, style = change.corrected_interval, _STYLES.get(change.verdict)
    return [
        _label(change),
        text(change.name, "bold" if change.number is None else ""),
        f"{change.size:,}",
        f"{change.baseline:.1%}",
        f"{change.candidate:.1%}",
        f"{100 * change.difference:+.1f}",
        f"{100 * interval[0]:+.1f} to {100 * interval[1]:+.1f}" if interval else "–",
        "<0.001" if change.p_value < 0.001 else f"{change.p_value:.3f}",
        f"{change.lost:,}",
        f"{change.gained:,}",
        text(verdict_words(change), "dim" if change.incidental else style) if style else "",
    ]


def _label(change: Change) -> str:
    return "" if change.number is None else f"{change.kind} {change.number}"


def _print_flips(store: "Store", baseline: str, compared: BenchmarkComparison, count: int) -> None:
    """List items that went from right to wrong or back. Those lost in the worst part come first."""
    from harmony_assets.store.results import load_items

    questions = {row["item_id"]: row["question"] for row in load_items(store, baseline, compared.benchmark)}
    labels = [*map(_label, compared.parts), ""]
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
            shortened(questions.get(flip.item_id, ""), _QUESTION_WIDTH),
        ]
        for flip in flips[:count]
    ]
    print_table(["part", "flip", "item", "question"], rows)
    if len(flips) > count:
        line(f"… {len(flips) - count:,} more, with --flips N or --json", "dim")
