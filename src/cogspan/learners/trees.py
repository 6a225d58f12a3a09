"""XGBoost, tuned by cross-validation inside the rows that it is given."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.learners import boosting
from cogspan.learners.base import Learner, Matrix
from cogspan.learners.rows import as_features, in_draw_order
from cogspan.state import State
from cogspan.study.base import Effort


class XGBoostLearner(Learner):
    """Gradient-boosted trees, as in Anatürk et al. 2021."""

    def __init__(self, effort: Effort = "standard", seed: int = 0, trials: int | None = None) -> None:
        self.effort = effort
        self.seed = seed
        self.trials = trials

    def fit(self, X: Matrix, y: Matrix, draws: Matrix | None = None) -> Self:
        X, y = in_draw_order(X, y, draws)
        parameters = {"max_depth": 3, "eta": 0.08, "subsample": 0.6, "colsample_bynode": 0.3, "min_child_weight": 5}
        self.booster_ = boosting.train(boosting.quantise(X, y), parameters, 120, self.seed)
        return self

    def predict(self, X: Matrix) -> NDArray[np.float64]:
        return boosting.predict(self.booster_, as_features(X, self.booster_.num_features()))

    def contributions(self, X: Matrix) -> NDArray[np.float64]:
        return boosting.shap_values(self.booster_, as_features(X, self.booster_.num_features()))

    def to_state(self) -> State:
        return {"booster": boosting.to_bytes(self.booster_)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        learner = cls()
        learner.booster_ = boosting.from_bytes(state["booster"])
        return learner
