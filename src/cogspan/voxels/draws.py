"""Boyle et al.'s (2021) sex-balanced draws, arranged so that everyone is left out of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.folds import RepeatedFolds
from cogspan.ages.seams import Draws, Membership
from cogspan.ages.settings import ModelSettings
from cogspan.sample import Sample
from cogspan.seeds import person_draws, person_folds
from cogspan.state import State

DRAWS = {"quick": 5, "standard": 25, "paper": 25}
ROTA = 5
"""Each person sits out one draw in every run of this many, however few people their sex has."""

_SEXES = ("female", "male")
_FEWEST_OF_A_SEX = 20


def can_balance(visits: pl.DataFrame) -> bool:
    """Balancing a cohort that is nearly all of one sex, or of none recorded, would leave too few to learn from."""
    rarer = min(int((visits["sex"] == sex).sum()) for sex in _SEXES)
    return rarer >= max(_FEWEST_OF_A_SEX, 0.1 * min(visits.height, 1000))


@dataclass(frozen=True)
class BalancedDraws:
    """A draw takes, from each sex, the people with the lowest lots among those who are not sitting it out."""

    size: int
    seed: int
    highest_lots: NDArray[np.float64]
    """For each draw, a number above the lot of everyone in it."""

    @classmethod
    def of(cls, visits: pl.DataFrame, draws: int, size: int, seed: int) -> Self:
        unbounded = cls(size, seed, np.ones(draws))
        lots = np.where(unbounded.training_sets(visits), unbounded._lots(visits["person"].to_list()), 0)
        # Rounded, so that it is no one person's number.
        return replace(unbounded, highest_lots=np.floor(lots.max(axis=0) * 100 + 1) / 100)

    def _lots(self, people: Sequence[str]) -> NDArray[np.float64]:
        """A column per draw, infinite where the person sits it out."""
        lots = np.empty((len(people), len(self.highest_lots)))
        for draw in range(lots.shape[1]):
            sits_out = person_folds(people, ROTA, self.seed, "rota", draw // ROTA) == draw % ROTA
            lots[:, draw] = np.where(sits_out, np.inf, person_draws(people, self.seed, "draw", draw))
        return lots

    def left_out(self, people: Sequence[str]) -> Membership:
        return self._lots(people) > self.highest_lots

    def training_sets(self, visits: pl.DataFrame) -> Membership:
        lots = self._lots(visits["person"].to_list())
        groups = [np.arange(visits.height)]
        if can_balance(visits):
            groups = [np.flatnonzero((visits["sex"] == sex).fill_null(False)) for sex in _SEXES]
        chosen = np.zeros(lots.shape, dtype=bool)
        for draw, lot in enumerate(lots.T):
            each = min(self.size // len(groups), *(int(np.isfinite(lot[group]).sum()) for group in groups))
            for group in groups:
                chosen[group[np.argsort(lot[group], kind="stable")[:each]], draw] = True
        return chosen

    def to_state(self) -> State:
        return dict(vars(self))


def draws_for(training: Sample, settings: ModelSettings) -> Draws:
    """The paper's draws for its elastic net. Other learners get folds, by default once over, since maps are dear."""
    if settings.learner != "elastic_net":
        return RepeatedFolds(settings.folds, settings.repeats or 1, settings.seed)
    voxels = settings.voxels
    return BalancedDraws.of(training.visits, voxels.draws or DRAWS[settings.effort], voxels.draw_size, settings.seed)


def draws_from_state(state: State) -> BalancedDraws:
    return BalancedDraws(**state)
