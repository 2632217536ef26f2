"""Dagster's SQLite event log, with its files kept open while a command runs.

For each of a run's several hundred queries, Dagster's own compiles the statement anew, waits for the disk,
and folds the write-ahead log into the file. That takes longer than all the stages of a small pair.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from dagster._core.storage.event_log.sqlite.sqlite_event_log import (
    INDEX_SHARD_NAME,
    SqliteEventLogStorage,
)
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from dagster._serdes import ConfigurableClassData
from sqlalchemy import Connection, NullPool, create_engine, inspect


class OpenEventLog(SqliteEventLogStorage):
    """Holds an idle connection to the index of all runs, and one to the latest run's file.

    Each query still has a connection of its own, so it locks as in Dagster's. A commit does not wait for
    the disk: a power cut can lose the latest events, but does not damage the file.
    """

    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        self._idle: dict[str, Connection] = {}
        self._tables: set[str] = set()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Self:
        return cls(config_value["base_dir"], inst_data)

    def index_connection(self) -> AbstractContextManager[Connection]:
        return self.run_connection(INDEX_SHARD_NAME)

    @contextmanager
    def run_connection(self, run_id: str | None = None) -> Iterator[Connection]:
        shard = run_id or INDEX_SHARD_NAME
        with (self._idle.get(shard) or self._open(shard)).engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
            yield connection

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables:
            with self.index_connection() as connection:
                self._tables = set(inspect(connection).get_table_names())
        return table_name in self._tables

    def dispose(self) -> None:
        self._close(set(self._idle))
        super().dispose()

    def _open(self, shard: str) -> Connection:
        with super().run_connection(shard):  # creates its tables, and holds Dagster's lock across threads
            self._close(self._idle.keys() - {INDEX_SHARD_NAME})
            options = {"timeout": SQLITE_BUSY_TIMEOUT_SECONDS, "check_same_thread": False}
            engine = create_engine(
                self.conn_string_for_shard(shard), poolclass=NullPool, connect_args=options
            )
            idle = self._idle[shard] = engine.connect()
            idle.exec_driver_sql("PRAGMA schema_version").all()  # SQLite opens the file at the first query
        return idle

    def _close(self, shards: set[str]) -> None:
        for shard in shards:
            self._idle.pop(shard).close()
