"""The common grid in MNI space that every map is resampled to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The bounding box of the MNI152 templates of FSL and SPM, in mm.
LOWER_CORNER = (-90.0, -126.0, -72.0)
UPPER_CORNER = (90.0, 90.0, 108.0)


@dataclass(frozen=True)
class Grid:
    """Axes run to the right, front and top. Voxels are numbered with x fastest, as NIfTI files store them."""

    voxel_size: float = 2.0
    origin: tuple[float, float, float] = LOWER_CORNER

    @property
    def shape(self) -> tuple[int, int, int]:
        x, y, z = (
            int((upper - lower) / self.voxel_size + 1e-6) + 1
            for lower, upper in zip(self.origin, UPPER_CORNER, strict=True)
        )
        return x, y, z

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def affine(self) -> NDArray[np.float64]:
        affine = np.diag([self.voxel_size] * 3 + [1.0])
        affine[:3, 3] = self.origin
        return affine

    def coordinates(self, voxels: ArrayLike) -> NDArray[np.float64]:
        """A row of MNI x, y and z in mm for each voxel number."""
        indices = np.column_stack(np.unravel_index(np.asarray(voxels, dtype=np.intp), self.shape, order="F"))
        return indices * self.voxel_size + np.array(self.origin)

    def volume(self, voxels: NDArray[np.integer], values: ArrayLike) -> NDArray[np.float32]:
        """The values as a 3D array, zero elsewhere."""
        flat = np.zeros(self.size, np.float32)
        flat[voxels] = values
        return flat.reshape(self.shape, order="F")

    def millilitres(self, values: NDArray[np.float32]) -> float:
        """The volume of tissue that a flat map of densities stands for."""
        return float(values.sum(dtype=np.float64)) * self.voxel_size**3 / 1000

    def sketch(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        """The voxels of a flat map that lie about 8 mm apart: enough to compare maps by."""
        gap = max(1, round(8 / self.voxel_size))
        return values.reshape(self.shape[::-1])[::gap, ::gap, ::gap].ravel()
