"""Results in Markdown, for a model's card or a benchmark's."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from harmony_assets.audits.label_errors.corrections import letter
from harmony_assets.presentation.tables import number, score_name, source_phrase, span
from harmony_assets.presentation.words import HARMONY_MEANS, accuracy_interval, cause_words, even_harmony
from harmony_assets.records import Result
from harmony_assets.report.content import PairContent, ReportContent
from harmony_assets.report.headlines import mean_score
from harmony_assets.tabular.writing import markdown_table, markdown_text
from harmony_assets.text import counted

_NUMERIC_COLUMNS = (
    "Items",
    "Accuracy",
    "Harmony",
    "If even",
    "Score",
    "95% interval",
    "Mean score",
    "Votes",
    "Other models",
)
_HOW_TO_READ = (
    f"{HARMONY_MEANS} “If even” is the H that a model equally good everywhere would get. The verdict rests "
    "on the weak spots, the subdomains and the data's groups together. A weak spot's score is what to expect "
    "on new items of its kind."
)


def render_cards(content: ReportContent, kind: str) -> dict[str, str]:
    """A card for each model or for each benchmark, as `kind` says, by its name."""
    if kind == "model":
        return {model: _model_card(content, model) for model in content.models}
    return {name: _benchmark_card(content, name) for name in content.benchmarks}


def _model_card(content: ReportContent, model: str) -> str:
    pairs = [pair for pair in content.pairs if pair.result.model == model]
    weak = [
        [
            content.title(result.benchmark),
            part.name,
            f"{part.size:,}",
            f"{part.score:.1%}",
            span(part.interval, ".0%"),
        ]
        for pair in pairs
        for role, result in pair.results.items()
        if role != "reference" and pair.result.verdict == "uneven"
        for part in result.weakest_first
        if part.weak
    ]
    flagged = [(pair.result.benchmark, sentence) for pair in pairs for sentence in pair.result.flags.values()]
    made = [
        [pair.result.benchmark, pair.result.protocol, pair.item_set, pair.result.scored_at[:10]]
        for pair in pairs
    ]
    return _document(
        f"## Evaluation of {markdown_text(model)}",
        _results_table("Benchmark", {content.title(pair.result.benchmark): pair.result for pair in pairs}),
        _HOW_TO_READ,
        "### Weak spots",
        *_weak_spots(content, [pair.result for pair in pairs]),
        "### Weak subdomains and groups" if weak else "",
        _table(["Benchmark", "Subdomain or group", "Items", "Score", "95% interval"], weak),
        "### To keep in mind" if flagged else "",
        "".join(
            f"- {markdown_text(f'On {content.title(name)}: {sentence}')}\n" for name, sentence in flagged
        ),
        "### How it was measured",
        markdown_text(f"Checkpoint {pairs[0].result.checkpoint}, with Harmony {content.about['version']}."),
        _table(["Benchmark", "Protocol", "Data version", "Date"], made),
        _shell_block("\n".join(pair.command for pair in pairs)),
    )


def _shell_block(commands: str) -> str:
    """A block of code, in which every character stands as it is. No line of it can close its fence."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", commands))])
    return f"{fence}sh\n{commands}\n{fence}"


def _weak_spots(content: ReportContent, results: Sequence[Result]) -> list[str]:
    rows = [
        [
            content.title(result.benchmark),
            spot.name,
            f"{spot.size:,}",
            f"{spot.score:.0%}",
            span((spot.low, spot.high), ".0%"),
            number(spot.others_score, ".0%"),
            cause_words(spot.cause),
        ]
        for result in results
        for spot in result.weak_spots
    ]
    headers = ["Benchmark", "Weak spot", "Items", "Score", "95% interval", "Other models", "Likely cause"]
    unsearched = [
        markdown_text(f"On {content.title(result.benchmark)}: {result.spots_skipped}")
        for result in results
        if result.spots_skipped
    ]
    if rows:
        return [_table(headers, rows), *unsearched]
    return ["None was confirmed." if len(unsearched) < len(results) else "", *unsearched]


def _benchmark_card(content: ReportContent, benchmark: str) -> str:
    pairs = [pair for pair in content.pairs if pair.result.benchmark == benchmark]
    versions = ", ".join(dict.fromkeys(pair.item_set for pair in pairs))
    protocols = ", ".join(dict.fromkeys(pair.result.protocol for pair in pairs))
    return _document(
        f"## Harmony of {markdown_text(content.title(benchmark))}",
        _moments(content, benchmark),
        "### Models",
        _results_table("Model", {pair.result.model: pair.result for pair in pairs}),
        _HOW_TO_READ,
        "### Subdomains",
        *_subdomains(content, pairs),
        "### Doubtful items",
        *_doubts(content, pairs),
        "### How it was measured",
        markdown_text(f"Data version {versions}; protocol {protocols}; Harmony {content.about['version']}."),
    )


