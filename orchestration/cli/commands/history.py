from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogspan.orchestration.cli.options import ResultsFolder, StudyFolder, console, results_folder

if TYPE_CHECKING:
    import polars as pl

    from cogspan.store.history import Changes

_ROWS_SHOWN = 20


def command(
    study: StudyFolder = Path(),
    earlier: Annotated[str | None, typer.Argument(metavar="[FROM]", help="A snapshot's number or date.")] = None,
    later: Annotated[str | None, typer.Argument(metavar="[TO]", help="Default: the latest.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="List every visit and score that differs.")] = False,
    results: ResultsFolder = None,
) -> None:
    """List the snapshots, or show what changed between two."""
    from cogspan.store.folder import Results
    from cogspan.store.objects import Objects
    from cogspan.store.snapshots import find_snapshot, load_snapshot, snapshot_numbers

    store = Results(results_folder(study, results))
    objects, last = Objects(store), find_snapshot(store, later)
    if earlier is None:
        console.print("snapshot  made (UTC)           visits  seed  cogspan")
        for snapshot in (load_snapshot(store, number) for number in snapshot_numbers(store)):
            visits = sum(objects.height(name) for name in snapshot.tables.get("visits", ()))
            console.print(
                f"{snapshot.number:>8}  {snapshot.created_at[:19].replace('T', ' ')}  {visits:>6}  "
                f"{snapshot.settings['seed']:>4}  {snapshot.versions['cogspan']}{'  redacted' * snapshot.is_redacted}"
            )
        return

    from cogspan.store.history import changes_between

    first = find_snapshot(store, earlier)
    console.print(f"From snapshot {first.number} to {last.number}")
    _show(changes_between(objects, first, last), None if everyone else _ROWS_SHOWN)


def _show(changes: "Changes", most: int | None) -> None:
    import polars as pl

    def listed(rows: "pl.DataFrame", line: str) -> None:
        for row in rows[:most].iter_rows(named=True):
            console.print(f"  {row['cohort']} {row['participant_id']} visit {row['visit_id']}{line.format(**row)}")
        if most and rows.height > most:
            console.print(f"  … and {rows.height - most:,} more (--all lists them)")

    if changes.settings:
        console.print(f"Settings changed: {', '.join(changes.settings)}")
    for change in ("added", "changed", "removed"):
        visits = changes.visits.filter(change=change)
        console.print(f"Visits {change}: {visits.height:,}")
        listed(visits, ": {what}" if change == "changed" else "")
    console.print(f"Visits withdrawn: {changes.withdrawn_visits:,}")
    console.print(f"People whose scores moved: {changes.scores.n_unique(['cohort', 'participant_id']):,}")
    largest_first = changes.scores.sort(pl.col("moved").abs(), descending=True, maintain_order=True)
    listed(largest_first.fill_null("none"), ": {score} {before} → {after}")
