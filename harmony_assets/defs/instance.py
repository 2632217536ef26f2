"""The Dagster instance that the CLI and the UI share."""

from pathlib import Path

import dagster as dg
from dagster._core.instance import InstanceRef
from filelock import FileLock

from harmony_assets.errors import HarmonyError
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.files import replacing

_CONFIG = Path(__file__).with_name("dagster.yaml")

# Capturing a run's output would take the terminal away from the progress bar.
_NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    """A Dagster home without a dagster.yaml gets Harmony's."""
    home = workspace.dagster_home
    try:
        with FileLock(home / "setup.lock"):  # two processes cannot create its databases at once
            if not (home / "dagster.yaml").exists():
                with replacing(home / "dagster.yaml") as draft:
                    draft.write_bytes(_CONFIG.read_bytes())
            reference = InstanceRef.from_dir(str(home), overrides={"compute_logs": _NO_CAPTURE})
            instance = dg.DagsterInstance.from_ref(reference)
            instance.get_runs(limit=1)  # storage is created on first use
    except (OSError, dg.DagsterError) as error:
        raise HarmonyError(
            f"Cannot open Dagster's home {home}: {error}\nCheck DAGSTER_HOME and its dagster.yaml."
        ) from error
    return instance
