"""The resource, which opens workspaces with one run's settings, and how a step fails."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import dagster as dg
from pydantic import Field

from harmony_assets.audits.registry import check_audit_names
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.session import Progress, Session

MODEL_POOL = "harmony_model"  # held by whatever may load a model
_LOG_SECONDS = 30

Sessions = Callable[[str | None], Session]  # gives one run's session on the workspace in a folder


class HarmonyResource(dg.ConfigurableResource[Sessions]):
    """Harmony's settings for one run. What is left unset here comes from the workspace's harmony.toml."""

    home: str | None = Field(default=None, description="A workspace folder, in place of the usual one.")
    bandwidth: float | None = Field(
        default=None, description="b in Harmony's formula. Changing it runs no model."
    )
    precision: str | None = Field(default=None, description="fp32, bf16, fp16 or auto.")
    restore_arrays: bool = Field(
        default=False, description="Make evicted distributions again, though no result needs them."
    )
    audits: list[str] | None = Field(
        default=None, description="Audits that run the model again, in place of audit.run in harmony.toml."
    )

    def create_resource(self, context: dg.InitResourceContext) -> Sessions:
        overrides = {
            "statistics.bandwidth": self.bandwidth,
            "model.precision": self.precision,
            "audit.run": self.audits,
        }

        @cache
        def session_at(home: str | None) -> Session:
            with explained():
                session = Session(self.home or home, overrides, restore_arrays=self.restore_arrays)
                check_audit_names(session.config.audit)
            if context.log:
                session.report = _logger(context.log.info)
            return session

        return session_at


@contextmanager
def explained() -> Iterator[None]:
    """Turn a `HarmonyError` into a failure whose description, in the UI, is its message."""
    try:
        yield
    except HarmonyError as error:
        raise dg.Failure(str(error), allow_retries=False) from error


def _logger(log: Callable[[str], None]) -> Callable[[Progress], None]:
    last = "", 0.0

    def report(progress: Progress) -> None:
        nonlocal last
        if progress.stage != last[0] or time.monotonic() - last[1] > _LOG_SECONDS:
            last = progress.stage, time.monotonic()
            log(
                progress.stage
                + (f": {progress.done:,} of {progress.total:,} items" if progress.total else "")
            )

    return report
