"""A comparison of growth models as rows of the warehouse's tables, and as checks."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from cogspan.lifestyle.growth import GrowthFit
from cogspan.lifestyle.panel import Array, Mixture, Panel, powers
from cogspan.lifestyle.random_effects import RandomEffectsFit
from cogspan.lifestyle.selection import Solution
from cogspan.lifestyle.settings import LifestyleSettings
from cogspan.lifestyle.tables import LIFESTYLE_CLASSES, LIFESTYLE_CURVES, LIFESTYLE_FITS, LIFESTYLE_WAVES
from cogspan.lifestyle.waves import MIN_PEOPLE_PER_WAVE, Layout, Trajectories
from cogspan.outcome import Outcome

_CURVE_POINTS = 41
_MOST_SCATTER = 1.5
_TERMS = ("intercept", "slope", "quadratic")


def _key(solution: Solution) -> dict[str, object]:
    return {
        "classes": solution.classes,
        "has_random_effects": isinstance(solution.fit, RandomEffectsFit),
        "is_chosen": solution.is_chosen,
    }


def _fit_row(solution: Solution, trajectories: Trajectories, draws: int) -> dict[str, object]:
    fit, vlmr = solution.fit, solution.vlmr
    row = _key(solution) | solution.criteria
    row |= {
        "curve": "quadratic" if trajectories.layout.degree == 2 else "linear",
        "n": len(trajectories.people),
        "parameters": solution.parameters,
        "log_likelihood": fit.log_likelihood if fit else None,
        "entropy": solution.entropy,
        "smallest_class_share": solution.smallest_class_share,
        "likelihood_ratio": solution.likelihood_ratio,
        "p_vlmr": vlmr.p if vlmr else None,
        "p_lmr_adjusted": vlmr.p_adjusted if vlmr else None,
        "p_blrt": solution.p_blrt,
        "one_class_z": solution.one_class_z,
        "bootstrap_draws": None if solution.p_blrt is None else draws,
        "reason": solution.reason,
    }
    if isinstance(fit, GrowthFit) and solution.classes > 1:
        row |= {
            "times_found": fit.times_found,
            "is_replicated": fit.times_found > 1,
            "rejected_starts": fit.rejected_starts,
        }
    return row


def _add_classes(solution: Solution, layout: Layout, is_reversed: bool, outcome: Outcome) -> None:
    fit, posteriors = solution.fit, solution.posteriors
    if fit is None or posteriors is None:
        return
    shares: Array = fit.mixture.shares if isinstance(fit, GrowthFit) else np.ones(1)
    curves = fit.mixture.coefficients if isinstance(fit, GrowthFit) else fit.coefficients[None]
    covariance = np.full((curves.size,) * 2, np.nan) if solution.covariance is None else solution.covariance
    years = np.linspace(layout.span[0], layout.span[1], _CURVE_POINTS)
    design, terms = powers(layout.times(years), layout.degree), layout.degree + 1
    for member, coefficients in enumerate(curves):
        key = _key(solution) | {"class": str(solution.classes - member if is_reversed else member + 1)}
        block = covariance[member * terms :, member * terms :][:terms, :terms]
        own = posteriors[posteriors.argmax(axis=1) == member, member]
        row = key | {"n": len(own), "share": shares[member], "origin": layout.years[0]}
        row["mean_probability"] = own.mean() if len(own) else None
        for term, value, variance in zip(_TERMS, coefficients, np.diag(block), strict=False):
            row |= {term: value, f"{term}_se": np.sqrt(variance)}
        outcome.add(LIFESTYLE_CLASSES, [row])

        estimate, margin = design @ coefficients, ndtri(0.975) * np.sqrt((design @ block * design).sum(axis=1))
        band = {"age": years, "estimate": estimate, "low": estimate - margin, "high": estimate + margin}
        outcome.add(LIFESTYLE_CURVES, pl.DataFrame(key | band))


def _add_checks(chosen: Solution, trajectories: Trajectories, settings: LifestyleSettings, outcome: Outcome) -> None:
    if max(settings.classes) > 1:
        detail = f"The data show {chosen.classes} distinct classes." if chosen.classes > 1 else chosen.reason
        outcome.check("distinct_classes", chosen.classes > 1, detail.replace("Chosen: the", "The"))
    if isinstance(chosen.fit, GrowthFit) and chosen.classes > 1:
        is_replicated = chosen.fit.times_found > 1
        detail = f"{chosen.fit.times_found} finished starts reached the best likelihood."
        once = "Only one start reached the best likelihood, so a better one may exist; raise `starts`."
        outcome.check("best_likelihood_replicated", is_replicated, detail if is_replicated else once)
    if settings.curve == "quadratic" and trajectories.layout.degree == 1:
        outcome.check("curve_identified", False, "Two waves cannot identify a quadratic curve, so lines were fitted.")
    if trajectories.layout.clock != "age":
        outcome.check("curves_follow_age", False, "There are no ages, so curves follow time since the first visit.")


def add_comparison(
    solutions: list[Solution], trajectories: Trajectories, settings: LifestyleSettings, outcome: Outcome
) -> None:
    """Every solution's fit, classes and curves, and the waves."""
    outcome.add(LIFESTYLE_FITS, [_fit_row(solution, trajectories, settings.draws) for solution in solutions])
    for solution in solutions:
        _add_classes(solution, trajectories.layout, settings.better == "lower", outcome)
        if solution.is_chosen and (fit := solution.fit) is not None:
            variances = fit.mixture.variances if isinstance(fit, GrowthFit) else fit.variances
            outcome.add(LIFESTYLE_WAVES, trajectories.waves.with_columns(residual_variance=variances))
            _add_checks(solution, trajectories, settings, outcome)


def check_suitability(mixture: Mixture, panel: Panel, outcome: Outcome) -> None:
    """For classes from elsewhere. People far from every curve still get the nearest, with a posterior near 1."""
    if len(panel.values) < MIN_PEOPLE_PER_WAVE:
        return
    squares = panel.residuals(mixture.coefficients) ** 2 @ (1 / mixture.variances)
    scatter = np.sqrt((mixture.posteriors(panel) * squares).sum() / panel.seen.sum())
    detail = f"People lie {scatter:.1f} times as far from their class's curve as in the cohorts that were fitted."
    advice = " Check that the score has the same range here, or fit this cohort by itself."
    is_close = bool(scatter <= _MOST_SCATTER)
    outcome.check("classes_suit_cohort", is_close, detail if is_close else detail + advice)
