import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from cogspan.errors import Skipped
from cogspan.outcome import Origin
from cogspan.reserve import moderation
from cogspan.reserve.settings import ModerationSettings
from cogspan.reserve.tables import MODERATION_COEFFICIENTS, MODERATION_TESTS, MODERATION_TRAJECTORIES
from cogspan.tables.core import DATA_ISSUES
from tests.reserve.simulations import null_p_values
from tests.reserve.synthetic import followed
from tests.support import sample_of

LME4 = json.loads((Path(__file__).parents[1] / "mixed" / "fixtures" / "lme4.json").read_text())


def run(visits, origins=None, **options):
    defaults = {"outcome": "executive", "brain": "volume", "moderators": ["marker"], "head_size": "icv"}
    outcome = moderation.run(sample_of(visits, origins=origins), ModerationSettings(**defaults | options))
    return {table: table.conform(rows) for table, rows in outcome.tables.items()}


def as_in_the_paper(case):
    rows = pl.DataFrame(LME4[case]["rows"], strict=False).rename({"person": "participant_id", "reserve": "marker"})
    rows = rows.with_columns(visit_id=pl.int_range(pl.len()))
    return run(rows, covariates=["male", "education", "amnart", "age"], centres={"age": 70, "education": 12})


def test_the_four_models_match_lme4():
    tables, expected = as_in_the_paper("regular"), LME4["regular"]
    tests = tables[MODERATION_TESTS]
    assert tests["parameters"].to_list() == expected["parameters"] == [29, 31, 32, 34]
    assert tests["df"].to_list() == [None, 2, 1, 2]
    for column in ("log_likelihood", "aic", "bic"):
        assert_allclose(tests[column], expected[column], atol=1e-4, rtol=0)
    assert_allclose(tests["p"][1:], expected["p"], atol=1e-5)
    assert tests["p_brain_change"][3] == pytest.approx(expected["p_brain_change"], abs=1e-5)
    term = tables[MODERATION_COEFFICIENTS].filter(step=4, term="marker:(brain change)")
    assert_allclose(term.select("estimate", "se").row(0), expected["moderation"], rtol=1e-4)


def test_a_singular_fit_falls_back_for_all_four_and_says_so():
    tests = as_in_the_paper("singular")[MODERATION_TESTS]
    assert any(LME4["singular"]["singular"])
    assert_allclose(tests["log_likelihood"], LME4["singular"]["intercept_only"], atol=1e-4, rtol=0)
    assert tests["parameters"].to_list() == [27, 29, 30, 32]
    assert set(tests["random_effects"]) == {"intercept"}
    assert tests["note"].str.contains("singular").all()


def test_planted_protection_is_found_and_shows_in_the_trajectories():
    tables = run(followed(3000, protection=0.6), atrophy_rates=[0, -0.2])
    assert tables[MODERATION_TESTS]["p"][3] < 1e-6
    term = tables[MODERATION_COEFFICIENTS].filter(step=4, term="marker:(brain change)").row(0, named=True)
    assert abs(term["estimate"] + 0.6) < 3 * term["se"]
    last = tables[MODERATION_TRAJECTORIES].filter(pl.col("time") == pl.col("time").max())
    cost = {
        level: rows.filter(atrophy_rate=0)["predicted"][0] - rows.filter(atrophy_rate=-0.2)["predicted"][0]
        for (level,), rows in last.group_by("level")
    }
    assert_allclose([cost["low"], cost["average"], cost["high"]], 0.6 * np.array([1.6, 1, 0.4]), atol=0.15)


def test_without_moderation_the_test_holds_its_size():
    for p in null_p_values("random slope", 100, people=150, covariates=()).T:
        assert (p < 0.05).sum() <= 10
        assert 0.4 < p.mean() < 0.6


