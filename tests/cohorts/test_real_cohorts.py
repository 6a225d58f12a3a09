"""Real public cohorts, read from their study files."""

from polars.testing import assert_frame_equal

from cogspan.cohorts.read import read_cohort
from cogspan.study.load import load_study
from tests.cohorts.support import Read, read


def cohort(shared, study, name):
    folder = shared / "studies" / study
    return Read(read_cohort(name, load_study(folder).cohorts[name], folder))


def test_corrupt_cells_and_disputed_ids_are_listed(shared):
    corrupt = cohort(shared, "ixi-oasis", "oasis1").listed("orders of magnitude")
    assert len(corrupt) == 13 and len({person for person, *_ in corrupt}) == 3
    assert {person for person, *_ in cohort(shared, "ixi-oasis", "ixi").listed("disagree")} == {"219", "328"}


def test_no_real_volume_is_taken_for_impossible(shared):
    found = cohort(shared, "ixi-cat12", "ixi")
    assert found.issues.is_empty() and found.features["volumes"].shape == (357, 290)


def test_sas_transport_zeros_are_zeros(shared):
    scores = cohort(shared, "nhanes", "nhanes").features["battery"]["CFDCSR"].drop_nulls()
    assert set(scores) == set(range(11))


def test_freesurfers_own_files_agree_with_its_tables(shared):
    folder, features = shared / "data" / "aomic", {"all": {"match": ".*", "exclude": ".*(meancurv|count|ChoroidVol)"}}
    tables, stats = (
        read(folder, {}, {"path": path, "participant": ..., "features": features}).features["all"]
        for path in ("fs_stats/*.tsv", "freesurfer/{participant}/stats/*.stats")
    )
    assert stats.width > 250
    assert_frame_equal(tables.head(1), stats, rel_tol=1e-6)
