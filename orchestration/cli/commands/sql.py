from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogspan.errors import InputError, Problem
from cogspan.orchestration.cli.options import AsOf, ResultsFolder, console, results_folder
from cogspan.store.sql import identifier

if TYPE_CHECKING:
    import duckdb


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def command(
    words: Annotated[list[str], typer.Argument(metavar='[STUDY] "QUERY"', help="The study's folder, then DuckDB SQL.")],
    results: ResultsFolder = None,
    as_of: AsOf = None,
    output: Annotated[Format, typer.Option("--format", help="csv and json give every row, unrounded.")] = Format.table,
) -> None:
    """Query the warehouse. Keep tables of your own as `analyst.NAME`: they survive every refresh."""
    import duckdb

    from cogspan.store.folder import Results
    from cogspan.store.query import attach_analyst_database, explained_errors, open_warehouse

    if len(words) > 2:
        raise InputError(Problem("cogspan sql", "the query came as several words", 'put it in "double quotes"'))
    store = Results(results_folder(Path(*words[:-1]), results))
    with open_warehouse(store.folder, as_of) as connection, explained_errors(store):
        if "analyst" in words[-1].lower():
            statements = connection.extract_statements(words[-1])
            writes = any(statement.type != duckdb.StatementType.SELECT for statement in statements)
            attach_analyst_database(connection, store, writable=writes)
        if (rows := connection.sql(words[-1])) is not None:
            _show(rows, output)


def _show(rows: "duckdb.DuckDBPyRelation", output: Format) -> None:
    if output is Format.table:
        rows.show(max_rows=200, max_width=console.width if console.is_terminal else 10_000, max_col_width=200)
        return

    import polars as pl

    from cogspan.export import as_spreadsheet_text

    # DuckDB spells out what the format has no type for.
    as_text = ("INTERVAL", "BLOB", *(("[", "STRUCT", "MAP") if output is Format.csv else ()))
    columns = [
        f"#{number}{'::VARCHAR' * any(mark in str(kind) for mark in as_text)} AS {identifier(name)}"
        for number, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), 1)
    ]
    frame = rows.project(", ".join(columns)).pl()
    frame = frame.cast({c.name: float if c.dtype.scale else int for c in frame if isinstance(c.dtype, pl.Decimal)})
    print(frame.write_json() if output is Format.json else as_spreadsheet_text(frame).write_csv().removesuffix("\n"))
