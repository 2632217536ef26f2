"""The back ends, by the prefix of a model's name: `PREFIX:NAME`. Each is imported when first needed."""

import json
import pkgutil
from collections.abc import Set
from pathlib import Path

from harmony_assets.models.base import Backend, Capability, ModelSettings

DEFAULT = "hf"  # for a name without any of these prefixes: a folder, a hub id or an MLflow URI
BACKENDS = {
    "hf": "harmony_assets.models.hf:Transformers",
    "memory": "harmony_assets.models.hf:InMemory",
    "openai": "harmony_assets.models.served:Served",
}


def backend_name(source: str) -> str:
    prefix, colon, _ = source.partition(":")
    return prefix if colon and prefix in BACKENDS else DEFAULT


def backend_for(source: str, settings: ModelSettings, cache: Path) -> Backend:
    """The back end that runs the model named `source`."""
    return _backend_class(backend_name(source))(settings, cache)


def backend_setting(source: str) -> dict[str, str]:
    """What a pass's settings, and so its id, say of its back end. Of the default one, they say nothing."""
    name = backend_name(source)
    return {} if name == DEFAULT else {"backend": name}


def pass_capabilities(settings: str) -> Set[Capability]:
    """What the back end can do that a pass's settings (JSON) name. Nothing, if this Harmony lacks it."""
    name = json.loads(settings).get("backend", DEFAULT)
    return _backend_class(name).capabilities if name in BACKENDS else frozenset()


def _backend_class(name: str) -> type[Backend]:
    backend: type[Backend] = pkgutil.resolve_name(BACKENDS[name])
    return backend
