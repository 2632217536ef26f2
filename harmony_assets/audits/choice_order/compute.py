"""Ask a sample under each rotation of its choices, and say whether the answers follow the positions."""

from string import ascii_uppercase

import numpy as np

from harmony_assets.analysis.subject import Subject
from harmony_assets.audits.choice_order.stats import (
    Bias,
    Consistency,
    Rotated,
    consistency,
    key_bias,
    model_bias,
)
from harmony_assets.audits.variants import float_cells, p_text
from harmony_assets.audits.variants.choices import Order, find_references, reordered, rotations
from harmony_assets.audits.variants.formats import shown_together
from harmony_assets.audits.variants.passes import Sample, Variant, metric_values
from harmony_assets.audits.variants.stats import ALPHA, Range, score_range
from harmony_assets.findings import Cell, Findings, Table
from harmony_assets.method.arrays import Floats

_SEPARATE = (
    "This pair scores each choice separately, so their order cannot matter to its score. "
    "These figures are for the choices shown together, with letters."
)


_LISTED = "This pair scores each choice's text after listing them all. These figures are for their letters."


def _variants(sample: Sample, orders: list[list[Order]]) -> list[Variant]:
    """A variant for each rotation. An item with fewer rotations than others starts its round again."""
    protocol = shown_together(sample.protocol)
    return [
        Variant(
            f"rotation {step}",
            protocol,
            tuple(
                reordered(item, own[step % len(own)]) for item, own in zip(sample.items, orders, strict=True)
            ),
        )
        for step in range(max(map(len, orders)))
    ]


def cost(subject: Subject) -> str:
    sample = Sample(subject)
    return sample.cost(_variants(sample, [rotations(item) for item in sample.items]))


def compute(subject: Subject) -> Findings:
    sample, metric = Sample(subject), subject.pair.accuracy_metric
    orders = [rotations(item) for item in sample.items]
    answers = [sample.answers(variant) for variant in _variants(sample, orders)]
    scores = np.column_stack([metric_values(given, metric) for given in answers])
    rotated = [
        Rotated(own, [given[place].marks[metric].prediction for given in answers[: len(own)]])
        for place, own in enumerate(orders)
    ]
    rng = np.random.default_rng(subject.settings.seed)
    counts = np.array([len(item.choices) for item in subject.items])
    movable, families = _movable(rotated), sample.families[[len(own) > 1 for own in orders]]
    spread, same = score_range(scores, sample.families, rng), consistency(movable, families, rng)
    bias = model_bias(movable, int(counts.max()), families, rng)
    key = key_bias(np.array([item.answer for item in subject.items]), counts, subject.families, rng)
    summary = _summary_cells(scores, rotated) | {
        "range_p_value": spread.p_value,
        "consistency_p_value": same.p_value,
        "model_favours": _favourite(bias),
        "model_p_value": bias.p_value if bias else None,
        "key_favours": _favourite(key),
        "key_p_value": key.p_value,
    }
    return Findings(
        (
            _conclusion(spread, same, bias),
            *_protocol_notes(sample),
            _test_sentence(spread, same, scores.shape[1]),
            _key_sentence(key, subject.pair.n),
            *_reference_notes(sample, rotated),
            *sample.notes(answers),
        ),
        {
            "choice_orders": [subject.key | {"items": len(scores), "rotations": scores.shape[1]} | summary],
            "rotation_scores": [
                subject.key | {"rotation": step, "accuracy": accuracy}
                for step, accuracy in enumerate(scores.mean(axis=0).tolist())
            ],
            "choice_positions": _positions(subject, bias, key),
            "subdomain_choice_orders": [
                cells | _summary_cells(scores[places], [rotated[place] for place in places])
                for cells, places in sample.subdomains
            ],
        },
        float_cells(summary),
    )


def _movable(items: list[Rotated]) -> list[Rotated]:
    return [item for item in items if len(item.orders) > 1]


