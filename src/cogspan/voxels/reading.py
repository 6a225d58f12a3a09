"""One image to one map on the common grid, or the reason why it is no grey-matter map in MNI space."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogspan.outcome import Outcome
from cogspan.voxels.grid import LOWER_CORNER, UPPER_CORNER, Grid
from cogspan.voxels.maps import map_bytes
from cogspan.voxels.nifti import Image, UnusableImage
from cogspan.voxels.resampling import is_oblique, resample, true_values
from cogspan.voxels.settings import Recipe

_MOST_OUTSIDE = 0.05
_LARGEST_VALUE = 60_000


def read_map(image: Image, recipe: Recipe, volume: int = 0) -> NDArray[np.float32]:
    """The map, flat on the grid. Raises `UnusableImage`."""
    stored, slope, inter = image.stored_values(volume)
    _check_content(stored, slope, inter, image.affine)
    if image.is_in_scanner_space and is_oblique(image.affine):
        raise UnusableImage("the map is in native space: its header has the scanner's tilted axes")
    grid = Grid(recipe.voxel_size)
    values = resample(stored, image.affine, grid, recipe.smoothing, slope / recipe.scale, inter / recipe.scale)
    if not values.max() > 0:
        raise UnusableImage("the map is empty on the common grid")
    if max(values.max(), -values.min()) > _LARGEST_VALUE:
        raise UnusableImage("the map holds values too large for grey matter; if all do, set `scale`")
    return values


def read_image(source: Path | Image, volume: int | None, recipe: Recipe) -> Outcome:
    """One unit of work. The volumes of a 4D file share one `Image`."""
    image = Image(source) if isinstance(source, Path) else source
    if image.volumes > 1 and volume is None:
        raise UnusableImage("the file holds several volumes; a 4D file needs an `ids` list")
    values = read_map(image, recipe, volume or 0)
    tilt = str(np.round(image.affine[:3], 2).ravel().tolist()) if is_oblique(image.affine) else None
    return Outcome(voxel_values=map_bytes(values, tilt))


def _check_content(stored: NDArray[Any], slope: float, inter: float, affine: NDArray[np.float64]) -> None:
    """Whole rows of voxels, some distance apart, are enough to tell what an image is."""
    gap = max(1, min(stored.shape) // 24)
    rows = true_values(stored[:, ::gap, ::gap].T, slope, inter).T
    if rows.min() == rows.max():
        gap, rows = 1, true_values(stored.T, slope, inter).T
    if rows.min() == rows.max() or rows.max() <= 0:
        raise UnusableImage("the map is empty")
    filled = rows[rows != 0]
    repeated = np.count_nonzero((rows[1:] == rows[:-1]) & (rows[1:] != 0)) / len(filled)
    # Densities stored as 0-255 are whole numbers too, but neighbours seldom share one.
    if len(np.unique(filled[:: max(1, len(filled) // 4000)])) <= 8 or (
        repeated > 0.6 and (filled == np.round(filled)).all() and np.mean(filled == filled.max()) < 0.3
    ):
        raise UnusableImage("it is a label image or a mask, not a map of grey-matter density")
    if -filled[filled < 0].sum() > 0.2 * filled[filled > 0].sum():
        raise UnusableImage("much of the map is negative, so it is not grey-matter density")
    mass = np.maximum(rows[::gap], 0)
    where = np.nonzero(mass)
    world = np.column_stack(where) * gap @ affine[:3, :3].T + affine[:3, 3]
    is_outside = ((world < np.array(LOWER_CORNER) - 4) | (world > np.array(UPPER_CORNER) + 4)).any(axis=1)
    if mass[where][is_outside].sum() > _MOST_OUTSIDE * mass.sum():
        raise UnusableImage("the map is in native space, or another that is not MNI: it lies outside the template")
