"""Models that an MLflow URI names, and their files: read where they lie, or brought into the cache.

The files are taken not to change, so a stored model needs no server, and MLflow is imported only if asked.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.models.base import ModelIdentity
from harmony_assets.models.hf.checkpoints import Checkpoint, locate, locate_artifacts
from harmony_assets.models.progress import first_known
from harmony_assets.pipeline.names import safe_name, unique_name
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Model
from harmony_assets.store import names
from harmony_assets.tracking.links import Link, delivery_target, parse_uri

if TYPE_CHECKING:
    from harmony_assets.tracking.sources import Source


def add(session: Session, uri: str, *, name: str | None = None) -> Model:
    """Store the model that `uri` names now. `name` is a partition key that it must have."""
    from harmony_assets.tracking.sources import NotInMlflowError, find_source

    try:
        source = find_source(session.workspace, uri)
    except (TransientError, NotInMlflowError):
        if name or parse_uri(uri).alias or not (known := stored(session, uri)):
            raise
        return current(session, known)
    identity = _identity(source.uri, source.link)
    taken = _taken(session)
    if not name and (known_as := next((key for key in taken if taken[key] == identity), None)):
        return _revisit(session, names.models(session.store)[known_as], source)
    checkpoint = _fetch(session, source)
    with session.store.lock("names"):
        name = name or unique_name(safe_name(source.label), identity, _taken(session))
        return _record(session, name, source, checkpoint)


def attachable(session: Session, uri: str) -> Model:
    """The model that `uri` names now, without its files. Nothing is stored."""
    from harmony_assets.tracking.sources import find_source

    source = find_source(session.workspace, uri)
    identity, taken = _identity(source.uri, source.link), _taken(session)
    if known_as := next((key for key in taken if taken[key] == identity), None):
        return names.models(session.store)[known_as]
    return Model(
        unique_name(safe_name(source.label), identity, taken),
        source.uri,
        content_id(identity),
        step=first_known(source.step, source.named_step),
        tokens_seen=source.tokens_seen,
        link=replace(source.link, unread=True).write(),
    )


def as_read(link: str | None) -> str | None:
    """A link for a model that has an id of its own, and so is not waiting for its files to be read."""
    return replace(Link.read(link), unread=False, tokenizer=None).write()


def with_files(session: Session, model: Model) -> Model:
    """The model under the id of its files, which one that only an import has named still lacks."""
    unread = Link.read(model.link).unread
    return _refreshed(session, model, _checkpoint(session, model)) if unread else model


def stored(session: Session, uri: str) -> Model | None:
    """The latest stored model with this URI. For an alias, MLflow is asked where it points."""
    address, target = parse_uri(uri), delivery_target(session.workspace)
    if address.alias:
        from harmony_assets.tracking.registry import resolve_alias

        number = resolve_alias(session.workspace, address.name, address.alias)
        if number is None:
            return None
        address = replace(address, alias="", number=str(number))
    matches = [
        model
        for model in names.models(session.store).values()
        if model.source == str(address) and Link.read(model.link).target == target
    ]
    return max(matches, key=lambda model: Link.read(model.link).created or 0, default=None)


def current(session: Session, model: Model) -> Model:
    """The stored record, unless it was made with another configured tokenizer than today's."""
    session.models.setdefault(model.name, model)
    lent, configured = Link.read(model.link).tokenizer, session.config.model.tokenizer
    if lent and configured and lent != configured and _key(model) not in session.checkpoints:
        try:
            session.models[model.name] = _refreshed(session, model, _checkpoint(session, model))
        except HarmonyError:
            del session.models[model.name]
            raise
    return session.models[model.name]


def checkpoint_at(session: Session, uri: str) -> Checkpoint:
    """The files of the session's model with this source. Of two, only the later can still be in MLflow."""
    mine = [model for model in session.models.values() if model.source == uri] or [add(session, uri)]
    model = max(mine, key=lambda model: Link.read(model.link).created or 0)
    checkpoint = _checkpoint(session, model)
    if checkpoint.id != model.checkpoint_id:  # so that scoring it again works on what is there now
        _refreshed(session, model, checkpoint)
    return checkpoint


def describe(name: str, source: str | None, checkpoint: ModelIdentity, link: Link) -> Model:
    """The record of a checkpoint, without its progress in training."""
    facts = checkpoint.id, checkpoint.architecture, checkpoint.parameters, checkpoint.revision
    return Model(
        name, source, *facts, link=link.write(), thinks=checkpoint.thinks, precision=checkpoint.precision
    )


def remember(session: Session, model: Model) -> Model:
    """Keep the record in the session, and in the store if it is new or has changed."""
    if names.models(session.store).get(model.name) != model:
        names.save_model(session.store, model)
    session.models[model.name] = model
    return model


def checkpoint_in(session: Session, folder: Path, source: str) -> Checkpoint:
    """The one transformers checkpoint in a tree of artifacts, under the name `source`."""
    return locate_artifacts(folder, source, session.config.model, _digests(session))


