"""The code location that `harmony up` serves."""

import dagster as dg

from harmony_assets.defs.definitions import dagster_definitions

# In process, a pair's steps share one loaded model, and torch is imported once.
defs = dg.Definitions.merge(dagster_definitions(()), dg.Definitions(executor=dg.in_process_executor))
