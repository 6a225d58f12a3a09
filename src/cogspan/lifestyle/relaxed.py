"""A growth mixture with a random intercept (Muthén and Shedden 1999) and a spread for each class.

Where classes are real, the plain mixture still splits one in two to explain correlation within it, or a spread wider
than the others', which the middle of a count always has. An extra class must survive without those two assumptions.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from cogspan.lifestyle.panel import Array, Mixture, Panel, smallest_steps

_SPREAD = np.log(2)  # A class's variance may be from half to twice the common one.


def relaxed_fit(panel: Panel, start: Mixture) -> tuple[float, int]:
    """The maximum log-likelihood near `start`, and its parameter count. Compare it only with other relaxed fits."""
    seen, design, scale = panel.seen, panel.design, np.sqrt(start.variances.mean())
    people, errors = len(seen), panel.residuals(start.coefficients) / scale
    edges = np.cumsum([start.classes, start.coefficients.size, len(start.variances), start.classes])
    # A whole number stands for its interval. Charging for that spread keeps a class of equal values from collapsing.
    rounding = (smallest_steps(panel.values) / scale) ** 2 / 12

    def objective(estimates: Array) -> tuple[float, Array]:
        logits, shifts, by_wave, by_class, (sd,) = np.split(estimates, edges)
        residuals = errors - (design @ shifts.reshape(start.classes, -1).T).mT
        log_variances = by_class[:, None] + by_wave
        precisions = seen[:, None] * np.exp(-log_variances)
        total = seen @ np.exp(-log_variances).T
        # The Sherman–Morrison formula, for a diagonal covariance plus a constant.
        shrinkage = 1 / (1 + sd**2 * total)
        pull = shrinkage * np.einsum("ikw,ikw->ik", residuals, precisions)
        within = residuals - sd**2 * pull[..., None]
        scaled = within * precisions
        charges = seen @ (log_variances + rounding * np.exp(-log_variances)).T - np.log(shrinkage)
        joint = log_softmax(logits) - (np.einsum("ikw,ikw->ik", scaled, residuals) + charges) / 2
        likelihoods = logsumexp(joint, axis=1, keepdims=True)
        posteriors = np.exp(joint - likelihoods)
        squares = (within**2 + rounding + sd**2 * shrinkage[..., None]) * precisions - seen[:, None]
        by_variances = np.einsum("ik,ikw->kw", posteriors, squares) / 2
        gradient = [
            posteriors.sum(axis=0) - people * np.exp(log_softmax(logits)),
            np.tensordot(posteriors[..., None] * scaled, design, axes=([0, 2], [0, 1])).ravel(),
            by_variances.sum(axis=0),
            by_variances.sum(axis=1),
            [sd * (posteriors * (pull**2 - total * shrinkage)).sum()],
        ]
        return -likelihoods.sum() / people, -np.concatenate(gradient) / people

    by_wave = np.log(0.75 * start.variances / scale**2)
    first = np.concatenate(
        [np.log(start.shares), np.zeros(start.coefficients.size), by_wave, [0] * start.classes, [0.5]]
    )
    bounds = np.tile([-np.inf, np.inf], (len(first), 1))
    bounds[edges[1] : edges[2]] = by_wave[:, None] + np.array([-4, 4])
    bounds[edges[2] : edges[3]] = (-_SPREAD, _SPREAD)
    result = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-10})
    likelihood = -result.fun * people - seen.sum() * np.log(2 * np.pi * scale**2) / 2
    return float(likelihood), start.parameters + start.classes
