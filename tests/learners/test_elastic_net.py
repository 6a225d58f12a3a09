import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import ElasticNetCV

from cogspan.learners.elastic_net import ElasticNetLearner
from cogspan.state import state_from_bytes, state_to_bytes


def table(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * np.geomspace(0.01, 1000, columns) + 5
    return X, 50 + 6 * ((X[:, :4] - 5) / X[:, :4].std(axis=0)).sum(axis=1) + 4 * rng.normal(size=rows)


@pytest.mark.parametrize("columns", [20, 400])
def test_it_finds_planted_features_and_predicts_as_well_as_scikit_learn(columns):
    X, y = table(1200, columns)
    learner = ElasticNetLearner().fit(X[:200], y[:200])
    assert set(np.argsort(-np.abs(learner.coef_))[:4]) == {0, 1, 2, 3}
    Z = (X - X[:200].mean(axis=0)) / X[:200].std(axis=0)
    peer = ElasticNetCV(l1_ratio=[0.5, 1], alphas=20, eps=0.01).fit(Z[:200], y[:200])
    errors = [np.abs(found - y[200:]).mean() for found in (learner.predict(X[200:]), peer.predict(Z[200:]))]
    assert errors[0] < 1.03 * errors[1]


def test_noise_is_not_learned():
    X, _ = table(1150, 300)
    y = np.random.default_rng(1).uniform(20, 80, 1150)
    predicted = ElasticNetLearner("quick").fit(X[:150], y[:150]).predict(X[150:])
    assert np.abs(predicted - y[150:]).mean() == pytest.approx(15, rel=0.06)


def test_gaps_constants_and_wild_values_do_no_harm():
    X, y = table(400, 12)
    clean = ElasticNetLearner("quick").fit(X[:200], y[:200]).predict(X[200:])
    X[:, 5], X[:, 6], X[::3, 7], X[3, 0], X[4, 1] = 3.0, np.nan, np.nan, 1e9, np.inf
    learner = ElasticNetLearner("quick").fit(X[:200], y[:200])
    assert np.abs(learner.predict(X[200:]) - clean).mean() < 1.5
    assert learner.coef_[5] == learner.coef_[6] == 0


def test_row_order_state_and_contributions_agree():
    X, y = table(120, 30)
    draws, order = np.random.default_rng(2).random(120), np.random.default_rng(3).permutation(120)
    learner = ElasticNetLearner("quick").fit(X, y, draws)
    predicted = learner.predict(X)
    np.testing.assert_array_equal(clone(learner).fit(X[order], y[order], draws[order]).predict(X), predicted)
    restored = ElasticNetLearner.from_state(state_from_bytes(state_to_bytes(learner.to_state())))
    np.testing.assert_array_equal(restored.predict(X[:7]), predicted[:7])
    np.testing.assert_allclose(learner.contributions(X).sum(axis=1), predicted)
