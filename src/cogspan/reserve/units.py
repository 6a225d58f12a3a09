"""Refuses a cohort whose variables are not in the units of the fit, or of the paper."""

import polars as pl

from cogspan.cohorts import scales
from cogspan.errors import Skipped
from cogspan.reserve.derived_inputs import UnitError
from cogspan.reserve.recipe import Recipe
from cogspan.state import State


def require_scale(profile: State, visits: pl.DataFrame) -> None:
    if found := scales.mismatches(profile, visits):
        raise Skipped(f"{scales.describe(found)} than in the cohorts of the fit; convert it to the same unit")


def require_clinical_units(visits: pl.DataFrame, recipe: Recipe) -> None:
    for (cohort,), rows in sorted(visits.partition_by("cohort", as_dict=True).items()):
        try:
            recipe.check_units(rows)
        except UnitError as error:
            raise Skipped(f"in {cohort}, {error}") from None
