"""Randomness that depends on the seed and on names, never on the order of rows or of work."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest


def _hash(*parts: object) -> int:
    return xxh3_64_intdigest("\x1f".join(map(str, parts)).encode())


def seed_for(seed: int, *purpose: str | int) -> int:
    """A seed of its own for one piece of work, small enough for every library."""
    return _hash(seed, *purpose) % 2**31


def person_draws(people: Iterable[str], seed: int, *purpose: str | int) -> NDArray[np.float64]:
    """One uniform number in [0, 1) per person, the same whoever else is in the study."""
    salt = _hash(seed, *purpose)
    hashes = np.fromiter((xxh3_64_intdigest(person.encode(), salt) for person in people), dtype=np.uint64)
    return (hashes >> np.uint64(11)) / 2.0**53


def person_folds(people: Iterable[str], folds: int, seed: int, *purpose: str | int) -> NDArray[np.intp]:
    """Each person's fold, from 0 to `folds` - 1. Sizes are unequal, and in a small sample a fold can be empty."""
    return (person_draws(people, seed, *purpose) * folds).astype(np.intp)
