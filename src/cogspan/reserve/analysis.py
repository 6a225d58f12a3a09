"""The `reserve` analysis (Gavett et al.): fit the index, train its proxies, and score every visit."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.cohorts import scales
from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.outcome import Outcome
from cogspan.reserve.cross_fitting import CrossFit, fit_index
from cogspan.reserve.evaluation import (
    HeldOut,
    along_lines,
    check_index,
    check_lacking_inputs,
    check_proxies,
    comparators,
)
from cogspan.reserve.fitted import Fitted
from cogspan.reserve.normal import Array
from cogspan.reserve.proxy import NO_FOLD
from cogspan.reserve.published import published_proxy
from cogspan.reserve.recipe import Recipe, known
from cogspan.reserve.scoring import Scorer, first_of_each_person
from cogspan.reserve.settings import SIGNATURE, ReserveSettings
from cogspan.reserve.signature import learn_signature
from cogspan.reserve.tables import RESERVE_ESTIMATES
from cogspan.reserve.training import FOLDS, folds_of
from cogspan.reserve.units import require_clinical_units, require_scale
from cogspan.sample import Sample
from cogspan.state import State


def run(sample: Sample, settings: ReserveSettings, compute: Compute = SERIAL) -> Outcome:
    visits, outcome = sample.visits, Outcome()
    _require_units(visits, settings)
    of_any_unit = known(visits, dict.fromkeys([*settings.needs().variables, *settings.listed_inputs()]))
    fitted = Fitted(settings.seed, sample.cohorts, scales.profile(visits.select(of_any_unit)))
    scorer = Scorer(fitted, sample, settings.name, outcome, compute)
    cross_fit = _fit_index(scorer, settings) if settings.memory else None

    scores, failures = {}, {}
    for name, proxy in settings.proxies.items():
        recipe = Recipe.of(proxy, settings)
        try:
            if proxy.file:
                fitted.proxies[name] = published_proxy(proxy.file, recipe, settings.least_inputs)
            elif cross_fit:
                fitted.proxies[name] = cross_fit.train(name, recipe, outcome, compute)
            scores[name] = scorer.proxy(name)
        except Skipped as cause:
            fitted.proxies.pop(name, None)
            failures[name] = str(cause)
    _account_for(failures, outcome)
    if cross_fit and scores:
        try:
            fitted.lines = cross_fit.evaluate(scores, fitted.proxies, outcome)
        except Skipped as cause:
            outcome.check("the proxies were compared with the index", False, f"They were not: {cause}.")
        fitted.verdicts = check_proxies(outcome, "cross_fitted", list(scores))
    outcome.fitted = fitted.to_state()
    return outcome


def apply(fitted: State, sample: Sample, settings: ReserveSettings, compute: Compute = SERIAL) -> Outcome:
    """A cohort with no MRI or no memory test gets the proxies' scores alone."""
    fit, outcome = Fitted.from_state(fitted), Outcome()
    _require_units(sample.visits, settings)
    require_scale(fit.scales, sample.visits)
    folds = fit.folds(sample.visits["person"].to_list())
    if fit.signature and settings.signature in sample.maps:
        sample = _with_signature(sample, fit.signature.predict(sample.maps[settings.signature], folds))
    scorer = Scorer(fit, sample, settings.name, outcome, compute)
    is_complete = _has_memory_and_brain(sample.visits, settings)
    index = scorer.index(fit.index) if fit.index and is_complete.any() else None

    scores, failures = {}, {}
    for name in fit.proxies:
        try:
            scores[name] = scorer.proxy(name)
        except Skipped as cause:
            failures[name] = str(cause)
    _account_for(failures, outcome)
    check_lacking_inputs(outcome)
    if index is None:
        return outcome
    check_index(outcome, index[0][first_of_each_person(sample.visits, is_complete)])
    if scores:
        measures = comparators(sample.visits, settings)
        lines = along_lines(fit.lines, measures, sample.visits.height)
        strangers = first_of_each_person(sample.visits, is_complete & (folds == NO_FOLD))
        HeldOut(*index, scores | measures, scores | lines, is_external=True).report(outcome, "external", strangers)
        check_proxies(outcome, "external", list(scores))
    return outcome


