import json

import nibabel as nib
import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from cogspan.ages.portable import bundle
from cogspan.ages.settings import ModelSettings
from cogspan.ages.steps import adopt, score, train
from cogspan.ages.tables import AGE_GAPS
from cogspan.compute import Compute
from cogspan.errors import InputError, Skipped
from cogspan.sample import Sample
from cogspan.voxels.atlas import label_names
from cogspan.voxels.grid import Grid
from cogspan.voxels.maps import Maps
from cogspan.voxels.published import published_ages
from cogspan.voxels.settings import PublishedWeights
from tests.support import run_study, sample_of
from tests.voxels.synthetic import (
    ANATOMY,
    DISTANCES,
    GRID,
    PLACES,
    flipped,
    people,
    regridded,
    save,
    volumes,
    write_cohort,
    write_study,
)

EXTERNAL = people(30, seed=1)
EVERY_VOXEL = np.arange(GRID.size)


def matrix_of(ages, seed=0, **options):
    return np.stack([volume.ravel(order="F") for volume in volumes(ages, seed, **options)])


def sample_with(table, matrix, folder, cohort="a"):
    visits = sample_of(table.rename({"id": "participant_id"}), cohort=cohort).visits
    return Sample(visits, maps={"grey": Maps.from_matrix(matrix, EVERY_VOXEL, GRID, folder)})


def model(**keys):
    return ModelSettings(**{"kind": "brain", "images": "grey", "effort": "quick", "correction": "none"} | keys)


def predictions(fitted, sample, settings):
    return score(fitted, sample, settings).tables[AGE_GAPS]["predicted_age"].to_numpy()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    changes = {"flipped": flipped, "regridded": regridded, "bytes": lambda volume, affine: (volume * 255, affine)}
    changes["small"] = lambda volume, affine: (volume * 0.85, affine)
    cohorts = {name: write_cohort(folder, name, EXTERNAL, 1, change) for name, change in changes.items()}
    cohorts |= {"external": write_cohort(folder, "external", EXTERNAL, 1)}
    cohorts |= {"training": write_cohort(folder, "training", people(120), reference=True)}
    atlas = np.where(DISTANCES.min(axis=1) < 15, DISTANCES.argmin(axis=1) + 1, 0).astype(np.int16)
    save(folder / "atlas.nii.gz", *flipped(atlas.reshape(GRID.shape, order="F"), GRID.affine))
    (folder / "atlas.tsv").write_text("index\tcolour\tname\n1\tred\tleft front\n2\tblue\tright back\n")
    labelled = {"atlas": "atlas.nii.gz", "atlas_labels": "atlas.tsv"}
    models = {
        "boyle": {"learner": "elastic_net", "correction": "rescale", "voxels": labelled | {"draws": 10}},
        "blend": {"folds": 4},
    }
    models = {name: {"kind": "brain", "images": "grey", **keys} for name, keys in models.items()}
    return run_study(write_study(folder, cohorts, models), folder / "results")


def ages_in(published, name, cohort):
    query = f"SELECT predicted_age FROM age_gaps WHERE model = '{name}' AND cohort = '{cohort}' ORDER BY participant_id"
    return published.query(query).to_series().to_numpy()


@pytest.mark.parametrize("name", ["boyle", "blend"])
def test_an_external_cohort_is_predicted_well_however_it_is_stored(published, name):
    ages = ages_in(published, name, "external")
    assert np.abs(ages - EXTERNAL["age"].to_numpy()).mean() < 4
    np.testing.assert_array_equal(ages_in(published, name, "flipped"), ages)
    np.testing.assert_array_equal(ages_in(published, name, "regridded"), ages)
    assert published.query(f"FROM gap_sex_differences WHERE model = '{name}' AND cohort = 'external'").height == 2


def test_another_scale_is_not_scored_silently(published):
    status, reason = published.query(
        "SELECT status, reason FROM analysis_status WHERE cohort = 'bytes' AND name = 'boyle'"
    ).row(0)
    assert (status, "another scale" in reason) == ("skipped", True)
    failed = published.query(
        "SELECT DISTINCT cohort FROM checks WHERE check_name LIKE 'maps%training%' AND NOT is_passed"
    )
    assert failed.rows() == [("small",)]


