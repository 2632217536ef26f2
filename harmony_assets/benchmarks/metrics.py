"""From the choices' log-likelihoods to an item's scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

CHOICE_METRICS = ("acc", "acc_norm", "acc_bytes", "acc_tokens", "acc_pmi", "p_correct")
OPEN_METRICS = ("exact_match", "f1", "numeric")
METRICS = (*CHOICE_METRICS, *OPEN_METRICS)


@dataclass(frozen=True)
class Mark:
    """An item's score under one metric, and the choice that the model made under it."""

    value: float
    prediction: int | None = None  # None where several choices tie
    tied: bool = False


def mark_choices(
    log_likelihoods: Sequence[float],
    answers: Sequence[str],
    right: int,
    token_counts: Sequence[int] = (),
    unconditional: Sequence[float] = (),
) -> dict[str, Mark]:
    """`answers` are the choices' texts without a leading space; `right` indexes them."""
    marks = {"acc": _pick(log_likelihoods, right)}
    lengths = {
        "acc_norm": [len(text) for text in answers],
        "acc_bytes": [len(text.encode()) for text in answers],
        "acc_tokens": token_counts,
    }
    for name, sizes in lengths.items():
        if sizes:
            marks[name] = _pick(
                [value / max(1, size) for value, size in zip(log_likelihoods, sizes, strict=True)], right
            )
    if unconditional:
        marks["acc_pmi"] = _pick(
            [value - alone for value, alone in zip(log_likelihoods, unconditional, strict=True)], right
        )
    weights = [math.exp(value - max(log_likelihoods)) for value in log_likelihoods]
    return marks | {"p_correct": replace(marks["acc"], value=weights[right] / sum(weights))}


def _pick(values: Sequence[float], right: int) -> Mark:
    best = [index for index, value in enumerate(values) if value == max(values)]
    return Mark((right in best) / len(best), best[0] if len(best) == 1 else None, len(best) > 1)
