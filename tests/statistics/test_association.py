import numpy as np
import pingouin
import polars as pl
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.multitest import multipletests

from cogspan.sample import pool
from cogspan.statistics import association
from cogspan.statistics.effects import standardised_effects
from cogspan.statistics.settings import AssociationSettings
from tests.statistics.simulations import latent_classes
from tests.support import sample_of


def cohort(seed=0, n=400):
    """IQ goes with the cognitive gap and smoking with the brain gap."""
    rng = np.random.default_rng(seed)
    age, (iq, common, a, b) = rng.uniform(60, 85, n), rng.normal(size=(4, n))
    smoking = rng.choice(["current", "former", "never"], n)
    bag, cag = common + a + (smoking == "current") - age / 8, common + b - 0.6 * iq - age / 5
    columns = {"age": age, "sex": rng.choice(["female", "male"], n), "smoking": smoking, "bag": bag, "cag": cag}
    columns |= {"bag.age": age, "cag.age": age, "bag.predicted_age": bag + age, "cag.predicted_age": cag + age}
    return pl.DataFrame({**columns, "iq": np.where(rng.random(n) < 0.1, np.nan, 100 + 15 * iq)}).fill_nan(None)


def run(visits, scores=("bag", "cag"), predictors=("iq", "smoking"), **settings):
    sample = sample_of(visits) if isinstance(visits, pl.DataFrame) else visits
    outcome = association.run(sample, AssociationSettings(scores=scores, predictors=predictors, **settings))
    return {table.name: table.conform(rows) for table, rows in outcome.tables.items()}


def ols(visits, formula, **options):
    names = [name for name in ("bag", "cag", "iq") if name in formula]
    rows = visits.drop_nulls(names).with_columns((pl.col(names) - pl.col(names).mean()) / pl.col(names).std())
    if options.get("cov_type") == "cluster":
        options["cov_kwds"] = {"groups": rows["participant_id"].to_numpy()}
    return smf.ols(formula, rows.to_pandas()).fit(use_t=True, **options)


def expectations(visits, table, **options):
    for row in table.to_dicts():
        other = "cag" if row["score"] == "bag" else "bag"
        formula = f"{row['score']} ~ {row['predictor']} + age" + f" + sex + {other}" * (row["adjustment"] == "full")
        fit, term = ols(visits, formula, **options), f"smoking[T.{row['level']}]" if row["level"] else "iq"
        yield row, (fit.nobs, fit.params[term], fit.bse[term], fit.pvalues[term], *fit.conf_int().loc[term])


COLUMNS = ("n_visits", "beta", "se", "p", "beta_low", "beta_high")


def test_matches_statsmodels():
    table = run(cohort())["associations"]
    assert table.height == 12
    for row, expected in expectations(cohort(), table, cov_type="HC3"):
        assert [row[name] for name in COLUMNS] == pytest.approx(expected)
    for row, expected in expectations(cohort(), table):
        assert (row["se_classical"], row["p_classical"]) == pytest.approx(expected[2:4])
    for family in table.partition_by("adjustment"):
        assert family["p_fdr"].to_numpy() == pytest.approx(multipletests(family["p"], method="fdr_bh")[1])


