"""One row per person: their two visits and their tests."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cogspan.agers.equation import Array
from cogspan.agers.settings import AgersSettings
from cogspan.errors import Skipped
from cogspan.outcome import Outcome
from cogspan.sample import Sample

_OWNER = ["cohort", "participant_id"]
_TRANSFORMS: dict[str, np.ufunc] = {"none": np.positive, "log": np.log, "log1p": np.log1p}
_LOWEST = {"none": -np.inf, "log": 0.0, "log1p": -1.0}
# Beyond this share, values that a logarithm cannot take are real results, and dropping them would bias the classes.
_MOST_UNLOGGABLE = 0.01
_MOST_LEVELS = 200
_FEWEST_SHARING = 10


@dataclass(frozen=True)
class People:
    """Everyone with every test at both visits, sorted by person. The frames are rows of `Sample.visits`."""

    first: pl.DataFrame
    later: pl.DataFrame
    tests: Array
    """People × tests × visits, transformed."""

    @property
    def persons(self) -> list[str]:
        return self.first["person"].to_list()

    @property
    def owners(self) -> pl.DataFrame:
        return self.first.select(_OWNER)

    @property
    def years(self) -> Array:
        """NaN where it is unknown or zero."""
        years = (self.later["time"] - self.first["time"]).cast(pl.Float64).to_numpy()
        return np.where(years > 0, years, np.nan)


def gather_people(sample: Sample, settings: AgersSettings, outcome: Outcome) -> People:
    """Pair each participant's two visits, and list in `outcome` everyone who cannot be scored."""
    for name in settings.tests:
        if sample.visits.schema[name] == pl.String:
            raise Skipped(f"the test '{name}' is categorical; map it to numbers, or derive a 0/1 variable from it")
    for name in (*settings.covariates, *settings.compare):
        if sample.visits.schema.get(name) == pl.String and (levels := sample.visits[name].n_unique()) > _MOST_LEVELS:
            raise Skipped(f"'{name}' has {levels} categories, over the limit of {_MOST_LEVELS}; group them or drop it")
    everyone = sample.visits.unique(_OWNER, keep="first", maintain_order=True)
    first, later = (visit_of(everyone, sample, settings, visit) for visit in settings.visits)
    is_kept = np.ones(everyone.height, dtype=bool)

    def drop(condition: pl.Series, rows: pl.DataFrame, reason: str, variable: str | None = None) -> None:
        dropped = is_kept & condition.fill_null(False).to_numpy()
        outcome.leave_out(rows.filter(dropped), reason, variable)
        is_kept[dropped] = False

    for rows, which in ((first, "first"), (later, "later")):
        if rows["person"].is_null().all():
            raise Skipped(f"nobody has visit '{rows['visit_id'][0]}'; {_common_visits(sample)}")
        drop(rows["person"].is_null(), rows, f"not classed: the {which} of the two visits is missing")
    is_reversed = later["time"] < first["time"]
    if is_reversed.sum() > is_kept.sum() / 2:
        raise Skipped("the second of `visits` comes before the first; list the earlier visit first")
    drop(is_reversed, later, "not classed: the later visit is dated before the first")
    for rows in (first, later):
        for name in settings.tests:
            drop(rows[name].is_null(), rows, "not classed: a test is missing", name)
    for rows in (first, later):
        for name, test in settings.tests.items():
            is_too_low = rows[name] <= _LOWEST[test.transform]
            if (count := is_too_low.filter(is_kept).sum()) > max(1, _MOST_UNLOGGABLE * is_kept.sum()):
                raise Skipped(
                    f"{count} values of '{name}' are too low for `{test.transform}`; "
                    "use `log1p` for a count that can be zero, or declare them as `missing` codes"
                )
            drop(is_too_low, rows, f"not classed: the value is too low for `{test.transform}`", name)
    is_repeat = ~first.select(pl.when(pl.Series(is_kept)).then("person").is_first_distinct()).to_series()
    drop(is_repeat, first, "not classed here: the same person's visits in another cohort are used")
    if not is_kept.any():
        raise Skipped("nobody has every test at both visits")

    first, later = first.filter(is_kept), later.filter(is_kept)
    tests = [
        _TRANSFORMS[test.transform](np.column_stack([first[name], later[name]]).astype(np.float64))
        for name, test in settings.tests.items()
    ]
    return People(first, later, np.stack(tests, axis=1))


def _common_visits(sample: Sample) -> str:
    """Only ids that many share are named, since the others can be dates or hold a participant's id."""
    common = sample.visits.filter(pl.len().over("visit_id") >= _FEWEST_SHARING)["visit_id"].unique().sort()
    if common.is_empty():
        return "visit ids differ from person to person here, so number them with `visit: {order_by: COLUMN}`"
    return f"the visits here include {', '.join(common.head(8))}"


def visit_of(owners: pl.DataFrame, sample: Sample, settings: AgersSettings, visit: str) -> pl.DataFrame:
    """Each owner's row at a visit, with its position in the sample as `.row`. Nulls where they have no such visit."""
    own_ids = {
        cohort: dict(zip(settings.visits, ids, strict=True)).get(visit, visit)
        for cohort, ids in settings.visits_in.items()
    }
    visit_id = pl.col("cohort").replace_strict(own_ids, default=visit) if own_ids else pl.lit(visit)
    return owners.select(*_OWNER, visit_id=visit_id).join(
        sample.visits.with_row_index(".row"), on=[*_OWNER, "visit_id"], how="left", maintain_order="left"
    )
