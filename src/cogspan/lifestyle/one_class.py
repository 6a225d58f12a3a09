"""One-class data that look like the observed data: a Gaussian copula matched by NORTA (Cario and Nelson 1997).

A normal mixture reads skew, floors and coarse steps as classes (Bauer and Curran 2003), and the random-effects model,
being normal too, cannot object. These data have the same values at each wave and the same correlations between waves,
yet come from one smooth population.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import ndtri

from cogspan.lifestyle.panel import Array, Panel

_TERMS = 200
_LEAST_PAIRS = 10


def _hermite_series(values: Array) -> Array:
    """The orthonormal Hermite coefficients of the step function that turns a standard normal into these z-scores."""
    levels, counts = np.unique(values, return_counts=True)
    cuts, jumps = ndtri(counts.cumsum()[:-1] / len(values)), np.diff(levels) / values.std()
    previous, current = np.zeros_like(cuts), np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    series = np.zeros(_TERMS)
    for order in range(1, _TERMS):
        series[order] = jumps @ current / np.sqrt(order)
        previous, current = current, (cuts * current - np.sqrt(order - 1) * previous) / np.sqrt(order)
    return series


@dataclass(frozen=True)
class OneClass:
    panel: Panel
    trend: Array
    """People × waves: the part of the latent normal that a person's own age explains."""
    root: Array
    """A square root of the rest's covariance."""

    @classmethod
    def like(cls, panel: Panel, coefficients: Array) -> Self:
        """`coefficients` are the population's mean curve."""
        seen, waves = panel.seen, panel.values.shape[1]
        series = np.array([_hermite_series(panel.values[seen[:, wave], wave]) for wave in range(waves)])
        curve = np.where(seen, panel.design @ coefficients, np.nan)
        trend: Array = np.nan_to_num(curve - np.nanmean(curve, axis=0)) / np.nanstd(panel.values, axis=0) / series[:, 1]

        latent = np.full((waves, waves), np.nan)
        grid = np.linspace(-1, 1, 401)
        for first, second in combinations(range(waves), 2):
            both = seen[:, first] & seen[:, second]
            pairs = panel.values[both][:, [first, second]]
            if both.sum() >= _LEAST_PAIRS and np.ptp(pairs, axis=0).all():
                implied = np.maximum.accumulate(polyval(grid, series[first] * series[second]))
                correlation = np.interp(np.asarray(np.corrcoef(pairs.T))[0, 1], implied, grid)
                explained = (trend[both, first] * trend[both, second]).mean()
                latent[first, second] = latent[second, first] = correlation - explained
        # Waves that hardly anyone has together take the typical value.
        latent[np.isnan(latent)] = np.nanmean(latent) if np.isfinite(latent).any() else 0.0
        np.fill_diagonal(latent, 1 - (trend**2).sum(axis=0) / seen.sum(axis=0))
        eigenvalues, vectors = np.linalg.eigh(latent)
        return cls(panel, trend, (vectors * np.sqrt(eigenvalues.clip(1e-4))) @ vectors.T)

    def simulate(self, random: np.random.Generator) -> Array:
        """Each wave's observed values, dealt out to the same people in the order of a latent normal."""
        latent = np.where(self.panel.seen, self.trend + random.normal(size=self.trend.shape) @ self.root, np.inf)
        values = np.empty_like(latent)
        np.put_along_axis(values, latent.argsort(axis=0), np.sort(self.panel.values, axis=0), axis=0)
        return values
