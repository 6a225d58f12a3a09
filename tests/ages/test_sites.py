"""Confounds, harmonising and new sites."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from cogspan.ages.confounds import Confounds
from cogspan.ages.tables import (
    AGE_GAPS,
    MODEL_ADAPTATIONS,
    MODEL_METRICS,
    MODEL_METRICS_BY_GROUP,
    MODEL_SITE_HOLDOUTS,
)
from cogspan.errors import Skipped
from cogspan.sample import pool
from cogspan.tables.core import DATA_ISSUES
from tests.ages.synthetic import check, cohort, gaps, score, settings, train


def other_scanner(frame):
    return frame * 0.8 + 0.9


def test_confound_effects_match_statsmodels_with_age_in_the_regression():
    rng = np.random.default_rng(0)
    visits = cohort(200, icv=rng.normal(1500, 100, 200)).visits
    X = rng.normal(size=(200, 2)) + 0.01 * visits.select("icv", "age").to_numpy()
    X[:40, 1] = np.nan
    design = visits.select("icv", pl.col("sex") == "male", "age", square=pl.col("age") ** 2, one=1).to_numpy()
    effects = Confounds.fit(X, visits, ["icv", "sex"]).effects
    for column in range(2):
        expected = sm.OLS(X[:, column], design.astype(float), missing="drop").fit().params[:2]
        np.testing.assert_allclose(effects[:, column], expected, rtol=1e-4)


def test_harmonising_evens_out_location_and_scale():
    rng = np.random.default_rng(0)
    visits = cohort(2000, site=["a", "b"] * 1000).visits
    X = rng.normal(size=(2000, 1)) * np.tile([[1], [3]], (1000, 1)) + np.tile([[0], [5]], (1000, 1))
    Confounds.fit(X, visits, [], harmonise=True).remove(X, visits)
    assert X[::2].mean() == pytest.approx(X[1::2].mean(), abs=0.05)
    assert X[::2].std() == pytest.approx(X[1::2].std(), rel=0.08)


@pytest.mark.parametrize("keys", [{"adjust": ["site"]}, {"harmonise": True}])
def test_removing_site_keeps_the_ageing_of_an_older_site(keys):
    young = cohort(150, 0, ages=(20, 55), site=["young"] * 150)
    old = cohort(150, 1, ages=(45, 80), site=["old"] * 150, participant_id=range(150), change=lambda f: f + 0.3)
    sample, model = pool([young, old]), settings(**keys)
    trained = train(sample, model)
    scored = score(trained, sample, model)
    assert scored.tables[MODEL_METRICS]["mae"][0] < 3.7
    assert check(scored, "site_offset")[0] and check(scored, "confound_levels")[0]
    by_group = scored.tables[MODEL_METRICS_BY_GROUP]
    assert by_group.group_by("variable").agg(pl.sum("n"))["n"].to_list() == [300] * 3
    unseen = score(trained, cohort(40, 2, "away"), model)
    assert "40 visits have a `site`" in check(unseen, "confound_levels")[1]


def test_a_left_out_site_shows_its_offset():
    plain = cohort(200, 0, site=["a", "b"] * 100)
    odd = cohort(60, 1, "other", extra_years=10, site=["c"] * 55 + ["tiny"] * 5)
    sites = train(pool([plain, odd.take(np.arange(55))]), settings()).tables[MODEL_SITE_HOLDOUTS]
    assert sites.filter(site="c")["gap_mean"][0] == pytest.approx(9.4, abs=2)
    sites = train(pool([plain, odd]), settings()).tables[MODEL_SITE_HOLDOUTS]
    assert sites.filter(site="tiny").select("n", "mae").row(0) == (5, None)


@pytest.mark.parametrize("ages", [(20, 80), (49, 51)])
def test_adapting_removes_the_scanner_and_keeps_disease(trained, ages):
    extra = np.repeat([0, 0, 8], [30, 300, 300])
    away = cohort(630, 1, "away", ages, extra, other_scanner, is_reference=np.arange(630) < 30)
    assert "adapt_to" in check(score(trained, away, settings()), "site_offset")[1]
    rows = gaps(trained, away, settings(adapt_to=["away"]))
    healthy, ill = rows[30:330], rows[330:]
    assert healthy["gap"].abs().mean() < 4
    assert abs(healthy["gap_corrected"].mean()) < 1.5
    assert ill["gap_corrected"].mean() - healthy["gap_corrected"].mean() > 5.5
    assert healthy.select(pl.col("age").is_between("predicted_age_low", "predicted_age_high").mean()).item() > 0.8


def test_nobody_calibrates_their_own_score(trained):
    away, model = cohort(25, 1, "away", change=other_scanner), settings(adapt_to=["away"])
    wrong = replace(away, visits=away.visits.with_columns(away.visits["age"].clone().scatter(3, 99.0)))
    columns = ["predicted_age", "predicted_age_low"]
    before, after = (gaps(trained, rows, model)[columns] for rows in (away, wrong))
    assert before.row(3) == after.row(3)
    assert (before["predicted_age"] != after["predicted_age"]).sum() >= 22


def test_each_site_with_twenty_people_is_adapted_alone(trained):
    site = np.repeat(["a", "b", "small"], [60, 60, 5])
    away = cohort(125, 1, "away", extra_years=np.where(site == "a", 8, -8), site=site)
    scored = score(trained, away, settings(adapt_to=["away"]))
    assert scored.tables[MODEL_ADAPTATIONS].select("site", "n").rows() == [("a", 60), ("b", 60), (None, 125)]
    means = scored.tables[MODEL_METRICS_BY_GROUP].filter(pl.col("level").is_in(["a", "b"]))["gap_mean"]
    assert means.abs().max() < 0.5
    assert check(scored, "sites_adapted")[1].startswith("5 visits")
    assert scored.tables[AGE_GAPS]["is_adapted"].all()


def test_adapting_needs_twenty_reference_people(trained):
    with pytest.raises(Skipped, match="has 19"):
        score(trained, cohort(50, 1, "away", is_reference=np.arange(50) < 19), settings(adapt_to=["away"]))


def test_a_visit_without_a_confound_gets_a_reason():
    sample, model = cohort(80, icv=[None, *np.linspace(1300, 1700, 79)]), settings(adjust={"mri": ["icv"]})
    scored = score(train(sample, model), sample, model)
    assert scored.tables[DATA_ISSUES].select("participant_id", "reason").rows() == [
        ("p00000", "no score: the confound `icv` is missing")
    ]
    assert scored.variables["m"].null_count() == 1
