"""Everything that Dagster loads."""

from collections.abc import Sequence

import dagster as dg

from harmony_assets.defs.assets import pair_assets
from harmony_assets.defs.jobs import score_job


def build_definitions(prefix: Sequence[str] = ()) -> dg.Definitions:
    """They need a `HarmonyResource` under the key `harmony`."""
    return dg.Definitions(assets=pair_assets(prefix), jobs=[score_job(prefix)])
