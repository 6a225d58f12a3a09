"""Choosing the class count by the rule of Anatürk et al. (2021), against a one-class model with random effects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.lifestyle.bootstrap import bootstrap_ratio_test, one_class_test
from cogspan.lifestyle.growth import PAPER_STARTS, GrowthFit, Starts, fit_growth
from cogspan.lifestyle.panel import Array, Mixture, Panel, entropy, powers, sandwich
from cogspan.lifestyle.random_effects import RandomEffectsFit, fit_random_effects
from cogspan.lifestyle.relaxed import relaxed_fit
from cogspan.lifestyle.vlmr import VlmrTest, vlmr_test
from cogspan.seeds import seed_for

_PEOPLE_PER_CLASS = 10
_CRITERIA = {"aic": "AIC", "bic": "BIC", "abic": "adjusted BIC"}


@dataclass(frozen=True)
class Rules:
    criterion: Literal["bic", "abic", "aic"] = "bic"
    min_entropy: float = 0.8
    min_class_share: float = 0.05
    alpha: float = 0.05
    draws: int = 99
    min_one_class_z: float = 3.0
    """Stricter than a 5% test, since the copula is only one of the shapes that a single class can take."""


PAPER_RULES = Rules()


@dataclass
class Solution:
    """One model in the comparison. `fit` is None where no admissible maximum was found."""

    classes: int
    parameters: int
    fit: GrowthFit | RandomEffectsFit | None = None
    criteria: dict[str, float] = field(default_factory=dict)
    covariance: Array | None = None
    """The robust covariance of the curves' coefficients, class by class."""
    posteriors: Array | None = None
    entropy: float | None = None
    smallest_class_share: float | None = None
    likelihood_ratio: float | None = None
    vlmr: VlmrTest | None = None
    p_blrt: float | None = None
    one_class_z: float | None = None
    relaxed_gains: dict[str, float] = field(default_factory=dict)
    """How far each criterion falls from one class fewer, when both models are relaxed. From three classes upwards."""
    faults: list[str] = field(default_factory=list)
    """The rules that it fails."""
    is_chosen: bool = False
    reason: str = ""


def information_criteria(log_likelihood: float, parameters: int, people: int) -> dict[str, float]:
    """AIC, BIC, and BIC with Sclove's (1987) adjusted sample size."""
    penalties = {"aic": 2.0, "bic": np.log(people), "abic": np.log((people + 2) / 24)}
    return {name: float(parameters * penalty - 2 * log_likelihood) for name, penalty in penalties.items()}


def _fit(job: tuple[Panel, Starts, int], classes: int) -> GrowthFit | str:
    panel, starts, seed = job
    if len(panel.values) < _PEOPLE_PER_CLASS * classes:
        return f"there are fewer than {_PEOPLE_PER_CLASS} people per class"
    try:
        return fit_growth(panel, classes, starts, seed_for(seed, "starts", classes))
    except Skipped as skipped:
        return str(skipped)


def _is_positive_definite(information: Array) -> bool:
    diagonal = np.diag(information)
    if (diagonal <= 0).any():
        return False
    return bool(np.linalg.eigvalsh(information / np.sqrt(np.outer(diagonal, diagonal)))[0] > 1e-10)


def _mixtures(
    panel: Panel, counts: list[int], starts: Starts, draws: int, seed: int, compute: Compute
) -> list[Solution]:
    """Each class count, tested against one class fewer whether or not that was asked for."""
    people, waves = panel.values.shape
    needed = sorted({*counts, *(count - 1 for count in counts)} - {0})
    fits = dict(zip(needed, compute.map(_fit, (panel, starts, seed), needed, "Growth models"), strict=True))
    if isinstance(fits[1], str):
        raise Skipped(fits[1])
    derivatives = {count: fit.mixture.derivatives(panel) for count, fit in fits.items() if isinstance(fit, GrowthFit)}
    derivatives = {count: pair for count, pair in derivatives.items() if _is_positive_definite(pair[1])}

    def relaxed(mixture: Mixture) -> dict[str, float]:
        return information_criteria(*relaxed_fit(panel, mixture), people)

    solutions = []
    for count in counts:
        fit, smaller = fits[count], fits.get(count - 1)
        solutions.append(solution := Solution(count, count * (panel.degree + 2) - 1 + waves))
        if isinstance(fit, str):
            solution.faults.append(fit)
            continue
        solution.fit, solution.posteriors = fit, fit.mixture.posteriors(panel)
        solution.criteria = information_criteria(fit.log_likelihood, solution.parameters, people)
        if count in derivatives:
            size = fit.mixture.coefficients.size
            solution.covariance = sandwich(*derivatives[count])[:size, :size]
        else:
            solution.faults.append("its information matrix is singular, so the classes are not identified")
        if count > 1:
            solution.entropy = entropy(solution.posteriors)
            sizes = np.bincount(solution.posteriors.argmax(axis=1), minlength=count)
            solution.smallest_class_share = float(sizes.min() / people)
        if isinstance(smaller, GrowthFit):
            solution.likelihood_ratio = 2 * (fit.log_likelihood - smaller.log_likelihood)
            solution.p_blrt = bootstrap_ratio_test(panel, fit, smaller, draws, seed_for(seed, "ratio", count), compute)
            if count in derivatives and count - 1 in derivatives:
                solution.vlmr = vlmr_test(solution.likelihood_ratio, derivatives[count], derivatives[count - 1])
            if count > 2:
                before, after = relaxed(smaller.mixture), relaxed(fit.mixture)
                solution.relaxed_gains = {name: before[name] - after[name] for name in before}
    return solutions


