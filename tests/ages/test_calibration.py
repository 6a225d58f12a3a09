import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics

from cogspan.ages.accuracy import accuracy
from cogspan.ages.calibration import Calibration
from cogspan.ages.tables import AGE_GAPS, MODEL_METRICS, MODEL_TRAINING
from cogspan.errors import Skipped
from tests.ages.synthetic import check, cohort, gaps, score, settings, train


def predictions(n, rng, slope=0.6, curve=0.0, widening=0.0):
    age = rng.uniform(20, 80, n)
    return age, 20 + slope * age + curve * (age - 50) ** 2 + rng.normal(0, 3 + widening * (age - 20))


def test_accuracy_matches_scikit_learn_and_scipy():
    age, predicted = predictions(80, np.random.default_rng(0))
    found, pearson = accuracy(age, predicted), stats.pearsonr(age, predicted)
    assert found.mae == pytest.approx(metrics.mean_absolute_error(age, predicted))
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(age, predicted))
    assert found.r2 == pytest.approx(metrics.r2_score(age, predicted))
    assert (found.r, found.r_low, found.r_high) == pytest.approx((pearson.statistic, *pearson.confidence_interval()))
    assert found.beats_mean


def test_chance_seldom_beats_the_mean_and_a_constant_has_no_r():
    rng = np.random.default_rng(0)
    assert np.mean([accuracy(rng.normal(size=60), rng.normal(0, 0.1, 60)).beats_mean for _ in range(500)]) < 0.04
    assert accuracy([1, 2, 3, 4], [2, 2, 2, 2]).r is None


@pytest.mark.parametrize(("correction", "terms"), [("linear", 2), ("quadratic", 3)])
def test_corrected_gaps_are_least_squares_residuals(correction, terms):
    age, predicted = predictions(150, np.random.default_rng(1), curve=0.01)
    expected = sm.OLS(predicted - age, np.vander(age, terms)).fit().resid
    np.testing.assert_allclose(Calibration.fit(age, predicted).corrected(age, predicted, correction), expected)


def test_rescaling_is_boyles_formula_and_refuses_a_flat_slope():
    age, predicted = predictions(150, np.random.default_rng(1))
    slope, intercept = np.polyfit(age, predicted, 1)
    calibration = Calibration.fit(age, predicted)
    assert (calibration.slope, calibration.intercept) == pytest.approx((slope, intercept))
    np.testing.assert_allclose(calibration.corrected(age, predicted, "rescale"), (predicted - intercept) / slope - age)
    with pytest.raises(Skipped, match="correction: linear"):
        Calibration.fit(*predictions(150, np.random.default_rng(1), slope=0.1)).require("rescale")


def test_z_and_percentile_hold_at_every_age():
    rng = np.random.default_rng(2)
    calibration = Calibration.fit(*predictions(3000, rng, curve=0.01, widening=0.1))
    age, predicted = predictions(30_000, rng, curve=0.01, widening=0.1)
    scores = calibration.scores(age, predicted, "linear")
    for band in (age < 35, (age > 42) & (age < 58), age > 65):
        assert scores["z"][band].mean() == pytest.approx(0, abs=0.12)
        assert scores["z"][band].std() == pytest.approx(1, abs=0.08)
        assert (scores["percentile"][band] > 90).mean() == pytest.approx(0.1, abs=0.025)


def test_intervals_cover_even_from_twenty_people():
    rng = np.random.default_rng(3)
    covered = []
    for _ in range(300):
        calibration, (age, predicted) = Calibration.fit(*predictions(20, rng)), predictions(50, rng)
        scores = calibration.scores(age, predicted, "linear")
        covered.append(np.mean((scores["predicted_age_low"] <= age) & (age <= scores["predicted_age_high"])))
    assert np.mean(covered) == pytest.approx(19 / 21, abs=0.015)


def test_a_planted_effect_survives_and_the_age_trend_does_not(trained):
    extra = np.repeat([0, 6], 500)
    scored = score(trained, cohort(1000, 1, "away", extra_years=extra, is_reference=extra == 0), settings())
    rows = scored.tables[AGE_GAPS]
    corrected = rows["gap_corrected"].to_numpy()
    assert corrected[500:].mean() - corrected[:500].mean() == pytest.approx(6 * 0.94, abs=0.9)
    assert abs(np.corrcoef(rows["age"][:500], corrected[:500])[0, 1]) < 0.15
    assert scored.tables[MODEL_METRICS]["coverage"][0] == pytest.approx(0.9, abs=0.05)
    assert scored.variables["m"].to_list() == rows["gap_corrected"].to_list()
    assert scored.variables.columns[3:] == list(settings().yields())
    assert scored.origins["m"].trained_on == ("home",)


def test_an_age_from_elsewhere_gets_the_same_corrections():
    age, predicted = predictions(300, np.random.default_rng(4))
    sample, model = cohort(300, age=age, pyment=predicted), settings(features=[], column="pyment")
    trained = train(sample, model)
    rows = gaps(trained, sample, model)
    assert trained.tables[MODEL_TRAINING]["bias_slope"][0] == pytest.approx(0.6, abs=0.03)
    np.testing.assert_array_equal(rows["predicted_age"], predicted)
    assert abs(np.corrcoef(age, rows["gap_corrected"])[0, 1]) < 0.03
    assert rows["z"].std() == pytest.approx(1, abs=0.05)


def test_an_age_from_elsewhere_is_not_called_corrected_without_reference_people():
    age, predicted = predictions(50, np.random.default_rng(4))
    sample = cohort(50, age=age, pyment=predicted, pad=predicted - age, is_reference=[False] * 50)
    model = settings(features=[], column="pyment")
    with pytest.raises(Skipped, match="correction: none"):
        score(train(sample, model), sample, model)
    model = settings(features=[], column="pyment", correction="none")
    assert not check(score(train(sample, model), sample, model), "calibrated")[0]
    model = settings(features=[], column="pad", correction="none")
    with pytest.raises(Skipped, match="not a gap"):
        score(train(sample, model), sample, model)
