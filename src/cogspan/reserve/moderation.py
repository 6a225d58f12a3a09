"""The `moderation` analysis (Gavett et al.): does a baseline variable soften the effect of brain change?"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr

from cogspan.compute import SERIAL, Compute
from cogspan.design import Design
from cogspan.errors import Skipped
from cogspan.mixed.fit import Array, MixedFit
from cogspan.outcome import Outcome
from cogspan.reserve.follow_up import BRAIN, BRAIN_CHANGE, OUTCOME, TIME, follow_up, leave_out
from cogspan.reserve.moderation_models import NestedFits, Predictors, fit_nested, likelihood_ratio
from cogspan.reserve.recipe import known
from cogspan.reserve.settings import ModerationSettings
from cogspan.reserve.tables import MODERATION_COEFFICIENTS, MODERATION_TESTS, MODERATION_TRAJECTORIES
from cogspan.sample import Sample, has_all
from cogspan.statistics.regression import Z_95

FEWEST_PEOPLE = 20
MOST_TERMS = 60
_RANDOM_EFFECTS = ("none", "intercept", "intercept and slope")


def run(sample: Sample, settings: ModerationSettings, compute: Compute = SERIAL) -> Outcome:
    outcome = Outcome()
    visits = follow_up(sample.visits, settings, outcome)
    failures = {}
    for moderator in settings.moderators:
        try:
            _test(visits, moderator, _rests_on_outcome(moderator, sample, settings), settings, outcome)
        except Skipped as cause:
            failures[moderator] = str(cause)
            outcome.add(MODERATION_TESTS, [{"moderator": moderator, "note": str(cause)}])
            outcome.check(f"{moderator} could be tested", False, f"{moderator} could not be tested: {cause}.")
    if len(failures) == len(settings.moderators):
        raise Skipped("; ".join(f"{moderator}: {cause}" for moderator, cause in failures.items()))
    return outcome


def _rests_on_outcome(moderator: str, sample: Sample, settings: ModerationSettings) -> bool:
    return moderator in settings.built_from_outcome or sample.shares_a_source(moderator, [settings.outcome])


@dataclass(frozen=True)
class _Terms:
    """Baseline variables as columns that are zero for the reference person."""

    design: Design
    centres: dict[str, float]

    @classmethod
    def of(cls, people: pl.DataFrame, variables: list[str], centres: dict[str, float]) -> "_Terms":
        numeric = [name for name in variables if people.schema[name] != pl.String]
        means = {name: float(people[name].to_numpy().mean()) for name in numeric}
        return cls(Design.of(people, variables), {name: centres.get(name, mean) for name, mean in means.items()})

    def columns(self, rows: pl.DataFrame) -> dict[str, Array]:
        matrix = self.design.matrix(rows) - [self.centres.get(name, 0) for name, _ in self.design.terms]
        return dict(zip(self.design.names, matrix.T, strict=True))


def _test(
    visits: pl.DataFrame, moderator: str, is_follow_up_only: bool, settings: ModerationSettings, outcome: Outcome
) -> None:
    if not known(visits, [moderator]):
        raise Skipped("nobody has it at baseline")
    others = [name for name in settings.covariates if name != moderator]
    for name in (moderator, *others):
        lacking = visits.filter(pl.col(name).is_null())
        leave_out(outcome, lacking, f"missing at baseline, so not in the models of {moderator}", name)
    rows = visits.filter(has_all([moderator, *others]))
    if is_follow_up_only:
        reason = f"baseline is not in the models of {moderator}, which is built from the outcome's value there"
        leave_out(outcome, rows.filter(pl.col(TIME) == 0), reason, settings.outcome)
        rows = rows.filter(pl.col(TIME) > 0)
    people = rows.filter(pl.col("person").is_first_distinct())
    _require_enough(rows, moderator, len(Design.of(people, [moderator, *others]).terms))
    covariates, tested = _Terms.of(people, others, settings.centres), _Terms.of(people, [moderator], settings.centres)

    times, brains, changes = (rows[name].to_numpy() for name in (TIME, BRAIN, BRAIN_CHANGE))
    predictors = Predictors(times, brains, changes, covariates.columns(rows), tested.columns(rows))
    fits = fit_nested(predictors, rows[OUTCOME].to_numpy(), rows["person"].rank("dense").to_numpy())
    terms = list(predictors.columns(4))
    about = {"moderator": moderator, "n": people.height, "is_follow_up_only": is_follow_up_only}
    outcome.add(MODERATION_TESTS, [about | row for row in _tests(fits, terms)])
    for step, fit in enumerate(fits.steps, 1):
        found = _coefficients(fit, fits.robust_covariances[step - 1], terms)
        outcome.add(MODERATION_COEFFICIENTS, [{"moderator": moderator, "step": step, **row} for row in found])
    curves = _trajectories(fits.steps[-1], predictors, tested, people[moderator], settings.atrophy_rates)
    outcome.add(MODERATION_TRAJECTORIES, curves.with_columns(moderator=pl.lit(moderator)))
    detail = f"For {moderator}, {fits.note}." if fits.note else "All four models have one."
    outcome.check(f"the models of {moderator} have a random slope", fits.note is None, detail)
    p, robust = likelihood_ratio(*fits.steps[2:]).p, fits.robust_p[-1]
    if p is not None and robust is not None and p < 0.05:
        outcome.check(
            f"moderation by {moderator} holds with robust errors",
            robust < 0.05,
            f"For {moderator}, step 4 has p = {p:.2g} by likelihood ratio and {robust:.2g} by jackknife. The first is "
            "too small where people differ in their slopes, or in what brain change costs them, in ways that the "
            "models lack.",
        )


def _require_enough(rows: pl.DataFrame, moderator: str, terms: int) -> None:
    if terms > MOST_TERMS:
        raise Skipped(f"it and the covariates make {terms} columns, over {MOST_TERMS}; merge rare categories")
    followed = rows.filter(pl.col(TIME) > 0)
    fewest = max(FEWEST_PEOPLE, 10 * (terms + 1))
    if (people := followed["person"].n_unique()) < fewest:
        raise Skipped(f"{people} people have it, the covariates and a follow-up visit, and the models need {fewest}")
    if rows[moderator].n_unique() < 2:
        raise Skipped("it is the same for everyone at baseline")
    if not followed[BRAIN_CHANGE].to_numpy().any():
        raise Skipped("the brain measure never changes within a person; give its value at each visit")


def _tests(fits: NestedFits, terms: list[str]) -> list[dict[str, object]]:
    rows = []
    for step, fit in enumerate(fits.steps, 1):
        dropped = [term for term, is_kept in zip(terms, fit.kept, strict=False) if not is_kept]
        notes = [fits.note, dropped and f"left out as constant or collinear: {', '.join(dropped)}"]
        row: dict[str, object] = {
            "step": step,
            "parameters": fit.parameters,
            "log_likelihood": fit.log_likelihood,
            "aic": fit.aic,
            "bic": fit.bic,
            "p_robust": fits.robust_p[step - 1],
            "visits": fit.rows,
            "random_effects": _RANDOM_EFFECTS[len(fit.random_covariance)],
            "note": "; ".join(filter(None, notes)) or None,  # type: ignore[arg-type]
        }
        if step > 1:
            row |= vars(likelihood_ratio(fits.steps[step - 2], fit))
        rows.append(row)
    rows[-1] |= {"chi2_brain_change": fits.brain_change.chi2, "p_brain_change": fits.brain_change.p}
    return rows


def _coefficients(fit: MixedFit, robust_covariance: Array, terms: list[str]) -> list[dict[str, object]]:
    errors, robust_errors = fit.standard_errors, np.sqrt(robust_covariance.diagonal())
    rows: list[dict[str, object]] = [
        {
            "term": terms[column],
            "estimate": fit.coefficients[column],
            "se": errors[column],
            "p": 2 * float(ndtr(-abs(fit.coefficients[column] / errors[column]))),
            "se_robust": robust_errors[column],
        }
        for column in np.flatnonzero(fit.kept)
    ]
    spreads = np.sqrt(fit.random_covariance.diagonal())
    components = dict(zip(("(sd of intercepts)", "(sd of slopes)"), spreads, strict=False))
    if len(spreads) == 2:
        components["(correlation of intercepts and slopes)"] = fit.random_covariance[0, 1] / spreads.prod()
    components["(sd of residuals)"] = np.sqrt(fit.residual_variance)
    return rows + [{"term": term, "estimate": float(estimate)} for term, estimate in components.items()]


def _trajectories(
    fit: MixedFit, predictors: Predictors, tested: _Terms, values: pl.Series, rates: list[float] | None
) -> pl.DataFrame:
    time, levels = predictors.time, tested.design.levels[values.name]
    if rates is None:
        rates = [share * float(time @ predictors.brain_change / (time @ time)) for share in (0.5, 1, 1.5)]
    chosen: dict[str, object] = {level: level for level in levels or []}
    if not levels:
        mean, spread = values.to_numpy().mean(), values.to_numpy().std(ddof=1)
        chosen = {"low": mean - spread, "average": mean, "high": mean + spread}
        if values.n_unique() == 2:
            chosen = {"low": values.min(), "high": values.max()}
    times = np.unique(np.linspace(time.min(), np.quantile(time[time > 0], 0.9), 11)).tolist()
    grid = pl.DataFrame(
        list(product(chosen, sorted(set(rates)), times)), ["level", "atrophy_rate", "time"], orient="row"
    )
    at_level = pl.Series(values.name, [chosen[level] for level in grid["level"]])
    zeros, years = np.zeros(grid.height), grid["time"].to_numpy()
    X = Predictors(
        years,
        zeros,
        grid["atrophy_rate"].to_numpy() * years,
        dict.fromkeys(predictors.covariates, zeros),
        tested.columns(at_level.to_frame()),
    ).matrix(4)
    predicted, reach = X @ fit.coefficients, Z_95 * np.sqrt(np.sum(X @ fit.covariance * X, axis=1))
    return grid.with_columns(
        moderator_value=pl.lit(None, pl.Float64) if levels else at_level,
        predicted=predicted,
        predicted_low=predicted - reach,
        predicted_high=predicted + reach,
    ).filter(_is_estimable(X, predictors.matrix(4), fit))


def _is_estimable(X: Array, fitted_to: Array, fit: MixedFit) -> NDArray[np.bool_]:
    """Where collinear terms were left out, only rows that are collinear in the same way have a prediction."""
    if fit.kept.all():
        return np.ones(len(X), dtype=bool)
    spans = np.linalg.lstsq(fitted_to[:, fit.kept], fitted_to[:, ~fit.kept])[0]
    return np.abs(X[:, fit.kept] @ spans - X[:, ~fit.kept]).max(axis=1) < 1e-6
