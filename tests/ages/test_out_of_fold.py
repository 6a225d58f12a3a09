"""Nobody is scored, corrected or calibrated by something that saw them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from cogspan.ages import steps
from cogspan.ages.calibration import Calibration
from cogspan.ages.model import calibration_folds
from cogspan.ages.tables import AGE_GAPS, MODEL_METRICS
from cogspan.ages.training_rows import training_sample
from cogspan.compute import Compute
from cogspan.sample import pool
from cogspan.state import state_to_bytes
from cogspan.tables.core import DATA_ISSUES
from tests.ages.synthetic import NAMES, check, cohort, gaps, score, settings, train
from tests.support import sample_of


@pytest.mark.parametrize("learner", ["xgboost", "kernel"])
def test_noise_that_is_constant_within_a_person_predicts_nothing(learner):
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(150), 3)
    age = rng.uniform(40, 80, 150)[people] + np.tile([0, 1, 2], 150)
    visits = {"participant_id": people, "visit_id": np.tile([1, 2, 3], 150), "age": age}
    sample = sample_of(visits, {"mri": pl.DataFrame(rng.normal(size=(150, 12))[people], schema=NAMES)})
    model = settings(learner=learner)
    trained = train(sample, model)
    scored = score(trained, sample, model)
    assert not check(trained, "beats_mean")[0] and not check(scored, "beats_mean")[0]
    for _, visit in scored.tables[AGE_GAPS].group_by("visit_id"):
        assert np.corrcoef(visit["age"], visit["predicted_age"])[0, 1] < 0.16


@pytest.mark.parametrize("keys", [{}, {"adjust": ["sex"], "harmonise": True, "components": 4, "repeats": 2}])
def test_a_persons_age_does_not_reach_their_prediction(keys):
    sample, model = cohort(120, site=["a", "b"] * 60), settings(**keys)
    wrong = replace(sample, visits=sample.visits.with_columns(sample.visits["age"].clone().scatter(7, 99.0)))
    before, after = (gaps(train(rows, model), rows, model)["predicted_age"] for rows in (sample, wrong))
    assert before[7] == after[7]
    assert (before != after).sum() > 60


def test_a_person_is_calibrated_without_their_fold(home, trained):
    scored = gaps(trained, home, settings())
    folds = calibration_folds(home.visits["person"].to_list(), 0)
    age, predicted = scored["age"].to_numpy(), scored["predicted_age"].to_numpy()
    own = folds == 3
    expected = Calibration.fit(age[~own], predicted[~own]).scores(age[own], predicted[own], "linear")
    for name, values in expected.items():
        np.testing.assert_allclose(scored[name].to_numpy()[own], values)
    assert scored["is_out_of_fold"].all()


@pytest.mark.parametrize("shares_ids", [True, False])
def test_trainees_stay_out_of_fold_in_another_cohort(home, trained, shares_ids):
    visits = home.visits.with_columns(cohort=pl.lit("renamed"))
    if shares_ids:
        visits = visits.with_columns(pl.col("age") + 1)
    else:
        visits = visits.with_columns(person=pl.format("renamed/{}", "participant_id"))
    elsewhere = gaps(trained, replace(home, visits=visits), settings())
    assert elsewhere["is_out_of_fold"].all()
    np.testing.assert_allclose(elsewhere["predicted_age"], gaps(trained, home, settings())["predicted_age"])


def test_a_scan_under_two_ids_trains_once_and_is_held_out_under_both():
    first = cohort(80)
    copy = replace(first, visits=first.visits.with_columns(cohort=pl.lit("copy"), person="copy/" + pl.col("person")))
    trained = train(pool([first, copy]), settings())
    assert "80 training people repeat" in check(trained, "distinct_training_people")[1]
    assert trained.tables[DATA_ISSUES]["participant_id"].n_unique() == 80
    np.testing.assert_allclose(*(gaps(trained, rows, settings())["predicted_age"] for rows in (first, copy)))


def test_follow_ups_and_patients_leave_the_training_sample_alone():
    base = cohort(60)
    later = replace(
        base,
        visits=base.visits.with_columns(visit_id=pl.lit("0"), age=pl.col("age") + 2, time=pl.lit(2.0)),
        features={"mri": base.features["mri"].with_columns(**{f"new_{i}": pl.lit(1.0) for i in range(30)})},
    )
    patients = cohort(20, seed=5, participant_id=[f"x{i}" for i in range(20)], is_reference=[False] * 20)
    before, after = (training_sample(rows, settings()) for rows in (base, pool([base, later, patients])))
    assert_frame_equal(before.visits, after.visits)
    assert_frame_equal(before.features["mri"], after.features["mri"])


def test_the_first_usable_visit_trains():
    features = {"mri": {"a": [None, 2.0, 3.0, 4.0, 5.0], "b": [None, 2.0, 3.0, 4.0, 5.0]}}
    visits = {"participant_id": list("pppqq"), "visit_id": list("12312"), "age": [50, 51, 52, 60, 61]}
    sample = sample_of(visits | {"is_reference": [True, True, True, False, True]}, features)
    assert training_sample(sample, settings()).visits["age"].to_list() == [51, 61]


def test_workers_change_nothing(home, trained):
    model = settings()
    parallel = steps.train(training_sample(home, model), model.for_training(), Compute(workers=2))
    assert state_to_bytes(parallel.fitted) == state_to_bytes(trained.fitted)


def test_a_score_does_not_depend_on_who_else_is_scored(trained):
    away = cohort(100, seed=1, name="away")
    everyone, few = (gaps(trained, rows, settings()) for rows in (away, away.take(np.arange(30))))
    assert_frame_equal(everyone.head(30), few, abs_tol=1e-9)
    assert not everyone["is_out_of_fold"].any()


def test_accuracy_counts_each_reference_person_once(trained):
    away = cohort(100, seed=1, name="away", extra_years=np.repeat([0, 30], 50), is_reference=np.arange(100) < 50)
    metrics = score(trained, away, settings()).tables[MODEL_METRICS].row(0, named=True)
    assert (metrics["n"], metrics["people"]) == (50, "reference")
    assert metrics["mae"] < 4.5


def test_people_who_pass_the_same_test_items_are_not_taken_for_one_person():
    rng = np.random.default_rng(0)
    items = pl.DataFrame(rng.random((300, 12)) < 0.95)
    sample = cohort(300, age=rng.integers(65, 80, 300), change=lambda frame: items)
    trained = train(sample, settings(kind="cognitive", learner="elastic_net"))
    assert trained.fitted["summary"]["training"]["n"] == 300
