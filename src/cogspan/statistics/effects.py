"""One standardised regression of a score on a predictor (Anatürk et al. 2021), and the comparison of two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cogspan.design import Design
from cogspan.errors import Skipped
from cogspan.statistics.controls import Covariates, floats, require_few_levels
from cogspan.statistics.membership import class_regression
from cogspan.statistics.partial import FEWEST_DF, count_people, people_of, require_people
from cogspan.statistics.regression import NEGLIGIBLE, Estimates, Floats, least_squares

FEWEST_IN_LEVEL = 3


@dataclass(frozen=True)
class Effects:
    """The predictor's coefficients: one if it is numeric, else one per level other than the reference."""

    levels: Sequence[str | None]
    reference: str | None
    is_rare: Sequence[bool]
    """Whether the level has too few people for its coefficient to be tested."""
    errors: str
    estimates: Estimates
    classical: Estimates | None
    influence: Floats


def standardised_effects(
    rows: pl.DataFrame,
    score: str,
    predictor: str,
    covariates: Sequence[str] = (),
    *,
    implied: Sequence[str] = (),
    reference: str | None = None,
) -> Effects:
    """Regress on rows that have no gaps. Errors are HC3, or clustered where a `person` has several rows.

    A text predictor is categorical. With a column `PREDICTOR.p_LEVEL` for each level, it is a latent class.
    `implied` covariates may repeat the others without being called collinear.
    """
    people = people_of(rows)
    require_people(people)
    for name in (score, predictor):
        if rows[name].min() == rows[name].max():
            raise Skipped(f"'{name}' is constant")
    outcome = _z_scores(rows[score])
    basis = Covariates.of(rows, covariates, implied).controls().basis
    levels, columns, is_latent = _predictor_columns(rows, predictor, reference)
    is_repeated = count_people(people) < rows.height
    count = max(len(levels) - 1, 1)
    if count_people(people) - count - basis.shape[1] - 1 < FEWEST_DF:
        raise Skipped("too few people for so many covariates and levels")

    is_rare = [False]
    if levels:
        highest = np.zeros((people.max() + 1, len(levels)))
        np.maximum.at(highest, people, columns)
        is_reference_rare, *is_rare = (highest.sum(axis=0) < FEWEST_IN_LEVEL).tolist()
        if is_reference_rare:
            raise Skipped(f"the reference level has under {FEWEST_IN_LEVEL} people; name another in `reference_levels`")

    classical = None
    if is_latent:
        errors, fit = "bch", class_regression(columns, basis, outcome, people)
    else:
        design = np.column_stack([columns[:, -count:], basis])
        errors = "clustered" if is_repeated else "robust"
        fit = least_squares(design, outcome, clusters=people if is_repeated else None)
        classical = None if is_repeated else least_squares(design, outcome, "classical")
    if fit.residuals.std() <= NEGLIGIBLE:
        raise Skipped(f"'{score}' is collinear with the predictor and covariates")

    own = slice(1, count + 1)
    return Effects(
        levels[1:] or [None],
        levels[0] if levels else None,
        is_rare,
        errors,
        Estimates(fit.coefficients[own], fit.se[own], fit.df[own]),
        Estimates(classical.coefficients[own], classical.se[own], classical.df[own]) if classical else None,
        fit.influence[:, own].copy(),
    )


def difference(first: Effects, second: Effects) -> Estimates:
    """The first's coefficients minus the second's, for two scores regressed on the same rows."""
    se = np.linalg.norm(first.influence - second.influence, axis=0)
    if (se <= NEGLIGIBLE * first.estimates.se).any():
        raise Skipped("the two scores are collinear")
    a, b = first.estimates, second.estimates
    return Estimates(a.coefficients - b.coefficients, se, np.minimum(a.df, b.df))


def paper_z(first: Effects, second: Effects, score_correlation: float) -> Floats:
    """Equation 1 of Anatürk et al., which takes the scores' age-adjusted correlation for that of the coefficients."""
    a, b = first.classical or first.estimates, second.classical or second.estimates
    return (a.coefficients - b.coefficients) / np.sqrt(a.se**2 + b.se**2 - 2 * score_correlation * a.se * b.se)


def _z_scores(values: pl.Series) -> Floats:
    numbers = floats(values)
    return (numbers - numbers.mean()) / numbers.std(ddof=1)


def _predictor_columns(rows: pl.DataFrame, predictor: str, reference: str | None) -> tuple[list[str], Floats, bool]:
    """The levels with the reference first, a column for each, and whether the columns are probabilities."""
    levels = Design.of(rows, [predictor]).levels[predictor]
    if levels is None:
        if reference is not None:
            raise Skipped(f"'{predictor}' is numeric, so it has no reference level; map it with `type: categorical`")
        return [], _z_scores(rows[predictor])[:, None], False
    require_few_levels(predictor, len(levels))
    prefix = f"{predictor}.p_"
    latent = sorted(name.removeprefix(prefix) for name in rows.columns if name.startswith(prefix) and rows[name].max())
    levels = latent or levels
    if reference is not None and reference not in levels:
        raise Skipped(f"nobody in the model is at the level of '{predictor}' that `reference_levels` names")
    levels = sorted(levels, key=lambda level: level != reference)
    if not latent:
        later = Design({predictor: levels}).matrix(rows)
        return levels, np.column_stack([1 - later.sum(axis=1), later]), False
    posteriors = rows.select(pl.col(prefix + level) for level in levels).to_numpy()
    if not np.allclose(posteriors.sum(axis=1), 1, atol=0.02):
        raise Skipped("the class probabilities do not add up to 1; fit the classes once, with `pool` or `fit_on`")
    return levels, posteriors, True
