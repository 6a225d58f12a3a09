"""What every learner promises."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.learner_data import synthetic_regions
from cogspan.errors import Skipped
from cogspan.learners import auto
from cogspan.learners.blending import blend_weights
from cogspan.learners.choice import learner_from_state, learner_to_state, make_learner
from cogspan.state import state_from_bytes, state_to_bytes

TABLE = synthetic_regions(900, 15, seed=3)
X, AGES, NEW_X, NEW_AGES = TABLE.X[:300], TABLE.ages[:300], TABLE.X[300:], TABLE.ages[300:]
every_learner = pytest.mark.parametrize("name", ["auto", "kernel", "xgboost"])


def unfitted(name, names=None):
    return make_learner(name, effort="quick", seed=1, feature_names=names)


@pytest.fixture(scope="module", autouse=True)
def every_member_in_the_blend():
    """On this table the kernel would take all the weight, and the other two would go untested."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(auto, "blend_weights", lambda *_: np.array([0.65, 0.25, 0.1]))
        yield


@cache
def fitted(name):
    return unfitted(name, TABLE.features).fit(X, AGES)


def error(model, rows=NEW_X, ages=NEW_AGES):
    return np.abs(model.predict(rows) - ages).mean()


def with_gaps(rows, share=0.15):
    return np.where(np.random.default_rng(0).random(rows.shape) < share, np.nan, rows)


@pytest.mark.parametrize(("name", "ratio"), [("auto", 1), ("kernel", 1), ("xgboost", 1.15)])
def test_accuracy_beside_ridge(name, ratio):
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 20))).fit(X, AGES)
    assert error(fitted(name)) < ratio * error(ridge)


@every_learner
def test_noise_is_predicted_about_as_well_as_by_the_mean(name):
    noise = np.random.default_rng(0).normal(size=(900, 60))
    ratio = error(unfitted(name).fit(noise[:300], AGES), noise[300:]) / np.abs(NEW_AGES - AGES.mean()).mean()
    assert 0.98 < ratio < 1.05


@every_learner
def test_row_order_and_threads_change_nothing(name):
    def refit(seed):
        order = np.random.default_rng(seed).permutation(len(X))
        return clone(fitted(name)).fit(X[order], AGES[order]).predict(NEW_X)

    with ThreadPoolExecutor(2) as pool:
        for predicted in pool.map(refit, [0, 1]):
            np.testing.assert_allclose(predicted, fitted(name).predict(NEW_X), atol=1e-9)


@every_learner
def test_a_prediction_ignores_the_other_rows(name):
    rows = with_gaps(NEW_X[:8], 0.03)
    alone = [fitted(name).predict(row[None])[0] for row in rows]
    np.testing.assert_allclose(fitted(name).predict(rows), alone, atol=1e-9)
    assert fitted(name).predict(rows[:0]).shape == (0,)
    assert fitted(name).contributions(rows[:0]).shape == (0, 31)


@every_learner
def test_a_stored_learner_predicts_the_same(name):
    loaded = learner_from_state(state_from_bytes(state_to_bytes(learner_to_state(fitted(name)))))
    np.testing.assert_array_equal(loaded.predict(with_gaps(NEW_X)), fitted(name).predict(with_gaps(NEW_X)))
    assert loaded.describe() == fitted(name).describe()


@every_learner
def test_contributions_add_up(name):
    rows = with_gaps(NEW_X[:100])
    rows[0], rows[1] = np.nan, 1e16
    np.testing.assert_allclose(fitted(name).contributions(rows).sum(axis=1), fitted(name).predict(rows), atol=1e-8)


@every_learner
def test_contributions_go_to_the_planted_features(name):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 12))
    effects = np.column_stack([8 * rows[:, 0], -5 * rows[:, 7]])
    names = [f"{side}_{region}" for side in ("lh", "rh") for region in "abcdef"]
    learner = unfitted(name, names).fit(rows, 50 + effects.sum(axis=1) + rng.normal(0, 2, 500))
    years = learner.contributions(rows)
    assert np.abs(years[:, [0, 7]] - effects).mean() < 0.9
    assert np.abs(np.delete(years[:, :-1], [0, 7], axis=1)).mean() < 0.25
    assert years[:, -1] == pytest.approx(50, abs=1.5)


@every_learner
def test_wild_values_cost_little(name):
    def corrupt(rows):
        rows = rows.astype(np.float64)
        is_wild = np.random.default_rng(1).random(rows.shape) < 0.002
        rows[is_wild] = np.resize([1e16, -1e11, np.inf, 1e300], is_wild.sum())
        return rows

    assert error(unfitted(name, TABLE.features).fit(corrupt(X), AGES), corrupt(NEW_X)) < 1.1 * error(fitted(name))


