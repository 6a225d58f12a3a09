from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from xgboost import XGBRegressor

from cogspan.reserve.tuning import BUDGETS, MOST_TREES, CrossValidation, tune


def problem(signal):
    """Few distinct values, so that every way of binning them agrees."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (400, 4)).astype(float)
    return X, signal * (X[:, 0] - 2.5) * (X[:, 1] - 2.5) + rng.normal(size=400), np.arange(400) % 5


def test_one_booster_for_all_folds_equals_a_booster_for_each():
    X, y, folds = problem(0.5)
    parameters = {"max_depth": 2, "eta": 0.2, "min_child_weight": 20}
    errors = CrossValidation(X, y, folds, 0).errors(parameters)
    separate = cross_val_predict(XGBRegressor(n_estimators=8, n_jobs=1, **parameters), X, y, cv=PredefinedSplit(folds))
    assert_allclose(errors[7], np.sqrt(np.mean((separate - y) ** 2)), rtol=1e-5)
    assert len(errors) < MOST_TREES


def test_tuning_finds_an_interaction_and_stops_early_on_noise():
    budget = replace(BUDGETS["quick"], trials=4)
    planted, noise = (tune(*problem(signal), budget, 0) for signal in (0.5, 0))
    assert planted.parameters["max_depth"] > 1
    assert planted.rmse < 1.2
    assert noise.trees < 20 < planted.trees


def test_the_first_trial_can_split_a_small_sample():
    X, noise, folds = (part[:40] for part in problem(0))
    y = X[:, 0] + noise
    assert tune(X, y, folds, replace(BUDGETS["quick"], trials=1), 0).rmse < 0.85 * y.std()
