"""The columns that the kernel and the trees work on: left/right sums and differences, and principal components."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.learners.base import Matrix
from cogspan.learners.scaling import SAMPLE_ROWS, principal_axes

_COMPONENTS = 16
_MOST_COLUMNS = 2000
_DIFFERENCE_WEIGHT = 0.4


def _mirror(Z: Matrix, pairs: NDArray[np.intp]) -> NDArray[np.float64]:
    """Sums in the left columns and differences in the right. The map is its own transpose and its own inverse."""
    mirrored = np.array(Z, dtype=np.float64)
    left, right = mirrored[:, pairs[:, 0]], mirrored[:, pairs[:, 1]]
    mirrored[:, pairs[:, 0]], mirrored[:, pairs[:, 1]] = (left + right) / 2**0.5, (left - right) / 2**0.5
    return mirrored


@dataclass(frozen=True)
class View:
    """A linear map from scaled features to weighted columns, followed by their leading components."""

    pairs: NDArray[np.intp]
    weights: Matrix
    relevance: Matrix
    """The logarithm of each column's squared correlation with age, over a floor for what chance gives."""
    kept: NDArray[np.intp]
    """In a very wide table, the less relevant columns count through the components alone."""
    directions: Matrix
    spreads: Matrix
    """Roughly the standard deviation of each column of the view."""

    @classmethod
    def fit(cls, Z: Matrix, y: Matrix, pairs: NDArray[np.intp]) -> Self:
        columns, ages = _mirror(Z[:SAMPLE_ROWS], pairs), y[:SAMPLE_ROWS] - y[:SAMPLE_ROWS].mean()
        columns -= columns.mean(axis=0)
        explained = (ages @ columns) ** 2 / ((columns**2).sum(axis=0) * (ages @ ages) + 1e-12)
        relevance = np.log(explained + 2 / len(ages))
        # A mild start: correlation misses features, such as head size, that help by explaining the others.
        weights = np.exp(relevance / 8)
        weights[pairs[:, 1]] *= _DIFFERENCE_WEIGHT
        weights /= np.sqrt(np.mean(weights**2))
        kept = np.sort(np.argsort(-weights, kind="stable")[:_MOST_COLUMNS])
        variances, directions = principal_axes(columns * weights, _COMPONENTS)
        return cls(pairs, weights, relevance, kept, directions, np.append(weights[kept], np.sqrt(variances + 1e-6)))

    @property
    def is_component(self) -> NDArray[np.bool_]:
        return np.repeat([False, True], [len(self.kept), self.directions.shape[1]])

    @property
    def is_difference(self) -> NDArray[np.bool_]:
        return np.pad(np.isin(self.kept, self.pairs[:, 1]), (0, self.directions.shape[1]))

    def traits(self) -> NDArray[np.float64]:
        """What columns that matter may have in common: a row for each column of the view."""
        relevance = self.relevance[self.kept]
        relevance = np.pad((relevance - relevance.mean()) / 4, (0, self.directions.shape[1]))
        return np.column_stack([self.is_difference, self.is_component, relevance])

    def apply(self, Z: Matrix) -> NDArray[np.float64]:
        columns = _mirror(Z, self.pairs) * self.weights
        return np.hstack([columns[:, self.kept], columns @ self.directions])

    def slopes_of_features(self, slopes: Matrix) -> NDArray[np.float64]:
        """Slopes along the view's columns as slopes along the scaled features, by the chain rule."""
        columns = slopes[:, len(self.kept) :] @ self.directions.T
        columns[:, self.kept] += slopes[:, : len(self.kept)]
        return _mirror(columns * self.weights, self.pairs)

    def shares_of_features(self, amounts: Matrix) -> NDArray[np.float64]:
        """An amount per column of the view, shared among the features by their squared loadings on it."""
        squares = self.directions.astype(np.float64) ** 2
        shares = amounts[:, len(self.kept) :] @ (squares / squares.sum(axis=0)).T
        shares[:, self.kept] += amounts[:, : len(self.kept)]
        shares[:, self.pairs] = shares[:, self.pairs].mean(axis=2, keepdims=True)
        return shares
