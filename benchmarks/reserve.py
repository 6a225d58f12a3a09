"""The mixed models beside lme4, and proxy tuning beside a plain Optuna loop. All data is synthetic."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import Row, timed
from cogspan.design import Design
from cogspan.reserve import analysis, moderation
from cogspan.reserve.clinical import SETS
from cogspan.reserve.index import ReserveIndex
from cogspan.reserve.moderation_models import Predictors, fit_nested
from cogspan.reserve.normal import Array
from cogspan.reserve.recipe import Recipe
from cogspan.reserve.settings import ModerationSettings, ReserveSettings
from cogspan.reserve.tables import MODERATION_TESTS, PROXY_METRICS
from cogspan.reserve.tuning import BUDGETS, MOST_TREES, Budget, tune
from tests.reserve.synthetic import clinic, followed
from tests.support import sample_of

COVARIATES = ["male", "education", "amnart", "age"]
TRIALS = 30


def peers() -> Iterator[Row]:
    yield _mixed_models()
    yield from _tuning()


def _mixed_models() -> Row:
    def first(name: str) -> pl.Expr:
        return pl.col(name).first().over("participant_id")

    rows = followed(1640, seed=701, protection=0.3, visits=3).select(
        "executive",
        person=pl.col("participant_id").rank("dense"),
        t="time",
        G=(first("volume") - 600) / 54,
        D=(pl.col("volume") - first("volume")) / 54,
        R="marker",
        male=(pl.col("sex") == "male").cast(pl.Float64),
        education=pl.col("education") - 12,
        amnart=(pl.col("amnart") - 33) / 6,
        age=first("age") - 70,
    )
    column = {name: rows[name].to_numpy() for name in rows.columns}
    predictors = Predictors(
        column["t"], column["G"], column["D"], {name: column[name] for name in COVARIATES}, {"R": column["R"]}
    )
    ours = timed(lambda: fit_nested(predictors, column["executive"], column["person"]), repeats=3)
    assert [fit.parameters for fit in ours.answer.steps] == [29, 31, 32, 34]
    row = Row("Four nested mixed models", "1,640 people, 4,920 visits", ours.seconds, "R is not installed")
    if not (rscript := shutil.which("Rscript")):
        return row
    with tempfile.TemporaryDirectory() as folder:
        rows.write_csv(path := Path(folder) / "visits.csv")
        script = Path(__file__).with_name("reserve_lme4.R")
        theirs = json.loads(subprocess.run([rscript, script, path], capture_output=True, check=True).stdout)
    gap = np.abs(np.subtract([fit.log_likelihood for fit in ours.answer.steps], theirs["log_likelihoods"])).max()
    assert gap < 1e-3
    quality = f"log-likelihoods within {gap:.0e} of lme4's; ours includes a fifth model"
    return replace(row, quality=quality, peer="lme4", peer_seconds=theirs["seconds"], target=2)


def _proxy_problem(people: int, seed: int) -> tuple[Array, Array]:
    rows = clinic(people, seed)
    inputs = Recipe(list(SETS["full"]), True).take(rows).values
    index = ReserveIndex.fit(rows, "memory", ["volume", "lesions"], ["sex"])
    return Design.of(inputs, SETS["full"]).matrix(inputs), index.scores(rows)[0]


def _plain_optuna(X: Array, y: Array, folds: Array, budget: Budget, most_trees: int) -> object:
    import optuna
    from sklearn.model_selection import PredefinedSplit, cross_val_score
    from xgboost import XGBRegressor

    def loss(trial: optuna.Trial) -> float:
        for name, values in budget.space.items():
            suggest = trial.suggest_int if values.is_integer else trial.suggest_float
            suggest(name, values.low, values.high, log=values.is_log)
        trial.suggest_int("n_estimators", 1, most_trees)
        model, metric = XGBRegressor(n_jobs=1, **trial.params), "neg_root_mean_squared_error"
        return -cross_val_score(model, X, y, cv=PredefinedSplit(folds), scoring=metric).mean()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=8))
    study.optimize(loss, n_trials=budget.trials)
    return XGBRegressor(n_jobs=1, **study.best_params).fit(X, y)


def _tuning() -> Iterator[Row]:
    """Both get the same folds, ranges and trials. The peer also runs with a cap on trees that suits this data."""
    X, y = _proxy_problem(21_248, seed=702)
    train, test = slice(1248), slice(1248, None)
    folds, budget = np.arange(1248) % 10, replace(BUDGETS["standard"], trials=TRIALS, patience=TRIALS)

    def error(predicted: Array) -> float:
        return float(np.sqrt(np.mean((predicted - y[test]) ** 2)))

    ours = timed(lambda: tune(X[train], y[train], folds, budget, 0).train(X[train], y[train], 0), repeats=2)
    our_error = error(ours.answer.inplace_predict(X[test]))
    for most_trees in (MOST_TREES, 500):
        theirs = timed(partial(_plain_optuna, X[train], y[train], folds, budget, most_trees))
        their_error = error(theirs.answer.predict(X[test]))
        assert our_error < 1.01 * their_error
        yield Row(
            "Tuning a reserve proxy",
            f"1,248 people, 19 inputs, {TRIALS} trials of 10 folds",
            ours.seconds,
            f"RMSE in 20,000 new people {our_error:.3f}, against the peer's {their_error:.3f}",
            f"Optuna over cross_val_score, up to {most_trees:,} trees",
            theirs.seconds,
            target=3,
        )


def scaling(scale: float) -> Iterator[Row]:
    people = round(1640 * scale)
    sample = sample_of(followed(people, seed=703, protection=0.5, visits=3))
    settings = ModerationSettings(
        outcome="executive", brain="volume", head_size="icv", moderators=["marker"], covariates=["sex", *COVARIATES[1:]]
    )
    timing = timed(partial(moderation.run, sample, settings), repeats=2)
    last = timing.answer.tables[MODERATION_TESTS].row(-1, named=True)
    assert last["n"] == people
    yield Row("Moderation", f"{people:,} people", timing.seconds, f"planted moderation has p = {last['p']:.1g}")

    people = round(1665 * scale)
    sample = sample_of(clinic(people, seed=704))
    reserve = ReserveSettings(
        memory="memory", brain=["volume", "lesions"], demographics=["sex"], proxies={"full": "full"}, effort="quick"
    )
    timing = timed(partial(analysis.run, sample, reserve))
    r = timing.answer.tables[PROXY_METRICS].filter(predictor="full", split="cross_fitted")["r"][0]
    assert r > 0.4
    yield Row("Reserve index and Full proxy, quick", f"{people:,} people", timing.seconds, f"held-out r {r:.2f}")
