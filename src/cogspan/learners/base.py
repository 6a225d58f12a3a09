"""The interface that every age learner shares."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin

from cogspan.state import State

Matrix = NDArray[np.floating]


class Learner(RegressorMixin, BaseEstimator, ABC):
    """A scikit-learn regressor that does its own imputation, scaling and tuning, on one thread.

    Rows are people, one each. X may hold NaN, constant columns and heavy tails. A row's prediction does not depend
    on the rows that are predicted with it.
    """

    @abstractmethod
    def fit(self, X: Matrix, y: Matrix, draws: Matrix | None = None) -> Self:
        """`draws` is a uniform number per row (`cogspan.seeds.person_draws`) that sets inner folds and subsamples."""

    @abstractmethod
    def predict(self, X: Matrix) -> NDArray[np.float64]: ...

    @abstractmethod
    def contributions(self, X: Matrix) -> NDArray[np.float64]:
        """A column per feature and a last one for the baseline. Each row adds up to its prediction."""

    @abstractmethod
    def to_state(self) -> State:
        """The fitted learner as plain data."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self: ...

    def portable(self, X: Matrix) -> "Learner":
        """A learner that holds no training row and predicts as nearly the same as it can on rows like X."""
        return self
