"""Refuses a cohort whose variables are not in the units of the fit, or of the paper."""

import polars as pl

from cogspan.cohorts import scales
from cogspan.errors import Skipped
from cogspan.reserve.derived_inputs import FEWEST_FOR_A_MEDIAN, UnitError
from cogspan.reserve.recipe import Recipe
from cogspan.state import State

_HIGHEST_LEVEL = 8


def require_scale(profile: State, visits: pl.DataFrame) -> None:
    if found := scales.mismatches(profile, visits):
        raise Skipped(f"{scales.describe(found)} than in the cohorts of the fit; convert it to the same unit")


def require_clinical_units(visits: pl.DataFrame, recipe: Recipe) -> None:
    for (cohort,), rows in sorted(visits.partition_by("cohort", as_dict=True).items()):
        try:
            recipe.check_units(rows)
        except UnitError as error:
            raise Skipped(f"in {cohort}, {error}") from None


def require_years_of_education(inputs: pl.DataFrame, cohorts: pl.Series, ranges: dict[str, list[float]]) -> None:
    """Where a proxy's `ranges` show years. A level from 1 to 5 is a possible number of years, but not for a cohort."""
    if "education" not in inputs or inputs["education"].dtype == pl.String:
        return
    if max(ranges.get("education", [0])) <= _HIGHEST_LEVEL:
        return
    for cohort in cohorts.unique().sort():
        education = inputs["education"].filter(cohorts == cohort)
        if education.count() >= FEWEST_FOR_A_MEDIAN and not (education > _HIGHEST_LEVEL).any():
            raise Skipped(
                f"it takes education in years, and nobody in {cohort} has over {_HIGHEST_LEVEL}; "
                "convert levels to years, or give the variable another name"
            )
