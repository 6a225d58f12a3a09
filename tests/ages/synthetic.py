"""Synthetic cohorts whose features follow a known biological age."""

import numpy as np
import polars as pl

from cogspan.ages import steps
from cogspan.ages.settings import ModelSettings
from cogspan.ages.tables import AGE_GAPS
from cogspan.ages.training_rows import training_sample
from cogspan.state import state_from_bytes, state_to_bytes
from cogspan.tables.core import CHECKS
from tests.support import sample_of

WIDTH = 12
NAMES = [f"region_{number:02}" for number in range(WIDTH)]
PER_YEAR = np.linspace(-0.02, -0.005, WIDTH)


def measure(biological_age, rng, noise=0.12):
    values = 3 + np.outer(biological_age - 50, PER_YEAR) + rng.normal(0, noise, (len(biological_age), WIDTH))
    return pl.DataFrame(values, schema=NAMES)


def cohort(n=200, seed=0, name="home", ages=(20, 80), extra_years=0.0, change=lambda frame: frame, **columns):
    """One visit each. `extra_years` is added to the biological age, and `change` alters the features."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(*ages, n)
    features = change(measure(age + rng.normal(0, 3, n) + extra_years, rng))
    visits = {"participant_id": [f"p{i:05}" for i in range(n)], "age": age, "sex": rng.choice(["female", "male"], n)}
    return sample_of(visits | columns, {"mri": features}, cohort=name)


def settings(**keys):
    plain = {"name": "m", "kind": "brain", "features": ["mri"], "learner": "kernel", "effort": "quick", "folds": 4}
    return ModelSettings(**(plain | keys))


def train(sample, model):
    """The outcome, with `fitted` passed through bytes as the store does, and every table held to its declaration."""
    outcome = conformed(steps.train(training_sample(sample, model), model.for_training()))
    outcome.fitted = state_from_bytes(state_to_bytes(outcome.fitted))
    return outcome


def score(trained, sample, model):
    return conformed(steps.score(trained.fitted, sample, model))


def conformed(outcome):
    for table, rows in outcome.tables.items():
        table.conform(rows)
    return outcome


def gaps(trained, sample, model):
    return score(trained, sample, model).tables[AGE_GAPS]


def check(outcome, name):
    """Whether it passed, and its detail."""
    return outcome.tables[CHECKS].filter(check_name=name).select("is_passed", "detail").row(0)
