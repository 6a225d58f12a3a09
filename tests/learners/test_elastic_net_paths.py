import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import ElasticNet

from cogspan.learners.elastic_net_paths import MIXES, penalty_grid, solve_paths


def problem(rows, columns, awkward=False, smoothness=1.5, seed=0):
    rng = np.random.default_rng(seed)
    X = gaussian_filter1d(rng.normal(size=(rows, columns)), smoothness, axis=1) + 0.2 * rng.normal(size=(rows, 1))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X[:, : columns // 4 : 3].sum(axis=1)
    y = y / y.std() + 0.5 * rng.normal(size=rows) + 3
    if awkward:
        X[:, 1], X[:, 4], X[:, 7] = X[:, 0], X[:, 3], -X[:, 6]
        X[:, -1], X[:, -2] = 0, 0.7
        X[:, -3] = np.arange(rows) == 0  # Constant in the fold that leaves this row out.
    return X, y, np.arange(rows) % 4 == np.arange(2)[:, None]


def worst_violation(X, y, fit, penalty, mix):
    coefficients = fit.dense(X.shape[1])
    residual = y - fit.intercept - X @ coefficients
    gradient = (X - X.mean(axis=0)).T @ residual / len(y) - penalty * (1 - mix) * coefficients
    l1 = penalty * mix
    off = np.where(coefficients != 0, np.abs(gradient - l1 * np.sign(coefficients)), np.abs(gradient) - l1)
    assert abs(residual.mean()) < 1e-4
    return off.max()


@pytest.mark.parametrize("awkward", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "smallest"), [(40, 900, 0.03), (40, 300, 1e-3), (60, 61, 1e-4), (60, 55, 1e-4), (400, 20, 1e-4)]
)
@pytest.mark.parametrize(("dtype", "tolerance", "rounding"), [(np.float64, 1e-8, 1e-11), (np.float32, 1e-3, 1e-5)])
def test_every_fit_meets_the_optimality_conditions(rows, columns, smallest, awkward, dtype, tolerance, rounding):
    X, y, folds = problem(rows, columns, awkward)
    X = X.astype(dtype)
    penalties = penalty_grid(X, y, MIXES, 10, smallest)
    for held_out, paths in zip(folds, solve_paths(X, y, folds, MIXES, penalties, tolerance), strict=True):
        for mix, path, row in zip(MIXES, paths, penalties, strict=True):
            for fit, penalty in zip(path, row, strict=True):
                violation = worst_violation(X[~held_out].astype(float), y[~held_out], fit, penalty, mix)
                assert violation < 2 * tolerance * penalty * mix + rounding
                errors = y[held_out] - fit.intercept - X[held_out] @ fit.dense(columns)
                assert fit.held_out_error == pytest.approx(errors @ errors, rel=1e-3)


@pytest.mark.parametrize("awkward", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(40, 400), (200, 30)])
def test_fits_match_scikit_learn_at_tight_tolerance(rows, columns, awkward):
    X, y, folds = problem(rows, columns, awkward, smoothness=0.7)
    mixes, training = (0.01, 0.5, 1.0), ~folds[0]
    penalties = penalty_grid(X, y, mixes, 4, 0.03)
    (paths,) = solve_paths(X, y, folds[:1], mixes, penalties, tolerance=1e-10)
    for mix, path, row in zip(mixes, paths, penalties, strict=True):
        for fit, penalty in zip(path, row, strict=True):
            peer = ElasticNet(penalty, l1_ratio=mix, tol=1e-13, max_iter=10**6).fit(X[training], y[training])
            ours = fit.dense(columns)
            np.testing.assert_allclose(X @ ours + fit.intercept, peer.predict(X), atol=1e-7)
            if awkward and mix == 1:  # A lasso may share a weight between duplicates in any way.
                assert np.abs(ours).sum() == pytest.approx(np.abs(peer.coef_).sum(), abs=1e-7)
            else:
                np.testing.assert_allclose(ours, peer.coef_, atol=1e-7)


@pytest.mark.parametrize("columns", [5, 200])
def test_nothing_to_learn_gives_the_mean(columns):
    X, y, folds = problem(30, columns)
    for features, outcome in ((np.zeros_like(X), y), (X, np.full(30, 7.0))):
        penalties = penalty_grid(features, outcome, MIXES, 5, 0.01)
        for path in solve_paths(features, outcome, folds, MIXES, penalties)[0]:
            assert [len(fit.columns) for fit in path] == [0] * 5
            assert path[-1].intercept == pytest.approx(outcome[~folds[0]].mean())
