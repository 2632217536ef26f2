"""A pair's result, as the store hands it to people, MLflow and the UIs."""

import dataclasses
from dataclasses import dataclass
from typing import Any

Interval = tuple[float, float]


@dataclass(frozen=True)
class SubdomainResult:
    """How a checkpoint does on one subdomain."""

    number: int  # from 0; the `subdomain` column of the views
    name: str
    size: int
    score: float
    interval: Interval
    weak: bool  # significantly and materially below the mean
    keywords: tuple[str, ...]
    typical_items: tuple[str, ...]  # item ids


@dataclass(frozen=True)
class Result:
    """A checkpoint on a benchmark. An undefined figure is None, and `reason` says why."""

    model: str
    benchmark: str
    n: int
    accuracy: float
    stderr: float | None
    metrics: dict[str, float]
    harmony: float | None
    k: int | None
    balance: float | None
    spread: float | None
    verdict: str
    reason: str
    p_value: float | None
    items_needed: int | None
    harmony_interval: Interval | None
    chance_band: Interval | None
    stability: float | None
    refit_range: Interval | None
    weakest: str | None
    weakest_score: float | None
    weakest_interval: Interval | None
    flags: dict[str, str]  # what to keep in mind, a sentence each
    chance: float | None
    ties: int
    truncated: int
    accuracy_metric: str
    metric: str  # the score that Harmony and the subdomains' scores are measured on
    subdomain_source: str
    protocol: str
    precision: str | None
    checkpoint: str
    settings: dict[str, Any]
    result_id: str
    scored_at: str
    subdomains: tuple[SubdomainResult, ...]
    by_group: "Result | None" = None  # the same scores, over the groups that came with the data

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        return dataclasses.asdict(self)

    @property
    def weakest_first(self) -> list[SubdomainResult]:
        return sorted(self.subdomains, key=lambda subdomain: subdomain.score)


@dataclass(frozen=True)
class Model:
    """A named checkpoint. The name is its partition key and its `model` in every view."""

    name: str
    source: str | None  # where its weights are; None if only its scores are known
    checkpoint_id: str
    family: str | None = None
    parameters: int | None = None
    revision: str | None = None
