"""Principal components as a learner's inputs (Anatürk et al. 2021, Table 4)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from cogspan.errors import Skipped
from cogspan.learners.base import Matrix

_CLIP = 5.0
"""Standard deviations. One wild value would otherwise take a component for itself."""


@dataclass(frozen=True)
class Components:
    """The leading components of standardised features. A missing value counts as the mean."""

    means: NDArray[np.float64]
    scales: NDArray[np.float64]
    loadings: NDArray[np.float64]
    """A row per component."""
    variances: NDArray[np.float64]

    @classmethod
    def fit(cls, X: Matrix, count: int, seed: int) -> Self:
        observed = np.maximum((~np.isnan(X)).sum(axis=0), 1)
        means = np.nansum(X, axis=0, dtype=float) / observed
        scales = np.sqrt(np.nansum((X - means.astype(X.dtype)) ** 2, axis=0, dtype=float) / observed)
        scales[scales <= 1e-6 * np.abs(means)] = np.inf
        _, lengths, loadings = randomized_svd(_standardise(X, means, scales), min(count, *X.shape), random_state=seed)
        kept = lengths > 1e-5 * lengths[0]
        if not kept.any():
            raise Skipped("every feature is constant")
        return cls(means, scales, loadings[kept].astype(float), lengths[kept].astype(float) ** 2 / len(X))

    def scores(self, X: Matrix) -> NDArray[np.float64]:
        return _standardise(X, self.means, self.scales) @ self.loadings.T

    def share_out(self, X: Matrix, by_component: NDArray[np.float64]) -> NDArray[np.float64]:
        """Contributions by feature, in proportion to each feature's part in a component's score.

        Where a score is near zero those parts are unstable, and the squared loadings take over. Both sum to one.
        """
        standard = _standardise(X, self.means, self.scales)
        scores = standard @ self.loadings.T
        floor = 0.01 * self.variances
        rates = by_component / (scores**2 + floor)
        squares = self.loadings**2 / (self.loadings**2).sum(axis=1, keepdims=True)
        return standard * ((rates * scores) @ self.loadings) + (rates * floor) @ squares


def _standardise(X: Matrix, means: Matrix, scales: Matrix) -> Matrix:
    standard = (X - means.astype(X.dtype)) / scales.astype(X.dtype)
    return np.nan_to_num(standard.clip(-_CLIP, _CLIP, out=standard), copy=False)
