"""Which visits an age model can use, and which of them train it."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.settings import ModelSettings
from cogspan.errors import Skipped
from cogspan.sample import BASE_COLUMNS, Sample

MIN_TRAINING = 30


def at_measurement(sample: Sample, settings: ModelSettings) -> Sample:
    """The sample with the model's own age variable as `age`, and `time` on the same clock."""
    names = [name for name in settings.age_variables if name in sample.visits]
    if names == ["age"]:
        return sample
    if not sample.visits.schema[names[0]].is_numeric():
        raise Skipped(f"`{names[0]}` holds text; give `age` a variable that holds years")
    age = pl.coalesce(names)
    time = pl.coalesce(pl.col("time") + age - pl.col("age"), age - age.min().over("person"))
    return replace(sample, visits=sample.visits.with_columns(age=age, time=time))


def features_present(sample: Sample) -> NDArray[np.int64]:
    """How many features each visit has."""
    counts = np.zeros(sample.visits.height, dtype=np.int64)
    for frame in sample.features.values():
        for column in frame:
            counts += column.is_not_null().to_numpy() if column.has_nulls() else 1
    return counts


def reasons_unusable(sample: Sample, settings: ModelSettings, features: int | NDArray[np.int64]) -> pl.Series:
    """Why each visit cannot be used, or null. `features` is how many a complete visit has."""
    if settings.column:
        lacks = [(pl.col(settings.column).is_null(), f"`{settings.column}` is missing")]
    elif settings.images:
        lacks = [(pl.lit(pl.Series(~sample.maps[settings.images].present)), "the visit has no usable map")]
    else:
        present = pl.Series(features_present(sample) / np.maximum(features, 1))
        lacks = [
            (pl.lit(present == 0), "the visit has none of the model's features"),
            (
                pl.lit(present < settings.min_present),
                f"the visit has under {settings.min_present:.0%} of the model's features (`min_present`)",
            ),
        ]
    lacks.append((pl.col("age").is_null(), "age is missing"))
    lacks += [
        (pl.col(name).is_null(), f"the confound `{name}` is missing") for name in settings.confounds if name != "site"
    ]
    reasons = pl.coalesce(pl.when(condition).then(pl.lit(reason)) for condition, reason in lacks)
    return sample.visits.select(reason=reasons).to_series()


def observed_features(sample: Sample) -> dict[str, list[str]]:
    """The columns of each feature set that hold any value."""
    return {
        name: [column.name for column in frame if column.null_count() < len(column)]
        for name, frame in sample.features.items()
    }


def training_sample(sample: Sample, settings: ModelSettings) -> Sample:
    """Each reference person's first usable visit, with nothing that any other visit could change."""
    sample = at_measurement(sample, settings)
    visits = sample.visits.with_row_index("_row")
    expected = np.zeros(visits.height, dtype=np.int64)
    if settings.features:
        # A cohort's features are those at its people's first visits: a test added at follow-up is not one of them.
        firsts = visits.filter(pl.col("is_reference") & pl.Series(features_present(sample) > 0))
        for (cohort,), rows in firsts.filter(pl.col("person").is_first_distinct()).group_by("cohort"):
            positions = rows["_row"].to_numpy()
            expected[(visits["cohort"] == cohort).to_numpy()] = sum(
                not column.has_nulls() or column.gather(positions).count() > 0
                for frame in sample.features.values()
                for column in frame
            )
    usable = visits.filter(pl.col("is_reference") & reasons_unusable(sample, settings, expected).is_null())
    training = sample.take(usable.filter(pl.col("person").is_first_distinct())["_row"])
    columns = dict.fromkeys([*BASE_COLUMNS, *settings.needs().variables])
    return Sample(
        # A late row can renumber visits and move their times.
        training.visits.select(*columns).with_columns(visit_id=pl.lit("1"), time=pl.lit(0.0)),
        {
            name: training.features[name].select(kept).cast(pl.Float32)
            for name, kept in observed_features(training).items()
        },
        training.maps,
    )


def require_enough(training: Sample) -> None:
    if (n := training.visits.height) < MIN_TRAINING:
        raise Skipped(
            f"{n} reference people have a usable visit, and training needs {MIN_TRAINING}; "
            "check the cohorts' `reference` rules"
        )
    if training.visits["age"].n_unique() == 1:
        raise Skipped("every reference person has the same age")
