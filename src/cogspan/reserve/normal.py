"""The multivariate normal model of rows with missing values, by full-information maximum likelihood.

Fitted by EM (Dempster et al. 1977). NaN is a missing value.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cogspan.errors import Skipped

Array = NDArray[np.floating]

_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Gaps:
    """Rows that lack equally many values: which rows, which columns, and those values' conditional covariance."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    covariances: Array


@dataclass(frozen=True)
class Normal:
    mean: Array
    covariance: Array

    @property
    def precision(self) -> Array:
        return np.linalg.inv(self.covariance)

    def gaps(self, X: Array) -> Iterator[Gaps]:
        precision, is_missing = self.precision, np.isnan(X)
        counts = is_missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, 1 + len(alike) * count**2 // _BLOCK_CELLS):
                columns = np.nonzero(is_missing[rows])[1].reshape(-1, count)
                yield Gaps(rows, columns, np.linalg.inv(precision[columns[:, :, None], columns[:, None, :]]))

    def completed(self, X: Array, noise: Array | None = None) -> tuple[Array, Array]:
        """X with conditional means in its gaps, and the sum of the conditional covariances.

        With `noise`, standard normal and shaped as X, the gaps hold conditional draws instead.
        """
        size = len(self.mean)
        deviations = np.nan_to_num(X - self.mean)
        pulls = deviations @ self.precision
        uncertainty = np.zeros(size * size)
        for gaps in self.gaps(X):
            cells = gaps.rows[:, None], gaps.columns
            deviations[cells] = -np.einsum("iab,ib->ia", gaps.covariances, pulls[cells])
            if noise is not None:
                deviations[cells] += np.einsum("iab,ib->ia", np.linalg.cholesky(gaps.covariances), noise[cells])
            places = gaps.columns[:, :, None] * size + gaps.columns[:, None, :]
            uncertainty += np.bincount(places.ravel(), gaps.covariances.ravel(), size * size)
        return deviations + self.mean, uncertainty.reshape(size, size)

    def log_likelihood(self, X: Array) -> float:
        deviations = self.completed(X)[0] - self.mean
        log_determinants = len(X) * np.linalg.slogdet(self.covariance)[1]
        log_determinants -= sum(np.linalg.slogdet(gaps.covariances)[1].sum() for gaps in self.gaps(X))
        distances = np.sum(deviations @ self.precision * deviations)
        return -0.5 * float(np.isfinite(X).sum() * np.log(2 * np.pi) + log_determinants + distances)

    def information(self, X: Array) -> Array:
        """The observed information about the means, then the covariance's lower triangle row by row."""
        size = len(self.mean)
        patterns, pattern_of = np.unique(np.isfinite(X), axis=0, return_inverse=True)
        groups = np.split(np.argsort(pattern_of, kind="stable"), np.cumsum(np.bincount(pattern_of))[:-1])
        precisions, curvatures = np.zeros((2, len(patterns), size, size))
        pulls = np.zeros((len(patterns), size))
        for index, (seen, rows) in enumerate(zip(patterns, groups, strict=True)):
            precisions[index][np.ix_(seen, seen)] = np.linalg.inv(self.covariance[np.ix_(seen, seen)])
            scores = np.nan_to_num(X[rows] - self.mean) @ precisions[index]
            pulls[index], curvatures[index] = scores.sum(axis=0), scores.T @ scores - len(rows) / 2 * precisions[index]
        lower, upper = np.tril_indices(size)
        directions = np.zeros((len(lower), size, size))
        directions[np.arange(len(lower)), lower, upper] = directions[np.arange(len(lower)), upper, lower] = 1
        flat = directions.reshape(len(lower), -1)
        of_means = np.tensordot(np.bincount(pattern_of), precisions, 1)
        crossed = np.einsum("pai,pj->aij", precisions, pulls, optimize=True).reshape(size, -1) @ flat.T
        paired = np.einsum("pjk,pli->ijkl", precisions, curvatures, optimize=True).reshape(size**2, size**2)
        return np.block([[of_means, crossed], [crossed.T, flat @ paired @ flat.T]])


def fit_normal(X: Array, *, ridge: float = 0, steps: int | None = None) -> Normal:
    """Columns should be near unit scale. With `steps`, stop after that many; without, converge or raise Skipped."""
    normal = Normal(np.nanmean(X, axis=0), np.diag(np.nanvar(X, axis=0) + ridge))
    for _ in range(steps or 5000):
        filled, uncertainty = normal.completed(X)
        mean = filled.mean(axis=0)
        covariance = ((filled - mean).T @ (filled - mean) + uncertainty) / len(X) + ridge * np.eye(len(mean))
        if np.linalg.eigvalsh(covariance)[0] < 1e-8:
            raise Skipped("one of its variables is an exact function of the others; leave that one out")
        change = max(np.abs(mean - normal.mean).max(), np.abs(covariance - normal.covariance).max())
        normal = Normal(mean, covariance)
        if change < 1e-10:
            return normal
    if steps is None:
        raise Skipped("too few people have its variables together for the fit to converge")
    return normal
