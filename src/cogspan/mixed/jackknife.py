"""Tests of fixed effects that hold when a mixed model's random part is wrong (Mancl & DeRouen 2001)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtrc

from cogspan.mixed.fit import Array, MixedFit


def jackknife_covariance(fit: MixedFit, X: Array, y: Array, people: ArrayLike, time: Array) -> Array:
    """The coefficients' covariance, from how they move when each person is left out and the variances are kept."""
    person = np.searchsorted(fit.people, np.asarray(people))
    order, visits = np.argsort(person, kind="stable"), np.bincount(person)
    Z = np.column_stack([np.ones(len(y)), time])[:, : len(fit.random_covariance)]
    residuals, pulls = y - X @ fit.coefficients, X @ fit.covariance
    covariance = np.zeros_like(fit.covariance)
    for count in np.unique(visits):
        rows = order[visits[person[order]] == count].reshape(-1, count)
        # The slight excess keeps the system regular for someone who alone decides a coefficient.
        left_over = Z[rows] @ fit.random_covariance @ Z[rows].mT - pulls[rows] @ X[rows].mT
        left_over += (1 + 1e-8) * fit.residual_variance * np.eye(count)
        shifts = (np.linalg.solve(left_over, residuals[rows, None]) * pulls[rows]).sum(axis=1)
        covariance += shifts.T @ shifts
    return covariance


def wald_p(fit: MixedFit, covariance: Array, columns: NDArray[np.intp]) -> float | None:
    """The joint F test of these coefficients. None if none of them was estimated."""
    if not len(columns := columns[fit.kept[columns]]):
        return None
    scale = fit.standard_errors[columns]
    standard, spread = fit.coefficients[columns] / scale, covariance[np.ix_(columns, columns)] / np.outer(scale, scale)
    statistic = standard @ np.linalg.pinv(spread, hermitian=True) @ standard / len(columns)
    return float(fdtrc(len(columns), max(len(fit.people) - fit.kept.sum(), 1), statistic))
