from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogspan.errors import InputError, Problem
from cogspan.orchestration.cli.options import AsOf, ResultsFolder, console, results_folder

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
    from cogspan.store.query import attach_analyst_database, open_warehouse

    if len(words) > 2:
        raise InputError(Problem("cogspan sql", "the query came as several words", 'put it in "double quotes"'))
    store = Results(results_folder(Path(*words[:-1]), results))
    with open_warehouse(store.folder, as_of) as connection:
        try:
            if "analyst" in words[-1].lower():
                statements = connection.extract_statements(words[-1])
                writes = any(statement.type != duckdb.StatementType.SELECT for statement in statements)
                attach_analyst_database(connection, store, writable=writes)
            if (rows := connection.sql(words[-1])) is not None:
                _show(rows, output)
        except duckdb.Error as error:
            raise InputError(Problem(store.warehouse, str(error), _fix_for(str(error)))) from None


def _show(rows: "duckdb.DuckDBPyRelation", output: Format) -> None:
    if output is Format.table:
        rows.show(max_rows=200, max_width=console.width if console.is_terminal else 10_000, max_col_width=200)
    elif output is Format.json:
        print(rows.pl().write_json())
    else:
        from cogspan.export import as_spreadsheet_text

        print(as_spreadsheet_text(rows.pl()).write_csv(), end="")


def _fix_for(message: str) -> str:
    if "read-only" in message:
        return "the warehouse is rebuilt by each run, so create your own tables as analyst.NAME"
    if "No files found" in message:
        return "if the results folder has moved, run `cogspan run` once"
    return "correct the query (`SHOW TABLES` and `DESCRIBE name` list what there is)"
