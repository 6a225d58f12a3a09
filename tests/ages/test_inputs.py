"""Features that are missing, in other units, or give age away; and what each adds to a prediction."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from cogspan.ages.giveaways import find_giveaways
from cogspan.ages.tables import AGE_CONTRIBUTIONS, AGE_GAPS, AGE_IMPORTANCE, AGE_SET_CONTRIBUTIONS, MODEL_TRAINING
from cogspan.errors import Skipped
from cogspan.sample import pool
from cogspan.tables.core import DATA_ISSUES
from tests.ages.synthetic import NAMES, check, cohort, gaps, score, settings, train


def test_a_visit_with_too_few_features_has_no_score_and_a_reason(trained):
    def blank(frame):
        row = pl.int_range(pl.len())
        return frame.select(
            pl.when(row.is_between(0, 2) & (i < 12 - 4 * row)).then(None).otherwise(n).alias(n)
            for i, n in enumerate(NAMES)
        )

    scored = score(trained, cohort(30, 1, "away", change=blank), settings())
    assert sorted(scored.tables[DATA_ISSUES].select("participant_id", "reason").rows()) == [
        ("p00000", "no score: the visit has none of the model's features"),
        ("p00001", "no score: the visit has under 50% of the model's features (`min_present`)"),
    ]
    assert scored.tables[AGE_GAPS]["features_present"][:2].to_list() == [8 / 12, 1]


def test_a_partial_match_is_flagged_or_refused(trained):
    scored = score(trained, cohort(30, 1, "away", change=lambda frame: frame.drop(NAMES[3])), settings())
    passed, detail = check(scored, "features_match")
    assert not passed and NAMES[3] in detail
    with pytest.raises(Skipped, match="lacks 4 of the model's 12"):
        score(trained, cohort(30, 1, "away", change=lambda frame: frame.drop(NAMES[:4])), settings())


def test_extra_columns_and_letter_case_change_nothing(trained):
    plain, wider = (
        cohort(30, 1, "away"),
        cohort(30, 1, "away", change=lambda frame: frame.rename(str.upper).with_columns(a_new=1.0)),
    )
    assert gaps(trained, plain, settings()).equals(gaps(trained, wider, settings()))


def test_other_units_are_refused(trained):
    away = cohort(30, 1, "away", change=lambda frame: frame.with_columns(pl.col(NAMES[2]) * 1000))
    with pytest.raises(Skipped, match=f"'{NAMES[2]}' is about .* times larger"):
        score(trained, away, settings())


def test_a_confound_in_other_units_or_of_another_type_is_refused():
    icv, model = np.linspace(1300, 1700, 60), settings(adjust=["icv"])
    trained = train(cohort(60, icv=icv), model)
    with pytest.raises(Skipped, match="'icv' is about 1,000 times"):
        score(trained, cohort(60, 1, "away", icv=icv * 1000), model)
    with pytest.raises(Skipped, match="`icv` is a number in the training data"):
        score(trained, cohort(60, 1, "away", icv=["large", "small"] * 30), model)


def test_a_feature_that_one_training_cohort_lacks_is_left_out():
    old = cohort(50, 1, "old", ages=(60, 80), change=lambda frame: frame.drop(NAMES[0]))
    trained = train(pool([cohort(50, ages=(20, 40)), old]), settings())
    assert trained.tables[MODEL_TRAINING]["n_features"][0] == 11
    assert not check(trained, "training_features")[0]


@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        (cohort(29), "training needs 30"),
        (cohort(40, age=[70] * 40), "same age"),
        (cohort(40, is_reference=[False] * 40), "0 reference"),
    ],
)
def test_too_little_to_train_on_is_skipped(sample, reason):
    with pytest.raises(Skipped, match=reason):
        train(sample, settings())


def test_one_visit_constant_columns_and_no_site_are_no_trouble():
    def with_constant(frame):
        return frame.with_columns(constant=1.0)

    model = settings(adjust=["site", "same"], harmonise=True, components=30)
    trained = train(cohort(40, change=with_constant, same=[2.0] * 40), model)
    rows = gaps(trained, cohort(1, 1, "away", change=with_constant, same=[2.0]), model)
    assert rows.height == 1 and abs(rows["gap"][0]) < 15


def test_visits_outside_the_training_ages_are_flagged(trained):
    scored = score(trained, cohort(3, 1, "away", age=[50, 15, 95]), settings())
    assert scored.tables[AGE_GAPS]["is_in_age_range"].to_list() == [True, False, False]
    assert not check(scored, "within_age_range")[0]


def test_age_at_the_scan_is_used_for_brain_age_only(trained):
    away = cohort(3, 1, "away", age=[50, 60, 70], age_at_scan=[51, None, 69], mri_age=[1 + 50, 62, 73])
    assert gaps(trained, away, settings())["age"].to_list() == [51, 60, 69]
    assert gaps(trained, away, settings(kind="cognitive"))["age"].to_list() == [50, 60, 70]
    assert gaps(trained, away, settings(age="mri_age"))["age"].to_list() == [51, 62, 73]


def test_a_raw_and_an_age_normed_score_give_age_away():
    rng = np.random.default_rng(0)
    age, ability = rng.uniform(20, 80, 300), rng.normal(size=(300, 3))
    raw = ability - 0.03 * age[:, None]
    normed = np.round(10 + 3 * (raw[:, 0] + 0.03 * (age // 5 * 5)))
    X = np.column_stack([raw, normed, raw[:, 1] * 2, 2020 - age, np.ones(300)])
    X[rng.random(X.shape) < 0.2] = np.nan
    assert find_giveaways(X, age, "cognitive") == [(5,), (0, 3)]


def test_the_giveaway_check_reaches_the_model(trained):
    sample = cohort(60)
    dated = replace(sample, features={"mri": sample.features["mri"].with_columns(born=2020 - sample.visits["age"])})
    assert "mri:born" in check(train(dated, settings()), "no_age_giveaway")[1]
    assert check(trained, "no_age_giveaway")[0]


@pytest.mark.parametrize(
    "keys", [{"learner": "xgboost"}, {"components": 5, "adjust": ["sex"]}, {"contributions": 3, "adapt_to": ["away"]}]
)
def test_contributions_add_up_and_find_the_set_that_matters(keys):
    def with_noise(sample):
        noise = pl.DataFrame(np.random.default_rng(9).normal(size=(sample.visits.height, 3)), schema=["a", "b", "c"])
        return replace(sample, features=sample.features | {"noise": noise})

    model = settings(features=["noise", "mri"], **keys)
    scored = score(train(with_noise(cohort(150)), model), with_noise(cohort(40, 1, "away")), model)
    for table in (AGE_CONTRIBUTIONS, AGE_SET_CONTRIBUTIONS):
        totals = scored.tables[table].group_by("participant_id").agg(pl.sum("contribution")).sort("participant_id")
        np.testing.assert_allclose(totals["contribution"], scored.tables[AGE_GAPS]["predicted_age"])
    assert scored.tables[AGE_CONTRIBUTIONS].height == 40 * (6 if "contributions" in keys else 16)
    sizes = dict(scored.tables[AGE_IMPORTANCE].group_by("feature_set").agg(pl.sum("importance")).rows())
    assert sizes["mri"] > 8 * sizes["noise"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"column": "x"}, "one source"),
        ({"adapt_to": ["a", "a"]}, "'a' appears more than once"),
        ({"adjust": ["age"]}, "what the model predicts"),
        ({"adjust": {"other": ["sex"]}}, "not in `features`"),
        ({"train_on": ["a"], "adapt_to": ["a"]}, "in both"),
        ({"features": [], "column": "x", "permutations": 10}, "that cogspan trains"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        settings(**keys)


def test_what_does_not_affect_the_fit_does_not_refit():
    assert settings(name="other", adapt_to=["a"], permutations=9).for_training() == settings().for_training()
    assert settings(adjust=["sex"]).for_training() != settings().for_training()


def two_sites(name, odd, columns):
    site = np.repeat(["main", "odd"], [100 - odd, odd])
    factor = pl.Series(np.where(site == "odd", 1000, 1))
    return cohort(100, 1, name, site=site, change=lambda frame: frame.with_columns(pl.col(columns) * factor))


@pytest.mark.parametrize(("odd", "columns"), [(30, NAMES[2]), (3, NAMES)])
def test_a_site_in_other_units_is_not_scored_and_does_not_train(trained, odd, columns):
    away = two_sites("away", odd, columns)
    scored = score(trained, away, settings())
    assert scored.tables[AGE_GAPS]["participant_id"].equals(away.visits["participant_id"][:-odd])
    assert scored.tables[DATA_ISSUES]["reason"].str.contains("no score: at site odd of away, .* larger").sum() == odd
    assert not check(scored, "site_units")[0]
    with pytest.raises(Skipped, match=r"at site odd of away, .* larger than at site main"):
        train(away, settings())


def test_sites_may_differ_in_age_and_in_a_scanner_constant_but_not_in_a_confounds_unit():
    site, icv, model = np.repeat(["a", "b"], 40), np.linspace(1300, 1700, 80), settings(adjust=["voxel", "icv"])
    columns = {"site": site, "age": np.r_[np.linspace(6, 8, 40), np.linspace(70, 80, 40)]}
    sample = cohort(80, icv=icv, voxel=np.repeat([0.125, 1.2], 40), **columns)
    assert check(score(train(sample, model), sample, model), "site_units")[0]
    with pytest.raises(Skipped, match="at site b of home, 'icv' is about"):
        train(cohort(80, icv=icv * np.repeat([1, 1000], 40), voxel=[1.0] * 80, **columns), model)


def test_a_site_that_sent_gaps_for_predicted_ages_is_refused():
    age, site = np.linspace(50, 80, 60), np.tile(["a", "a", "b"], 20)
    sample = cohort(60, age=age, site=site, theirs=np.where(site == "a", age, 0) + 1.5)
    with pytest.raises(Skipped, match="far from the ages at site b"):
        train(sample, settings(features=[], column="theirs"))


def test_a_site_that_never_measures_a_feature_is_flagged(trained):
    def blank(frame):
        return frame.with_columns(pl.when(pl.int_range(40) >= 10).then(pl.col(NAMES[:2])))

    for site, is_passed in ((["a"] * 10 + ["b"] * 30, False), (["a", "b"] * 20, True)):
        found = check(score(trained, cohort(40, 1, "away", change=blank, site=site), settings()), "site_features")
        assert found[0] == is_passed
        assert is_passed or f"site a of away lacks '{NAMES[0]}', '{NAMES[1]}'" in found[1]