def _restates_the_values(panel: Panel, mixture: Mixture) -> bool:
    """Whether there is a class for each value of a count, on curves that never cross: any stable count gives those."""
    values = max(len(np.unique(wave[~np.isnan(wave)])) for wave in panel.values.T)
    curves = powers(panel.wave_times, panel.degree) @ mixture.coefficients.T
    return mixture.classes >= values and bool((np.diff(curves, axis=1) > 0).all())


def _faults(panel: Panel, solution: Solution, one_class: Solution, rules: Rules) -> list[str]:
    """The rules that a fitted solution of several classes fails."""
    faults = []
    if solution.entropy is not None and solution.entropy < rules.min_entropy:
        faults.append(f"entropy is {solution.entropy:.3f}, below {rules.min_entropy:g}")
    if (share := solution.smallest_class_share) is not None and share < rules.min_class_share:
        faults.append(f"its smallest class holds {share:.1%} of people, under {100 * rules.min_class_share:g}%")
    for name, p in (("VLMR", solution.vlmr.p if solution.vlmr else None), ("bootstrap", solution.p_blrt)):
        if p is None:
            faults.append(f"the {name} test needs an identified fit of this model and of one class fewer")
        elif p >= rules.alpha:
            faults.append(f"the {name} test is not significant (p = {p:.3f})")
    if (excess := solution.criteria[rules.criterion] - one_class.criteria[rules.criterion]) >= 0:
        rival = "one class with random effects" if isinstance(one_class.fit, RandomEffectsFit) else "one class"
        faults.append(f"{rival} has a lower {_CRITERIA[rules.criterion]}, by {excess:.1f}")
    if (gain := solution.relaxed_gains.get(rules.criterion, np.inf)) <= 0:
        faults.append(
            f"given a random intercept and a spread per class, {solution.classes - 1} classes have a lower "
            f"{_CRITERIA[rules.criterion]}, by {-gain:.1f}"
        )
    if isinstance(solution.fit, GrowthFit) and _restates_the_values(panel, solution.fit.mixture):
        faults.append("it has a class for each value of the score, which only restates the score")
    return faults


def _explain(solutions: list[Solution], chosen: Solution, rules: Rules) -> None:
    name = _CRITERIA[rules.criterion]
    for solution in solutions:
        solution.reason = f"Not chosen: {'; '.join(solution.faults) or f'its {name} is higher than the chosen one'}."
    chosen.is_chosen = True
    if chosen.classes > 1:
        chosen.reason = (
            f"Chosen: the lowest {name} among solutions with entropy of at least {rules.min_entropy:g}, both tests "
            f"significant and no class under {100 * rules.min_class_share:g}%. It also beats one class with random "
            "effects, by more than the shape of the data explains."
        )
    elif several := [solution for solution in solutions if solution.classes > 1]:
        failures = " ".join(f"{s.classes} classes: {s.faults[0]}." for s in several)
        chosen.reason = f"Chosen: the data show no distinct classes. {failures}"
    else:
        chosen.reason = f"Chosen: only one class was asked for, and this model has the lower {name}."


def compare_solutions(
    panel: Panel,
    classes: Sequence[int] = (1, 2, 3, 4),
    starts: Starts = PAPER_STARTS,
    rules: Rules = PAPER_RULES,
    seed: int = 0,
    compute: Compute = SERIAL,
) -> list[Solution]:
    """Fit one class with random effects and each class count. Exactly one solution is chosen, and each says why."""
    mixtures = _mixtures(panel, sorted({1, *classes}), starts, rules.draws, seed, compute)
    competitor = fit_random_effects(panel)
    people, parameters = len(panel.values), len(competitor.estimates)
    criteria = information_criteria(competitor.log_likelihood, parameters, people)
    solutions = [Solution(1, parameters, competitor, criteria, competitor.covariance, np.ones((people, 1))), *mixtures]

    def rank(solution: Solution) -> float:
        return solution.criteria[rules.criterion]

    chosen = min(solutions[:2], key=rank)
    for solution in solutions[2:]:
        if solution.fit is not None:
            solution.faults += _faults(panel, solution, chosen, rules)
    eligible = sorted((solution for solution in solutions[2:] if not solution.faults), key=rank)
    # Only the best is put to this test: giving each a turn would multiply its false positives.
    if eligible and isinstance((best := eligible[0]).fit, GrowthFit):
        z = best.one_class_z = one_class_test(panel, best.fit, competitor, rules.draws, seed_for(seed, "one"), compute)
        if z is not None and z >= rules.min_one_class_z:
            chosen = best
        else:
            best.faults.append(
                "it could not be refitted to one-class data for comparison"
                if z is None
                else f"one-class data with the same values and correlations favour it about as much (z = {z:.1f}, "
                f"under {rules.min_one_class_z:g})"
            )
            for solution in eligible[1:]:
                solution.faults.append(f"{best.classes} classes fit better, and could not be told from one class")
    _explain(solutions, chosen, rules)
    return solutions
