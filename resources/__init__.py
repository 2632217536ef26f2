"""Binds the package's resources. Their settings are in the workspace's harmony.toml, not here."""

import dagster as dg

from harmony_assets.defs.resources import HarmonyResource

RESOURCES = {"harmony": HarmonyResource()}
EXECUTOR = dg.in_process_executor
