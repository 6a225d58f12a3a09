"""Impossible values go, and merely unusual ones stay."""

import numpy as np
import pytest

from cogspan.cohorts.plausibility import Verdict, judge
from tests.cohorts.support import read, refusal

REAL = {
    "thickness": lambda rng, n: rng.normal(2.5, 0.2, n),
    "ventricles": lambda rng, n: rng.lognormal(9.5, 0.7, n),
    "lesions": lambda rng, n: rng.lognormal(7, 1.6, n),
    "lesions, mostly young": lambda rng, n: np.where(
        rng.random(n) < 0.8, rng.normal(1000, 150, n), rng.lognormal(8.3, 0.9, n)
    ),
    "zero-inflated": lambda rng, n: np.where(rng.random(n) < 0.9, 0, rng.lognormal(1, 1.2, n)),
    "counts": lambda rng, n: rng.negative_binomial(0.3, 0.1, n),
    "z-scores": lambda rng, n: rng.standard_t(4, n),
    "screening score": lambda rng, n: np.clip(30 - rng.lognormal(0.5, 1, n).round(), 0, 30),
    "seconds, capped": lambda rng, n: np.minimum(rng.lognormal(4.4, 0.5, n).round(), 300),
    "rating": lambda rng, n: rng.integers(-3, 4, n),
    "sum coding": lambda rng, n: rng.choice([-1, 1], n),
    "percent": lambda rng, n: (100 * rng.beta(20, 1, n)).round(),
    "difference": lambda rng, n: rng.normal(4, 2.5, n).round(),
    "dose": lambda rng, n: rng.choice([0, 100, 150, 200], n, p=[0.15, 0.3, 0.3, 0.25]),
    "days since baseline": lambda rng, n: np.where(np.arange(n) % 6, rng.integers(400, 700, n), 0),
    "Trails B minus A": lambda rng, n: (rng.lognormal(4.4, 0.4, n) - rng.lognormal(3.4, 0.3, n)).round(),
    "gain": lambda rng, n: rng.normal(10, 5, n).round(),
    "probability": lambda rng, n: rng.beta(0.2, 2, n),
}


@pytest.mark.parametrize("size", [30, 300, 20_000])
@pytest.mark.parametrize("shape", REAL)
def test_real_values_stay(shape, size):
    for seed in range(10):
        verdict = judge(REAL[shape](np.random.default_rng(seed), size).astype(float))
        assert verdict == Verdict(doubtful=verdict.doubtful)


def column_with(tmp_path, usual, odd, **source):
    values = [*usual, *odd]
    files = {"t.csv": {"id": range(len(values)), "x": np.array(values, float)}}
    return read(tmp_path, files, {"columns": {"x": {"column": "x", **source}}})


THICKNESS = np.random.default_rng(0).normal(2.5, 0.2, 200).round(3)
SCORES = np.random.default_rng(0).integers(0, 31, 200)


@pytest.mark.parametrize(
    ("usual", "odd", "words"),
    [
        (THICKNESS, [3e11, 6e15, -2e13], "orders of magnitude"),
        (THICKNESS, [254, 2543], "orders of magnitude"),
        (THICKNESS, [0.0025], "orders of magnitude"),
        (THICKNESS[:8], [1e12], "orders of magnitude"),
        (THICKNESS, [-999] * 150, "undeclared code"),
        (THICKNESS, [-1, 99], "undeclared code"),
        (SCORES, [88, 88, 88, 99, -9], "undeclared code"),
        (THICKNESS * 3000, [-999], "undeclared code"),
        (THICKNESS * 70, [0, 0], "undeclared code"),
    ],
)
def test_impossible_values_are_lost_and_listed(usual, odd, words, tmp_path):
    found = column_with(tmp_path, usual, odd)
    assert sorted(float(value) for *_, value in found.listed(words)) == sorted(odd)
    assert sorted(found.visits["x"].drop_nulls()) == sorted(usual)
    assert len(found.failed_checks) == 1


def test_what_may_be_real_is_kept_and_flagged(tmp_path):
    found = column_with(tmp_path, SCORES, [-4, -4])
    assert found.visits["x"].min() == -4
    assert len(found.listed("it is kept")) == 2 and "undeclared_codes" in found.failed_checks


def test_a_long_tail_is_kept_and_a_row_in_another_unit_is_not(tmp_path):
    psa = np.random.default_rng(0).lognormal(0, 0.6, 300).round(2)
    found = column_with(tmp_path, psa, [40, 600, 90_000])
    assert found.visits["x"].max() == 600
    assert found.listed("far above", "value") == [("600",)]
    assert found.listed("orders of magnitude", "value") == [("90000",)]


def test_a_declared_range_has_the_last_word(tmp_path):
    found = column_with(tmp_path, THICKNESS, [999, 5000], range=[0, 1000])
    assert found.visits["x"].max() == 999
    assert found.listed("outside the declared range", "value") == [("5000",)]


def test_two_units_in_one_column_are_refused(tmp_path):
    files = {"t.csv": {"id": range(200), "x": THICKNESS * np.repeat([1, 1000], [120, 80])}}
    assert "as if in two units" in str(refusal(tmp_path, files, {"features": {"f": ["x"]}}))


def test_ages_past_any_lifespan(tmp_path):
    found = read(tmp_path, {"t.csv": "id,age\na,99\nb,999\nc,-1\nd,104\n"}, {"columns": {"age": "age"}})
    assert found.rows("age") == [(99,), (None,), (None,), (104,)]
    assert len(found.listed("not between")) == 2


def test_an_age_of_zero_is_real_only_among_children(tmp_path):
    adults = read(tmp_path, {"t.csv": "id,age\na,0\nb,61\nc,74\n"}, {"columns": {"age": "age"}})
    assert adults.rows("age") == [(None,), (61,), (74,)] and adults.listed("age of 0") == [("a", "age", "0")]
    lifespan = read(tmp_path, {"t.csv": "id,age\na,0\nb,2\nc,74\n"}, {"columns": {"age": "age"}})
    assert lifespan.rows("age") == [(0,), (2,), (74,)]


def test_birth_years_in_the_wrong_century_are_refused(tmp_path):
    files = {"t.csv": "id,born,seen\na,01/02/45,2010-01-01\nb,01/02/50,2010-01-01\nc,01/02/75,2010-01-01\n"}
    table = {"columns": {"born": {"column": "born", "date_format": "%d/%m/%y"}, "seen": "seen"}}
    assert "are negative" in str(refusal(tmp_path, files, table, derived={"age": "years_between(born, seen)"}))
