"""What one member does to a feature matrix before its learner sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from cogspan.ages.components import Components
from cogspan.ages.confounds import Confounds
from cogspan.ages.settings import ModelSettings
from cogspan.learners.base import Matrix
from cogspan.state import State


@dataclass(frozen=True)
class Preparation:
    """Confounds removed set by set, then optionally principal components. An argument named X is overwritten."""

    confounds: list[tuple[slice, Confounds]]
    components: Components | None = None

    @classmethod
    def fit(
        cls,
        X: Matrix,
        visits: pl.DataFrame,
        sets: Mapping[str, slice],
        settings: ModelSettings,
        *,
        with_age: bool = True,
    ) -> tuple[Self, Matrix]:
        """The preparation, and the learner's inputs for these training rows."""
        confounds = [
            (columns, Confounds.fit(X[:, columns], visits, names, harmonise=settings.harmonise, with_age=with_age))
            for name, columns in sets.items()
            if (names := settings.confounds_of(name)) or settings.harmonise
        ]
        adjusted = cls(confounds).adjust(X, visits)
        if not settings.components:
            return cls(confounds), adjusted
        components = Components.fit(adjusted, settings.components, settings.seed)
        return cls(confounds, components), components.scores(adjusted)

    def adjust(self, X: Matrix, visits: pl.DataFrame) -> Matrix:
        for columns, confounds in self.confounds:
            confounds.remove(X[:, columns], visits)
        return X

    def reduce(self, adjusted: Matrix) -> Matrix:
        return self.components.scores(adjusted) if self.components else adjusted

    def apply(self, X: Matrix, visits: pl.DataFrame) -> Matrix:
        return self.reduce(self.adjust(X, visits))

    def by_feature(self, adjusted: Matrix, contributions: Matrix) -> Matrix:
        """A learner's contributions, with the baseline last, as those of the features."""
        if self.components is None:
            return contributions
        shared = self.components.share_out(adjusted, contributions[:, :-1].astype(float))
        return np.column_stack([shared, contributions[:, -1]])

    def to_state(self) -> State:
        return {
            "confounds": [[columns.start, columns.stop, confounds.to_state()] for columns, confounds in self.confounds],
            "components": self.components and vars(self.components),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            [(slice(start, stop), Confounds.from_state(fit)) for start, stop, fit in state["confounds"]],
            Components(**state["components"]) if state["components"] else None,
        )
