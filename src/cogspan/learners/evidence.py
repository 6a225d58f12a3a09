"""The covariance of a Gaussian process, linear plus Matérn 5/2, tuned by marginal likelihood.

Rasmussen and Williams 2006, chapter 5. Each column has a length scale of its own (automatic relevance determination),
held near those of columns with like traits by a prior.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize

from cogspan.learners.base import Matrix

# The logarithms of the linear variance, the Matérn variance, its inverse squared length and the noise variance.
_PRIOR_MEANS = np.log([1, 1, 1 / 6, 0.2])
_PRIOR_SPREADS = np.array([2.5, 2.5, 1.5, 2.5])
_BOUNDS = (-8.0, 6.0)


@dataclass(frozen=True)
class Covariance:
    """Of an outcome with unit variance."""

    linear_scales: Matrix
    curved_scales: Matrix
    curved_variance: float
    noise: float


def squared_distances(rows: Matrix, others: Matrix) -> NDArray[np.float64]:
    return (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * (rows @ others.T)


def matern(squared: Matrix) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The Matérn 5/2 correlation at some squared distances, and its derivative in the squared distance."""
    reach = np.abs(squared)  # Rounding can take a zero distance below zero.
    reach *= 5
    np.sqrt(reach, out=reach)
    decay = np.exp(-reach)
    slope = reach + 1
    slope *= decay
    reach *= reach
    reach *= decay
    reach /= 3
    reach += slope
    slope *= -5 / 6
    return reach, slope


def invert(covariance: Matrix) -> tuple[NDArray[np.float64], float]:
    """The inverse of a positive definite matrix, and the logarithm of its determinant."""
    factor, failed = lapack.dpotrf(covariance.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverse = lower.T + lower
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse, log_determinant


def block_loss(rows: Matrix, y: Matrix, variances: Matrix) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
    """Minus the log marginal likelihood, less a constant.

    Its gradients follow: in the logarithms of the four variances, and in the logarithm of each column's squared scale.
    """
    linear, curved, sharpness, noise = variances
    products = rows @ rows.T
    lengths = products.diagonal() * sharpness
    squared = products * (-2 * sharpness)
    squared += lengths
    squared += lengths[:, None]
    correlation, slope = matern(squared)
    covariance = linear * products
    covariance += curved * correlation
    covariance.flat[:: len(y) + 1] += noise
    tension, log_determinant = invert(covariance)
    coefficients = tension @ y
    tension -= np.outer(coefficients, coefficients)  # Twice the gradient in the covariance.
    slope *= tension
    of_variances = [linear * np.vdot(tension, products), curved * np.vdot(tension, correlation)]
    of_variances += [curved * np.vdot(slope, squared), noise * np.trace(tension)]
    slope *= -2 * curved * sharpness
    slope.flat[:: len(y) + 1] -= slope.sum(axis=1)
    slope += linear * tension
    of_columns = np.einsum("ij,ij->j", rows, slope @ rows)
    return float(y @ coefficients + log_determinant) / 2, np.array(of_variances) / 2, of_columns / 2


def tune(rows: Matrix, y: Matrix, traits: Matrix, freedom: Matrix, block: int, steps: int) -> Covariance:
    """The most probable covariance for a standardised outcome.

    `freedom` is the prior spread of each column's log squared scale. Blocks of at most `block` rows count as
    independent samples, so time is linear in the rows.
    """
    length = np.sqrt((rows.astype(np.float64) ** 2).sum(axis=1).mean()) or 1.0
    parts = np.array_split(np.arange(len(y)), -(-len(y) // block))
    traits = traits - traits.mean(axis=0)
    start = np.pad(_PRIOR_MEANS, (0, sum(traits.shape)))
    spreads = np.pad(_PRIOR_SPREADS, (0, sum(traits.shape)), constant_values=1)

    def scales_at(point: Matrix) -> Matrix:
        shared, own = np.split(point[4:], [traits.shape[1]])
        return np.exp(np.clip(traits @ shared + freedom * own, -30, 12) / 2) / length

    def loss(point: Matrix) -> tuple[float, Matrix]:
        scales, variances = scales_at(point), np.exp(point[:4])
        losses = [block_loss(rows[part] * scales, y[part], variances) for part in parts]
        value, of_variances, of_columns = (np.sum(terms, axis=0) for terms in zip(*losses, strict=True))
        gradient = np.concatenate([of_variances, of_columns @ traits, of_columns * freedom])
        surprise = (point - start) / spreads
        return value + surprise @ surprise / 2, gradient + surprise / spreads

    options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-4}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[_BOUNDS] * len(start), options=options).x
    linear, curved, sharpness, noise = np.exp(best[:4])
    return Covariance(scales_at(best) * np.sqrt(linear), scales_at(best) * np.sqrt(sharpness), curved, noise)
