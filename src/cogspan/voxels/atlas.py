"""The region that an atlas gives to a place in MNI space."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.errors import InputError, Problem
from cogspan.voxels.nifti import named_volume
from cogspan.voxels.settings import VoxelSettings
from cogspan.voxels.text import cells_of, headed

_NAME_HEADER = r"(roi|label|region)?[ _]?name|region"
_NUMBER_HEADER = r"(roi|label|region)?[ _]?(index|id|number)|label"


def regions_at(places: NDArray[np.float64], settings: VoxelSettings) -> list[pl.Series]:
    """The columns `label` and `region`, as far as the settings name files for them."""
    if not settings.atlas:
        return []
    labels = pl.Series("label", labels_at(settings.atlas, places)).replace(0, None)
    if not settings.atlas_labels:
        return [labels]
    names = label_names(settings.atlas_labels)
    return [labels, labels.replace_strict(names, default=None, return_dtype=pl.String).alias("region")]


def labels_at(atlas: Path, places: NDArray[np.float64]) -> NDArray[np.int64]:
    """The label of the atlas's nearest voxel, and 0 outside it."""
    labels, affine = named_volume(atlas)
    if np.abs(labels - np.round(labels)).max() > 0.01:
        raise InputError(Problem(atlas.name, "the atlas holds fractions, not labels", "give a label image"))
    indices = np.floor((places - affine[:3, 3]) @ np.linalg.inv(affine[:3, :3]).T + 0.5001).astype(np.intp)
    is_inside = ((indices >= 0) & (indices < labels.shape)).all(axis=1)
    found = np.zeros(len(places), np.int64)
    found[is_inside] = np.round(labels[tuple(indices[is_inside].T)])
    return found


def label_names(path: Path) -> dict[int, str]:
    """A label's number and then its name, unless a header puts them elsewhere. Other lines are passed over."""
    names: dict[int, str] = {}
    number_column, name_column = 0, 1
    for cells in cells_of(path, path.name):
        if not names and (named := headed(cells, _NAME_HEADER)) is not None:
            number_column, name_column = headed(cells, _NUMBER_HEADER) or 0, named
        elif len(cells) > max(number_column, name_column):
            number, name = cells[number_column].removesuffix(".0"), cells[name_column]
            if number.isdecimal() and name and names.setdefault(int(number), name) != name:
                raise InputError(Problem(path.name, f"label {number} has two names", "keep one"))
    if not names:
        raise InputError(Problem(path.name, "no line names a label", "give a label's number and then its name"))
    return names
