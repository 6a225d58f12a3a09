"""Small synthetic maps, and studies made of them."""

import json

import nibabel as nib
import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter

from cogspan.voxels.grid import Grid

GRID = Grid(9.0)
PLACES = GRID.coordinates(np.arange(GRID.size))
REGIONS = np.array([(-45, 9, 27), (27, -45, -18)])
"""They are on opposite sides, so that a mirrored reading cannot pass."""
DISTANCES = np.linalg.norm(PLACES[:, None] - REGIONS, axis=-1)
_DEPTH = np.linalg.norm((PLACES - (0, -18, 10)) / (70, 86, 66), axis=1)
ANATOMY = np.where(_DEPTH < 1.1, 0.75 * np.exp(-(((_DEPTH - 0.7) / 0.3) ** 4)), 0)


def people(count, seed=0):
    rng = np.random.default_rng(seed)
    ids, sexes = [f"p{number:03}" for number in range(count)], ["female", "male"] * count
    return pl.DataFrame({"id": ids, "age": rng.uniform(20, 85, count).round(1), "sex": sexes[:count]})


def volumes(ages, seed=0, loss=0.007):
    rng = np.random.default_rng(seed + 1000)
    for age in ages:
        noise = gaussian_filter(rng.normal(size=GRID.shape), 0.6).ravel(order="F")
        change = -loss * (age - 50) * (DISTANCES.min(axis=1) < 15) + 0.08 * noise / noise.std()
        yield (ANATOMY * (1 + change)).astype(np.float32).reshape(GRID.shape, order="F")


def save(path, volume, affine=GRID.affine):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(volume, affine), path)
    return path


def flipped(volume, affine, axis=0):
    mirror = np.eye(4)
    mirror[axis, axis], mirror[axis, 3] = -1, volume.shape[axis] - 1
    return np.flip(volume, axis), affine @ mirror


def regridded(volume, affine):
    """The same map with voxels of half the size, a margin, and its axes in another order."""
    fine = np.zeros([2 * length + 3 for length in volume.shape], np.float32)
    fine[2:-1:2, 2:-1:2, 2:-1:2] = volume
    for axis in range(3):
        fine = fine + (np.roll(fine, 1, axis) + np.roll(fine, -1, axis)) / 2
    to_coarse = np.diag([0.5, 0.5, 0.5, 1])
    to_coarse[:3, 3] = -1
    return fine.transpose(2, 0, 1), (affine @ to_coarse)[:, [2, 0, 1, 3]]


def write_cohort(folder, name, table, seed=0, change=lambda volume, affine: (volume, affine), **keys):
    """The cohort's files, and its entry in a study file."""
    for person, volume in zip(table["id"], volumes(table["age"], seed), strict=True):
        save(folder / name / f"mwp1{person}.nii", *change(volume, GRID.affine))
    table.write_csv(folder / f"{name}.csv")
    return {
        "tables": [{"path": f"{name}.csv", "participant": "id", "columns": {"age": "age", "sex": "sex"}}],
        "images": {"grey": {"path": f"{name}/mwp1{{participant}}.nii", "voxel_size": GRID.voxel_size}},
        **keys,
    }


def write_study(folder, cohorts, models=None):
    (folder / "study.yaml").write_text(json.dumps({"effort": "quick", "cohorts": cohorts, "models": models or {}}))
    return folder
