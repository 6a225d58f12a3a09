"""The four nested mixed models with which Gavett et al. test a marker of reserve.

With t years since baseline, G the baseline brain, D its change since then and R the moderator:

1. every product of {1, covariates} with {1, G, t, G t, D}
2. adds R and R t
3. adds R G
4. adds R G t and R D
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from cogspan.errors import Skipped
from cogspan.mixed.fit import Array, MixedFit, fit_mixed
from cogspan.mixed.jackknife import jackknife_covariance, wald_p

_MODERATED = {2: ("", "(time)"), 3: ("(brain)",), 4: ("(brain):(time)", "(brain change)")}


@dataclass(frozen=True)
class Predictors:
    """An entry per visit. Covariates and the moderator have a column per term, by name."""

    time: Array
    brain: Array
    brain_change: Array
    covariates: Mapping[str, Array]
    moderator: Mapping[str, Array]

    def columns(self, step: int) -> dict[str, Array]:
        factors = {
            "": np.ones(len(self.time)),
            "(brain)": self.brain,
            "(time)": self.time,
            "(brain):(time)": self.brain * self.time,
            "(brain change)": self.brain_change,
        }
        products = [(term, factor) for term in ("", *self.covariates) for factor in factors]
        products += [(term, f) for added in range(2, step + 1) for f in _MODERATED[added] for term in self.moderator]
        terms = {"": factors[""], **self.covariates, **self.moderator}
        return {
            ":".join(filter(None, (term, factor))) or "(intercept)": terms[term] * factors[factor]
            for term, factor in products
        }

    def matrix(self, step: int) -> Array:
        return np.column_stack(list(self.columns(step).values()))


@dataclass(frozen=True)
class LikelihoodRatio:
    """`chi2` and `p` are None where the larger model adds nothing that can be estimated."""

    chi2: float | None
    df: int
    p: float | None


def likelihood_ratio(smaller: MixedFit, larger: MixedFit) -> LikelihoodRatio:
    df = larger.parameters - smaller.parameters
    chi2 = max(2 * (larger.log_likelihood - smaller.log_likelihood), 0)
    return LikelihoodRatio(chi2, df, float(chdtrc(df, chi2))) if df else LikelihoodRatio(None, 0, None)


@dataclass(frozen=True)
class NestedFits:
    steps: list[MixedFit]
    robust_covariances: list[Array]
    robust_p: list[float | None]
    """For each step, the jackknife test of the terms that it adds."""
    brain_change: LikelihoodRatio
    """R D alone, against step 4 without it."""
    note: str | None
    """Why there is no random slope."""


def fit_nested(predictors: Predictors, outcome: Array, people: ArrayLike) -> NestedFits:
    """All models share one random part, or their likelihood ratios would mix it up with the moderator."""
    largest = predictors.matrix(4)
    widths = [len(predictors.columns(step)) for step in (1, 2, 3, 4)]
    designs = [largest[:, :width] for width in (*widths, widths[-1] - len(predictors.moderator))]
    person = np.unique(np.asarray(people), return_inverse=True)[1]

    def fit_all(time: Array | None) -> list[MixedFit]:
        fits: list[MixedFit] = []
        for X in designs:
            fits.append(fit_mixed(X, outcome, person, time, near=fits[-1] if fits else None))
            if time is not None and fits[-1].is_singular and len(fits) <= 4:
                raise Skipped("the fit with a random slope was singular")
        return fits

    try:
        fits, note = fit_all(predictors.time), None
    except Skipped as cause:
        fits = fit_all(None)
        is_mixed = fits[0].random_covariance.size > 0
        note = (
            f"{cause}, so all four models have a random intercept only; read p_robust, which allows for slopes"
            if is_mixed
            else "each person has one visit in the models, so they are fitted by least squares"
        )
    steps = fits[:4]
    robust = [
        jackknife_covariance(f, X, outcome, person, predictors.time) for f, X in zip(steps, designs, strict=False)
    ]
    added = [np.arange(start, end) for start, end in pairwise([widths[0], *widths])]
    robust_p = [wald_p(*arguments) for arguments in zip(steps, robust, added, strict=True)]
    return NestedFits(steps, robust, robust_p, likelihood_ratio(fits[4], fits[3]), note)
