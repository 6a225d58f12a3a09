from pathlib import Path
from typing import Annotated

import typer

from cogspan.errors import InputError, Problem
from cogspan.orchestration.cli.options import console


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILES...", help="One cohort's data files, or their folder.")],
    study: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write study.yaml in.")] = Path(),
    cohort: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the name of the data's folder.")] = None,
) -> None:
    """Draft a commented study file from what the data files show, and mark what they leave open."""
    from cogspan.cohorts.drafting.draft import TODO, draft_study
    from cogspan.cohorts.drafting.guesses import variable_name

    target = study / "study.yaml"
    if target.exists():
        raise InputError(Problem(target, "it exists already", "move it away, or draft elsewhere with --study DIR"))
    home = files[0].resolve() if files[0].is_dir() else files[0].resolve().parent
    text = draft_study(files, study.resolve(), cohort or variable_name(home.name))
    study.mkdir(parents=True, exist_ok=True)
    target.write_text(text, "utf-8")
    open_points = [number for number, line in enumerate(text.splitlines(), 1) if f"# {TODO}:" in line]
    console.print(f"Wrote {target}.")
    if open_points:
        console.print(f"Settle what is marked {TODO}, on line {', '.join(map(str, open_points))}.")
    console.print(f"Then run: cogspan check {study}")
