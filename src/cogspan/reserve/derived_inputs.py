"""The inputs that APPROX-CR works out from other measures, for Python and for a cohort's `derived:` expressions.

Each function checks units on its arguments as a whole, raising UnitError, and gives NaN for an impossible value.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cogspan.errors import suggestion
from cogspan.reserve.clinical import MEASURES, MOCA_TABLES, SOURCES

Array = NDArray[np.float64]
MocaTable = str | Sequence[float | None]

# Fewer values than this may be unusual people, so they are held only to what is possible.
FEWEST_FOR_A_MEDIAN = 20


class UnitError(ValueError):
    """A measure is in the wrong unit. The message is "the cause; the fix"."""


def check_unit(name: str, values: ArrayLike) -> None:
    """Raise UnitError unless these could be values of the clinical measure in its own unit."""
    measure, values = MEASURES[name], np.asarray(values, dtype=np.float64).ravel()
    values = values[~np.isnan(values)]
    low, high = measure.typical if len(values) >= FEWEST_FOR_A_MEDIAN else measure.possible
    if len(values) and not low <= np.median(values) <= high:
        raise UnitError(
            f"{name} ({measure.label}) is expected in {measure.unit}, but its median is not between {low:g} and "
            f"{high:g}; convert it to that unit, and declare any missing-value codes"
        )
    # Coded 1 and 2, the median can be right while every 1 is read as yes.
    if measure.possible == (0, 1) and len(values) >= FEWEST_FOR_A_MEDIAN and 2 in values and 0 not in values:
        raise UnitError(f"{name} ({measure.label}) is expected as {measure.unit}, but is coded 1 and 2; recode it")


def possible(name: str, values: ArrayLike) -> Array:
    """The values, with NaN for those that nobody can have."""
    values = np.asarray(values, dtype=np.float64)
    low, high = MEASURES[name].possible
    return np.where((values >= low) & (values <= high), values, np.nan)


def _crosswalk(moca: Array, table: MocaTable) -> Array:
    if isinstance(table, str) and table not in MOCA_TABLES:
        raise UnitError(f"there is no MoCA table '{table}'; {suggestion(table, MOCA_TABLES)}")
    mmse = np.array(MOCA_TABLES[table] if isinstance(table, str) else table, dtype=np.float64)
    if mmse.shape != (31,) or (mmse < 0).any() or (mmse > 30).any():
        raise UnitError("the MoCA table is not 31 scores from 0 to 30; list the MMSE for each MoCA from 0 to 30")
    return np.interp(moca, np.arange(31), mmse)


_FORMULAS: dict[str, Callable[..., Array]] = {
    "pulse_pressure": lambda systolic, diastolic: systolic - diastolic,
    "bmi": lambda weight, height: weight / height**2,
    "absi": lambda waist, weight, height: 10 * waist * weight ** (-2 / 3) * height ** (5 / 6),
    "hip_index": lambda hip, weight, height: hip * (weight / 73) ** -0.482 * (height / 1.66) ** 0.310,
    "waist_hip_index": lambda waist, hip, weight, height: waist / hip * weight**-0.25 * (100 * height) ** 0.5,
    "amnart": lambda x: np.minimum(0.789798 * x + 0.00556913 * x**2 - 0.0000666697 * x**3, 45),
}


def work_out(name: str, sources: Sequence[ArrayLike], moca_table: MocaTable = "monsell") -> Array:
    """An input from its `SOURCES`, row by row. Units are the caller's to check."""
    arguments = [possible(source, values) for source, values in zip(SOURCES[name], sources, strict=True)]
    return possible(name, _crosswalk(arguments[0], moca_table) if name == "mmse" else _FORMULAS[name](*arguments))


def _checked(name: str, *sources: ArrayLike, moca_table: MocaTable = "monsell") -> Array:
    for source, values in zip(SOURCES[name], sources, strict=True):
        check_unit(source, values)
    return work_out(name, sources, moca_table)


def pulse_pressure(systolic: ArrayLike, diastolic: ArrayLike) -> Array:
    """In mmHg."""
    return _checked("pulse_pressure", systolic, diastolic)


def bmi(weight_kg: ArrayLike, height_m: ArrayLike) -> Array:
    return _checked("bmi", weight_kg, height_m)


def absi(waist_cm: ArrayLike, weight_kg: ArrayLike, height_m: ArrayLike) -> Array:
    """Krakauer's A Body Shape Index times 1,000, as APPROX-CR takes it: about 81."""
    return _checked("absi", waist_cm, weight_kg, height_m)


def hip_index(hip_cm: ArrayLike, weight_kg: ArrayLike, height_m: ArrayLike) -> Array:
    """Hip circumference as it would be at 73 kg and 1.66 m."""
    return _checked("hip_index", hip_cm, weight_kg, height_m)


def waist_hip_index(waist_cm: ArrayLike, hip_cm: ArrayLike, weight_kg: ArrayLike, height_m: ArrayLike) -> Array:
    return _checked("waist_hip_index", waist_cm, hip_cm, weight_kg, height_m)


def moca_to_mmse(moca: ArrayLike, table: MocaTable = "monsell") -> Array:
    """By a named table, or by the MMSE for each MoCA from 0 to 30. A fractional score is interpolated."""
    return _checked("mmse", moca, moca_table=table)


def amnart_45(correct_of_50: ArrayLike) -> Array:
    """The 45-item score from the number correct of 50, by a cubic recovered from the published model's splits."""
    return _checked("amnart", correct_of_50)


SQL_FUNCTIONS = ("pulse_pressure", "bmi", "absi", "hip_index", "waist_hip_index", "moca_to_mmse", "amnart_45")
"""The functions that a `derived:` expression may call."""