def _summary_cells(scores: Floats, items: list[Rotated]) -> dict[str, Cell]:
    """Accuracy and consistency of some items. `scores` has shape (items, rotations)."""
    means, movable = scores.mean(axis=0), _movable(items)
    rounds = [row[: len(item.orders)].mean() for row, item in zip(scores, items, strict=True)]
    return {
        "accuracy": float(means[0]),
        "accuracy_low": float(means.min()),
        "accuracy_high": float(means.max()),
        "mean_accuracy": float(np.mean(rounds)),
        "always_right": float((scores == 1).all(axis=1).mean()),
        "consistent": float(np.mean([item.is_consistent for item in movable])) if movable else None,
        "consistent_by_chance": float(np.mean([item.chance for item in movable])) if movable else None,
    }


def _positions(subject: Subject, bias: Bias | None, key: Bias) -> Table:
    return [
        subject.key
        | {"position": ascii_uppercase[at]}
        | {
            "model_share": float(bias.shares[at]) if bias else None,
            "model_expected": float(bias.expected[at]) if bias else None,
        }
        | {"key_share": float(key.shares[at]), "key_expected": float(key.expected[at])}
        for at in range(len(key.shares))
    ]


def _favourite(bias: Bias | None) -> str | None:
    """The letter of the position that is clearly favoured, if there is one."""
    return ascii_uppercase[bias.favourite] if bias and bias.p_value <= ALPHA else None


def _excess(bias: Bias) -> str:
    at = bias.favourite
    return f"{bias.shares[at]:.0%} of its answers, against {bias.expected[at]:.0%}; {p_text(bias.p_value)}"


def _conclusion(spread: Range, same: Consistency, bias: Bias | None) -> str:
    if bias is None:
        return "The model gives the letters the same likelihood in every item, so it picks no choice."
    leaning = f"shows no clear bias toward a position ({p_text(bias.p_value)})"
    if letter := _favourite(bias):
        leaning = f"favours position {letter} ({_excess(bias)})"
    accuracy = (
        f"runs from {spread.low:.1%} to {spread.high:.1%}"
        if spread.high > spread.low
        else f"stays at {spread.low:.1%}"
    )
    return (
        f"With lettered choices the model {leaning}, and as they rotate it keeps its answer on "
        f"{same.share:.0%} of the items and its accuracy {accuracy}."
    )


def _test_sentence(spread: Range, same: Consistency, count: int) -> str:
    return (
        f"Guessing would be consistent on {same.chance:.1%} of the items, and the model is "
        f"{'above' if same.p_value <= ALPHA else 'not clearly above'} that ({p_text(same.p_value)}). "
        f"Accuracy's range over the {count} rotations is {'beyond' if spread.p_value <= ALPHA else 'within'} "
        f"what noise would give ({p_text(spread.p_value)})."
    )


def _key_sentence(key: Bias, count: int) -> str:
    if letter := _favourite(key):
        return f"Over all {count:,} items, the answer key favours position {letter} ({_excess(key)})."
    return f"Over all {count:,} items, the answer key favours no position clearly ({p_text(key.p_value)})."


def _protocol_notes(sample: Sample) -> list[str]:
    if sample.protocol.style in ("lettered", "written"):
        return []
    return [_LISTED if "{choices}" in sample.protocol.template else _SEPARATE]


def _reference_notes(sample: Sample, rotated: list[Rotated]) -> list[str]:
    references = [find_references(item) for item in sample.items]
    counts = {
        "with a choice held in place, such as “none of the above”": sum(
            bool(refs.by_place or refs.held) for refs in references
        ),
        "with letters rewritten, as in “both A and B”": sum(bool(refs.by_letter) for refs in references),
        "in which nothing can move": len(rotated) - len(_movable(rotated)),
        "with a tie, which counts as inconsistent": sum(None in item.picks for item in rotated),
    }
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    return [f"Items: {'; '.join(parts)}."] if parts else []
