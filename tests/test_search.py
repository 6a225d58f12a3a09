import math

import numpy as np

from cogspan.search import Range, minimise

SPACE = {"x": Range(-5, 5), "y": Range(-5, 5), "rate": Range(1e-3, 1, is_log=True)}


def bowl(point):
    return (point["x"] - 2) ** 2 + (point["y"] + 1) ** 2 + (math.log10(point["rate"]) + 2) ** 2


def test_beats_random_points_with_the_same_budget():
    guided = [minimise(bowl, SPACE, trials=50, seed=seed).best.loss for seed in range(4)]
    blind = [minimise(bowl, SPACE, trials=50, seed=seed, initial=50).best.loss for seed in range(4)]
    assert np.mean(guided) < np.mean(blind) / 2


def test_is_repeatable_and_silent(capfd):
    first, second = (minimise(bowl, SPACE, trials=12, seed=3) for _ in range(2))
    assert first == second != minimise(bowl, SPACE, trials=12, seed=4)
    assert capfd.readouterr() == ("", "")


def test_starts_come_first_and_are_kept_inside_the_space():
    space = {"depth": Range(1, 6, is_integer=True)}
    search = minimise(lambda point: 0.0, space, trials=5, seed=0, starts=[{"depth": 3}, {"depth": 40}])
    assert [attempt.point["depth"] for attempt in search.attempts[:2]] == [3, 6]
    assert all(isinstance(attempt.point["depth"], int) for attempt in search.attempts)
    assert search.best.point == {"depth": 3}


def test_patience_counts_from_the_initial_points():
    assert len(minimise(lambda point: 1.0, SPACE, trials=100, seed=0, patience=5, initial=4).attempts) == 9


def test_a_generator_is_pruned_and_a_pruned_attempt_never_wins():
    folds_run = []

    def running(point):
        for fold in range(10):
            folds_run.append(fold)
            yield bowl(point) + 100 * fold

    search = minimise(running, SPACE, trials=25, seed=0)
    assert any(attempt.is_pruned for attempt in search.attempts)
    assert len(folds_run) < 250
    assert search.best.loss == bowl(search.best.point) + 900


def test_nan_is_the_worst_loss():
    search = minimise(lambda point: math.nan if point["x"] < 0 else point["x"], SPACE, trials=15, seed=0)
    assert 0 <= search.best.loss < 5
