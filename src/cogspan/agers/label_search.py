"""OptiCS (Fili et al. 2025): the weights whose extreme classes are easiest to predict.

The paper's objective is not published. Ours is the leave-one-out AUC of a ridge classifier.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from cogspan.agers.auc import auc
from cogspan.agers.equation import (
    NORMAL,
    POSITIVE,
    Array,
    Equation,
    Mask,
    first_component,
    moments,
    quantile_equation,
)
from cogspan.errors import Skipped
from cogspan.search import Point, Range, minimise

FEWEST_PER_CLASS = 10
# Above zero, so that every test and both visits stay in the score.
_MAGNITUDE = Range(0.05, 1.0)
# The ridge penalty of a prior under which the features together explain a fifth of the variance.
_PENALTY_PER_FEATURE = 4.0


def optimised_equations(
    tests: Array,
    signs: Array,
    X: Array,
    *,
    has_inputs: Mask | None = None,
    covariates: int = 0,
    quantiles: Sequence[float] = (0.15,),
    trials: int = 60,
    seed: int = 0,
) -> list[Equation]:
    """Search the weights' sizes, with their signs held to `signs`. Returns an equation per quantile, the best first.

    `X` is standardised, starts with `covariates` columns, and has a row for each person in `has_inputs`.
    The others count towards the means, SDs and cuts.
    """
    known = tests if has_inputs is None else tests[has_inputs]
    features = X.shape[1] - covariates
    penalties = np.r_[np.ones(covariates), np.full(features, _PENALTY_PER_FEATURE * features)]
    X = X.astype(np.float32)  # Twice as fast, and the penalty keeps the problem well conditioned.
    names = [str(term) for term in range(tests[0].size)]

    def equation_at(point: Point, quantile: float) -> Equation:
        magnitudes = np.array([point[name] for name in names]).reshape(-1, 2)
        return quantile_equation(tests, magnitudes * signs[:, None], quantile)

    def search_at(quantile: float) -> tuple[float, float, Point]:
        def loss(point: Point) -> float:
            try:
                classes = equation_at(point, quantile).classes(known)
            except Skipped:
                return np.inf
            extreme = classes != NORMAL
            is_positive = classes[extreme] == POSITIVE
            if min(is_positive.sum(), (~is_positive).sum()) < FEWEST_PER_CLASS:
                return np.inf
            return -float(auc(is_positive, _left_out(X[extreme], is_positive[:, None] * 1.0, penalties)[:, 0]))

        best = minimise(loss, dict.fromkeys(names, _MAGNITUDE), trials=trials, seed=seed, starts=starts).best
        return best.loss, quantile, best.point

    guesses = [np.abs(first_component(tests, signs)[0]), _most_predictable(known, signs, X, penalties), np.ones(1)]
    starts = [
        dict(zip(names, np.broadcast_to(guess / guess.max(), tests[0].shape).ravel().tolist(), strict=True))
        for guess in guesses
    ]
    found = sorted(map(search_at, quantiles), key=lambda result: result[0])
    if np.isinf(found[0][0]):
        raise Skipped(
            f"no weights give two distinct extreme classes of {FEWEST_PER_CLASS} training people with inputs each; "
            "raise `quantile`, add a finer test, or use `labels: pca`"
        )
    return [equation_at(point, quantile) for least, quantile, point in found if np.isfinite(least)]


def _left_out(X: Array, targets: Array, penalties: Array) -> Array:
    """Each person's ridge predictions from everyone else, without refitting, and without the intercept.

    Leaving a person out moves the intercept away from their own value, which would reverse a weak ranking.
    """
    X, targets = X - X.mean(axis=0), (targets - targets.mean(axis=0)).astype(X.dtype)
    X /= np.sqrt(penalties).astype(X.dtype)
    people, columns = X.shape
    if columns <= people:
        factor = cholesky(X.T @ X + np.eye(columns), lower=True).astype(X.dtype)
        whitened = solve_triangular(factor, X.T, lower=True, overwrite_b=True, check_finite=False)
        fitted, leverage = whitened.T @ (whitened @ targets), np.einsum("ij,ij->j", whitened, whitened)
    else:
        hat = np.eye(people) - np.linalg.inv(np.matmul(X, X.T, dtype=np.float64) + np.eye(people))
        fitted, leverage = hat @ targets, np.diag(hat)
    return targets - (targets - fitted) / (1 - leverage - 1 / people)[:, None] + targets / (people - 1)


def _most_predictable(tests: Array, signs: Array, X: Array, penalties: Array) -> Array:
    """A starting point: the weights whose continuous score correlates best with its own left-out prediction."""
    means, sds = moments(tests)
    oriented = ((tests - means) / sds * signs[:, None]).reshape(len(tests), -1)
    predicted = _left_out(X, oriented, penalties)
    shared, own, fitted = oriented.T @ predicted, oriented.T @ oriented, predicted.T @ predicted

    def loss(weights: Array) -> float:
        return -float(weights @ shared @ weights / np.sqrt(weights @ own @ weights * (weights @ fitted @ weights) + 1))

    bounds = [(_MAGNITUDE.low, _MAGNITUDE.high)] * len(own)
    return minimize(loss, np.full(len(own), 0.5), bounds=bounds).x.reshape(means.shape)
