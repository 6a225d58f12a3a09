import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score

from cogspan.agers import tables
from cogspan.agers.analysis import apply, run
from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.outcome import Origin
from cogspan.sample import Sample, pool
from cogspan.state import state_from_bytes, state_to_bytes
from cogspan.tables.core import CHECKS, DATA_ISSUES
from tests.agers.synthetic import PAPER_EQUATION, cohort, cohort_columns, settings
from tests.support import sample_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FULL = settings(classifiers=["random_forest", "svm", "logistic"], alternatives=True, compare=["digits"])


@pytest.fixture(scope="module")
def outcome():
    return run(cohort(), FULL)


@pytest.fixture(scope="module")
def fitted(outcome):
    return state_from_bytes(state_to_bytes(outcome.fitted))


def changed(sample, *columns, **named):
    return Sample(sample.visits.with_columns(*columns, **named), sample.features, origins=sample.origins)


def failed_checks(outcome):
    return outcome.tables[CHECKS].filter(~pl.col("is_passed"))["check_name"].to_list()


def main_row(outcome):
    return outcome.tables[tables.AGER_METRICS].filter(inputs="all").row(0, named=True)


def test_fills_every_table_as_declared(outcome):
    for table in tables.TABLES:
        assert table.conform(outcome.tables[table]).height > 0
    assert failed_checks(outcome) == []
    assert set(outcome.tables[tables.AGER_ALTERNATIVES]["alternative"]) == {
        "l1_alone",
        "sequential_alone",
        "pca_labels",
    }


def test_recovers_what_was_planted(outcome):
    for row in outcome.tables[tables.AGER_METRICS].filter(inputs="all").iter_rows(named=True):
        assert row["auc_low"] > 0.7
        assert row["gain_low"] > 0
    assert outcome.tables[tables.AGER_SHAP].filter(rank=1)["region"].item() == "tract00"
    regions = outcome.tables[tables.AGER_SHAP_GROUPS].filter(summed_by="region")
    assert regions.sort("sum_abs_shap")["member"][-1] == "tract00"
    comparisons = outcome.tables[tables.AGER_COMPARISONS]
    assert set(comparisons.filter(pl.col("g_low") > 1, variable="digits")["sex"]) == {"all", "female", "male"}
    assert comparisons.filter(role="defining")["p"].is_null().all()
    first_visit = outcome.tables[tables.AGER_FIRST_VISIT]
    assert (first_visit["accuracy"] > first_visit["majority_accuracy"] + 0.05).all()


def test_the_auc_follows_from_the_stored_predictions_and_classes(outcome):
    rows = outcome.tables[tables.AGER_PREDICTIONS].filter(classifier="random_forest", inputs="all")
    folds = rows.partition_by("fold")
    aucs = [roc_auc_score(fold["is_positive"], fold["decision"]) for fold in folds]
    pairs = [fold["is_positive"].sum() * (~fold["is_positive"]).sum() for fold in folds]
    assert main_row(outcome)["auc"] == pytest.approx(np.average(aucs, weights=pairs))
    joined = rows.join(outcome.tables[tables.AGER_SCORES], on="participant_id")
    assert (joined["is_positive"] == (joined["class"] == "positive_ager")).all()


def test_a_score_holds_at_every_visit(outcome):
    assert outcome.variables.height == 800
    assert outcome.variables.select("participant_id", "F", "F.class").n_unique() == 400


@pytest.mark.parametrize("labels", ["pca", "optimised"])
def test_unrelated_features_give_chance(labels):
    chosen = settings(labels=labels, covariates=[])
    rows = [main_row(run(cohort(seed=seed, columns=60, imaging=0), chosen)) for seed in range(8)]
    assert np.mean([row["auc"] for row in rows]) == pytest.approx(0.5, abs=0.05)
    assert sum(row["auc_low"] < 0.5 < row["auc_high"] for row in rows) >= 7


