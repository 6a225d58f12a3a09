"""The EM algorithm for latent class growth, with every start and every bootstrap data set in one array.

A class's log density is linear in a few numbers per person (which waves they have, their values, and powers of time),
and so are the sufficient statistics. Each step is therefore two matrix products around one softmax.
Parameters are data sets × starts × (logits, coefficients class by class, log variances).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.lifestyle.panel import Array, Panel, powers, smallest_steps

_BLOCK = 2**16  # Posteriors held at once, so that they stay in the processor's cache.
_RUNAWAY = 1e-6  # A residual variance below this share of its wave's variance has collapsed.
_LEAST_SUPPORT = 0.01  # People's worth of data that every direction of a class's curve must rest on.
_MAX_CYCLES = 1000


@dataclass(frozen=True)
class Problems:
    """Data sets that share their times and their pattern of missing waves."""

    features: Array
    """Data sets × features × distinct people."""
    weights: Array
    basis: Array
    """Waves × local terms × terms. With shared times a wave has one local term: the class's mean at that wave."""
    counts: Array
    squares: Array
    totals: Array
    """Each wave's variance."""
    steps: Array
    """The smallest difference between two values of each wave."""
    whitening: Array
    """Makes the terms orthonormal over all visits."""

    @classmethod
    def of(cls, panel: Panel, datasets: Array) -> Self:
        """`datasets` is data sets × people × waves, missing where the panel is."""
        seen, waves, terms = panel.seen, panel.values.shape[1], panel.degree + 1
        design = panel.design
        if panel.has_own_times:
            local, basis = design, np.broadcast_to(np.eye(terms), (waves, terms, terms))
        else:
            local, basis = seen[..., None].astype(float), powers(panel.times, panel.degree)[:, None, :]
        filled = np.nan_to_num(datasets)
        shape = datasets.shape[:2]
        products = (local[..., :, None] * local[..., None, :]).reshape(len(seen), -1)
        features = np.concatenate(
            [
                np.broadcast_to(products, (*shape, products.shape[1])),
                (filled[..., None] * local).reshape(*shape, -1),
                np.ones((*shape, 1)),
            ],
            axis=2,
        )
        weights = np.ones(len(seen))
        if len(datasets) == 1:  # Counts repeat: thousands of people can have a hundred distinct rows.
            distinct, repeats = np.unique(features[0], axis=0, return_counts=True)
            features, weights = distinct[None], repeats.astype(float)
        flat = design.reshape(-1, terms)
        return cls(
            features=np.ascontiguousarray(features.transpose(0, 2, 1)),
            weights=weights,
            basis=basis,
            counts=seen.sum(axis=0).astype(float),
            squares=(filled**2).sum(axis=1),
            totals=np.nanvar(datasets, axis=1),
            steps=smallest_steps(datasets),
            whitening=np.linalg.inv(np.linalg.cholesky(flat.T @ flat / len(seen))),
        )

    def take(self, datasets: NDArray[np.intp]) -> Self:
        if len(datasets) == len(self.features):
            return self
        own = ("features", "squares", "totals", "steps")
        return replace(self, **{name: getattr(self, name)[datasets] for name in own})

    def split(self, parameters: Array) -> tuple[Array, Array, Array]:
        """Log shares, coefficients (… × classes × terms) and log variances."""
        waves, _, terms = self.basis.shape
        classes = (parameters.shape[-1] - waves) // (terms + 1)
        logits = parameters[..., :classes]
        logits = logits - logits.max(axis=-1, keepdims=True)
        coefficients = parameters[..., classes:-waves].reshape(*logits.shape, terms)
        return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True)), coefficients, parameters[..., -waves:]

    def _means(self, coefficients: Array) -> tuple[Array, Array]:
        """Local coefficients per wave, and their products."""
        waves, local, terms = self.basis.shape
        means = coefficients.reshape(-1, terms) @ self.basis.reshape(-1, terms).T
        means = means.reshape(*coefficients.shape[:-1], waves, local)
        return means, (means[..., :, None] * means[..., None, :]).reshape(*means.shape[:-1], -1)

    def _expect(self, parameters: Array) -> tuple[Array, Array, Array, Array]:
        """The log-likelihood, and each class's sums of term products, of values times terms, and of people."""
        log_shares, coefficients, log_variances = self.split(parameters)
        datasets, starts, classes = log_shares.shape
        means, products = self._means(coefficients)
        precisions = np.exp(-log_variances)
        per_wave = precisions[:, :, None, :, None]
        parts = (-products * per_wave / 2, means * per_wave, log_shares)
        linear = np.concatenate([part.reshape(datasets, starts * classes, -1) for part in parts], axis=2)

        likelihood = -(precisions * self.squares[:, None] + np.log(2 * np.pi / precisions) * self.counts).sum(-1) / 2
        sums = np.zeros_like(linear)
        people = min(len(self.weights), max(128, _BLOCK // (starts * classes)))
        together = max(1, _BLOCK // (starts * classes * people))
        for first in range(0, datasets, together):
            some = slice(first, first + together)
            for person in range(0, len(self.weights), people):
                features, weights = self.features[some, :, person : person + people], self.weights[person:][:people]
                joint = (linear[some] @ features).reshape(-1, starts, classes, len(weights))
                peak = joint.max(axis=2, keepdims=True)
                joint -= peak
                np.exp(np.maximum(joint, -200.0, out=joint), out=joint)  # Underflow is slow, and changes nothing.
                total = joint.sum(axis=2, keepdims=True)
                joint *= weights / total
                likelihood[some] += (np.log(total) + peak)[:, :, 0] @ weights
                sums[some] += joint.reshape(-1, starts * classes, len(weights)) @ features.transpose(0, 2, 1)

        sums = sums.reshape(datasets, starts, classes, -1)
        edge = products[0, 0, 0].size
        return (
            likelihood,
            sums[..., :edge].reshape(products.shape),
            sums[..., edge:-1].reshape(means.shape),
            sums[..., -1],
        )

    def _gram(self, products: Array) -> Array:
        terms = self.basis.shape[2]
        lift = np.einsum("wap,wbq->wabpq", self.basis, self.basis).reshape(-1, terms * terms)
        return (products.reshape(-1, len(lift)) @ lift).reshape(*products.shape[:3], terms, terms)

    def step(self, parameters: Array) -> tuple[Array, Array]:
        """The log-likelihood of the parameters, and their successors."""
        likelihood, products, moments, sizes = self._expect(parameters)
        waves, _, terms = self.basis.shape
        per_wave = np.exp(-parameters[:, :, None, -waves:, None])
        gram = self._gram(products * per_wave)
        # An emptied class must not stop the other starts. It is rejected afterwards.
        gram += 1e-12 * gram * np.eye(terms) + 1e-200 * np.eye(terms)
        right = (moments * per_wave).reshape(*sizes.shape, -1) @ self.basis.reshape(-1, terms)
        coefficients = np.asarray(np.linalg.solve(gram, right[..., None]))[..., 0]
        means, mean_products = self._means(coefficients)
        explained = (2 * means * moments).sum(axis=(2, 4)) - (mean_products * products).sum(axis=(2, 4))
        variances = np.maximum((self.squares[:, None] - explained) / self.counts, _RUNAWAY / 2 * self.totals[:, None])
        flat = coefficients.reshape(*likelihood.shape, -1)
        return likelihood, np.concatenate([np.log(sizes / self.weights.sum()), flat, np.log(variances)], axis=2)

    def assess(self, parameters: Array) -> Array:
        """The log-likelihood, or −∞ where a variance has collapsed or a class's curve is not identified."""
        likelihood, products, _, _ = self._expect(parameters)
        variances = np.exp(self.split(parameters)[2])
        unexplained = variances / self.totals[:, None]
        # On counts the likelihood also peaks just short of zero variance, where the classes copy one wave's values.
        # That wave then does most of the separating, with a density that gives one value a probability above 1.
        separation = (1 / unexplained - 1).clip(0)
        is_too_sharp = 2 * np.pi * variances < self.steps[:, None] ** 2
        copies_a_wave = is_too_sharp & (separation > 2 / 3 * separation.sum(axis=-1, keepdims=True))
        has_collapsed = ((unexplained < _RUNAWAY) | copies_a_wave).any(axis=-1)
        support = np.linalg.eigvalsh(self.whitening @ self._gram(products) @ self.whitening.T).min(axis=(-2, -1))
        return np.where(has_collapsed | (support < _LEAST_SUPPORT), -np.inf, likelihood)

    def converge(self, parameters: Array, tolerance: float) -> tuple[Array, NDArray[np.bool_]]:
        """Run to convergence with SQUAREM (Varadhan and Roland 2008). Also says which starts got there."""
        parameters, waves = parameters.copy(), len(self.counts)
        last, reach = np.full(parameters.shape[:2], -np.inf), np.full(parameters.shape[:2], 4.0)
        is_running = np.ones(parameters.shape[:2], dtype=bool)
        for _ in range(_MAX_CYCLES):
            rows = np.flatnonzero(is_running.any(axis=1))
            if not len(rows):
                break
            # Running starts come first in each row, so that the array shrinks as starts finish.
            columns = np.argsort(~is_running[rows], axis=1, kind="stable")[:, : is_running.sum(axis=1).max()]
            at, problems = (rows[:, None], columns), self.take(rows)
            start = parameters[at]
            likelihood, once = problems.step(start)
            better, twice = problems.step(once)
            change, bend = once - start, twice - 2 * once + start
            length = np.sqrt((change**2).sum(-1) / ((bend**2).sum(-1) + 1e-300)).clip(1, reach[at])
            leap = 2 * length[..., None] * change + length[..., None] ** 2 * bend
            leap /= np.maximum(1, np.abs(leap).max(axis=-1, keepdims=True) / 2)
            leapt, settled = problems.step(start + leap)
            is_gain = leapt >= better
            parameters[at] = np.where(is_running[at][..., None], np.where(is_gain[..., None], settled, twice), start)
            reach[at] = np.where(is_gain, np.maximum(reach[at], 4 * length), np.maximum(1.5, length / 4))
            has_run_away = (twice[..., -waves:] < np.log(_RUNAWAY * problems.totals[:, None])).any(axis=-1)
            is_running[at] &= (likelihood - last[at] > tolerance) & ~has_run_away
            last[at] = likelihood
        return parameters, ~is_running
