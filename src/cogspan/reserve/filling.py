"""Missing inputs of a proxy, filled from the other inputs through a Gaussian copula.

XGBoost's own way is to learn a direction for missing values. That turns an input which one cohort lacks into a marker
of the cohort, and sends an input that was never missing in training down an arbitrary branch.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from cogspan.reserve.normal import Array, Normal, fit_normal

_QUANTILES = 256


def quantiles_of(values: Array) -> Array:
    """Evenly spaced quantiles of each column, all of them values that occur."""
    return np.nanquantile(values, (np.arange(_QUANTILES) + 0.5) / _QUANTILES, axis=0, method="inverted_cdf")


def share_below(quantiles: Array, values: Array) -> Array:
    """Each value's mid-rank among the quantiles, strictly between 0 and 1. NaN stays NaN."""
    ranks = (np.searchsorted(quantiles, values, "left") + np.searchsorted(quantiles, values, "right")) / 2
    return np.where(np.isnan(values), np.nan, (ranks + 0.5) / (len(quantiles) + 1))


@dataclass(frozen=True)
class Filler:
    """The columns are the inputs, then the target."""

    quantiles: Array
    mean: Array
    covariance: Array

    @classmethod
    def fit(cls, X: Array, y: Array) -> Self:
        columns = np.column_stack([X, y])
        # A column that these people all lack becomes a constant, which no tree splits on.
        columns[:, np.isnan(columns).all(axis=0)] = 0
        quantiles = quantiles_of(columns)
        normal = fit_normal(_normal_scores(quantiles, columns), ridge=0.005, steps=25)
        return cls(quantiles, normal.mean, normal.covariance)

    def for_training(self, X: Array, y: Array, draws: Array) -> Array:
        """Gaps hold random draws, so that trees cannot tell filled rows from the rest. `draws` are uniform, as X.

        The target informs the draws, as in multiple imputation: without it an often-missing input would look weak.
        """
        noise = np.column_stack([ndtri(draws.clip(1e-9)), np.zeros(len(y))])
        return self._filled(np.column_stack([X, y]), noise)[:, :-1]

    def for_scoring(self, X: Array) -> Array:
        """Gaps hold what is typical of people with the row's other inputs."""
        return self._filled(X, None)

    def _filled(self, X: Array, noise: Array | None) -> Array:
        if not np.isnan(X).any():
            return X
        size = X.shape[1]
        normal = Normal(self.mean[:size], self.covariance[:size, :size])
        scores = normal.completed(_normal_scores(self.quantiles, X), noise)[0]
        shares = ndtr((scores - normal.mean) / np.sqrt(normal.covariance.diagonal()))
        places = (shares * _QUANTILES).astype(np.intp).clip(0, _QUANTILES - 1)
        return np.where(np.isnan(X), self.quantiles[places, np.arange(size)], X)


def _normal_scores(quantiles: Array, X: Array) -> Array:
    return ndtri(np.column_stack([share_below(quantiles[:, column], values) for column, values in enumerate(X.T)]))
