"""From visits to a panel of people by waves, for a new fit or for one made elsewhere."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from cogspan.errors import Skipped
from cogspan.lifestyle.panel import Array, Panel
from cogspan.lifestyle.settings import LifestyleSettings
from cogspan.outcome import Outcome

MAX_WAVES = 30
MIN_PEOPLE_PER_WAVE = 20
YEARS_PER_UNIT = 10.0
_REACH = 2.5  # Years beyond the fitted ages at which a curve is still trusted.
_SAME_AGE = 0.01
_MOST_DISTORTION = 0.25  # Of the longest follow-up.


def _drop(rows: pl.DataFrame, condition: pl.Expr, reason: str, outcome: Outcome) -> pl.DataFrame:
    outcome.leave_out(rows.filter(condition), f"Not in the growth models: {reason}.")
    return rows.filter(~condition)


def _with_years(rows: pl.DataFrame, clock: str, settings: LifestyleSettings, outcome: Outcome) -> pl.DataFrame:
    """The waves that have a value and a time, with that time as `years`."""
    from_time = pl.col("time") + (pl.col("age") - pl.col("time")).mean().over("person")
    rows = rows.with_columns(years=pl.coalesce("age", from_time) if clock == "age" else pl.col("time"))
    rows = rows.filter("counts", pl.col("index").is_not_null()).with_columns(pl.col("years").cast(pl.Float64))
    if settings.time_metric == "own_age":
        return _drop(rows, pl.col("years").is_null(), f"the visit has no {clock}", outcome)
    return _drop(rows, pl.col("years").count().over("wave") == 0, f"nobody in its wave has any {clock}", outcome)


def _enough_waves(rows: pl.DataFrame, settings: LifestyleSettings, outcome: Outcome) -> pl.DataFrame:
    least = settings.min_waves_for_classes
    return _drop(rows, pl.len().over("person") < least, f"the person has fewer than {least} usable waves", outcome)


def _summarise(rows: pl.DataFrame) -> pl.DataFrame:
    summary = {
        "n": pl.len(),
        "age": pl.col("years").mean(),
        "mean": pl.col("index").mean(),
        "sd": pl.col("index").std(),
    }
    return rows.group_by("wave").agg(**summary).sort("age", "wave")


@dataclass(frozen=True)
class Layout:
    """How visits became a panel. It is plain data, so a fit can store it."""

    clock: str
    """`age`, or `time` where the waves have no ages."""
    degree: int
    span: list[float]
    """The first and last of the years that the curves were fitted on."""
    years: list[float]
    centres: list[float]
    scales: list[float]

    @classmethod
    def of(cls, rows: pl.DataFrame, waves: pl.DataFrame, clock: str, settings: LifestyleSettings) -> Self:
        distinct = 1 + int((waves["age"].diff() > _SAME_AGE).sum())
        if distinct < 2:
            raise Skipped(f"the waves have the same mean {clock}, so there is no curve to fit")
        years = (rows["years"] if settings.time_metric == "own_age" else waves["age"]).to_numpy()
        return cls(
            clock,
            degree=2 if settings.curve == "quadratic" and distinct > 2 else 1,
            span=[float(years.min()), float(years.max())],
            years=waves["age"].to_list(),
            centres=waves["mean"].to_list() if settings.standardise else [0.0] * waves.height,
            scales=waves["sd"].to_list() if settings.standardise else [1.0] * waves.height,
        )

    def times(self, years: Array) -> Array:
        """Decades since the first wave, as in the paper."""
        return (years - self.years[0]) / YEARS_PER_UNIT


@dataclass(frozen=True)
class Trajectories:
    panel: Panel
    years: Array
    """People × waves: each person's own age or time, whatever the curves use."""
    people: pl.Series
    waves: pl.DataFrame
    """`wave`, `n`, `age`, `mean` and `sd`, in the panel's order."""
    layout: Layout
    matches: list[int]
    """For each wave, the layout's wave whose scale and residual variance it takes."""


def _arrange(
    rows: pl.DataFrame, waves: pl.DataFrame, layout: Layout, matches: list[int], settings: LifestyleSettings
) -> Trajectories:
    people = rows["person"].unique().sort()
    at = (
        rows["person"].rank("dense").to_numpy() - 1,
        rows["wave"].replace_strict(waves["wave"], range(waves.height)).to_numpy(),
    )
    values, years = np.full((2, len(people), waves.height), np.nan)
    values[at], years[at] = rows["index"].to_numpy(), rows["years"].to_numpy()
    values = (values - np.take(layout.centres, matches)) / np.take(layout.scales, matches)
    times = layout.times(years if settings.time_metric == "own_age" else waves["age"].to_numpy())
    return Trajectories(Panel(values, times, layout.degree), years, people, waves, layout, matches)


def _refuse_many(rows: pl.DataFrame) -> None:
    if (count := rows["wave"].n_unique()) > MAX_WAVES:
        raise Skipped(f"there are {count} waves and the limit is {MAX_WAVES}; group the visits with `wave`")


