"""The residual reserve index: the part of memory that brain and demographics leave over (Reed et al.; Gavett et al.).

    memory = intercept + loading × RRI + β · (true brain, demographics) + error,    brain = true brain + error

The RRI has mean 0 and variance 1 and is unrelated to the predictors, and the error variances are fixed. With every
covariance among the predictors free, the model is a change of parameters of the saturated normal model. So its
maximum-likelihood estimates follow in closed form from that model's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from cogspan.design import Design
from cogspan.errors import Skipped
from cogspan.mixed.fit import independent_columns
from cogspan.reserve.normal import Array, Normal, fit_normal
from cogspan.state import State

# Near what the paper's fixed error variances imply: 0.93 for memory, and 0.96 and 0.90 for its brain measures.
MEMORY_RELIABILITY = 0.93
BRAIN_RELIABILITY = 0.90
MOST_COLUMNS = 40


@dataclass(frozen=True)
class ReserveIndex:
    """The fitted model, held in standardised columns: memory, the brain measures, then the demographics."""

    levels: dict[str, list[str] | None]
    measured: int
    """How many of the first columns are measured with error."""
    kept: NDArray[np.bool_]
    """Which columns of the design are in the model. A constant or collinear demographic is not."""
    centre: Array
    scale: Array
    mean: Array
    covariance: Array
    errors: Array

    @classmethod
    def fit(
        cls,
        rows: pl.DataFrame,
        memory: str,
        brain: Sequence[str],
        demographics: Sequence[str] = (),
        reliabilities: Mapping[str, float] | None = None,
        error_variances: Mapping[str, float] | None = None,
    ) -> Self:
        """Fit on one row a person. Incomplete rows count."""
        measured = [memory, *brain]
        design = Design.of(rows, [*measured, *demographics])
        X = design.matrix(rows)
        kept = _usable_columns(X, design, measured)
        centre, scale = np.nanmean(X[:, kept], axis=0), np.nanstd(X[:, kept], axis=0)
        normal = fit_normal((X[:, kept] - centre) / scale)
        errors = np.zeros(len(centre))
        for column, name in enumerate(measured):
            if error_variances and name in error_variances:
                errors[column] = error_variances[name] / scale[column] ** 2
            else:
                reliability = (reliabilities or {}).get(name, BRAIN_RELIABILITY if column else MEMORY_RELIABILITY)
                errors[column] = (1 - reliability) * normal.covariance[column, column]
        true = normal.covariance - np.diag(errors)
        if np.linalg.eigvalsh(true[1:, 1:])[0] < 1e-6:
            raise Skipped(
                "the brain measures' error variances leave them no variance of their own, as when two are nearly the "
                "same; combine such measures, or raise `reliabilities` (lower `error_variances`)"
            )
        if np.linalg.eigvalsh(true)[0] < 1e-6:
            raise Skipped(
                "the predictors and the error variances account for all of memory, leaving no residual; "
                "raise `reliabilities` (lower `error_variances`)"
            )
        return cls(design.levels, len(measured), kept, centre, scale, normal.mean, normal.covariance, errors)

    @property
    def variables(self) -> list[str]:
        return list(self.levels)

    @property
    def left_out(self) -> list[str]:
        """The demographics, or their levels, that were constant or collinear."""
        design = Design(self.levels)
        single = [name for name, levels in self.levels.items() if levels is not None and len(levels) < 2]
        return single + [name for name, is_kept in zip(design.names, self.kept, strict=True) if not is_kept]

    def _columns(self, rows: pl.DataFrame) -> Array:
        return (Design(self.levels).matrix(rows)[:, self.kept] - self.centre) / self.scale

    def _paths(self, mean: Array, covariance: Array) -> Array:
        """The intercept in raw units, then the RRI's loading and the predictors' effects in standardised ones."""
        true = covariance - np.diag(self.errors)
        effects = np.linalg.solve(true[1:, 1:], true[1:, 0])
        raw_mean = mean + self.centre / self.scale
        intercept = self.scale[0] * (raw_mean[0] - effects @ raw_mean[1:])
        return np.array([intercept, np.sqrt(true[0, 0] - effects @ true[1:, 0]), *effects])

    def scores(self, rows: pl.DataFrame) -> tuple[Array, Array]:
        """Regression factor scores and their standard errors, given what each row has. NaN without memory."""
        X, normal = self._columns(rows), Normal(self.mean, self.covariance)
        loading = self._paths(self.mean, self.covariance)[1]
        weights = loading * normal.precision[0]
        scores = (normal.completed(X)[0] - self.mean) @ weights
        variances = np.full(len(X), 1 - loading * weights[0])
        for gaps in normal.gaps(X):
            unseen = weights[gaps.columns]
            variances[gaps.rows] += np.einsum("ia,iab,ib->i", unseen, gaps.covariances, unseen)
        has_memory = np.isfinite(X[:, 0])
        return np.where(has_memory, scores, np.nan), np.where(has_memory, np.sqrt(variances.clip(0)), np.nan)

    def estimates(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The parameters in the variables' own units, with standard errors. `rows` are those of the fit."""
        X, normal = self._columns(rows), Normal(self.mean, self.covariance)
        paths = self._paths(self.mean, self.covariance)
        errors = self._standard_errors(normal.information(X))
        to_raw = np.array([1, self.scale[0], *(self.scale[0] / self.scale[1:])])
        true = self.covariance - np.diag(self.errors)
        total, effects, unset = self.covariance[0, 0], paths[2:], [np.nan, np.nan]
        names = np.array(Design(self.levels).names)[self.kept][1:]
        roles = ["brain" if column < self.measured else "demographic" for column in range(1, len(self.mean))]
        raw_errors = np.where(np.arange(len(self.mean)) < self.measured, self.errors * self.scale**2, np.nan)
        columns = {
            "estimate": [*(paths * to_raw), np.nan],
            "se": [*(errors * to_raw), np.nan],
            "p": [*unset, *(2 * ndtr(-np.abs(effects / errors[2:]))), np.nan],
            "standardised": [np.nan, *(paths[1:] * np.sqrt(np.r_[1, true.diagonal()[1:]] / total)), np.nan],
            "error_variance": [*unset, *raw_errors[1:], raw_errors[0]],
            "variance_share": np.r_[np.nan, paths[1] ** 2, effects * true[1:, 0], self.errors[0]] / total,
        }
        return pl.DataFrame(
            {
                "term": ["(intercept)", "(rri)", *names.tolist(), "(error)"],
                "role": ["intercept", "reserve", *roles, "error"],
                **{name: pl.Series(np.array(values), nan_to_null=True) for name, values in columns.items()},
                "n": len(X),
                "log_likelihood": normal.log_likelihood(X) - np.isfinite(X).sum(axis=0) @ np.log(self.scale),
            }
        )

    def _standard_errors(self, information: Array) -> Array:
        """Of `_paths`, by the delta method."""
        spectrum = np.linalg.eigvalsh(information)
        if spectrum[0] < 1e-4:
            raise Skipped("some of its variables are never known for the same people, so their relation is unknown")
        size, triangle = len(self.mean), np.tril_indices(len(self.mean))

        def paths(change: Array) -> Array:
            shift = np.zeros((size, size))
            shift[triangle] = shift.T[triangle] = change[size:]
            return self._paths(self.mean + change[:size], self.covariance + shift)

        step = 1e-7
        slopes = np.array([paths(change) - paths(-change) for change in step * np.eye(len(information))]) / (2 * step)
        return np.sqrt(np.sum(slopes * np.linalg.solve(information, slopes), axis=0))

    def to_state(self) -> State:
        return asdict(self)


