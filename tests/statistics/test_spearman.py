import tracemalloc
from collections import Counter
from itertools import permutations

import numpy as np
import pingouin
import polars as pl
import pytest
from scipy.stats import chisquare, rankdata

from cogspan.compute import Compute
from cogspan.statistics.controls import Covariates
from cogspan.statistics.permutation import Subset, _Columns
from cogspan.statistics.shuffling import Strata
from cogspan.statistics.spearman import partial_spearman
from tests.statistics.simulations import MEASURES, null_cohort


def permutation_ps(rows, **options):
    found = partial_spearman(rows, "score", MEASURES, ["age", "sex"], **options)
    return np.array([(r.p_permutation, r.p_familywise, r.p_max_rho) for r in found.values()])


@pytest.fixture(scope="module")
def rows():
    return null_cohort(np.random.default_rng(0), people=240).with_columns(pl.col("age").round())


def test_matches_pingouin_with_ties_and_gaps(rows):
    rows = rows.with_columns(pl.when(pl.col("person") % 11 > 0).then("age"), pl.col("score").round(1))
    found = partial_spearman(rows, "score", MEASURES, ["age", "sex"], permutations=0)
    numeric = rows.with_columns((pl.col("sex") == "male").cast(pl.Float64)).to_pandas()
    for measure, result in found.items():
        expected = pingouin.partial_corr(numeric, "score", measure, ["age", "sex"], method="spearman").iloc[0]
        assert result.people == expected["n"]
        assert (result.correlation.r, result.correlation.p) == pytest.approx((expected["r"], expected["p_val"]))
        assert result.p_permutation is None


@pytest.mark.parametrize("blocks", [0, 4, 60])
def test_each_null_statistic_is_that_of_a_full_refit(blocks):
    rng = np.random.default_rng(1)
    rows = null_cohort(rng, blocks=blocks, most_visits=2)
    by = ["block"] if blocks else []
    parts = [np.arange(rows.height), np.flatnonzero(rows["most"].is_not_nan())]
    subsets = []
    for part in parts:
        controls = Covariates.of(rows[part], ["age", "sex"], blocks=by).controls()
        subsets.append(Subset(part, controls, controls.residuals(rng.normal(size=(len(part), 2)))))
    score, strata = (
        subsets[0].controls.residuals(rows.select("score").to_numpy())[:, 0],
        Strata.of(rows["person"].to_numpy(), rows["block"].to_numpy()),
    )
    null = next(_Columns.of(score, subsets, strata).null(3, np.random.default_rng(2)))

    replay, positions = np.random.default_rng(2), np.arange(rows.height, dtype=np.float32)
    orders, (shuffle,) = (strata.shuffles(positions, count, replay).astype(int) for count in (3, 1))
    nuisance = np.column_stack([rows["age"], rows["sex"] == "male", rows["block"].to_dummies()])
    for pairing, order in enumerate(orders):
        shuffled = np.empty(rows.height)
        shuffled[strata.order[order]] = score[strata.order[shuffle]]
        expected = []
        for subset in subsets:
            z, y = nuisance[subset.rows], shuffled[subset.rows]
            expected += list(np.corrcoef(y - z @ np.linalg.lstsq(z, y)[0], subset.measures.T)[0, 1:] ** 2)
        assert null[:, pairing] == pytest.approx(expected, abs=1e-6)


def test_agrees_with_the_exact_test_where_ties_abound():
    score, is_case = np.arange(10.0), np.isin(np.arange(10), [4, 8, 9])
    ranks = rankdata(score) - 5.5
    exact = np.mean([abs(sum(three)) >= abs(ranks[is_case].sum()) for three in permutations(ranks, 3)])
    found = partial_spearman(pl.DataFrame({"s": score, "m": is_case * 1.0}), "s", ["m"], permutations=200_000)
    assert found["m"].p_permutation == pytest.approx(exact, abs=0.003)


def test_shuffles_are_uniform_and_keep_people_whole_and_in_their_block():
    strata = Strata.of(people=np.array([0, 0, 1, 1, 2, 2, 3, 4, 5, 6]), blocks=np.array([0] * 8 + [1] * 2))
    shuffles = strata.shuffles(strata.order.astype(np.float32), 24_000, np.random.default_rng(3))
    counts = Counter(map(tuple, shuffles[:, np.argsort(strata.order)].astype(int).tolist()))
    pairs = [sum(order, ()) for order in permutations([(0, 1), (2, 3), (4, 5)])]
    assert set(counts) == {(*a, *b, *c) for a in pairs for b in permutations([6, 7]) for c in permutations([8, 9])}
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_p_values_scatter_as_those_of_independent_permutations(rows):
    p = np.array([permutation_ps(rows, permutations=3000, seed=seed)[2, 0] for seed in range(100)])
    assert p.std() == pytest.approx(np.sqrt(p.mean() * (1 - p.mean()) / 3000), rel=0.2)


def test_smallest_p_finds_what_largest_rho_loses_to_a_small_sample(rows):
    rows = rows.with_columns(
        all=pl.col("all") + 0.3 * pl.col("score"), small=pl.col("small").head(40).extend_constant(None, 200)
    )
    alone, smallest_p, largest_rho = permutation_ps(rows, permutations=20_000)[2]
    assert alone <= smallest_p < 0.01
    assert largest_rho > 0.2


def test_an_effect_beyond_every_shuffle_has_the_floor_as_its_p(rows):
    assert permutation_ps(rows.with_columns(all="score"), permutations=999)[2].tolist() == [0.001] * 3


def test_nothing_is_significant_where_nobody_can_be_shuffled():
    person = np.repeat(np.arange(14), np.arange(1, 15))
    score, noise = np.random.default_rng(4).normal(size=(2, len(person)))
    rows = pl.DataFrame({"person": person, "s": score, "a": noise, "b": np.where(noise > -1, score + noise, np.nan)})
    assert partial_spearman(rows, "s", ["a", "b"], permutations=999)["b"].p_permutation == 1


class Kept:
    def __init__(self):
        self.pieces = {}

    def begin(self, label):
        return label

    def has(self, batch, index):
        return index in self.pieces

    def load(self, batch, index):
        return self.pieces[index]

    def save(self, batch, index, result):
        self.pieces[index] = result


def test_workers_and_interruptions_change_nothing(rows):
    def interrupt(label, done, total):
        if done == 2:
            raise KeyboardInterrupt

    expected, kept = permutation_ps(rows, permutations=150_000), Kept()
    with pytest.raises(KeyboardInterrupt):
        permutation_ps(rows, permutations=150_000, compute=Compute(progress=interrupt, checkpoints=kept))
    assert len(kept.pieces) == 2
    for compute in (Compute(workers=2), Compute(checkpoints=kept)):
        assert np.array_equal(permutation_ps(rows, permutations=150_000, compute=compute), expected)


def test_memory_does_not_grow_with_permutations(rows):
    peaks = []
    for count in (70_000, 700_000):
        tracemalloc.start()
        permutation_ps(rows, permutations=count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
