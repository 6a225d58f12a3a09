import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.multitest import multipletests

from cogspan.errors import Skipped
from cogspan.statistics.regression import benjamini_hochberg, holm, least_squares


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(600, 3)) * [1, 10, 1e5] + [0, 60, 1.5e6]
    outcome = columns[:, 0] * 0.2 + rng.normal(size=600) * (1 + np.abs(columns[:, 0]))
    return columns, outcome, rng.integers(200, size=600), rng.uniform(0.5, 2, 600)


@pytest.mark.parametrize("kind", ["classical", "robust", "clustered", "weighted"])
def test_matches_statsmodels(data, kind):
    columns, outcome, groups, weights = data
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    ours, theirs = {
        "classical": ({"errors": "classical"}, {}),
        "robust": ({}, {"cov_type": "HC3"}),
        "clustered": ({"clusters": groups}, clustered),
        "weighted": ({"clusters": groups, "weights": weights}, clustered),
    }[kind]
    fit = least_squares(columns, outcome, **ours)
    expected = sm.WLS(outcome, sm.add_constant(columns), ours.get("weights", 1.0)).fit(use_t=True, **theirs)
    assert_allclose(fit.coefficients, expected.params, rtol=1e-6)
    assert_allclose(fit.covariance, expected.cov_params(), rtol=1e-6)
    assert_allclose(fit.p, expected.pvalues, rtol=1e-6)
    assert_allclose(np.transpose(fit.interval()), expected.conf_int(), rtol=1e-6)


def test_a_rare_and_noisy_level_keeps_its_size():
    rng = np.random.default_rng(1)
    is_rare = np.arange(200) < 5
    p = [least_squares(is_rare, rng.normal(size=200) * (1 + 2 * is_rare)).p[1] for _ in range(2000)]
    assert 0.025 < np.mean(np.array(p) < 0.05) < 0.06


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        (np.ones(9), "constant"),
        (np.zeros(9), "constant"),
        (np.outer(np.arange(9), [1, 2]), "collinear"),
        (np.eye(9)[:, :8], "too few"),
    ],
)
def test_no_unique_fit_is_skipped(columns, reason):
    with pytest.raises(Skipped, match=reason):
        least_squares(columns, np.arange(9.0) ** 2)


@pytest.mark.parametrize(("correct", "method"), [(benjamini_hochberg, "fdr_bh"), (holm, "holm")])
def test_corrections_match_statsmodels_and_pass_over_gaps(correct, method):
    p = np.random.default_rng(2).uniform(size=30).round(2) ** 3
    adjusted = correct([np.nan, *p])
    assert np.isnan(adjusted[0])
    assert_allclose(adjusted[1:], multipletests(p, method=method)[1])
    assert correct([]).size == 0
