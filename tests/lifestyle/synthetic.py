"""Synthetic panels with and without classes, at the paper's waves."""

import numpy as np
import polars as pl

from cogspan.lifestyle.panel import Panel

TIMES = np.array([0, 0.3, 1.1, 1.5, 1.7])
SHARES = np.array([0.41, 0.35, 0.24])
CURVES = np.array([[0.4, 0.1, 0.08], [1.5, 0.0, 0.0], [2.8, -0.1, -0.08]])
MEANS = CURVES @ np.vander(TIMES, 3, increasing=True).T


def exchangeable(random, people, correlation):
    own, noise = random.normal(size=(people, 1)), random.normal(size=(people, 5))
    return np.sqrt(correlation) * own + np.sqrt(1 - correlation) * noise


def _serial(random, people):
    lags = np.abs(np.arange(5)[:, None] - np.arange(5))
    return random.normal(size=(people, 5)) @ np.linalg.cholesky(0.8**lags).T * np.linspace(1, 2, 5)


def _habits(random, people):
    leaning = random.normal(size=(people, 1)) / 2
    return sum(exchangeable(random, people, 0.9) + leaning > 0 for _ in range(3))


ONE_CLASS = {
    "independent waves": lambda random, people: exchangeable(random, people, 0),
    "correlation 0.5": lambda random, people: exchangeable(random, people, 0.5),
    "serial correlation 0.8, growing variance": _serial,
    "skewed": lambda random, people: np.exp(0.6 * exchangeable(random, people, 0.6)),
    "count": lambda random, people: np.digitize(exchangeable(random, people, 0.7), [-0.7, 0.3, 1.3]),
    "count with a floor": lambda random, people: np.digitize(exchangeable(random, people, 0.7), [0.3, 1, 1.6]),
    "count with a floor and a ceiling": lambda random, people: np.digitize(
        exchangeable(random, people, 0.8), [-0.5, 0, 0.5]
    ),
    "count of three lasting habits": _habits,
    "binomial count, wide random intercept": lambda random, people: random.binomial(
        3, 1 / (1 + np.exp(-2 * random.normal(size=(people, 1)))), (people, 5)
    ),
}

THREE_CLASSES = {
    "normal": lambda random, means: means + 0.45 * random.normal(size=means.shape),
    "correlation 0.2 within classes": lambda random, means: means + 0.4 * exchangeable(random, len(means), 0.2),
    "rounded to a count": lambda random, means: np.round(means + 0.35 * random.normal(size=means.shape)).clip(0, 3),
    "binomial count": lambda random, means: random.binomial(3, (0.5 + (means - 1.5) / 2.5).clip(0.05, 0.95)),
}


def _with_gaps(values, random, missing):
    """Everyone keeps a wave."""
    is_missing = random.random(values.shape) < missing
    is_missing[is_missing.all(axis=1), 0] = False
    return Panel(np.where(is_missing, np.nan, values), TIMES)


def one_class(kind, seed, people=537, missing=0.2):
    random = np.random.default_rng(seed)
    return _with_gaps(ONE_CLASS[kind](random, people), random, missing)


def three_classes(kind="normal", seed=0, people=537, missing=0.2):
    """The panel, and each person's class from 0."""
    random = np.random.default_rng(seed)
    members = random.choice(3, people, p=SHARES)
    return _with_gaps(THREE_CLASSES[kind](random, MEANS[members]), random, missing), members


def as_visits(panel):
    """One row per person and wave, with the value as `y`."""
    people, waves = panel.values.shape
    return pl.DataFrame(
        {
            "participant_id": [f"p{person:05}" for person in range(people) for _ in range(waves)],
            "visit_id": [str(wave + 1) for wave in range(waves)] * people,
            "age": 53 + 10 * np.broadcast_to(panel.times, (people, waves)).ravel(),
            "y": panel.values.ravel(),
        }
    ).fill_nan(None)
