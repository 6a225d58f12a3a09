import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm
from statsmodels.api import OLS
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from cogspan.errors import Skipped
from cogspan.lifestyle.growth import Starts, fit_growth
from cogspan.lifestyle.one_class import OneClass
from cogspan.lifestyle.panel import Panel, sandwich
from cogspan.lifestyle.random_effects import fit_random_effects
from cogspan.lifestyle.relaxed import relaxed_fit
from cogspan.lifestyle.selection import information_criteria
from tests.lifestyle import synthetic

FEW = Starts(50, 5)


def with_own_times(panel, seed=1):
    return Panel(panel.values, panel.times + np.random.default_rng(seed).normal(0, 0.3, (len(panel.values), 1)))


def direct_likelihoods(parameters, panel):
    """Per person, for three quadratic classes, written from the model's definition."""
    shares, sds = softmax([*parameters[14:], 0]), np.exp(parameters[9:14] / 2)
    density = 0
    for share, (a, b, c) in zip(shares, parameters[:9].reshape(3, 3), strict=True):
        densities = norm.pdf(panel.values, a + b * panel.times + c * panel.times**2, sds)
        density = density + share * np.nanprod(densities, axis=1)
    return np.log(density)


def as_vector(mixture):
    logits = np.log(mixture.shares[:-1] / mixture.shares[-1])
    return np.concatenate([mixture.coefficients.ravel(), np.log(mixture.variances), logits])


@pytest.mark.parametrize("has_own_times", [False, True])
def test_sixteen_parameters_reach_the_direct_maximum(has_own_times):
    panel, _ = synthetic.three_classes()
    panel = with_own_times(panel) if has_own_times else panel
    fit = fit_growth(panel, 3)
    start = np.concatenate([synthetic.CURVES.ravel(), np.full(5, -1.0), [0, 0]])
    direct = minimize(lambda parameters: -direct_likelihoods(parameters, panel).sum(), start, method="BFGS")
    assert fit.mixture.parameters == len(start) == 16
    assert fit.log_likelihood == pytest.approx(-direct.fun, abs=1e-6)
    assert as_vector(fit.mixture) == pytest.approx(direct.x, abs=1e-4)
    assert fit.times_found > 1


def test_scores_and_information_are_the_numerical_derivatives():
    panel = with_own_times(synthetic.three_classes("binomial count", people=150)[0])
    mixture = fit_growth(panel, 3, FEW).mixture
    scores, information = mixture.derivatives(panel)
    at = as_vector(mixture)
    assert scores == pytest.approx(approx_fprime(at, direct_likelihoods, args=(panel,), centered=True), abs=1e-5)
    assert information == pytest.approx(-approx_hess(at, lambda x: direct_likelihoods(x, panel).sum()), abs=0.01)


def test_one_class_bands_are_those_of_clustered_least_squares():
    values = synthetic.one_class("correlation 0.5", 0, people=2000).values
    panel = Panel(values / np.nanstd(values, axis=0), synthetic.TIMES)
    errors = np.sqrt(np.diag(sandwich(*fit_growth(panel, 1).mixture.derivatives(panel)))[:3])
    clusters = {"groups": np.nonzero(panel.seen)[0]}
    reference = OLS(panel.values[panel.seen], panel.design[panel.seen]).fit(cov_type="cluster", cov_kwds=clusters)
    assert errors == pytest.approx(reference.bse, rel=0.01)


def test_criteria_are_the_papers():
    assert information_criteria(-3033.105, 16, 537) == pytest.approx(
        {"aic": 6098.21, "bic": 6166.79, "abic": 6116.00}, abs=0.006
    )


def test_units_change_nothing():
    panel, _ = synthetic.three_classes(people=200)
    rescaled = Panel(panel.values * 1e-6 + 3, panel.times)
    posteriors = [fit_growth(data, 3, FEW).mixture.posteriors(data) for data in (panel, rescaled)]
    assert posteriors[0] == pytest.approx(posteriors[1], abs=1e-4)
    shift = panel.seen.sum() * np.log(1e-6)
    assert fit_random_effects(rescaled).log_likelihood + shift == pytest.approx(
        fit_random_effects(panel).log_likelihood, abs=1e-3
    )


def test_a_collapsed_variance_is_never_the_best_fit():
    fit = fit_growth(synthetic.one_class("count", 0, missing=0), 4)
    assert fit.rejected_starts > 0
    assert fit.mixture.variances.min() > 0.15


