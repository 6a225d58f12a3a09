"""What users stored opens whole. Each archive in formats/ is a synthetic study that a release left: never edit one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from cogspan.store.folder import FORMAT_VERSION
from tests.support import Published, run_study

GAPS = "SELECT model, participant_id, predicted_age, gap_corrected, z FROM age_gaps ORDER BY 1, 2"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "formats" / f"{request.param}.zip", tmp_path)
    return tmp_path


def test_old_snapshots_open(stored):
    published = Published(stored / "results")
    counts = "SELECT count(*), count(f0), count(gap) FROM features_mri JOIN visit_scores USING (cohort, participant_id)"
    assert [published.query(counts, as_of).row(0) for as_of in (1, 2)] == [(109,) * 3, (110,) * 3]
    assert published.query("SELECT is_redacted FROM snapshot", as_of=1).item()


def test_old_pins_bundles_and_accepted_tables_give_the_scores_that_they_gave(stored):
    before = Published(stored / "results").query(GAPS, as_of=2)
    shutil.rmtree(stored / "away")
    published = run_study(stored, stored / "results", report=True)
    after = published.query(GAPS)
    assert published.statuses["away", "visits"] == "stale"
    assert set(after["model"]) == {"gap", "trees", "net", "blend", "bundle"}
    assert after[:, :2].equals(before[:, :2])
    np.testing.assert_allclose(after[:, 2:].to_numpy(), before[:, 2:].to_numpy(), atol=1e-3)
    assert published.query(GAPS, as_of=2).equals(before)


def test_an_old_withdrawal_is_remembered(stored):
    study_file = stored / "study.yaml"
    study_file.write_text(study_file.read_text().replace('"away-x001"', ""))
    assert run_study(stored, stored / "results").statuses["away", "visits"] == "stale"
