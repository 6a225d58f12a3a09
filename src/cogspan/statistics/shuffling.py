"""Shuffles of whole people, within the strata in which they are exchangeable."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numba import njit, uint64
from numpy.typing import NDArray


@dataclass(frozen=True)
class Strata:
    """Two people may swap if they have as many visits, each in the same block as the other's."""

    order: NDArray[np.intp]
    """The rows, stratum by stratum and person by person. Shuffles take and give values in this order."""
    shapes: NDArray[np.uint64]
    """Each stratum's number of people, and of visits per person."""

    @classmethod
    def of(cls, people: NDArray[np.intp], blocks: NDArray[np.intp]) -> Self:
        strata = (
            pl.DataFrame({"person": people, "block": blocks, "row": np.arange(len(people))})
            .group_by("person", maintain_order=True)
            .agg("block", "row")
            .group_by("block", maintain_order=True)
            .agg("row")
        )
        shapes = strata.select(pl.col("row").list.len(), pl.col("block").list.len()).to_numpy()
        order = strata["row"].explode().explode().to_numpy()
        return cls(order.astype(np.intp), np.ascontiguousarray(shapes, dtype=np.uint64))

    @property
    def is_free(self) -> bool:
        """Whether any row may go anywhere."""
        return len(self.shapes) == 1 and self.shapes[0, 1] == 1

    def shuffles(self, values: NDArray[np.float32], count: int, random: np.random.Generator) -> NDArray[np.float32]:
        """A row for each of some independent, uniform shuffles."""
        shuffled = np.empty((count, len(values)), dtype=np.float32)
        _shuffle(values, self.shapes, random.integers(2**64, size=count, dtype=np.uint64), shuffled)
        return shuffled


@njit(cache=True, nogil=True)
def _shuffle(
    values: NDArray[np.float32], shapes: NDArray[np.uint64], seeds: NDArray[np.uint64], out: NDArray[np.float32]
) -> None:
    """Fisher–Yates, inside out, drawing from SplitMix64. Unsigned indices spare numba its wrap-around checks."""
    for row in range(len(seeds)):
        state, shuffled, start = seeds[row], out[row], uint64(0)
        for stratum in range(len(shapes)):
            people, visits = shapes[stratum, 0], shapes[stratum, 1]
            for person in range(people):
                state += uint64(0x9E3779B97F4A7C15)
                bits = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
                other = ((bits >> uint64(32)) * (uint64(person) + uint64(1))) >> uint64(32)
                here, there = start + uint64(person) * visits, start + other * visits
                if visits == 1:
                    shuffled[here] = shuffled[there]
                    shuffled[there] = values[here]
                else:
                    for visit in range(visits):
                        shuffled[here + visit] = shuffled[there + visit]
                        shuffled[there + visit] = values[here + visit]
            start += people * visits
