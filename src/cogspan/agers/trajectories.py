"""How each class's rate of change varies with age (Fili et al. 2025, eq. 29-31 and fig. 5)."""

import numpy as np
import polars as pl
from scipy.stats import norm

from cogspan.agers import tables
from cogspan.agers.equation import CLASSES, Array, Indices
from cogspan.agers.settings import AgersSettings
from cogspan.outcome import Outcome

_SLOPES = {"same_scale": ("slope", "first_level"), "paper": ("paper_slope", "first_score")}
_HUBER = 1.345
_FEWEST_AGES = 4
_FEWEST_PEOPLE = 10
# The paper's grid: 5,797 people over 16 years of age, in windows of about an eighth of an SD either side.
_PAPER_PEOPLE, _PAPER_AGES, _PAPER_WINDOW = 5797, 16, 0.125
_MOST_WINDOWS = 400


def robust_line(x: Array, y: Array, counts: Indices) -> tuple[float, float, float]:
    """Huber's (1973) M-estimate through means `y` of `counts` people each: intercept, gradient, the gradient's SE."""
    design, y = np.column_stack([np.ones(len(x)), x]) * np.sqrt(counts)[:, None], y * np.sqrt(counts)
    weights = np.ones(len(x))
    for _ in range(200):
        line = np.linalg.lstsq(design * np.sqrt(weights)[:, None], y * np.sqrt(weights))[0]
        residuals = y - design @ line
        limit = _HUBER * np.median(np.abs(residuals)) / norm.ppf(0.75)
        if limit <= 1e-12 * np.abs(y).max():
            return float(line[0]), float(line[1]), 0.0
        previous, weights = weights, limit / np.maximum(np.abs(residuals), limit)
        if np.abs(weights - previous).max() < 1e-10:
            break
    inside = np.mean(weights == 1)
    small_sample = 1 + 2 / len(x) * (1 - inside) / inside
    variance = (small_sample / inside) ** 2 * np.sum((weights * residuals) ** 2) / (len(x) - 2)
    return float(line[0]), float(line[1]), float(np.sqrt(variance * np.linalg.inv(design.T @ design)[1, 1]))


def add_trajectories(outcome: Outcome, scores: pl.DataFrame, settings: AgersSettings) -> None:
    """`scores` holds rows of `ager_scores`."""
    for kind, (slope, start) in _SLOPES.items():
        rows = scores.select("class", pl.col("age").floor(), slope=slope, start=start).drop_nulls()
        for name in CLASSES:
            _add_line(outcome, rows.filter(pl.col("class") == name), {"slope_kind": kind, "class": name})
        ages, starts, slopes = rows.select("age", "start", "slope").to_numpy().T
        grid = slope_grid(ages, starts, slopes, settings.grid_years, settings.grid_window)
        outcome.add(tables.AGER_SLOPE_GRID, [{"slope_kind": kind, **cell} for cell in grid])


def _add_line(outcome: Outcome, rows: pl.DataFrame, key: dict[str, str]) -> None:
    age, start, slope = rows.select("age", "start", "slope").to_numpy().T
    line: dict[str, object] = {**key, "n": len(age), "mean_slope": slope.mean() if len(age) else None}
    ages, positions, counts = np.unique(age, return_inverse=True, return_counts=True)
    if len(ages) < _FEWEST_AGES or len(age) < _FEWEST_PEOPLE:
        reason = f"a line needs {_FEWEST_PEOPLE} people with a slope and an age, of {_FEWEST_AGES} different ages"
        outcome.add(tables.AGER_SLOPE_LINES, [{**line, "reason": reason}])
        return
    means, years = np.bincount(positions, slope) / counts, ages - ages[0]
    intercept, gradient, error = robust_line(years, means, counts)
    start_score = start[age <= np.sort(age)[_FEWEST_PEOPLE - 1]].mean()
    fit = {"start_age": ages[0], "start_score": start_score, "intercept": intercept, "gradient": gradient}
    outcome.add(tables.AGER_SLOPE_LINES, [{**line, **fit, "gradient_se": error}])
    curve = {
        "fitted_slope": intercept + gradient * years,
        "score": start_score + intercept * years + gradient * years**2 / 2,
    }
    outcome.add(tables.AGER_CURVES, pl.DataFrame({**key, "age": ages, "n": counts, "mean_slope": means, **curve}))


def slope_grid(
    age: Array, start: Array, slope: Array, years: int | None = None, window: float | None = None
) -> list[dict[str, object]]:
    """The mean slope of people in each age band whose `start` is within `window` SDs of each of a row of scores.

    Unless they are given, both widths grow as the sample shrinks, so that cells hold about as many as the paper's.
    """
    if len(age) < _FEWEST_PEOPLE or not np.ptp(start):
        return []
    widening = max(1.0, np.sqrt(_PAPER_PEOPLE / len(age)))
    years = years or max(1, round(widening * (np.ptp(age) + 1) / _PAPER_AGES))
    reach = (window or _PAPER_WINDOW * widening) * start.std(ddof=1)
    step = max(reach, np.ptp(start) / _MOST_WINDOWS)
    centres = step * np.arange(np.floor(start.min() / step), np.ceil(start.max() / step) + 1)
    bands = age.min() + (age - age.min()) // years * years
    cells: list[dict[str, object]] = []
    for band in np.unique(bands):
        is_inside = np.abs(start[bands == band] - centres[:, None]) <= reach
        counts, totals = is_inside.sum(axis=1), is_inside @ slope[bands == band]
        cells += [
            {
                "age_from": band,
                "age_to": band + years,
                "score": centre,
                "half_width": reach,
                "n": n,
                "mean_slope": s / n,
            }
            for centre, n, s in zip(centres, counts, totals, strict=True)
            if n >= _FEWEST_PEOPLE
        ]
    return cells
