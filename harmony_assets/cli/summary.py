"""Results as a person reads them at a terminal: many in a table, or one in full."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from rich.text import Text

from harmony_assets.benchmarks.answers import BITS, P_BYTE, is_of_samples
from harmony_assets.cli.output import line, print_table, say, text
from harmony_assets.presentation.tables import CAVEATS, number, score_name, source_phrase, span
from harmony_assets.records import Result, WeakSpot
from harmony_assets.text import counted

_VERDICT_STYLES = {"even": "green", "uneven": "red", "inconclusive": "yellow"}
_BRIEF_ROWS = 8
_BRIEF_SPOTS, _BRIEF_LAGS = 6, 3
_VERDICTS = ("even", "uneven", "inconclusive")


def print_overview(results: Sequence[Result]) -> None:
    """Print a row for each result."""
    headers = ["model", "benchmark", "items", "accuracy", "Harmony", "verdict", "weak spots"]
    rows = [
        [
            result.model,
            result.benchmark,
            f"{result.n:,}",
            _accuracy(result),
            number(result.harmony),
            _marked_verdict(result),
            _weakest_spot(result),
        ]
        for result in results
    ]
    print_table(headers, rows, right=headers[2:5])


def print_margins(results: Sequence[Result]) -> None:
    """Print hundreds of results at a glance: a row for each model, and one for each benchmark.

    Nothing is averaged over benchmarks, since a model may lack some.
    """
    headers = ["model", "benchmarks", *_VERDICTS, "most uneven"]
    rows = [
        [model, len(own), *_verdict_counts(own), _most_uneven(own)]
        for model, own in _grouped(results, lambda result: result.model)
    ]
    print_table(headers, rows, right=headers[1:-1])
    line()
    headers = ["benchmark", "items", "models", "accuracy", "Harmony", *_VERDICTS]
    rows = [
        [
            benchmark,
            f"{max(result.n for result in own):,}",
            len(own),
            _range((result.accuracy for result in own), ".0%"),
            _range((result.harmony for result in own), ".2f"),
            *_verdict_counts(own),
        ]
        for benchmark, own in _grouped(results, lambda result: result.benchmark)
    ]
    print_table(headers, rows, right=headers[1:])


def print_result(result: Result, *, whole: bool) -> None:
    """Print a result with its weak spots and subdomains. Unless `whole`, long tables are cut."""
    line(f"{result.model} on {result.benchmark}", "bold")
    chance = f", chance {result.chance:.1%}" if result.chance else ""
    error = "; ± is a standard error" if result.stderr is not None else ""
    ties = f", {result.ties:,} tied" if result.ties else ""
    about = f"{result.n:,} items{chance}{ties}"
    line(f"  Accuracy  {_accuracy(result)}  ({result.accuracy_metric}, {about}{error})")
    if result.group_stderr is not None:
        line(f"            ± {100 * result.group_stderr:.1f} if the choice of groups counts as luck too")
    if result.metric != result.accuracy_metric:
        line(f"  Score     {result.metrics[result.metric]:.1%}  ({result.metric}, which Harmony uses)")
    if result.metric == P_BYTE:
        line(f"            {result.metrics[BITS]:.3f} bits per byte of the right answer")
    if others := _further_scores(result):
        line(f"  Also      {others}")
    line(Text.assemble("  Verdict   ", _verdict(result), text(f". {result.reason}")))
    if result.spots_skipped and result.spots_skipped not in result.reason:
        line(f"            {result.spots_skipped}")
    _print_spots(result, whole=whole)
    if result.harmony is not None:
        line(
            f"  Harmony   {result.harmony:.3f}  (95% interval {span(result.harmony_interval)}; "
            f"flat performance would give {span(result.chance_band)})"
        )
        stability = f", stability {result.stability:.2f}" if result.stability is not None else ""
        line(
            f"            {result.k} subdomains{_source(result)}, balance {number(result.balance)}, "
            f"spread {number(result.spread)}{stability}"
        )
        line(f"            The subdomains alone: {result.subdomain_verdict}. {result.subdomain_reason}")
    elif result.subdomain_reason and result.subdomain_reason not in result.reason:
        line(f"  Harmony   None. {result.subdomain_reason}")
    if result.weakest:
        interval = span(result.weakest_interval, ".0%")
        line(f"  Weakest   {_weakest(result)}; 95% interval {interval}, as the worst of {result.k}")
    if (groups := result.by_group) and groups.harmony is not None:
        line(
            f"  Groups    Harmony {number(groups.harmony)} over {groups.k} groups, {groups.verdict}; "
            f"weakest {_weakest(groups)}"
        )
    for sentence in result.flags.values():
        line(f"  Note      {sentence}", "yellow")
    if result.subdomains:
        line()
        print_subdomains(result, "subdomain", whole=whole)


def print_subdomains(result: Result, title: str, *, whole: bool) -> None:
    """Print the subdomains or groups, the weakest first. Unless `whole`, the middle is left out."""
    headers = ["#", title, "items", score_name(result), "95% interval", ""]
    rows: list[list[object]] = [
        [
            part.number,
            part.name,
            f"{part.size:,}",
            f"{part.score:.1%}",
            span(part.interval, ".0%"),
            text("weak" if part.weak else "", "red"),
        ]
        for part in result.weakest_first
    ]
    first = max(_BRIEF_ROWS - 2, sum(part.weak for part in result.subdomains))
    if not whole and len(rows) > first + 3:
        rows[first:-2] = [["", text(f"… {len(rows) - first - 2} more, in `harmony show`", "dim")]]
    print_table(headers, rows, right=[headers[0], *headers[2:5]])


def show_command(result: Result) -> str:
    """The command that opens this result."""
    return shlex.join(["harmony", "show", "-m", result.model, "-b", result.benchmark])


def say_what_next(results: Sequence[Result]) -> None:
    if not results:
        return
    steps = [
        "harmony report  # one page, to read or to send",
        f"{show_command(results[0])}  # down to the items",
    ]
    if len({result.model for result in results}) > 1:
        steps.append("harmony leaderboard  # the models in order")
    say("\n  ".join(["\nNext:", *steps]), "dim")


def _accuracy(result: Result) -> str:
    return f"{result.accuracy:.1%}" + (f" ± {100 * result.stderr:.1f}" if result.stderr is not None else "")


def _further_scores(result: Result) -> str:
    """pass@k, the majority's vote, and a scorer's dimensions."""
    scored = result.protocol.endswith(f".{result.accuracy_metric}")
    names = [
        name for name in result.metrics if is_of_samples(name) or (scored and name != result.accuracy_metric)
    ]
    names.sort(key=lambda name: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(9), name))
    return ", ".join(f"{name} {result.metrics[name]:.1%}" for name in names)


def _verdict(result: Result) -> Text:
    return text(result.verdict, _VERDICT_STYLES[result.verdict])


def _marked_verdict(result: Result) -> Text:
    """The verdict with its first caveat, so that a model that guesses does not look steady in a table."""
    marks = [words for flag, words in CAVEATS.items() if flag in result.flags]
    return Text.assemble(_verdict(result), *(text(f" ({words})", "dim") for words in marks[:1]))


def _weakest(result: Result) -> str:
    return f"{result.weakest} ({number(result.weakest_score, '.0%')})" if result.weakest else "–"


def _source(result: Result) -> str:
    return "" if result.subdomain_source == "own" else f" ({source_phrase(result.subdomain_source)})"


def _print_spots(result: Result, *, whole: bool) -> None:
    """Print the weak spots, lags and leads. Unless `whole`, long lists are cut and leads left out."""
    others = counted(result.other_models, "other model")
    lists = [
        ("weak spot", result.weak_spots, _BRIEF_SPOTS),
        (f"lags {others} on", result.lags, _BRIEF_LAGS),
        (f"leads {others} on", result.leads if whole else [], 0),
    ]
    for title, spots, brief in lists:
        if spots:
            line()
            _print_spot_table(title, score_name(result), spots, len(spots) if whole else brief)
    if any(spots for _, spots, _ in lists):
        line("A spot's score is what to expect on new items of its kind.\n", "dim")


def _weakest_spot(result: Result) -> str:
    """The weakest spot in a few words, for a table of results."""
    if not result.weak_spots:
        return "–" if result.spots_skipped else "none confirmed"
    first, more = result.weak_spots[0], len(result.weak_spots) - 1
    return f"{first.name} ({first.score:.0%})" + (f", and {more} more" if more else "")


def _print_spot_table(title: str, score: str, spots: Sequence[WeakSpot], most: int) -> None:
    columns: dict[str, list[object]] = {
        "#": [spot.number for spot in spots],
        title: [spot.name for spot in spots],
        "items": [f"{spot.size:,}" for spot in spots],
        score: [f"{spot.score:.0%}" for spot in spots],
        "95% interval": [span((spot.low, spot.high), ".0%") for spot in spots],
    }
    if any(spot.others_score is not None for spot in spots):
        columns["other models"] = [number(spot.others_score, ".0%") for spot in spots]
    if any(spot.cause for spot in spots):
        columns["likely cause"] = [spot.cause or "–" for spot in spots]
    rows: list[Sequence[object]] = list(zip(*columns.values(), strict=True))
    if len(rows) > most + 1:
        rows[most:] = [["", text(f"… {len(rows) - most} more, in `harmony show`", "dim")]]
    print_table(list(columns), rows, right=["#", "items", score, "95% interval", "other models"])


def _grouped(results: Sequence[Result], key: Callable[[Result], str]) -> list[tuple[str, list[Result]]]:
    """Group results by a name, in natural order: step2000 before step10000."""
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return sorted(groups.items(), key=lambda group: re.sub(r"[0-9]+", lambda n: n[0].zfill(20), group[0]))


def _verdict_counts(results: Sequence[Result]) -> list[int]:
    return [sum(result.verdict == verdict for result in results) for verdict in _VERDICTS]


def _most_uneven(results: Sequence[Result]) -> str:
    uneven = [(r.harmony, r.benchmark) for r in results if r.verdict == "uneven" and r.harmony is not None]
    return "{1} (Harmony {0:.2f})".format(*min(uneven)) if uneven else "–"


def _range(values: Iterable[float | None], form: str) -> str:
    known = sorted(value for value in values if value is not None)
    return " to ".join(dict.fromkeys(format(end, form) for end in (known[0], known[-1]))) if known else "–"
