"""One row per person: their two visits, their tests, and the inputs from which their class is predicted."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import rankdata

from cogspan.agers.equation import Array, Mask
from cogspan.agers.settings import AgersSettings
from cogspan.design import Design
from cogspan.errors import Skipped
from cogspan.outcome import Origin, Outcome
from cogspan.sample import Sample

_OWNER = ["cohort", "participant_id"]
_TRANSFORMS: dict[str, np.ufunc] = {"none": np.positive, "log": np.log, "log1p": np.log1p}
_LOWEST = {"none": -np.inf, "log": 0.0, "log1p": -1.0}
# Beyond this share, values that a logarithm cannot take are real results, and dropping them would bias the classes.
_MOST_UNLOGGABLE = 0.01
_COPY_CORRELATION = 0.99
_MOST_LEVELS = 200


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


@dataclass(frozen=True)
class Inputs:
    """The covariates' columns and then the features, a row per person, in their own units and with NaN for a gap."""

    X: Array
    names: list[str]
    feature_sets: list[str]
    """The set of each feature."""
    is_usable: Mask
    covariate_names: list[str]
    """The variables behind the covariates' columns."""

    @property
    def covariates(self) -> int:
        return len(self.names) - len(self.feature_sets)


def gather_people(sample: Sample, settings: AgersSettings, outcome: Outcome) -> People:
    """Pair each participant's two visits, and list in `outcome` everyone who cannot be scored."""
    for name in settings.tests:
        if sample.visits.schema[name] == pl.String:
            raise Skipped(f"the test '{name}' is categorical; map it to numbers, or derive a 0/1 variable from it")
    for name in (*settings.covariates, *settings.compare):
        if sample.visits.schema.get(name) == pl.String and (levels := sample.visits[name].n_unique()) > _MOST_LEVELS:
            raise Skipped(f"'{name}' has {levels} categories, over the limit of {_MOST_LEVELS}; group them or drop it")
    everyone = sample.visits.unique(_OWNER, keep="first", maintain_order=True)
    first, later = (_visit_of(everyone, sample, settings, visit) for visit in settings.visits)
    is_kept = np.ones(everyone.height, dtype=bool)

    def drop(condition: pl.Series, rows: pl.DataFrame, reason: str, variable: str | None = None) -> None:
        dropped = is_kept & condition.fill_null(False).to_numpy()
        outcome.leave_out(rows.filter(dropped), reason, variable)
        is_kept[dropped] = False

    for rows, which in ((first, "first"), (later, "later")):
        if rows["person"].is_null().all():
            wanted, known = rows["visit_id"][0], sample.visits["visit_id"].unique().sort()
            raise Skipped(f"nobody has visit '{wanted}'; the visits here include {', '.join(known.head(8))}")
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


def _visit_of(owners: pl.DataFrame, sample: Sample, settings: AgersSettings, visit: str) -> pl.DataFrame:
    """Each owner's row at a visit, with its position in the sample as `.row`. Nulls where they have no such visit."""
    own_ids = {
        cohort: dict(zip(settings.visits, ids, strict=True)).get(visit, visit)
        for cohort, ids in settings.visits_in.items()
    }
    visit_id = pl.col("cohort").replace_strict(own_ids, default=visit) if own_ids else pl.lit(visit)
    return owners.select(*_OWNER, visit_id=visit_id).join(
        sample.visits.with_row_index(".row"), on=[*_OWNER, "visit_id"], how="left", maintain_order="left"
    )


def covariate_rows(people: People, sample: Sample, settings: AgersSettings) -> pl.DataFrame:
    return _visit_of(people.owners, sample, settings, settings.covariates_at or settings.visits[0])


def gather_inputs(people: People, sample: Sample, settings: AgersSettings, outcome: Outcome) -> Inputs:
    """The inputs, less any that restates a test. People who lack most of a feature set are classed, but not used."""
    rows = covariate_rows(people, sample, settings)
    design = Design.of(rows, settings.covariates)
    blocks, names, sets = [design.matrix(rows)], design.names, list[str]()
    is_usable = np.ones(rows.height, dtype=bool)
    if names:
        is_usable &= ~np.isnan(blocks[0]).all(axis=1)
        outcome.leave_out(rows.filter(~is_usable), "classed, but not used for prediction: no covariate at this visit")

    scans = _visit_of(people.owners, sample, settings, settings.features_at or settings.visits[1])
    every_name = pl.Series([*names, *(name for key in settings.features for name in sample.features[key].columns)])
    ambiguous = set(every_name.filter(every_name.is_duplicated()))
    for key in settings.features:
        frame = sample.features[key].select(pl.all().gather(scans[".row"]))
        blocks.append(block := frame.to_numpy().astype(np.float64, copy=False))
        names += [f"{key}.{name}" if name in ambiguous else name for name in frame.columns]
        sets += [key] * frame.width
        is_measured = ~np.isnan(block)
        is_thin = is_measured.sum(axis=1) < max(is_measured.any(axis=0).sum() / 2, 1)
        reason = "classed, but not used for prediction: most of this feature set is missing at this visit"
        outcome.leave_out(scans.filter(is_thin & is_usable), reason, key)
        is_usable &= ~is_thin

    X = np.hstack(blocks)
    has_gaps = is_usable & np.isnan(X).any(axis=1)
    outcome.leave_out(rows.filter(has_gaps), "kept, with some inputs filled in by the training people's medians")
    is_circular = _restates_a_test(X, people.tests)
    is_circular[: len(design.terms)] |= np.array(
        [is_built_from_tests(name, sample, settings) for name, _ in design.terms], dtype=bool
    )
    circular = [name for name, is_dropped in zip(names, is_circular, strict=True) if is_dropped]
    if names:
        outcome.check(
            "inputs_are_not_the_tests",
            not circular,
            f"Left out of every prediction, as they restate the tests that define the classes: {', '.join(circular)}."
            if circular
            else "No feature or covariate is a copy of a defining test, or is known to be built from one.",
        )
    kept = np.flatnonzero(~is_circular)
    start = len(design.terms)
    return Inputs(
        X[:, kept],
        names=[names[column] for column in kept],
        feature_sets=[sets[column - start] for column in kept if column >= start],
        is_usable=is_usable,
        covariate_names=list(dict.fromkeys(design.terms[column][0] for column in kept if column < start)),
    )


def is_built_from_tests(variable: str, sample: Sample, settings: AgersSettings) -> bool:
    sources = {name.casefold() for name in sample.origins.get(variable, Origin()).built_from}
    return any(name.casefold() in sources for name in settings.tests)


def _restates_a_test(X: Array, tests: Array) -> Mask:
    """Columns that rank people as one of the tests does, whatever their name or transform."""
    flat = tests.reshape(len(tests), -1)
    is_copy = np.zeros(X.shape[1], dtype=bool)
    for column, values in enumerate(X.T):
        rows = np.flatnonzero(~np.isnan(values))
        rows = rows[:: len(rows) // 500 + 1]  # A copy shows in a few hundred people as well as in all.
        if len(rows) >= 10:
            ranks = rankdata(np.column_stack([values[rows], flat[rows]]), axis=0) - (len(rows) + 1) / 2
            norms = np.linalg.norm(ranks, axis=0)
            is_copy[column] = np.any(np.abs(ranks[:, 0] @ ranks[:, 1:]) > _COPY_CORRELATION * norms[0] * norms[1:])
    return is_copy
