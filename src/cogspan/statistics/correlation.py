"""The `correlation` analysis of one cohort, or of several pooled."""

import polars as pl

from cogspan.compute import SERIAL, Compute
from cogspan.outcome import Origin, Outcome
from cogspan.sample import Sample
from cogspan.seeds import seed_for
from cogspan.statistics import selection
from cogspan.statistics.settings import CorrelationSettings
from cogspan.statistics.spearman import Spearman, partial_spearman
from cogspan.statistics.tables import CORRELATION_RESIDUALS, CORRELATIONS
from cogspan.tables.schema import VISIT_KEY


def run(sample: Sample, settings: CorrelationSettings, compute: Compute = SERIAL) -> Outcome:
    visits, score = selection.with_finite_values(sample.visits), settings.score
    selection.require_scores(visits, [score], settings.visit)
    rows = visits.filter(selection.is_analysed([score], settings.visit))
    age = selection.own_age(rows, score)
    implied = [age] if age else []
    # Cohorts differ by years in their mean gap, so pooled people are compared within their own.
    blocks = ([settings.block] if settings.block else []) + (["cohort"] if len(sample.cohorts) > 1 else [])
    unusable = {name: reason for name in settings.measures if (reason := _why_unusable(visits, name))}
    measures = sorted(set(settings.measures) - set(unusable))
    results = partial_spearman(
        rows,
        score,
        measures,
        settings.covariates,
        implied=implied,
        blocks=blocks,
        permutations=settings.permutation_count,
        seed=seed_for(settings.seed, "correlation", *sample.cohorts),
        compute=compute,
    )

    outcome = Outcome()
    origin = sample.origins.get(score, Origin())
    controlled = list(dict.fromkeys([*settings.covariates, *implied, *blocks]))
    common = {
        "score": score,
        "covariates": ", ".join(controlled),
        "is_training_cohort": not set(sample.cohorts).isdisjoint(origin.trained_on),
    }
    estimates = {name: {"n": 0, "n_visits": 0, "reason": reason} for name, reason in unusable.items()}
    estimates |= {name: _estimates(result, settings, name) for name, result in results.items()}
    outcome.add(
        CORRELATIONS,
        [
            {"measure": name, "domain": measure.domain or name, "better": measure.better, **common, **estimates[name]}
            for name, measure in settings.measures.items()
        ],
    )
    if points := [_points(rows, name, result) for name, result in results.items() if result.correlation]:
        outcome.add(CORRELATION_RESIDUALS, pl.concat(points))
        _check_curves(outcome, results)
        selection.check_circularity(outcome, sample, [score], measures)
    selection.list_unscored(outcome, visits, score, settings.visit)
    selection.list_missing(outcome, rows, [*controlled, *measures])
    return outcome


def _why_unusable(visits: pl.DataFrame, measure: str) -> str | None:
    if not selection.is_present(visits, measure):
        return "the cohort does not have this measure"
    if visits.schema[measure] == pl.String:
        return "the measure is categorical; map its levels to ordered numbers"
    return None


def _estimates(result: Spearman, settings: CorrelationSettings, measure: str) -> dict[str, object]:
    row: dict[str, object] = {"n": result.people, "n_visits": len(result.rows), "reason": result.reason}
    if found := result.correlation:
        row |= {
            "rho": found.r,
            "rho_low": found.low,
            "rho_high": found.high,
            "rho_oriented": found.r if settings.measures[measure].better == "higher" else -found.r,
            "p": found.p,
            "p_permutation": result.p_permutation,
            "p_familywise": result.p_familywise,
            "p_max_rho": result.p_max_rho,
            "permutations": settings.permutation_count,
        }
    return row


def _points(rows: pl.DataFrame, measure: str, result: Spearman) -> pl.DataFrame:
    assert result.correlation and result.unranked_residuals is not None
    return rows[list(VISIT_KEY)][result.rows].with_columns(
        measure=pl.lit(measure),
        score_residual=result.unranked_residuals[:, 0],
        measure_residual=result.unranked_residuals[:, 1],
        score_rank_residual=result.correlation.residuals[:, 0],
        measure_rank_residual=result.correlation.residuals[:, 1],
    )


def _check_curves(outcome: Outcome, results: dict[str, Spearman]) -> None:
    """Ranks are controlled by a straight line, and a curve that score and measure share would pass for an effect."""
    doubtful = [name for name, result in results.items() if result.rests_on_curves]
    detail = "No significant correlation fades when the covariates may have curved effects."
    if doubtful:
        detail = (
            f"The correlation with {', '.join(doubtful)} fades when the covariates may have curved effects, so it "
            "may be confounded. Add bands of age, or of another numeric covariate, as a categorical covariate."
        )
    outcome.check("covariates_are_controlled", not doubtful, detail)
