from pathlib import Path
from typing import Annotated

import typer

from cogspan.orchestration.cli.options import ResultsFolder, StudyFolder, console, error_console, results_folder

Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Local cores to use. Default: all.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use in place of local cores.")]


def command(
    study: StudyFolder = Path(), results: ResultsFolder = None, workers: Workers = None, dask: Dask = None
) -> None:
    """Bring the warehouse up to date. Only what has changed is computed."""
    from cogspan.study.load import load_study

    loaded = load_study(study)  # Before Dagster is imported, so that a slip in the study file is answered at once.

    from cogspan.orchestration.cli.progress import progress_bars
    from cogspan.orchestration.launch import launch
    from cogspan.pipeline.summary import computed_lines, needs_attention, result_lines
    from cogspan.resources.compute import ComputeResource
    from cogspan.resources.pipeline import Observer
    from cogspan.store.folder import Results
    from cogspan.store.query import open_warehouse

    store = Results(results_folder(study, results))
    with progress_bars() as progress:
        observer = Observer(progress=progress)
        launch(loaded, store, ComputeResource(workers=workers, dask=dask), observer, error_console.print)
    with open_warehouse(store.folder) as warehouse:
        console.print("\n".join([*computed_lines(observer.journal.computed), *result_lines(warehouse)]))
        console.print(f"\nWarehouse: {store.warehouse}\nReport: {store.report}")
        for error in observer.journal.errors:
            error_console.print(f"\n{error}")
        raise typer.Exit(needs_attention(warehouse) or bool(observer.journal.errors))
