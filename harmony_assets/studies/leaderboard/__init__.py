"""The leaderboard: models in order, from stored results, published scores or votes.

`entries.py` picks the results that can be compared, `aggregates/` reads published files, `ranking/` is the
mathematics, `compute.py` makes the findings, and `tables.py` and `plot.py` show them.
"""

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.pipeline.session import Session

_VERSION = 2  # of its tables

LEADERBOARD = Analysis[Session](
    name="leaderboard",
    description="The models in order, under each rule, with intervals and tiers, and how fragile that is.",
    cache_key=lambda session: (session.config.leaderboard.model_dump(), _VERSION),
    compute=late(__name__, "compute:rank_stored"),
    render_figures=late(__name__, "plot:plot_leaderboard"),
)
