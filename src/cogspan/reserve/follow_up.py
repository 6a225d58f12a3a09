"""The visits of a moderation analysis, each set against the person's baseline."""

import numpy as np
import polars as pl

from cogspan.errors import Skipped
from cogspan.outcome import Outcome
from cogspan.reserve.recipe import known
from cogspan.reserve.settings import ModerationSettings
from cogspan.tables.schema import VISIT_KEY

# No variable of a study can have such a name.
OUTCOME, TIME, BRAIN, BRAIN_CHANGE = "(outcome)", "(time)", "(brain)", "(brain change)"
_VISIT = "(visit)"


def leave_out(outcome: Outcome, rows: pl.DataFrame, reason: str, variable: str) -> None:
    """List rows under their own keys: as a covariate, `cohort` holds the baseline's for a person in two cohorts."""
    outcome.leave_out(rows[_VISIT].struct.unnest(), reason, variable)


def follow_up(visits: pl.DataFrame, settings: ModerationSettings, outcome: Outcome) -> pl.DataFrame:
    """The usable visits with the four columns above, and covariates and moderators at their baseline values.

    Baseline is the first visit with the brain measure, which is put in baseline SDs after correction for head size.
    """
    head_size = [settings.head_size] if settings.head_size else []
    for name in (settings.outcome, settings.brain, *head_size):
        if visits.schema[name] == pl.String:
            raise Skipped(f"{name} is categorical, and must be a number")

    def having(rows: pl.DataFrame, name: str, when: str) -> pl.DataFrame:
        leave_out(outcome, rows.filter(pl.col(name).is_null()), f"missing {when}, so not in the mixed models", name)
        return rows.drop_nulls(name)

    rows = visits.with_columns(pl.struct(VISIT_KEY).alias(_VISIT))
    rows = having(having(rows, "time", "at this visit"), settings.brain, "at this visit")
    at_baseline = dict.fromkeys([*known(rows, settings.moderators), *settings.covariates, *head_size])
    rows = rows.with_columns(
        pl.col(settings.outcome).alias(OUTCOME),
        (pl.col("time") - pl.col("time").first().over("person")).alias(TIME),
        pl.col(settings.brain).first().over("person").alias(BRAIN),
        (pl.col(settings.brain) - pl.col(settings.brain).first().over("person")).alias(BRAIN_CHANGE),
        *(pl.col(name).first().over("person") for name in at_baseline),
    )
    for name in head_size:
        rows = having(rows, name, "at baseline")
    untested = rows.filter(pl.col(OUTCOME).is_null())
    leave_out(outcome, untested, "missing at this visit, so not in the mixed models", settings.outcome)
    if rows.filter(pl.col(TIME) > 0)[OUTCOME].count() == 0:
        raise Skipped(f"nobody has {settings.outcome} and {settings.brain} at a visit after their first scan")

    # Baseline head size serves at every visit, so that its measurement error does not pass for brain change.
    X = np.column_stack([np.ones(rows.height), *(rows[name].to_numpy() - rows[name].mean() for name in head_size)])
    brain, is_baseline = rows[BRAIN].to_numpy(), rows["person"].is_first_distinct().to_numpy()
    corrected = brain - X @ np.linalg.lstsq(X[is_baseline], brain[is_baseline])[0]
    if is_baseline.sum() < 3 or (spread := corrected[is_baseline].std(ddof=1)) <= 1e-10 * np.abs(brain).max():
        raise Skipped(f"{settings.brain} does not vary between people at baseline")
    return rows.with_columns(pl.Series(BRAIN, corrected / spread), pl.col(BRAIN_CHANGE) / spread).drop_nulls(OUTCOME)