def test_the_weights_find_the_planted_regions(published):
    weights = published.query("FROM voxel_weights WHERE model = 'boyle' ORDER BY rank")
    top = weights.head(20)
    assert set(top["region"]) == {"left front", "right back"}
    assert (top["weight"] < 0).all()
    assert top["selection_frequency"].min() > 0.7
    np.testing.assert_array_equal(weights["x", "y", "z"], PLACES[weights["voxel"]])
    strongest = published.query("SELECT voxel FROM voxel_weights WHERE model = 'blend' AND rank <= 20")["voxel"]
    assert DISTANCES.min(axis=1)[strongest].max() < 15
    kept = nib.load(published.results / "files/boyle/training/standardised_weights_p75.nii.gz").get_fdata()
    assert np.count_nonzero(kept) == pytest.approx(weights.height / 4, abs=1)


@pytest.mark.parametrize("name", ["boyle", "blend"])
def test_the_weight_map_is_the_model_and_can_be_imported(published, name, tmp_path):
    intercept = published.query(f"SELECT intercept FROM voxel_models WHERE model = '{name}'").item()
    weights = {"path": str(published.results / f"files/{name}/training/weights.nii.gz"), "intercept": intercept}
    models = {"theirs": {"kind": "brain", "images": "grey", "voxels": {"weights": weights}}}
    cohorts = {"external": write_cohort(tmp_path, "external", EXTERNAL, 1)}
    cohorts["bytes"] = write_cohort(tmp_path, "bytes", EXTERNAL[:5], 1, lambda volume, affine: (volume * 255, affine))
    imported = run_study(write_study(tmp_path, cohorts, models), tmp_path / "results")
    np.testing.assert_allclose(ages_in(imported, "theirs", "external"), ages_in(published, name, "external"), atol=0.01)
    assert imported.statuses["bytes", "theirs"] == "skipped"


@pytest.mark.parametrize("learner", ["elastic_net", "kernel"])
def test_nobody_shapes_the_models_that_score_them(tmp_path, learner):
    table, settings = people(60), model(learner=learner, folds=3, adjust=["sex"])
    matrix = matrix_of(table["age"])
    matrix[0, DISTANCES[:, 0] < 10] = 0.1  # It would take these voxels out of a mask made from everyone.
    first = sample_with(table, matrix, tmp_path)
    matrix[0], table[0, "age"] = matrix_of([30], seed=5)[0], 21
    fits = [train(sample, settings).fitted for sample in (first, sample_with(table, matrix, tmp_path))]
    before, after = (predictions(fitted, first, settings) for fitted in fits)
    assert before[0] == after[0]
    assert (before[1:] != after[1:]).any()


@pytest.mark.parametrize("learner", ["elastic_net", "auto"])
def test_maps_without_ageing_do_not_beat_the_mean(tmp_path, learner):
    table, settings = people(80), model(learner=learner, folds=4)
    sample, age = sample_with(table, matrix_of(table["age"], loss=0), tmp_path), table["age"].to_numpy()
    errors = np.abs(predictions(train(sample, settings).fitted, sample, settings) - age)
    assert 0.95 < errors.mean() / np.abs(age - age.mean()).mean() < 1.15


def test_workers_and_export_change_no_age(tmp_path):
    table, settings = people(50), model(learner="elastic_net", harmonise=True)
    sample = sample_with(table, matrix_of(table["age"]), tmp_path)
    fitted = train(sample, settings).fitted
    assert train(sample, settings, Compute(workers=2)).fitted["model_id"] == fitted["model_id"]
    (tmp_path / "model.cogspan").write_bytes(bundle(fitted, sample, settings)[0])
    importing = model(imported=tmp_path / "model.cogspan")
    external = sample_with(EXTERNAL, matrix_of(EXTERNAL["age"], 1), tmp_path, "b")
    theirs = predictions(adopt(None, [], importing).fitted, external, importing)
    np.testing.assert_array_equal(theirs, predictions(fitted, external, settings))


