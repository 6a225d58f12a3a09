"""Values that cannot be what their column measures, though no declared range says so.

Each rule asks for a gap between the suspect and all the other values, so that the far end of a long tail stays.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cogspan.readers.findings import FILE, Place

OLDEST = 125
UNDECLARED_CODES, IMPOSSIBLE = "undeclared_codes", "possible_values"
_REPEATED = [int(digit * count) for digit in "789" for count in (2, 3, 4, 5, 6)]
_JUST_BELOW = [nines - less for nines in (99, 999, 9999) for less in (1, 2, 3, 4)]
_LARGE = [*_REPEATED, *_JUST_BELOW, 666, 99.9, 99.99, 999.9, 999.99, 888.8]
CODES = np.unique([*_LARGE, *(-code for code in _LARGE), -66, -100, -1000])
"""What studies commonly write for a missing value, besides -1 to -9."""
_FEWEST = 5
_YOUNGEST = 5
"""A cohort with no one up to this age has no newborns either."""
_GAP, _GAP_IN_A_TAIL = 3, 30
"""A laboratory value such as PSA can really be ten times the next largest. A row in another unit is further off."""
_ROUNDING_NOISE = 1e-12


@dataclass
class Verdict:
    largest: float = np.inf
    smallest: float = 0
    """The sizes between which a value other than zero is possible."""
    largest_usual: float = np.inf
    """The size above which a value is suspect, though possible."""
    codes: list[float] = field(default_factory=list)
    doubtful: list[float] = field(default_factory=list)
    """Values that may be codes and may be real."""
    second_unit: float | None = None
    """The size from which on the values seem to be in another unit."""


def judge(values: np.ndarray) -> Verdict:
    """What a column's distribution says about its own values."""
    ordered = np.sort(values[np.isfinite(values)])
    starts, ends = np.searchsorted(ordered, CODES), np.searchsorted(ordered, CODES, "right")
    counts = {code: end - start for code, start, end in zip(CODES, starts, ends, strict=True) if end > start}
    rest = np.concatenate([ordered[start:end] for start, end in zip([0, *ends], [*starts, None], strict=True)])
    verdict = Verdict()
    if len(rest) < _FEWEST:
        return verdict
    if 2 * len(rest) >= len(ordered) or rest[-1] < 50:
        _judge_sizes(rest, verdict)
    rest = rest[np.searchsorted(rest, -verdict.largest) : np.searchsorted(rest, verdict.largest, "right")]
    if len(rest) >= _FEWEST:
        _judge_codes(rest, counts, verdict)
    return verdict


