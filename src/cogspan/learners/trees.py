"""XGBoost, tuned by cross-validation inside the rows that it is given."""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import xgboost
from numpy.typing import NDArray

from cogspan.learners import boosting
from cogspan.learners.base import Learner, Matrix
from cogspan.learners.rows import as_features, enough_folds, in_draw_order, inner_folds
from cogspan.learners.scaling import SAMPLE_ROWS, column_quantiles
from cogspan.state import State
from cogspan.study.base import Effort


@dataclass(frozen=True, order=True)
class Setting:
    depth: int
    rate: float
    trees: int


PAPER_GRID = [Setting(*cell) for cell in product(range(2, 10), (0.01, 0.05, 0.1), (60, 100, 140, 180))]
_TRIALS = {"quick": 1, "standard": 2, "paper": 10}
_DEPTHS = (3, 2, 5, 4, 6, 1, 7, 8)
"""In the order of trial, below `effort: paper`."""
_TUNING_ROWS = 10_000
_STRIDE, _PATIENCE = 10, 3
_FEWEST_GAPS = 10


class _Split:
    """An inner fold, binned once for every setting."""

    def __init__(self, X: Matrix, y: Matrix, left_out: NDArray[np.bool_]) -> None:
        self.bins = boosting.bins_for(len(y))
        self.rows = boosting.quantise(X[~left_out], y[~left_out], self.bins)
        self.X, self.y = X[left_out], y[left_out]

    def squared_errors(self, booster: xgboost.Booster, trees: int = 0) -> NDArray[np.float64]:
        return (boosting.predict(booster, self.X, trees) - self.y) ** 2


class XGBoostLearner(Learner):
    """Gradient-boosted trees (Chen and Guestrin 2016), as used for brain and cognitive age by Anatürk et al. 2021.

    `effort="paper"` runs their search: `trials` random cells of `PAPER_GRID`, scored by RMSE over ten folds. Other
    efforts try `trials` depths of randomised trees, each for as long as more trees lower the held-out error.
    """

    def __init__(self, effort: Effort = "standard", seed: int = 0, trials: int | None = None) -> None:
        self.effort = effort
        self.seed = seed
        self.trials = trials

    def fit(self, X: Matrix, y: Matrix, draws: Matrix | None = None) -> Self:
        X, y = in_draw_order(X, y, draws)
        # Trees learn where a gap belongs from training rows that have one. Without enough, its side is arbitrary.
        is_learnable = np.isnan(X).sum(axis=0) >= _FEWEST_GAPS
        self.fill_ = np.where(is_learnable, np.nan, column_quantiles(X[:SAMPLE_ROWS], [0.5])[0]).astype(np.float32)
        X = self._filled(X)
        trials = _TRIALS[self.effort] if self.trials is None else self.trials
        if trials < 1:
            raise ValueError("a search needs at least one trial")
        self.setting_ = (self._random_search if self.effort == "paper" else self._depth_search)(X, y, trials)
        bins = boosting.bins_for(len(y))
        self.booster_ = self._train(boosting.quantise(X, y, bins), self.setting_, bins)
        return self

    def predict(self, X: Matrix) -> NDArray[np.float64]:
        return boosting.predict(self.booster_, self._filled(X))

    def contributions(self, X: Matrix) -> NDArray[np.float64]:
        return boosting.shap_values(self.booster_, self._filled(X))

    def describe(self) -> State:
        return asdict(self.setting_)

    def to_state(self) -> State:
        return {"booster": boosting.to_bytes(self.booster_), "fill": self.fill_, "setting": asdict(self.setting_)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        learner = cls()
        learner.booster_ = boosting.from_bytes(state["booster"])
        learner.fill_, learner.setting_ = state["fill"], Setting(**state["setting"])
        return learner

    def _filled(self, X: Matrix) -> NDArray[np.float32]:
        X = as_features(X, len(self.fill_))
        return np.where(np.isnan(X), self.fill_, X)

    def _train(self, rows: xgboost.DMatrix, setting: Setting, bins: int) -> xgboost.Booster:
        parameters = {"max_depth": setting.depth, "eta": setting.rate}
        randomised = {} if self.effort == "paper" else boosting.RANDOMISED
        return boosting.train(rows, parameters | randomised, setting.trees, self.seed, bins)

    def _random_search(self, X: Matrix, y: Matrix, trials: int) -> Setting:
        cells = sorted(
            PAPER_GRID[cell] for cell in np.random.default_rng(self.seed).permutation(len(PAPER_GRID))[:trials]
        )
        longest = {(cell.depth, cell.rate): cell for cell in cells}
        errors: dict[Setting, float] = defaultdict(float)
        for left_out in inner_folds(len(y), 10):
            split = _Split(X, y, left_out)
            # Cells that differ only in their number of trees are read from one fit.
            boosters = {key: self._train(split.rows, cell, split.bins) for key, cell in longest.items()}
            for cell in cells:
                errors[cell] += np.sqrt(split.squared_errors(boosters[cell.depth, cell.rate], cell.trees).mean())
        return min(cells, key=errors.__getitem__)

    def _depth_search(self, X: Matrix, y: Matrix, trials: int) -> Setting:
        folds, held_out, rate, most = (3, 200, 0.12, 120) if self.effort == "quick" else (4, 1000, 0.06, 600)
        rows = min(len(y), _TUNING_ROWS)
        splits = [_Split(X[:rows], y[:rows], left_out) for left_out in enough_folds(rows, folds, held_out)]
        # Interactions can be learned only from many people.
        depths = _DEPTHS if len(y) < 2000 else (3, 5, *(depth for depth in _DEPTHS if depth not in (3, 5)))
        _, best = min(self._boost_while_it_helps(splits, Setting(depth, rate, most)) for depth in depths[:trials])
        # More rows bear more trees.
        growth = min(2, np.sqrt(len(y) / splits[0].rows.num_row()))
        return replace(best, trees=round(best.trees * growth))

    def _boost_while_it_helps(self, splits: list[_Split], most: Setting) -> tuple[float, Setting]:
        boosters = [self._train(split.rows, replace(most, trees=1), split.bins) for split in splits]
        least, best, grown = np.inf, 1, 1
        for trees in (1, *range(_STRIDE, most.trees + 1, _STRIDE)):
            for split, booster in zip(splits, boosters, strict=True):
                for tree in range(grown, trees):
                    booster.update(split.rows, tree)
            grown = trees
            error = sum(split.squared_errors(booster).sum() for split, booster in zip(splits, boosters, strict=True))
            if error < least * 0.999:
                least, best = error, trees
            elif trees - best >= _STRIDE * _PATIENCE:
                break
        return least, replace(most, trees=best)
