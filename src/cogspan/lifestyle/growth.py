"""Latent class growth analysis (Nagin 1999) from random starts, as Anatürk et al. (2021) ran it in Mplus."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cogspan.errors import Skipped
from cogspan.lifestyle.em import Problems
from cogspan.lifestyle.panel import Array, Mixture, Panel

_SAME_LIKELIHOOD = 1e-3


@dataclass(frozen=True)
class Starts:
    """Every start gets a few iterations, and the best of them are finished."""

    random: int = 500
    finished: int = 20
    iterations: int = 20
    tolerance: float = 1e-8


PAPER_STARTS = Starts()
BOOTSTRAP_STARTS = Starts(random=40, finished=8, iterations=10, tolerance=1e-2)


@dataclass(frozen=True)
class GrowthFit:
    mixture: Mixture
    """Its classes run from the lowest mean level to the highest."""
    log_likelihood: float
    times_found: int
    rejected_starts: int


class _Search:
    """Random starts on data sets brought to mean 0 and variance 1, where sums of squares keep their precision."""

    def __init__(self, panel: Panel, datasets: Array) -> None:
        design = panel.design[panel.seen]
        if np.linalg.matrix_rank(design, tol=1e-6 * np.linalg.norm(design)) <= panel.degree:
            raise Skipped(f"a curve with {panel.degree + 1} terms needs as many distinct times")
        if not (np.fmax.reduce(panel.values) > np.fmin.reduce(panel.values)).all():
            raise Skipped("every wave needs at least two different values")
        self.centre, self.scale = float(np.nanmean(panel.values)), float(np.nanstd(panel.values))
        self.problems = Problems.of(panel, (datasets - self.centre) / self.scale)
        self.pooled = np.linalg.lstsq(design, (panel.values[panel.seen] - self.centre) / self.scale)[0]
        self.visits_per_person = panel.seen.sum(axis=1).mean()
        self.shift = -len(design) * np.log(self.scale)

    def pack(self, mixture: Mixture) -> Array:
        coefficients = mixture.coefficients - self.centre * np.eye(1, len(self.pooled))
        parts = np.log(mixture.shares), coefficients.ravel() / self.scale, np.log(mixture.variances / self.scale**2)
        return np.concatenate(parts)

    def unpack(self, parameters: Array) -> Mixture:
        log_shares, coefficients, log_variances = self.problems.split(parameters)
        coefficients = coefficients * self.scale + self.centre * np.eye(1, len(self.pooled))
        return Mixture(np.exp(log_shares), coefficients, np.exp(log_variances) * self.scale**2)

    def random_starts(self, classes: int, count: int, random: np.random.Generator) -> Array:
        """Curves scattered around the pooled one, more in level than in shape."""
        totals, terms = self.problems.totals.mean(axis=0), len(self.pooled)
        spread = np.sqrt(totals.mean() * self.visits_per_person) * random.uniform(0.3, 1.5, (count, 1, 1))
        shape = random.uniform(0.2, 1.0, (count, 1, 1)) ** np.minimum(np.arange(terms), 1)
        coefficients = (
            self.pooled + (random.normal(size=(count, classes, terms)) * spread * shape) @ self.problems.whitening
        )
        variances = totals * random.uniform(0.2, 1.0, (count, 1))
        return np.hstack([np.zeros((count, classes)), coefficients.reshape(count, classes * terms), np.log(variances)])

    def run(
        self, classes: int, starts: Starts, seed: int, known: Mixture | None
    ) -> tuple[Array, Array, NDArray[np.bool_]]:
        """Each start's parameters, its log-likelihood (−∞ unless it finished well), and whether it was rejected."""
        parameters = self.random_starts(classes, starts.random if classes > 1 else 2, np.random.default_rng(seed))
        if known is not None:
            parameters = np.vstack([self.pack(known), parameters])
        parameters = np.tile(parameters, (len(self.problems.totals), 1, 1))
        for _ in range(starts.iterations):
            parameters = self.problems.step(parameters)[1]
        early = self.problems.assess(parameters)
        order = np.argsort(-early, axis=1, kind="stable")
        is_rejected, final = np.isinf(early), np.full(early.shape, -np.inf)

        # A start that collapses late gives its place to the next best.
        for first in range(0, early.shape[1], starts.finished):
            is_short = np.isfinite(final).sum(axis=1) < starts.finished
            rows = np.flatnonzero(is_short & (np.isfinite(early).sum(axis=1) > first))
            if not len(rows):
                break
            at, problems = (rows[:, None], order[rows, first : first + starts.finished]), self.problems.take(rows)
            parameters[at], has_converged = problems.converge(parameters[at], starts.tolerance)
            final[at] = np.where(has_converged, problems.assess(parameters[at]), -np.inf)
            is_rejected[at] = np.isinf(final[at])
        return parameters, final + self.shift, is_rejected


def fit_growth(
    panel: Panel, classes: int, starts: Starts = PAPER_STARTS, seed: int = 0, known: Mixture | None = None
) -> GrowthFit:
    """The best admissible maximum of the likelihood. `known` is one more start."""
    search = _Search(panel, panel.values[None])
    (parameters,), (likelihoods,), (is_rejected,) = search.run(classes, starts, seed, known)
    if np.isinf(likelihoods).all():
        raise Skipped("in every start a variance collapsed, a class's curve was not identified, or EM did not converge")
    best = search.unpack(parameters[likelihoods.argmax()])
    order = np.argsort(best.coefficients @ panel.design[panel.seen].mean(axis=0), kind="stable")
    return GrowthFit(
        Mixture(best.shares[order], best.coefficients[order], best.variances),
        float(likelihoods.max()),
        times_found=int((likelihoods > likelihoods.max() - _SAME_LIKELIHOOD).sum()),
        rejected_starts=int(is_rejected.sum()),
    )


def refit_likelihoods(
    panel: Panel, datasets: Array, like: Mixture, seed: int, starts: Starts = BOOTSTRAP_STARTS
) -> Array:
    """The best log-likelihood of each simulated data set with as many classes as `like`, or −∞ for none."""
    return _Search(panel, datasets).run(like.classes, starts, seed, like)[1].max(axis=1)
