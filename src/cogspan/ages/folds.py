"""Repeated cross-validation by person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from cogspan.ages.seams import Membership
from cogspan.ages.settings import ModelSettings
from cogspan.seeds import person_folds
from cogspan.state import State

_LARGE = 5_000
"""With more people than this, fold models agree closely, and averaging repeats buys next to nothing."""


@dataclass(frozen=True)
class RepeatedFolds:
    """A member per fold and repeat."""

    folds: int
    repeats: int
    seed: int

    @classmethod
    def of(cls, people: int, settings: ModelSettings) -> Self:
        by_effort = {"quick": 1, "standard": 3 if people <= _LARGE else 1, "paper": 5}
        return cls(settings.folds, settings.repeats or by_effort[settings.effort], settings.seed)

    def training_sets(self, visits: pl.DataFrame) -> Membership:
        return ~self.left_out(visits["person"].to_list())

    def left_out(self, people: Sequence[str]) -> Membership:
        folds = (person_folds(people, self.folds, self.seed, "age model", repeat) for repeat in range(self.repeats))
        return np.hstack([fold[:, None] == np.arange(self.folds) for fold in folds])

    def to_state(self) -> State:
        return dict(vars(self))
