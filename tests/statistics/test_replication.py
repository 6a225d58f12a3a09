import numpy as np
import polars as pl
import pytest
from scipy.stats import combine_pvalues

from cogspan.statistics.replication import chance_probability, partial_conjunction, replicate
from cogspan.statistics.settings import CorrelationSettings
from cogspan.statistics.tables import REPLICATIONS


def judge(*tests, trained=(), overlapping=(), **settings):
    """Each test is a cohort, a domain and a p whose sign is that of the effect."""
    rows = [
        {"cohort": c, "domain": d, "rho": 0.2, "rho_oriented": np.sign(p) * 0.2, "p": abs(p), "p_permutation": abs(p)}
        for c, d, p in tests
    ]
    correlations = pl.DataFrame(rows).with_columns(is_training_cohort=pl.col("cohort").is_in(list(trained)))
    settings = CorrelationSettings(score="gap", measures=["memory", "speed", "mood"], **settings)
    table = REPLICATIONS.conform(replicate(correlations, settings, overlapping).tables[REPLICATIONS])
    return table.rows_by_key("domain", named=True, unique=True)


@pytest.mark.parametrize(("a", "b", "c", "known"), [(0.0156, 0.0279, 0.0478, 5.7e-5), (0.0141, 0.0225, 0.7165, 9.2e-4)])
def test_chance_probability_matches_the_closed_forms(a, b, c, known):
    assert chance_probability([b, a]) == pytest.approx(2 * a * b - a**2)
    assert chance_probability([c, a, b]) == pytest.approx(6 * a * b * c - 3 * a**2 * c - 3 * a * b**2 + a**3)
    assert chance_probability([c, a, b]) == pytest.approx(known, rel=0.01)


def test_chance_probability_matches_the_papers_simulation_for_five_cohorts():
    p = [0.1, 0.3, 0.35, 0.7, 0.9]
    nulls = np.sort(np.random.default_rng(0).random((200_000, 5)))
    assert chance_probability(p) == pytest.approx((nulls < p).all(axis=1).mean(), abs=0.002)


def test_partial_conjunction_is_fishers_test_without_the_strongest():
    assert partial_conjunction([0.2, 1e-9, 0.01], 2) == pytest.approx(combine_pvalues([0.2, 0.01]).pvalue)


def test_corrects_within_cohorts_and_across_tested_domains():
    found = judge(
        *[("a", "memory", -1e-6), ("b", "memory", -0.004), ("b", "memory", 0.5), ("b", "memory", -0.1)],
        *[("a", "speed", 0.06), ("b", "speed", 0.001), ("a", "mood", 1e-9)],
    )
    assert (found["memory"]["p"], found["memory"]["p_adjusted"]) == pytest.approx((0.012, 0.024))
    assert [(row["verdict"], row["direction"], row["is_replicated"]) for row in found.values()] == [
        ("replicated", "worse", True),
        ("not tested", None, False),
        ("not replicated", "better", False),
    ]


def test_a_clear_opposite_effect_blocks_replication():
    agreeing = [("a", "memory", -1e-6), ("b", "memory", -1e-6)]
    assert judge(*agreeing, ("c", "memory", 0.3))["memory"]["is_replicated"]
    conflict = judge(*agreeing, ("c", "memory", 0.001))["memory"]
    assert (conflict["verdict"], conflict["p_adjusted"]) == ("conflicting", 1)


def test_training_cohorts_are_left_out_unless_asked():
    tests = [("a", "memory", -1e-6), ("b", "memory", -1e-6)]
    found = judge(*tests, trained="a")["memory"]
    assert (found["verdict"], found["left_out"], found["cohorts"], found["p"]) == ("not tested", "a", "b", None)
    assert judge(*tests, trained="a", replicate_in_training_cohorts=True)["memory"]["is_replicated"]


def test_cohorts_that_share_people_count_once():
    tests = [(cohort, "memory", -1e-6) for cohort in "abc"] + [("d", "memory", -0.6)]
    found = judge(*tests, overlapping=[["a", "b"], ["c", "b"]])["memory"]
    assert (found["cohorts"], found["n_cohorts"], found["p"]) == ("a+b+c, d", 2, pytest.approx(0.6))


def test_without_correlations_every_domain_is_untested():
    outcome = replicate(pl.DataFrame(), CorrelationSettings(score="gap", measures=["memory"]))
    assert outcome.tables[REPLICATIONS]["verdict"].to_list() == ["not tested"]
