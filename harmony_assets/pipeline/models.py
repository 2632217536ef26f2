"""From what a person typed to a named model, and from that to what its back end can load."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import IN_MEMORY, ModelIdentity
from harmony_assets.models.progress import first_known, step_in_name, trainer_progress
from harmony_assets.models.served.endpoint import is_served
from harmony_assets.pipeline import mlflow_models
from harmony_assets.pipeline.names import is_gone, safe_name, unique_name
from harmony_assets.pipeline.served.naming import find_served, served_name, served_source, tied
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store import names
from harmony_assets.tracking.links import Link, delivery_target, is_mlflow_uri

# Folder names that mean nothing without their parent's.
_GENERIC = re.compile(
    r"(checkpoint|ckpt|step|global_step|epoch|iter)[-_]?\d*|final|best|last|latest|model|hf"
)


def add_model(session: Session, text: str, *, step: int | None = None, files: Path | None = None) -> str:
    """Register a model's source, such as a folder or a hub id, or find a stored model. Returns its name.

    `step` counts only if the checkpoint records none. `files` is a converted copy of the folder `text`,
    which this session loads in its place.
    """
    model = _add(session, text, files)
    if model.step is None and step is not None:
        mlflow_models.remember(session, replace(model, step=step))
    return model.name


def add_borrowed(
    session: Session,
    held: ModelIdentity,
    *,
    step: int | None = None,
    tokens: int | None = None,
    run: str | None = None,
) -> str:
    """Register a model that is in memory, and return its name. `run` is its training run in MLflow."""
    name, link = safe_name(held.source.removeprefix(IN_MEMORY)), Link()
    if run:
        link = Link(delivery_target(session.workspace), run=run)
    model = replace(mlflow_models.describe(name, held.source, held, link), step=step, tokens_seen=tokens)
    with session.store.lock("names"):
        if (stored := names.models(session.store).get(name)) and stored.source != held.source:
            raise HarmonyError(
                f"This workspace already has another model called {name}.\nChoose another name."
            )
        session.checkpoints[held.source] = held
        return mlflow_models.remember(session, model).name


def folder_model(session: Session, text: str) -> Model:
    """The checkpoint in a folder, as `add_model` would name it. It is not stored."""
    source, known = _source(text), names.models(session.store)
    stored = next((model for model in known.values() if model.source == source), None)
    taken = {name: model.source for name, model in known.items()}
    name = stored.name if stored else unique_name(_readable(source), source, taken)
    return _described(name, source, find_checkpoint(session, source), stored)


def known_name(session: Session, text: str) -> str | None:
    """The name under which `text` is stored. Nothing is downloaded or hashed; only an alias asks MLflow."""
    known = names.models(session.store)
    if text in known and not (Path(text).is_dir() and known[text].source):
        return text
    if is_mlflow_uri(text):
        model = mlflow_models.stored(session, text)
        return model.name if model else None
    by_source = {model.source: name for name, model in known.items()}
    deleted = str(Path(text).expanduser().resolve()) if text else ""
    return by_source.get(_source(text)) or by_source.get(deleted) or (text if text in known else None)


def get_model(session: Session, name: str) -> Model:
    """The model under a partition key. A key that was typed into Dagster's UI is its own source."""
    if name not in session.models:
        stored = names.models(session.store).get(name)
        source = stored.source if stored else served_source(session, name) or _source(name)
        if stored and (source is None or is_gone(source)):
            session.models[name] = stored
        elif is_mlflow_uri(source):
            return (
                mlflow_models.current(session, stored)
                if stored
                else mlflow_models.add(session, name, name=name)
            )
        elif source is not None:
            try:
                _remember(session, name, source, find_checkpoint(session, source), stored)
            except HarmonyError as error:
                if not stored or not (isinstance(error, TransientError) or Link.read(stored.link).converted):
                    raise
                if is_served(source):
                    logging.getLogger(__name__).warning(
                        f"{name} cannot be reached, so it is taken as it last was."
                    )
                session.models[name] = stored  # its stored passes need no files
    return session.models[name]


