"""From the choices' log-likelihoods to an item's scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

METRICS = ("acc", "acc_norm", "p_correct")


@dataclass(frozen=True)
class Mark:
    """An item's score under one metric, and the choice that the model made under it."""

    value: float
    prediction: int | None = None  # None where several choices tie
    tied: bool = False


def mark_choices(log_likelihoods: Sequence[float], answers: Sequence[str], right: int) -> dict[str, Mark]:
    """`answers` are the scored texts without their leading space; `right` indexes them."""
    per_character = [value / max(1, len(text)) for value, text in zip(log_likelihoods, answers, strict=True)]
    plain = _pick(log_likelihoods, right)
    weights = [math.exp(value - max(log_likelihoods)) for value in log_likelihoods]
    return {
        "acc": plain,
        "acc_norm": _pick(per_character, right),
        "p_correct": Mark(weights[right] / sum(weights), plain.prediction, plain.tied),
    }


def _pick(values: Sequence[float], right: int) -> Mark:
    best = [index for index, value in enumerate(values) if value == max(values)]
    return Mark((right in best) / len(best), best[0] if len(best) == 1 else None, len(best) > 1)
