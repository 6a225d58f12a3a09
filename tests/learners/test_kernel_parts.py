import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import skew, yeojohnson
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from cogspan.learners import surface
from cogspan.learners.blending import blend_weights
from cogspan.learners.evidence import Covariance, block_loss
from cogspan.learners.hemispheres import left_right_pairs
from cogspan.learners.scaling import Scaling, _unskew, column_quantiles
from cogspan.learners.surface import Surface

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(160, 4)).astype(np.float16).astype(np.float64)
Y = np.sin(ROWS[:, 0]) + ROWS[:, 1] + RNG.normal(0, 0.3, 160)
COVARIANCE = Covariance(np.full(4, 0.5**0.5), np.full(4, 0.5), 0.8, 0.1)


def reference(y):
    kernel = 0.5 * DotProduct(1e-9) + 0.8 * Matern(2, nu=2.5) + WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, optimizer=None).fit(ROWS, y)


def test_the_likelihood_is_scikit_learns():
    loss, _, _ = block_loss(ROWS, Y, [0.5, 0.8, 0.25, 0.1])
    assert -loss - 80 * np.log(2 * np.pi) == pytest.approx(reference(Y).log_marginal_likelihood_value_)


def test_the_gradients_match_finite_differences():
    def at(point):
        return block_loss(ROWS * np.exp(point[4:] / 2), Y, np.exp(point[:4]))

    point = np.random.default_rng(1).normal(-0.5, 0.5, 8)
    np.testing.assert_allclose(np.concatenate(at(point)[1:]), approx_fprime(point, lambda p: at(p)[0], 1e-6), atol=1e-3)


@pytest.mark.parametrize(("centres", "tolerance"), [(160, 1e-6), (159, 0.01), (80, 0.1)])
def test_with_gaussian_noise_the_surface_is_scikit_learns(monkeypatch, centres, tolerance):
    monkeypatch.setattr(surface, "_TAIL_DEGREES", 1e12)
    new = np.random.default_rng(2).normal(size=(50, 4))
    gaps = Surface.fit(ROWS, Y, COVARIANCE, centres).predict(new) - Y.mean() - reference(Y - Y.mean()).predict(new)
    assert np.abs(gaps).mean() < tolerance


def test_a_wrong_age_bends_the_surface_less_than_a_gaussian_fit():
    wrong = Y + 15 * (np.arange(160) == 0)
    ours = [Surface.fit(ROWS, y, COVARIANCE, 160).predict(ROWS[:1])[0] for y in (Y, wrong)]
    plain = [reference(y).predict(ROWS[:1])[0] for y in (Y, wrong)]
    assert ours[1] - ours[0] < 0.3 * (plain[1] - plain[0])


def test_path_slopes_are_the_mean_gradient_from_the_origin():
    fit, row = Surface.fit(ROWS, Y, COVARIANCE, 160), ROWS[3]
    path = (np.arange(100) + 0.5)[:, None] / 100 * row
    gradients = [approx_fprime(point, lambda p: fit.predict(p[None])[0], 1e-6) for point in path]
    np.testing.assert_allclose(fit.path_slopes(row[None])[0], np.mean(gradients, axis=0), atol=2e-3)


def test_quantiles_are_numpys():
    values = np.where(np.random.default_rng(0).random(ROWS.shape) < 0.3, np.nan, ROWS)
    np.testing.assert_allclose(column_quantiles(values, [0, 0.3, 1]), np.nanquantile(values, [0, 0.3, 1], axis=0))


def test_the_transform_is_yeo_and_johnsons():
    skews = np.array([-1, 0, 0.4, 1])
    expected = np.column_stack([yeojohnson(column, 1 - amount) for column, amount in zip(ROWS.T, skews, strict=True)])
    np.testing.assert_allclose(_unskew(ROWS, skews), expected, atol=1e-7)


def test_scaling_tames_skew_keeps_order_and_ignores_units():
    X = np.sort(np.random.default_rng(0).lognormal(size=(1000, 1)), axis=0)
    Z = Scaling.fit(X).apply(X)
    assert abs(skew(Z)[0]) < 0.6 < 3 < skew(X)[0]
    assert (np.diff(Z[:, 0]) >= 0).all()
    np.testing.assert_allclose(Scaling.fit(X * 1e-12).apply(X * 1e-12), Z, atol=1e-9)


def test_gaps_are_filled_from_correlated_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1)) + rng.normal(0, 0.4, (400, 10))
    is_gap = rng.random(X.shape) < 0.2
    scaling = Scaling.fit(np.where(is_gap, np.nan, X))
    truth, filled = scaling.apply(X)[is_gap], scaling.apply(np.where(is_gap, np.nan, X))[is_gap]
    assert np.std(filled - truth) < 0.55 * np.std(truth)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("lh_bankssts_thickness", "rh_bankssts_thickness"),
        ("Left-Lateral-Ventricle", "Right-Lateral-Ventricle"),
        ("lhCortexVol", "rhCortexVol"),
        ("thickness.left.lateral.occipital", "thickness.right.lateral.occipital"),
        ("volumes:lLatVen_GM_Vol", "volumes:rLatVen_GM_Vol"),
        ("llingual", "rlingual"),
        ("L_insula_thickavg", "R_insula_thickavg"),
        ("LLatVent", "RLatVent"),
        ("Precentral_L", "Precentral_R"),
        ("meanLeftHippocampus", "meanRightHippocampus"),
        ("Volume of thalamus (left)", "Volume of thalamus (right)"),
        ("Area of insula (left hemisphere) | Instance 2", "Area of insula (right hemisphere) | Instance 2"),
    ],
)
def test_sides_are_paired(left, right):
    assert left_right_pairs([right, "ICV", left, "lh_alone"]).tolist() == [[2, 0]]


def test_a_battery_has_no_pairs_and_no_column_is_in_two():
    assert left_right_pairs(["learning", "recall", "letter_fluency", "reaction_time"]).shape == (0, 2)
    pairs = left_right_pairs(["l_l", "l_r", "r_l", "r_r", "L_L"])
    assert len(set(pairs.ravel())) == pairs.size == 4


def test_blend_weights_follow_the_prior_until_the_data_speak():
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    alike = np.tile(y + rng.normal(size=2000), (2, 1)).T
    assert blend_weights(alike, y, [0.7, 0.3]) == pytest.approx([0.7, 0.3], abs=0.03)
    unequal = y[:, None] + rng.normal(size=(2000, 3)) * [2, 1, 10]
    assert blend_weights(unequal, y, [0.65, 0.25, 0.1]) == pytest.approx([0.2, 0.8, 0], abs=0.04)
