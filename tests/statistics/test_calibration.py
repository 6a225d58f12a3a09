"""False-positive rates and power. Each bound is three standard errors from its target."""

import pytest

from tests.statistics.simulations import means


def five_percent(runs):
    return pytest.approx(0.05, abs=3 * (0.05 * 0.95 / runs) ** 0.5)


@pytest.mark.parametrize("design", ["one visit", "1 to 4 visits", "50 families"])
def test_correlations_under_the_null(design):
    assert means(design, 300) == dict.fromkeys(["t test", "permutation", "family-wise"], five_percent(300))


@pytest.mark.parametrize("design", ["regression", "regression, 1 to 4 visits"])
def test_regressions_under_the_null(design):
    rates = means(design, 400)
    assert rates["numeric"] == five_percent(400)
    assert rates["small group"] == five_percent(400)


def test_contrast_holds_its_size_where_the_papers_does_not():
    rates = means("contrast", 500)
    assert rates["Z test"] == five_percent(500)
    assert rates["the paper's Z"] > 0.12


def test_bch_removes_the_bias_of_the_most_likely_class():
    found = means("latent class", 300)
    assert (found["BCH: class 2"], found["BCH: class 3"]) == pytest.approx((0, 0.6), abs=0.025)
    assert found["BCH: class 2 rejected"] == five_percent(300)
    assert 1 - found["BCH: class 3 covered"] == five_percent(300)
    assert found["most likely class: class 3"] < 0.53


def test_one_cohort_does_not_replicate_alone():
    assert means("one cohort of two", 300)["replicated"] <= 0.05


def test_opposite_signs_never_replicate():
    assert means("opposite signs", 100) == {"replicated": 0, "chance probability < 0.05": 1}


def test_two_cohorts_of_400_replicate():
    assert means("two cohorts", 100)["replicated"] >= 0.9
