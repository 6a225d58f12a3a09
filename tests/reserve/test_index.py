import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from cogspan.errors import Skipped
from cogspan.reserve.index import ReserveIndex, latent_correlation
from tests.reserve.synthetic import clinic

LAVAAN = json.loads((Path(__file__).parent / "fixtures" / "lavaan.json").read_text())
ROWS = pl.DataFrame(LAVAAN["rows"], strict=False).cast(pl.Float64)
ERRORS = {"memory": 9, "volume": 0.09, "lesions": 0.0009}


@pytest.fixture(scope="module")
def index():
    return ReserveIndex.fit(ROWS, "memory", ["volume", "lesions"], ["male", "spanish"], error_variances=ERRORS)


def test_estimates_match_lavaan(index):
    found = {row["term"]: row for row in index.estimates(ROWS).iter_rows(named=True)}
    assert_allclose([found[term]["estimate"] for term in LAVAAN["terms"]], LAVAAN["estimates"], rtol=1e-4)
    assert_allclose([found[term]["se"] for term in LAVAAN["terms"]], LAVAAN["se"], rtol=1e-3)
    assert found["(rri)"]["log_likelihood"] == pytest.approx(LAVAAN["log_likelihood"], abs=1e-4)
    assert sum(row["variance_share"] or 0 for row in found.values()) == pytest.approx(1)


def test_factor_scores_match_lavaan_in_complete_and_incomplete_rows(index):
    scores, errors = index.scores(ROWS)
    has_memory = ROWS["memory"].is_not_null().to_numpy()
    assert_allclose(scores[has_memory], np.array(LAVAAN["scores"])[has_memory], atol=1e-4)
    assert_allclose(errors[has_memory], np.array(LAVAAN["score_se"])[has_memory], atol=1e-4)
    assert np.isnan(scores[~has_memory]).all()
    r, se = latent_correlation(ROWS["proxy"].to_numpy()[has_memory], scores[has_memory], errors[has_memory])
    assert (r, se) == pytest.approx((LAVAAN["r_latent"], LAVAAN["r_latent_se"]), abs=1e-3)


def test_planted_paths_are_recovered_and_a_null_one_is_not_found():
    rows = clinic(5000)
    errors = {"memory": 0.09, "volume": 144}
    index = ReserveIndex.fit(rows, "memory", ["volume"], ["sex", "gds"], error_variances=errors)
    found = index.estimates(rows).head(5)
    assert (abs(found["estimate"] - pl.Series([-7.5, 1, 0.5 / 40, -0.4, 0])) < 3 * found["se"]).all()
    scores, errors = index.scores(rows)
    assert np.std(scores - rows["true_reserve"].to_numpy()) == pytest.approx(errors.mean(), rel=0.05)


def test_default_errors_do_not_depend_on_units():
    other = ROWS.with_columns(memory=pl.col("memory") / 100 - 3, volume=pl.col("volume") * 1e6)
    scores = [ReserveIndex.fit(rows, "memory", ["volume", "lesions"], ["male"]).scores(rows) for rows in (ROWS, other)]
    assert_allclose(*scores, atol=1e-8)


def test_a_constant_or_repeated_demographic_is_left_out():
    rows = ROWS.with_columns(female=1 - pl.col("male"), site=pl.lit("one"), prior=0.0)
    index = ReserveIndex.fit(rows, "memory", ["volume"], ["male", "female", "site", "prior"])
    assert sorted(index.left_out) == ["female", "prior", "site"]
    assert_allclose(index.scores(rows), ReserveIndex.fit(rows, "memory", ["volume"], ["male"]).scores(rows))


@pytest.mark.parametrize(
    ("rows", "options", "reason"),
    [
        (ROWS.head(15), {}, "needs 20"),
        (ROWS.with_columns(volume=1.0), {}, "volume is constant"),
        (ROWS.with_columns(pl.col("memory").cast(pl.String)), {}, "categorical"),
        (ROWS.with_columns(lesions=pl.col("volume") + 0.01 * pl.col("proxy")), {}, "nearly the same"),
        (ROWS, {"error_variances": {"memory": 500}}, "leaving no residual"),
    ],
)
def test_what_cannot_be_fitted_is_skipped(rows, options, reason):
    with pytest.raises(Skipped, match=reason):
        ReserveIndex.fit(rows, "memory", ["volume", "lesions"], **options)
