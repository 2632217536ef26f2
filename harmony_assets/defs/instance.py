"""The Dagster instance that the CLI and the UI share: opening it, runs in this process, and dead runs."""

import logging
import shutil
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import dagster as dg
from dagster._core.instance import InstanceRef
from dagster._core.instance.config import PoolGranularity
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from filelock import FileLock
from sqlalchemy.exc import DBAPIError

from harmony_assets.defs.analyses import audit_assets, study_assets
from harmony_assets.defs.assets import pair_assets
from harmony_assets.defs.event_log import OpenEventLog
from harmony_assets.defs.inputs import io_manager
from harmony_assets.defs.placement import MERGED, WORKSPACE_TAG, Host, Placement, partition_key
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.files import atomic_write
from harmony_assets.store.locks import is_held
from harmony_assets.tracking.links import without_password

_CONFIG = Path(__file__).with_name("dagster.yaml")

# Capturing a run's output would take the terminal away from the progress bar.
_NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    """Open the workspace's Dagster home. One without a dagster.yaml gets Harmony's."""
    home, silenced = workspace.dagster_home, logging.root.manager.disable
    logging.disable(max(silenced, logging.WARNING))  # Postgres's storage warns of each try to connect
    try:
        with FileLock(home / "setup.lock"):  # two processes cannot create its databases at once
            if not (home / "dagster.yaml").exists():
                with atomic_write(home / "dagster.yaml") as draft:
                    draft.write_bytes(_CONFIG.read_bytes())
            instance = dg.DagsterInstance.from_ref(_reference(home))
            instance.get_runs(limit=1)  # storage is created on first use
    except Exception as error:  # each kind of storage has its own
        raise HarmonyError(
            f"Cannot open Dagster's home {home}: {without_password(_reason(error))}\n"
            "Check DAGSTER_HOME and its dagster.yaml."
        ) from error
    finally:
        logging.disable(silenced)
    return instance


def _reference(home: Path) -> InstanceRef:
    """The home's settings, as a command uses them. Storage that its dagster.yaml chose is left as it is."""
    overrides: dict[str, object] = {"compute_logs": _NO_CAPTURE}
    usual = InstanceRef.from_dir(str(home), overrides=overrides)
    if not (usual.storage_data and usual.storage_data.config_dict == {"base_dir": str(home)}):
        return usual
    _create_databases(home)
    assert usual.event_storage_data, "Dagster's SQLite storage has an event log"
    kept_open = {"module": OpenEventLog.__module__, "class": OpenEventLog.__name__}
    overrides["event_log_storage"] = kept_open | {"config": usual.event_storage_data.config_dict}
    return InstanceRef.from_dir(str(home), overrides=overrides)


def _create_databases(home: Path) -> None:
    """Create the SQLite databases that the home lacks.

    They are made aside and moved: Dagster never finishes one whose creation was cut off.
    """
    if missing := [name for name in ("history", "schedules") if not (home / name).exists()]:
        shutil.rmtree(draft := home / "draft-of-databases", ignore_errors=True)
        draft.mkdir()
        DagsterSqliteStorage(str(draft)).dispose()
        for name in missing:
            (draft / name).rename(home / name)
        shutil.rmtree(draft)


def _reason(error: Exception) -> str:
    if "dagster_postgres" in str(error) or "psycopg" in getattr(error, "msg", ""):
        return 'Postgres needs the extra "postgres", and an address that begins with postgresql+psycopg2://.'
    cause = error.__cause__ if isinstance(error.__cause__, DBAPIError) else error
    return str(cause.orig).partition("\n")[0] if isinstance(cause, DBAPIError) else str(error)


LOCATION = "harmony_assets.defs.location"
_LOCK = ".dagster/harmony_lock"  # the UI hides tags that start so
_UNDER_WAY = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]


@contextmanager
def liveness_lock(session: Session) -> Iterator[dict[str, str]]:
    """Hold a lock, and yield the tags that name it. A run with those tags is alive while the lock is held."""
    name = f"process-{uuid.uuid4().hex}"
    lock = session.store.lock(name)
    try:
        with lock:
            yield {_LOCK: name, WORKSPACE_TAG: str(session.workspace.home)}
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)


def clear_orphans(session: Session, instance: dg.DagsterInstance, *, stack_is_down: bool = False) -> int:
    """Fail the runs whose process is dead, and return how many there were.

    Dagster leaves them STARTED, and they would hold the model's pool for ever. With `stack_is_down`, no
    run that `harmony up` launched can be alive.
    """
    cleared = 0
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)):
        if _LOCK in run.tags and run.tags.get(WORKSPACE_TAG) == str(session.workspace.home):
            dead = not is_held(session.store.lock(run.tags[_LOCK]))
        else:
            dead = stack_is_down and run.tags.get("dagster/code_location") == LOCATION
        current = instance.get_run_by_id(run.run_id) if dead else None  # it may have ended meanwhile
        if current and not current.is_finished:
            instance.report_run_failed(current, "Its process died. What it had scored is kept.")
            cleared += 1
    return cleared


_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def enclosing_host(session: Session) -> Host | None:
    """The run whose step is calling, if its project has this workspace's definitions."""
    try:
        context = dg.OpExecutionContext.get()
    except dg.DagsterInvariantViolationError:
        return None
    place = MERGED.get(session.workspace.home)
    return Host(context.instance, place, context.run_id) if place else None


def materialize_here(
    session: Session, host: Host, names: Sequence[str], pair: Pair | None, tags: Mapping[str, str]
) -> HarmonyError | None:
    """Materialize the named assets, of a pair or of all pairs. Returns the run's error, if it had one."""
    place = host.place
    if pair:
        place.add_to_grid(host.instance, [pair])
    # An inner run is covered by its outer run's slot, and would wait for that slot for ever. A command's
    # run is in the pool only where that makes queued runs wait for it, and never makes it wait itself.
    pools = host.instance.get_concurrency_config().pool_config
    if host.outer_run or pools.pool_granularity != PoolGranularity.RUN:
        place = replace(place, pool=None)
    outer = {"harmony/outer_run": host.outer_run} if host.outer_run else {}
    try:
        with liveness_lock(session) as alive, warnings.catch_warnings():
            # Dagster causes it, to no harm, wherever an event loop is running, as in a notebook.
            warnings.filterwarnings("ignore", "coroutine 'BaseEventLoop.shutdown_asyncgens'")
            dg.materialize(
                _assets(place, spanning=pair is None),
                selection=place.keys(*names),
                partition_key=partition_key(pair) if pair else None,
                instance=host.instance,
                resources={place.namespace: session, place.io_manager_key: io_manager(place)},
                run_config=_QUIET,
                tags={**alive, **place.run_tags(session), **outer, **tags},
            )
    except dg.Failure as failure:
        if not isinstance(failure.__cause__, HarmonyError):
            raise
        return failure.__cause__
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    return None


@cache
def _assets(place: Placement, *, spanning: bool) -> list[dg.AssetsDefinition]:
    return [*pair_assets(place), audit_assets(place), *(study_assets(place) if spanning else ())]
