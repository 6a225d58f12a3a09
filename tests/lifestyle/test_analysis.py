import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.lifestyle import tables
from cogspan.lifestyle.analysis import apply, run
from cogspan.lifestyle.settings import LifestyleSettings
from cogspan.sample import pool
from cogspan.state import state_from_bytes, state_to_bytes
from cogspan.tables.core import CHECKS, DATA_ISSUES
from tests.lifestyle import synthetic
from tests.support import sample_of

PRESET = {"alcohol": "units", "never_smoked": "smoking = 'never'", "activity": "hours"}


def settings(**changes):
    quick = {"name": "life", "classes": [1, 2, 3], "starts": 50, "finished_starts": 5, "bootstrap_draws": 20}
    return LifestyleSettings(**(quick | changes))


def check(outcome, name):
    return outcome.tables[CHECKS].row(by_predicate=pl.col("check_name") == name, named=True)


def chosen(outcome, table=tables.LIFESTYLE_FITS):
    return outcome.tables[table].filter("is_chosen")


def classes_of(outcome):
    return outcome.tables[tables.LIFESTYLE_SCORES].sort("cohort", "participant_id")["class"].cast(pl.Int64).to_numpy()


@pytest.fixture(scope="module")
def planted():
    panel, truth = synthetic.three_classes(people=300)
    visits = synthetic.as_visits(panel)
    scans = visits.filter(visit_id="5").with_columns(visit_id=pl.lit("mri"), age=80.0, y=None)
    return pl.concat([visits, scans], how="vertical_relaxed"), truth + 1


@pytest.fixture(scope="module")
def outcome(planted):
    return run(sample_of(planted[0]), settings(score="y"))


@pytest.fixture
def habits():
    rows = [
        ("a", "1", 50, 7.0, "never", 2.5),
        ("a", "2", 55, 7.5, "never", 2.4),
        ("a", "3", 60, None, "never", 0.0),
        ("a", "mri", 70, None, None, None),
        ("b", "1", 50, 20.0, "former", 5.0),
        ("b", "2", 55, 0.0, None, 5.0),
    ]
    return sample_of(
        pl.DataFrame(rows, ["participant_id", "visit_id", "age", "units", "smoking", "hours"], orient="row")
    )


def test_the_preset_counts_behaviours_and_an_unanswered_one_is_missing(habits):
    chosen_settings = settings(preset=PRESET)
    outcome = run(habits, chosen_settings)
    variables = outcome.variables
    assert set(chosen_settings.yields()) == set(variables.columns[3:]) == set(outcome.origins)
    assert variables["life.index"].to_list() == [3, 1, None, None, 1, None]
    assert variables["life"].to_list() == [2, 2, 2, 2, None, None]
    assert variables["life.activity"].to_list() == pytest.approx([1 / 3] * 4 + [1, 1])
    assert variables["life.alcohol.amount"].to_list() == [7.25] * 4 + [10, 10]
    assert variables["life.class"].is_null().all()
    assert "No growth model" in check(outcome, "distinct_classes")["detail"]

    whole = np.array([[-7, 1, 2.5], [-7.5, 1, 2.4], [-20, 0, 5]])
    z_scores = (whole - whole.mean(axis=0)) / whole.std(axis=0, ddof=1)
    assert variables["life.continuous"][0] == pytest.approx(z_scores[:2].mean())
    listed = outcome.tables[DATA_ISSUES].select("participant_id", "visit_id", "variable").rows()
    assert {("a", "3", "alcohol"), ("a", "mri", None), ("b", "2", "never_smoked"), ("b", "1", "life")} <= set(listed)


def test_someone_who_becomes_a_never_smoker_is_flagged(habits):
    assert check(run(habits, settings(preset=PRESET)), "never_smoked_is_consistent")["is_passed"]
    changed = sample_of(habits.visits.with_columns(pl.col("smoking").fill_null("never")))
    assert not check(run(changed, settings(preset=PRESET)), "never_smoked_is_consistent")["is_passed"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"score": "smoking"}, "categorical"),
        ({"behaviours": {"sober": "units"}}, "not a condition"),
        ({"behaviours": {"sober": "smoking < 3"}}, "behaviour 'sober'"),
        ({"score": "units", "min_waves": 4}, "nobody has the 4 waves"),
    ],
)
def test_unusable_inputs_are_skipped_with_a_reason(habits, changes, reason):
    with pytest.raises(Skipped, match=reason):
        run(habits, settings(**changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "either `score`"),
        ({"score": "y", "preset": PRESET}, "either `score`"),
        ({"behaviours": {"class": "a = 1"}}, "rename"),
        ({"behaviours": {"sober": "a ="}}, "not a valid expression"),
        ({"score": "y", "amounts": {"sober": {"variable": "a", "better": "lower"}}}, "no behaviour"),
        ({"score": "y", "bootstrap_draws": 19}, "at least 20"),
    ],
)
def test_incoherent_settings_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        settings(**changes)


