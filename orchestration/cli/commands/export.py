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
    from cogspan.export import write_table
    from cogspan.store.query import open_warehouse
    from cogspan.store.sql import identifier
    from cogspan.tables.registry import TABLES

    suffix = _SUFFIXES.get(output.lower(), output.lower())
    if suffix not in _SUFFIXES.values():
        raise InputError(Problem("--format", f"'{output}' is not a format", suggestion(output, _SUFFIXES)))
    folder = results_folder(study, results)
    with open_warehouse(folder, as_of) as warehouse:
        known = [name for (name,) in warehouse.sql("SHOW TABLES").fetchall()]
        if unknown := [name for name in tables or () if name not in known]:
            raise InputError(*(Problem(folder, f"there is no table '{n}'", suggestion(n, known)) for n in unknown))
        to.mkdir(parents=True, exist_ok=True)
        for name in tables or [name for name in TABLES if name in known]:
            rows = warehouse.sql(f"FROM {identifier(name)}").pl()
            if tables or rows.height:
                descriptions = {c.name: c.comment for c in TABLES[name].columns} if name in TABLES else {}
                write_table(rows, to / f"{name}.{suffix}", suffix, descriptions)  # type: ignore[arg-type]
                console.print(f"{to / name}.{suffix}: {rows.height:,} rows")
