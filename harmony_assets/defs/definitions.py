"""Everything that Dagster loads."""

import keyword
import os
import re
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from harmony_assets.defs.analyses import audit_assets, study_assets
from harmony_assets.defs.assets import pair_assets
from harmony_assets.defs.checks import declared
from harmony_assets.defs.inputs import io_manager
from harmony_assets.defs.jobs import score_job
from harmony_assets.defs.placement import MERGED, NAMESPACE, OWN, Placement
from harmony_assets.defs.resources import HarmonyResource
from harmony_assets.defs.sensors import all_sensors
from harmony_assets.errors import HarmonyError
from harmony_assets.settings.workspace import Workspace

# Dagster merges definitions that have the same key for a resource only if it is the same object.
_RESOURCE = HarmonyResource()


def build_definitions(
    place: Placement = OWN, *, start_sensors: bool = True, external: bool = False
) -> dg.Definitions:
    """Harmony's assets, jobs and sensors. They need a `HarmonyResource` under the place's namespace."""
    assets = [*pair_assets(place), audit_assets(place), *study_assets(place)]
    if external:
        graph = dg.Definitions(
            assets=[
                spec.with_io_manager_key(place.io_manager_key) for asset in assets for spec in asset.specs
            ],
            asset_checks=[declared(spec) for asset in assets for spec in asset.check_specs],
        )
    else:
        graph = dg.Definitions(assets=assets)
    return dg.Definitions.merge(
        graph,
        dg.Definitions(jobs=[score_job(place)], resources={place.io_manager_key: io_manager(place)}),
        all_sensors(place, running=start_sensors, external=external),
    )


def dagster_definitions(
    key_prefix: str | Sequence[str] = "harmony",
    *,
    home: str | Path | None = None,
    start_sensors: bool = True,
    external: bool = False,
    namespace: str = NAMESPACE,
) -> dg.Definitions:
    """Harmony's assets, jobs, sensors and resources, to merge into your own Dagster project.

    Asset keys, and the names of jobs and sensors, start with `key_prefix`. `home` is the workspace,
    by default HARMONY_HOME. Without `start_sensors`, the sensors wait to be started in the UI.
    `external` assets are left out of your jobs that select all assets: only Harmony's jobs make them.
    `namespace` is the resource's key, and starts the names of the partitions and the groups.

        defs = dagster.Definitions.merge(your_definitions, dagster_definitions("evals"))
    """
    prefix = key_prefix.split("/") if isinstance(key_prefix, str) and key_prefix else list(key_prefix)
    if not all(re.fullmatch(r"[A-Za-z0-9_]+", part) for part in prefix):
        raise HarmonyError(
            f"The key prefix {key_prefix!r} cannot start a job's name.\nUse letters, digits and _."
        )
    if not re.fullmatch(r"(?!io_manager$)[A-Za-z]\w*", namespace, re.ASCII) or keyword.iskeyword(namespace):
        raise HarmonyError(
            f"The namespace {namespace!r} cannot be a resource's key.\n"
            'Use letters, digits and _, as in "harmony_vision".'
        )
    folder = Workspace.find(home).home
    place = MERGED[folder] = Placement(tuple(prefix), os.fspath(folder) if home else None, namespace)
    return dg.Definitions.merge(
        build_definitions(place, start_sensors=start_sensors, external=external),
        dg.Definitions(resources={namespace: _RESOURCE}),
    )
