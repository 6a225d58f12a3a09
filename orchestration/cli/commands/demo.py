from pathlib import Path
from typing import Annotated

import typer

from cogspan.orchestration.cli.commands import run
from cogspan.orchestration.cli.options import ResultsFolder, console


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path("cogspan-demo"),
    results: ResultsFolder = None,
    files_only: Annotated[bool, typer.Option("--files-only", help="Write the study, and do not run it.")] = False,
) -> None:
    """Write a synthetic study with planted effects, run it, and print the headline results."""
    from cogspan.demo.study import write_demo

    write_demo(folder)
    console.print(f"A synthetic study is in {folder}. Nobody in it is real; its study.yaml says what was planted.")
    if not files_only:
        console.print("Running it takes a minute or two.\n")
        run.command(folder, results)
