"""Maps smoothed and resampled to voxels as wide as the smoothing, which loses next to nothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cogspan.voxels.grid import Grid
from cogspan.voxels.maps import Maps, Voxels
from cogspan.voxels.resampling import apply_axis_weights, coarsening


@dataclass(frozen=True)
class Smoothed:
    maps: Maps
    fwhm: float

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.fwhm, self.maps.grid.origin)

    @cached_property
    def _matrices(self) -> list[NDArray[np.float32]]:
        return coarsening(self.maps.grid, self.grid, self.fwhm)

    def of(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        return apply_axis_weights(values.reshape(self.maps.grid.shape[::-1]), self._matrices).ravel()

    def original_weights(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """Smoothing is linear, so weights on smoothed maps have exact equivalents on the maps themselves."""
        transposed = [matrix.T for matrix in self._matrices]
        return apply_axis_weights(weights.reshape(self.grid.shape[::-1]), transposed).ravel()

    def mean(self) -> NDArray[np.float32]:
        return self.of(self.maps.mean().astype(np.float32))

    def read(self, voxels: Voxels) -> NDArray[np.float32]:
        matrix = np.full((len(self.maps), len(voxels)), np.nan, np.float32)
        for row, values in self.maps.each():
            matrix[row] = self.of(values)[voxels]
        return matrix


def smoothed(maps: Maps, fwhm: float) -> Maps | Smoothed:
    return Smoothed(maps, fwhm) if fwhm else maps
