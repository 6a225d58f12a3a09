"""Inputs that give age away, so that a model looks accurate and its gaps mean nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cogspan.learners.base import Matrix
from cogspan.outcome import Outcome

_ALONE = 0.95
"""No brain or test measure follows age this closely; a date or an age does."""
_SAME_MEASURE = {"cognitive": 0.9, "brain": 0.98}
"""The correlation, among people of one age, of a raw score and its age-normed form. Test norms are coarse. Brain
norms are exact, and brain volume with head size, a rightful pair, reaches 0.94."""
_GAIN = 0.1
"""The share of the unexplained variance in age that the second of a pair must remove."""
_MIN_ROWS = 20
_MAX_PAIRS = 2_000
_BLOCK = 512


def find_giveaways(X: Matrix, age: NDArray[np.float64], kind: str) -> list[tuple[int, ...]]:
    """Columns that are nearly age itself, and pairs that are one measure with and without its norm for age."""
    observed, alone = ~np.isnan(X), []
    at_one_age = np.zeros(X.shape, np.float32)
    for column in np.flatnonzero(observed.sum(axis=0) >= _MIN_ROWS):
        rows = observed[:, column]
        values, ages = _unit(X[rows, column]), _unit(age[rows])
        if abs(values @ ages) > _ALONE:
            alone.append((int(column),))
        else:
            at_one_age[rows, column] = _unit(values - (values @ ages) * ages)

    present, squares = observed.astype(np.float32), at_one_age**2
    candidates: list[tuple[float, int, int]] = []
    for start in range(0, X.shape[1], _BLOCK):
        some = slice(start, start + _BLOCK)
        alike = np.abs(at_one_age[:, some].T @ at_one_age)
        if not observed.all():  # Missing values would dilute the correlations.
            alike /= np.sqrt((squares[:, some].T @ present) * (present[:, some].T @ squares)) + 1e-9
        first, second = np.nonzero(np.triu(alike > _SAME_MEASURE[kind], start + 1))
        candidates += zip(-alike[first, second], (first + start).tolist(), second.tolist(), strict=True)
    return [*alone, *((i, j) for _, i, j in sorted(candidates)[:_MAX_PAIRS] if _reveals_age(X[:, [i, j]], age))]


def _unit(values: Matrix) -> NDArray[np.float64]:
    centred = values - values.mean(dtype=float)
    return centred.astype(float) / (np.linalg.norm(centred) or np.inf)


def _reveals_age(pair: Matrix, age: NDArray[np.float64]) -> bool:
    rows = ~np.isnan(pair).any(axis=1)
    if rows.sum() < _MIN_ROWS:
        return False
    columns, ages = np.column_stack([_unit(values) for values in pair[rows].T]), _unit(age[rows])
    together = np.sum((ages - columns @ np.linalg.lstsq(columns, ages, rcond=1e-5)[0]) ** 2)
    # In a small sample chance alone removes a good share.
    return bool(together < (1 - max(_GAIN, 15 / rows.sum())) * (1 - np.max((ages @ columns) ** 2)))


def check_giveaways(X: Matrix, age: NDArray[np.float64], names: Sequence[str], kind: str, outcome: Outcome) -> None:
    found = [" with ".join(names[column] for column in columns) for columns in find_giveaways(X, age, kind)]
    detail = "No feature, and no pair of features, reveals age."
    if found:
        detail = (
            f"These reveal age: {'; '.join(found[:5])}{f'; and {len(found) - 5} more' if found[5:] else ''}. "
            "Remove ages, dates and age-normed scores from the features."
        )
    outcome.check("no_age_giveaway", not found, detail)
