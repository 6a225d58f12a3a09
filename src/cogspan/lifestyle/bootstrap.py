"""Parametric bootstrap tests with a fixed number of draws, so that p = (hits + 1) / (draws + 1)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cogspan.compute import SERIAL, Compute
from cogspan.lifestyle.growth import BOOTSTRAP_STARTS, GrowthFit, refit_likelihoods
from cogspan.lifestyle.one_class import OneClass
from cogspan.lifestyle.panel import Array, Mixture, Panel
from cogspan.lifestyle.random_effects import RandomEffectsFit, refit_likelihood
from cogspan.seeds import seed_for

_VALUES_AT_ONCE = 2**16
_NULL_STARTS = replace(
    BOOTSTRAP_STARTS, random=1, finished=2, iterations=3
)  # The model that made the data is a good start.


@dataclass(frozen=True)
class _Ratio:
    panel: Panel
    larger: Mixture
    smaller: Mixture


@dataclass(frozen=True)
class _Advantage:
    population: OneClass
    mixture: Mixture
    competitor: RandomEffectsFit


def _null_ratios(test: _Ratio, seeds: list[int]) -> Array:
    datasets = np.array([test.smaller.simulate(test.panel, np.random.default_rng(seed)) for seed in seeds])
    seed = seed_for(seeds[0], "starts")
    smaller = refit_likelihoods(test.panel, datasets, test.smaller, seed, _NULL_STARTS)
    larger = refit_likelihoods(test.panel, datasets, test.larger, seed)
    # A draw whose own model cannot be refitted counts against the extra class.
    return np.subtract(larger, smaller, out=np.full(len(seeds), np.inf), where=np.isfinite(smaller))


def _null_advantages(test: _Advantage, seeds: list[int]) -> Array:
    panel = test.population.panel
    datasets = np.array([test.population.simulate(np.random.default_rng(seed)) for seed in seeds])
    mixtures = refit_likelihoods(panel, datasets, test.mixture, seed_for(seeds[0], "starts"))
    return mixtures - [refit_likelihood(panel, values, test.competitor) for values in datasets]


def _batches(panel: Panel, draws: int, seed: int) -> list[list[int]]:
    size = int(np.clip(_VALUES_AT_ONCE // panel.values.size, 1, 50))
    seeds = [seed_for(seed, draw) for draw in range(draws)]
    return [seeds[first : first + size] for first in range(0, draws, size)]


def _p_value(
    observed: float,
    statistic: Callable[[Any, list[int]], Array],
    test: _Ratio | _Advantage,
    batches: list[list[int]],
    label: str,
    compute: Compute,
) -> float:
    null = np.concatenate(list(compute.map(statistic, test, batches, label, resumable=True)))
    return float(((null >= observed).sum() + 1) / (len(null) + 1))


def bootstrap_ratio_test(
    panel: Panel, larger: GrowthFit, smaller: GrowthFit, draws: int = 99, seed: int = 0, compute: Compute = SERIAL
) -> float:
    """McLachlan's (1987) test of one more class, on data from the smaller model with the same waves missing."""
    gain = larger.log_likelihood - smaller.log_likelihood
    if gain <= 0:
        return 1.0
    test = _Ratio(panel, larger.mixture, smaller.mixture)
    label = f"Bootstrap test of {larger.mixture.classes} classes"
    return _p_value(gain, _null_ratios, test, _batches(panel, draws, seed), label, compute)


def one_class_test(
    panel: Panel,
    fit: GrowthFit,
    competitor: RandomEffectsFit,
    draws: int = 99,
    seed: int = 0,
    compute: Compute = SERIAL,
) -> float:
    """How often one-class data with the panel's values and correlations favour the classes this much."""
    test = _Advantage(OneClass.like(panel, competitor.coefficients), fit.mixture, competitor)
    advantage = fit.log_likelihood - competitor.log_likelihood
    return _p_value(advantage, _null_advantages, test, _batches(panel, draws, seed), "One-class test", compute)
