"""The `cogspan` command: finds the subcommands, and turns a user's error into a message."""

import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from cogspan.errors import InputError
from cogspan.orchestration.cli import commands
from cogspan.orchestration.cli.options import error_console

app = typer.Typer(
    help="Brain age, cognitive age, reserve and ageing classes from cohort files. For research use.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in iter_modules(commands.__path__):
    command = import_module(f"{commands.__name__}.{module.name}").command
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=module.name)
    else:
        app.command(module.name)(command)


def main() -> None:
    # cogspan runs one piece of work per core, so libraries that start threads of their own would oversubscribe.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    try:
        app(prog_name="cogspan")
    except InputError as error:
        error_console.print(str(error))
        sys.exit(1)
    except OSError as error:
        error_console.print(f"{error.filename or 'cogspan'}: {error.strerror or error}. Put that right and run again.")
        sys.exit(1)
