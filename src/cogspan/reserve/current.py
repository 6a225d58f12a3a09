"""The proxies behind a study's current warehouse."""

from pathlib import Path

from cogspan.errors import InputError, Problem, suggestion
from cogspan.reserve.entries import Form
from cogspan.reserve.fitted import Fitted
from cogspan.reserve.settings import ReserveSettings
from cogspan.store.fits import current_fit
from cogspan.study.settings import Study


def current_forms(study: Study, results: Path, wanted: str | None, cohort: str | None) -> dict[str, Form]:
    """By `ANALYSIS.PROXY`: the proxy or the analysis that is wanted, or all."""
    analyses = [analysis for analysis in study.analyses.values() if isinstance(analysis, ReserveSettings)]
    declared = {
        f"{analysis.name}.{proxy}": (analysis.name, proxy) for analysis in analyses for proxy in analysis.proxies
    }
    if not declared:
        fix = "add `proxies` to a `reserve` analysis, or import the published model, and run the study"
        raise InputError(Problem(study.file, "the study has no reserve proxy", fix))
    chosen = {name: parts for name, parts in declared.items() if wanted in (None, name, parts[0])}
    if wanted and not chosen:
        raise InputError(Problem(study.file, f"there is no proxy '{wanted}'", suggestion(wanted, declared)))
    fits, problems = {}, []
    for analysis in dict.fromkeys(analysis for analysis, _ in chosen.values()):
        try:
            fits[analysis] = Fitted.from_state(current_fit(results, analysis, cohort))
        except InputError as error:
            problems += error.problems
    forms = {
        name: Form.of(fits[analysis], proxy)
        for name, (analysis, proxy) in chosen.items()
        if analysis in fits and proxy in fits[analysis].proxies
    }
    if not forms:
        fix = "run `cogspan run`, and read the `checks` table if it is still missing"
        raise InputError(*dict.fromkeys(problems or [Problem(results, f"{', '.join(chosen)} is not trained", fix)]))
    return forms
