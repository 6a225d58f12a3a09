"""Whole age models beside the same steps in scikit-learn and statsmodels.

`python -m benchmarks.ages` prints the coverage and new-site figures of docs/methods/ages.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import statsmodels.api as sm
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, RandomizedSearchCV
from xgboost import XGBRegressor

from benchmarks.learner_data import REAL_DATA, AgeTable, real_tables, synthetic_regions
from benchmarks.measure import Row, timed
from cogspan.ages import steps
from cogspan.ages.change import rates_of_ageing
from cogspan.ages.confounds import Confounds
from cogspan.ages.folds import RepeatedFolds
from cogspan.ages.settings import ModelSettings
from cogspan.ages.tables import AGE_GAPS, MODEL_FOLDS, MODEL_METRICS
from cogspan.ages.training_rows import training_sample
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.seeds import person_draws
from tests.support import sample_of

_PEER_FOLDS = 2


def _sample(table: AgeTable, cohort: str = "home", **columns: Any) -> Sample:
    features = pl.DataFrame(table.X, schema=table.features, orient="row")
    return sample_of({"participant_id": table.people, "age": table.ages, **columns}, {"mri": features}, cohort=cohort)


def _with_confounds(people: int, regions: int) -> Sample:
    table, rng = synthetic_regions(people, regions, seed=11), np.random.default_rng(11)
    icv, is_male = rng.normal(0, 1, people), rng.random(people) < 0.5
    table = replace(table, X=table.X + (0.5 * icv + 0.3 * is_male).astype(np.float32)[:, None])
    return _sample(table, icv=1500 + 100 * icv, sex=np.where(is_male, "male", "female"))


def _settings(**keys: Any) -> ModelSettings:
    return ModelSettings(kind="brain", features=["mri"], **keys)


def _train(sample: Sample, settings: ModelSettings) -> Outcome:
    return steps.train(training_sample(sample, settings), settings.for_training())


def _design(visits: pl.DataFrame) -> NDArray[np.float64]:
    return visits.select("icv", pl.col("sex") == "male", "age", square=pl.col("age") ** 2).cast(pl.Float64).to_numpy()


def _papers_recipe(sample: Sample, folds: NDArray[np.bool_]) -> list[float]:
    """Anatürk's residualising and search, nested in each fold. Gives each fold's error."""
    X, age, design = sample.features["mri"].to_numpy(), sample.visits["age"].to_numpy(), _design(sample.visits)
    grid = {"max_depth": range(2, 10), "n_estimators": [60, 100, 140, 180], "learning_rate": [0.1, 0.01, 0.05]}
    errors = []
    for test in folds:
        adjusted = X - design[:, :2] @ LinearRegression().fit(design[~test], X[~test]).coef_[:, :2].T
        inner = KFold(3, shuffle=True, random_state=0)
        search = RandomizedSearchCV(XGBRegressor(n_jobs=1), grid, cv=inner, random_state=0)
        errors.append(np.abs(search.fit(adjusted[~test], age[~test]).predict(adjusted[test]) - age[test]).mean())
    return errors


def peers() -> Iterator[Row]:
    sample, settings = _with_confounds(537, 34), _settings(learner="xgboost", adjust=["icv", "sex"], repeats=1)
    folds = RepeatedFolds(10, 1, 0).left_out(sample.visits["person"].to_list()).T[:_PEER_FOLDS]
    ours, theirs = timed(lambda: _train(sample, settings)), timed(lambda: _papers_recipe(sample, folds))
    error = ours.answer.tables[MODEL_FOLDS]["mae"][:_PEER_FOLDS].mean()
    yield Row(
        "Train an XGBoost age model: confounds, nested search, calibration",
        "537 × 68, 10 folds",
        ours.seconds,
        f"error {error:.2f} years against {np.mean(theirs.answer):.2f} in the same {_PEER_FOLDS} folds",
        f"RandomizedSearchCV, 3 inner folds ({_PEER_FOLDS} of 10 folds, extrapolated)",
        theirs.seconds * 10 / _PEER_FOLDS,
        target=2,
    )

    wide = _with_confounds(5370, 682)
    X, design = wide.features["mri"].to_numpy(order="c", writable=True), sm.add_constant(_design(wide.visits))
    X[np.random.default_rng(0).random(X.shape) < 0.02] = np.nan
    ours = timed(lambda: Confounds.fit(X, wide.visits, ["icv", "sex"]).effects, repeats=3)
    theirs = timed(lambda: np.column_stack([sm.OLS(y, design, missing="drop").fit().params[1:3] for y in X.T]))
    np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-4, atol=1e-7)
    size, quality = "5,370 × 1,364, 2% missing", "the same effects to 1e-4"
    yield Row("Estimate confound effects", size, ours.seconds, quality, "statsmodels OLS", theirs.seconds, target=2)

    rng = np.random.default_rng(0)
    columns = {"time": rng.uniform(0, 10, 20_000), "gap_corrected": rng.normal(size=20_000)}
    visits = pl.DataFrame({"person": np.repeat(np.arange(5_000), 4), **columns})
    ours = timed(lambda: rates_of_ageing(visits, 0)["rate"], repeats=3)
    people = visits.to_pandas().groupby("person")
    theirs = timed(lambda: people.apply(lambda own: 1 + np.polyfit(own["time"], own["gap_corrected"], 1)[0]))
    np.testing.assert_allclose(ours.answer, theirs.answer)
    size, quality = "5,000 people × 4 visits", "the same rates"
    yield Row("Rates of ageing", size, ours.seconds, quality, "pandas and polyfit", theirs.seconds, target=2)


def scaling(scale: float) -> Iterator[Row]:
    people = round(537 * scale)
    sample = _with_confounds(people + 300, 682)
    home, away = sample.take(np.arange(people)), sample.take(np.arange(people, people + 300))
    away = replace(away, visits=away.visits.with_columns(cohort=pl.lit("away")))
    settings, size = _settings(effort="quick", folds=5, adjust=["icv", "sex"]), f"{people:,} × 1,364"
    trained = timed(lambda: _train(home, settings))
    scored = timed(lambda: steps.score(trained.answer.fitted, home, settings))
    error, baseline = scored.answer.tables[MODEL_METRICS].select("mae", "baseline_mae").row(0)
    yield Row("Train `auto`, quick, 5 folds", size, trained.seconds, f"error {error:.2f}; the mean's {baseline:.2f}")
    coverage = scored.answer.tables[MODEL_METRICS]["coverage"][0]
    yield Row("Score the training cohort, with contributions", size, scored.seconds, f"coverage {coverage:.0%}")
    scored = timed(lambda: steps.score(trained.answer.fitted, away, settings))
    error = scored.answer.tables[MODEL_METRICS]["mae"][0]
    yield Row("Score another cohort, with contributions", "300 × 1,364", scored.seconds, f"error {error:.2f}")


def _oasis() -> Sample:
    """First scans of everyone, with or without dementia."""
    people = pl.read_csv(REAL_DATA / "oasis1/oasis_cross-sectional.csv", null_values=["N/A"])
    scans = pl.read_csv(REAL_DATA / "oasis1/ants_thickness.csv", infer_schema_length=None)
    rows = people.join(scans.with_columns(ID=pl.col("Subject").str.extract(r"(OAS1_\d+_MR1)")), on="ID")
    features = rows.select(pl.col(r"^(left|right)\..*$"))
    X = features.to_numpy()
    table = AgeTable(
        "OASIS-1", rows["ID"].to_list(), np.where(X > 1e9, np.nan, X), rows["Age"].to_numpy(), features.columns
    )
    return _sample(table, "oasis1", is_reference=rows["CDR"].fill_null(0) == 0)


def _at_a_new_site(gaps: pl.DataFrame, is_healthy: pl.Series, is_tested: pl.Series) -> list[float]:
    """The error and coverage in tested people, and the age-adjusted dementia effect at 60 and over, in deviations."""
    tested, older = gaps.filter(is_tested), gaps.with_columns(ill=~is_healthy).filter(pl.col("age") >= 60)
    fit = sm.OLS(older["gap"].to_numpy(), older.select("ill", "age", one=1).cast(pl.Float64).to_numpy()).fit()
    is_covered = tested["age"].is_between(tested["predicted_age_low"], tested["predicted_age_high"])
    return [np.abs(tested["gap"]).mean(), np.mean(is_covered.to_numpy()), fit.params[0] / fit.scale**0.5]


def real_figures(choices: int = 20) -> None:
    settings = _settings(contributions=0)
    for table in real_tables():
        fitted = _train(sample := _sample(table), settings).fitted
        assert fitted
        found = steps.score(fitted, sample, settings).tables[MODEL_METRICS].row(0, named=True)
        print(f"{table.name}: n {found['n']}, error {found['mae']:.2f}, coverage {found['coverage']:.1%}", flush=True)
        if table.name != "IXI, ANTs thickness":
            continue
        oasis = _oasis()
        is_healthy = oasis.visits["is_reference"]
        unadapted = _at_a_new_site(steps.score(fitted, oasis, settings).tables[AGE_GAPS], is_healthy, is_healthy)
        adapted = []
        for seed in range(choices):
            lots = np.where(is_healthy, person_draws(oasis.visits["person"], seed, "benchmark"), 2)
            chosen = pl.Series(lots <= np.sort(lots)[29])
            site = replace(oasis, visits=oasis.visits.with_columns(is_reference=chosen))
            gaps = steps.score(fitted, site, _settings(contributions=0, adapt_to=["oasis1"])).tables[AGE_GAPS]
            adapted.append(_at_a_new_site(gaps, is_healthy, is_healthy & ~chosen))
        print(f"  In OASIS-1: error, coverage, dementia effect\n  unadapted {np.round(unadapted, 2)}")
        for name, summary in (("mean", np.mean), ("least", np.min), ("most", np.max)):
            print(f"  30 people, {name} of {choices} choices {np.round(summary(adapted, axis=0), 2)}", flush=True)


if __name__ == "__main__":
    real_figures()
