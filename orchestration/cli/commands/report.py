import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from cogspan.orchestration.cli.options import ResultsFolder, StudyFolder, console, error_console, results_folder


def command(
    study: StudyFolder = Path(),
    results: ResultsFolder = None,
    show: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
) -> None:
    """Write report.html from the current warehouse, if a run has not, and print where it is."""
    from cogspan.report.page import write_report
    from cogspan.store.folder import Results, no_results

    store = Results(results_folder(study, results))
    if not store.warehouse.exists():
        raise no_results(store)
    with store.locked(error_console.print):
        faults = write_report(store).faults
    for fault in faults:
        error_console.print(fault)
    console.print(str(store.report))
    if show:
        webbrowser.open(store.report.as_uri())
    raise typer.Exit(bool(faults))
