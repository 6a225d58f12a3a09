"""Joins, repeated rows, visits, time and conditions."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.cohorts.support import read, refusal

AGE = {"columns": {"age": "age"}}
BY_WAVE = {"visit": "wave", "columns": {"age": "age"}}
VISITS = "id,wave,age\na,m12,61\na,bl,60\na,m120,70\nb,bl,80\n"


def test_rows_join_by_id_and_the_unmatched_are_listed_both_ways(tmp_path):
    files = {"t.csv": "id,age\n007,60\n008,70\nP9,80\n010,50\n", "scans.csv": "id,x\n11,4\np9,3\n8.0,2\nsub-7,1\n"}
    found = read(tmp_path, files, AGE, {"path": "scans.csv", "columns": {"x": "x"}})
    assert found.rows("participant_id", "visit_id", "age", "x") == [
        ("008", "1", 70, 2),
        ("010", "1", 50, None),
        ("11", "1", None, 4),
        ("P9", "1", 80, 3),
        ("sub-7", "1", 60, 1),
    ]
    assert found.issues.select("participant_id", "file", "reason").rows() == [
        ("010", "t.csv", "the visit has no matching row in scans.csv"),
        ("11", "scans.csv", "the visit has no matching row in t.csv"),
    ]


def test_tables_that_share_no_id_are_refused(tmp_path):
    files = {"t.csv": "id,age\n2,60\n", "scans.csv": "id,x\nIXI002-Guys,4\n"}
    assert "'2' against 'ixi002-guys'" in str(
        refusal(tmp_path, files, AGE, {"path": "scans.csv", "columns": {"x": "x"}})
    )


def test_repeats_collapse_and_disputes_lose_only_the_disputed_value(tmp_path):
    content = "id,age,site,x\na,60,North,1\na,60,north ,1\nb,70,North,2\nb,71,North,\n"
    found = read(tmp_path, {"t.csv": content}, {"columns": {"age": "age", "site": "site", "x": "x"}})
    assert found.rows("age", "site", "x") == [(60, "North", 1), (None, "North", 2)]
    assert found.issues.select("participant_id", "variable", "value").rows() == [("b", "age", "70"), ("b", "age", "71")]


def test_tables_that_disagree_lose_the_value(tmp_path):
    files = {"t.csv": "id,age\na,60\nb,70\nc,\n", "u.csv": "id,age\na,60\nb,75\nc,80\n"}
    found = read(tmp_path, files, AGE, AGE | {"path": "u.csv"})
    assert found.rows("age") == [(60,), (None,), (80,)]
    assert found.listed("disagree", "file", "value") == [("t.csv", "70"), ("u.csv", "75")]


def test_a_forgotten_visit_key_is_refused(tmp_path):
    rows = {"id": np.repeat(np.arange(10), 2), "age": np.arange(60, 80)}
    assert "say which visit each row is" in str(refusal(tmp_path, {"t.csv": rows}, AGE))


def test_a_table_without_visits_describes_the_person(tmp_path):
    files = {"t.csv": VISITS, "people.csv": "id,sex,age,x\na,F,60,1\nz,M,50,1\n"}
    found = read(tmp_path, files, BY_WAVE, {"path": "people.csv", "columns": {"sex": "sex"}})
    assert found.rows("visit_id", "time", "sex") == [
        ("bl", 0, "female"),
        ("m12", 1, "female"),
        ("m120", 10, "female"),
        ("bl", 0, None),
    ]
    assert found.listed("no visit in any other table", "participant_id") == [("z",)]
    for fixed in ({"columns": {"age": "age"}}, {"features": {"scan": ["x"]}}):
        assert "at which of them" in str(refusal(tmp_path, files, BY_WAVE, {"path": "people.csv", **fixed}))
    tables = ({"visit": "wave"}, {"path": "people.csv", "columns": {"first": "age"}})
    assert "rests on nothing that changes" in str(refusal(tmp_path, files, *tables, derived={"age": "first + 0"}))


def test_tables_for_one_visit_each_are_not_unmatched(tmp_path):
    files = {"t.csv": "id,age\na,60\nb,70\n", "u.csv": "id,age,x\na,62,1\n"}
    second = {"path": "u.csv", "visit": {"value": "OX"}, "columns": {"age": "age", "x": "x", "site": {"value": "Ox"}}}
    found = read(tmp_path, files, AGE | {"visit": {"value": 1}}, second)
    assert found.rows("visit_id", "time", "site") == [("1", 0, None), ("OX", 2, "Ox"), ("1", 0, None)]
    assert found.issues.is_empty()


def test_order_by_joins_tables_by_value_and_not_by_position(tmp_path):
    files = {
        "t.csv": "id,seen,age\na,2020-03-01,62\na,2018-01-15,60\na,,63\n",
        "u.csv": "id,day,x\na,1 March 2020,5\n",
    }
    tables = (
        AGE | {"visit": {"order_by": "seen"}},
        {"path": "u.csv", "visit": {"order_by": "day"}, "columns": {"x": "x"}},
    )
    found = read(tmp_path, files, *tables)
    assert found.rows("visit_id", "ordering_value", "x") == [("1", "2018-01-15", None), ("2", "2020-03-01", 5)]
    assert len(found.listed("cannot be placed")) == 1


def test_age_from_baseline_or_from_dates(tmp_path):
    files = {
        "t.csv": "id,wave,first,days,born,seen\na,1,60,0,1950-01-01,2010-01-01\na,2,60,1461,1950-01-01,2014-01-01\n"
    }
    table = {"visit": "wave", "columns": {name: name for name in ("first", "days", "born", "seen")}}
    for derived in ({"age": "first + time", "time": "days / 365.25"}, {"age": "years_between(born, seen)"}):
        found = read(tmp_path, files, table, derived=derived)
        assert found.rows("age", "time") == [(60, 0), (64, 4)]
    assert found.outcome.origins["age"].built_from == ("born", "seen")


@pytest.mark.parametrize(
    ("age", "time", "words"), [([0, 0, 0], [0, 2, 4], "stays the same"), ([0, 2, 4], [0, 24, 48], "not in years")]
)
def test_age_and_time_must_pass_together(age, time, words, tmp_path):
    rows = {"id": np.repeat(range(4), 3), "wave": [1, 2, 3] * 4, "age": 60 + np.tile(age, 4), "time": time * 4}
    table = {"visit": "wave", "columns": {"age": "age", "time": "time"}}
    assert words in str(refusal(tmp_path, {"t.csv": rows}, table))


def test_visits_that_time_cannot_order_fail_a_check(tmp_path):
    assert "visits_in_order" in read(tmp_path, {"t.csv": "id,wave,age\na,1,60\na,2,60\n"}, BY_WAVE).failed_checks
    assert not read(tmp_path, {"t.csv": VISITS}, BY_WAVE).failed_checks


def test_scans_join_the_nearest_visit_within_the_window(tmp_path):
    files = {
        "t.csv": "id,wave,seen,age\na,1,2020-01-01,60\na,2,2021-01-01,61\nb,1,2020-01-01,70\n",
        "mri.csv": "id,day,x\na,2019-12-01,1\na,2020-03-01,2\na,2020-10-20,3\nb,2020-12-01,4\n",
    }
    rule = {"nearest": "day", "to": "seen", "within_days": 90}
    tables = (
        {"visit": "wave", "columns": {"age": "age", "seen": "seen"}},
        {"path": "mri.csv", "visit": rule, "features": {"f": ["x"]}},
    )
    found = read(tmp_path, files, *tables)
    assert found.features["f"].drop("cohort").rows() == [("a", "1", 1), ("a", "2", 3)]
    assert found.visits["age"].to_list() == [60, 61, 70]
    assert found.visits["age_at_scan"].to_list() == pytest.approx([60 - 31 / 365.25, 61 - 73 / 365.25, None])
    assert found.listed("another scan is nearer") == [("a", None, "2020-03-01")]
    assert found.listed("no visit is within 90 days") == [("b", None, "2020-12-01")]


def test_scans_can_be_matched_by_a_derived_age(tmp_path):
    files = {"t.csv": "id,wave,months\na,1,720\na,2,744\n", "mri.csv": "id,old,x\na,61.9,1\n"}
    scans = {"path": "mri.csv", "visit": {"nearest": "old", "to": "age", "within_days": 60}, "columns": {"x": "x"}}
    found = read(
        tmp_path, files, {"visit": "wave", "columns": {"months": "months"}}, scans, derived={"age": "months / 12"}
    )
    assert found.visits["age_at_scan"].to_list() == pytest.approx([None, 61.9])


def test_a_null_reference_is_false_and_counted(tmp_path):
    found = read(tmp_path, {"t.csv": "id,cdr\na,0\nb,1\nc,\n"}, {"columns": {"cdr": "cdr"}}, reference="CDR = 0")
    assert found.rows("is_reference") == [(True,), (False,), (False,)]
    assert "NULL at 1," in found.failed_checks["reference_condition"]


def test_derived_variables(tmp_path):
    files = {"t.csv": "id,kg,cm\na,81,180\nb,70,0\n"}
    table = {"columns": {"kg": "kg", "cm": "cm"}, "features": {"body": {"variables": ["index", "kg"]}}}
    found = read(tmp_path, files, table, derived={"is_heavy": "index > 24", "index": "kg / (cm / 100) ^ 2"})
    assert found.rows("index", "is_heavy") == [(pytest.approx(25), 1), (None, None)]
    assert found.features["body"].columns[3:] == ["index", "kg"]
    assert found.listed("gives no value") == [("b", "index", None)]
    assert found.outcome.origins["is_heavy"].built_from == ("cm", "index", "kg")
    error = refusal(tmp_path, files, table, derived={"index": "bmi(kg, cm)"})
    assert "study.yaml: in the derived variable 'index'" in str(error)


def test_where_keeps_some_rows_and_lists_the_others(tmp_path):
    files = {"t.csv": "id,age,QC flag\na,60,pass\nb,70,fail\n"}
    found = read(tmp_path, files, AGE | {"where": "\"QC flag\" = 'pass'"})
    assert found.rows("participant_id") == [("a",)]
    assert found.listed("`where`", "participant_id") == [("b",)]


def test_a_pattern_does_not_take_the_ids_or_the_age_for_features(tmp_path):
    found = read(tmp_path, {"t.csv": "id,age,x\n1,60,2\n"}, AGE | {"features": {"all": ".*"}})
    assert found.features["all"].columns[3:] == ["x"]


@pytest.mark.parametrize("spelling", ["2", "002"])
def test_the_withdrawn_leave_no_trace(spelling, tmp_path):
    files = {"t.csv": "id,age,sex\n1,60,F\n2,700,9\n2,71,M\n", "u.csv": "id,x\nIXI001-HH,1\nIXI002-Guys,oops\n"}
    ids = {"column": "id", "pattern": r"IXI0*(\d+)"}
    tables = (
        {"columns": {"age": "age", "sex": "sex"}},
        {"path": "u.csv", "participant": ids, "features": {"f": ["x"]}},
    )
    found = read(tmp_path, files, *tables, withdrawn=[spelling])
    assert found.rows("participant_id") == [("1",)] and found.features["f"].height == 1
    assert found.issues.is_empty() and not found.failed_checks
    assert (
        "1 of the 2 ids" in read(tmp_path, {}, *tables, withdrawn=[spelling, "20"]).failed_checks["withdrawn_ids_found"]
    )
    assert "'IXI002-Guys' for '2'" in str(refusal(tmp_path, {}, *tables, withdrawn=["IXI002-Guys"]))


@pytest.mark.parametrize("seed", range(5))
def test_order_and_splitting_of_rows_change_nothing(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "id": np.repeat(np.arange(60), 2),
            "age": (np.repeat(rng.uniform(50, 80, 60), 2) + np.tile([0, 2], 60)).round(2),
            "site": rng.choice(["North", "north", "SOUTH"], 120),
            "x": np.where(np.arange(120) % 40 == 0, [1e12, -999, 2500] * 40, rng.normal(2.5, 0.2, 120)),
            "y": rng.normal(size=120),
        }
    )
    rows = pl.concat([rows, rows[:4], rows[10:13].with_columns(y=9.0)])
    table = {
        "path": "*.csv",
        "visit": {"order_by": "age"},
        "columns": {"age": "age", "site": "site"},
        "features": {"f": "[xy]"},
    }
    whole = read(tmp_path / "whole", {"t.csv": rows}, table)
    mixed = rows.sample(fraction=1, shuffle=True, seed=seed)
    files = {"c.csv": mixed[:2], "a.csv": mixed[2:70].select(reversed(rows.columns)), "b.csv": mixed[70:]}
    split = read(tmp_path / "split", files, table)
    assert whole.issues.height == 9
    assert_frame_equal(whole.visits, split.visits, check_exact=True)
    assert_frame_equal(whole.features["f"], split.features["f"], check_exact=True)
    assert_frame_equal(whole.issues.drop("file"), split.issues.drop("file").unique(), check_row_order=False)


def test_a_missing_code_does_not_number_a_visit(tmp_path):
    files = {"t.csv": "id,Days\na,-4.0\na,-7\na,0\na,400\n"}
    days = {"column": "DAYS", "missing": [-4], "range": [-5, 5000]}
    found = read(tmp_path, files, {"visit": {"order_by": "Days"}, "columns": {"days": days}})
    assert found.rows("visit_id", "days") == [("1", 0), ("2", 400)]


@pytest.mark.parametrize("order", [1, -1])
def test_per_person_holds_whichever_table_says_it(order, tmp_path):
    files = {"a.csv": "id,v,age,school\np,1,60,12\n", "b.csv": "id,v,age,school\np,2,62,\n"}
    sources = {"a.csv": {"column": "school", "per_person": True}, "b.csv": "school"}
    tables = [{"path": path, "visit": "v", "columns": {"age": "age", "school": s}} for path, s in sources.items()]
    assert read(tmp_path, files, *tables[::order]).rows("school") == [(12,), (12,)]


def test_an_age_places_rows_as_its_variable_reads_it(tmp_path):
    table = {"visit": {"order_by": "age"}, "columns": {"age": {"column": "age", "levels": {"89+": 90}}}}
    found = read(tmp_path, {"t.csv": "id,age\na,89+\na,85\nb,89+\n"}, table)
    assert found.rows("visit_id", "age") == [("1", 85), ("2", 90), ("1", 90)]
    scans = {
        "path": "scans.csv",
        "visit": {"nearest": "months", "to": "age", "within_days": 90},
        "columns": {"age_at_scan": {"column": "months", "divide_by": 12}},
    }
    found = read(tmp_path, {"scans.csv": "id,months\na,1020\n"}, table, scans)
    assert found.rows("age_at_scan") == [(85,), (None,), (None,)]
