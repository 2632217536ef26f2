"""One item's results by a task's own filters and metrics, and which of those Harmony can use."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

_VOTING = ("take_first_k", "majority_vote")


@dataclass(frozen=True)
class Result:
    """An item's value under one metric and filter."""

    metric: str  # as lm-eval names it
    value: Any
    answer: str | None  # what the filter found in a written reply

    @property
    def is_score(self) -> bool:
        return isinstance(self.value, Real | np.bool_) and 0 <= float(self.value) <= 1


def results(built: Any, doc: dict[str, Any], outputs: Sequence[Any]) -> dict[str, Result]:
    """An item's results by Harmony's names for them. It has one output for each of its requests."""
    from lm_eval.api.instance import Instance

    requests = [Instance(built.OUTPUT_TYPE, doc, (), at, resps=[output]) for at, output in enumerate(outputs)]
    found = {}
    for chain in built._filters:
        if chain.name in voting_filters(built):
            continue
        chain.apply(requests)
        filtered = [request.filtered_resps[chain.name] for request in requests]
        answer = _answer(filtered[0], chain)
        for metric, value in built.process_results(doc, filtered).items():
            name = f"{metric}_{chain.name}" if len(built._filters) > 1 else metric
            found[_plain(name)] = Result(metric, value, answer)
    return found


def voting_filters(built: Any) -> list[str]:
    """The filters that need several responses to an item."""
    chains = built.config.filter_list or () if built.config.repeats > 1 else ()
    return [chain["name"] for chain in chains if any(step["function"] in _VOTING for step in chain["filter"])]


def usable(built: Any, trials: Sequence[dict[str, Result]]) -> dict[str, str | None]:
    """For each metric that the trials gave, why it cannot be used, or None if it can.

    It must be the mean of a score from 0 to 1 that every item has, with 1 the best.
    """
    verdicts: dict[str, str | None] = {}
    for name, result in {name: result for trial in trials for name, result in trial.items()}.items():
        pooling = getattr(built.aggregation().get(result.metric), "__name__", "mean")
        if pooling not in ("mean", "nanmean"):
            verdicts[name] = "no mean over items"
        elif not all(name in trial and trial[name].is_score for trial in trials):
            verdicts[name] = "not from 0 to 1 for every item"
        else:
            verdicts[name] = (
                "lower is better" if built.higher_is_better().get(result.metric) is False else None
            )
    declared = list(built._metric_fn_list)
    metrics = {name: result.metric for trial in trials for name, result in trial.items()}
    order = {name: declared.index(own) if own in declared else len(declared) for name, own in metrics.items()}
    return dict(sorted(verdicts.items(), key=lambda pair: order[pair[0]]))


def _answer(filtered: Any, chain: Any) -> str | None:
    """What a chain of filters left of a reply. None if that is nothing, or its word for no match."""
    fallbacks = {"", "[invalid]", *(str(step.keywords.get("fallback", "")) for step in chain.filters)}
    text = ", ".join(map(str, filtered)) if isinstance(filtered, list) else str(filtered).strip()
    return None if filtered is None or text.lower() in {word.lower() for word in fallbacks} else text


def _plain(name: str) -> str:
    """A metric's name as a slug can hold it.

    >>> _plain("pass@1_first try")
    'pass_at_1_first_try'
    """
    return "".join(char if char.isalnum() or char == "-" else "_" for char in name.replace("@", "_at_"))
