"""Which model each log is of, and which logs are repeats of one run."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers.logs import Log
from harmony_assets.pipeline import mlflow_models
from harmony_assets.pipeline.models import folder_model
from harmony_assets.pipeline.names import safe_name, unique_name
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store import names
from harmony_assets.text import some
from harmony_assets.tracking.links import is_mlflow_uri

_LISTED = 12


def with_models(
    session: Session, logs: Sequence[Log], wanted: Sequence[str]
) -> tuple[list[Log], dict[str, Model]]:
    """The chosen logs, each under its model's name in the workspace, and the models by name."""
    chosen, models, by_text = _select_models(logs, wanted), names.models(session.store), {}
    renamed = len({log.model for log in logs}) == 1 and bool(wanted)
    for text in dict.fromkeys(log.model for log in chosen):
        model = by_text[text] = find_model(session, text or "", models, typed=renamed)
        models[model.name] = model
    return [replace(log, model=by_text[log.model].name) for log in chosen], models


def _select_models(logs: Sequence[Log], wanted: Sequence[str]) -> list[Log]:
    """The logs to import. `wanted` names the model of logs that have one or none, or picks among several."""
    logged = list(dict.fromkeys(log.model for log in logs))
    if len(logged) == 1 and len(wanted) == 1:
        return [replace(log, model=wanted[0]) for log in logs]
    if not wanted:
        if nameless := [log for log in logs if not log.model]:
            raise HarmonyError(
                f"{nameless[0].origin} does not say which model it is of.\nImport it with --model NAME."
            )
        return list(logs)
    known = [name for name in logged if name]
    chosen = {_matching_model(known, text, logs[0].origin) for text in wanted}
    return [log for log in logs if log.model in chosen]


def _matching_model(models: list[str], text: str, origin: str) -> str:
    """The one logged model that `text` names, with or without its organization."""
    matches = [text] if text in models else [name for name in models if name.endswith(f"/{text}")]
    if len(matches) == 1:
        return matches[0]
    close = matches or difflib.get_close_matches(text, models, n=2)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"They are {some(models, _LISTED)}."
    raise HarmonyError(
        f'The results at {origin} have no model "{text}", and -m renames only a log of one model.\n{hint}'
    )


def find_model(session: Session, text: str, known: dict[str, Model], *, typed: bool) -> Model:
    """The workspace's model for a name, or a new one that has no weights.

    Nothing is downloaded or loaded. Only what a person `typed` may lead to MLflow or a folder.
    """
    if typed and is_mlflow_uri(text):
        return mlflow_models.attachable(session, text)
    if typed and text not in known and Path(text).expanduser().is_dir():
        return folder_model(session, text)
    if existing := known.get(text) or next((model for model in known.values() if model.source == text), None):
        return existing
    identity = content_id("name", text)
    name = unique_name(safe_name(text), identity, {key: model.checkpoint_id for key, model in known.items()})
    return known.get(name) or Model(name, None, identity)


def latest(logs: Sequence[Log], benchmark: str, notes: list[str]) -> list[Log]:
    """Each model's latest run."""
    runs: dict[str | None, list[Log]] = defaultdict(list)
    for log in logs:
        runs[log.model].append(log)
    chosen = []
    for model, its_runs in runs.items():
        *others, last = sorted(its_runs, key=lambda log: log.finished or "")
        if others and (others[-1].finished or "") == (last.finished or ""):
            if others[-1].items != last.items:
                raise HarmonyError(
                    f"{others[-1].origin} and {last.origin} are two runs of {model} on {benchmark}, and do "
                    "not say which is the later.\nGive the path of one."
                )
        elif others:
            notes.append(
                f"{model} has {len(its_runs)} runs on {benchmark}. The latest is taken ({last.finished}): "
                "give a file's path for another."
            )
        chosen.append(last)
    return chosen
