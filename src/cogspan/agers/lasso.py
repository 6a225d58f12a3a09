"""L1 logistic regression along a path of penalties, by proximal Newton steps (Friedman et al. 2010).

scikit-learn's solvers cannot leave the covariates unpenalised, and liblinear starts afresh at every penalty.
"""

import numba
import numpy as np
from scipy.special import expit

from cogspan.agers.equation import Array, Indices, Mask

# Keeps the intercept and the covariates finite when they alone separate the classes.
_RIDGE = 1e-2
_TOLERANCE = 1e-3
_FEWEST_ENTERING = 10


class LassoPath:
    """Minimises the mean log loss + penalty × Σ|coefficient|, each fit starting from the last.

    `coefficients` begins with the intercept. It and the next `covariates` are free of the penalty.
    """

    def __init__(self, X: Array, is_positive: Mask, covariates: int) -> None:
        self._columns = np.vstack([np.ones(len(X)), X.T])
        self._y = is_positive * 1.0
        self._is_free = np.arange(len(self._columns)) <= covariates
        self.coefficients = np.zeros(len(self._columns))
        self._decisions = np.zeros(len(X))
        self._gradient = self._columns @ (self._y - 0.5)

    def entry_penalty(self) -> float:
        """The penalty below which the first feature enters."""
        self.fit(float(np.abs(self._columns).max()) * 2)
        return float(np.abs(self._gradient[~self._is_free]).max(initial=0.0)) / len(self._y)

    def fit(self, penalty: float) -> Array:
        penalties = np.where(self._is_free, 0.0, penalty * len(self._y))
        ridge = np.where(self._is_free, _RIDGE, 0.0)
        limit = _TOLERANCE * min(penalty * len(self._y), np.sqrt(len(self._y)))
        for _ in range(50):
            beta = self.coefficients
            gradient = self._gradient - ridge * beta
            excess = np.where(beta == 0, np.abs(gradient) - penalties, np.abs(gradient - penalties * np.sign(beta)))
            if excess.max() <= limit:
                break
            # Correlated features fall due in crowds, of which few stay once the first are in.
            is_in = (beta != 0) | self._is_free
            due = np.flatnonzero(~is_in & (excess > 0))
            entering = due[np.argsort(-excess[due], kind="stable")[: _FEWEST_ENTERING + is_in.sum()]]
            working = np.r_[np.flatnonzero(is_in), entering]
            self._step(working, gradient[working], penalties[working], ridge[working], limit / 4)
        return self.coefficients.copy()

    def _step(self, working: Indices, gradient: Array, penalties: Array, ridge: Array, limit: float) -> None:
        columns, start = self._columns[working], self.coefficients[working]
        probability = expit(self._decisions)
        weighted = columns * np.sqrt(probability * (1 - probability) + 1e-9)
        end = _descend(weighted @ weighted.T + np.diag(ridge), gradient, start.copy(), penalties, limit)

        def objective(beta: Array, decisions: Array) -> float:
            loss = np.logaddexp(0, decisions).sum() - self._y @ decisions
            return float(loss + penalties @ np.abs(beta) + ridge @ beta**2 / 2)

        before = objective(start, self._decisions)
        for _ in range(20):
            decisions = end @ columns
            if objective(end, decisions) <= before + 1e-9:
                break
            end = (start + end) / 2
        self.coefficients[working], self._decisions = end, end @ columns
        self._gradient = self._columns @ (self._y - expit(self._decisions))


@numba.njit(cache=True, nogil=True)
def _descend(hessian: Array, gradient: Array, beta: Array, penalties: Array, limit: float) -> Array:
    """Coordinate descent on the quadratic model. Changes `gradient` and `beta`."""
    for _ in range(1000):
        largest = 0.0
        for j in range(len(beta)):
            pull = gradient[j] + hessian[j, j] * beta[j]
            shrunk = max(pull - penalties[j], 0.0) + min(pull + penalties[j], 0.0)
            change = shrunk / hessian[j, j] - beta[j]
            if change != 0.0:
                beta[j] = shrunk / hessian[j, j]
                largest = max(largest, abs(change) * hessian[j, j])
                for k in range(len(beta)):
                    gradient[k] -= change * hessian[j, k]
        if largest <= limit:
            break
    return beta
