"""A growth mixture with a random intercept (Muthén and Shedden 1999), as the rival of one more class.

Where classes are real, correlation within them still makes the plain mixture split one in two.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from cogspan.lifestyle.panel import Array, Mixture, Panel


def likelihood_with_random_intercept(panel: Panel, start: Mixture) -> float:
    """The maximum log-likelihood near `start` when people also have a normal intercept of their own."""
    seen, design, scale = panel.seen, panel.design, np.sqrt(start.variances.mean())
    people, errors = len(seen), panel.residuals(start.coefficients) / scale
    edges = np.cumsum([start.classes, start.coefficients.size, len(start.variances)])

    def objective(estimates: Array) -> tuple[float, Array]:
        logits, shifts, log_variances, (sd,) = np.split(estimates, edges)
        residuals = errors - (design @ shifts.reshape(start.classes, -1).T).mT
        precisions = seen * np.exp(-log_variances)
        total = precisions.sum(axis=1, keepdims=True)
        # The Sherman–Morrison formula, for a diagonal covariance plus a constant.
        uncertainty = sd**2 / (1 + sd**2 * total)
        intercepts = uncertainty * np.einsum("ikw,iw->ik", residuals, precisions)
        scaled = (residuals - intercepts[..., None]) * precisions[:, None]
        log_determinants = (seen @ log_variances)[:, None] + np.log1p(sd**2 * total)
        joint = log_softmax(logits) - (np.einsum("ikw,ikw->ik", scaled, residuals) + log_determinants) / 2
        likelihoods = logsumexp(joint, axis=1, keepdims=True)
        posteriors = np.exp(joint - likelihoods)
        by_variances = np.einsum("ik,ikw->iw", posteriors, scaled**2) + precisions * (uncertainty * precisions - 1)
        gradient = [
            posteriors.sum(axis=0) - people * np.exp(log_softmax(logits)),
            np.tensordot(posteriors[..., None] * scaled, design, axes=([0, 2], [0, 1])).ravel(),
            by_variances.sum(axis=0) * np.exp(log_variances) / 2,
            [sd * ((posteriors * scaled.sum(axis=2) ** 2).sum() - (total / (1 + sd**2 * total)).sum())],
        ]
        return -likelihoods.sum() / people, -np.concatenate(gradient) / people

    log_variances = np.log(0.75 * start.variances / scale**2)
    first = np.concatenate([np.log(start.shares), np.zeros(start.coefficients.size), log_variances, [0.5]])
    bounds = np.tile([-np.inf, np.inf], (len(first), 1))
    bounds[edges[1] : edges[2]] = log_variances[:, None] + [-8, 4]
    result = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-11})
    return float(-result.fun * people - seen.sum() * np.log(2 * np.pi * scale**2) / 2)
