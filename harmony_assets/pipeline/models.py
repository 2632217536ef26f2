"""From what a person typed to a named model, and from that to its files."""

import re
from pathlib import Path

from harmony_assets.errors import TransientError
from harmony_assets.inference.checkpoints import Checkpoint, locate
from harmony_assets.pipeline.naming import is_gone, safe_name, unique_name
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store import names

# Folder names that mean nothing without their parent's.
_GENERIC = re.compile(
    r"(checkpoint|ckpt|step|global_step|epoch|iter)[-_]?\d*|final|best|last|latest|model|hf"
)


def add_model(session: Session, text: str) -> str:
    """Register a folder or a hub id, or find a model by its name. Returns the name."""
    known = names.models(session.store)
    if text in known and not (Path(text).is_dir() and known[text].source):
        return get_model(session, text).name
    source = _source(text)
    by_source = {model.source: name for name, model in known.items()}
    if source in by_source:
        return get_model(session, by_source[source]).name
    checkpoint = find_checkpoint(session, source)
    with session.store.lock("names"):
        taken = {name: model.source for name, model in names.models(session.store).items()}
        return _remember(session, unique_name(_readable(source), source, taken), source, checkpoint).name


def get_model(session: Session, name: str) -> Model:
    """The model under a partition key. A key that was typed into Dagster's UI is its own source."""
    if name not in session.models:
        stored = names.models(session.store).get(name)
        source = stored.source if stored else _source(name)
        if stored and (source is None or is_gone(source)):
            session.models[name] = stored
        elif source is not None:
            try:
                _remember(session, name, source, find_checkpoint(session, source))
            except TransientError:
                if stored is None:
                    raise
                session.models[name] = stored  # its stored passes need no network
    return session.models[name]


def find_checkpoint(session: Session, source: str) -> Checkpoint:
    if source not in session.checkpoints:
        digests = session.store.arrays.folder / "digests"
        session.checkpoints[source] = locate(source, session.config.model, digests)
    return session.checkpoints[source]


def _source(text: str) -> str:
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    return str(path.resolve()) if text and path.is_dir() else text


def _readable(source: str) -> str:
    path = Path(source)
    if path.is_absolute():
        source = f"{path.parent.name}/{path.name}" if _GENERIC.fullmatch(path.name.lower()) else path.name
    return safe_name(source)


def _remember(session: Session, name: str, source: str, checkpoint: Checkpoint) -> Model:
    model = Model(name, source, checkpoint.id, checkpoint.family, checkpoint.parameters, checkpoint.revision)
    if names.models(session.store).get(name) != model:
        names.save_model(session.store, model)
    session.models[name] = model
    return model
