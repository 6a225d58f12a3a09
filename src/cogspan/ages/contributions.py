"""Each predicted age as a baseline plus years per feature and per feature set."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.adaptation import Adaptation
from cogspan.ages.calibration import Vector
from cogspan.ages.feature_inputs import FeatureInputs, feature_matrix
from cogspan.ages.model import AgeModel, blocks
from cogspan.ages.seams import Inputs, Membership
from cogspan.ages.tables import AGE_CONTRIBUTIONS, AGE_IMPORTANCE, AGE_SET_CONTRIBUTIONS
from cogspan.compute import Compute
from cogspan.learners.base import Matrix
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.state import State
from cogspan.tables.schema import VISIT_KEY

BASELINE, OTHERS = "(baseline)", "(others)"
_MAX_ROWS = 1_000_000
_LEAST_LISTED = 10
_TOLERANCE = 0.01
"""Years. Trees add up in single precision."""

Part = tuple[NDArray[np.intp], Adaptation]


def explain(
    model: AgeModel,
    sample: Sample,
    use: Membership,
    parts: Sequence[Part],
    predicted: Vector,
    compute: Compute,
    outcome: Outcome,
) -> None:
    """Add the contribution tables. A model of maps has its weight map in their place."""
    inputs = model.inputs
    if not isinstance(inputs, FeatureInputs):
        return
    width = len(inputs.names)
    listed = min(width, model.settings.contributions or max(_LEAST_LISTED, _MAX_ROWS // len(predicted)))
    work = [(rows[block], part) for rows, part in parts for block in blocks(len(rows))]
    shared = (inputs, model.members, sample, use, predicted, listed)
    sizes = np.zeros(width)
    for by_feature, by_set, block_sizes in compute.map(_explain_block, shared, work, "contributions"):
        outcome.add(AGE_CONTRIBUTIONS, by_feature)
        outcome.add(AGE_SET_CONTRIBUTIONS, by_set)
        sizes += block_sizes
    importance = _labels(inputs).with_columns(importance=sizes / len(predicted))
    outcome.add(AGE_IMPORTANCE, importance.with_columns(rank=pl.col("importance").rank("ordinal", descending=True)))


def _labels(inputs: FeatureInputs) -> pl.DataFrame:
    pairs = [(feature_set, name) for feature_set, names in inputs.columns.items() for name in names]
    return pl.DataFrame(pairs, schema=["feature_set", "feature"], orient="row")


def _long(visits: pl.DataFrame, labels: pl.DataFrame, positions: NDArray[np.intp], **values: Matrix) -> pl.DataFrame:
    """A row per cell. `positions` says which label each cell of a visit's row has."""
    repeated = visits[np.repeat(np.arange(visits.height), positions.shape[1])]
    columns = (pl.Series(name, cells.ravel(), pl.Float64, nan_to_null=True) for name, cells in values.items())
    return repeated.hstack(labels[positions.ravel()]).with_columns(columns)


def _explain_block(
    shared: tuple[Inputs, Sequence[State], Sample, Membership, Vector, int], part: Part
) -> tuple[pl.DataFrame, pl.DataFrame, Vector]:
    (unmoved, members, whole, use, predicted, listed), (rows, adaptation) = shared, part
    inputs, sample = adaptation.moved(unmoved), whole.take(rows)
    assert isinstance(inputs, FeatureInputs)
    contributions = adaptation.slope * inputs.contributions(members, sample, use[rows])
    years, baseline = contributions[:, :-1], predicted[rows] - contributions[:, :-1].sum(axis=1)
    if not np.allclose(baseline, adaptation.intercept + contributions[:, -1], rtol=0, atol=_TOLERANCE):
        raise AssertionError("the contributions do not add up to the predictions")

    def every(count: int) -> NDArray[np.intp]:
        return np.tile(np.arange(count), (len(rows), 1))

    def set_sums(cells: Vector) -> list[Vector]:
        return [cells[:, columns].sum(axis=1) for columns in inputs.sets.values()]

    visits, sets = sample.visits.select(VISIT_KEY), list(inputs.columns)
    set_labels = pl.DataFrame({"feature_set": [*sets, BASELINE]})
    by_set = _long(visits, set_labels, every(len(sets) + 1), contribution=np.column_stack([*set_sums(years), baseline]))
    sizes = np.abs(years)

    largest = np.argpartition(-sizes, listed - 1, axis=1)[:, :listed]
    values = np.take_along_axis(feature_matrix(sample, inputs.columns), largest, axis=1)
    features = _long(
        visits, _labels(inputs), largest, value=values, contribution=np.take_along_axis(years, largest, axis=1)
    )
    np.put_along_axis(years, largest, 0, axis=1)
    remainders = [] if listed == years.shape[1] else list(zip(sets, [OTHERS] * len(sets), set_sums(years), strict=True))
    names, labels, cells = zip(*remainders, (None, BASELINE, baseline), strict=True)
    rest_labels = pl.DataFrame({"feature_set": pl.Series(names, dtype=pl.String), "feature": labels})
    rest = _long(visits, rest_labels, every(len(cells)), contribution=np.column_stack(cells))
    return pl.concat([features, rest], how="diagonal"), by_set, sizes.sum(axis=0)