def test_nothing_about_a_fold_reaches_its_own_scores_or_predictions(outcome):
    predictions = outcome.tables[tables.AGER_PREDICTIONS].filter(classifier="logistic", inputs="all")
    target, *others = predictions.filter(fold=0)["participant_id"]
    visits, features = cohort_columns()
    is_altered = np.isin(visits["participant_id"], others)
    visits["reasoning"][is_altered] += 5
    for column in features.values():
        column[is_altered] *= -3
    again = run(sample_of(visits, {"diffusion": features}), settings())
    for table, column in ((tables.AGER_SCORES, "score"), (tables.AGER_PREDICTIONS, "decision")):
        before, after = (each.tables[table].filter(participant_id=target) for each in (outcome, again))
        if column == "decision":
            before, after = (rows.filter(classifier="logistic", inputs="all") for rows in (before, after))
        assert before[column].item() == pytest.approx(after[column].item(), abs=1e-12)
    assert not outcome.tables[tables.AGER_WEIGHTS].equals(again.tables[tables.AGER_WEIGHTS])


def test_workers_change_nothing(outcome):
    again = run(cohort(), FULL, Compute(workers=2))
    for table, rows in outcome.tables.items():
        assert_frame_equal(rows, again.tables[table], check_exact=True)


def test_the_permutation_null_reruns_everything():
    chosen = settings(permutations=4, folds=2)
    assert main_row(run(cohort(), chosen))["p_permutation"] == 1 / 5
    assert main_row(run(cohort(seed=1, imaging=0, demographics=0), chosen))["p_permutation"] > 1 / 5


def test_the_best_quantile_is_chosen_and_each_is_reported():
    result = run(cohort(), settings(quantile=[0.15, 0.4], alternatives=True))
    assert result.tables[tables.AGER_EQUATIONS]["quantile"].item() == 0.15
    sizes = dict(result.tables[tables.AGER_ALTERNATIVES].select("alternative", "n").iter_rows())
    assert sizes["quantile_0.4"] > 2 * sizes["quantile_0.15"]


def test_labels_a_cohort_with_no_imaging_by_the_stored_weights(outcome, fitted):
    visits, _ = cohort_columns(seed=5)
    sample = changed(sample_of(visits, cohort="other"), pl.col("visit_id").replace({"1": "bl", "3": "m96"}))
    result = apply(fitted, sample, settings(visits_in={"other": ["bl", "m96"]}))
    total = 0
    for term in outcome.tables[tables.AGER_WEIGHTS].iter_rows(named=True):
        values = visits[term["test"]][int(term["visit"] == "later") :: 2]
        values = {"none": np.array, "log": np.log, "log1p": np.log1p}[term["transform"]](values)
        total += term["weight"] * (values - term["mean"]) / term["sd"]
    assert result.tables[tables.AGER_SCORES]["score"].to_numpy() == pytest.approx(1 / (1 + np.exp(-total)))
    assert result.tables[tables.AGER_FIRST_VISIT]["accuracy"].min() > 0.75
    assert FULL.needs_to_apply().features == ()


def test_a_training_person_in_another_cohort_keeps_their_out_of_fold_score(outcome, fitted):
    result = apply(fitted, changed(cohort(), cohort=pl.lit("other")), FULL)
    assert result.tables[tables.AGER_SCORES]["score"].equals(outcome.tables[tables.AGER_SCORES]["score"])
    assert result.tables[tables.AGER_FIRST_VISIT]["reason"].str.contains("was in the fit").all()


def test_a_person_in_two_pooled_cohorts_counts_once():
    result = run(pool([cohort(), changed(cohort(), cohort=pl.lit("other"))]), settings(labels="pca"))
    assert result.tables[tables.AGER_SCORES].height == 400
    assert result.variables.height == 1600


def test_imaging_gets_no_credit_for_telling_pooled_cohorts_apart():
    visits, features = cohort_columns(seed=1, imaging=0, demographics=0)
    visits["reasoning"] += 4
    other = sample_of(visits, {"diffusion": {name: column + 2 for name, column in features.items()}}, cohort="other")
    chosen = settings(labels="pca", tests={"reasoning": {}})
    result = run(pool([cohort(imaging=0, demographics=0), other]), chosen)
    assert main_row(result)["auc"] > 0.8
    assert main_row(result)["gain"] == pytest.approx(0, abs=0.03)
    assert apply(result.fitted, cohort("third"), chosen).tables[tables.AGER_FIRST_VISIT]["accuracy"].count() == 2


