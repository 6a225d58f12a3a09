import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.meta_analysis import effectsize_smd

from cogspan.agers.auc import auc
from cogspan.agers.comparisons import compare_groups
from cogspan.agers.explanation import measure_and_region
from cogspan.agers.first_visit import Tree
from cogspan.agers.performance import HeldOut, fold_auc, gain, performance, roc_points
from cogspan.agers.trajectories import robust_line, slope_grid


def predictions(seed=0, people=300, folds=1, shift=1.0):
    rng = np.random.default_rng(seed)
    truth = rng.random(people) < 0.45
    decisions = np.round(shift * (truth - 0.5) + rng.normal(size=people), 1)
    return HeldOut(np.arange(people), np.arange(people) % folds, truth, decisions)


def test_measures_match_scikit_learn():
    held_out = predictions()
    truth, said, ours = held_out.is_positive, held_out.decisions > 0, performance(held_out)
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(truth, held_out.decisions))
    both_ways = auc(truth, np.array([held_out.decisions, -held_out.decisions]))
    assert both_ways == pytest.approx([ours["auc"], 1 - ours["auc"]])
    for name in ("accuracy", "precision", "recall", "f1"):
        assert ours[name] == pytest.approx(getattr(metrics, f"{name}_score")(truth, said))
    assert ours["specificity"] == pytest.approx(metrics.recall_score(truth, said, pos_label=False))
    assert metrics.auc(*roc_points(held_out)) == pytest.approx(ours["auc"], abs=0.005)


def test_influences_give_the_spread_of_the_auc():
    estimates = [fold_auc(predictions(seed, folds=5)) for seed in range(300)]
    claimed = np.mean([np.linalg.norm(estimate.influences) for estimate in estimates])
    assert claimed == pytest.approx(np.std([estimate.value for estimate in estimates]), rel=0.12)


def test_folds_are_never_compared_with_each_other():
    held_out = predictions(folds=3)
    shifted = HeldOut(held_out.rows, held_out.folds, held_out.is_positive, held_out.decisions + 8 * held_out.folds)
    assert gain(shifted, held_out) == {"gain": 0, "gain_low": 0, "gain_high": 0}


def test_a_perfect_auc_still_has_an_interval():
    result = performance(predictions(people=40, shift=50))
    assert 0.7 < result["auc_low"] < 0.95 < result["auc"] == pytest.approx(result["auc_high"])


def test_hedges_g_and_welch_match_statsmodels_and_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0.8, 1, 40), rng.normal(0, 2, 25)
    row = compare_groups(np.r_[a, np.nan][:, None], b[:, None]).row(0, named=True)
    g, variance = effectsize_smd(a.mean(), a.std(ddof=1), 40, b.mean(), b.std(ddof=1), 25)
    assert row["hedges_g"] == pytest.approx(g, rel=1e-4)
    assert row["g_high"] - row["hedges_g"] == pytest.approx(1.96 * np.sqrt(variance), rel=5e-3)
    assert row["p"] == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)


def test_comparisons_hold_their_size_and_explain_their_gaps():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 30, 4000))
    a[:, 0], b[:, 0], a[2:, 1] = 0.1, 0.1, np.nan
    rows = compare_groups(a, b)
    assert (rows["p"] < 0.05).mean() == pytest.approx(0.05, abs=0.012)
    assert (
        rows["reason"].is_not_null().arg_true().to_list() == rows["hedges_g"].is_null().arg_true().to_list() == [0, 1]
    )


def test_the_robust_line_matches_statsmodels_and_ignores_a_wild_age():
    rng = np.random.default_rng(0)
    x, counts = np.arange(16.0), rng.integers(5, 50, 16)
    y = 0.3 - 0.02 * x + rng.normal(0, 0.05, 16) / np.sqrt(counts)
    y[15] += 3
    root = np.sqrt(counts)
    reference = sm.RLM(y * root, sm.add_constant(x) * root[:, None]).fit(conv="coefs", tol=1e-12, maxiter=500)
    assert robust_line(x, y, counts) == pytest.approx((*reference.params, reference.bse[1]), rel=1e-4)
    assert robust_line(x, y, counts)[1] == pytest.approx(-0.02, abs=0.003)


def test_each_cell_of_the_grid_is_the_mean_of_its_people():
    rng = np.random.default_rng(0)
    age, start, slope = rng.integers(55, 71, 5797) * 1.0, rng.normal(0, 2, 5797), rng.normal(size=5797)
    cells = slope_grid(age, start, slope)
    assert len(cells) > 200
    for cell in cells:
        inside = (age == cell["age_from"]) & (np.abs(start - cell["score"]) <= cell["half_width"])
        assert cell["n"] == inside.sum() >= 10
        assert (cell["mean_slope"], cell["half_width"]) == pytest.approx((slope[inside].mean(), start.std(ddof=1) / 8))


def test_a_stored_tree_predicts_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    classes = np.digitize(X[:, 0] + X[:, 1], [-1.2, 1.2])
    X[rng.random(X.shape) < 0.1] = np.nan
    reference = DecisionTreeClassifier(max_depth=4, max_leaf_nodes=8, min_samples_leaf=5, random_state=0)
    expected = reference.fit(X[:500], classes[:500]).predict(X[500:])
    assert np.array_equal(Tree.grow(X[:500], classes[:500], 8).predict(X[500:]), expected)


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("FA_tract01", None, ("FA", "tract01")),
        ("lh_insula_thickness", None, ("thickness", "lh insula")),
        ("Mean MO in fornix on FA skeleton (left)", None, ("MO", "fornix left")),
        ("25056-2.0", None, ("FA", "tract 01")),
        ("p25487_i2", None, ("ISOVF", "tract 48")),
        ("CESD", None, ("set", "CESD")),
        ("cc.kurtosis", r"(?P<region>\w+)\.(?P<measure>\w+)", ("kurtosis", "cc")),
    ],
)
def test_names_split_into_measure_and_region(name, pattern, expected):
    assert measure_and_region(name, "set", pattern) == expected
