"""The region that an atlas gives to a place in MNI space."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cogspan.errors import InputError, Problem
from cogspan.voxels.nifti import named_volume
from cogspan.voxels.text import cells_of

_NAME_HEADERS = ("name", "roiname", "region", "label_name")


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
    """Lines that start with a label's number. The name is in the column headed `name`, or else the second."""
    names: dict[int, str] = {}
    column = 1
    for cells in cells_of(path, path.name):
        number = cells[0].removesuffix(".0")
        if not number.isdecimal():
            column = next((place for place, cell in enumerate(cells) if cell.lower() in _NAME_HEADERS), column)
        elif column < len(cells) and names.setdefault(int(number), cells[column]) != cells[column]:
            raise InputError(Problem(path.name, f"label {number} has two names", "keep one"))
    if not names or column == 0:
        raise InputError(Problem(path.name, "no line names a label", "give a label's number and then its name"))
    return names
