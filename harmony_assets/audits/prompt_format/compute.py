"""Ask a sample under each layout of the prompt, and say how far scores and the order of models move."""

from string import ascii_uppercase
from typing import Any

import numpy as np

from harmony_assets.analysis.subject import Subject
from harmony_assets.audits.prompt_format import other_models
from harmony_assets.audits.variants import difference_text, float_cells, p_text
from harmony_assets.audits.variants.choices import References, find_references
from harmony_assets.audits.variants.formats import formats, scored_separately, shown_together
from harmony_assets.audits.variants.passes import Answer, Sample, Variant, metric_values, sample_id
from harmony_assets.audits.variants.stats import ALPHA, Range, difference_cells, score_range
from harmony_assets.findings import Cell, Findings, Table
from harmony_assets.method.arrays import Floats
from harmony_assets.method.entropy import harmony_value
from harmony_assets.store.results import load_outcome
from harmony_assets.text import some

_TOGETHER, _SEPARATELY = "choices shown together", "choices scored separately"


def _variants(sample: Sample) -> list[Variant]:
    """The pair's own format, then the other layouts, and last the other style of giving the choices."""
    own, items = sample.protocol, sample.items
    protocols = formats(own, items)
    if own.style == "lettered" and not own.by_letters:
        protocols[_SEPARATELY] = scored_separately(own)
    elif not (own.generation or own.by_letters) and all(
        len(item.choices) <= len(ascii_uppercase) for item in (*items, *own.examples)
    ):
        protocols[_TOGETHER] = shown_together(own)
    return [Variant(name, protocol, items) for name, protocol in protocols.items()]


def cost(subject: Subject) -> str:
    sample = Sample(subject)
    return sample.cost(_variants(sample))


def compute(subject: Subject) -> Findings:
    sample = Sample(subject)
    variants = _variants(sample)
    answers = [sample.answers(variant) for variant in variants]
    rows = [
        _row(sample, variant, given, answers[0]) for variant, given in zip(variants, answers, strict=True)
    ]
    layouts = [row for row in rows if row["kind"] == "format"]
    scores = np.column_stack(
        [metric_values(given, subject.pair.accuracy_metric) for given in answers[: len(layouts)]]
    )
    spread = score_range(scores, sample.families, np.random.default_rng(subject.settings.seed))
    harmonies = [row["harmony"] for row in layouts if row["harmony"] is not None]
    orders = order_rows(subject, rows)
    summary: dict[str, Cell] = {
        "accuracy": rows[0]["accuracy"],
        "accuracy_low": spread.low,
        "accuracy_high": spread.high,
        "noise_range": spread.noise,
        "p_value": spread.p_value,
        "harmony_low": min(harmonies, default=None),
        "harmony_high": max(harmonies, default=None),
    }
    counts: dict[str, Cell] = {
        "items": len(scores),
        "formats": len(layouts),
        "sensitive": spread.p_value <= ALPHA,
    }
    return Findings(
        (
            _conclusion(spread, layouts),
            _harmony_sentence(harmonies),
            *_style_sentences(sample, rows[-1]),
            order_sentence(orders),
            *sample.notes(answers),
        ),
        {
            "format_ranges": [subject.key | counts | summary],
            "format_scores": rows,
            "subdomain_format_ranges": _by_subdomain(sample, scores),
            "format_orders": orders,
        },
        float_cells(summary),
    )


def _row(sample: Sample, variant: Variant, answers: list[Answer], own: list[Answer]) -> dict[str, Any]:
    pair = sample.subject.pair
    return sample.subject.key | {
        "format": variant.name,
        "kind": "format" if variant.protocol.style == sample.protocol.style else "style",
        "template": None if pair.private else variant.protocol.template,
        "items": len(answers),
        "accuracy": float(metric_values(answers, pair.accuracy_metric).mean()),
        **difference_cells(
            metric_values(own, pair.accuracy_metric),
            metric_values(answers, pair.accuracy_metric),
            sample.families,
        ),
        "harmony": _harmony(sample, metric_values(answers, pair.metric)),
        "checkpoint": sample.record.checkpoint_id,
        "sample": sample_id(sample.subject),
    }


