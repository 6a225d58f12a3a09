"""The proxies behind a study's current warehouse."""

from pathlib import Path

from cogspan.errors import InputError, Problem, suggestion
from cogspan.reserve.entries import Form
from cogspan.reserve.fitted import Fitted
from cogspan.reserve.published import published_proxy
from cogspan.reserve.recipe import Recipe
from cogspan.reserve.settings import ReserveSettings
from cogspan.store.fits import current_fit
from cogspan.study.settings import Study


def current_forms(study: Study, results: Path, wanted: str | None, cohort: str | None) -> dict[str, Form]:
    """By `ANALYSIS.PROXY`: the proxy or the analysis that is wanted, or all. The published model needs no run."""
    analyses = [analysis for analysis in study.analyses.values() if isinstance(analysis, ReserveSettings)]
    declared = [name for analysis in analyses for name in _proxy_names(analysis)]
    if not declared:
        fix = "add `proxies` to a `reserve` analysis, or import the published model, and run the study"
        raise InputError(Problem(study.file, "the study has no reserve proxy", fix))
    chosen = [name for name in declared if wanted in (None, name, name.partition(".")[0])]
    if wanted and not chosen:
        raise InputError(Problem(study.file, f"there is no proxy '{wanted}'", suggestion(wanted, declared)))
    forms: dict[str, Form] = {}
    problems: list[Problem] = []
    for analysis in analyses:
        names = {name: proxy for name, proxy in _proxy_names(analysis).items() if name in chosen}
        try:
            fitted = Fitted.from_state(current_fit(results, analysis.name, cohort)) if names else None
        except InputError as error:
            fitted = None
            problems += error.problems
        for name, proxy in names.items():
            settings = analysis.proxies[proxy]
            if fitted and proxy in fitted.proxies:
                forms[name] = Form(fitted.proxies[proxy], fitted.cohorts, fitted.verdicts.get(proxy, ""))
            elif settings.file and not cohort:
                forms[name] = Form(
                    published_proxy(settings.file, Recipe.of(settings, analysis), analysis.least_inputs), []
                )
    if not forms:
        fix = "run `cogspan run`, and read the `checks` table if it is still missing"
        raise InputError(*dict.fromkeys(problems or [Problem(results, f"{', '.join(chosen)} is not trained", fix)]))
    return forms


def _proxy_names(analysis: ReserveSettings) -> dict[str, str]:
    return {f"{analysis.name}.{proxy}": proxy for proxy in analysis.proxies}
