"""Whether a cohort's features are the model's, by name."""

from dataclasses import replace

import polars as pl

from cogspan.ages.settings import ModelSettings
from cogspan.ages.training_rows import observed_features
from cogspan.ages.units import SMALL_SITE, Columns, rows_by_site
from cogspan.errors import Skipped, some_of
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.tables.core import DATA_ISSUES

_MIN_VALUES = 10


def common_features(training: Sample) -> Columns:
    """The features that every training cohort has. One that is missing by cohort would stand for that cohort's ages."""
    cohorts = [training.visits["cohort"] == cohort for cohort in training.cohorts]
    columns = {
        name: [
            column.name
            for column in frame
            if column.count() >= _MIN_VALUES and all((column.is_not_null() & rows).any() for rows in cohorts)
        ]
        for name, frame in training.features.items()
    }
    for name, kept in columns.items():
        if not kept:
            raise Skipped(
                f"no feature of `{name}` has values in every training cohort; give its columns the same names in "
                "each, or choose the cohorts with `train_on`"
            )
    return columns


def check_training_features(training: Sample, columns: Columns, outcome: Outcome) -> None:
    dropped = [name for key, frame in training.features.items() for name in sorted({*frame.columns} - {*columns[key]})]
    reason = f"not in the model: a training cohort lacks it, or fewer than {_MIN_VALUES} training people have it"
    outcome.add(DATA_ISSUES, [{"variable": name, "reason": reason} for name in dropped])
    detail = f"{some_of(dropped)}: {reason}." if dropped else "Every feature is in the model."
    outcome.check("training_features", not dropped, detail)


def match_features(sample: Sample, columns: Columns, settings: ModelSettings, outcome: Outcome) -> Sample:
    """The sample with exactly the model's columns, null where the cohort lacks one.

    A study that imports a model may call its feature sets something else. They are then matched in order.
    """
    own_names = list(columns) if set(columns) == set(settings.features) else settings.features
    observed = {name: set(found) for name, found in observed_features(sample).items()}
    blank = pl.repeat(None, sample.visits.height, dtype=pl.Float64, eager=True)
    features, absent = {}, []
    for (name, names), own_name in zip(columns.items(), own_names, strict=True):
        # Letter case in a header does not make another feature.
        spelt = {column.casefold(): column for column in sorted(observed[own_name])}
        found = {c: c if c in observed[own_name] else spelt.get(c.casefold()) for c in names}
        features[name] = pl.DataFrame({c: sample.features[own_name][own] if own else blank for c, own in found.items()})
        absent += [column for column in names if not found[column]]
    total = sum(map(len, columns.values()))
    if absent:
        lack = f"the cohort lacks {len(absent)} of the model's {total} features ({some_of(absent)})"
        if (total - len(absent)) / total < settings.min_matched:
            raise Skipped(f"{lack}; map them under these names, train on the shared ones, or lower `min_matched`")
        reason = "a feature of the model that the cohort lacks: scored as missing"
        outcome.add(DATA_ISSUES, [{"variable": name, "reason": reason} for name in absent])
        detail = f"They were scored as missing, which can shift every gap, as {lack}."
    outcome.check("features_match", not absent, detail if absent else f"The cohort has all {total} features.")
    matched = replace(sample, features=features)
    _check_site_features(matched, outcome)
    return matched


def _check_site_features(matched: Sample, outcome: Outcome) -> None:
    """A feature that one site never measures shifts that site's gaps, as one that a cohort lacks does."""
    if len(sites := rows_by_site(matched)) < 2:
        return
    partial = [c for frame in matched.features.values() for c in frame if 0 < c.null_count() < len(c)]
    found = []
    for site, rows in sites.items():
        at_site = pl.Series(rows)
        # Only a column with that many gaps can be empty here.
        lacking = [c.name for c in partial if c.null_count() >= len(rows) and not c.gather(at_site).count()]
        if lacking and len(rows) >= SMALL_SITE:
            found.append(f"{site} lacks {some_of(lacking)}")
    detail = f"They were scored as missing, which can shift a site's gaps: {'; '.join(found)}."
    outcome.check("site_features", not found, detail if found else "No site lacks a feature that another has.")
