"""Opens results for reading. Nothing here takes the lock, and nothing blocks a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from cogspan.errors import InputError, Problem
from cogspan.store.folder import Results, no_results
from cogspan.store.sql import literal


def open_warehouse(results_folder: Path | str, as_of: str | int | None = None) -> duckdb.DuckDBPyConnection:
    """A connection to the current warehouse, or to a snapshot given by number or date."""
    results = Results(Path(results_folder).resolve())
    # Attached to a database of its own: within one process, DuckDB would reuse a file that has since been swapped.
    connection = duckdb.connect()
    if as_of is not None:
        from cogspan.store.snapshots import find_snapshot
        from cogspan.store.warehouse import fill

        fill(connection, results, find_snapshot(results, str(as_of)), "VIEW")
        return connection
    if not results.warehouse.exists():
        raise no_results(results)
    try:
        connection.execute(f"ATTACH {literal(str(results.warehouse))} AS warehouse (READ_ONLY); USE warehouse")
    except duckdb.Error as error:
        fix = "close any program that has it open for writing, then run `cogspan run`"
        raise InputError(Problem(results.warehouse, f"it cannot be opened ({error})", fix)) from None
    return connection


def attach_analyst_database(connection: duckdb.DuckDBPyConnection, results: Results, *, writable: bool) -> None:
    """Make the analyst's own tables available as `analyst.NAME`."""
    if not writable and not results.analyst_database.exists():
        return
    options = "STORAGE_VERSION 'v1.0.0'" if not results.analyst_database.exists() else "READ_WRITE"
    try:
        connection.execute(
            f"ATTACH {literal(str(results.analyst_database))} AS analyst ({options if writable else 'READ_ONLY'})"
        )
    except duckdb.Error as error:
        fix = "close the other program that has it open"
        raise InputError(Problem(results.analyst_database, f"it cannot be opened ({error})", fix)) from None


@contextmanager
def explained_errors(results: Results) -> Iterator[None]:
    """Turns DuckDB's error about a user's query into a message with a fix."""
    try:
        yield
    except duckdb.Error as error:
        raise InputError(Problem(results.warehouse, str(error), _fix_for(str(error)))) from None


def _fix_for(message: str) -> str:
    if "read-only" in message:
        return "the warehouse is rebuilt by each run, so create your own tables as analyst.NAME"
    if "No files found" in message:
        return "if the results folder has moved, run `cogspan run` once"
    return "correct the query (`SHOW TABLES` and `DESCRIBE name` list what there is)"
