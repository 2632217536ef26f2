"""The code location that `harmony up` serves."""

import dagster as dg

from harmony_assets.defs.definitions import build_definitions
from harmony_assets.defs.resources import HarmonyResource

# In process, a pair's steps share one loaded model, and torch is imported once.
defs = dg.Definitions.merge(
    build_definitions(),
    dg.Definitions(resources={"harmony": HarmonyResource()}, executor=dg.in_process_executor),
)