def test_all_visits_are_clustered_as_in_statsmodels():
    visits = cohort().with_columns(participant_id=pl.int_range(400) // 2, visit_id=pl.int_range(400) % 2)
    table = run(visits, visit="all")["associations"]
    for row, expected in expectations(visits, table, cov_type="cluster"):
        assert [row[name] for name in COLUMNS] == pytest.approx(expected)
    assert table.filter(predictor="smoking")["n"].unique().to_list() == [200]


def test_contrasts_find_the_dissociation_with_the_error_of_a_paired_bootstrap():
    visits, rng = cohort().drop_nulls(), np.random.default_rng(1)
    contrasts = run(visits)["association_contrasts"]
    assert contrasts["p_fdr"].max() < 0.001
    assert (contrasts["z"] > 0).to_list() == (contrasts["predictor"] == "iq").to_list()
    z = visits.select("bag", "cag", "iq", "age").to_numpy()
    z = np.column_stack([(z - z.mean(axis=0)) / z.std(axis=0), np.ones(len(z))])
    draws = (z[rng.integers(len(z), size=len(z))] for _ in range(1000))
    differences = [np.linalg.lstsq(draw[:, 2:], draw[:, 0] - draw[:, 1])[0][0] for draw in draws]
    assert contrasts.filter(predictor="iq", adjustment="age")["se"].item() == pytest.approx(
        np.std(differences), rel=0.1
    )


def test_correlations_of_the_two_scores_match_pingouin():
    found = run(cohort())["score_correlations"].rows_by_key("quantity", named=True, unique=True)
    visits = cohort().to_pandas()
    for quantity, expected in {
        "scores": pingouin.partial_corr(visits, "bag", "cag", "age"),
        "predicted_ages": pingouin.corr(visits["bag.predicted_age"], visits["cag.predicted_age"]),
    }.items():
        assert (found[quantity]["r"], found[quantity]["p"]) == pytest.approx(tuple(expected.iloc[0][["r", "p_val"]]))


def test_the_rerun_leaves_out_and_lists_outliers_but_not_a_rare_event():
    row = pl.int_range(400)
    visits = cohort().with_columns(iq=pl.when(row == 0).then(999).otherwise("iq"), stroke=(row % 20 == 1).cast(float))
    tables, expected = (run(rows, predictors=["iq", "stroke"]) for rows in (visits, visits[1:]))
    rerun = tables["associations_without_outliers"]
    assert rerun["beta"].to_list() == pytest.approx(expected["associations"]["beta"].to_list())
    assert rerun["n"].to_list() == (tables["associations"]["n"] - 1).to_list()
    listed = tables["data_issues"].filter(pl.col("reason").str.contains("IQR"))
    assert listed.select("participant_id", "variable").rows() == [("p0", "iq")]


def test_reference_level_can_be_named():
    default = run(cohort())["associations"].filter(level="never")
    named = run(cohort(), reference_levels={"smoking": "never"})["associations"].filter(level="current")
    assert named["beta"].to_list() == pytest.approx((-default["beta"]).to_list())
    assert set(named["reference_level"]) == {"never"}


def test_a_predictor_may_be_a_covariate_for_the_others():
    table = run(cohort(), predictors=["iq", "smoking", "age"], covariates=["iq"])["associations"]
    covariates = dict(table.filter(score="bag", adjustment="full").select("predictor", "covariates").rows())
    assert covariates == {"age": "iq, cag", "iq": "bag.age, cag.age, cag", "smoking": "bag.age, cag.age, iq, cag"}
    assert not table["beta"].has_nulls()


def test_what_cannot_be_estimated_gets_a_reason():
    row = pl.int_range(400)
    visits = cohort().with_columns(
        flat=1.0,
        few=pl.when(row < 5).then("iq"),
        months=pl.col("age") * 12,
        copy=pl.col("bag"),
        label=row.cast(str),
        lone=pl.when(row == 0).then(pl.lit("rare")).otherwise(pl.lit("common")),
    )
    reasons = {"flat": "constant", "few": "too few", "months": "collinear", "copy": "collinear"}
    reasons |= {"label": "over 200 levels", "lone": "under 3 people", "absent": "does not have"}
    tables = run(visits, predictors=list(reasons))
    for found in tables["associations"].filter(score="bag").to_dicts() + tables["association_contrasts"].to_dicts():
        assert reasons[found["predictor"]] in found["reason"]
        assert found["p"] is found["p_fdr"] is None


def test_scores_from_different_visits_each_get_their_age_model():
    people = cohort().with_columns(participant_id=pl.int_range(400))
    apart = [people.drop("cag").with_columns(visit_id=1), people.drop("bag").with_columns(visit_id=2)]
    tables = run(pl.concat(apart, how="diagonal"), predictors=["smoking"])
    assert set(tables["associations"].select("adjustment", "n").rows()) == {("age", 400), ("full", 0)}
    assert tables["data_issues"]["reason"].str.contains("no visit has both").sum() == 400


def test_pooled_cohorts_are_adjusted_for():
    shifted = [cohort(k).with_columns(pl.col("bag") + 9 * k, pl.col("iq") + 30 * k) for k in (0, 1)]
    table = run(pool([sample_of(part, cohort=name) for part, name in zip(shifted, "ab", strict=True)]))["associations"]
    assert table.filter(score="bag", predictor="iq", adjustment="age")["p"].item() > 0.05


def test_a_latent_class_carries_its_uncertainty():
    visits = latent_classes(np.random.default_rng(2), 20_000, 0.6)
    table = run(visits, ["score"], ["class"], covariates=[])["associations"].filter(adjustment="age")
    assert table.select("level", "reference_level", "errors").rows() == [("2", "1", "bch"), ("3", "1", "bch")]
    assert (table["beta"] * visits["score"].std()).to_list() == pytest.approx([0, 0.6], abs=0.05)


def test_certain_membership_gives_the_ordinary_regression():
    visits = latent_classes(np.random.default_rng(3), 500, 0.6).select("age", "score", "class")
    certain = visits.with_columns(**{f"class.p_{k}": (pl.col("class") == k).cast(float) for k in "123"})
    bch, plain = (standardised_effects(rows, "score", "class", ["age"]).estimates for rows in (certain, visits))
    assert bch.coefficients == pytest.approx(plain.coefficients)
    assert bch.se == pytest.approx(plain.se, rel=0.02)


def test_a_rate_of_ageing_keeps_people_whose_first_visit_had_no_scan():
    visits = cohort().with_row_index("participant_id").with_columns(pl.col("cag").alias("bag.rate"))
    unscanned = visits.with_columns(pl.col("age") - 2, visit_id=pl.lit("0"), **{"bag.age": pl.lit(None, pl.Float64)})
    both = pl.concat([unscanned, visits.with_columns(visit_id=pl.lit("1"))])
    found = run(both, ["bag.rate"], ["smoking"])["associations"]
    assert found["n"].to_list() == [400] * 4
