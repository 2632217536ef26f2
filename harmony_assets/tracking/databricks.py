"""Where Databricks and Unity Catalog differ from MLflow's own stores.

It follows MLflow's client and Databricks' manual, and has not been tried on a real workspace.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.entities.paged_list import PagedList
from mlflow.utils.databricks_utils import get_databricks_host_creds
from mlflow.utils.rest_utils import http_request

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.tracking.errors import http_status

T = TypeVar("T")

LONGEST_TAG = 256


def registry_uri(client: MlflowClient) -> str:
    """The client's registry. Beside the tracking address `databricks`, it is Unity Catalog by default."""
    return str(client._registry_uri)


def is_catalog(client: MlflowClient) -> bool:
    """Whether the registry is Unity Catalog: Databricks', or the open-source one."""
    return registry_uri(client).startswith(("databricks-uc", "uc:"))


def lists_by_name(client: MlflowClient) -> bool:
    """Whether the registry lists only one model's versions at a time, in an order of its own."""
    return is_catalog(client) or registry_uri(client).startswith("databricks")


def has_aliases(client: MlflowClient) -> bool:
    """Databricks' older registry has none, and nor has the open-source Unity Catalog."""
    return not lists_by_name(client) or registry_uri(client).startswith("databricks-uc")


def model_names(client: MlflowClient) -> list[str]:
    return [model.name for model in _pages(client.search_registered_models)]


def versions_of(client: MlflowClient, name: str) -> list[ModelVersion]:
    """A model's versions, or none if there is no such model. Unity Catalog leaves their tags out."""
    if is_catalog(client) and not re.fullmatch(r"[^.']+\.[^.']+\.[^.']+", name):
        raise HarmonyError(f'"{name}" does not name a model in Unity Catalog.\nWrite CATALOG.SCHEMA.MODEL.')
    where = f'name = "{name}"' if "'" in name else f"name = '{name}'"
    try:
        return list(_pages(partial(client.search_model_versions, where, 1000)))
    except Exception as error:
        if http_status(error) == 404:
            return []
        raise


def tag_key(key: str) -> str:
    """A version's tag key without the punctuation that Unity Catalog reserves. Different keys stay apart.

    >>> tag_key("regression/arc_easy"), tag_key("regression/arc_easy.n500")
    ('regression__arc_easy', 'regression__arc_easy_n500_bafb9d')
    """
    name, _, slug = key.partition("/")
    plain = re.sub(r"\W", "_", slug)
    return f"{name}__{plain}" + ("" if plain == slug else f"_{content_id(slug)[:6]}")


def experiment_name(uri: str, name: str) -> str:
    """The experiment's name at `uri`. On Databricks it is a path, so a bare name is in the user's folder."""
    if not uri.startswith("databricks") or name.startswith("/"):
        return name
    answer = http_request(get_databricks_host_creds(uri), "/api/2.0/preview/scim/v2/Me", "GET")
    if not (answer.ok and (user := answer.json().get("userName"))):
        raise TransientError(
            "Databricks needs a path as an experiment's name, and did not say which folder is yours. "
            f'Set mlflow.experiment in harmony.toml to one, such as "/Shared/{name}".'
        )
    return f"/Users/{user}/{name}"


def _pages(search: Callable[..., PagedList[T]]) -> Iterator[T]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
