"""An age model is an ensemble of members. It varies in two places: what members learn from, and from whom.

In every `Sample` that crosses these seams, `age` is the model's own age variable.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.learners.base import Matrix
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.state import State

Membership = NDArray[np.bool_]
"""A row per person or visit, and a column per member."""


class Draws(Protocol):
    """Who trains each member."""

    def training_sets(self, visits: pl.DataFrame) -> Membership:
        """The training people of each member. Never a person that `left_out` gives for it."""

    def left_out(self, people: Sequence[str]) -> Membership:
        """The members that cannot have trained on each person, at least one each.

        It depends on the person's id alone, so that a model keeps training people out of fold without a list of them.
        """

    def to_state(self) -> State: ...


class Inputs(Protocol):
    """What members learn from. It holds what all members share, and nothing about one person."""

    def admit(self, sample: Sample, outcome: Outcome) -> Sample:
        """A cohort as the model will read it. Records checks, and raises `Skipped` if the model does not fit it."""

    def fit(self, training: Sample, seed: int) -> State:
        """One member, from its training people alone, as plain data. Runs on one thread, beside other members."""

    def predict(self, members: Sequence[State], sample: Sample, use: Membership) -> NDArray[np.float64]:
        """Each member's predicted age for each row. Only the cells where `use` is true are read."""

    def matrices(self, train: Sample, test: Sample) -> tuple[Matrix, Matrix]:
        """A learner's inputs for one fold of the null, prepared from the training rows and without their ages."""

    def describe(self, members: Sequence[State], training: Sample | None) -> Outcome:
        """Tables, checks and files about the trained model. A stored model comes without its training people."""

    def portable(self, member: State, training: Sample) -> State:
        """The member, in a form that holds nothing about one of its training people."""

    def to_state(self) -> State: ...