def _checkpoint(session: Session, model: Model) -> Checkpoint:
    """A stored model's files: from the session, else from the cache, else from MLflow."""
    from harmony_assets.tracking.sources import find_source

    uri, link = model.source or "", Link.read(model.link)
    checkpoint = session.checkpoints.get(_key(model))
    if not (
        isinstance(checkpoint, Checkpoint) and checkpoint.is_there
    ):  # the cache may have evicted it since
        checkpoint = _cached(session, uri, link)
    if checkpoint is None:
        source = (
            find_source(session.workspace, uri) if link.target == delivery_target(session.workspace) else None
        )
        if source is None or _identity(uri, source.link) != _identity(uri, link):
            raise HarmonyError(
                f"The weights of {model.name} cannot be had: {uri} was deleted and made again, "
                f"or is in another MLflow.\nName {uri} to score what is there now."
            )
        checkpoint = _fetch(session, source, model.revision)
    session.checkpoints[_key(model)] = checkpoint
    return checkpoint


def _revisit(session: Session, model: Model, source: "Source") -> Model:
    """Bring a stored model up to date: tags may have been set, or a run's local artifacts overwritten."""
    from harmony_assets.tracking.sources import local_folder

    folder = local_folder(source.location)
    if model.name not in session.models and parse_uri(source.uri).run and folder and folder.is_dir():
        return _record(session, model.name, source, _fetch(session, source))
    model = current(session, model)
    step = first_known(model.step, source.step)
    tokens_seen = first_known(model.tokens_seen, source.tokens_seen)
    return remember(session, replace(model, step=step, tokens_seen=tokens_seen))


def _record(session: Session, name: str, source: "Source", checkpoint: Checkpoint) -> Model:
    model = replace(
        describe(name, source.uri, checkpoint, _with_tokenizer(session, source.link, checkpoint)),
        step=first_known(checkpoint.step, source.step, checkpoint.named_step, source.named_step),
        tokens_seen=first_known(checkpoint.tokens_seen, source.tokens_seen),
    )
    session.checkpoints[_key(model)] = checkpoint
    return remember(session, model)


def _refreshed(session: Session, model: Model, checkpoint: Checkpoint) -> Model:
    """Store the model as its files now describe it."""
    link = _with_tokenizer(session, replace(Link.read(model.link), unread=False), checkpoint)
    fresh = describe(model.name, model.source, checkpoint, link)
    return remember(session, replace(fresh, step=model.step, tokens_seen=model.tokens_seen))


def _with_tokenizer(session: Session, link: Link, checkpoint: Checkpoint) -> Link:
    return replace(link, tokenizer=session.config.model.tokenizer if checkpoint.borrowed_tokenizer else None)


def _identity(source: str | None, link: Link) -> tuple[object, ...]:
    """What tells it from a version that was deleted and made again, or is in another MLflow."""
    return source, link.target, link.created or link.logged_model


def _taken(session: Session) -> dict[str, tuple[object, ...]]:
    return {
        name: _identity(model.source, Link.read(model.link))
        for name, model in names.models(session.store).items()
    }


def _key(model: Model) -> str:
    """Its key in `session.checkpoints`. A re-created version has the source of the one before it."""
    return f"{model.source} as {model.name}"


def _fetch(session: Session, source: "Source", revision: str | None = None) -> Checkpoint:
    """The source's files on this machine. `revision` is the hub's commit at which it was first read."""
    checkpoint = _locate_source(session, source, revision)
    if source.stands_for not in (None, checkpoint.id):
        raise HarmonyError(
            f"{source.uri} stands for a checkpoint that was at {source.location}, whose files have changed.\n"
            "Name that place itself to score what is there now."
        )
    return checkpoint


def _cached(session: Session, uri: str, link: Link) -> Checkpoint | None:
    """An earlier download, which needs no server."""
    folder, arrays = _cache_folder(session, uri, link), session.store.arrays
    if not folder.is_dir():
        return None
    with arrays.pinned(folder):
        if not folder.is_dir():
            return None
        os.utime(folder)
        try:
            checkpoint = checkpoint_in(session, folder, uri)
        except TransientError:
            raise
        except HarmonyError:  # it may have been downloaded before its upload had ended
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return replace(checkpoint, hold=lambda: arrays.pinned(folder))


def _locate_source(session: Session, source: "Source", revision: str | None) -> Checkpoint:
    from harmony_assets.tracking.sources import local_folder

    location, folder = source.location, local_folder(source.location)
    if location.startswith("hf://") or (source.stands_for and folder and not folder.is_absolute()):
        name = f"{location.partition('@')[0]}@{revision}" if revision else location
        return replace(locate(name, session.config.model, _digests(session)), source=source.uri)
    if folder is None:
        return _downloaded(session, source)
    if not folder.is_dir():
        raise HarmonyError(
            f"The files of {source.uri} should be in {folder}, but there is no such folder.\n"
            "They were deleted, never logged, or are on another machine."
        )
    return checkpoint_in(session, folder, source.uri)


def _downloaded(session: Session, source: "Source") -> Checkpoint:
    from harmony_assets.tracking.sources import download

    folder, arrays = _cache_folder(session, source.uri, source.link), session.store.arrays
    draft = folder.with_suffix(".partial")
    with session.store.lock(f"download-{folder.name}"), arrays.pinned(folder):
        if not folder.is_dir():
            session.report(Progress("downloading the model"))
            with arrays.pinned(draft):
                download(session.workspace, source.location, draft, session.config.model, source.uri)
                draft.rename(folder)
        checkpoint = _cached(session, source.uri, source.link)
    assert checkpoint, "a pinned folder is not evicted"
    return checkpoint


def _digests(session: Session) -> Path:
    return session.store.arrays.folder / "digests"


def _cache_folder(session: Session, uri: str, link: Link) -> Path:
    identity = content_id(uri, link.target, link.created or link.logged_model)
    return session.store.arrays.folder / "checkpoints" / identity
