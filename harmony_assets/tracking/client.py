"""Connect to the workspace's own MLflow store or to a team's, leaving MLflow's global state alone."""

import io
import os
import re
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext, redirect_stdout
from functools import cache
from pathlib import Path
from typing import TypeVar

import mlflow
import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Run
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException

from harmony_assets.errors import TransientError
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking.errors import mlflow_errors
from harmony_assets.tracking.links import without_password

T = TypeVar("T")
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
IDENTITY = "harmony_identity"  # the tag on Harmony's own runs and stubs


def connect(workspace: Workspace) -> MlflowClient:
    """Return a client that is known to work. The workspace's own store is created on first use."""
    uri = workspace.mlflow_uri
    # Under a lock: two processes that create one SQLite store at once both crash.
    needs_lock = artifact_root(workspace) and not workspace.read_only
    lock = FileLock(workspace.mlflow_folder / "store.lock") if needs_lock else nullcontext()
    with mlflow_errors(uri), lock:
        if uri.startswith(("http://", "https://")):
            _probe(uri)
        if uri.startswith("postgres"):
            _probe_postgres(uri)
        if workspace.tracking_uri is None:
            _create(workspace.mlflow_folder / "mlflow.db")
        client = MlflowClient(uri, None if workspace.tracking_uri else uri)
        client.search_experiments(max_results=1)
        if workspace.tracking_uri is None:
            _follow_move(workspace)
    return client


def artifact_root(workspace: Workspace) -> str | None:
    """Where new experiments keep their artifacts, or None where a server decides.

    With a bare database, MLflow would use the working directory.
    """
    on_server = workspace.mlflow_uri.startswith(("http://", "https://", "databricks"))
    return None if on_server else (workspace.mlflow_folder / "artifacts").as_uri()


def get_or_none(get: Callable[..., T], *arguments: str) -> T | None:
    """Call one of the client's getters. Return None for what was deleted or never existed.

    MLflow reports an unknown alias as an invalid parameter.
    """
    try:
        return get(*arguments)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise


def tagged_run(client: MlflowClient, experiment_id: str, tag: str, identity: str, name: str) -> Run:
    """The experiment's run whose `tag` is `identity`. If there is none, it is created and called `name`."""
    runs = client.search_runs([experiment_id], f"tags.{tag} = '{identity}'", max_results=1)
    return runs[0] if runs else client.create_run(experiment_id, None, {tag: identity}, name)


def active_run(client: MlflowClient, run_id: str | None) -> Run | None:
    run = get_or_none(client.get_run, run_id) if run_id else None
    return run if run and run.info.lifecycle_stage == "active" else None


def finish(client: MlflowClient, run_id: str) -> None:
    """Mark a run as finished."""
    with redirect_stdout(io.StringIO()):  # over HTTP it prints links, which would spoil `--json`
        client.set_terminated(run_id)


def latest_metrics(metrics: Iterable[Metric]) -> dict[str, Metric]:
    """The row that MLflow shows for each metric: that of the last step, and then the newest."""
    return {metric.key: metric for metric in sorted(metrics, key=lambda row: (row.step, row.timestamp))}


def like_pattern(text: str) -> str:
    """A LIKE pattern that matches `text`, and perhaps more. MLflow's filters have no way to escape quotes."""
    return re.sub(r"[^\w .-]", "_", text)


def _create(database: Path) -> None:
    """Create an empty SQLite store, unless there is one.

    It is written aside and renamed: if MLflow's migrations are cut off, they can never be finished.
    """
    if database.exists():
        return
    draft = database.with_suffix(".draft")
    with draft.open("wb") as file:
        file.write(_empty_store())
        file.flush()
        os.fsync(file.fileno())
    draft.rename(database)


@cache
def _empty_store() -> bytes:
    """The bytes of an empty store. It is migrated in memory, where no step waits for the disk."""
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import StaticPool, create_engine

    with closing(sqlite3.connect(":memory:")) as db:
        _initialize_tables(create_engine("sqlite:///:memory:", creator=lambda: db, poolclass=StaticPool))
        return db.serialize()


def _probe(uri: str) -> None:
    """Fail at once if the server is down, however many retries the user has set for MLflow's client."""
    try:
        answer = requests.get(f"{uri.rstrip('/')}/health", timeout=MLFLOW_HTTP_REQUEST_TIMEOUT.get())
        down = answer.status_code in (502, 503, 504)
    except requests.exceptions.SSLError:  # MLflow may have been given a certificate that this lacks
        down = False
    except requests.Timeout:
        raise
    except requests.RequestException:
        down = True
    if down:
        raise TransientError(f"MLflow at {without_password(uri)} does not answer.")


def _probe_postgres(uri: str) -> None:
    """Fail at once if the database is down or the password wrong. MLflow would retry for minutes."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import NoSuchModuleError

    try:
        create_engine(uri, poolclass=NullPool, connect_args={"connect_timeout": 10}).connect().close()
    except (ImportError, NoSuchModuleError) as error:
        raise TransientError(
            f"MLflow at {without_password(uri)} has no driver ({error}). "
            'Install the extra "postgres", and begin the address with postgresql+psycopg2://.'
        ) from error


def _follow_move(workspace: Workspace) -> None:
    """Rewrite the store's artifact locations if the workspace has moved, since they are absolute."""
    marker, root = workspace.mlflow_folder / "artifact-root", artifact_root(workspace) or ""
    before = marker.read_text() if marker.exists() else ""
    if before == root or workspace.read_only:
        return
    if before:
        with closing(sqlite3.connect(workspace.mlflow_folder / "mlflow.db")) as db, db:
            for table, column in _LOCATIONS.items():
                db.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, root))
    marker.write_text(root)


def current_run() -> tuple[str, str, str | None] | None:
    """The tracking URI, the id and the name of the run that this thread's own code has started, if any."""
    run = mlflow.active_run()
    return (mlflow.get_tracking_uri(), run.info.run_id, run.info.run_name) if run else None
