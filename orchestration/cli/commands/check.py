from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogspan.orchestration.cli.options import ResultsFolder, StudyFolder, console, error_console, results_folder

if TYPE_CHECKING:
    from cogspan.pipeline.preview import Preview

_IDS_SHOWN = 5


def command(
    study: StudyFolder = Path(),
    everyone: Annotated[bool, typer.Option("--all", help="Name everyone who would be left out.")] = False,
    results: ResultsFolder = None,
) -> None:
    """Read and check everything, fit nothing, and say what a run would do. No result is touched."""
    from cogspan.compute import Compute, local_cores
    from cogspan.orchestration.cli.progress import progress_bars
    from cogspan.pipeline.preview import preview
    from cogspan.store.folder import Results
    from cogspan.study.load import load_study

    loaded, store = load_study(study), Results(results_folder(study, results))
    if loaded.refresh.cron:
        from cogspan.orchestration.build import build_definitions

        build_definitions(loaded, store.folder)  # Dagster is the judge of a cron time.
    with progress_bars() as progress:
        found = preview(loaded, store, Compute(loaded.compute.workers or local_cores(), progress=progress))
    _show_data(found, everyone)
    if found.plan:
        console.print("\nModels and analyses")
    for name in dict.fromkeys(unit.name for unit in found.plan):
        units = [unit for unit in found.plan if unit.name == name]
        console.print(f"  {name} would run in: {', '.join(u.cohort for u in units if u.status == 'done') or 'none'}")
        for status, reason in dict.fromkeys((u.status, u.reason) for u in units if u.status != "done"):
            console.print(f"    {status}: {reason}")
    for error in found.errors:
        error_console.print(f"\n{error}")
    has_problems = bool(found.errors) or any(unit.status == "failed" for unit in found.plan)
    console.print("\nPut the problems above right before a run." if has_problems else "\nThe study is ready to run.")
    raise typer.Exit(has_problems)


def _show_data(found: "Preview", everyone: bool) -> None:
    for (cohort,), visits in found.visits.group_by("cohort", maintain_order=True):
        people, reference = visits["participant_id"].n_unique(), visits["is_reference"].sum()
        console.print(f"{cohort}: {visits.height:,} visits of {people:,} people; {reference:,} reference visits")
        issues = found.issues.filter(cohort=cohort).sort("reason", "participant_id")
        for (reason,), rows in issues.group_by("reason", maintain_order=True):
            ids = rows["participant_id"].drop_nulls().unique(maintain_order=True).to_list()
            shown = ids if everyone or len(ids) <= _IDS_SHOWN else [*ids[:_IDS_SHOWN], "…"]
            console.print(f"  {rows.height:,} × {reason}" + (f" [{', '.join(shown)}]" if shown else ""))
        for detail in found.checks.filter(cohort=cohort, is_passed=False)["detail"]:
            console.print(f"  Warning: {detail}")
