"""The elastic net of Boyle et al. (2021): cross-validated over mix and penalty, and averaged over folds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.learners.base import Learner, Matrix
from cogspan.learners.elastic_net_paths import MIXES, penalty_grid, solve_paths
from cogspan.learners.rows import as_features, in_draw_order, inner_folds
from cogspan.learners.scaling import SAMPLE_ROWS, column_quantiles
from cogspan.state import State
from cogspan.study.base import Effort


@dataclass(frozen=True)
class Search:
    folds: int
    mixes: tuple[float, ...]
    penalties: int


SEARCHES: dict[Effort, Search] = {
    "quick": Search(5, (0.01, 0.505), 8),
    "standard": Search(10, MIXES, 12),
    "paper": Search(10, MIXES, 20),
}


@dataclass(frozen=True)
class Tuned:
    """The mean of the folds' models at the mix and penalty with the least cross-validated squared error."""

    coefficients: NDArray[np.float64]
    intercept: float
    mix: float
    penalty: float
    """For standardised columns and a standardised outcome."""
    selected: NDArray[np.float64]
    """The share of the folds in which each column is not zero."""
    held_out: NDArray[np.float64]
    """Each row's prediction by the fold that left it out."""


def smallest_penalty(rows: int, columns: int) -> float:
    """As a share of the largest. Maps get the range of Boyle's software, and tall tables that of glmnet."""
    return 10**-1.5 if columns > 10 * rows else 10**-2.5 if columns > rows else 1e-4


def tune(X: Matrix, y: Matrix, search: Search) -> Tuned:
    """`X` has standardised columns and rows in random order, and is fastest in Fortran order."""
    # With a standardised outcome, the mix means the same in glmnet and scikit-learn, and in years or months.
    spread = float(y.std()) or 1.0
    target, folds = y / spread, inner_folds(len(y), search.folds)
    penalties = penalty_grid(X, target, search.mixes, search.penalties, smallest_penalty(*X.shape))
    solutions = solve_paths(X, target, folds, search.mixes, penalties)
    errors = np.sum([[[fit.held_out_error for fit in path] for path in fold] for fold in solutions], axis=0)
    mix, penalty = np.unravel_index(np.argmin(errors), errors.shape)
    fits = [fold[mix][penalty] for fold in solutions]
    coefficients, held_out = np.stack([fit.dense(X.shape[1]) for fit in fits]) * spread, np.empty(len(y))
    for rows, fit in zip(folds, fits, strict=True):
        held_out[rows] = (X[np.ix_(rows, fit.columns)] @ fit.coefficients + fit.intercept) * spread
    return Tuned(
        coefficients.mean(axis=0),
        spread * float(np.mean([fit.intercept for fit in fits])),
        search.mixes[mix],
        float(penalties[mix, penalty]),
        (coefficients != 0).mean(axis=0),
        held_out,
    )


class ElasticNetLearner(Learner):
    """The elastic net on a feature table. Gaps get the median, and values beyond four robust SDs are clipped."""

    def __init__(self, effort: Effort = "standard", seed: int = 0) -> None:
        self.effort = effort
        self.seed = seed

    def fit(self, X: Matrix, y: Matrix, draws: Matrix | None = None) -> Self:
        ordered, target = in_draw_order(X, y, draws)
        head = ordered[:SAMPLE_ROWS]
        least, low, self.fill_, high, most = column_quantiles(head, [0, 0.02, 0.5, 0.98, 1]).astype(np.float32)
        # A rare flag has its scale in its extremes.
        low, high = np.where(low == high, [least, most], [low, high])
        inner = np.clip(np.where(np.isnan(head), self.fill_, head), low, high)
        self.centre_, spread = inner.mean(axis=0), inner.std(axis=0)
        self.scale_ = np.where(high > low, spread, np.inf).astype(np.float32)
        tuned = tune(self._scaled(ordered), target, SEARCHES[self.effort])
        self.coef_, self.intercept_ = tuned.coefficients, tuned.intercept
        self.mix_, self.penalty_ = tuned.mix, tuned.penalty
        return self

    def describe(self) -> State:
        return {"mix": self.mix_, "penalty": self.penalty_, "features_used": int(np.count_nonzero(self.coef_))}

    def _scaled(self, X: Matrix) -> Matrix:
        X = as_features(X, len(self.fill_))
        return np.clip((np.where(np.isnan(X), self.fill_, X) - self.centre_) / self.scale_, -4, 4)

    def predict(self, X: Matrix) -> NDArray[np.float64]:
        return np.einsum("ij,j->i", self._scaled(X), self.coef_) + self.intercept_

    def contributions(self, X: Matrix) -> NDArray[np.float64]:
        return np.column_stack([self._scaled(X) * self.coef_, np.full(len(X), self.intercept_)])

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        learner = cls()
        learner.__dict__.update(state)
        return learner
