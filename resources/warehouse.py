"""The results folder and its DuckDB file."""

from contextlib import AbstractContextManager
from pathlib import Path

import dagster as dg
import duckdb
from dagster_duckdb import DuckDBResource

from cogspan.store.folder import Results
from cogspan.store.warehouse import CONNECTION_CONFIG


class WarehouseResource(dg.ConfigurableResource):
    """Where results are kept."""

    folder: str

    @property
    def results(self) -> Results:
        return Results(Path(self.folder).resolve())

    def connect(self, database: Path) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        """Only for a file that is being built: DuckDBResource opens for writing, which would shut readers out."""
        return DuckDBResource(database=str(database), connection_config=dict(CONNECTION_CONFIG)).get_connection()
