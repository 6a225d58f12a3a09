"""An age that was predicted outside cogspan, as a model of one member that learns nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.seams import Membership
from cogspan.ages.settings import ModelSettings
from cogspan.errors import Skipped
from cogspan.learners.base import Matrix
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.state import State
from cogspan.voxels.published import check_published, published_ages

_PLAUSIBLE_RATIO = 3
_FEWEST_AT_SITE = 3


@dataclass(frozen=True)
class ElsewhereInputs:
    """The `Inputs` of a model with `column`, or with a published weight map."""

    settings: ModelSettings

    def admit(self, sample: Sample, outcome: Outcome) -> Sample:
        if weights := self.settings.voxels.weights:
            check_published(sample.maps[str(self.settings.images)], sample.visits, weights, outcome)
            return sample
        column = str(self.settings.column)
        if not sample.visits.schema[column].is_numeric():
            raise Skipped(f"`{column}` holds text; map a column of predicted ages in years")
        visits, ratio = sample.visits.drop_nulls([column, "age"]), pl.median(column) / pl.median("age")
        is_far = ~ratio.is_between(1 / _PLAUSIBLE_RATIO, _PLAUSIBLE_RATIO)
        sites = visits.filter(is_far.over("cohort", "site"), pl.len().over("cohort", "site") >= _FEWEST_AT_SITE)["site"]
        if len(sites) or visits.select(is_far).item():
            where = f" at site {sites.min()!s}" if sites.count() else ""
            raise Skipped(f"`{column}` is far from the ages{where}; it must hold a predicted age in years, not a gap")
        return sample

    def fit(self, training: Sample, seed: int) -> State:
        return {}

    def predict(self, members: Sequence[State], sample: Sample, use: Membership) -> NDArray[np.float64]:
        if weights := self.settings.voxels.weights:
            return published_ages(sample.maps[str(self.settings.images)], weights)[:, None]
        return sample.visits[str(self.settings.column)].to_numpy()[:, None]

    def matrices(self, train: Sample, test: Sample) -> tuple[Matrix, Matrix]:
        raise Skipped("an age that was predicted elsewhere has no learner to retrain")

    def describe(self, members: Sequence[State], training: Sample | None) -> Outcome:
        return Outcome()

    def portable(self, member: State, training: Sample) -> State:
        return member

    def to_state(self) -> State:
        return {}
