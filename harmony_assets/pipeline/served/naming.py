"""From what a person typed to a served model's source, and from that to what answers there."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from harmony_assets.errors import HarmonyError
from harmony_assets.models.progress import first_known
from harmony_assets.models.served.endpoint import (
    PREFIX,
    Endpoint,
    checked_url,
    is_served,
    parse_source,
    written_source,
)
from harmony_assets.models.served.identity import ServedModel, identify
from harmony_assets.pipeline import mlflow_models
from harmony_assets.pipeline.names import safe_name
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Model
from harmony_assets.settings.servers import ModelEntry, ServerSettings
from harmony_assets.store import names
from harmony_assets.store.sightings import find_sighting, save_sighting
from harmony_assets.tracking.links import is_mlflow_uri, parse_uri

_ENDPOINT_TAG, _NAME_TAG = "harmony.endpoint", "harmony.served_name"


def server_overrides(models: Sequence[str], **given: object) -> dict[str, object]:
    """The options for `openai:NAME` as settings. They are refused if no model is named so."""
    overrides = {name: value for name, value in given.items() if value is not None}
    if overrides and not any(map(is_served, models)):
        raise HarmonyError(
            f"--{next(iter(overrides)).replace('_', '-')} is for a model that is named openai:NAME.\n"
            "Name it so. One from harmony.toml has its settings in its table."
        )
    return {f"server.{name}": value for name, value in overrides.items()}


def served_source(session: Session, text: str) -> str | None:
    """The source of the served model that `text` names. None if it names none."""
    named, server = text.removeprefix(PREFIX), session.config.server
    if _table(session, named) and not (is_served(text) and server.base_url):
        return PREFIX + named
    if not is_served(text):
        return None
    stored = names.models(session.store).get(text)
    if stored and stored.source and server.base_url in (None, parse_source(stored.source)[1]):
        if server.revision in (None, stored.revision):
            return stored.source
        if not server.base_url:
            raise HarmonyError(f"--revision needs the address of {text} too.\nGive --base-url.")
    name, where, revision = parse_source(text)
    if _table(session, where):
        return written_source(name, where, _pinned(session, revision))
    if "://" not in where:  # the @ is part of the name
        name, where = named.partition("#")[0], server.base_url or ""
    if not (name and where):
        raise HarmonyError(
            f"{'openai: names no model' if where else f'{text} has no address'}.\n"
            "Write -m openai:NAME --base-url URL, or give [models.NAME] a base_url in harmony.toml."
        )
    try:
        return written_source(name, checked_url(where), _pinned(session, revision or server.revision))
    except ValueError as error:
        raise HarmonyError(f"The address of {PREFIX}{name.partition('@')[0]} is wrong.\n{error}.") from None


def served_name(source: str) -> str:
    """A short name for a source: its table's, or the model's with its revision."""
    name, where, revision = parse_source(source)
    return (
        safe_name(f"{PREFIX}{name}" + (revision and f"@{revision.removeprefix('models:/')}"))
        if where
        else name
    )


def endpoint_of(session: Session, source: str) -> Endpoint:
    """The source's endpoint, with today's settings. Those for one address never apply to another."""
    (name, where, revision), server = parse_source(source), session.config.server
    if table := _table(session, where or name):
        model, concurrency = name if where else table.model or name, table.concurrency or server.concurrency
        return table.endpoint(model=model, revision=revision, concurrency=concurrency)
    if "://" not in where:
        raise HarmonyError(
            f"harmony.toml no longer says where {where or name} is served.\n"
            f"Give [models.{where or name}] a base_url."
        )
    settings = server if server.base_url in (None, where) else ServerSettings()
    return replace(settings.endpoint(model=name, base_url=where), revision=revision or None)


def find_served(session: Session, source: str) -> ServedModel:
    """Ask the server what it has, and keep what it says."""
    endpoint, earlier = endpoint_of(session, source), find_sighting(session.store, source)
    endpoint = replace(endpoint, revision=_pinned(session, endpoint.revision))
    session.report(Progress("asking the server what it can do"))
    model = identify(source, endpoint, earlier, session.meter)
    if model.change:
        outcome = "Its stored results are those of the revision" if model.revision else "It is scored anew"
        logging.getLogger(__name__).warning(f"{endpoint} seems to have changed: {model.change}. {outcome}.")
    if model.sighting != earlier:
        save_sighting(session.store, model)
    return model


def tied(session: Session, model: Model) -> Model:
    """The model in the place of the MLflow version that is its revision, if one is."""
    if not (is_served(model.source) and model.revision and is_mlflow_uri(model.revision)):
        return model
    version = mlflow_models.attachable(session, model.revision)
    return replace(
        model,
        link=mlflow_models.as_read(version.link),
        step=first_known(version.step, model.step),
        tokens_seen=first_known(version.tokens_seen, model.tokens_seen),
    )


def as_tagged(session: Session, text: str) -> str:
    """The source of the endpoint that a registered version names in its tags, or else `text` as it is.

    A tag names a table and never an address, or whoever may tag a version could have the key sent away.
    """
    if not (is_mlflow_uri(text) and (address := parse_uri(text)).name):
        return text
    from harmony_assets.tracking.registry import resolve_alias, version_tags

    workspace, name = session.workspace, address.name
    number = resolve_alias(workspace, name, address.alias) if address.alias else int(address.number)
    tags = version_tags(workspace, name, number) if number else {}
    if not (where := tags.get(_ENDPOINT_TAG)):
        return text
    if not (table := _table(session, where)):
        raise HarmonyError(
            f"The tag {_ENDPOINT_TAG} of {text} names no served model of harmony.toml.\n"
            "Give [models.NAME] a base_url there, and set the tag to that NAME."
        )
    return written_source(tags.get(_NAME_TAG) or table.model or where, where, f"models:/{name}/{number}")


def _table(session: Session, name: str) -> ModelEntry | None:
    entry = session.config.models.get(name)
    return entry if entry and entry.base_url else None


def _pinned(session: Session, revision: str | None) -> str | None:
    """The revision, with an MLflow alias replaced by the version that it points to now."""
    if revision and is_mlflow_uri(revision):
        return mlflow_models.attachable(session, revision).source
    return revision
