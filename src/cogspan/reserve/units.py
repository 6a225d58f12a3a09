"""Refuses to join cohorts, or to apply a fit to one, when a variable is not in the same unit throughout."""

from collections.abc import Sequence

import polars as pl

from cogspan.cohorts import scales
from cogspan.errors import Skipped
from cogspan.reserve.derived_inputs import UnitError
from cogspan.reserve.recipe import Recipe, known
from cogspan.state import State


def require_scale(profile: State, visits: pl.DataFrame, profiled: str) -> None:
    for (cohort,), rows in sorted(visits.partition_by("cohort", as_dict=True).items()):
        if found := scales.mismatches(profile, rows):
            raise Skipped(f"in {cohort}, {scales.describe(found)} than in {profiled}; convert it to the same unit")


def require_one_scale(visits: pl.DataFrame, variables: Sequence[str]) -> None:
    for (cohort,), rows in sorted(visits.partition_by("cohort", as_dict=True).items()):
        profile = scales.profile(rows.select(known(rows, dict.fromkeys(variables))))
        require_scale(profile, visits.filter(pl.col("cohort") > cohort), str(cohort))


def require_clinical_units(visits: pl.DataFrame, recipe: Recipe) -> None:
    for (cohort,), rows in sorted(visits.partition_by("cohort", as_dict=True).items()):
        try:
            recipe.check_units(rows)
        except UnitError as error:
            raise Skipped(f"in {cohort}, {error}") from None