def _harmony(sample: Sample, scores: Floats) -> float | None:
    """Harmony of the sample's scores on the pair's subdomains. None unless it reaches two of them."""
    subject, parts = sample.subject, [places for _, places in sample.subdomains]
    if len(parts) < 2:
        return None
    settings = load_outcome(subject.session.store, subject.pair.result_id).settings["statistics"]
    sizes, means = np.array([len(part) for part in parts]), np.array([scores[part].mean() for part in parts])
    return float(harmony_value(sizes, means, settings["bandwidth"]))


def _by_subdomain(sample: Sample, scores: Floats) -> Table:
    """Each subdomain's range. The p-values are multiplied by the number of subdomains."""
    rng, rows = np.random.default_rng(sample.subject.settings.seed), []
    for cells, places in sample.subdomains:
        spread = score_range(scores[places], sample.families[places], rng)
        figures: dict[str, Cell] = {
            "accuracy": float(scores[places, 0].mean()),
            "accuracy_low": spread.low,
            "accuracy_high": spread.high,
            "p_value": min(1.0, spread.p_value * len(sample.subdomains)),
        }
        rows.append(cells | figures)
    return rows


def _conclusion(spread: Range, rows: list[dict[str, Any]]) -> str:
    if spread.high - spread.low < 1e-12:
        return f"Accuracy is {spread.low:.1%} under all {len(rows)} formats."
    worst, best = (pick(rows, key=lambda row: row["accuracy"])["format"] for pick in (min, max))
    verdict = "more than noise would give" if spread.p_value <= ALPHA else "which noise alone could give"
    return (
        f"Over {len(rows)} formats, accuracy runs from {spread.low:.1%} ({worst}) to {spread.high:.1%} "
        f"({best}), {verdict} (up to {100 * spread.noise:.1f} points; {p_text(spread.p_value)})."
    )


def _harmony_sentence(harmonies: list[float]) -> str:
    if not harmonies:
        return "Harmony is undefined here, since the sample does not reach two subdomains."
    return (
        f"On the pair's subdomains, Harmony runs from {min(harmonies):.3f} to {max(harmonies):.3f}. "
        "A sample's H is not the full run's: with fewer items, noise lowers it and widens its range."
    )


def _style_sentences(sample: Sample, row: dict[str, Any]) -> list[str]:
    if row["kind"] != "style":
        return []
    nothing = References(frozenset(), frozenset(), frozenset())
    referring = sum(find_references(item) != nothing for item in sample.items)
    sentence = (
        f"With the {row['format']}, accuracy is {row['accuracy']:.1%} ({difference_text(row)}). "
        "That is another task, so it is not part of the range."
    )
    if referring:
        sentence += f" Items with a choice that speaks of the others, and means little alone: {referring:,}."
    return [sentence]


def order_rows(subject: Subject, rows: list[dict[str, Any]]) -> Table:
    """The pair's lead over each other model across the formats. `rows` has its own, as scored first."""
    orders: Table = []
    for model, theirs in other_models(subject).items():
        leads: dict[str, list[float]] = {"format": [], "style": []}
        for row in rows:
            if row["format"] in theirs:
                leads[row["kind"]].append(round(row["accuracy"] - theirs[row["format"]], 12))
        low, high = min(leads["format"]), max(leads["format"])
        orders.append(
            {
                **subject.key,
                "other_model": model,
                "lead": leads["format"][0],
                "lead_low": low,
                "lead_high": high,
                "swaps": low < 0 < high,
                "style_lead": next(iter(leads["style"]), None),
            }
        )
    return orders


def order_sentence(orders: list[dict[str, Any]]) -> str:
    """Say whether a format decides which of two models is ahead."""
    if not orders:
        return (
            "No other model has had this audit on the same sample, so there is no order of models to check."
        )
    others = orders[0]["other_model"] if len(orders) == 1 else f"the {len(orders)} other models audited"
    swapped = [
        f"{row['other_model']} (from {-100 * row['lead_low']:.1f} points behind "
        f"to {100 * row['lead_high']:.1f} ahead)"
        for row in orders
        if row["swaps"]
    ]
    sentence = f"No format reverses its order against {others}."
    if swapped:
        sentence = f"The format decides its order against {some(swapped, 3)}. These leads are not tested."
    if restyled := [row["other_model"] for row in orders if row["lead"] * (row["style_lead"] or 0) < 0]:
        sentence += f" The other way of giving the choices reverses it against {some(restyled, 3)}."
    return sentence
