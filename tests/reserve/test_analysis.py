import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.reserve import analysis
from cogspan.reserve.settings import ReserveSettings
from cogspan.reserve.tables import (
    PROXY_DESCRIPTIVES,
    PROXY_IMPORTANCE,
    PROXY_METRICS,
    PROXY_SHAP,
    PROXY_TUNING,
    RESERVE_CORRELATIONS,
    RESERVE_ESTIMATES,
    RESERVE_SCORES,
)
from cogspan.state import state_from_bytes, state_to_bytes
from cogspan.tables.core import CHECKS, DATA_ISSUES
from tests.reserve.synthetic import clinic
from tests.support import sample_of

OWN = ["mmse", "cdr_sum", "sex"]


def settings_for(**options):
    defaults = {"name": "cr", "memory": "memory", "brain": ["volume", "lesions"], "demographics": ["sex"]}
    return ReserveSettings(**{**defaults, "effort": "quick", "trials": 1, "tuning_folds": 3, **options})


def table(outcome, declared):
    return declared.conform(outcome.tables[declared])


def applied(outcome, visits, settings):
    return analysis.apply(state_from_bytes(state_to_bytes(outcome.fitted)), sample_of(visits), settings)


SETTINGS = settings_for(proxies={"minimal": "minimal", "full": "full", "own": OWN})


@pytest.fixture(scope="module")
def outcome():
    return analysis.run(sample_of(clinic(400)), SETTINGS)


def test_cognitive_inputs_predict_the_index_and_the_minimal_set_does_not(outcome):
    metrics = table(outcome, PROXY_METRICS)
    found = {row["predictor"]: row for row in metrics.filter(split="cross_fitted").iter_rows(named=True)}
    assert set(found) == {"minimal", "full", "own", "mean", "education", "word_reading"}
    assert found["full"]["r_latent"] > found["full"]["r"] > 0.6
    assert found["full"]["rmse"] < 0.8 * found["mean"]["rmse"]
    assert found["minimal"]["r_low"] < 0 < found["word_reading"]["r_low"]
    failed = table(outcome, CHECKS).filter(~pl.col("is_passed"))
    assert failed["check_name"].to_list() == ["proxy minimal beats the mean"]
    assert outcome.variables.columns[3:] == list(SETTINGS.yields())
    assert outcome.origins["cr.own"].built_from == tuple(sorted(OWN))
    assert "memory" in outcome.origins["cr"].built_from


def test_the_split_and_the_tuning_are_reported(outcome):
    parts = dict(table(outcome, PROXY_DESCRIPTIVES).filter(variable="absi").select("part", "n").rows())
    assert parts["training"] + parts["test"] == 400
    assert 75 < parts["test"] < 125
    assert table(outcome, PROXY_METRICS).filter(split="test")["n"].unique().to_list() == [parts["test"]]
    assert table(outcome, RESERVE_CORRELATIONS).filter(split="test").height == 15
    assert table(outcome, PROXY_TUNING).filter(proxy="full", fold=1)["n"].to_list() == [parts["training"]]


def test_shap_values_add_up_and_gain_finds_the_cognitive_inputs(outcome):
    totals = table(outcome, PROXY_SHAP).group_by("participant_id", score="proxy").agg(pl.col("shap").sum())
    joined = totals.join(table(outcome, RESERVE_SCORES), on=["participant_id", "score"])
    assert joined.height == 1200
    assert_allclose(joined["shap"], joined["value"], atol=1e-12)
    importance = table(outcome, PROXY_IMPORTANCE).filter(proxy="full")
    assert importance["gain"].sum() == pytest.approx(1)
    assert importance.sort("gain")["input"][-1] == "mmse"


def test_nobody_is_scored_by_a_model_that_saw_them():
    settings, is_him = settings_for(proxies={"own": OWN}, trials=2), pl.col("participant_id") == "p000007"
    visits = pl.concat([clinic(150).with_columns(visit_id=pl.lit(visit), time=float(visit)) for visit in "01"])
    changed = visits.with_columns(memory=pl.when(is_him).then(5.0).otherwise("memory"))
    before, after = (analysis.run(sample_of(rows), settings) for rows in (visits, changed))
    own = [outcome.variables.filter(is_him)["cr.own"].to_list() for outcome in (before, after)]
    assert own[0] == own[1]
    assert (before.variables["cr.own"] != after.variables["cr.own"]).mean() > 0.5
    # The same holds where he turns up in a cohort that shares ids.
    again = applied(
        after, changed.filter(is_him).with_columns(cohort=pl.lit("b"), person=pl.lit("a/p000007")), settings
    )
    assert again.variables["cr.own"].to_list() == own[0]


