"""Progress bars on a terminal, and an occasional line elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from cogspan.compute import Progress, occasional_progress
from cogspan.orchestration.cli.options import error_console


@contextmanager
def progress_bars() -> Iterator[Progress]:
    if not error_console.is_terminal:
        yield occasional_progress(error_console.print)
        return
    label_column = bars.TextColumn("{task.description}", markup=False)
    columns = (
        bars.SpinnerColumn(),
        label_column,
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=error_console, transient=True) as display:
        tasks: dict[str, bars.TaskID] = {}

        def show(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = display.add_task(label)
            display.update(tasks[label], completed=done, total=total)
            if done == total:
                display.remove_task(tasks.pop(label))

        yield show
