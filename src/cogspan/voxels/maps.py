"""Grey-matter maps that stay on disk until their voxels are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_128_hexdigest

from cogspan.errors import Skipped
from cogspan.voxels.grid import Grid

Voxels = NDArray[np.intp]

_TILT = b"source_tilt"


def map_bytes(values: NDArray[np.float32], tilt: str | None = None) -> bytes:
    """A Parquet file of a flat map's non-zero voxels. Densities barely compress, so nothing is spent on trying."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    voxels, sink = np.flatnonzero(values != 0), pa.BufferOutputStream()
    pq.write_table(
        pa.table({"voxel": voxels.astype(np.int32), "value": values[voxels]}, metadata={_TILT: tilt or ""}),
        sink,
        compression="none",
        use_dictionary=False,
        write_statistics=False,
        column_encoding={"voxel": "DELTA_BINARY_PACKED", "value": "PLAIN"},
    )
    return sink.getvalue().to_pybytes()


def source_tilt(path: Path) -> bytes:
    """The affine of a stored map's source image if its axes were tilted, and otherwise nothing."""
    import pyarrow.parquet as pq

    return pq.read_metadata(path).metadata[_TILT]


def load_map(path: Path, grid: Grid) -> NDArray[np.float32]:
    import pyarrow.parquet as pq

    stored = pq.ParquetFile(path).read(use_threads=False)
    values = np.zeros(grid.size, np.float32)
    values[stored["voxel"].to_numpy()] = stored["value"].to_numpy()
    return values


@dataclass(frozen=True)
class Maps:
    """One image set, in the row order of `Sample.visits`."""

    files: tuple[Path | None, ...]
    """Each row's stored map, or None where the visit has no usable one."""
    grid: Grid = field(default_factory=Grid)

    @classmethod
    def absent(cls, rows: int) -> Self:
        """For a cohort that lacks the image set."""
        return cls((None,) * rows)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, voxels: Voxels, grid: Grid, folder: Path) -> Self:
        """Store maps that are in memory: a row per map and a column for each of `voxels`."""
        folder.mkdir(parents=True, exist_ok=True)
        files = []
        for row in np.asarray(matrix):
            content = map_bytes(grid.volume(voxels, row).ravel(order="F"))
            files.append(folder / f"{xxh3_128_hexdigest(content)}.parquet")
            files[-1].write_bytes(content)
        return cls(tuple(files), grid)

    def __len__(self) -> int:
        return len(self.files)

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.array([file is not None for file in self.files], dtype=bool)

    def take(self, positions: ArrayLike) -> Self:
        """The rows at these positions, or where this mask is true."""
        chosen = np.arange(len(self))[np.asarray(positions)] if np.size(positions) else []
        return replace(self, files=tuple(self.files[position] for position in chosen))

    def followed_by(self, others: Sequence["Maps"]) -> Self:
        every: list[Maps] = [self, *others]
        grids = {maps.grid for maps in every if maps.present.any()}
        if len(grids) > 1:
            raise Skipped("the cohorts' maps are on different grids; give their image sets the same `voxel_size`")
        files = tuple(file for maps in every for file in maps.files)
        return replace(self, files=files, grid=grids.pop() if grids else self.grid)

    def content(self) -> object:
        """Plain data that identifies the maps, and not their place on disk."""
        return [self.grid.voxel_size, list(self.grid.origin), [file and file.stem for file in self.files]]

    def each(self) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """The position and the whole flat map of each row that has one."""
        for position, file in enumerate(self.files):
            if file is not None:
                yield position, load_map(file, self.grid)

    def read(self, voxels: Voxels | None = None) -> NDArray[np.float32]:
        """A row per visit and a column per voxel (default: the whole grid). A visit without a map is NaN."""
        matrix = np.empty((len(self), self.grid.size if voxels is None else len(voxels)), np.float32)
        matrix[~self.present] = np.nan
        for position, values in self.each():
            matrix[position] = values if voxels is None else values[voxels]
        return matrix

    def mean(self) -> NDArray[np.float64]:
        total = np.zeros(self.grid.size)
        for _, values in self.each():
            total += values
        return total / max(int(self.present.sum()), 1)

    def mask(self, rule: Literal["all", "mean"] = "all", threshold: float = 0.2) -> Voxels:
        """The voxels above the threshold in all of the maps, or in their mean. One map is in memory at a time."""
        if rule == "mean":
            return np.flatnonzero(self.mean() > threshold)
        is_above = np.full(self.grid.size, self.present.any())
        for _, values in self.each():
            is_above &= values > threshold
        return np.flatnonzero(is_above)
