"""The fitted models behind the current warehouse."""

from pathlib import Path

from cogspan.errors import InputError, Problem, suggestion
from cogspan.state import State
from cogspan.store.folder import Results
from cogspan.store.objects import Objects
from cogspan.store.snapshots import find_snapshot


def current_fit(results_folder: Path, name: str, cohort: str | None = None) -> State:
    """What a model or analysis fitted. `cohort` chooses among the fits of an analysis that ran on each cohort."""
    results = Results(results_folder)
    fits = find_snapshot(results).fits
    if name not in fits:
        fix = f"run `cogspan run` and see that it ends `done`, or {suggestion(name, fits)}"
        raise InputError(Problem(results_folder, f"nothing named '{name}' has been fitted", fix))
    by_cohort = fits[name]
    if cohort is None and len(by_cohort) == 1:
        (cohort,) = by_cohort
    if cohort not in by_cohort:
        cause = f"'{name}' has a fit for: {', '.join(by_cohort)}"
        raise InputError(Problem(results_folder, cause, "choose one of them with --cohort"))
    return Objects(results).state(by_cohort[cohort])