def test_classes_and_posteriors_hold_at_a_later_visit(planted, outcome):
    scans = outcome.variables.filter(visit_id="mri")
    assert (scans["life.class"].cast(pl.Int64).to_numpy() == planted[1]).mean() > 0.95
    assert scans.select(pl.sum_horizontal(f"life.class.p_{k}" for k in "123")).to_numpy() == pytest.approx(1)
    assert outcome.tables[tables.LIFESTYLE_POSTERIORS].height == 900
    assert chosen(outcome).select("classes", "parameters", "is_replicated").row(0) == (3, 16, True)
    for table, rows in outcome.tables.items():
        assert table.conform(rows).height == rows.height


def test_the_bands_cover_the_planted_curves(outcome):
    curves = chosen(outcome, tables.LIFESTYLE_CURVES)
    coefficients = synthetic.CURVES[curves["class"].cast(pl.Int64).to_numpy() - 1]
    truth = pl.Series((coefficients * np.vander((curves["age"].to_numpy() - 53) / 10, 3, increasing=True)).sum(axis=1))
    assert ((curves["low"] < truth) & (truth < curves["high"])).mean() > 0.85
    assert (curves["high"] - curves["low"]).max() < 0.25


def test_workers_change_nothing(planted, outcome):
    parallel = run(sample_of(planted[0].reverse()), settings(score="y"), Compute(workers=2))
    for table, rows in outcome.tables.items():
        assert_frame_equal(rows, parallel.tables[table], check_exact=True)


def test_class_one_is_the_least_favourable_when_lower_is_better(planted, outcome):
    lower = run(sample_of(planted[0]), settings(score="y", better="lower"))
    assert np.array_equal(classes_of(lower), 4 - classes_of(outcome))
    assert_frame_equal(lower.variables.select(p="life.class.p_1"), outcome.variables.select(p="life.class.p_3"))
    assert chosen(lower, tables.LIFESTYLE_CLASSES).sort("class")["intercept"].is_sorted(descending=True)


def test_standardising_removes_a_changed_questionnaire(planted):
    changed = planted[0].with_columns(y=pl.when(visit_id="5").then(10 * pl.col("y") + 4).otherwise("y"))
    first, second = (run(sample_of(rows), settings(score="y", standardise=True)) for rows in (planted[0], changed))
    assert chosen(first)["log_likelihood"].item() == pytest.approx(chosen(second)["log_likelihood"].item())
    assert (classes_of(second) == planted[1]).mean() > 0.95


def test_own_age_takes_out_differences_in_age(planted):
    older = pl.Series(np.random.default_rng(0).uniform(-10, 10, 300)).gather(
        planted[0]["participant_id"].rank("dense") - 1
    )
    visits = planted[0].with_columns(age=pl.col("age") + older).with_columns(y=pl.col("y") - pl.col("age") / 10)
    outcome = run(sample_of(visits), settings(score="y", time_metric="own_age"))
    assert (classes_of(outcome) == planted[1]).mean() > 0.95


def test_without_classes_the_cumulative_score_stands():
    sample = sample_of(synthetic.as_visits(synthetic.one_class("correlation 0.5", 0, people=200, missing=0)))
    outcome = run(sample, settings(score="y", classes=[2]))
    assert chosen(outcome).select("classes", "has_random_effects").row(0) == (1, True)
    assert "no distinct classes" in check(outcome, "distinct_classes")["detail"]
    for variables in (outcome.variables, apply(outcome.fitted, sample, settings(score="y")).variables):
        assert variables["life.class"].is_null().all()
        assert variables["life"].to_numpy() == pytest.approx(sample.visits.select(pl.mean("y").over("person"))["y"])


def test_two_waves_get_lines_and_a_thin_wave_is_left_out(planted):
    thin = (pl.col("visit_id") == "3") & (pl.col("participant_id") < "p00005")
    visits = planted[0].filter(pl.col("visit_id").is_in(["1", "5"]) | thin)
    outcome = run(sample_of(visits), settings(score="y", classes=[2]))
    assert outcome.tables[tables.LIFESTYLE_FITS].select("curve", "parameters").rows()[-1] == ("linear", 7)
    assert outcome.tables[tables.LIFESTYLE_WAVES]["wave"].to_list() == ["1", "5"]
    assert not check(outcome, "curve_identified")["is_passed"]
    listed = outcome.tables[DATA_ISSUES].filter(pl.col("reason").str.contains("fewer than 20 people"))
    assert listed.height == visits.filter(thin)["y"].count()


def test_young_newcomers_cannot_turn_the_curves_round(planted):
    def with_newcomers(wave, **changes):
        young = planted[0].filter(visit_id=wave).with_columns(pl.col("participant_id") + "n", pl.col("age") - 12)
        return run(sample_of(pl.concat([planted[0], young])), settings(score="y", classes=[1], **changes))

    assert "wave 2 comes after wave 1" in check(with_newcomers("2"), "distinct_classes")["detail"]
    assert not check(with_newcomers("3"), "wave_ages_follow_people")["is_passed"]
    assert CHECKS not in with_newcomers("2", time_metric="own_age").tables


