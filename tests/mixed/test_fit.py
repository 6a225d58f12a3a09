import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cogspan.errors import Skipped
from cogspan.mixed.fit import fit_mixed
from cogspan.mixed.jackknife import jackknife_covariance

LME4 = json.loads((Path(__file__).parent / "fixtures" / "lme4.json").read_text())


def growth(case="regular"):
    rows = {name: np.array(values) for name, values in LME4[case]["rows"].items()}
    return np.column_stack([np.ones(len(rows["time"])), rows["time"]]), rows["executive"], rows["person"], rows["time"]


@pytest.mark.parametrize("case", ["regular", "singular"])
def test_matches_lme4(case):
    X, y, people, time = growth(case)
    fit, expected = fit_mixed(X, y, people, time), LME4[case]["simple"]
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-4)
    assert fit.parameters == 6
    assert_allclose(fit.coefficients, expected["coefficients"], atol=1e-4)
    assert_allclose(fit.standard_errors, expected["se"], rtol=1e-3)
    assert_allclose(fit.random_covariance, expected["random_covariance"], atol=1e-3)
    assert_allclose(fit.effects, expected["effects"], atol=1e-3)
    assert_allclose(fit.effect_covariances[:, 1, 1], expected["slope_variances"], rtol=1e-2)
    assert fit.residual_variance == pytest.approx(expected["sigma"] ** 2, rel=1e-3)
    assert fit_mixed(X, y, people).log_likelihood == pytest.approx(expected["intercept_only"], abs=1e-5)


def test_units_origin_and_row_order_change_nothing():
    X, y, people, time = growth()
    order = np.random.default_rng(0).permutation(len(y))
    days = 365.25 * (time + 70)
    fit = fit_mixed(X, y, people, time)
    other = fit_mixed(np.column_stack([X[:, 0], days])[order], 1e4 * y[order] + 1e6, people[order], days[order])
    assert other.log_likelihood + len(y) * np.log(1e4) == pytest.approx(fit.log_likelihood, abs=1e-6)
    assert_allclose(other.effects[:, 1] * 365.25 / 1e4, fit.effects[:, 1], atol=1e-6)


def test_a_collinear_column_is_dropped_and_not_counted():
    X, y, people, time = growth()
    fit = fit_mixed(np.column_stack([X, 3 - 2 * time, np.zeros(len(y))]), y, people, time)
    assert fit.kept.tolist() == [True, True, False, False]
    assert fit.parameters == 6
    assert fit.log_likelihood == pytest.approx(LME4["regular"]["simple"]["log_likelihood"], abs=1e-4)


def test_one_row_a_person_is_least_squares():
    X, y, _, _ = growth()
    fit = fit_mixed(X, y, np.arange(len(y)))
    assert_allclose(fit.coefficients, np.linalg.lstsq(X, y)[0])
    assert (fit.parameters, fit.is_singular) == (3, False)


def test_what_cannot_be_identified_is_skipped():
    X, y, people, time = growth()
    with pytest.raises(Skipped, match="too few for a random slope"):
        fit_mixed(X, y, np.arange(len(y)) // 2, time)
    with pytest.raises(Skipped, match="constant"):
        fit_mixed(X, np.full(len(y), 30.0), people, time)
    with pytest.raises(Skipped):
        fit_mixed(X, np.sin(people), people)


def test_the_jackknife_equals_leaving_each_person_out():
    X, y, people, time = growth()
    fit = fit_mixed(X, y, people, time)
    V = (people[:, None] == people) * (X @ fit.random_covariance @ X.T) + fit.residual_variance * np.eye(len(y))
    weighted = np.linalg.solve(V, X)
    others = [people != person for person in fit.people]
    shifts = np.array([np.linalg.solve(weighted[r].T @ X[r], weighted[r].T @ y[r]) for r in others]) - fit.coefficients
    assert_allclose(jackknife_covariance(fit, X, y, people, time), shifts.T @ shifts, rtol=1e-6)
