"""Left and right measures of one structure, recognised by name."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_SIDES = [
    # Whole words: Left-Putamen, left.cuneus, "Volume of thalamus (left)", lh_insula_area, L_insula_thickavg, Insula_L.
    (re.compile(r"(?<![a-z])left(?![a-z])", re.IGNORECASE), "right"),
    (re.compile(r"(?<![a-z])lh(?![a-z])", re.IGNORECASE), "rh"),
    (re.compile(r"(?<![a-z])l(?![a-z])", re.IGNORECASE), "r"),
    # Joined on: LeftHippocampus, CAT12's lHip_GM_Vol and lbankssts, ENIGMA's Lthal.
    (re.compile(r"left", re.IGNORECASE), "right"),
    (re.compile(r"(?<![a-z])l", re.IGNORECASE), "r"),
]


def left_right_pairs(names: Sequence[str]) -> NDArray[np.intp]:
    """The columns of each pair, a row each: names that differ only in the side. No column is in two pairs."""
    free = {name.lower(): column for column, name in enumerate(names)}
    pairs = []
    for left, right in _SIDES:
        for name in list(free):
            mirrors = (name[: side.start()] + right + name[side.end() :] for side in left.finditer(name))
            mirror = next((mirror for mirror in mirrors if mirror in free), None)
            if mirror is not None and name in free:
                pairs.append((free.pop(name), free.pop(mirror)))
    return np.array(sorted(pairs), dtype=np.intp).reshape(-1, 2)
