from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from cogspan.errors import Skipped
from cogspan.reserve import analysis
from cogspan.reserve.settings import ReserveSettings
from cogspan.state import state_from_bytes, state_to_bytes
from cogspan.voxels.grid import Grid
from cogspan.voxels.maps import Maps
from tests.reserve.synthetic import clinic
from tests.support import sample_of

SETTINGS = ReserveSettings(
    name="cr",
    memory="memory",
    signature="gm",
    proxies={"own": ["mmse", "gds"]},
    effort="quick",
    trials=1,
    tuning_folds=2,
)


def scanned(folder, people, seed, effect=0.06):
    """Ten of 60 voxels follow a brain trait, which adds to memory."""
    rng = np.random.default_rng(seed + 100)
    brain = rng.normal(size=people)
    values = rng.normal(0.6, 0.05, (people, 60)) + effect * brain[:, None] * (np.arange(60) < 10)
    visits = clinic(people, seed, f"c{seed}").with_columns(pl.col("memory") + 1.5 * brain, true_brain=brain)
    return replace(sample_of(visits), maps={"gm": Maps.from_matrix(values, np.arange(60), Grid(30.0), folder)})


def test_the_signature_finds_the_planted_pattern_without_seeing_the_person(tmp_path):
    sample = scanned(tmp_path, 150, 0)
    outcome = analysis.run(sample, SETTINGS)
    assert np.corrcoef(outcome.variables["cr.signature"], sample.visits["true_brain"])[0, 1] > 0.85
    assert abs(np.corrcoef(outcome.variables["cr"], sample.visits["true_brain"])[0, 1]) < 0.3
    assert list(outcome.files) == ["memory_signature.nii.gz"]

    memory = sample.visits["memory"].clone().scatter(0, 6.0)
    changed = analysis.run(replace(sample, visits=sample.visits.with_columns(memory)), SETTINGS)
    assert changed.variables.select("cr.signature", "cr.own").row(0) == outcome.variables.select(
        "cr.signature", "cr.own"
    ).row(0)

    fitted, other = state_from_bytes(state_to_bytes(outcome.fitted)), scanned(tmp_path, 60, 1)
    external = analysis.apply(fitted, other, SETTINGS).variables
    assert np.corrcoef(external["cr.signature"], other.visits["true_brain"])[0, 1] > 0.85
    assert analysis.apply(fitted, replace(other, maps={}), SETTINGS).variables.columns[3:] == ["cr.own"]


def test_maps_that_say_nothing_about_memory_give_no_signature(tmp_path):
    with pytest.raises(Skipped, match="do not predict memory"):
        analysis.run(scanned(tmp_path, 100, 2, effect=0), SETTINGS)
