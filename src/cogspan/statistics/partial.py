"""The correlation of two variables once the controls are regressed out of both."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtr

from cogspan.errors import Skipped
from cogspan.statistics.controls import Controls, Integers, group_numbers
from cogspan.statistics.regression import ALMOST_ONE, NEGLIGIBLE, Floats, fisher_interval, least_squares

FEWEST_PEOPLE = 10
FEWEST_DF = 5


@dataclass(frozen=True)
class PartialCorrelation:
    r: float
    low: float
    high: float
    p: float
    residuals: Floats
    """A column for each of the two variables."""


def people_of(rows: pl.DataFrame) -> Integers:
    """Each row's person as a number. Without a `person` column, every row is somebody else."""
    if "person" in rows and rows["person"].n_unique() < rows.height:
        return group_numbers(rows, ["person"])
    return np.arange(rows.height)


def count_people(people: Integers) -> int:
    return int(np.count_nonzero(np.bincount(people)))


def require_people(people: Integers) -> None:
    if (count := count_people(people)) < FEWEST_PEOPLE:
        raise Skipped(f"too few people: {count} have every variable, and {FEWEST_PEOPLE} are needed")


def partial_correlation(pair: dict[str, Floats], controls: Controls, people: Integers) -> PartialCorrelation:
    """Pearson's, with a t test and Fisher's interval. Both are clustered where a person has several rows."""
    n = len(people)
    if (df := n - controls.terms - 1) < FEWEST_DF:
        raise Skipped("too few people for so many covariates and blocks")
    residuals = controls.residuals(np.column_stack(list(pair.values())))
    lengths = np.linalg.norm(residuals, axis=0)
    for (name, values), length in zip(pair.items(), lengths, strict=True):
        if not (spread := np.ptp(values)):
            raise Skipped(f"'{name}' is constant")
        if length <= NEGLIGIBLE * spread * np.sqrt(n):
            raise Skipped(f"'{name}' is collinear with the covariates or blocks")
    units = residuals / lengths
    r = float(np.clip(units[:, 0] @ units[:, 1], -ALMOST_ONE, ALMOST_ONE))
    se = np.sqrt((1 - r**2) / df)
    test_df, inflation = float(df), 1.0
    if count_people(people) < n:
        fit = least_squares(units[:, 0], units[:, 1], clusters=people)
        # The fit does not know that the controls have used up degrees of freedom.
        clustered = fit.se[1] * np.sqrt((n - 2) / df)
        test_df, inflation = fit.df[1], max(clustered / se, NEGLIGIBLE)
    low, high = fisher_interval(r, inflation / np.sqrt(df - 1))
    p = 2 * stdtr(test_df, -abs(r) / (se * inflation))
    return PartialCorrelation(r, low, high, float(p), residuals)
