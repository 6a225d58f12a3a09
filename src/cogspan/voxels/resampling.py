"""Smoothing and trilinear resampling in world coordinates, worked out once per source grid."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogspan.voxels.grid import Grid

_SD_PER_FWHM = 1 / np.sqrt(8 * np.log(2))


def is_oblique(affine: NDArray[np.float64]) -> bool:
    """Whether the voxel axes are turned from the world's by more than rounding."""
    directions = np.abs(affine[:3, :3]) / np.linalg.norm(affine[:3, :3], axis=0)
    return bool(np.sort(directions, axis=0)[1].max() > 5e-4)


def resample(
    stored: NDArray[Any], affine: NDArray[np.float64], grid: Grid, fwhm: float = 0, slope: float = 1, inter: float = 0
) -> NDArray[np.float32]:
    """The map, flat on the grid. NaN, and whatever lies outside the image, is zero."""
    if is_oblique(affine):
        return _resample_oblique(true_values(stored, slope, inter), affine, grid, fwhm)
    source_axes = np.abs(affine[:3, :3]).argmax(axis=1)
    # Slowest axis first, so that the arrays below are C-ordered views of what the file holds.
    values, matrices = stored.transpose(source_axes[::-1]), []
    for position, axis in enumerate((2, 1, 0)):
        step, start = _snapped(affine[axis, source_axes[axis]], 0.05, 0.001), _snapped(affine[axis, 3], 0.25, 0.01)
        if step < 0:  # So that a flipped copy is summed in the same order, and gives the same bits.
            values, step, start = np.flip(values, position), -step, start + step * (values.shape[position] - 1)
        first, stride = (grid.origin[axis] - start) / step, grid.voxel_size / step
        width = round(fwhm * _SD_PER_FWHM / step, 3)
        matrices.append(axis_weights(values.shape[position], first, stride, grid.shape[axis], width))
    if not all(picks := [_as_slices(matrix) for matrix in matrices]):
        return apply_axis_weights(true_values(values, slope, inter), matrices).ravel()
    sources, targets = zip(*filter(None, picks), strict=True)
    result = np.zeros(grid.shape[::-1], np.float32)
    result[targets] = true_values(values[sources], slope, inter)
    return result.ravel()


def _snapped(millimetres: float, unit: float, rounding: float) -> float:
    """Templates are laid out in round numbers, which headers hold in single precision or to a few decimals."""
    nearest = round(millimetres / unit) * unit
    return float(nearest if abs(millimetres - nearest) < rounding else round(millimetres, 6))


def true_values(stored: NDArray[Any], slope: float, inter: float) -> NDArray[np.float32]:
    with np.errstate(over="ignore", invalid="ignore"):
        values = (stored if (slope, inter) == (1, 0) else stored * np.float64(slope) + inter).astype(np.float32, "C")
    # Numbers near underflow are noise, and slow every product that meets them.
    values[~(np.abs(values) > 1e-20) | np.isinf(values)] = 0
    return values


@lru_cache(maxsize=64)
def axis_weights(length: int, first: float, stride: float, count: int, width: float) -> NDArray[np.float32]:
    """A row of weights on the source voxels for each target voxel: a Gaussian of SD `width`, then interpolation."""
    positions = np.round(first + stride * np.arange(count), 6)
    reach = min(int(4 * width + 0.5), length)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (width or 1)) ** 2)
    knots, heights = np.arange(-reach - 1, reach + 2), np.pad(kernel / kernel.sum(), 1)
    return np.interp(positions[:, None] - np.arange(length), knots, heights).astype(np.float32)


def apply_axis_weights(values: NDArray[np.float32], matrices: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Multiply each axis of a C-ordered volume by its matrix."""
    slow, middle, fast = matrices
    planes = (slow @ values.reshape(len(values), -1)).reshape(len(slow), *values.shape[1:])
    return ((middle @ planes).reshape(-1, values.shape[2]) @ fast.T).reshape(len(slow), len(middle), len(fast))


def _as_slices(matrix: NDArray[np.float32]) -> tuple[slice, slice] | None:
    """The source and target ranges, if the matrix only picks voxels out."""
    targets, sources = np.nonzero(matrix)
    if len(targets) < 2 or not (matrix[targets, sources] == 1).all() or np.ptp(np.diff(sources)):
        return None
    return slice(sources[0], sources[-1] + 1, sources[1] - sources[0]), slice(targets[0], targets[-1] + 1)


def _resample_oblique(
    values: NDArray[np.float32], affine: NDArray[np.float64], grid: Grid, fwhm: float
) -> NDArray[np.float32]:
    from scipy import ndimage

    if fwhm:
        widths = np.minimum(fwhm * _SD_PER_FWHM / np.linalg.norm(affine[:3, :3], axis=0), values.shape)
        values = ndimage.gaussian_filter(values, widths, mode="constant")
    to_source = np.linalg.inv(affine) @ grid.affine
    return ndimage.affine_transform(values, to_source, 0, grid.shape, order=1, mode="grid-constant").ravel(order="F")


def coarsening(fine: Grid, coarse: Grid, fwhm: float) -> list[NDArray[np.float32]]:
    """The matrices that smooth a map on one grid and resample it to another with the same origin."""
    stride, width = coarse.voxel_size / fine.voxel_size, fwhm * _SD_PER_FWHM / fine.voxel_size
    return [axis_weights(fine.shape[axis], 0, stride, coarse.shape[axis], width) for axis in (2, 1, 0)]
