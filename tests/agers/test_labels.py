import numpy as np
import pytest
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from cogspan.agers.equation import DECLINER, POSITIVE, given_equation, pca_equation, quantile_equation
from cogspan.agers.label_search import _left_out, optimised_equations
from cogspan.agers.settings import GivenEquation
from cogspan.errors import Skipped
from tests.agers.synthetic import PAPER_EQUATION, TESTS, settings

SIGNS = np.array([1.0, -1.0, -1.0])


def results(people=400, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(people, 1, 1)) + rng.normal(size=(people, 3, 2))) * SIGNS[:, None] * [1, 2] + 10


def test_the_papers_weights_and_bounds_give_its_cuts():
    tests = results(4000)
    equation = given_equation(GivenEquation(**PAPER_EQUATION), list(TESTS), tests)
    assert (round(equation.lower_cut, 3), round(equation.upper_cut, 3)) == (-4.895, 4.877)
    z = (tests - tests.mean(axis=0)) / tests.std(axis=0, ddof=1)
    gamma = expit(-0.622 + z.reshape(-1, 6) @ [1.764, 2.198, -0.349, -1.371, -0.633, -1.191])
    assert equation.score(tests) == pytest.approx(gamma)
    assert np.array_equal(equation.classes(tests), 1 + (gamma >= 0.986) - (gamma <= 0.004))


@pytest.mark.parametrize("flip", [1, -1])
def test_pca_matches_scikit_learn_and_higher_is_better(flip):
    tests = results() * flip
    equation, reference = pca_equation(tests, SIGNS * flip), PCA(1)
    component = reference.fit_transform(scale(tests.reshape(-1, 6)))[:, 0]
    assert abs(np.corrcoef(equation.score(tests), component)[0, 1]) == pytest.approx(1)
    assert equation.variance_explained == pytest.approx(reference.explained_variance_ratio_[0])
    assert np.all(equation.weights * SIGNS[:, None] * flip > 0)
    assert np.bincount(equation.classes(tests)).tolist() == [100, 200, 100]


def test_the_printed_equation_gives_the_score():
    tests = results()
    equation = pca_equation(tests, SIGNS)
    lines = equation.describe({name: settings().tests[name] for name in TESTS}).replace("×", "*").splitlines()
    total = 0
    for visit, line in enumerate(lines[1:3]):
        reasoning, errors, speed = tests[:, :, visit].T
        names = {"reasoning": reasoning, "errors": np.expm1(errors), "speed": np.exp(speed), "ln": np.log}
        total += eval(line.split("=")[1], names)
    assert total == pytest.approx(equation.score(tests), abs=2e-3)


def test_people_tied_at_a_cut_share_a_class():
    tests = np.repeat(np.repeat([1.0, 2, 3, 4], [40, 20, 30, 10]), 2).reshape(-1, 1, 2)
    classes = quantile_equation(tests, np.ones((1, 2)), 0.15).classes(tests)
    assert (np.sum(classes == DECLINER), np.sum(classes == POSITIVE)) == (40, 40)
    with pytest.raises(Skipped, match="tie"):
        quantile_equation(np.maximum(tests, 3), np.ones((1, 2)), 0.15)


def test_only_the_papers_slope_rises_with_level_when_nobody_changes():
    tests = results()[:, :, [0, 0]]
    equation = given_equation(GivenEquation(**PAPER_EQUATION), list(TESTS), tests)
    assert not np.diff(equation.levels(tests)).any()
    assert np.corrcoef(np.diff(equation.adjusted_scores(tests))[:, 0], equation.total(tests))[0, 1] > 0.8


def test_the_default_slope_keeps_a_decline_that_everyone_shares():
    tests = results()[:, :, [0, 0]] - SIGNS[:, None] * [0, 1]
    equation = pca_equation(tests, SIGNS)
    assert np.all(np.diff(equation.levels(tests)) < -0.1)
    assert np.diff(equation.adjusted_scores(tests)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("columns", [5, 60])
def test_left_out_predictions_match_refitting(columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, columns)), rng.normal(size=30)
    refitted = []
    for row in range(30):
        others = np.arange(30) != row
        refitted.append(Ridge(7.0).fit(X[others], y[others]).predict(X[[row]])[0] - y[others].mean())
    assert _left_out(X, y[:, None], np.full(columns, 7.0))[:, 0] == pytest.approx(refitted)


def test_the_search_finds_the_predictable_test_and_keeps_the_signs():
    rng = np.random.default_rng(1)
    X, tests = rng.normal(size=(1500, 8)), rng.normal(size=(1500, 3, 2))
    tests[:, 1, 1] -= X[:, 0]
    tests[:, 2, 0] += X[:, 1]
    best, other = optimised_equations(tests, SIGNS, X, quantiles=[0.4, 0.15], trials=15)
    sizes = best.weights * SIGNS[:, None]
    assert np.all(sizes > 0)
    assert set(np.argsort(sizes.ravel())[-2:]) == {3, 4}
    assert (best.quantile, other.quantile) == (0.15, 0.4)
