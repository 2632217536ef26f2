"""Which model each log is of, and which logs are repeats of one run."""

import difflib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from harmony_assets.store.passes import find_import, imported_models
from harmony_assets.text import some
from harmony_assets.tracking.links import is_mlflow_uri

_LISTED = 12
_APART = "~"  # between a model's name and what sets one of its runs apart


@dataclass(frozen=True)
class _Setup:
    """How a run was set up. A model's runs are repeats only if this is the same."""

    protocol: str
    fingerprint: str
    settings: Mapping[str, str] | None  # None: stored by a release that kept none
    finished: str | None = None  # of a stored run

    @classmethod
    def of(cls, log: Log) -> "_Setup":
        return cls(log.protocol, log.fingerprint, log.settings)

    def admits(self, other: "_Setup") -> bool:
        return self.fingerprint == other.fingerprint and self.settings in (None, other.settings)

    def against(self, other: "_Setup") -> list[str]:
        """What it has that the other has not, such as 5shot or dtype=float16."""
        if parts := [part for part in self.protocol.split(".") if part not in other.protocol.split(".")]:
            return parts[:1]
        if self.protocol != other.protocol or other.settings is None:
            return []
        differing = sorted((self.settings or {}).items() - other.settings.items())
        return [f"{path.rpartition('.')[2]}={value}" for path, value in differing][:2]


def with_models(
    session: Session, logs: Sequence[Log], wanted: Sequence[str]
) -> tuple[list[Log], dict[str, Model]]:
    """The chosen logs, each under its model's name in the workspace, and the models by name."""
    wanted = [_as_logged(text, logs) for text in wanted]
    chosen, models, by_text = _select_models(logs, wanted), names.models(session.store), {}
    renamed = len({log.model for log in logs}) == 1 and bool(wanted)
    given = renamed and chosen[0].model != logs[0].model
    for text in dict.fromkeys(log.model for log in chosen):
        model = by_text[text] = find_model(session, text or "", models, typed=renamed)
        models[model.name] = model
    return [replace(log, model=by_text[log.model].name, model_given=given) for log in chosen], models


def _as_logged(text: str, logs: Sequence[Log]) -> str:
    """A name such as org/m~5shot stands for org/m where the logs hold several setups of that model."""
    model = text.rpartition(_APART)[0]
    setups = {(log.task, _key(log)) for log in logs if log.model == model}
    return model if len(setups) > len(dict(setups)) else text


def _key(log: Log) -> str:
    """An id of the run's setup."""
    return content_id(log.fingerprint, dict(log.settings))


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
    fitting = [name for name in models if name.endswith(f"/{text}") or safe_name(name) == text]
    matches = [text] if text in models else fitting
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
    identity = content_id("name", text)
    existing = known.get(text) or next((model for model in known.values() if model.source == text), None)
    # The name "a-b" may have been made of a log's "a b", which is another model.
    if existing and (typed or existing.source or existing.checkpoint_id == identity):
        return existing
    name = unique_name(safe_name(text), identity, {key: model.checkpoint_id for key, model in known.items()})
    return known.get(name) or Model(name, None, identity)


def distinct_runs(
    session: Session, slug: str, logs: Sequence[Log], models: dict[str, Model], notes: list[str]
) -> list[tuple[Model, Log]]:
    """One log for each model and setup on a benchmark. A model's further setups are added to `models`."""
    repeats: dict[str, dict[str, list[Log]]] = defaultdict(lambda: defaultdict(list))
    for log in logs:
        repeats[log.model or ""][_key(log)].append(log)
    runs, imported = [], imported_models(session.store, slug)
    for model, setups in repeats.items():
        own = [_latest(its_logs, slug, notes) for its_logs in setups.values()]
        if own[0].model_given and len(own) > 1:
            raise HarmonyError(
                f"{own[0].origin} and {own[1].origin} hold runs that were set up differently, and -m names "
                "one.\nLeave -m out to keep each under a name of its own, or give the path of one run's file."
            )
        stored = {
            name: _Setup(old.record.protocol, old.record.fingerprint, old.settings, old.finished)
            for name in imported
            if (name == model or name.startswith(model + _APART))
            and (old := find_import(session.store, name, slug))
        }
        for name, log in _named(model, own, {} if own[0].model_given else stored).items():
            if name != model:
                notes.append(
                    f"{model} has runs on {slug} that were set up differently, so that of {log.origin} is "
                    f"kept as {name}."
                )
            found = models[model] if name == model else find_model(session, name, models, typed=False)
            models[found.name] = found
            runs.append((found, replace(log, model=found.name)))
    return runs


