"""The one-class competitor: a growth curve with random effects (Laird and Ware 1982), by maximum likelihood.

It has the mixture's residual variance per wave and serial correlation too, or classes would win by explaining those.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cogspan.lifestyle.panel import Array, Panel, sandwich

_BLOCK = 2**18  # Entries of people's covariance matrices held at once.


@dataclass(frozen=True)
class RandomEffectsFit:
    coefficients: Array
    covariance: Array
    """The coefficients' robust covariance."""
    variances: Array
    log_likelihood: float
    estimates: Array
    """Every free parameter, on the optimiser's scale."""


class _Model:
    """Person i has covariance Z L Lᵀ Zᵀ + D R D, where R falls exponentially with the time between waves.

    Three waves leave no room for R, and two none for a random slope.
    """

    def __init__(self, panel: Panel, values: Array) -> None:
        self.centre, self.scale = float(np.nanmean(panel.values)), float(np.nanstd(panel.values))
        self.values = np.nan_to_num((values - self.centre) / self.scale)
        self.seen, self.design = panel.seen, panel.design
        waves, longest = self.seen.shape[1], self.seen.sum(axis=1).max()
        self.effects, self.is_serial = (2 if longest >= 3 else 1), longest >= 4
        self.lower = np.tril_indices(self.effects)
        self.edges = np.cumsum([panel.degree + 1, waves, len(self.lower[0])])
        times = panel.wave_times
        self.lags = (np.abs(times[:, None] - times) / np.ptp(times)).clip(1e-3) * (1 - np.eye(waves))

        # People with the same waves and times share one covariance matrix.
        size = max(64, _BLOCK // waves**2)
        self.blocks = []
        for first in range(0, len(values), size):
            people = slice(first, first + size)
            layout = self.design[people, :, :2]
            _, examples, kinds = np.unique(
                layout.reshape(len(layout), -1), axis=0, return_index=True, return_inverse=True
            )
            self.blocks.append((people, layout[examples, :, : self.effects], kinds.ravel()))

    def starts(self) -> list[Array]:
        coefficients = np.linalg.lstsq(self.design[self.seen], self.values[self.seen])[0]
        variances = ((self.values - self.design @ coefficients) ** 2).sum(axis=0) / self.seen.sum(axis=0)
        factor = (np.diag([0.7, 0.2][: self.effects]) * np.sqrt(variances.mean()))[self.lower]
        start: Array = np.concatenate([coefficients, np.log(variances / 2) / 2, factor])
        # Serial correlation and random effects can stand in for each other, so each gets the lead once.
        return [np.append(start, np.log(decay)) for decay in (20.0, 2.0)] if self.is_serial else [start]

    def evaluate(self, estimates: Array) -> tuple[float, Array, Array, Array]:
        """The log-likelihood, its gradient, and the coefficients' per-person scores and information."""
        coefficients, log_sds, lower, log_decay = np.split(estimates, self.edges)
        factor = np.zeros((self.effects, self.effects))
        factor[self.lower] = lower
        identity = np.eye(len(log_sds))
        distance = self.lags * np.exp(log_decay[0]) if self.is_serial else self.lags
        residual = np.exp(log_sds[:, None] + log_sds) * (np.exp(-distance) if self.is_serial else identity)

        likelihood = -self.seen.sum() * np.log(2 * np.pi * self.scale**2) / 2
        by_residual, by_effects = np.zeros_like(residual), np.zeros_like(factor)
        scores, information = [], np.zeros((len(coefficients),) * 2)
        for people, layouts, kinds in self.blocks:
            both, loadings = layouts[:, :, :1] * layouts[:, None, :, 0], layouts @ factor
            covariances = np.where(both, residual + loadings @ loadings.mT, identity)
            precisions, sizes = np.linalg.inv(covariances) * both, np.bincount(kinds)
            design, own = self.design[people], precisions[kinds]
            errors = self.values[people] - design @ coefficients
            scaled = np.einsum("ivw,iw->iv", own, errors)
            likelihood -= (sizes @ np.linalg.slogdet(covariances)[1] + np.vdot(errors, scaled)) / 2
            scores.append(np.einsum("iw,iwp->ip", scaled, design))
            information += np.tensordot(design, own @ design, axes=([0, 1], [0, 1]))
            effects = scores[-1][:, : self.effects]
            by_residual += (scaled.T @ scaled - np.tensordot(sizes, precisions, axes=1)) * residual
            by_effects += effects.T @ effects
        by_effects -= information[: self.effects, : self.effects]
        by_decay = [-(by_residual * distance).sum() / 2] if self.is_serial else []
        stacked = np.vstack(scores)
        gradient = np.concatenate(
            [stacked.sum(axis=0), by_residual.sum(axis=1), (by_effects @ factor)[self.lower], by_decay]
        )
        return float(likelihood), gradient, stacked, information

    def maximise(self, start: Array, tolerance: float) -> tuple[float, Array]:
        """`tolerance` is in units of log-likelihood."""
        people = len(self.values)
        offset = self.seen.sum() * np.log(self.scale)  # Keeps the stopping rule free of the variable's unit.

        def objective(estimates: Array) -> tuple[float, Array]:
            likelihood, gradient, _, _ = self.evaluate(estimates)
            return -(likelihood + offset) / people, -gradient / people

        bounds = np.tile([-np.inf, np.inf], (len(start), 1))
        bounds[self.edges[0] : self.edges[1]] = (-8, 4)
        bounds[self.edges[1] : self.edges[2]] = (-100, 100)
        bounds[self.edges[2] :] = (-4, 10)
        options = {"ftol": tolerance / self.seen.sum(), "gtol": 1e-8, "maxcor": 30}
        result = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return float(-result.fun * people - offset), result.x


def fit_random_effects(panel: Panel) -> RandomEffectsFit:
    """Fit the panel's curve with a random intercept and slope."""
    model = _Model(panel, panel.values)
    likelihood, estimates = max((model.maximise(start, 1e-7) for start in model.starts()), key=lambda found: found[0])
    coefficients, log_sds, _, _ = np.split(estimates, model.edges)
    return RandomEffectsFit(
        coefficients * model.scale + model.centre * np.eye(panel.degree + 1)[0],
        sandwich(*model.evaluate(estimates)[2:]) * model.scale**2,
        np.exp(2 * log_sds) * model.scale**2,
        likelihood,
        estimates,
    )


def refit_likelihood(panel: Panel, values: Array, like: RandomEffectsFit) -> float:
    """The maximum log-likelihood of a data set that was simulated to resemble the panel."""
    return _Model(panel, values).maximise(like.estimates, 0.02)[0]
