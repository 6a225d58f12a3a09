"""The expected figures are Mplus 8.11's, from iris_2_class.out and iris_3_class.out in MplusAutomation's tests."""

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.datasets import load_iris

from cogspan.lifestyle.growth import Starts, fit_growth
from cogspan.lifestyle.panel import Mixture, Panel, entropy, powers
from cogspan.lifestyle.vlmr import vlmr_test, weighted_chi2_tail


@pytest.fixture(scope="module")
def iris():
    """Five variables as five waves. A quartic gives each a free mean, which is Mplus's model."""
    flowers = load_iris()
    assert flowers.data[[34, 37]].tolist() == [[4.9, 3.1, 1.5, 0.2], [4.9, 3.6, 1.4, 0.1]]  # R's copy, not UCI's.
    panel = Panel(np.column_stack([flowers.data, flowers.target + 1.0]), np.linspace(-1, 1, 5), degree=4)

    def near(means, shares):
        curves = np.linalg.solve(powers(panel.times, 4), np.transpose(means)).T
        start = Mixture(np.array(shares), curves, np.array([0.33, 0.11, 0.46, 0.12, 0.17]))
        return fit_growth(panel, len(shares), Starts(random=0, finished=1, tolerance=1e-11), known=start)

    setosa, others = [5.0, 3.4, 1.5, 0.25, 1], [6.26, 2.87, 4.9, 1.68, 2.5]
    three = near([[4.918, 3.317, 1.457, 0.239, 1], [5.335, 3.843, 1.488, 0.274, 1], others], [0.263, 0.07, 0.667])
    return panel, {1: fit_growth(panel, 1), 2: near([setosa, others], [0.33, 0.67]), 3: three}


def test_likelihoods_and_entropy_are_mpluss(iris):
    panel, fits = iris
    assert [fit.log_likelihood for fit in fits.values()] == pytest.approx([-923.448, -567.606, -565.244], abs=6e-4)
    assert entropy(fits[3].mixture.posteriors(panel)) == pytest.approx(0.904, abs=6e-4)


@pytest.mark.parametrize(
    ("classes", "statistics", "p_values"),
    [(2, (711.684, 688.774, 20.567, 36.471), (0, 0)), (3, (4.724, 4.572, 4.193, 5.116), (0.3555, 0.3671))],
)
def test_vlmr_is_mpluss(iris, classes, statistics, p_values):
    panel, fits = iris
    larger, smaller = fits[classes], fits[classes - 1]
    ratio = 2 * (larger.log_likelihood - smaller.log_likelihood)
    test = vlmr_test(ratio, larger.mixture.derivatives(panel), smaller.mixture.derivatives(panel))
    assert (ratio, test.adjusted_ratio, test.mean, test.sd) == pytest.approx(statistics, abs=1e-3)
    assert (test.p, test.p_adjusted) == pytest.approx(p_values, abs=1e-4)


@pytest.mark.parametrize("degrees", [1, 4, 30])
@pytest.mark.parametrize("value", [1e-3, 5, 60, 900])
def test_equal_weights_give_the_chi_squared_tail(degrees, value):
    expected = chi2.sf(value / 2, degrees)
    assert weighted_chi2_tail(np.full(degrees, 2.0), value) == pytest.approx(expected, rel=1e-6, abs=0)


def test_weights_of_both_signs_match_simulation():
    weights = np.array([9, 2, 0.5, 0, -1, -40])
    sums = np.random.default_rng(0).chisquare(1, (400_000, 6)) @ weights
    for value in (0.01, 10, 40):
        assert weighted_chi2_tail(weights, value) == pytest.approx((sums > value).mean(), abs=0.002)
