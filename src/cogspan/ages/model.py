"""A trained age model, and which of its parts may score whom."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from cogspan.ages.calibration import Calibration, Vector
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.folds import RepeatedFolds
from cogspan.ages.seams import Draws, Inputs, Membership
from cogspan.ages.settings import ModelSettings
from cogspan.ages.sources import draws_from_state, draws_to_state, inputs_from_state
from cogspan.ages.trainees import ID_SPACE, Trainees, has_distinctive_rows, person_digests, row_digests
from cogspan.compute import SERIAL, Compute
from cogspan.sample import Sample
from cogspan.seeds import person_folds
from cogspan.state import State, state_to_bytes

CALIBRATION_FOLDS = 10
BLOCK = 4096
"""Rows that are scored at a time."""

_FIXED_BY_TRAINING = (
    "learner",
    "adjust",
    "harmonise",
    "components",
    "correction",
    "folds",
    "repeats",
    "trials",
    "effort",
    "seed",
)


def calibration_folds(people: Sequence[str], seed: int) -> NDArray[np.intp]:
    return person_folds(people, CALIBRATION_FOLDS, seed, "calibration")


def training_choices(settings: ModelSettings) -> State:
    """The settings that a trained model carries with it."""
    return settings.model_dump(mode="json", include=set(_FIXED_BY_TRAINING))


def study_entry(settings: ModelSettings) -> State:
    """What a study file must say to use a trained model."""
    keys = {"kind", "features", "images", "column", "adjust", "min_present"}
    return settings.model_dump(mode="json", include=keys, exclude_defaults=True)


def blocks(rows: int) -> list[NDArray[np.intp]]:
    return [np.arange(start, min(start + BLOCK, rows)) for start in range(0, rows, BLOCK)]


def _predict_block(shared: tuple[Inputs, Sequence[State], Sample, Membership], rows: NDArray[np.intp]) -> Vector:
    inputs, members, sample, use = shared
    return np.where(use[rows], inputs.predict(members, sample.take(rows), use[rows]), 0)


def member_predictions(
    inputs: Inputs, members: Sequence[State], sample: Sample, use: Membership, compute: Compute = SERIAL
) -> NDArray[np.float64]:
    """A column per member, with zero where it is not in use."""
    pieces = compute.map(_predict_block, (inputs, members, sample, use), blocks(len(use)), "scoring")
    return np.vstack([np.zeros((0, len(members))), *pieces])


@dataclass(frozen=True)
class Assignment:
    """The parts of a model that may score each visit."""

    use: Membership
    calibration: NDArray[np.intp]
    """A position in `AgeModel.calibrations`."""
    is_out_of_fold: NDArray[np.bool_]


@dataclass(frozen=True)
class AgeModel:
    """Members whose mean is the predicted age, and the calibration of that mean."""

    settings: ModelSettings
    inputs: Inputs
    members: list[State]
    draws: Draws | None
    """None if nothing was learned."""
    calibrations: list[Calibration]
    """One without each fold of the training people, and last one from them all. Empty without reference people."""
    cohorts: State
    """For each training cohort, its `id_space`, one digest of all its `people` and one of all their `rows`."""
    trainees: Trainees | None
    """None in a bundle."""
    summary: State
    """Aggregate facts for tables and the model card."""
    model_id: str = ""
    adaptations: State = field(default_factory=dict)
    """In a pin, the adapted sites of each `adapt_to` cohort."""

    @property
    def width(self) -> int:
        """The number of features, or 0 if it has other inputs."""
        return len(self.inputs.names) if isinstance(self.inputs, FeatureInputs) else 0

    def count_among_its_people(self, people: Sequence[str]) -> int:
        """How many of them trained it or, in a pin, adapted it. A bundle knows of nobody."""
        known = [site["people"] for sites in self.adaptations.values() for site in sites]
        known += [self.trainees.people] if self.trainees else []
        return int(np.isin(person_digests(people), np.concatenate(known)).sum()) if known else 0

    def assign(self, sample: Sample) -> Assignment:
        """Hold out everyone in a training cohort, and any trainee elsewhere.

        Patients are thus scored exactly as their cohort's controls are, and no list of people is needed to keep a
        training cohort out of fold.
        """
        visits = sample.visits
        people = visits["person"].to_list()
        is_held_out = visits["cohort"].is_in(list(self.cohorts)).to_numpy(writable=True)
        use = self.draws.left_out(people) if self.draws else np.ones((len(people), 1), dtype=bool)
        folds = calibration_folds(people, self.settings.seed)
        if self.trainees:
            is_distinctive = has_distinctive_rows(self.inputs, self.settings)
            rows = row_digests(sample, self.inputs, self.settings) if is_distinctive else None
            position = self.trainees.find(visits["person"], rows)
            found = position >= 0
            use[found] = self.trainees.left_out[position[found]]
            folds[found] = self.trainees.calibration_folds[position[found]]
            is_held_out |= found
        else:  # A bundle cannot tell who trained it, so it holds out everyone who may have.
            spaces = [cohort["id_space"] for cohort in self.cohorts.values()]
            is_held_out |= visits.select(ID_SPACE.is_in(pl.Series(spaces, dtype=pl.String).implode()))[
                "person"
            ].to_numpy()
        # One repeat's fold models have seen all the training data between them. More would only cost time.
        is_folded = isinstance(self.draws, RepeatedFolds) and isinstance(self.inputs, FeatureInputs)
        use[~is_held_out] = np.arange(use.shape[1]) < (self.settings.folds if is_folded else use.shape[1])
        return Assignment(use, np.where(is_held_out, folds, CALIBRATION_FOLDS), is_held_out & (self.draws is not None))

    def predict(
        self, sample: Sample, use: Membership, compute: Compute = SERIAL, inputs: Inputs | None = None
    ) -> Vector:
        """The mean of the members in use. `inputs` are the model's own, moved to a new site."""
        return member_predictions(inputs or self.inputs, self.members, sample, use, compute).sum(axis=1) / use.sum(
            axis=1
        )

    def to_state(self) -> State:
        scoring = {
            "choices": training_choices(self.settings),
            "inputs": self.inputs.to_state(),
            "members": self.members,
            "draws": self.draws and draws_to_state(self.draws),
            "calibrations": [vars(calibration) for calibration in self.calibrations],
        }
        return {
            **scoring,
            "model_id": self.model_id or xxh3_64_hexdigest(state_to_bytes(scoring)),
            "cohorts": self.cohorts,
            "trainees": self.trainees and vars(self.trainees),
            "summary": self.summary,
            "adaptations": self.adaptations,
        }

    @classmethod
    def from_state(cls, state: State, settings: ModelSettings) -> Self:
        """`settings` say where the inputs are and how to report. What training fixed comes from the state."""
        settings = settings.model_copy(update=state["choices"])
        return cls(
            settings,
            inputs_from_state(state["inputs"], settings),
            state["members"],
            draws_from_state(state["draws"]) if state["draws"] else None,
            [Calibration(**calibration) for calibration in state["calibrations"]],
            state["cohorts"],
            Trainees(**state["trainees"]) if state["trainees"] else None,
            state["summary"],
            state["model_id"],
            state["adaptations"],
        )
