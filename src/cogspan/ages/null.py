"""A model's accuracy against shuffled ages (Anatürk et al. 2021), as tables."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cogspan.ages.folds import RepeatedFolds
from cogspan.ages.settings import ModelSettings
from cogspan.ages.sources import inputs_for
from cogspan.ages.tables import MODEL_NULL_DRAWS, MODEL_NULLS
from cogspan.ages.training import trainable
from cogspan.ages.training_rows import require_enough
from cogspan.compute import SERIAL, Compute
from cogspan.learners.null import NullFold, model_null
from cogspan.outcome import Outcome
from cogspan.sample import Sample


def null(training: Sample, settings: ModelSettings, compute: Compute = SERIAL) -> Outcome:
    """The folds are prepared without ages: a preparation that saw the true ones would favour them over a shuffle."""
    require_enough(training)
    inputs = inputs_for(training, settings)
    training, _ = trainable(training, inputs, settings)
    left_out = RepeatedFolds(settings.folds, 1, settings.seed).left_out(training.visits["person"].to_list())

    def folds() -> Iterator[NullFold]:
        for test in left_out.T[left_out.any(axis=0)]:
            matrices = inputs.matrices(training.take(~test), training.take(test))
            yield NullFold(np.flatnonzero(~test), np.flatnonzero(test), *matrices)

    found = model_null(
        folds(),
        training.visits["age"].to_numpy(),
        learner=settings.learner,
        permutations=settings.permutations,
        seed=settings.seed,
        compute=compute,
    )
    outcome = Outcome()
    for metric, values in found.null.items():
        draws = pl.DataFrame({"metric": metric, "permutation": np.arange(1, len(values) + 1), "value": values})
        outcome.add(MODEL_NULL_DRAWS, draws)
        row = {
            "metric": metric,
            "learner": found.learner,
            "n": training.visits.height,
            "permutations": len(values),
            "observed": found.observed[metric],
            "null_mean": draws["value"].mean(),
            "null_sd": draws["value"].std(),
            "p": found.p[metric],
        }
        outcome.add(MODEL_NULLS, [row])
    return outcome
