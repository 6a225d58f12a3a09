"""The covariates and features from which a person's class is predicted."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import rankdata

from cogspan.agers.equation import Array, Mask
from cogspan.agers.people import People, visit_of
from cogspan.agers.settings import AgersSettings
from cogspan.design import Design
from cogspan.outcome import Outcome
from cogspan.sample import Sample

_COPY_CORRELATION = 0.99


@dataclass(frozen=True)
class Inputs:
    """The covariates' columns and then the features, a row per person, in their own units and with NaN for a gap."""

    X: Array
    names: list[str]
    feature_sets: list[str]
    """The set of each feature."""
    is_usable: Mask
    covariate_names: list[str]
    """The variables behind the covariates' columns, `cohort` aside."""

    @property
    def covariates(self) -> int:
        return len(self.names) - len(self.feature_sets)


def covariate_rows(people: People, sample: Sample, settings: AgersSettings) -> pl.DataFrame:
    return visit_of(people.owners, sample, settings, settings.covariates_at or settings.visits[0])


def gather_inputs(people: People, sample: Sample, settings: AgersSettings, outcome: Outcome) -> Inputs:
    """The inputs, less any that restates a test. People who lack most of a feature set are classed, but not used."""
    rows = covariate_rows(people, sample, settings)
    # Joined cohorts differ in scanner and in test results, so imaging would get the credit for telling them apart.
    design = Design.of(rows, [*settings.covariates, "cohort"] if settings.covariates or settings.features else [])
    blocks, names, sets = [design.matrix(rows)], design.names, list[str]()
    is_usable = np.ones(rows.height, dtype=bool)
    if named := [column for column, (name, _) in enumerate(design.terms) if name != "cohort"]:
        is_usable &= ~np.isnan(blocks[0][:, named]).all(axis=1)
        outcome.leave_out(rows.filter(~is_usable), "classed, but not used for prediction: no covariate at this visit")

    scans = visit_of(people.owners, sample, settings, settings.features_at or settings.visits[1])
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
    _check_present(outcome, rows, scans, sample, settings)
    shared = [sample.shares_a_source(name, settings.tests) for name, _ in design.terms]
    for key in settings.features:
        is_shared = sample.shares_a_source(key, settings.tests)
        shared += [is_shared or sample.shares_a_source(name, settings.tests) for name in sample.features[key].columns]
    is_circular = _restates_a_test(X, people.tests) | np.array(shared, dtype=bool)
    circular = [name for name, is_dropped in zip(names, is_circular, strict=True) if is_dropped]
    if names:
        outcome.check(
            "inputs_are_not_the_tests",
            not circular,
            f"Left out of every prediction, as they restate the tests that define the classes: {', '.join(circular)}."
            if circular
            else "No feature or covariate is a copy of a defining test, or is known to share a measurement with one.",
        )
    start, is_empty = len(design.terms), np.isnan(X).sum(axis=0) == len(X)
    # A constant covariate is no baseline, and would let selection keep nothing else.
    is_empty[:start] |= np.fmin.reduce(blocks[0]) == np.fmax.reduce(blocks[0])
    kept = np.flatnonzero(~is_circular & ~is_empty)
    has_gaps = is_usable & np.isnan(X)[:, kept].any(axis=1)
    outcome.leave_out(rows.filter(has_gaps), "kept, with some inputs filled in by the training people's medians")
    return Inputs(
        X[:, kept],
        names=[names[column] for column in kept],
        feature_sets=[sets[column - start] for column in kept if column >= start],
        is_usable=is_usable,
        covariate_names=list(dict.fromkeys(design.terms[column][0] for column in kept if column in named)),
    )


def _check_present(
    outcome: Outcome, rows: pl.DataFrame, scans: pl.DataFrame, sample: Sample, settings: AgersSettings
) -> None:
    """An input that was only recorded at another visit would otherwise drop out unnoticed."""
    absent = [f"{name} (see `covariates_at`)" for name in settings.covariates if rows[name].is_null().all()]
    for key in settings.features:
        counts = sample.features[key].select(pl.all().gather(scans[".row"]).count())
        if empty := [column.name for column in counts if not column.item()]:
            absent.append(f"{len(empty)} of the {counts.width} features of {key} (see `features_at`)")
    if settings.covariates or settings.features:
        detail = f"Left out of every prediction, as nobody has a value at the visit used: {', '.join(absent)}."
        outcome.check("inputs_are_present", not absent, detail if absent else "Every input has values at its visit.")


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
