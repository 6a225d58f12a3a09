"""Scoring with a voxel weight map from elsewhere, by the formula of Boyle et al.'s (2021) scoring code."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.errors import InputError, Problem, Skipped
from cogspan.outcome import Outcome
from cogspan.voxels.grid import Grid
from cogspan.voxels.maps import Maps, Voxels
from cogspan.voxels.nifti import named_volume
from cogspan.voxels.settings import PublishedWeights
from cogspan.voxels.text import cells_of, headed

_HEADERS = ("weights?|betas?|coefficients?", *(f"(mni)?[ _]?{axis}" for axis in "xyz"))
_ON_GRID = 0.01
_CHECKED_MAPS = 200
_MOST_YEARS_OFF = 40


def published_ages(maps: Maps, published: PublishedWeights) -> NDArray[np.float64]:
    """NaN where a visit has no map."""
    voxels, weights = _on_grid(read_weights(published.path), maps.grid)
    sums = np.full(len(maps), np.nan)
    for row, values in maps.each():
        sums[row] = weights @ (values[voxels].astype(np.float64) - published.mean)
    return (sums / published.sd + published.intercept) / published.slope


def check_published(maps: Maps, visits: pl.DataFrame, published: PublishedWeights, outcome: Outcome) -> None:
    """The authors' training maps are unknown, so a cohort is held against their mean and against its own ages."""
    rows = np.flatnonzero(maps.present & visits["age"].is_not_null().to_numpy())[:_CHECKED_MAPS]
    if not len(rows):
        return
    some, remedy = maps.take(rows), "check the maps' `scale` and modulation, and the numbers under `weights`"
    off = float(np.median(published_ages(some, published) - visits["age"].to_numpy()[rows]))
    if abs(off) > _MOST_YEARS_OFF:
        raise Skipped(f"the published weights give ages that are typically off by {off:+.0f} years; {remedy}")
    is_alike, detail = abs(off) <= 10, f"Predicted ages are typically off by {off:+.1f} years"
    if published.mean:
        ratio = some.mean()[_on_grid(read_weights(published.path), maps.grid)[0]].mean() / published.mean
        is_alike, detail = is_alike and 0.8 < ratio < 1.25, f"{detail}, and densities are {ratio:.2f} times `mean`"
    outcome.check("maps_on_training_scale", is_alike, f"{detail}{'' if is_alike else f'; {remedy}'}.")


def read_weights(path: Path) -> NDArray[np.float64]:
    """A row per voxel: the weight, and MNI x, y and z."""
    if path.name.lower().endswith((".nii", ".nii.gz")):
        values, affine = named_volume(path)
        indices = np.argwhere(values)
        table = np.column_stack([values[tuple(indices.T)], indices @ affine[:3, :3].T + affine[:3, 3]])
    else:
        table = _matlab_table(path) if path.suffix.lower() == ".mat" else _text_table(path)
    if not len(table) or not np.isfinite(table).all() or len(np.unique(table[:, 1:], axis=0)) < len(table):
        cause = "the weights are empty, or have a missing value or a repeated voxel"
        raise InputError(Problem(path.name, cause, "give one weight with its MNI x, y and z for each voxel"))
    return table


def _text_table(path: Path) -> NDArray[np.float64]:
    rows = cells_of(path, path.name)
    order = [place for names in _HEADERS if rows and (place := headed(rows[0], names)) is not None]
    try:
        rows = [[row[place] for place in order] for row in rows[1:]] if len(order) == 4 else rows
        return np.array(rows, dtype=np.float64).reshape(len(rows), 4)
    except (IndexError, ValueError) as error:
        cause = "it is not four columns of numbers with decimal points"
        raise InputError(Problem(path.name, cause, "give the columns weight, x, y and z")) from error


def _matlab_table(path: Path) -> NDArray[np.float64]:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        names = [name for name, shape, _ in whosmat(path) if shape[1:] == (4,) and shape[0] <= 10**7]
        if len(names) == 1:
            return np.asarray(loadmat(path, variable_names=names)[names[0]], dtype=np.float64)
    except (MatReadError, NotImplementedError, OSError, TypeError, ValueError) as error:
        raise InputError(Problem(path.name, "it cannot be read", "save it with `save -v7`, or as CSV")) from error
    raise InputError(Problem(path.name, "it must hold one matrix of four columns", "keep only weight, x, y and z"))


def _on_grid(table: NDArray[np.float64], grid: Grid) -> tuple[Voxels, NDArray[np.float64]]:
    """Weights between the voxels of a 1 mm grid are interpolated. A coarser grid would blur the maps."""
    offsets = table[:, 1:] - grid.origin

    def fits(size: float) -> bool:
        return bool(np.abs(offsets - size * np.round(offsets / size)).max() < _ON_GRID)

    if not fits(grid.voxel_size) and grid.voxel_size > 1:
        size = next((size for size in (4, 3, 2, 1.5) if fits(size)), 1)
        raise Skipped(f"the published weights lie between this grid's voxels; give the image set `voxel_size: {size}`")
    positions = np.round(offsets / grid.voxel_size) if fits(grid.voxel_size) else offsets / grid.voxel_size
    if (positions < 0).any() or (positions > np.array(grid.shape) - 1).any():
        raise Skipped("some published weights lie outside the MNI template; their coordinates must be in mm")
    weights, is_read = np.zeros(grid.size), np.zeros(grid.size, dtype=bool)
    for corner in product((0, 1), repeat=3):
        indices = np.floor(positions) + corner
        shares = np.prod(1 - np.abs(positions - indices), axis=1)
        voxels = np.ravel_multi_index(tuple(indices[shares > 0].astype(np.intp).T), grid.shape, order="F")
        np.add.at(weights, voxels, (shares * table[:, 0])[shares > 0])
        is_read[voxels] = True
    return np.flatnonzero(is_read), weights[is_read]
