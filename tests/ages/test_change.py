import numpy as np
import pandas as pd
import pingouin
import polars as pl
import pytest

from cogspan.ages.change import intraclass_correlation, rates_of_ageing
from cogspan.ages.tables import AGE_RATES, AGE_RELIABILITY
from tests.ages.synthetic import check, measure, score, settings
from tests.support import sample_of


def trajectories(people, visits, slopes, rng):
    time = np.sort(rng.uniform(0, 8, (people, visits)), axis=1)
    gap = rng.normal(0, 5, (people, 1)) + slopes * time + rng.normal(0, 2, time.shape)
    return pl.DataFrame(
        {"person": np.repeat(np.arange(people), visits), "time": time.ravel(), "gap_corrected": gap.ravel()}
    )


def test_a_rate_is_one_plus_the_persons_own_slope():
    rows = trajectories(20, 4, 0.3, np.random.default_rng(0))
    for person, rate in rates_of_ageing(rows, 0.25).select("person", "rate").rows():
        own = rows.filter(person=person)
        assert rate == pytest.approx(1 + np.polyfit(own["time"], own["gap_corrected"], 1)[0])


@pytest.mark.parametrize("visits", [2, 4])
def test_standard_errors_give_five_percent_under_the_null(visits):
    rates = rates_of_ageing(trajectories(3000, visits, 0, np.random.default_rng(1)), 0.25)
    assert ((rates["rate"] - 1).abs() > 1.96 * rates["rate_se"]).mean() == pytest.approx(0.05, abs=0.012)


def test_too_few_people_give_a_rate_without_an_error():
    assert rates_of_ageing(trajectories(3, 2, 0, np.random.default_rng(1)), 0.0)["rate_se"].to_list() == [None] * 3


def test_intraclass_correlation_matches_pingouin():
    rng = np.random.default_rng(2)
    pair = rng.normal(size=(25, 1)) + rng.normal(0, 0.5, (25, 2))
    rows = pd.DataFrame({"person": np.repeat(range(25), 2), "scan": np.tile([0, 1], 25), "value": pair.ravel()})
    expected = pingouin.intraclass_corr(rows, "person", "scan", "value").iloc[0]
    found = intraclass_correlation(*pair.T)
    assert found["icc"] == pytest.approx(expected["ICC"])
    assert [found["icc_low"], found["icc_high"]] == pytest.approx(expected.iloc[-1], abs=0.006)


def test_planted_rates_and_rescans_reach_the_tables(trained):
    rng = np.random.default_rng(3)
    people, time = np.repeat(np.arange(200), 4), np.tile([0, 0.05, 4, 8], 200)
    start, pace = rng.uniform(30, 60, 200)[people], np.where(people < 100, 1, 2)
    features = measure(start + rng.normal(0, 5, 200)[people] + pace * time, rng, noise=0.06)
    visits = {"participant_id": [f"{p:03}" for p in people], "visit_id": np.tile(range(4), 200), "age": start + time}
    scored = score(trained, sample_of(visits, {"mri": features}, cohort="away"), settings())
    rates = scored.tables[AGE_RATES]["rate"]
    assert (rates[:100].mean(), rates[100:].mean()) == pytest.approx((1, 1.94), abs=0.12)
    assert scored.variables["m.rate"].to_list() == np.repeat(rates, 4).tolist()
    retest = scored.tables[AGE_RELIABILITY].filter(score="gap_corrected").row(0, named=True)
    assert retest["n"] == 200 and check(scored, "rescans_are_timed")[0]
    whole_years = sample_of(visits | {"age": np.floor(start + time)}, {"mri": features}, cohort="away")
    assert not check(score(trained, whole_years, settings()), "rescans_are_timed")[0]
    assert check(score(trained, whole_years.where(pl.col("time") == 0), settings()), "rescans_are_timed")[0]
    assert retest["icc"] == pytest.approx(25 / (25 + 1.3**2), abs=0.03)
