"""Bayesian tuning of the seven XGBoost parameters of APPROX-CR (Gavett et al.), by cross-validation.

Six are searched. The seventh, the number of trees, is read off each trial's error curve by early stopping.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from cogspan.learners import boosting
from cogspan.reserve.normal import Array
from cogspan.search import Point, Range, minimise
from cogspan.study.base import Effort

MOST_TREES = 2000
_LEAST_GAIN = 1e-4
_LARGEST_LEAF = 40


@dataclass(frozen=True)
class Budget:
    trials: int
    patience: int
    deepest: int
    slowest_rate: float

    @property
    def space(self) -> dict[str, Range]:
        return {
            "max_depth": Range(1, self.deepest, is_integer=True),
            "min_child_weight": Range(2, _LARGEST_LEAF, is_integer=True),
            "eta": Range(self.slowest_rate, 10**-0.5, is_log=True),
            "gamma": Range(1e-10, 10**1.5, is_log=True),
            "subsample": Range(0.5, 1),
            "colsample_bynode": Range(0.05, 1),
        }


BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(trials=3, patience=3, deepest=3, slowest_rate=0.08),
    "standard": Budget(trials=30, patience=10, deepest=5, slowest_rate=0.03),
    "paper": Budget(trials=208, patience=100, deepest=15, slowest_rate=0.001),
}

# The published model's values, but for its learning rate, which needs 1,481 trees.
_FIRST_TRIAL = {
    "max_depth": 3,
    "min_child_weight": 21,
    "eta": 0.04,
    "gamma": 0.005,
    "subsample": 0.54,
    "colsample_bynode": 7 / 19,
}


@dataclass(frozen=True)
class Tuned:
    parameters: dict[str, Any]
    trees: int
    rmse: float
    trials: int

    def train(self, X: Array, y: Array, seed: int) -> xgboost.Booster:
        return boosting.train(boosting.quantise(X, y), {**self.parameters, "base_score": y.mean()}, self.trees, seed)


class CrossValidation:
    """Every fold's model as one output of one booster, in which a fold's held-out rows have no weight.

    The rows are binned once, and each round returns all held-out predictions from XGBoost's own cache.
    """

    def __init__(self, X: Array, y: Array, folds: NDArray[np.intp], seed: int) -> None:
        names, fold = np.unique(folds, return_inverse=True)
        self.held_out = np.arange(len(y)), fold
        self.weights = (fold[:, None] != np.arange(len(names))).astype(np.float32)
        self.targets = (y[:, None] - y @ self.weights / self.weights.sum(axis=0)).astype(np.float32)
        self.rows = boosting.quantise(X, self.targets)
        self.fixed = {"max_bin": boosting.BINS, "nthread": 1, "seed": seed, "base_score": 0}

    def errors(self, parameters: Point, to_beat: float = np.inf) -> Array:
        """The held-out RMSE after each tree, until it stops falling or falls too slowly to get below `to_beat`."""
        booster = xgboost.Booster({**self.fixed, **parameters}, [self.rows])
        window = int(np.clip(0.7 / parameters["eta"], 8, 50))
        residuals = -self.targets
        curve = np.empty(MOST_TREES)
        for tree in range(MOST_TREES):
            booster.boost(self.rows, tree, grad=residuals * self.weights, hess=self.weights)
            residuals = booster.predict(self.rows, output_margin=True, validate_features=False) - self.targets
            curve[tree] = np.sqrt(np.mean(residuals[self.held_out] ** 2, dtype=np.float64))
            if tree >= window:
                least = curve[: tree + 1].min()
                gain = curve[: tree + 1 - window].min() - least
                # Gains shrink as trees are added: all that is left is about the present pace kept up for this long.
                horizon = min(MOST_TREES - tree, max(tree, 2 / parameters["eta"]))
                if gain < _LEAST_GAIN * least or least - gain * horizon / window > to_beat:
                    break
        return curve[: tree + 1]


def tune(X: Array, y: Array, folds: NDArray[np.intp], budget: Budget, seed: int) -> Tuned:
    """The parameters with the least cross-validated RMSE. `folds` holds each row's fold."""
    validation = CrossValidation(X, y, folds, seed)
    best = Tuned({}, 0, np.inf, 0)

    def loss(parameters: Point) -> float:
        nonlocal best
        errors = validation.errors(parameters, best.rmse)
        if errors.min() < best.rmse:
            best = Tuned(parameters, int(errors.argmin()) + 1, float(errors.min()), 0)
        return float(errors.min())

    # In a small sample the paper's leaf sizes allow no split at all, and every such trial predicts the mean.
    largest_leaf = int(np.clip(len(y) // 6, 4, _LARGEST_LEAF))
    space = budget.space | {"min_child_weight": Range(2, largest_leaf, is_integer=True)}
    first = _FIRST_TRIAL | {"min_child_weight": _FIRST_TRIAL["min_child_weight"] * largest_leaf // _LARGEST_LEAF}
    search = minimise(loss, space, trials=budget.trials, seed=seed, starts=[first], patience=budget.patience)
    return Tuned(best.parameters, best.trees, best.rmse, len(search.attempts))
