import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from cogspan.errors import Skipped
from cogspan.outcome import Origin
from cogspan.sample import pool
from cogspan.statistics import correlation
from cogspan.statistics.settings import CorrelationSettings
from tests.support import sample_of


def cohort(seed=0, n=200):
    rng = np.random.default_rng(seed)
    age, gap, noise = rng.uniform(50, 90, n), rng.normal(size=n), rng.normal(size=(2, n))
    sex = rng.choice(["female", "male"], n)
    return pl.DataFrame({"age": age, "sex": sex, "gap": gap, "trails": gap + noise[0], "span": noise[1] - age / 10})


def run(visits, measures=("trails", "span"), **settings):
    sample = sample_of(visits) if isinstance(visits, pl.DataFrame) else visits
    measures = measures if isinstance(measures, dict) else list(measures)
    outcome = correlation.run(sample, CorrelationSettings(score="gap", measures=measures, permutations=999, **settings))
    tables = {table.name: table.conform(rows) for table, rows in outcome.tables.items()}
    return tables["correlations"].rows_by_key("measure", named=True, unique=True), tables


def test_finds_and_orients_a_planted_effect():
    sample = sample_of(cohort(), origins={"gap": Origin(("trails",), ("synthetic",))})
    found, tables = run(sample, {"trails": {"domain": "speed", "better": "lower"}, "span": None})
    trails = found["trails"]
    assert trails["rho_low"] < 0.69 < trails["rho_high"]
    assert (trails["rho_oriented"], trails["domain"], trails["p_familywise"]) == (-trails["rho"], "speed", 0.001)
    assert trails["is_training_cohort"]
    assert found["span"]["p_permutation"] > 0.05
    assert tables["checks"].filter(~pl.col("is_passed"))["check_name"].to_list() == ["is_not_circular"]
    points = tables["correlation_residuals"].filter(measure="trails")
    assert points.select(pl.corr("score_rank_residual", "measure_rank_residual")).item() == pytest.approx(trails["rho"])
    assert points["score_residual"].std() == pytest.approx(1, abs=0.1)


def test_unusable_measures_get_a_reason_and_leave_the_rest_alone():
    few = pl.when(pl.int_range(pl.len()) < 6).then("span")
    visits = cohort().with_columns(flat=1.0, few=few, text="sex", born=2020 - pl.col("age"), empty=None)
    reasons = {"flat": "constant", "few": "too few", "text": "categorical", "born": "collinear"}
    reasons |= {"empty": "does not have", "absent": "does not have"}
    found, tables = run(visits, ["trails", "span", *reasons])
    assert all(reason in found[name]["reason"] and found[name]["rho"] is None for name, reason in reasons.items())
    assert found["span"] == run(cohort())[0]["span"]
    assert tables["data_issues"]["variable"].to_list() == ["few"] * 194


def test_collinear_covariates_get_a_reason_but_a_single_sex_does_not():
    found, _ = run(cohort().with_columns(months=pl.col("age") * 12), covariates=["age", "months"])
    assert "collinear" in found["span"]["reason"]
    women = cohort().with_columns(sex=pl.lit("female"))
    assert run(women)[0]["span"]["rho"] == pytest.approx(run(women, covariates=["age"])[0]["span"]["rho"])


def test_a_measure_that_one_site_lacks_is_still_controlled_for_site():
    visits = cohort().with_columns(site=(pl.int_range(200) % 3).cast(str))
    visits = visits.with_columns(pl.when(pl.col("site") != "0").then("span"))
    expected = run(visits.drop_nulls("span"), covariates=["site"])[0]["span"]["rho"]
    for settings in ({"covariates": ["site"]}, {"covariates": [], "block": "site"}):
        assert run(visits, **settings)[0]["span"]["rho"] == pytest.approx(expected)


def test_uses_the_first_visit_with_the_score_unless_asked():
    people = pl.format("p{}", pl.int_range(pl.len()))
    waves = [
        cohort(seed).with_columns(participant_id=people, visit_id=pl.lit(name), time=float(seed))
        for seed, name in enumerate("cba")
    ]
    visits = pl.concat([waves[0].with_columns(gap=pl.lit(None, pl.Float64)), *waves[1:]])
    assert run(visits)[0] == run(waves[1])[0] == run(visits.reverse())[0]
    assert run(visits, visit="a")[0] == run(waves[2])[0]
    found, tables = run(visits, visit="all")
    assert (found["span"]["n"], found["span"]["n_visits"], tables["data_issues"].height) == (200, 400, 200)
    with pytest.raises(Skipped, match="nobody has 'gap' at the visit"):
        run(visits, visit="c")


def test_a_gap_is_controlled_for_its_own_age_whatever_the_covariates():
    visits = cohort().with_columns(gap=pl.col("gap") - pl.col("age") / 5, **{"gap.age": pl.col("age")})
    assert run(visits.drop("gap.age"), covariates=[])[0]["span"]["p"] < 1e-9
    assert run(visits, covariates=["sex"])[0]["span"]["rho"] == pytest.approx(run(visits)[0]["span"]["rho"])


def test_offsets_between_pooled_cohorts_or_blocks_are_no_effect():
    parts = [cohort(k).with_columns(pl.col("gap", "span") + 4 * k, site=pl.lit(str(k))) for k in (0, 1)]
    assert run(pl.concat(parts))[0]["span"]["p"] < 1e-9
    blocked = run(pl.concat(parts), block="site")[0]["span"]
    pooled, tables = run(pool([sample_of(part, cohort=name) for part, name in zip(parts, "ab", strict=True)]))
    assert pooled["span"]["rho"] == pytest.approx(blocked["rho"])
    assert min(blocked["p_permutation"], pooled["span"]["p_permutation"]) > 0.05
    assert set(tables["correlation_residuals"]["cohort"]) == {"a", "b"}


def test_a_shared_curve_in_age_fails_a_check():
    _, tables = run(cohort().with_columns(pl.col("gap", "span") + (pl.col("age") - 70) ** 2 / 100))
    (detail,) = tables["checks"].filter(~pl.col("is_passed"))["detail"]
    assert "with span fades" in detail


def test_cohorts_with_equal_data_get_their_own_shuffles():
    first, second = (run(sample_of(cohort(), cohort=name))[0]["span"] for name in "ab")
    assert first["rho"] == second["rho"]
    assert first["p_permutation"] != second["p_permutation"]


def test_a_variable_has_one_role():
    with pytest.raises(ValidationError, match="'age' appears more than once"):
        CorrelationSettings(score="gap", measures=["age"])
