"""Harmony: how evenly a language model's accuracy spreads over a benchmark's subdomains.

The names here are the public API. Each is imported on first use, so that `harmony(...)` needs neither
torch nor Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harmony_assets.errors import HarmonyError

if TYPE_CHECKING:
    from harmony_assets.api import compare, import_results, leaderboard, place, results, score
    from harmony_assets.callback import HarmonyCallback
    from harmony_assets.comparison_records import Comparison
    from harmony_assets.defs.definitions import dagster_definitions
    from harmony_assets.measure import harmony
    from harmony_assets.method.assessment import Harmony
    from harmony_assets.records import Result

__all__ = [
    "Comparison",
    "Harmony",
    "HarmonyCallback",
    "HarmonyError",
    "Result",
    "compare",
    "dagster_definitions",
    "harmony",
    "import_results",
    "leaderboard",
    "place",
    "results",
    "score",
]

_HOMES = {
    "Comparison": "comparison_records",
    "Harmony": "method.assessment",
    "HarmonyCallback": "callback",
    "Result": "records",
    "compare": "api",
    "dagster_definitions": "defs.definitions",
    "harmony": "measure",
    "import_results": "api",
    "leaderboard": "api",
    "place": "api",
    "results": "api",
    "score": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
