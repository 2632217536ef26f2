"""Materializing pairs in this process: a run for each, all sharing the session's loaded model."""

from collections.abc import Iterator, Sequence

import dagster as dg

from harmony_assets.defs.assets import pair_assets
from harmony_assets.defs.orphans import sign_of_life
from harmony_assets.defs.partitions import add_to_grid, partition_key
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Progress, Session

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize_pairs(
    session: Session,
    instance: dg.DagsterInstance,
    pairs: Sequence[Pair],
    prefix: Sequence[str] = (),
    *,
    reviews_only: bool = False,
) -> Iterator[tuple[Pair, HarmonyError | None]]:
    """Each pair with its error, if it had one. A failure turns only its own cell red."""
    assets = pair_assets(prefix)
    selection = [dg.AssetKey([*prefix, "regressions"])] if reviews_only else None
    for pair in pairs:
        add_to_grid(instance, [pair])
        session.report(Progress("starting", pair=str(pair)))
        try:
            with sign_of_life(session) as tags:
                dg.materialize(
                    assets,
                    selection=selection,
                    partition_key=partition_key(pair),
                    instance=instance,
                    resources={"harmony": session},
                    run_config=_QUIET,
                    tags=tags,
                )
        except dg.Failure as failure:
            if not isinstance(failure.__cause__, HarmonyError):
                raise
            yield pair, failure.__cause__
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        else:
            yield pair, None
