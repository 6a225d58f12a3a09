from pathlib import Path
from typing import Annotated

import typer

from cogspan.orchestration.cli.commands import run
from cogspan.orchestration.cli.options import ResultsFolder, console


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path("cogspan-demo"),
    results: ResultsFolder = None,
) -> None:
    """Write a synthetic study with planted effects, run it, and print the headline results."""
    from cogspan.demo.study import write_demo

    console.print(
        f"Running a synthetic study in {folder}. Nobody in it is real; its study.yaml says what was planted.\n"
    )
    run.command(write_demo(folder), results)
