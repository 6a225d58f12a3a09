"""Applies what a pooled stage fitted to one cohort."""

from cogspan.errors import Skipped
from cogspan.pipeline.run import Blocked, Run
from cogspan.pipeline.samples import gather
from cogspan.pipeline.stage import Upstream
from cogspan.store.pointers import Unit
from cogspan.store.work import Deferred, Method
from cogspan.study.base import MethodSettings, Needs


def fit_of(upstream: Upstream, pooled_stage: str, name: str) -> Unit:
    return next(unit for unit in upstream[pooled_stage].units if unit.name == name)


def require_done(fit: Unit) -> None:
    if fit.status == "failed":
        raise Blocked(f"the fit failed: {fit.reason}")
    if fit.status == "skipped":
        raise Skipped(f"nothing was fitted: {fit.reason}")


def apply_fit(
    run: Run, upstream: Upstream, method: Method, fit: Unit, settings: MethodSettings, needs: Needs, cohort: str
) -> Unit:
    rows = gather(run, upstream, cohort, needs)
    require_done(fit)
    fitted = fit.stored.fitted
    if fitted is None:
        raise Skipped("the fit gave nothing that can be applied to another cohort")
    inputs = {
        "fit": Deferred(lambda: run.objects.state(fitted), lambda: fitted),
        "rows": rows.sample,
        "settings": settings,
    }
    return run.compute(method, inputs, settings.name, cohort, (*rows.rests_on, *fit.rests_on))
