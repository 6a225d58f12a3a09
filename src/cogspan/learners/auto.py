"""The default learner: a Gaussian process, boosted trees and an elastic net, blended inside the training rows."""

from dataclasses import replace
from typing import Self

import numpy as np
import xgboost
from numpy.typing import NDArray

from cogspan.learners import boosting, elastic_net
from cogspan.learners.base import Matrix
from cogspan.learners.blending import blend_weights
from cogspan.learners.kernel import KernelLearner, fit_surface
from cogspan.learners.rows import by_chunks, inner_folds
from cogspan.learners.view import View
from cogspan.state import State

_PRIOR_WEIGHTS = {"kernel": 0.65, "xgboost": 0.25, "elastic_net": 0.10}
_INNER_FOLDS = {"quick": 2, "standard": 4, "paper": 10}
_BLENDING_ROWS = {"quick": 600, "standard": 2000, "paper": 4000}


class AutoLearner(KernelLearner):
    """The kernel learner, blended with two models that share its scaling, with weights from inner cross-validation.

    The trees see its left/right sums and components, and the elastic net the scaled features.
    """

    def describe(self) -> State:
        weights = {f"{name}_weight": round(float(w), 3) for name, w in zip(_PRIOR_WEIGHTS, self.weights_, strict=True)}
        return {**weights, **super().describe()}

    def to_state(self) -> State:
        trees = boosting.to_bytes(self.booster_) if self.booster_ else None
        return {**super().to_state(), "weights": self.weights_, "booster": trees, "net": self.net_}

    @classmethod
    def from_state(cls, state: State) -> Self:
        learner = super().from_state(state)
        learner.weights_, learner.net_ = state["weights"], state["net"]
        learner.booster_ = boosting.from_bytes(state["booster"]) if state["booster"] else None
        return learner

    def _fit_scaled(self, Z: Matrix, y: Matrix) -> None:
        sample = slice(_BLENDING_ROWS[self.effort])
        net = self._tune_net(Z[sample], y[sample])
        held_out = np.column_stack([self._held_out(Z[sample], y[sample]), net.held_out])
        self.weights_ = blend_weights(held_out, y[sample], list(_PRIOR_WEIGHTS.values()))
        if self.weights_[2] and len(net.held_out) < len(y):
            net = self._tune_net(Z, y)
        self.net_ = np.append(net.coefficients, net.intercept)
        rows = by_chunks(self.view_.apply, Z, dtype=np.float32)
        self.surface_ = fit_surface(self.view_, rows, y, self.effort)
        self.booster_ = self._boost(self.view_, rows, y) if self.weights_[1] else None

    def _held_out(self, Z: Matrix, y: Matrix) -> NDArray[np.float64]:
        """Predictions of the kernel and the trees. The view depends on the ages, so each fold fits its own."""
        predictions = np.empty((len(y), 2))
        for left_out in inner_folds(len(y), _INNER_FOLDS[self.effort]):
            view = View.fit(Z[~left_out], y[~left_out], self.view_.pairs)
            rows, tested = view.apply(Z[~left_out]), view.apply(Z[left_out])
            surface = fit_surface(view, rows, y[~left_out], "standard" if self.effort == "paper" else "quick")
            trees = boosting.predict(self._boost(view, rows, y[~left_out]), tested[:, ~view.is_difference])
            predictions[left_out] = np.column_stack([surface.predict(tested), trees])
        return predictions

    def _tune_net(self, Z: Matrix, y: Matrix) -> elastic_net.Tuned:
        search = replace(elastic_net.SEARCHES["quick"], folds=_INNER_FOLDS[self.effort])
        return elastic_net.tune(Z, y, search)

    def _boost(self, view: View, rows: Matrix, y: Matrix) -> xgboost.Booster:
        """Settings by rule: a search would cost several times the whole blend, and gain it nothing."""
        depth = 3 if len(y) < 2000 else 4 if len(y) < 10_000 else 5
        trees, rate = (60, 0.13) if self.effort == "quick" else (160, 0.06) if len(y) < 2000 else (250, 0.08)
        parameters = {"max_depth": depth, "eta": rate, **boosting.RANDOMISED}
        bins = boosting.bins_for(len(y))
        quantised = boosting.quantise(rows[:, ~view.is_difference], y, bins)
        return boosting.train(quantised, parameters, trees, self.seed, bins)

    def _predict(self, Z: Matrix) -> NDArray[np.float64]:
        rows = self.view_.apply(Z)
        trees = boosting.predict(self.booster_, rows[:, ~self.view_.is_difference]) if self.booster_ else 0
        kernel, boosted, net = self.weights_
        return kernel * self.surface_.predict(rows) + boosted * trees + net * (Z @ self.net_[:-1] + self.net_[-1])

    def _contributions(self, Z: Matrix) -> NDArray[np.float64]:
        kernel, boosted, net = self.weights_
        years = kernel * super()._contributions(Z) + net * np.column_stack([Z, np.ones(len(Z))]) * self.net_
        return years + boosted * self._tree_contributions(self.booster_, Z) if self.booster_ else years

    def _tree_contributions(self, booster: xgboost.Booster, Z: Matrix) -> NDArray[np.float64]:
        """SHAP values of sums and components, handed on to the features in proportion to their part in each.

        Where the parts cancel, that would magnify them without limit, so there the value goes by squared loading.
        """
        rows, is_used = self.view_.apply(Z), ~self.view_.is_difference
        shap = boosting.shap_values(booster, rows[:, is_used])
        values = np.zeros_like(rows)
        values[:, is_used] = shap[:, :-1]
        slopes = values * rows / (rows**2 + 0.1 * self.view_.spreads**2)
        years = Z * self.view_.slopes_of_features(slopes) + self.view_.shares_of_features(values - slopes * rows)
        return np.column_stack([years, shap[:, -1]])