def _usable_columns(X: Array, design: Design, measured: Sequence[str]) -> NDArray[np.bool_]:
    for name in measured:
        if design.levels[name] is not None:
            raise Skipped(f"{name} is categorical, and memory and brain measures must be numbers")
    if X.shape[1] > MOST_COLUMNS:
        raise Skipped(f"its variables make {X.shape[1]} columns, and the index takes at most {MOST_COLUMNS}")
    X = X[np.isfinite(X[:, 0])]
    fewest = max(20, 3 * X.shape[1])
    for column, name in enumerate(measured[1:], 1):
        if (people := np.isfinite(X[:, column]).sum()) < fewest:
            raise Skipped(f"{people} people have {measured[0]} and {name} at one visit, and the index needs {fewest}")
    varies = np.fmax.reduce(X) > np.fmin.reduce(X)
    kept = np.zeros(X.shape[1], dtype=bool)
    kept[varies] = independent_columns(np.nan_to_num(X[:, varies] - np.nanmean(X[:, varies], axis=0)))
    for name, is_kept in zip(measured, kept, strict=False):
        if not is_kept:
            raise Skipped(f"{name} is constant, or an exact function of the other measures")
    return kept


def latent_correlation(values: Array, scores: Array, errors: Array) -> tuple[float, float]:
    """The correlation of `values` with the latent index and its standard error, from factor scores and their errors.

    As in the paper, it is the one free parameter of the fitted model, in which `values` relate to the index alone.
    """
    standard = (values - values.mean()) / values.std()
    centred, determined = scores - scores.mean(), 1 - errors**2

    def loss(r: float) -> float:
        variances = 1 - r**2 * determined
        return 0.5 * float(np.sum(np.log(variances) + (standard - r * centred) ** 2 / variances))

    r = float(minimize_scalar(loss, bounds=(-0.999, 0.999), method="bounded", options={"xatol": 1e-8}).x)
    curvature = (loss(r + 1e-4) - 2 * loss(r) + loss(r - 1e-4)) / 1e-8
    return r, curvature**-0.5 if curvature > 0 and abs(r) < 0.998 else np.nan


def on_own_scale(scores: Array, errors: Array) -> tuple[Array, Array] | None:
    """Factor scores and errors for people whose index has another mean and variance than the fit's 0 and 1.

    None where measurement error accounts for all of their spread.
    """
    determined = 1 - errors**2
    unshrunk, noise = scores / determined, errors**2 / determined
    variance = unshrunk.var() - noise.mean()
    if variance <= 0:
        return None
    return (unshrunk - unshrunk.mean()) * np.sqrt(variance) / (variance + noise), np.sqrt(noise / (variance + noise))
