from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict
from xgboost import XGBRegressor

from benchmarks.learner_data import synthetic_regions
from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.learners import null
from cogspan.learners.null import NullFold, model_null, shuffled
from cogspan.learners.parallel_boosting import BinnedFold
from cogspan.learners.scaling import Scaling

TABLE = synthetic_regions(120, 4)
both = pytest.mark.parametrize("learner", ["xgboost", "auto"])


def run(learner, X=TABLE.X, ages=TABLE.ages, permutations=39, folds=3, **options):
    prepared = (NullFold(train, test, X[train], X[test]) for train, test in KFold(folds).split(X))
    return model_null(prepared, ages, learner=learner, permutations=permutations, seed=0, **options)


def test_trees_boosted_together_are_xgboosts():
    table = synthetic_regions(400, 4)
    fold = BinnedFold.of(table.X[:350], table.X[350:])
    outcomes = np.column_stack([shuffled(table.ages, 0, number)[:350] for number in range(3)])
    peer = XGBRegressor(max_depth=2, n_estimators=40, learning_rate=0.1, n_jobs=1)
    expected = np.column_stack([peer.fit(table.X[:350], ages).predict(table.X[350:]) for ages in outcomes.T])
    # Where two splits divide the training rows alike, a test row may go either way.
    assert np.mean(np.abs(fold.predict(outcomes, 40, 0.1) - expected) < 1e-3) > 0.95


@pytest.mark.parametrize("regions", [4, 100])
def test_the_ridge_is_scikit_learns(regions):
    table = synthetic_regions(200, regions, signal=0.2)
    Z = Scaling.fit(table.X[:150]).apply(table.X)
    ours = null._Ridge.of(table.X[:150], table.X[150:]).predict(table.ages[:150, None])[:, 0]
    assert np.abs(ours - BayesianRidge().fit(Z[:150], table.ages[:150]).predict(Z[150:])).mean() < 0.6


def test_metrics_are_those_of_xgboosts_pooled_predictions():
    found = run("xgboost", permutations=2)
    peer = XGBRegressor(max_depth=2, n_estimators=180, learning_rate=0.1, n_jobs=1)
    for number in range(3):
        ages = shuffled(TABLE.ages, 0, number)
        predicted = cross_val_predict(peer, TABLE.X, ages, cv=KFold(3))
        for name, metric in {"mae": mean_absolute_error, "rmse": root_mean_squared_error, "r2": r2_score}.items():
            assert [found.observed[name], *found.null[name]][number] == pytest.approx(metric(ages, predicted), rel=0.01)


@both
def test_a_planted_effect_beats_every_shuffle(learner):
    found = run(learner)
    assert found.p == dict.fromkeys(["r2", "rmse", "mae"], 1 / 40)
    assert found.null["r2"].mean() < 0 < 0.3 < found.observed["r2"]


@pytest.mark.parametrize(("learner", "studies"), [("xgboost", 40), ("auto", 200)])
def test_p_is_uniform_on_noise(learner, studies):
    rng = np.random.default_rng(0)
    runs = (run(learner, rng.normal(size=(30, 3)), rng.uniform(20, 80, 30), 19, 2) for _ in range(studies))
    p = np.array([found.p["mae"] for found in runs])
    assert kstest(p - rng.random(studies) / 20, "uniform").pvalue > 0.01
    assert np.mean(p <= 0.05) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / studies)


@both
def test_blocks_workers_and_the_number_of_shuffles_change_nothing(learner, monkeypatch):
    whole = run(learner, permutations=20)
    monkeypatch.setattr(null._Trees, "block", 7)
    monkeypatch.setattr(null._Ridge, "block", 7)
    pieces = run(learner, permutations=14, compute=Compute(workers=2))
    np.testing.assert_allclose(pieces.null["mae"], whole.null["mae"][:14], rtol=1e-12)
    assert pieces.observed == pytest.approx(whole.observed, rel=1e-12)


def test_an_interrupted_run_resumes(monkeypatch):
    pieces = {}

    class Saved:
        def begin(self, label):
            return label

        def has(self, batch, index):
            return (batch, index) in pieces

        def load(self, batch, index):
            return pieces[batch, index]

        def save(self, batch, index, result):
            pieces[batch, index] = result

    def interrupt(label, done, total):
        if label.endswith("2") and done == 1:
            raise KeyboardInterrupt

    whole, compute, computed = run("auto", permutations=300), Compute(checkpoints=Saved()), []
    with pytest.raises(KeyboardInterrupt):
        run("auto", permutations=300, compute=replace(compute, progress=interrupt))
    monkeypatch.setattr(null, "_error_sums", lambda *_, true=null._error_sums: computed.append(1) or true(*_))
    np.testing.assert_array_equal(run("auto", permutations=300, compute=compute).null["r2"], whole.null["r2"])
    assert len(computed) == 3


@both
def test_constant_or_missing_features_give_numbers(learner):
    found = run(learner, np.column_stack([np.ones(120), np.full(120, np.nan)]), permutations=5)
    assert np.isfinite(found.null["r2"]).all()
    assert found.observed["r2"] <= 0


def test_one_age_for_all_is_skipped():
    with pytest.raises(Skipped, match="same age"):
        run("auto", ages=np.full(120, 70.0))
