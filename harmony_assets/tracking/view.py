"""The saved view in which MLflow's table of runs has each benchmark's accuracy and Harmony."""

import json
import re
from collections.abc import Iterable

from harmony_assets.presentation.words import HARMONY_MEANS
from harmony_assets.tracking.content import LONGEST_TAG

_KEY = "harmony"
TAG = f"mlflow.sharedViewState.{_KEY}"  # an experiment's, as MLflow's own Share button writes it
DESCRIPTION = (
    f"A run for each scored checkpoint. {HARMONY_MEANS} "
    "The tag “reason” says in a sentence where a checkpoint is weak."
)
_DATASET = "attributes.`Dataset`"
_FEW = 2  # benchmarks, beside which there is room for words


def view_address(server: str, experiment_id: str) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={_KEY}"
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?{query}"


def with_benchmarks(view: str | None, slugs: Iterable[str]) -> str:
    """The tag's value, with columns for these benchmarks after those it has, for as many as fit."""
    had = re.findall(r"metrics\.`accuracy/([^`]+)`", view or "")
    shown = list(dict.fromkeys([*had, *slugs]))
    while len((value := _view(shown)).encode()) > LONGEST_TAG:
        shown.pop()
    return value


def _view(slugs: list[str]) -> str:
    kinds = [("metrics", "accuracy"), ("metrics", "harmony")]
    kinds += [("tags", "verdict"), ("tags", "weakest_spot")] if len(slugs) <= _FEW else []
    figures = [f"{kind}.`{name}/{slug}`" for slug in slugs for kind, name in kinds]
    view = {
        "selectedColumns": [_DATASET, *figures],
        "columnOrder": [*figures[:2], _DATASET, *figures[2:]],  # or the duration would come first
        "columnWidths": {column: 7 * len(column) - 45 for column in figures},  # pixels, for its whole name
    }
    return json.dumps(view, ensure_ascii=False)
