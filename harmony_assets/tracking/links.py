"""Addresses in MLflow: which MLflow a workspace logs to, its URIs of models, and a checkpoint's place there.

Every command reads these, so this module does not import mlflow.
"""

import json
import re
import uuid
from dataclasses import asdict, dataclass

from filelock import FileLock

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json
from harmony_assets.settings.workspace import Workspace

_FORMS = (
    r"models:/(?P<name>[^/]+)/(?P<number>[0-9]{1,9})",
    r"models:/(?P<name>[^/]+)/(?P<alias>(?i:latest))",
    r"models:/(?P<name>[^/]+)@(?P<alias>[\w-]+)",
    r"models:/(?P<logged_model>m-\w+)",
    r"runs:/(?P<run>[\w-]+)(/(?P<path>.+))?",
)


def delivery_target(workspace: Workspace) -> str:
    """A stable name for the MLflow that this workspace logs to.

    A team's server is known by its address. The workspace's own store has an id that moves with it.
    """
    if workspace.tracking_uri:
        return without_password(workspace.tracking_uri)
    marker = workspace.mlflow_folder / "identity"
    if workspace.read_only:
        return f"workspace:{marker.read_text() if marker.exists() else ''}"
    with FileLock(marker.with_suffix(".lock")):
        if not marker.exists() or not marker.read_text():
            marker.write_text(uuid.uuid4().hex)
        return f"workspace:{marker.read_text()}"


def without_password(text: str) -> str:
    """Remove the credentials from every address in `text`.

    A database's password may have a slash in it, or stand among the address's parameters.
    """
    text = re.sub(r"(?<=://)(?:[^/\s:]*:(?!\d+/)\S*|[^/\s]*)@", "", text)
    return re.sub(r"(?<=password=)[^&\s]+", "***", text)


@dataclass(frozen=True)
class Address:
    """The parts of a `models:/` or `runs:/` URI."""

    name: str = ""
    number: str = ""
    alias: str = ""
    logged_model: str = ""
    run: str = ""
    path: str = ""

    def __str__(self) -> str:
        if self.name:
            return (
                f"models:/{self.name}@{self.alias}"
                if self.alias
                else f"models:/{self.name}/{int(self.number)}"
            )
        return (
            f"models:/{self.logged_model}"
            if self.logged_model
            else f"runs:/{self.run}/{self.path}".rstrip("/")
        )


@dataclass(frozen=True)
class Link:
    """A checkpoint's place in MLflow, stored as JSON in `Model.link`.

    Its ids mean something only to the MLflow that `target` names.
    """

    target: str | None = None
    name: str | None = None  # the registered model
    number: int | None = None
    created: int | None = None  # ms; tells a version from an earlier one with its number
    logged_model: str | None = None
    run: str | None = None  # the training run
    tokenizer: str | None = None  # the configured one, if the checkpoint has none
    converted: bool = False  # a converted copy was loaded, and not the source itself
    unread: bool = False  # results were only attached to it, so its checkpoint id is not that of its files

    @classmethod
    def read(cls, text: str | None) -> "Link":
        return cls(**json.loads(text or "{}"))

    def write(self) -> str | None:
        known = {key: value for key, value in asdict(self).items() if value}
        return canonical_json(known) if known else None


def is_mlflow_uri(text: str | None) -> bool:
    return (text or "").startswith(("models:/", "runs:/"))


def parse_uri(text: str) -> Address:
    for form in _FORMS:
        if (match := re.fullmatch(form, text.rstrip("/"))) and ".." not in text.split("/"):
            return Address(**match.groupdict(""))
    raise HarmonyError(
        f'"{text}" does not name a model in MLflow.\n'
        "Write models:/NAME/VERSION, models:/NAME@ALIAS, models:/m-ID or runs:/RUN_ID/PATH."
    )
