"""The correlation of two variables once the controls are regressed out of both."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtr

from cogspan.errors import Skipped
from cogspan.statistics.controls import Controls, group_numbers
from cogspan.statistics.regression import NEGLIGIBLE, Floats, least_squares

FEWEST_PEOPLE = 10
FEWEST_DF = 5
_ALMOST_ONE = 1 - 1e-15


@dataclass(frozen=True)
class PartialCorrelation:
    r: float
    low: float
    high: float
    p: float
    df: int
    residuals: Floats
    """A column for each of the two variables."""


def count_people(rows: pl.DataFrame) -> int:
    """Without a `person` column, every row is somebody else."""
    return rows["person"].n_unique() if "person" in rows else rows.height


def require_people(rows: pl.DataFrame) -> None:
    if (people := count_people(rows)) < FEWEST_PEOPLE:
        raise Skipped(f"too few people: {people} have every variable, and {FEWEST_PEOPLE} are needed")


def require_variation(rows: pl.DataFrame, variable: str) -> None:
    if rows[variable].min() == rows[variable].max():
        raise Skipped(f"'{variable}' is constant")


def partial_correlation(rows: pl.DataFrame, first: str, second: str, controls: Controls) -> PartialCorrelation:
    """Pearson's, with a t test and Fisher's interval. Both are clustered where a `person` has several rows."""
    require_people(rows)
    df = rows.height - controls.terms - 1
    if df < FEWEST_DF:
        raise Skipped("too few people for so many covariates and blocks")
    pair = np.column_stack([rows[first].to_numpy(), rows[second].to_numpy()]).astype(np.float64)
    residuals = controls.residuals(pair)
    lengths = np.linalg.norm(residuals, axis=0)
    for name, length, total in zip((first, second), lengths, pair.std(axis=0) * np.sqrt(len(pair)), strict=True):
        require_variation(rows, name)
        if length <= NEGLIGIBLE * total:
            raise Skipped(f"'{name}' is collinear with the covariates or blocks")
    units = residuals / lengths
    r = float(np.clip(units[:, 0] @ units[:, 1], -_ALMOST_ONE, _ALMOST_ONE))
    se = np.sqrt((1 - r**2) / df)
    test_df, inflation = float(df), 1.0
    if count_people(rows) < rows.height:
        fit = least_squares(units[:, 0], units[:, 1], clusters=group_numbers(rows, ["person"]))
        # The fit does not know that the controls have used up degrees of freedom.
        clustered = fit.se[1] * np.sqrt((rows.height - 2) / df)
        test_df, inflation = fit.df[1], max(clustered / se, NEGLIGIBLE)
    margin = ndtri(0.975) * inflation / np.sqrt(df - 1)
    low, high = np.tanh(np.arctanh(r) + np.array([-margin, margin]))
    p = 2 * stdtr(test_df, -abs(r) / (se * inflation))
    return PartialCorrelation(r, float(low), float(high), float(p), df, residuals)
