"""Synthetic people with known links between imaging and cognition."""

import numpy as np

from cogspan.agers.settings import AgersSettings
from tests.support import sample_of

TESTS = {
    "reasoning": {},
    "errors": {"better": "lower", "transform": "log1p"},
    "speed": {"better": "lower", "transform": "log"},
}
PAPER_EQUATION = {
    "intercept": -0.622,
    "lower_bound": 0.004,
    "upper_bound": 0.986,
    "terms": {
        "reasoning": {"weights": [1.764, 2.198]},
        "errors": {"weights": [-0.349, -1.371]},
        "speed": {"weights": [-0.633, -1.191]},
    },
}


def correlated_features(rng, people, columns):
    """Blocks of six around shared factors. The first two of each block are near-duplicates (r = 0.95)."""
    blocks = -(-columns // 6)
    X = 0.45 * rng.normal(size=(people, 1, 1)) + 0.55 * rng.normal(size=(people, blocks, 1))
    X = X + np.sqrt(1 - 0.45**2 - 0.55**2) * rng.normal(size=(people, blocks, 6))
    X[:, :, 1] = 0.95 * X[:, :, 0] + np.sqrt(1 - 0.95**2) * rng.normal(size=(people, blocks))
    return X.reshape(people, -1)[:, :columns]


def planted_classes(seed, people=8528, columns=558, planted=15, explained=0.2):
    """The outer quartiles of a score of which some features explain a share: X, the class, and those features."""
    rng = np.random.default_rng(seed)
    X = correlated_features(rng, people, columns)
    causes = rng.choice(columns // 6, planted, replace=False) * 6 + rng.integers(0, 6, planted)
    signal = X[:, causes] @ (rng.uniform(0.7, 1.3, planted) * rng.choice([-1, 1], planted))
    score = np.sqrt(explained) * signal / signal.std() + np.sqrt(1 - explained) * rng.normal(size=people)
    lower, upper = np.quantile(score, [0.25, 0.75])
    extreme = (score <= lower) | (score >= upper)
    return X[extreme], score[extreme] >= upper, causes


def found(X, causes, selected):
    """How many causes were selected, themselves or as a near-duplicate (|r| > 0.9)."""
    correlations = np.corrcoef(X[:, causes].T, X[:, selected].T)[: len(causes), len(causes) :]
    return int((np.abs(correlations).max(axis=1) > 0.9).sum())


def cohort_columns(seed=0, people=400, columns=12, imaging=0.8, demographics=0.4):
    """Visits 1 and 3 of each person, and features at visit 3. `FA_tract00` and age drive cognition."""
    rng = np.random.default_rng(seed)
    X = correlated_features(rng, people, columns)
    age = rng.uniform(55, 71, people)
    ability = imaging * X[:, 0] - demographics * (age - 63) / 4.6 + rng.normal(size=people)

    def twice(values):
        return np.repeat(values, 2)

    def result():
        return twice(ability) + rng.normal(size=2 * people)

    visits = {
        "participant_id": twice([f"p{number:06}" for number in range(people)]),
        "visit_id": ["1", "3"] * people,
        "age": np.c_[age, age + rng.uniform(6, 10, people)].ravel(),
        "sex": twice(rng.choice(["female", "male"], people)),
        "reasoning": np.round(7 + 1.3 * result()),
        "errors": np.round(np.expm1(np.maximum(1.4 - 0.4 * result(), 0))),
        "speed": np.exp(6.3 - 0.1 * result()),
        "digits": 7 + result(),
    }
    scanned = np.tile([np.nan, 1.0], people)
    names = [f"{('FA', 'MD', 'MO')[column % 3]}_tract{column // 3:02}" for column in range(columns)]
    return visits, {name: twice(X[:, column]) * scanned for column, name in enumerate(names)}


def cohort(name="synthetic", **options):
    visits, features = cohort_columns(**options)
    return sample_of(visits, {"diffusion": features}, cohort=name)


def settings(**changes):
    lean = {"classifiers": ["logistic"], "alternatives": False, "tuning_trials": 1, "label_trials": 6, "trees": 20}
    inputs = {"tests": TESTS, "visits": [1, 3], "features": ["diffusion"], "covariates": ["age", "sex"]}
    return AgersSettings(**{"name": "F", "effort": "quick", **inputs, **lean, **changes})
