import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from cogspan.agers import classifiers, stages
from cogspan.agers.lasso import LassoPath
from cogspan.agers.selection import MultiStageSelector
from tests.agers.synthetic import found, planted_classes


@pytest.fixture(scope="module")
def small():
    X, y, _ = planted_classes(3, people=800, columns=24, planted=3)
    return scale(X), y


def test_finds_planted_features_at_the_papers_size():
    X, y, causes = planted_classes(11)
    selector = MultiStageSelector().fit(X, y)
    selected = selector.get_support(indices=True)
    assert found(X, causes, selected) >= 12
    assert len(selected) <= 25
    kept = [set(columns) for columns in selector.kept_.values()]
    assert kept[0] > kept[1] > kept[2] >= kept[3] == set(selected)


def test_is_a_scikit_learn_selector():
    results = check_estimator(MultiStageSelector(), on_skip=None, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_information_is_scikit_learns_less_the_chance_level(small):
    X, y = small
    binned = np.digitize(X[:, 0], np.quantile(X[:, 0], [1 / 3, 2 / 3]), right=True)
    assert stages.mutual_information(X, y)[0] == pytest.approx(mutual_info_score(y, binned) - 2 / (2 * len(y)))
    noise = np.random.default_rng(0).normal(size=(len(y), 2000))
    assert stages.mutual_information(noise, y).mean() == pytest.approx(0, abs=2e-4)


@pytest.mark.parametrize("common", [0.0, 1.0])
def test_information_sees_a_lopsided_binary_column(common):
    y = np.arange(400) % 2 == 0
    column = np.where(y & (np.arange(400) < 80), 1 - common, common)
    assert stages.mutual_information(column[:, None], y)[0] > 0.05


def test_a_chain_of_near_duplicates_keeps_its_most_informative(monkeypatch):
    monkeypatch.setattr(stages, "_BLOCK", 2)
    a, b, c = np.random.default_rng(0).normal(size=(3, 5000))
    X = scale(np.c_[a + 0.35 * b, c, -a, a - 0.35 * b])
    assert stages.prune_correlated(X, np.array([0.1, 0.05, 0.2, 0.3]), 0.9).tolist() == [1, 3]


def test_the_lasso_matches_scikit_learn(small):
    X, y = small
    path = LassoPath(X, y, 0)
    entry = path.entry_penalty()
    assert np.count_nonzero(path.fit(entry * 1.01)[1:]) == 0 < np.count_nonzero(path.fit(entry * 0.98)[1:])
    reference = LogisticRegression(C=0.1, l1_ratio=1, solver="saga", tol=1e-8, max_iter=5000, random_state=0).fit(X, y)
    assert path.fit(1 / (0.1 * len(y))) == pytest.approx(np.r_[reference.intercept_, reference.coef_[0]], abs=2e-3)


def test_the_lasso_leaves_covariates_unpenalised(small):
    X, y = small
    reference = LogisticRegression(C=np.inf, tol=1e-8).fit(X[:, :2], y)
    assert LassoPath(X, y, 2).fit(5.0)[1:] == pytest.approx(np.r_[reference.coef_[0], np.zeros(22)], abs=2e-3)


def test_forward_selection_matches_scikit_learn(small):
    X, y = small[0][:, :10], small[1]
    folds = np.arange(len(y)) % 3
    reference = SequentialFeatureSelector(
        LinearDiscriminantAnalysis(), n_features_to_select=4, scoring="roc_auc", cv=PredefinedSplit(folds)
    ).fit(X, y)
    assert sorted(stages.select_forward(X, y, folds, 0, -1, 4).kept) == reference.get_support(indices=True).tolist()


@pytest.mark.parametrize("letters", ["ABC", "B", "C"])
def test_covariates_stay_and_copies_and_constants_go(letters):
    rng = np.random.default_rng(0)
    age, cause, idle = rng.normal(size=(3, 600))
    y = age + cause + rng.normal(size=600) > 0
    X = np.c_[age, idle, 3 * age, np.ones(600), np.full(600, np.nan), np.where(idle > 1.5, np.nan, cause)]
    assert MultiStageSelector(letters, covariates=2).fit(X, y).get_support(indices=True).tolist() == [0, 1, 5]


def test_one_stray_code_does_not_hide_a_feature():
    X = np.random.default_rng(0).normal(size=(400, 5))
    y = X[:, 3] > 0
    X[np.argmin(X[:, 3]), 3] = 1e200
    assert MultiStageSelector().fit(X, y).kept_["sequential"][0] == 3


def test_classes_that_separate_perfectly_are_no_trouble():
    X = np.random.default_rng(0).normal(size=(60, 200))
    X[:30, 7] += 20
    assert MultiStageSelector().fit(X, np.arange(60) < 30).get_support(indices=True).tolist() == [7]


@pytest.mark.parametrize(("name", "most_exact"), [("random_forest", 5000), ("svm", 5000), ("svm", 100)])
def test_the_nonlinear_classifiers_learn_a_ring(name, most_exact, monkeypatch):
    monkeypatch.setattr(classifiers, "_EXACT_SVM_PEOPLE", most_exact)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = np.hypot(*X.T) > 1.2
    decide = classifiers.fit_tuned(name, X[:600], y[:600], rng.random(600), trials=3, trees=40, seed=0)
    assert roc_auc_score(y[600:], decide(X[600:])) > 0.97
    assert np.mean((decide(X[600:]) > 0) == y[600:]) > 0.9


def test_the_forest_agrees_with_scikit_learns_and_with_shap(small):
    from shap import TreeExplainer
    from sklearn.ensemble import RandomForestClassifier

    X, y = small
    forest = classifiers.Forest(X[:300], y[:300], {"depth": 6, "leaf": 5, "width": 0.5}, 150, 0)
    reference = RandomForestClassifier(150, max_depth=6, min_samples_leaf=5, random_state=0).fit(X[:300], y[:300])
    assert np.abs(forest(X[300:]) + 0.5 - reference.predict_proba(X[300:])[:, 1]).mean() < 0.04
    assert np.corrcoef(forest.importances(), reference.feature_importances_)[0, 1] > 0.9
    theirs = TreeExplainer(reference).shap_values(X[300:])[:, :, 1]
    assert np.corrcoef(forest.shap_values(X[300:])[:, :-1].ravel(), theirs.ravel())[0, 1] > 0.9
