"""Reads a whole study and fits nothing: what a run would refuse, leave out and compute."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from cogspan.ages.settings import ModelSettings
from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.pipeline.analyses import cohorts_of, fitted_on
from cogspan.pipeline.gaps import INPUT_STAGES, training_cohorts, training_rows
from cogspan.pipeline.run import Run
from cogspan.pipeline.samples import gather, gather_pool, pool_name
from cogspan.pipeline.stage import Upstream
from cogspan.store.folder import Results
from cogspan.store.pointers import Pointer, Unit
from cogspan.store.withdrawal import unconfirmed_returns
from cogspan.store.work import Inputs, Method
from cogspan.study.base import TIERS, FittedAnalysisSettings, MethodSettings, Needs
from cogspan.study.settings import Study
from cogspan.tables.core import CHECKS, DATA_ISSUES, VISITS
from cogspan.tables.schema import Table


@dataclass(frozen=True)
class Preview:
    errors: list[str]
    visits: pl.DataFrame
    issues: pl.DataFrame
    checks: pl.DataFrame
    plan: list[Unit]
    """A unit per model or analysis and cohort. `done` means that its inputs are there."""


def preview(study: Study, results: Results, compute: Compute = SERIAL) -> Preview:
    """Of `results`, only the record of withdrawals is read."""
    with TemporaryDirectory(prefix="cogspan-check-") as scratch:
        run = Run(study, Results(Path(scratch)), compute)
        run.unconfirmed_returns = unconfirmed_returns(study, results)
        pointers: dict[str, Pointer] = {}
        for stage in INPUT_STAGES:
            for cohort in study.cohorts:
                pointer = run.materialise(stage, cohort, pointers)
                pointers[pointer.address] = pointer

        def rows(table: Table) -> pl.DataFrame:
            stored = [u.stored.tables.get(table.name) for pointer in pointers.values() for u in pointer.units]
            parts = [run.objects.rows(name).select(table.schema.names()) for name in stored if name]
            return pl.concat([pl.DataFrame(schema=table.schema), *parts])

        plan: list[Unit] = []
        for method in sorted(study.methods.values(), key=lambda method: TIERS.index(method.tier)):
            plan += _plan(run, pointers, method, plan)
        return Preview(run.journal.errors, rows(VISITS), rows(DATA_ISSUES), rows(CHECKS), plan)


def _plan(run: Run, pointers: Upstream, method: MethodSettings, earlier: list[Unit]) -> list[Unit]:
    study, name = run.study, method.name
    analysis = study.analyses.get(name)
    fit_on = fitted_on(analysis) if analysis else []

    def from_files(needs: Needs) -> Needs:
        return replace(needs, variables=tuple(v for v in needs.variables if v.partition(".")[0] not in study.methods))

    def in_cohort(cohort: str) -> Unit:
        is_applied = isinstance(method, FittedAnalysisSettings) and fit_on and cohort not in fit_on
        needs = method.needs_to_apply() if is_applied else method.needs()  # type: ignore[attr-defined]
        gather(run, pointers, cohort, from_files(needs))
        available = {unit.name for unit in earlier if unit.cohort == cohort and unit.status == "done"}
        if lacking := [v for v in needs.variables if v.partition(".")[0] in study.methods.keys() - available]:
            raise Skipped(f"{cohort} has no {', '.join(lacking)}")
        return Unit(name=name, cohort=cohort)

    cohorts = cohorts_of(study, analysis) if analysis else list(study.cohorts)
    units = [run.attempt(name, cohort, partial(in_cohort, cohort)) for cohort in cohorts]
    ready = [unit.cohort for unit in units if unit.status == "done"]

    def together() -> Unit:
        """Whatever spans cohorts needs them on one scale, and a model needs somebody to learn from."""
        if isinstance(method, ModelSettings):
            gather_pool(run, pointers, ready, method.needs(), need_all=True)
            if method.stored:
                inputs: Inputs = {"training rows": None, "withdrawals": [], "settings": method}
                return run.compute(Method("cogspan.ages.steps", "adopt"), inputs, name, pool_name(ready))
            is_trained = not method.is_predicted_elsewhere
            if (
                is_trained
                and training_rows(run, pointers, method, training_cohorts(study)[name]).sample.visits.is_empty()
            ):
                raise Skipped("no reference visit can train it")
        elif analysis and (analysis.pool or fit_on):
            gather_pool(run, pointers, fit_on or ready, from_files(method.needs()), need_all=True)
        return Unit(name=name, cohort=pool_name(ready))

    if not ready or (joint := run.attempt(name, pool_name(ready), together)).status == "done":
        return units
    update = {"status": joint.status, "reason": joint.reason}
    return [unit.model_copy(update=update) if unit.cohort in ready else unit for unit in units]
