"""Read models from MLflow: follow a URI to its files, and download them."""

import posixpath
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlparse

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import ModelSettings
from harmony_assets.models.hf.files import DEPTH, needed_files
from harmony_assets.models.progress import STEP_KEYS, TOKEN_KEYS, count_in, first_known, step_in_name
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking import databricks
from harmony_assets.tracking.client import IDENTITY, connect, get_or_none, like_pattern
from harmony_assets.tracking.errors import http_status, mlflow_errors
from harmony_assets.tracking.links import (
    Address,
    Link,
    delivery_target,
    is_mlflow_uri,
    parse_uri,
    without_password,
)
from harmony_assets.tracking.registry import version_by_alias

_MOST_HOPS = 8


class NotInMlflowError(HarmonyError):
    """What a URI names was deleted, or never was."""


@dataclass(frozen=True)
class Source:
    """Where a model's files are, and what MLflow knows of it."""

    uri: str  # an alias is replaced by its version
    label: str  # for people to read
    link: Link
    location: str  # an artifact URI; for a stub, the folder or hub id that it stands for
    stands_for: str | None = None  # a stub's checkpoint id
    step: int | None = None
    named_step: int | None = None  # read from its name, such as checkpoint-500
    tokens_seen: int | None = None


def find_source(workspace: Workspace, uri: str) -> Source:
    """Follow a `models:/` or `runs:/` URI to the model's files."""
    address, client = parse_uri(uri), connect(workspace)
    with mlflow_errors(workspace.mlflow_uri):
        try:
            source = _follow(client, address, _MOST_HOPS)
        except NotInMlflowError as error:
            raise NotInMlflowError(
                f"{uri}: the MLflow at {without_password(workspace.mlflow_uri)} has no {error}.\n"
                "Check the spelling and MLFLOW_TRACKING_URI, and that it was not deleted."
            ) from None
    return replace(source, link=replace(source.link, target=delivery_target(workspace)))


def _follow(client: MlflowClient, address: Address, hops: int) -> Source:
    """Resolve one address. It may point to another, at most `hops` times."""
    if not hops:
        raise HarmonyError(f"{address} leads back to itself.\nRegister the checkpoint's own files.")
    if address.name:
        return _version_source(client, address, hops)
    if address.logged_model:
        logged = get_or_none(client.get_logged_model, address.logged_model)
        if logged is None:
            raise NotInMlflowError(f"logged model {address.logged_model}")
        return _logged_source(client, logged, hops)
    return _run_source(client, address, hops)


def _version_source(client: MlflowClient, address: Address, hops: int) -> Source:
    if address.alias:
        version = version_by_alias(client, address.name, address.alias)
    else:
        version = get_or_none(client.get_model_version, address.name, address.number)
    if version is None:
        which = f'alias "{address.alias}"' if address.alias else f"version {address.number}"
        raise NotInMlflowError(f'{which} of a model "{address.name}"')
    name, number, origin = version.name, int(version.version), version.source or ""
    uri = f"models:/{name}/{number}"
    if version.status != "READY":
        kind = TransientError if version.status == "PENDING_REGISTRATION" else HarmonyError
        raise kind(f"{uri} is not ready: its status is {version.status}.\nWait, or register it again.")
    if not origin:  # an empty path would be read as the working directory
        raise HarmonyError(f"{uri} has no source.\nRegister it again, with the place of its files.")
    # `model_id` is empty or the text "None", by backend, so only the source tells what was registered.
    step = step_in_name(origin.rstrip("/").rpartition("/")[2].rpartition("@")[2])
    inner = Source(uri, "", Link(), origin, named_step=step)
    if is_mlflow_uri(origin):
        try:
            inner = _follow(client, parse_uri(origin), hops - 1)
        except (NotInMlflowError, MlflowException) as error:
            # The files outlive the record of a logged model, and a version may be readable without it.
            if isinstance(error, MlflowException) and http_status(error) != 403:
                raise
            location = client.get_model_version_download_uri(name, str(number))
            if is_mlflow_uri(location):
                raise
            inner = Source(uri, "", Link(), location)
    if databricks.is_catalog(client) and not (inner.stands_for or origin.startswith("hf://")):
        inner = replace(inner, location=uri)  # the catalog's own copy, for which it lends credentials
    run = None if inner.stands_for else version.run_id or inner.link.run
    return replace(
        inner,
        uri=uri,
        label=f"{name}/v{number}",
        link=replace(inner.link, name=name, number=number, created=version.creation_timestamp, run=run),
        step=first_known(count_in(version.tags, STEP_KEYS), inner.step),
        tokens_seen=first_known(count_in(version.tags, TOKEN_KEYS), inner.tokens_seen),
    )


