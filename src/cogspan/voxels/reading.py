"""One image to one map on the common grid, or the reason why it is no grey-matter map in MNI space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogspan.outcome import Outcome
from cogspan.state import State
from cogspan.voxels.grid import LOWER_CORNER, UPPER_CORNER, Grid
from cogspan.voxels.maps import map_bytes
from cogspan.voxels.nifti import Image, UnusableImage
from cogspan.voxels.resampling import is_oblique, resample, true_values

MAP_FILE = "map.parquet"
_MOST_OUTSIDE = 0.05
_LARGEST_VALUE = 60_000


@dataclass(frozen=True)
class Recipe:
    voxel_size: float = 2.0
    smoothing: float = 0.0
    scale: float = 1.0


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


def read_image(image: Image, volume: int, recipe: Recipe) -> Outcome:
    """One unit of work: the stored map, and the little that the cohort's checks need to know about it."""
    values = read_map(image, recipe, volume)
    return Outcome(files={MAP_FILE: map_bytes(values)}, fitted=summarise(values, Grid(recipe.voxel_size), image))


def summarise(values: NDArray[np.float32], grid: Grid, image: Image) -> State:
    return {
        "volume": grid.millilitres(values),
        "peak": float(values.max()),
        "sketch": grid.sketch(values).astype(np.float16),
        "source_grid": [*image.shape, *(np.round(image.affine[:3], 1) + 0.0).ravel().tolist()],
        "is_oblique": is_oblique(image.affine),
    }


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
