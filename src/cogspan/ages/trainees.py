"""Recognising a model's training people by digests, without their ids."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.seams import Inputs, Membership
from cogspan.ages.settings import ModelSettings
from cogspan.sample import Sample

Digests = NDArray[np.uint64]

ID_SPACE = pl.col("person").str.split("/").list.first()
"""What cohorts that share ids have in common."""
_BLOCK = 4096


def person_digests(people: Iterable[str]) -> Digests:
    return np.fromiter((xxh3_64_intdigest(person.encode()) for person in people), np.uint64)


def row_digests(sample: Sample, inputs: Inputs, settings: ModelSettings) -> Digests:
    """A digest of what the model reads at each visit, whatever the person and the cohort are called."""
    variables = ["age", *settings.confounds, *filter(None, [settings.column, settings.harmonise and "site"])]
    texts = [repr(row).encode() for row in sample.visits.select(*dict.fromkeys(variables)).iter_rows()]
    if settings.images:
        files = sample.maps[settings.images].files
        texts = [text + (file.stem.encode() if file else b"") for text, file in zip(texts, files, strict=True)]
    digests = np.fromiter(map(xxh3_64_intdigest, texts), np.uint64)
    if isinstance(inputs, FeatureInputs):
        for start in range(0, len(digests), _BLOCK):
            rows = np.arange(start, min(start + _BLOCK, len(digests)))
            block = np.nan_to_num(inputs.matrix(sample.take(rows)), nan=np.inf)
            digests[rows] ^= np.fromiter((xxh3_64_intdigest(row.tobytes()) for row in block), np.uint64)
    return digests


def has_distinctive_rows(inputs: Inputs, settings: ModelSettings) -> bool:
    """Whether equal rows must be one measurement."""
    return bool(settings.images) or (isinstance(inputs, FeatureInputs) and inputs.is_distinctive)


def digest_of_all(digests: Digests) -> str:
    """One digest for a whole cohort, which says nothing about any one person."""
    return xxh3_64_hexdigest(np.sort(digests).astype("<u8").tobytes())


@dataclass(frozen=True)
class Trainees:
    """Who was in which fold: a row per training person."""

    people: Digests
    rows: Digests
    left_out: Membership
    calibration_folds: NDArray[np.intp]

    def find(self, people: pl.Series, rows: Digests | None) -> NDArray[np.intp]:
        """Each visit's position among the trainees, or −1.

        A person who has a training row under another id, as in a renamed cohort, is that trainee at every visit.
        """
        by_person = positions_among(person_digests(people), self.people)
        if rows is None:
            return by_person
        by_row = pl.DataFrame({"person": people, "position": positions_among(rows, self.rows)})
        return np.where(by_person >= 0, by_person, by_row.select(pl.max("position").over("person")).to_series())


def positions_among(wanted: Digests, known: Digests) -> NDArray[np.intp]:
    """−1 for a digest that is not known."""
    position = {digest: index for index, digest in enumerate(known.tolist())}
    return np.array([position.get(digest, -1) for digest in wanted.tolist()], dtype=np.intp)
