"""Inputs that give age away, so that a model looks accurate and its gaps mean nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cogspan.learners.base import Matrix
from cogspan.outcome import Outcome

_ALONE = 0.95
"""No brain or test measure follows age this closely; a date or an age does."""
_SAME_MEASURE = 0.9
"""The correlation, among people of one age, of a raw score and its age-normed form."""
_PAIR_GAIN = 0.3
"""The share of the better one's unexplained variance that the second of a pair must remove."""
_BLOCK = 512


def find_giveaways(X: Matrix, age: NDArray[np.float64]) -> list[tuple[int, ...]]:
    """Columns that are nearly age itself, and pairs that are one measure with and without its norm for age."""
    observed = ~np.isnan(X)
    centred = np.nan_to_num(X - np.nansum(X, axis=0, dtype=float) / np.maximum(observed.sum(axis=0), 1))
    present, age = observed.astype(float), age - age.mean()
    # Each correlation is scaled by the rows that it rests on, or missing values would dilute it.
    squares = centred**2
    with_age = _ratio(age @ centred, np.sqrt(squares.sum(axis=0) * (age**2 @ present)))
    is_enough = observed.sum(axis=0) >= 20
    found: list[tuple[int, ...]] = [(int(j),) for j in np.flatnonzero(is_enough & (np.abs(with_age) > _ALONE))]
    unexplained = np.maximum(1 - with_age**2, 1e-9)
    for start in range(0, X.shape[1], _BLOCK):
        some = slice(start, start + _BLOCK)
        scale = np.sqrt((squares[:, some].T @ present) * (present[:, some].T @ squares))
        between = _ratio(centred[:, some].T @ centred, scale)
        first, second = with_age[some, None], with_age[None, :]
        at_one_age = (between - first * second) / np.sqrt(unexplained[some, None] * unexplained[None, :])
        together = 1 - (first**2 + second**2 - 2 * first * second * between) / np.maximum(1 - between**2, 1e-4)
        gain = 1 - together / np.minimum(unexplained[some, None], unexplained[None, :])
        is_pair = (np.abs(at_one_age) > _SAME_MEASURE) & (gain > _PAIR_GAIN) & is_enough[some, None] & is_enough
        found += [(int(start + i), int(j)) for i, j in np.argwhere(is_pair) if start + i < j]
    return found


def _ratio(top: NDArray[np.float64], bottom: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def check_giveaways(X: Matrix, age: NDArray[np.float64], names: Sequence[str], outcome: Outcome) -> None:
    found = [" with ".join(names[column] for column in columns) for columns in find_giveaways(X, age)]
    detail = "No feature, and no pair of features, reveals age."
    if found:
        detail = (
            f"These reveal age: {'; '.join(found[:5])}{f'; and {len(found) - 5} more' if found[5:] else ''}. "
            "Remove ages, dates and age-normed scores from the features."
        )
    outcome.check("no_age_giveaway", not found, detail)
