"""A fitted proxy of the reserve index (APPROX-CR; Gavett et al.), and how it scores and explains a row."""

import math
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import polars as pl
import xgboost
from numpy.typing import NDArray

from cogspan.compute import SERIAL, Compute
from cogspan.design import Design
from cogspan.learners import boosting
from cogspan.reserve.filling import Filler, share_below
from cogspan.reserve.normal import Array
from cogspan.reserve.recipe import Recipe, require_same_types
from cogspan.state import State

NO_FOLD = -1
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Member:
    """One booster. The published one has no filler: it takes missing values as it was trained to."""

    booster: xgboost.Booster
    filler: Filler | None = None

    def shap_values(self, X: Array) -> Array:
        return boosting.shap_values(self.booster, self.filler.for_scoring(X) if self.filler else X)


@dataclass(frozen=True)
class Scores:
    values: Array
    """NaN for a row with too few inputs."""
    shap: Array
    """A column per input, and a last one for the baseline."""
    is_missing: NDArray[np.bool_]
    """A column per input. A category that training never met is missing."""


@dataclass(frozen=True)
class Proxy:
    recipe: Recipe
    levels: dict[str, list[str] | None]
    members: list[Member]
    """Member k was trained without fold k."""
    least_inputs: float
    ranges: dict[str, list[float]]
    """The least and greatest value in training of each numeric measure."""
    reference: Array
    """Quantiles of the score among the people of the fit."""

    @property
    def inputs(self) -> list[str]:
        return list(self.levels)

    @property
    def is_published(self) -> bool:
        return self.members[0].filler is None

    @property
    def fewest_inputs(self) -> int:
        return fewest_inputs(len(self.levels), self.least_inputs)

    def score(self, inputs: pl.DataFrame, folds: NDArray[np.intp] | None = None, compute: Compute = SERIAL) -> Scores:
        """Score rows from `recipe.take`: each by the member that left its fold out, or by the mean of all members."""
        require_same_types(self.levels, inputs)
        X, membership = Design(self.levels).matrix(inputs), input_of_column(self.levels)
        is_missing = np.isnan(X) @ membership
        is_scored = (~is_missing).sum(axis=1) >= self.fewest_inputs
        folds = np.full(len(X), NO_FOLD) if folds is None or self.is_published else folds
        pieces = [
            (fold, rows[start : start + _BLOCK_ROWS])
            for fold in range(len(self.members))
            for rows in [np.flatnonzero(is_scored & ((folds == fold) | (folds == NO_FOLD)))]
            for start in range(0, len(rows), _BLOCK_ROWS)
        ]
        shap = np.zeros((len(X), X.shape[1] + 1))
        results = compute.map(_explain, (self.members, X), pieces, "Scoring a reserve proxy")
        for (_, rows), values in zip(pieces, results, strict=True):
            shap[rows] += values
        shap[folds == NO_FOLD] /= len(self.members)
        shap[~is_scored] = np.nan
        return Scores(shap.sum(axis=1), np.column_stack([shap[:, :-1] @ membership, shap[:, -1]]), is_missing)

    def percentiles(self, values: Array) -> Array:
        return 100 * share_below(self.reference, values) if len(self.reference) else np.full(len(values), np.nan)

    def gain_shares(self) -> Array:
        """Each input's share of the gain of all splits."""
        membership = input_of_column(self.levels)
        gains = np.zeros(len(membership))
        for member in self.members:
            for feature, gain in member.booster.get_score(importance_type="total_gain").items():
                gains[int(feature.removeprefix("f"))] += gain
        return gains @ membership / (gains.sum() or 1)

    def to_state(self) -> State:
        members = [
            {"booster": boosting.to_bytes(member.booster), "filler": member.filler and asdict(member.filler)}
            for member in self.members
        ]
        return {**vars(self), "recipe": asdict(self.recipe), "members": members}

    @classmethod
    def from_state(cls, state: State) -> Self:
        members = [
            Member(boosting.from_bytes(member["booster"]), member["filler"] and Filler(**member["filler"]))
            for member in state["members"]
        ]
        return cls(**{**state, "recipe": Recipe(**state["recipe"]), "members": members})


def fewest_inputs(inputs: int, share: float) -> int:
    """One input alone is enough only where there is no other."""
    return max(math.ceil(inputs * share - 1e-9), min(inputs, 2))


def input_of_column(levels: dict[str, list[str] | None]) -> NDArray[np.bool_]:
    """A row per column of the design, true at the input that it comes from."""
    return np.array([[name == source for name in levels] for source, _ in Design(levels).terms])


def _explain(shared: tuple[list[Member], Array], piece: tuple[int, NDArray[np.intp]]) -> Array:
    (members, X), (fold, rows) = shared, piece
    return members[fold].shap_values(X[rows])