def _named(model: str, runs: Sequence[Log], stored: Mapping[str, _Setup]) -> dict[str, Log]:
    """A model's runs by name. A stored setup keeps its name, and a new one's says how it differs."""
    named: dict[str, Log] = {}
    new = []
    times = {old.finished for old in stored.values()}  # a run stored without settings is known by its time
    for log in sorted(runs, key=lambda log: (log.finished in times, log.finished or ""), reverse=True):
        same = (name for name, old in stored.items() if name not in named and old.admits(_Setup.of(log)))
        if name := next(same, None):
            named[name] = log
        else:
            new.append(log)
    taken = {**stored, **{name: _Setup.of(log) for name, log in named.items()}}
    for log in reversed(new):
        own = _Setup.of(log)
        others = [*taken.values(), *(_Setup.of(other) for other in new if other is not log)]
        label = "+".join(dict.fromkeys(word for other in others for word in own.against(other)))
        if not label and model in taken:
            if any(old.against(own) for old in others):
                label = "default"
            elif model in named:
                label = log.fingerprint[:6]
            # Otherwise nothing says how it differs from a stored run, and storing it asks for a name.
        name = safe_name(f"{model}{_APART}{label}") if label else model
        if name in named or (label and name in taken):
            name = f"{name}-{_key(log)[:6]}"
        named[name], taken[name] = log, own
    return named


def _latest(repeats: Sequence[Log], benchmark: str, notes: list[str]) -> Log:
    """The latest of a model's runs under one setup. Runs of other items are joined to it."""
    *others, last = sorted(repeats, key=lambda log: log.finished or "")
    whole, passed_over = last, []
    for log in reversed(others):
        if _is_other_part(log, whole):
            whole = _joined(log, whole)
        elif (log.finished or "") != (last.finished or ""):
            passed_over.append(log)
        elif log.items != last.items:
            raise HarmonyError(
                f"{log.origin} and {last.origin} are two runs of {last.model} on {benchmark}, and do "
                "not say which is the later.\nGive the path of one."
            )
    if passed_over:
        most = max(len(log.items) for log in passed_over)
        fewer = f", though it has {len(whole.items):,} items and another {most:,}" * (most > len(whole.items))
        notes.append(
            f"{last.model} has {len(passed_over) + 1} runs on {benchmark}. The latest is taken "
            f"({last.finished}){fewer}: give a file's path for another."
        )
    return whole


def _is_other_part(log: Log, whole: Log) -> bool:
    marks = {(one.accuracy, *one.items[0].scores) for one in (log, whole)}
    apart = {item.id for item in log.items}.isdisjoint(item.id for item in whole.items)
    return apart and len(marks) == 1 and log.harness != "table"


def _joined(log: Log, whole: Log) -> Log:
    note = f"{log.origin} has other items of the same setup, and is joined to it."
    return replace(
        whole,
        items=(*log.items, *whole.items),
        expected=log.expected and whole.expected and log.expected + whole.expected,
        reported=None,
        notes=(*whole.notes, note, *log.notes),
        partial=log.partial or whole.partial,
        tag_columns=(*log.tag_columns, *whole.tag_columns),
        caveat=f"{whole.caveat} {log.caveat}".strip(),
    )