def test_a_moderator_built_from_the_outcome_is_tested_on_follow_up_only():
    visits = followed(1000, slope_sd=0.1).with_columns(proxy="executive")
    traced = run(visits, {"proxy": Origin(("executive",))}, moderators=["proxy", "executive", "marker"])
    tests = traced[MODERATION_TESTS].filter(step=2)
    assert tests.select("moderator", "is_follow_up_only", "visits").rows() == [
        ("executive", True, 3000),
        ("marker", False, 4000),
        ("proxy", True, 3000),
    ]
    assert traced[DATA_ISSUES].height == 2000

    def slope_z(tables):
        term = tables[MODERATION_COEFFICIENTS].filter(step=2, moderator="proxy", term="proxy:(time)")
        return term["estimate"][0] / term["se"][0]

    # Untraced, regression to the mean passes for an effect on the slope.
    assert slope_z(run(visits, moderators=["proxy"])) < -3 < slope_z(traced)
    assert slope_z(run(visits, moderators=["proxy"], built_from_outcome=["proxy"])) == slope_z(traced)


def test_a_moderator_leaves_the_covariates_and_may_be_categorical():
    visits = followed().with_columns(band=(pl.col("amnart") % 3).cast(pl.String), absent=None)
    tests = run(visits, moderators=["education", "band", "absent"], covariates=["education", "sex"])[MODERATION_TESTS]
    assert tests.filter(moderator="education")["parameters"].to_list() == [14, 16, 17, 19]
    assert tests.filter(moderator="band")["df"].to_list() == [None, 4, 2, 4]
    assert tests.filter(moderator="absent")["note"].to_list() == ["nobody has it at baseline"]


def test_only_baseline_values_count_and_baseline_is_the_first_scan():
    visits, is_first = followed(visits=5), pl.col("visit_id") == "1"
    unscanned = visits.with_columns(
        volume=pl.when(~is_first).then("volume"), marker=pl.when(pl.col("visit_id") == "2").then("marker").otherwise(9)
    )
    expected, found = run(visits.filter(~is_first)), run(unscanned)
    assert_allclose(found[MODERATION_TESTS]["log_likelihood"], expected[MODERATION_TESTS]["log_likelihood"])
    assert found[DATA_ISSUES]["variable"].to_list() == ["volume"] * 300


def test_two_visits_give_simpler_models():
    tests = run(followed(visits=2), moderators=["marker", "executive"])[MODERATION_TESTS].filter(step=4)
    assert tests.select("moderator", "random_effects").rows() == [("executive", "none"), ("marker", "intercept")]
    assert tests["p"].is_not_null().all()


@pytest.mark.parametrize(
    ("visits", "reason"),
    [
        (followed(visits=1), "after their first scan"),
        (followed(10), "models need 20"),
        (followed().with_columns(pl.col("volume").first().over("participant_id")), "never changes"),
        (followed().with_columns(marker=1), "same for everyone"),
        (followed().with_columns(executive=30), "constant"),
    ],
)
def test_what_cannot_be_tested_is_skipped(visits, reason):
    with pytest.raises(Skipped, match=reason):
        run(visits)


def test_collinear_terms_cost_their_degrees_of_freedom_and_their_trajectories():
    tables = run(followed(visits=2).with_columns(pl.col("time").round()), moderators=["executive"])
    assert tables[MODERATION_TESTS]["df"].to_list() == [None, 1, 1, 1]
    assert "executive:(time)" in tables[MODERATION_TESTS]["note"][1]
    assert set(tables[MODERATION_TRAJECTORIES]["time"]) == {1}


def test_a_visit_is_listed_under_its_own_cohort_when_cohort_is_a_covariate():
    moves = (pl.col("time") > 1.5) | (pl.col("participant_id") > "p000150")
    is_untested = (pl.col("participant_id") == "p000007") & (pl.col("visit_id") == "4")
    visits = followed().with_columns(
        pl.when(~is_untested).then("executive"),
        person="participant_id",
        cohort=pl.when(moves).then(pl.lit("b")).otherwise("cohort"),
    )
    issues = run(visits, covariates=["cohort"])[DATA_ISSUES]
    assert issues.select("cohort", "participant_id", "visit_id").rows() == [("b", "p000007", "4")]