def _judge_sizes(ordered: np.ndarray, verdict: Verdict) -> None:
    sizes = ordered if ordered[0] >= 0 else np.sort(np.abs(ordered))
    sizes = sizes[np.searchsorted(sizes, _ROUNDING_NOISE) :]
    if (count := len(sizes)) < _FEWEST or sizes[-1] < 25 * sizes[0]:
        return
    low, middle, high = sizes[(count - 1) // 4], sizes[(count - 1) // 2], sizes[3 * (count - 1) // 4]
    steps = sizes[1:] / sizes[:-1]
    for at in np.flatnonzero(steps >= 25) + 1:
        sides = (sizes[:at], sizes[at:])
        if all(len(side) >= count / 10 and len(np.unique(side)) >= _FEWEST for side in sides) and all(
            side[len(side) * 3 // 4] / side[len(side) // 4] < steps[at - 1] ** (1 / 3) for side in sides
        ):
            verdict.second_unit = sizes[at] if at >= count / 2 else -sizes[at - 1]
            return
    is_sparse = count < 0.9 * len(ordered) or (high == low and high < 10)
    is_tight = not is_sparse and high < 1.5 * low
    # Eight standard deviations of the logarithms, as their upper half shows it: skew widens the limit.
    with np.errstate(over="ignore"):
        ceiling = middle * max(1000 if is_sparse else 50 if is_tight else 100, (high / middle) ** (8 / 0.674))

    def edge(gap: float) -> float:
        before_gap = sizes[:-1][(sizes[1:] > ceiling) & (steps >= gap)]
        return before_gap[0] * np.sqrt(_GAP) if len(before_gap) else np.inf

    verdict.largest_usual, verdict.largest = edge(_GAP), edge(_GAP if is_tight else _GAP_IN_A_TAIL)
    # Nothing is too small for a column that comes near zero or crosses it, and a whole number may be a poor score.
    is_one_sided = ordered[len(ordered) // 20] > 0
    if is_tight and is_one_sided and len(below := np.flatnonzero((sizes[:-1] < middle / 200) & (steps >= 10))):
        verdict.smallest = sizes[below[-1] + 1] / np.sqrt(_GAP)


def _judge_codes(rest: np.ndarray, counts: dict[float, int], verdict: Verdict) -> None:
    negatives = np.unique(rest[: np.searchsorted(rest, 0)]) if rest[0] >= -9 else np.array([np.nan])
    has_few_negatives = bool(np.isin(negatives, np.arange(-9, 0)).all())
    others = rest[np.searchsorted(rest, 0) :] if has_few_negatives else rest
    if len(others) < _FEWEST:
        return
    low, high = others[0], others[-1]
    for code, count in counts.items():
        gap = max(code - high, low - code)
        is_far = (gap > 2 * (high - low) or count >= 3) and abs(code) > 2 * max(abs(low), abs(high))
        if is_far or (code < 0 <= low and gap > 0) or (code < 0 and code < 5 * low):
            verdict.codes.append(code)
        elif code > 1.2 * high and count >= 3:
            verdict.doubtful.append(code)
    if has_few_negatives and len(negatives):
        # A rating from -2 to 2, or a difference that is seldom negative, runs through zero without a break.
        is_unbroken = negatives[0] == -len(negatives)
        if is_unbroken and high <= 10 * len(negatives) and low <= 1:
            return
        # A wide difference, such as Trails B minus A, is now and then below zero too, but seldom by the same amount.
        is_apart = low >= 2 and low - negatives[-1] > 2.5 * others.std()
        is_repeated = len(rest) - len(others) >= 3 * len(negatives)
        is_far_down = negatives[-1] <= -7 and (is_repeated or high <= -5 * negatives[-1])
        is_clear = is_apart or is_far_down or (is_repeated and low >= 2) or bool((others % 1 != 0).mean() > 0.9)
        (verdict.codes if is_clear else verdict.doubtful).extend(negatives)
    positive = others[np.searchsorted(others, 0, "right") :]
    if (
        low == 0
        and len(positive) >= max(20, 0.8 * len(others))
        and 2 * positive[0] > (usual := np.median(positive)) > 30
    ):
        # A height or a volume of 0 is no measurement. Up to 100 it could be a percentage, and where zeros are common
        # or the other values are few, a dose or the days since baseline.
        is_clear = usual > 100 and len(positive) >= 0.95 * len(others) and len(np.unique(positive)) >= 15
        (verdict.codes if is_clear else verdict.doubtful).append(0.0)


def without_impossible(values: pl.Series, typed: pl.Series, verdict: Verdict, place: Place) -> pl.Series:
    """`typed` has the values in the file's own unit, which is the one that was judged."""
    if (edge := verdict.second_unit) is not None:
        cause = f"column '{place.header}' holds two groups of values far apart, as if in two units"
        fix = "convert one group to the other's unit; if both are real, declare a `range` that holds them"
        place.refuse(typed, typed.abs() >= edge if edge > 0 else typed.abs().is_between(0, -edge, "right"), cause, fix)
        return values
    kept = typed
    if verdict.codes:
        kept = place.leave_out(kept, kept.is_in(verdict.codes), "the value looks like an undeclared code for missing")
    if verdict.doubtful:
        reason = "the value may be an undeclared code for missing; it is kept"
        place.flag(kept, kept.is_in([float(value) for value in verdict.doubtful]), reason)
    if verdict.codes or verdict.doubtful:
        place.findings.doubt(UNDECLARED_CODES, place.variable)
    if verdict.largest_usual < np.inf or verdict.smallest > 0:
        is_impossible = (kept != 0) & ~kept.abs().is_between(verdict.smallest, verdict.largest)
        kept = place.leave_out(kept, is_impossible, "the value is orders of magnitude from the rest of its column")
        place.flag(
            kept, kept.abs() > verdict.largest_usual, "the value is far above the rest of its column; it is kept"
        )
        place.findings.doubt(IMPOSSIBLE, place.variable)
    return values if kept is typed else values.set(kept.is_null(), None)


def as_age(ages: pl.Series, place: Place) -> pl.Series:
    """Ages in years. A file in which most are past any lifespan has another unit."""
    is_too_old = ages > OLDEST
    if is_too_old.any():
        measured = ages.is_not_null() & ~ages.is_in(CODES[CODES > 500].tolist())
        shares = place.rows.select(FILE, old=is_too_old.set(~measured, None))
        in_months = shares.select((pl.col("old").mean().over(FILE) > 0.5) & pl.col("old")).to_series()
        if in_months.sum() >= 2 or in_months.sum() == measured.sum():
            cause = (
                f"the ages in '{place.header}' are not in years: most are above {OLDEST}, as months or days would be"
            )
            place.refuse(ages, in_months, cause, "convert them, or give the column `divide_by: 12` for months")
    is_unborn = (ages < -9) & ~ages.is_in(CODES.tolist())
    if is_unborn.sum() > max(1, ages.count() / 10):
        fix = "put the birth date first in years_between, and write years with four digits: `%y` reads 45 as 2045"
        place.refuse(ages, is_unborn, f"many of the ages in '{place.header}' are negative", fix)
    if (is_zero := ages == 0).any() and (ages > 0).any() and not ages.is_between(0, _YOUNGEST, "right").any():
        ages = place.leave_out(ages, is_zero, "an age of 0 among much older people is a code for missing")
        place.findings.doubt(UNDECLARED_CODES, place.variable)
    return place.leave_out(ages, is_too_old | (ages < 0), f"the age is not between 0 and {OLDEST} years")
