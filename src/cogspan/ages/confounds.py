"""Confounds and site effects, regressed out of features with age in the regression (Anatürk et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.calibration import age_range, age_terms
from cogspan.design import Design
from cogspan.learners.base import Matrix
from cogspan.state import State

SITE = "_site"
SITE_KEY = pl.format("{}/{}", "cohort", pl.col("site").fill_null("")).alias(SITE)
"""Two cohorts may each call a scanner `1`, and a cohort that names no site is one site."""

MIN_LEVEL = 5
"""A rarer level would have its few people's own deviations taken for its effect, so it counts as unseen."""
_SCALE_PRIOR = 30
"""People's worth of belief that a site's spread is the common one."""
_BLOCK = 4096


def confound_design(visits: pl.DataFrame, names: Sequence[str], harmonise: bool) -> Design:
    """The confounds as columns, without their rare levels."""
    visits = visits.with_columns(SITE_KEY)
    names = [*(name for name in names if name != "site"), SITE] if harmonise else names
    common = visits.select(
        pl.when(pl.len().over(name) >= MIN_LEVEL).then(name) if visits.schema[name] == pl.String else name
        for name in names
    )
    return Design.of(common, names)


def regress(design: NDArray[np.float64], X: Matrix, ridge: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column's least-squares coefficients, on the rows where that column is not NaN."""
    gram = design.T @ design + np.diag(ridge)
    moments = np.zeros((design.shape[1], X.shape[1]))
    missing = np.isnan(X)
    for start in range(0, len(X), _BLOCK):
        rows = slice(start, start + _BLOCK)
        moments += design[rows].T @ np.where(missing[rows], 0, X[rows])
    coefficients = np.linalg.solve(gram, moments)
    for column in np.flatnonzero(missing.any(axis=0)):
        absent = design[missing[:, column]]
        coefficients[:, column] = np.linalg.solve(gram - absent.T @ absent, moments[:, column])
    return coefficients.astype(np.float64, copy=False)


@dataclass(frozen=True)
class Norms:
    """Each feature's mean at each age."""

    age_range: Sequence[float]
    coefficients: NDArray[np.float64]

    @classmethod
    def fit(cls, X: Matrix, age: NDArray[np.float64]) -> Self:
        span = age_range(age)
        return cls(span, regress(age_terms(age, span), X, np.full(3, 1e-9)))

    def offset(self, X: Matrix, age: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far these people lie from the norms for their ages, as a winsorised mean per feature."""
        deviations = X - age_terms(age, self.age_range) @ self.coefficients
        deviations[:, np.isnan(deviations).all(axis=0)] = 0
        quantile = np.nanquantile if np.isnan(deviations).any() else np.quantile
        return np.nanmean(deviations.clip(*quantile(deviations, [0.05, 0.95], axis=0)), axis=0)


@dataclass(frozen=True)
class Confounds:
    """Moves features to what they would be at the training people's mean confounds.

    Effects are estimated beside age, or a site of older people would lose its ageing. Applying them uses no age, which
    would hand the learner its answer. An unseen level, such as a new site, is taken for the training average.
    """

    design: Design
    centre: NDArray[np.float64]
    effects: NDArray[np.floating]
    """A row per design column and a column per feature."""
    site_means: NDArray[np.floating] | None = None
    site_scales: NDArray[np.floating] | None = None
    """With `harmonise`, a row per site and a column per feature."""

    @classmethod
    def fit(
        cls, X: Matrix, visits: pl.DataFrame, names: Sequence[str], *, harmonise: bool = False, with_age: bool = True
    ) -> Self:
        visits = visits.with_columns(SITE_KEY)
        design = confound_design(visits, names, harmonise)
        columns = design.matrix(visits)
        centre = np.nansum(columns, axis=0) / np.maximum((~np.isnan(columns)).sum(axis=0), 1)
        columns = np.nan_to_num(columns - centre)
        age = visits["age"].to_numpy() if with_age else np.zeros(len(X))
        kept = age_terms(age, age_range(age))
        # The slight ridge gives age whatever a confound cannot be told apart from.
        ridge = np.r_[np.full(3, 1e-9), 1e-6 * (columns**2).sum(axis=0) + 1e-9]
        full = np.hstack([kept, columns])
        coefficients = regress(full, X, ridge)
        effects = coefficients[3:].astype(X.dtype)
        if not harmonise or not design.levels[SITE]:
            return cls(design, centre, effects)

        sites = [(visits[SITE] == site).to_numpy() for site in design.levels[SITE] or []]
        means, squares, counts = (np.zeros((len(sites), X.shape[1])) for _ in range(3))
        for position, rows in enumerate(sites):
            counts[position] = (~np.isnan(X[rows])).sum(axis=0)
            means[position] = np.nansum(X[rows] - columns[rows] @ effects, axis=0) / np.maximum(counts[position], 1)
            squares[position] = np.nansum((X[rows] - full[rows] @ coefficients) ** 2, axis=0)
        pooled = squares.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        variances = (squares + _SCALE_PRIOR * pooled) / (counts + _SCALE_PRIOR)
        scales = np.sqrt(np.divide(variances, pooled, out=np.ones_like(variances), where=pooled > 0))
        return cls(design, centre, effects, means.astype(X.dtype), scales.astype(X.dtype))

    def remove(self, X: Matrix, visits: pl.DataFrame) -> None:
        """Adjust X in place."""
        visits = visits.with_columns(SITE_KEY)
        columns = np.nan_to_num(self.design.matrix(visits) - self.centre)
        for start in range(0, len(X), _BLOCK):
            X[start : start + _BLOCK] -= columns[start : start + _BLOCK] @ self.effects
        if self.site_means is not None and self.site_scales is not None:
            for site, mean, scale in zip(
                self.design.levels[SITE] or [], self.site_means, self.site_scales, strict=True
            ):
                rows = (visits[SITE] == site).to_numpy()
                X[rows] = mean + (X[rows] - mean) / scale

    def to_state(self) -> State:
        return {**vars(self), "design": self.design.levels}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**{**state, "design": Design(state["design"])})
