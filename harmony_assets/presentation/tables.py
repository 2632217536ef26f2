"""Results as rows of plain values, and the words and number formats that tables share."""

from collections.abc import Sequence

from harmony_assets.comparison_records import BenchmarkComparison, Change, Comparison
from harmony_assets.records import Interval, Result, WeakSpot
from harmony_assets.tabular.writing import markdown_table, markdown_text
from harmony_assets.text import counted, some

Cell = str | int | float | bool
_MARKDOWN_PARTS = 10

# The flags that forbid the verdict `even`, in a few words.
CAVEATS = {"at_chance": "at chance", "same_answer": "one answer", "near_floor": "near the floor"}


def subdomain_rows(result: Result) -> list[dict[str, Cell]]:
    """A row for each subdomain, the weakest first."""
    return [
        {
            "subdomain": part.number,
            "name": part.name,
            "items": part.size,
            "score": round(part.score, 4),
            "low": round(part.interval[0], 4),
            "high": round(part.interval[1], 4),
            "weak": part.weak,
        }
        for part in result.weakest_first
    ]


def spot_rows(spots: Sequence[WeakSpot]) -> list[dict[str, Cell]]:
    """A row for each weak spot, lag or lead."""
    compared = all(spot.others_score is not None for spot in spots)
    return [
        {
            "spot": spot.number,
            "name": spot.name,
            "items": spot.size,
            "score": round(spot.score, 4),
            "low": round(spot.low, 4),
            "high": round(spot.high, 4),
            "corrected p": float(f"{spot.p_value:.2g}"),
            **({"other models": round(spot.others_score or 0.0, 4)} if compared else {}),
            "likely cause": spot.cause or "",
        }
        for spot in spots
    ]


def change_rows(compared: BenchmarkComparison) -> list[dict[str, Cell]]:
    """A row for the whole benchmark, and then one for each of its parts, the worst first."""
    return [
        {
            "name": change.name,
            "kind": change.kind,
            "items": change.size,
            "before": round(change.baseline, 4),
            "after": round(change.candidate, 4),
            "difference": round(change.difference, 4),
            "corrected interval": span(change.corrected_interval, "+.3f"),
            "corrected p": float(f"{change.p_value:.2g}"),
            "lost": change.lost,
            "gained": change.gained,
            "verdict": change.verdict,
            "incidental": change.incidental,
        }
        for change in (compared.overall, *compared.parts)
    ]


def verdict_words(change: Change) -> str:
    return f"{change.verdict} (overlap)" if change.incidental else change.verdict


def source_phrase(subdomain_source: str) -> str:
    """Say in words where a result's subdomains came from."""
    kind, _, name = subdomain_source.partition(":")
    return {
        "groups": "the data's groups",
        "frozen": f"frozen as {name}",
        "ngrams": "from word n-grams",
        "embeddings": f"from the embeddings of {name}",
    }.get(kind, f"from {name}")


def number(value: float | None, form: str = ".3f") -> str:
    """Format a number, with a dash for one that is undefined."""
    return "–" if value is None else format(value, form)


def span(interval: Interval | None, form: str = ".2f") -> str:
    """Format an interval, with a dash for one that is undefined."""
    return "–" if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def score_name(result: Result) -> str:
    """The name of the metric that the subdomains' scores are in."""
    return "accuracy" if result.metric == result.accuracy_metric else result.metric


CHANGE_HEADERS = ("part", "name", "items", "before", "after", "change", "interval", "p", "lost", "gained", "")


def part_label(change: Change) -> str:
    return "" if change.number is None else f"{change.kind} {change.number}"


def change_cells(change: Change) -> list[str]:
    """A change as people read it, under `CHANGE_HEADERS`."""
    interval = change.corrected_interval
    return [
        part_label(change),
        change.name,
        f"{change.size:,}",
        f"{change.baseline:.1%}",
        f"{change.candidate:.1%}",
        f"{100 * change.difference:+.1f}",
        f"{100 * interval[0]:+.1f} to {100 * interval[1]:+.1f}" if interval else "–",
        "<0.001" if change.p_value < 0.001 else f"{change.p_value:.3f}",
        f"{change.lost:,}",
        f"{change.gained:,}",
        "" if change.verdict == "no clear change" else verdict_words(change),
    ]


def change_notes(comparison: Comparison) -> list[str]:
    """What a reader needs to know of a comparison's tables."""
    changes = [change for compared in comparison.benchmarks for change in (compared.overall, *compared.parts)]
    notes = ["Changes are in points. Intervals and p are corrected across all parts and benchmarks."]
    if luck := [
        f"{100 * change.rebound:.1f} points in {part_label(change)}"
        + (f" of {compared.benchmark}" if len(comparison.benchmarks) > 1 else "")
        for compared in comparison.benchmarks
        for change in sorted(compared.parts, key=lambda change: change.number or 0)
        if change.rebound
    ]:
        notes.append(
            f"Weak spots were picked for being low, so they rise by luck alone: about {some(luck)}. "
            "Their intervals and p allow for that."
        )
    if any(change.incidental for change in changes):
        notes.append("(overlap): the rows that are not so marked account for this change.")
    return notes if changes else []


def notable_changes(compared: BenchmarkComparison, most: int) -> list[Change]:
    """The whole benchmark, every part that regressed, and then the gains, the spots and the worst others."""
    parts = compared.parts
    ranked = sorted(
        parts, key=lambda change: (change.verdict == "no clear change", change.kind != "weak spot")
    )
    kept = {*ranked[:most], *compared.regressions}
    return [compared.overall, *(change for change in parts if change in kept)]


def comparison_markdown(comparison: Comparison) -> str:
    """A comparison as a comment for a pull request."""
    blocks = [
        f"### Harmony: {comparison.outcome}",
        markdown_text(f"{comparison.candidate}: {comparison.summary}"),
        *(markdown_text(problem) for problem in comparison.problems.values()),
    ]
    for compared in comparison.benchmarks:
        shown = notable_changes(compared, _MARKDOWN_PARTS)
        blocks.append(f"#### {markdown_text(compared.benchmark)} ({markdown_text(compared.metric)})")
        blocks.append(markdown_table(CHANGE_HEADERS, map(change_cells, shown), CHANGE_HEADERS[2:-1]).rstrip())
        if more := len(compared.parts) + 1 - len(shown):
            blocks.append(f"Not shown: {counted(more, 'part')}, of which none regressed.")
        if compared.checks:
            sentences = ((check.passed, check.sentence(compared.benchmark)) for check in compared.checks)
            blocks.append(
                "\n".join(f"- [{' x'[passed]}] {markdown_text(said)}" for passed, said in sentences)
            )
    return "\n\n".join([*blocks, *map(markdown_text, change_notes(comparison))]) + "\n"
