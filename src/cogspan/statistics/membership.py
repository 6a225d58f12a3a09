"""Regression on a latent class, of which each person's membership is uncertain."""

import numpy as np

from cogspan.errors import Skipped
from cogspan.statistics.regression import Fit, Floats, least_squares

_LEAST_SEPARATION = 0.05


def bch_weights(posteriors: Floats) -> Floats:
    """Weights, some negative, that undo misclassification (Bolck, Croon & Hagenaars 2004; Vermunt 2010).

    Assignment is proportional, so a weight's expectation is 1 in a person's true class and 0 in the others.
    """
    assigned_given_true = posteriors.T @ posteriors / posteriors.sum(axis=0)[:, None]
    if np.linalg.eigvals(assigned_given_true).real.min() < _LEAST_SEPARATION:
        raise Skipped("the classes overlap too much to be told apart")
    return posteriors @ np.linalg.inv(assigned_given_true)


def class_regression(posteriors: Floats, covariates: Floats, outcome: Floats, people: np.ndarray) -> Fit:
    """Coefficients 1 to K − 1 compare each later class with the first. Each row enters once for every class."""
    rows, classes = posteriors.shape
    columns = np.column_stack([np.tile(np.eye(classes)[:, 1:], (rows, 1)), covariates.repeat(classes, axis=0)])
    weights = bch_weights(posteriors).ravel()
    return least_squares(columns, outcome.repeat(classes), clusters=people.repeat(classes), weights=weights)
