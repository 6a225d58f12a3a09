"""Whether a cohort, and each of its sites, measures a model's inputs in the units of its training data."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.settings import ModelSettings
from cogspan.ages.training_rows import features_present
from cogspan.cohorts import scales
from cogspan.errors import Skipped
from cogspan.learners.scaling import column_quantiles
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.state import State

Columns = dict[str, list[str]]
"""Feature names by feature set."""
Rows = NDArray[np.intp]

_VARIABLES = "(variables)"
"""No feature set can have this name."""
_PROFILED_ROWS = 2_000
_SUSPECT_FACTOR = 3
SMALL_SITE = 10


def profile_of(training: Sample, columns: Columns, settings: ModelSettings) -> State:
    """The units of the features and confounds."""
    return {name: scales.profile(frame) for name, frame in _profiled(training, columns, settings).items()}


def require_same_units(sample: Sample, columns: Columns, profile: State, settings: ModelSettings) -> None:
    for name, frame in _profiled(sample, columns, settings).items():
        if unlike := scales.mismatches(profile[name], frame):
            raise Skipped(f"against the training data, {scales.describe(unlike)}; convert to the model's units")


def require_sites_agree(training: Sample, columns: Columns, settings: ModelSettings) -> None:
    if len(sites := rows_by_site(training)) > 1:
        largest = max(sites, key=lambda site: len(sites[site]))
        profile = profile_of(training.take(sites.pop(largest)), columns, settings)
        for site, _, unlike in _unlike_sites(training, sites, columns, profile, settings):
            raise Skipped(f"at {site}, {unlike} than at {largest}; bring the sites to one unit")


def unit_reasons(
    sample: Sample, columns: Columns, profile: State, settings: ModelSettings, outcome: Outcome
) -> pl.Series:
    """A reason for each visit at a site in other units, which the cohort's other sites hide; otherwise null."""
    reasons = pl.repeat(None, sample.visits.height, dtype=pl.String, eager=True)
    if len(sites := rows_by_site(sample)) > 1:
        found = []
        for site, rows, unlike in _unlike_sites(sample, sites, columns, profile, settings):
            found.append(f"at {site}, {unlike} than in the training data")
            reasons = reasons.scatter(rows, found[-1])
        detail = f"Visits have no score: {'; '.join(found)}. Convert to the model's units."
        outcome.check("site_units", not found, detail if found else "Every site is in the model's units.")
    return reasons


def rows_by_site(sample: Sample) -> dict[str, Rows]:
    """The visits with features at each site, by its name in a message."""
    visits = sample.visits.with_row_index("_row").filter(features_present(sample) > 0)
    return {
        f"the unnamed site of {cohort}" if site is None else f"site {site} of {cohort}": np.array(rows, np.intp)
        for cohort, site, rows in visits.group_by("cohort", "site").agg("_row").sort("cohort", "site").rows()
    }


def _unlike_sites(
    sample: Sample, sites: dict[str, Rows], columns: Columns, profile: State, settings: ModelSettings
) -> Iterator[tuple[str, Rows, scales.Mismatch]]:
    """Each site in other units, with one of the columns that show it."""
    for site, rows in sites.items():
        frames = _profiled(sample.take(rows), columns, settings)
        # One site may see children and another the old, and a scanner's own constants are no measurements.
        frames[_VARIABLES] = pl.DataFrame([c for c in frames[_VARIABLES].drop("age") if c.drop_nulls().n_unique() > 1])
        for name, frame in frames.items():
            found = scales.mismatches(profile[name], _suspects(frame, profile[name]))
            # Among hundreds of features, a handful of people can be far out on one by chance.
            if found and (len(rows) >= SMALL_SITE or len(found) > frame.width / 10):
                yield site, rows, found[0]
                break


def _suspects(frame: pl.DataFrame, profile: State) -> pl.DataFrame:
    """The columns whose typical size is off. Sixty sites of a thousand features are too many to compare one by one."""
    known = profile["columns"]
    if not (names := [name for name in frame.columns if name in known]):
        return pl.DataFrame()
    sizes = np.abs(frame[names].to_numpy())
    medians = column_quantiles(np.log10(np.where(sizes > 0, sizes, np.nan)), [0.5])[0]
    is_off = np.abs(medians - [known[name][0] for name in names]) > np.log10(_SUSPECT_FACTOR)
    return pl.DataFrame([frame[names[column]] for column in np.flatnonzero(is_off)])


def _profiled(sample: Sample, columns: Columns, settings: ModelSettings) -> dict[str, pl.DataFrame]:
    """Enough rows to tell a unit by, from the visits that have features."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(features_present(sample)))[:_PROFILED_ROWS]
    some = sample.take(np.sort(rows))
    frames = {name: some.features[name][names] for name, names in columns.items()}
    return frames | {_VARIABLES: some.visits[["age", *settings.confounds]]}