def test_classes_that_copy_one_wave_are_never_the_best_fit():
    # With a rare fourth value, three classes can equal one wave's values without its variance reaching zero.
    latent = synthetic.exchangeable(np.random.default_rng(0), 1000, 0.5)[:, :3]
    fit = fit_growth(Panel(np.digitize(latent, [-0.5, 0.5, 2.0]).astype(float), synthetic.TIMES[:3]), 3)
    assert fit.rejected_starts > 0
    assert fit.mixture.variances.min() > 0.15


def test_nothing_is_returned_when_every_start_collapses():
    values = np.repeat([[0.0], [1.0]], 50, axis=0) * np.ones(5)
    with pytest.raises(Skipped, match="collapsed"):
        fit_growth(Panel(values, synthetic.TIMES), 2, FEW)


def test_two_waves_cannot_carry_a_quadratic():
    with pytest.raises(Skipped, match="distinct times"):
        fit_growth(Panel(synthetic.one_class("skewed", 0, missing=0).values[:, :2], synthetic.TIMES[:2]), 2)


def test_a_class_seen_at_two_waves_gets_no_quadratic():
    values = np.random.default_rng(0).normal(size=(200, 5))
    values[:50, :2] += 20
    values[:50, 2:] = np.nan
    panel = Panel(values, synthetic.TIMES)
    assert fit_growth(Panel(values, synthetic.TIMES, degree=1), 2, FEW).mixture.shares[1] == pytest.approx(0.25)
    with pytest.raises(Skipped, match="not identified"):
        fit_growth(panel, 2, FEW)


def test_random_effects_reach_the_direct_maximum():
    random = np.random.default_rng(0)
    values = synthetic.one_class("serial correlation 0.8, growing variance", 0, people=800, missing=0).values
    values = values + random.normal(size=(800, 1)) + random.normal(size=(800, 1)) * synthetic.TIMES
    values[:60, 3:] = np.nan
    times = synthetic.TIMES

    def deviance(x):
        loadings = np.column_stack([np.ones(5), times]) @ [[x[8], 0], [x[9], x[10]]]
        serial = np.exp(-np.exp(x[11]) * np.abs(times[:, None] - times))
        covariance = loadings @ loadings.T + serial * np.exp(x[3:8, None] + x[3:8])
        mean = np.polyval(x[:3], times)
        short = multivariate_normal.logpdf(values[:60, :3], mean[:3], covariance[:3, :3])
        return -short.sum() - multivariate_normal.logpdf(values[60:], mean, covariance).sum()

    direct = minimize(deviance, [0] * 8 + [1, 0, 1, 0], method="BFGS")
    fit = fit_random_effects(Panel(values, times))
    assert len(fit.estimates) == 12
    assert fit.log_likelihood == pytest.approx(-direct.fun, abs=1e-3)
    own = fit_random_effects(Panel(values, np.tile(times, (800, 1))))
    assert own.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-3)


def test_the_relaxed_mixture_reaches_the_direct_maximum():
    panel, _ = synthetic.three_classes("correlation 0.2 within classes", people=150, missing=0)

    def deviance(x):
        density = 0
        for share, curve, spread in zip(softmax([*x[14:16], 0]), x[:9].reshape(3, 3), [*x[16:18], 0], strict=True):
            covariance = np.diag(np.exp(x[9:14] + spread)) + x[18] ** 2
            density += share * multivariate_normal.pdf(panel.values, np.polyval(curve[::-1], panel.times), covariance)
        return -np.log(density).sum()

    mixture = fit_growth(panel, 3, FEW).mixture
    direct = minimize(deviance, [*as_vector(mixture), 0, 0, 0.2], method="BFGS")
    assert relaxed_fit(panel, mixture) == pytest.approx((-direct.fun, 19), abs=1e-3)


def test_one_class_data_keep_the_values_gaps_and_correlations():
    random = np.random.default_rng(0)
    times = synthetic.TIMES + random.normal(0, 0.5, (5000, 1))
    values = np.digitize(synthetic.exchangeable(random, 5000, 0.7) + times, [1, 2, 3]).astype(float)
    values[:500, 4] = np.nan
    panel = Panel(values, times)
    copy = OneClass.like(panel, fit_random_effects(panel).coefficients).simulate(random)
    assert np.array_equal(np.sort(copy, axis=0), np.sort(values, axis=0), equal_nan=True)
    assert np.array_equal(np.isnan(copy), np.isnan(values))
    correlations = [np.corrcoef(np.c_[data, times[:, 0]][500:].T) for data in (copy, values)]
    assert correlations[0][:5, :5] == pytest.approx(correlations[1][:5, :5], abs=0.04)
    assert correlations[0][5] == pytest.approx(correlations[1][5], abs=0.08)  # The age trend is pooled over waves.
