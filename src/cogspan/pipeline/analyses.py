"""The tiers after the gaps. Each has a pooled stage for what spans cohorts, then a stage per cohort."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from cogspan.errors import Skipped
from cogspan.pipeline.fits import apply_fit, fit_of, require_done
from cogspan.pipeline.run import Run
from cogspan.pipeline.samples import gather, gather_pool, pool_name
from cogspan.pipeline.stage import CohortStage, PooledStage, Stage, Upstream
from cogspan.store.pointers import Unit
from cogspan.store.stored import Stored
from cogspan.store.work import Method
from cogspan.study.base import POOLED, FittedAnalysisSettings
from cogspan.study.settings import Analysis, Study
from cogspan.tables.schema import Table

MODULES = {
    "reserve": "cogspan.reserve.analysis",
    "lifestyle": "cogspan.lifestyle.analysis",
    "agers": "cogspan.agers.analysis",
    "moderation": "cogspan.reserve.moderation",
    "correlation": "cogspan.statistics.correlation",
    "association": "cogspan.statistics.association",
}


def fitted_on(analysis: Analysis) -> list[str]:
    return (analysis.fit_on or []) if isinstance(analysis, FittedAnalysisSettings) else []


def cohorts_of(study: Study, analysis: Analysis) -> list[str]:
    return sorted({*(analysis.cohorts or study.cohorts), *fitted_on(analysis)})


def analysis_stages(
    kind: str, name: str, description: str, table: Table, upstream: tuple[Stage, ...]
) -> tuple[PooledStage, CohortStage]:
    """The two stages of one kind of analysis. `name`, `description` and `table` are those of the second."""

    def of_kind(study: Study) -> dict[str, Analysis]:
        return {analysis.name: analysis for analysis in study.analyses.values() if analysis.kind == kind}

    def pooled_cohorts(study: Study) -> dict[str, list[str]]:
        spanning = [analysis for analysis in of_kind(study).values() if analysis.pool or fitted_on(analysis)]
        return {analysis.name: sorted(fitted_on(analysis)) or cohorts_of(study, analysis) for analysis in spanning}

    def in_cohort(study: Study, cohort: str) -> dict[str, Analysis]:
        return {name: analysis for name, analysis in of_kind(study).items() if cohort in cohorts_of(study, analysis)}

    def build(run: Run, available: Upstream, cohort: str) -> Iterator[Unit]:
        for analysis in in_cohort(run.study, cohort).values():
            yield run.attempt(analysis.name, cohort, partial(_in_cohort, run, available, pooled.name, analysis, cohort))

    pooled_description = f"The {kind} analyses that span cohorts: those with `pool` or `fit_on`."
    pooled = PooledStage(f"pooled_{kind}", pooled_description, table, upstream, pooled_cohorts, _across_cohorts)
    return pooled, CohortStage(name, description, table, (*upstream, pooled), in_cohort, build)


def _across_cohorts(run: Run, upstream: Upstream, name: str, cohorts: list[str]) -> Iterator[Unit]:
    analysis = run.study.analyses[name]
    label = POOLED if analysis.pool else pool_name(cohorts)

    def fit() -> Unit:
        is_listed = bool(fitted_on(analysis) or analysis.cohorts)
        rows = gather_pool(run, upstream, cohorts, analysis.needs(), need_all=is_listed)
        inputs = {"rows": rows.sample, "settings": analysis}
        unit = run.compute(Method(MODULES[analysis.kind], "run"), inputs, name, label, rows.rests_on)
        return unit.model_copy(update={"members": tuple(rows.sample.cohorts)})

    yield run.attempt(name, label, fit)


def _in_cohort(run: Run, upstream: Upstream, pooled_stage: str, analysis: Analysis, cohort: str) -> Unit:
    module = MODULES[analysis.kind]
    if not analysis.pool and not fitted_on(analysis):
        rows = gather(run, upstream, cohort, analysis.needs())
        inputs = {"rows": rows.sample, "settings": analysis}
        return run.compute(Method(module, "run"), inputs, analysis.name, cohort, rows.rests_on)
    fit = fit_of(upstream, pooled_stage, analysis.name)
    if cohort in fit.members:
        return _share_of(run, fit, cohort)
    if isinstance(analysis, FittedAnalysisSettings) and analysis.fit_on:
        return apply_fit(run, upstream, Method(module, "apply"), fit, analysis, analysis.needs_to_apply(), cohort)
    gather(run, upstream, cohort, analysis.needs())  # Says what it lacks, if that is why it was not pooled.
    require_done(fit)
    raise Skipped("it is not among the pooled cohorts")


def _share_of(run: Run, fit: Unit, cohort: str) -> Unit:
    """A cohort's own part of the variables that a joint fit gave."""
    require_done(fit)
    stored = Stored()
    if fit.stored.variables:
        rows = run.objects.rows(fit.stored.variables).filter(pl.col("cohort") == cohort)
        stored = Stored(variables=run.objects.put_rows("_variables", cohort, rows), origins=fit.stored.origins)
    return Unit(name=fit.name, cohort=cohort, stored=stored, rests_on=fit.rests_on)