def test_row_order_and_workers_change_nothing():
    settings, visits = settings_for(proxies={"own": OWN}), clinic(120)
    first = analysis.run(sample_of(visits), settings)
    second = analysis.run(sample_of(visits.reverse()), settings, Compute(workers=2))
    assert_frame_equal(first.variables, second.variables, check_exact=True)
    assert state_to_bytes(first.fitted) == state_to_bytes(second.fitted)


def test_another_cohort_gets_the_index_and_an_external_check(outcome):
    visits = clinic(seed=1, cohort="b")
    external = applied(outcome, visits, SETTINGS)
    assert np.corrcoef(external.variables["cr"], visits["true_reserve"])[0, 1] > 0.9
    assert table(external, PROXY_METRICS).filter(split="external", predictor="full")["r"][0] > 0.6
    assert not table(external, RESERVE_SCORES)["is_out_of_fold"].any()


def test_a_cohort_without_mri_or_memory_gets_proxy_scores(outcome):
    assert SETTINGS.needs_to_apply().variables == ()
    visits = clinic(50, seed=1, cohort="b").drop("memory", "volume", "lesions", "waist_cm")
    nearly_nothing = visits.head(1).select("cohort", "age", "sex", participant_id=pl.lit("blank"))
    external = applied(outcome, pl.concat([visits, nearly_nothing], how="diagonal"), SETTINGS)
    scores = table(external, RESERVE_SCORES)
    assert set(scores["score"]) == {"minimal", "full", "own"}
    assert scores.filter(score="full")["missing_inputs"].to_list() == [2] * 50
    reasons = table(external, DATA_ISSUES).filter(participant_id="blank")["reason"].to_list()
    assert "no full score: fewer than 7 of its 19 inputs" in reasons


def test_an_input_never_missing_in_training_is_not_taken_as_extreme(outcome):
    visits = clinic(seed=1, cohort="b")
    whole, lacking = (applied(outcome, rows, SETTINGS).variables["cr.full"] for rows in (visits, visits.drop("mmse")))
    assert abs(whole.mean() - lacking.mean()) < 0.06


def test_an_input_that_one_cohort_lacks_does_not_mark_it():
    measured, unmeasured = clinic(400, 1, "a", 0.6), clinic(400, 2, "b", -0.6).drop("waist_cm", "hip_cm")
    settings = settings_for(proxies={"minimal": "minimal"})
    outcome = analysis.run(sample_of(pl.concat([measured, unmeasured], how="diagonal")), settings)
    by_cohort = outcome.variables.group_by("cohort").agg(pl.col("cr", "cr.minimal").mean()).sort("cohort")
    assert by_cohort["cr"].diff()[1] < -0.8
    assert abs(by_cohort["cr.minimal"].diff()[1]) < 0.1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (pl.col("volume") * 1000, "'volume' is about 1,000 times larger"),
        (pl.col("height_m") * 100, "expected in m"),
        (pl.col("weight_kg") * 2.2, "expected in kg"),
        ((1 + (pl.col("gds") > 3).cast(pl.Float64)).alias("memory_concern"), "coded 1 and 2"),
        (pl.col("volume").cast(pl.String), "volume was a number"),
    ],
)
def test_a_cohort_in_other_units_is_refused(outcome, change, reason):
    with pytest.raises(Skipped, match=reason):
        applied(outcome, clinic(seed=1, cohort="b").with_columns(change), SETTINGS)


def test_incomplete_people_count_and_every_gap_is_listed():
    number = pl.int_range(pl.len())
    visits = clinic(100).with_columns(
        pl.when(number >= 10).then(pl.col("volume", "lesions")), memory=pl.when(number < 95).then("memory"), mmse=None
    )
    outcome = analysis.run(sample_of(visits), settings_for(proxies={"own": ["mmse"]}))
    scores = table(outcome, RESERVE_SCORES)
    assert table(outcome, RESERVE_ESTIMATES)["n"][0] == 100
    assert scores["missing_inputs"].to_list() == [2] * 10 + [0] * 85
    assert scores["se"][0] > scores["se"][-1]
    assert table(outcome, DATA_ISSUES).height == 15
    assert table(outcome, CHECKS).select("check_name", "is_passed").rows() == [("proxy own gives scores", False)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"brain": []}, "needs a brain measure"),
        ({"memory": None}, "give `memory`"),
        ({"proxies": {"x": "ful"}}, "use 'full'"),
        ({"proxies": {"rri": ["age"]}}, "another name"),
        ({"reliabilities": {"volme": 0.9}}, "use 'volume'"),
        ({"clinical": {"msme": "x"}}, "use 'mmse'"),
        ({"demographics": ["volume"]}, "appears more than once"),
    ],
)
def test_mistakes_in_the_settings_are_explained(options, message):
    with pytest.raises(ValidationError, match=message):
        settings_for(**options)


