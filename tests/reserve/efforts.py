"""A tuned proxy's error in new people: `python -m tests.reserve.efforts EFFORT SEED...`, a cohort for each seed."""

import sys

import numpy as np

from cogspan.design import Design
from cogspan.learners import boosting
from cogspan.reserve.clinical import SETS
from cogspan.reserve.index import ReserveIndex
from cogspan.reserve.recipe import Recipe
from cogspan.reserve.tuning import BUDGETS, tune
from tests.reserve.synthetic import clinic


def held_out_rmse(effort, seed):
    training, new = clinic(300, seed), clinic(20_000, 12)
    index = ReserveIndex.fit(training, "memory", ["volume", "lesions"], ["sex"])

    def problem(rows):
        inputs = Recipe(list(SETS["full"]), True).take(rows).values
        return Design.of(inputs, SETS["full"]).matrix(inputs), index.scores(rows)[0]

    (X, y), (new_X, new_y) = problem(training), problem(new)
    booster = tune(X, y, np.arange(len(y)) % 10, BUDGETS[effort], 0).train(X, y, 0)
    return np.sqrt(np.mean((boosting.predict(booster, new_X) - new_y) ** 2))


if __name__ == "__main__":
    print(np.round([held_out_rmse(sys.argv[1], int(seed)) for seed in sys.argv[2:]], 3))
