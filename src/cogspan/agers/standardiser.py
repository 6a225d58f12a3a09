"""Features and covariates made ready for a classifier, by what the training people alone show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cogspan.agers.equation import Array
from cogspan.learners.scaling import column_quantiles

_MOST_SDS = 6.0
_FENCE = 1.5


@dataclass(frozen=True)
class Standardiser:
    """Fills a missing value with the median, standardises, and holds wild values to ±6 SDs."""

    medians: Array
    means: Array
    sds: Array

    @classmethod
    def of(cls, X: Array) -> Self:
        low, medians, high = column_quantiles(X, [0.05, 0.5, 0.95])
        # One stray code such as 9999 would otherwise set the SD, and flatten everyone else.
        reach = np.where(high > low, _FENCE * (high - low), np.inf)
        filled = np.clip(np.where(np.isnan(X), medians, X), low - reach, high + reach)
        # An infinite SD zeroes a constant column, whatever held-out people have in it.
        return cls(medians, filled.mean(axis=0), np.where(np.ptp(filled, axis=0) > 0, filled.std(axis=0), np.inf))

    def apply(self, X: Array) -> Array:
        scaled = np.where(np.isnan(X), self.medians, X)
        scaled -= self.means
        scaled /= self.sds
        return np.clip(scaled, -_MOST_SDS, _MOST_SDS, out=scaled)
