"""Synthetic grey-matter maps in MNI space, in which four regions shrink with brain age."""

from collections.abc import Mapping
from pathlib import Path

import nibabel
import numpy as np
from scipy.ndimage import gaussian_filter

from cogspan.voxels.grid import Grid

PLANTED_REGIONS = ((-42, 12, 24), (42, 12, 24), (-30, -24, -18), (30, -24, -18))
"""Their centres, in MNI mm."""
_REGION_RADIUS_MM = 14


def write_maps(rng: np.random.Generator, brain_ages: Mapping[Path, float], voxel_size: float) -> None:
    grid = Grid(voxel_size)
    places = grid.coordinates(np.arange(grid.size)).reshape((*grid.shape, 3), order="F")
    depth = np.linalg.norm((places - (0, -18, 10)) / (70, 86, 66), axis=-1)
    anatomy = 0.7 * np.exp(-(((depth - 0.72) / 0.24) ** 4))
    distances = np.linalg.norm(places[..., None, :] - np.array(PLANTED_REGIONS), axis=-1)
    loss_per_year = 0.0004 + 0.005 * np.exp(-0.5 * (distances.min(axis=-1) / _REGION_RADIUS_MM) ** 2)
    for file, brain_age in brain_ages.items():
        variation = gaussian_filter(rng.standard_normal(grid.shape, dtype=np.float32), 6 / voxel_size)
        density = anatomy * (1 - loss_per_year * (brain_age - 50) + 0.09 * variation / variation.std())
        image = nibabel.Nifti1Image(np.where(anatomy > 0.01, density, 0).astype(np.float32), grid.affine)
        image.set_sform(grid.affine, "mni")
        file.parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(image, file)
