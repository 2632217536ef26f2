"""Results as a person reads them at a terminal: many in a table, or one in full."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from rich.text import Text

from harmony_assets.benchmarks.answers import BITS, P_BYTE, is_of_samples
from harmony_assets.cli.output import line, print_labelled, print_table, say, text
from harmony_assets.presentation.tables import CAVEATS, number, score_name, source_phrase, span
from harmony_assets.presentation.words import accuracy_interval, accuracy_words, cause_words, harmony_words
from harmony_assets.records import Result, WeakSpot
from harmony_assets.text import counted

_VERDICT_STYLES = {"even": "green", "uneven": "red", "inconclusive": "yellow"}
_BRIEF_WEAKNESSES = 3
_STATISTICAL_FLAGS = ("approximate", "sampled")  # they change nothing in how a result is read
_VERDICTS = ("even", "uneven", "inconclusive")


def print_overview(results: Sequence[Result]) -> None:
    """Print a row for each result."""
    headers = ["model", "benchmark", "items", "accuracy", "95% interval", "Harmony", "verdict", "weak spots"]
    rows = [
        [
            result.model,
            result.benchmark,
            f"{result.n:,}",
            f"{result.accuracy:.1%}",
            span(accuracy_interval(result), ".0%"),
            number(result.harmony, ".2f"),
            _marked_verdict(result),
            _weakest_spot(result),
        ]
        for result in results
    ]
    print_table(headers, rows, right=headers[2:6])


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


def print_result(result: Result, *, tables: bool, stats: bool) -> None:
    """Print a result in a few lines. `tables` lists its spots and subdomains, and `stats` adds statistics."""
    line(f"{result.model} on {result.benchmark}", "bold")
    _labelled("Accuracy", f"{result.accuracy:.1%} {accuracy_words(result)}")
    if result.metric != result.accuracy_metric:
        _labelled("Score", f"{result.metrics[result.metric]:.1%} by {result.metric}, which the rest is in.")
    if result.metric == P_BYTE:
        _labelled("", f"{result.metrics[BITS]:.3f} bits per byte of the right answer")
    if others := _further_scores(result):
        _labelled("Also", others)
    if result.harmony is not None:
        _labelled("Harmony", f"{result.harmony:.2f}, for how evenly it scores. {harmony_words(result)}")
    elif result.subdomain_reason and result.subdomain_reason not in result.reason:
        _labelled("Harmony", f"None. {result.subdomain_reason}")
    weak = [] if tables else _weaknesses(result)
    reason = "Some areas are clearly weaker than the average." if weak else result.reason
    _labelled("Verdict", Text.assemble(_verdict(result), text(f". {reason}")))
    if result.spots_skipped and result.spots_skipped not in result.reason:
        _labelled("", result.spots_skipped)
    for at, words in enumerate(weak):
        _labelled("" if at else "Weak on", words)
    for flag, sentence in result.flags.items():
        if (stats or flag not in _STATISTICAL_FLAGS) and sentence[1:-1] not in reason + harmony_words(result):
            _labelled("Note", text(sentence, "yellow"))
    if stats:
        _print_statistics(result)
    if tables:
        _print_spots(result)
        for divided in filter(None, (result.by_group, result)):
            if divided.subdomains:
                line()
                print_subdomains(divided, "group" if divided.subdomain_source == "groups" else "subdomain")


def _labelled(label: str, words: str | Text) -> None:
    print_labelled(f"  {label:<10}", words)


def _weaknesses(result: Result) -> list[str]:
    """A line for each of the first weak spots or, if there are none, of the weak groups or subdomains."""
    lines = [
        f"{spot.name}: about {spot.score:.0%} ({counted(spot.size, 'item')})"
        + (f"; other models get {spot.others_score:.0%}" if spot.others_score is not None else "")
        + (f"; likely cause: {cause_words(spot.cause)}" if spot.cause else "")
        for spot in result.weak_spots
    ] or [
        f"{part.name}: {part.score:.0%} ({counted(part.size, 'item')})"
        for divided in filter(None, (result.by_group, result))
        for part in divided.weakest_first
        if part.weak and result.verdict == "uneven"
    ]
    more = len(lines) - _BRIEF_WEAKNESSES
    return [*lines[:_BRIEF_WEAKNESSES], f"and {more} more"] if more > 1 else lines


def _print_statistics(result: Result) -> None:
    line()
    ties = f", {result.ties:,} tied" if result.ties else ""
    _labelled("Metric", f"{result.accuracy_metric}{ties}")
    if result.stderr is not None:
        others = result.group_stderr and f"; {_points(result.group_stderr)} on other groups of the same kind"
        _labelled("Error", f"a standard error of {_points(result.stderr)}{others or ''}")
    if result.harmony is not None:
        _labelled(
            "H",
            f"95% interval {span(result.harmony_interval)}; chance band {span(result.chance_band, '.3f')}; "
            f"balance {number(result.balance, '.2f')}",
        )
        luck = "" if result.p_value is None else f" (p = {result.p_value:.2g})"
        stability = f"; stability {result.stability:.2f}" if result.stability is not None else ""
        _labelled(
            "Spread", f"{_points(result.spread)}{luck} over {result.k} subdomains{_source(result)}{stability}"
        )
        _labelled("", f"The subdomains alone: {result.subdomain_verdict}. {result.subdomain_reason}")
    if result.weakest:
        high = number(result.weakest_interval and result.weakest_interval[1], ".0%")
        _labelled(
            "Lowest", f"{_weakest(result)}; at most {high}, allowing for its being the worst of {result.k}"
        )
    if (groups := result.by_group) and groups.harmony is not None:
        _labelled("Groups", f"H {groups.harmony:.2f} over {groups.k} groups; by themselves {groups.verdict}")


def _points(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f} points"


def print_subdomains(result: Result, title: str) -> None:
    """Print the subdomains or groups, the weakest first."""
    headers = ["#", title, "items", score_name(result), "95% interval", ""]
    rows: list[list[object]] = [
        [
            part.number,
            part.name,
            f"{part.size:,}",
            f"{part.score:.0%}",
            span(part.interval, ".0%"),
            text("weak" if part.weak else "", "red"),
        ]
        for part in result.weakest_first
    ]
    print_table(headers, rows, right=[headers[0], *headers[2:5]])


def show_command(result: Result) -> str:
    """The command that opens this result."""
    return shlex.join(["harmony", "show", "-m", result.model, "-b", result.benchmark])


def say_what_next(results: Sequence[Result]) -> None:
    if not results:
        return
    steps = [
        "harmony report  # one page, to read or to send",
        f"{show_command(results[0])}  # every area, and the items",
    ]
    if len({result.model for result in results}) > 1:
        steps.append("harmony leaderboard  # the models in order")
    say("\n  ".join(["\nNext:", *steps]), "dim")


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


def _print_spots(result: Result) -> None:
    """Print the weak spots, lags and leads."""
    others = counted(result.other_models, "other model")
    lists = {
        "weak spot": result.weak_spots,
        f"lags {others} on": result.lags,
        f"leads {others} on": result.leads,
    }
    for title, spots in lists.items():
        if spots:
            line()
            _print_spot_table(title, score_name(result), spots)
    if any(lists.values()):
        line("A spot's score is what to expect on new items of its kind.", "dim")


def _weakest_spot(result: Result) -> str:
    """The weakest spot in a few words, for a table of results."""
    if not result.weak_spots:
        return "–" if result.spots_skipped else "none confirmed"
    first, more = result.weak_spots[0], len(result.weak_spots) - 1
    return f"{first.name} ({first.score:.0%})" + (f", and {more} more" if more else "")


def _print_spot_table(title: str, score: str, spots: Sequence[WeakSpot]) -> None:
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
        columns["likely cause"] = [cause_words(spot.cause) or "–" for spot in spots]
    rows = zip(*columns.values(), strict=True)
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
