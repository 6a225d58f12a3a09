"""Permutation tests of many partial correlations with one score (Freedman & Lane 1983; Westfall & Young 1993).

The score's residuals are shuffled, the controls are regressed out again, and the result is correlated with each
measure's residuals. All of that is inner products with fixed columns, so a tile of shuffles is one matrix product.

Shuffling costs more than multiplying, so each shuffle of the score meets a few shuffles of the columns. Every pairing
is a uniform permutation and any two are independent: a count of hits has the mean and variance of separate draws.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import ThreadpoolController

from cogspan.compute import SERIAL, Compute
from cogspan.statistics.controls import Controls
from cogspan.statistics.regression import Floats
from cogspan.statistics.shuffling import Strata

Singles = NDArray[np.float32]

_PIECE = 2**16
_PILOT = 2**11
_PAIRINGS = 3
_MOST_DENSE_BLOCKS = 12
_LIBRARIES = ThreadpoolController()


@dataclass(frozen=True)
class Subset:
    """The measures that the same rows have."""

    rows: NDArray[np.intp]
    controls: Controls
    measures: Floats
    """A column of residuals per measure."""


@dataclass(frozen=True)
class _Columns:
    """What shuffles are multiplied with. Every array runs over all rows, and is zero outside its subset."""

    strata: Strata
    score: Singles
    columns: Singles
    """The measures, then for each subset the same number of columns for its controls."""
    subset_of: NDArray[np.intp]
    masks: Singles | None
    """Who is in each subset. None where everybody has every measure."""
    many_blocks: dict[int, sparse.csr_array]
    """The block columns of the subsets that have too many to keep in `columns`."""

    @classmethod
    def of(cls, score: Floats, subsets: Sequence[Subset], strata: Strata) -> Self:
        n, place = len(score), np.argsort(strata.order)
        is_complete = len(subsets) == 1
        controls, many_blocks = [], {}
        for index, subset in enumerate(subsets):
            basis, blocks = subset.controls.basis.T, subset.controls.blocks
            # Shuffles keep a block's sum at zero, but not the sum over a part of it.
            if len(subset.rows) < n:
                weights = (np.bincount(blocks)[blocks] ** -0.5).astype(np.float32)
                indicators = sparse.csr_array((weights, (blocks, place[subset.rows])), (blocks.max() + 1, n))
                if subset.controls.block_count > _MOST_DENSE_BLOCKS:
                    many_blocks[index] = indicators
                else:
                    basis = np.vstack([basis, indicators.toarray()[:, place[subset.rows]]])
            controls.append(basis)
        subset_of = np.repeat(np.arange(len(subsets)), [subset.measures.shape[1] for subset in subsets])
        width = max(map(len, controls))
        columns = np.zeros((len(subset_of) + len(subsets) * width, n), dtype=np.float32)
        masks = np.zeros((len(subsets), n), dtype=np.float32)
        for index, (subset, basis) in enumerate(zip(subsets, controls, strict=True)):
            units = subset.measures / np.linalg.norm(subset.measures, axis=0)
            columns[np.ix_(subset_of == index, place[subset.rows])] = units.T
            first = len(subset_of) + index * width
            columns[first : first + len(basis), place[subset.rows]] = basis
            masks[index, place[subset.rows]] = 1
        unit_score = (score / np.linalg.norm(score))[strata.order].astype(np.float32)
        return cls(strata, unit_score, columns, subset_of, None if is_complete else masks, many_blocks)

    def null(self, count: int, random: np.random.Generator) -> Iterator[Singles]:
        """Squared correlations, measures × permutations, in tiles whose size depends on the data's shape alone."""
        n = len(self.score)
        pairings = _PAIRINGS if self.columns.size < 2**24 else 1
        orders = self.strata.shuffles(np.arange(n, dtype=np.float32), pairings, random).astype(np.intp)
        paired = self._reordered(orders)
        tile = int(np.clip(2**18 // max(n, len(paired.columns)), 128, 1024))
        for done in range(0, count, tile * pairings):
            shuffles = self.strata.shuffles(self.score, min(tile, -((done - count) // pairings)), random)
            yield paired.squared_correlations(shuffles, pairings)[:, : count - done]

    def _reordered(self, orders: NDArray[np.intp]) -> Self:
        """Each column once in every order."""

        def repeat(columns: Singles) -> Singles:
            return columns.take(orders, axis=1).reshape(-1, len(self.score))

        many_blocks = {
            index * len(orders) + pairing: indicators[:, order]
            for index, indicators in self.many_blocks.items()
            for pairing, order in enumerate(orders)
        }
        masks = None if self.masks is None else repeat(self.masks)
        return type(self)(self.strata, self.score, repeat(self.columns), self.subset_of, masks, many_blocks)

    def squared_correlations(self, shuffles: Singles, pairings: int = 1) -> Singles:
        measures, subsets, count = len(self.subset_of), self.subset_of[-1] + 1, pairings * len(shuffles)
        squares = self.columns @ shuffles.T
        squares = np.square(squares, out=squares).reshape(-1, count)
        total = np.ones((1, count), np.float32) if self.masks is None else self.masks @ np.square(shuffles).T
        unexplained = total.reshape(subsets, count) - squares[measures:].reshape(subsets, -1, count).sum(axis=1)
        if self.many_blocks:
            by_row = np.ascontiguousarray(shuffles.T)
            for index, indicators in self.many_blocks.items():
                sums = indicators @ by_row
                unexplained.reshape(-1, len(shuffles))[index] -= np.einsum("ij,ij->j", sums, sums)
        # A shuffle that the controls explain in full leaves only rounding error, which must not look like a signal.
        np.maximum(unexplained, 1e-5 * total.reshape(subsets, count) + 1e-30, out=unexplained)
        return squares[:measures] / (unexplained if subsets in (1, measures) else unexplained[self.subset_of])


@dataclass(frozen=True)
class _Test:
    columns: _Columns
    observed: Singles
    df: Singles
    permutations: int
    seed: int


def _evidence(squared: Singles, df: Singles) -> Singles:
    """The squared normal deviate with a correlation's p (Wallace 1959), so that smallest p means largest value."""
    return (0.5 - df[:, None]) * np.log1p(-np.minimum(squared, 1 - 1e-6))


def _count_hits(test: _Test, piece: int) -> NDArray[np.int64]:
    hits = np.zeros((3, len(test.observed)), dtype=np.int64)
    count = min(_PIECE, test.permutations - piece * _PIECE)
    is_balanced = np.ptp(test.df) == 0
    strongest, largest = [], []
    for squared in test.columns.null(count, np.random.default_rng([test.seed, 1, piece])):
        hits[0] += (squared >= test.observed[:, None]).sum(axis=1, dtype=np.uint16)
        largest.append(squared.max(axis=0))
        if not is_balanced:
            strongest.append(_evidence(squared, test.df).max(axis=0))
    hits[1:] = count - np.searchsorted(np.sort(np.concatenate(largest)), test.observed)
    if not is_balanced:
        observed = _evidence(test.observed[:, None], test.df)[:, 0]
        hits[1] = count - np.searchsorted(np.sort(np.concatenate(strongest)), observed)
    return hits


def permutation_p(
    score: Floats,
    subsets: Sequence[Subset],
    correlations: Floats,
    strata: Strata,
    permutations: int,
    seed: int,
    compute: Compute = SERIAL,
) -> Floats:
    """Rows of two-sided p: each measure alone, corrected by smallest p, and corrected by largest correlation.

    `score` holds residuals for the rows that are in any subset, and `correlations` follows the subsets' measures.
    """
    columns = _Columns.of(score, subsets, strata)
    observed = np.square(correlations)
    df = np.array([len(subset.rows) - subset.controls.terms - 1 for subset in subsets])[columns.subset_of]
    with _LIBRARIES.limit(limits=1):
        if not strata.is_free:
            # There may be few distinct shuffles, so the one that moves nobody must count as a hit. With gaps it
            # differs a little from the observed correlation, whose ranks are taken within the subset.
            observed = np.minimum(observed, columns.squared_correlations(columns.score[None])[:, 0])
            # Repeated visits widen each measure's null by its own amount.
            pilot = np.hstack(list(columns.null(_PILOT, np.random.default_rng([seed, 0]))))
            df = np.maximum(1 / np.maximum(pilot.mean(axis=1), 1e-12) - 2, 1)
        # Ties count as hits, in spite of rounding.
        observed = np.square(np.maximum(np.sqrt(observed) * (1 - 1e-5) - 2e-7, 0))
        test = _Test(columns, observed.astype(np.float32), df.astype(np.float32), permutations, seed)
        pieces = range(-(-permutations // _PIECE))
        hits = sum(compute.map(_count_hits, test, pieces, "permutations", resumable=True))
    return (np.asarray(hits) + 1) / (permutations + 1)
