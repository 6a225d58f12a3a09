"""XGBoost's algorithm for trees of depth 2, run on many outcomes of the same rows at once.

Shuffled outcomes share their bins, so one pass over a feature fills the histograms of all of them with vector
additions. XGBoost itself would make a pass for each.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cogspan.learners import boosting
from cogspan.learners.base import Matrix
from cogspan.learners.scaling import column_quantiles

_BINS = 256
"""XGBoost's default. Its own cuts are used too, so the trees are the ones that it would grow."""
_L2 = np.float32(1)


@njit(cache=True, nogil=True, error_model="numpy")
def _best_splits(
    bins: NDArray[np.uint8], values: NDArray[np.float32], totals: NDArray[np.float32]
) -> NDArray[np.int32]:
    """For each node, feature × `_BINS` + the last bin that goes left; -1 where no split gains.

    `values` has a row per person: their residual in each node, then a 1 for each node that they are in.
    """
    nodes = values.shape[1] // 2
    best = totals[:nodes] * totals[:nodes] / (totals[nodes:] + _L2)
    splits = np.full(nodes, -1, np.int32)
    histogram = np.zeros((_BINS, 2 * nodes), np.float32)
    left = np.empty(2 * nodes, np.float32)
    for feature in range(len(bins)):
        top = 0
        for row in range(len(values)):
            place = bins[feature, row]
            top = max(top, place)
            for lane in range(2 * nodes):
                histogram[place, lane] += values[row, lane]
        left[:] = 0
        for place in range(top + 1):
            for lane in range(2 * nodes):
                left[lane] += histogram[place, lane]
                histogram[place, lane] = 0
            split = np.int32(feature * _BINS + place)
            for node in range(nodes):
                sum_left, count_left = left[node], left[nodes + node]
                sum_right, count_right = totals[node] - sum_left, totals[nodes + node] - count_left
                score = sum_left * sum_left / (count_left + _L2) + sum_right * sum_right / (count_right + _L2)
                is_better = (score > best[node]) & (count_left > 0) & (count_right > 0)
                best[node] = score if is_better else best[node]
                splits[node] = split if is_better else splits[node]
    return splits


@dataclass(frozen=True)
class BinnedFold:
    """Features as quantile bins, a row per feature. A gap takes the training median."""

    train: NDArray[np.uint8]
    test: NDArray[np.uint8]

    @classmethod
    def of(cls, train_X: Matrix, test_X: Matrix) -> Self:
        medians = column_quantiles(train_X, [0.5])[0].astype(np.float32)
        train_X, test_X = (np.where(np.isnan(X), medians, X) for X in (train_X, test_X))
        starts, cuts = boosting.quantise(train_X, np.zeros(len(train_X)), _BINS).get_quantile_cut()

        def binned(X: Matrix) -> NDArray[np.uint8]:
            bins = np.empty(X.T.shape, dtype=np.uint8)
            for feature, own in enumerate(np.split(cuts, starts[1:-1])):
                # The first and last cuts only bound the range.
                bins[feature] = np.searchsorted(own[1:-1], X[:, feature], side="right")
            return bins

        return cls(binned(train_X), binned(test_X))

    def predict(self, outcomes: Matrix, trees: int, rate: float) -> NDArray[np.float64]:
        """Test rows × outcomes, from training rows × outcomes."""
        means = outcomes.mean(axis=0)
        residuals = (outcomes - means).astype(np.float32)
        predictions = np.tile(means, (self.test.shape[1], 1))
        for _ in range(trees):
            # Node k × outcomes + j is outcome j's k-th node at the present depth.
            own, tested = (np.tile(np.arange(len(means)), (len(rows), 1)) for rows in (residuals, predictions))
            for nodes in (len(means), 2 * len(means)):
                values = _by_node(residuals, own, nodes)
                splits = _best_splits(self.train, values, values.sum(axis=0))
                own, tested = _descend(self.train, own, splits), _descend(self.test, tested, splits)
            sums, counts = np.split(_by_node(residuals, own, 4 * len(means)).sum(axis=0), 2)
            leaves = np.float32(rate) * sums / (counts + _L2)
            residuals -= leaves[own]
            predictions += leaves[tested]
        return predictions


def _by_node(residuals: NDArray[np.float32], node_of: NDArray[np.intp], nodes: int) -> NDArray[np.float32]:
    values = np.zeros((len(residuals), 2 * nodes), dtype=np.float32)
    np.put_along_axis(values, node_of, residuals, axis=1)
    np.put_along_axis(values, node_of + nodes, 1, axis=1)
    return values


def _descend(bins: NDArray[np.uint8], node_of: NDArray[np.intp], splits: NDArray[np.int32]) -> NDArray[np.intp]:
    # A split of -1 reads as the last bin of the last feature, which sends everybody left.
    features, last_left = np.divmod(splits, _BINS)
    goes_right = bins[features[node_of], np.arange(len(node_of))[:, None]] > last_left[node_of]
    return node_of + goes_right * len(splits)
