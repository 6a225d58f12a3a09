"""How complete each feature is, and on what scale."""

import polars as pl

from cogspan.outcome import Outcome
from cogspan.tables.core import FEATURE_SUMMARIES
from cogspan.tables.schema import VISIT_KEY


def summarise(feature_sets: dict[str, pl.LazyFrame]) -> Outcome:
    outcome = Outcome()
    for feature_set, rows in feature_sets.items():
        features = rows.drop(VISIT_KEY).collect()
        summaries: list[dict[str, object]] = []
        for column in features:
            values = column.drop_nulls().to_numpy()  # NumPy sums in one order, whatever the number of threads.
            moments = {"mean": values.mean(), "sd": values.std(ddof=1)} if len(values) > 1 else {}
            counts = {"n": len(values), "missing": column.null_count()}
            summaries.append({"feature_set": feature_set, "feature": column.name, **counts, **moments})
        outcome.add(FEATURE_SUMMARIES, summaries)
    return outcome
