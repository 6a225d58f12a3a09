"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

StudyFolder = Annotated[Path, typer.Argument(metavar="[STUDY]", help="The folder that holds study.yaml.")]
ResultsFolder = Annotated[
    Path | None, typer.Option("--results", metavar="DIR", help="Where results are kept. Default: STUDY/results.")
]
AsOf = Annotated[
    str | None, typer.Option(metavar="SNAPSHOT", help="An earlier snapshot: its number, or a date or time in UTC.")
]

# Markup is off so that users' text stays text.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def results_folder(study: Path, results: Path | None) -> Path:
    return (results or (study.parent if study.is_file() else study) / "results").resolve()
