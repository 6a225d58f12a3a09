"""The rows that a model or analysis is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from cogspan.outcome import Origin

if TYPE_CHECKING:
    from cogspan.voxels.maps import Maps

BASE_COLUMNS = ("cohort", "participant_id", "visit_id", "person", "time", "age", "sex", "site", "is_reference")
VISIT_ORDER = ("person", "time", "cohort", "visit_id")


@dataclass(frozen=True)
class Sample:
    """Visits of one or more cohorts, sorted by person and time, with features and maps in the same row order.

    `visits` has `BASE_COLUMNS`, the variables that the settings name, and their companions (`NAME.anything`).
    `person` is unique across cohorts, and equal where cohorts share ids: folds and clusters go by it.
    Numeric variables are Float64 and categorical ones String. A missing value is null, never NaN.
    """

    visits: pl.DataFrame
    features: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Only feature columns, sorted by name. A visit without the set has a row of nulls."""
    maps: dict[str, "Maps"] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)

    @property
    def cohorts(self) -> list[str]:
        return self.visits["cohort"].unique().sort().to_list()

    def take(self, rows: ArrayLike | pl.Series) -> Self:
        """The rows at these positions, or where this mask is true."""
        positions = np.asarray(rows)
        positions = np.flatnonzero(positions) if positions.dtype == bool else positions.astype(np.intp)
        if np.array_equal(positions, np.arange(self.visits.height)):
            return self
        return replace(
            self,
            visits=self.visits[positions],
            features={name: frame[positions] for name, frame in self.features.items()},
            maps={name: maps.take(positions) for name, maps in self.maps.items()},
        )

    def where(self, condition: pl.Expr | pl.Series) -> Self:
        """The rows where a condition on `visits` is true. NULL is false."""
        return self.take(self.visits.with_columns(_keep=condition)["_keep"].fill_null(False))

    def shares_a_source(self, name: str, others: Iterable[str]) -> bool:
        """Whether it is built from one of the others, went into one, or has a measurement, and so its error, in common.

        Age and sex do not count. Letter case does not either, since `name` may be a feature's header.
        """

        def sources(names: Iterable[str]) -> set[str]:
            found = {source for own in names for source in (own, *self.origins.get(own, Origin()).built_from)}
            return {source.casefold() for source in found} - set(BASE_COLUMNS)

        return bool(sources([name]) & sources(others))

    def first_visits(self) -> Self:
        """Each person's earliest row."""
        return self.where(pl.col("person").is_first_distinct())


def has_all(variables: Iterable[str]) -> pl.Expr:
    """True where none of the variables is missing."""
    return pl.all_horizontal(pl.lit(True), *(pl.col(name).is_not_null() for name in variables))


def pool(samples: Sequence[Sample]) -> Sample:
    """Several cohorts as one sample. What one cohort lacks is null in its rows."""
    if len(samples) == 1:
        return samples[0]
    visits = pl.concat([sample.visits for sample in samples], how="diagonal_relaxed")
    # Each cohort counts time from its own first visit, so a person in two of them needs one clock.
    age_at_entry = (pl.col("age") - pl.col("time")).min().over("person", "cohort")
    is_shared = pl.col("cohort").n_unique().over("person") > 1
    visits = visits.with_columns(_entry=age_at_entry).with_columns(
        time=pl.col("time")
        + pl.when(is_shared).then(pl.col("_entry") - pl.col("_entry").min().over("person")).otherwise(0)
    )
    origins: dict[str, Origin] = {}
    for sample in samples:
        for name, origin in sample.origins.items():
            known = origins.get(name, Origin())
            origins[name] = Origin(
                tuple(sorted({*known.built_from, *origin.built_from})),
                tuple(sorted({*known.trained_on, *origin.trained_on})),
            )
    features = {}
    for name in samples[0].features:
        spellings: dict[str, str] = {}  # Letter case in a header does not make another feature.
        frames = [sample.features[name] for sample in samples]
        frames = [frame.rename({c: spellings.setdefault(c.casefold(), c) for c in frame.columns}) for frame in frames]
        joined = pl.concat(frames, how="diagonal_relaxed")
        features[name] = joined.select(sorted(joined.columns))
    maps = {name: first.followed_by([s.maps[name] for s in samples[1:]]) for name, first in samples[0].maps.items()}
    order = visits.select(pl.arg_sort_by(VISIT_ORDER, nulls_last=True)).to_series()
    return Sample(visits.drop("_entry"), features, maps, origins).take(order)