def _fit_index(scorer: Scorer, settings: ReserveSettings) -> CrossFit:
    sample, fitted, outcome = scorer.sample, scorer.fitted, scorer.outcome
    if settings.signature:
        # Until it is learned, the signature only marks the visits that have a map.
        sample = _with_signature(sample, np.where(sample.maps[settings.signature].present, 0.0, np.nan))
    is_complete = _has_memory_and_brain(sample.visits, settings)
    is_fitted = _visits_to_fit(sample.visits, is_complete, settings, outcome)
    fitted.remember(sample.visits["person"].filter(is_fitted).to_list())
    versions = [sample.visits.filter(is_fitted)] * FOLDS
    if settings.signature and settings.memory:
        maps, rows = sample.maps[settings.signature], versions[0]
        people = rows["person"].to_list()
        fitted.signature, nested = learn_signature(
            maps.take(is_fitted), rows[settings.memory].to_numpy(), people, settings, outcome, scorer.compute
        )
        versions = [rows.with_columns(pl.Series(SIGNATURE, values, nan_to_null=True)) for values in nested.T]
        folds = fitted.folds(sample.visits["person"].to_list())
        sample = scorer.sample = _with_signature(sample, fitted.signature.predict(maps, folds))

    rows = sample.visits.filter(is_fitted)
    fitted.index = index = fit_index(rows, settings)
    outcome.add(RESERVE_ESTIMATES, index.estimates(rows))
    if index.left_out:
        detail = f"Constant or collinear among these people, and left out: {', '.join(index.left_out)}."
        outcome.check("every demographic is in the index", False, detail)
    scorer.index(index, is_fitted & is_complete)
    folds = folds_of(rows["person"], settings.seed)
    return CrossFit(settings, is_fitted, rows, versions, folds, is_complete[is_fitted])


def _with_signature(sample: Sample, values: Array) -> Sample:
    return replace(sample, visits=sample.visits.with_columns(pl.Series(SIGNATURE, values, nan_to_null=True)))


def _has_any(visits: pl.DataFrame, variables: list[str]) -> NDArray[np.bool_]:
    present = [visits[name].is_not_null().to_numpy() for name in known(visits, variables)]
    return np.any([np.zeros(visits.height, dtype=bool), *present], axis=0)


def _has_memory_and_brain(visits: pl.DataFrame, settings: ReserveSettings) -> NDArray[np.bool_]:
    return _has_any(visits, settings.measured_with_error[:1]) & _has_any(visits, settings.measured_with_error[1:])


def _visits_to_fit(
    visits: pl.DataFrame, is_complete: NDArray[np.bool_], settings: ReserveSettings, outcome: Outcome
) -> NDArray[np.bool_]:
    """Each person's first visit with memory and a brain measure, or failing that their first with either."""
    is_usable = _has_any(visits, settings.measured_with_error)
    if settings.visit is not None:
        is_usable &= (visits["visit_id"] == settings.visit).to_numpy()
    if not (is_usable & is_complete).any():
        where = "one visit" if settings.visit is None else f"visit {settings.visit}"
        raise Skipped(f"nobody has {settings.memory} and a brain measure at {where}")

    def of_people_with(rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return visits["person"].is_in(visits["person"].filter(rows).implode()).to_numpy()

    is_fitted = first_of_each_person(visits, is_usable & (is_complete | ~of_people_with(is_usable & is_complete)))
    outcome.leave_out(
        visits.filter(first_of_each_person(visits, ~of_people_with(is_fitted))),
        "not in the fit of the reserve index: neither memory nor a brain measure at a visit that it may use",
    )
    return is_fitted


def _require_units(visits: pl.DataFrame, settings: ReserveSettings) -> None:
    for proxy in settings.proxies.values():
        require_clinical_units(visits, Recipe.of(proxy, settings))


def _account_for(failures: dict[str, str], outcome: Outcome) -> None:
    """One proxy's failure leaves the other scores standing."""
    if outcome.variables is None:
        reasons = [f"proxy {name}: {cause}" for name, cause in failures.items()]
        raise Skipped("; ".join(reasons) or "no visit has the memory score and a brain measure")
    for name, cause in failures.items():
        outcome.check(f"proxy {name} gives scores", False, f"Proxy {name} gives no scores here: {cause}.")
