import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from cogspan.expressions import evaluate
from cogspan.reserve import derived_inputs as derived
from cogspan.reserve.recipe import Recipe


def test_body_indices_meet_the_check_values():
    assert derived.absi(95, 80, 1.75) == pytest.approx(81.5697, abs=1e-4)
    assert derived.hip_index(102, 80, 1.75) == pytest.approx(99.2066, abs=1e-4)
    assert derived.waist_hip_index(95, 102, 80, 1.75) == pytest.approx(4.11974, abs=1e-5)
    assert derived.bmi(80, 2) == 20
    assert derived.pulse_pressure(140, 85) == 55


def test_score_conversions():
    assert_allclose(derived.amnart_45([12, 20, 30, 40, 50]), [10.164, 17.490, 26.906, 36.236, 45], atol=1e-3)
    assert_allclose(derived.moca_to_mmse([0, 17, 23, 30, 88, np.nan]), [6, 23, 28, 30, np.nan, np.nan])
    assert_allclose(derived.moca_to_mmse([1, 2, 17], "fasnacht"), [np.nan, 7, 24])
    assert derived.moca_to_mmse(11, list(range(31))) == 11
    with pytest.raises(derived.UnitError, match="31 scores"):
        derived.moca_to_mmse(11, [1, 2])


@pytest.mark.parametrize(
    ("waist", "weight", "height", "named"),
    [(95, 80, 175, "height_m"), (95, 176, 1.75, "weight_kg"), (37, 80, 1.75, "waist_cm"), (950, 80, 1.75, "waist_cm")],
)
def test_a_wrong_unit_is_refused(waist, weight, height, named):
    with pytest.raises(derived.UnitError, match=named):
        derived.absi(*(np.full(30, value) for value in (waist, weight, height)))


def test_one_impossible_value_gives_no_result_and_spoils_no_other():
    assert_allclose(derived.bmi([80, 80, 80], [2, 17.5, 2]), [20, np.nan, 20])


def test_expressions_can_call_them():
    rows = pl.DataFrame({"kg": [80.0, None], "cm": [200.0, 170.0], "moca": [17.0, 17.0]})
    assert evaluate(rows, "bmi(kg, cm / 100)").to_list() == [20, None]
    assert evaluate(rows, "moca_to_mmse(moca, 'fasnacht')").to_list() == [24, 24]
    assert evaluate(rows, f"moca_to_mmse(moca, {list(range(31))})").to_list() == [17, 17]


def test_the_papers_sets_work_out_only_what_is_missing():
    rows = pl.DataFrame({"mmse": [29.0, None, 99.0], "moca": [17.0, 17.0, None], "amnart": [50.0, 30.0, None]})
    taken = Recipe(["mmse", "amnart"], True, {"amnart50": "amnart"}).take(rows)
    assert taken.values["mmse"].to_list() == [29, 23, None]
    assert taken.impossible["mmse"].tolist() == [False, False, True]
    assert_allclose(taken.values["amnart"], [45, 26.906, np.nan], atol=1e-3)
