"""The versions in MLflow's model registry: list them, and follow an alias."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from harmony_assets.errors import HarmonyError
from harmony_assets.models.progress import STEP_KEYS, count_in
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking import databricks
from harmony_assets.tracking.client import connect, get_or_none, like_pattern
from harmony_assets.tracking.errors import mlflow_errors

PAGE = 5000
_SETTLED_SECONDS = 3600  # after which a version is taken to have got its step tag, if it ever does
_settled_steps: dict[tuple[str, str, int, int], int | None] = {}


@dataclass(frozen=True)
class Version:
    """One version of a registered model."""

    name: str
    number: int
    created: int  # ms; numbers start again when a registered model is deleted and made anew
    ready: bool
    step: int | None  # from its tags

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"


def list_versions(workspace: Workspace, names: Sequence[str] | None) -> list[Version]:
    """The versions of these registered models, or of all, by name and then number."""
    client = connect(workspace)
    with mlflow_errors(workspace.mlflow_uri):
        if databricks.lists_by_name(client):
            versions = {
                _version(name, entry, _step(client, entry))  # as it was spelt: Unity Catalog ignores case
                for name in (databricks.model_names(client) if names is None else set(names) - {""})
                for entry in databricks.versions_of(client, name)
            }
        elif names is None:
            versions = _search_versions(client, [])
        else:
            versions = {
                version
                for name in set(names) - {""}
                for version in _search_versions(client, [f"name LIKE '{like_pattern(name)}'"])
                if version.name == name
            }
    return sorted(versions, key=lambda version: (version.name, version.number, version.created))


def resolve_alias(workspace: Workspace, name: str, alias: str) -> int | None:
    """The version that an alias points to now. None if there is no such model or alias."""
    client = connect(workspace)
    with mlflow_errors(workspace.mlflow_uri):
        version = version_by_alias(client, name, alias)
    return int(version.version) if version else None


def version_tags(workspace: Workspace, name: str, number: int) -> dict[str, str]:
    """A version's tags. Empty if there is no such version."""
    client = connect(workspace)
    with mlflow_errors(workspace.mlflow_uri):
        version = get_or_none(client.get_model_version, name, str(number))
    return dict(version.tags) if version else {}


def version_by_alias(client: MlflowClient, name: str, alias: str) -> ModelVersion | None:
    if alias.lower() == "latest" and databricks.lists_by_name(client):  # only MLflow's own stores know it
        numbers = [int(entry.version) for entry in databricks.versions_of(client, name)]
        return get_or_none(client.get_model_version, name, str(max(numbers))) if numbers else None
    if not databricks.has_aliases(client):
        raise HarmonyError(f"This registry has no aliases.\nWrite models:/{name}/VERSION.")
    return get_or_none(client.get_model_version_by_alias, name, alias)


def _version(name: str, entry: ModelVersion, step: int | None) -> Version:
    return Version(name, int(entry.version), entry.creation_timestamp, entry.status == "READY", step)


def _step(client: MlflowClient, entry: ModelVersion) -> int | None:
    """A listed version's step. In Unity Catalog it costs a request, so that of an old version is kept."""
    if not databricks.is_catalog(client):
        return count_in(entry.tags, STEP_KEYS)
    key = databricks.registry_uri(client), entry.name, int(entry.version), entry.creation_timestamp
    if key in _settled_steps:
        return _settled_steps[key]
    whole = get_or_none(client.get_model_version, entry.name, str(entry.version))
    step = count_in(whole.tags, STEP_KEYS) if whole else None
    if time.time() - entry.creation_timestamp / 1000 > _SETTLED_SECONDS:
        _settled_steps[key] = step
    return step


def _search_versions(client: MlflowClient, clauses: list[str]) -> set[Version]:
    """All the versions that match `clauses`, page by page.

    MLflow's page tokens are offsets, which skip a version when an earlier one is deleted. So each page starts
    at the number on which the last one ended.
    """
    versions: dict[tuple[str, int], Version] = {}
    start, size = 0, PAGE
    while True:
        where = " AND ".join([*clauses, f"version_number >= {start}"])
        page = client.search_model_versions(where, size, ["version_number ASC"])
        for entry in page:
            versions[entry.name, int(entry.version)] = _version(entry.name, entry, _step(client, entry))
        if not page.token:
            return set(versions.values())
        last = int(page[-1].version) if page else start
        start, size = last, size if last > start else 2 * size
