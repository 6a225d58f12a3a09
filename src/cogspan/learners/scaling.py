"""Features on a common scale, with skew and heavy tails tamed and gaps filled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from cogspan.learners.base import Matrix
from cogspan.learners.rows import by_chunks

SAMPLE_ROWS = 5000
"""More people than this change scales and leading directions by next to nothing."""

_FACTORS = 20
_SOFT_LIMIT, _HARD_LIMIT = 3.0, 4.0


def column_quantiles(X: Matrix, levels: list[float]) -> NDArray[np.float64]:
    """A row per level, over each column's present values; zero where it has none. Far quicker than `nanquantile`."""
    ordered = np.nan_to_num(np.sort(X, axis=0))
    places = np.outer(levels, np.maximum((~np.isnan(X)).sum(axis=0) - 1, 0))
    below, above = (np.take_along_axis(ordered, end(places).astype(np.intp), axis=0) for end in (np.floor, np.ceil))
    return below + places % 1 * (above.astype(np.float64) - below)


def principal_axes(Z: Matrix, count: int) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """The leading variances of centred rows, and their directions as columns.

    There is at most one direction per ten people, so that directions never amount to somebody's row.
    """
    count = min(count, Z.shape[1] // 2, len(Z) // 10)
    if count == 0:
        return np.empty(0), np.empty((Z.shape[1], 0), dtype=np.float32)
    _, lengths, directions = randomized_svd(Z.astype(np.float32), count, n_iter=4, transpose=False, random_state=0)
    return lengths.astype(np.float64) ** 2 / len(Z), np.ascontiguousarray(directions.T)


@dataclass(frozen=True)
class Scaling:
    """A rising transform of each column, and a factor model of the results that fills a row's gaps from its values."""

    median: Matrix
    spread: Matrix
    skew: Matrix
    mean: Matrix
    precision: Matrix
    """One over the winsorised standard deviation; zero for a constant column."""
    loadings: Matrix
    uniqueness: Matrix

    @classmethod
    def fit(cls, X: Matrix) -> Self:
        X = X[:SAMPLE_ROWS]
        present = np.maximum((~np.isnan(X)).sum(axis=0), 1)
        least, low, median, high, most = column_quantiles(X, [0.02, 0.05, 0.5, 0.95, 0.98])
        # A column that is nearly always the same, such as a rare flag, has its scale in its extremes.
        is_rare = least == most
        extremes = column_quantiles(X, [0, 1])
        least, most = np.where(is_rare, extremes, [least, most])
        spread = np.where(high > low, high - low, np.where(most > least, most - least, 1)) / 3.3
        asymmetry = np.log((high - median + 0.05 * spread) / (median - low + 0.05 * spread))
        skew = np.sign(asymmetry) * np.clip(np.abs(asymmetry) - 3 / np.sqrt(present), 0, 2)
        winsorised = _unskew((np.clip(X, least, most) - median) / spread, skew)
        mean = np.nansum(winsorised, axis=0) / present
        deviation = np.sqrt(np.nansum((winsorised - mean) ** 2, axis=0) / present)
        precision = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-9)
        scaling = cls(median, spread, skew, mean, precision, np.empty((X.shape[1], 0)), np.ones(X.shape[1]))
        # The second round learns from rows that the first has filled.
        for _ in range(2 if present.min() < len(X) else 1):
            scaling = scaling._with_factors_of(by_chunks(scaling.apply, X))
        return scaling

    def apply(self, X: Matrix) -> NDArray[np.float64]:
        standard = (_unskew((X - self.median) / self.spread, self.skew) - self.mean) * self.precision
        Z = np.clip(_SOFT_LIMIT * np.arcsinh(standard / _SOFT_LIMIT), -_HARD_LIMIT, _HARD_LIMIT)
        has_gaps = np.isnan(Z).any(axis=1)
        if has_gaps.any():
            Z[has_gaps] = self._filled(Z[has_gaps])
        return Z

    def simulate(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Scaled rows drawn from the factor model, which belong to nobody."""
        shared = rng.normal(size=(count, self.loadings.shape[1])) @ self.loadings.T
        return (shared + rng.normal(size=shared.shape) * np.sqrt(self.uniqueness)) * (self.precision > 0)

    def _with_factors_of(self, Z: Matrix) -> Self:
        """Probabilistic principal components (Tipping and Bishop 1999), with each column's own remaining variance."""
        variances, directions = principal_axes(Z, _FACTORS)
        total = (Z**2).mean(axis=0)
        remainder = (total.sum() - variances.sum()) / (Z.shape[1] - len(variances))
        loadings = (directions * np.sqrt(np.maximum(variances - remainder, 0))).astype(np.float32)
        return replace(self, loadings=loadings, uniqueness=np.maximum(total - (loadings**2).sum(axis=1), 0.05))

    def _filled(self, Z: Matrix) -> NDArray[np.float64]:
        """Each gap at its expectation given the row's other values."""
        present, (columns, factors) = ~np.isnan(Z), self.loadings.shape
        weighted = self.loadings / self.uniqueness[:, None]
        per_column = (weighted[:, :, None] * self.loadings[:, None, :]).reshape(columns, factors**2)

        def scores(rows: Matrix) -> Matrix:
            information = (~np.isnan(rows) @ per_column).reshape(len(rows), factors, factors) + np.eye(factors)
            return np.linalg.solve(information, (np.nan_to_num(rows) @ weighted)[:, :, None])[:, :, 0]

        expected = by_chunks(scores, Z, factors**2) @ self.loadings.T
        return np.where(present, Z, np.clip(expected, -_HARD_LIMIT, _HARD_LIMIT))


def _unskew(values: Matrix, skew: Matrix) -> NDArray[np.float64]:
    """Yeo and Johnson's (2000) transform with power 1 − skew, which shortens the longer tail."""
    skewed = np.flatnonzero(skew)
    tails = values[:, skewed]
    power = 1 - np.sign(tails) * skew[skewed]
    power[power == 0] = 1e-9
    result = np.array(values, dtype=np.float64)
    result[:, skewed] = np.sign(tails) * np.expm1(power * np.log1p(np.minimum(np.abs(tails), 1e6))) / power
    return result