def test_other_units_are_refused(fitted):
    in_seconds = changed(cohort("other"), pl.col("speed") / 1000)
    with pytest.raises(Skipped, match=r"'speed' is about .* times smaller"):
        apply(fitted, in_seconds, FULL)
    terms = PAPER_EQUATION["terms"] | {"speed": {"weights": [-0.633, -1.191], "means": [6.32, 6.40]}}
    with pytest.raises(Skipped, match="times smaller"):
        run(in_seconds, settings(labels="given", equation=PAPER_EQUATION | {"terms": terms}))
    assert failed_checks(apply(fitted, changed(cohort("other"), pl.col("reasoning") + 12), FULL)) == [
        "equation_suits_cohort"
    ]


def test_the_papers_equation_runs_from_settings():
    result = run(cohort(), settings(labels="given", equation=PAPER_EQUATION))
    cuts = result.tables[tables.AGER_EQUATIONS].select(pl.col("lower_cut", "upper_cut").round(3)).row(0)
    assert cuts == (-4.895, 4.877)
    assert main_row(result)["auc"] > 0.8


def test_a_complete_equation_scores_one_person():
    terms = {"reasoning": {"weights": [1, 2], "means": [7, 7], "sds": [2, 2]}}
    chosen = settings(labels="given", tests={"reasoning": {}}, equation=PAPER_EQUATION | {"terms": terms})
    sample = changed(cohort(people=1), reasoning=pl.Series([11.0, 11.0]))
    scores = run(sample, chosen).tables[tables.AGER_SCORES]
    assert scores.select("first_score", "later_score", "slope", "class").row(0) == (2, 4, 0, "positive_ager")


def test_checks_and_reasons_tell_nothing_about_one_person(fitted):
    assert CHECKS not in apply(fitted, cohort("other", people=1), FULL).tables
    with pytest.raises(Skipped, match="order_by") as skipped:
        run(changed(cohort(), visit_id=pl.format("{}_MR{}", "participant_id", "visit_id")), settings())
    assert "p0000" not in str(skipped.value)


def test_everyone_left_out_has_a_reason():
    visits, features = cohort_columns()
    visits["visit_id"][1], visits["reasoning"][2], visits["speed"][5] = "2", np.nan, 0
    visits["age"][7] = visits["age"][6]
    for column in features.values():
        column[9] = np.nan
    result = run(sample_of(visits, {"diffusion": features}), settings())
    issues = result.tables[DATA_ISSUES].sort("participant_id")
    expected = ["later of the two visits", "test is missing", "too low", "no slope", "feature set is missing"]
    assert all(part in reason for part, reason in zip(expected, issues["reason"], strict=True))
    assert result.tables[tables.AGER_SCORES].height == 397


def test_an_input_recorded_only_at_another_visit_fails_a_check():
    sample = changed(cohort(), schooling=pl.when(visit_id="3").then("digits"))
    result = run(sample, settings(labels="pca", covariates=["age", "schooling"]))
    assert failed_checks(result) == ["inputs_are_present"]
    assert "schooling" not in result.tables[tables.AGER_SELECTION]["feature"]
    assert DATA_ISSUES not in result.tables
    assert "`features_at`" in main_row(run(sample, settings(labels="pca", features_at="1")))["reason"]


def test_a_constant_covariate_changes_nothing():
    sample = changed(cohort(imaging=0), flat=pl.lit(1.0))
    plain, flat = (run(sample, settings(labels="pca", covariates=names)) for names in ([], ["flat"]))
    assert_frame_equal(plain.tables[tables.AGER_METRICS], flat.tables[tables.AGER_METRICS])


def test_a_class_too_small_to_split_keeps_its_labels():
    result = run(cohort(people=30), settings(labels="pca"))
    assert result.tables[tables.AGER_SCORES].height == 30
    assert result.tables[tables.AGER_METRICS]["reason"].str.contains("too small to split").all()
    assert failed_checks(result) == ["classes_could_be_predicted"]


@pytest.mark.parametrize(
    ("sample", "changes", "reason"),
    [
        (cohort(people=40), {}, "raise `quantile`"),
        (cohort(people=5), {"labels": "pca"}, "only 5 people"),
        (changed(cohort(), flat=pl.lit(1.0)), {"features": [], "covariates": ["flat"]}, "inputs that vary"),
        (cohort(), {"visits": [1, 2]}, "nobody has visit '2'"),
        (cohort(), {"visits": [3, 1]}, "earlier visit first"),
        (cohort(), {"features_at": "1"}, "check `features_at`"),
        (cohort(), {"tests": {"errors": {"transform": "log"}}}, "use `log1p`"),
        (cohort(), {"tests": {"sex": {}}, "covariates": []}, "categorical"),
        (changed(cohort(), code=pl.col("participant_id")), {"covariates": ["code"]}, "400 categories"),
        (changed(cohort(), reasoning=pl.lit(3.0)), {"tests": {"reasoning": {}}, "labels": "pca"}, "tie"),
        (changed(cohort(), reasoning=pl.lit(3.0)), {"tests": {"reasoning": {}}}, "finer test"),
    ],
)
def test_unusable_data_is_skipped_with_a_reason(sample, changes, reason):
    with pytest.raises(Skipped, match=reason):
        run(sample, settings(**changes))


