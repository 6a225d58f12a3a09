"""Least squares with classical, robust and clustered errors, and corrections for many tests."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtr, stdtrit

from cogspan.errors import Skipped

Floats = NDArray[np.float64]

NEGLIGIBLE = 1e-7
"""A column counts as explained by others when its residual is shorter than this share of its length."""
FEW_UNITS = 30
Z_95 = float(ndtri(0.975))
ALMOST_ONE = 1 - 1e-15


@dataclass(frozen=True)
class Estimates:
    """Estimates with t tests and intervals."""

    coefficients: Floats
    se: Floats
    df: Floats

    @property
    def p(self) -> Floats:
        """Two-sided."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * stdtr(self.df, -np.abs(self.coefficients / self.se))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        margin = stdtrit(self.df, (1 + level) / 2) * self.se
        return self.coefficients - margin, self.coefficients + margin


@dataclass(frozen=True)
class Fit(Estimates):
    residuals: Floats
    influence: Floats
    """A row per independent unit, whose cross-product is the covariance. With robust or clustered errors, that of
    two fits to the same units is the covariance between them."""

    @property
    def covariance(self) -> Floats:
        return self.influence.T @ self.influence


def least_squares(
    columns: ArrayLike,
    outcome: ArrayLike,
    errors: Literal["classical", "robust"] = "robust",
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Fit:
    """Regress on an intercept, which is coefficient 0, and the columns. No value may be missing.

    `robust` is HC3 (MacKinnon & White 1985). `clusters` replaces `errors` with Liang & Zeger's (1986), scaled as
    statsmodels scales them. Either test is made more cautious for a coefficient that rests on under `FEW_UNITS`
    units. `weights` may be negative. Raises `Skipped` where there is no unique fit.
    """
    values = np.asarray(outcome, dtype=np.float64)
    design = np.column_stack([np.ones(len(values)), np.asarray(columns, dtype=np.float64)])
    n, k = design.shape
    if not (np.isfinite(design).all() and np.isfinite(values).all()):
        raise ValueError("least_squares takes no missing or infinite values")
    if n <= k:
        raise Skipped(f"too few people for a regression with {k} terms")
    basis, triangle = np.linalg.qr(design)
    if (np.abs(np.diag(triangle)) <= NEGLIGIBLE * np.linalg.norm(triangle, axis=0)).any():
        raise Skipped("a term of the regression is constant, or collinear with the others")
    weighted = basis if weights is None else _weighted(basis, np.asarray(weights, dtype=np.float64))
    pull = weighted @ np.linalg.inv(triangle).T  # Each row's weight in each coefficient.
    coefficients = values @ pull
    residuals = values - design @ coefficients

    if clusters is not None:
        _, cluster = np.unique(np.asarray(clusters), return_inverse=True)
        count = int(cluster.max()) + 1
        if count <= k:
            raise Skipped(f"too few people for a regression with {k} terms")
        df = _sandwich_df(sums_by(cluster, pull**2), count - 1)
        # Where a few clusters decide a coefficient, each has leverage near 1 / (df + 1), which shrinks its residuals.
        scale = np.sqrt(count / (count - 1) * (n - 1) / (n - k)) * np.where(df < count - 1, 1 + 1 / df, 1)
        influence = scale * sums_by(cluster, pull * residuals[:, None])
    elif errors == "robust":
        room = 1 - np.einsum("ij,ij->i", basis, weighted)
        # Someone alone in a level is fitted exactly, and says nothing about the variance.
        influence = pull * np.divide(residuals, room, out=np.zeros(n), where=room > NEGLIGIBLE)[:, None]
        df = _sandwich_df(pull**2, n - k)
    else:
        influence = pull * np.sqrt(residuals @ residuals / (n - k))
        df = np.full(k, float(n - k))
    return Fit(coefficients, np.sqrt(np.einsum("ij,ij->j", influence, influence)), df, residuals, influence)


def _weighted(basis: Floats, weights: Floats) -> Floats:
    weighted = basis * weights[:, None]
    information = basis.T @ weighted
    spectrum = np.linalg.eigvalsh(information)
    if spectrum[0] <= NEGLIGIBLE * spectrum[-1]:
        raise Skipped("the weights leave a term of the regression undetermined")
    return weighted @ np.linalg.inv(information)


def _sandwich_df(variance_shares: Floats, usual: int) -> Floats:
    """Satterthwaite's degrees of freedom for a coefficient that rests on few units, such as a rare level's."""
    effective = variance_shares.sum(axis=0) ** 2 / np.einsum("ij,ij->j", variance_shares, variance_shares)
    return np.where(effective < FEW_UNITS, np.clip(effective - 1, 1, usual), float(usual))


def sums_by(groups: NDArray[np.intp], values: Floats) -> Floats:
    """The column sums within groups numbered from 0."""
    return np.column_stack([np.bincount(groups, column) for column in values.T])


def fisher_interval(r: float, se: float) -> tuple[float, float]:
    """A correlation's 95% interval, from the standard error of its inverse hyperbolic tangent."""
    centre = np.arctanh(np.clip(r, -ALMOST_ONE, ALMOST_ONE))
    return float(np.tanh(centre - Z_95 * se)), float(np.tanh(centre + Z_95 * se))


def benjamini_hochberg(p: ArrayLike) -> Floats:
    """False-discovery adjusted p-values (Benjamini & Hochberg 1995). A NaN stays, and is not counted as a test."""
    adjusted, order = _ascending(p)
    scaled = adjusted[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def holm(p: ArrayLike) -> Floats:
    """Family-wise adjusted p-values (Holm 1979). A NaN stays, and is not counted as a test."""
    adjusted, order = _ascending(p)
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _ascending(p: ArrayLike) -> tuple[Floats, NDArray[np.intp]]:
    values = np.array(p, dtype=np.float64)
    return values, np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
