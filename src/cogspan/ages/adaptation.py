"""Adapting a model to a new site, from that site's reference people.

First the features lose the site's offset from training people of the same ages. Then a line from prediction to age
restores the scale of years. Nobody helps to calibrate their own score: reference people are split into folds.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.calibration import MIN_PEOPLE, Calibration
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.model import AgeModel
from cogspan.ages.seams import Inputs, Membership
from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.sample import Sample
from cogspan.seeds import person_draws

_MANY = 200
"""With this many reference people, three folds calibrate as well as ten, in a third of the time."""


@dataclass(frozen=True)
class Adaptation:
    """adapted age = intercept + slope × the prediction from `inputs`."""

    inputs: Inputs
    intercept: float = 0.0
    slope: float = 1.0
    calibration: Calibration | None = None


@dataclass(frozen=True)
class AdaptedSite:
    site: str | None
    """None for the whole cohort."""
    calibrators: NDArray[np.intp]
    overall: Adaptation
    parts: list[tuple[NDArray[np.intp], Adaptation]]
    """The rows that it serves, and the adaptation for each."""


def _fit(
    model: AgeModel, reference: Sample, use: Membership, unmoved: NDArray[np.float64] | None, compute: Compute
) -> Adaptation:
    inputs = model.inputs.moved_to(reference) if isinstance(model.inputs, FeatureInputs) else model.inputs
    age = reference.visits["age"].to_numpy()
    predicted = model.predict(reference, use, compute, inputs) if unmoved is None else unmoved
    # Where ages are narrow the best line is nearly flat, and would erase disease effects along with the error.
    slope = max(1.0, float(np.cov(age, predicted)[0, 1] / predicted.var(ddof=1))) if np.ptp(predicted) > 1e-6 else 1.0
    intercept = float(age.mean() - slope * predicted.mean())
    expected = slope * model.calibrations[-1].slope if model.calibrations else 1.0
    calibration = Calibration.fit(age, intercept + slope * predicted, expected_slope=expected)
    return Adaptation(inputs, intercept, slope, calibration)


def adapt(
    model: AgeModel, sample: Sample, use: Membership, unadapted: NDArray[np.float64], compute: Compute
) -> list[AdaptedSite]:
    """An adaptation for each site with enough reference people, and one from the whole cohort for the other sites."""
    visits = sample.visits.with_row_index("_row")
    reference = visits.filter("is_reference")
    if (people := reference["person"].n_unique()) < MIN_PEOPLE:
        raise Skipped(
            f"adapting needs {MIN_PEOPLE} reference people with a usable visit, and the cohort has {people}; "
            "check its `reference` rule, or remove it from `adapt_to`"
        )
    counts = reference.drop_nulls("site").group_by("site").agg(pl.col("person").n_unique())
    large = sorted(counts.filter(pl.col("person") >= MIN_PEOPLE)["site"])
    plans: list[tuple[str | None, pl.DataFrame, pl.DataFrame]] = [
        (site, reference.filter(site=site), visits.filter(site=site)) for site in large
    ]
    if (rest := visits.filter(~pl.col("site").is_in(large).fill_null(False))).height:
        plans.append((None, reference, rest))

    def fitted_on(calibrators: pl.DataFrame) -> Adaptation:
        rows = calibrators["_row"].to_numpy()
        unmoved = None if isinstance(model.inputs, FeatureInputs) else unadapted[rows]
        return _fit(model, sample.take(rows), use[rows], unmoved, compute)

    adapted = []
    for site, candidates, served in plans:
        calibrators = candidates.filter(pl.col("person").is_first_distinct())
        # Dealing people out in turn keeps the folds even, which matters when there are twenty.
        order = person_draws(calibrators["person"], model.settings.seed, "adaptation").argsort().argsort()
        calibrators = calibrators.with_columns(_fold=order % (10 if calibrators.height < _MANY else 3))
        served = served.join(calibrators.select("person", "_fold"), on="person", how="left", maintain_order="left")
        overall = fitted_on(calibrators)
        assert overall.calibration
        overall.calibration.require(model.settings.correction)
        parts = [
            (
                rows["_row"].to_numpy().astype(np.intp),
                overall if fold is None else fitted_on(calibrators.filter(pl.col("_fold") != fold)),
            )
            for (fold,), rows in served.group_by("_fold", maintain_order=True)
        ]
        adapted.append(AdaptedSite(site, calibrators["_row"].to_numpy(), overall, parts))
    return adapted