def _document(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def _table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return markdown_table(headers, rows, _NUMERIC_COLUMNS) if rows else ""


def _results_table(heading: str, results: dict[str, Result]) -> str:
    rows = [
        [
            name,
            f"{result.n:,}",
            f"{result.accuracy:.1%}",
            span(accuracy_interval(result), ".1%"),
            result.accuracy_metric,
            number(result.harmony, ".2f"),
            number(even_harmony(result), ".2f"),
            result.verdict,
            next((f"{spot.name} ({spot.score:.0%})" for spot in result.weak_spots), None),
            result.weakest and f"{result.weakest} ({number(result.weakest_score, '.0%')})",
        ]
        for name, result in results.items()
    ]
    headers = [
        heading,
        "Items",
        "Accuracy",
        "95% interval",
        "Metric",
        "Harmony",
        "If even",
        "Verdict",
        "Weakest spot",
        "Lowest subdomain",
    ]
    return _table(headers, rows)


def _moments(content: ReportContent, benchmark: str) -> str:
    """A sentence on the mean and variance of the benchmark's Harmony over the models."""
    for row in content.table("landscape", "landscape"):
        if row["benchmark"] == benchmark and row["family"] is None:
            if row["variance"] is None:
                return f"μ_H is {row['mean']:.3f}, from one model, which gives no σ²_H."
            interval = None if row["mean_low"] is None else (row["mean_low"], row["mean_high"])
            return (
                f"Over {row['models']} models, the mean of H is μ_H = {row['mean']:.3f} (95% interval "
                f"{span(interval, '.3f')}), and its variance is σ²_H = {row['variance']:.5f}. A training run "
                "counts once, by its last checkpoint."
            )
    return "No model has a Harmony on it, so there is no μ_H or σ²_H."


def _subdomains(content: ReportContent, pairs: Sequence[PairContent]) -> list[str]:
    """The section on the subdomains that most models share, or else on the most accurate model's."""
    divided = [pair for pair in pairs if pair.result.subdomains]
    if not divided:
        return [markdown_text(pairs[0].result.subdomain_reason or pairs[0].result.reason)]
    uses = Counter(pair.divisions["main"] for pair in divided)
    chosen = max(divided, key=lambda pair: (uses[pair.divisions["main"]], pair.result.accuracy))
    result, labels = chosen.result, content.divisions[chosen.divisions["main"]].labels
    alike = [pair for pair in pairs if pair.conditions == chosen.conditions]
    means = {
        part: fmean(pair.answers.scores[labels == part.number].mean() for pair in alike)
        for part in result.subdomains
    }
    source = result.subdomain_source
    whose = f"from {result.model}" if source == "own" else source_phrase(source)
    overall = fmean(mean_score(pair.result) for pair in alike)
    rows = [
        [part.name, f"{part.size:,}", f"{means[part]:.1%}"] for part in sorted(means, key=means.__getitem__)
    ]
    return [
        markdown_text(
            f"These are {whose}. Over {counted(len(alike), 'model')}, {score_name(result)} is "
            f"{overall:.1%} on all the items."
        ),
        _table(["Subdomain", "Items", "Mean score"], rows),
    ]


def _doubts(content: ReportContent, pairs: Sequence[PairContent]) -> list[str]:
    """The section on items whose key is doubted, or that are flawed."""
    doubts = content.doubts.get(pairs[0].result.benchmark)
    if doubts is None:
        return ["They are not listed for a private benchmark, or before it has been audited."]
    items = {item.id: item for name in {pair.item_set for pair in pairs} for item in content.item_sets[name]}
    rows = [
        [
            row["item_id"],
            items[row["item_id"]].question[:200] if row["item_id"] in items else "",
            row.get("flaw", "").replace("_", " ")
            or f"key {letter(row['answer'])}, models say {letter(row['suggested'])}",
            f"{row['agreeing']} of {row['voting']}" if "voting" in row else "",
        ]
        for row in doubts
    ]
    if not rows:
        return ["None was found. Doubting a key takes two independent models that are well above chance."]
    return [
        "The first of the keys that strong models agree against, and of the flawed items. The keys were "
        "doubted by models, and not checked by people.",
        _table(["Item", "Question", "Doubt", "Votes"], rows),
    ]
