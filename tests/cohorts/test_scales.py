"""Units and shifts, between cohorts and between deliveries."""

import numpy as np
import polars as pl
import pytest

from cogspan.cohorts.scales import describe, mismatches, profile
from cogspan.state import state_from_bytes, state_to_bytes
from tests.cohorts.support import read, refusal


def measures(rng, n):
    return pl.DataFrame(
        {
            "hippocampus": rng.normal(4000, 400, n),
            "lesions": rng.lognormal(7, 1.2, n),
            "errors": rng.poisson(0.5, n).astype(float),
            "z": rng.normal(size=n),
        }
    )


@pytest.mark.parametrize("size", [1, 10, 300])
def test_another_unit_is_told_from_disease(size):
    rng = np.random.default_rng(size)
    known = state_from_bytes(state_to_bytes(profile(measures(rng, 300))))
    patients = measures(rng, size).with_columns(
        pl.col("hippocampus") * 0.6, pl.col("lesions") * 8, pl.col("errors") + 9, pl.col("z") - 3
    )
    assert mismatches(known, patients) == []
    (found,) = mismatches(known, measures(rng, size).with_columns(pl.col("hippocampus") / 1000))
    assert found.column == "hippocampus" and found.ratio == pytest.approx(0.001, rel=0.3)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_few_peoples_z_scores_may_be_next_to_zero(size):
    rng = np.random.default_rng(size)
    known, people = profile(pl.DataFrame(rng.normal(size=(100, 1000)))), pl.DataFrame(rng.normal(size=(size, 1000)))
    assert mismatches(known, people) == []
    assert len(mismatches(known, people * 10_000)) > 800


def test_tenths_and_skewed_measures():
    rng = np.random.default_rng(0)
    known = profile(measures(rng, 300))
    other = measures(rng, 300).with_columns(pl.col("hippocampus") * 10, pl.col("lesions") / 1000)
    assert describe(mismatches(known, other)).startswith("'hippocampus' is about 10 times larger, and 1 more")


def test_a_profile_holds_no_persons_value_and_ignores_order():
    columns = measures(np.random.default_rng(0), 101).with_columns(text=pl.lit("a"), empty=pl.lit(None, pl.Float64))
    assert profile(columns) == profile(columns.reverse())
    assert profile(columns)["columns"].keys() == {"hippocampus", "lesions", "errors", "z"}
    assert profile(columns.head(2)) == {"columns": {}}


TABLE = {"path": "*.csv", "columns": {"age": "age"}, "features": {"scan": "region.*"}}


def delivery(rng, first_id, n, ages=(50, 70), shift=0.0, unit=1):
    age = rng.uniform(*ages, n)
    regions = {f"region{k}": unit * (4000 - 25 * age + rng.normal(shift * 150, 150, n)) for k in range(20)}
    return pl.DataFrame({"id": first_id + np.arange(n), "age": age, **regions})


@pytest.mark.parametrize("size", [3, 60, 300])
def test_a_delivery_in_another_unit_is_refused(size, tmp_path):
    rng = np.random.default_rng(0)
    files = {"1.csv": delivery(rng, 0, 100), "2.csv": delivery(rng, 1000, size, unit=0.001)}
    message = str(refusal(tmp_path, files, TABLE))
    assert "1.csv" in message and "2.csv" in message and "another unit" in message and "19 more" in message
    scaled = {"path": "2.csv", "features": {"scan": {"match": "region.*", "divide_by": 0.001}}}
    assert read(tmp_path, {}, TABLE | {"path": "1.csv"}, TABLE | scaled).features["scan"]["region0"].min() > 1000


def test_a_delivery_with_ages_in_months_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    files = {"1.csv": delivery(rng, 0, 100), "2.csv": delivery(rng, 1000, 5).with_columns(pl.col("age") * 12)}
    assert "2.csv, line 2: the ages in 'age' are not in years" in str(refusal(tmp_path, files, TABLE))


@pytest.mark.parametrize("seed", range(5))
def test_a_software_shift_is_flagged_and_older_people_are_not(seed, tmp_path):
    rng = np.random.default_rng(seed)
    files = {"1.csv": delivery(rng, 0, 150), "2.csv": delivery(rng, 1000, 60, ages=(60, 85))}
    assert not read(tmp_path, files, TABLE).failed_checks
    found = read(tmp_path, {"3.csv": delivery(rng, 2000, 60, shift=0.8)}, TABLE)
    assert found.failed_checks["deliveries_agree"].startswith("In 3.csv")
    assert set(found.listed("shifted", "file")) == {("3.csv",)}


def test_a_delivery_that_lacks_columns(tmp_path):
    rng = np.random.default_rng(0)
    first, second = delivery(rng, 0, 20), delivery(rng, 100, 10)
    error = refusal(tmp_path, {"1.csv": first, "2.csv": second.rename({"age": "years"})}, TABLE)
    assert "2.csv: it lacks the column 'age'" in str(error)
    assert "lacks the features of 'scan'" in str(refusal(tmp_path, {"2.csv": second.select("id", "age")}, TABLE))
    found = read(tmp_path, {"2.csv": second.drop("region3")}, TABLE)
    assert "'region3'" in found.failed_checks["deliveries_have_same_columns"]
    assert len(found.listed("lacks a column")) == 10


def test_one_persons_file_is_no_delivery(tmp_path):
    files = {f"{n}.csv": {"id": n, "age": range(60, 66), "region": 1000 * 1.5**n + np.arange(6)} for n in range(10)}
    assert read(tmp_path, files, TABLE | {"visit": {"order_by": "age"}}).issues.is_empty()


def test_deliveries_with_one_feature_are_compared(tmp_path):
    rng = np.random.default_rng(0)
    files = {"1.csv": delivery(rng, 0, 100), "2.csv": delivery(rng, 1000, 60, shift=2)}
    assert "deliveries_agree" in read(tmp_path, files, TABLE | {"features": {"scan": ["region0"]}}).failed_checks
