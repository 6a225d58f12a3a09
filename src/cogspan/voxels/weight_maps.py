"""A trained model's weights as NIfTI maps and as a ranked table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cogspan.learners.base import Matrix
from cogspan.outcome import Outcome
from cogspan.voxels.atlas import regions_at
from cogspan.voxels.maps import Maps
from cogspan.voxels.nifti import nifti_bytes
from cogspan.voxels.parts import Part
from cogspan.voxels.profile import Profile
from cogspan.voxels.settings import VoxelSettings
from cogspan.voxels.smoothed import Smoothed
from cogspan.voxels.tables import VOXEL_MODELS, VOXEL_WEIGHTS

PERCENTILES = (25, 50, 75, 95)
"""Those of Boyle et al.'s (2021) figure, over the absolute weights that are not zero."""


def describe_weights(members: Sequence[Sequence[Part]], profile: Profile, settings: VoxelSettings) -> Outcome:
    """The mean of the members, which is the model that scores people from outside the training cohorts."""
    grid, parts = profile.grid, [part for member in members for part in member]
    weights, selected = np.zeros(grid.size), np.zeros(grid.size)
    for part in parts:
        if part.selected is None:
            smoothed = Smoothed(Maps((), grid), part.fwhm)
            weights += smoothed.original_weights(smoothed.grid.volume(part.voxels, part.weights).ravel(order="F"))
        else:
            weights[part.voxels] += part.weights
            selected[part.voxels] += part.selected
    weights /= len(members)
    nets = sum(part.selected is not None for part in parts)
    standardised = weights * profile.sd
    voxels = np.flatnonzero(standardised)
    voxels = voxels[np.argsort(-np.abs(standardised[voxels]), kind="stable")]

    maps: dict[str, Matrix] = {
        "weights": weights,
        "standardised_weights": standardised,
        "mean_grey_matter": profile.mean,
    }
    for percentile in PERCENTILES:
        least = np.percentile(np.abs(standardised[voxels]), percentile) if len(voxels) else 0
        maps[f"standardised_weights_p{percentile}"] = np.where(np.abs(standardised) >= least, standardised, 0)
    outcome = Outcome()
    for name, values in maps.items():
        volume = values.astype(np.float32).reshape(grid.shape, order="F")
        outcome.files[f"{name}.nii.gz"] = nifti_bytes(volume, grid.affine)

    places = grid.coordinates(voxels)
    rows = pl.DataFrame(places, schema=["x", "y", "z"], orient="row").with_columns(
        rank=pl.int_range(1, pl.len() + 1),
        voxel=voxels,
        weight=weights[voxels],
        standardised_weight=standardised[voxels],
        selection_frequency=selected[voxels] / nets if nets else None,
    )
    outcome.add(VOXEL_WEIGHTS, rows.with_columns(regions_at(places, settings)))
    intercept = sum(part.intercept for part in parts) / len(members)
    outcome.add(VOXEL_MODELS, [{"voxel_size": grid.voxel_size, "n_voxels": len(voxels), "intercept": intercept}])
    return outcome
