"""A repeated variable as people by waves, and a growth mixture's parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax, xlogy

Array = NDArray[np.float64]


def powers(times: Array, degree: int) -> Array:
    """The polynomial terms 1, t, t², … along a new last axis."""
    return times[..., None] ** np.arange(degree + 1)


def smallest_steps(values: Array) -> Array:
    """The least difference between two values of each wave, from … × people × waves."""
    gaps = np.diff(np.sort(values, axis=-2), axis=-2)
    return np.where(gaps > 1e-9 * np.nanstd(values), gaps, np.inf).min(axis=-2)


@dataclass(frozen=True)
class Panel:
    values: Array
    """People × waves, NaN where a wave is missing."""
    times: Array
    """One time per wave, or people × waves. Keep them near 0 and of order 1, such as decades since baseline."""
    degree: int = 2

    @property
    def seen(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values)

    @property
    def has_own_times(self) -> bool:
        return self.times.ndim == 2

    @property
    def wave_times(self) -> Array:
        """The mean time of each wave."""
        return np.nanmean(np.where(self.seen, self.times, np.nan), axis=0) if self.has_own_times else self.times

    @cached_property
    def design(self) -> Array:
        """People × waves × terms, zero where a wave is missing."""
        return powers(np.where(self.seen, self.times, 0.0), self.degree) * self.seen[..., None]

    def residuals(self, coefficients: Array) -> Array:
        """People × classes × waves, zero where a wave is missing."""
        return np.nan_to_num(self.values)[:, None, :] - (self.design @ coefficients.T).transpose(0, 2, 1)


@dataclass(frozen=True)
class Mixture:
    """A latent class growth model: a curve per class, and a residual variance per wave that classes share."""

    shares: Array
    coefficients: Array
    """Classes × terms."""
    variances: Array

    @property
    def classes(self) -> int:
        return len(self.shares)

    @property
    def parameters(self) -> int:
        return self.classes - 1 + self.coefficients.size + len(self.variances)

    def _log_joint(self, panel: Panel) -> Array:
        squares = panel.residuals(self.coefficients) ** 2 @ (1 / self.variances)
        return np.log(self.shares) - (squares + (panel.seen @ np.log(2 * np.pi * self.variances))[:, None]) / 2

    def log_likelihood(self, panel: Panel) -> float:
        """Full information: each person contributes the waves that they have."""
        return float(logsumexp(self._log_joint(panel), axis=1).sum())

    def posteriors(self, panel: Panel) -> Array:
        return softmax(self._log_joint(panel), axis=1)

    def simulate(self, panel: Panel, random: np.random.Generator) -> Array:
        """New values at the panel's times, with its pattern of missing waves."""
        members = random.choice(self.classes, len(panel.values), p=self.shares)
        means = np.einsum("iwp,ip->iw", panel.design, self.coefficients[members])
        return np.where(panel.seen, means + random.normal(size=means.shape) * np.sqrt(self.variances), np.nan)

    def derivatives(self, panel: Panel) -> tuple[Array, Array]:
        """Per-person scores, and the observed information by Louis's (1982) identity.

        The parameters are the coefficients class by class, the log variances, and the logits against the last class.
        """
        posteriors, design = self.posteriors(panel), panel.design
        residuals = panel.residuals(self.coefficients)
        people, terms = len(posteriors), panel.degree + 1
        spread = slice(self.coefficients.size, self.coefficients.size + len(self.variances))
        logits = slice(spread.stop, self.parameters)
        free = self.shares[:-1]

        scores = np.zeros((people, self.parameters))
        information = np.zeros((self.parameters, self.parameters))
        information[logits, logits] = people * (np.diag(free) - np.outer(free, free))
        for member, weight in enumerate(posteriors.T):
            curve = slice(member * terms, (member + 1) * terms)
            scaled = residuals[:, member] / self.variances
            squares = scaled * residuals[:, member]
            complete = np.zeros_like(scores)
            complete[:, curve] = np.einsum("iw,iwp->ip", scaled, design)
            complete[:, spread] = (squares - panel.seen) / 2
            complete[:, logits] = (np.arange(len(free)) == member) - free
            scores += weight[:, None] * complete

            rooted = (design * np.sqrt(weight[:, None] / self.variances)[..., None]).reshape(-1, terms)
            cross = np.einsum("iw,iwp->pw", weight[:, None] * scaled, design)
            information[curve, curve] += rooted.T @ rooted
            information[curve, spread] += cross
            information[spread, curve] += cross.T
            information[spread, spread] += np.diag(weight @ squares / 2)
            information -= complete.T @ (weight[:, None] * complete)
        return scores, information + scores.T @ scores


def sandwich(scores: Array, information: Array) -> Array:
    """The robust covariance of maximum-likelihood estimates, as in Mplus's MLR."""
    influence = np.linalg.solve(information, scores.T)
    return influence @ influence.T


def entropy(posteriors: Array) -> float:
    """Relative entropy as Mplus defines it: 1 when every class is certain, 0 when all are equally likely."""
    people, classes = posteriors.shape
    return float(1 + xlogy(posteriors, posteriors).sum() / (people * np.log(classes)))