@pytest.mark.parametrize(
    ("scanned", "tested_from", "reason"), [(36, 0, "36 people have an index"), (100, 100, "none of its inputs")]
)
def test_only_people_with_an_index_count_towards_a_proxy(scanned, tested_from, reason):
    number = pl.int_range(pl.len())
    visits = clinic(200).with_columns(
        pl.when(number < scanned).then(pl.col("volume", "lesions")),
        pl.when(number >= tested_from).then(pl.col("mmse", "gds")),
    )
    outcome = analysis.run(sample_of(visits), settings_for(proxies={"own": ["mmse", "gds"]}))
    assert outcome.variables.columns[3:] == ["cr"]
    assert reason in table(outcome, CHECKS)["detail"].item()


def test_an_input_that_only_unscanned_people_have_is_no_input():
    is_scanned = pl.int_range(pl.len()) < 100
    visits = clinic(150).with_columns(
        pl.when(is_scanned).then(pl.col("volume", "lesions")), pl.when(~is_scanned).then("cdr_sum")
    )
    outcome = analysis.run(sample_of(visits), settings_for(proxies={"own": OWN}))
    assert set(table(outcome, PROXY_IMPORTANCE)["input"]) == {"mmse", "sex"}
    check = table(outcome, CHECKS).filter(check_name="proxy own has all its inputs").row(0, named=True)
    assert not check["is_passed"]
    assert "training: cdr_sum" in check["detail"]
    assert table(outcome, PROXY_METRICS).filter(split="cross_fitted", predictor="own")["r"].item() > 0.4


@pytest.mark.parametrize("spread", [0.5, 1, 1.8])
def test_the_latent_correlation_holds_where_reserve_has_another_spread(outcome, spread):
    visits, rng = clinic(4000, seed=2, cohort="b"), np.random.default_rng(0)
    reserve = visits["true_reserve"].to_numpy()
    visits = visits.select(
        "cohort",
        "volume",
        "lesions",
        "sex",
        "mmse",
        memory=pl.col("memory") + (spread - 1) * reserve,
        amnart=25 + 4 * (0.6 * reserve + 0.8 * rng.normal(size=4000)),
    )
    found = table(applied(outcome, visits, SETTINGS), PROXY_METRICS).filter(predictor="word_reading").row(0, named=True)
    assert found["r"] < found["r_latent"] == pytest.approx(0.6, abs=0.04)


def test_levels_of_education_do_not_pass_for_years(outcome):
    levels = clinic(60, seed=1, cohort="b").with_columns(pl.col("education") // 5)
    external = applied(outcome, levels, SETTINGS)
    assert external.variables.columns[3:] == ["cr", "cr.own"]
    assert "education in years" in table(external, CHECKS).filter(check_name="proxy full gives scores")["detail"].item()
    settings = settings_for(proxies={"own": ["education", "mmse"]})
    assert "cr.own" not in analysis.run(sample_of(pl.concat([clinic(60), levels])), settings).variables
    assert "cr.own" in analysis.run(sample_of(levels), settings).variables


@pytest.mark.parametrize(("people", "verdicts"), [(1, []), (30, [False])])
def test_a_shifted_index_fails_a_check_that_never_shows_one_persons_score(outcome, people, verdicts):
    visits = clinic(people, seed=1, cohort="b").with_columns(pl.col("memory") - 2.5)
    checks = applied(outcome, visits, SETTINGS).tables.get(CHECKS, pl.DataFrame()).iter_rows(named=True)
    assert [check["is_passed"] for check in checks if "carries over" in check["check_name"]] == verdicts


@pytest.mark.parametrize(
    ("lacking", "is_passed"), [(["gds"], True), (["mmse", "cdr_sum", "cdr_memory", "ecog_memory", "ecog_total"], False)]
)
def test_a_cohort_without_the_inputs_that_matter_fails_a_check(outcome, lacking, is_passed):
    checks = table(applied(outcome, clinic(30, seed=1, cohort="b").drop(lacking), SETTINGS), CHECKS)
    check = checks.filter(check_name="proxy full has its main inputs here").row(0, named=True)
    assert check["is_passed"] == is_passed
    assert lacking[0] in check["detail"]
