"""Adapting a model to a new site, from that site's reference people.

First the features lose the site's offset from training people of the same ages. Then a line from prediction to age
restores the scale of years. Nobody helps to calibrate their own score: reference people are split into folds.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.calibration import MIN_PEOPLE, Calibration
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.model import AgeModel
from cogspan.ages.seams import Inputs, Membership
from cogspan.ages.trainees import Digests, person_digests, positions_among
from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.sample import Sample
from cogspan.seeds import person_draws
from cogspan.state import State

_MANY = 200
"""With this many reference people, three folds calibrate as well as ten, in a third of the time."""


@dataclass(frozen=True)
class Adaptation:
    """adapted age = intercept + slope × the prediction from the features less `offset`."""

    offset: NDArray[np.float32] | None = None
    intercept: float = 0.0
    slope: float = 1.0

    def moved(self, inputs: Inputs) -> Inputs:
        return replace(inputs, offset=self.offset) if isinstance(inputs, FeatureInputs) else inputs


@dataclass(frozen=True)
class AdaptedSite:
    site: str | None
    """None if it was fitted on the whole cohort."""
    serves: list[str | None]
    people: Digests
    folds: NDArray[np.intp]
    adaptations: list[Adaptation]
    calibrations: list[Calibration]
    """Each list has one fitted without each fold of `people`, and last one from them all."""

    def is_served(self, visits: pl.DataFrame) -> NDArray[np.bool_]:
        return visits["site"].is_in(pl.Series(self.serves, dtype=pl.String).implode(), nulls_equal=True).to_numpy()

    def parts(self, visits: pl.DataFrame) -> list[tuple[NDArray[np.intp], Adaptation, Calibration]]:
        """The rows that it serves, in groups, each with what was fitted without its people."""
        position, is_served = positions_among(person_digests(visits["person"]), self.people), self.is_served(visits)
        folds = np.where(position >= 0, self.folds[position], len(self.adaptations) - 1)
        return [
            (np.flatnonzero(is_served & (folds == fold)), self.adaptations[fold], self.calibrations[fold])
            for fold in np.unique(folds[is_served])
        ]

    def to_state(self) -> State:
        return vars(self) | {key: list(map(vars, getattr(self, key))) for key in ("adaptations", "calibrations")}

    @classmethod
    def from_state(cls, state: State) -> Self:
        adaptations = [Adaptation(**fit) for fit in state["adaptations"]]
        calibrations = [Calibration(**fit) for fit in state["calibrations"]]
        return cls(state["site"], state["serves"], state["people"], state["folds"], adaptations, calibrations)


def reference_rows(visits: pl.DataFrame, site: str | None) -> NDArray[np.intp]:
    """Each reference person's first visit at a site, or in the whole cohort."""
    reference = visits.with_row_index("_row").filter(
        pl.col("is_reference"), True if site is None else pl.col("site") == site
    )
    return reference.filter(pl.col("person").is_first_distinct())["_row"].to_numpy().astype(np.intp)


def adapt(model: AgeModel, sample: Sample, use: Membership, compute: Compute = SERIAL) -> list[AdaptedSite]:
    """An adaptation for each site with enough reference people, and one from the whole cohort for the other sites.

    Those that a pin holds are kept, and only sites that have come since are adapted to.
    """
    visits = sample.visits
    adapted = [AdaptedSite.from_state(state) for state in model.adaptations.get(sample.cohorts[0], [])]
    served = {site for pinned in adapted for site in pinned.serves}
    waiting = [site for site in visits["site"].unique().sort() if site not in served]
    small = [site for site in waiting if site is None or len(reference_rows(visits, site)) < MIN_PEOPLE]
    plans = [(site, [site]) for site in waiting if site not in small] + [(None, small)] * bool(small)
    for site, serves in plans:
        if len(rows := reference_rows(visits, site)) < MIN_PEOPLE:
            raise Skipped(
                f"adapting needs {MIN_PEOPLE} reference people with a usable visit, and the cohort has {len(rows)}; "
                "check its `reference` rule, or remove it from `adapt_to`"
            )
        adapted.append(_adapt_site(model, site, serves, sample.take(rows), use[rows], compute))
    return adapted


def _adapt_site(
    model: AgeModel, site: str | None, serves: list[str | None], reference: Sample, use: Membership, compute: Compute
) -> AdaptedSite:
    people, ages = reference.visits["person"], reference.visits["age"].to_numpy()
    count = 10 if len(people) < _MANY else 3
    # Dealing people out in turn keeps the folds even, which matters when there are twenty.
    folds = person_draws(people, model.settings.seed, "adaptation").argsort().argsort() % count
    unmoved = None if isinstance(model.inputs, FeatureInputs) else model.predict(reference, use, compute)
    adaptations, calibrations = [], []
    for fold in range(count + 1):
        kept, offset = folds != fold, None
        if isinstance(model.inputs, FeatureInputs):
            others = reference.take(kept)
            offset = model.inputs.offset_of(others)
            predicted = model.predict(others, use[kept], compute, Adaptation(offset).moved(model.inputs))
        else:
            assert unmoved is not None
            predicted = unmoved[kept]
        age = ages[kept]
        # Where ages are narrow the best line is nearly flat, and would erase disease effects along with the error.
        slope = (
            max(1.0, float(np.cov(age, predicted)[0, 1] / predicted.var(ddof=1))) if np.ptp(predicted) > 1e-6 else 1.0
        )
        intercept = float(age.mean() - slope * predicted.mean())
        expected = slope * model.calibrations[-1].slope if model.calibrations else 1.0
        adaptations.append(Adaptation(offset, intercept, slope))
        calibrations.append(Calibration.fit(age, intercept + slope * predicted, expected_slope=expected))
    calibrations[-1].require(model.settings.correction)
    return AdaptedSite(site, serves, person_digests(people), folds, adaptations, calibrations)