def test_a_score_that_never_changes_gets_no_growth_model(planted):
    constant = planted[0].with_columns(pl.col("y").mean().over("participant_id"))
    outcome = run(sample_of(constant), settings(score="y"))
    assert "wave 2 repeats wave 1" in check(outcome, "distinct_classes")["detail"]
    assert tables.LIFESTYLE_FITS not in outcome.tables


def test_waves_without_ages_or_times_keep_the_cumulative_score(planted):
    outcome = run(
        sample_of(planted[0].with_columns(pl.lit(None, pl.Float64).alias(n) for n in ("age", "time"))),
        settings(score="y"),
    )
    assert "map or derive `time`" in check(outcome, "distinct_classes")["detail"]
    assert outcome.variables["life"].count() > 0


def test_visits_with_dates_for_ids_need_a_wave(planted, outcome):
    visits = planted[0].with_columns(phase="visit_id", visit_id=pl.int_range(pl.len()))
    assert "`wave`" in check(run(sample_of(visits), settings(score="y")), "distinct_classes")["detail"]
    repeats = visits.filter(phase="2").with_columns(pl.col("visit_id") + 9000, pl.col("age") + 0.1, pl.col("y") + 9)
    named = run(sample_of(pl.concat([visits, repeats])), settings(score="y", wave="phase"))
    assert_frame_equal(named.tables[tables.LIFESTYLE_SCORES], outcome.tables[tables.LIFESTYLE_SCORES])


def test_a_fit_places_another_cohort_within_its_ages(planted, outcome):
    fitted = state_from_bytes(state_to_bytes(outcome.fitted))
    assert_frame_equal(apply(fitted, sample_of(planted[0]), settings(score="y")).variables, outcome.variables)

    panel, truth = synthetic.three_classes(seed=1, people=200, missing=0)
    other = synthetic.as_visits(panel).filter(pl.col("visit_id") > "2").with_columns(pl.col("visit_id") + "b")
    assert (classes_of(apply(fitted, sample_of(other), settings(score="y"))) == truth + 1).mean() > 0.9
    aged = apply(fitted, sample_of(other.with_columns(pl.col("age") + 20)), settings(score="y"))
    assert aged.variables["life.class"].is_null().all() and aged.variables["life"].is_not_null().all()
    assert not check(aged, "classes_applied")["is_passed"]


def test_a_fit_is_not_applied_silently_to_another_scale(outcome):
    other = synthetic.as_visits(synthetic.three_classes(seed=1, people=200)[0])

    def applied(factor):
        return apply(outcome.fitted, sample_of(other.with_columns(pl.col("y") * factor)), settings(score="y"))

    assert check(applied(1), "classes_suit_cohort")["is_passed"]
    assert not check(applied(2), "classes_suit_cohort")["is_passed"]
    with pytest.raises(Skipped, match=r"'y' is about .* times larger"):
        applied(60)


def test_pooled_cohorts_keep_their_own_waves(planted):
    panel, truth = synthetic.three_classes(seed=1, people=150)
    other = sample_of(synthetic.as_visits(panel), cohort="twin")
    outcome = run(pool([sample_of(planted[0]), other]), settings(score="y"))
    assert outcome.tables[tables.LIFESTYLE_WAVES].height == 10
    assert (classes_of(outcome) == np.r_[planted[1], truth + 1]).mean() > 0.95


def test_a_visit_held_by_two_cohorts_counts_once(habits):
    again = sample_of(habits.visits.filter(visit_id="1").with_columns(cohort=pl.lit("twin")))
    outcome = run(pool([habits, again]), settings(preset=PRESET))
    scores = outcome.tables[tables.LIFESTYLE_SCORES].sort("cohort", "participant_id")
    assert scores.select("waves", "cumulative").rows() == [(2, 2), (1, None)] * 2
    assert outcome.tables[DATA_ISSUES].filter(cohort="twin").height == 2


def test_framingham_shows_no_distinct_classes(shared):
    columns = {"participant_id": "RANDID", "visit_id": "PERIOD", "age": "AGE", "smokes": "CURSMOKE", "bmi": "BMI"}
    visits = pl.read_csv(shared / "data/framingham/framingham.csv", null_values="NA", infer_schema_length=None)
    behaviours = {"not_smoking": "smokes = 0", "healthy_weight": "bmi < 25", "normal_pressure": "systolic < 130"}
    outcome = run(sample_of(visits.select(**columns, systolic="SYSBP")), settings(behaviours=behaviours))
    assert chosen(outcome)["classes"].item() == 1
    assert "2 classes: entropy is 0.73" in chosen(outcome)["reason"].item()
