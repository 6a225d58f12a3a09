"""Linear mixed models with a random intercept, and a correlated random slope, per person, by maximum likelihood.

The likelihood is profiled over the fixed effects and the residual variance, as in Bates et al. 2015. It then depends
on the rows only through each person's cross-products, so one evaluation takes time linear in people.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.sparse import csr_array

from cogspan.errors import Skipped

Array = NDArray[np.float64]

# A random-effect SD below this share of the residual SD, in any direction, is on the boundary.
SINGULAR_SD = 1e-3


@dataclass(frozen=True)
class Optimum:
    """Where the search over the variances ended, for a similar model to start from."""

    values: Array
    inverse_curvature: Array | None


@dataclass(frozen=True)
class MixedFit:
    """`effects` and `random_covariance` are ordered intercept (at time 0), slope."""

    log_likelihood: float
    parameters: int
    """Fixed effects that were kept, variance components and the residual variance."""
    rows: int
    kept: NDArray[np.bool_]
    """False for a column that earlier columns already span. Its coefficient and covariance are zero."""
    coefficients: Array
    covariance: Array
    random_covariance: Array
    residual_variance: float
    is_singular: bool
    people: NDArray[np.generic]
    """Each person once, sorted."""
    effects: Array
    """A row per person: the conditional mean of their departure from the fixed effects."""
    effect_covariances: Array
    """A matrix per person: the conditional covariance of `effects`, given the parameters."""
    optimum: Optimum

    @property
    def standard_errors(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.rows)) * self.parameters - 2 * self.log_likelihood


def fit_mixed(
    X: ArrayLike, y: ArrayLike, people: ArrayLike, time: ArrayLike | None = None, *, near: MixedFit | None = None
) -> MixedFit:
    """Fit `y ~ X + (1 + time | person)`, or `(1 | person)` without `time`. X holds its own intercept column.

    With one row a person the two variances cannot be told apart, and the fit is least squares with no random effect.
    Raises Skipped where the rows cannot identify the model. As in lme4, a slope needs over two rows a person.
    `near`, a fit to the same rows with other fixed effects, saves time.
    """
    X, y = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64)
    names, person = np.unique(np.asarray(people), return_inverse=True)
    Z, to_original = _random_design(len(y), len(names), time)
    kept = independent_columns(X)
    if len(y) <= kept.sum() + Z.shape[1]:
        raise Skipped(f"{len(y)} visits are too few for a mixed model with {kept.sum()} fixed effects")

    # Orthonormal columns and a residual outcome keep the cross-products well conditioned in any units.
    basis, triangle = np.linalg.qr(X[:, kept])
    least_squares = basis.T @ y
    residual = y - basis @ least_squares
    if residual @ residual <= 1e-20 * (y @ y):
        raise Skipped("the outcome is constant, or an exact function of the predictors")
    profile = _Profile(np.column_stack([basis, residual]), Z, person, len(names))
    optimum = profile.optimum(near.optimum if near and not near.is_singular else None)
    factor = profile.factor(optimum.values)
    shrinkage, log_determinant = profile.shrinkage(factor)
    cholesky, offsets, squares = profile.solve(shrinkage)
    variance = squares / len(y)

    to_columns = np.zeros((X.shape[1], kept.sum()))
    to_columns[kept] = solve_triangular(triangle, np.eye(kept.sum()))
    spread = to_columns @ solve_triangular(cholesky, np.eye(kept.sum()), lower=True).T
    size = Z.shape[1]
    effects = np.einsum("abi,bi->ia", shrinkage, profile.with_residual(offsets))[:, :size]
    factor = factor[:size, :size]
    return MixedFit(
        log_likelihood=-0.5 * float(log_determinant + len(y) * (1 + np.log(2 * np.pi * variance))),
        parameters=int(kept.sum()) + size * (size + 1) // 2 + 1,
        rows=len(y),
        kept=kept,
        coefficients=to_columns @ (least_squares + offsets),
        covariance=variance * spread @ spread.T,
        random_covariance=variance * to_original @ factor @ factor.T @ to_original.T,
        residual_variance=variance,
        is_singular=_is_singular(factor),
        people=names,
        effects=effects @ to_original.T,
        effect_covariances=variance * np.einsum("ab,bci,dc->iad", to_original, shrinkage[:size, :size], to_original),
        optimum=optimum,
    )


def independent_columns(X: Array) -> NDArray[np.bool_]:
    """Which columns are not spanned by those before them."""
    remainder = X.T @ X
    sizes = remainder.diagonal().copy()
    kept = np.zeros(len(sizes), dtype=bool)
    for column, size in enumerate(sizes):
        if remainder[column, column] > 1e-11 * size:
            kept[column] = True
            remainder -= np.outer(remainder[column], remainder[column] / remainder[column, column])
    return kept


def _random_design(rows: int, people: int, time: ArrayLike | None) -> tuple[Array, Array]:
    """The random-effect columns, with time standardised, and the matrix that takes their effects back to its units."""
    if time is None:
        size = int(rows > people)
        return np.ones((rows, size)), np.eye(size)
    time = np.asarray(time, dtype=np.float64)
    if rows <= 2 * people or np.ptp(time) == 0:
        raise Skipped(f"{rows} visits by {people} people are too few for a random slope")
    centre, scale = time.mean(), time.std()
    return np.column_stack([np.ones(rows), (time - centre) / scale]), np.array([[1, -centre / scale], [0, 1 / scale]])


def _is_singular(factor: Array) -> bool:
    return bool((np.linalg.svd(factor, compute_uv=False) < SINGULAR_SD).any())


def _product(left: Array, right: Array) -> Array:
    """Per-person 2 × 2 products. People are the last axis, which is many times faster than a stacked `matmul`."""
    return left[:, :1] * right[0] + left[:, 1:] * right[1]


class _Profile:
    """The profiled deviance as a function of L, where LL' is the random covariance over the residual variance.

    Z is padded with zero columns to two, so that one set of 2 × 2 formulas serves every model.
    """

    def __init__(self, columns: Array, Z: Array, person: NDArray[np.intp], people: int) -> None:
        self.rows, self.size = Z.shape
        Z = np.pad(Z, ((0, 0), (0, 2 - self.size)))
        totals = [csr_array((z, (person, np.arange(self.rows))), shape=(people, self.rows)) for z in Z.T]
        self.zz = np.stack([(total @ Z).T for total in totals])
        self.zw = np.stack([(total @ columns).T for total in totals])
        self.ww = columns.T @ columns
        self.free = np.tril_indices(self.size)

    def factor(self, values: Array) -> Array:
        factor = np.zeros((2, 2))
        factor[self.free] = values
        return factor

    def shrinkage(self, factor: Array) -> tuple[Array, float]:
        """Per person L (I + L'Z'ZL)⁻¹ L', and the sum of log |I + L'Z'ZL|."""
        inner = np.einsum("ba,cd,bci->adi", factor, factor, self.zz)
        first = np.sqrt(1 + inner[0, 0])
        cross = inner[1, 0] / first
        second = np.sqrt(np.maximum(1 + inner[1, 1] - cross**2, 1))
        top = factor[:, :1] / first
        root = np.stack([top, (factor[:, 1:] - cross * top) / second])
        return _product(root.transpose(1, 0, 2), root), 2 * float(np.log(first * second).sum())

    def solve(self, shrinkage: Array) -> tuple[Array, Array, float]:
        """Generalised least squares: the Cholesky factor of X'V⁻¹X, the coefficients, and the residual squares."""
        weighted = self.ww.copy()
        for row in range(self.size):
            weighted -= (shrinkage[row, 0] * self.zw[0] + shrinkage[row, 1] * self.zw[1]) @ self.zw[row].T
        cholesky = np.linalg.cholesky(weighted)
        fixed = np.asarray(cholesky[:-1, :-1], dtype=np.float64)
        return fixed, cho_solve((fixed, True), weighted[:-1, -1], check_finite=False), float(cholesky[-1, -1] ** 2)

    def with_residual(self, coefficients: Array) -> Array:
        """Z'(y − Xβ) per person."""
        return np.append(-coefficients, 1) @ self.zw

    def deviance(self, values: Array) -> tuple[float, Array]:
        """The deviance a row, less a constant, and its gradient."""
        factor = self.factor(values)
        shrinkage, log_determinant = self.shrinkage(factor)
        try:
            _, coefficients, squares = self.solve(shrinkage)
        except np.linalg.LinAlgError:
            raise Skipped("the outcome does not vary about each person's own line") from None
        unshrunk = np.eye(2)[:, :, None] - _product(self.zz, shrinkage)
        scores = np.einsum("abi,bi->ai", unshrunk, self.with_residual(coefficients))
        by_covariance = _product(unshrunk, self.zz).sum(axis=2) / self.rows - scores @ scores.T / squares
        return log_determinant / self.rows + np.log(squares / self.ww[-1, -1]), (2 * by_covariance @ factor)[self.free]

    def optimum(self, near: Optimum | None) -> Optimum:
        if self.size == 0:
            return Optimum(np.empty(0), None)
        starts = [Optimum(np.diag(sds)[self.free], None) for sds in ((1.0, 0.5), (3.0, 3.0))]
        fits = []
        # L is left unbounded, since its signs do not matter. A singular answer may be a local one: start again.
        for start in [near, *starts] if near else starts:
            options = {"gtol": 1e-8, "hess_inv0": start.inverse_curvature}
            fits.append(minimize(self.deviance, start.values, jac=True, method="BFGS", options=options))
            if not _is_singular(self.factor(fits[-1].x)[: self.size, : self.size]):
                break
        best = min(fits, key=lambda fit: fit.fun)
        if not np.abs(best.jac).max() < 1e-5 or np.abs(best.x).max() > 1e5:
            raise Skipped("the mixed model did not converge")
        inverse = (best.hess_inv + best.hess_inv.T) / 2
        return Optimum(best.x, inverse if np.linalg.eigvalsh(inverse)[0] > 1e-8 else None)
