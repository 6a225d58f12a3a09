"""The posterior mean of a Gaussian process: a plane, plus a Matérn bump at each centre."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_factor, cho_solve

from cogspan.learners.base import Matrix
from cogspan.learners.evidence import Covariance, invert, matern, squared_distances
from cogspan.learners.rows import by_chunks, chunks

_TAIL_DEGREES = 4
_PATH_POINTS = 6


@dataclass(frozen=True)
class Surface:
    level: float
    slopes: Matrix
    centres: Matrix
    """In half precision, since every fold model keeps its own. They are rounded before the heights are fitted."""
    scales: Matrix
    heights: Matrix

    @classmethod
    def fit(cls, rows: Matrix, y: Matrix, covariance: Covariance, most_centres: int) -> Self:
        """Exact for up to `most_centres` rows. With more, every row counts but only the first are centres.

        A first fit finds the people who are far from their prediction, and the second gives them the larger noise
        that Student's t would, so that a wrong age or a failed scan bends the surface less.
        """
        centres = rows[:most_centres].astype(np.float16)
        count, level, first = len(centres), y.mean(), centres.astype(np.float64)
        flat = cls(level, np.zeros(rows.shape[1]), centres, covariance.curved_scales, np.zeros(count))
        plane = first * covariance.linear_scales
        prior = plane @ plane.T + covariance.curved_variance * flat._bumps(first)

        inverse, _ = invert(prior + covariance.noise * np.eye(count))
        coefficients = inverse @ (y[:count] - level)
        left_out = coefficients / inverse.diagonal()
        errors = np.concatenate([left_out, y[count:] - flat._exact(coefficients, covariance).predict(rows[count:])])
        noise = _TAIL_DEGREES + errors**2 / (np.mean(errors**2) or 1)
        noise *= covariance.noise / noise.mean()
        if count < len(y):
            return flat._refitted(rows, y, noise, covariance.linear_scales, covariance.curved_variance)
        return flat._exact(cho_solve(cho_factor(prior + np.diag(noise)), y - level), covariance)

    def predict(self, rows: Matrix) -> NDArray[np.float64]:
        bumps = by_chunks(lambda part: part @ self.slopes + self._bumps(part) @ self.heights, rows, len(self.centres))
        return self.level + bumps

    def path_slopes(self, rows: Matrix) -> NDArray[np.float64]:
        """The mean gradient on the line from the origin to each row (integrated gradients, Sundararajan et al. 2017).

        Its product with the row is exactly the difference between the two predictions.
        """
        return by_chunks(self._path_slopes, rows, 8 * len(self.centres))

    def moved_to(self, centres: Matrix, rows: Matrix) -> Self:
        """The surface with other centres that is nearest to this one on `rows`."""
        flat = replace(self, centres=centres.astype(np.float16))
        curved = self.predict(rows) - rows @ self.slopes
        flat = replace(flat, level=curved.mean())
        moved = flat._refitted(rows, curved, np.full(len(rows), 1e-3), self.scales * 3, 1.0)
        return replace(moved, slopes=moved.slopes + self.slopes)

    @cached_property
    def _scaled_centres(self) -> NDArray[np.float64]:
        return self.centres.astype(np.float64) * self.scales

    def _bumps(self, rows: Matrix) -> NDArray[np.float64]:
        return matern(squared_distances(rows * self.scales, self._scaled_centres))[0]

    def _exact(self, coefficients: Matrix, covariance: Covariance) -> Self:
        slopes = coefficients @ self.centres.astype(np.float64) * covariance.linear_scales**2
        return replace(self, slopes=slopes, heights=covariance.curved_variance * coefficients)

    def _refitted(self, rows: Matrix, y: Matrix, noise: Matrix, linear_scales: Matrix, curved_variance: float) -> Self:
        """The subset-of-regressors fit (Rasmussen and Williams 2006, 8.3.1), in one pass over the rows."""
        columns, size = rows.shape[1], rows.shape[1] + len(self.centres)
        normal, target = np.zeros((size, size), order="F"), np.zeros(size)
        for part in chunks(len(rows), size // 4):
            weights = noise[part] ** -0.5
            basis = np.hstack([rows[part] * linear_scales, self._bumps(rows[part])]) * weights[:, None]
            normal = blas.dsyrk(1.0, basis.T, beta=1.0, c=normal, overwrite_c=True)
            target += (weights * (y[part] - self.level)) @ basis
        normal[:columns, :columns] += np.eye(columns)
        normal[columns:, columns:] += self._bumps(self.centres.astype(np.float64)) / curved_variance
        normal[np.diag_indices(size)] *= 1 + 1e-10  # Centres can coincide.
        solution = cho_solve(cho_factor(normal, overwrite_a=True), target)
        return replace(self, slopes=solution[:columns] * linear_scales, heights=solution[columns:])

    def _path_slopes(self, rows: Matrix) -> NDArray[np.float64]:
        scaled, centres = rows * self.scales, self._scaled_centres
        row_lengths, centre_lengths = (scaled**2).sum(axis=1, keepdims=True), (centres**2).sum(axis=1)
        products = scaled @ centres.T
        to_centres, outwards = np.zeros_like(products), np.zeros(len(rows))
        nodes, weights = np.polynomial.legendre.leggauss(_PATH_POINTS)
        for along, weight in zip((nodes + 1) / 2, weights, strict=True):
            slope = matern(along**2 * row_lengths - 2 * along * products + centre_lengths)[1]
            to_centres += weight * slope
            outwards += weight * along * (slope @ self.heights)
        gradient = outwards[:, None] * scaled - (to_centres * self.heights) @ centres
        # What the quadrature missed is put along the row, so that the parts add up exactly.
        rise = (matern(row_lengths - 2 * products + centre_lengths)[0] - matern(centre_lengths)[0]) @ self.heights
        missed = rise - (gradient * scaled).sum(axis=1)
        gradient += missed[:, None] * scaled / np.maximum(row_lengths, 1e-12)
        return self.slopes + gradient * self.scales
