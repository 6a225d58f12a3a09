"""Parametric bootstrap tests with a fixed number of draws."""

from dataclasses import dataclass, replace

import numpy as np

from cogspan.compute import SERIAL, Compute
from cogspan.lifestyle.growth import BOOTSTRAP_STARTS, GrowthFit, refit_likelihoods
from cogspan.lifestyle.one_class import OneClass
from cogspan.lifestyle.panel import Array, Mixture, Panel
from cogspan.lifestyle.random_effects import RandomEffectsFit, refit_likelihood
from cogspan.seeds import seed_for

_VALUES_AT_ONCE = 2**16
_LEAST_REFITS = 5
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


def bootstrap_ratio_test(
    panel: Panel, larger: GrowthFit, smaller: GrowthFit, draws: int = 99, seed: int = 0, compute: Compute = SERIAL
) -> float:
    """McLachlan's (1987) test of one more class, on data from the smaller model with the same waves missing."""
    gain = larger.log_likelihood - smaller.log_likelihood
    if gain <= 0:
        return 1.0
    test = _Ratio(panel, larger.mixture, smaller.mixture)
    label = f"Bootstrap test of {larger.mixture.classes} classes"
    null = np.concatenate(list(compute.map(_null_ratios, test, _batches(panel, draws, seed), label, resumable=True)))
    return float(((null >= gain).sum() + 1) / (draws + 1))


def one_class_test(
    panel: Panel,
    fit: GrowthFit,
    competitor: RandomEffectsFit,
    draws: int = 99,
    seed: int = 0,
    compute: Compute = SERIAL,
) -> float | None:
    """The classes' lead over random effects, as a z-score among one-class data with the same values and correlations.

    None if too few of those data sets have an admissible fit to compare with.
    """
    test = _Advantage(OneClass.like(panel, competitor.coefficients), fit.mixture, competitor)
    batches = _batches(panel, draws, seed)
    null = np.concatenate(list(compute.map(_null_advantages, test, batches, "One-class test", resumable=True)))
    null = null[np.isfinite(null)]
    if len(null) < _LEAST_REFITS or np.ptp(null) == 0:
        return None
    return float((fit.log_likelihood - competitor.log_likelihood - null.mean()) / null.std(ddof=1))
