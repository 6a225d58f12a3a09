"""Dagster's SQLite event log with its connections kept open.

Dagster's own class builds an engine for every statement, some 1,300 a run, which is most of a small refresh's time.
The files are the same, so the UI reads them with that class.
"""

from contextlib import AbstractContextManager
from typing import Any, Self

from dagster._core.storage.event_log import SqliteEventLogStorage
from sqlalchemy import Connection, Engine, create_engine, event

_INDEX = "index"


class PooledEventLog(SqliteEventLogStorage):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._engines: dict[str, Engine] = {}
        self._tables: set[str] = set()
        super().__init__(*arguments, **options)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def run_connection(self, run_id: str | None = None) -> AbstractContextManager[Connection]:
        shard = run_id or _INDEX
        if shard not in self._engines:
            with super().run_connection(shard):  # Creates the file and its tables.
                self._engines[shard] = create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 30})
            # With a write-ahead log this risks the last events in a power cut, and never the file.
            event.listen(self._engines[shard], "connect", lambda sqlite, _: sqlite.execute("PRAGMA synchronous=NORMAL"))
        return self._engines[shard].begin()

    def index_connection(self) -> AbstractContextManager[Connection]:
        return self.run_connection(_INDEX)

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()
