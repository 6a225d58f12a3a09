"""Members that learn from feature tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.ages.confounds import Norms
from cogspan.ages.feature_matching import common_features, match_features
from cogspan.ages.giveaways import check_giveaways
from cogspan.ages.preparation import Preparation
from cogspan.ages.seams import Membership
from cogspan.ages.settings import ModelSettings
from cogspan.ages.units import profile_of, require_same_units, require_sites_agree
from cogspan.learners.base import Learner, Matrix
from cogspan.learners.choice import learner_from_state, learner_to_state, make_learner
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.seeds import person_draws
from cogspan.state import State

_BLOCK = 4096
_DISTINCTIVE_FEATURES, _FINE_FEATURES = 10, 6


def feature_matrix(sample: Sample, columns: dict[str, list[str]]) -> NDArray[np.float32]:
    """A new matrix of these columns, set after set, with NaN for what is missing."""
    frames = [sample.features[name].select(names) for name, names in columns.items()]
    matrix = np.empty((sample.visits.height, sum(frame.width for frame in frames)), np.float32)
    for start in range(0, len(matrix), _BLOCK):
        matrix[start : start + _BLOCK] = np.hstack([frame.slice(start, _BLOCK).to_numpy() for frame in frames])
    return matrix


def _is_distinctive(X: Matrix) -> bool:
    """Whether two people cannot have the same row by chance, as they can on few features or on test items."""
    counts = (np.unique(column[~np.isnan(column)], return_counts=True)[1] for column in X.T)
    fine = (each for each in counts if each.max() <= len(X) / 10 and each.sum() > len(X) / 2)
    return X.shape[1] >= _DISTINCTIVE_FEATURES and len(list(islice(fine, _FINE_FEATURES))) == _FINE_FEATURES


class _Learners(dict[int, tuple[State, Learner]]):
    """Members' learners, read once: adapting to a site asks each for dozens of small predictions."""

    def of(self, member: State) -> Learner:
        if id(member) not in self:  # Keeping the member keeps its id from being used again.
            self[id(member)] = member, learner_from_state(member["learner"])
        return self[id(member)][1]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Another process starts with none."""
        return type(self), ()


@dataclass(frozen=True)
class FeatureInputs:
    """The `Inputs` of a model with `features`."""

    settings: ModelSettings
    columns: dict[str, list[str]]
    profile: State
    is_distinctive: bool
    norms: Norms | None = None
    """Only adaptation to a new site reads these two, so nothing fitted on all training people reaches their scores."""
    adjustment: Preparation | None = None
    offset: NDArray[np.float32] | None = None
    """What a new site adds to each feature."""
    learners: _Learners = field(default_factory=_Learners, repr=False)

    @classmethod
    def of(cls, training: Sample, settings: ModelSettings) -> Self:
        columns = common_features(training)
        require_sites_agree(training, columns, settings)
        X = feature_matrix(training, columns)
        inputs = cls(settings, columns, profile_of(training, columns, settings), _is_distinctive(X))
        without_components = settings.model_copy(update={"components": None})
        adjustment, X = Preparation.fit(X, training.visits, inputs.sets, without_components)
        return replace(inputs, norms=Norms.fit(X, training.visits["age"].to_numpy()), adjustment=adjustment)

    @property
    def sets(self) -> dict[str, slice]:
        """Where each feature set is in the matrix."""
        stops = accumulate(len(names) for names in self.columns.values())
        return {
            name: slice(stop - len(names), stop)
            for (name, names), stop in zip(self.columns.items(), stops, strict=True)
        }

    @property
    def names(self) -> list[str]:
        return [f"{feature_set}:{name}" for feature_set, names in self.columns.items() for name in names]

    def matrix(self, sample: Sample) -> NDArray[np.float32]:
        matrix = feature_matrix(sample, self.columns)
        return matrix if self.offset is None else np.subtract(matrix, self.offset, out=matrix)

    def admit(self, sample: Sample, outcome: Outcome) -> Sample:
        matched = match_features(sample, self.columns, self.settings, outcome)
        require_same_units(matched, self.columns, self.profile, self.settings)
        return matched

    def fit(self, training: Sample, seed: int) -> State:
        settings, visits = self.settings, training.visits
        preparation, X = Preparation.fit(self.matrix(training), visits, self.sets, settings)
        names = None if settings.components else self.names
        learner = make_learner(
            settings.learner, effort=settings.effort, seed=seed, feature_names=names, trials=settings.trials
        )
        learner.fit(X, visits["age"].to_numpy(), person_draws(visits["person"], seed, "learner"))
        return {
            "preparation": preparation.to_state(),
            "learner": learner_to_state(learner),
            "chosen": getattr(learner, "describe", dict)(),
        }

    def _each(
        self, members: Sequence[State], sample: Sample, use: Membership
    ) -> Iterator[tuple[int, NDArray[np.intp], Preparation, Learner, Matrix]]:
        """Each member in use: its position, its rows, its parts, and those rows with confounds removed."""
        X = self.matrix(sample)
        for position, member in enumerate(members):
            if len(rows := np.flatnonzero(use[:, position])):
                preparation = Preparation.from_state(member["preparation"])
                adjusted = preparation.adjust(X[rows], sample.visits[rows])
                yield position, rows, preparation, self.learners.of(member), adjusted

    def predict(self, members: Sequence[State], sample: Sample, use: Membership) -> NDArray[np.float64]:
        predicted = np.zeros(use.shape)
        for position, rows, preparation, learner, adjusted in self._each(members, sample, use):
            predicted[rows, position] = learner.predict(preparation.reduce(adjusted))
        return predicted

    def contributions(self, members: Sequence[State], sample: Sample, use: Membership) -> NDArray[np.float64]:
        """The mean over the members in use: a column per feature, and a last one for the baseline."""
        total = np.zeros((len(use), len(self.names) + 1))
        for _, rows, preparation, learner, adjusted in self._each(members, sample, use):
            total[rows] += preparation.by_feature(adjusted, learner.contributions(preparation.reduce(adjusted)))
        return total / use.sum(axis=1, keepdims=True)

    def offset_of(self, reference: Sample) -> NDArray[np.float32]:
        """How far a site's reference people lie from training people of the same ages."""
        assert self.norms and self.adjustment
        X = self.adjustment.adjust(feature_matrix(reference, self.columns), reference.visits)
        return self.norms.offset(X, reference.visits["age"].to_numpy()).astype(np.float32)

    def matrices(self, train: Sample, test: Sample) -> tuple[Matrix, Matrix]:
        preparation, X = Preparation.fit(self.matrix(train), train.visits, self.sets, self.settings, with_age=False)
        return X, preparation.apply(self.matrix(test), test.visits)

    def describe(self, members: Sequence[State], training: Sample | None) -> Outcome:
        outcome = Outcome()
        if training is not None:
            # A few thousand people settle a correlation, and the check's cost grows with the square of the features.
            some = training.take(np.sort(np.argsort(person_draws(training.visits["person"], 0, "giveaways"))[:2000]))
            check_giveaways(self.matrix(some), some.visits["age"].to_numpy(), self.names, self.settings.kind, outcome)
        return outcome

    def portable(self, member: State, training: Sample) -> State:
        X = Preparation.from_state(member["preparation"]).apply(self.matrix(training), training.visits)
        return {**member, "learner": learner_to_state(learner_from_state(member["learner"]).portable(X))}

    def to_state(self) -> State:
        assert self.norms and self.adjustment
        return {
            "columns": self.columns,
            "profile": self.profile,
            "is_distinctive": self.is_distinctive,
            "norms": vars(self.norms),
            "adjustment": self.adjustment.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, settings: ModelSettings) -> Self:
        norms, adjustment = Norms(**state["norms"]), Preparation.from_state(state["adjustment"])
        return cls(settings, state["columns"], state["profile"], state["is_distinctive"], norms, adjustment)
