import numpy as np
import polars as pl
import pytest
from scipy import stats

from cogspan.voxels.draws import BalancedDraws
from cogspan.voxels.sex_difference import sex_difference
from cogspan.voxels.tables import GAP_SEX_DIFFERENCES


def cohort(women, men, unknown=0):
    sexes = ["female"] * women + ["male"] * men + [None] * unknown
    return pl.DataFrame({"person": [f"c/{number}" for number in range(len(sexes))], "sex": sexes})


@pytest.mark.parametrize(("women", "men", "least", "most"), [(700, 659, 500, 500), (313, 250, 360, 440)])
def test_draws_are_balanced_and_leave_everyone_out_of_several(women, men, least, most):
    visits = cohort(women, men, unknown=3)
    draws = BalancedDraws.of(visits, 25, 500, seed=0)
    trained, left_out = draws.training_sets(visits), draws.left_out(visits["person"].to_list())
    np.testing.assert_array_equal(trained[:women].sum(axis=0), trained[women:].sum(axis=0))
    assert least <= trained.sum(axis=0).min() <= trained.sum(axis=0).max() <= most
    assert not (trained & left_out).any()
    assert left_out.sum(axis=1).min() >= 5
    assert len({column.tobytes() for column in trained.T}) == 25
    np.testing.assert_array_equal(draws.training_sets(visits.reverse()), trained[::-1])


def test_one_more_person_moves_few_others():
    before, after = (BalancedDraws.of(v, 25, 500, 0).training_sets(v) for v in (cohort(700, 659), cohort(700, 660)))
    assert (before != after[:-1]).sum(axis=0).max() <= 1


def test_a_cohort_of_one_sex_is_drawn_from_as_it_is():
    visits = cohort(300, 4)
    assert BalancedDraws.of(visits, 5, 500, 0).training_sets(visits).sum(axis=0).min() > 200


def welch(female, male):
    gaps = pl.DataFrame({"sex": ["female"] * len(female) + ["male"] * len(male), "gap": np.r_[female, male]})
    return sex_difference(gaps.with_columns(gap_corrected="gap")).tables[GAP_SEX_DIFFERENCES].row(0, named=True)


def test_welchs_test_matches_statsmodels_and_finds_a_planted_difference():
    from statsmodels.stats.weightstats import ttest_ind

    rng = np.random.default_rng(0)
    female, male = rng.normal(1.8, 10, 500), rng.normal(-1.8, 6, 200)
    row = welch(female, male)
    assert (row["t"], row["p"], row["df"]) == pytest.approx(ttest_ind(male, female, usevar="unequal"))
    assert row["difference_low"] < -3.6 < row["difference_high"] < 0


def test_welchs_test_is_calibrated_when_spreads_differ():
    rng = np.random.default_rng(1)
    p = [welch(rng.normal(0, 2, 80), rng.normal(0, 9, 15))["p"] for _ in range(200)]
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_too_few_of_a_sex_gives_a_reason():
    assert "at least two" in welch([1.0, 2.0], [3.0])["reason"]
