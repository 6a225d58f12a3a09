"""Bayesian search with a tree-structured Parzen estimator (Bergstra et al. 2011), seeded and silent."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from optuna import Trial

Point = dict[str, Any]
Loss = Callable[[Point], float | Iterator[float]]

_FEWEST_RIVALS = 5


@dataclass(frozen=True)
class Range:
    """The values that a parameter may take, both ends included."""

    low: float
    high: float
    is_log: bool = False
    is_integer: bool = False


@dataclass(frozen=True)
class Attempt:
    point: Point
    loss: float
    """For a pruned attempt, its last running estimate."""
    is_pruned: bool = False


@dataclass(frozen=True)
class Search:
    attempts: tuple[Attempt, ...]

    @property
    def best(self) -> Attempt:
        """The finished attempt with the least loss: the earliest, if several tie."""
        return min(self.attempts, key=lambda attempt: (attempt.is_pruned, attempt.loss))


def minimise(
    loss: Loss,
    space: Mapping[str, Range],
    *,
    trials: int,
    seed: int,
    starts: Sequence[Point] = (),
    patience: int | None = None,
    initial: int = 8,
) -> Search:
    """Try `starts`, then random points until `initial` have been tried, then the points that look most promising.

    The search ends after `trials` attempts in all, or after `patience` attempts past the initial ones with no gain.
    A `loss` that is a generator yields running estimates, such as the mean over the folds so far, and ends with the
    final one. It is abandoned once an estimate after the first is worse than finished attempts' median at that step.
    A loss of NaN counts as the worst there can be.
    """
    import optuna
    from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

    if trials < 1:
        raise ValueError("a search needs at least one trial")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="minimize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=initial, seed=seed, multivariate=True),
    )
    distributions: dict[str, BaseDistribution] = {
        name: IntDistribution(int(values.low), int(values.high), log=values.is_log)
        if values.is_integer
        else FloatDistribution(values.low, values.high, log=values.is_log)
        for name, values in space.items()
    }
    for start in starts:
        study.enqueue_trial({name: min(max(value, space[name].low), space[name].high) for name, value in start.items()})

    attempts: list[Attempt] = []
    finished: list[list[float]] = []
    least, last_gain = math.inf, initial - 1
    for number in range(trials):
        trial = study.ask(distributions)
        attempts.append(attempt := _attempt(loss, trial, finished))
        if attempt.is_pruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, attempt.loss)
            if attempt.loss < least:
                least, last_gain = attempt.loss, max(last_gain, number)
        if patience is not None and number - last_gain >= patience:
            break
    return Search(tuple(attempts))


def _attempt(loss: Loss, trial: "Trial", finished: list[list[float]]) -> Attempt:
    """Evaluate a point, and add its running estimates to `finished` if it gets to the end.

    Optuna's pruners judge a trial by its best estimate so far, which suits a learning curve but not a running mean.
    """
    point = dict(trial.params)
    estimates = loss(dict(point))
    if not isinstance(estimates, Iterator):
        return Attempt(point, _comparable(estimates))
    path: list[float] = []
    for step, estimate in enumerate(map(_comparable, estimates)):
        trial.report(estimate, step)
        path.append(estimate)
        rivals = [other[step] for other in finished if len(other) > step + 1]
        if step and len(rivals) >= _FEWEST_RIVALS and estimate > median(rivals):
            return Attempt(point, estimate, is_pruned=True)
    finished.append(path)
    return Attempt(point, path[-1])


def _comparable(loss: float) -> float:
    return math.inf if math.isnan(loss) else float(loss)
