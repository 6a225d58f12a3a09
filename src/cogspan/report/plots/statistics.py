"""Figures of correlations and associations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from cogspan.report.plot import (
    MOST_ROWS,
    forest,
    label_axes,
    plot,
    scatter,
    short,
    trend,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@plot(
    f"Partial Spearman correlations with 95% intervals, for up to {MOST_ROWS} measures. Negative is turned to "
    "mean worse performance. A domain's replication verdict is under its measures.",
    "SELECT DISTINCT analysis AS name FROM correlations WHERE rho IS NOT NULL",
    asset="correlations",
    rows=f"""
        SELECT domain, measure || coalesce(chr(10) || domain || ': ' || verdict, '') AS label, cohort AS series, score,
            rho_oriented AS estimate,
            if(better = 'lower', -rho_high, rho_low) AS low, if(better = 'lower', -rho_low, rho_high) AS high
        FROM correlations LEFT JOIN replications USING (analysis, domain)
        WHERE analysis = $name AND rho IS NOT NULL AND measure IN (
            SELECT measure FROM correlations WHERE analysis = $name
            GROUP BY measure ORDER BY min(p), measure LIMIT {MOST_ROWS})""",
)
def correlations(axes: Axes, rows: pl.DataFrame) -> None:
    forest(axes, rows, f"rho with {short(rows['score'][0])}")


@plot(
    "One of the two strongest correlations: {measure}, with the covariates regressed out of both.",
    """SELECT analysis AS name, cohort, measure FROM correlations WHERE rho IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY analysis, cohort ORDER BY p, measure) <= 2""",
    rows="""SELECT score_residual, measure_residual FROM correlation_residuals
        WHERE analysis = $name AND $cohort IN (cohort, 'pooled') AND measure = $measure""",
    about="""SELECT score, measure, rho, n FROM correlations
        WHERE analysis = $name AND cohort = $cohort AND measure = $measure""",
)
def residuals(axes: Axes, rows: pl.DataFrame, about: pl.DataFrame) -> None:
    score, measure, rho, n = about.row(0)
    scatter(axes, rows["score_residual"], rows["measure_residual"])
    trend(axes, rows["score_residual"], rows["measure_residual"])
    axes.set_title(f"rho = {rho:.2f}, n = {n:,}")
    label_axes(axes, f"{score}, residual (its own unit)", f"{measure}, residual (its own unit)")


@plot(
    "Fully adjusted standardised coefficients with 95% intervals.",
    "SELECT DISTINCT analysis AS name, cohort FROM associations WHERE adjustment = 'full' AND beta IS NOT NULL",
    asset="associations",
    rows=f"""
        SELECT predictor || coalesce(chr(10) || level || ' against ' || reference_level, '') AS label, score AS series,
            beta AS estimate, beta_low AS low, beta_high AS high
        FROM associations WHERE analysis = $name AND cohort = $cohort AND adjustment = 'full' AND beta IS NOT NULL
        ORDER BY p, label, series LIMIT {2 * MOST_ROWS}""",
)
def coefficients(axes: Axes, rows: pl.DataFrame) -> None:
    forest(axes, rows, "SDs of the score, per SD or against the reference level")


@plot(
    "The brain age gap ({brain}) against the cognitive age gap ({cognitive}), both corrected for age.",
    """SELECT DISTINCT b.model AS name, cohort, b.model AS brain, c.model AS cognitive
        FROM age_gaps b JOIN age_gaps c USING (cohort, participant_id, visit_id)
        WHERE b.kind = 'brain' AND c.kind = 'cognitive' AND b.gap_corrected + c.gap_corrected IS NOT NULL""",
    rows="""SELECT b.gap_corrected AS brain, c.gap_corrected AS cognitive
        FROM age_gaps b JOIN age_gaps c USING (cohort, participant_id, visit_id)
        WHERE cohort = $cohort AND b.model = $brain AND c.model = $cognitive AND brain + cognitive IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY participant_id ORDER BY b.age, visit_id) = 1""",
)
def brain_against_cognitive(axes: Axes, rows: pl.DataFrame) -> None:
    scatter(axes, rows["brain"], rows["cognitive"])
    trend(axes, rows["brain"], rows["cognitive"])
    label_axes(axes, "Brain age gap (years)", "Cognitive age gap (years)")
