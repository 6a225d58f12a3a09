"""Whether columns are on the scale of those that a fit was made on.

A site, a scanner or a disease moves a measure by a few of its spreads, and seldom by a factor of two. Another unit
moves it by a factor of ten or more, and the two sets of values then do not overlap.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cogspan.state import State

MIN_PROFILED = 5
"""A column with fewer values than this has no profile."""
_FACTOR = 6.0
_LOOSE_FACTOR = 50.0
_FEW = 5
_REACHES_ZERO = 0.25
"""The spread past which a column may come near zero. A column that is centred on zero has about 0.44."""


@dataclass(frozen=True)
class Mismatch:
    column: str
    ratio: float
    """The size of the new values over that of the profiled ones."""

    @property
    def size(self) -> str:
        factor = max(self.ratio, 1 / self.ratio)
        return f"about {float(f'{factor:.2g}'):,.10g} times {'larger' if self.ratio > 1 else 'smaller'}"

    def __str__(self) -> str:
        return f"'{self.column}' is {self.size}"


def profile(columns: pl.DataFrame) -> State:
    """For each numeric column, the centre and spread of the logarithms of its sizes. Zeros have no unit, and no say.

    Both are rounded means of many values, so that neither is one person's.
    """
    summaries = {}
    for values in columns.iter_columns():
        if len(sizes := _log_sizes(values)) >= MIN_PROFILED:
            centre, spread = _centre_and_spread(sizes)
            summaries[values.name] = [round(centre, 3), round(spread, 3), _is_score(values)]
    return {"columns": summaries}


def mismatches(profile: State, columns: pl.DataFrame) -> list[Mismatch]:
    """The columns that look as if they were in another unit. Those without a profile or without values pass."""
    known = profile["columns"]
    found = []
    for name in sorted(known.keys() & set(columns.columns)):
        if not len(sizes := _log_sizes(columns[name])):
            continue
        (their_centre, their_spread, is_score), (centre, spread) = known[name], _centre_and_spread(sizes)
        # Among a thousand z-scores, some of anyone's are next to zero.
        if len(sizes) == 1 and centre < their_centre and their_spread > _REACHES_ZERO:
            continue
        distance = abs(centre - their_centre)
        # One patient can be at a tenth of the usual value, and a group can make ten errors where others make one.
        is_loose = len(sizes) < _FEW or (is_score and min(centre, their_centre) < 1 and _is_score(columns[name]))
        spreads = spread + their_spread
        # Skewed measures overlap even in mm³ and mL, so past a factor of 300 one spread each is enough.
        apart = min(2 * spreads, max(2.5, spreads)) + 4 * their_spread / np.sqrt(len(sizes))
        if distance > max(apart, np.log10(_LOOSE_FACTOR if is_loose else _FACTOR)):
            found.append(Mismatch(name, float(10 ** np.clip(centre - their_centre, -300, 300))))
    return found


def describe(found: list[Mismatch]) -> str:
    """The start of a reason: what differs, with no one's value."""
    others = f", and {len(found) - 1} more are on another scale too" if len(found) > 1 else ""
    return f"{found[0]}{others}"


def _is_score(values: pl.Series) -> bool:
    """Counts and ratings come in whole or half points."""
    return bool((values.cast(pl.Float64).drop_nans() % 0.5 == 0).all())


def _log_sizes(values: pl.Series) -> np.ndarray:
    if not values.dtype.is_numeric():
        return np.empty(0)
    sizes = np.abs(values.cast(pl.Float64).to_numpy())
    return np.log10(np.sort(sizes[np.isfinite(sizes) & (sizes > 0)]))


def _centre_and_spread(ordered: np.ndarray) -> tuple[float, float]:
    """The mean of the middle half, and a standard deviation from the middle 80%."""
    quarter, tenth = len(ordered) // 4, len(ordered) // 10
    # The middle 80% of a normal distribution has 0.66 of its standard deviation.
    spread = ordered[tenth : len(ordered) - tenth].std() / 0.66
    return float(ordered[quarter : len(ordered) - quarter].mean()), float(spread)