def test_ties_flat_tests_and_wrong_directions_fail_a_check():
    coarse = changed(cohort(), reasoning=(pl.col("reasoning") > 7) * 1.0, digits=pl.lit(0.1))
    tied = run(coarse, settings(labels="pca", tests={"reasoning": {}, "digits": {}}))
    assert failed_checks(tied) == ["tests_vary", "cuts_are_not_tied"]
    turned = run(cohort(), settings(labels="pca", tests={"reasoning": {}, "digits": {}, "speed": {}}))
    assert failed_checks(turned) == ["loadings_match_directions"]


def test_an_input_that_restates_a_test_is_not_used():
    visits, features = cohort_columns(imaging=0, demographics=0)
    features["RT"], visits["composite"] = 1 / visits["speed"], visits["reasoning"] - visits["errors"]
    sample = sample_of(visits, {"diffusion": features}, {"composite": Origin(("errors", "reasoning"))})
    result = run(sample, settings(labels="pca", covariates=["composite", "age"]))
    assert failed_checks(result) == ["inputs_are_not_the_tests"]
    assert main_row(result)["auc"] < 0.62


def test_what_went_into_a_test_is_neither_an_input_nor_independent():
    visits, features = cohort_columns(imaging=0, demographics=0)
    visits["composite"] = visits["reasoning"] - visits["errors"] + visits["digits"]
    sets = {"diffusion": features, "battery": {"span": visits["digits"]}}
    sample = sample_of(visits, sets, {"composite": Origin(("age", "battery", "errors", "reasoning"))})
    inputs = {"features": list(sets), "covariates": ["reasoning", "age"], "compare": ["errors"]}
    result = run(sample, settings(labels="pca", tests={"composite": {}}, **inputs))
    assert failed_checks(result) == ["inputs_are_not_the_tests"]
    assert set(result.tables[tables.AGER_SELECTION]["feature"]) == {"age", *features}
    assert main_row(result)["auc"] < 0.62
    assert set(result.tables[tables.AGER_COMPARISONS].filter(variable="errors")["role"]) == {"defining"}


def test_the_curves_integrate_a_planted_decline():
    visits, _ = cohort_columns(people=900)
    first, years = visits["digits"][::2], np.diff(visits["age"])[::2]
    visits["digits"][1::2] = first - 0.01 * (np.floor(visits["age"][::2]) - 55) * years
    result = run(sample_of(visits), settings(labels="pca", tests={"digits": {}}, features=[], covariates=[]))
    weights = result.tables[tables.AGER_WEIGHTS]
    gradient = -0.01 * weights["weight"].mean() / weights["sd"][0]
    lines = result.tables[tables.AGER_SLOPE_LINES].filter(slope_kind="same_scale")
    assert lines["gradient"].to_list() == pytest.approx([gradient] * 3)
    curve = result.tables[tables.AGER_CURVES].filter(pl.col("class") == "normal_ager", slope_kind="same_scale")
    assert curve["score"][-1] - curve["score"][0] == pytest.approx(gradient * 15**2 / 2)


@pytest.mark.parametrize(
    "changes",
    [
        {"visits": [1, 1]},
        {"covariates": ["reasoning"]},
        {"features": [], "covariates": []},
        {"quantile": 0.5},
        {"labels": "pca", "quantile": [0.1, 0.2]},
        {"labels": "given"},
        {"labels": "given", "equation": PAPER_EQUATION, "tests": {"reasoning": {}, "errors": {}, "speed": {}}},
        {"feature_pattern": "("},
        {"feature_pattern": "(?P<measure>.)"},
    ],
)
def test_contradictory_settings_are_refused(changes):
    with pytest.raises(ValidationError):
        settings(**changes)
