"""`cogspan model`, on studies that are run through the pipeline."""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from cogspan.errors import InputError
from cogspan.orchestration.cli.commands.model import command
from cogspan.study.load import load_study
from tests.ages.synthetic import cohort
from tests.support import run_study

COHORT = """
  {name}:
    reference: {reference}
    tables:
      - path: {name}.csv
        participant: participant_id
        columns: {{age: age, sex: sex}}
        features: {{{features}: 'region_.*'}}
"""
MODEL = """models:
  # Our model.
  m: {kind: brain, features: [mri], adjust: [sex], learner: xgboost, folds: 3, effort: quick}
"""
GAPS = "SELECT * EXCLUDE (model) FROM age_gaps WHERE cohort = '{}' ORDER BY participant_id"


def write(folder, name, sample):
    sample.visits.hstack(sample.features["mri"]).write_csv(folder / f"{name}.csv")


def model(*words):
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False).output


def run(folder):
    return run_study(folder, folder / "results")


def failed_checks(published):
    return set(published.query("SELECT check_name FROM checks WHERE NOT is_passed AND name = 'm'")["check_name"])


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write(folder, "home", cohort(90))
    write(folder, "away", cohort(30, 1, ages=(30, 70)))
    cohorts = (COHORT.format(name=name, reference=name == "home", features="mri") for name in ("home", "away"))
    (folder / "study.yaml").write_text("cohorts:" + "".join(cohorts) + MODEL)
    run(folder).assert_all_done()
    return folder


@pytest.fixture
def study(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "study")


@pytest.fixture
def other(study, tmp_path):
    (folder := tmp_path / "other").mkdir()
    shutil.copy(study / "away.csv", folder)
    (folder / "study.yaml").write_text("cohorts:" + COHORT.format(name="away", reference=False, features="regions"))
    return folder


def test_a_pin_holds_scores_from_scratch_and_is_flagged_when_data_changes(study):
    before = run(study).query(GAPS.format("home"))
    model("pin", study, "m")
    text = (study / "study.yaml").read_text()
    assert "# Our model." in text
    shutil.rmtree(study / "results")
    pl.read_csv(study / "home.csv").head(80).write_csv(study / "home.csv")
    (study / "study.yaml").write_text(text.replace("reference: True", "reference: True\n    withdrawn: [p00000]"))
    after = run(study)
    assert_frame_equal(after.query(GAPS.format("home")), before[1:80], check_exact=True)
    assert {"training_data_unchanged", "no_withdrawn_trainees"} <= failed_checks(after)
    with pytest.raises(InputError, match="already fixed"):
        model("pin", study, "m")


def test_a_pin_holds_the_scores_of_an_adapted_cohort(study):
    text = (file := study / "study.yaml").read_text()
    file.write_text(
        text.replace("reference: False", "reference: True").replace("folds: 3", "folds: 3, adapt_to: [away]")
    )
    before = run(study).query(GAPS.format("away"))
    model("pin", study, "m")
    pl.read_csv(study / "away.csv").head(25).write_csv(study / "away.csv")
    assert before["is_adapted"].all()
    assert_frame_equal(run(study).query(GAPS.format("away")), before.head(25), check_exact=True)


def test_another_study_imports_a_bundle_and_gets_the_same_scores(study, other, tmp_path):
    bundle = tmp_path / "m.cogspan"
    assert "90 reference people" in model("export", study, "m", "--output", bundle)
    assert "`region_00`" in (tmp_path / "m.cogspan.md").read_text()
    untouched = (other / "study.yaml").read_bytes()
    with pytest.raises(InputError, match="no cohort has the feature set 'mri'"):
        model("import", other, bundle)
    assert (other / "study.yaml").read_bytes() == untouched and not (other / "m.cogspan").exists()
    model("import", other, bundle, "--features", "regions", "--name", "theirs")
    (imported := run(other)).assert_all_done()
    assert_frame_equal(imported.query(GAPS.format("away")), run(study).query(GAPS.format("away")), check_exact=True)


def test_a_model_that_changed_since_the_run_is_not_pinned(study):
    (file := study / "study.yaml").write_text(file.read_text().replace("folds: 3", "folds: 4"))
    with pytest.raises(InputError, match="run `cogspan run` first"):
        model("pin", study, "m")
    with pytest.raises(InputError, match="no age model 'n'"):
        model("export", study, "n")


def test_a_pin_is_neither_imported_nor_overwritten(study, other):
    model("pin", study, "m")
    run(study)
    (pin,) = study.glob("*.pin")
    with pytest.raises(InputError, match="stays with its study"):
        model("import", other, pin)
    with pytest.raises(InputError, match="would be lost"):
        model("export", study, "m", "--output", pin)


def test_a_weight_map_is_imported_with_its_scaling(other, tmp_path):
    (weights := tmp_path / "weights.csv").write_text("weight,x,y,z\n-0.5,0,0,0\n")
    with (other / "study.yaml").open("a") as file:
        file.write("    images: {grey_matter: 'mri/{participant}.nii'}\n")
    with pytest.raises(InputError, match="--intercept"):
        model("import", other, weights)
    model("import", other, weights, "--images", "grey_matter", "--intercept", 40, "--slope", 0.8)
    published = load_study(other).models["published_age"].voxels.weights
    assert (published.path, published.intercept, published.slope) == (other / "weights.csv", 40, 0.8)


def test_the_approx_cr_booster_is_imported_as_an_analysis(other, shared):
    model("import", other, shared / "data/approx-cr/full_booster.ubj")
    assert "approx_cr.full" in load_study(other).analyses["approx_cr"].yields()


@pytest.mark.parametrize("is_pinned", [False, True])
def test_a_model_that_rests_on_a_withdrawn_person_is_not_exported(study, tmp_path, is_pinned):
    if is_pinned:
        model("pin", study, "m")
    text = (file := study / "study.yaml").read_text()
    file.write_text(text.replace("reference: True", "reference: True\n    withdrawn: [p00000]"))
    with pytest.raises(InputError, match=r"have withdrawn \(1 of them\)"):
        model("export", study, "m", "--output", tmp_path / "m.cogspan")
    assert not (tmp_path / "m.cogspan").exists()
