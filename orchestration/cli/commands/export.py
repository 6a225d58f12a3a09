from pathlib import Path
from typing import Annotated

import typer

from cogspan.errors import InputError, Problem, suggestion
from cogspan.orchestration.cli.options import AsOf, ResultsFolder, StudyFolder, console, results_folder

_SUFFIXES = {"csv": "csv", "excel": "xlsx", "parquet": "parquet", "stata": "dta", "spss": "sav"}


def command(
    study: StudyFolder = Path(),
    tables: Annotated[
        list[str] | None, typer.Argument(metavar="[TABLE]...", help="Default: every table that has rows.")
    ] = None,
    output: Annotated[str, typer.Option("--format", metavar="|".join(_SUFFIXES))] = "csv",
    to: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go, one per table.")] = Path("export"),
    results: ResultsFolder = None,
    as_of: AsOf = None,
) -> None:
    """Write tables as CSV, Excel, Parquet, Stata or SPSS files."""
    from cogspan.export import claim_files, write_table
    from cogspan.store.folder import Results
    from cogspan.store.query import explained_errors, open_warehouse
    from cogspan.store.sql import identifier
    from cogspan.tables.registry import TABLES

    suffix = _SUFFIXES.get(output.lower(), output.lower())
    if suffix not in _SUFFIXES.values():
        raise InputError(Problem("--format", f"'{output}' is not a format", suggestion(output, _SUFFIXES)))
    folder = results_folder(study, results)
    with open_warehouse(folder, as_of) as warehouse, explained_errors(Results(folder)):
        known = [name for (name,) in warehouse.sql("SHOW TABLES").fetchall()]
        if unknown := [name for name in tables or () if name not in known]:
            raise InputError(*(Problem(folder, f"there is no table '{n}'", suggestion(n, known)) for n in unknown))
        files = {name: to / f"{name}.{suffix}" for name in tables or [name for name in TABLES if name in known]}
        has_rows = {name for name in files if warehouse.sql(f"FROM {identifier(name)} LIMIT 1").fetchall()}
        # A table that has become empty replaces its earlier export, which would otherwise pass for current.
        files = {name: file for name, file in files.items() if tables or name in has_rows or file.exists()}
        claim_files(to, files.values())
        for name, file in files.items():
            rows = warehouse.sql(f"FROM {identifier(name)}").pl()
            descriptions = {column.name: column.comment for column in TABLES[name].columns} if name in TABLES else {}
            write_table(rows, file, suffix, descriptions)  # type: ignore[arg-type]
            console.print(f"{file}: {rows.height:,} rows")
