import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, KFold
from xgboost import XGBRegressor

from benchmarks.learner_data import synthetic_regions
from cogspan.learners import boosting, trees
from cogspan.learners.trees import Setting, XGBoostLearner

TABLE = synthetic_regions(200, 3)


def test_the_papers_search_chooses_what_scikit_learn_does(monkeypatch):
    assert len(trees.PAPER_GRID) == 96
    grid = {"max_depth": [2, 5], "learning_rate": [0.05, 0.3], "n_estimators": [8, 30]}
    cells = [Setting(depth, rate, count) for depth in (2, 5) for rate in (0.05, 0.3) for count in (8, 30)]
    monkeypatch.setattr(trees, "PAPER_GRID", cells)
    ours = XGBoostLearner("paper", trials=8).fit(TABLE.X, TABLE.ages, np.arange(200) / 200)
    peer = XGBRegressor(max_bin=boosting.BINS, n_jobs=1)
    search = GridSearchCV(peer, grid, cv=KFold(10), scoring="neg_root_mean_squared_error").fit(TABLE.X, TABLE.ages)
    assert ours.setting_ == Setting(*(search.best_params_[key] for key in grid))
    np.testing.assert_allclose(ours.predict(TABLE.X), search.predict(TABLE.X), atol=1e-4)


def test_the_standard_search_stops_early_on_noise():
    signal, noise = (XGBoostLearner().fit(TABLE.X, ages).setting_.trees for ages in (TABLE.ages, TABLE.ages[::-1]))
    assert noise <= 12 < 30 < signal


def test_an_informative_gap_is_learned():
    X = np.where((TABLE.ages > 70)[:, None], np.nan, np.random.default_rng(0).normal(size=(200, 1)))
    assert XGBoostLearner("quick").fit(X, TABLE.ages).predict([[np.nan]])[0] > 70


def test_shap_values_of_stumps_are_each_features_centred_effect():
    booster = boosting.train(boosting.quantise(TABLE.X, TABLE.ages), {"max_depth": 1}, 30, 0)
    values = boosting.shap_values(booster, TABLE.X)
    for feature in range(6):
        effect = boosting.predict(booster, np.where(np.arange(6) == feature, TABLE.X, 0))
        np.testing.assert_allclose(values[:, feature], effect - effect.mean(), atol=1e-3)


def test_shap_values_that_do_not_add_up_are_refused(monkeypatch):
    booster = boosting.train(boosting.quantise(TABLE.X, TABLE.ages), {}, 3, 0)
    monkeypatch.setattr(boosting, "predict", lambda *_, true=boosting.predict: true(*_) + 0.2)
    with pytest.raises(ArithmeticError, match="do not add up"):
        boosting.shap_values(booster, TABLE.X)