@every_learner
def test_gaps_that_training_never_had_do_not_shift_the_ages(name):
    shift = fitted(name).predict(with_gaps(NEW_X)) - fitted(name).predict(NEW_X)
    assert abs(shift.mean()) < 1
    assert error(fitted(name), with_gaps(NEW_X)) < 1.2 * error(fitted(name))


@every_learner
@pytest.mark.parametrize(
    "rows",
    [
        np.ones((30, 4)),
        np.full((30, 2), np.nan),
        X[:5],
        X[:30, :1],
        np.tile(X[:30, :1], 6),
        np.column_stack([X[:30, :3], np.zeros(30), np.full(30, np.nan), np.arange(30) == 0]),
        np.random.default_rng(0).normal(size=(20, 2100)),
        np.random.default_rng(0).integers(2, size=(600, 2)),
    ],
    ids=["constant", "empty", "five people", "one column", "collinear", "odd columns", "wide", "few patterns"],
)
def test_awkward_tables_give_plausible_ages(name, rows):
    learner = unfitted(name).fit(rows, TABLE.ages[: len(rows)])
    predicted = learner.predict(rows)
    assert ((predicted > 10) & (predicted < 95)).all()
    np.testing.assert_allclose(learner.contributions(rows).sum(axis=1), predicted, atol=1e-6)


@every_learner
def test_one_age_for_all_is_predicted(name):
    np.testing.assert_allclose(unfitted(name).fit(X[:40], np.full(40, 73.0)).predict(NEW_X), 73, atol=1e-4)


@every_learner
def test_bad_input_is_refused(name):
    with pytest.raises(Skipped, match="at least 5 people"):
        unfitted(name).fit(X[:4], AGES[:4])
    with pytest.raises(ValueError, match="finite"):
        unfitted(name).fit(X, np.where(AGES > 80, np.nan, AGES))
    with pytest.raises(ValueError, match="columns of the training data"):
        fitted(name).predict(X[:, :-1])


def test_an_unknown_learner_gets_the_nearest_name():
    with pytest.raises(ValueError, match="use 'xgboost'"):
        unfitted("xgbost")


@pytest.mark.parametrize("name", ["auto", "kernel"])
def test_a_portable_learner_holds_nobody_and_agrees(name):
    learner = fitted(name)
    portable = learner_from_state(learner_to_state(learner.portable(X)))
    people = learner.view_.apply(learner.scaling_.apply(X))

    def nearest(centres):
        return np.linalg.norm(people[:, None] - centres, axis=2).min(axis=1)

    assert nearest(learner.surface_.centres).max() < 0.05
    assert nearest(portable.surface_.centres).min() > 1
    assert np.abs(portable.predict(NEW_X) - learner.predict(NEW_X)).mean() < 0.3


def test_auto_weighs_its_members_by_the_data(monkeypatch):
    monkeypatch.setattr(auto, "blend_weights", blend_weights)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 12))
    steps = 50 + 12 * (rows[:, 0] > 0.3) + 10 * (rows[:, 1] > 0) * (rows[:, 2] > 0) + rng.normal(0, 2, 1000)
    blend, kernel = (unfitted(name).fit(rows[:400], steps[:400]) for name in ("auto", "kernel"))
    assert blend.describe()["xgboost_weight"] > 0.7
    assert error(blend, rows[400:], steps[400:]) < 0.8 * error(kernel, rows[400:], steps[400:])
    smooth = 50 + 5 * rows[:, 0] * rows[:, 1] + rng.normal(0, 2, 1000)
    blend = unfitted("auto").fit(rows[:400], smooth[:400])
    assert blend.describe()["kernel_weight"] > 0.8
    assert error(blend, rows[400:], smooth[400:]) < 1.9  # The noise alone gives 1.6, and a linear model 3.8.


def test_the_kernel_stays_small_and_learns_from_rows_past_its_centres():
    table = synthetic_regions(6000, 15, seed=3)
    few, many = (unfitted("kernel", table.features).fit(table.X[:rows], table.ages[:rows]) for rows in (500, 4000))
    assert len(state_to_bytes(many.to_state())) <= 1.01 * len(state_to_bytes(few.to_state()))
    assert error(many, table.X[4000:], table.ages[4000:]) < 0.98 * error(few, table.X[4000:], table.ages[4000:])