def find_checkpoint(session: Session, source: str) -> ModelIdentity:
    """What `source` names now, as its back end identifies it. A session asks only once."""
    if is_mlflow_uri(source):
        return mlflow_models.checkpoint_at(session, source)
    if source not in session.checkpoints:
        identify = partial(find_served, session) if is_served(source) else session.backend(source).identify
        session.checkpoints[source] = identify(source)
    return session.checkpoints[source]


def _add(session: Session, text: str, files: Path | None) -> Model:
    if session.is_borrowed(text):
        return session.models[text]
    if served := served_source(session, text):
        return _add_served(session, served)
    known, source = names.models(session.store), _source(text)
    if is_mlflow_uri(text) and text not in known:
        return mlflow_models.add(session, text)
    if files:
        session.checkpoints[source] = mlflow_models.checkpoint_in(session, files, source)
    elif text in known and not (Path(text).is_dir() and known[text].source):
        return get_model(session, text) if known[text].source else _with_weights(session, known[text])
    stored = next((model for model in known.values() if model.source == source), None)
    if stored and not files:
        return get_model(session, stored.name)
    checkpoint = find_checkpoint(session, source)
    with session.store.lock("names"):
        taken = {name: model.source for name, model in names.models(session.store).items()}
        name = stored.name if stored else unique_name(_readable(source), source, taken)
        return _remember(session, name, source, checkpoint, stored, converted=files is not None)


def _add_served(session: Session, source: str) -> Model:
    known, name = names.models(session.store), served_name(source)
    if stored := next((model for model in known.values() if model.source == source), None):
        return get_model(session, stored.name)
    if name in known and not is_served(name):
        raise HarmonyError(
            f"This workspace already has another model called {name}.\n"
            f"Give [models.{name}] another name, or first run `harmony forget -m {name}`."
        )
    checkpoint = find_checkpoint(session, source)
    with session.store.lock("names"):
        taken = {name: model.source for name, model in names.models(session.store).items()}
        return _remember(session, unique_name(name, source, taken), source, checkpoint, None)


def _with_weights(session: Session, model: Model) -> Model:
    """Give a model that a log named its weights, if that name is a hub id or a folder."""
    if "/" in model.name or Path(model.name).is_dir():
        with suppress(HarmonyError):
            source = _source(model.name)
            return _remember(session, model.name, source, find_checkpoint(session, source), model)
    return get_model(session, model.name)


def _source(text: str) -> str:
    """A folder's absolute path. Any other text stays as it is."""
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    return str(path.resolve()) if text and path.is_dir() else text


def _readable(source: str) -> str:
    """A short name for a source."""
    path = Path(source)
    if path.is_absolute():
        source = f"{path.parent.name}/{path.name}" if _GENERIC.fullmatch(path.name.lower()) else path.name
    return safe_name(source.removeprefix("hf://"))


def _remember(
    session: Session,
    name: str,
    source: str,
    checkpoint: ModelIdentity,
    stored: Model | None,
    *,
    converted: bool = False,
) -> Model:
    model = _described(name, source, checkpoint, stored, converted=converted)
    return mlflow_models.remember(session, tied(session, model))


def _described(
    name: str, source: str, checkpoint: ModelIdentity, stored: Model | None, *, converted: bool = False
) -> Model:
    """The checkpoint's record. It keeps the `stored` step and tokens while the files are the same."""
    model = mlflow_models.describe(name, source, checkpoint, Link(converted=converted))
    same = stored if stored and stored.checkpoint_id == checkpoint.id else model
    step, tokens_seen, named = checkpoint.step, checkpoint.tokens_seen, checkpoint.named_step
    if converted:  # the copy's name means nothing, and the Trainer's state may have stayed behind
        left = trainer_progress(Path(source))
        step, tokens_seen = first_known(step, left[0]), first_known(tokens_seen, left[1])
        named = step_in_name(Path(source).name)
    return replace(
        model,
        step=first_known(step, named, same.step),
        tokens_seen=first_known(tokens_seen, same.tokens_seen),
    )
