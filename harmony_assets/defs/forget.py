"""Taking forgotten pairs out of Dagster. It cannot wipe one partition, so their runs are deleted."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from dagster._core.storage.event_log import SqlEventLogStorage, SqliteEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable as Checks

from harmony_assets.audits.registry import AUDITS
from harmony_assets.defs.placement import NAMESPACE, NAMESPACE_TAG, OWN, WORKSPACE_TAG, Placement
from harmony_assets.defs.runner import PAIR_ASSETS
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.forget import Removal, Selection
from harmony_assets.studies.registry import STUDIES

_SPANNING = (*STUDIES, "report")
_MODEL_TAG, _BENCHMARK_TAG = "dagster/partition/model", "dagster/partition/benchmark"


def grid(instance: dg.DagsterInstance) -> tuple[list[str], list[str]]:
    """The keys of the models, and of the benchmarks."""
    keys = instance.get_dynamic_partitions
    return list(keys(OWN.models)), list(keys(OWN.benchmarks))


def clear_from_dagster(
    instance: dg.DagsterInstance, workspace: Workspace, selection: Selection, removal: Removal
) -> None:
    """Delete the runs and partition keys of what is forgotten. A run that also made others' assets stays."""
    ours = {*PAIR_ASSETS, *_SPANNING, *AUDITS}
    touched: set[dg.AssetKey] = set()
    found = [*_runs(instance, selection), *_runs_of_studies(instance)]
    runs = [run for run in found if not _is_anothers(run, workspace)]
    for run in runs:
        planned = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
        keys = {key for entry in planned if (key := entry.get_dagster_event().asset_key)}
        if keys and all(key.path[-1] in ours for key in keys):
            _delete_run(instance, run.run_id)
            touched |= keys
    for key in touched:
        _reset_latest(instance, key)
    if touched and instance.can_read_asset_status_cache():
        instance.wipe_asset_cached_status(list(touched))  # or the grid would stay green
    for namespace in {NAMESPACE, *map(_namespace, runs)}:
        place = Placement(namespace=namespace)
        keys_gone = [(place.models, _MODEL_TAG, model) for model in {*removal.models, *removal.donors}]
        keys_gone += [(place.benchmarks, _BENCHMARK_TAG, benchmark) for benchmark in removal.benchmarks]
        for dimension, tag, name in keys_gone:
            left = instance.get_runs(dg.RunsFilter(tags={tag: name}))
            if not any(_is_anothers(run, workspace) and _namespace(run) == namespace for run in left):
                instance.delete_dynamic_partition(dimension, name)


def _is_anothers(run: dg.DagsterRun, workspace: Workspace) -> bool:
    """Whether the run is of another workspace that shares the instance, and not of this one before a move."""
    home = Path(run.tags.get(WORKSPACE_TAG, workspace.home))
    return (
        home != workspace.home and home.exists() and not workspace.dagster_home.is_relative_to(workspace.home)
    )


def _namespace(run: dg.DagsterRun) -> str:
    return run.tags.get(NAMESPACE_TAG, NAMESPACE)


def _runs_of_studies(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """The runs of studies, which quote every pair. The sensor makes the studies again from what is left."""
    keys = [key for key in instance.get_asset_keys() if key.path[-1] in _SPANNING]
    ids = {record.run_id for key in keys for record in _materializations(instance, key)}
    return [run for run_id in sorted(ids) if (run := instance.get_run_by_id(run_id))]


def _materializations(instance: dg.DagsterInstance, key: dg.AssetKey) -> Iterator[dg.EventLogRecord]:
    page = instance.fetch_materializations(key, limit=100)
    yield from page.records
    while page.has_more:
        page = instance.fetch_materializations(key, limit=100, cursor=page.cursor)
        yield from page.records


def _delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.delete_run(run_id)
    events = instance.event_log_storage
    # Dagster leaves the results of the run's checks and, on SQLite, its file. Both hold subdomains' names.
    if isinstance(events, SqlEventLogStorage):
        with events.index_connection() as connection:
            connection.execute(Checks.delete().where(Checks.c.run_id == run_id))
    if isinstance(events, SqliteEventLogStorage):
        for suffix in ("", "-wal", "-shm"):
            Path(events.path_for_shard(run_id) + suffix).unlink(missing_ok=True)


def _reset_latest(instance: dg.DagsterInstance, key: dg.AssetKey) -> None:
    """Replace an asset's copy of its latest materialization, which outlives a deleted run."""
    left = instance.fetch_materializations(key, limit=1).records
    if not left:
        instance.wipe_assets([key])
    elif isinstance(events := instance.event_log_storage, SqlEventLogStorage):
        events.store_asset_event(left[0].event_log_entry, left[0].storage_id)


def _runs(instance: dg.DagsterInstance, selection: Selection) -> Iterator[dg.DagsterRun]:
    tag, names = (
        (_MODEL_TAG, selection.models) if selection.models else (_BENCHMARK_TAG, selection.benchmarks)
    )
    for run in instance.get_runs(dg.RunsFilter(tags={tag: sorted(names)})):
        if selection.covers(run.tags.get(_MODEL_TAG, ""), run.tags.get(_BENCHMARK_TAG, "")):
            yield run
