"""The conditions of scoring that two results must share before their models can be compared."""

import json

from harmony_assets.models.base import PRECISIONS
from harmony_assets.store.results import ScoredPair


def conditions(pair: ScoredPair) -> dict[str, tuple[object, str]]:
    """By aspect, the value that must be equal in both results, and the words that show it."""
    settings = json.loads(pair.pass_settings)
    return {
        "items or answers": (pair.item_set_id, f"{pair.n:,} items"),
        "protocols": ((pair.protocol, pair.fingerprint), pair.protocol),
        "metrics": ((pair.metric, pair.accuracy_metric), pair.metric),
        "precisions": (pair.precision, pair.precision or "unknown"),
        "values of max_length": (
            settings.get("max_length"),
            str(settings.get("max_length") or "the model's"),
        ),
        "ways of marking": (
            json.dumps(settings.get("marking")),
            f"version {settings.get('marking', {}).get('version', 1)}",
        ),
        "versions of the pass": (settings.get("version"), str(settings.get("version", "unknown"))),
    }


def mismatch(first: ScoredPair, second: ScoredPair) -> str | None:
    """A message that names the first condition in which two results differ; None if they share all."""
    theirs = conditions(second)
    for aspect, (identity, shown) in conditions(first).items():
        if identity != theirs[aspect][0]:
            detail = f" ({shown} and {theirs[aspect][1]})" if shown != theirs[aspect][1] else ""
            way_out = "Score both the same way."
            if aspect == "precisions" and first.precision in PRECISIONS and second.precision in PRECISIONS:
                way_out = f"Score both with --precision {first.precision}."
            return (
                f"{first.model} and {second.model} were scored on {first.benchmark} with different "
                f"{aspect}{detail}.\n{way_out}"
            )
    return None
