"""Checks that compare a cohort's maps with one another."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.outcome import Outcome
from cogspan.voxels.maps import Maps, source_tilt

FEWEST_TO_COMPARE = 4
PROBABILITY_PEAK = 1.005
"""No unmodulated map exceeds it."""

_BLOCK = 1024
_ROUNDING = 0.002
_DUPLICATE = "the map is a duplicate of another visit's, so nothing says whose it is"
_DISPUTED = "several different maps match this visit"
_NATIVE = "the map is in native space: its axes are tilted in a way that no other map's are"
_UNLIKE = "the map is unlike the cohort's mean: native space, another tissue or a failed normalisation"
_SCALE = "the map is on another scale than the rest of the cohort"
_UNMODULATED = "the map seems unmodulated (no value exceeds 1), unlike the rest of the cohort"
_MODULATED = "the map seems modulated (values exceed 1), unlike the rest of the cohort"
_UNUSUAL = "flagged, and used: the map resembles the cohort's mean less than the others do"


@dataclass(frozen=True)
class Measures:
    """A row per map."""

    volumes: NDArray[np.float64]
    peaks: NDArray[np.float64]
    sketches: NDArray[np.float16]
    """Each divided by its map's peak."""

    @classmethod
    def of(cls, maps: Maps) -> "Measures":
        volumes, peaks = np.zeros(len(maps)), np.zeros(len(maps))
        sketches = np.zeros((len(maps), len(maps.grid.sketch(np.zeros(maps.grid.size, np.float32)))), np.float16)
        for row, values in maps.each():
            volumes[row], peaks[row] = maps.grid.millilitres(values), values.max()
            sketches[row] = maps.grid.sketch(values) / peaks[row]
        return cls(volumes, peaks, sketches)

    def blocks(self) -> list[slice]:
        return [slice(start, start + _BLOCK) for start in range(0, len(self.sketches), _BLOCK)]


def unit_rows(rows: NDArray[np.floating]) -> NDArray[np.float64]:
    """Centred and scaled to length one, so that products of rows are correlations."""
    centred = rows.astype(np.float64)
    centred -= centred.mean(axis=-1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-30)


def review(images: pl.DataFrame, maps: Maps, image_set: str, outcome: Outcome) -> pl.DataFrame:
    """`images`, which has the ids of each row of `maps`, with each map's measures and whether it is used."""
    measures = Measures.of(maps)
    similarity, departures = _compare(measures)
    visit = images.select(pl.struct("participant_id", "visit_id").rank("dense")).to_series().to_numpy()
    typical = float(np.median(np.linalg.norm(departures, axis=1)))
    tilts = [source_tilt(file) for file in maps.files if file]
    tilt_counts = Counter(tilts)
    rows = images.with_columns(
        grey_matter_volume=measures.volumes,
        peak=measures.peaks,
        similarity=similarity if len(maps) > 1 else None,
        _visit=visit,
        # One person's maps can be close without being copies. Two people's cannot, however they were saved or scaled.
        _copy=_copies(departures, _ROUNDING),
        _near_copy=_copies(departures, max(0.03 * typical, _ROUNDING)),
        _is_native=np.array([bool(tilt) and tilt_counts[tilt] == 1 and len(maps) > 1 for tilt in tilts]),
    )
    distance, volume, peak = 1 - pl.col("similarity"), pl.col("grey_matter_volume"), pl.col("peak")
    usual, spread = distance.median(), 1.4826 * (distance - distance.median()).abs().median()
    is_probability = peak <= PROBABILITY_PEAK
    rules = [
        (pl.col("_visit").n_unique().over("_copy") > 1, _DUPLICATE),
        (pl.col("participant_id").n_unique().over("_near_copy") > 1, _DUPLICATE),
        (pl.col("_copy").n_unique().over("_visit") > 1, _DISPUTED),
        (~pl.col("_visit").is_first_distinct(), "the file repeats this visit's map, which is used once"),
        (pl.col("_is_native") & ~(distance <= 0.15).fill_null(False), _NATIVE),
    ]
    flag = pl.lit(None, pl.String)
    if len(maps) >= FEWEST_TO_COMPARE:
        rules += [
            (distance > pl.max_horizontal(2.5 * usual, usual + 0.1), _UNLIKE),
            (~(volume / volume.median()).is_between(1 / 2.5, 2.5), _SCALE),
            (is_probability & (peak.quantile(0.25) > 1.3), _UNMODULATED),
            ((peak > 1.3) & (is_probability.mean() >= 0.75), _MODULATED),
        ]
        flag = pl.when(distance > pl.max_horizontal(1.5 * usual, usual + 5 * spread, usual + 0.02)).then(
            pl.lit(_UNUSUAL)
        )
    refusal = pl.coalesce(pl.when(condition).then(pl.lit(reason)) for condition, reason in rules)
    rows = rows.with_columns(is_used=refusal.is_null(), reason=pl.coalesce(refusal, flag)).drop(
        pl.selectors.starts_with("_")
    )
    _check_cohort(rows, image_set, outcome)
    return rows


def _compare(measures: Measures) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Each map's correlation with the mean of the others, and a short random projection of how it departs from it."""
    blocks = measures.blocks()
    total = sum(unit_rows(measures.sketches[block]).sum(axis=0) for block in blocks)
    projection = np.random.default_rng(0).standard_normal((measures.sketches.shape[1], 64))
    similarities, departures = [], []
    for block in blocks:
        rows = unit_rows(measures.sketches[block])
        similarities.append((rows * unit_rows(total - rows)).sum(axis=1))
        departures.append((rows - total / len(measures.sketches)) @ projection)
    return np.concatenate(similarities), np.concatenate(departures).astype(np.float32)


def _copies(departures: NDArray[np.float32], radius: float) -> NDArray[np.intp]:
    """A number for each map, which it shares with those that lie within the radius."""
    from scipy.spatial import KDTree

    distinct, position = np.unique(departures, axis=0, return_inverse=True)
    # Candidates come from a few coordinates, which keeps the search near linear.
    near = KDTree(distinct[:, :8]).query_ball_point(distinct[:, :8], radius, return_sorted=True)
    first = [
        next(other for other in others if np.linalg.norm(distinct[other] - own) <= radius)
        for own, others in zip(distinct, near, strict=True)
    ]
    return np.array(first)[position]


def _check_cohort(rows: pl.DataFrame, image_set: str, outcome: Outcome) -> None:
    similarity, peak = rows.select(pl.col("similarity", "peak").median()).row(0)
    is_density = 0.2 < peak < 10
    advice = "" if is_density else " Densities peak near 1: set the image set's `scale` (255 for 0–255)."
    outcome.check("maps_are_densities", is_density, f"The typical map of {image_set} peaks at {peak:.3g}.{advice}")
    if rows.height >= FEWEST_TO_COMPARE:
        advice = "" if similarity >= 0.8 else " Normalised maps reach 0.8: check that these are not in native space."
        detail = f"The typical map of {image_set} correlates {similarity:.2f} with the mean of the others.{advice}"
        outcome.check("maps_share_a_space", similarity >= 0.8, detail)
