"""Leave-one-site-out accuracy: what to expect of a model at a scanner that it never saw."""

import numpy as np
from numpy.typing import NDArray

from cogspan.ages.accuracy import error_columns
from cogspan.ages.folds import RepeatedFolds
from cogspan.ages.model import member_predictions
from cogspan.ages.seams import Inputs
from cogspan.ages.settings import ModelSettings
from cogspan.ages.sources import draws_for
from cogspan.ages.training_rows import require_enough
from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.sample import Sample
from cogspan.seeds import seed_for
from cogspan.state import State

MIN_SITE = 10
MAX_SITE_FOLDS = 10
"""More sites than this are left out several at a time."""


def _predict_sites(shared: tuple[Inputs, Sample, ModelSettings], held_out: NDArray[np.bool_]) -> State:
    inputs, training, settings = shared
    others, sites = training.take(~held_out), training.take(held_out)
    try:
        require_enough(others)
        draws = draws_for(others, settings)
        if not isinstance(draws, RepeatedFolds):
            others = others.take(draws.training_sets(others.visits)[:, 0])
        member = inputs.fit(others, seed_for(settings.seed, "site"))
    except Skipped:
        return {"predicted": None}
    return {"predicted": member_predictions(inputs, [member], sites, np.ones((held_out.sum(), 1), dtype=bool))[:, 0]}


def site_holdouts(training: Sample, inputs: Inputs, settings: ModelSettings, compute: Compute) -> list[State]:
    """A row per site. It has no accuracy if the site, or the rest, is too small."""
    visits = training.visits.with_row_index("_row")
    sites = visits.group_by("cohort", "site").agg("_row").sort("cohort", "site").rows()
    if len(sites) < 2:
        return []
    large = [rows for _, _, rows in sites if len(rows) >= MIN_SITE]
    groups = [
        np.isin(np.arange(visits.height), np.concatenate(large[first::MAX_SITE_FOLDS]))
        for first in range(min(len(large), MAX_SITE_FOLDS))
    ]
    age, predicted = visits["age"].to_numpy(), np.full(visits.height, np.nan)
    shared, is_long = (inputs, training, settings), settings.effort != "quick"
    for group, found in zip(
        groups, compute.map(_predict_sites, shared, groups, "left-out sites", resumable=is_long), strict=True
    ):
        if found["predicted"] is not None:
            predicted[group] = found["predicted"]
    return [
        {"cohort": cohort, "site": site, "n": len(rows)}
        | ({} if np.isnan(predicted[rows]).any() else error_columns(age[rows], predicted[rows]))
        for cohort, site, rows in sites
    ]