def _refuse_copies(trajectories: Trajectories) -> None:
    """A wave carried forward has no variance of its own, and the likelihood with random effects would run away."""
    labels = trajectories.waves["wave"]
    for (first, earlier), (second, later) in combinations(zip(labels, trajectories.panel.values.T, strict=True), 2):
        changes = (later - earlier)[~np.isnan(later - earlier)]
        if len(changes) >= MIN_PEOPLE_PER_WAVE and np.ptp(changes) <= 1e-9 * np.nanstd(earlier):
            raise Skipped(f"wave {second} repeats wave {first} for everyone, so it is not a new measurement")


def _check_wave_ages(trajectories: Trajectories, settings: LifestyleSettings, outcome: Outcome) -> None:
    """When younger people join or older ones leave, a wave's mean age no longer says how much time has passed."""
    seen, years = 1.0 * ~np.isnan(trajectories.years), np.nan_to_num(trajectories.years)
    shared = seen.T @ seen
    earlier, later = np.nonzero(np.triu(shared >= MIN_PEOPLE_PER_WAVE, 1))
    if settings.time_metric == "own_age" or not len(earlier):
        return
    elapsed = (seen.T @ years - years.T @ seen)[earlier, later] / shared[earlier, later]
    labels, ages = trajectories.waves["wave"].to_list(), trajectories.waves["age"].to_numpy()
    gaps = ages[later] - ages[earlier]
    if elapsed[worst := elapsed.argmin()] < -_SAME_AGE:
        raise Skipped(
            f"wave {labels[earlier[worst]]} comes after wave {labels[later[worst]]} but its people are younger on "
            "average, so the curves would run backwards; use `time_metric: own_age`"
        )
    worst = np.abs(gaps - elapsed).argmax()
    if abs(gaps[worst] - elapsed[worst]) > _MOST_DISTORTION * elapsed.max() + _SAME_AGE:
        detail = (
            f"The mean ages of waves {labels[earlier[worst]]} and {labels[later[worst]]} are {gaps[worst]:.1f} years "
            f"apart, but {elapsed[worst]:.1f} pass for the people in both, which distorts the curves' slopes. "
            "Use `time_metric: own_age`."
        )
        outcome.check("wave_ages_follow_people", False, detail)


def trajectories_to_fit(rows: pl.DataFrame, settings: LifestyleSettings, outcome: Outcome) -> Trajectories:
    """Leaves out the waves that cannot carry a residual variance of their own."""
    aged = pl.col("age").count().over("person") > 0
    clock = "age" if rows.filter(aged, pl.col("index").is_not_null()).height else "time"
    rows = _with_years(rows, clock, settings, outcome)
    if rows.is_empty():
        raise Skipped("no wave has an age or a time; map `age`, or map or derive `time`")
    before = None
    while rows.height != before:  # Losing a wave can leave a person short, and the reverse.
        before = rows.height
        rows = _enough_waves(rows, settings, outcome)
        is_small = pl.col("years").count().over("wave") < MIN_PEOPLE_PER_WAVE
        rows = _drop(
            rows, is_small, f"its wave has fewer than {MIN_PEOPLE_PER_WAVE} people with a value and {clock}", outcome
        )
        rows = _drop(rows, pl.col("index").n_unique().over("wave") == 1, "all of its wave have one value", outcome)
    _refuse_many(rows)
    if rows.filter(pl.len().over("person") > 1)["person"].n_unique() < MIN_PEOPLE_PER_WAVE:
        raise Skipped(
            f"fewer than {MIN_PEOPLE_PER_WAVE} people have two waves that vary and hold {MIN_PEOPLE_PER_WAVE} people "
            "each (if visit ids are dates or differ between people, name the waves with `wave`)"
        )
    waves = _summarise(rows)
    layout = Layout.of(rows, waves, clock, settings)
    trajectories = _arrange(rows, waves, layout, list(range(waves.height)), settings)
    _refuse_copies(trajectories)
    _check_wave_ages(trajectories, settings, outcome)
    return trajectories


def trajectories_to_classify(
    rows: pl.DataFrame, layout: Layout, settings: LifestyleSettings, outcome: Outcome
) -> Trajectories:
    """Another cohort on the fit's scale: each wave is matched to the fitted wave nearest in age."""
    rows = _with_years(rows, layout.clock, settings, outcome)
    years = pl.col("years") if settings.time_metric == "own_age" else pl.col("years").mean().over("wave")
    is_outside = ~years.is_between(layout.span[0] - _REACH, layout.span[1] + _REACH)
    rows = _drop(rows, is_outside, f"its {layout.clock} is outside the range of the fitted curves", outcome)
    waves = _summarise(rows)
    rows = _enough_waves(rows, settings, outcome)
    if rows.is_empty():
        raise Skipped(f"nobody has enough waves within the fitted range of {layout.clock}")
    _refuse_many(rows)
    waves = waves.filter(pl.col("wave").is_in(rows["wave"].implode()))
    matches = np.abs(waves["age"].to_numpy()[:, None] - layout.years).argmin(axis=1)
    trajectories = _arrange(rows, waves, layout, matches.tolist(), settings)
    _check_wave_ages(trajectories, settings, outcome)
    return trajectories
