"""The job that adds models and benchmarks to the grid, and scores them."""

from collections.abc import Sequence

import dagster as dg
from pydantic import Field

from harmony_assets.defs.assets import MODEL_POOL, Harmony
from harmony_assets.defs.launch import materialize_pairs
from harmony_assets.defs.resources import explained
from harmony_assets.pipeline.request import register


class ScoreConfig(dg.Config):
    models: list[str] = Field(description="Hub ids, folders, or names that are already in the grid.")
    benchmarks: list[str] = Field(description="Names such as arc_easy, or absolute paths of files.")
    limit: int | None = Field(default=None, description="Score a seeded random sample of this many items.")


def score_job(prefix: Sequence[str] = ()) -> dg.JobDefinition:
    @dg.op(name="_".join([*prefix, "score_pairs"]), pool=MODEL_POOL, out=dg.Out(dg.Nothing))
    def score_pairs(context: dg.OpExecutionContext, config: ScoreConfig, harmony: Harmony) -> None:
        with explained():
            pairs = register(harmony, config.models, config.benchmarks, limit=config.limit)
        outcomes = materialize_pairs(harmony, context.instance, pairs, prefix)
        if failures := [f"{pair}: {error}" for pair, error in outcomes if error]:
            raise dg.Failure("\n".join(failures), allow_retries=False)

    @dg.job(name="_".join([*prefix, "score"]), executor_def=dg.in_process_executor)
    def score() -> None:
        """Add models and benchmarks to the grid and score every pair, loading each model once."""
        score_pairs()

    return score
