import numpy as np
import pytest
from scipy.stats import kstest

from cogspan.lifestyle.bootstrap import bootstrap_ratio_test
from cogspan.lifestyle.growth import Starts, fit_growth
from cogspan.lifestyle.selection import Rules, compare_solutions
from tests.lifestyle import synthetic

STARTS, RULES = Starts(100, 10), Rules(draws=20)


def compare(panel, classes=(1, 2, 3, 4)):
    solutions = compare_solutions(panel, classes, STARTS, RULES)
    (chosen,) = (solution for solution in solutions if solution.is_chosen)
    return chosen, {solution.classes: solution for solution in solutions}


@pytest.mark.parametrize("kind", synthetic.THREE_CLASSES)
def test_planted_classes_are_recovered_in_order_with_a_fifth_of_waves_missing(kind):
    panel, truth = synthetic.three_classes(kind)
    chosen, _ = compare(panel)
    assert chosen.classes == 3
    assert (chosen.posteriors.argmax(axis=1) == truth).mean() > 0.88


@pytest.mark.parametrize("kind", synthetic.ONE_CLASS)
def test_one_class_data_yield_one_class(kind):
    chosen, _ = compare(synthetic.one_class(kind, 0))
    assert chosen.classes == 1
    assert "no distinct classes" in chosen.reason


def test_correlation_alone_would_have_made_classes():
    chosen, mixtures = compare(synthetic.one_class("correlation 0.5", 1))
    assert min(mixtures.values(), key=lambda solution: solution.criteria["bic"]).classes == 4
    assert chosen is not mixtures[1] and chosen.classes == 1
    assert "one class with random effects has a lower BIC" in mixtures[4].reason


def test_a_coarse_count_can_pass_every_rule_but_the_one_class_test():
    chosen, mixtures = compare(synthetic.one_class("count with a floor and a ceiling", 0), [3])
    assert chosen.classes == 1
    assert len(mixtures[3].faults) == 1 and mixtures[3].one_class_z < 3
    assert sorted(mixtures) == [1, 3]


def test_a_class_of_outliers_is_not_chosen():
    panel = synthetic.one_class("independent waves", 0)
    panel.values[:15] += 6
    chosen, mixtures = compare(panel, [2])
    assert chosen.classes == 1
    assert mixtures[2].reason == "Not chosen: its smallest class holds 2.8% of people, under 5%."


def test_the_bootstrap_test_is_uniform_under_the_null():
    p_values = []
    for seed in range(40):
        panel = synthetic.one_class("independent waves", seed, people=100)
        larger, smaller = (fit_growth(panel, classes, Starts(40, 4, tolerance=1e-3)) for classes in (2, 1))
        p_values.append(bootstrap_ratio_test(panel, larger, smaller, draws=19, seed=seed))
    assert np.mean(np.array(p_values) <= 0.05) <= 0.125
    assert kstest(np.array(p_values) - 0.025, "uniform").pvalue > 0.01
