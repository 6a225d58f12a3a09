"""Features and covariates made ready for a classifier, by what the training people alone show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cogspan.agers.equation import Array

_MOST_SDS = 6.0


@dataclass(frozen=True)
class Scaling:
    """Fills a missing value with the median, standardises, and holds wild values to ±6 SDs."""

    medians: Array
    means: Array
    sds: Array

    @classmethod
    def of(cls, X: Array) -> Self:
        gaps = np.isnan(X)
        medians = np.median(np.where(gaps.all(axis=0), 0.0, X), axis=0)
        partial = np.isnan(medians)
        medians[partial] = np.nanmedian(X[:, partial], axis=0)
        filled = np.where(gaps, medians, X)
        # An infinite SD zeroes a constant column, whatever held-out people have in it.
        return cls(medians, filled.mean(axis=0), np.where(np.ptp(filled, axis=0) > 0, filled.std(axis=0), np.inf))

    def apply(self, X: Array) -> Array:
        scaled = np.where(np.isnan(X), self.medians, X)
        scaled -= self.means
        scaled /= self.sds
        return np.clip(scaled, -_MOST_SDS, _MOST_SDS, out=scaled)
