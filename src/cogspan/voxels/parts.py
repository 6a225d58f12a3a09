"""Linear models of age on maps: the elastic net on voxels, and the linear kernel on smoothed maps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.confounds import Confounds
from cogspan.ages.settings import ModelSettings
from cogspan.errors import Skipped
from cogspan.learners.base import Matrix
from cogspan.learners.elastic_net import Search, tune
from cogspan.state import State
from cogspan.voxels.maps import Maps, Voxels
from cogspan.voxels.smoothed import smoothed

_MASK_PEOPLE = 200
_COLUMN_BLOCK = 4096


@dataclass(frozen=True)
class Part:
    """Age = intercept + weights · (the chosen voxels of a map, smoothed by `fwhm` and with confounds removed)."""

    fwhm: float
    voxels: Voxels
    confounds: Confounds | None
    weights: NDArray[np.float64]
    intercept: float = 0.0
    selected: NDArray[np.float64] | None = None
    """For an elastic net, the share of its folds that use each voxel."""

    def prepare(self, X: Matrix, visits: pl.DataFrame) -> Matrix:
        """Remove confounds, in place, from a matrix of `voxels`."""
        if self.confounds:
            self.confounds.remove(X, visits)
        return X

    def predict(self, X: Matrix, visits: pl.DataFrame) -> NDArray[np.float64]:
        # Row by row, so that a prediction does not depend on who else is scored.
        return np.einsum("ij,j->i", self.prepare(X, visits), self.weights) + self.intercept

    def times(self, share: float) -> Self:
        return replace(self, weights=self.weights * share, intercept=self.intercept * share)

    def to_state(self) -> State:
        kept = np.flatnonzero(self.weights) if self.confounds is None else np.arange(len(self.voxels))
        return {
            **vars(self),
            "voxels": self.voxels[kept].astype(np.int32),
            "weights": self.weights[kept],
            "selected": None if self.selected is None else self.selected[kept],
            "confounds": self.confounds and self.confounds.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**{**state, "confounds": state["confounds"] and Confounds.from_state(state["confounds"])})


@dataclass(frozen=True)
class Fitted:
    part: Part
    held_out: NDArray[np.float64]
    """Each training person's age as predicted without them."""
    chosen: State


def prepared(
    maps: Maps, visits: pl.DataFrame, fwhm: float, settings: ModelSettings, *, with_age: bool = True
) -> tuple[Part, Matrix]:
    """A part with its mask and confounds but no weights yet, and its matrix for these training people."""
    rule, threshold = settings.voxels.mask, settings.voxels.threshold
    if fwhm:
        voxels = np.flatnonzero(smoothed(maps.take(np.arange(len(maps))[:_MASK_PEOPLE]), fwhm).mean() > threshold)
    else:
        voxels = maps.mask(rule, threshold)
    if not len(voxels):
        where = "on average" if fwhm or rule == "mean" else "in every training map"
        raise Skipped(f"no voxel is above {threshold} {where}; change `mask` or `threshold` under `voxels`")
    X, confounds = smoothed(maps, fwhm).read(voxels), None
    if settings.confounds or settings.harmonise:
        confounds = Confounds.fit(X, visits, settings.confounds, harmonise=settings.harmonise, with_age=with_age)
    part = Part(fwhm, voxels, confounds, np.zeros(len(voxels)))
    return part, part.prepare(X, visits)


def standardised(X: Matrix) -> tuple[Matrix, NDArray[np.float64], NDArray[np.float64]]:
    """A standardised copy in Fortran order, the means, and one over the SDs, which is zero for a constant voxel."""
    Z, means, precisions = np.empty(X.shape, np.float32, order="F"), np.empty(X.shape[1]), np.zeros(X.shape[1])
    for start in range(0, X.shape[1], _COLUMN_BLOCK):
        columns = slice(start, start + _COLUMN_BLOCK)
        means[columns] = X[:, columns].mean(axis=0, dtype=np.float64)
        block = X[:, columns] - means[columns].astype(np.float32)
        spread = np.sqrt(np.einsum("ij,ij->j", block, block) / len(X))
        np.divide(1, spread, out=precisions[columns], where=spread > 1e-5 * np.abs(means[columns]) + 1e-30)
        Z[:, columns] = block * precisions[columns].astype(np.float32)
    return Z, means, precisions


def fit_elastic_net(maps: Maps, visits: pl.DataFrame, settings: ModelSettings, search: Search) -> Fitted:
    """Boyle et al. (2021), for one draw. The rows are in random order."""
    part, X = prepared(maps, visits, 0, settings)
    X, means, precisions = standardised(X)
    tuned = tune(X, visits["age"].to_numpy(), search)
    weights = tuned.coefficients * precisions
    part = replace(part, weights=weights, intercept=tuned.intercept - float(weights @ means), selected=tuned.selected)
    return Fitted(part, tuned.held_out, {"mask_voxels": len(weights), "mix": tuned.mix, "penalty": tuned.penalty})


def fit_kernel(maps: Maps, visits: pl.DataFrame, settings: ModelSettings, fwhm: float) -> Fitted:
    """Ridge regression, which is the linear kernel, on smoothed maps (More et al. 2023), tuned by leaving one out."""
    from sklearn.linear_model import RidgeCV

    part, X = prepared(maps, visits, fwhm, settings)
    X, means, precisions = standardised(X)
    penalties = X.shape[1] * np.geomspace(1e-3, 1e3, 19)
    ridge = RidgeCV(penalties, scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(X.astype(np.float64), visits["age"].to_numpy())
    weights = ridge.coef_ * precisions
    part = replace(part, weights=weights, intercept=float(ridge.intercept_ - weights @ means))
    held_out = ridge.cv_results_[:, np.abs(penalties - ridge.alpha_).argmin()]
    return Fitted(part, held_out, {f"ridge_{fwhm:g}mm": float(ridge.alpha_ / X.shape[1])})
