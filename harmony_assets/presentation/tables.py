"""Results as rows of plain values."""

from harmony_assets.records import Interval, Result

Cell = str | int | float | bool


def subdomain_rows(result: Result) -> list[dict[str, Cell]]:
    """The weakest first."""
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


def number(value: float | None, form: str = ".3f") -> str:
    return "–" if value is None else format(value, form)


def span(interval: Interval | None, form: str = ".2f") -> str:
    return "–" if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def score_name(result: Result) -> str:
    """What the subdomains' scores are."""
    return "accuracy" if result.metric == result.accuracy_metric else result.metric
