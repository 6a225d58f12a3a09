"""A memory signature: memory as an elastic net predicts it from grey-matter maps, never for a person that it saw."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.ages.accuracy import accuracy
from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.learners.elastic_net import ElasticNetLearner
from cogspan.outcome import Outcome
from cogspan.reserve.normal import Array
from cogspan.reserve.proxy import NO_FOLD
from cogspan.reserve.settings import ReserveSettings
from cogspan.reserve.training import FEWEST_PEOPLE, FOLDS, folds_of
from cogspan.seeds import person_draws
from cogspan.state import State
from cogspan.voxels.grid import Grid
from cogspan.voxels.maps import Maps, Voxels
from cogspan.voxels.nifti import nifti_bytes

# Asking it of every map, as brain age does, would lose the voxels that disease thins most.
_GREY_MATTER, _SHARE_OF_MAPS = 0.2, 0.9


@dataclass(frozen=True)
class _Model:
    voxels: Voxels
    learner: ElasticNetLearner


@dataclass(frozen=True)
class Signature:
    grid: Grid
    models: list[_Model]
    """Model k was trained without fold k."""

    def predict(self, maps: Maps, folds: NDArray[np.intp]) -> Array:
        """By the model that left a row's fold out, or by the mean of all. NaN without a map."""
        if maps.present.any() and maps.grid != self.grid:
            raise Skipped("its maps are not on the signature's grid; give the image sets the same `voxel_size`")
        values = np.full(len(maps), np.nan)
        for row, image in maps.each():
            models = self.models if folds[row] == NO_FOLD else [self.models[folds[row]]]
            values[row] = np.mean([model.learner.predict(image[None, model.voxels]) for model in models])
        return values

    def weight_map(self) -> bytes:
        """A NIfTI file of the mean weights, in memory units per SD of a voxel."""
        volumes = [self.grid.volume(model.voxels, model.learner.coef_) for model in self.models]
        return nifti_bytes(np.mean(volumes, axis=0), self.grid.affine)

    def to_state(self) -> State:
        models = [{"voxels": model.voxels, "learner": model.learner.to_state()} for model in self.models]
        return {"voxel_size": self.grid.voxel_size, "origin": self.grid.origin, "models": models}

    @classmethod
    def from_state(cls, state: State) -> Self:
        models = [_Model(model["voxels"], ElasticNetLearner.from_state(model["learner"])) for model in state["models"]]
        return cls(Grid(state["voxel_size"], tuple(state["origin"])), models)


@dataclass(frozen=True)
class _Work:
    X: NDArray[np.float32]
    voxels: Voxels
    memory: Array
    folds: NDArray[np.intp]
    draws: Array
    settings: ReserveSettings


def learn_signature(
    maps: Maps, memory: Array, people: list[str], settings: ReserveSettings, outcome: Outcome, compute: Compute
) -> tuple[Signature, Array]:
    """Learn from one row a person. Also returns out-of-fold signatures for training proxies, a column per fold.

    Column k owes nothing to fold k: the other people's values come from models that left out their fold and k.
    """
    has_map = maps.present
    if (count := np.isfinite(memory[has_map]).sum()) < FEWEST_PEOPLE:
        raise Skipped(f"{count} people have a map and {settings.memory}, and a signature needs {FEWEST_PEOPLE}")
    maps, folds = maps.take(has_map), folds_of(people, settings.seed)[has_map]
    work = _Work(
        *_read_candidates(maps, folds, np.isfinite(memory[has_map])),
        memory[has_map],
        folds,
        person_draws(people, settings.seed, "reserve signature")[has_map],
        settings,
    )
    is_nested = any(not proxy.file for proxy in settings.proxies.values())
    left_out = [*combinations(range(FOLDS), 1), *(combinations(range(FOLDS), 2) if is_nested else ())]
    fits = dict(zip(left_out, compute.map(_fit, work, left_out, "Learning the memory signature"), strict=True))
    nested = np.full((len(memory), FOLDS), np.nan)
    for own in range(FOLDS):
        for other in range(FOLDS):
            predicted = fits.get(tuple(sorted({own, other})), fits[own,])[1]
            nested[np.flatnonzero(has_map)[folds == own], other] = predicted[folds == own]

    is_known = np.isfinite(work.memory)
    found = accuracy(work.memory[is_known], nested[np.flatnonzero(has_map), folds][is_known])
    detail = f"out of fold, the signature correlates {found.r or 0:.2f} with {settings.memory} in {found.n} people"
    if (found.r_low or 0) <= 0:
        raise Skipped(f"the maps do not predict memory: {detail}; use `brain` measures in place of `signature`")
    outcome.check("the signature predicts memory", found.beats_mean, f"{detail[0].upper()}{detail[1:]}.")
    signature = Signature(maps.grid, [fits[fold,][0] for fold in range(FOLDS)])
    outcome.files["memory_signature.nii.gz"] = signature.weight_map()
    return signature, nested


def _read_candidates(
    maps: Maps, folds: NDArray[np.intp], trains: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], Voxels]:
    """The voxels that any model's mask can hold: a mask of several folds lies within that of one of them."""
    counts = np.zeros((FOLDS, maps.grid.size), np.int32)
    for row, image in maps.take(trains).each():
        counts[folds[trains][row]] += image > _GREY_MATTER
    needed = _SHARE_OF_MAPS * np.bincount(folds[trains], minlength=FOLDS).clip(1)
    voxels = np.flatnonzero((counts >= needed[:, None]).any(axis=0))
    return maps.read(voxels), voxels


def _fit(work: _Work, left_out: tuple[int, ...]) -> tuple[_Model, Array]:
    """A model without those folds, and its predictions for them."""
    is_left_out = np.isin(work.folds, left_out)
    rows = ~is_left_out & np.isfinite(work.memory)
    columns = np.flatnonzero((work.X[rows] > _GREY_MATTER).sum(axis=0) >= _SHARE_OF_MAPS * rows.sum())
    if not len(columns):
        raise Skipped(f"no voxel is above {_GREY_MATTER} in nine of ten maps; are they grey-matter maps in MNI space?")
    learner = ElasticNetLearner(work.settings.effort, work.settings.seed)
    learner.fit(work.X[np.ix_(rows, columns)], work.memory[rows], work.draws[rows])
    predicted = np.full(len(rows), np.nan)
    predicted[is_left_out] = learner.predict(work.X[np.ix_(is_left_out, columns)])
    return _Model(work.voxels[columns], learner), predicted
