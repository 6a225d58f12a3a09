"""Synthetic people, their visits, and the measures that several cohorts share."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

Values = NDArray[np.float64]


@dataclass
class Visits:
    """A row per visit, sorted by person and wave. A person's traits are repeated at each of their visits."""

    rng: np.random.Generator
    person: NDArray[np.intp]
    wave: NDArray[np.intp]
    time: Values
    age: Values

    def trait(self, sd: float = 1.0) -> Values:
        return self.rng.normal(0, sd, self.person.max() + 1)[self.person]

    def category(self, shares: list[float]) -> NDArray[np.intp]:
        return self.rng.choice(len(shares), self.person.max() + 1, p=shares)[self.person]

    def noise(self, sd: float = 1.0) -> Values:
        return self.rng.normal(0, sd, len(self.person))

    def frame(self, prefix: str, **columns: NDArray) -> pl.DataFrame:
        ids = [f"{prefix}{person + 1:05}" for person in self.person]
        return pl.DataFrame({"id": ids, "wave": self.wave, **columns}, nan_to_null=True)


def attend(
    rng: np.random.Generator, people: int, ages: tuple[float, float], waves: dict[int, float], attendance: float = 1.0
) -> Visits:
    """`waves` gives each wave's years since the first. Everyone comes to the first and, at this rate, to the others."""
    planned = np.array(list(waves.values()))
    person, position = np.nonzero((rng.random((people, len(waves))) < attendance) | (np.arange(len(waves)) == 0))
    time = planned[position] * rng.uniform(0.95, 1.05, len(person))
    return Visits(rng, person, np.array(list(waves))[position], time, rng.uniform(*ages, people)[person] + time)


def thickness(visits: Visits, brain_age: Values, site: NDArray[np.intp], regions: int) -> dict[str, Values]:
    """Cortical thickness in mm, which thins with brain age and differs a little between scanners."""
    anatomy = np.random.default_rng(1)  # The same in every cohort.
    levels, thinning = anatomy.uniform(2.2, 3.3, regions), anatomy.gamma(2, 0.002, regions)
    scanners = anatomy.normal(0, 0.015, (8, regions))
    scanners[3] -= 0.05  # Far enough from the others to need `adapt_to`.
    overall, columns = visits.trait(0.02), {}
    for region in range(regions):
        both_sides = levels[region] - thinning[region] * (brain_age - 50) + scanners[site, region] + visits.trait(0.05)
        for side in ("lh", "rh"):
            own = visits.trait(0.06) + visits.noise(0.03)
            columns[f"{side}_region{region + 1:02}_thickness"] = both_sides + overall + own
    return columns


def battery(visits: Visits, cognitive_age: Values) -> dict[str, Values]:
    """Eight tests that decline with cognitive age."""
    declines = np.linspace(0.15, 0.45, 8)
    return {f"task{n}": 50 - rate * (cognitive_age - 50) + visits.noise(4) for n, rate in enumerate(declines, 1)}


def score_falling_with(visits: Visits, brain_gap: Values | float, mean: float, sd: float) -> Values:
    """A test that falls with age and with the brain gap. A negative `sd` makes it a time, which rises."""
    return mean + sd * (-0.03 * (visits.age - 70) - 0.09 * brain_gap + visits.trait(0.8) + visits.noise(0.4))
