from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from cogspan.errors import InputError, Problem
from cogspan.orchestration.cli.options import ResultsFolder, StudyFolder, console, results_folder


def command(
    study: StudyFolder = Path(),
    proxy: Annotated[str | None, typer.Option(help="ANALYSIS.PROXY, or an analysis. Default: every proxy.")] = None,
    cohort: Annotated[str | None, typer.Option(help="Whose fit to use, where each cohort has its own.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.", show_default=False)] = 0,
    results: ResultsFolder = None,
) -> None:
    """Serve a page, to this computer only, that gives one person's reserve score and what drove it."""
    from cogspan.reserve.calculator import Calculator
    from cogspan.reserve.current import current_forms
    from cogspan.study.load import load_study

    forms = current_forms(load_study(study), results_folder(study, results), proxy, cohort)
    try:
        server = Calculator(forms, port)
    except OSError as error:
        cause = f"port {port} cannot be used ({error.strerror})"
        raise InputError(Problem("cogspan calculator", cause, "choose another --port, or leave it out")) from None
    with server, suppress(KeyboardInterrupt):
        console.print(f"The calculator is at {server.url} (Ctrl+C stops it). For research only.")
        server.serve_forever()