def _logged_source(client: MlflowClient, logged: LoggedModel, hops: int) -> Source:
    facts, run_id = logged.params | logged.tags, logged.source_run_id or None
    source = Source(
        f"models:/{logged.model_id}",
        f"{logged.name}/{logged.model_id[:10]}",
        Link(logged_model=logged.model_id, run=run_id),
        logged.artifact_location,
        step=count_in(facts, STEP_KEYS),
        named_step=step_in_name(logged.name),
        tokens_seen=count_in(facts, TOKEN_KEYS),
    )
    if IDENTITY in logged.tags:
        if not (origin := logged.params.get("source")):
            raise HarmonyError(f"{source.uri} has stored scores but no weights.\nName a model that has.")
        location = _follow(client, parse_uri(origin), hops - 1).location if is_mlflow_uri(origin) else origin
        link = Link(logged_model=logged.model_id)
        return replace(source, link=link, location=location, stands_for=logged.params.get("checkpoint"))
    run = get_or_none(client.get_run, run_id) if run_id else None
    outputs = run.outputs.model_outputs if run and run.outputs else []
    # A model that was logged with no step gets 0.
    step = next((output.step for output in outputs if output.model_id == logged.model_id), None) or None
    return replace(source, step=first_known(step, source.step))


def _run_source(client: MlflowClient, address: Address, hops: int) -> Source:
    run = get_or_none(client.get_run, address.run)
    if run is None:
        raise NotInMlflowError(f"run {address.run}")
    label = f"{run.info.run_name or address.run[:8]}/{address.path}".rstrip("/")
    # Since MLflow 3, log_model keeps its files apart from the run's, and the path starts with its name.
    name, _, rest = address.path.partition("/")
    if name and (logged := _latest_logged_model(client, run, name)):
        inner = _logged_source(client, logged, hops)
        return replace(inner, uri=str(address), label=label, location=f"{inner.location}/{rest}".rstrip("/"))
    location = f"{run.info.artifact_uri}/{address.path}".rstrip("/")
    step = step_in_name(address.path.rpartition("/")[2])
    return Source(str(address), label, Link(run=address.run), location, named_step=step)


def _latest_logged_model(client: MlflowClient, run: Run, name: str) -> LoggedModel | None:
    """The run's latest model of that name."""
    where, token = f"name LIKE '{like_pattern(name)}' AND source_run_id = '{run.info.run_id}'", None
    while True:
        page = client.search_logged_models([run.info.experiment_id], where, page_token=token)
        match = next((logged for logged in page if logged.name == name), None)
        if match or not (token := page.token):
            return match


def local_folder(location: str) -> Path | None:
    """The folder of artifacts that lie on this machine. None if they must be downloaded."""
    if location.startswith("file:"):
        return Path(local_file_uri_to_path(location))
    return Path(location) if len(urlparse(location).scheme) < 2 else None


def download(workspace: Workspace, location: str, draft: Path, options: ModelSettings, source: str) -> None:
    """Download into `draft` the files that loading needs, and no optimizer state. A failure removes it."""
    shutil.rmtree(draft, ignore_errors=True)
    registry = databricks.registry_uri(connect(workspace))
    try:
        with mlflow_errors(workspace.mlflow_uri, patient=True):
            draft.mkdir(parents=True, exist_ok=True)
            repository = get_artifact_repository(location, workspace.mlflow_uri, registry)
            sizes = _file_sizes(repository, "", DEPTH)
            tree: dict[str, list[str]] = {}
            for folder, name in map(posixpath.split, sizes):
                tree.setdefault(folder, []).append(name)

            def fetch(path: str) -> Path:
                if not (draft / path).exists():
                    repository.download_artifacts(path, str(draft))
                if sizes[path] not in (None, (draft / path).stat().st_size):
                    raise TransientError(f"{source}: {path} changed or broke off on its way.\nTry again.")
                return draft / path

            for path in needed_files(tree, fetch, options, source):
                fetch(path)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise


def _file_sizes(repository: ArtifactRepository, folder: str, depth: int) -> dict[str, int | None]:
    """The size of each artifact, down to `depth` folders below `folder`."""
    sizes: dict[str, int | None] = {}
    for entry in repository.list_artifacts(folder or None):
        if not entry.is_dir:
            sizes[entry.path] = entry.file_size
        elif depth and entry.path != "harmony":  # where results are logged
            sizes |= _file_sizes(repository, entry.path, depth - 1)
    return sizes
