"""How well predictions match the truth, beside always guessing the mean."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cogspan.statistics.regression import Z_95, fisher_interval


@dataclass(frozen=True)
class Accuracy:
    """What the data cannot give, such as r for a constant, is None. The baselines guess the mean of the truth."""

    n: int
    mae: float
    rmse: float
    baseline_mae: float
    baseline_rmse: float
    r: float | None
    r_low: float | None
    r_high: float | None
    r2: float | None
    beats_mean: bool
    """Whether r and the paired gain in absolute error over the baseline both have a 95% interval above zero."""


def accuracy(truth: ArrayLike, predicted: ArrayLike) -> Accuracy:
    """For one or more independent rows without missing values. The interval for r is Fisher's."""
    true, guess = np.asarray(truth, dtype=float), np.asarray(predicted, dtype=float)
    n, error, spread = len(true), guess - true, true - true.mean()
    r = r_low = r_high = None
    if n > 2 and np.ptp(true) > 0 and np.ptp(guess) > 0:
        r = float(np.corrcoef(true, guess)[0, 1])
        if n > 3:
            r_low, r_high = fisher_interval(r, 1 / np.sqrt(n - 3))
    gain = np.abs(spread) - np.abs(error)
    return Accuracy(
        n=n,
        mae=float(np.abs(error).mean()),
        rmse=float(np.sqrt(np.mean(error**2))),
        baseline_mae=float(np.abs(spread).mean()),
        baseline_rmse=float(true.std()),
        r=r,
        r_low=r_low,
        r_high=r_high,
        r2=float(1 - np.mean(error**2) / true.var()) if np.ptp(true) > 0 else None,
        beats_mean=r_low is not None and r_low > 0 and bool(gain.mean() > Z_95 * gain.std(ddof=1) / np.sqrt(n)),
    )


def error_columns(age: ArrayLike, predicted: ArrayLike) -> dict[str, object]:
    """The columns that every table of an age model's accuracy has."""
    found = accuracy(age, predicted)
    columns = {name: getattr(found, name) for name in ("n", "mae", "baseline_mae", "rmse", "r", "r2")}
    return {**columns, "gap_mean": float(np.mean(predicted) - np.mean(age))}  # type: ignore[arg-type]
