"""A Gaussian process on robustly scaled features."""

from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from cogspan.learners.base import Learner, Matrix
from cogspan.learners.evidence import tune
from cogspan.learners.hemispheres import left_right_pairs
from cogspan.learners.rows import as_features, by_chunks, in_draw_order
from cogspan.learners.scaling import Scaling
from cogspan.learners.surface import Surface
from cogspan.learners.view import View
from cogspan.state import State
from cogspan.study.base import Effort


@dataclass(frozen=True)
class _Budget:
    block: int
    tuning_rows: int
    steps: int
    centres: int


_BUDGETS = {
    "quick": _Budget(block=200, tuning_rows=800, steps=12, centres=500),
    "standard": _Budget(block=600, tuning_rows=3000, steps=25, centres=1500),
    "paper": _Budget(block=1000, tuning_rows=6000, steps=40, centres=2500),
}
_PORTABLE_CENTRES = 1000


def fit_surface(view: View, rows: Matrix, y: Matrix, effort: Effort) -> Surface:
    """Tune and fit on rows of the view, which are in random order."""
    budget = _BUDGETS[effort]
    sample = slice(budget.tuning_rows)
    standardised = (y[sample] - y.mean()) / (y.std() or 1)
    # With more features than people, free length scales would fit noise.
    freedom = np.where(view.is_component, 1, 0.8 * min(1, np.sqrt(len(standardised) / len(view.kept) / 1.5)))
    covariance = tune(rows[sample], standardised, view.traits(), freedom, budget.block, budget.steps)
    return Surface.fit(rows, y, covariance, budget.centres)


class KernelLearner(Learner):
    """A linear plus Matérn 5/2 Gaussian process that learns how much each feature and leading component matters.

    `feature_names` lets it pair left and right measures. Time and memory are linear in the rows.
    """

    def __init__(self, effort: Effort = "standard", seed: int = 0, feature_names: Sequence[str] | None = None) -> None:
        self.effort = effort
        self.seed = seed
        self.feature_names = feature_names

    def fit(self, X: Matrix, y: Matrix, draws: Matrix | None = None) -> Self:
        X, y = in_draw_order(X, y, draws)
        if self.feature_names is not None and len(self.feature_names) != X.shape[1]:
            raise ValueError("feature_names must name each column of X")
        self.scaling_ = Scaling.fit(X)
        X = by_chunks(self.scaling_.apply, X, dtype=np.float32)
        self.view_ = View.fit(X, y, left_right_pairs([] if self.feature_names is None else self.feature_names))
        self._fit_scaled(X, y)
        return self

    def predict(self, X: Matrix) -> NDArray[np.float64]:
        return by_chunks(lambda rows: self._predict(self.scaling_.apply(rows)), self._checked(X))

    def contributions(self, X: Matrix) -> NDArray[np.float64]:
        """Integrated gradients from a person whose every feature is average, who gives the baseline."""
        return by_chunks(lambda rows: self._contributions(self.scaling_.apply(rows)), self._checked(X))

    def describe(self) -> State:
        return {"left_right_pairs": len(self.view_.pairs), "kernel_centres": len(self.surface_.centres)}

    def portable(self, X: Matrix) -> Self:
        """The centres, which were training rows, give way to draws from the factor model of the features.

        The new heights are fitted on further draws and not on X, so that they cannot carry anybody's own error.
        """
        # Seeded by the fit, so that the fold models' approximation errors average out.
        rng = np.random.default_rng(xxh3_64_intdigest(self.surface_.heights.tobytes()))
        centres, rows = (
            np.vstack([self.view_.apply(self.scaling_.simulate(_PORTABLE_CENTRES, rng)) for _ in range(batches)])
            for batches in (1, 5)
        )
        learner = copy(self)
        learner.surface_ = self.surface_.moved_to(0.8 * centres, rows)
        return learner

    def to_state(self) -> State:
        return {"scaling": asdict(self.scaling_), "view": asdict(self.view_), "surface": asdict(self.surface_)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        learner = cls()
        learner.scaling_, learner.view_ = Scaling(**state["scaling"]), View(**state["view"])
        learner.surface_ = Surface(**state["surface"])
        return learner

    def _checked(self, X: Matrix) -> NDArray[np.float32]:
        return as_features(X, len(self.scaling_.median))

    def _fit_scaled(self, Z: Matrix, y: Matrix) -> None:
        self.surface_ = fit_surface(self.view_, by_chunks(self.view_.apply, Z, dtype=np.float32), y, self.effort)

    def _predict(self, Z: Matrix) -> NDArray[np.float64]:
        return self.surface_.predict(self.view_.apply(Z))

    def _contributions(self, Z: Matrix) -> NDArray[np.float64]:
        rows = self.view_.apply(Z)
        baseline = self.surface_.predict(np.zeros((1, rows.shape[1])))
        years = Z * self.view_.slopes_of_features(self.surface_.path_slopes(rows))
        return np.column_stack([years, np.repeat(baseline, len(Z))])