def test_auto_leans_on_the_learner_that_suits_the_signal(tmp_path):
    table, shares = people(100), {}
    years = table["age"].to_numpy()[:, None] - 50
    few = np.isin(EVERY_VOXEL, np.flatnonzero(ANATOMY > 0.6)[::300])
    for signal, loss in (("focal", 0.008 * few), ("diffuse", 0.0004)):
        sample = sample_with(table, matrix_of(table["age"], loss=0) - ANATOMY * loss * years, tmp_path)
        members = train(sample, model(folds=3)).fitted["members"]
        shares[signal] = np.mean([member["chosen"]["share_elastic_net"] for member in members])
    assert shares["focal"] > 0.6 > 0.3 > shares["diffuse"], json.dumps(shares)


def test_unmodulated_maps_are_not_scored_by_a_model_of_modulated_ones(tmp_path):
    table, settings = people(40), model(learner="kernel", folds=2)
    matrix = 1.3 * matrix_of(table["age"])
    fitted = train(sample_with(table, matrix, tmp_path), settings).fitted
    with pytest.raises(Skipped, match="unmodulated"):
        score(fitted, sample_with(table, matrix.clip(0, 1), tmp_path, "b"), settings)
    with pytest.raises(Skipped, match=r"`scale` by 1\.4"):
        score(fitted, sample_with(table, matrix * 1.4, tmp_path, "b"), model(adapt_to=["b"]))


def test_training_cohorts_on_different_scales_and_an_empty_mask_are_refused(tmp_path):
    table = people(40)
    matrix = matrix_of(table["age"])
    mixed = table.with_columns(cohort=pl.Series(["a"] * 20 + ["b"] * 20))
    with pytest.raises(Skipped, match="different scales"):
        train(sample_with(mixed, matrix * np.repeat([1, 1.5], 20)[:, None], tmp_path), model())
    with pytest.raises(Skipped, match="no voxel is above"):
        train(sample_with(table, matrix / 10, tmp_path), model(learner="elastic_net"))


def test_published_tables_are_scored_by_boyles_formula(tmp_path):
    matrix, voxels = matrix_of([30, 70]), np.flatnonzero(ANATOMY > 0.5)[::-7]
    maps, weights = (
        Maps.from_matrix(matrix, EVERY_VOXEL, GRID, tmp_path),
        np.random.default_rng(0).normal(size=len(voxels)),
    )
    table = np.column_stack([weights, PLACES[voxels]])
    savemat(tmp_path / "betas.mat", {"averaged_betas": table})
    np.savetxt(tmp_path / "plain.txt", table)
    np.savetxt(tmp_path / "headed.csv", table[:, [1, 2, 3, 0]], delimiter=",", header="X,Y,Z,beta", comments="")
    numbers = {"intercept": 40, "slope": 0.7, "mean": 0.5, "sd": 0.12}
    expected = ((matrix[:, voxels] - 0.5) / 0.12 @ weights + 40) / 0.7
    for name in ("betas.mat", "plain.txt", "headed.csv"):
        np.testing.assert_allclose(
            published_ages(maps, PublishedWeights(path=tmp_path / name, **numbers)), expected, 1e-5
        )

    np.savetxt(tmp_path / "shifted.txt", np.add(table, [0, 0.5, 0, 0]))
    with pytest.raises(Skipped, match="voxel_size: 1`"):
        published_ages(maps, PublishedWeights(path=tmp_path / "shifted.txt", **numbers))
    np.savetxt(tmp_path / "narrow.txt", table[:, :3])
    (tmp_path / "broken.csv").write_text("#DIV/0!,0,0,0\n1,9,9,9\n")
    for name in ("narrow.txt", "broken.csv"):
        with pytest.raises(InputError, match="four columns"):
            published_ages(maps, PublishedWeights(path=tmp_path / name, **numbers))


def test_weights_between_1_mm_voxels_interpolate(tmp_path):
    maps = Maps.from_matrix([[0.2, 0.6]], np.array([0, 1]), Grid(1), tmp_path)
    (tmp_path / "weights.csv").write_text("10,-89.75,-126,-72\n")
    assert published_ages(maps, PublishedWeights(path=tmp_path / "weights.csv", intercept=0)) == pytest.approx([3])


@pytest.mark.parametrize(
    "text", ["# A lookup table\n17  Hippocampus  220 216 20 0\n", "ROIid;ROIabbr;ROIname\n17;Hip;Hippocampus\n"]
)
def test_label_names_are_read_from_the_usual_files(tmp_path, text):
    (tmp_path / "labels").write_text(text)
    assert label_names(tmp_path / "labels") == {17: "Hippocampus"}
